//! Emission: allocated MIR to machine code.
//!
//! Blocks keep their flow order, except that rare ones come last. Those that only jump on or trap are not emitted: jumps go straight to where
//! they lead. The moves of a taken edge, and the stubs that raise traps, follow the last block.

mod encoder;
mod exceptions;
mod frame;
mod ledger;
mod loops;
mod moves;
mod traps;

pub(crate) use encoder::{Assemble, Cases, Encode, at, r};
pub(crate) use frame::Framed;
#[cfg(jit_host)]
pub(super) use frame::SMALL_FRAME;
pub(crate) use ledger::{Label, Ledger, Place};
use rustc_hash::FxHashMap;
use traps::Trap;
#[cfg(any(jit_host, feature = "object"))]
pub(crate) use traps::raise_uncaught;

use super::MachineCode;
use super::unwind::Change;
use crate::air::BlockId;
use crate::base::{Flow, IdVec};
use crate::mir::frame::Step;
use crate::mir::regalloc::Allocation;
use crate::mir::{Cond, Function, Kind, Operand};

/// An epilogue of more steps than this is emitted once, and jumped to.
const MOST_REPEATED_STEPS: usize = 3;

/// An [`Emitter`] for any target.
pub(crate) trait Emit {
    fn run(&mut self, function: &Function, flow: &Flow, allocation: &Allocation) -> MachineCode;
}

/// The emitter, with buffers to reuse.
#[derive(Default)]
pub(crate) struct Emitter<Asm> {
    asm: Asm,
    /// For each block, where a jump to it goes.
    destinations: IdVec<BlockId, Label>,
    /// The blocks that are emitted.
    layout: Vec<BlockId>,
    traps: FxHashMap<Trap, Label>,
    /// Edges whose moves wait until after the last block.
    detours: Vec<(Label, usize)>,
}

struct Emission<'a, Asm> {
    emitter: &'a mut Emitter<Asm>,
    function: &'a Function,
    flow: &'a Flow,
    allocation: &'a Allocation,
    framed: Framed<'a>,
    /// The label of the block that is emitted next.
    next: Option<Label>,
    /// The epilogue that every return shares, once it has a label.
    exit: Option<Label>,
    /// The index of the next move in `allocation.before`.
    edit: usize,
    /// The index of the next call in `allocation.references`.
    call: usize,
    landings: exceptions::Landings,
    /// Whether the next block is where a loop goes round.
    aligns_next: bool,
    /// The back edge whose moves stand before the header of the latest innermost loop, and their label.
    moves_ahead: Option<(usize, Label)>,
    /// The switches that have been emitted, for those that are repeated.
    switches: FxHashMap<BlockId, Cases>,
}

impl<Asm: Encode> Emit for Emitter<Asm> {
    fn run(&mut self, function: &Function, flow: &Flow, allocation: &Allocation) -> MachineCode {
        let framed = Framed::plan(Asm::TARGET, function, allocation.needs);
        self.asm.ledger().pool.clone_from(&function.pool);
        let mut emission = Emission {
            emitter: self,
            function,
            flow,
            allocation,
            framed,
            next: None,
            exit: None,
            edit: 0,
            call: 0,
            landings: Default::default(),
            aligns_next: false,
            moves_ahead: None,
            switches: Default::default(),
        };
        emission.lay_out();
        let exhausted = emission.prologue();
        for index in 0..emission.emitter.layout.len() {
            emission.next =
                emission.emitter.layout.get(index + 1).map(|&next| emission.emitter.destinations[next]);
            emission.block(emission.emitter.layout[index]);
        }
        // The status of a handler may stand for an exception of an import.
        let may_pass = function.setting.has_exceptions && function.abi == Asm::TARGET.program_abi;
        let handler_may_fail = emission.emitter.traps.keys().any(|trap| trap.kind.is_none());
        let passing = (may_pass && handler_may_fail).then(|| emission.passing(0));
        emission.emit_landings();
        while let Some((label, edge)) = emission.emitter.detours.pop() {
            emission.emitter.asm.bind(label);
            emission.follow(edge);
        }
        self.trap_stubs(function, exhausted, passing);
        self.asm.finish()
    }
}

