//! Rows that describe the types of values.

use super::{Spanned, Text};

rows! {
    /// `tables/types.toml`.
    pub struct TypeTable {
        /// The types of values.
        pub r#type: Vec<TypeRow>,
    }

    /// A type of value.
    pub struct TypeRow {
        /// Its spelling in tables, and in AIR and SSA text.
        pub name: Text,
        /// What it holds, for the reference.
        pub doc: String,
        /// The Rust type as which an `eval` sees it: the integer or float of its size.
        pub rust: Text,
        /// Its size: 1, 2, 4, 8 or 16.
        pub bytes: Spanned<u32>,
        /// The registers that hold it: `general`, for at most 8 bytes, or `vector`.
        pub class: Text,
        /// How its constants are written: `bool`, `integer`, `address`, `float`, `bits` (an integer that is shown in
        /// hexadecimal), `decimal` or `null`. A type with only `null` is a handle to something of a running program.
        pub literal: Text,
    }
}
