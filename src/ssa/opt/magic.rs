//! The constants that replace a divisor, for the rules that name these functions.
//!
//! For N-bit integers, x / d is x * m >> p, where m is 2^p / d rounded up and p is large enough to hide that
//! rounding. A short multiplier fits the operand's type, where one exists; a long one has one more bit, and always
//! does. Each function gives `[m, shift]`. At 64 bits, the shift applies to the upper half of the product.

use crate::catalog::Type;

/// A divisor's magnitude and its logarithm, rounded down, unless it is zero or a power of two.
fn split(divisor: u64) -> Option<(u128, u32)> {
    (divisor.count_ones() > 1).then(|| (divisor.into(), divisor.ilog2()))
}

fn magnitude(ty: Type, bits: u64) -> u64 {
    if ty == Type::I32 { (bits as i32).unsigned_abs().into() } else { (bits as i64).unsigned_abs() }
}

/// The multiplier for dividends of `width` bits that has as many itself, if it is exact.
fn short(divisor: u64, width: u32) -> Option<[u64; 2]> {
    let (divisor, log) = split(divisor)?;
    let (power, multiplier) = (width + log, (1u128 << (width + log)).div_ceil(divisor));
    (multiplier * divisor - (1 << power) < 1 << log).then_some([multiplier as u64, u64::from(power % 64)])
}

pub(super) fn unsigned_short(ty: Type, divisor: u64) -> Option<[u64; 2]> {
    short(divisor, ty.bytes() * 8)
}

pub(super) fn signed_short(ty: Type, divisor: u64) -> Option<[u64; 2]> {
    short(magnitude(ty, divisor), ty.bytes() * 8 - 1)
}

/// The multiplier comes without its top bit, and the shift is one short.
pub(super) fn unsigned_long(ty: Type, divisor: u64) -> Option<[u64; 2]> {
    let (divisor, log) = split(divisor)?;
    Some([(((2 << log) - divisor) << (ty.bytes() * 8)).div_ceil(divisor) as u64, log.into()])
}

/// The multiplier's top bit is the sign bit of the type.
pub(super) fn signed_long(ty: Type, divisor: u64) -> Option<[u64; 2]> {
    let (divisor, log) = split(magnitude(ty, divisor))?;
    let power = ty.bytes() * 8 + log;
    Some([(1u128 << power).div_ceil(divisor) as u64, u64::from(power % 64)])
}

/// The reciprocal of a power of two, where both are normal numbers.
pub(super) fn exact_reciprocal(ty: Type, bits: u64) -> Option<[u64; 1]> {
    let (is_normal, reciprocal, digits) = if ty == Type::F32 {
        let value = f32::from_bits(bits as u32);
        (value.is_normal() && value.recip().is_normal(), value.recip().to_bits().into(), f32::MANTISSA_DIGITS)
    } else {
        let value = f64::from_bits(bits);
        (value.is_normal() && value.recip().is_normal(), value.recip().to_bits(), f64::MANTISSA_DIGITS)
    };
    (is_normal && bits.trailing_zeros() >= digits - 1).then_some([reciprocal])
}
