//! Lists: those that the text writes out, their elements, and the functions that go over them.

use super::body::{Checker, Value};
use super::nature::{Integer, Origin};
use super::*;
use crate::front::wist::ast::cover;
use crate::front::wist::data::ListType;
use crate::front::wist::rows::FunctionRole;

/// Where a list's elements come from.
#[derive(Clone)]
pub(in crate::front::wist) enum List {
    Host(ListType),
    /// From the text, with this type.
    Written(Type),
}

/// An element of a written list.
#[derive(Clone, Copy)]
pub(in crate::front::wist) enum Item {
    Constant(Constant),
    /// An index into `Ast::strings`.
    String(u32),
}

/// `sum`, `count`, `any` or `all` of a list.
#[derive(Clone)]
pub(in crate::front::wist) struct Fold {
    pub role: FunctionRole,
    pub list: List,
    pub result: Type,
    /// Whether it adds floats that may be integers, and so must trap rather than round.
    pub is_exact: bool,
}

/// A pass over a list whose value for one element is being checked.
pub(super) struct Pass<'a> {
    /// `None` after an error.
    role: Option<FunctionRole>,
    start: u32,
    /// The index of its [`Data::Each`].
    data: Option<usize>,
    element: u32,
    /// The names that are its own, each with the variable that had it before. `in` has none.
    shadowed: Vec<(&'a str, Option<u32>)>,
}

