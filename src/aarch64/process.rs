//! The code between Linux and a static executable's functions, which keep AAPCS64.

use super::assembler::{ADDRESS, Assembler};
use super::reg::{SP, X0, X1, X2, X3, X4, X8, X29};
use super::{TARGET, row};
use crate::codegen::MachineCode;
use crate::codegen::emit::{Assemble, r};
use crate::codegen::unwind::Change;
use crate::mir::{Operand, Symbol};

pub(super) fn entry() -> MachineCode {
    let mut asm = Assembler::default();
    asm.note(Change::Outermost);
    // The chain of frame records ends here.
    asm.number(X29, 0);
    asm.add_number(X0, SP, 0);
    asm.address_of(ADDRESS, Operand::Symbol(Symbol::Function(Default::default())));
    asm.emit(row::CALL, &[r(ADDRESS)]);
    asm.emit(row::MOV64, &[r(X8), Operand::Imm(TARGET.exit_call())]);
    asm.emit(row::SVC, &[]);
    asm.finish()
}

/// Linux takes the number in x8, and the arguments from x0 up.
pub(super) fn system_call() -> MachineCode {
    let mut asm = Assembler::default();
    for (to, from) in [(X8, X0), (X0, X1), (X1, X2), (X2, X3), (X3, X4)] {
        asm.emit(row::MOV64, &[r(to), r(from)]);
    }
    asm.emit(row::SVC, &[]);
    asm.emit(row::RET, &[]);
    asm.finish()
}
