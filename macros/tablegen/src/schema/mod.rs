//! The rows of each table, as they are written.

pub mod catalog;
pub mod cil;
pub mod interpreter;
#[cfg(test)]
mod json;
pub mod optimizers;
pub mod rewrites;
pub mod target;
pub mod types;
pub mod wasm;
pub mod wist;

/// A value that remembers its line.
#[derive(Clone, serde::Deserialize)]
#[cfg_attr(
    test,
    derive(schemars::JsonSchema),
    schemars(inline, description = "", bound = "T: schemars::JsonSchema")
)]
#[serde(transparent)]
pub struct Spanned<T>(#[cfg_attr(test, schemars(with = "T"))] toml::Spanned<T>);

impl<T> Spanned<T> {
    pub fn into_inner(self) -> T {
        self.0.into_inner()
    }

    /// Changes the value, which keeps its line.
    pub fn set(&mut self, value: T) {
        *self.0.get_mut() = value;
    }
}

impl<T> std::ops::Deref for Spanned<T> {
    type Target = toml::Spanned<T>;

    fn deref(&self) -> &toml::Spanned<T> {
        &self.0
    }
}

pub type Text = Spanned<String>;

/// Placeholders and their values: one member of a family per map.
pub type Members = Vec<std::collections::BTreeMap<String, String>>;
