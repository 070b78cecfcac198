//! What is known about a number beyond its type: whether it is an integer, and how large it can be.
//!
//! Under `Numbers` this chooses how an integer is held. One that stays within 2^53 is an f64, where arithmetic is exact
//! and cannot trap. A larger one is an i64. One that may outgrow that too is *loose*: an f64 whose operations trap
//! if they round.

use crate::catalog::Type;
use crate::diag::Span;
use crate::front::wist::rows::Bounds;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Nature {
    /// Any other float, or no number.
    #[default]
    Other,
    Integer(Integer),
    /// A float that comes from literals alone.
    Written,
    /// A float that comes from f32 values and literals, so that only its first digits mean anything.
    Single,
}

/// Where an integer comes from. A result has the greatest of its operands'.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub(super) enum Origin {
    Literals,
    /// Something with an integer type, so it stays within an i64 or traps.
    Typed,
    /// Something that may be a fraction after all, such as `2 ** n`. It is always loose.
    Doubtful,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Integer {
    /// Its bounds. `i128::MIN` and `i128::MAX` stand for no bound.
    pub low: i128,
    pub high: i128,
    pub origin: Origin,
    /// Under `NativeTypes`, a `/` on the way here that may have lost a fraction.
    pub quotient: Option<Span>,
}

impl Nature {
    /// That of any value of the type.
    pub fn of(ty: Option<Type>) -> Nature {
        let typed = |low, high| Nature::Integer(Integer { low, high, origin: Origin::Typed, quotient: None });
        match ty {
            Some(Type::I32) => typed(i32::MIN.into(), i32::MAX.into()),
            Some(Type::I64) => typed(i64::MIN.into(), i64::MAX.into()),
            Some(Type::F32) => Nature::Single,
            _ => Nature::Other,
        }
    }

    pub fn integer(self) -> Option<Integer> {
        if let Nature::Integer(integer) = self { Some(integer) } else { None }
    }

    /// Its nature as the operand of float arithmetic.
    pub fn as_float(self) -> Nature {
        match self {
            Nature::Integer(Integer { origin: Origin::Literals, .. }) => Nature::Written,
            Nature::Integer(_) => Nature::Other,
            float => float,
        }
    }

    /// That of a value which may be either.
    pub fn or(self, other: Nature) -> Nature {
        if let (Nature::Integer(a), Nature::Integer(b)) = (self, other) {
            return Nature::Integer(a.or(b));
        }
        match (self.as_float(), other.as_float()) {
            (Nature::Other, _) | (_, Nature::Other) => Nature::Other,
            (Nature::Written, Nature::Written) => Nature::Written,
            _ => Nature::Single,
        }
    }

    /// The same, without bounds on the sides where it has grown from `before`.
    pub fn widened(self, before: Nature) -> Nature {
        let (Nature::Integer(now), Nature::Integer(before)) = (self, before) else { return self };
        let low = if now.low < before.low { i128::MIN } else { now.low };
        let high = if now.high > before.high { i128::MAX } else { now.high };
        Nature::Integer(Integer { low, high, ..now })
    }

    /// The same, for a value that is held in `ty`.
    pub fn within(self, ty: Option<Type>) -> Nature {
        match (self, Nature::of(ty)) {
            (Nature::Integer(own), Nature::Integer(Integer { low, high, .. })) => Nature::Integer(Integer {
                low: own.low.clamp(low, high),
                high: own.high.clamp(low, high),
                ..own
            }),
            (_, typed @ (Nature::Integer(_) | Nature::Single)) => typed,
            _ => self,
        }
    }

    /// The type that holds it under `Numbers`.
    pub fn held(self) -> Type {
        self.integer().map_or(Type::F64, Integer::held)
    }
}

impl Integer {
    pub const DOUBTFUL: Integer =
        Integer { low: i128::MIN, high: i128::MAX, origin: Origin::Doubtful, quotient: None };

    pub fn literal(value: i128) -> Integer {
        Integer { low: value, high: value, origin: Origin::Literals, quotient: None }
    }

    /// Its value, if it has only one.
    pub fn constant(self) -> Option<i128> {
        (self.low == self.high && !matches!(self.low, i128::MIN | i128::MAX)).then_some(self.low)
    }

    pub fn or(self, other: Integer) -> Integer {
        Integer {
            low: self.low.min(other.low),
            high: self.high.max(other.high),
            origin: self.origin.max(other.origin),
            quotient: self.quotient.or(other.quotient),
        }
    }

