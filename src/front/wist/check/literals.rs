//! Number literals: their types and values.

use super::nature::{Integer, Origin, survives_f64};
use super::*;
use crate::catalog::whole_number;
use crate::front::wist::ast::Literal;

impl Literal {
    /// Its value, if that is whole. A huge one saturates.
    pub(super) fn integer(self, text: &str) -> Option<i128> {
        let digits = slice(text, self.digits);
        let size = digits.parse().ok().or_else(|| whole_number(digits))?;
        Some(if self.is_negative { -size } else { size })
    }

    /// Its value as a `ty`, if it has one.
    pub(super) fn value(self, text: &str, ty: Type) -> Option<Constant> {
        let written = slice(text, self.digits);
        let digits = if written.contains('_') { &written.replace('_', "") } else { written };
        let sign = if self.is_negative { -1i8 } else { 1 };
        Some(match ty {
            Type::I32 => i32::try_from(self.integer(text)?).ok()?.into(),
            Type::I64 => i64::try_from(self.integer(text)?).ok()?.into(),
            Type::Dec if self.is_negative => Constant::parse(ty, &format!("-{digits}"))?,
            Type::Dec => Constant::parse(ty, digits)?,
            Type::F32 => (digits.parse::<f32>().ok().filter(|it| it.is_finite())? * f32::from(sign)).into(),
            _ => (digits.parse::<f64>().ok().filter(|it| it.is_finite())? * f64::from(sign)).into(),
        })
    }
}

impl<'a> Checker<'a, '_> {
    pub(super) fn number(&mut self, literal: Literal, span: Span) {
        let (text, digits) = (self.globals.text, self.text(literal.digits));
        let is_read_as_decimal =
            self.globals.environment.language.is_decimal() || self.readings.is_decimal(self.at);
        if literal.suffix.map_or(is_read_as_decimal, |ty| ty == Type::Dec) {
            self.constant(self.at, literal.value(text, Type::Dec), Type::Dec);
            return self.yields(Kind::DEC, span);
        }
        let is_integer = literal.is_whole && !literal.suffix.is_some_and(Type::is_float);
        let integer = literal.integer(text).filter(|_| is_integer).map(Integer::literal);
        // Whoever writes more digits than an f64 keeps means an i64, as surely as if the text named the type.
        let is_long = |it: Integer| it.fits(Type::I64) && !it.fits(Type::F64);
        let integer =
            integer.map(|it| if is_long(it) { Integer { origin: Origin::Typed, ..it } } else { it });
        let ty = match (literal.suffix, integer) {
            (Some(ty), _) => ty,
            (None, None) => Type::F64,
            (None, Some(integer)) if !self.is_typed => integer.held(),
            (None, Some(integer)) if integer.fits(Type::I32) => Type::I32,
            (None, Some(_)) => Type::I64,
        };
        let value = literal.value(text, ty);
        self.constant(self.at, value, ty);
        if value.is_some() && integer.is_some_and(|it| !it.fits(Type::I64) && !survives_f64(digits)) {
            self.rounded_literals.insert(self.at);
        }
        let float = if literal.suffix.is_some() { Nature::of(Some(ty)) } else { Nature::Written };
        let kind = if value.is_some() { Kind::Plain(ty) } else { Kind::Unknown };
        self.yields_number(kind, integer.map_or(float, Nature::Integer), span);
    }

    /// Reports the integer literals that are too long for any type, and have not gone into float arithmetic.
    pub(super) fn check_rounded_literals(&mut self) {
        for node in std::mem::take(&mut self.rounded_literals).into_iter().take(MOST_ERRORS) {
            let span = self.nodes[node].span;
            let hint = "end it with `.0` for the nearest float, or put it in quotes if it is a name";
            let message = format!("`{}` fits neither i64 nor f64", self.text(span));
            self.report(Code::BadLiteral, message, span, hint);
        }
    }

    /// The literal that `value` is, unless a suffix fixes its type.
    pub(super) fn plain_literal(&self, value: Value<'a>) -> Option<Literal> {
        match self.nodes[value.node].syntax {
            Syntax::Number(literal @ Literal { suffix: None, .. }) => Some(literal),
            _ => None,
        }
    }

    /// Gives the literal at `node` its value, or reports that it has none as a `ty`.
    pub(super) fn constant(&mut self, node: usize, value: Option<Constant>, ty: Type) {
        let span = self.nodes[node].span;
        if let Some(value) = value {
            self.body.actions[node].meaning = Meaning::Constant(value);
            return;
        }
        let message = format!("`{}` does not fit in {ty}", self.text(span));
        let is_fraction = !ty.is_float() && whole_number(self.text(span)).is_none();
        let hint = match ty {
            Type::Dec => Some("a decimal has 28 or 29 digits, and at most 28 places".to_owned()),
            _ if is_fraction => Some(format!("{ty} holds no fraction; `round(…)` gives the nearest integer")),
            _ => None,
        };
        self.body.diagnostics.push(Diagnostic::new(Code::BadLiteral, message).at(span).hint(hint));
    }
}
