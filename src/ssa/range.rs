//! Bounds on an integer, from the few operations that lead to it.

use super::{Function, Value};
use crate::catalog::{Access, Role, Type};

/// How many operations deep a proof looks.
pub(crate) const PROOF_DEPTH: u32 = 4;

/// The least and the greatest that a value can be, taken as signed. The bounds of an exact result may pass its type's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Range {
    pub low: i128,
    pub high: i128,
}

/// The bounds that the caller knows for a value, such as from branches. The number says how deep it may still look.
pub(crate) type Known<'a> = &'a dyn Fn(Value, u32) -> Range;

impl Range {
    pub fn of_type(ty: Type) -> Range {
        Range::of_bits(u8::BITS * ty.bytes(), true)
    }

    fn of_bits(bits: u32, is_signed: bool) -> Range {
        let low = if is_signed { -1 << (bits - 1) } else { 0 };
        Range { low, high: low + ((1 << bits) - 1) }
    }

    pub fn fits(self, ty: Type) -> bool {
        self.within(Range::of_type(ty)) == self
    }

    pub fn within(self, other: Range) -> Range {
        Range { low: self.low.max(other.low), high: self.high.min(other.high) }
    }

    /// The bounds of the same bits, taken as unsigned.
    pub fn unsigned(self, ty: Type) -> Range {
        if self.low >= 0 { self } else { Range::of_bits(u8::BITS * ty.bytes(), false) }
    }

    /// The bounds of an i32 or i64.
    pub fn of(function: &Function, value: Value, depth: u32, known: Known) -> Range {
        if let Some(constant) = function.signed(value) {
            return Range { low: constant.into(), high: constant.into() };
        }
        let (ty, besides) = (function.ty(value), known(value, depth));
        let exact = if depth > 0 { Range::exact(function, value, depth, known) } else { None };
        let range = match exact {
            // What does not fit has wrapped, unless the operation traps instead.
            Some(exact) if exact.fits(ty) || function.nodes[value].unchecked().is_some() => {
                exact.within(besides)
            }
            _ => besides,
        };
        // Facts contradict each other only in code that never runs.
        if range.low <= range.high { range } else { Range::of_type(ty) }
    }

    /// The bounds that an operation's result would have if its type did not limit it. `depth` is at least 1.
    pub fn exact(function: &Function, value: Value, depth: u32, known: Known) -> Option<Range> {
        let (args, ty) = (function.args(value), function.ty(value));
        let operand = |index: usize| Range::of(function, args[index], depth - 1, known);
        let count = || function.bits(args[1]).map(|count| count as u32 % (u8::BITS * ty.bytes()));
        let natural = |index: usize| Some(operand(index)).filter(|range| range.low >= 0);
        Some(match function.nodes[value].wrapping_role() {
            Role::Add => operand(0).combine(operand(1), |a, b| a + b),
            Role::Subtract => operand(0).combine(operand(1), |a, b| a - b),
            Role::Multiply => operand(0).combine(operand(1), |a, b| a * b),
            Role::And => {
                Range { low: 0, high: [0, 1].into_iter().filter_map(natural).map(|it| it.high).min()? }
            }
            Role::Or | Role::Xor => Range { low: 0, high: natural(0)?.high + natural(1)?.high },
            Role::ShiftLeft => count().map(|count| operand(0).map(|a| a << count))?,
            Role::ShiftRight => match count() {
                Some(count) => operand(0).unsigned(ty).map(|a| a >> count),
                None => Range { low: 0, ..natural(0)? },
            },
            Role::ShiftRightSigned => count().map(|count| operand(0).map(|a| a >> count))?,
            Role::ExtendSigned | Role::Wrap => operand(0),
            Role::ExtendUnsigned => operand(0).unsigned(Type::I32),
            Role::Load(Access { bytes, signed, .. }) => Range::of_bits(u8::BITS * u32::from(bytes), signed),
            _ => return None,
        })
    }

    /// `how` must never fall.
    fn map(self, how: impl Fn(i128) -> i128) -> Range {
        Range { low: how(self.low), high: how(self.high) }
    }

    /// `how` must have its extremes at the corners.
    fn combine(self, other: Range, how: impl Fn(i128, i128) -> i128) -> Range {
        let [a, b] = [self.low, self.high].map(|own| [how(own, other.low), how(own, other.high)]);
        Range { low: a[0].min(a[1]).min(b[0]).min(b[1]), high: a[0].max(a[1]).max(b[0]).max(b[1]) }
    }
}
