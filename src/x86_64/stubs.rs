//! The code that crosses between Rust and the program's own calling convention, for any signature.

use std::mem::offset_of;

use super::reg::{RAX, RBP, RBX, RCX, RDX, RSI, RSP};
use super::{Assembler, TARGET, cc, row};
use crate::air::FunctionId;
use crate::codegen::MachineCode;
use crate::codegen::emit::{Assemble, Encode, at, r};
use crate::codegen::host::{Stub, Transfer};
use crate::codegen::unwind::Change;
use crate::mir::abi::WORD;
use crate::mir::frame::{Step, Steps, pushes};
use crate::mir::{Address, Class, Operand, PReg, RegSet, Symbol};
use crate::runtime::{Context, Visit};

/// Where the host's convention has the first arguments.
const HOST_ARGUMENTS: &[PReg] = TARGET.abis[TARGET.host_abi.0 as usize].arguments[Class::General as usize];

/// What `Enter` leaves for `CallProgram`: the function, and the `Transfer`, which must outlive the call.
const CALLEE: PReg = RAX;
const TRANSFER: PReg = RBX;

pub(super) fn stub(stub: Stub) -> MachineCode {
    let mut asm = Assembler::default();
    match stub {
        Stub::Enter => asm.enter(),
        Stub::CallProgram { vector_bytes } => asm.call_program(vector_bytes),
        Stub::CallForeign { handler } => asm.call_foreign(handler),
        Stub::Callback { instance, thunk } => {
            asm.emit(row::MOV64, &[r(TARGET.instance_register()), Operand::Imm(instance as i64)]);
            asm.emit(row::JMP_TO, &[Operand::Literal(thunk as u64)]);
        }
        Stub::Typed { function, visit, written } => asm.typed(function, visit, written),
        Stub::Veneer { address } => asm.emit(row::JMP_TO, &[Operand::Literal(address as u64)]),
    }
    asm.finish()
}

fn indexed(base: PReg, index: PReg, scale: u8, displacement: i32) -> Operand {
    Operand::Mem(Address { base: base.into(), index: index.into(), scale, displacement })
}

/// The steps that push `saved` and make room for `bytes`, leaving the stack aligned for a call.
fn aligned_frame(saved: RegSet, bytes: u32) -> Steps {
    let mut steps = pushes(&TARGET, saved, false);
    let above = TARGET.pushed_by_call() + saved.size() as u32 * WORD;
    let total = (above + bytes).next_multiple_of(TARGET.abi(TARGET.host_abi).stack_alignment);
    steps.push(Step::Allocate(total - above));
    steps
}

impl Assembler {
    fn enter(&mut self) {
        let frame = aligned_frame(TARGET.abi(TARGET.host_abi).callee_saved, 0);
        self.build_frame(&frame);
        let [context, code, transfer, inner] = [0, 1, 2, 3].map(|place| r(HOST_ARGUMENTS[place]));
        self.emit(row::MOV64, &[r(TARGET.context), context]);
        self.emit(
            row::MOV64,
            &[r(TARGET.memory_base), TARGET.context_field(offset_of!(Context, memory.base))],
        );
        self.emit(row::MOV64, &[r(CALLEE), code]);
        self.emit(row::MOV64, &[r(TRANSFER), transfer]);
        self.emit(row::CALL, &[inner]);
        self.undo_frame(&frame);
        self.emit(row::RET, &[]);
    }

    fn typed(&mut self, function: FunctionId, visit: PReg, mut written: RegSet) {
        written.add(TARGET.context);
        let trapped = self.label();
        // A trap returns by the word at the top of the stack.
        let mut frame = aligned_frame(written & TARGET.abi(TARGET.host_abi).callee_saved, WORD);
        self.build_frame(&frame);
        self.note(Change::Body);
        self.emit(row::MOV64, &[r(TARGET.context), r(visit)]);
        self.load_address(RAX.into(), trapped);
        self.emit(row::STORE64, &[at(RSP, 0), r(RAX)]);
        self.emit(row::STORE64, &[TARGET.context_field(offset_of!(Context, active.entry_sp)), r(RSP)]);
        self.emit(row::CALL, &[Operand::Symbol(Symbol::Function(function))]);
        self.undo_frame(&frame);
        self.emit(row::RET, &[]);
        self.note(Change::Resume);
        self.note(Change::Grow(-(WORD as i32)));
        self.before_landing();
        self.bind(trapped);
        self.emit(row::STORE32, &[TARGET.context_field(offset_of!(Visit, status)), r(RAX)]);
        if let Some(Step::Allocate(bytes)) = frame.last_mut() {
            *bytes -= WORD;
        }
        self.undo_frame(&frame);
        self.emit(row::RET, &[]);
    }

