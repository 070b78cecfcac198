//! Lists: those that the text writes out, their elements, and the functions that go over them.

use super::nature::{Integer, Origin};
use super::*;
use crate::front::wist::rows::FunctionRole;

/// A pass over a list whose value for one element is being checked.
pub(super) struct Pass {
    /// `None` after an error.
    role: Option<FunctionRole>,
    start: u32,
    /// The index of its [`Data::Each`].
    data: Option<usize>,
    /// The local that holds the element.
    element: u32,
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
        let item = match (syntax, self.body.actions[element.node]) {
            (Syntax::String(index), _) if is_bare => Item::String(index),
            (_, Action { meaning: Meaning::Constant(value), after: After::Keep })
                if is_bare && kind.plain().is_some() =>
            {
                Item::Constant(value)
            }
            _ => {
                let hint = "a list holds other values only right after `in`";
                let message = "an element of this list must be a literal";
                self.report(Code::TypeMismatch, message, element.span, hint);
                return None;
            }
        };
        self.body.actions[element.node].meaning = Meaning::Absorbed;
        Some(item)
    }

    /// Makes `value` a `wanted` if it is `[]` and that is a list. Tells whether it did.
    pub(super) fn empties(&mut self, value: Value<'a>, wanted: Kind<'a>) -> bool {
        let is_literal = matches!(self.nodes[value.node].syntax, Syntax::List(0));
        match (value.kind, wanted) {
            (Kind::Written(None), Kind::Written(_)) => true,
            (_, Kind::List(_)) if is_literal => {
                self.body.actions[value.node].meaning = Meaning::Constant(Constant::zero(Type::Ref));
                true
            }
            _ => false,
        }
    }

    pub(super) fn length(&mut self, span: Span) {
        let value = self.pop();
        let list = match value.kind {
            Kind::List(list) => List::Host(list.clone()),
            // The length of a written list does not depend on its type, and `[]` has none.
            _ => List::Written(Type::Bool),
        };
        self.does(Data::Length(list));
        self.yields(Kind::Plain(Type::I64), span);
    }

    pub(super) fn index(&mut self, span: Span) {
        let (index, value) = (self.pop(), self.pop());
        self.coerce(index, Kind::Plain(Type::I64), || "an index".to_owned());
        let span = cover(value.span, span);
        let Some((list, element)) = self.list(value) else { return self.yields(Kind::Unknown, span) };
        self.does(Data::Element(list));
        self.yields(element, span);
    }

    /// Opens a pass over the list in hand, for this function or else for `in`.
    pub(super) fn each(&mut self, function: Option<Span>, param: Span) {
        let value = self.pop();
        let role = function.map_or(Some(FunctionRole::Any), |function| self.role_over_list(function));
        let (list, kind) = self.list(value).unzip();
        let element = self.add_temporary(kind.unwrap_or_default());
        // `end_each` fills in the result, once the value for an element is known.
        let fold =
            role.zip(list).map(|(role, list)| Fold { role, list, result: Type::Bool, is_exact: false });
        let data = fold.map(|fold| self.does(Data::Each(fold, element)));
        self.control.passes.push(Pass { role, start: value.span.start, data, element });
        self.body.scope.open();
        if function.is_some() {
            self.body.scope.declare(self.text(param), element);
        }
    }

    /// A number that is unique to the innermost open `=>`.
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
        self.body.scope.close();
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
        let span = Span { start: span.start.min(pass.start), ..span };
        self.yields_number(result.map_or(Kind::Unknown, Kind::Plain), nature, span);
    }

    /// Checks `sum(list)` or the like.
    pub(super) fn fold_elements(&mut self, role: FunctionRole, span: Span) {
        let value = self.pop();
        let Some((list, kind)) = self.list(value) else { return self.yields(Kind::Unknown, span) };
        let term = Value { kind, nature: Nature::of(kind.plain()), ..value };
        let (element, result) = match (role, kind) {
            (FunctionRole::Sum, Kind::Plain(ty)) if kind.is_number() => (ty, self.total_of(term)),
            (_, Kind::BOOL) if role != FunctionRole::Sum => (Type::Bool, outcome_of(role)),
            _ => {
                let name = self.text(self.nodes[self.at].span);
                let message = format!("`{name}` cannot take [{kind}] alone");
                let hint = format!("write `{name}(list, x => …)`; `len(list)` counts all elements");
                self.report(Code::TypeMismatch, message, value.span, hint);
                return self.yields(Kind::Unknown, span);
            }
        };
        self.does(Data::Fold(Fold { role, list, result, is_exact: false }, element));
        self.yields_number(Kind::Plain(result), nature_of_fold(Some(result), term.nature), span);
    }

    /// The type of a fold whose value for one element is `value`.
    fn fold_result(&mut self, role: FunctionRole, value: Value<'a>) -> Option<Type> {
        if role != FunctionRole::Sum {
            self.condition(value);
            return Some(outcome_of(role));
        } else if !value.kind.is_number() && value.kind != Kind::Unknown {
            let message = format!("`sum` adds numbers, not {}", value.kind);
            let hint = "`count` counts the elements for which a condition holds";
            self.report(Code::TypeMismatch, message, value.span, hint);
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

    /// Keeps the left operand of `in` for its comparisons.
    pub(super) fn hold(&mut self) {
        let value = self.pop();
        let value = self.needs_value(value);
        let local = self.add_temporary(value.kind);
        self.means(Meaning::Local(local));
        self.control.held.push((value, local));
    }

    pub(super) fn held(&mut self) {
        let &(value, local) = self.control.held.last().expect("`Hold` comes first");
        self.means(Meaning::Local(local));
        self.readings.link(value.node, self.at);
        self.yields_number(value.kind, value.nature, value.span);
    }

    pub(super) fn element(&mut self, span: Span) {
        let local = self.control.passes.last().expect("`Each` comes first").element;
        self.means(Meaning::Local(local));
        self.yields(self.body.locals[local as usize].kind, span);
    }

    /// Ends an `in`.
    pub(super) fn release(&mut self, span: Span) {
        let (found, (sought, _)) = (self.pop(), self.control.held.pop().expect("`Hold` comes first"));
        self.stack.push(Value { span: cover(sought.span, span), ..found });
    }
}

/// The nature of a fold with this type. A sum has no bounds, but keeps the rest of what is known about its terms.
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
