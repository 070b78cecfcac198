//! The examples of rows. Values are spelled as in AIR text.

use super::{TrapKind, Type};

/// An intrinsic's check on its own meaning.
#[derive(Debug)]
#[non_exhaustive]
pub struct Example {
    /// What is written after the instruction's name.
    pub immediates: &'static [u32],
    /// The arguments. `null` stands for the address of a buffer.
    pub arguments: &'static [&'static str],
    /// The results or trap.
    pub outcome: Result<&'static [&'static str], TrapKind>,
    /// The memory that arguments point to.
    pub buffers: &'static [Buffer],
}

/// The memory that an argument of an [`Example`] points to. It is aligned to 16 bytes.
#[derive(Debug)]
#[non_exhaustive]
pub struct Buffer {
    /// The index of that argument.
    pub argument: usize,
    /// What it holds before the operation.
    pub before: &'static [u8],
    /// What it must hold afterwards.
    pub after: &'static [u8],
}

/// An opcode's check on its own meaning.
#[derive(Debug)]
#[non_exhaustive]
pub struct OpcodeExample {
    /// What is written after the instruction's name. A label is called `target`.
    pub operands: &'static [&'static str],
    /// What it pops, deepest first.
    pub arguments: &'static [(Type, &'static str)],
    /// Whether control goes to the label.
    pub jumps: bool,
    /// What it leaves, or its trap.
    pub outcome: Result<&'static [(Type, &'static str)], TrapKind>,
}