    /// Its greatest magnitude.
    pub fn size(self) -> i128 {
        self.low.saturating_abs().max(self.high.saturating_abs())
    }

    /// Whether `ty` holds each of its values exactly.
    pub fn fits(self, ty: Type) -> bool {
        let digits = if ty == Type::F32 { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS };
        // Without its trailing zero bits, it fits the significand.
        let is_short = |value: i128| (value.unsigned_abs() >> value.trailing_zeros().min(127)) < 1 << digits;
        match Nature::of(Some(ty)) {
            Nature::Integer(all) => all.low <= self.low && self.high <= all.high,
            _ => self.size() <= 1 << digits || self.constant().is_some_and(is_short),
        }
    }

    /// Whether it is surely an integer within 2^53.
    pub fn is_small(self) -> bool {
        self.size() <= 1 << f64::MANTISSA_DIGITS && self.origin != Origin::Doubtful
    }

    pub fn held(self) -> Type {
        match self.origin {
            Origin::Literals if self.fits(Type::I64) && !self.is_small() => Type::I64,
            Origin::Typed if !self.is_small() => Type::I64,
            _ => Type::F64,
        }
    }

    /// The result of an operation on `operands`, of which there is at least one.
    pub fn after(bounds: Bounds, operands: &[Integer]) -> Integer {
        let all = operands.iter().copied().reduce(Integer::or).expect("an operation has an operand");
        let (a, b) = (operands[0], operands[operands.len() - 1]);
        let (low, high) = match bounds {
            Bounds::Sum => a.plus(b.low, b.high),
            Bounds::Difference => a.plus(negated(b.high), negated(b.low)),
            Bounds::Negative => (negated(a.high), negated(a.low)),
            Bounds::Product => {
                let [[p, q], [r, s]] = [a.low, a.high].map(|a| [b.low, b.high].map(|b| a.saturating_mul(b)));

                (p.min(q).min(r).min(s), p.max(q).max(r).max(s))
            }
            // It does not follow the size of `a`, so that a loop which reduces a variable settles at once.
            Bounds::Remainder => (if a.low < 0 { -b.size() } else { 0 }, b.size()),
            Bounds::Power if b.low < 0 => return Integer { quotient: all.quotient, ..Integer::DOUBTFUL },
            Bounds::Power => {
                // Any power past this one is out of bounds, unless the base is 0, 1 or -1. Its parity gives the sign.
                let exponent = b.high.min(i128::from(i128::BITS) + (b.high & 1)) as u32;
                let size = a.size().saturating_pow(exponent).max(1);
                match a.constant().zip(b.constant()) {
                    Some((base, _)) => (base.saturating_pow(exponent), base.saturating_pow(exponent)),
                    None => (if a.low < 0 { negated(size) } else { 0 }, size),
                }
            }
            Bounds::Magnitude => (0, a.size()),
            Bounds::Least => (all.low, operands.iter().fold(all.high, |high, it| high.min(it.high))),
            Bounds::Greatest => (operands.iter().fold(all.low, |low, it| low.max(it.low)), all.high),
            Bounds::Between => (operands[1].low.min(b.low), b.high.max(operands[1].high)),
            Bounds::Rounded if operands.len() == 1 || b.low >= 0 => return a,
            Bounds::Rounded => (a.low.min(0).saturating_mul(2), a.high.max(0).saturating_mul(2)),
        };
        Integer { low, high, ..all }
    }

    /// The bounds of its sum with a number from `low` to `high`.
    pub fn plus(self, low: i128, high: i128) -> (i128, i128) {
        let sum =
            |a: i128, b: i128, none: i128| if a == none || b == none { none } else { a.saturating_add(b) };
        (sum(self.low, low, i128::MIN), sum(self.high, high, i128::MAX))
    }
}

fn negated(bound: i128) -> i128 {
    if bound == i128::MAX { i128::MIN } else { bound.saturating_neg() }
}

/// Whether the f64 nearest to the integer with these digits is that integer, or prints as it.
pub(super) fn survives_f64(digits: &str) -> bool {
    let digits = digits.replace('_', "");
    let digits = digits.trim_start_matches(['-', '0']);
    digits.parse::<f64>().is_ok_and(|float| format!("{float}") == digits || format!("{float:.0}") == digits)
}
