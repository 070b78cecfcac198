//! Register allocation, in one forward walk.
//!
//! Requires verified MIR whose instructions are stored in flow order. Leaves every operand physical, and
//! lists the moves to make before instructions and on edges.
//!
//! The walk keeps what each register holds, and whether that value's slot is stale. A value that loses its
//! register is stored then, if need be, and reloaded or used from memory later: so its life splits wherever
//! pressure or a call demands. Afterwards, a value whose stores would run more often than its definition is
//! stored once, there. Constants are never stored. `entry` and `loops` decide what is in registers where paths join,
//! and `edges` makes each edge agree with that.

mod check;
mod constraints;
mod edges;
mod entry;
mod instruction;
mod liveness;
mod loops;
mod references;
mod registers;
mod slots;
mod webs;

use std::ops::Range;

pub(crate) use check::check;
use liveness::Liveness;
pub(crate) use references::count_references;
use webs::Webs;

use super::frame::Needs;
use super::moves::{Move, Resolver};
use super::{Function, PReg, Reg, RegSet, Target};
use crate::air::BlockId;
use crate::base::{Flow, IdVec, List, Pool};

/// What the allocator adds to a function.
#[derive(Default)]
pub(crate) struct Allocation {
    /// Moves, each with the index of the instruction that it precedes, in order.
    pub before: Vec<(u32, Move)>,
    /// For each edge, by its index in the function's pool, its stretch of `edge_moves`.
    pub on_edge: Vec<List<Move>>,
    pub edge_moves: Pool<Move>,
    pub needs: Needs,
    /// With stack maps: the index of each call, and the spill slots that hold references during it.
    pub references: Vec<(u32, Vec<u32>)>,
}

impl Allocation {
    /// The index in `before` of the first move that precedes this instruction or a later one.
    pub fn first_move_from(&self, inst: usize) -> usize {
        self.before.partition_point(|&(before, _)| (before as usize) < inst)
    }

    #[inline]
    pub fn moves_on(&self, edge: usize) -> &[Move] {
        &self.edge_moves[self.on_edge[edge]]
    }
}

/// The changing state of one virtual register.
#[derive(Clone, Copy)]
struct Value {
    reg: Option<PReg>,
    /// The register that it was defined in.
    born_in: Option<PReg>,
    /// For the leader of a web: the register that its members should take.
    home: Option<PReg>,
    is_stored_at_def: bool,
    /// Its first use that the walk has not passed.
    cursor: u32,
    /// The summed frequency of its stores so far.
    store_weight: f32,
    /// For the leader of a web: the sum of its members' call weights.
    call_weight: f32,
    /// For the leader of a web, while a loop is entered: how much the loop uses it. Otherwise zero.
    weight: f32,
}

/// A value in a register at a block's entry or exit.
#[derive(Clone, Copy)]
struct Held {
    value: Reg,
    reg: PReg,
    /// Whether its slot is stale.
    is_dirty: bool,
}

/// A move whose slots are still named by their webs.
#[derive(Clone, Copy)]
struct Edit {
    /// An instruction or edge.
    at: u32,
    step: Move,
    /// The value that it stores, if a store at the definition would make it needless.
    stores: Reg,
}

impl Edit {
    /// One that no store at a definition can replace.
    #[inline]
    fn new(at: u32, step: Move) -> Edit {
        Edit { at, step, stores: Reg::NONE }
    }
}

/// A block's most frequent incoming forward edge.
#[derive(Clone, Copy)]
struct MainEdge {
    merit: f32,
    from: BlockId,
    index: u32,
}

/// A value that may get a register at the start of a block.
#[derive(Clone, Copy)]
struct Candidate {
    value: Reg,
    weight: f32,
    /// Where it is on the main edge.
    arrives_in: Option<PReg>,
    is_dirty: bool,
    /// The registers that would suit it; empty once it is placed or refused.
    wants: RegSet,
}

impl Candidate {
    fn new(value: Reg, arrives_in: Option<PReg>, is_dirty: bool) -> Candidate {
        Candidate { value, weight: 0.0, arrives_in, is_dirty, wants: RegSet::EMPTY }
    }
}

