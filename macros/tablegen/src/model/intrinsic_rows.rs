//! From rows to intrinsics: families expanded, signatures parsed, effects derived.

use std::collections::BTreeMap;

use super::effects::{self, Declared};
use super::examples::{self, Shape};
use super::family::{self, Member};
use super::intrinsics::{Intrinsic, Meaning, PARTNERS, WrittenStep, find};
use super::names::{self, Named};
use super::operands::{self, Operand};
use super::types::{Slot, Type};
use super::{eval, fast_paths, lanewise, roles, signature};
use crate::error::{Checked, Locate, Result, refuse, refuse_at, unique, word};
use crate::schema::Text;
use crate::schema::catalog::{IntrinsicRow, IntrinsicTable};
use crate::table::Table;

const BACKENDS: [&str; 4] = ["interpreter", "native", "object", super::cil::NAME];

const STORED: [&str; 10] = ["bool", "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "u128"];

pub fn load<'a>(tables: impl Iterator<Item = &'a Table>) -> Result<Vec<Intrinsic>> {
    let mut all = read(tables)?;
    // Whatever has an `eval` may be computed at any time, so one with effects is taken as the `run` that it is.
    for meaning in all.iter_mut().filter(|row| row.has_state()).filter_map(|row| row.meaning.as_mut()) {
        meaning.is_run = true;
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
    unique("intrinsic", all.iter().map(|row| (&row.name, &row.location)))?;
    unique("constant", all.iter().map(|row| (names::shouted(&row.name), &row.location)))?;
    Ok(all)
}

/// The rows of another crate. Roles and the execution context are the backends' own business, so each row gets the
/// handler of an `eval`, whatever its effects.
pub fn load_outside(table: &Table) -> Result<Vec<Intrinsic>> {
    let mut all = read(std::iter::once(table))?;
    for row in &mut all {
        check_outside(row).at(&row.location)?;
        if let Some(meaning) = &mut row.meaning {
            meaning.is_run = false;
        }
        // rustc finds an unknown kind later, but only if it can be written as Rust.
        row.named_traps().try_for_each(|(kind, location)| names::check(kind).at(location))?;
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
        ("cx", row.has_run() && row.code().is_some_and(|code| code.reach.uses_context)),
    ];
    if let Some((key, _)) = own.iter().find(|(_, is_used)| *is_used) {
        refuse!("`{key}` is for Airloom's own tables only");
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
        for (kind, location) in row.named_traps() {
            names::find("trap", kind, traps).at(location)?;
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
            refuse!("a row and its `{key}` need two parameters and one signature");
        } else if !row.is_plain() {
            refuse!("`{key}` goes only with one result and no operands");
        } else if other.partner(key) != Some(&row.name) {
            refuse!("`{name}` must name `{}` as its `{key}` too", row.name);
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
    fn text(&self, text: &Text) -> Result<String> {
        self.member.text(self.table, text)
    }

    /// The first of the texts whose prefix, if it has one, fits the member called `name`.
    fn first_for(&self, texts: &[Text], name: &str) -> Result<Option<String>> {
        let texts = self.table.read_all(texts, |text| self.member.fill(text))?;
        Ok(texts.iter().find_map(|text| examples::example_for(text, name)).map(|text| text.trim().to_owned()))
    }

    fn regions(&self, written: &Option<Vec<Text>>) -> Result<Vec<String>> {
        written.iter().flatten().map(|text| self.text(text)).collect::<Result<_>>().map(effects::with_reached)
    }

    /// The steps of a fast path, with the shared ones in place of their name.
    fn steps(&self, written: &[Text]) -> Result<Vec<WrittenStep>> {
        let steps = written.iter().flat_map(|text| match self.shared_steps.get(text.as_str()) {
            Some(shared) => &shared[..],
            None => std::slice::from_ref(text),
        });
        steps.map(|text| Ok((self.text(text)?, self.table.at(text)))).collect()
    }

    /// The `lanewise` and the `except` of the member called `name`.
    fn twin(&self, row: &IntrinsicRow, name: &str) -> Result<Option<(String, Option<String>)>> {
        let (twin, except) = (self.first_for(&row.lanewise, name)?, self.first_for(&row.except, name)?);
        if twin.is_none() && except.is_some() {
            refuse_at!(self.table.at(&row.except[0]), "`except` needs `lanewise`");
        }
        Ok(twin.map(|twin| (twin, except)))
    }

    /// `slots` are the types of the parameters and results.
    fn meaning<'s>(
        &self,
        row: &IntrinsicRow,
        mut slots: impl Iterator<Item = &'s Slot>,
    ) -> Result<Option<Meaning>> {
        let Some(text) = row.eval.as_ref().xor(row.run.as_ref()) else { return Ok(None) };
        let has_integers = slots.any(|slot| !slot.is_some_and(Type::is_float)) || !row.operands.is_empty();
        let is_run = row.run.is_some();
        let code = self.member.read(self.table, text, |filled| eval::parse(filled, has_integers, is_run))?;
        Ok(Some(Meaning { code, location: self.table.at(text), is_run }))
    }

    fn intrinsic(&self, row: &IntrinsicRow) -> Result<Intrinsic> {
        let mut intrinsic = self.parse(row)?;
        let declared = Declared { reads: row.reads.is_some(), writes: row.writes.is_some() };
        effects::check(&intrinsic, declared).at(&intrinsic.location)?;
        if !row.examples.is_empty() && !intrinsic.operands.iter().all(Operand::is_immediate) {
            refuse_at!(self.table.at(&row.examples[0]), "an example can give only `number` operands");
        }
        let shape = Shape {
            follows_pointers: intrinsic.touches(effects::RAW),
            name: &intrinsic.name,
            immediates: intrinsic.immediates().count(),
            params: intrinsic.param_types().collect(),
            results: intrinsic.results.clone(),
        };
        intrinsic.examples = examples::load(self.table, &row.examples, &self.member, &shape)?;
        check(&intrinsic).at(&intrinsic.location)?;
        Ok(intrinsic)
    }

    /// The row with each key parsed, but not yet held against the others, and without its examples.
    fn parse(&self, row: &IntrinsicRow) -> Result<Intrinsic> {
        let Reader { table, member, .. } = self;
        let (name, location) = (self.text(&row.name)?, table.at(&row.name));
        names::check(&name).at(&location)?;
        let (params, results) = member.read(table, &row.signature, signature::parse)?;
        if row.eval.is_some() && results.is_empty() && row.writes.as_ref().is_none_or(Vec::is_empty) {
            refuse_at!(
                table.at(&row.signature),
                "a row with an `eval` needs a result, as in `-> i64`, or `writes`"
            );
        }
        let role = table.read_optional(&row.role, |text| word("role", &member.fill(text)?, &roles::all()))?;
        let meaning = self.meaning(row, params.iter().map(|(_, ty)| ty).chain(&results))?;
        let is_structural = row.eval.is_none() && role.is_some_and(|role| roles::STRUCTURAL.contains(&role));
        if meaning.is_none() && !is_structural {
            refuse_at!(location, "`{name}` needs exactly one of `eval` and `run`");
        }
        Ok(Intrinsic {
            doc: member.fill(&row.doc).at(&location)?,
            signature: self.text(&row.signature)?,
            operands: operands::load(table, &row.operands)?,
            stored: table
                .read_optional(&row.stored, |text| word("stored type", &member.fill(text)?, &STORED))?,
            read_back: member.optional_text(table, &row.read_back)?,
            mirror: member.optional_text(table, &row.mirror)?,
            unchecked: member.optional_text(table, &row.unchecked)?,
            by_one_count: member.optional_text(table, &row.by_one_count)?,
            opposite: member.optional_text(table, &row.opposite)?,
            written_twin: self.twin(row, &name)?,
            lanewise: None,
            written_paths: row.fast.iter().map(|steps| self.steps(steps)).collect::<Result<_>>()?,
            fast_paths: Vec::new(),
            feature: row.feature.clone(),
            nan_lanes: table.read_optional(&row.nan_lanes, |text| Type::parse(&member.fill(text)?))?,
            reads: self.regions(&row.reads)?,
            writes: self.regions(&row.writes)?,
            traps: row.traps || meaning.as_ref().is_some_and(|it| it.code.may_panic || it.code.may_leave),
            commutative: row.commutative,
            raw: row.raw,
            trusted: row.trusted.unwrap_or(true),
            backends: table
                .read_all(&row.backends, |text| word("backend", &member.fill(text)?, &BACKENDS))?,
            c_symbol: row.c_symbol.as_ref().map(|symbol| member.fill(symbol)).transpose().at(&location)?,
            examples: Vec::new(),
            name,
            location,
            params,
            results,
            meaning,
            role,
        })
    }
}

fn check(row: &Intrinsic) -> Checked<()> {
    let name = &row.name;
    roles::check(row)?;
    if row.results.len() > 1 && (row.role.is_some() || row.slots().any(|slot| slot.is_none())) {
        refuse!("`{name}` has several results, so it takes no `role` and no `any`");
    }
    if row.c_symbol.is_some() && (row.results.len() > 1 || !row.operands.is_empty()) {
        refuse!("a `c_symbol` is given no operands, and gives at most one result");
    }
    let is_shadowed = |operand: &&Operand| row.params.iter().any(|param| param.0 == operand.name);
    if let Some(operand) = row.operands.iter().find(is_shadowed) {
        refuse!("`{}` names both an operand and a parameter", operand.name);
    }
    if row.eval().is_some() { check_eval(row) } else { Ok(()) }
}

/// What a row needs whose code sees no context.
fn check_eval(row: &Intrinsic) -> Checked<()> {
    let name = &row.name;
    if row.slots().any(|slot| slot.is_none()) || !row.operands.iter().all(Operand::is_immediate) {
        refuse!("`{name}` has an `eval`, so it takes no `any`, and only `number` operands");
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
