//! The locals that SSA has kept. Each is a word of one slot, which follows the function's own.

use super::{Selector, own};
use crate::air::{SlotId, StackSlot};
use crate::catalog::Type;
use crate::mir::abi::WORD;
use crate::mir::{self, Area, Operand};
use crate::ssa::{self, Value};
use crate::x86_64::row;

pub(super) fn add_slot(ssa: &ssa::Function, out: &mut mir::Function) {
    if !ssa.locals.is_empty() {
        let slot = out.slots.add(StackSlot {
            name: "locals".into(),
            size: ssa.locals.len() as u32 * WORD,
            align: WORD,
        });
        let references =
            ssa.locals.entries().filter(|&(_, &ty)| ty == Type::Ref && out.setting.has_stack_maps);
        out.slot_references.extend(references.map(|(local, _)| (slot, local.0 * WORD)));
    }
}

impl Selector<'_> {
    /// A collector looks at them from the first call on.
    pub(super) fn clear_references(&mut self) {
        for index in 0..self.out.slot_references.len() {
            let (slot, offset) = self.out.slot_references[index];
            self.emit(row::STORE64, &[Operand::Frame(Area::Local(slot), offset as i32), Operand::Imm(0)]);
        }
    }

    /// Reads or assigns to a local.
    pub(super) fn local(&mut self, value: Value) {
        let area = Area::Local(SlotId(self.ssa.slots.len() as u32));
        let offset = self.ssa.nodes[value].imm.part(0) * WORD;
        match self.ssa.args(value).first().map(|&stored| self.reg(stored)) {
            Some(stored) => self.store(area, offset, stored),
            None => self.load(own(value), area, offset),
        }
    }
}
