//! Variables: their `let`s, assignments and reads, and what each can hold.
//!
//! A variable's nature is that of all its values, which a read in a loop needs before the walk has seen them. So a
//! body is walked again, with what the last walk learnt, until a walk learns nothing.

use super::names::Access;
use super::nature::Integer;
use super::*;
use crate::front::wist::rows::Bounds;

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
    /// How many walks have changed `carried`.
    growths: u8,
}

/// Where a variable has its type from.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Typing {
    /// The text names it, or the compiler has made the variable.
    #[default]
    Declared,
    Inferred,
}

/// A variable, as far as this walk has come.
#[derive(Default)]
pub(super) struct Variable {
    learnt: Learnt,
    /// Of its values so far.
    current: Option<Nature>,
    /// What its reads were told that it is.
    assumed: Option<Nature>,
    typing: Typing,
    /// A `let` that took a mutable input's name, and is an error unless the variable is read.
    pub unread: Option<Span>,
    /// The node that made it.
    origin: usize,
}

/// That of a value which may be either. `None` stands for no value yet.
fn either(a: Option<Nature>, b: Option<Nature>) -> Option<Nature> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a.or(b)),
        _ => a.or(b),
    }
}

impl Variable {
    fn is_inferred(&self) -> bool {
        self.typing == Typing::Inferred
    }

    /// Adds what this walk has seen to what was known `before`. Tells whether the walk's assumptions have held.
    fn settle(&mut self, before: Learnt) -> bool {
        let mut has_grown = false;
        if let Some(carried @ Nature::Integer(_)) = self.learnt.carried
            && before.carried != Some(carried)
        {
            has_grown = true;
            self.learnt.growths = self.learnt.growths.saturating_add(1);
            if let Some(outgrown) = before.carried
                && self.learnt.growths > MOST_GROWTHS
            {
                self.learnt.carried = Some(carried.widened(outgrown));
            }
        }
        let all = either(self.current, self.learnt.carried).map(|nature| self.counted(nature));
        self.learnt.overall = either(before.overall, all);
        // Of an integer, only the type that holds it matters here, and not its bounds.
        let class = |nature: Nature| (nature.integer().is_none().then_some(nature), nature.held());
        !has_grown
            && self.learnt.overall.map(class) == self.assumed.map(class)
            && self.learnt.reach == before.reach
    }

    /// `nature`, after any number of steps as a counter.
    fn counted(&self, nature: Nature) -> Nature {
        let Nature::Integer(integer) = nature else { return nature };
        let (low, high) = integer.plus(self.learnt.reach.0, self.learnt.reach.1);
        Nature::Integer(Integer { low, high, ..integer })
    }
}

