//! Branches, loops, jumps and returns.

use std::collections::hash_map::Entry;

use super::lists::Pass;
use super::*;

/// The constructs that are open, and the jumps that have been seen.
#[derive(Default)]
pub(super) struct Control<'a> {
    /// The first branch of each open `if`, and the left operand of each open `and` and `or`.
    pub waiting: Vec<Value<'a>>,
    heads: Vec<Head<'a>>,
    loops: Vec<Loop<'a>>,
    returns: Vec<Value<'a>>,
    labels: FxHashMap<&'a str, Label>,
    gotos: Vec<Span>,
    /// How many `if`s, `and`s and `or`s are open past their condition.
    pub branches: usize,
    /// The names in the conditions and steps of the loops whose body is open.
    pub steering: FxHashMap<&'a str, Steering>,
    pub passes: Vec<Pass>,
    /// The left operand of each open `in`, and its local.
    pub held: Vec<(Value<'a>, u32)>,
    /// The left operand of each open `??`, and the index of its [`Data::Present`].
    pub fallbacks: Vec<(Value<'a>, usize)>,
}

#[derive(Clone, Copy)]
struct Label {
    number: u32,
    is_placed: bool,
}

/// A loop whose body has not begun.
#[derive(Default)]
struct Head<'a> {
    /// Whether its condition is `true`; `None` until that has ended.
    is_endless: Option<bool>,
    /// The names in it, and whether each stands in the step.
    names: Vec<(&'a str, bool)>,
}

/// A name that the condition or step of an open loop mentions.
#[derive(Default)]
pub(super) struct Steering {
    /// How often the heads of the open loops mention the name.
    mentions: usize,
    pub has_step: bool,
    /// Where the last mention of the name ends.
    pub last_read: u32,
}

impl<'a> Control<'a> {
    /// Whether the text in hand can run again, by a loop or a jump.
    pub fn can_repeat(&self) -> bool {
        !(self.heads.is_empty() && self.loops.is_empty() && self.labels.is_empty() && self.passes.is_empty())
    }

    pub fn is_conditional(&self) -> bool {
        self.branches > 0 || !self.loops.is_empty() || !self.passes.is_empty()
    }

    pub fn mention(&mut self, name: &'a str, span: Span) {
        if let Some(head) = self.heads.last_mut() {
            head.names.push((name, head.is_endless.is_some()));
        }
        if let Some(steering) = self.steering.get_mut(name) {
            steering.last_read = span.end;
        }
    }
}

struct Loop<'a> {
    head: Head<'a>,
    /// The operands that wait outside it.
    depth: usize,
    can_end: bool,
}

const LOOP_HINT: &str = "a loop gives no value; assign this to a variable";

