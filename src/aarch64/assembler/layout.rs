//! The end of assembly: each instruction that refers to a label gets a form that reaches it.
//!
//! Nearly always, all of them reach as they are. If one does not, each is judged by the distance that it would have if all took
//! their longest form, so that no later choice can undo an earlier one.

use super::{ADDRESS, Assembler, INSTRUCTION_BYTES, NUMBER, word};
use crate::aarch64::fields::{Word, deposit};
use crate::aarch64::{ISA, row};
use crate::codegen::emit::{Assemble, Label, r};
use crate::codegen::{MachineCode, Relocation};
use crate::mir::Operand;

/// The instructions that put any address of the function into [`ADDRESS`].
const FAR_ADDRESS: u32 = 4;

#[derive(Clone, Copy)]
pub(super) struct Gap {
    pub offset: u32,
    /// The one instruction that does, if the target is near.
    pub near: Word,
    pub reach: Reach,
    pub target: Label,
    pub size: u32,
}

/// How a gap reaches further.
#[derive(Clone, Copy)]
pub(super) enum Reach {
    /// By way of a register.
    Jump,
    /// By a jump that the `opposite` branch skips.
    Branch { opposite: Word },
    /// The target is a literal or a table, and `far` takes its address from a register.
    Data { far: Word },
}

impl Word {
    fn reaches(self, distance: i64) -> bool {
        distance.abs() < i64::from(INSTRUCTION_BYTES) << (self.distance.count_ones() - 1)
    }

    fn across(self, distance: i64) -> u32 {
        self.bits | deposit((distance / i64::from(INSTRUCTION_BYTES)) as u32, self.distance)
    }
}

impl Gap {
    fn size_for(&self, distance: i64) -> u32 {
        let instructions = match self.reach {
            _ if self.near.reaches(distance) => 1,
            Reach::Branch { .. }
                if word(row::B, &[]).reaches(distance.abs() + i64::from(INSTRUCTION_BYTES)) =>
            {
                2
            }
            Reach::Branch { .. } => FAR_ADDRESS + 2,
            Reach::Jump | Reach::Data { .. } => FAR_ADDRESS + 1,
        };
        instructions * INSTRUCTION_BYTES
    }

    fn fill(&self, mut distance: i64, mut put: impl FnMut(u32)) {
        let mut left = self.size;
        let near = match self.reach {
            Reach::Branch { opposite } if left > INSTRUCTION_BYTES => {
                put(opposite.across(left.into()));
                (left, distance) = (left - INSTRUCTION_BYTES, distance - i64::from(INSTRUCTION_BYTES));
                word(row::B, &[])
            }
            _ => self.near,
        };
        if left == INSTRUCTION_BYTES {
            return put(near.across(distance));
        }
        let [low, high] = [distance, distance >> 16].map(|part| Operand::Imm(part & 0xffff));
        put(word(row::ADR, &[r(ADDRESS)]).bits);
        put(word(row::MOV32, &[r(NUMBER), low]).bits);
        put(word(row::MOVK, &[r(NUMBER), r(NUMBER), high, Operand::Imm(16)]).bits);
        put(word(row::ADD64_SXTW, &[r(ADDRESS), r(ADDRESS), r(NUMBER), Operand::Imm(0)]).bits);
        put(if let Reach::Data { far } = self.reach { far } else { word(row::BR, &[r(ADDRESS)]) }.bits);
    }
}

impl Assembler {
    /// Adds up the sizes that the gaps have now.
    fn lay_out(&mut self) {
        self.ledger.shifts.clear();
        let mut shift = 0;
        for gap in &self.gaps {
            self.ledger.shifts.push(shift);
            shift += gap.size;
        }
        self.ledger.shifts.push(shift);
    }

    /// Gives each gap the size that its distance asks for in the last layout, and tells whether any has changed.
    fn resize_gaps(&mut self) -> bool {
        let data_end = i64::from(self.ledger.resolve(self.here())) + self.ledger.data_bytes() as i64;
        let mut has_changed = false;
        for (gap, shift) in self.gaps.iter_mut().zip(&self.ledger.shifts) {
            let target = if let Reach::Data { .. } = gap.reach {
                data_end
            } else {
                self.ledger.offset_of(gap.target).into()
            };
            let size = gap.size_for(target - i64::from(gap.offset + shift));
            has_changed |= gap.size != size;
            gap.size = size;
        }
        has_changed
    }

    pub(super) fn settle(&mut self) -> MachineCode {
        self.lay_out();
        if self.resize_gaps() {
            self.gaps.iter_mut().for_each(|gap| gap.size = gap.size_for(i32::MAX.into()));
            self.lay_out();
            self.resize_gaps();
            self.lay_out();
        }
        let code_len = self.ledger.resolve(self.here()) as usize;
        let mut bytes = vec![0; code_len];
        self.ledger.append_data(&mut bytes);

        let (mut slots, mut copied) = (bytes.as_chunks_mut().0.iter_mut(), 0);
        let mut put = |bits: u32| *slots.next().expect("the code was measured") = bits.to_le_bytes();
        for (gap, shift) in self.gaps.drain(..).zip(&self.ledger.shifts) {
            let end = (gap.offset / INSTRUCTION_BYTES) as usize;
            self.words[copied..end].iter().copied().for_each(&mut put);
            copied = end;
            gap.fill(i64::from(self.ledger.offset_of(gap.target)) - i64::from(gap.offset + shift), &mut put);
        }
        self.words.drain(..).skip(copied).for_each(put);

        let placed = |(place, field, symbol)| Relocation {
            offset: self.ledger.resolve(place),
            field,
            symbol,
            addend: 0,
        };
        let relocations = self.references.drain(..).map(placed).collect();
        self.ledger.close(&ISA, bytes, code_len, relocations)
    }
}
