//! The code that crosses between Rust and the program's own calling convention, for any signature.

use std::mem::{MaybeUninit, offset_of};

use super::frame::SMALL_FRAME;
use super::{Assembler, MachineCode, r, raise};
use crate::diag::Pos;
use crate::mir::abi::WORD;
use crate::mir::regalloc::Allocation;
use crate::mir::{Address, Area, Class, Function, Operand, PReg, Reg, RegSet};
use crate::runtime::Context;
use crate::x86_64::reg::{RAX, RBP, RBX, RCX, RDI, RDX, RSI, RSP};
use crate::x86_64::unwind::Change;
use crate::x86_64::{CONTEXT, MEMORY, TARGET, abi, cc, field, row};

/// With no more than this, and the saved registers, a frame is too small for its prologue to check the stack's bound.
const FEW_SPILL_SLOTS: u32 = SMALL_FRAME / WORD / 4;

/// The arguments or results of one call, in the places that the program's convention gives them.
#[repr(C)]
pub(crate) struct Transfer {
    /// By register number. Only those that the call uses are filled, and in a foreign call the stack pointer to
    /// return with.
    pub registers: [MaybeUninit<u64>; 32],
    /// The caller's outgoing area.
    pub stack: *mut u64,
    /// In a call of the program, the size of that area, which is even.
    pub stack_words: usize,
}

impl Transfer {
    /// Clearing the registers would be a good part of a short call.
    pub const UNFILLED: [MaybeUninit<u64>; 32] = [MaybeUninit::uninit(); _];
}

fn part(base: PReg, offset: usize) -> Operand {
    Operand::Mem(Address::at(base, offset as i32))
}

fn indexed(base: PReg, index: PReg, scale: u8, displacement: i32) -> Operand {
    Operand::Mem(Address { base: base.into(), index: index.into(), scale, displacement })
}

/// Copies registers to or from the `Transfer` at `base`.
fn transfer(asm: &mut Assembler, base: PReg, registers: [&[PReg]; 2], is_store: bool) {
    for &reg in registers.into_iter().flatten() {
        let place = part(base, offset_of!(Transfer, registers) + reg.index() * WORD as usize);
        match (TARGET.class_of(reg), is_store) {
            (Class::General, true) => asm.emit(row::STORE64, &[place, r(reg)]),
            (Class::General, false) => asm.emit(row::MOV64, &[r(reg), place]),
            (Class::Vector, true) => asm.emit(row::STOREF64, &[place, r(reg)]),
            (Class::Vector, false) => asm.emit(row::LOADF64, &[r(reg), place]),
        }
    }
}

