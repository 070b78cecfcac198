//! Recognizes a counted loop: one path of blocks, whose every exit compares a counter with a limit. Finds how each of its
//! values moves from round to round.

use rustc_hash::FxHashMap;

use super::path::{self, Exit, Item};
use crate::air::BlockId;
use crate::base::{Flow, Loop};
use crate::catalog::{Access, Intrinsic, Orders, Regions, Relation, Role, Type};
use crate::ssa::{Function, Value};

/// Each store is tested against other accesses before the loop, and this bounds the pairs.
const MOST_PAIRS: usize = 24;
/// No step or factor is larger, so that no sum or product of them comes near wrapping.
pub(super) const MOST_DISTANCE: i64 = 1 << 20;
/// The same for the offset of a [`Form`].
const MOST_OFFSET: u64 = 1 << 32;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Motion {
    /// It is the same in every round.
    Still,
    /// Each round adds this to it.
    Steps(i64),
    Varies,
}

/// A value that is still or steps, as the sum of a core and a constant. Two with the same core lie a known distance apart.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Form {
    pub core: Core,
    pub offset: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Core {
    Zero,
    Value(Value),
    /// An operation on two other cores, by its number in `Counted::cores`.
    Derived(usize),
}

/// A parameter of the header.
#[derive(Clone, Copy)]
pub(super) struct Variable {
    pub param: Value,
    pub start: Value,
    pub next: Value,
}

/// A load or store.
#[derive(Clone, Copy)]
pub(super) struct Touch {
    pub value: Value,
    pub address: Value,
    pub access: Access,
    pub is_store: bool,
}

/// What an exit compares: the loop goes on while the counter stands so to the limit.
pub(super) struct Test {
    pub counter: Value,
    pub relation: Relation,
    /// None for a comparison with 0, as by `eqz`.
    pub limit: Option<Value>,
}

/// Whether a load from a still address counts as still, and so is made only once.
#[derive(Clone, Copy, PartialEq)]
enum Loads {
    Once,
    EachRound,
}

pub(super) struct Counted {
    pub header: BlockId,
    /// The index of the one edge that enters it.
    pub entry: usize,
    pub variables: Vec<Variable>,
    pub items: Vec<Item>,
    pub touches: Vec<Touch>,
    /// For each value that it defines. Any other is still.
    motions: FxHashMap<Value, Motion>,
    forms: FxHashMap<Value, Form>,
    /// The number of each derived core, by its operation, operands and constant factor.
    cores: FxHashMap<(Intrinsic, Core, Core, i64), usize>,
}

impl Counted {
    pub fn of(function: &Function, flow: &Flow, found: &Loop) -> Option<Counted> {
        let (items, back) = path::of(function, flow, found)?;
        let entry = only_entry(function, flow, found.header)?;
        let arguments = function.edge_args(entry).iter().zip(function.edge_args(back));
        let variables = function.params(found.header).iter().zip(arguments);
        let variables = variables.map(|(&param, (&start, &next))| Variable { param, start, next });
        let mut counted = Counted {
            header: found.header,
            entry,
            variables: variables.collect(),
            touches: items.iter().filter_map(|&item| Touch::of(function, item)).collect(),
            items,
            motions: Default::default(),
            forms: Default::default(),
            cores: Default::default(),
        };
        // A load can be taken for still only if each store can be tested against it beforehand.
        counted.find_motions(function, Loads::Once);
        if !counted.are_stores_foreseen() {
            counted.find_motions(function, Loads::EachRound);
        }
        let counts = |exit: Exit| counted.test(function, exit).is_some();
        let is_counted = counted.exits().any(counts)
            && counted.exits().all(|exit| counts(exit) || counted.motion(exit.condition) == Motion::Still);
        is_counted.then_some(counted)
    }

    pub fn motion(&self, value: Value) -> Motion {
        self.motions.get(&value).copied().unwrap_or(Motion::Still)
    }

    pub fn form(&self, function: &Function, value: Value) -> Form {
        match (self.forms.get(&value), function.signed(value)) {
            (Some(&form), _) => form,
            (None, Some(offset)) if offset.unsigned_abs() <= MOST_OFFSET => Form { core: Core::Zero, offset },
            (None, _) => Form { core: Core::Value(value), offset: 0 },
        }
    }

