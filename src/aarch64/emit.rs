//! The instructions for what the emitter asks of AArch64.

use std::mem::offset_of;

use super::assembler::{ADDRESS, Assembler, NUMBER};
use super::reg::{SP, X29, X30};
use super::{TARGET, cc, row};
use crate::codegen::Fixup;
use crate::codegen::emit::{Assemble, Cases, Encode, Framed, Label, at, r};
use crate::codegen::unwind::Change;
use crate::mir::abi::WORD;
use crate::mir::frame::Step;
use crate::mir::{Address, Class, Inst, Known, Operand, PReg, Row, Setting, Symbol, Target};
use crate::runtime::Context;

#[cfg(any(jit_host, feature = "object"))]
pub(super) fn far_jump(symbol: Symbol) -> crate::codegen::MachineCode {
    let mut asm = Assembler::default();
    asm.address_of(ADDRESS, Operand::Symbol(symbol));
    asm.emit(row::BR, &[r(ADDRESS)]);
    asm.finish()
}

impl Encode for Assembler {
    const TARGET: &'static Target = &TARGET;

    #[inline]
    fn instruction(&mut self, framed: &Framed, row: Row, operands: &[Operand]) {
        match (row, operands) {
            (row::ADDRESS, &[Operand::Reg(into), memory]) => {
                self.address_of(PReg(into.0 as u8), framed.placed(memory))
            }
            (row::SWAP_EXCLUSIVE32, _) => self.swap_exclusive([row::LDAXR32, row::STLXR32], operands),
            (row::SWAP_EXCLUSIVE64, _) => self.swap_exclusive([row::LDAXR64, row::STLXR64], operands),
            (row::ADD_EXCLUSIVE32, _) => self.add_exclusive([row::LDAXR32, row::STLXR32], operands),
            (row::ADD_EXCLUSIVE64, _) => self.add_exclusive([row::LDAXR64, row::STLXR64], operands),
            (row::CAS_EXCLUSIVE32, _) => {
                self.cas_exclusive([row::LDAXR32, row::CMP32, row::STLXR32], operands)
            }
            (row::CAS_EXCLUSIVE64, _) => {
                self.cas_exclusive([row::LDAXR64, row::CMP64, row::STLXR64], operands)
            }
            // Only loads and stores reach the frame.
            (_, &[to, from]) => self.emit(row, &[framed.placed(to), framed.placed(from)]),
            _ => self.emit(row, operands),
        }
    }

    fn constant(&mut self, into: PReg, constant: Known, _: u8, _: impl FnOnce() -> bool) {
        let bits = match constant {
            Known::Bits(bits) => bits,
            Known::Pooled(id) if let Ok(bits) = u64::try_from(self.ledger.pool[id]) => bits,
            Known::Pooled(id) => return self.emit(row::LDRQ, &[r(into), Operand::Pooled(id)]),
        };
        let short_float = if bits >> u32::BITS == 0 { row::FMOV32 } else { row::FMOV64 };
        match TARGET.class_of(into) {
            Class::General => self.number(into, bits),
            Class::Vector if bits == 0 => self.emit(row::CLEARV, &[r(into)]),
            Class::Vector if self.try_emit(short_float, &[r(into), Operand::Imm(bits.cast_signed())]) => {}
            Class::Vector if self.try_number(NUMBER, bits) => {
                self.emit(row::TO_VECTOR64, &[r(into), r(NUMBER)])
            }
            Class::Vector => self.emit(row::LDRF64, &[r(into), Operand::Literal(bits)]),
        }
    }

    fn prologue(&mut self, framed: &Framed, exhausted: Option<Label>) {
        if let Some(exhausted) = exhausted {
            self.check_stack(framed, exhausted);
        }
        self.build_frame(&framed.frame.steps);
    }

    /// Both conventions keep the same.
    fn call_c_as_program(&mut self, framed: &Framed, row: Row, operands: &[Operand]) {
        self.instruction(framed, row, operands);
    }

    fn after_call(&mut self, _: &Framed, popped: u32) {
        if popped > 0 {
            self.grow(popped.into());
        }
    }

    fn leave(&mut self, framed: &Framed) {
        self.release_allocated(framed);
        self.undo_frame(&framed.frame.steps);
        self.grow(-i64::from(framed.popped_bytes()));
        self.emit(row::RET, &[]);
    }

