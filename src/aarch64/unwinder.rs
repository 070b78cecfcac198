//! The code that takes an exception from a function's end to the landing of its caller.

use super::reg::{X9, X10, X11, X12, X13, X14, X30};
use super::{Assembler, TARGET, cc, row};

use crate::codegen::MachineCode;
use crate::codegen::emit::{Assemble, at, r, raise_uncaught};
use crate::codegen::landings::ROW_BYTES;
use crate::codegen::unwind::Change;
use crate::mir::frame::pushes;
use crate::mir::{Operand, RegSet, Setting, Symbol};

/// It searches the table by halves, with only the registers that a call destroys.
pub(super) fn unwinder(setting: Setting) -> MachineCode {
    let mut asm = Assembler::default();
    let [again, found, uncaught] = [(); 3].map(|()| asm.label());
    let [table, wanted, first, count, middle, key] = [X9, X10, X11, X12, X13, X14].map(r);
    asm.address_of(X9, Operand::Symbol(Symbol::Landings));
    asm.emit(row::SUB64, &[wanted, r(X30), table]);
    asm.emit(row::LDR64, &[count, at(X9, 0)]);
    asm.add_number(X11, X9, ROW_BYTES as i64);
    asm.bind(again);
    asm.emit(row::LSR64, &[middle, count, Operand::Imm(1)]);
    asm.emit(row::CMP64, &[middle, Operand::Imm(0)]);
    asm.branch(cc::EQ, found, || false);
    asm.emit(row::SUB64, &[count, count, middle]);
    asm.emit(row::ADD64_LSL, &[middle, first, middle, Operand::Imm(ROW_BYTES.ilog2().into())]);
    asm.emit(row::LDRSW, &[key, at(X13, 0)]);
    asm.emit(row::CMP64, &[key, wanted]);
    asm.emit(row::CSEL64, &[first, middle, first, Operand::Cond(cc::LE)]);
    asm.jump(None, again);

    asm.bind(found);
    asm.emit(row::LDRSW, &[key, at(X11, ROW_BYTES / 2)]);
    asm.emit(row::CMP64, &[key, Operand::Imm(0)]);
    asm.branch(cc::EQ, uncaught, || false);
    // The link register stays, so that the caller can be found up to the last instruction.
    asm.emit(row::ADD64, &[key, table, key]);
    asm.emit(row::BR, &[key]);

    asm.bind(uncaught);
    asm.build_frame(&pushes(&TARGET, RegSet::EMPTY, true));
    asm.note(Change::Body);
    raise_uncaught(&mut asm, setting);
    asm.finish()
}
