//! The instruction for each of the allocator's moves. A slot always holds a whole word.

use super::{Emission, r};
use crate::mir::moves::{Location, Move};
use crate::mir::{Area, Class, Flags, Inst, Operand};
use crate::x86_64::{TARGET, row};

/// Past so many instructions, the flags are taken to be needed.
const FLAGS_LOOKAHEAD: usize = 32;

impl Emission<'_> {
    /// `following` is the rest of the block, which may need the flags as they are.
    pub(super) fn copy(&mut self, step: &Move, following: &[Inst]) {
        let class =
            |location| if let Location::Reg(reg) = location { Some(TARGET.class_of(reg)) } else { None };
        let operand = |location| match location {
            Location::Reg(reg) => r(reg),
            Location::Slot(slot) => Operand::Frame(Area::Spill(slot), 0),
            Location::Constant(bits) => Operand::Imm(bits as i64),
        };
        let needs_flags = || {
            let mut uses = following.iter().map(|inst| TARGET.row(inst.row).flags).take(FLAGS_LOOKAHEAD);
            uses.find(|flags| matches!(flags, Flags::Read | Flags::Write))
                .map_or(following.len() > FLAGS_LOOKAHEAD, |flags| flags == Flags::Read)
        };
        let (to, from) = (operand(step.to), operand(step.from));
        let row = match (class(step.to), class(step.from), step.from) {
            _ if step.is_swap => row::XCHG,
            (Some(Class::General), _, Location::Constant(0)) if !needs_flags() => {
                return self.emit(row::XOR32, &[to; 3]);
            }
            (Some(Class::General), _, Location::Constant(bits)) if bits >> 32 == 0 => row::MOV32,
            (Some(Class::General), Some(Class::Vector), _) => row::FROM_VECTOR64,
            (Some(Class::General), ..) if step.is_narrow => row::MOV32,
            (Some(Class::General), ..) => row::MOV64,
            (Some(Class::Vector), _, Location::Constant(0)) => return self.emit(row::XORPS, &[to; 3]),
            (Some(Class::Vector), _, Location::Constant(bits)) => {
                return self.emit(row::LOADF64, &[to, Operand::Literal(bits)]);
            }
            (Some(Class::Vector), Some(Class::Vector), _) => row::MOVAPS,
            (Some(Class::Vector), Some(Class::General), _) => row::TO_VECTOR64,
            (Some(Class::Vector), None, _) => row::LOADF64,
            (None, Some(Class::Vector), _) => row::STOREF64,
            (None, ..) => row::STORE64,
        };
        self.emit(row, &[to, from]);
    }
}
