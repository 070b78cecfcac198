//! The instructions for what the emitter asks of x86-64.

use std::mem::offset_of;

use smallvec::SmallVec;

use super::{Assembler, ENCODINGS, TARGET, abi, cc, reg, row};
use crate::codegen::emit::{Assemble, Cases, Encode, Framed, Label, r};
use crate::codegen::unwind::Change;
use crate::mir::abi::WORD;
use crate::mir::frame::Step;
use crate::mir::{Address, Class, Inst, Known, Operand, PReg, Reg, Row, Setting, Symbol, Target};
use crate::runtime::Context;

const REX_W: u8 = 0x48;
/// The offset in Windows's block for a thread of its list of the modules' thread globals.
const THREAD_STORAGE_POINTER: i32 = 0x58;

/// Any jump reaches across an image.
#[cfg(any(jit_host, feature = "object"))]
pub(super) fn far_jump(symbol: Symbol) -> crate::codegen::MachineCode {
    let mut asm = Assembler::default();
    asm.emit(row::TAIL_CALL, &[Operand::Symbol(symbol)]);
    asm.finish()
}

impl Encode for Assembler {
    const TARGET: &'static Target = &TARGET;

    #[inline]
    fn instruction(&mut self, framed: &Framed, row: Row, operands: &[Operand]) {
        if let Some(lea) = ENCODINGS[usize::from(row.0)].untied
            && let [sum, Operand::Reg(base), addend] = *operands
            && sum != Operand::Reg(base)
        {
            let address = match addend {
                Operand::Reg(index) => Address { index, ..Address::at(base, 0) },
                Operand::Imm(value) => Address::at(base, value as i32),
                _ => unreachable!("a tie is kept when an operand is in memory"),
            };
            self.emit(lea, &[sum, Operand::Mem(address)]);
        } else if operands.iter().any(|operand| matches!(operand, Operand::Frame(..))) {
            self.emit(row, &operands.iter().map(|&it| framed.placed(it)).collect::<SmallVec<[Operand; 5]>>());
        } else {
            self.emit(row, operands);
        }
    }

    #[inline]
    fn constant(&mut self, into: PReg, constant: Known, bytes: u8, needs_flags: impl FnOnce() -> bool) {
        let to = r(into);
        match (TARGET.class_of(into), constant) {
            (_, Known::Pooled(id)) if bytes > TARGET.width(Class::Vector) => {
                self.emit(row::YBROADCAST, &[to, Operand::Pooled(id)])
            }
            (_, Known::Pooled(id)) if self.ledger().pool[id] == 0 => self.emit(row::XORPS, &[to; 3]),
            (_, Known::Pooled(id)) => self.emit(row::MOVAPS, &[to, Operand::Pooled(id)]),
            (Class::Vector, Known::Bits(0)) => self.emit(row::XORPS, &[to; 3]),
            (Class::Vector, Known::Bits(bits)) => self.emit(row::LOADF64, &[to, Operand::Literal(bits)]),
            (_, Known::Bits(0)) if !needs_flags() => self.emit(row::XOR32, &[to; 3]),
            (_, Known::Bits(bits)) => {
                let row = if u32::try_from(bits).is_ok() { row::MOV32 } else { row::MOV64 };
                self.emit(row, &[to, Operand::Imm(bits.cast_signed())]);
            }
        }
    }

    fn prologue(&mut self, framed: &Framed, exhausted: Option<Label>) {
        if let Some(exhausted) = exhausted {
            self.check_stack(framed, exhausted);
        }
        self.build_frame(&framed.frame.steps);
    }

    fn call_c_as_program(&mut self, framed: &Framed, row: Row, operands: &[Operand]) {
        let kept = TARGET.abi(TARGET.program_abi).callee_saved - TARGET.abi(TARGET.host_abi).callee_saved;
        debug_assert!(kept.size().is_multiple_of(2), "the stack stays aligned");
        // If the prologue has saved a register, the caller's value stays there.
        let is_saved = |reg: PReg| framed.frame.steps.contains(&Step::Push(reg));
        for reg in kept {
            self.emit(row::PUSH, &[r(reg)]);
            self.note(if is_saved(reg) { Change::Grow(WORD as i32) } else { Change::Push(reg) });
        }
        self.instruction(framed, row, operands);
        for reg in Vec::from_iter(kept).into_iter().rev() {
            self.emit(row::POP, &[r(reg)]);
            self.note(if is_saved(reg) { Change::Grow(-(WORD as i32)) } else { Change::Pop(reg) });
        }
    }

