//! From rows to intrinsics: families expanded, signatures parsed, effects derived.

use std::collections::BTreeMap;

use super::effects::{self, Declared};
use super::examples::{self, Shape};
use super::family::{self, Member};
use super::intrinsics::{Intrinsic, Meaning, PARTNERS, WrittenStep, find};
use super::names::{self, Named};
use super::operands::{self, Operand};
use super::types::Type;
use super::{eval, fast_paths, lanewise, roles, signature, word};
use crate::error::{Checked, Locate, Result, unique};
use crate::schema::Text;
use crate::schema::catalog::{IntrinsicRow, IntrinsicTable};
use crate::table::Table;

const BACKENDS: [&str; 4] = ["interpreter", "native", "object", super::cil::NAME];

const STORED: [&str; 10] = ["bool", "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "u128"];

pub fn load<'a>(tables: impl Iterator<Item = &'a Table>) -> Result<Vec<Intrinsic>> {
    let mut all = read(tables)?;
    // Whatever has an `eval` may be computed at any time, so one with effects is taken as the `run` that it is.
    for row in all.iter_mut().filter(|row| row.has_state()) {
        row.meaning = match std::mem::replace(&mut row.meaning, Meaning::Role) {
            Meaning::Eval(code, location) => Meaning::Run(code, location),
            other => other,
        };
    }
    for index in 0..all.len() {
        all[index].lanewise = lanewise::read(&all[index], &all).at(&all[index].location)?;
        all[index].fast_paths = fast_paths::read(&all[index], &all)?;
    }
    Ok(all)
}

fn read<'a>(tables: impl Iterator<Item = &'a Table>) -> Result<Vec<Intrinsic>> {
    let mut all = Vec::new();
    for table in tables {
        let IntrinsicTable { intrinsic: rows, steps } = table.parse()?;
        for row in rows {
            let first = all.len();
            for member in family::members(&row.types, &row.each).at(&table.at(&row.name))? {
                all.push(Reader { table, member, shared_steps: &steps }.intrinsic(&row)?);
            }
            examples::check_prefixes(table, &row.examples, all[first..].iter().map(|it| &*it.name))?;
        }
    }
    unique("intrinsic", all.iter().map(|row| (row.name.clone(), &row.location)))?;
    unique("constant", all.iter().map(|row| (names::shouted(&row.name), &row.location)))?;
    Ok(all)
}

/// The rows of another crate. Roles and the execution context are the backends' own business, so each row gets the
/// handler of an `eval`, whatever its effects.
pub fn load_outside(table: &Table) -> Result<Vec<Intrinsic>> {
    let mut all = read(std::iter::once(table))?;
    for row in &mut all {
        check_outside(row).at(&row.location)?;
        row.meaning = match std::mem::replace(&mut row.meaning, Meaning::Role) {
            Meaning::Run(code, location) => Meaning::Eval(code, location),
            other => other,
        };
        check_eval(row).at(&row.location)?;
    }
    Ok(all)
}

fn check_outside(row: &Intrinsic) -> Checked<()> {
    let own = [
        ("role", row.role.is_some()),
        ("read_back", row.read_back.is_some()),
        ("opposite", row.opposite.is_some()),
        ("mirror", row.mirror.is_some()),
        ("unchecked", row.unchecked.is_some()),
        ("by_one_count", row.by_one_count.is_some()),
        ("lanewise", row.written_twin.is_some()),
        ("fast", !row.written_paths.is_empty()),
        ("feature", row.feature.is_some()),
        ("cx", matches!(&row.meaning, Meaning::Run(code, _) if code.reach.uses_context)),
    ];
    if let Some((key, _)) = own.iter().find(|key| key.1) {
        return Err(format!("`{key}` is for Airloom's own tables only"));
    }
    for regions in [&row.reads, &row.writes] {
        let is_implied = |region: &str| {
            regions.iter().any(|it| it == effects::RAW) && effects::REACHED_BY_POINTERS.contains(&region)
        };
        for region in regions.iter().filter(|region| !is_implied(region)) {
            word("region for an outside row", region, &[effects::HOST, effects::RAW])?;
        }
    }
    Ok(())
}

/// Checks what rows say about the other built-in tables.
pub fn check_names(all: &[Intrinsic], traps: &[Named], regions: &[Named]) -> Result<()> {
    for row in all {
        if let Meaning::Eval(eval, location) | Meaning::Run(eval, location) = &row.meaning {
            eval.traps.iter().try_for_each(|kind| names::find("trap", kind, traps).map(drop)).at(location)?;
        }
        for example in &row.examples {
            if let Err(kind) = &example.outcome {
                names::find("trap", kind, traps).at(&example.location)?;
            }
        }
        for region in row.reads.iter().chain(&row.writes) {
            names::find("region", region, regions).at(&row.location)?;
        }
        check_named_rows(row, all).at(&row.location)?;
    }
    Ok(())
}

