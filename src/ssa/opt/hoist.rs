//! Loop-invariant motion: moves what is the same in every iteration to before the loop.
//!
//! Requires the exact flow. Leaves every edge where it was, and effects and traps in their order: what may trap, or needs
//! a valid raw address, moves only from the start of the header, where it would have run next anyway.
//!
//! Each hoisted value holds a register throughout the loop, so a loop gives up only a few, and only from blocks
//! that every iteration runs. What instruction selection folds into its user moves only along with that user.

use super::alias::Place;
use super::numbering::find_loop_writes;
use super::rules;
use crate::air::BlockId;
use crate::base::{Flow, Loop};
use crate::catalog::{Regions, Role, SsaOp};
use crate::ssa::{Function, Value};

/// The most values that one loop gives up.
const MOST_HOISTED: usize = 6;
/// Those and the loop's own parameters together stay below this, which leaves registers for its body.
const MOST_HELD: usize = 9;

/// A loop with more operations than this is not searched for the stores that bear on a load.
const MOST_SEARCHED: usize = 64;

/// Where the invariant operations of one loop go, and what limits them.
#[derive(Clone, Copy)]
struct Exit {
    /// The nearest dominator outside the loop.
    before: BlockId,
    /// The last block that every iteration runs.
    latch: BlockId,
    /// What may change between the end of `before` and any point in the loop.
    written: Regions,
    /// With a call in the loop a hoisted value is spilled, and reloading it costs as much as a cheap operation.
    has_call: bool,
    /// How many more values may leave.
    room: usize,
}

/// A node's way to another block. These sort by block, and then in the order in which they were made.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Move {
    to: BlockId,
    number: u32,
    value: Value,
}

#[derive(Default)]
pub(super) struct Hoist {
    loop_writes: Vec<Regions>,
    exits: Vec<Exit>,
    moves: Vec<Move>,
}

impl Hoist {
    pub fn run(&mut self, function: &mut Function, flow: &Flow) {
        if flow.loops.is_empty() {
            return;
        }
        self.find_exits(function, flow);
        self.moves.clear();
        let in_loops = flow.order.iter().filter_map(|&block| Some((block, flow.loop_index(block)?)));
        for (block, index) in in_loops.clone() {
            if flow.dominates(block, self.exits[index as usize].latch) {
                for place in function.blocks[block].body.range() {
                    let value = function.code.items[place];
                    while self.lift(function, value, flow) {}
                }
            }
        }
        if self.moves.is_empty() {
            return;
        }
        for (block, _) in in_loops {
            let Function { code, blocks, nodes, .. } = function;
            code.retain(&mut blocks[block].body, |_, value| nodes[value].block == block);
        }
        // Of a node that has left several loops, only the last move counts.
        self.moves.retain(|it| function.nodes[it.value].block == it.to);
        self.moves.sort_unstable();
        for group in self.moves.chunk_by(|a, b| a.to == b.to) {
            function.append(group[0].to, group.iter().map(|it| it.value));
        }
    }

    fn find_exits(&mut self, function: &Function, flow: &Flow) {
        find_loop_writes(function, flow, &mut self.loop_writes);
        self.exits.clear();
        self.exits.extend(flow.loops.iter().zip(&self.loop_writes).map(|(found, &written)| {
            let (before, preds) = (flow.idom(found.header), flow.predecessors(found.header).iter().copied());
            let latches = preds.clone().filter(|&pred| flow.contains(found, pred));
            let is_direct = preds.clone().all(|pred| pred == before || flow.contains(found, pred));
            // A dominator within an earlier loop may run more often than this one's body.
            let is_outside = flow.loop_index(before) == found.parent && !found.irreducible;
            let room = MOST_HELD.saturating_sub(function.blocks[found.header].params.len()).min(MOST_HOISTED);
            Exit {
                before,
                latch: latches.reduce(|a, b| flow.common_dominator(a, b)).unwrap_or(found.header),
                written: if is_direct { written } else { Regions::ALL },
                has_call: written == Regions::ALL,
                room: if is_outside { room } else { 0 },
            }
        }));
    }

