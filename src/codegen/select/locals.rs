//! The locals that SSA has kept. They lie in one slot, which follows the function's own.

use super::{Selector, own};
use crate::air::{SlotId, StackSlot};
use crate::catalog::Type;
use crate::mir::abi::WORD;
use crate::mir::{self, Area, Operand};
use crate::ssa::{self, Value};

pub(super) fn add_slot(ssa: &ssa::Function, out: &mut mir::Function) {
    // Each takes the room of the widest, which is the slot's alignment too.
    let Some(stride) = ssa.locals.iter().map(|ty| ty.bytes().max(WORD)).max() else { return };
    let slot = out.slots.add(StackSlot {
        name: "locals".into(),
        size: ssa.locals.len() as u32 * stride,
        align: stride,
    });
    let references = ssa.locals.entries().filter(|&(_, &ty)| ty == Type::Ref && out.setting.has_stack_maps);
    out.slot_references.extend(references.map(|(local, _)| (slot, local.0 * stride)));
}

impl Selector<'_> {
    /// A collector looks at them from the first call on.
    pub(super) fn clear_references(&mut self) {
        for index in 0..self.out.slot_references.len() {
            let (slot, offset) = self.out.slot_references[index];
            self.store_constant(Operand::Frame(Area::Local(slot), offset as i32), WORD as u8, 0);
        }
    }

    /// Reads or assigns to a local.
    pub(super) fn local(&mut self, value: Value) {
        let slot = SlotId(self.ssa.slots.len() as u32);
        let offset = self.ssa.nodes[value].imm.part(0) * self.out.slots[slot].align;
        let memory = Operand::Frame(Area::Local(slot), offset as i32);
        match self.ssa.args(value).first().map(|&stored| self.reg(stored)) {
            Some(stored) => self.store(memory, stored),
            None => self.load(own(value), memory),
        }
    }
}
