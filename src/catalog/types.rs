//! What `tables/types.toml` says about the types of values.

use super::literal::Literal;

include!(concat!(env!("OUT_DIR"), "/types.rs"));

/// A kind of register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Class {
    /// For integers and addresses.
    General,
    /// For floats and vectors.
    Vector,
}

impl Type {
    /// Its size in memory.
    #[inline]
    pub const fn bytes(self) -> u32 {
        BYTES[self as usize]
    }

    /// How many 8-byte slots a value takes. They lie in a row, with the low word first.
    #[inline]
    pub const fn words(self) -> usize {
        self.bytes().div_ceil(8) as usize
    }

    /// Whether a value takes more than one slot.
    #[inline]
    pub const fn is_wide(self) -> bool {
        self.bytes() > 8
    }

    /// Whether its values are shown as all their bits, in hexadecimal.
    #[cfg(feature = "object")]
    pub(crate) fn is_shown_as_bits(self) -> bool {
        self.literal() == Literal::Bits
    }

    /// The registers that hold its values.
    #[inline]
    pub const fn class(self) -> Class {
        CLASSES[self as usize]
    }

    /// Whether it is an IEEE 754 number, such as `f64`.
    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self.literal(), Literal::Float)
    }

    /// Whether its values stand for something of a running program, so that its only constant is null.
    #[inline]
    pub(crate) const fn is_handle(self) -> bool {
        matches!(self.literal(), Literal::Null)
    }

    #[inline]
    pub(super) const fn literal(self) -> Literal {
        LITERALS[self as usize]
    }
}
