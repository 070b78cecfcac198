//! An opcode's examples, as in `1, 2 => 2, 1, 2`: its operands, what it pops, and then what it leaves.
//!
//! A value's type follows from the opcode's definition where it can. Any other is written, as in `f32 2`, or else
//! is `$T`, or that of its literal.

use super::examples::{immediate, literal};
use super::names::{self, Named};
use super::opcodes::{Opcode, OpcodeExample, StackEffect, Typed, Value};
use super::split_list;
use super::types::{Slot, Type};
use crate::error::{Checked, refuse};

/// `family_type` is the member's `$T`.
pub fn parse(text: &str, opcode: &Opcode, family_type: Slot, traps: &[Named]) -> Checked<OpcodeExample> {
    let name = &opcode.row.name;
    let effect = opcode.effect.as_ref().ok_or_else(|| {
        format!("`{name}` takes no `examples`, since its row does not settle what it pops and pushes")
    })?;
    let (inputs, outcome) = text.rsplit_once("=>").ok_or("an example looks like `6, 10 => 8`")?;
    let (inputs, outcome) = (split_list(inputs), outcome.trim());
    let written_operands = opcode.operands.iter().filter(|operand| !operand.is_label()).count();
    let wanted = written_operands + effect.inputs.len();
    if inputs.len() < wanted {
        let order = if written_operands > 0 { ", its operands first" } else { "" };
        refuse!("`{name}` takes {wanted} arguments{order}, not {}", inputs.len());
    }
    let (operands, arguments) = inputs.split_at(written_operands);
    let effect = &effect.on(arguments.len());
    let arguments = arguments.iter().zip(effect.inputs.iter().rev());
    let arguments: Vec<Typed> =
        arguments.map(|(text, &slot)| typed(text, slot, family_type)).collect::<Checked<_>>()?;

    let after_jump = outcome.strip_prefix("jump");
    let outcome = match outcome.strip_prefix("trap ").map(str::trim) {
        Some(kind) => Err(traps[names::find("trap", kind, traps)?].name.clone()),
        None => Ok(results(after_jump.unwrap_or(outcome), after_jump.is_some(), effect, &arguments, name)?),
    };
    Ok(OpcodeExample {
        written: text.trim().to_owned(),
        operands: spelled_operands(operands, opcode, traps)?,
        arguments,
        jumps: after_jump.is_some(),
        outcome,
    })
}

fn spelled_operands(written: &[&str], opcode: &Opcode, traps: &[Named]) -> Checked<Vec<String>> {
    let mut written = written.iter().copied();
    let mut next = || written.next().unwrap_or_default();
    let spelled = opcode.operands.iter().map(|operand| match operand.kind.name {
        "label" => Ok("target".to_owned()),
        "number" => Ok(immediate(next())?.to_string()),
        "trap" => Ok(traps[names::find("trap", next(), traps)?].name.clone()),
        kind => Err(format!("an example cannot give an operand of the kind `{kind}`")),
    });
    spelled.collect()
}

fn results(
    text: &str,
    jumps: bool,
    effect: &StackEffect,
    arguments: &[Typed],
    name: &str,
) -> Checked<Vec<Typed>> {
    let (outputs, never) = if jumps {
        (&effect.outputs_at_jump, "jumps")
    } else {
        (&effect.outputs, "goes on to the next instruction")
    };
    let outputs = outputs.as_ref().ok_or_else(|| format!("`{name}` never {never}"))?;
    let texts = split_list(text);
    if texts.len() != outputs.len() {
        refuse!("`{name}` gives {} results, not {}", outputs.len(), texts.len());
    }
    let slot = |output| match output {
        Value::Of(ty) => Some(ty),
        Value::Input(index) => Some(arguments[arguments.len() - 1 - index].0),
        Value::Unknown => None,
    };
    texts.iter().zip(outputs).map(|(text, &output)| typed(text, slot(output), None)).collect()
}

/// A value that must have the type `needed`, and otherwise has `default`, unless it names its own.
fn typed(text: &str, needed: Slot, default: Slot) -> Checked<Typed> {
    let (named, text) = match text.split_once(' ').filter(|_| !text.starts_with('"')) {
        Some((ty, rest)) => (Some(Type::parse(ty)?), rest.trim()),
        None => (None, text),
    };
    if let Some((named, needed)) = named.zip(needed).filter(|(named, needed)| named != needed) {
        refuse!("`{text}` must have the type {}, not {}", needed.name, named.name);
    }
    let by_literal = || {
        let mut usual = ["bool", "i64", "f64"].into_iter().filter_map(|name| Type::parse(name).ok());
        usual.find(|ty| ty.literal(text).is_ok())
    };
    let ty = named.or(needed).or(default).or_else(by_literal);
    let ty = ty.ok_or_else(|| format!("`{text}` needs its type before it, as in `i64 1`"))?;
    Ok((ty, literal(text, ty)?))
}
