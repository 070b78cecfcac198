//! Writes the vector loop's SSA, block by block.

use crate::air::BlockId;
use crate::catalog::{Constant, Intrinsic, SsaOp, Term, Type};
use crate::ssa::{Function, Value};

/// The values of some rows. Lanes narrower than the formula's widest fill only the low half of their vector.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Lanes {
    pub vector: Value,
    /// The size of a lane. A bool is a lane of ones or zeros, of either size.
    pub bytes: u32,
}

pub(super) struct Writer {
    function: Function,
    block: BlockId,
    /// The size of the formula's widest number, and how many of those a vector holds.
    pub widest: u32,
    pub lanes: usize,
}

impl Writer {
    pub fn new(widest: u32, lanes: usize) -> Writer {
        let mut function = Function::default();
        Writer { block: function.add_block(), function, widest, lanes }
    }

    pub fn finish(self) -> Function {
        self.function
    }

    pub fn block(&mut self) -> BlockId {
        self.function.add_block()
    }

    /// Starts writing a block, and gives its parameters.
    pub fn params<const N: usize>(&mut self, block: BlockId, types: [Type; N]) -> [Value; N] {
        self.block = block;
        types.map(|ty| self.function.add_param(block, ty))
    }

    pub fn end(&mut self, op: SsaOp, operands: &[Value], edges: &[(BlockId, &[Value])]) {
        self.function.end(self.block, op, operands, edges);
    }

    pub fn constant(&mut self, constant: impl Into<Constant>) -> Value {
        self.function.constant(constant.into())
    }

    pub fn apply(&mut self, intrinsic: Intrinsic, operands: &[Value]) -> Value {
        self.function.apply(self.block, intrinsic, operands)
    }

    /// Applies an intrinsic whose second operand is a constant.
    pub fn apply_with(&mut self, intrinsic: Intrinsic, value: Value, constant: impl Into<Constant>) -> Value {
        let constant = self.constant(constant);
        self.apply(intrinsic, &[value, constant])
    }

    pub fn offset(&mut self, address: Value, bytes: usize) -> Value {
        self.apply_with(Intrinsic::PTR_ADD, address, bytes as i64)
    }

    pub fn term(&mut self, term: &Term, variables: &[Value]) -> Value {
        self.function.apply_term(self.block, term, variables)
    }

    /// A scalar constant in every lane.
    pub fn splat(&mut self, scalar: Constant) -> Lanes {
        let (bytes, lane) = match scalar.ty {
            Type::Bool => {
                (self.widest, (scalar.wide_bits() * u128::from(u64::MAX)) >> (u64::BITS - 8 * self.widest))
            }
            ty => (ty.bytes(), scalar.wide_bits()),
        };
        let bits = (0..u128::BITS).step_by(8 * bytes as usize).fold(0, |bits, place| bits | lane << place);
        Lanes { vector: self.constant(Constant::wide(Type::V128, bits)), bytes }
    }

    /// A mask in lanes of this size. Widening keeps the sign alone, if that is all that it has.
    pub fn resized(&mut self, mask: Lanes, bytes: u32) -> Value {
        match bytes.cmp(&mask.bytes) {
            std::cmp::Ordering::Equal => mask.vector,
            std::cmp::Ordering::Less => self.apply(Intrinsic::I32X4_WRAP_I64X2_ZERO, &[mask.vector]),
            std::cmp::Ordering::Greater => self.apply(Intrinsic::I64X2_EXTEND_LOW_I32X4_S, &[mask.vector]),
        }
    }

    /// Applies a bitwise operation to two masks, in the wider of their sizes.
    pub fn combine(&mut self, intrinsic: Intrinsic, masks: [Lanes; 2]) -> Lanes {
        let bytes = masks[0].bytes.max(masks[1].bytes);
        let operands = masks.map(|mask| self.resized(mask, bytes));
        Lanes { vector: self.apply(intrinsic, &operands), bytes }
    }

    pub fn choose(&mut self, mask: Lanes, then: Lanes, otherwise: Lanes) -> Lanes {
        if then == otherwise {
            return then;
        }
        let operands = [then, otherwise, mask].map(|lanes| self.resized(lanes, then.bytes));
        Lanes { vector: self.apply(Intrinsic::V128_BITSELECT, &operands), bytes: then.bytes }
    }

    /// An i32 with the sign of each row's lane as one bit.
    pub fn signs(&mut self, lanes: Lanes) -> Value {
        let whole = self.resized(lanes, self.widest);
        let gather = if self.widest == Type::I64.bytes() {
            Intrinsic::I64X2_BITMASK
        } else {
            Intrinsic::I32X4_BITMASK
        };
        self.apply(gather, &[whole])
    }
}