    fn after_call(&mut self, framed: &Framed, popped: u32) {
        if popped > 0 {
            self.grow(popped as i32);
        } else if framed.function.setting.platform == abi::WIN64 && framed.popped_bytes() > 0 {
            // If the call returned to an epilogue, Windows would unwind by playing that, and pop the
            // arguments that the caller's unwind data counts too.
            self.emit(row::NOP, &[]);
        }
    }

    fn before_landing(&mut self) {
        self.emit(row::NOP, &[]);
    }

    fn leave(&mut self, framed: &Framed) {
        if framed.function.has_doubled_vectors {
            self.emit(row::VZEROUPPER, &[]);
        }
        self.release_allocated(framed);
        self.undo_frame(&framed.frame.steps);
        self.return_popping(framed.popped_bytes());
    }

    fn tail_call(&mut self, framed: &Framed, inst: &Inst, operands: &[Operand]) {
        let (incoming, outgoing) = (framed.function.incoming_bytes, inst.stack_bytes);
        self.release_allocated(framed);
        if TARGET.abi(inst.abi).callee_pops && (incoming, outgoing) != (0, 0) {
            self.replace_arguments(&framed.frame, incoming as i32, outgoing as i32);
        } else {
            self.undo_frame(&framed.frame.steps);
        }
        if framed.function.setting.is_for_windows && matches!(operands, [Operand::Reg(_)]) {
            // Windows tells the jump that ends an epilogue from that of a switch by this prefix.
            self.emit_byte(REX_W);
        }
        self.emit(inst.row, operands);
    }

    fn allocate(&mut self, framed: &Framed, bytes: PReg) {
        self.allocate_by_pages(framed, bytes);
    }

    fn thread_address(&mut self, setting: Setting, into: PReg, offset: Symbol) {
        let (to, offset) = (r(into), Operand::Symbol(offset));
        let absolute = |address| Operand::Mem(Address::at(Reg::NONE, address));
        if setting.is_for_windows {
            self.emit(row::MOV32, &[to, Operand::Symbol(Symbol::ThreadIndex)]);
            self.emit(row::SHL64, &[to, to, Operand::Imm(WORD.ilog2().into())]);
            self.emit(row::ADD_GS, &[to, to, absolute(THREAD_STORAGE_POINTER)]);
            self.emit(row::MOV64, &[to, Operand::Mem(Address::at(into, 0))]);
            self.emit(row::ADD64, &[to, to, offset]);
        } else {
            self.emit(row::MOV64, &[to, offset]);
            self.emit(row::ADD_FS, &[to, to, absolute(0)]);
        }
    }

    fn jump_unless_zero(&mut self, word: PReg, target: Label) {
        self.emit(row::TEST64, &[r(word); 2]);
        self.jump(Some(cc::NE), target);
    }

    fn switch(&mut self, operands: &[Operand], cases: Cases) {
        let &[Operand::Reg(index), at @ Operand::Reg(table), distance] = operands else {
            unreachable!("a switch has an index and two scratch registers")
        };
        self.emit(row::CMP32, &[Operand::Reg(index), Operand::Imm(cases.count as i64)]);
        self.jump(Some(cc::AE), cases.default);
        self.load_address(table, cases.table);
        let entry = Address { base: table, index, scale: size_of::<i32>() as u8, displacement: 0 };
        self.emit(row::MOVSX32_64, &[distance, Operand::Mem(entry)]);
        self.emit(row::ADD64, &[at, at, distance]);
        self.emit(row::JMP_TO, &[at]);
    }

    fn return_to_entry(&mut self) {
        self.emit(row::MOV64, &[r(reg::RSP), TARGET.context_field(offset_of!(Context, active.entry_sp))]);
        self.note(Change::Reset);
        self.emit(row::RET, &[]);
        self.note(Change::Resume);
    }

    fn invalid_instruction(&mut self) {
        self.emit(row::UD2, &[]);
    }
}
