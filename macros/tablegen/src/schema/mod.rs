//! The rows of each table, as they are written.

/// Declares structs that are read from TOML. Each refuses a key that it does not know, and its doc comments become
/// those of its JSON Schema.
macro_rules! rows {
    ($($row:item)*) => {$(
        #[derive(serde::Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[serde(deny_unknown_fields)]
        $row
    )*};
}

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

    /// Where it starts in its file.
    pub fn offset(&self) -> usize {
        self.0.span().start
    }

    /// Changes the value, which keeps its line.
    pub fn set(&mut self, value: T) {
        *self.0.get_mut() = value;
    }
}

impl<T> std::ops::Deref for Spanned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.get_ref()
    }
}

impl std::fmt::Display for Text {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(self)
    }
}

pub type Text = Spanned<String>;

/// Placeholders and their values: one member of a family per map.
pub type Members = Vec<std::collections::BTreeMap<String, String>>;
