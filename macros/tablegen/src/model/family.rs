//! Families: one row that stands for several, through `$PLACEHOLDER`s.

use std::collections::BTreeMap;

use super::types::Type;
use crate::error::{Checked, Result, lookup, refuse};
use crate::schema::Text;
use crate::table::Table;

/// The placeholder values of one member.
#[derive(Clone, Default)]
pub struct Member(Vec<(String, String)>);

/// Every combination of a type and a map. A row that is no family has one member.
pub fn members(types: &[String], each: &[BTreeMap<String, String>]) -> Checked<Vec<Member>> {
    let mut members: Vec<Member> = types.iter().map(|name| Member::of_type(name)).collect::<Checked<_>>()?;
    if members.is_empty() {
        members.push(Member::default());
    }
    if each.is_empty() {
        return Ok(members);
    }
    let mut combined = Vec::new();
    for member in &members {
        for map in each {
            let mut extended = member.clone();
            for (key, value) in map {
                extended.0.push((key.clone(), member.fill(value)?));
            }
            combined.push(extended);
        }
    }
    Ok(combined)
}

/// The shapes in which a vector has lanes.
const SHAPES: [&str; 6] = ["i8x16", "i16x8", "i32x4", "i64x2", "f32x4", "f64x2"];

impl Member {
    /// For a value type or a shape. The sizes of a shape are those of one lane.
    fn of_type(name: &str) -> Checked<Member> {
        let lane = name.split_once('x').filter(|_| SHAPES.contains(&name)).map(|(lane, _)| lane);
        let bits = match lane.and_then(|lane| lane[1..].parse().ok()) {
            Some(bits) => bits,
            None => Type::parse(name)?.bytes * 8,
        };
        let shape_of = |lane: &str| SHAPES.iter().find(|shape| shape.split('x').next() == Some(lane));
        let mut values = vec![
            ("T", name.to_owned()),
            ("U", format!("u{bits}")),
            ("BITS", bits.to_string()),
            ("BYTES", (bits / 8).to_string()),
            ("LONG", u8::from(bits == 64).to_string()),
        ];
        values.extend(shape_of(name).map(|shape| ("VECTOR", shape.to_string())));
        if let Some(lane) = lane {
            // As the two `size` bits of an AArch64 encoding.
            let size = |bits: u32| format!("{:02b}", (bits / 8).ilog2());
            let narrower = shape_of(&format!("i{}", bits / 2));
            values.extend([
                ("L", lane.to_owned()),
                ("LANES", (u128::BITS / bits).to_string()),
                ("SCALAR", if bits < 32 { "i32" } else { lane }.to_owned()),
                ("SCALARBITS", bits.max(32).to_string()),
                ("SIZE", size(bits)),
            ]);
            if let Some(half) = narrower {
                values.extend([
                    ("HALF", half.to_string()),
                    ("HALFBITS", (bits / 2).to_string()),
                    ("HALFSIZE", size(bits / 2)),
                ]);
            }
        }
        Ok(Member(values.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()))
    }

    /// The type that `$T` stands for.
    pub fn ty(&self) -> Option<Type> {
        Type::parse(&self.fill("$T").ok()?).ok()
    }

    /// As [`Table::read`], once the placeholders are replaced.
    pub fn read<T>(&self, table: &Table, text: &Text, parse: impl FnOnce(&str) -> Checked<T>) -> Result<T> {
        table.read(text, |written| parse(&self.fill(written)?))
    }

    /// As [`Member::fill`], with a mistake blamed on the text's line.
    pub fn text(&self, table: &Table, text: &Text) -> Result<String> {
        table.read(text, |written| self.fill(written))
    }

    /// As [`Member::text`], for a key that may be left out.
    pub fn optional_text(&self, table: &Table, text: &Option<Text>) -> Result<Option<String>> {
        table.read_optional(text, |written| self.fill(written))
    }

    /// `text` with its placeholders replaced. A placeholder is `$` and a run of capitals.
    pub fn fill(&self, text: &str) -> Checked<String> {
        let mut parts = text.split('$');
        let mut filled = parts.next().unwrap_or("").to_owned();
        for part in parts {
            let (key, rest) =
                part.split_at(part.find(|c: char| !c.is_ascii_uppercase()).unwrap_or(part.len()));
            filled += match key {
                "" => "$",
                _ if self.0.is_empty() => {
                    refuse!("unknown placeholder `{key}`; the row has no `types` or `each`");
                }
                _ => &self.0[lookup("placeholder", key, self.0.iter().map(|(key, _)| key.as_str()))?].1,
            };
            filled += rest;
        }
        Ok(filled)
    }
}
