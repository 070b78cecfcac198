//! The interpreter's handlers: each sequence of the table, expanded into every choice that it offers.

use std::collections::{BTreeMap, BTreeSet};

use super::family::{self, Member};
use super::intrinsics::{self, Intrinsic};
use super::{names, product, split_list};
use crate::error::{Checked, Locate, Result, lookup, refuse};
use crate::schema::interpreter::{InterpreterTable, PrimitiveRow};
use crate::table::Table;

/// The letters for where an input comes from and where a result goes, in the order of their codes.
pub const SOURCES: &str = "sai";
pub const SINKS: &str = "satf";
/// The codes of `s` and `a`, as a source or a sink.
const SLOT: u8 = 0;
const ACCUMULATOR: u8 = 1;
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
        Step { sink: if self.sink == ACCUMULATOR { SLOT } else { self.sink }, ..self }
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
    let mut operations = Vec::from_iter(rows.iter().map(of_intrinsic));
    for row in &written.primitives {
        operations.push(of_primitive(row).at(&table.at(&row.name))?);
    }
    // The translator has no other way to run these.
    let required = (0..operations.len())
        .filter(|&op| rows.get(op).is_none_or(|row| row.stored.is_some() && !row.is_wide()));
    let mut handlers: BTreeSet<_> =
        required.map(|op| vec![Step { op, sources: [SLOT; _], sink: SLOT }]).collect();
    for row in &written.handlers {
        for text in &row.sequences {
            let location = table.at(text);
            for member in family::members(&row.types, &[]).at(&location)? {
                let reader = Reader { operations: &operations, written: &written, member };
                reader.add(text, &mut handlers).at(&location)?;
            }
        }
    }
    let unary = |name: &str| {
        let op = intrinsics::find(name, rows)?;
        let row = &rows[op];
        if row.params.len() != 1 || !row.is_plain() || row.is_wide() || row.traps {
            refuse!("this needs one parameter and a result, each of one slot, and must not trap");
        }
        Ok(op)
    };
    Ok(Interpreter {
        same_bits: table.read_all(&written.same_bits, unary)?,
        zero_tests: table.read_all(&written.zero_tests, unary)?,
        operations,
        handlers,
    })
}

fn of_intrinsic(row: &Intrinsic) -> Operation {
    let is_eval = row.eval().is_some();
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

fn of_primitive(row: &PrimitiveRow) -> Checked<Operation> {
    let PrimitiveRow { ref name, inputs, traps, leaves } = *row;
    names::check(name)?;
    if inputs > MOST_INPUTS {
        refuse!("a primitive has at most {MOST_INPUTS} inputs");
    }
    Ok(Operation { name: name.to_string(), inputs, traps, leaves, has_body: true, traps_early: false })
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
                // The translator falls back on a step that writes a slot, and then on one that also reads only slots.
                for step in steps.iter().map(|step| step.keeping()) {
                    handlers.extend([vec![step], vec![Step { sources: [SLOT; _], ..step }]]);
                }
            }
            steps.retain(|step| handlers.contains(&[step.keeping()][..]));
            if steps.is_empty() {
                refuse!("`{part}` never arises: no row above gives it a handler of its own");
            }
            for step in &steps {
                let Operation { name, inputs, leaves, traps_early, .. } = &self.operations[step.op];
                if *leaves && index + 1 < parts.len() {
                    refuse!("`{name}` must end its sequence");
                } else if *traps_early
                    && index > 0
                    && step.sources[..*inputs].iter().all(|&code| code == ACCUMULATOR)
                {
                    refuse!("`{name}` may trap, and needs an input other than `a` to tell where");
                }
            }
            if handlers.len() + sequences.len() * steps.len() > MOST_HANDLERS {
                refuse!("this makes more than {MOST_HANDLERS} handlers");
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
                refuse!(
                    "`{name}` cannot be a step: only loads, stores and `eval` on numbers can, with one result and no operands"
                );
            } else if *wanted != inputs.len() {
                refuse!("`{name}` has {wanted} inputs, not {}", inputs.len());
            }
            for mix in &mixes {
                let sources = std::array::from_fn(|index| mix.get(index).copied().unwrap_or(SLOT));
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
