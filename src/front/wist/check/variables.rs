//! Variables: what a name means, which `let` may take it, and what each variable can hold.
//!
//! A variable's nature is that of all its values, which a read in a loop needs before the walk has seen them. So a
//! body is walked again, with what the last walk learnt, until a walk learns nothing.

use super::body::{Checker, Value};
use super::nature::Integer;
use super::*;
use crate::front::wist::ast::cover;
use crate::front::wist::lexer::look_alike;
use crate::front::wist::rows::{Bounds, BuiltIn};
use crate::front::wist::{NO_NULL, Shadowing, looks_like_dot_net};

/// A variable that a loop moves by at most this much at a time is a counter.
const COUNTER_STEP: i128 = 100;
/// How far a counter is taken to get, which needs more than 10^13 steps.
const COUNTER_REACH: i128 = 1 << 50;
/// How often a loop may raise a variable's bounds before it is taken to have none.
const MOST_GROWTHS: u8 = 2;

/// What the walks have learnt about a variable.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Learnt {
    /// Of all its values.
    overall: Option<Nature>,
    /// Of the values that a loop can bring back to earlier text.
    carried: Option<Nature>,
    /// How far down and up it moves as a counter.
    reach: (i128, i128),
    growths: u8,
}

/// A variable, as far as this walk has come.
pub(super) struct Variable {
    learnt: Learnt,
    /// Of its values so far.
    current: Option<Nature>,
    /// What its reads were told that it is.
    assumed: Option<Nature>,
    /// Whether the text names its type.
    is_declared: bool,
    /// A `let` that took a mutable input's name, and is an error unless the variable is read.
    unread: Option<Span>,
    /// The node that made it.
    origin: usize,
}

fn either(a: Option<Nature>, b: Option<Nature>) -> Option<Nature> {
    a.into_iter().chain(b).reduce(Nature::or)
}

impl Variable {
    /// `nature`, after any number of steps as a counter.
    fn counted(&self, nature: Nature) -> Nature {
        let Nature::Integer(integer) = nature else { return nature };
        let (low, high) = integer.plus(self.learnt.reach.0, self.learnt.reach.1);
        Nature::Integer(Integer { low, high, ..integer })
    }
}

