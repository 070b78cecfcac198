//! The constants of one function that are too wide for an instruction. SSA keeps its own in the same way.

use super::{Imm, Inst, Operand};
use crate::catalog::{Constant, Opcode};

/// An operand holds the bits of a constant of one word, and the index here of a wider one.
#[derive(Clone, Debug, Default)]
pub(crate) struct ConstantPool(Vec<u128>);

impl ConstantPool {
    /// The operand that stands for `constant`.
    #[inline]
    pub fn operand(&mut self, constant: Constant) -> Operand {
        if !constant.ty.is_wide() {
            return Operand(Imm(constant.bits()), constant.ty);
        }
        self.0.push(constant.wide_bits());
        Operand(Imm(self.0.len() as u64 - 1), constant.ty)
    }

    /// The instruction that pushes `constant`.
    #[inline]
    pub fn push(&mut self, constant: Constant) -> Inst {
        Inst::new(Opcode::Push, &[self.operand(constant)])
    }

    /// The constant that an operand stands for. `None` if it is a wide one that is not here.
    #[inline]
    pub fn get(&self, Operand(imm, ty): Operand) -> Option<Constant> {
        if !ty.is_wide() {
            return Some(Constant::new(ty, imm.0));
        }
        self.0.get(usize::try_from(imm.0).ok()?).map(|&bits| Constant::wide(ty, bits))
    }

    /// The constant that an instruction pushes.
    #[inline]
    pub fn pushed_by(&self, inst: &Inst) -> Option<Constant> {
        if inst.opcode == Opcode::Push { self.get(Operand(inst.imm, inst.ty)) } else { None }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}
