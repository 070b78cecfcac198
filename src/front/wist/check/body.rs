//! One walk over a body's nodes, with a stack of the values that wait for their operator: literals and variables.

use super::control::Control;
use super::*;
use crate::front::wist::ast::{Literal, cover};
use crate::front::wist::lexer::look_alike;
use crate::front::wist::rows::BuiltIn;

/// An expression or statement that has been checked.
#[derive(Clone, Copy)]
pub(super) struct Value<'a> {
    pub kind: Kind<'a>,
    pub span: Span,
    /// The node that produces it.
    pub node: usize,
    /// Whether it is the result of a call that is worth making for its effects.
    pub is_effect: bool,
}

pub(super) struct Checker<'a, 'g> {
    pub globals: &'g Globals<'a>,
    pub nodes: &'g [Node],
    /// `None` at the top level.
    pub function: Option<&'g Summary<'a>>,
    pub is_typed: bool,
    pub body: Body<'a>,
    /// The node in hand.
    pub at: usize,
    pub stack: Vec<Value<'a>>,
    pub control: Control<'a>,
    /// Variables whose name a `let` of another type has taken over.
    hidden: FxHashMap<(&'a str, Kind<'a>), u32>,
    warnings: usize,
}

impl<'a, 'g> Checker<'a, 'g> {
    pub fn run(globals: &'g Globals<'a>, nodes: &'g [Node], function: Option<&'g Summary<'a>>) -> Body<'a> {
        let mut checker = Checker {
            globals,
            nodes,
            function,
            is_typed: globals.environment.language.is_typed(),
            body: Body { meanings: vec![Default::default(); nodes.len()], ..Body::default() },
            at: 0,
            stack: Vec::with_capacity(8),
            control: Control::default(),
            hidden: FxHashMap::default(),
            warnings: 0,
        };
        for &(name, kind) in function.iter().flat_map(|function| &function.params) {
            checker.add_local(name, kind);
        }
        for (at, &node) in nodes.iter().enumerate() {
            if checker.is_full() {
                return checker.body;
            }
            checker.at = at;
            checker.node(node);
        }
        checker.finish();
        checker.body
    }

    pub fn is_full(&self) -> bool {
        self.body.diagnostics.len() >= MOST_ERRORS + self.warnings
    }

    #[cold]
    pub fn report(&mut self, code: Code, message: impl Into<String>, span: Span, hint: impl Into<String>) {
        if !code.is_warning() || self.warnings < MOST_ERRORS {
            self.warnings += usize::from(code.is_warning());
            self.body.diagnostics.push(error(code, message, span, hint));
        }
    }

    pub fn text(&self, span: Span) -> &'a str {
        slice(self.globals.text, span)
    }

