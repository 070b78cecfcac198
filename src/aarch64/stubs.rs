//! The code that crosses between Rust and the program's own calling convention, for any signature.

use std::mem::offset_of;

use super::assembler::{ADDRESS, Assembler};
use super::frame::PAIR_BYTES;
use super::reg::{SP, X0, X1, X2, X3, X9, X10, X11, X12, X15, X19, X29};
use super::{TARGET, cc, row};
use crate::air::FunctionId;
use crate::codegen::MachineCode;
use crate::codegen::emit::{Assemble, Encode, at, r};
use crate::codegen::host::{Stub, Transfer};
use crate::codegen::unwind::Change;
use crate::mir::abi::WORD;
use crate::mir::frame::{Step, pushes};
use crate::mir::{Address, Class, Operand, PReg, RegSet, Symbol};
use crate::runtime::{Context, Visit};

/// What `Enter` leaves for `CallProgram`: the function, and the `Transfer`, which must outlive the call.
const CALLEE: PReg = X15;
const TRANSFER: PReg = X19;

pub(super) fn stub(stub: Stub) -> MachineCode {
    let mut asm = Assembler::default();
    match stub {
        Stub::Enter => asm.enter(),
        Stub::CallProgram { vector_bytes } => asm.call_program(vector_bytes),
        Stub::CallForeign { handler } => asm.call_foreign(handler),
        Stub::Callback { instance, thunk } => {
            asm.number(TARGET.instance_register(), instance as u64);
            asm.number(ADDRESS, thunk as u64);
            asm.emit(row::BR, &[r(ADDRESS)]);
        }
        Stub::Typed { function, visit, written } => asm.typed(function, visit, written),
        Stub::Veneer { address } => {
            asm.number(ADDRESS, address as u64);
            asm.emit(row::BR, &[r(ADDRESS)]);
        }
    }
    asm.finish()
}

/// The word with this index in an array.
fn element(array: PReg, index: PReg) -> Operand {
    Operand::Mem(Address { index: index.into(), scale: WORD as u8, ..Address::at(array, 0) })
}

impl Assembler {
    fn enter(&mut self) {
        let frame = pushes(&TARGET, TARGET.abi(TARGET.host_abi).callee_saved, true);
        self.build_frame(&frame);
        for (to, from) in [(TARGET.context, X0), (CALLEE, X1), (TRANSFER, X2)] {
            self.emit(row::MOV64, &[r(to), r(from)]);
        }
        self.emit(
            row::LDR64,
            &[r(TARGET.memory_base), TARGET.context_field(offset_of!(Context, memory.base))],
        );
        self.emit(row::CALL, &[r(X3)]);
        self.undo_frame(&frame);
        self.emit(row::RET, &[]);
    }

    fn typed(&mut self, function: FunctionId, visit: PReg, mut written: RegSet) {
        written.add(TARGET.context);
        let frame = pushes(&TARGET, written & TARGET.abi(TARGET.host_abi).callee_saved, true);
        let trapped = self.label();
        self.build_frame(&frame);
        self.note(Change::Body);
        self.emit(row::MOV64, &[r(TARGET.context), r(visit)]);
        // A trap pops a frame record, and returns by that.
        self.address_of_data(X9, trapped);
        self.emit(row::PUSH_GPR_PAIR, &[r(X29), r(X9)]);
        self.note(Change::Grow(PAIR_BYTES as i32));
        self.add_number(X9, SP, 0);
        self.emit(row::STR64, &[TARGET.context_field(offset_of!(Context, active.entry_sp)), r(X9)]);
        self.emit(row::CALL, &[Operand::Symbol(Symbol::Function(function))]);
        self.grow(-i64::from(PAIR_BYTES));
        self.undo_frame(&frame);
        self.emit(row::RET, &[]);
        self.note(Change::Resume);
        // Unwinders look at the instruction before a return address.
        self.emit(row::UDF, &[]);
        self.bind(trapped);
        self.emit(row::STR32, &[TARGET.context_field(offset_of!(Visit, status)), r(X0)]);
        self.undo_frame(&frame);
        self.emit(row::RET, &[]);
    }

