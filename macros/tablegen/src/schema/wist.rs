//! Rows that describe the Wist language.

use serde::Deserialize;

use super::Text;

/// `tables/wist.toml`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WistTable {
    pub module: Vec<ModuleRow>,
    pub group: Vec<GroupRow>,
    pub preset: Vec<PresetRow>,
}

/// A part of the language that a dialect can select.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModuleRow {
    /// Its spelling in dialect files.
    pub name: Text,
    /// What it adds.
    pub doc: String,
    /// Other names for it.
    #[serde(default)]
    pub spellings: Vec<Text>,
    /// The modules that are selected along with it.
    #[serde(default)]
    pub needs: Vec<Text>,
    /// A module whose place it takes.
    pub replaces: Option<Text>,
}

/// A name for several modules.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GroupRow {
    /// Its spelling in dialect files.
    pub name: Text,
    /// Modules, and groups above it.
    pub members: Vec<Text>,
}

/// A dialect that is built in.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PresetRow {
    /// What `--dialect` calls it.
    pub name: Text,
    /// What it is for.
    pub doc: String,
    /// Its dialect file.
    pub text: Text,
}
