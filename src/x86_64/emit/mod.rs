//! Emission: allocated MIR to machine code.
//!
//! Blocks keep their flow order. Those that only jump on or trap are not emitted: jumps go straight to where
//! they lead. The moves of a taken edge, and the stubs that raise traps, follow the last block.

mod assembler;
mod frame;
mod moves;
#[cfg(feature = "object")]
pub(crate) mod process;
#[cfg(jit_host)]
pub(crate) mod stubs;
#[cfg(test)]
mod tests;

use std::mem::offset_of;

use assembler::{Assembler, Label};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::unwind::Change;
use super::{ENCODINGS, MachineCode, TARGET, abi, cc, field, reg, row};
use crate::air::BlockId;
use crate::base::{Flow, IdVec};
use crate::catalog::TrapKind;
use crate::catalog::rows::Status;
use crate::diag::Pos;
use crate::mir::frame::Frame;
use crate::mir::regalloc::Allocation;
use crate::mir::{Address, Cond, Function, Inst, Kind, OnTrap, Operand, PReg, Reg, Row, Setting, Symbol};
use crate::runtime::Context;

/// The most padding that is spent on aligning an innermost loop.
const LOOP_PADDING: u8 = 15;

type Trap = (Option<TrapKind>, Pos);

/// The emitter, with buffers to reuse.
#[derive(Default)]
pub(crate) struct Emitter {
    asm: Assembler,
    /// For each block, where a jump to it goes.
    destinations: IdVec<BlockId, Label>,
    /// The blocks that are emitted.
    layout: Vec<BlockId>,
    traps: FxHashMap<Trap, Label>,
    /// Edges whose moves wait until after the last block.
    detours: Vec<(Label, usize)>,
}

struct Emission<'a> {
    e: &'a mut Emitter,
    function: &'a Function,
    flow: &'a Flow,
    allocation: &'a Allocation,
    frame: Frame,
    /// The label of the block that is emitted next.
    next: Option<Label>,
    /// The epilogue that every return shares, once it has a label.
    exit: Option<Label>,
    /// The stub that the prologue jumps to, before there is a frame, when the stack is exhausted.
    exhausted: Option<Label>,
    /// The index of the next move in `allocation.before`.
    edit: usize,
    /// The index of the next call in `allocation.references`.
    call: usize,
}

fn r(reg: PReg) -> Operand {
    Operand::Reg(reg.into())
}

impl Emitter {
    pub fn run(&mut self, function: &Function, flow: &Flow, allocation: &Allocation) -> MachineCode {
        let frame = frame::plan(function, allocation.needs);
        let mut emission = Emission {
            e: self,
            function,
            flow,
            allocation,
            frame,
            next: None,
            exit: None,
            exhausted: None,
            edit: 0,
            call: 0,
        };
        emission.lay_out();
        emission.prologue();
        for index in 0..emission.e.layout.len() {
            emission.next = emission.e.layout.get(index + 1).map(|&next| emission.e.destinations[next]);
            emission.block(emission.e.layout[index]);
        }
        while let Some((label, edge)) = emission.e.detours.pop() {
            emission.e.asm.bind(label);
            emission.follow(edge);
        }
        let exhausted = emission.exhausted;
        let mut traps: Vec<(Label, Trap)> = self.traps.drain().map(|(trap, label)| (label, trap)).collect();
        traps.sort_unstable_by_key(|entry| entry.0);
        if let Some(label) = exhausted {
            self.asm.bind(label);
            self.asm.note(Change::Reset);
            self.asm.note(Change::Pops(function.popped_bytes(&TARGET)));
            raise(&mut self.asm, (Some(TrapKind::StackExhausted), Pos::NONE));
        }
        for (label, trap) in traps {
            self.asm.bind(label);
            match function.setting.on_trap {
                OnTrap::Unwind => raise(&mut self.asm, trap),
                _ => halt(&mut self.asm, function.setting, trap),
            }
        }
        self.asm.finish()
    }

    fn trap(&mut self, trap: Trap) -> Label {
        *self.traps.entry(trap).or_insert_with(|| self.asm.label())
    }
}

/// Leaves all generated frames at once, by returning from the entry stub's call.
fn raise(asm: &mut Assembler, (kind, pos): Trap) {
    if let Some(offset) = pos.offset() {
        asm.emit(row::STORE32, &[field(offset_of!(Context, active.trap_pos)), Operand::Imm(offset.into())]);
    }
    if let Some(kind) = kind {
        asm.emit(row::MOV32, &[r(reg::RAX), Operand::Imm(Status::trap(kind).0.into())]);
    }
    asm.emit(row::MOV64, &[r(reg::RSP), field(offset_of!(Context, active.entry_sp))]);
    asm.note(Change::Reset);
    asm.emit(row::RET, &[]);
    asm.note(Change::Resume);
}

/// Stops for good, where there is no context to return to.
fn halt(asm: &mut Assembler, setting: Setting, (kind, pos): Trap) {
    asm.locate(pos);
    if let (OnTrap::Call, Some(kind)) = (setting.on_trap, kind) {
        let arguments = [kind as i64, pos.offset().map_or(-1, i64::from)];
        for (&reg, value) in setting.platform.facts().arguments[0].iter().zip(arguments) {
            asm.emit(row::MOV32, &[r(reg), Operand::Imm(value)]);
        }
        asm.emit(row::CALL, &[Operand::Symbol(Symbol::TrapHandler)]);
    }
    asm.emit(row::UD2, &[]);
}

