//! The operands that an instruction carries with it, as opposed to those it pops.

use super::names;
use crate::error::{Checked, Result, lookup, refuse_at};
use crate::schema::Text;
use crate::table::Table;

#[derive(Clone, Copy, PartialEq)]
pub struct Kind {
    pub name: &'static str,
    pub doc: &'static str,
}

pub const KINDS: [Kind; 17] = [
    Kind { name: "constant", doc: "A type and a literal of it." },
    Kind { name: "label", doc: "A label of the same function." },
    Kind { name: "labels", doc: "A list of labels in brackets." },
    Kind { name: "callee", doc: "A function, with the argument types if it is variadic." },
    Kind { name: "function", doc: "A function." },
    Kind { name: "signature", doc: "Parameter and result types, as `(i32) -> i64`." },
    Kind { name: "symbol", doc: "A slot, data, global or function." },
    Kind { name: "string", doc: "Text in quotes." },
    Kind { name: "local", doc: "A parameter or local." },
    Kind { name: "binding", doc: "An external binding." },
    Kind { name: "global", doc: "A global." },
    Kind { name: "table", doc: "A table." },
    Kind { name: "segment", doc: "A segment of bytes." },
    Kind { name: "elements", doc: "A list of table elements." },
    Kind { name: "tag", doc: "A tag of exceptions." },
    Kind { name: "number", doc: "An unsigned 32-bit number; left out, it is 0." },
    Kind { name: "trap", doc: "A kind of trap." },
];

/// An instruction has room for two 32-bit operands, or for one of these.
const WIDE: [&str; 3] = ["constant", "callee", "symbol"];

#[derive(Clone)]
pub struct Operand {
    pub name: String,
    pub kind: Kind,
}

impl Operand {
    pub fn is_label(&self) -> bool {
        self.kind.name == "label"
    }

    /// Whether it is a plain number, which `eval`, examples and patterns can use.
    pub fn is_immediate(&self) -> bool {
        self.kind.name == "number"
    }
}

pub fn load(table: &Table, written: &[Text]) -> Result<Vec<Operand>> {
    let mut operands: Vec<Operand> = Vec::new();
    for text in written {
        let operand = table.read(text, parse)?;
        if operands.iter().any(|earlier| earlier.name == operand.name) {
            refuse_at!(table.at(text), "two operands are named `{}`", operand.name);
        }
        operands.push(operand);
        let is_wide = |operand: &Operand| WIDE.contains(&operand.kind.name);
        if operands.len() > 2 || operands.len() == 2 && operands.iter().any(is_wide) {
            refuse_at!(table.at(text), "an instruction holds two operands, or one of: {}", WIDE.join(", "));
        }
    }
    Ok(operands)
}

fn parse(text: &str) -> Checked<Operand> {
    let (name, kind) = text.split_once(':').unwrap_or((text, text));
    let kind = KINDS[lookup("operand kind", kind.trim(), KINDS.iter().map(|kind| kind.name))?];
    names::check(name.trim())?;
    Ok(Operand { name: name.trim().to_owned(), kind })
}
