//! A row's examples, as in `1, 2 => 3, false`: immediates, then arguments, then the results or a trap.

use super::family::Member;
use super::intrinsics::Slot;
use super::split_list;
use super::types::integer;
use crate::error::{Checked, Locate, Location, Result};
use crate::schema::Text;
use crate::table::Table;

/// Values are spelled as AIR text spells them.
pub struct Example {
    pub immediates: Vec<u32>,
    pub arguments: Vec<String>,
    /// The results, or the kind of trap.
    pub outcome: std::result::Result<Vec<String>, String>,
    pub location: Location,
}

/// What the examples of one instruction must fit.
pub struct Shape<'a> {
    pub name: &'a str,
    pub immediates: usize,
    pub params: Vec<Slot>,
    pub results: Vec<Slot>,
}

/// Those of a row's examples that apply to one member of its family.
pub fn load(table: &Table, written: &[Text], member: &Member, shape: &Shape) -> Result<Vec<Example>> {
    let mut examples = Vec::new();
    for text in written {
        let location = table.at(text);
        if let Some(own) = example_for(&member.fill(text.get_ref()).at(&location)?, shape.name) {
            examples.push(parse(own, shape, &location).at(&location)?);
        }
    }
    Ok(examples)
}

/// Refuses an example that no member would be tested on.
pub fn check_prefixes<'a>(
    table: &Table,
    written: &[Text],
    members: impl Iterator<Item = &'a str> + Clone,
) -> Result<()> {
    let is_idle = |text: &&Text| members.clone().all(|name| example_for(text.get_ref(), name).is_none());
    match written.iter().find(is_idle) {
        Some(text) => Err(table.at(text).error("this example's prefix matches no member of the row")),
        None => Ok(()),
    }
}

/// The example without its prefix, if it applies to the member called `name`.
fn example_for<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    match text.split_once(':') {
        Some((prefix, rest)) if !prefix.contains('"') => name.contains(prefix.trim()).then_some(rest),
        _ => Some(text),
    }
}

fn parse(text: &str, shape: &Shape, location: &Location) -> Checked<Example> {
    let (inputs, outcome) = text.rsplit_once("=>").ok_or("an example looks like `6, 10 => 8`")?;
    let (name, inputs, wanted) = (shape.name, split_list(inputs), shape.immediates + shape.params.len());
    if inputs.len() != wanted {
        let order = if shape.immediates > 0 { ", its immediates first" } else { "" };
        return Err(format!("`{name}` takes {wanted} arguments{order}, not {}", inputs.len()));
    }
    let (immediates, arguments) = inputs.split_at(shape.immediates);
    let outcome = match (outcome.trim().strip_prefix("trap "), split_list(outcome)) {
        (Some(kind), _) => Err(kind.trim().to_owned()),
        (None, results) if results.len() == shape.results.len() => Ok(literals(&results, &shape.results)?),
        (None, results) => {
            return Err(format!("`{name}` gives {} results, not {}", shape.results.len(), results.len()));
        }
    };
    Ok(Example {
        immediates: immediates.iter().map(|text| immediate(text)).collect::<Checked<_>>()?,
        arguments: literals(arguments, &shape.params)?,
        outcome,
        location: location.clone(),
    })
}

fn immediate(text: &str) -> Checked<u32> {
    let number = integer(&text.replace('_', "")).and_then(|number| number.try_into().ok());
    number.ok_or_else(|| format!("`{text}` is not an immediate, which is an unsigned 32-bit number"))
}

fn literals(texts: &[&str], slots: &[Slot]) -> Checked<Vec<String>> {
    let literal = |(&text, slot): (&&str, &Slot)| match slot.ok_or("examples need fixed types")? {
        ty if ty.name == "str" && text.len() > 1 && text.starts_with('"') && text.ends_with('"') => {
            Ok(text.into())
        }
        ty if matches!(text, "MIN" | "MAX") => ty.wide_literal(text).map(|bits| bits.to_string()),
        ty => ty.wide_literal(text).map(|_| text.to_owned()),
    };
    texts.iter().zip(slots).map(literal).collect()
}
