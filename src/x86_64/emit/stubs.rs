//! The code that crosses between Rust and the program's own calling convention, for any signature.

use std::mem::offset_of;

use super::{Assembler, field, r};
use crate::air::FunctionId;
use crate::codegen::MachineCode;
use crate::codegen::emit::{Assemble, Encode};
use crate::codegen::host::{Stub, Transfer};
use crate::codegen::unwind::Change;
use crate::mir::abi::WORD;
use crate::mir::{Address, Class, Operand, PReg, RegSet, Symbol};
use crate::runtime::{Context, Visit};
use crate::x86_64::reg::{RAX, RBP, RBX, RCX, RDX, RSI, RSP};
use crate::x86_64::{TARGET, cc, row};

/// Where the host's convention has the first arguments.
const HOST_ARGUMENTS: &[PReg] = TARGET.abis[TARGET.host_abi.0 as usize].arguments[Class::General as usize];

pub(crate) fn stub(stub: Stub) -> MachineCode {
    match stub {
        Stub::Enter => enter(),
        Stub::CallProgram { vector_bytes } => call_program(vector_bytes),
        Stub::CallForeign { handler } => call_foreign(handler),
        Stub::Callback { instance, thunk } => callback(instance, thunk),
        Stub::Typed { function, visit, written } => typed(function, visit, written),
        Stub::Veneer { address } => veneer(address),
    }
}

fn part(base: PReg, offset: usize) -> Operand {
    Operand::Mem(Address::at(base, offset as i32))
}

fn indexed(base: PReg, index: PReg, scale: u8, displacement: i32) -> Operand {
    Operand::Mem(Address { base: base.into(), index: index.into(), scale, displacement })
}

