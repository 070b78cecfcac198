//! Idioms: the few steps that the shared selector takes by itself, as each target spells them.

use std::collections::BTreeMap;

use super::rows::{self, Operand};
use super::select::Scope;
use crate::error::{Checked, Locate, Result, lookup, refuse};
use crate::model::types::Class;
use crate::schema::{Spanned, Text};
use crate::table::Table;

/// What the selector passes to an idiom, or gets from it.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// In a general register. As an input it may also be an immediate or in memory.
    General,
    /// The same, of 32 bits.
    Narrow,
    Vector,
    Address,
    Condition,
}

use Form::*;

/// An idiom, whatever the target.
pub struct Kind {
    pub name: &'static str,
    inputs: &'static [Form],
    result: Form,
    pub doc: &'static str,
}

const fn kind(name: &'static str, inputs: &'static [Form], result: Form, doc: &'static str) -> Kind {
    Kind { name, inputs, result, doc }
}

pub const IDIOMS: [Kind; 15] = [
    kind("address_of", &[Address], General, "The address of the memory `a`."),
    kind("and", &[General, General], General, "The bits set in both words."),
    kind("or", &[General, General], General, "The bits set in either word."),
    kind("shift_left", &[General, General], General, "The word `a`, shifted left by the constant `b`."),
    kind(
        "shift_right",
        &[General, General],
        General,
        "The word `a`, shifted right by the constant `b` with zeros.",
    ),
    kind("promote", &[Vector], Vector, "The f64 that equals the f32 `a`."),
    kind("bool_of", &[Condition], General, "1 if the condition holds, and otherwise 0."),
    kind(
        "choose32",
        &[Narrow, Narrow, Condition],
        General,
        "`a` if `c` holds, and otherwise `b`, in 32 bits. It keeps the flags.",
    ),
    kind("choose64", &[General, General, Condition], General, "The same in 64 bits."),
    kind("choose_vector", &[Vector, Vector, Condition], Vector, "The same for all of a vector register."),
    kind("is_true", &[Narrow], Condition, "Whether 32 bits are not zero."),
    kind("is_null", &[General], Condition, "Whether a word is zero."),
    kind("equals32", &[Narrow, Narrow], Condition, "Whether two values of 32 bits are equal."),
    kind("equals64", &[General, General], Condition, "Whether two words are equal."),
    kind(
        "is_above",
        &[General, General],
        Condition,
        "Whether the word `a` is above `b`, as unsigned numbers.",
    ),
];

const INPUT_NAMES: [&str; 3] = ["a", "b", "c"];

pub struct Idiom {
    pub written: String,
    /// The row and operands of each instruction.
    pub steps: Vec<(usize, Vec<Part>)>,
    /// The condition that then means true, if it gives one.
    pub condition: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Out,
    Input {
        place: usize,
        is_narrow: bool,
    },
    Number(i64),
    /// The idiom's one temporary, `t`.
    Temporary,
}

/// In the order of [`IDIOMS`].
pub(super) fn load(
    table: &Table,
    written: &Spanned<BTreeMap<String, Text>>,
    scope: &Scope,
) -> Result<Vec<Idiom>> {
    for (name, text) in written.iter() {
        lookup("idiom", name, IDIOMS.iter().map(|kind| kind.name)).at(&table.at(text))?;
    }
    let read = |&Kind { name, inputs, result, doc }: &Kind| {
        let missing = || table.at(written).error(format!("the idiom `{name}` is missing. {doc}"));
        let text = written.get(name).ok_or_else(missing)?;
        table.read(text, |text| parse(text, inputs, result, scope))
    };
    IDIOMS.iter().map(read).collect()
}

fn parse(written: &str, inputs: &[Form], result: Form, scope: &Scope) -> Checked<Idiom> {
    let mut texts = Vec::from_iter(written.split(';').map(str::trim));
    let condition = if result == Condition { texts.pop() } else { None };
    let condition = condition.map(|name| scope.registers.condition(name)).transpose()?;
    let (mut steps, mut defined) = (Vec::new(), Vec::new());
    for text in texts {
        let (index, names) = rows::usable_step(text, scope.rows)?;
        let row = &scope.rows[index];
        if !row.needs.is_empty() {
            refuse!("an idiom cannot use `{}`, which not every processor has", row.name);
        }
        let mut parts = Vec::new();
        for (name, operand) in names.iter().zip(&row.operands) {
            let (part, form) = match *name {
                "out" => (Part::Out, result),
                "t" => (Part::Temporary, General),
                number if let Ok(number) = number.parse() => (Part::Number(number), General),
                input => {
                    let place = lookup("input", input, INPUT_NAMES[..inputs.len()].iter().copied())?;
                    (Part::Input { place, is_narrow: inputs[place] == Narrow }, inputs[place])
                }
            };
            let is_set = matches!(part, Part::Input { .. } | Part::Number(_)) || defined.contains(&part);
            if !takes(operand, form) || is_set != (operand.role == "use") {
                refuse!("`{}` cannot take `{name}` there", row.name);
            }
            parts.push(part);
        }
        defined.extend(&parts);
        steps.push((index, parts));
    }
    if result != Condition && !defined.contains(&Part::Out) {
        refuse!("this idiom must define `out`");
    }
    Ok(Idiom { written: written.to_owned(), steps, condition })
}

fn takes(operand: &Operand, form: Form) -> bool {
    match form {
        General | Narrow => operand.class == Some(Class::General),
        Vector => operand.class == Some(Class::Vector),
        Address => operand.memory.is_some(),
        Condition => operand.condition,
    }
}