impl<Asm: Encode> Emission<'_, Asm> {
    /// Gives the stub that it jumps to when the stack is exhausted, if it checks.
    fn prologue(&mut self) -> Option<Label> {
        let asm = &mut self.emitter.asm;
        if let bytes @ 1.. = self.function.popped_bytes(Asm::TARGET) {
            asm.note(Change::Pops(bytes));
        }
        let exhausted = self.framed.checks_stack.then(|| asm.label());
        asm.prologue(&self.framed, exhausted);
        asm.note(Change::Body);
        exhausted
    }

    fn after_call(&mut self, popped: u32) {
        if popped > 0 {
            self.emitter.asm.note_during_call(Change::Grow(-(popped as i32)));
        }
        self.emitter.asm.after_call(&self.framed, popped);
    }

    fn leave(&mut self) {
        let is_undone = |step: &&Step| **step != Step::Link;
        if self.framed.frame.steps.iter().filter(is_undone).count() > MOST_REPEATED_STEPS {
            if let Some(exit) = self.exit {
                return self.emitter.asm.jump(None, exit);
            }
            let exit = *self.exit.insert(self.emitter.asm.label());
            self.emitter.asm.bind(exit);
        }
        self.emitter.asm.leave(&self.framed);
        self.emitter.asm.note(Change::Resume);
    }

    fn has_moves(&self, edge: usize) -> bool {
        !self.allocation.on_edge[edge].is_empty() && self.moves_ahead.is_none_or(|(back, _)| back != edge)
    }

    /// Goes backward, so that a block knows where its successor leads. A loop header is always emitted.
    fn lay_out(&mut self) {
        let (function, mut edits) = (self.function, &self.allocation.before[..]);
        self.emitter.destinations.reset(function.blocks.len(), Label(0));
        self.emitter.layout.clear();
        for &block in self.flow.order.iter().rev() {
            let range = function.range(block);
            let last = function.terminator(block);
            let edge = function.first_edge(block);
            let earlier = edits
                .iter()
                .rposition(|&(before, _)| (before as usize) < range.start)
                .map_or(0, |index| index + 1);
            let is_bare = range.len() == 1
                && earlier == edits.len()
                && block != BlockId::ENTRY
                && self.flow.headed_by(block).is_none();
            edits = &edits[..earlier];
            let target = || function.edges.items[edge].target;
            self.emitter.destinations[block] =
                match (Asm::TARGET.row(last.row).kind, &function.operands[last.operands]) {
                    (Kind::Trap, &[Operand::Trap(kind, pos)]) if is_bare => {
                        self.emitter.trap(Trap { kind, pos })
                    }
                    (Kind::Jump, _)
                        if is_bare
                            && !self.has_moves(edge)
                            && self.flow.position(target()) > self.flow.position(block) =>
                    {
                        self.emitter.destinations[target()]
                    }
                    _ => {
                        self.emitter.layout.push(block);
                        self.emitter.asm.label()
                    }
                };
        }
        self.emitter.layout.reverse();
        // Stack maps are listed in flow order.
        if !function.setting.has_stack_maps && function.blocks.iter().any(|block| block.is_rare) {
            self.emitter.layout.sort_by_key(|&block| function.blocks[block].is_rare);
        }
    }

    fn block(&mut self, block: BlockId) {
        let (function, edits) = (self.function, &self.allocation.before);
        self.approach(block);
        self.emitter.asm.bind(self.emitter.destinations[block]);
        // The cursor is wrong only past a rare block, or at one.
        let start = function.range(block).start;
        let is_behind = edits.get(self.edit).is_some_and(|&(before, _)| (before as usize) < start);
        if function.blocks[block].is_rare || is_behind {
            self.edit = self.allocation.first_move_from(start);
        }
        for index in function.range(block) {
            self.emitter.asm.locate(function.insts.items[index].pos);
            self.moves_before(index, function.range(block).end);
            if self.instruction(block, index) {
                break;
            }
        }
    }

    /// The allocator's moves before an instruction, in a block that goes up to `end`.
    #[inline]
    fn moves_before(&mut self, index: usize, end: usize) {
        let (function, edits) = (self.function, &self.allocation.before);
        while let Some((_, step)) = edits.get(self.edit).filter(|edit| edit.0 as usize == index) {
            self.copy(step, &function.insts.items[index..end]);
            self.edit += 1;
        }
    }

    /// Returns whether it has emitted the rest of the block too.
    #[inline]
    fn instruction(&mut self, block: BlockId, index: usize) -> bool {
        let (function, inst) = (self.function, &self.function.insts.items[index]);
        let info = Asm::TARGET.row(inst.row);
        let edge = function.first_edge(block);
        let operands = &self.function.operands[inst.operands][..info.operands.len()];
        match (info.kind, operands) {
            (Kind::Plain, _) => self.emitter.asm.instruction(&self.framed, inst.row, operands),
            (Kind::Conditional, &[ref own @ .., Operand::Cond(condition)]) => {
                let skip = self.emitter.asm.label();
                self.emitter.asm.jump(Some(condition.negated()), skip);
                self.emitter.asm.instruction(&self.framed, inst.row, own);
                self.emitter.asm.bind(skip);
            }
            (Kind::Call, _) if inst.abi == Asm::TARGET.program_abi && function.calls_handler(inst) => {
                self.emitter.asm.call_c_as_program(&self.framed, inst.row, operands)
            }
            (Kind::Call, _) => return self.call(block, index, operands),
            (Kind::Allocate, &[Operand::Reg(bytes), _]) if let Some(bytes) = bytes.physical() => {
                self.emitter.asm.allocate(&self.framed, bytes)
            }
            (Kind::ThreadAddress, &[Operand::Reg(into), Operand::Symbol(offset)])
                if let Some(into) = into.physical() =>
            {
                self.emitter.asm.thread_address(function.setting, into, offset)
            }
            (Kind::TrapIf, &[Operand::Cond(condition), Operand::Trap(kind, pos)]) => {
                let stub = self.emitter.trap(Trap { kind, pos });
                let following = || &function.insts.items[index + 1..function.range(block).end];
                self.emitter.asm.branch(condition, stub, || moves::needs_flags(Asm::TARGET, following()));
            }
            (Kind::Trap, &[Operand::Trap(kind, pos)]) => {
                let stub = self.emitter.trap(Trap { kind, pos });
                self.emitter.asm.jump(None, stub);
            }
            (Kind::Jump, _) if self.repeats_test(block) || self.repeats_dispatch(block) => {
                self.repeat_header(block, edge)
            }
            (Kind::Jump, _) => self.follow(edge),
            (Kind::Branch, &[Operand::Cond(condition)]) => self.branch(block, condition, edge),
            (Kind::Switch, _) => self.switch(block, operands),
            (Kind::Return, _) => self.leave(),
            (Kind::TailCall, _) => {
                self.emitter.asm.tail_call(&self.framed, inst, operands);
                self.emitter.asm.note(Change::Resume);
            }
            (Kind::Entry, _) => {}
            _ => unreachable!("the operands of `{}` do not fit its row", info.name),
        }
        false
    }

    /// Returns whether it has emitted the rest of the block too.
    fn call(&mut self, block: BlockId, index: usize, operands: &[Operand]) -> bool {
        let (setting, inst) = (self.function.setting, &self.function.insts.items[index]);
        self.emitter.asm.instruction(&self.framed, inst.row, operands);
        let popped = if Asm::TARGET.abi(inst.abi).callee_pops { inst.stack_bytes } else { 0 };
        if setting.has_stack_maps {
            let (_, slots) = &self.allocation.references[self.call];
            self.emitter.asm.map_stack(self.framed.stack_map(slots, popped));
            self.call += 1;
        }
        if setting.has_exceptions && inst.abi == Asm::TARGET.program_abi {
            return self.after_throwing_call(block, index, popped);
        }
        self.after_call(popped);
        false
    }

    fn destination(&self, edge: usize) -> Label {
        match self.moves_ahead {
            Some((back, moves)) if back == edge => moves,
            _ => self.emitter.destinations[self.function.edges.items[edge].target],
        }
    }

    /// Makes the edge's moves here, and goes on to its target.
    fn follow(&mut self, edge: usize) {
        if self.has_moves(edge) {
            self.edge_moves(edge);
        }
        if Some(self.destination(edge)) != self.next {
            self.emitter.asm.jump(None, self.destination(edge));
        }
    }

    /// Where to jump to take the edge.
    fn entrance(&mut self, edge: usize) -> Label {
        if !self.has_moves(edge) {
            return self.destination(edge);
        }
        let label = self.emitter.asm.label();
        self.emitter.detours.push((label, edge));
        label
    }

    fn branch(&mut self, block: BlockId, condition: Cond, first: usize) {
        // One edge is followed in line. That suits a back edge with moves, then the way to the next block, then
        // any edge with moves; and least of all a back edge without, which a lone conditional jump can take.
        let merit = |edge: usize| {
            let is_back =
                self.flow.position(self.function.edges.items[edge].target) <= self.flow.position(block);
            (
                is_back && self.has_moves(edge),
                Some(self.destination(edge)) == self.next,
                self.has_moves(edge),
                !is_back,
            )
        };
        let (condition, taken, followed) = if merit(first) > merit(first + 1) {
            (condition.negated(), first + 1, first)
        } else {
            (condition, first, first + 1)
        };
        let label = self.entrance(taken);
        self.emitter.asm.branch(condition, label, || false);
        self.follow(followed);
    }

    fn switch(&mut self, id: BlockId, operands: &[Operand]) {
        if !self.switches.contains_key(&id) {
            let (function, block) = (self.function, &self.function.blocks[id]);
            let entrances: Vec<Label> = block.edges.range().map(|edge| self.entrance(edge)).collect();
            let targets = function.cases[block.cases].iter().map(|&edge| entrances[edge as usize]);
            let table = self.emitter.asm.ledger().table(targets.collect());
            self.switches.insert(id, Cases { table, count: block.cases.len(), default: entrances[0] });
        }
        self.emitter.asm.switch(operands, self.switches[&id]);
    }
}
