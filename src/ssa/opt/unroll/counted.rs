//! Recognizes a counted loop: one path of blocks, whose every exit compares a counter with a limit. Finds how each of its
//! values moves from round to round.

use rustc_hash::FxHashMap;

use crate::air::BlockId;
use crate::base::{Flow, Loop};
use crate::catalog::{Access, Intrinsic, Orders, Regions, Relation, Role, SsaOp, Type};
use crate::ssa::{Function, Node, Value};

/// The most operations and parameters of a loop.
const MOST_OPERATIONS: usize = 96;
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

/// A value that does not vary, as a sum. Two with one core lie a known distance apart.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Form {
    pub core: Core,
    pub offset: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Core {
    Zero,
    Value(Value),
    /// The number of an operation on two others.
    Derived(usize),
}

/// What a round does, in order.
#[derive(Clone, Copy)]
pub(super) enum Item {
    Operation(Value),
    /// It leaves the loop unless the condition has this value.
    Stay(Value, bool),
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
    cores: FxHashMap<(Intrinsic, Core, Core, i64), usize>,
}

impl Counted {
    pub fn of(function: &Function, flow: &Flow, found: &Loop) -> Option<Counted> {
        let (items, back) = path(function, flow, found)?;
        let &[outside, _] = flow.predecessors(found.header) else { return None };
        let edges = Some(function.blocks[outside].edges).filter(|edges| edges.len() <= 2)?;
        let mut entries = edges.range().filter(|&edge| function.edges.items[edge].target == found.header);
        let entry = entries.next().filter(|_| entries.next().is_none())?;
        let params = function.values[function.blocks[found.header].params].iter();
        let variables = (params.zip(function.edge_args(entry)).zip(function.edge_args(back)))
            .map(|((&param, &start), &next)| Variable { param, start, next });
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
        counted.find_motions(function, true);
        if !counted.are_stores_foreseen() {
            counted.find_motions(function, false);
        }
        let exits = Vec::from_iter(
            counted.exits().map(|(condition, holds)| counted.test(function, condition, holds)),
        );
        let is_counted = exits.iter().any(Option::is_some)
            && counted
                .exits()
                .zip(exits)
                .all(|((it, _), test)| test.is_some() || counted.motion(it) == Motion::Still);
        is_counted.then_some(counted)
    }

    pub fn motion(&self, value: Value) -> Motion {
        self.motions.get(&value).copied().unwrap_or(Motion::Still)
    }

    pub fn form(&self, function: &Function, value: Value) -> Form {
        let small = function.signed(value).filter(|offset| offset.unsigned_abs() <= MOST_OFFSET);
        let own = small
            .map_or(Form { core: Core::Value(value), offset: 0 }, |offset| Form { core: Core::Zero, offset });
        self.forms.get(&value).copied().unwrap_or(own)
    }

    /// The form of where an access starts.
    pub fn place(&self, function: &Function, touch: Touch) -> Form {
        let address = self.form(function, touch.address);
        Form { offset: address.offset + function.nodes[touch.value].imm.0.cast_signed(), ..address }
    }

    fn exits(&self) -> impl Iterator<Item = (Value, bool)> {
        self.items
            .iter()
            .filter_map(|&item| if let Item::Stay(it, holds) = item { Some((it, holds)) } else { None })
    }

    fn operations(&self) -> impl Iterator<Item = Value> {
        self.items
            .iter()
            .filter_map(|&item| if let Item::Operation(value) = item { Some(value) } else { None })
    }

    /// The operations that the new loop has to repeat.
    pub fn varying(&self, function: &Function) -> impl Iterator<Item = Value> {
        let is_only_tested = |value: Value| {
            let mut operands = self
                .operations()
                .flat_map(|it| function.args(it))
                .chain(self.variables.iter().map(|it| &it.next));
            self.exits().any(|exit| exit.0 == value) && operands.all(|&operand| operand != value)
        };
        self.operations().filter(move |&value| self.motion(value) == Motion::Varies && !is_only_tested(value))
    }

    /// For an exit that compares a counter with a limit: the two, and how they stand while the loop goes on. No limit means 0.
    pub fn test(
        &self,
        function: &Function,
        condition: Value,
        holds: bool,
    ) -> Option<(Value, Relation, Option<Value>)> {
        let relation = function.nodes[condition].intrinsic()?.info().relation?.when(holds);
        let (a, b) = (function.args(condition)[0], function.args(condition).get(1).copied());
        let is_word = matches!(function.ty(a), Type::I32 | Type::I64 | Type::Ptr);
        match (self.motion(a), b.map_or(Motion::Still, |b| self.motion(b))) {
            _ if !is_word || relation.orders == Orders::EQUAL => None,
            (Motion::Steps(_), Motion::Still) => Some((a, relation, b)),
            (Motion::Still, Motion::Steps(_)) => Some((b?, relation.mirrored(), Some(a))),
            _ => None,
        }
    }

