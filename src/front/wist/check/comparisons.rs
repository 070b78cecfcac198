//! Comparisons of numbers, which are exact across types.

use super::nature::{Integer, Origin};
use super::operations::Operation;
use super::*;
use crate::front::wist::rows::rank;

impl<'a> Checker<'a, '_> {
    /// Compares two numbers, in a type that holds both if there is one.
    pub(super) fn compare(&mut self, operation: Operation, a: Value<'a>, b: Value<'a>) {
        let is_float = |value: Value| value.kind.air().is_some_and(Type::is_float);
        let holds = |ty: Type, value: Value<'a>| match value.nature.integer() {
            Some(integer) if ty.is_float() && !is_float(value) => integer.fits(ty),
            Some(integer) if self.plain_literal(value).is_some() && !ty.is_float() => integer.fits(ty),
            _ => value.kind.rank() <= rank(ty),
        };
        let is_candidate = |&ty: &Type| ty == Type::F64 || [a.kind, b.kind].contains(&Kind::Plain(ty));
        let shared = match self.is_meant_as_f32(a, b) || self.is_meant_as_f32(b, a) {
            true => Some(Type::F32),
            false => {
                NUMBERS.iter().map(|it| it.ty).filter(is_candidate).find(|&ty| holds(ty, a) && holds(ty, b))
            }
        };
        for (value, other) in [(a, b), (b, a)] {
            // A literal that no i64 holds may be rounded here: against a float it compares as floats do, and against an
            // i64 the rounding cannot change the outcome, unless it rounds to the least i64.
            let is_apart = |it: Integer| {
                it.fits(Type::I64)
                    && value.nature.integer().is_some_and(|own| own.low as f64 != i64::MIN as f64)
            };
            if other.nature.integer().is_none_or(is_apart) {
                self.rounded_literals.remove(&value.node);
            }
            self.convert(value, shared.unwrap_or(if is_float(value) { Type::F64 } else { Type::I64 }));
            if shared.is_none() {
                self.check_quotient(value);
            }
        }
        let form =
            operation.form(2, shared.unwrap_or(Type::F64), false).expect("a comparison takes every number");
        self.means(match shared {
            Some(_) => Meaning::Form(form, 1),
            None => Meaning::MixedComparison { form, is_float_first: is_float(a) },
        });
    }

    /// Whether `written` comes from literals and `single` from an f32, so that `0.1` means the f32 nearest to it.
    pub(super) fn is_meant_as_f32(&self, single: Value<'a>, written: Value<'a>) -> bool {
        single.nature == Nature::Single
            && match (written.nature, self.plain_literal(written)) {
                // One with more digits than an f32 has means those digits.
                (Nature::Written, Some(literal)) => {
                    let digits = self.text(literal.digits).replace('_', "");
                    let as_f32 = digits.parse::<f32>().map(|it| it.to_string().parse::<f64>());
                    as_f32.is_ok_and(|it| it == digits.parse() && it != Ok(0.0))
                }
                (Nature::Written, None) => true,
                (Nature::Integer(it), _) => {
                    it.origin == Origin::Literals && it.fits(Type::F32) && it.size() > 0
                }
                _ => false,
            }
    }
}
