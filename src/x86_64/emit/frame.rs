//! Prologues, epilogues and tail calls, from the frame's plan.

use std::mem::offset_of;

use super::{Emission, r};
use crate::catalog::TrapKind;
use crate::diag::Pos;
use crate::mir::abi::WORD;
use crate::mir::frame::{Frame, Needs, Step};
use crate::mir::{Address, Area, Function, Inst, Kind, OnTrap, Operand, Symbol};
use crate::runtime::{Context, StackMap};
use crate::x86_64::select::field;
use crate::x86_64::{TARGET, cc, reg, row};

/// A frame up to this size fits in the reserve below the stack limit.
const SMALL_FRAME: u32 = 1024;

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

    pub(super) fn move_stack_pointer(&mut self, by: i32) {
        let (row, by) = if by < 0 { (row::SUB64, -by) } else { (row::ADD64, by) };
        self.emit(row, &[r(reg::RSP), r(reg::RSP), Operand::Imm(by.into())]);
    }

    /// rax is free here: no convention passes a function that we define anything in it.
    pub(super) fn prologue(&mut self) {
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
            let stub = self.e.trap((Some(TrapKind::StackExhausted), Pos::NONE));
            self.e.asm.jump(Some(cc::B), stub);
        }
        for step in self.frame.steps.clone() {
            match step {
                Step::Push(reg) => self.emit(row::PUSH, &[r(reg)]),
                Step::Probe(depth) => self.emit(row::TEST32, &[stack(-(depth as i32)), r(reg::RAX)]),
                Step::ProbeLoop { count, interval } => self.probe_loop(count, interval),
                Step::Allocate(bytes) => self.move_stack_pointer(-(bytes as i32)),
                Step::Save(reg, offset) => self.emit(row::MOVAPS_TO, &[stack(offset), r(reg)]),
            }
        }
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
                Step::Push(reg) => self.emit(row::POP, &[r(reg)]),
                Step::Allocate(bytes) => self.move_stack_pointer(bytes as i32),
                Step::Save(reg, offset) => self.emit(row::MOVAPS, &[r(reg), stack(offset)]),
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
                self.emit(row::POP, &[r(reg::RSI)]);
                self.move_stack_pointer(bytes as i32);
                self.emit(row::PUSH, &[r(reg::RSI)]);
                self.emit(row::RET, &[]);
            }
        }
    }

    /// The callee's stack arguments must end where ours did, with the return address below them.
    pub(super) fn tail_call(&mut self, inst: &Inst, target: &[Operand]) {
        if !inst.abi.facts().callee_pops || self.function.incoming_bytes == 0 && inst.stack_bytes == 0 {
            self.epilogue();
            return self.emit(inst.row, target);
        }
        // The arguments may overwrite the saved registers, so those are restored first. Two vector registers
        // that carry no argument do the copying.
        let (word, return_address, mut depth) = (r(reg::XMM14), r(reg::XMM15), self.frame.size as i32);
        self.emit(row::LOADF64, &[return_address, stack(depth)]);
        for step in self.frame.steps.clone() {
            if let Step::Push(reg) = step {
                depth -= WORD as i32;
                self.emit(row::MOV64, &[r(reg), stack(depth)]);
            }
        }
        let start = self.function.incoming_bytes as i32 - inst.stack_bytes as i32;
        for offset in (0..inst.stack_bytes as i32).step_by(WORD as usize).rev() {
            self.emit(row::LOADF64, &[word, Operand::Frame(Area::Outgoing, offset)]);
            self.emit(row::STOREF64, &[Operand::Frame(Area::Incoming, start + offset), word]);
        }
        let top = Operand::Frame(Area::Incoming, start - WORD as i32);
        self.emit(row::STOREF64, &[top, return_address]);
        self.emit(row::LEA64, &[r(reg::RSP), top]);
        self.emit(inst.row, target);
    }
}
