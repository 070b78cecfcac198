//! Rows that name the AIR passes, and the optimizers that stand for them.

use super::Text;
use super::catalog::NamedRow;

rows! {
    /// `tables/optimizers.toml`.
    pub struct OptimizerTable {
        /// The AIR passes, in the order in which they run.
        pub pass: Vec<NamedRow>,
        /// Names for several passes, or for a layer.
        pub optimizer: Vec<OptimizerRow>,
    }

    /// A name that a dialect can enable. It has `passes` or a `layer`.
    pub struct OptimizerRow {
        /// Its spelling in dialect files.
        pub name: Text,
        /// The passes that do its job.
        #[serde(default)]
        pub passes: Vec<Text>,
        /// The built-in layer that it requires.
        pub layer: Option<Text>,
    }
}
