//! A scalar row's twin on vectors, which the vectorizer puts in its place.

use super::intrinsics::{Intrinsic, Lanewise};
use super::pattern::Reader;
use super::tree::Variable;
use super::types::Type;
use crate::error::{Checked, refuse};

pub(super) fn read(row: &Intrinsic, all: &[Intrinsic]) -> Checked<Option<Lanewise>> {
    let Some((twin, except)) = &row.written_twin else { return Ok(None) };
    let has_lanes = |ty: Type| matches!(ty.name, "bool" | "i32" | "i64" | "f32" | "f64");
    if !row.is_plain() || row.has_state() || !row.slots().all(|slot| slot.is_some_and(has_lanes)) {
        refuse!("`lanewise` goes only with one result, no operands or effects, and numbers or bools");
    } else if row.traps && except.is_none() {
        refuse!("`{}` may trap, so its `lanewise` needs an `except`", row.name);
    }
    let (vector, names) = (Type::parse("v128")?, Vec::from_iter(row.params.iter().map(|param| &*param.0)));
    let expression = |text: &str, names: &[&str]| {
        let variables = names.iter().map(|name| Variable::new(name, vector)).collect();
        let expression = Reader::over(variables, all).expression(text, vector)?;
        match expression.find_row(all, |row| !row.is_plain() || row.traps || row.has_state()) {
            Some(_) => Err(format!("`{text}` has an immediate, an effect or a trap")),
            None => Ok(expression),
        }
    };
    // The bare name of an intrinsic is applied to the row's parameters.
    let is_name = !twin.contains('(') && twin.contains('.');
    let twin = if is_name { format!("{twin}({})", names.join(", ")) } else { twin.clone() };
    let except = except.as_ref().map(|text| expression(text, &[&names[..], &["out"]].concat()));
    Ok(Some(Lanewise { value: expression(&twin, &names)?, except: except.transpose()? }))
}
