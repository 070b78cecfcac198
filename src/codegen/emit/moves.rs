//! The instruction for each of the allocator's moves. A slot always holds whole words.

use super::{Emission, Encode};
use crate::mir::abi::WORD;
use crate::mir::moves::{Location, Move};
use crate::mir::{Area, Class, Flags, Inst, Known, Operand, Target};

/// Past so many instructions, the flags are taken to be needed.
const FLAGS_LOOKAHEAD: usize = 32;

/// Whether the rest of a block reads the flags as they are.
pub(super) fn needs_flags(target: &Target, following: &[Inst]) -> bool {
    let mut uses = following.iter().map(|inst| target.row(inst.row).flags).take(FLAGS_LOOKAHEAD);
    uses.find(|flags| matches!(flags, Flags::Read | Flags::Write))
        .map_or(following.len() > FLAGS_LOOKAHEAD, |flags| flags == Flags::Read)
}

impl<Asm: Encode> Emission<'_, Asm> {
    pub(super) fn edge_moves(&mut self, edge: usize) {
        for step in self.allocation.moves_on(edge) {
            self.copy(step, &[]);
        }
    }

    /// `following` is the rest of the block, which may need the flags as they are.
    pub(super) fn copy(&mut self, step: &Move, following: &[Inst]) {
        let target = Asm::TARGET;
        let needs_flags = || needs_flags(target, following);
        let whole = |class| target.moves(class, step.bytes.max(WORD as u8), false);
        // A narrow copy clears the rest of a general register, and may be shorter.
        let shortest = |class| {
            if class == Class::General { target.moves(class, step.bytes, false) } else { whole(class) }
        };
        let row = match (step.to, step.from) {
            (Location::Reg(to), Location::Constant(bits)) => {
                return self.emitter.asm.constant(to, Known::Bits(bits), step.bytes, needs_flags);
            }
            (Location::Reg(to), Location::Pooled(id)) => {
                return self.emitter.asm.constant(to, Known::Pooled(id), step.bytes, needs_flags);
            }
            (Location::Reg(to), Location::Reg(from)) => match target.class_of(to) {
                class if step.is_swap => {
                    whole(class).swap.expect("the resolver swaps only where the target can")
                }
                class if class == target.class_of(from) => shortest(class).copy,
                class => {
                    whole(class).convey.expect("only a word changes class, and the build checks that it can")
                }
            },
            (Location::Reg(to), _) => shortest(target.class_of(to)).load,
            (_, Location::Reg(from)) => whole(target.class_of(from)).store,
            _ => whole(Class::General).store,
        };
        let operand = |location| match location {
            Location::Reg(reg) => Operand::Reg(reg.into()),
            Location::Slot(slot) => Operand::Frame(Area::Spill(slot), 0),
            Location::Constant(bits) => Operand::Imm(bits.cast_signed()),
            Location::Pooled(id) => Operand::Pooled(id),
        };
        self.emitter.asm.instruction(&self.framed, row, &[step.to, step.from].map(operand));
    }
}