    /// Whether a scalar copy would save a round a check, or several loads.
    pub fn has_work_to_spare(&self, function: &Function, checks_bounds: bool) -> bool {
        let is_foreseen = |value: Value| self.motion(value) != Motion::Varies;
        let is_checked =
            |value: Value| function.nodes[value].intrinsic().is_some_and(|it| it.info().unchecked.is_some());
        self.exits().count() > 1
            || self.operations().any(|value| is_foreseen(value) && is_checked(value))
            || checks_bounds
                && self.touches.iter().any(|touch| touch.access.sandboxed && is_foreseen(touch.address))
            || self.touches.iter().filter(|touch| is_foreseen(touch.value)).count() > 1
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

    fn find_motions(&mut self, function: &Function, has_still_loads: bool) {
        self.forms.clear();
        for &Variable { param, next, .. } in &self.variables {
            let step = match (role(&function.nodes[next]), function.args(next)) {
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
            let is_checked = node.intrinsic().is_some_and(|it| it.info().unchecked.is_some());
            let motion = match role(node) {
                Role::Load(access)
                    if is_still && has_still_loads && (access.sandboxed || !may_have_trapped) =>
                {
                    Motion::Still
                }
                _ if node.effects.is_observable() && !is_checked => Motion::Varies,
                _ if node.effects.reads.overlaps(written.with(Regions::RAW)) => Motion::Varies,
                _ if is_still => Motion::Still,
                role => steps(self.step_of(function, value, role)),
            };
            may_have_trapped |= motion == Motion::Varies && node.effects.traps;
            self.motions.insert(value, motion);
            if motion != Motion::Varies {
                let form = self.form_of(function, value);
                self.forms.extend(form.map(|form| (value, form)));
            }
        }
    }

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
        let (offset, scale) = match role(node) {
            Role::Add if b.core == Core::Zero => (a.offset + b.offset, None),
            Role::Add => (a.offset + b.offset, Some(1)),
            Role::Subtract => (a.offset - b.offset, Some(1)),
            Role::Multiply | Role::ShiftLeft => {
                factor(function, value).map(|by| (a.offset * by, Some(by)))?
            }
            _ => return None,
        };
        let (fresh, wrapping) = (self.cores.len(), node.intrinsic.info().unchecked.unwrap_or(node.intrinsic));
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
        let (Role::Load(access) | Role::Store(access)) = role(node) else { return None };
        Some(Touch { value, address: function.args(value)[0], access, is_store: node.ty.is_none() })
    }
}

/// That of a checked operation is its wrapping twin's.
pub(super) fn role(node: &Node) -> Role {
    node.intrinsic().map_or(Role::None, |it| it.info().unchecked.unwrap_or(it).info().role)
}

fn steps(step: Option<i64>) -> Motion {
    step.filter(|step| (1..=MOST_DISTANCE as u64).contains(&step.unsigned_abs()))
        .map_or(Motion::Varies, Motion::Steps)
}

/// The small constant by which a product or a shift multiplies its first operand.
fn factor(function: &Function, value: Value) -> Option<i64> {
    let constant = function.signed(function.args(value)[1])?;
    let factor = match role(&function.nodes[value]) {
        Role::ShiftLeft => Some(constant)
            .filter(|count| (0..=MOST_DISTANCE.ilog2().into()).contains(count))
            .map(|count| 1 << count)?,
        _ => constant,
    };
    (factor.unsigned_abs() <= MOST_DISTANCE as u64).then_some(factor)
}

/// What a round does, and the edge by which it goes back. None if the loop forks, or does what cannot be foreseen.
fn path(function: &Function, flow: &Flow, found: &Loop) -> Option<(Vec<Item>, usize)> {
    let is_plain = |node: &Node| match node.intrinsic() {
        Some(intrinsic) => {
            let is_store = matches!(intrinsic.info().role, Role::Store(_));
            intrinsic.info().results.len() <= 1
                && (is_store || [Regions::NONE, Regions::BUDGET].contains(&node.effects.writes))
        }
        None => node.op == SsaOp::Addr,
    };
    let (mut items, mut block) = (Vec::new(), found.header);
    let room =
        MOST_OPERATIONS.checked_sub(function.blocks[block].params.len()).filter(|_| !found.irreducible)?;
    for _ in 0..(found.end - found.start).min(MOST_OPERATIONS as u32) {
        let (own, body) = (function.blocks[block], &function.code[function.blocks[block].body]);
        let is_fit = items.len() + body.len() < room && body.iter().all(|&it| is_plain(&function.nodes[it]));
        items.extend(is_fit.then_some(body)?.iter().copied().map(Item::Operation));
        let stays = |side: usize| flow.contains(found, function.edges[own.edges][side].target);
        let side = match function.nodes[own.terminator].op {
            SsaOp::Jump => 0,
            SsaOp::Branch if stays(0) != stays(1) => {
                items.push(Item::Stay(function.args(own.terminator)[0], stays(0)));
                usize::from(stays(1))
            }
            _ => return None,
        };
        let edge = own.edges.range().start + side;
        block = function.edges.items[edge].target;
        if block == found.header {
            return Some((items, edge));
        } else if !function.blocks[block].params.is_empty() {
            return None;
        }
    }
    None
}