impl Emission<'_> {
    fn has_moves(&self, edge: usize) -> bool {
        !self.allocation.on_edge[edge].is_empty()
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
            self.e.destinations[block] = match (TARGET.row(last.row).kind, &function.operands[last.operands])
            {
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
    }

    fn block(&mut self, block: BlockId) {
        let (function, edits) = (self.function, &self.allocation.before);
        if let Some(index) = self.flow.headed_by(block) {
            // Inner loops come right before the loop around them.
            let has_inner_loop = index > 0 && self.flow.loops[index as usize - 1].parent == Some(index);
            if !has_inner_loop {
                self.e.asm.align(LOOP_PADDING);
            }
        }
        self.e.asm.bind(self.e.destinations[block]);
        for index in function.range(block) {
            self.e.asm.locate(function.insts.items[index].pos);
            while let Some((_, step)) = edits.get(self.edit).filter(|edit| edit.0 as usize == index) {
                self.copy(step, &function.insts.items[index..function.range(block).end]);
                self.edit += 1;
            }
            self.instruction(block, &function.insts.items[index]);
        }
    }

    /// Emits a row whose operands may name parts of the frame.
    #[inline]
    fn emit(&mut self, row: Row, operands: &[Operand]) {
        if !operands.iter().any(|operand| matches!(operand, Operand::Frame(..))) {
            return self.e.asm.emit(row, operands);
        }
        let placed = operands.iter().map(|&operand| match operand {
            Operand::Frame(area, offset) => {
                Operand::Mem(Address::at(reg::RSP, self.frame.offset(area) + offset))
            }
            other => other,
        });
        self.e.asm.emit(row, &placed.collect::<SmallVec<[Operand; 5]>>());
    }

    #[inline]
    fn instruction(&mut self, block: BlockId, inst: &Inst) {
        let (info, edge) = (TARGET.row(inst.row), self.function.blocks[block].edges.range().start);
        let operands = &self.function.operands[inst.operands][..info.operands.len()];
        match (info.kind, operands) {
            (Kind::Plain, &[def, Operand::Reg(base), addend]) if info.untied && def != Operand::Reg(base) => {
                let address = match addend {
                    Operand::Reg(index) => Address { index, ..Address::at(base, 0) },
                    Operand::Imm(value) => Address::at(base, value as i32),
                    _ => unreachable!("a tie is kept when an operand is in memory"),
                };
                self.emit(
                    ENCODINGS[usize::from(inst.row.0)].untied.unwrap_or(inst.row),
                    &[def, Operand::Mem(address)],
                );
            }
            (Kind::Plain, _) => self.emit(inst.row, operands),
            (Kind::Conditional, &[ref own @ .., Operand::Cond(condition)]) => {
                let skip = self.e.asm.label();
                self.e.asm.jump(Some(condition.negated()), skip);
                self.emit(inst.row, own);
                self.e.asm.bind(skip);
            }
            (Kind::Call, _) => {
                self.emit(inst.row, operands);
                let popped = if inst.abi.facts().callee_pops { inst.stack_bytes } else { 0 };
                if self.function.setting.has_stack_maps {
                    self.map_stack(popped);
                }
                if popped > 0 {
                    self.e.asm.note_during_call(Change::Grow(-(popped as i32)));
                    self.grow(popped as i32);
                } else if self.function.setting.platform == abi::WIN64
                    && self.function.popped_bytes(&TARGET) > 0
                {
                    // If the call returned to an epilogue, Windows would unwind by playing that, and pop the
                    // arguments that the caller's unwind data counts too.
                    self.emit(row::NOP, &[]);
                }
            }
            (Kind::TrapIf, &[Operand::Cond(condition), Operand::Trap(kind, pos)]) => {
                let stub = self.e.trap((kind, pos));
                self.e.asm.jump(Some(condition), stub);
            }
            (Kind::Trap, &[Operand::Trap(kind, pos)]) => {
                let stub = self.e.trap((kind, pos));
                self.e.asm.jump(None, stub);
            }
            (Kind::Jump, _) => self.follow(edge),
            (Kind::Branch, &[Operand::Cond(condition)]) => self.branch(block, condition, edge),
            (Kind::Switch, &[Operand::Reg(index), Operand::Reg(table), Operand::Reg(entry)]) => {
                self.switch(block, index, table, entry)
            }
            (Kind::Return, _) => self.leave(),
            (Kind::TailCall, _) => self.tail_call(inst, operands),
            (Kind::Entry, _) => {}
            _ => unreachable!("the operands of `{}` do not fit its row", info.name),
        }
    }

    fn destination(&self, edge: usize) -> Label {
        self.e.destinations[self.function.edges.items[edge].target]
    }

    /// Makes the edge's moves here, and goes on to its target.
    fn follow(&mut self, edge: usize) {
        let allocation = self.allocation;
        allocation.edge_moves[allocation.on_edge[edge]].iter().for_each(|step| self.copy(step, &[]));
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
        self.e.asm.jump(Some(condition), label);
        self.follow(followed);
    }

    fn switch(&mut self, block: BlockId, index: Reg, table: Reg, entry: Reg) {
        let (function, block) = (self.function, &self.function.blocks[block]);
        let entrances: Vec<Label> = block.edges.range().map(|edge| self.entrance(edge)).collect();
        let (asm, [at, offset]) = (&mut self.e.asm, [table, entry].map(Operand::Reg));
        asm.emit(row::CMP32, &[Operand::Reg(index), Operand::Imm(block.cases.len() as i64)]);
        asm.jump(Some(cc::AE), entrances[0]);
        asm.load_table(
            PReg(table.0 as u8),
            function.cases[block.cases].iter().map(|&edge| entrances[edge as usize]).collect(),
        );
        asm.emit(
            row::MOVSX32_64,
            &[offset, Operand::Mem(Address { base: table, index, scale: 4, displacement: 0 })],
        );
        asm.emit(row::ADD64, &[at, at, offset]);
        asm.emit(row::JMP_TO, &[at]);
    }
}
