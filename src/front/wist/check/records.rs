//! Members of records, and values that may be missing.

use super::*;
use crate::front::wist::data::{Accessor, Payload, RecordType, Storage, UNTYPED};
use crate::front::wist::looks_like_dot_net;

/// A hint lists the members if there are no more than this.
const MOST_LISTED: usize = 20;

impl Presence {
    fn of(kind: Kind) -> Presence {
        match kind {
            Kind::Optional(payload) if payload.carrier() == Type::Bool => Presence::Flag,
            Kind::Optional(_) => Presence::Reference,
            _ => Presence::Certain(kind.air().unwrap_or(Type::Bool)),
        }
    }
}

impl Unwrapping {
    fn of(payload: &Payload) -> Unwrapping {
        match *payload.storage() {
            Storage::Binding(index) => Unwrapping::Binding(index),
            _ if payload.ty().referent().is_some() => Unwrapping::Same,
            _ => Unwrapping::Read(Accessor::Present(payload.clone())),
        }
    }
}

impl<'a> Checker<'a, '_> {
    pub(super) fn member(&mut self, span: Span) {
        let (owner, name) = (self.pop(), self.text(span));
        let (kind, may_be_missing) = match self.needs_operand(owner).kind {
            Kind::Optional(payload) => (payload.ty().into(), true),
            kind => (kind, false),
        };
        let record = if let Kind::Record(record) = kind { Some(record) } else { None };
        let index = record.and_then(|record| record.members().iter().position(|member| member.name == name));
        let kind = match record.zip(index) {
            Some((record, index)) if may_be_missing => {
                self.does(Data::Read(Accessor::MemberIfAny(record.clone(), index)));
                Kind::Optional(&record.members()[index].cell.payload)
            }
            Some((record, index)) => {
                self.does(Data::Read(Accessor::Member(record.clone(), index)));
                (&record.members()[index].cell).into()
            }
            None => {
                self.unknown_member(owner, kind, span);
                Kind::Unknown
            }
        };
        self.yields(kind, cover(owner.span, span));
    }

    #[cold]
    fn unknown_member(&mut self, owner: Value<'a>, kind: Kind<'a>, span: Span) {
        let name = self.text(span);
        let (code, hint) = match kind {
            Kind::Unknown => return,
            _ if is_untyped(kind) => return self.report_untyped(owner),
            Kind::Record(record) => (Code::UnknownName, member_hint(record, name)),
            Kind::Object(_) if looks_like_dot_net(name) => (Code::DotNet, NO_DOT_NET.to_owned()),
            Kind::Object(_) => {
                (Code::TypeMismatch, format!("a host object has only methods, called as `.{name}()`"))
            }
            _ if kind.is_list() => {
                let hint = format!(
                    "a list has `len(…)` and elements, as in `sum(list, x => x.{name})` or `list[0].{name}`"
                );
                (Code::TypeMismatch, hint)
            }
            _ => (Code::TypeMismatch, format!("only a record has members, and this is {kind}")),
        };
        let message = format!("{} has no member `{name}`", self.quoted(owner));
        self.report(code, message, span, hint);
    }

    /// What a message calls a value: its text, if that is short.
    pub(super) fn quoted(&self, value: Value<'a>) -> String {
        const MOST_QUOTED: usize = 60;
        let text = self.text(value.span);
        let is_plain = text.len() <= MOST_QUOTED && !text.contains(['\n', '`']);
        if is_plain { format!("`{text}`") } else { "this value".to_owned() }
    }

    #[cold]
    pub(super) fn report_missing(&mut self, value: Value<'a>) -> Value<'a> {
        let Kind::Optional(payload) = value.kind else { return value };
        if is_untyped(value.kind) {
            self.report_untyped(value);
            return Value { kind: Kind::Unknown, ..value };
        }
        let (subject, span) = self.subject(value);
        let hint = match Kind::from(payload.ty()) {
            Kind::Record(_) => "give one of its members a fallback, as in `x.name ?? \"\"`".to_owned(),
            kind => {
                let fallback = match kind.plain() {
                    Some(Type::Bool) => "false",
                    Some(Type::Str) => "\"\"",
                    Some(Type::Date) => "date(\"2026-12-24\")",
                    Some(_) => "0",
                    None => "[]",
                };
                if let Syntax::Element = self.nodes[value.node].syntax {
                    format!("instead of `in`, write `any(list, x => has(x) and (x ?? {fallback}) == …)`")
                } else {
                    format!(
                        "give it a fallback, as in `(x ?? {fallback})`, also where `has(x)` is known to hold"
                    )
                }
            }
        };
        self.report(Code::MayBeMissing, format!("{subject} may be missing"), span, hint);
        Value { kind: Kind::Unknown, ..value }
    }

    #[cold]
    fn report_untyped(&mut self, value: Value<'a>) {
        let (subject, span) = self.subject(value);
        let message = format!("the schema gives {subject} no single type that Wist has");
        let hint = "only `has(…)` can look at a union, a value of any type, a `$ref` to another file, or a definition within itself";
        self.report(Code::TypeMismatch, message, span, hint);
    }

    /// What a message calls a value, and where it points. The element that `in` compares has no text, so its list stands in.
    fn subject(&self, value: Value<'a>) -> (String, Span) {
        match self.nodes[value.node..] {
            [Node { syntax: Syntax::Element, span }, _, Node { syntax: Syntax::EndEach(end), .. }, ..] => {
                let list = self.text(Span { start: span.end, end }).trim_start();
                let span = Span { start: end - list.len() as u32, end };
                (format!("an element of {}", self.quoted(Value { span, ..value })), span)
            }
            _ => (self.quoted(value), value.span),
        }
    }

    /// Reports a result that cannot leave the program.
    pub(super) fn refuse_result(&mut self, value: Value<'a>) {
        let kind = self.needs_value(value).kind;
        if kind != Kind::Unknown {
            let hint = "it yields a bool, a number, a date or a string, such as a member or a sum";
            self.report(Code::TypeMismatch, format!("a program cannot yield {kind}"), value.span, hint);
        }
    }

    pub(super) fn has(&mut self, span: Span) {
        let value = self.pop();
        let kind = self.needs_operand(value).kind;
        self.does(Data::Has(Presence::of(kind)));
        self.yields(Kind::BOOL, span);
    }

    /// After the left operand of `??`: yields its value, for the case that it is there.
    pub(super) fn present(&mut self) {
        let value = self.pop();
        let value = self.needs_operand(value);
        let (kind, nature, unwrapping) = match value.kind {
            Kind::Optional(payload) => {
                let kind = Kind::from(payload.ty());
                (kind, Nature::of(kind.plain()), Unwrapping::of(payload))
            }
            kind => (kind, value.nature, Unwrapping::Same),
        };
        let data = self.does(Data::Present(Presence::of(value.kind), unwrapping));
        self.control.fallbacks.push((value, data));
        self.control.branches += 1;
        self.yields_number(kind, nature, value.span);
    }

    pub(super) fn end_fallback(&mut self) {
        let (fallback, present) = (self.pop(), self.control.waiting.pop().expect("`Else` comes first"));
        let (left, data) = self.control.fallbacks.pop().expect("`Present` comes first");
        self.control.branches -= 1;
        let (kind, nature) = match (left.kind, fallback.kind) {
            (Kind::Optional(_), _) if fallback.kind == left.kind => {
                self.body.data[data] = Data::Present(Presence::of(left.kind), Unwrapping::Same);
                (left.kind, Nature::Other)
            }
            // The left operand is always there. With other data it might not be, so the rule must compile either way.
            (_, Kind::Optional(payload)) if Kind::from(payload.ty()) == left.kind => {
                self.does(Data::Unreached);
                (present.kind, present.nature)
            }
            (_, Kind::Never) => (present.kind, present.nature),
            _ if is_untyped(left.kind) && fallback.kind != present.kind => {
                self.report_untyped(left);
                (Kind::Unknown, Nature::Other)
            }
            _ => {
                let fallback = self.needs_value(fallback);
                self.join([present, fallback], "two sides of `??`")
            }
        };
        self.yields_number(kind, nature, cover(left.span, fallback.span));
    }
}

fn is_untyped(kind: Kind) -> bool {
    match kind {
        Kind::Optional(payload) => is_untyped(payload.ty().into()),
        Kind::Record(record) => record.name() == Some(UNTYPED),
        _ => false,
    }
}

fn member_hint(record: &RecordType, name: &str) -> String {
    let names = record.members().iter().map(|member| &*member.name);
    did_you_mean(name, names.clone()).unwrap_or_else(|| match names.len() {
        0 => "its type names no members; in a schema, `properties` does that".to_owned(),
        1..=MOST_LISTED => format!("its members are {}", Vec::from_iter(names).join(", ")),
        count => format!("it has {count} members"),
    })
}
