//! A scalar row's twin on vectors, which the vectorizer puts in its place.

use super::intrinsics::{Intrinsic, Lanewise};
use super::pattern;
use super::tree::{Pattern, Variable};
use super::types::Type;
use crate::error::Checked;

pub(super) fn read(row: &Intrinsic, all: &[Intrinsic]) -> Checked<Option<Lanewise>> {
    let Some((twin, except)) = &row.written_twin else { return Ok(None) };
    let has_lanes = |ty: Type| matches!(ty.name, "bool" | "i32" | "i64" | "f32" | "f64");
    if !row.is_plain() || row.has_state() || !row.slots().all(|slot| slot.is_some_and(has_lanes)) {
        return Err(
            "`lanewise` goes only with one result, no operands or effects, and numbers or bools".into()
        );
    } else if row.traps && except.is_none() {
        return Err(format!("`{}` may trap, so its `lanewise` needs an `except`", row.name));
    }
    let (vector, names) = (Type::parse("v128")?, Vec::from_iter(row.params.iter().map(|param| &*param.0)));
    let expression = |text: &str, names: &[&str]| {
        let variables =
            names.iter().map(|&name| Variable { name: name.to_owned(), ty: vector, is_constant: false });
        let expression = pattern::expression(text, vector, variables.collect(), all)?;
        is_total(&expression, all)
            .then_some(expression)
            .ok_or(format!("`{text}` has an immediate, an effect or a trap"))
    };
    let is_name = !twin.contains('(') && twin.contains('.');
    let twin = if is_name { format!("{twin}({})", names.join(", ")) } else { twin.clone() };
    let except = except.as_ref().map(|text| expression(text, &[&names[..], &["out"]].concat()));
    Ok(Some(Lanewise { value: expression(&twin, &names)?, except: except.transpose()? }))
}

fn is_total(expression: &Pattern, all: &[Intrinsic]) -> bool {
    let Pattern::Apply(application) = expression else { return true };
    let row = &all[application.id];
    row.is_plain()
        && !row.traps
        && !row.has_state()
        && application.operands.iter().all(|it| is_total(it, all))
}
