//! What the emitter asks of a target.

use super::{Framed, Label, Ledger, Place};
use crate::codegen::MachineCode;
use crate::codegen::unwind::Change;
use crate::diag::Pos;
use crate::mir::{Address, Cond, Inst, Known, Operand, PReg, Row, Setting, Symbol, Target};
use crate::runtime::StackMap;

/// A register as an operand. The name is short since every line of a stub has several.
#[inline]
pub(crate) fn r(register: PReg) -> Operand {
    Operand::Reg(register.into())
}

/// The memory at an offset from a register.
#[inline]
pub(crate) fn at(base: PReg, offset: usize) -> Operand {
    Operand::Mem(Address::at(base, offset as i32))
}

/// Where a switch leads.
#[derive(Clone, Copy)]
pub(crate) struct Cases {
    /// From [`Ledger::table`].
    pub table: Label,
    pub count: usize,
    pub default: Label,
}

/// A buffer of code, with labels and jumps whose sizes are settled at the end.
pub(crate) trait Assemble {
    fn ledger(&mut self) -> &mut Ledger;

    fn here(&self) -> Place;

    /// Encodes one row. Its registers are physical, and it names no part of a frame.
    fn emit(&mut self, row: Row, operands: &[Operand]);

    #[inline]
    fn label(&mut self) -> Label {
        self.ledger().labels.add(Place::default())
    }

    #[inline]
    fn bind(&mut self, label: Label) {
        self.ledger().labels[label] = self.here();
        self.join();
    }

    /// Other paths may lead here, so nothing is known of what ran before.
    #[inline]
    fn join(&mut self) {}

    /// Pads for the head of an innermost loop.
    fn align_loop(&mut self) {}

    fn jump(&mut self, condition: Option<Cond>, target: Label);

    /// A conditional jump that may replace the comparison before it, unless something after it `needs_flags`.
    #[inline]
    fn branch(&mut self, condition: Cond, target: Label, _needs_flags: impl FnOnce() -> bool) {
        self.jump(Some(condition), target);
    }

    /// Gives the instructions that follow a source position.
    #[inline]
    fn locate(&mut self, pos: Pos) {
        let (here, positions) = (self.here(), &mut self.ledger().positions);
        if positions.last().map_or(Pos::NONE, |last| last.1) != pos {
            positions.push((here, pos));
        }
    }

    /// Notes what the last instruction did to the frame.
    #[inline]
    fn note(&mut self, change: Change) {
        let here = self.here();
        self.ledger().unwind.push((here, change));
    }

    /// Notes what holds while the call that ends here runs. Unwinders look that up at the call's last byte.
    fn note_during_call(&mut self, change: Change) {
        let here = self.here();
        self.ledger().unwind.push((Place { offset: here.offset - 1, ..here }, change));
    }

    /// Describes the frame for the call that ends here.
    fn map_stack(&mut self, map: StackMap) {
        let here = self.here();
        self.ledger().stack_maps.push((here, map));
    }

    /// The finished code. The buffer is then empty again.
    fn finish(&mut self) -> MachineCode;
}

/// The instructions of one processor. Every register that it is given is physical.
pub(crate) trait Encode: Assemble {
    const TARGET: &'static Target;

    /// One row, whose operands may name parts of the frame.
    fn instruction(&mut self, framed: &Framed, row: Row, operands: &[Operand]);

    /// Makes a constant of so many bytes. It may change the flags only if `needs_flags` says no.
    fn constant(&mut self, into: PReg, constant: Known, bytes: u8, needs_flags: impl FnOnce() -> bool);

    /// Takes the frame's steps. Given `exhausted`, it first jumps there unless the frame fits above the stack's bound.
    fn prologue(&mut self, framed: &Framed, exhausted: Option<Label>);

    /// Calls C, and keeps every register that the program's own convention does. The call has no stack arguments.
    fn call_c_as_program(&mut self, framed: &Framed, row: Row, operands: &[Operand]);

    /// Restores the frame after a call whose callee has popped so many bytes.
    fn after_call(&mut self, framed: &Framed, popped: u32);

    /// Where a landing takes the place of a return address, unwinders look at the byte before it. This emits that byte.
    fn before_landing(&mut self) {}

    /// Undoes the frame, and returns.
    fn leave(&mut self, framed: &Framed);

    /// Undoes the frame, puts the stack arguments in place of the function's own, and jumps.
    fn tail_call(&mut self, framed: &Framed, inst: &Inst, operands: &[Operand]);

    /// Jumps to the case that the first operand chooses, or past them to the default.
    fn switch(&mut self, operands: &[Operand], cases: Cases);

    /// Lowers the stack pointer by the bytes in a register, touching each page, and leaves the new memory's address there.
    fn allocate(&mut self, framed: &Framed, bytes: PReg);

    /// Puts into a register the address of this thread's copy of a global.
    fn thread_address(&mut self, setting: Setting, into: PReg, offset: Symbol);

    fn jump_unless_zero(&mut self, word: PReg, target: Label);

    /// Leaves all generated frames at once, by returning from the entry stub's call.
    fn return_to_entry(&mut self);

    /// An instruction that the processor refuses.
    fn invalid_instruction(&mut self);
}