/// Copies registers to or from the `Transfer` at `base`.
fn transfer(
    asm: &mut Assembler,
    base: PReg,
    registers: [&'static [PReg]; 2],
    vector_bytes: u8,
    is_store: bool,
) {
    for (reg, [load, store]) in Transfer::moves(&TARGET, registers, vector_bytes) {
        let place = part(base, Transfer::offset_of(reg));
        if is_store { asm.emit(store, &[place, r(reg)]) } else { asm.emit(load, &[r(reg), place]) }
    }
}

/// Pushes `saved` and makes room for `bytes`, leaving the stack aligned for a call. Returns the room made.
fn open_frame(asm: &mut Assembler, saved: RegSet, bytes: usize) -> i64 {
    for reg in saved {
        asm.emit(row::PUSH, &[r(reg)]);
        asm.note(Change::Push(reg));
    }
    let above = (saved.size() + 1) * WORD as usize;
    let room = ((above + bytes).next_multiple_of(TARGET.abi(TARGET.host_abi).stack_alignment as usize)
        - above) as i64;
    asm.emit(row::SUB64, &[r(RSP), r(RSP), Operand::Imm(room)]);
    asm.note(Change::Grow(room as i32));
    room
}

fn close_frame(asm: &mut Assembler, saved: RegSet, room: i64) {
    asm.emit(row::ADD64, &[r(RSP), r(RSP), Operand::Imm(room)]);
    asm.note(Change::Grow(-room as i32));
    for reg in saved.collect::<Vec<_>>().into_iter().rev() {
        asm.emit(row::POP, &[r(reg)]);
        asm.note(Change::Pop(reg));
    }
}

fn enter() -> MachineCode {
    let (mut asm, saved) = (Assembler::default(), TARGET.abi(TARGET.host_abi).callee_saved);
    let room = open_frame(&mut asm, saved, 0);
    let [context, code, transfer, inner] = [0, 1, 2, 3].map(|place| r(HOST_ARGUMENTS[place]));
    asm.emit(row::MOV64, &[r(TARGET.context), context]);
    asm.emit(row::MOV64, &[r(TARGET.memory_base), field(offset_of!(Context, memory.base))]);
    asm.emit(row::MOV64, &[r(RAX), code]);
    asm.emit(row::MOV64, &[r(RBX), transfer]);
    asm.emit(row::CALL, &[inner]);
    close_frame(&mut asm, saved, room);
    asm.emit(row::RET, &[]);
    asm.finish()
}

fn typed(function: FunctionId, visit: PReg, mut written: RegSet) -> MachineCode {
    written.add(TARGET.context);
    let (mut asm, saved) = (Assembler::default(), written & TARGET.abi(TARGET.host_abi).callee_saved);
    let trapped = asm.label();
    // A trap returns by the word at the top of the stack.
    let room = open_frame(&mut asm, saved, WORD as usize);
    asm.note(Change::Body);
    asm.emit(row::MOV64, &[r(TARGET.context), r(visit)]);
    asm.load_address(RAX.into(), trapped);
    asm.emit(row::STORE64, &[part(RSP, 0), r(RAX)]);
    asm.emit(row::STORE64, &[field(offset_of!(Context, active.entry_sp)), r(RSP)]);
    asm.emit(row::CALL, &[Operand::Symbol(Symbol::Function(function))]);
    close_frame(&mut asm, saved, room);
    asm.emit(row::RET, &[]);
    asm.note(Change::Resume);
    asm.note(Change::Grow(-(WORD as i32)));
    asm.before_landing();
    asm.bind(trapped);
    asm.emit(row::STORE32, &[field(offset_of!(Visit, status)), r(RAX)]);
    close_frame(&mut asm, saved, room - i64::from(WORD));
    asm.emit(row::RET, &[]);
    asm.finish()
}

/// Calls rax with the `Transfer` in rbx.
fn call_program(vector_bytes: u8) -> MachineCode {
    let (mut asm, facts) = (Assembler::default(), TARGET.abi(TARGET.program_abi));
    let [push, pushed, pop, popped] = [(); 4].map(|()| asm.label());
    let area = |asm: &mut Assembler| {
        asm.emit(row::MOV64, &[r(RSI), part(RBX, offset_of!(Transfer, stack))]);
        asm.emit(row::MOV64, &[r(RCX), part(RBX, offset_of!(Transfer, stack_words))]);
    };
    asm.emit(row::STORE64, &[field(offset_of!(Context, active.entry_sp)), r(RSP)]);
    asm.emit(row::PUSH, &[r(RAX)]);
    asm.note(Change::Grow(WORD as i32));
    asm.emit(row::MOV64, &[r(RBP), r(RSP)]);
    asm.note(Change::Base(RBP));
    area(&mut asm);
    asm.bind(push);
    asm.emit(row::SUB64, &[r(RCX), r(RCX), Operand::Imm(1)]);
    asm.jump(Some(cc::B), pushed);
    asm.emit(row::MOV64, &[r(RDX), indexed(RSI, RCX, 8, 0)]);
    asm.emit(row::PUSH, &[r(RDX)]);
    asm.jump(None, push);
    asm.bind(pushed);
    transfer(&mut asm, RBX, facts.arguments, vector_bytes, false);
    asm.emit(row::CALL, &[r(RAX)]);
    transfer(&mut asm, RBX, facts.results, vector_bytes, true);

    // The callee has popped its arguments; what is left of the area holds results.
    area(&mut asm);
    asm.emit(row::LEA64, &[r(RSI), indexed(RSI, RCX, 8, 0)]);
    asm.emit(row::SUB64, &[r(RSI), r(RSI), r(RBP)]);
    asm.bind(pop);
    asm.emit(row::CMP64, &[r(RSP), r(RBP)]);
    asm.jump(Some(cc::E), popped);
    asm.emit(row::POP, &[r(RDX)]);
    asm.emit(row::STORE64, &[indexed(RSP, RSI, 1, -(WORD as i32)), r(RDX)]);
    asm.jump(None, pop);
    asm.bind(popped);
    asm.emit(row::POP, &[r(RAX)]);
    asm.note(Change::Base(RSP));
    asm.note(Change::Reset);
    asm.emit(row::XOR32, &[r(RAX); 3]);
    asm.emit(row::RET, &[]);
    asm.finish()
}

fn call_foreign(handler: usize) -> MachineCode {
    let (mut asm, facts) = (Assembler::default(), TARGET.abi(TARGET.program_abi));
    let (saved, failed) = (facts.callee_saved - TARGET.abi(TARGET.host_abi).callee_saved, asm.label());
    let room = open_frame(&mut asm, saved, size_of::<Transfer>());
    transfer(&mut asm, RSP, facts.arguments, TARGET.width(Class::Vector), true);
    asm.emit(row::LEA64, &[r(RAX), part(RSP, room as usize + (saved.size() + 1) * WORD as usize)]);
    asm.emit(row::STORE64, &[part(RSP, offset_of!(Transfer, stack)), r(RAX)]);
    let top = Transfer::offset_of(RSP);
    asm.emit(row::STORE64, &[part(RSP, top), r(RAX)]);
    asm.note(Change::Save(RSP, top as i32));
    asm.note(Change::Body);
    asm.emit(row::MOV64, &[r(HOST_ARGUMENTS[0]), r(TARGET.context)]);
    asm.emit(row::MOV64, &[r(HOST_ARGUMENTS[1]), r(RSP)]);
    asm.emit(row::MOV64, &[r(RAX), Operand::Imm(handler as i64)]);
    asm.emit(row::CALL, &[r(RAX)]);
    asm.emit(row::TEST32, &[r(RAX); 2]);
    asm.jump(Some(cc::NE), failed);
    // The memory may have moved to grow. A program that has none uses the register for its values.
    asm.emit(row::MOV64, &[r(RAX), field(offset_of!(Context, memory.base))]);
    asm.emit(row::TEST64, &[r(RAX); 2]);
    asm.emit(row::CMOV64, &[r(TARGET.memory_base), r(TARGET.memory_base), r(RAX), Operand::Cond(cc::NE)]);
    transfer(&mut asm, RSP, facts.results, TARGET.width(Class::Vector), false);
    let exception = TARGET.exception_register();
    asm.emit(row::MOV64, &[r(exception), part(RSP, Transfer::offset_of(exception))]);
    asm.emit(row::MOV64, &[r(RCX), part(RSP, top)]);
    asm.note(Change::Move(RSP, RCX));
    close_frame(&mut asm, saved, room);
    asm.pop_return_address(RSI);
    asm.emit(row::MOV64, &[r(RSP), r(RCX)]);
    asm.note(Change::Restore(RSP));
    asm.return_to(RSI);
    asm.note(Change::Resume);
    asm.bind(failed);
    asm.raise(false);
    asm.finish()
}

fn callback(instance: usize, thunk: usize) -> MachineCode {
    let mut asm = Assembler::default();
    asm.emit(row::MOV64, &[r(TARGET.instance_register()), Operand::Imm(instance as i64)]);
    asm.emit(row::JMP_TO, &[Operand::Literal(thunk as u64)]);
    asm.finish()
}

fn veneer(address: usize) -> MachineCode {
    let mut asm = Assembler::default();
    asm.emit(row::JMP_TO, &[Operand::Literal(address as u64)]);
    asm.finish()
}
