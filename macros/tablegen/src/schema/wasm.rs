//! Rows that map WebAssembly operators to intrinsics.

use super::{Members, Text};

rows! {
    /// The file `tables/wasm.toml`.
    pub struct WasmTable {
        /// The operators that need no Rust.
        pub operators: Vec<OperatorsRow>,
    }

    /// Operators that each become one intrinsic, in the same way.
    pub struct OperatorsRow {
        /// Their names in the specification.
        pub names: Vec<Text>,
        /// Makes each name a family with a member per type.
        #[serde(default)]
        pub types: Vec<String>,
        /// Makes each name a family with a member per map.
        #[serde(default)]
        pub each: Members,
        /// What each becomes, where `$NAME` is the operator's name. The default is `$NAME`.
        pub intrinsic: Option<Text>,
        /// The intrinsic's operand that each immediate supplies, in binary order; `_` discards one.
        #[serde(default)]
        pub immediates: Vec<Text>,
    }
}