impl<'a> Checker<'a, '_> {
    /// Adds a variable. Under `Numbers`, one of f64 that is not declared so has the type that holds its values.
    pub(super) fn add_local(
        &mut self,
        name: &'a str,
        kind: Kind<'a>,
        first: Option<Nature>,
        is_declared: bool,
    ) -> u32 {
        let local = self.body.locals.len();
        let learnt = self.earlier.get(local).copied().unwrap_or_default();
        let first = if self.is_tolerant(local as u32) { Some(Nature::Other) } else { first };
        let assumed = either(learnt.overall, first)
            .map(|nature| if self.is_last_walk { nature.as_float() } else { nature });
        let is_inferred = kind == Kind::F64 && !is_declared && !self.is_typed;
        let held = assumed.filter(|_| is_inferred).map_or(kind, |nature| Kind::Plain(nature.held()));
        self.variables.push(Variable {
            learnt,
            current: None,
            assumed,
            is_declared,
            unread: None,
            origin: self.at,
        });
        self.body.locals.push((name, held));
        self.name(name, local as u32);
        self.by_type.insert((name, kind, self.lambda()), local as u32);
        local as u32
    }

    /// Adds a variable that no `let` can mean again, and that no name means yet.
    pub(super) fn add_temporary(&mut self, kind: Kind<'a>) -> u32 {
        let (learnt, current, assumed, unread) = Default::default();
        self.variables.push(Variable {
            learnt,
            current,
            assumed,
            is_declared: true,
            unread,
            origin: self.at,
        });
        self.body.locals.push(("", kind));
        self.body.locals.len() as u32 - 1
    }

    fn place(&self, local: u32) -> Place {
        Place::Variable { function: self.function.map(|it| it.index), local }
    }

    fn is_tolerant(&self, local: u32) -> bool {
        self.globals.tolerant.contains(&self.place(local))
    }

    /// A variable that the host keeps is left out, since a later entry may need its digits.
    pub(super) fn note_large_variables(&mut self) {
        if self.is_typed || self.function.is_none() && self.globals.environment.keeps_variables {
            return;
        }
        for (local, variable) in (0..).zip(&self.variables).filter(|(_, it)| !it.is_declared) {
            let place = self.place(local);
            self.body.uses.holds(place, variable.assumed.unwrap_or_default());
        }
    }

    pub(super) fn declare(&mut self, span: Span, annotation: Option<Span>) {
        let (name, value) = (self.text(span), self.pop());
        let value = self.needs_operand(value);
        let kind = match annotation {
            Some(ty) => self.globals.annotation(ty, &mut self.body.diagnostics),
            None if value.kind.is_number() && self.readings.is_decimal(self.at) => Kind::DEC,
            None if value.kind.rank().is_some() && !self.is_typed => Kind::F64,
            None => value.kind,
        };
        let (before, is_declared) = (self.body.scope.get(name).copied(), annotation.is_some());
        let nature = if is_declared { Some(Nature::of(kind.plain())) } else { value.known_nature() };
        let nature = nature.filter(|_| kind != Kind::DEC);
        let local = match self.by_type.get(&(name, kind, self.lambda())).copied() {
            Some(local) => local,
            None => self.add_local(name, kind, nature, is_declared),
        };
        self.name(name, local);
        self.check_can_be_kept(span, kind);
        self.check_capture(span, value, local, before);
        self.note(local, nature);
        self.means(Meaning::Local(local));
        self.store(span, value, self.body.locals[local as usize].1);
    }

    /// Refuses a variable that a later entry would miss, and so take an earlier one for.
    fn check_can_be_kept(&mut self, name: Span, kind: Kind<'a>) {
        let is_kept =
            self.globals.environment.keeps_variables && self.function.is_none() && self.lambda().is_none();
        if is_kept && matches!(kind, Kind::Written(_) | Kind::List(_) | Kind::Record(_)) {
            let message = format!("`{}` is {kind}, which cannot be kept for later entries", self.text(name));
            self.report(Code::TypeMismatch, message, name, "write it where it is used");
        }
    }

    pub(super) fn assign(&mut self, span: Span) {
        if self.retypes_kept(self.text(span)) {
            return self.declare(span, None);
        }
        let (value, kind) = (self.pop(), self.resolve(span, true));
        if let Meaning::Local(local) = self.body.meanings[self.at].0 {
            if value.kind == Kind::DEC && kind.rank().is_some() && self.becomes_decimal(local, value) {
                // The rest of this walk then finds what else follows from that.
                self.body.locals[local as usize].1 = Kind::DEC;
                return self.yields(Kind::Nothing, cover(span, value.span));
            }
            match self.counter_step(local, value) {
                Some((down, up)) => {
                    let reach = &mut self.variables[local as usize].learnt.reach;
                    *reach = (
                        reach.0.min(down.signum() * COUNTER_REACH),
                        reach.1.max(up.signum() * COUNTER_REACH),
                    );
                }
                None => self.note(local, value.known_nature()),
            }
        }
        self.store(span, value, kind);
    }

    /// Whether the next walk will make a decimal of this variable, which is given one.
    fn becomes_decimal(&mut self, local: u32, value: Value<'a>) -> bool {
        let Variable { is_declared, origin, assumed, .. } = self.variables[local as usize];
        let stays_float =
            self.plain_literal(value).is_some() && assumed.is_some_and(|it| it.integer().is_none());
        !is_declared && !self.is_typed && !stays_float && self.readings.ask(origin)
    }

    /// Whether the value in hand is for a kept variable whose type was inferred from fewer values, and does not hold it.
    fn retypes_kept(&self, name: &str) -> bool {
        let is_plain =
            self.function.is_none() && !self.control.is_conditional() && !self.body.scope.contains_key(name);
        let input =
            self.globals.inputs.get(name).map(|&index| &self.globals.environment.inputs[index as usize]);
        let (Some(input), Some(value)) = (input.filter(|it| is_plain && it.was_integer), self.stack.last())
        else {
            return false;
        };
        value.kind == Kind::DEC
            || value.kind.rank().is_some()
                && value.nature.held() != input.ty.air()
                && !value.nature.integer().is_some_and(Integer::is_small)
    }

    /// Ends a `let` or an assignment to the name at `span`.
    fn store(&mut self, span: Span, value: Value<'a>, kind: Kind<'a>) {
        let (name, reported) = (self.text(span), self.body.diagnostics.len());
        let local =
            if let Meaning::Local(local) = self.body.meanings[self.at].0 { Some(local) } else { None };
        if local.is_some_and(|local| self.is_tolerant(local)) {
            self.round(value, Type::F64);
        } else {
            self.coerce(value, kind, || format!("the value for `{name}`"));
        }
        if let Some(place) = local.map(|local| self.place(local)) {
            self.body.uses.deliver(value.node, Some(place));
        }
        if let (Some(local), Some(error)) = (local, self.body.diagnostics.get_mut(reported))
            && !self.variables[local as usize].is_declared
            && kind.rank().is_some_and(|own| value.kind.rank() > Some(own))
        {
            let wider = value.kind;
            let or_literal = if wider == Kind::F64 { ", or start it with `0.0` rather than `0`" } else { "" };
            error.hint = Some(format!(
                "`{name}` has the type of its first value; write `let {name}: {wider} = …`{or_literal}"
            ));
        }
        self.yields(Kind::Nothing, cover(span, value.span));
    }

    /// Notes that a variable can hold a value of this nature.
    fn note(&mut self, local: u32, nature: Option<Nature>) {
        let nature = if self.is_tolerant(local) { Some(Nature::Other) } else { nature };
        let (can_repeat, variable) = (self.control.can_repeat(), &mut self.variables[local as usize]);
        variable.current = either(variable.current, nature);
        if can_repeat {
            variable.learnt.carried = either(variable.learnt.carried, variable.current);
        }
    }

    /// The bounds of what `value` adds to the variable, if it is a small step in a loop.
    fn counter_step(&self, local: u32, value: Value<'a>) -> Option<(i128, i128)> {
        let Syntax::Operator(operator) = self.nodes[value.node].syntax else { return None };
        let (_, [own, step]) =
            self.last_operands.filter(|last| last.0 == value.node && self.control.can_repeat())?;
        let is_own = own.nature.integer().is_some()
            && matches!(self.body.meanings[own.node].0, Meaning::Local(read) if read == local);
        let step = step
            .nature
            .integer()
            .filter(|step| is_own && step.size() <= COUNTER_STEP && step.quotient.is_none())?;
        match operator.integers? {
            Bounds::Sum => Some((step.low, step.high)),
            Bounds::Difference => Some((-step.high, -step.low)),
            _ => None,
        }
    }

    pub(super) fn read(&mut self, span: Span) {
        let kind = self.resolve(span, false);
        let nature = match self.body.meanings[self.at].0 {
            Meaning::Local(local) if kind.rank().is_none() => {
                self.variables[local as usize].unread = None;
                None
            }
            Meaning::Local(local) => {
                self.variables[local as usize].unread = None;
                let (place, nature) = (self.place(local), self.nature_of(&self.variables[local as usize]));
                if let Some(Nature::Integer(_)) = nature {
                    self.body.uses.read(self.at, place);
                }
                nature
            }
            Meaning::Input(index)
                if kind == Kind::F64 && self.globals.environment.inputs[index as usize].was_integer =>
            {
                Some(Nature::Integer(Integer::DOUBTFUL))
            }
            _ => None,
        };
        self.yields_number(kind, nature.unwrap_or(Nature::of(kind.plain())), span);
    }

    /// `None` if only its type is known.
    fn nature_of(&self, variable: &Variable) -> Option<Nature> {
        match variable.assumed.filter(|_| !variable.is_declared)? {
            Nature::Integer(_) if !self.is_last_walk => {
                let carried = variable.learnt.carried.filter(|_| self.control.can_repeat());
                either(variable.current, carried).map(|nature| variable.counted(nature))
            }
            Nature::Integer(_) => None,
            float => Some(float),
        }
    }

    /// Ends the walk. Gives what is known about each variable, if the walk went by something less.
    pub(super) fn news(&mut self) -> Option<Vec<Learnt>> {
        let mut is_settled = true;
        for (index, variable) in self.variables.iter_mut().enumerate().filter(|(_, it)| !it.is_declared) {
            let (before, learnt) =
                (self.earlier.get(index).copied().unwrap_or_default(), &mut variable.learnt);
            if let Some(carried) =
                learnt.carried.filter(|it| it.integer().is_some() && before.carried != Some(*it))
            {
                learnt.growths = learnt.growths.saturating_add(1);
                let outgrown = before.carried.filter(|_| learnt.growths > MOST_GROWTHS);
                learnt.carried = Some(outgrown.map_or(carried, |before| carried.widened(before)));
                is_settled = false;
            }
            let all =
                either(variable.current, variable.learnt.carried).map(|nature| variable.counted(nature));
            variable.learnt.overall = either(before.overall, all);
            let class = |nature: Nature| (nature.integer().is_none().then_some(nature), nature.held());
            is_settled &= variable.learnt.overall.map(class) == variable.assumed.map(class);
            is_settled &= variable.learnt.reach == before.reach;
        }
        (!is_settled && !self.is_last_walk).then(|| self.variables.iter().map(|it| it.learnt).collect())
    }

    /// If the host keeps variables, whether each has its type from the integers that it holds.
    pub(super) fn integer_variables(&self) -> Vec<bool> {
        let variables = self.variables.iter().filter(|_| self.globals.environment.keeps_variables);
        variables
            .map(|it| !self.is_typed && !it.is_declared && matches!(it.assumed, Some(Nature::Integer(_))))
            .collect()
    }

    /// Reports a `let` that could be meant as an assignment, or that disturbs a loop. It makes the name mean `local`.
    fn check_capture(&mut self, span: Span, value: Value<'a>, local: u32, before: Option<u32>) {
        let (name, environment) = (self.text(span), self.globals.environment);
        let hint = || {
            format!(
                "for a variable of its own, choose another name; to assign, write `{name} = …` without `let`"
            )
        };
        let is_mutable = |&index: &u32| environment.inputs[index as usize].mutable;
        if self.globals.inputs.get(name).is_some_and(|it| self.globals.inputs_of_functions.contains(it)) {
            self.hidden_from_functions.get_or_insert(span);
        }
        if let Some(steering) = self.control.steering.get(name) {
            // In `while i < 3 (let i = i + 1)`, the `let` can only be meant as the step.
            let is_update =
                before == Some(local) && steering.last_read > value.span.start && !steering.has_step;
            if !is_update {
                self.report(
                    Code::Captured,
                    format!("`{name}` steers a loop around this `let`"),
                    span,
                    hint(),
                );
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

    /// Reports a `let` that the function which is called here could be meant to see.
    pub(super) fn check_hidden_input(&mut self) {
        let Some(span) = self.hidden_from_functions.take() else { return };
        let name = self.text(span);
        let message =
            format!("this `let` makes a new variable, but functions go on using the input `{name}`");
        self.report_let(message, span, "choose another name, and pass it to the functions that need it");
    }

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

    /// Resolves the name at `span`, and gives its type.
    fn resolve(&mut self, span: Span, is_assigned: bool) -> Kind<'a> {
        let name = self.text(span);
        self.control.mention(name, span);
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
            _ if globals.text[span.end as usize..].starts_with('.')
                && near.is_none()
                && looks_like_dot_net(name) =>
            {
                (Code::DotNet, NO_DOT_NET.to_owned())
            }
            _ if name == "null" && !is_assigned => (Code::UnknownName, NO_NULL.to_owned()),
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