    fn tail_call(&mut self, framed: &Framed, inst: &Inst, operands: &[Operand]) {
        self.release_allocated(framed);
        if inst.stack_bytes > 0 {
            self.replace_arguments(framed, inst.stack_bytes);
        } else {
            self.undo_frame(&framed.frame.steps);
            self.grow(-i64::from(framed.popped_bytes()));
        }
        self.emit(inst.row, operands);
    }

    fn allocate(&mut self, framed: &Framed, bytes: PReg) {
        self.allocate_by_pages(framed, bytes);
    }

    /// A linker may replace the first two instructions by moves, and so needs them to have one register.
    fn thread_address(&mut self, _: Setting, into: PReg, offset: Symbol) {
        self.emit(row::ADRP, &[r(into), Operand::Symbol(offset)]);
        self.refer(Fixup::InPage(WORD as u8), offset);
        self.emit(row::LDR64, &[r(into), at(into, 0)]);
        self.emit(row::THREAD_POINTER, &[r(NUMBER)]);
        self.emit(row::ADD64, &[r(into), r(into), r(NUMBER)]);
    }

    fn jump_unless_zero(&mut self, word: PReg, target: Label) {
        self.emit(row::CMP64, &[r(word), Operand::Imm(0)]);
        self.branch(cc::NE, target, || false);
    }

    fn switch(&mut self, operands: &[Operand], cases: Cases) {
        let &[Operand::Reg(index)] = operands else { unreachable!("a switch has an index") };
        if !self.try_emit(row::CMP32, &[operands[0], Operand::Imm(cases.count as i64)]) {
            self.number(NUMBER, cases.count as u64);
            self.emit(row::CMP32, &[operands[0], r(NUMBER)]);
        }
        self.jump(Some(cc::HS), cases.default);
        self.address_of_data(ADDRESS, cases.table);
        let case = Address { index, scale: size_of::<i32>() as u8, ..Address::at(ADDRESS, 0) };
        self.emit(row::LDRSW, &[r(NUMBER), Operand::Mem(case)]);
        self.emit(row::ADD64, &[r(ADDRESS), r(ADDRESS), r(NUMBER)]);
        self.emit(row::BR, &[r(ADDRESS)]);
    }

    /// The context's `entry_sp` points at the entry stub's frame record.
    fn return_to_entry(&mut self) {
        self.emit(row::LDR64, &[r(ADDRESS), TARGET.context_field(offset_of!(Context, active.entry_sp))]);
        self.add_number(SP, ADDRESS, 0);
        self.note(Change::Reset);
        self.note_push(X29, Some(X30));
        self.undo_frame(&[Step::PushPair(X29, Some(X30))]);
        self.emit(row::RET, &[]);
        self.note(Change::Resume);
    }

    fn invalid_instruction(&mut self) {
        self.emit(row::UDF, &[]);
    }
}

/// The loops that are atomic on a processor without `lse`. A store fails if anything has come between it and its load.
impl Assembler {
    fn swap_exclusive(&mut self, [load, store]: [Row; 2], operands: &[Operand]) {
        let &[old, address, new] = operands else { unreachable!("the row has three operands") };
        let again = self.label();
        self.bind(again);
        self.emit(load, &[old, address]);
        self.store_or_repeat(store, address, new, again);
    }

    fn add_exclusive(&mut self, [load, store]: [Row; 2], operands: &[Operand]) {
        let &[old, address, addend] = operands else { unreachable!("the row has three operands") };
        let again = self.label();
        self.bind(again);
        self.emit(load, &[old, address]);
        self.emit(row::ADD64, &[r(NUMBER), old, addend]);
        self.store_or_repeat(store, address, r(NUMBER), again);
    }

    fn cas_exclusive(&mut self, [load, compare, store]: [Row; 3], operands: &[Operand]) {
        let &[old, expected, address, new] = operands else { unreachable!("the row has four operands") };
        let (again, done) = (self.label(), self.label());
        self.bind(again);
        self.emit(load, &[old, address]);
        self.emit(compare, &[old, expected]);
        self.jump(Some(cc::NE), done);
        self.store_or_repeat(store, address, new, again);
        self.bind(done);
    }

    /// This keeps the flags, since the comparison becomes part of the jump.
    fn store_or_repeat(&mut self, store: Row, address: Operand, value: Operand, again: Label) {
        self.emit(store, &[r(ADDRESS), address, value]);
        self.emit(row::CMP32, &[r(ADDRESS), Operand::Imm(0)]);
        self.branch(cc::NE, again, || false);
    }
}
