//! A buffer of instructions. Those that refer to a label are left out as gaps, which `layout` fills at the end.

mod addresses;
mod layout;

use layout::{Gap, Reach};

use super::fields::{Word, encode};
use super::{ENCODINGS, TARGET, reg, row};
use crate::codegen::emit::{Assemble, Label, Ledger, Place};
use crate::codegen::{Fixup, MachineCode};
use crate::mir::{Address, Cond, Kind, Operand, PReg, Reg, Role, Row, Symbol};

pub(super) const INSTRUCTION_BYTES: u32 = 4;

/// Holds an address that its instruction cannot.
pub(super) const ADDRESS: PReg = reg::X16;
/// Holds a number that its instruction cannot.
pub(super) const NUMBER: PReg = reg::X17;

#[derive(Default)]
pub(crate) struct Assembler {
    pub(super) words: Vec<u32>,
    gaps: Vec<Gap>,
    references: Vec<(Place, Fixup, Symbol)>,
    pub(super) ledger: Ledger,
    /// If the last instruction is a comparison that a jump could replace: that jump's row, and the operands.
    comparison: Option<(Row, [Operand; 2])>,
    /// What [`ADDRESS`] is known to hold.
    kept_address: Option<Address>,
}

/// One instruction, whose operands are known to fit.
fn word(row: Row, operands: &[Operand]) -> Word {
    encode(row, operands)
        .unwrap_or_else(|| unreachable!("`{}` cannot take {operands:?}", TARGET.row(row).name))
}

impl Assemble for Assembler {
    #[inline]
    fn ledger(&mut self) -> &mut Ledger {
        &mut self.ledger
    }

    #[inline]
    fn here(&self) -> Place {
        Place { offset: self.words.len() as u32 * INSTRUCTION_BYTES, gaps: self.gaps.len() as u32 }
    }

    /// Any address will do.
    #[inline]
    fn emit(&mut self, row: Row, operands: &[Operand]) {
        if !self.try_emit(row, operands) {
            self.emit_with_address(row, operands);
        }
    }

    #[inline]
    fn join(&mut self) {
        (self.comparison, self.kept_address) = (None, None);
    }

    fn jump(&mut self, condition: Option<Cond>, target: Label) {
        match condition {
            Some(condition) => {
                let [near, opposite] =
                    [condition, condition.negated()].map(|it| word(row::B_IF, &[Operand::Cond(it)]));
                self.leave_gap(near, Reach::Branch { opposite }, target)
            }
            None => self.leave_gap(word(row::B, &[]), Reach::Jump, target),
        }
    }

    fn branch(&mut self, condition: Cond, target: Label, needs_flags: impl FnOnce() -> bool) {
        if let Some((fused, [tested, against])) = self.comparison
            && let Some(near) = encode(fused, &[tested, against, Operand::Cond(condition)])
            && !needs_flags()
        {
            self.words.pop();
            let opposite = word(fused, &[tested, against, Operand::Cond(condition.negated())]);
            return self.leave_gap(near, Reach::Branch { opposite }, target);
        }
        self.jump(Some(condition), target);
    }

    fn finish(&mut self) -> MachineCode {
        self.join();
        self.settle()
    }
}

impl Assembler {
    fn leave_gap(&mut self, near: Word, reach: Reach, target: Label) {
        self.comparison = None;
        self.gaps.push(Gap { offset: self.here().offset, near, reach, target, size: INSTRUCTION_BYTES });
    }

    /// Emits a row if one instruction can hold its operands as they are.
    #[inline]
    pub(super) fn try_emit(&mut self, row: Row, operands: &[Operand]) -> bool {
        // A literal's distance may need more.
        let Some(Word { bits, distance: 0 }) = encode(row, operands) else { return false };
        if let Some(&Operand::Symbol(symbol)) = operands.last() {
            let field = match TARGET.row(row).kind {
                Kind::Call => Fixup::Call26,
                Kind::TailCall => Fixup::Jump26,
                _ => Fixup::Page,
            };
            self.refer(field, symbol);
        }
        self.words.push(bits);
        self.comparison = ENCODINGS[usize::from(row.0)].fused.zip(operands.try_into().ok());
        self.kept_address.take_if(|kept| disturbs(row, operands, *kept));
        true
    }

    /// Gives the next instruction a relocation.
    pub(super) fn refer(&mut self, field: Fixup, symbol: Symbol) {
        self.references.push((self.here(), field, symbol));
    }
}

/// Whether [`ADDRESS`] may no longer hold `kept` after the instruction.
fn disturbs(row: Row, operands: &[Operand], kept: Address) -> bool {
    let info = TARGET.row(row);
    let parts = [ADDRESS.into(), kept.base, kept.index].map(|part: Reg| Operand::Reg(part));
    let writes_part = info
        .operands
        .iter()
        .zip(operands)
        .any(|(rule, operand)| rule.role != Role::Use && parts.contains(operand));
    // These write registers that they do not name.
    writes_part || info.physical || info.kind == Kind::Call || row == row::SVC
}
