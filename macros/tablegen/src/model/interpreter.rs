//! The interpreter's handlers: each sequence of the table, expanded into every choice that it offers.

use std::collections::{BTreeMap, BTreeSet};

use super::family::{self, Member};
use super::intrinsics::{self, Intrinsic, Meaning};
use super::{product, split_list};
use crate::error::{Checked, Locate, Result, lookup};
use crate::schema::Text;
use crate::schema::interpreter::{InterpreterTable, PrimitiveRow};
use crate::table::Table;

/// The letters for where an input comes from and where a result goes, in the order of their codes.
pub const SOURCES: &str = "sai";
pub const SINKS: &str = "satf";
const MOST_INPUTS: usize = 3;
/// Ids are 16 bits, and a release build spends some milliseconds on each handler.
const MOST_HANDLERS: usize = 20_000;

/// An operation with the place of each input and of its result.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Step {
    /// An index among the intrinsics, followed by the primitives.
    pub op: usize,
    pub sources: [u8; MOST_INPUTS],
    pub sink: u8,
}

impl Step {
    /// The same, writing its result to a slot even if only the accumulator is read.
    fn keeping(self) -> Step {
        Step { sink: if self.sink == 1 { 0 } else { self.sink }, ..self }
    }
}

pub struct Operation {
    pub name: String,
    pub inputs: usize,
    pub traps: bool,
    leaves: bool,
    has_body: bool,
    /// Whether it can trap before it has read a word of code, unless an input is one.
    traps_early: bool,
}

pub struct Interpreter {
    pub operations: Vec<Operation>,
    pub same_bits: Vec<usize>,
    pub zero_tests: Vec<usize>,
    pub handlers: BTreeSet<Vec<Step>>,
}

pub fn load(table: &Table, rows: &[Intrinsic]) -> Result<Interpreter> {
    let written: InterpreterTable = table.parse()?;
    let operations: Vec<Operation> =
        rows.iter().map(of_intrinsic).chain(written.primitives.iter().map(of_primitive)).collect();
    // The translator has no other way to run these.
    let required = (0..operations.len())
        .filter(|&op| rows.get(op).is_none_or(|row| row.stored.is_some() && !row.is_wide()));
    let mut handlers: BTreeSet<_> = required.map(|op| vec![Step { op, sources: [0; _], sink: 0 }]).collect();
    for row in &written.handlers {
        for text in &row.sequences {
            let location = table.at(text);
            for member in family::members(&row.types, &Vec::new()).at(&location)? {
                let reader = Reader { operations: &operations, written: &written, member };
                reader.add(text.get_ref(), &mut handlers).at(&location)?;
            }
        }
    }
    let find = |text: &Text| intrinsics::find(text.get_ref(), rows).at(&table.at(text));
    let unary = |text: &Text| match find(text)? {
        op if rows[op].params.len() == 1 && rows[op].is_plain() && !rows[op].is_wide() && !rows[op].traps => {
            Ok(op)
        }
        _ => Err(table
            .at(text)
            .error("this needs one parameter and a result, each of one slot, and must not trap")),
    };
    Ok(Interpreter {
        same_bits: written.same_bits.iter().map(unary).collect::<Result<_>>()?,
        zero_tests: written.zero_tests.iter().map(unary).collect::<Result<_>>()?,
        operations,
        handlers,
    })
}

fn of_intrinsic(row: &Intrinsic) -> Operation {
    let is_eval = matches!(row.meaning, Meaning::Eval(..));
    let has_text = row.params.iter().any(|(_, slot)| slot.is_some_and(|ty| ty.name == "str"));
    Operation {
        name: row.name.clone(),
        inputs: row.params.len(),
        traps: row.traps,
        leaves: false,
        has_body: row.params.len() <= MOST_INPUTS
            && !row.is_wide()
            && (is_eval && row.is_plain() && !has_text || row.stored.is_some()),
        traps_early: is_eval && row.traps,
    }
}

fn of_primitive(row: &PrimitiveRow) -> Operation {
    let PrimitiveRow { ref name, inputs, traps, leaves } = *row;
    Operation { name: name.clone(), inputs, traps, leaves, has_body: true, traps_early: false }
}

struct Reader<'a> {
    operations: &'a [Operation],
    written: &'a InterpreterTable,
    member: Member,
}

