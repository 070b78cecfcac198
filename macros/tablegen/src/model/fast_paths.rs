//! A row's ways to its result for usual arguments, which spare machine code the call of its Rust.

use super::intrinsics::{FastPath, Intrinsic, Step, WrittenStep};
use super::pattern::Reader;
use super::tree::{Pattern, Variable};
use super::types::Type;
use crate::error::{Checked, Locate, Result, refuse};

pub(super) fn read(row: &Intrinsic, all: &[Intrinsic]) -> Result<Vec<FastPath>> {
    row.written_paths.iter().map(|written| path(row, written, all)).collect()
}

fn path(row: &Intrinsic, written: &[WrittenStep], all: &[Intrinsic]) -> Result<FastPath> {
    let misfit =
        || row.location.error("a `fast` path has steps, and its row one result and no operands or effects");
    if !row.is_plain() || row.has_state() {
        return Err(misfit());
    }
    let ((last, at_last), steps) = written.split_last().ok_or_else(misfit)?;
    let ty = row.results[0].ok_or_else(misfit)?;
    let params = row.params.iter().map(|(name, ty)| Ok(Variable::new(name, ty.ok_or_else(misfit)?)));
    let mut reader = Reader::over(params.collect::<Result<_>>()?, all);

    let steps = steps.iter().map(|(text, location)| step(text, &mut reader, all).at(location));
    let steps = steps.collect::<Result<_>>()?;
    let result = reader.expression(last, ty).and_then(|result| checked(result, all)).at(at_last)?;
    Ok(FastPath { steps, result })
}

/// A step that names a value adds it to the reader's variables.
fn step(text: &str, reader: &mut Reader, all: &[Intrinsic]) -> Checked<Step> {
    if let Some(condition) = text.strip_prefix("if ") {
        return checked(reader.expression(condition, Type::parse("bool")?)?, all).map(Step::If);
    }
    let (name, written) =
        text.split_once(" = ").ok_or("a step is `name = …`, `if …` or a name from `steps`")?;
    if reader.variables.iter().any(|earlier| earlier.name == name) {
        refuse!("`{name}` is taken");
    }
    let (value, Some(ty)) = reader.value(written)? else { refuse!("`{written}` gives no value") };
    reader.variables.push(Variable::new(name, ty));
    checked(value, all).map(Step::Let)
}

fn checked(expression: Pattern, all: &[Intrinsic]) -> Checked<Pattern> {
    match expression.find_row(all, |row| !row.is_plain() || row.has_state() || !row.written_paths.is_empty())
    {
        Some(row) => Err(format!("`{}` has an immediate, an effect or fast paths of its own", row.name)),
        None => Ok(expression),
    }
}
