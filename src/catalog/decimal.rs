//! What the rows of decimals do, on their bits.
//!
//! Values are rust_decimal's. The count of places is that of .NET, which people expect of money: `0 * 19.99` is 0.00,
//! and `7 / 2` is 3.5. Zero has no sign.

use std::cmp::Ordering;

use rust_decimal::prelude::ToPrimitive;
pub use rust_decimal::{Decimal, MathematicalOps, RoundingStrategy};

use super::TrapKind::{self, DecimalOverflow, DivideByZero, IntegerOverflow, InvalidConversion, NonFinite};
use super::literal::DecimalParts;

type Outcome = Result<u128, TrapKind>;

/// The digits of a power with a fractional exponent that are surely right.
const SURE_DIGITS_OF_POWER: u32 = 24;
/// Past this, 28 digits of pi leave an angle less exact than a float would.
const LARGEST_ANGLE: i64 = 1_000_000_000_000;

#[inline]
pub fn of(bits: u128) -> Decimal {
    let DecimalParts { is_negative, digits, places } = DecimalParts::of_bits(bits);
    let places = places.min(Decimal::MAX_SCALE);
    Decimal::from_parts(digits as u32, (digits >> 32) as u32, (digits >> 64) as u32, is_negative, places)
}

#[inline]
pub fn bits(value: Decimal) -> u128 {
    let digits = value.mantissa().unsigned_abs();
    DecimalParts { is_negative: value.is_sign_negative(), digits, places: value.scale() }.bits()
}

#[inline]
pub fn words(value: Decimal) -> [u64; 2] {
    let bits = bits(value);
    [bits as u64, (bits >> 64) as u64]
}

#[inline]
pub fn of_words([head, digits]: [u64; 2]) -> Decimal {
    of(u128::from(digits) << 64 | u128::from(head))
}

/// The same number with at least so many places, as far as they fit.
#[inline]
fn padded(mut value: Decimal, places: u32) -> u128 {
    if value.scale() < places {
        value.rescale(places.min(Decimal::MAX_SCALE));
    }
    bits(value)
}

#[inline]
pub fn add(a: Decimal, b: Decimal) -> Outcome {
    Ok(padded(a.checked_add(b).ok_or(DecimalOverflow)?, a.scale().max(b.scale())))
}

#[inline]
pub fn sub(a: Decimal, b: Decimal) -> Outcome {
    Ok(padded(a.checked_sub(b).ok_or(DecimalOverflow)?, a.scale().max(b.scale())))
}

#[inline]
pub fn mul(a: Decimal, b: Decimal) -> Outcome {
    Ok(padded(a.checked_mul(b).ok_or(DecimalOverflow)?, a.scale() + b.scale()))
}

#[inline]
pub fn div(a: Decimal, b: Decimal) -> Outcome {
    let quotient = a.checked_div(b).ok_or(if b.is_zero() { DivideByZero } else { DecimalOverflow })?;
    Ok(padded(quotient.normalize(), a.scale().saturating_sub(b.scale())))
}

pub fn rem(a: Decimal, b: Decimal) -> Outcome {
    let rest = a.checked_rem(b).ok_or(if b.is_zero() { DivideByZero } else { DecimalOverflow })?;
    Ok(if a.abs() < b.abs() { bits(a) } else { padded(rest, a.scale().max(b.scale())) })
}

#[inline]
pub fn order(a: u128, b: u128) -> Ordering {
    of(a).cmp(&of(b))
}

/// To so many places, or with a negative count to tens, hundreds and so on.
pub fn round(value: Decimal, places: i32, ties: RoundingStrategy) -> Outcome {
    if let Ok(places) = places.try_into() {
        return Ok(bits(value.round_dp_with_strategy(places, ties)));
    }
    let Some(unit) = 10i128.checked_pow(places.unsigned_abs()) else { return Ok(0) };
    let Some(divisor) = unit.checked_mul(10i128.pow(value.scale())) else { return Ok(0) };
    let (units, rest) = (value.mantissa() / divisor, value.mantissa() % divisor);
    let goes_away = match (2 * rest.abs()).cmp(&divisor) {
        Ordering::Equal => ties == RoundingStrategy::MidpointAwayFromZero || units % 2 != 0,
        side => side == Ordering::Greater,
    };
    let rounded = (units + if goes_away { rest.signum() } else { 0 }) * unit;
    Decimal::try_from_i128_with_scale(rounded, 0).map(bits).map_err(|_| DecimalOverflow)
}

