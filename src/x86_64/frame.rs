//! Prologues, epilogues and tail calls, from the frame's plan.

use std::mem::offset_of;

use super::{Assembler, TARGET, cc, reg, row};
use crate::codegen::emit::{Assemble, Framed, Label, r};
use crate::codegen::unwind::Change;
use crate::mir::abi::WORD;
use crate::mir::frame::{Frame, Step};
use crate::mir::{Address, Operand, PReg, Row};
use crate::runtime::Context;

fn stack(offset: i32) -> Operand {
    Operand::Mem(Address::at(reg::RSP, offset))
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

    /// Emits an instruction that changes the frame.
    fn change(&mut self, row: Row, operands: &[Operand], change: Change) {
        self.emit(row, operands);
        self.note(change);
    }

    /// Lowers the stack pointer.
    pub(super) fn grow(&mut self, by: i32) {
        if by == 0 {
            return;
        }
        let row = if by > 0 { row::SUB64 } else { row::ADD64 };
        self.change(row, &[r(reg::RSP), r(reg::RSP), Operand::Imm(by.abs().into())], Change::Grow(by));
    }

    /// rax is free in a prologue: no convention passes a function that we define anything in it.
    pub(super) fn check_stack(&mut self, framed: &Framed, exhausted: Label) {
        let lowest = if framed.is_large() {
            self.emit(row::LEA64, &[r(reg::RAX), stack(-(framed.frame.size as i32))]);
            reg::RAX
        } else {
            reg::RSP
        };
        self.emit(row::CMP64, &[r(lowest), TARGET.context_field(offset_of!(Context, active.stack_limit))]);
        self.jump(Some(cc::B), exhausted);
    }

    pub(super) fn build_frame(&mut self, steps: &[Step]) {
        for &step in steps {
            match step {
                Step::Push(reg) => self.change(row::PUSH, &[r(reg)], Change::Push(reg)),
                Step::Probe(depth) => self.emit(row::TEST32, &[stack(-(depth as i32)), r(reg::RAX)]),
                Step::ProbeLoop { count, interval } => self.probe_loop(count, interval),
                Step::Allocate(bytes) => self.grow(bytes as i32),
                Step::Anchor(anchor) => {
                    self.change(row::MOV64, &[r(anchor), r(reg::RSP)], Change::Base(anchor))
                }
                Step::Save(reg, offset) => {
                    self.change(row::MOVAPS_TO, &[stack(offset), r(reg)], Change::Save(reg, offset))
                }
                Step::PushPair(..) | Step::Link => unreachable!("this target has no frame record"),
            }
        }
    }

    fn probe_loop(&mut self, count: u32, interval: u32) {
        let depth = r(reg::RAX);
        let again = self.label();
        self.emit(row::XOR32, &[depth; 3]);
        self.bind(again);
        self.emit(row::SUB64, &[depth, depth, Operand::Imm(interval.into())]);
        self.emit(
            row::TEST32,
            &[Operand::Mem(Address { index: reg::RAX.into(), ..Address::at(reg::RSP, 0) }), depth],
        );
        self.emit(row::CMP64, &[depth, Operand::Imm(-i64::from(count * interval))]);
        self.jump(Some(cc::NE), again);
    }

    /// Gives back the stack that the function has allocated.
    pub(super) fn release_allocated(&mut self, framed: &Framed) {
        if let Some(anchor) = framed.function.anchor {
            self.change(row::MOV64, &[r(reg::RSP), r(anchor)], Change::Base(reg::RSP));
        }
    }

    pub(super) fn allocate_by_pages(&mut self, framed: &Framed, bytes: PReg) {
        let page = Operand::Imm(TARGET.abi(framed.function.abi).probe_interval.into());
        let [again, last] = [(); 2].map(|()| self.label());
        let step = |this: &mut Self, by: Operand| {
            this.emit(row::SUB64, &[r(reg::RSP), r(reg::RSP), by]);
            this.emit(row::TEST32, &[stack(0), r(bytes)]);
        };
        self.bind(again);
        self.emit(row::CMP64, &[r(bytes), page]);
        self.jump(Some(cc::B), last);
        step(self, page);
        self.emit(row::SUB64, &[r(bytes), r(bytes), page]);
        self.jump(None, again);
        self.bind(last);
        step(self, r(bytes));
        self.emit(row::LEA64, &[r(bytes), stack(framed.frame.outgoing_bytes as i32)]);
    }

    pub(super) fn undo_frame(&mut self, steps: &[Step]) {
        for &step in steps.iter().rev() {
            match step {
                Step::Push(reg) => self.change(row::POP, &[r(reg)], Change::Pop(reg)),
                Step::Allocate(bytes) => self.grow(-(bytes as i32)),
                Step::Save(reg, offset) => {
                    self.change(row::MOVAPS, &[r(reg), stack(offset)], Change::Restore(reg))
                }
                Step::Anchor(_)
                | Step::Probe(_)
                | Step::ProbeLoop { .. }
                | Step::PushPair(..)
                | Step::Link => {}
            }
        }
    }

    pub(super) fn return_popping(&mut self, bytes: u32) {
        match bytes {
            0 => self.emit(row::RET, &[]),
            1..=0xffff => self.emit(row::RET_POP, &[Operand::Imm(bytes.into())]),
            _ => {
                // rsi carries no result.
                self.pop_return_address(reg::RSI);
                self.grow(-(bytes as i32));
                self.return_to(reg::RSI);
            }
        }
    }

    /// The callee's stack arguments, of `bytes`, must end where ours did, with the return address below them.
    pub(super) fn replace_arguments(&mut self, frame: &Frame, incoming: i32, bytes: i32) {
        // The arguments may overwrite the saved registers, so those are restored first.
        let (size, word) = (frame.size as i32, WORD as i32);
        let mut depth = size;
        for &step in &frame.steps {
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
        let spare = incoming - bytes;
        let (outgoing, old) = if spare < 0 { (word, 0) } else { (0, size) };
        if spare < 0 {
            self.grow(word);
            copy(self, old, size + word);
            self.note(Change::ReturnAt(old));
        }
        let new = outgoing + size + spare;
        for offset in (0..bytes).step_by(WORD as usize).rev() {
            copy(self, new + word + offset, outgoing + offset);
        }
        if new != old {
            copy(self, new, old);
            self.note(Change::ReturnAt(new));
        }
        self.change(row::LEA64, &[r(reg::RSP), stack(new)], Change::Grow(-new));
    }
}