    /// The form of where an access starts.
    pub fn place(&self, function: &Function, touch: Touch) -> Form {
        let address = self.form(function, touch.address);
        Form { offset: address.offset + function.nodes[touch.value].imm.0.cast_signed(), ..address }
    }

    fn exits(&self) -> impl Iterator<Item = Exit> {
        self.items.iter().filter_map(|&item| if let Item::Exit(exit) = item { Some(exit) } else { None })
    }

    fn operations(&self) -> impl Iterator<Item = Value> {
        self.items
            .iter()
            .filter_map(|&item| if let Item::Operation(value) = item { Some(value) } else { None })
    }

    /// The operations that the new loop has to repeat.
    pub fn varying(&self, function: &Function) -> impl Iterator<Item = Value> {
        let is_only_tested = |value: Value| {
            self.exits().any(|exit| exit.condition == value)
                && self.operations().all(|user| !function.args(user).contains(&value))
                && self.variables.iter().all(|variable| variable.next != value)
        };
        self.operations().filter(move |&value| self.motion(value) == Motion::Varies && !is_only_tested(value))
    }

    /// What an exit compares, if that is a counter with a limit.
    pub fn test(&self, function: &Function, Exit { condition, stays_if }: Exit) -> Option<Test> {
        let relation = function.nodes[condition].intrinsic()?.info().relation?.when(stays_if);
        let (left, right) = (function.args(condition)[0], function.args(condition).get(1).copied());
        if !matches!(function.ty(left), Type::I32 | Type::I64 | Type::Ptr) || relation.orders == Orders::EQUAL
        {
            return None;
        }
        match (self.motion(left), right.map_or(Motion::Still, |right| self.motion(right))) {
            (Motion::Steps(_), Motion::Still) => Some(Test { counter: left, relation, limit: right }),
            (Motion::Still, Motion::Steps(_)) => {
                Some(Test { counter: right?, relation: relation.mirrored(), limit: Some(left) })
            }
            _ => None,
        }
    }

    /// The access that an operation is, if it is one.
    pub fn touch(&self, value: Value) -> Option<Touch> {
        self.touches.iter().copied().find(|touch| touch.value == value)
    }

    /// Whether a scalar copy would save a round a check, or several loads.
    pub fn has_work_to_spare(&self, function: &Function, checks_bounds: bool) -> bool {
        let is_foreseen = |value: Value| self.motion(value) != Motion::Varies;
        let is_checked = |value: Value| function.nodes[value].unchecked().is_some();
        self.exits().count() > 1
            || self.operations().any(|value| is_foreseen(value) && is_checked(value))
            || checks_bounds
                && self.touches.iter().any(|touch| touch.access.sandboxed && is_foreseen(touch.address))
            || self.touches.iter().filter(|touch| is_foreseen(touch.value)).count() > 1
    }

    /// The variables that do not step.
    pub fn carried(&self) -> impl Iterator<Item = Variable> {
        self.variables.iter().copied().filter(|variable| self.motion(variable.param) == Motion::Varies)
    }

    /// The accesses that differ from round to round.
    pub fn streams(&self) -> Vec<Touch> {
        self.touches.iter().copied().filter(|touch| self.motion(touch.value) == Motion::Varies).collect()
    }

    /// Whether every store steps through memory, and they are few enough to test.
    pub fn are_stores_foreseen(&self) -> bool {
        let mut stores = self.touches.iter().filter(|touch| touch.is_store);
        stores.clone().count() * self.touches.len() <= MOST_PAIRS
            && stores.all(|store| matches!(self.motion(store.address), Motion::Steps(_)))
    }