    fn call_program(&mut self, vector_bytes: u8) {
        let (facts, record) = (TARGET.abi(TARGET.program_abi), pushes(&TARGET, RegSet::EMPTY, true));
        let (area, words) = (X9, X10);
        let find_area = |asm: &mut Assembler| {
            asm.emit(row::LDR64, &[r(area), at(TRANSFER, offset_of!(Transfer, stack))]);
            asm.emit(row::LDR64, &[r(words), at(TRANSFER, offset_of!(Transfer, stack_words))]);
        };
        let word_shift = Operand::Imm(WORD.ilog2().into());
        self.build_frame(&record);
        self.note(Change::Base(X29));
        self.emit(row::STR64, &[TARGET.context_field(offset_of!(Context, active.entry_sp)), r(X29)]);

        find_area(self);
        self.emit(row::SUB64_LSL, &[r(X12), r(X29), r(words), word_shift]);
        self.add_number(SP, X12, 0);
        self.copy_words(X12, area, words);
        Transfer::load(self, TRANSFER, facts.arguments, vector_bytes);
        self.emit(row::CALL, &[r(CALLEE)]);
        Transfer::store(self, TRANSFER, facts.results, vector_bytes);

        // The callee has popped its arguments. What is left of the area holds results, and goes to the end of Rust's.
        find_area(self);
        self.emit(row::ADD64_LSL, &[r(area), r(area), r(words), word_shift]);
        self.add_number(X12, SP, 0);
        self.emit(row::SUB64, &[r(words), r(X29), r(X12)]);
        self.emit(row::SUB64, &[r(area), r(area), r(words)]);
        self.emit(row::LSR64, &[r(words), r(words), word_shift]);
        self.copy_words(area, X12, words);
        self.add_number(SP, X29, 0);
        self.note(Change::Base(SP));
        self.undo_frame(&record);
        self.number(X0, 0);
        self.emit(row::RET, &[]);
    }

    /// Uses up `count`.
    fn copy_words(&mut self, to: PReg, from: PReg, count: PReg) {
        let (again, done) = (self.label(), self.label());
        self.bind(again);
        self.emit(row::SUBS64, &[r(count), r(count), Operand::Imm(1)]);
        self.jump(Some(cc::LO), done);
        self.emit(row::LDR64, &[r(X11), element(from, count)]);
        self.emit(row::STR64, &[element(to, count), r(X11)]);
        self.jump(None, again);
        self.bind(done);
    }

    fn call_foreign(&mut self, handler: usize) {
        let facts = TARGET.abi(TARGET.program_abi);
        let whole = TARGET.width(Class::Vector);
        let failed = self.label();
        let mut frame = pushes(&TARGET, facts.callee_saved - TARGET.abi(TARGET.host_abi).callee_saved, true);
        frame.push(Step::Allocate((size_of::<Transfer>() as u32).next_multiple_of(PAIR_BYTES)));
        self.build_frame(&frame);
        Transfer::store(self, SP, facts.arguments, whole);
        let top = Transfer::offset_of(SP);
        self.add_number(X9, SP, frame.iter().map(|step| i64::from(step.bytes())).sum());
        self.emit(row::STR64, &[at(SP, offset_of!(Transfer, stack)), r(X9)]);
        self.emit(row::STR64, &[at(SP, top), r(X9)]);
        self.note(Change::Save(SP, top as i32));
        self.note(Change::Body);

        self.emit(row::MOV64, &[r(X0), r(TARGET.context)]);
        self.add_number(X1, SP, 0);
        self.number(ADDRESS, handler as u64);
        self.emit(row::CALL, &[r(ADDRESS)]);
        self.emit(row::CMP32, &[r(X0), Operand::Imm(0)]);
        self.branch(cc::NE, failed, || false);

        // A memory may move as it grows. Where there is none, its register holds a value of the caller's.
        let base = r(TARGET.memory_base);
        self.emit(row::LDR64, &[r(X9), TARGET.context_field(offset_of!(Context, memory.base))]);
        self.emit(row::CMP64, &[r(X9), Operand::Imm(0)]);
        self.emit(row::CSEL64, &[base, r(X9), base, Operand::Cond(cc::NE)]);
        Transfer::load(self, SP, facts.results, whole);
        let exception = TARGET.exception_register();
        self.emit(row::LDR64, &[r(exception), at(SP, Transfer::offset_of(exception))]);
        self.emit(row::LDR64, &[r(X9), at(SP, top)]);
        self.note(Change::Move(SP, X9));
        self.undo_frame(&frame);
        self.add_number(SP, X9, 0);
        self.note(Change::Restore(SP));
        self.emit(row::RET, &[]);
        self.note(Change::Resume);
        self.bind(failed);
        self.return_to_entry();
    }
}