pub fn power(base: Decimal, exponent: Decimal) -> Outcome {
    let is_small = base.abs() < Decimal::ONE;
    match (base.is_zero(), exponent.is_integer(), exponent < Decimal::ZERO) {
        (true, _, true) => Err(DivideByZero),
        (false, false, _) if base.is_sign_negative() => Err(NonFinite),
        (false, false, _) => {
            let logarithm = base.checked_ln().and_then(|it| it.checked_mul(exponent));
            let power = match logarithm {
                Some(logarithm) => of(exp(logarithm)?),
                None if is_small == exponent.is_sign_negative() => return Err(DecimalOverflow),
                None => Decimal::ZERO,
            };
            shortest(
                power.round_sf(SURE_DIGITS_OF_POWER.min(power.mantissa().max(1).ilog10() + 1)),
                DecimalOverflow,
            )
        }
        (true, false, _) => Ok(0),
        (_, true, false) => whole_power(base, exponent).map(bits).ok_or(DecimalOverflow),
        // Of a number and its inverse, the larger keeps its digits while it is raised.
        (_, true, true) if is_small => shortest(whole_power(Decimal::ONE / base, -exponent), DecimalOverflow),
        (_, true, true) => whole_power(base, -exponent).map_or(Ok(0), |power| div(Decimal::ONE, power)),
    }
}

/// By squaring, since rust_decimal's own takes no exponent past 64 bits.
fn whole_power(mut base: Decimal, exponent: Decimal) -> Option<Decimal> {
    let (mut power, mut exponent) = (Decimal::ONE, exponent.to_u128()?);
    loop {
        if exponent % 2 == 1 {
            power = power.checked_mul(base)?;
        }
        exponent /= 2;
        if exponent == 0 {
            return Some(power);
        }
        base = base.checked_mul(base)?;
    }
}

pub fn exp(value: Decimal) -> Outcome {
    shortest(value.checked_exp().or(value.is_sign_negative().then_some(Decimal::ZERO)), DecimalOverflow)
}

pub fn angle(bits: u128) -> Result<Decimal, TrapKind> {
    Some(of(bits)).filter(|angle| angle.abs() <= LARGEST_ANGLE.into()).ok_or(DecimalOverflow)
}

/// rust_decimal's own has only eleven right digits.
pub fn tan(angle: Decimal) -> Outcome {
    let ratio =
        angle.checked_sin().zip(angle.checked_cos()).and_then(|(sine, cosine)| sine.checked_div(cosine));
    shortest(ratio, NonFinite)
}

/// The result of a maths function, without trailing zeros.
pub fn shortest(result: Option<Decimal>, failure: TrapKind) -> Outcome {
    result.map(|value| bits(value.normalize())).ok_or(failure)
}

pub fn whole_part(value: Decimal) -> Result<i64, TrapKind> {
    value.trunc().to_i64().ok_or(IntegerOverflow)
}

/// The number with the digits that the float prints as, rounded to the places that a decimal has.
pub fn of_float(float: impl ToString + Into<f64> + Copy) -> Outcome {
    let wide: f64 = float.into();
    let digits = match wide {
        _ if !wide.is_finite() => return Err(InvalidConversion),
        // Such as an id, whose last digits would print as zeros.
        _ if wide.fract() == 0.0 && wide.abs() < u64::MAX as f64 => format!("{wide:.0}"),
        _ => float.to_string(),
    };
    let rounded = || DecimalParts::parse(&format!("{wide:.0$}", DecimalParts::MOST_PLACES as usize));
    let parts = DecimalParts::parse(&digits).or_else(rounded).ok_or(DecimalOverflow)?;
    Ok(bits(of(parts.bits()).normalize()))
}

/// Rounds a float as the decimal of its first `sure` digits, with ties to even.
pub fn round_float_even<T>(float: T, sure: usize, places: i32) -> Result<T, TrapKind>
where
    T: std::str::FromStr + Into<f64> + Copy,
{
    let wide: f64 = float.into();
    let digits = format!("{wide:.0$e}", sure - 1);
    // No decimal holds a huge or tiny float, but one holds its digits.
    let Some((mantissa, Ok(exponent))) = digits.split_once('e').map(|it| (it.0, it.1.parse::<i32>())) else {
        return Ok(float);
    };
    let kept = places.saturating_add(exponent);
    if kept >= sure as i32 - 1 {
        return Ok(float);
    }
    let mantissa = of(DecimalParts::parse(mantissa).ok_or(InvalidConversion)?.bits());
    let rounded = DecimalParts::of_bits(round(mantissa, kept, RoundingStrategy::MidpointNearestEven)?);
    format!("{rounded}e{exponent}").parse().map_err(|_| InvalidConversion)
}

/// The nearest float. Going by the digits rounds once, as a division would not.
pub fn to_float<T: std::str::FromStr>(bits: u128) -> Result<T, TrapKind> {
    DecimalParts::of_bits(bits).to_string().parse().map_err(|_| InvalidConversion)
}

/// The bits of `digits / 10^scale`, if a decimal holds that exactly.
#[cfg(feature = "arrow")]
#[inline]
pub fn of_scaled(digits: i128, scale: i32) -> Option<u128> {
    let as_it_is =
        scale.try_into().ok().and_then(|scale| Decimal::try_from_i128_with_scale(digits, scale).ok());
    as_it_is
        .map(bits)
        .or_else(|| DecimalParts::parse(&format!("{digits}e{}", -scale)).map(DecimalParts::bits))
}

/// The bits of the number with these digits, if a decimal holds that exactly.
#[cfg(feature = "json")]
pub fn parse(digits: &str) -> Option<u128> {
    DecimalParts::parse(digits).map(DecimalParts::bits)
}
