//! Prologues, epilogues and tail calls, from the frame's plan.

use std::mem::offset_of;

use super::{Assembler, Emission, r};
use crate::mir::abi::WORD;
use crate::mir::frame::{Frame, Needs, Step};
use crate::mir::{Address, Area, Function, Inst, Kind, OnTrap, Operand, PReg, Row, Symbol};
use crate::runtime::{Context, StackMap};
use crate::x86_64::unwind::Change;
use crate::x86_64::{TARGET, cc, field, reg, row};

/// A frame up to this size fits in the reserve below the stack limit.
pub(super) const SMALL_FRAME: u32 = 1024;

/// An epilogue of more steps than this is emitted once, and jumped to.
const MOST_REPEATED_STEPS: usize = 3;

fn stack(offset: i32) -> Operand {
    Operand::Mem(Address::at(reg::RSP, offset))
}

pub(super) fn plan(function: &Function, mut needs: Needs) -> Frame {
    let (setting, platform) = (function.setting, function.setting.platform.facts());
    let may_trap = || function.operands.items.iter().any(|operand| matches!(operand, Operand::Trap(..)));
    if setting.on_trap == OnTrap::Call && may_trap() {
        (needs.makes_calls, needs.outgoing_bytes) = (true, platform.shadow_space);
    }
    Frame::plan(&TARGET, platform, function, needs)
}

impl Assembler {
    pub(super) fn pop_return_address(&mut self, into: PReg) {
        self.emit(row::POP, &[r(into)]);
        self.note(Change::Grow(-(WORD as i32)));
        self.note(Change::ReturnIn(into));
    }

    /// A `ret` keeps the processor's prediction of returns in step, as a jump would not.
    pub(super) fn return_to(&mut self, address: PReg) {
        self.emit(row::PUSH, &[r(address)]);
        self.note(Change::Grow(WORD as i32));
        self.note(Change::ReturnAt(0));
        self.emit(row::RET, &[]);
    }
}

