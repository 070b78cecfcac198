//! Instruction rows, as checked. `instructions` reads them.

use super::encodings::{Form, Word};
use crate::error::{Checked, Location, Result, lookup, refuse};
use crate::model::split_list;
use crate::model::types::Class;
use crate::table::Table;

/// The kinds of row that the selector emits by itself. A target has one row of each.
pub const CONTROL_KINDS: [&str; 11] = [
    "entry",
    "call",
    "trap_if",
    "jump",
    "branch",
    "switch",
    "return",
    "tail_call",
    "trap",
    "allocate",
    "thread_address",
];

/// A row that is derived from another, and takes its place where the processor allows.
#[derive(Clone, Copy, PartialEq)]
pub enum Twin {
    Doubled,
    Vex,
}

#[derive(Clone)]
pub struct Row {
    pub name: String,
    pub doc: String,
    pub location: Location,
    pub written: String,
    pub operands: Vec<Operand>,
    pub kind: &'static str,
    pub flags: &'static str,
    pub prefix: Option<&'static str>,
    pub clobbers: Vec<usize>,
    pub commutative: bool,
    pub untied: Option<String>,
    pub fused: Option<String>,
    pub physical: bool,
    /// Its encodings, in the one of these lists that the target's encoder fills.
    pub forms: Vec<Form>,
    pub words: Vec<Word>,
    /// Indices into the optional features.
    pub needs: Vec<usize>,
    /// Indices into the rows, best first.
    pub twins: Vec<(Twin, usize)>,
    pub is_twin: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Operand {
    pub role: &'static str,
    /// Present if it can be a register.
    pub class: Option<Class>,
    pub fixed: Option<usize>,
    pub implicit: bool,
    /// The bytes touched in memory, from the encodings.
    pub memory: Option<u8>,
    /// Whether that memory must be aligned to its size.
    pub needs_alignment: bool,
    /// The range of an immediate, from the encodings.
    pub immediate: Option<(i64, i64)>,
    /// Whether only some values of that range can be encoded.
    pub is_sparse: bool,
    pub condition: bool,
    pub symbol: bool,
    pub trap: bool,
}

impl Row {
    /// The indices of the operands that an encoding names, in its order.
    pub fn explicit(&self) -> Vec<usize> {
        let is_tied_source = |index: usize| index > 0 && self.operands[index - 1].role == "tied";
        let is_named = |&index: &usize| {
            !self.operands[index].implicit && !self.operands[index].condition && !is_tied_source(index)
        };
        (0..self.operands.len()).filter(is_named).collect()
    }
}

pub fn find(name: &str, rows: &[Row]) -> Checked<usize> {
    lookup("instruction", name, rows.iter().map(|row| row.name.as_str()))
}

/// The row and operands of a step such as `add32 out, a, b`, if a rule or idiom may use it.
pub fn usable_step<'t>(text: &'t str, rows: &[Row]) -> Checked<(usize, Vec<&'t str>)> {
    let (name, list) = text.split_once(' ').unwrap_or((text, ""));
    let (index, operands) = (find(name, rows)?, split_list(list));
    let row = &rows[index];
    if row.physical || !matches!(row.kind, "plain" | "conditional" | "trap_if") {
        refuse!("a rule cannot use `{name}`");
    } else if operands.len() != row.operands.len() {
        let (wanted, found) = (row.operands.len(), operands.len());
        refuse!("`{name}` takes {wanted} operands ({}), not {found}", row.written);
    }
    Ok((index, operands))
}

/// The one row of a kind. `table` is theirs.
pub fn only_of_kind(kind: &str, rows: &[Row], table: &Table) -> Result<usize> {
    let mut found = rows.iter().enumerate().filter(|(_, row)| row.kind == kind);
    match (found.next(), found.next()) {
        (Some((index, _)), None) => Ok(index),
        (_, second) => {
            let at = second.map_or(table.start(), |(_, row)| row.location.clone());
            Err(at.error(format!("a target has exactly one row of the kind `{kind}`")))
        }
    }
}
