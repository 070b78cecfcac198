//! The code between Linux and a static executable's functions, which keep the System V convention.

use super::reg::{R8, R10, RAX, RBP, RCX, RDI, RDX, RSI, RSP};
use super::{Assembler, TARGET, row};
use crate::codegen::MachineCode;
use crate::codegen::emit::{Assemble, r};
use crate::codegen::unwind::Change;
use crate::mir::{Operand, Symbol};

pub(super) fn entry() -> MachineCode {
    let mut asm = Assembler::default();
    asm.note(Change::Outermost);
    asm.emit(row::XOR32, &[r(RBP); 3]);
    asm.emit(row::MOV64, &[r(RDI), r(RSP)]);
    asm.emit(row::CALL, &[Operand::Symbol(Symbol::Function(Default::default()))]);
    asm.emit(row::MOV32, &[r(RDI), r(RAX)]);
    asm.emit(row::MOV32, &[r(RAX), Operand::Imm(TARGET.exit_call())]);
    asm.emit(row::SYSCALL, &[]);
    asm.finish()
}

/// Linux takes the number in rax, and the fourth argument in r10.
pub(super) fn system_call() -> MachineCode {
    let mut asm = Assembler::default();
    for (to, from) in [(RAX, RDI), (RDI, RSI), (RSI, RDX), (RDX, RCX), (R10, R8)] {
        asm.emit(row::MOV64, &[r(to), r(from)]);
    }
    asm.emit(row::SYSCALL, &[]);
    asm.emit(row::RET, &[]);
    asm.finish()
}
