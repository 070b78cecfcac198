//! Rows that name the AIR passes, and the optimizers that stand for them.

use serde::Deserialize;

use super::Text;
use super::catalog::NamedRow;

/// `tables/optimizers.toml`.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct OptimizerTable {
    /// The AIR passes, in the order in which they run.
    pub pass: Vec<NamedRow>,
    /// Names for several passes, or for a layer.
    pub optimizer: Vec<OptimizerRow>,
}

/// A name that a dialect can enable. It has `passes` or a `layer`.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct OptimizerRow {
    /// Its spelling in dialect files.
    pub name: Text,
    /// The passes that do its job.
    #[serde(default)]
    pub passes: Vec<Text>,
    /// The built-in layer that it requires.
    pub layer: Option<Text>,
}