    pub fn pop(&mut self) -> Value<'a> {
        self.stack.pop().expect("a node follows its operands")
    }

    /// Gives the node in hand its value.
    pub fn yields(&mut self, kind: Kind<'a>, span: Span) {
        self.stack.push(Value { kind, span, node: self.at, is_effect: false });
    }

    pub fn means(&mut self, meaning: Meaning) {
        self.body.meanings[self.at].0 = meaning;
    }

    fn node(&mut self, Node { syntax, span }: Node) {
        match syntax {
            Syntax::Number(literal) => self.number(literal, span),
            Syntax::Bool(value) => {
                self.means(Meaning::Constant(value.into()));
                self.yields(Kind::BOOL, span);
            }
            Syntax::String(_) => self.yields(Kind::Plain(Type::Str), span),
            Syntax::Empty => self.yields(Kind::Nothing, span),
            Syntax::Name => {
                let kind = self.variable(span, false);
                self.yields(kind, span);
            }
            Syntax::Operator(operator) => self.operator(operator, span),
            Syntax::Call { arguments, is_method, end } => self.call(span, arguments as usize, is_method, end),
            Syntax::Group => {
                let value = self.pop();
                self.stack.push(Value { span, ..value });
            }
            Syntax::Discard => {
                let value = self.pop();
                self.discard(
                    value,
                    "only the last statement gives a value; keep this one with `let`, or remove it",
                );
            }
            Syntax::Let(annotation) => self.declare(span, annotation),
            Syntax::Assign => {
                let (value, kind, name) = (self.pop(), self.variable(span, true), self.text(span));
                self.coerce(value, kind, || format!("the value for `{name}`"));
                self.yields(Kind::Nothing, cover(span, value.span));
            }
            _ => self.control(syntax, span),
        }
    }

    fn number(&mut self, literal: Literal, span: Span) {
        let text = self.globals.text;
        let ty = match literal.suffix {
            Some(ty) => ty,
            None if !self.is_typed || !literal.is_whole => Type::F64,
            None if literal.value(text, Type::I32).is_some() => Type::I32,
            None => Type::I64,
        };
        let value = literal.value(text, ty);
        self.constant(self.at, value, ty);
        self.yields(value.map_or(Kind::Unknown, |_| Kind::Plain(ty)), span);
    }

    fn add_local(&mut self, name: &'a str, kind: Kind<'a>) -> u32 {
        let local = self.body.locals.len() as u32;
        self.body.locals.push((name, kind));
        self.body.scope.insert(name, local);
        local
    }

    fn declare(&mut self, span: Span, annotation: Option<Span>) {
        let (name, value) = (self.text(span), self.pop());
        let value = self.needs_value(value);
        let kind = match annotation {
            Some(ty) => self.globals.annotation(ty, &mut self.body.diagnostics),
            None => self.natural(value.kind),
        };
        self.coerce(value, kind, || format!("the value for `{name}`"));
        let earlier = self.body.scope.get(name).and_then(|&local| {
            self.hidden.insert((name, self.body.locals[local as usize].1), local);
            self.hidden.get(&(name, kind)).copied()
        });
        let local = earlier.inspect(|&local| _ = self.body.scope.insert(name, local));
        let local = local.unwrap_or_else(|| self.add_local(name, kind));
        self.means(Meaning::Local(local));
        self.yields(Kind::Nothing, cover(span, value.span));
    }

    /// Resolves the name at `span`, and gives its type.
    fn variable(&mut self, span: Span, is_assigned: bool) -> Kind<'a> {
        let name = self.text(span);
        if let Some(&local) = self.body.scope.get(name) {
            self.means(Meaning::Local(local));
            return self.body.locals[local as usize].1;
        }
        let Some(&index) = self.globals.inputs.get(name) else {
            self.unknown_variable(span, is_assigned);
            return Kind::Unknown;
        };
        let input = &self.globals.environment.inputs[index as usize];
        if is_assigned && !input.mutable {
            let hint = format!("`let {name} = …` makes a variable that takes over the name");
            self.report(Code::ReadOnly, format!("the input `{name}` is read-only"), span, hint);
        }
        self.body.has_effects |= is_assigned;
        self.means(Meaning::Input(index));
        (&input.ty).into()
    }

    /// Whether `name` is a variable or input here.
    pub fn is_variable(&self, name: &str) -> bool {
        self.body.scope.contains_key(name) || self.globals.inputs.contains_key(name)
    }

    #[cold]
    fn unknown_variable(&mut self, span: Span, is_assigned: bool) {
        let (name, globals) = (self.text(span), self.globals);
        let near = did_you_mean(
            name,
            self.body.scope.keys().chain(globals.inputs.keys()).chain(&["true", "false"]).copied(),
        );
        let is_let = |node: &Node| matches!(node.syntax, Syntax::Let(_)) && self.text(node.span) == name;
        let (code, hint) = match () {
            _ if self.nodes[self.at..].iter().any(is_let) => {
                (Code::UnknownName, "its `let` comes later".to_owned())
            }
            _ if globals.text[span.end as usize..].starts_with('.') && near.is_none() => {
                (Code::DotNet, NO_DOT_NET.to_owned())
            }
            _ if globals.function_ids.contains_key(name)
                || BuiltIn::named(name).is_some() && near.is_none() =>
            {
                (Code::UnknownName, format!("`{name}` is a function; the `(` of a call must touch the name"))
            }
            _ => {
                let usual = match self.function {
                    _ if is_assigned => format!("declare it with `let {name} = …`"),
                    Some(_) => {
                        "a function sees its own parameters and variables, and the host's inputs".to_owned()
                    }
                    None => "declare it with `let`, or supply it as an input".to_owned(),
                };
                (Code::UnknownName, look_alike(name).or(near).unwrap_or(usual))
            }
        };
        self.report(code, format!("unknown name `{name}`"), span, hint);
    }
}
