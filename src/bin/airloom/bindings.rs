//! The inputs of a program and their values, as all the `--set`s give them.

use airloom::air::Declarations;
use airloom::catalog::Type;
use airloom::diag::{Code, Diagnostic, did_you_mean};
use airloom::dialect::{Dialect, LanguageModule};
use airloom::front::wist::HostInput;
use airloom::runtime::Value;

use crate::assignment::Assignment;
use crate::output::{Failure, usage};

/// The inputs of a Wist program. One without a type is a bool if it looks like one, and otherwise what the dialect's
/// plain literals are.
pub fn inputs(assignments: &[Assignment], dialect: &Dialect) -> Result<Vec<HostInput>, Failure> {
    let number =
        if dialect.modules().contains(LanguageModule::DecimalNumbers) { Type::Dec } else { Type::F64 };
    let mut inputs: Vec<HostInput> = Vec::new();
    for assignment @ Assignment { name, ty, .. } in assignments {
        let declared = assignments.iter().rfind(|it| it.name == *name && it.value.is_none());
        let (value, ty) = (assignment.text(), ty.or(declared.and_then(|it| it.ty)));
        let is_bool = ["true", "false"].iter().any(|word| word.eq_ignore_ascii_case(value.trim()));
        let is_text = ty.is_none() && value.trim().starts_with(|c: char| c.is_alphabetic() || c == '"');
        let ty = ty.unwrap_or(if is_bool { Type::Bool } else { number });
        if is_text && assignment.read(ty).is_err() {
            let cause = format!("`{value}` is not a number or a bool; a string is given as `{name}:str=…`");
            return Err(usage(format!("--set {name}: {cause}")));
        }
        inputs.retain(|earlier| earlier.name != *name);
        inputs.push(HostInput::new(name, ty).mutable());
    }
    Ok(inputs)
}

fn last_value<'a>(assignments: &'a [Assignment], name: &str) -> Option<&'a Assignment> {
    assignments.iter().rfind(|assignment| assignment.name == name && assignment.value.is_some())
}

/// The name and value of each binding that is set.
pub fn given(decls: &Declarations, assignments: &[Assignment]) -> Result<Vec<(String, Value)>, Failure> {
    let mut values = Vec::new();
    for (name, ty) in decls.bindings() {
        if let Some(assignment) = last_value(assignments, name) {
            values.push((name.to_owned(), assignment.read(ty)?));
        }
    }
    Ok(values)
}

/// The value of each of the program's bindings. Where one is set twice, the last counts.
pub fn values<'a>(
    bindings: impl Iterator<Item = (&'a str, Type)>,
    assignments: &[Assignment],
) -> Result<Vec<Value>, Failure> {
    let (bindings, mut values, mut missing) = (Vec::from_iter(bindings), Vec::new(), Vec::new());
    for &(name, ty) in &bindings {
        if let Some(assignment) = last_value(assignments, name) {
            values.push(assignment.read(ty)?);
            continue;
        }
        let is_typo = |given: &&Assignment| {
            did_you_mean(&given.name, [name]).is_some() && bindings.iter().all(|&(it, _)| it != given.name)
        };
        let near = assignments.iter().find(is_typo).map(|given| format!(", not `{}`", given.name));
        let hint = format!("give it with `--set {name}=VALUE`{}", near.unwrap_or_default());
        missing.push(
            Diagnostic::new(Code::Argument, format!("the binding `{name}: {ty}` has no value")).hint(hint),
        );
    }
    if missing.is_empty() { Ok(values) } else { Err(Failure::Rejected(missing.into())) }
}