impl Reader<'_> {
    fn add(&self, text: &str, handlers: &mut BTreeSet<Vec<Step>>) -> Checked<()> {
        let parts: Vec<&str> = text.split(';').map(str::trim).collect();
        let mut sequences = vec![Vec::new()];
        for (index, part) in parts.iter().enumerate() {
            let mut steps = self.choices(part)?;
            if parts.len() == 1 {
                // What the translator falls back on.
                let singles = steps.iter().map(|step| step.keeping());
                handlers
                    .extend(singles.flat_map(|step| [vec![step], vec![Step { sources: [0; _], ..step }]]));
            }
            steps.retain(|step| handlers.contains(&[step.keeping()][..]));
            if steps.is_empty() {
                return Err(format!("`{part}` never arises: no row above gives it a handler of its own"));
            }
            for step in &steps {
                let Operation { name, inputs, leaves, traps_early, .. } = &self.operations[step.op];
                if *leaves && index + 1 < parts.len() {
                    return Err(format!("`{name}` must end its sequence"));
                } else if *traps_early && index > 0 && step.sources[..*inputs].iter().all(|&code| code == 1) {
                    return Err(format!(
                        "`{name}` may trap, and needs an input other than `a` to tell where"
                    ));
                }
            }
            if handlers.len() + sequences.len() * steps.len() > MOST_HANDLERS {
                return Err(format!("this makes more than {MOST_HANDLERS} handlers"));
            }
            sequences = product(&sequences, &steps);
        }
        handlers.extend(sequences);
        Ok(())
    }

    /// Every step that one place of a sequence offers: steps and sets, with ` or ` between them.
    fn choices(&self, text: &str) -> Checked<Vec<Step>> {
        let mut steps = Vec::new();
        for choice in text.split(" or ").map(str::trim) {
            match choice.strip_prefix('#') {
                Some(set) => {
                    for member in entry("set", set, &self.written.sets)? {
                        steps.extend(self.steps(member)?);
                    }
                }
                None => steps.extend(self.steps(choice)?),
            }
        }
        Ok(steps)
    }

    /// Every step that `NAMES(SOURCES, …) -> SINKS` stands for.
    fn steps(&self, text: &str) -> Checked<Vec<Step>> {
        let (call, sinks) = text.split_once("->").unwrap_or((text, "s"));
        let (names, inputs) = call.trim().trim_end_matches(')').split_once('(').unwrap_or((call, ""));
        let (inputs, sinks) = (split_list(inputs), codes(sinks.trim(), SINKS)?);
        let mut mixes = vec![Vec::new()];
        for letters in &inputs {
            mixes = product(&mixes, &codes(letters, SOURCES)?);
        }
        let mut steps = Vec::new();
        for op in self.named(names)? {
            let Operation { name, inputs: wanted, has_body, .. } = &self.operations[op];
            if !has_body {
                return Err(format!(
                    "`{name}` cannot be a step: only loads, stores and `eval` on numbers can, with one result and no operands"
                ));
            } else if *wanted != inputs.len() {
                return Err(format!("`{name}` has {wanted} inputs, not {}", inputs.len()));
            }
            for mix in &mixes {
                let sources = std::array::from_fn(|index| mix.get(index).copied().unwrap_or(0));
                steps.extend(sinks.iter().map(|&sink| Step { op, sources, sink }));
            }
        }
        Ok(steps)
    }

    fn named(&self, names: &str) -> Checked<Vec<usize>> {
        let mut ops = Vec::new();
        for name in names.split('|').map(str::trim) {
            let list = match name.strip_prefix('@') {
                Some(group) => entry("group", group, &self.written.groups)?,
                None => name,
            };
            for name in self.member.fill(list)?.split_whitespace() {
                ops.push(lookup("operation", name, self.operations.iter().map(|it| it.name.as_str()))?);
            }
        }
        Ok(ops)
    }
}

fn entry<'a, T>(what: &str, name: &str, map: &'a BTreeMap<String, T>) -> Checked<&'a T> {
    lookup(what, name, map.keys().map(String::as_str)).map(|_| &map[name])
}

fn codes(letters: &str, known: &str) -> Checked<Vec<u8>> {
    let codes: Option<Vec<u8>> = letters.chars().map(|it| known.find(it).map(|code| code as u8)).collect();
    codes
        .filter(|codes| !codes.is_empty())
        .ok_or_else(|| format!("`{letters}` must be letters from `{known}`"))
}
