//! Gives a local to each value that does not stay on the stack.
//!
//! A value's life is found by walking back from its uses. A parameter and its argument join one class if their
//! classes' lives do not overlap, innermost loops first, and then need no move. Classes share locals by linear
//! scan. The first two stages draw on a budget in proportion to the function; once that is spent, values that
//! cross blocks keep a local to themselves, which is always right.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use super::schedule::{Move, Schedule, Step};
use crate::air::{BlockId, LocalId};
use crate::base::{Flow, Id, IdVec};
use crate::catalog::Type;
use crate::ssa::{Function, Value};

/// How many predecessors may be visited, or ranges compared, for each step and move.
const WORK_PER_STEP: usize = 100;

/// Disjoint half-open ranges of steps, as each one's end by its start.
type Life = BTreeMap<u32, u32>;

#[derive(Clone, Default)]
struct Class {
    /// Toward the value that stands for the class, which alone has its life and local.
    parent: Option<Value>,
    defined_at: u32,
    life: Life,
    local: Option<LocalId>,
}

#[derive(Clone, Copy, Default)]
struct Extent {
    start: u32,
    end: u32,
    /// The last value found to be live in the block, and up to which step.
    live: Option<(Value, u32)>,
}

/// A block needs a value up to some step.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Use {
    value: Value,
    block: BlockId,
    until: u32,
}

#[derive(Default)]
pub(super) struct Locals {
    classes: IdVec<Value, Class>,
    extents: IdVec<BlockId, Extent>,
    uses: Vec<Use>,
    pending: Vec<(BlockId, u32)>,
    reached: Vec<BlockId>,
    budget: usize,
}

impl Locals {
    /// Returns the type of each local, parameters first.
    pub fn assign(&mut self, function: &Function, flow: &Flow, schedule: &Schedule) -> IdVec<LocalId, Type> {
        self.budget = WORK_PER_STEP * (schedule.steps.len() + schedule.moves.len());
        self.gather_uses(function, schedule);
        let uses = std::mem::take(&mut self.uses);
        for uses in uses.chunk_by(|a, b| a.value == b.value) {
            let whole = || Life::from([(0, schedule.steps.len() as u32)]);
            self.classes[uses[0].value].life = self.life(function, flow, uses).unwrap_or_else(whole);
        }
        self.uses = uses;
        let mut moves = Vec::from_iter(schedule.moves.iter().filter(|it| !function.is_constant(it.arg)));
        let depth = |it: &Move| flow.loop_depth(it.from).min(flow.loop_depth(function.nodes[it.param].block));
        moves.sort_by_cached_key(|it| Reverse(depth(it)));
        moves.into_iter().for_each(|it| self.coalesce(it.param, it.arg));
        self.scan(function)
    }

    /// The local of a value that has one.
    pub fn of(&self, value: Value) -> Option<LocalId> {
        self.classes[self.class(value)].local
    }

    /// The smaller class always joins the larger, so the way is short.
    fn class(&self, mut value: Value) -> Value {
        while let Some(parent) = self.classes[value].parent {
            value = parent;
        }
        value
    }

    fn gather_uses(&mut self, function: &Function, schedule: &Schedule) {
        self.classes.reset(function.nodes.len(), Class::default());
        self.extents.reset(function.blocks.len(), Extent::default());
        self.uses.clear();
        let mut block = BlockId::ENTRY;
        for (at, &step) in (0..).zip(&schedule.steps) {
            match step {
                Step::Enter(entered) => {
                    (block, self.extents[entered].start) = (entered, at);
                    for &param in function.params(block) {
                        self.classes[param].defined_at = at;
                    }
                }
                Step::Leave(_) => self.extents[block].end = at + 1,
                Step::Set(value) | Step::Tee(value) => self.classes[value].defined_at = at,
                Step::Get(value) => self.uses.push(Use { value, block, until: at }),
                Step::Drop | Step::Apply(_) => {}
            }
        }
        for &Move { arg, from, .. } in &schedule.moves {
            self.uses.push(Use { value: arg, block: from, until: self.extents[from].end });
        }
        self.uses.retain(|it| !function.is_constant(it.value));
        self.uses.sort_unstable();
    }

    fn spend(&mut self, work: usize) -> Option<()> {
        let left = self.budget.checked_sub(work);
        self.budget = left.unwrap_or(0);
        left.map(drop)
    }

    /// The life of the one value that has these uses; `None` if the budget does not cover it.
    fn life(&mut self, function: &Function, flow: &Flow, uses: &[Use]) -> Option<Life> {
        let (value, home) = (uses[0].value, function.nodes[uses[0].value].block);
        self.pending.clear();
        self.pending.extend(uses.iter().map(|it| (it.block, it.until)));
        self.reached.clear();
        while let Some((block, until)) = self.pending.pop() {
            if let Some((_, known)) = self.extents[block].live.as_mut().filter(|live| live.0 == value) {
                *known = until.max(*known);
                continue;
            }
            self.extents[block].live = Some((value, until));
            self.reached.push(block);
            let preds = if block == home { &[] } else { flow.predecessors(block) };
            self.spend(preds.len())?;
            self.pending.extend(preds.iter().map(|&pred| (pred, self.extents[pred].end)));
        }
        self.reached.sort_unstable_by_key(|&block| flow.position(block));
        let mut life = Life::new();
        for &block in &self.reached {
            let (extent, defined_at) = (self.extents[block], self.classes[value].defined_at);
            let start = if block == home { defined_at } else { extent.start };
            let (_, end) = extent.live?;
            // A range that starts where the last one ends extends that.
            let continued = life.last_key_value().filter(|&(_, &last_end)| last_end == start);
            life.insert(continued.map_or(start, |(&last_start, _)| last_start), end);
        }
        Some(life)
    }

    fn coalesce(&mut self, a: Value, b: Value) {
        let mut pair = [a, b].map(|value| self.class(value));
        pair.sort_by_key(|&class| self.classes[class].life.len());
        let [small, large] = pair;
        if small == large || self.spend(self.classes[small].life.len()).is_none() {
            return;
        }
        let overlaps = |(&start, &end): (&u32, &u32)| {
            self.classes[large].life.range(..end).next_back().is_some_and(|(_, &other)| other > start)
        };
        if !self.classes[small].life.iter().any(overlaps) {
            let life = std::mem::take(&mut self.classes[small].life);
            self.classes[large].life.extend(life);
            self.classes[small].parent = Some(large);
        }
    }

    fn scan(&mut self, function: &Function) -> IdVec<LocalId, Type> {
        let mut types = IdVec::default();
        for &param in function.params(BlockId::ENTRY) {
            let class = self.class(param);
            self.classes[class].local = Some(types.add(function.ty(param)));
        }
        let hull = |(class, Class { life, .. }): (Value, &Class)| {
            Some((*life.first_key_value()?.0, *life.last_key_value()?.1, class))
        };
        let mut hulls = Vec::from_iter(self.classes.entries().filter_map(hull));
        hulls.sort_unstable();
        // For each type, its locals by the step from which they are free.
        let mut taken = vec![BinaryHeap::<Reverse<(u32, usize)>>::new(); Type::ALL.len()];
        for (start, end, class) in hulls {
            let (ty, taken) = (function.ty(class), &mut taken[function.ty(class) as usize]);
            let local = self.classes[class].local.get_or_insert_with(|| match taken.peek() {
                Some(&Reverse((free_from, local))) if free_from <= start => {
                    taken.pop();
                    LocalId::new(local)
                }
                _ => types.add(ty),
            });
            taken.push(Reverse((end, local.index())));
        }
        types
    }
}
