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

pub(crate) use encoder::{Assemble, Cases, Encode, Trap};
pub(crate) use frame::Framed;
#[cfg(jit_host)]
pub(super) use frame::SMALL_FRAME;
pub(crate) use ledger::{Label, Ledger, Place};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::MachineCode;
use super::unwind::Change;
use crate::air::BlockId;
use crate::base::{Flow, IdVec};
use crate::catalog::TrapKind;
use crate::catalog::rows::Status;
use crate::mir::frame::Step;
use crate::mir::regalloc::Allocation;
use crate::mir::{Cond, Function, Kind, OnTrap, Operand};

/// An epilogue of more steps than this is emitted once, and jumped to.
const MOST_REPEATED_STEPS: usize = 3;

/// The ends of trap stubs that hold a position, each with the status that it has yet to set.
type Tails = SmallVec<[(Option<TrapKind>, Label); 4]>;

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
    e: &'a mut Emitter<Asm>,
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
            e: self,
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
        for index in 0..emission.e.layout.len() {
            emission.next = emission.e.layout.get(index + 1).map(|&next| emission.e.destinations[next]);
            emission.block(emission.e.layout[index]);
        }
        // The status of a handler may stand for an exception of an import.
        let may_pass = function.setting.has_exceptions && function.abi == Asm::TARGET.program_abi;
        let passing =
            (may_pass && emission.e.traps.keys().any(|trap| trap.0.is_none())).then(|| emission.passing(0));
        emission.emit_landings();
        while let Some((label, edge)) = emission.e.detours.pop() {
            emission.e.asm.bind(label);
            emission.follow(edge);
        }
        self.trap_stubs(function, exhausted, passing);
        self.asm.finish()
    }
}

impl<Asm: Encode> Emitter<Asm> {
    fn trap(&mut self, trap: Trap) -> Label {
        *self.traps.entry(trap).or_insert_with(|| self.asm.label())
    }

    /// The prologue jumps to `exhausted` before there is a frame. An exception leaves by `passing`.
    fn trap_stubs(&mut self, function: &Function, exhausted: Option<Label>, passing: Option<Label>) {
        if let Some(label) = exhausted {
            self.asm.bind(label);
            self.asm.note(Change::Reset);
            self.asm.note(Change::Pops(function.popped_bytes(Asm::TARGET)));
            self.asm.hold_status(Status::trap(TrapKind::StackExhausted));
            self.asm.raise(false);
        }
        let mut traps: Vec<(Label, Trap)> = self.traps.drain().map(|(trap, label)| (label, trap)).collect();
        traps.sort_unstable_by_key(|entry| entry.0);
        let mut tails = Tails::new();
        for (label, trap) in traps {
            self.asm.bind(label);
            match function.setting.on_trap {
                OnTrap::Unwind => self.raise(trap, &mut tails, passing),
                OnTrap::Halt | OnTrap::Call => self.asm.halt(function.setting, trap),
            }
        }
    }

    /// A stub sets its position and its status, and joins an earlier one as soon as the rest is the same.
    fn raise(&mut self, (kind, pos): Trap, tails: &mut Tails, passing: Option<Label>) {
        let has_position = pos.offset().inspect(|&offset| self.asm.hold_position(offset)).is_some();
        if let Some(kind) = kind {
            if has_position && self.joins(Some(kind), tails) {
                return;
            }
            self.asm.hold_status(Status::trap(kind));
        } else if let Some(passing) = passing {
            self.asm.divert_exception(passing, has_position);
        }
        if !(has_position && self.joins(None, tails)) {
            self.asm.raise(has_position);
        }
    }

    /// Jumps to that tail if there is one, and otherwise starts it here.
    fn joins(&mut self, kind: Option<TrapKind>, tails: &mut Tails) -> bool {
        if let Some(&(_, tail)) = tails.iter().find(|tail| tail.0 == kind) {
            self.asm.jump(None, tail);
            return true;
        }
        let tail = self.asm.label();
        self.asm.bind(tail);
        tails.push((kind, tail));
        false
    }
}