    fn find_motions(&mut self, function: &Function, loads: Loads) {
        self.forms.clear();
        for &Variable { param, next, .. } in &self.variables {
            let step = match (function.nodes[next].wrapping_role(), function.args(next)) {
                (Role::Add, &[from, by]) if from == param => function.signed(by),
                (Role::Subtract, &[from, by]) if from == param => {
                    function.signed(by).and_then(i64::checked_neg)
                }
                _ => None,
            };
            self.motions.insert(param, steps(step));
        }
        let written =
            self.operations().fold(Regions::NONE, |all, it| all.with(function.nodes[it].effects.writes));
        // A raw address may be valid only because something before it has not trapped.
        let mut may_have_trapped = false;
        for value in Vec::from_iter(self.operations()) {
            let node = &function.nodes[value];
            let is_still = function.args(value).iter().all(|&operand| self.motion(operand) == Motion::Still);
            let motion = match node.wrapping_role() {
                _ if node.trusts_address() && may_have_trapped => Motion::Varies,
                Role::Load(_) if is_still && loads == Loads::Once => Motion::Still,
                _ if node.effects.is_observable() && node.unchecked().is_none() => Motion::Varies,
                _ if node.effects.reads.overlaps(written.with(Regions::RAW)) => Motion::Varies,
                _ if is_still => Motion::Still,
                role => steps(self.step_of(function, value, role)),
            };
            may_have_trapped |= motion == Motion::Varies && node.effects.traps;
            self.motions.insert(value, motion);
            if motion != Motion::Varies
                && let Some(form) = self.form_of(function, value)
            {
                self.forms.insert(value, form);
            }
        }
    }

    /// By how much an operation steps, given how its operands move.
    fn step_of(&self, function: &Function, value: Value, role: Role) -> Option<i64> {
        let step = |index: usize| match self.motion(function.args(value)[index]) {
            Motion::Still => Some(0),
            Motion::Steps(step) => Some(step),
            Motion::Varies => None,
        };
        match role {
            Role::Add => Some(step(0)? + step(1)?),
            Role::Subtract => Some(step(0)? - step(1)?),
            Role::Multiply | Role::ShiftLeft => Some(step(0)? * factor(function, value)?),
            Role::ExtendSigned | Role::ExtendUnsigned | Role::Wrap => step(0),
            _ => None,
        }
    }

    fn form_of(&mut self, function: &Function, value: Value) -> Option<Form> {
        let (node, &[a, b]) = (&function.nodes[value], function.args(value)) else { return None };
        let (a, b) = (self.form(function, a), self.form(function, b));
        // With no scale, the first operand's core is kept.
        let (offset, scale) = match node.wrapping_role() {
            Role::Add if b.core == Core::Zero => (a.offset + b.offset, None),
            Role::Add => (a.offset + b.offset, Some(1)),
            Role::Subtract => (a.offset - b.offset, Some(1)),
            Role::Multiply | Role::ShiftLeft => {
                factor(function, value).map(|by| (a.offset * by, Some(by)))?
            }
            _ => return None,
        };
        let (fresh, wrapping) = (self.cores.len(), node.unchecked().unwrap_or(node.intrinsic));
        let core = scale.map_or(a.core, |scale| {
            Core::Derived(*self.cores.entry((wrapping, a.core, b.core, scale)).or_insert(fresh))
        });
        (offset.unsigned_abs() <= MOST_OFFSET).then_some(Form { core, offset })
    }
}

impl Touch {
    fn of(function: &Function, item: Item) -> Option<Touch> {
        let Item::Operation(value) = item else { return None };
        let node = &function.nodes[value];
        let (Role::Load(access) | Role::Store(access)) = node.role() else { return None };
        Some(Touch { value, address: function.args(value)[0], access, is_store: node.ty.is_none() })
    }
}

/// The index of the one edge that enters a loop with one way back.
fn only_entry(function: &Function, flow: &Flow, header: BlockId) -> Option<usize> {
    let &[outside, _] = flow.predecessors(header) else { return None };
    let side = match function.edges_from(outside) {
        [_] => 0,
        [first, second] if first.target != second.target => usize::from(second.target == header),
        _ => return None,
    };
    Some(function.blocks[outside].edges.range().start + side)
}

/// The motion of a value with this step, which counts only if it is known, small and not 0.
fn steps(step: Option<i64>) -> Motion {
    match step {
        Some(step) if step != 0 && step.unsigned_abs() <= MOST_DISTANCE as u64 => Motion::Steps(step),
        _ => Motion::Varies,
    }
}

/// The small constant by which a product or a shift multiplies its first operand.
fn factor(function: &Function, value: Value) -> Option<i64> {
    let constant = function.signed(function.args(value)[1])?;
    let factor = match function.nodes[value].role() {
        Role::ShiftLeft if (0..=MOST_DISTANCE.ilog2().into()).contains(&constant) => 1 << constant,
        Role::ShiftLeft => return None,
        _ => constant,
    };
    (factor.unsigned_abs() <= MOST_DISTANCE as u64).then_some(factor)
}