    /// Moves a node out of its innermost loop, if that is right and pays. Returns whether it did.
    fn lift(&mut self, function: &mut Function, value: Value, flow: &Flow) -> bool {
        let node = function.nodes[value];
        if node.op == SsaOp::Result {
            // It goes where its operation has just gone.
            let home = function.nodes[function.args(value)[0]].block;
            if home != node.block {
                self.move_to(function, value, home);
            }
            return false;
        }
        let Some(index) = flow.loop_index(node.block) else { return false };
        let (around, exit) = (&flow.loops[index as usize], &mut self.exits[index as usize]);
        if exit.room == 0 || node.op != SsaOp::Intrinsic || node.effects.writes != Regions::NONE {
            return false;
        }
        if !is_invariant(function, value, flow, around, exit)
            || is_folded(function, value)
            || exit.has_call && rules::is_cheap(&node)
            || !flow.dominates(node.block, exit.latch)
            || !may_run_before(function, value, flow, around, exit)
        {
            return false;
        }
        exit.room = exit.room.saturating_sub(node.intrinsic.info().results.len());
        let before = exit.before;
        for place in node.args.range() {
            let operand = function.values.items[place];
            if flow.contains(around, function.nodes[operand].block) {
                self.move_to(function, operand, before);
            }
        }
        self.move_to(function, value, before);
        true
    }

    fn move_to(&mut self, function: &mut Function, value: Value, block: BlockId) {
        function.nodes[value].block = block;
        self.moves.push(Move { to: block, number: self.moves.len() as u32, value });
    }
}

/// Whether each operand can be used before the loop, or is folded and can come along.
fn is_invariant(function: &Function, value: Value, flow: &Flow, around: &Loop, exit: &Exit) -> bool {
    let is_ready = |&value: &Value| {
        !flow.contains(around, function.nodes[value].block) && !is_undefined_in(function, value, exit.before)
    };
    function.args(value).iter().all(|operand| {
        is_ready(operand) || is_folded(function, *operand) && function.args(*operand).iter().all(is_ready)
    })
}

/// Whether an invariant operation does the same, and no harm, at the end of the block before its loop.
fn may_run_before(function: &Function, value: Value, flow: &Flow, around: &Loop, exit: &Exit) -> bool {
    let node = &function.nodes[value];
    // Only the loop's own conditions may make a raw address valid.
    if (node.effects.traps || node.trusts_address()) && !runs_first(function, value, around, exit) {
        return false;
    }
    !node.effects.reads.overlaps(exit.written)
        || !exit.has_call && misses_stores(function, value, flow, around)
}

/// Whether the value is a result of a call in this block that catches. That may be any bits, even for a string, until the
/// block's branch has found that nothing was thrown.
fn is_undefined_in(function: &Function, value: Value, block: BlockId) -> bool {
    let node = &function.nodes[value];
    let source = if node.op == SsaOp::Result { &function.nodes[function.args(value)[0]] } else { node };
    source.block == block && source.catches()
}

/// Whether an operation surely runs after the block before its loop, and nothing that can be observed does so earlier.
fn runs_first(function: &Function, value: Value, around: &Loop, exit: &Exit) -> bool {
    // What has moved out is still listed in the header.
    let is_obstacle = |other: Value| {
        function.nodes[other].block == around.header && function.nodes[other].effects.is_observable()
    };
    let mut header = function.operations(around.header).take(MOST_SEARCHED);
    matches!(function.edges_from(exit.before), [only] if only.target == around.header)
        && header.find(|&other| other == value || is_obstacle(other)) == Some(value)
}

/// Whether it is a load of bytes that the loop leaves alone. Only the loop is searched: a load that [`runs_first`] has no
/// other block to pass.
fn misses_stores(function: &Function, load: Value, flow: &Flow, around: &Loop) -> bool {
    let Some(read) = Place::of(function, load) else { return false };
    let is_harmless = |value: Value| {
        !function.nodes[value].effects.writes.overlaps(function.nodes[load].effects.reads)
            || Place::of(function, value).is_some_and(|written| written.is_apart(read, function))
    };
    let blocks = &flow.order[around.start as usize..around.end as usize];
    let mut operations = blocks.iter().flat_map(|&block| function.operations(block));
    operations.by_ref().take(MOST_SEARCHED).all(is_harmless) && operations.next().is_none()
}

/// Whether a node is pure and best left by its users: an address, a comparison, or a cheap step by a constant.
fn is_folded(function: &Function, value: Value) -> bool {
    let node = &function.nodes[value];
    match node.op {
        SsaOp::Addr => true,
        SsaOp::Intrinsic if node.effects.is_pure() && node.intrinsic.info().results.len() == 1 => {
            matches!(node.role(), Role::Compare | Role::Not)
                || rules::is_cheap(node)
                    && matches!(*function.args(value), [_, b] if function.bits(b).is_some())
        }
        _ => false,
    }
}
