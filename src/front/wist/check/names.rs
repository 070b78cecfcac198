//! What the name of a variable means, and which `let` may not take it.

use super::*;
use crate::front::wist::lexer::look_alike;
use crate::front::wist::rows::BuiltIn;
use crate::front::wist::{NO_NULL, Shadowing, looks_like_dot_net};

/// What the text does with a variable.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Read,
    Assign,
}

impl<'a> Checker<'a, '_> {
    /// Resolves the name at `span`, and gives its type.
    pub(super) fn resolve(&mut self, span: Span, access: Access) -> Kind<'a> {
        let name = self.text(span);
        self.control.mention(name, span);
        if let Some(&local) = self.body.scope.get(name) {
            self.means(Meaning::Local(local));
            return self.body.locals[local as usize].kind;
        }
        let Some(&index) = self.globals.inputs.get(name) else {
            self.unknown_variable(span, access);
            return Kind::Unknown;
        };
        let input = &self.globals.environment.inputs[index as usize];
        if access == Access::Assign && !input.mutable {
            let hint = format!("`let {name} = …` makes a variable that takes over the name");
            self.report(Code::ReadOnly, format!("the input `{name}` is read-only"), span, hint);
        }
        self.body.has_effects |= access == Access::Assign;
        self.means(Meaning::Input(index));
        (&input.ty).into()
    }

    /// Whether `name` is a variable or input here.
    pub fn is_variable(&self, name: &str) -> bool {
        self.body.scope.contains(name) || self.globals.inputs.contains_key(name)
    }

    #[cold]
    fn unknown_variable(&mut self, span: Span, access: Access) {
        let (name, globals) = (self.text(span), self.globals);
        let known = self.body.scope.names().chain(globals.inputs.keys().copied());
        let near = did_you_mean(name, known.chain(["true", "false"]));
        let is_let = |node: &Node| matches!(node.syntax, Syntax::Let(_)) && self.text(node.span) == name;
        let has_member = globals.text[span.end as usize..].starts_with('.');
        let mut code = Code::UnknownName;
        let hint = if self.nodes[self.at..].iter().any(is_let) {
            "its `let` comes later".to_owned()
        } else if has_member && near.is_none() && looks_like_dot_net(name) {
            code = Code::DotNet;
            NO_DOT_NET.to_owned()
        } else if name == "null" && access == Access::Read {
            NO_NULL.to_owned()
        } else if globals.function_ids.contains_key(name) || BuiltIn::named(name).is_some() && near.is_none()
        {
            format!("`{name}` is a function; the `(` of a call must touch the name")
        } else if let Some(hint) = look_alike(name).or(near) {
            hint
        } else if access == Access::Assign {
            format!("declare it with `let {name} = …`")
        } else if self.function.is_some() {
            "a function sees its own parameters and variables, and the host's inputs".to_owned()
        } else {
            "declare it with `let`, or supply it as an input".to_owned()
        };
        self.report(code, format!("unknown name `{name}`"), span, hint);
    }

    /// Reports a `let` that could be meant as an assignment, or that disturbs a loop. It makes the name mean `local`,
    /// in the place of `before`.
    pub(super) fn check_capture(&mut self, span: Span, value: Value<'a>, local: u32, before: Option<u32>) {
        let (name, environment) = (self.text(span), self.globals.environment);

        let is_mutable = |&index: &u32| environment.inputs[index as usize].mutable;
        if self.globals.inputs.get(name).is_some_and(|it| self.globals.inputs_of_functions.contains(it)) {
            self.hidden_from_functions.get_or_insert(span);
        }
        if let Some(steering) = self.control.steering.get(name) {
            // In `while i < 3 (let i = i + 1)`, the `let` can only be meant as the step.
            let is_update =
                before == Some(local) && steering.last_read > value.span.start && !steering.has_step;
            if !is_update {
                let hint = format!(
                    "for a variable of its own, choose another name; to assign, write `{name} = …` without `let`"
                );
                self.report(Code::Captured, format!("`{name}` steers a loop around this `let`"), span, hint);
            }
        } else if before.is_none() && self.globals.inputs.get(name).is_some_and(is_mutable) {
            let is_conditional = self.control.is_conditional();
            match environment.shadowing {
                Shadowing::Redeclares if !is_conditional => {}
                Shadowing::Refused => self.report_capture(span),
                Shadowing::Plain if is_conditional && self.function.is_none() => self.report_capture(span),
                _ => self.variables[local as usize].unread = Some(span),
            }
        }
    }

    /// At a call: reports a `let` that hides an input, since the function could be meant to see the new variable.
    pub(super) fn check_hidden_input(&mut self) {
        let Some(span) = self.hidden_from_functions.take() else { return };
        let name = self.text(span);
        let message =
            format!("this `let` makes a new variable, but functions go on using the input `{name}`");
        self.report_let(message, span, "choose another name, and pass it to the functions that need it");
    }

    /// Reports each `let` that has taken the name of a mutable input for a variable that nothing reads.
    pub(super) fn check_unread(&mut self) {
        let unread: Vec<Span> = self.variables.iter().filter_map(|it| it.unread).take(MOST_ERRORS).collect();
        for span in unread {
            self.report_capture(span);
        }
    }

    fn report_capture(&mut self, span: Span) {
        let name = self.text(span);
        let message = format!("this `let` makes a new variable, and leaves the input `{name}` as it is");
        let hint = format!(
            "to assign to the input, write `{name} = …` without `let`; for a variable, choose another name"
        );
        self.report_let(message, span, &hint);
    }

    /// Gives the `let` at `span` only its first error.
    fn report_let(&mut self, message: String, span: Span, hint: &str) {
        if self.body.diagnostics.iter().all(|it| (it.code, it.span) != (Code::Captured, Some(span))) {
            self.report(Code::Captured, message, span, hint);
        }
    }
}