impl<'a> Checker<'a, '_> {
    /// The list that a value is, and the type of its elements.
    fn list(&mut self, value: Value<'a>) -> Option<(List, Kind<'a>)> {
        let (message, hint) = match self.needs_value(value).kind {
            Kind::List(list) => return Some((List::Host(list.clone()), list.element().into())),
            Kind::Written(Some(ty)) => return Some((List::Written(ty), Kind::Plain(ty))),
            Kind::Unknown => return None,
            Kind::Written(None) => {
                ("this list is always empty".to_owned(), "`[]` serves as a fallback, after `??`")
            }
            Kind::Plain(Type::Str) => {
                ("a list is needed here, not str".to_owned(), "`contains(text, part)` looks into a string")
            }
            kind => (
                format!("a list is needed here, not {kind}"),
                "a list is an input, or is written as `[1, 2]`",
            ),
        };
        self.report(Code::TypeMismatch, message, value.span, hint);
        None
    }

    pub(super) fn written_list(&mut self, count: usize, span: Span) {
        let elements = self.arguments(count);
        let (kind, nature) = self.meet(&elements, "elements");
        // A list keeps no bounds, so only an integer type keeps its integers exact.
        let is_whole = !self.is_typed && nature.integer().is_some_and(|all| all.fits(Type::I64));
        let kind = if is_whole { Kind::Plain(Type::I64) } else { kind };
        let items: Option<Vec<Item>> = elements.iter().map(|&element| self.item(element, kind)).collect();
        let kind = match (kind.plain(), items) {
            _ if count == 0 => {
                self.means(Meaning::Constant(0i64.into()));
                Kind::Written(None)
            }
            (Some(ty), Some(items)) => {
                self.does(Data::Written(ty, items));
                Kind::Written(Some(ty))
            }
            _ => Kind::Unknown,
        };
        self.yields(kind, span);
    }

    fn item(&mut self, element: Value<'a>, kind: Kind<'a>) -> Option<Item> {
        if kind == Kind::Unknown || element.kind == Kind::Unknown {
            return None;
        }
        self.coerce(element, kind, || "this element".to_owned());
        let Node { syntax, span } = self.nodes[element.node];
        let is_bare = element.span.start == span.start;
        let item = match (syntax, self.body.meanings[element.node]) {
            (Syntax::String(index), _) if is_bare => Item::String(index),
            (_, (Meaning::Constant(value), After::Keep)) if is_bare && kind.plain().is_some() => {
                Item::Constant(value)
            }
            _ => {
                let hint = "a list holds other values only right after `in`";
                self.report(
                    Code::TypeMismatch,
                    "an element of this list must be a literal",
                    element.span,
                    hint,
                );
                return None;
            }
        };
        self.body.meanings[element.node].0 = Meaning::Absorbed;
        Some(item)
    }

    /// Makes `value` a `wanted` if it is `[]` and that is a list. Tells whether it did.
    pub(super) fn empties(&mut self, value: Value<'a>, wanted: Kind<'a>) -> bool {
        let is_literal = matches!(self.nodes[value.node].syntax, Syntax::List(0));
        match (value.kind, wanted) {
            (Kind::Written(None), Kind::Written(_)) => true,
            (_, Kind::List(_)) if is_literal => {
                self.body.meanings[value.node].0 = Meaning::Constant(Constant::zero(Type::Ref));
                true
            }
            _ => false,
        }
    }

    pub(super) fn length(&mut self, span: Span) {
        let value = self.pop();
        let list = if let Kind::List(list) = value.kind {
            List::Host(list.clone())
        } else {
            List::Written(Type::Bool)
        };
        self.does(Data::Length(list));
        self.yields(Kind::Plain(Type::I64), span);
    }

    pub(super) fn index(&mut self, span: Span) {
        let (index, value) = (self.pop(), self.pop());
        self.coerce(index, Kind::Plain(Type::I64), || "an index".to_owned());
        let element = self.list(value).map_or(Kind::Unknown, |(list, element)| {
            self.does(Data::Element(list));
            element
        });
        self.yields(element, cover(value.span, span));
    }

    /// Opens a pass over the list in hand, for this function or else for `in`.
    pub(super) fn each(&mut self, function: Option<Span>, param: Span) {
        let value = self.pop();
        let role = function.map_or(Some(FunctionRole::Any), |function| self.role_over_list(function));
        let (list, kind) = self.list(value).unzip();
        let element = self.add_temporary(kind.unwrap_or_default());
        let fold =
            role.zip(list).map(|(role, list)| Fold { role, list, result: Type::Bool, is_exact: false });
        let data = fold.map(|fold| self.does(Data::Each(fold, element)));
        self.control.passes.push(Pass { role, start: value.span.start, data, element, shadowed: Vec::new() });
        if function.is_some() {
            self.name(self.text(param), element);
        }
    }

    /// Makes a name mean this variable, up to the end of the `=>` that it stands in, if any.
    pub(super) fn name(&mut self, name: &'a str, local: u32) {
        let before = self.body.scope.insert(name, local);
        if let Some(pass) = self.control.passes.last_mut() {
            pass.shadowed.push((name, before));
        }
    }

    /// Tells the innermost `=>` from all others.
    pub(super) fn lambda(&self) -> Option<u32> {
        self.control.passes.last().map(|pass| pass.element)
    }

    fn role_over_list(&mut self, function: Span) -> Option<FunctionRole> {
        let name = self.text(function);
        let callee = self.unshadowed(name).filter(|callee| callee.role.goes_over_list());
        if callee.is_none() {
            let hint = "only the built-in `sum`, `count`, `any` and `all` do";
            self.report(Code::TypeMismatch, format!("`{name}` takes no `=>`"), function, hint);
        }
        callee.map(|callee| callee.role)
    }

    pub(super) fn end_each(&mut self, span: Span) {
        let (value, pass) = (self.pop(), self.control.passes.pop().expect("`Each` comes first"));
        for &(name, before) in pass.shadowed.iter().rev() {
            match before {
                Some(local) => self.body.scope.insert(name, local),
                None => self.body.scope.remove(name),
            };
        }
        let value = self.needs_value(value);
        let result = pass.role.and_then(|role| self.fold_result(role, value));
        if let (Some(FunctionRole::Sum), Some(result)) = (pass.role, result) {
            self.readings.link(value.node, self.at);
            self.coerce(value, Kind::Plain(result), String::new);
        }
        let nature = nature_of_fold(result, value.nature);
        if let (Some(Data::Each(fold, _)), Some(result)) =
            (pass.data.map(|at| &mut self.body.data[at]), result)
        {
            (fold.result, fold.is_exact) = (result, result == Type::F64 && nature.integer().is_some());
        }
        self.does(Data::EndEach);
        self.yields_number(
            result.map_or(Kind::Unknown, Kind::Plain),
            nature,
            Span { start: span.start.min(pass.start), ..span },
        );
    }

    /// Checks `sum(list)` or the like.
    pub(super) fn fold_elements(&mut self, role: FunctionRole, span: Span) {
        let value = self.pop();
        let result = self.list(value).and_then(|(list, kind)| {
            if !kind.is_number() && kind != Kind::BOOL || (role == FunctionRole::Sum) == (kind == Kind::BOOL)
            {
                let name = self.text(self.nodes[self.at].span);
                let hint = format!("write `{name}(list, x => …)`; `len(list)` counts all elements");
                self.report(
                    Code::TypeMismatch,
                    format!("`{name}` cannot take [{kind}] alone"),
                    value.span,
                    hint,
                );
                return None;
            }
            let element = Value { kind, nature: Nature::of(kind.plain()), ..value };
            let result = if role == FunctionRole::Sum { self.total_of(element) } else { outcome_of(role) };
            self.does(Data::Fold(Fold { role, list, result, is_exact: false }, kind.plain()?));
            Some((Kind::Plain(result), nature_of_fold(Some(result), element.nature)))
        });
        let (kind, nature) = result.unwrap_or_default();
        self.yields_number(kind, nature, span);
    }

    /// The type of a fold whose value for one element is `value`.
    fn fold_result(&mut self, role: FunctionRole, value: Value<'a>) -> Option<Type> {
        if role != FunctionRole::Sum {
            self.condition(value);
            return Some(outcome_of(role));
        } else if !value.kind.is_number() && value.kind != Kind::Unknown {
            let message = format!("`sum` adds numbers, not {}", value.kind);
            self.report(
                Code::TypeMismatch,
                message,
                value.span,
                "`count` counts the elements for which a condition holds",
            );
        }
        value.kind.is_number().then(|| self.total_of(value))
    }

    /// The type in which such numbers are summed.
    fn total_of(&self, term: Value<'a>) -> Type {
        match (term.kind, term.nature.integer()) {
            (Kind::DEC, _) => Type::Dec,
            (_, Some(integer)) if integer.origin != Origin::Doubtful => Type::I64,
            (Kind::Plain(Type::F32), _) if self.is_typed => Type::F32,
            _ => Type::F64,
        }
    }

    /// The nodes that `in` is made of.
    pub(super) fn search(&mut self, syntax: Syntax, span: Span) {
        match syntax {
            Syntax::Hold => {
                let value = self.pop();
                let value = self.needs_value(value);
                let local = self.add_temporary(value.kind);
                self.means(Meaning::Local(local));
                self.control.held.push((value, local));
            }
            Syntax::Held => {
                let &(value, local) = self.control.held.last().expect("`Hold` comes first");
                self.means(Meaning::Local(local));
                self.readings.link(value.node, self.at);
                self.yields_number(value.kind, value.nature, value.span);
            }
            Syntax::Element => {
                let local = self.control.passes.last().expect("`Each` comes first").element;
                self.means(Meaning::Local(local));
                self.yields(self.body.locals[local as usize].1, span);
            }
            _ => {
                let (found, (sought, _)) = (self.pop(), self.control.held.pop().expect("`Hold` comes first"));
                self.stack.push(Value { span: cover(sought.span, span), ..found });
            }
        }
    }
}

/// That of a fold with this type. A sum is as doubtful, as truncated or as coarse as its terms.
fn nature_of_fold(result: Option<Type>, term: Nature) -> Nature {
    match (result, term) {
        (Some(Type::I64 | Type::F64), Nature::Integer(term)) => Nature::Integer(Integer {
            low: i128::MIN,
            high: i128::MAX,
            origin: term.origin.max(Origin::Typed),
            ..term
        }),
        (Some(Type::F64), Nature::Single) => term,
        _ => Nature::of(result),
    }
}

/// The type that a function which goes over conditions gives.
fn outcome_of(role: FunctionRole) -> Type {
    if role == FunctionRole::Count { Type::I64 } else { Type::Bool }
}