impl<Asm: Encode> Emission<'_, Asm> {
    /// Gives the stub that it jumps to when the stack is exhausted, if it checks.
    fn prologue(&mut self) -> Option<Label> {
        let asm = &mut self.e.asm;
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
            self.e.asm.note_during_call(Change::Grow(-(popped as i32)));
        }
        self.e.asm.after_call(&self.framed, popped);
    }

    fn leave(&mut self) {
        let is_undone = |step: &&Step| **step != Step::Link;
        if self.framed.frame.steps.iter().filter(is_undone).count() > MOST_REPEATED_STEPS {
            if let Some(exit) = self.exit {
                return self.e.asm.jump(None, exit);
            }
            let exit = *self.exit.insert(self.e.asm.label());
            self.e.asm.bind(exit);
        }
        self.e.asm.leave(&self.framed);
        self.e.asm.note(Change::Resume);
    }

    fn has_moves(&self, edge: usize) -> bool {
        !self.allocation.on_edge[edge].is_empty() && self.moves_ahead.is_none_or(|ahead| ahead.0 != edge)
    }

    /// Goes backward, so that a block knows where its successor leads. A loop header is always emitted.
    fn lay_out(&mut self) {
        let (function, mut edits) = (self.function, &self.allocation.before[..]);
        self.e.destinations.reset(function.blocks.len(), Label(0));
        self.e.layout.clear();
        for &block in self.flow.order.iter().rev() {
            let (range, last, edge) = (
                function.range(block),
                function.terminator(block),
                function.blocks[block].edges.range().start,
            );
            let earlier =
                edits.iter().rposition(|edit| (edit.0 as usize) < range.start).map_or(0, |index| index + 1);
            let is_bare = range.len() == 1
                && earlier == edits.len()
                && block != BlockId::ENTRY
                && self.flow.headed_by(block).is_none();
            edits = &edits[..earlier];
            let target = || function.edges.items[edge].target;
            self.e.destinations[block] =
                match (Asm::TARGET.row(last.row).kind, &function.operands[last.operands]) {
                    (Kind::Trap, &[Operand::Trap(kind, pos)]) if is_bare => self.e.trap((kind, pos)),
                    (Kind::Jump, _)
                        if is_bare
                            && !self.has_moves(edge)
                            && self.flow.position(target()) > self.flow.position(block) =>
                    {
                        self.e.destinations[target()]
                    }
                    _ => {
                        self.e.layout.push(block);
                        self.e.asm.label()
                    }
                };
        }
        self.e.layout.reverse();
        // Stack maps are listed in flow order.
        if !function.setting.has_stack_maps && function.blocks.iter().any(|block| block.is_rare) {
            self.e.layout.sort_by_key(|&block| function.blocks[block].is_rare);
        }
    }

    fn block(&mut self, block: BlockId) {
        let (function, edits) = (self.function, &self.allocation.before);
        self.approach(block);
        self.e.asm.bind(self.e.destinations[block]);
        // The cursor is wrong only past a rare block, or at one.
        let is_earlier = |edit: &(u32, _)| (edit.0 as usize) < function.range(block).start;
        if function.blocks[block].is_rare || edits.get(self.edit).is_some_and(is_earlier) {
            self.edit = edits.partition_point(is_earlier);
        }
        for index in function.range(block) {
            self.e.asm.locate(function.insts.items[index].pos);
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
        let (info, edge) = (Asm::TARGET.row(inst.row), self.function.blocks[block].edges.range().start);
        let operands = &self.function.operands[inst.operands][..info.operands.len()];
        match (info.kind, operands) {
            (Kind::Plain, _) => self.e.asm.instruction(&self.framed, inst.row, operands),
            (Kind::Conditional, &[ref own @ .., Operand::Cond(condition)]) => {
                let skip = self.e.asm.label();
                self.e.asm.jump(Some(condition.negated()), skip);
                self.e.asm.instruction(&self.framed, inst.row, own);
                self.e.asm.bind(skip);
            }
            (Kind::Call, _) if inst.abi == Asm::TARGET.program_abi && function.calls_handler(inst) => {
                self.e.asm.call_c_as_program(&self.framed, inst.row, operands)
            }
            (Kind::Call, _) => {
                self.e.asm.instruction(&self.framed, inst.row, operands);
                let popped = if Asm::TARGET.abi(inst.abi).callee_pops { inst.stack_bytes } else { 0 };
                if self.function.setting.has_stack_maps {
                    self.e
                        .asm
                        .map_stack(self.framed.stack_map(&self.allocation.references[self.call].1, popped));
                    self.call += 1;
                }
                if function.setting.has_exceptions && inst.abi == Asm::TARGET.program_abi {
                    return self.after_throwing_call(block, index, popped);
                }
                self.after_call(popped);
            }
            (Kind::Allocate, &[Operand::Reg(bytes), _]) if let Some(bytes) = bytes.physical() => {
                self.e.asm.allocate(&self.framed, bytes)
            }
            (Kind::ThreadAddress, &[Operand::Reg(into), Operand::Symbol(offset)])
                if let Some(into) = into.physical() =>
            {
                self.e.asm.thread_address(function.setting, into, offset)
            }
            (Kind::TrapIf, &[Operand::Cond(condition), Operand::Trap(kind, pos)]) => {
                let stub = self.e.trap((kind, pos));
                let following = || &function.insts.items[index + 1..function.range(block).end];
                self.e.asm.branch(condition, stub, || moves::needs_flags(Asm::TARGET, following()));
            }
            (Kind::Trap, &[Operand::Trap(kind, pos)]) => {
                let stub = self.e.trap((kind, pos));
                self.e.asm.jump(None, stub);
            }
            (Kind::Jump, _) if self.repeats_test(block) || self.repeats_dispatch(block) => {
                self.repeat_header(block, edge)
            }
            (Kind::Jump, _) => self.follow(edge),
            (Kind::Branch, &[Operand::Cond(condition)]) => self.branch(block, condition, edge),
            (Kind::Switch, _) => self.switch(block, operands),
            (Kind::Return, _) => self.leave(),
            (Kind::TailCall, _) => {
                self.e.asm.tail_call(&self.framed, inst, operands);
                self.e.asm.note(Change::Resume);
            }
            (Kind::Entry, _) => {}
            _ => unreachable!("the operands of `{}` do not fit its row", info.name),
        }
        false
    }

    fn destination(&self, edge: usize) -> Label {
        match self.moves_ahead {
            Some((back, moves)) if back == edge => moves,
            _ => self.e.destinations[self.function.edges.items[edge].target],
        }
    }

    /// Makes the edge's moves here, and goes on to its target.
    fn follow(&mut self, edge: usize) {
        let allocation = self.allocation;
        if self.has_moves(edge) {
            allocation.edge_moves[allocation.on_edge[edge]].iter().for_each(|step| self.copy(step, &[]));
        }
        if Some(self.destination(edge)) != self.next {
            self.e.asm.jump(None, self.destination(edge));
        }
    }

    /// Where to jump to take the edge.
    fn entrance(&mut self, edge: usize) -> Label {
        if !self.has_moves(edge) {
            return self.destination(edge);
        }
        let label = self.e.asm.label();
        self.e.detours.push((label, edge));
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
        self.e.asm.branch(condition, label, || false);
        self.follow(followed);
    }

    fn switch(&mut self, id: BlockId, operands: &[Operand]) {
        if !self.switches.contains_key(&id) {
            let (function, block) = (self.function, &self.function.blocks[id]);
            let entrances: Vec<Label> = block.edges.range().map(|edge| self.entrance(edge)).collect();
            let targets = function.cases[block.cases].iter().map(|&edge| entrances[edge as usize]);
            let table = self.e.asm.ledger().table(targets.collect());
            self.switches.insert(id, Cases { table, count: block.cases.len(), default: entrances[0] });
        }
        self.e.asm.switch(operands, self.switches[&id]);
    }
}
