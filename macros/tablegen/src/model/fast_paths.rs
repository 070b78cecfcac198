//! A row's ways to its result for usual arguments, which spare machine code the call of its Rust.

use super::intrinsics::{FastPath, Intrinsic, Step, WrittenStep};
use super::pattern;
use super::tree::{Pattern, Variable};
use super::types::Type;
use crate::error::{Checked, Locate, Result};

pub(super) fn read(row: &Intrinsic, all: &[Intrinsic]) -> Result<Vec<FastPath>> {
    row.written_paths.iter().map(|written| path(row, written, all)).collect()
}

fn path(row: &Intrinsic, written: &[WrittenStep], all: &[Intrinsic]) -> Result<FastPath> {
    let variable = |name: &str, ty| Variable { name: name.to_owned(), ty, is_constant: false };
    let params = row.params.iter().map(|(name, ty)| Some(variable(name, (*ty)?))).collect::<Option<Vec<_>>>();
    let (Some(mut variables), &[Some(ty)], Some((last, steps)), true) =
        (params, &row.results[..], written.split_last(), row.is_plain() && !row.has_state())
    else {
        return Err(row
            .location
            .error("a `fast` path has steps, and its row one result and no operands or effects"));
    };
    let mut step = |text: &str| -> Checked<Step> {
        if let Some(condition) = text.strip_prefix("if ") {
            let condition = pattern::expression(condition, Type::parse("bool")?, variables.clone(), all)?;
            return checked(condition, all).map(Step::If);
        }
        let (name, value) =
            text.split_once(" = ").ok_or("a step is `name = …`, `if …` or a name from `steps`")?;
        if variables.iter().any(|earlier| earlier.name == name) {
            return Err(format!("`{name}` is taken"));
        }
        let (value, ty) = pattern::application(value, variables.clone(), all)?;
        variables.push(variable(name, ty));
        checked(value, all).map(Step::Let)
    };
    let steps = steps.iter().map(|(text, location)| step(text).at(location)).collect::<Result<_>>()?;
    let result =
        pattern::expression(&last.0, ty, variables, all).and_then(|it| checked(it, all)).at(&last.1)?;
    Ok(FastPath { steps, result })
}

fn checked(expression: Pattern, all: &[Intrinsic]) -> Checked<Pattern> {
    fn odd_row<'a>(expression: &Pattern, all: &'a [Intrinsic]) -> Option<&'a Intrinsic> {
        let Pattern::Apply(application) = expression else { return None };
        let row = &all[application.id];
        let is_odd = !row.is_plain() || row.has_state() || !row.written_paths.is_empty();
        is_odd.then_some(row).or_else(|| application.operands.iter().find_map(|it| odd_row(it, all)))
    }
    match odd_row(&expression, all) {
        Some(row) => Err(format!("`{}` has an immediate, an effect or fast paths of its own", row.name)),
        None => Ok(expression),
    }
}
