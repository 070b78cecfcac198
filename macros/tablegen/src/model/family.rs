//! Families: one row that stands for several, through `$PLACEHOLDER`s.

use super::types::Type;
use crate::error::{Checked, lookup};
use crate::schema::Members;

/// The placeholder values of one member.
#[derive(Clone, Default)]
pub struct Member(Vec<(String, String)>);

/// Every combination of a type and a map. A row that is no family has one member.
pub fn members(types: &[String], each: &Members) -> Checked<Vec<Member>> {
    let mut members = Vec::new();
    for name in types {
        let bits = Type::parse(name)?.bytes * 8;
        let values = [
            ("T", name.clone()),
            ("U", format!("u{bits}")),
            ("BITS", bits.to_string()),
            ("BYTES", (bits / 8).to_string()),
            ("LONG", u8::from(bits == 64).to_string()),
        ];
        members.push(Member(values.map(|(key, value)| (key.to_owned(), value)).into()));
    }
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

impl Member {
    /// The type that `$T` stands for.
    pub fn ty(&self) -> Option<Type> {
        Type::parse(&self.fill("$T").ok()?).ok()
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
                    return Err(format!("unknown placeholder `{key}`; the row has no `types` or `each`"));
                }
                _ => &self.0[lookup("placeholder", key, self.0.iter().map(|(key, _)| key.as_str()))?].1,
            };
            filled += rest;
        }
        Ok(filled)
    }
}
