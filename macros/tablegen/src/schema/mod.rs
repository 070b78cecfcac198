//! The rows of each table, as they are written.

pub mod catalog;
pub mod interpreter;
pub mod rewrites;
pub mod wasm;
pub mod wist;
pub mod x86;

/// A string that remembers its line.
pub type Text = toml::Spanned<String>;

/// Placeholders and their values: one member of a family per map.
pub type Members = Vec<std::collections::BTreeMap<String, String>>;
