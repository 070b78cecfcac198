//! The value types, and the literals that rows write in them.

use std::cell::Cell;

use super::names;
use crate::error::{Checked, Locate, Result, lookup, refuse, refuse_at, unique};
use crate::literal::Literal;
use crate::schema::Text;
use crate::schema::types::{TypeRow, TypeTable};
use crate::table::Table;

/// The size of a slot, and of a general register.
const WORD_BYTES: u32 = 8;

/// A value type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub name: &'static str,
    pub doc: &'static str,
    /// How `eval` sees it.
    pub rust: &'static str,
    pub bytes: u32,
    pub class: Class,
    pub literal: Literal,
}

/// A parameter's or result's type; `None` is `any`.
pub type Slot = Option<Type>;

/// A kind of register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    General,
    Vector,
}

const CLASSES: [(&str, Class); 2] = [("general", Class::General), ("vector", Class::Vector)];

const LITERALS: [(&str, Literal); 7] = [
    ("bool", Literal::Bool),
    ("integer", Literal::Integer),
    ("address", Literal::Address),
    ("float", Literal::Float),
    ("bits", Literal::Bits),
    ("null", Literal::Null),
    ("decimal", Literal::Decimal),
];

thread_local! {
    /// Nearly every small language within the tables names types, so they are kept here and not passed to each.
    static LOADED: Cell<&'static [Type]> = const { Cell::new(&[]) };
}

/// Makes the rows of `table` the types that this thread knows. It comes before any other table is read.
pub fn load(table: &Table) -> Result<()> {
    let rows = table.parse::<TypeTable>()?.r#type;
    let types = rows.iter().map(|row| Type::from_row(table, row)).collect::<Result<Vec<_>>>()?;
    unique("type", rows.iter().map(|row| (row.name.to_lowercase(), table.at(&row.name))))?;
    LOADED.set(types.leak());
    Ok(())
}

fn choice<T: Copy>(table: &Table, what: &str, text: &Text, choices: &[(&str, T)]) -> Result<T> {
    let index = table.read(text, |name| lookup(what, name, choices.iter().map(|choice| choice.0)))?;
    Ok(choices[index].1)
}

impl Class {
    pub fn read(table: &Table, name: &Text) -> Result<Class> {
        choice(table, "class", name, &CLASSES)
    }

    pub fn other(self) -> Class {
        if self == Class::General { Class::Vector } else { Class::General }
    }

    pub fn name(self) -> &'static str {
        CLASSES[self as usize].0
    }
}

impl Type {
    /// Every type, in table order.
    pub fn all() -> &'static [Type] {
        LOADED.get()
    }

    fn from_row(table: &Table, row: &TypeRow) -> Result<Type> {
        let ty = Type {
            class: Class::read(table, &row.class)?,
            literal: choice(table, "literal", &row.literal, &LITERALS)?,
            name: row.name.to_string().leak(),
            doc: row.doc.clone().leak(),
            rust: row.rust.to_string().leak(),
            bytes: *row.bytes,
        };
        table.read(&row.name, names::check)?;
        if ty.name == "any" || ty.name.contains('.') {
            refuse_at!(table.at(&row.name), "a type cannot be called `any`, or have a `.` in its name");
        }
        ty.check_size().at(&table.at(&row.bytes))?;
        ty.check_rust().at(&table.at(&row.rust))?;
        Ok(ty)
    }

    fn check_size(self) -> Checked<()> {
        let rule = match (self.literal, self.bytes) {
            (_, bytes) if !matches!(bytes, 1 | 2 | 4 | 8 | 16) => "a type has 1, 2, 4, 8 or 16 bytes",
            _ if self.class == Class::General && self.is_wide() => "a `general` type has at most 8 bytes",
            (Literal::Bool, 2..) => "a type with `bool` literals has 1 byte",
            (Literal::Float, 1 | 2 | 16) => "a type with `float` literals has 4 or 8 bytes",
            (Literal::Decimal, ..16) => "a type with `decimal` literals has 16 bytes",
            (Literal::Address | Literal::Null, bytes) if bytes != WORD_BYTES => {
                "a type with `address` or `null` literals has 8 bytes"
            }
            _ => return Ok(()),
        };
        Err(format!("{rule}, not {}", self.bytes))
    }

    /// Handlers rely on the Rust type to fill the slots of a value, and to hold every bit pattern of it.
    fn check_rust(self) -> Checked<()> {
        let bits = 8 * self.bytes;
        let choices = match self.literal {
            Literal::Bool => vec!["bool".to_owned()],
            Literal::Integer | Literal::Bits => vec![format!("i{bits}"), format!("u{bits}")],
            Literal::Float => vec![format!("f{bits}")],
            Literal::Decimal => vec!["u128".to_owned()],
            Literal::Address => vec!["usize".to_owned()],
            Literal::Null if self.name == "str" => vec!["&str".to_owned()],
            Literal::Null => vec!["u64".to_owned()],
        };
        if !choices.iter().any(|choice| choice == self.rust) {
            refuse!("this size and literal need `{}`, not `{}`", choices.join("` or `"), self.rust);
        }
        Ok(())
    }

    pub fn parse(name: &str) -> Checked<Type> {
        let all = Type::all();
        match lookup("type", name, all.iter().map(|ty| ty.name)) {
            Ok(index) => Ok(all[index]),
            Err(_) if matches!(name, "u32" | "u64") => {
                Err(format!("there is no type `{name}`; use `i{}`, and `as {name}` in `eval`", &name[1..]))
            }
            Err(unknown) => Err(unknown),
        }
    }

    pub fn is_float(self) -> bool {
        self.literal == Literal::Float
    }

    /// Whether its values stand for something of a running program.
    pub fn is_handle(self) -> bool {
        self.literal == Literal::Null
    }

    /// Whether a value takes more than one slot.
    pub fn is_wide(self) -> bool {
        self.bytes > WORD_BYTES
    }

    /// The bits of a literal, zero-extended. `MIN` and `MAX` are the signed extremes.
    pub fn wide_literal(self, text: &str) -> Checked<u128> {
        let sign_bit = 1 << (self.bytes * 8 - 1);
        let bits = match (self.literal, text) {
            (Literal::Integer | Literal::Address, "MIN") => Some(sign_bit),
            (Literal::Integer | Literal::Address, "MAX") => Some(sign_bit - 1),
            _ => self.literal.parse(self.bytes, text),
        };
        bits.ok_or_else(|| format!("`{text}` is not a literal of type {}", self.name))
    }

    /// As [`Type::wide_literal`], where there is room for one slot.
    pub fn literal(self, text: &str) -> Checked<u64> {
        let bits = self.wide_literal(text)?;
        if self.is_wide() {
            refuse!("a literal of type {} is too wide to stand here", self.name);
        }
        Ok(bits as u64)
    }
}

/// The bits of a decimal or hexadecimal integer.
pub fn integer(text: &str) -> Option<u128> {
    Literal::Integer.parse(16, text)
}