impl Emission<'_> {
    /// Describes the frame for the call that was just emitted, whose callee pops so many bytes.
    pub(super) fn map_stack(&mut self, popped: u32) {
        let slots = &self.allocation.references[self.call].1;
        let spilled = slots.iter().map(|&slot| (Area::Spill(slot), 0));
        let kept = self.function.slot_references.iter().map(|&(slot, offset)| (Area::Local(slot), offset));
        let offset = |(area, offset): (Area, u32)| self.frame.offset(area) + offset as i32 - popped as i32;
        let mut references = Vec::from_iter(spilled.chain(kept).map(offset));
        references.sort_unstable();
        references.dedup();
        let return_address = self.frame.size - popped;
        let caller = return_address + WORD + self.function.popped_bytes(&TARGET);
        self.e.asm.map_stack(StackMap { references: references.into(), return_address, caller });
        self.call += 1;
    }

    /// Emits an instruction that changes the frame.
    fn change(&mut self, row: Row, operands: &[Operand], change: Change) {
        self.emit(row, operands);
        self.e.asm.note(change);
    }

    /// Lowers the stack pointer.
    pub(super) fn grow(&mut self, by: i32) {
        let row = if by > 0 { row::SUB64 } else { row::ADD64 };
        self.change(row, &[r(reg::RSP), r(reg::RSP), Operand::Imm(by.abs().into())], Change::Grow(by));
    }

    /// rax is free here: no convention passes a function that we define anything in it.
    pub(super) fn prologue(&mut self) {
        if let bytes @ 1.. = self.function.popped_bytes(&TARGET) {
            self.e.asm.note(Change::Pops(bytes));
        }
        // Handlers watch the stack themselves.
        let may_recurse = |inst: &Inst| {
            let is_handler =
                |target: &Operand| matches!(target, Operand::Symbol(Symbol::Handler(_) | Symbol::CallImport));
            TARGET.row(inst.row).kind == Kind::Call && !is_handler(&self.function.operands[inst.operands][0])
        };
        let is_large = self.frame.size > SMALL_FRAME;
        if self.function.setting.checks_stack
            && (is_large
                || self.allocation.needs.makes_calls && self.function.insts.items.iter().any(may_recurse))
        {
            if is_large {
                self.emit(row::LEA64, &[r(reg::RAX), stack(-(self.frame.size as i32))]);
            }
            self.emit(
                row::CMP64,
                &[
                    r(if is_large { reg::RAX } else { reg::RSP }),
                    field(offset_of!(Context, active.stack_limit)),
                ],
            );
            let stub = *self.exhausted.insert(self.e.asm.label());
            self.e.asm.jump(Some(cc::B), stub);
        }
        for step in self.frame.steps.clone() {
            match step {
                Step::Push(reg) => self.change(row::PUSH, &[r(reg)], Change::Push(reg)),
                Step::Probe(depth) => self.emit(row::TEST32, &[stack(-(depth as i32)), r(reg::RAX)]),
                Step::ProbeLoop { count, interval } => self.probe_loop(count, interval),
                Step::Allocate(bytes) => self.grow(bytes as i32),
                Step::Save(reg, offset) => {
                    self.change(row::MOVAPS_TO, &[stack(offset), r(reg)], Change::Save(reg, offset))
                }
            }
        }
        self.e.asm.note(Change::Body);
    }

    fn probe_loop(&mut self, count: u32, interval: u32) {
        let (asm, depth) = (&mut self.e.asm, r(reg::RAX));
        let again = asm.label();
        asm.emit(row::XOR32, &[depth; 3]);
        asm.bind(again);
        asm.emit(row::SUB64, &[depth, depth, Operand::Imm(interval.into())]);
        asm.emit(
            row::TEST32,
            &[Operand::Mem(Address { index: reg::RAX.into(), ..Address::at(reg::RSP, 0) }), depth],
        );
        asm.emit(row::CMP64, &[depth, Operand::Imm(-i64::from(count * interval))]);
        asm.jump(Some(cc::NE), again);
    }

    fn epilogue(&mut self) {
        for step in self.frame.steps.clone().into_iter().rev() {
            match step {
                Step::Push(reg) => self.change(row::POP, &[r(reg)], Change::Pop(reg)),
                Step::Allocate(bytes) => self.grow(-(bytes as i32)),
                Step::Save(reg, offset) => {
                    self.change(row::MOVAPS, &[r(reg), stack(offset)], Change::Restore(reg))
                }
                Step::Probe(_) | Step::ProbeLoop { .. } => {}
            }
        }
    }

    pub(super) fn leave(&mut self) {
        if self.frame.steps.len() > MOST_REPEATED_STEPS {
            if let Some(exit) = self.exit {
                return self.e.asm.jump(None, exit);
            }
            let exit = *self.exit.insert(self.e.asm.label());
            self.e.asm.bind(exit);
        }
        self.epilogue();
        match self.function.popped_bytes(&TARGET) {
            0 => self.emit(row::RET, &[]),
            bytes @ ..=0xffff => self.emit(row::RET_POP, &[Operand::Imm(bytes.into())]),
            bytes => {
                // rsi carries no result.
                self.e.asm.pop_return_address(reg::RSI);
                self.grow(-(bytes as i32));
                self.e.asm.return_to(reg::RSI);
            }
        }
        self.e.asm.note(Change::Resume);
    }

    /// The callee's stack arguments must end where ours did, with the return address below them.
    pub(super) fn tail_call(&mut self, inst: &Inst, target: &[Operand]) {
        if !inst.abi.facts().callee_pops || self.function.incoming_bytes == 0 && inst.stack_bytes == 0 {
            self.epilogue();
        } else {
            self.replace_arguments(inst.stack_bytes as i32);
        }
        self.change(inst.row, target, Change::Resume);
    }

    fn replace_arguments(&mut self, bytes: i32) {
        // The arguments may overwrite the saved registers, so those are restored first.
        let (size, word) = (self.frame.size as i32, WORD as i32);
        let mut depth = size;
        for step in self.frame.steps.clone() {
            if let Step::Push(reg) = step {
                depth -= word;
                self.change(row::MOV64, &[r(reg), stack(depth)], Change::Restore(reg));
            }
        }
        // This register carries no argument.
        let copy = |this: &mut Self, to: i32, from: i32| {
            this.emit(row::LOADF64, &[r(reg::XMM15), stack(from)]);
            this.emit(row::STOREF64, &[stack(to), r(reg::XMM15)]);
        };
        // More arguments than we received overwrite the return address too. It then waits below them, since
        // unwinders cannot read it from a vector register.
        let spare = self.function.incoming_bytes as i32 - bytes;
        let (outgoing, old) = if spare < 0 { (word, 0) } else { (0, size) };
        if spare < 0 {
            self.grow(word);
            copy(self, old, size + word);
            self.e.asm.note(Change::ReturnAt(old));
        }
        let new = outgoing + size + spare;
        for offset in (0..bytes).step_by(WORD as usize).rev() {
            copy(self, new + word + offset, outgoing + offset);
        }
        if new != old {
            copy(self, new, old);
            self.e.asm.note(Change::ReturnAt(new));
        }
        self.change(row::LEA64, &[r(reg::RSP), stack(new)], Change::Grow(-new));
    }
}