/// Pushes `saved` and makes room for `bytes`, leaving the stack aligned for a call. Returns the room made.
fn open_frame(asm: &mut Assembler, saved: RegSet, bytes: usize) -> i64 {
    for reg in saved {
        asm.emit(row::PUSH, &[r(reg)]);
        asm.note(Change::Push(reg));
    }
    let above = (saved.size() + 1) * WORD as usize;
    let room = ((above + bytes).next_multiple_of(abi::SYSV.facts().stack_alignment as usize) - above) as i64;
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

/// `extern "sysv64" fn(context, code, &mut Transfer, inner) -> Status`, where `inner` is [`call_program`].
/// A trap returns to it as if from `inner`.
pub(crate) fn enter() -> MachineCode {
    let (mut asm, saved) = (Assembler::default(), abi::SYSV.facts().callee_saved);
    let room = open_frame(&mut asm, saved, 0);
    asm.emit(row::MOV64, &[r(CONTEXT), r(RDI)]);
    asm.emit(row::MOV64, &[r(MEMORY), field(offset_of!(Context, memory.base))]);
    asm.emit(row::MOV64, &[r(RAX), r(RSI)]);
    asm.emit(row::MOV64, &[r(RBX), r(RDX)]);
    asm.emit(row::CALL, &[r(RCX)]);
    close_frame(&mut asm, saved, room);
    asm.emit(row::RET, &[]);
    asm.finish()
}

/// The second half of [`enter`]: calls rax with the `Transfer` in rbx.
pub(crate) fn call_program() -> MachineCode {
    let (mut asm, facts) = (Assembler::default(), abi::AIRLOOM.facts());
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
    transfer(&mut asm, RBX, facts.arguments, false);
    asm.emit(row::CALL, &[r(RAX)]);
    transfer(&mut asm, RBX, facts.results, true);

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

/// Called as a function of the program, it calls `handler`, an `extern "sysv64" fn(context, &mut Transfer) -> Status`.
/// The handler adds the size of the stack arguments to the transfer's stack pointer, where unwinders read it too.
pub(crate) fn call_foreign(handler: usize) -> MachineCode {
    let (mut asm, facts) = (Assembler::default(), abi::AIRLOOM.facts());
    let (saved, failed) = (facts.callee_saved - abi::SYSV.facts().callee_saved, asm.label());
    let room = open_frame(&mut asm, saved, size_of::<Transfer>());
    transfer(&mut asm, RSP, facts.arguments, true);
    asm.emit(row::LEA64, &[r(RAX), part(RSP, room as usize + (saved.size() + 1) * WORD as usize)]);
    asm.emit(row::STORE64, &[part(RSP, offset_of!(Transfer, stack)), r(RAX)]);
    let top = offset_of!(Transfer, registers) + RSP.index() * WORD as usize;
    asm.emit(row::STORE64, &[part(RSP, top), r(RAX)]);
    asm.note(Change::Save(RSP, top as i32));
    asm.note(Change::Body);
    asm.emit(row::MOV64, &[r(RDI), r(CONTEXT)]);
    asm.emit(row::MOV64, &[r(RSI), r(RSP)]);
    asm.emit(row::MOV64, &[r(RAX), Operand::Imm(handler as i64)]);
    asm.emit(row::CALL, &[r(RAX)]);
    asm.emit(row::TEST32, &[r(RAX); 2]);
    asm.jump(Some(cc::NE), failed);
    // The memory may have moved to grow. A program that has none uses the register for its values.
    asm.emit(row::MOV64, &[r(RAX), field(offset_of!(Context, memory.base))]);
    asm.emit(row::TEST64, &[r(RAX); 2]);
    asm.emit(row::CMOV64, &[r(MEMORY), r(MEMORY), r(RAX), Operand::Cond(cc::NE)]);
    transfer(&mut asm, RSP, facts.results, false);
    asm.emit(row::MOV64, &[r(RCX), part(RSP, top)]);
    asm.note(Change::Move(RSP, RCX));
    close_frame(&mut asm, saved, room);
    asm.pop_return_address(RSI);
    asm.emit(row::MOV64, &[r(RSP), r(RCX)]);
    asm.note(Change::Restore(RSP));
    asm.return_to(RSI);
    asm.note(Change::Resume);
    asm.bind(failed);
    raise(&mut asm, (None, Pos::NONE));
    asm.finish()
}

/// A jump that reaches `address` from anywhere.
pub(crate) fn veneer(address: usize) -> MachineCode {
    let mut asm = Assembler::default();
    asm.emit(row::JMP_TO, &[Operand::Literal(address as u64)]);
    asm.finish()
}

/// Whether System V code can call the function with no stub: it needs no context, and has all its arguments in registers.
pub(crate) fn is_self_contained(mir: &Function, allocation: &Allocation) -> bool {
    let is_reserved = |reg: Reg| reg.physical().is_some_and(|reg| mir.reserved.has(reg));
    let reaches_out = |operand: &Operand| match *operand {
        Operand::Reg(reg) | Operand::In(reg, _) | Operand::Out(reg, _) => is_reserved(reg),
        Operand::Mem(address) => is_reserved(address.base) || is_reserved(address.index),
        Operand::Imm(_) | Operand::Literal(_) | Operand::Cond(_) | Operand::Frame(Area::Spill(_), _) => false,
        _ => true,
    };
    !allocation.needs.makes_calls
        && allocation.needs.spill_slots <= FEW_SPILL_SLOTS
        && (mir.incoming_bytes, mir.outgoing_bytes, mir.slots.len()) == (0, 0, 0)
        && !mir.operands.items.iter().any(reaches_out)
}
