//! The code that takes an exception from a function's end to the landing of its caller.

use super::reg::{R8, R9, RAX, RCX, RDX, RSI, RSP};
use super::{Assembler, TARGET, cc, row};
use crate::codegen::MachineCode;
use crate::codegen::emit::{Assemble, at, r, raise_uncaught};
use crate::codegen::landings::ROW_BYTES;
use crate::codegen::unwind::Change;
use crate::mir::abi::WORD;
use crate::mir::{Address, Operand, Setting, Symbol};

/// It searches the table by halves, with only the registers that a call destroys.
pub(super) fn unwinder(setting: Setting) -> MachineCode {
    let mut asm = Assembler::default();
    let [again, found, uncaught] = [(); 3].map(|()| asm.label());
    let [table, wanted, first, count, half, key] = [RSI, RAX, RDX, RCX, R8, R9].map(r);

    let middle = Operand::Mem(Address { index: R8.into(), scale: ROW_BYTES as u8, ..Address::at(RDX, 0) });
    // The frame is only for a trap handler, but Windows wants it made at the start.
    let room = (WORD + TARGET.abi(setting.platform).shadow_space) as i32;
    asm.grow(room);
    asm.note(Change::Body);
    asm.emit(row::LEA64, &[table, Operand::Symbol(Symbol::Landings)]);
    asm.emit(row::MOV64, &[wanted, at(RSP, room as usize)]);
    asm.emit(row::SUB64, &[wanted, wanted, table]);
    asm.emit(row::MOV64, &[count, at(RSI, 0)]);
    asm.emit(row::LEA64, &[first, at(RSI, ROW_BYTES)]);
    asm.bind(again);
    asm.emit(row::MOV64, &[half, count]);
    asm.emit(row::SHR64, &[half, half, Operand::Imm(1)]);
    asm.jump(Some(cc::E), found);
    asm.emit(row::SUB64, &[count, count, half]);
    asm.emit(row::MOVSX32_64, &[key, middle]);
    asm.emit(row::LEA64, &[half, middle]);
    asm.emit(row::CMP64, &[key, wanted]);
    asm.emit(row::CMOV64, &[first, first, half, Operand::Cond(cc::LE)]);
    asm.jump(None, again);

    asm.bind(found);
    asm.emit(row::MOVSX32_64, &[key, at(RDX, ROW_BYTES / 2)]);
    asm.emit(row::TEST64, &[key; 2]);
    asm.jump(Some(cc::E), uncaught);
    asm.emit(row::ADD64, &[key, key, table]);
    asm.emit(row::STORE64, &[at(RSP, room as usize), key]);
    asm.grow(-room);
    asm.emit(row::RET, &[]);
    asm.note(Change::Resume);

    asm.bind(uncaught);
    raise_uncaught(&mut asm, setting);
    asm.finish()
}
