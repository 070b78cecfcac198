//! A row's examples, as in `1, 2 => 3, false`: immediates, then arguments, then the results or a trap.
//!
//! A pointer to be followed is written as what lies there, and the results end with what lies there afterwards:
//! `[i64 5], 3 => 5, [i64 8]`.

use super::family::Member;
use super::split_list;
use super::types::{Slot, Type, integer};
use crate::error::{Checked, Locate, Location, Result, refuse};
use crate::schema::Text;
use crate::table::Table;

/// Values are spelled as AIR text spells them.
pub struct Example {
    pub immediates: Vec<u32>,
    pub arguments: Vec<String>,
    /// The results, or the kind of trap.
    pub outcome: std::result::Result<Vec<String>, String>,
    pub buffers: Vec<Buffer>,
    pub location: Location,
}

/// The memory that an argument points to.
pub struct Buffer {
    /// Its place among the arguments, where `null` stands for it.
    pub argument: usize,
    pub before: Vec<u8>,
    pub after: Vec<u8>,
}

/// What the examples of one instruction must fit.
pub struct Shape<'a> {
    pub name: &'a str,
    pub follows_pointers: bool,
    pub immediates: usize,
    pub params: Vec<Slot>,
    pub results: Vec<Slot>,
}

/// Those of a row's examples that apply to one member of its family.
pub fn load(table: &Table, written: &[Text], member: &Member, shape: &Shape) -> Result<Vec<Example>> {
    let mut examples = Vec::new();
    for text in written {
        let location = table.at(text);
        if let Some(own) = example_for(&member.text(table, text)?, shape.name) {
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
    let is_idle = |text: &&Text| members.clone().all(|name| example_for(text, name).is_none());
    match written.iter().find(is_idle) {
        Some(text) => Err(table.at(text).error("this example's prefix matches no member of the row")),
        None => Ok(()),
    }
}

/// The example without its prefix, if it applies to the member called `name`.
pub fn example_for<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let Some((prefix, rest)) = text.split_once(':') else { return Some(text) };
    // A colon may also stand in a string, or before the payload of a NaN.
    let is_in_literal = prefix.contains(['"', '{']) || prefix.ends_with("nan") && rest.starts_with("0x");
    if is_in_literal { Some(text) } else { name.contains(prefix.trim()).then_some(rest) }
}

fn parse(text: &str, shape: &Shape, location: &Location) -> Checked<Example> {
    let (inputs, outcome) = text.rsplit_once("=>").ok_or("an example looks like `6, 10 => 8`")?;
    let (name, inputs, wanted) = (shape.name, split_list(inputs), shape.immediates + shape.params.len());
    if inputs.len() != wanted {
        let order = if shape.immediates > 0 { ", its immediates first" } else { "" };
        refuse!("`{name}` takes {wanted} arguments{order}, not {}", inputs.len());
    }
    let (immediates, mut arguments) = (&inputs[..shape.immediates], inputs[shape.immediates..].to_vec());
    let (contents, results): (Vec<_>, Vec<_>) =
        split_list(outcome).into_iter().partition(|it| it.starts_with('['));
    let buffers = buffers(&arguments, &contents, shape)?;
    for buffer in &buffers {
        arguments[buffer.argument] = "null";
    }
    let outcome = match results.first().and_then(|first| first.strip_prefix("trap ")) {
        Some(kind) if results.len() == 1 => Err(kind.trim().to_owned()),
        _ if results.len() == shape.results.len() => Ok(literals(&results, &shape.results)?),
        _ => refuse!("`{name}` gives {} results, not {}", shape.results.len(), results.len()),
    };
    Ok(Example {
        immediates: immediates.iter().map(|text| immediate(text)).collect::<Checked<_>>()?,
        arguments: literals(&arguments, &shape.params)?,
        outcome,
        buffers,
        location: location.clone(),
    })
}

/// `afterwards` has the contents of each buffer, or is empty if none changes.
fn buffers(arguments: &[&str], afterwards: &[&str], shape: &Shape) -> Checked<Vec<Buffer>> {
    let mut buffers = Vec::new();
    for (argument, (&text, slot)) in arguments.iter().zip(&shape.params).enumerate() {
        if shape.follows_pointers && slot.is_some_and(|ty| ty.name == "ptr") && text != "null" {
            let before = bytes(text)?;
            let after = afterwards.get(buffers.len()).map_or(Ok(before.clone()), |text| bytes(text))?;
            if after.len() != before.len() {
                refuse!("`{text}` has {} bytes, but {} afterwards", before.len(), after.len());
            }
            buffers.push(Buffer { argument, before, after });
        }
    }
    if !afterwards.is_empty() && afterwards.len() != buffers.len() {
        refuse!("the example points to {} lists, but ends with {}", buffers.len(), afterwards.len());
    }
    Ok(buffers)
}

/// The bytes of a list such as `[i32 7, f64 0.5]`, packed and little-endian.
fn bytes(text: &str) -> Checked<Vec<u8>> {
    let malformed =
        || format!("the row follows this pointer, so `{text}` must be what lies there, as in `[i64 5]`");
    let items = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).ok_or_else(malformed)?;
    let mut bytes = Vec::new();
    for item in split_list(items) {
        let (ty, value) = item.split_once(' ').ok_or_else(malformed)?;
        let ty = Type::parse(ty)?;
        bytes.extend(&ty.wide_literal(value.trim())?.to_le_bytes()[..ty.bytes as usize]);
    }
    Ok(bytes)
}

pub fn immediate(text: &str) -> Checked<u32> {
    let number = integer(&text.replace('_', "")).and_then(|number| number.try_into().ok());
    number.ok_or_else(|| format!("`{text}` is not an immediate, which is an unsigned 32-bit number"))
}

fn literals(texts: &[&str], slots: &[Slot]) -> Checked<Vec<String>> {
    texts
        .iter()
        .zip(slots)
        .map(|(text, slot)| literal(text, slot.ok_or("examples need fixed types")?))
        .collect()
}

/// A literal of the type, as AIR text spells it.
pub fn literal(text: &str, ty: Type) -> Checked<String> {
    match text {
        _ if ty.name == "str" && text.len() > 1 && text.starts_with('"') && text.ends_with('"') => {
            Ok(text.into())
        }
        "MIN" | "MAX" => ty.wide_literal(text).map(|bits| bits.to_string()),
        _ if text.starts_with('{') => ty.wide_literal(text).map(|bits| format!("{bits:#x}")),
        _ => ty.wide_literal(text).map(|_| text.to_owned()),
    }
}
