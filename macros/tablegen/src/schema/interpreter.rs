//! Rows that say which handlers the interpreter has.

use std::collections::BTreeMap;

use super::Text;

rows! {
    /// `tables/interpreter.toml`.
    pub struct InterpreterTable {
        /// Intrinsics that leave the bits of a slot as they are, and so need no step.
        pub same_bits: Vec<Text>,
        /// Intrinsics that say whether a slot is zero, which a branch can test by itself.
        pub zero_tests: Vec<Text>,
        /// The operations that are no intrinsics.
        pub primitives: Vec<PrimitiveRow>,
        /// Names for lists of operations, which steps use as `@name`.
        pub groups: BTreeMap<String, String>,
        /// Names for lists of steps, which sequences use as `#name`.
        pub sets: BTreeMap<String, Vec<String>>,
        /// The sequences of steps that get a handler. A step of a longer one needs its own in a row above.
        pub handlers: Vec<HandlersRow>,
    }

    /// An operation whose body is the Rust function of the same name.
    pub struct PrimitiveRow {
        /// What steps call it.
        pub name: Text,
        /// How many of its operands can come from a slot, an accumulator or the code.
        #[serde(default)]
        pub inputs: usize,
        /// Whether it may trap.
        #[serde(default)]
        pub traps: bool,
        /// Whether control never passes straight to the next step.
        #[serde(default)]
        pub leaves: bool,
    }

    /// Handlers: one for each way to read each sequence.
    pub struct HandlersRow {
        /// Makes the row a family with a member per type, which is `$T`.
        #[serde(default)]
        pub types: Vec<String>,
        /// Steps such as `i32.add|i32.sub(sa, si) -> a`, with `;` between them.
        pub sequences: Vec<Text>,
    }
}