/// The allocator, with buffers to reuse.
#[derive(Default)]
pub(crate) struct Allocator {
    live: Liveness,
    webs: Webs,
    values: IdVec<Reg, Value>,
    held: Pool<Held>,
    entries: IdVec<BlockId, List<Held>>,
    exits: IdVec<BlockId, List<Held>>,
    main_edges: IdVec<BlockId, MainEdge>,
    /// For each parameter: whether every forward edge leaves its value in its slot.
    arrives_stored: IdVec<Reg, bool>,
    edits: Vec<Edit>,
    edge_edits: Vec<Edit>,
    /// The operands that have become spill slots.
    slot_operands: Vec<u32>,
    moves: Vec<Move>,
    candidates: Vec<Candidate>,
    slots: slots::Slots,
    resolver: Resolver,
}

/// The walk over one function.
struct Walk<'a> {
    target: &'a Target,
    function: &'a mut Function,
    flow: &'a Flow,
    state: &'a mut Allocator,
    /// The registers of each class that may be handed out.
    usable: [RegSet; 2],
    callee_saved: RegSet,
    holders: [Reg; PReg::COUNT],
    occupied: RegSet,
    dirty: RegSet,
    /// The registers that the current instruction needs as they are.
    pinned: RegSet,
    /// What the innermost loop's header holds, and wants back.
    loop_registers: RegSet,
    current_loop: Option<u32>,
    needs: Needs,
    block: BlockId,
    position: u32,
    /// The position of the block's terminator.
    last: u32,
    /// The block's stretch of `Liveness::mentions`, from the current instruction on.
    mentions: Range<usize>,
}

impl Allocator {
    pub fn run(&mut self, target: &Target, function: &mut Function, flow: &Flow, out: &mut Allocation) {
        self.prepare(target, function, flow);
        let references =
            function.setting.has_stack_maps.then(|| references::across_calls(target, function, flow));
        let needs = Needs { written: function.written, ..Needs::default() };
        let usable = target.classes.map(|class| class & (target.value_registers() - function.reserved));
        let mut walk = Walk {
            target,
            callee_saved: target.abi(function.abi).callee_saved,
            function,
            flow,
            state: self,
            usable,
            holders: [Reg::NONE; PReg::COUNT],
            occupied: RegSet::EMPTY,
            dirty: RegSet::EMPTY,
            pinned: RegSet::EMPTY,
            loop_registers: RegSet::EMPTY,
            current_loop: None,
            needs,
            block: BlockId::ENTRY,
            position: 0,
            last: 0,
            mentions: 0..0,
        };
        for &block in &flow.order {
            let range = walk.function.range(block);
            (walk.position, walk.last) = (range.start as u32, range.end as u32 - 1);
            walk.mentions = walk.state.live.blocks[block].mentions();
            walk.enter(block);
            for position in range {
                walk.position = position as u32;
                walk.instruction();
            }
            walk.leave();
        }
        walk.finish(out);
        let slot = |&value: &Reg| self.slots.number(self.webs.of[value].0);
        out.references.clear();
        out.references
            .extend(references.iter().flatten().map(|(at, live)| (*at, live.iter().map(slot).collect())));
    }

    fn prepare(&mut self, target: &Target, function: &Function, flow: &Flow) {
        self.live.analyze(target, function, flow);
        self.webs.build(function, flow, &self.live);
        self.values.clear();
        self.values.extend(self.live.lives.iter().map(|life| Value {
            reg: None,
            born_in: None,
            home: None,
            is_stored_at_def: life.is_resident(),
            cursor: life.first_use,
            store_weight: 0.0,
            call_weight: 0.0,
            weight: 0.0,
        }));
        for &value in &self.live.defined {
            self.values[self.webs.of[value]].call_weight += self.live.lives[value].call_weight;
        }
        self.held.clear();
        self.entries.reset(function.blocks.len(), List::default());
        self.exits.reset(function.blocks.len(), List::default());
        self.main_edges
            .reset(function.blocks.len(), MainEdge { merit: -1.0, from: BlockId::ENTRY, index: 0 });
        self.arrives_stored.reset(function.virtuals.len(), true);
        self.edits.clear();
        self.edge_edits.clear();
        self.slot_operands.clear();
        self.resolver.spare_words = 0;
        self.resolver.used_registers = RegSet::EMPTY;
    }
}