    fn call_program(&mut self, vector_bytes: u8) {
        let facts = TARGET.abi(TARGET.program_abi);
        let [push, pushed, pop, popped] = [(); 4].map(|()| self.label());
        let find_area = |asm: &mut Assembler| {
            asm.emit(row::MOV64, &[r(RSI), at(TRANSFER, offset_of!(Transfer, stack))]);
            asm.emit(row::MOV64, &[r(RCX), at(TRANSFER, offset_of!(Transfer, stack_words))]);
        };
        self.emit(row::STORE64, &[TARGET.context_field(offset_of!(Context, active.entry_sp)), r(RSP)]);
        self.emit(row::PUSH, &[r(RAX)]);
        self.note(Change::Grow(WORD as i32));
        self.emit(row::MOV64, &[r(RBP), r(RSP)]);
        self.note(Change::Base(RBP));
        find_area(self);
        self.bind(push);
        self.emit(row::SUB64, &[r(RCX), r(RCX), Operand::Imm(1)]);
        self.jump(Some(cc::B), pushed);
        self.emit(row::MOV64, &[r(RDX), indexed(RSI, RCX, WORD as u8, 0)]);
        self.emit(row::PUSH, &[r(RDX)]);
        self.jump(None, push);
        self.bind(pushed);
        Transfer::load(self, TRANSFER, facts.arguments, vector_bytes);
        self.emit(row::CALL, &[r(CALLEE)]);
        Transfer::store(self, TRANSFER, facts.results, vector_bytes);

        // The callee has popped its arguments; what is left of the area holds results.
        find_area(self);
        self.emit(row::LEA64, &[r(RSI), indexed(RSI, RCX, WORD as u8, 0)]);
        self.emit(row::SUB64, &[r(RSI), r(RSI), r(RBP)]);
        self.bind(pop);
        self.emit(row::CMP64, &[r(RSP), r(RBP)]);
        self.jump(Some(cc::E), popped);
        self.emit(row::POP, &[r(RDX)]);
        self.emit(row::STORE64, &[indexed(RSP, RSI, 1, -(WORD as i32)), r(RDX)]);
        self.jump(None, pop);
        self.bind(popped);
        self.emit(row::POP, &[r(RAX)]);
        self.note(Change::Base(RSP));
        self.note(Change::Reset);
        self.emit(row::XOR32, &[r(RAX); 3]);
        self.emit(row::RET, &[]);
    }

    fn call_foreign(&mut self, handler: usize) {
        let (facts, whole) = (TARGET.abi(TARGET.program_abi), TARGET.width(Class::Vector));
        let failed = self.label();
        let frame = aligned_frame(
            facts.callee_saved - TARGET.abi(TARGET.host_abi).callee_saved,
            size_of::<Transfer>() as u32,
        );
        self.build_frame(&frame);
        Transfer::store(self, RSP, facts.arguments, whole);
        let arguments = frame.iter().map(|step| step.bytes()).sum::<u32>() + TARGET.pushed_by_call();
        self.emit(row::LEA64, &[r(RAX), at(RSP, arguments as usize)]);
        self.emit(row::STORE64, &[at(RSP, offset_of!(Transfer, stack)), r(RAX)]);
        let top = Transfer::offset_of(RSP);
        self.emit(row::STORE64, &[at(RSP, top), r(RAX)]);
        self.note(Change::Save(RSP, top as i32));
        self.note(Change::Body);
        self.emit(row::MOV64, &[r(HOST_ARGUMENTS[0]), r(TARGET.context)]);
        self.emit(row::MOV64, &[r(HOST_ARGUMENTS[1]), r(RSP)]);
        self.emit(row::MOV64, &[r(RAX), Operand::Imm(handler as i64)]);
        self.emit(row::CALL, &[r(RAX)]);
        self.emit(row::TEST32, &[r(RAX); 2]);
        self.jump(Some(cc::NE), failed);
        // The memory may have moved to grow. A program that has none uses the register for its values.
        self.emit(row::MOV64, &[r(RAX), TARGET.context_field(offset_of!(Context, memory.base))]);
        self.emit(row::TEST64, &[r(RAX); 2]);
        self.emit(
            row::CMOV64,
            &[r(TARGET.memory_base), r(TARGET.memory_base), r(RAX), Operand::Cond(cc::NE)],
        );
        Transfer::load(self, RSP, facts.results, whole);
        let exception = TARGET.exception_register();
        self.emit(row::MOV64, &[r(exception), at(RSP, Transfer::offset_of(exception))]);
        self.emit(row::MOV64, &[r(RCX), at(RSP, top)]);
        self.note(Change::Move(RSP, RCX));
        self.undo_frame(&frame);
        self.pop_return_address(RSI);
        self.emit(row::MOV64, &[r(RSP), r(RCX)]);
        self.note(Change::Restore(RSP));
        self.return_to(RSI);
        self.note(Change::Resume);
        self.bind(failed);
        self.return_to_entry();
    }
}