/// Checks the other intrinsics that a row names.
fn check_named_rows(row: &Intrinsic, all: &[Intrinsic]) -> Checked<()> {
    if let Some(name) = &row.read_back {
        roles::check_read_back(row, &all[find(name, all)?])?;
    }
    if let Some(name) = &row.unchecked {
        roles::check_unchecked(row, &all[find(name, all)?])?;
    }
    if let Some(name) = &row.by_one_count {
        roles::check_by_one_count(row, &all[find(name, all)?])?;
    }
    for key in PARTNERS {
        let Some(name) = row.partner(key) else { continue };
        let other = &all[find(name, all)?];
        if row.params.len() != 2 || row.signature != other.signature {
            return Err(format!("a row and its `{key}` need two parameters and one signature"));
        } else if !row.is_plain() {
            return Err(format!("`{key}` goes only with one result and no operands"));
        } else if other.partner(key) != Some(&row.name) {
            return Err(format!("`{name}` must name `{}` as its `{key}` too", row.name));
        }
        roles::check_partner(row, key, other)?;
    }
    Ok(())
}

struct Reader<'a> {
    table: &'a Table,
    member: Member,
    shared_steps: &'a BTreeMap<String, Vec<Text>>,
}

impl Reader<'_> {
    /// The first of the texts whose prefix, if it has one, fits the member called `name`.
    fn first_for(&self, texts: &[Text], name: &str) -> Result<Option<String>> {
        let texts = texts.iter().map(|text| self.text(text)).collect::<Result<Vec<_>>>()?;
        Ok(texts.iter().find_map(|text| examples::example_for(text, name)).map(|text| text.trim().to_owned()))
    }

    fn read<T>(&self, text: &Text, parse: impl FnOnce(&str) -> Checked<T>) -> Result<T> {
        self.member.fill(text.get_ref()).and_then(|filled| parse(&filled)).at(&self.table.at(text))
    }

    fn text(&self, text: &Text) -> Result<String> {
        self.read(text, |filled| Ok(filled.to_owned()))
    }

    fn optional_text(&self, text: &Option<Text>) -> Result<Option<String>> {
        text.as_ref().map(|text| self.text(text)).transpose()
    }

    fn choice(
        &self,
        what: &str,
        text: &Option<Text>,
        words: &[&'static str],
    ) -> Result<Option<&'static str>> {
        text.as_ref().map(|text| self.read(text, |filled| word(what, filled, words))).transpose()
    }

    fn regions(&self, written: &Option<Vec<Text>>) -> Result<Vec<String>> {
        written.iter().flatten().map(|text| self.text(text)).collect::<Result<_>>().map(effects::with_reached)
    }

    /// The steps of a fast path, with the shared ones in place of their name.
    fn steps(&self, written: &[Text]) -> Result<Vec<WrittenStep>> {
        let steps = written.iter().flat_map(|text| match self.shared_steps.get(text.get_ref()) {
            Some(shared) => &shared[..],
            None => std::slice::from_ref(text),
        });
        steps.map(|text| Ok((self.text(text)?, self.table.at(text)))).collect()
    }

    fn intrinsic(&self, row: &IntrinsicRow) -> Result<Intrinsic> {
        let (name, location) = (self.text(&row.name)?, self.table.at(&row.name));
        names::check(&name).at(&location)?;
        let (params, results) = self.read(&row.signature, signature::parse)?;
        if row.eval.is_some() && results.is_empty() && row.writes.as_ref().is_none_or(Vec::is_empty) {
            return Err(self
                .table
                .at(&row.signature)
                .error("a row with an `eval` needs a result, as in `-> i64`, or `writes`"));
        }
        let role = self.choice("role", &row.role, &roles::all())?;
        let mut slots = params.iter().map(|param| &param.1).chain(&results);
        let has_integers = slots.any(|slot| !slot.is_some_and(Type::is_float)) || !row.operands.is_empty();
        let code = |text| self.read(text, |filled| eval::parse(filled, has_integers, row.run.is_some()));
        let meaning = match (&row.eval, &row.run) {
            (Some(text), None) => Meaning::Eval(code(text)?, self.table.at(text)),
            (None, Some(text)) => Meaning::Run(code(text)?, self.table.at(text)),
            (None, None) if role.is_some_and(|role| roles::STRUCTURAL.contains(&role)) => Meaning::Role,
            _ => return Err(location.error(format!("`{name}` needs exactly one of `eval` and `run`"))),
        };
        let backends =
            row.backends.iter().map(|text| self.read(text, |name| word("backend", name, &BACKENDS)));
        let mut intrinsic = Intrinsic {
            doc: self.member.fill(&row.doc).at(&location)?,
            signature: self.text(&row.signature)?,
            operands: operands::load(self.table, &row.operands)?,
            stored: self.choice("stored type", &row.stored, &STORED)?,
            read_back: self.optional_text(&row.read_back)?,
            mirror: self.optional_text(&row.mirror)?,
            unchecked: self.optional_text(&row.unchecked)?,
            by_one_count: self.optional_text(&row.by_one_count)?,
            opposite: self.optional_text(&row.opposite)?,
            written_twin: match (self.first_for(&row.lanewise, &name)?, self.first_for(&row.except, &name)?) {
                (Some(twin), except) => Some((twin, except)),
                (None, Some(_)) => {
                    return Err(self.table.at(&row.except[0]).error("`except` needs `lanewise`"));
                }
                (None, None) => None,
            },
            lanewise: None,
            written_paths: row.fast.iter().map(|steps| self.steps(steps)).collect::<Result<_>>()?,
            fast_paths: Vec::new(),
            feature: row.feature.clone(),
            nan_lanes: row.nan_lanes.as_ref().map(|text| self.read(text, Type::parse)).transpose()?,
            reads: self.regions(&row.reads)?,
            writes: self.regions(&row.writes)?,
            traps: row.traps || meaning.expression().is_some_and(|it| it.may_panic || it.may_leave),
            commutative: row.commutative,
            raw: row.raw,
            trusted: row.trusted.unwrap_or(true),
            backends: backends.collect::<Result<_>>()?,
            c_symbol: row
                .c_symbol
                .as_ref()
                .map(|symbol| self.member.fill(symbol))
                .transpose()
                .at(&location)?,
            examples: Vec::new(),
            name,
            location,
            params,
            results,
            meaning,
            role,
        };
        let declared = Declared { reads: row.reads.is_some(), writes: row.writes.is_some() };
        effects::check(&intrinsic, declared).at(&intrinsic.location)?;
        if !row.examples.is_empty() && intrinsic.immediates().count() != intrinsic.operands.len() {
            return Err(self.table.at(&row.examples[0]).error("an example can give only `number` operands"));
        }
        let shape = Shape {
            follows_pointers: intrinsic.touches(effects::RAW),
            name: &intrinsic.name,
            immediates: intrinsic.immediates().count(),
            params: intrinsic.params.iter().map(|param| param.1).collect(),
            results: intrinsic.results.clone(),
        };
        intrinsic.examples = examples::load(self.table, &row.examples, &self.member, &shape)?;
        check(&intrinsic).at(&intrinsic.location)?;
        Ok(intrinsic)
    }
}

