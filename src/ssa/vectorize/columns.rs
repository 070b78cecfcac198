//! Reads and writes one vector of rows in a column. In memory, a bool is a byte that holds 0 or 1.

use super::writer::{Lanes, Writer};
use crate::catalog::{Intrinsic, Type};
use crate::ssa::Value;

const IN_EACH_BYTE: i64 = 0x0101_0101_0101_0101;
/// Byte `n` has bit `n`.
const OWN_BITS: i64 = 0x8040_2010_0804_0201_u64.cast_signed();

impl Writer {
    /// Each access computes its own address, so that the selector can make that part of the instruction.
    fn cell(&mut self, ty: Type, column: Value, row: Value, later_rows: usize) -> Value {
        let offset = self.apply_with(Intrinsic::I64_SHL, row, i64::from(ty.bytes().ilog2()));
        let address = self.apply(Intrinsic::PTR_ADD, &[column, offset]);
        self.offset(address, later_rows * ty.bytes() as usize)
    }

    /// The load and the store of a byte for each lane, as an i64.
    fn byte_accesses(&self) -> (Intrinsic, Intrinsic) {
        match self.lanes {
            2 => (Intrinsic::I64_LOAD16_U, Intrinsic::I64_STORE16),
            4 => (Intrinsic::I64_LOAD32_U, Intrinsic::I64_STORE32),
            _ => (Intrinsic::I64_LOAD, Intrinsic::I64_STORE),
        }
    }

    pub fn load(&mut self, ty: Type, column: Value, row: Value, later_rows: usize) -> Lanes {
        let address = self.cell(ty, column, row, later_rows);
        if ty != Type::Bool {
            let load =
                if ty.bytes() == self.widest { Intrinsic::V128_LOAD } else { Intrinsic::V128_LOAD64_ZERO };
            return Lanes { vector: self.apply(load, &[address]), bytes: ty.bytes() };
        }
        let steps = [
            self.byte_accesses().0,
            Intrinsic::I64X2_SPLAT,
            Intrinsic::I16X8_EXTEND_LOW_I8X16_U,
            Intrinsic::I32X4_EXTEND_LOW_I16X8_U,
            Intrinsic::I32X4_NEG,
        ];
        let vector = steps.into_iter().fold(address, |value, step| self.apply(step, &[value]));
        Lanes { vector, bytes: Type::I32.bytes() }
    }

    pub fn store(&mut self, ty: Type, column: Value, row: Value, later_rows: usize, lanes: Lanes) {
        let (store, value) = match ty {
            Type::Bool => (self.byte_accesses().1, self.as_bytes(lanes)),
            _ if ty.bytes() == self.widest => (Intrinsic::V128_STORE, lanes.vector),
            _ => (Intrinsic::V128_STORE64, lanes.vector),
        };
        let address = self.cell(ty, column, row, later_rows);
        self.apply(store, &[address, value]);
    }

    /// Each byte gets a copy of all the signs and keeps its own, which a sum then carries to the byte's top.
    fn as_bytes(&mut self, mask: Lanes) -> Value {
        let signs = self.signs(mask);
        let steps = [
            (Intrinsic::I64_MUL, IN_EACH_BYTE),
            (Intrinsic::I64_AND, OWN_BITS),
            (Intrinsic::I64_ADD, 0x7f * IN_EACH_BYTE),
            (Intrinsic::I64_SHR_U, 7),
            (Intrinsic::I64_AND, IN_EACH_BYTE),
        ];
        let signs = self.apply(Intrinsic::I64_EXTEND_I32_U, &[signs]);
        steps.into_iter().fold(signs, |value, (step, constant)| self.apply_with(step, value, constant))
    }
}
