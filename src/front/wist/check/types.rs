//! The types of values, and how one becomes another.

use std::fmt;

use super::body::{Checker, Value};
use super::nature::Origin;
use super::*;
use crate::catalog::whole_number;
use crate::front::wist::ast::Literal;
use crate::front::wist::data::{Cell, ListType, Payload, RecordType};
use crate::front::wist::rows::rank;
use crate::front::wist::{ASSIGNMENT_AS_CONDITION, ValueType};

pub(super) const DATE_HINT: &str = "`date(…)` reads a date from a string";

/// What an expression or statement yields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(in crate::front::wist) enum Kind<'a> {
    Plain(Type),
    Object(&'a str),
    Record(&'a RecordType),
    List(&'a ListType),
    Optional(&'a Payload),
    /// A list that the text writes out, of this type or empty.
    Written(Option<Type>),
    /// No value.
    Nothing,
    /// Control does not get past it.
    Never,
    /// Not inferred yet, or wrong and reported. It fits everywhere.
    #[default]
    Unknown,
}

impl Kind<'_> {
    pub const BOOL: Self = Kind::Plain(Type::Bool);
    pub const F64: Self = Kind::Plain(Type::F64);
    pub const DEC: Self = Kind::Plain(Type::Dec);

    /// The type of its value in AIR.
    pub fn air(self) -> Option<Type> {
        match self {
            Kind::Plain(ty) => Some(ty),
            Kind::Object(_) | Kind::Record(_) | Kind::List(_) => Some(Type::Ref),
            Kind::Optional(payload) => Some(payload.carrier()),
            Kind::Written(_) => Some(Type::I64),
            Kind::Nothing | Kind::Never | Kind::Unknown => None,
        }
    }

    /// Its type, if a value of it can leave the program.
    pub fn value_type(self) -> Option<ValueType> {
        match self {
            Kind::Object(name) => Some(ValueType::Object(name.into())),
            _ => self.plain().map(ValueType::Plain),
        }
    }

    pub(super) fn plain(self) -> Option<Type> {
        if let Kind::Plain(ty) = self { Some(ty) } else { None }
    }

    pub(super) fn is_number(self) -> bool {
        self == Kind::DEC || self.rank().is_some()
    }

    pub(super) fn is_list(self) -> bool {
        matches!(self, Kind::List(_) | Kind::Written(_))
    }

    /// A number's place in the widening order.
    pub(super) fn rank(self) -> Option<usize> {
        self.plain().and_then(rank)
    }
}

impl<'a> From<&'a ValueType> for Kind<'a> {
    fn from(ty: &'a ValueType) -> Kind<'a> {
        match ty {
            ValueType::Plain(ty) => Kind::Plain(*ty),
            ValueType::Object(name) => Kind::Object(name),
            ValueType::Record(record) => Kind::Record(record),
            ValueType::List(list) => Kind::List(list),
            ValueType::Optional(payload) => Kind::Optional(payload),
        }
    }
}

impl<'a> From<&'a Cell> for Kind<'a> {
    fn from(cell: &'a Cell) -> Kind<'a> {
        if cell.is_optional() { Kind::Optional(&cell.payload) } else { cell.payload.ty().into() }
    }
}

impl fmt::Display for Kind<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Kind::Plain(ty) => ty.fmt(f),
            Kind::Object(name) => name.fmt(f),
            Kind::Record(record) => record.fmt(f),
            Kind::List(list) => write!(f, "[{}]", Kind::from(list.element())),
            Kind::Optional(payload) => write!(f, "{}?", payload.ty()),
            Kind::Written(Some(ty)) => write!(f, "a written [{ty}]"),
            Kind::Written(None) => f.write_str("[]"),
            Kind::Nothing | Kind::Never | Kind::Unknown => f.write_str("no value"),
        }
    }
}

impl Literal {
    /// Its value, if that is whole. A huge one saturates.
    pub(super) fn integer(self, text: &str) -> Option<i128> {
        let digits = slice(text, self.digits);
        let size = digits.parse().ok().or_else(|| whole_number(digits))?;
        Some(if self.is_negative { -size } else { size })
    }

