//! The types of values, and how one becomes another.

use std::fmt;

use super::nature::Origin;
use super::*;
use crate::front::wist::ast::Literal;
use crate::front::wist::data::{Cell, ListType, Payload, RecordType};
use crate::front::wist::rows::rank;
use crate::front::wist::{ValueType, assignment_as_condition};

pub(super) const DATE_HINT: &str = "`date(…)` reads a date from a string";

/// The hint for a fraction where an integer of the type `to` is wanted.
pub(super) fn rounding_hint(to: Type) -> String {
    format!("`{to}(round(…))` gives the nearest integer, and `{to}(…)` the whole part")
}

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
            return self.body.diagnostics.push(assignment_as_condition(value.span));
        }
        let kind = self.needs_value(value).kind;
        if !matches!(kind, Kind::BOOL | Kind::Unknown) {
            let hint =
                if kind.is_number() { "compare it, as in `x != 0`" } else { "compare it with something" };
            let message = format!("a condition must be bool, not {kind}");
            self.report(Code::TypeMismatch, message, value.span, hint);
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
        let hint = match (found, wanted) {
            (_, Kind::DEC) if found.is_number() => return self.make_decimal(value),
            (Kind::DEC, Kind::Plain(to)) if wanted.is_number() => match self.leave_decimals(value, to) {
                Ok(()) => return,
                Err(hint) => Some(hint),
            },
            (Kind::Record(record), Kind::F64 | Kind::DEC) => {
                record.name().map(|name| format!("a parameter that takes one is written `x: {name}`"))
            }
            (Kind::Plain(Type::Str), Kind::Plain(Type::Date)) => Some(DATE_HINT.to_owned()),
            (Kind::Plain(from), Kind::Plain(to)) if found.is_number() && wanted.is_number() => {
                match self.change_number_type(value, from, to) {
                    Ok(()) => return,
                    Err(hint) => Some(hint),
                }
            }
            _ => None,
        };
        let message = format!("{} must be {wanted}, not {found}", what());
        self.body.diagnostics.push(Diagnostic::new(Code::TypeMismatch, message).at(value.span).hint(hint));
    }

    /// Coerces between two of `NUMBERS`, or else gives a hint on how to convert explicitly.
    fn change_number_type(&mut self, value: Value<'a>, from: Type, to: Type) -> Result<(), String> {
        let integer = value.nature.integer();
        let is_whole = integer.is_some_and(|it| it.origin != Origin::Doubtful);
        let may_round =
            to.is_float() && (is_whole || !from.is_float()) && integer.is_some_and(|it| !it.fits(to));
        let may_narrow = |literal: Literal| !self.is_typed || literal.is_whole || to.is_float();
        if may_round {
            self.check_quotient(value);
            self.after(value, After::ConvertExactly(from, to));
        } else if rank(from) < rank(to) || self.plain_literal(value).is_some_and(may_narrow) {
            self.convert(value, to);
        } else if self.is_typed && from.is_float() && !to.is_float() {
            return Err(rounding_hint(to));
        } else if self.is_typed {
            return Err(format!("a number only widens by itself; convert it with `{to}(…)`"));
        } else if is_whole && !to.is_float() {
            self.after(value, After::Convert(from, to));
        } else {
            self.after(value, After::Narrow(from, to));
        }
        Ok(())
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
        self.body.actions[value.node].after = after;
    }

    /// Throws `value` away, which only the result of an effect may be.
    pub(super) fn discard(&mut self, value: Value<'a>, hint: &str) {
        match value.kind.air() {
            Some(_) if value.is_effect => self.body.actions[value.node].after = After::Drop,
            Some(_) => {
                self.report(Code::Discarded, "this value is computed and then discarded", value.span, hint)
            }
            None => {}
        }
    }

    /// The type and nature that `values` share where their paths meet. `what` names them.
    pub(super) fn meet(&mut self, values: &[Value<'a>], what: &str) -> (Kind<'a>, Nature) {
        let known = values.iter().copied().filter(|value| !matches!(value.kind, Kind::Never | Kind::Unknown));
        // Decimals are the widest numbers, and `[]` is the narrowest list.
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
        let hint = if first.kind.is_list() && second.kind.is_list() {
            "two lists can be mixed only if they are stored alike; do the work on each list, and choose between the results"
        } else {
            "either all give a value of one type, or none does"
        };
        self.report(Code::TypeMismatch, message, second.span, hint);
        Default::default()
    }
}
