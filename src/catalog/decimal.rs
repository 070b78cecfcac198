//! What the rows of decimals do, on their bits.
//!
//! Values are rust_decimal's. The count of places is that of .NET, which people expect of money: `0 * 19.99` is 0.00,
//! and `7 / 2` is 3.5. Zero has no sign.

use std::cmp::Ordering;

use rust_decimal::prelude::ToPrimitive;
pub use rust_decimal::{Decimal, MathematicalOps, RoundingStrategy};

use super::TrapKind::{
    self, DecimalDivideByZero, DecimalOverflow, IntegerOverflow, InvalidConversion, NonFinite,
};
use super::literal::DecimalParts;

type Outcome = Result<u128, TrapKind>;

/// The digits of a power with a fractional exponent that are surely right.
const SURE_DIGITS_OF_POWER: u32 = 24;
/// Past this, 28 digits of pi leave an angle less exact than a float would.
const LARGEST_ANGLE: i64 = 1_000_000_000_000;
const LARGEST: u128 = Decimal::MAX.mantissa() as u128;
const MOST_DIGITS: u32 = LARGEST.ilog10() + 1;
/// Up to the first that is more than twice any decimal's digits.
static POWERS_OF_TEN: [u128; 31] = {
    let (mut powers, mut exponent) = ([1; _], 1);
    while exponent < powers.len() {
        powers[exponent] = 10 * powers[exponent - 1];
        exponent += 1;
    }
    powers
};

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
    // SAFETY: with rust_decimal's feature `c-repr`, it has the bytes of a `dec`.
    unsafe { std::mem::transmute(value) }
}

#[inline]
pub fn of_words(words: [u64; 2]) -> Decimal {
    // SAFETY: as above, and it is four integers, which any bits are.
    unsafe { std::mem::transmute(words) }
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
    small_quotient(a, b).map_or_else(|| any_quotient(a, b), |parts| Ok(parts.bits()))
}

#[inline(never)]
fn any_quotient(a: Decimal, b: Decimal) -> Outcome {
    let quotient = a.checked_div(b).ok_or(if b.is_zero() { DecimalDivideByZero } else { DecimalOverflow })?;
    Ok(padded(quotient.normalize(), a.scale().saturating_sub(b.scale())))
}

/// A faster [`any_quotient`] for amounts of the usual size. It divides integers once, where rust_decimal takes nine
/// digits at a time.
#[inline]
fn small_quotient(a: Decimal, b: Decimal) -> Option<DecimalParts> {
    /// How many more places are tried in one word. That is enough for halves, eighths and percentages.
    const FEW: u32 = 4;
    let dividend = u64::try_from(a.mantissa().unsigned_abs()).ok()?.checked_mul(10u64.pow(FEW))?;
    let divisor = u32::try_from(b.mantissa().unsigned_abs()).ok().filter(|&it| it != 0).map(u64::from)?;
    let least = a.scale().saturating_sub(b.scale());
    let mut places = (a.scale() + FEW).checked_sub(b.scale()).filter(|&it| it <= Decimal::MAX_SCALE)?;
    let is_negative = a.is_sign_negative() != b.is_sign_negative();
    let mut whole = dividend / divisor;
    if whole * divisor == dividend {
        while places > least && whole.is_multiple_of(10) {
            (whole, places) = (whole / 10, places - 1);
        }
        return Some(DecimalParts { is_negative, digits: whole.into(), places });
    }
    // The quotient is not exact, so it gets as many digits as 96 bits hold: 28, or 29 if it starts low enough. Where
    // the digits so far cannot tell which, it is left to rust_decimal.
    let length = whole.checked_ilog10()? + 1;
    let leading = u128::from(whole) * POWERS_OF_TEN[(MOST_DIGITS - length) as usize];
    let is_too_long = leading > LARGEST;
    if !is_too_long && leading + POWERS_OF_TEN[(MOST_DIGITS - length) as usize] > LARGEST {
        return None;
    }
    let more = (MOST_DIGITS - length - u32::from(is_too_long)).min(Decimal::MAX_SCALE - places);
    let scaled = u128::from(dividend) * POWERS_OF_TEN[more as usize];
    let digits = nearest(scaled, divisor.into(), RoundingStrategy::MidpointNearestEven);
    (!digits.is_multiple_of(10)).then_some(DecimalParts { is_negative, digits, places: places + more })
}

/// The integer that is nearest to the quotient.
#[inline]
fn nearest(dividend: u128, divisor: u128, ties: RoundingStrategy) -> u128 {
    let whole = dividend / divisor;
    let goes_up = match (2 * (dividend - whole * divisor)).cmp(&divisor) {
        Ordering::Equal => ties == RoundingStrategy::MidpointAwayFromZero || whole % 2 == 1,
        side => side == Ordering::Greater,
    };
    whole + u128::from(goes_up)
}

/// On the digits, since rust_decimal's own is wrong for some long divisors, as in `2^33 % (2 / 3)`.
pub fn rem(a: Decimal, b: Decimal) -> Outcome {
    if b.is_zero() {
        return Err(DecimalDivideByZero);
    } else if a.abs() < b.abs() {
        return Ok(bits(a));
    }
    // Since `|b| <= |a|`, the divisor still fits when it is padded to the places of `a`.
    let divisor = b.mantissa().unsigned_abs() * POWERS_OF_TEN[a.scale().saturating_sub(b.scale()) as usize];
    let digits =
        (a.scale()..b.scale()).fold(a.mantissa().unsigned_abs() % divisor, |rest, _| rest * 10 % divisor);
    Ok(DecimalParts { is_negative: a.is_sign_negative(), digits, places: a.scale().max(b.scale()) }.bits())
}

#[inline]
pub fn order(a: u128, b: u128) -> Ordering {
    of(a).cmp(&of(b))
}

/// To so many places, or with a negative count to tens, hundreds and so on.
#[inline]
pub fn round(value: Decimal, places: i32, ties: RoundingStrategy) -> Outcome {
    let Ok(dropped) = usize::try_from(i64::from(value.scale()) - i64::from(places)) else {
        return Ok(bits(value));
    };
    let Some(&divisor) = POWERS_OF_TEN.get(dropped) else { return Ok(0) };
    let digits = nearest(value.mantissa().unsigned_abs(), divisor, ties)
        * POWERS_OF_TEN[places.min(0).unsigned_abs() as usize];
    let parts = DecimalParts { is_negative: value.is_sign_negative(), digits, places: places.max(0) as u32 };
    if digits > LARGEST { Err(DecimalOverflow) } else { Ok(parts.bits()) }
}

pub fn power(base: Decimal, exponent: Decimal) -> Outcome {
    let is_small = base.abs() < Decimal::ONE;
    match (base.is_zero(), exponent.is_integer(), exponent < Decimal::ZERO) {
        (true, _, true) => Err(DecimalDivideByZero),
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
        // A whole number, such as an id, keeps all its digits. Its shortest spelling could end in zeros instead.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_quotient_has_the_digits_and_places_of_any() {
        let (mut random, mut answered) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..200_000 {
            let [a, b] = [52, 33].map(|most| {
                let (bits, places) = (random.u32(..=most), [4, 28][random.usize(..2)]);
                Decimal::new(random.i64(-1 << bits..1 << bits), random.u32(..=places))
            });
            if let Some(parts) = small_quotient(a, b) {
                assert_eq!(Ok(parts.bits()), any_quotient(a, b), "{a} / {b}");
                answered += 1;
            }
        }
        assert!(answered > 50_000, "only {answered}");
    }
}
