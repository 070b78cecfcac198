//! The code that raises traps, for any target.
//!
//! In this process, a trap returns its status from the entry stub's call. Until then, its status and its position wait in
//! the first two registers in which C returns results.

use std::mem::offset_of;

use smallvec::SmallVec;

use super::{Emitter, Encode, Label, r};
use crate::catalog::TrapKind;
use crate::catalog::rows::Status;
use crate::codegen::unwind::Change;
use crate::diag::Pos;
use crate::mir::abi::WORD;
use crate::mir::{Class, Function, Known, OnTrap, Operand, PReg, Setting, Symbol, Target, Virtual};
use crate::runtime::Context;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Trap {
    /// Without one, it is the status that a handler has just returned.
    pub kind: Option<TrapKind>,
    pub pos: Pos,
}

/// The ends of trap stubs that hold a position, each with the status that it has yet to set.
type Tails = SmallVec<[(Option<TrapKind>, Label); 4]>;

impl Target {
    fn status_register(&self) -> PReg {
        self.abi(self.host_abi).results[Class::General as usize][0]
    }

    fn position_register(&self) -> PReg {
        self.abi(self.host_abi).results[Class::General as usize][1]
    }
}

impl<Asm: Encode> Emitter<Asm> {
    /// The label of the stub that raises it.
    pub(super) fn trap(&mut self, trap: Trap) -> Label {
        *self.traps.entry(trap).or_insert_with(|| self.asm.label())
    }

    /// The prologue jumps to `exhausted` before there is a frame. An exception leaves by `passing`.
    pub(super) fn trap_stubs(
        &mut self,
        function: &Function,
        exhausted: Option<Label>,
        passing: Option<Label>,
    ) {
        if let Some(label) = exhausted {
            self.asm.bind(label);
            self.asm.note(Change::Reset);
            self.asm.note(Change::Pops(function.popped_bytes(Asm::TARGET)));
            hold_status(&mut self.asm, TrapKind::StackExhausted);
            self.asm.return_to_entry();
        }
        let mut traps: Vec<(Label, Trap)> = self.traps.drain().map(|(trap, label)| (label, trap)).collect();
        traps.sort_unstable_by_key(|&(label, _)| label);
        let mut tails = Tails::new();
        for (label, trap) in traps {
            self.asm.bind(label);
            match function.setting.on_trap {
                OnTrap::Unwind => self.raise(trap, &mut tails, passing),
                OnTrap::Halt | OnTrap::Call => halt(&mut self.asm, function.setting, trap),
            }
        }
    }

    /// A stub sets its position and its status, and joins an earlier one as soon as the rest is the same.
    fn raise(&mut self, Trap { kind, pos }: Trap, tails: &mut Tails, passing: Option<Label>) {
        let has_position = pos.offset().is_some();
        if let Some(offset) = pos.offset() {
            hold(&mut self.asm, Asm::TARGET.position_register(), offset);
        }
        if let Some(kind) = kind {
            if has_position && self.joins(Some(kind), tails) {
                return;
            }
            hold_status(&mut self.asm, kind);
        } else if let Some(passing) = passing {
            if has_position {
                store_position(&mut self.asm);
            }
            divert_exception(&mut self.asm, passing);
        }
        if has_position {
            if self.joins(None, tails) {
                return;
            }
            store_position(&mut self.asm);
        }
        self.asm.return_to_entry();
    }

    /// Jumps to that tail if there is one, and otherwise starts it here.
    fn joins(&mut self, kind: Option<TrapKind>, tails: &mut Tails) -> bool {
        if let Some(&(_, tail)) = tails.iter().find(|&&(unset, _)| unset == kind) {
            self.asm.jump(None, tail);
            return true;
        }
        let tail = self.asm.label();
        self.asm.bind(tail);
        tails.push((kind, tail));
        false
    }
}

/// Puts a number into a register, and keeps the flags.
fn hold(asm: &mut impl Encode, register: PReg, number: u32) {
    asm.constant(register, Known::Bits(number.into()), Virtual::NARROW, || true);
}

fn hold_status<Asm: Encode>(asm: &mut Asm, kind: TrapKind) {
    hold(asm, Asm::TARGET.status_register(), Status::trap(kind).0);
}

fn store_position<Asm: Encode>(asm: &mut Asm) {
    let store = Asm::TARGET.moves(Class::General, size_of::<u32>() as u8, false).store;
    let place = Asm::TARGET.context_field(offset_of!(Context, active.trap_pos));
    asm.emit(store, &[place, r(Asm::TARGET.position_register())]);
}

/// If the status of a handler stands for an exception: takes that from the context, and jumps.
fn divert_exception<Asm: Encode>(asm: &mut Asm, passing: Label) {
    let words = Asm::TARGET.moves(Class::General, WORD as u8, false);
    let exception = Asm::TARGET.exception_register();
    let thrown = Asm::TARGET.context_field(offset_of!(Context, active.thrown));
    asm.emit(words.load, &[r(exception), thrown]);
    asm.emit(words.store, &[thrown, Operand::Imm(0)]);
    asm.jump_unless_zero(exception, passing);
}

/// Stops for good, where there is no context to return to.
fn halt<Asm: Encode>(asm: &mut Asm, setting: Setting, Trap { kind, pos }: Trap) {
    asm.locate(pos);
    if let (OnTrap::Call, Some(kind)) = (setting.on_trap, kind) {
        let registers = Asm::TARGET.abi(setting.platform).arguments[Class::General as usize];
        hold(asm, registers[0], kind as u32);
        hold(asm, registers[1], pos.offset().unwrap_or(u32::MAX));
        asm.emit(Asm::TARGET.control.call, &[Operand::Symbol(Symbol::TrapHandler)]);
    }
    asm.invalid_instruction();
}

/// What the unwinder does when it finds no landing.
#[cfg(any(jit_host, feature = "object"))]
pub(crate) fn raise_uncaught<Asm: Encode>(asm: &mut Asm, setting: Setting) {
    let kind = TrapKind::UncaughtException;
    if setting.on_trap != OnTrap::Unwind {
        return halt(asm, setting, Trap { kind: Some(kind), pos: Pos::NONE });
    }
    let store = Asm::TARGET.moves(Class::General, WORD as u8, false).store;
    let thrown = Asm::TARGET.context_field(offset_of!(Context, active.thrown));
    asm.emit(store, &[thrown, r(Asm::TARGET.exception_register())]);
    hold_status(asm, kind);
    asm.return_to_entry();
}
