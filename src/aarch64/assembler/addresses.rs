//! Addresses and numbers that take more than one instruction.
//!
//! MIR's address is `base + index * scale + displacement`, and a load has room for an index or a small displacement. The rest is
//! summed into a scratch register, where the accesses that follow find it again.

use smallvec::SmallVec;

use super::layout::Reach;
use super::{ADDRESS, Assembler, NUMBER, word};
use crate::aarch64::fields::{ARITHMETIC_END, SHIFTED_ARITHMETIC_END, encode};
use crate::aarch64::{TARGET, reg, row};
use crate::codegen::Fixup;
use crate::codegen::emit::{Assemble, Label, r};
use crate::mir::{Address, Operand, PReg, Reg, Row};

/// A move sets one group of so many bits.
const GROUP_BITS: u32 = u16::BITS;

/// The low bits of a displacement that a load holds if they are a multiple of its size, and those that it holds in any case.
const DISPLACEMENT_MASKS: [i32; 2] = [0xfff, 0xff];

impl Assembler {
    /// Emits a load or store whose memory does not fit one instruction.
    pub(super) fn emit_with_address(&mut self, row: Row, operands: &[Operand]) {
        let Some(place) = operands.iter().position(Operand::is_memory) else {
            unreachable!("`{}` cannot take {operands:?}", TARGET.row(row).name)
        };
        let behind_scratch = |offset: i32| {
            let mut changed = SmallVec::<[Operand; 2]>::from_slice(operands);
            changed[place] = Operand::Mem(Address::at(ADDRESS, offset));
            changed
        };
        let mut offset = 0;
        match operands[place] {
            Operand::Mem(address) => {
                // Neighbouring accesses share what is left when the low bits are taken off.
                let low_parts = DISPLACEMENT_MASKS.map(|mask| address.displacement & mask);
                offset = low_parts
                    .into_iter()
                    .find(|&low| encode(row, &behind_scratch(low)).is_some())
                    .unwrap_or(0);
                let rest = Address { displacement: address.displacement - offset, ..address };
                if self.kept_address != Some(rest) {
                    self.sum(ADDRESS, rest);
                    self.kept_address = Some(rest).filter(|rest| { rest.base } != ADDRESS.into());
                }
            }
            Operand::Symbol(symbol) => {
                self.emit(row::ADRP, &[r(ADDRESS), operands[place]]);
                self.refer(Fixup::InPage(TARGET.row(row).operands[place].memory.unwrap_or(1)), symbol);
            }
            literal if let Some(near) = encode(row, operands) => {
                let label = self.label_of(literal);
                self.kept_address = None;
                return self.leave_gap(near, Reach::Data { far: word(row, &behind_scratch(0)) }, label);
            }
            literal => self.address_of(ADDRESS, literal),
        }
        self.emit(row, &behind_scratch(offset));
    }

    fn label_of(&mut self, literal: Operand) -> Label {
        self.ledger.literal(match literal {
            Operand::Literal(bits) => bits.into(),
            Operand::Pooled(id) => self.ledger.pool[id],
            other => unreachable!("{other:?} is no literal"),
        })
    }

    pub fn address_of(&mut self, into: PReg, memory: Operand) {
        match memory {
            Operand::Mem(address) => self.sum(into, address),
            Operand::Symbol(symbol) => {
                self.emit(row::ADRP, &[r(into), memory]);
                self.refer(Fixup::SumInPage, symbol);
                self.emit(row::ADD64, &[r(into), r(into), Operand::Imm(0)]);
            }
            literal => {
                let label = self.label_of(literal);
                self.address_of_data(into, label);
            }
        }
    }

    /// The address of a literal or a table.
    pub fn address_of_data(&mut self, into: PReg, label: Label) {
        self.kept_address = None;
        self.leave_gap(
            word(row::ADR, &[r(into)]),
            Reach::Data { far: word(row::MOV64, &[r(into), r(ADDRESS)]) },
            label,
        );
    }

    fn sum(&mut self, into: PReg, Address { base, index, displacement, scale }: Address) {
        let (scaled, shift) = (Operand::Reg(index), Operand::Imm(scale.ilog2().into()));
        match (base.physical(), index == Reg::NONE) {
            (None, true) => return self.number(into, i64::from(displacement).cast_unsigned()),
            (Some(base), true) => return self.add_number(into, base, displacement.into()),
            (None, false) => self.emit(row::LSL64, &[r(into), scaled, shift]),
            (Some(reg::SP), false) => self.emit(row::ADD64_SXTX, &[r(into), r(reg::SP), scaled, shift]),
            (Some(base), false) => self.emit(row::ADD64_LSL, &[r(into), r(base), scaled, shift]),
        }
        self.add_number(into, into, displacement.into());
    }

    /// The immediates that add up to a number, if there are at most two.
    pub fn addends(number: i64) -> Option<impl Iterator<Item = i64>> {
        let low = number % i64::from(ARITHMETIC_END);
        (number.abs() < SHIFTED_ARITHMETIC_END.into())
            .then(|| [number - low, low].into_iter().filter(|&part| part != 0))
    }

    /// Either register may be the stack pointer.
    pub fn add_number(&mut self, into: PReg, mut from: PReg, number: i64) {
        match Assembler::addends(number) {
            _ if number == 0 && into != from => self.emit(row::ADD64, &[r(into), r(from), Operand::Imm(0)]),
            Some(addends) => {
                for addend in addends {
                    self.emit(row::ADD64, &[r(into), r(from), Operand::Imm(addend)]);
                    from = into;
                }
            }
            None => {
                self.number(NUMBER, number.cast_unsigned());
                self.emit(row::ADD64_SXTX, &[r(into), r(from), r(NUMBER), Operand::Imm(0)]);
            }
        }
    }

    /// Makes a number by one instruction, if any does.
    pub fn try_number(&mut self, into: PReg, bits: u64) -> bool {
        let row = if bits >> u32::BITS == 0 { row::MOV32 } else { row::MOV64 };
        self.try_emit(row, &[r(into), Operand::Imm(bits.cast_signed())])
    }

    /// Starts from all zeros or all ones, whichever leaves fewer groups of 16 bits to replace.
    pub fn number(&mut self, into: PReg, bits: u64) {
        if self.try_number(into, bits) {
            return;
        }
        let group = |bits: u64, shift: u32| u64::from((bits >> shift) as u16);
        let differing = |start: u64| {
            (0..u64::BITS).step_by(GROUP_BITS as usize).filter(move |&shift| group(bits ^ start, shift) != 0)
        };
        let start = if differing(u64::MAX).count() < differing(0).count() { u64::MAX } else { 0 };
        for (index, shift) in differing(start).enumerate() {
            if index == 0 {
                self.number(into, start ^ group(bits ^ start, shift) << shift);
            } else {
                let [part, shift] = [group(bits, shift) as i64, shift.into()].map(Operand::Imm);
                self.emit(row::MOVK, &[r(into), r(into), part, shift]);
            }
        }
    }
}