fn check(row: &Intrinsic) -> Checked<()> {
    let name = &row.name;
    roles::check(row)?;
    if row.results.len() > 1 && (row.role.is_some() || row.slots().any(|slot| slot.is_none())) {
        return Err(format!("`{name}` has several results, so it takes no `role` and no `any`"));
    }
    if row.c_symbol.is_some() && (row.results.len() > 1 || !row.operands.is_empty()) {
        return Err("a `c_symbol` is given no operands, and gives at most one result".into());
    }
    let is_shadowed = |operand: &&Operand| row.params.iter().any(|param| param.0 == operand.name);
    if let Some(operand) = row.operands.iter().find(is_shadowed) {
        return Err(format!("`{}` names both an operand and a parameter", operand.name));
    }
    if matches!(row.meaning, Meaning::Eval(..)) { check_eval(row) } else { Ok(()) }
}

/// What a row needs whose code sees no context.
fn check_eval(row: &Intrinsic) -> Checked<()> {
    let name = &row.name;
    if row.slots().any(|slot| slot.is_none()) || !row.operands.iter().all(Operand::is_immediate) {
        return Err(format!("`{name}` has an `eval`, so it takes no `any`, and only `number` operands"));
    }
    // A safe expression could otherwise forge a function or let a string outlive its owner.
    match row.results.iter().flatten().find(|ty| ty.is_handle()) {
        Some(ty) => Err(format!("`eval` cannot make a {}", ty.name)),
        None if row.examples.is_empty() && !row.has_state() => {
            Err(format!("`{name}` needs an example, such as examples = [\"1, 2 => 3\"]"))
        }
        None => Ok(()),
    }
}
