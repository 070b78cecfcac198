//! Tells memory apart by base and offset.

use crate::air::{BlockId, SlotId, Symbol};
use crate::catalog::{Access, Role, SsaOp};
use crate::ssa::{Function, Value};

/// The bytes at a constant distance from some address.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Place {
    /// `Value::NONE` where the whole address is constant.
    base: Value,
    /// Modulo the size of an address.
    pub offset: u64,
    pub bytes: u8,
    pub is_sandboxed: bool,
}

impl Place {
    /// What a load or a store touches.
    #[inline]
    pub fn of(function: &Function, value: Value) -> Option<Place> {
        let node = &function.nodes[value];
        let (Role::Load(access) | Role::Store(access)) = node.role() else { return None };
        Some(Place::at(function, function.args(value)[0], node.imm.0, access))
    }

    /// What an access touches at `offset` from an address.
    pub fn at(function: &Function, address: Value, offset: u64, access: Access) -> Place {
        let is_sum = function.nodes[address].role() == Role::Add;
        let (base, addend) = match *function.args(address) {
            [base, addend] if is_sum && let Some(bits) = function.bits(addend) => (base, bits),
            _ => function.bits(address).map_or((address, 0), |bits| (Value::NONE, bits)),
        };
        Place {
            base,
            offset: addend.wrapping_add(offset),
            bytes: access.bytes,
            is_sandboxed: access.sandboxed,
        }
    }

    /// The stack slot that is its base.
    pub fn slot(self, function: &Function) -> Option<SlotId> {
        let base = function.nodes.get(self.base).filter(|node| node.op == SsaOp::Addr)?;
        if let Symbol::Slot(slot) = base.imm.symbol() { Some(slot) } else { None }
    }

    /// Whether the two surely share no byte.
    #[inline]
    pub fn is_apart(self, other: Place, function: &Function) -> bool {
        if self.is_sandboxed != other.is_sandboxed {
            return true;
        } else if self.base != other.base {
            return !self.is_sandboxed
                && (self.is_hidden_from(other, function) || other.is_hidden_from(self, function));
        }
        // A sandboxed sum may have wrapped or not, so only its low bits are sure.
        let mask = if self.is_sandboxed { u32::MAX.into() } else { u64::MAX };
        let lies_past = |a: Place, b: Place| a.offset.wrapping_sub(b.offset) & mask >= b.bytes.into();
        lies_past(self, other) && lies_past(other, self)
    }

    /// Whether it lies in a slot that the other cannot reach, being based on another symbol or on an argument of the
    /// function.
    fn is_hidden_from(self, other: Place, function: &Function) -> bool {
        let (Some(slot), Some(base)) = (self.slot(function), function.nodes.get(other.base)) else {
            return false;
        };
        match base.op {
            SsaOp::Addr => base.imm.symbol() != Symbol::Slot(slot),
            op => op == SsaOp::Param && base.block == BlockId::ENTRY,
        }
    }
}
