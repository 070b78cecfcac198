//! A row's encodings, in the two forms that `iced` and `words` read.

use iced_x86::{Code, OpKind};

/// One encoding of a row, as iced-x86 knows it.
#[derive(Clone)]
pub struct Form {
    /// One, or one per condition.
    pub codes: Vec<Code>,
    pub fields: Vec<Field>,
}

/// What an encoding takes in one place.
#[derive(Clone, Copy, Default)]
pub struct Field {
    /// The bytes of a register; 16 or 32 for a vector register.
    pub register: Option<u8>,
    pub memory: bool,
    pub immediate: Option<(OpKind, i64, i64)>,
    pub relative: bool,
    /// For a string instruction's memory, which no operand of the row names: its kind.
    pub implied: Option<OpKind>,
}

/// One encoding of a row, as a pattern of 32 bits.
#[derive(Clone)]
pub struct Word {
    pub syntax: String,
    pub pattern: String,
    /// The bits that are always set.
    pub fixed: u32,
    pub fields: Vec<WordField>,
    /// The places of the distance to a label.
    pub distance: u32,
}

impl Word {
    pub fn mnemonic(&self) -> &str {
        self.syntax.split([' ', '.', '<']).next().unwrap_or_default()
    }
}

#[derive(Clone, Copy)]
pub struct WordField {
    /// Indices into the row's operands, and into the kinds.
    pub operand: usize,
    pub kind: usize,
    pub size: u32,
    pub places: u32,
}