    /// Its value as a `ty`, if it has one.
    pub(super) fn value(self, text: &str, ty: Type) -> Option<Constant> {
        let (written, plain) = (slice(text, self.digits), String::new());
        let plain = if written.contains('_') { written.replace('_', "") } else { plain };
        let (digits, sign) =
            (if plain.is_empty() { written } else { &plain }, if self.is_negative { -1i8 } else { 1 });
        let float = || digits.parse::<f64>().ok().filter(|value| value.is_finite());
        Some(match ty {
            Type::I32 => i32::try_from(self.integer(text)?).ok()?.into(),
            Type::I64 => i64::try_from(self.integer(text)?).ok()?.into(),
            Type::Dec => {
                Constant::parse(ty, &format!("{}{digits}", if self.is_negative { "-" } else { "" }))?
            }
            Type::F32 => {
                (digits.parse::<f32>().ok().filter(|value| value.is_finite())? * f32::from(sign)).into()
            }
            _ => (float()? * f64::from(sign)).into(),
        })
    }
}

impl<'a> Checker<'a, '_> {
    /// Reports a statement, or what may be missing, that stands where a value must.
    pub(super) fn needs_value(&mut self, value: Value<'a>) -> Value<'a> {
        match value.kind {
            Kind::Optional(_) => self.report_missing(value),
            _ => self.needs_operand(value),
        }
    }

    /// The same, where a value that may be missing will do.
    pub(super) fn needs_operand(&mut self, value: Value<'a>) -> Value<'a> {
        if !matches!(value.kind, Kind::Nothing | Kind::Never) {
            return value;
        }
        let hint = match self.nodes[value.node].syntax {
            Syntax::EndIf { .. } => "an `if` has a value only if it has an `else`, and each branch has one",
            Syntax::Assign | Syntax::Let(_) => "an assignment gives no value; name the variable after it",
            _ => "a group has the value of its last statement",
        };
        self.report(Code::TypeMismatch, "a value is needed here, but this has none", value.span, hint);
        Value { kind: Kind::Unknown, ..value }
    }

    pub(super) fn condition(&mut self, value: Value<'a>) {
        if let Syntax::Assign = self.nodes[value.node].syntax {
            return self.report(
                Code::Misleading,
                ASSIGNMENT_AS_CONDITION,
                value.span,
                "to compare, write `==`",
            );
        }
        let kind = self.needs_value(value).kind;
        if !matches!(kind, Kind::BOOL | Kind::Unknown) {
            let hint =
                if kind.is_number() { "compare it, as in `x != 0`" } else { "compare it with something" };
            self.report(
                Code::TypeMismatch,
                format!("a condition must be bool, not {kind}"),
                value.span,
                hint,
            );
        }
    }

    /// Makes `value` a `wanted`, for the place that `what` describes. An integer keeps its value there, or traps.
    pub(super) fn coerce(&mut self, value: Value<'a>, wanted: Kind<'a>, what: impl FnOnce() -> String) {
        let takes_missing = matches!(wanted, Kind::Optional(_) | Kind::Unknown);
        let found = if takes_missing { self.needs_operand(value) } else { self.needs_value(value) }.kind;
        if found == wanted || found == Kind::Unknown || wanted == Kind::Unknown || self.empties(value, wanted)
        {
            return;
        }
        let hint = match (found, wanted, found.rank().zip(wanted.rank())) {
            (_, Kind::DEC, _) if found.is_number() => return self.make_decimal(value),
            (Kind::DEC, Kind::Plain(to), _) if wanted.is_number() => match self.leave_decimals(value, to) {
                Ok(()) => return,
                Err(hint) => Some(hint),
            },
            (Kind::Record(record), Kind::F64 | Kind::DEC, _) => {
                record.name().map(|name| format!("a parameter that takes one is written `x: {name}`"))
            }
            (Kind::Plain(Type::Str), Kind::Plain(Type::Date), _) => Some(DATE_HINT.to_owned()),
            (Kind::Plain(from), Kind::Plain(to), Some((narrow, wide))) => {
                let is_whole = value.nature.integer().is_some_and(|it| it.origin != Origin::Doubtful);
                let is_inexact = to.is_float()
                    && (is_whole || !from.is_float())
                    && value.nature.integer().is_some_and(|it| !it.fits(to));
                let may_narrow = |literal: Literal| !self.is_typed || literal.is_whole || to.is_float();
                if is_inexact {
                    self.check_quotient(value);
                    return self.after(value, After::ConvertExactly(from, to));
                } else if narrow < wide || self.plain_literal(value).is_some_and(may_narrow) {
                    return self.convert(value, to);
                } else if !self.is_typed {
                    return self.after(
                        value,
                        if is_whole && !to.is_float() {
                            After::Convert(from, to)
                        } else {
                            After::Narrow(from, to)
                        },
                    );
                }
                Some(match from.is_float() && !to.is_float() {
                    true => {
                        format!("`{to}(round(…))` gives the nearest integer, and `{to}(…)` the whole part")
                    }
                    false => format!("a number only widens by itself; convert it with `{to}(…)`"),
                })
            }
            _ => None,
        };
        let message = format!("{} must be {wanted}, not {found}", what());
        self.body.diagnostics.push(Diagnostic::new(Code::TypeMismatch, message).at(value.span).hint(hint));
    }

    /// Makes a number a `to` as the function of that name would, rounding and all.
    pub(super) fn convert(&mut self, value: Value<'a>, to: Type) {
        if to.is_float() {
            self.check_quotient(value);
        }
        match (self.plain_literal(value), value.kind) {
            // A plain literal is read again, so that it is rounded once.
            (Some(literal), _) => {
                self.after(value, After::Keep);
                self.constant(value.node, literal.value(self.globals.text, to), to);
            }
            (None, Kind::Plain(from)) if from != to => self.after(value, After::Convert(from, to)),
            _ => self.after(value, After::Keep),
        }
    }

    pub(super) fn after(&mut self, value: Value<'a>, after: After) {
        self.body.meanings[value.node].1 = after;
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
        match value {
            Some(value) => self.body.meanings[node].0 = Meaning::Constant(value),
            None => {
                let message = format!("`{}` does not fit in {ty}", slice(self.globals.text, span));
                let is_fraction = !ty.is_float() && whole_number(self.text(span)).is_none();
                let hint = match ty {
                    Type::Dec => Some("a decimal has 28 or 29 digits, and at most 28 places".to_owned()),
                    _ => is_fraction
                        .then(|| format!("{ty} holds no fraction; `round(…)` gives the nearest integer")),
                };
                self.body.diagnostics.push(Diagnostic::new(Code::BadLiteral, message).at(span).hint(hint));
            }
        }
    }

    /// Throws `value` away, which only the result of an effect may be.
    pub(super) fn discard(&mut self, value: Value<'a>, hint: &str) {
        match value.kind.air() {
            Some(_) if value.is_effect => self.body.meanings[value.node].1 = After::Drop,
            Some(_) => {
                self.report(Code::Discarded, "this value is computed and then discarded", value.span, hint)
            }
            None => {}
        }
    }

    /// The type and nature that `values` share where their paths meet. `what` names them.
    pub(super) fn meet(&mut self, values: &[Value<'a>], what: &str) -> (Kind<'a>, Nature) {
        let known = values.iter().copied().filter(|value| !matches!(value.kind, Kind::Never | Kind::Unknown));
        let width =
            |value: &Value| (value.kind == Kind::DEC, value.kind.rank(), value.kind != Kind::Written(None));
        let Some(widest) = known.clone().max_by_key(width) else {
            let is_never = values.iter().all(|value| value.kind == Kind::Never);
            return (if is_never { Kind::Never } else { Kind::Unknown }, Nature::Other);
        };
        let fits = |value: &Value| {
            value.kind == widest.kind
                || value.kind.is_number() && widest.kind.is_number()
                || value.kind == Kind::Written(None) && widest.kind.is_list()
        };
        let Some(odd) = known.clone().find(|value| !fits(value)) else {
            if widest.kind.rank().is_none() {
                return (widest.kind, Nature::Other);
            }
            let nature = known.clone().map(|value| value.nature).fold(widest.nature, Nature::or);
            let is_mixed = known.clone().any(|value| value.kind != widest.kind);
            let is_inferred = !self.is_typed && (is_mixed || widest.kind == Kind::F64);
            return (if is_inferred { Kind::Plain(nature.held()) } else { widest.kind }, nature);
        };
        if known.clone().all(|value| value.is_effect || value.kind == Kind::Nothing) {
            known.for_each(|value| self.discard(value, ""));
            return (Kind::Nothing, Nature::Other);
        }
        if let Some(missing) = [odd, widest].into_iter().find(|it| matches!(it.kind, Kind::Optional(_))) {
            self.report_missing(missing);
            return Default::default();
        }
        let (first, second) = if odd.span.start < widest.span.start { (odd, widest) } else { (widest, odd) };
        let message =
            format!("the {what} differ: this gives {}, but another gives {}", second.kind, first.kind);
        let hint = match first.kind.is_list() && second.kind.is_list() {
            true => {
                "two lists can be mixed only if they are stored alike; do the work on each list, and choose between the results"
            }
            false => "either all give a value of one type, or none does",
        };
        self.report(Code::TypeMismatch, message, second.span, hint);
        Default::default()
    }
}
