//! The value types, and the literals that rows write in them.

use crate::error::{Checked, Locate, Result, lookup};
use crate::schema::Text;
use crate::table::Table;

/// A value type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub name: &'static str,
    /// How `eval` sees it.
    pub rust: &'static str,
    pub bytes: u32,
    pub doc: &'static str,
}

/// These stand here and not in a table because the tables of other crates are checked against them too.
pub const TYPES: [Type; 9] = [
    Type { name: "bool", rust: "bool", bytes: 1, doc: "True or false." },
    Type { name: "i32", rust: "i32", bytes: 4, doc: "A 32-bit integer; operations choose its sign." },
    Type { name: "i64", rust: "i64", bytes: 8, doc: "A 64-bit integer; operations choose its sign." },
    Type { name: "f32", rust: "f32", bytes: 4, doc: "An IEEE 754 single-precision number." },
    Type { name: "f64", rust: "f64", bytes: 8, doc: "An IEEE 754 double-precision number." },
    Type { name: "ptr", rust: "usize", bytes: 8, doc: "A raw address." },
    Type { name: "ref", rust: "u64", bytes: 8, doc: "An opaque host object, or null." },
    Type { name: "str", rust: "&str", bytes: 8, doc: "A read-only UTF-8 string." },
    Type { name: "func", rust: "u64", bytes: 8, doc: "A function that can be called safely, or null." },
];

impl Type {
    pub fn parse(name: &str) -> Checked<Type> {
        if let "u32" | "u64" = name {
            return Err(format!(
                "there is no type `{name}`; use `i{}`, and `as {name}` in `eval`",
                &name[1..]
            ));
        }
        Ok(TYPES[lookup("type", name, TYPES.iter().map(|ty| ty.name))?])
    }

    pub fn read(table: &Table, name: &Text) -> Result<Type> {
        Type::parse(name.get_ref()).at(&table.at(name))
    }

    pub fn is_float(self) -> bool {
        matches!(self.name, "f32" | "f64")
    }

    /// The bits of a literal, zero-extended as in a slot. `MIN` and `MAX` are the signed extremes.
    pub fn literal(self, text: &str) -> Checked<u64> {
        let digits = text.replace('_', "");
        let bits = match (self.name, text) {
            ("bool", _) => text.parse::<bool>().ok().map(u64::from),
            ("f32", _) => digits.parse::<f32>().ok().map(|value| value.to_bits().into()),
            ("f64", _) => digits.parse::<f64>().ok().map(f64::to_bits),
            ("ptr" | "ref" | "func", "null") => Some(0),
            ("i32" | "i64" | "ptr", _) => {
                let half = 1i128 << (self.bytes * 8 - 1);
                let value = match text {
                    "MIN" => Some(-half),
                    "MAX" => Some(half - 1),
                    _ => integer(&digits),
                };
                value
                    .filter(|value| (-half..2 * half).contains(value))
                    .map(|value| (value & (2 * half - 1)) as u64)
            }
            _ => None,
        };
        bits.ok_or_else(|| format!("`{text}` is not a literal of type {}", self.name))
    }
}

/// A decimal or hexadecimal integer.
pub fn integer(text: &str) -> Option<i128> {
    match text.split_once("0x") {
        Some((sign @ ("" | "-"), hex)) => i128::from_str_radix(&format!("{sign}{hex}"), 16).ok(),
        _ => text.parse().ok(),
    }
}