impl<'a> Checker<'a, '_> {
    /// Adds a variable, whose first value has the nature `first`. Under `Numbers`, an inferred number gets the type
    /// that holds all its values.
    pub(super) fn add_local(
        &mut self,
        name: &'a str,
        kind: Kind<'a>,
        first: Option<Nature>,
        typing: Typing,
    ) -> u32 {
        let local = self.body.locals.len();
        let learnt = self.earlier.get(local).copied().unwrap_or_default();
        let first = if self.is_tolerant(local as u32) { Some(Nature::Other) } else { first };
        let assumed = either(learnt.overall, first)
            .map(|nature| if self.is_last_walk { nature.as_float() } else { nature });
        let is_inferred = kind == Kind::F64 && typing == Typing::Inferred && !self.is_typed;
        let held = assumed.filter(|_| is_inferred).map_or(kind, |nature| Kind::Plain(nature.held()));
        self.variables.push(Variable { learnt, assumed, typing, origin: self.at, ..Variable::default() });
        self.body.locals.push(Local { name, kind: held });
        self.body.scope.declare(name, local as u32);
        self.by_type.insert((name, kind, self.lambda()), local as u32);
        local as u32
    }

    /// Adds a variable that no `let` can mean again, and that no name means yet.
    pub(super) fn add_temporary(&mut self, kind: Kind<'a>) -> u32 {
        self.variables.push(Variable { origin: self.at, ..Variable::default() });
        self.body.locals.push(Local { name: "", kind });
        self.body.locals.len() as u32 - 1
    }

    fn place(&self, local: u32) -> Place {
        Place::Variable { function: self.function.map(|it| it.index), local }
    }

    fn is_tolerant(&self, local: u32) -> bool {
        self.globals.tolerant.contains(&self.place(local))
    }

    /// Notes the variables that might be better held as floats. One that the host keeps is left out, since a later
    /// entry may need its digits.
    pub(super) fn note_large_variables(&mut self) {
        if self.is_typed || self.function.is_none() && self.globals.environment.keeps_variables {
            return;
        }
        for (local, variable) in (0..).zip(&self.variables).filter(|(_, it)| it.is_inferred()) {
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
        let before = self.body.scope.get(name).copied();
        let (typing, nature) = match annotation {
            Some(_) => (Typing::Declared, Some(Nature::of(kind.plain()))),
            None => (Typing::Inferred, value.known_nature()),
        };
        let nature = nature.filter(|_| kind != Kind::DEC);
        let local = match self.by_type.get(&(name, kind, self.lambda())).copied() {
            Some(local) => local,
            None => self.add_local(name, kind, nature, typing),
        };
        self.body.scope.declare(name, local);
        self.check_can_be_kept(span, kind);
        self.check_capture(span, value, local, before);
        self.note(local, nature);
        self.means(Meaning::Local(local));
        self.store(span, value, self.body.locals[local as usize].kind);
    }

    /// Refuses a list or record in a variable that the host keeps. Later entries would lack it, or silently see an
    /// older variable of that name.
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
        let (value, kind) = (self.pop(), self.resolve(span, Access::Assign));
        if let Meaning::Local(local) = self.body.actions[self.at].meaning {
            if value.kind == Kind::DEC && kind.rank().is_some() && self.becomes_decimal(local, value) {
                // The rest of this walk then finds what else follows from that.
                self.body.locals[local as usize].kind = Kind::DEC;
                return self.yields(Kind::Nothing, cover(span, value.span));
            }
            match self.counter_step(local, value) {
                Some((down, up)) => {
                    let (lowest, highest) = &mut self.variables[local as usize].learnt.reach;
                    *lowest = (*lowest).min(down.signum() * COUNTER_REACH);
                    *highest = (*highest).max(up.signum() * COUNTER_REACH);
                }
                None => self.note(local, value.known_nature()),
            }
        }
        self.store(span, value, kind);
    }

    /// Whether the next walk will make a decimal of this variable, which is given one.
    fn becomes_decimal(&mut self, local: u32, value: Value<'a>) -> bool {
        let Variable { typing, origin, assumed, .. } = self.variables[local as usize];
        let stays_float =
            self.plain_literal(value).is_some() && assumed.is_some_and(|it| it.integer().is_none());
        typing == Typing::Inferred && !self.is_typed && !stays_float && self.readings.ask(origin)
    }

    /// Whether the value in hand goes to a variable of an earlier entry that held only integers, and needs another
    /// type than that has. The assignment then declares the variable anew.
    fn retypes_kept(&self, name: &str) -> bool {
        if self.function.is_some() || self.control.is_conditional() || self.body.scope.contains(name) {
            return false;
        }
        let (Some(&index), Some(value)) = (self.globals.inputs.get(name), self.stack.last()) else {
            return false;
        };
        let input = &self.globals.environment.inputs[index as usize];
        let is_held_otherwise = || {
            value.kind.rank().is_some()
                && value.nature.held() != input.ty.air()
                && !value.nature.integer().is_some_and(Integer::is_small)
        };
        input.was_integer && (value.kind == Kind::DEC || is_held_otherwise())
    }

    /// Ends a `let` or an assignment to the name at `span`.
    fn store(&mut self, span: Span, value: Value<'a>, kind: Kind<'a>) {
        let (name, reported) = (self.text(span), self.body.diagnostics.len());
        let local =
            if let Meaning::Local(local) = self.body.actions[self.at].meaning { Some(local) } else { None };
        if local.is_some_and(|local| self.is_tolerant(local)) {
            self.round(value, Type::F64);
        } else {
            self.coerce(value, kind, || format!("the value for `{name}`"));
        }
        if let Some(place) = local.map(|local| self.place(local)) {
            self.body.uses.deliver(value.node, Some(place));
        }
        if let (Some(local), Some(error)) = (local, self.body.diagnostics.get_mut(reported))
            && self.variables[local as usize].is_inferred()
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
        let (node, [own, step]) = self.last_operands?;
        let step = step.nature.integer()?;
        let is_own = own.nature.integer().is_some()
            && matches!(self.body.actions[own.node].meaning, Meaning::Local(read) if read == local);
        let is_small = step.size() <= COUNTER_STEP && step.quotient.is_none();
        if node != value.node || !self.control.can_repeat() || !is_own || !is_small {
            return None;
        }
        match operator.integers? {
            Bounds::Sum => Some((step.low, step.high)),
            Bounds::Difference => Some((-step.high, -step.low)),
            _ => None,
        }
    }

    pub(super) fn read(&mut self, span: Span) {
        let kind = self.resolve(span, Access::Read);
        let nature = match self.body.actions[self.at].meaning {
            Meaning::Local(local) => {
                self.variables[local as usize].unread = None;
                let nature = kind.rank().and_then(|_| self.nature_of(&self.variables[local as usize]));
                if let Some(Nature::Integer(_)) = nature {
                    self.body.uses.read(self.at, self.place(local));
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
        match variable.assumed.filter(|_| variable.is_inferred())? {
            Nature::Integer(_) if !self.is_last_walk => {
                let carried = variable.learnt.carried.filter(|_| self.control.can_repeat());
                either(variable.current, carried).map(|nature| variable.counted(nature))
            }
            Nature::Integer(_) => None,
            float => Some(float),
        }
    }

    /// Ends the walk. If it has assumed too little of some variable, gives what is now known about each.
    pub(super) fn unsettled_variables(&mut self) -> Option<Vec<Learnt>> {
        let mut is_settled = true;
        for (index, variable) in self.variables.iter_mut().enumerate().filter(|(_, it)| it.is_inferred()) {
            is_settled &= variable.settle(self.earlier.get(index).copied().unwrap_or_default());
        }
        (!is_settled && !self.is_last_walk).then(|| self.variables.iter().map(|it| it.learnt).collect())
    }

    /// If the host keeps variables, whether each has its type from the integers that it holds.
    pub(super) fn integer_variables(&self) -> Vec<bool> {
        if !self.globals.environment.keeps_variables {
            return Vec::new();
        }
        let is_integer = |it: &Variable| it.is_inferred() && matches!(it.assumed, Some(Nature::Integer(_)));
        self.variables.iter().map(|it| !self.is_typed && is_integer(it)).collect()
    }
}
