//! Rows that tell the optimizer what to rewrite.

use super::{Members, Spanned, Text};

rows! {
    /// A file in `tables/rewrites`.
    pub struct RewriteTable {
        /// The rules, in the order in which they are tried.
        #[serde(default)]
        pub rewrite: Vec<RewriteRow>,
        /// The costs by which every rule must simplify.
        #[serde(default)]
        pub cost: Vec<CostRow>,
    }

    /// Rules with a common reason.
    pub struct RewriteRow {
        /// Why they hold or pay, for the reference.
        pub doc: Text,
        /// Makes each rule a family with a member per type, as for intrinsics.
        #[serde(default)]
        pub types: Vec<String>,
        /// Makes each rule a family with a member per map; each key is a `$PLACEHOLDER`.
        #[serde(default)]
        pub each: Members,
        /// `opposite` or `mirror`: makes each rule a family with a member per intrinsic `$A` that names a `$B` under this
        /// key. `types` then only chooses among them, by their operands.
        pub pairs: Option<Text>,
        /// Each is `PATTERN => RESULT`, then optionally `if GUARD`, then optionally `with NAME: TYPE, … = HELPER(c)`.
        /// A pattern with several results has a RESULT for each, or one intrinsic that gives them all.
        pub rules: Vec<Text>,
    }

    /// What some intrinsics cost.
    pub struct CostRow {
        /// Roughly how long each takes.
        pub cycles: Spanned<u8>,
        /// Makes each name a family with a member per type.
        #[serde(default)]
        pub types: Vec<String>,
        /// Their names.
        pub intrinsics: Vec<Text>,
    }
}