impl<'a> Checker<'a, '_> {
    /// Takes the condition in hand, on which the part that follows depends.
    pub(super) fn open_branch(&mut self) -> Value<'a> {
        let condition = self.pop();
        self.condition(condition);
        self.control.branches += 1;
        condition
    }

    pub(super) fn open_loop(&mut self) {
        self.control.heads.push(Head::default());
    }

    pub(super) fn end_loop_condition(&mut self) {
        let condition = self.pop();
        self.condition(condition);
        let is_endless = matches!(self.nodes[condition.node].syntax, Syntax::Bool(true));
        self.means(if is_endless { Meaning::Endless } else { Meaning::Plain });
        self.control.heads.last_mut().expect("`Loop` comes first").is_endless = Some(is_endless);
    }

    pub(super) fn open_loop_body(&mut self) {
        let step = self.pop();
        self.discard(step, LOOP_HINT);
        let head = self.control.heads.pop().expect("`Loop` comes first");
        for &(name, is_in_step) in &head.names {
            let steering = self.control.steering.entry(name).or_default();
            steering.mentions += 1;
            steering.has_step |= is_in_step;
        }
        let can_end = head.is_endless == Some(false);
        self.control.loops.push(Loop { head, depth: self.stack.len(), can_end });
    }

    pub(super) fn end_loop(&mut self, span: Span) {
        let Loop { head, can_end, .. } = self.control.loops.pop().expect("`LoopBody` comes first");
        for (name, _) in head.names {
            if let Entry::Occupied(mut steering) = self.control.steering.entry(name) {
                steering.get_mut().mentions -= 1;
                if steering.get().mentions == 0 {
                    steering.remove();
                }
            }
        }
        let body = self.pop();
        self.discard(body, LOOP_HINT);
        self.yields(if can_end { Kind::Nothing } else { Kind::Never }, cover(span, body.span));
    }

    pub(super) fn end_if(&mut self, has_else: bool, span: Span) {
        let (second, first) = (self.pop(), self.control.waiting.pop().expect("`Else` comes before `EndIf`"));
        self.control.branches -= 1;
        let (kind, nature) = if has_else {
            self.join([first, second], "branches")
        } else if first.kind.air().is_some() && !first.is_effect {
            let hint = "add an `else`, or join it to the next `if` with `elif`";
            let message = "an `if` without `else` has no value, so this one is lost";
            self.report(Code::Discarded, message, first.span, hint);
            Default::default()
        } else {
            self.discard(first, "");
            (Kind::Nothing, Nature::Other)
        };
        let is_effect = [first, second].iter().all(|branch| branch.is_effect || branch.kind == Kind::Never);
        self.stack.push(Value { kind, nature, span, node: self.at, is_effect });
    }

    /// The type and nature of the node in hand, which gives one of two values. `what` names them.
    pub(super) fn join(&mut self, mut values: [Value<'a>; 2], what: &str) -> (Kind<'a>, Nature) {
        self.adapt_literals(&mut values);
        let (kind, nature) = self.meet(&values, what);
        for value in values {
            if value.kind.is_number() && kind.is_number() {
                self.readings.link(value.node, self.at);
                self.coerce(value, kind, String::new);
            } else if value.kind.is_list() && kind.is_list() {
                self.coerce(value, kind, || "this list".to_owned());
            }
        }
        if kind == Kind::F64 && nature.integer().is_some() {
            self.body.uses.pass_on(self.at, values.iter().map(|value| value.node));
        }
        (kind, nature.within(kind.plain()))
    }

    pub(super) fn leave_loop(&mut self, syntax: Syntax, span: Span) {
        if let Some(innermost) = self.control.loops.last_mut() {
            innermost.can_end |= matches!(syntax, Syntax::Break);
            let abandons = (self.stack.len() - innermost.depth) as u32;
            self.means(Meaning::Jump { label: 0, abandons });
        } else {
            let message = format!("`{}` stands outside a loop's body", self.text(span));
            self.report(Code::OutOfPlace, message, span, "it belongs in the body of a `while` or `for`");
        }
        self.yields(Kind::Never, span);
    }

    pub(super) fn leave_function(&mut self, span: Span) {
        let value = self.pop();
        if self.function.is_some() {
            self.control.returns.push(value);
        } else {
            let hint = "a program yields its last value";
            self.report(Code::OutOfPlace, "`return` stands outside a function", span, hint);
        }
        self.yields(Kind::Never, cover(span, value.span));
    }

    fn label(&mut self, span: Span) -> &mut Label {
        let name = self.text(span);
        self.control.labels.entry(name).or_insert_with(|| {
            self.body.labels.push(&name["@".len()..]);
            Label { number: self.body.labels.len() as u32 - 1, is_placed: false }
        })
    }

    pub(super) fn goto(&mut self, span: Span) {
        let label = self.label(span).number;
        self.control.gotos.push(span);
        self.means(Meaning::Jump { label, abandons: self.stack.len() as u32 });
        self.yields(Kind::Never, span);
    }

    pub(super) fn place_label(&mut self, span: Span) {
        let entry = self.label(span);
        let (label, was_placed) = (entry.number, std::mem::replace(&mut entry.is_placed, true));
        if was_placed {
            let message = format!("the label `{}` is placed twice", self.text(span));
            self.report(Code::DuplicateName, message, span, RENAME);
        } else if !(self.stack.is_empty() && self.control.passes.is_empty() && self.control.held.is_empty()) {
            let hint = "a jump to it would skip the operands before it; move it to a statement of its own";
            self.report(Code::OutOfPlace, "a label cannot stand inside an operand", span, hint);
        }
        self.means(Meaning::Jump { label, abandons: 0 });
        self.yields(Kind::Nothing, span);
    }

    fn infer_result(&mut self, exits: &[Value<'a>]) -> (Kind<'a>, Nature) {
        let (kind, mut nature) = self.meet(exits, "ways out of this function");
        if kind.rank().is_none() {
            return (kind, nature);
        }
        // Only a function in a cycle has a result already, and that could grow for ever.
        if let Some(known) = self.function.filter(|function| function.result.rank().is_some()) {
            nature = known.nature.or(nature).widened(known.nature);
        }
        (if self.is_typed { kind } else { Kind::Plain(nature.held()) }, nature)
    }

    /// Reports the jumps to labels that the body does not place.
    pub(super) fn check_gotos(&mut self) {
        for span in std::mem::take(&mut self.control.gotos) {
            let (name, labels) = (self.text(span), &self.control.labels);
            if !labels[name].is_placed && !self.is_full() {
                let placed = labels.iter().filter(|(_, label)| label.is_placed).map(|(&name, _)| name);
                let hint = did_you_mean(name, placed)
                    .unwrap_or(format!("place it with `{name}:`, in the same function"));
                self.report(Code::UnknownName, format!("unknown label `{name}`"), span, hint);
            }
        }
    }

    /// Finds the type of the body's result, and converts its last value and those of its `return`s to that.
    pub(super) fn check_result(&mut self) {
        let mut exits = std::mem::take(&mut self.stack);
        exits.append(&mut self.control.returns);
        exits.retain(|exit| exit.kind != Kind::Never);
        let declared = match self.function {
            Some(function) => function.declared,
            None => self.globals.environment.result.map(Kind::from),
        };
        let place = self.function.filter(|_| declared.is_none() && !self.is_typed);
        let place = place.map(|function| Place::ResultOf(function.index));
        if place.is_some_and(|place| self.globals.tolerant.contains(&place)) {
            (self.body.result, self.body.nature) = (Kind::F64, Nature::Other);
            for exit in exits {
                self.round(exit, Type::F64);
            }
            return;
        }
        (self.body.result, self.body.nature) = match declared {
            Some(kind) => (kind, Nature::of(kind.air())),
            None => self.infer_result(&exits),
        };
        if let Some(place) = place {
            self.body.uses.holds(place, self.body.nature);
            for exit in &exits {
                self.body.uses.deliver(exit.node, Some(place));
            }
        }
        match self.body.result {
            Kind::Never | Kind::Nothing => self.body.result = Kind::Nothing,
            Kind::Unknown => {}
            result if self.function.is_none() && result.value_type().is_none() => {
                for exit in exits {
                    self.refuse_result(exit);
                }
            }
            result => {
                for exit in exits {
                    self.coerce(exit, result, || "the result".to_owned());
                }
            }
        }
    }
}
