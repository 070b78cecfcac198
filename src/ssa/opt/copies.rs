//! Turns a copy or fill of a few bytes into loads and stores, so that it needs no call and keeps no slot in memory.
//!
//! It is a step of `simplify`, and requires a constant size, and for a fill a constant byte. The pieces follow the fields
//! of any slot that is involved, which leaves that slot fit for `promote`.

use std::collections::BTreeMap;

use super::alias::Place;
use super::simplify::Walk;
use crate::air::SlotId;
use crate::catalog::{Access, Constant, Intrinsic, Role, Type};
use crate::ssa::Value;

/// All the bytes are in registers at once, since the two ranges may overlap.
const MOST_BYTES: u64 = 64;

/// The type that some whole load or store has at each offset of a slot.
pub(super) type Fields = BTreeMap<(SlotId, u64), Type>;

/// The bytes that one load and one store move.
struct Piece {
    offset: u64,
    ty: Type,
    load: Intrinsic,
    store: Intrinsic,
}

impl Walk<'_> {
    /// Requires an operation with the role `copy` or `fill`. Gives the last store.
    pub(super) fn split_block(&mut self, root: Value) -> Option<Value> {
        let info = self.function.nodes[root].intrinsic.info();
        let [to, source, size] = self.function.operands(root);
        let size = self.function.bits(size).filter(|size| (1..=MOST_BYTES).contains(size))?;
        let byte = if info.role == Role::Fill { Some(self.function.bits(source)? as u8) } else { None };
        let addresses = if byte.is_some() { &[to][..] } else { &[to, source] };
        let pieces = self.pieces(addresses, size, !info.raw)?;
        let values = Vec::from_iter(pieces.iter().map(|piece| match byte {
            Some(byte) => {
                let bits = u128::from_le_bytes([byte; _]) >> (u128::BITS - u8::BITS * piece.ty.bytes());
                self.function.constant(Constant::wide(piece.ty, bits))
            }
            None => self.access(root, piece.load, source, piece.offset, None),
        }));
        // The highest goes first: if that one does not trap, none does.
        let mut last_store = None;
        for (piece, value) in pieces.iter().zip(values).rev() {
            last_store = Some(self.access(root, piece.store, to, piece.offset, Some(value)));
        }
        last_store
    }

    /// Follows the fields of the slots among `addresses`, and otherwise takes the widest integers.
    fn pieces(&mut self, addresses: &[Value], size: u64, sandboxed: bool) -> Option<Vec<Piece>> {
        let access = |bytes: u64| Access { bytes: bytes as u8, signed: false, sandboxed };
        let places = addresses.iter().map(|&address| Place::at(self.function, address, 0, access(size)));
        let starts = Vec::from_iter(places.filter_map(|it| Some((it.slot(self.function)?, it.offset))));
        if !starts.is_empty() && self.state.fields.is_none() {
            self.state.fields = Some(self.find_fields());
        }
        let (mut pieces, mut offset) = (Vec::new(), 0);
        while offset < size {
            let (ty, bytes) = self.next_piece(&starts, offset, size);
            let (load, store) = (Intrinsic::load(ty, access(bytes))?, Intrinsic::store(ty, access(bytes))?);
            // A later copy of the same slot is cut the same way.
            if bytes == u64::from(ty.bytes())
                && let Some(fields) = &mut self.state.fields
            {
                fields.extend(starts.iter().map(|&(slot, start)| ((slot, start.wrapping_add(offset)), ty)));
            }
            pieces.push(Piece { offset, ty, load, store });
            offset += bytes;
        }
        let allowed = &self.env.scope.allowed;
        let is_allowed = pieces.iter().all(|piece| allowed.has(piece.load) && allowed.has(piece.store))
            && (sandboxed || allowed.has(Intrinsic::PTR_ADD));
        is_allowed.then_some(pieces)
    }

    /// The type and size of the piece at `offset`. `starts` are the places in slots where the copy begins.
    fn next_piece(&self, starts: &[(SlotId, u64)], offset: u64, size: u64) -> (Type, u64) {
        let field_at = |offset: u64| {
            let fields = self.state.fields.as_ref()?;
            starts.iter().find_map(|&(slot, start)| fields.get(&(slot, start.wrapping_add(offset))).copied())
        };
        if let Some(ty) = field_at(offset)
            && offset + u64::from(ty.bytes()) <= size
        {
            return (ty, ty.bytes().into());
        }
        let next_field = (offset + 1..size).find(|&later| field_at(later).is_some()).unwrap_or(size);
        let bytes = 1 << (next_field - offset).min(Type::I64.bytes().into()).ilog2();
        (if bytes > Type::I32.bytes().into() { Type::I64 } else { Type::I32 }, bytes)
    }

    fn find_fields(&self) -> Fields {
        let function = &*self.function;
        let field = |value: Value| {
            let place = Place::of(function, value)?;
            let ty = function.nodes[value].ty.unwrap_or_else(|| function.ty(function.args(value)[1]));
            // Only these keep every pattern of bits, and can be made from one.
            let is_plain =
                matches!(ty, Type::I32 | Type::I64 | Type::F32 | Type::F64 | Type::Ptr | Type::V128);
            (is_plain && ty.bytes() == u32::from(place.bytes))
                .then_some(((place.slot(function)?, place.offset), ty))
        };
        self.flow.order.iter().flat_map(|&block| function.operations(block)).filter_map(field).collect()
    }

    /// Builds a load or store. A raw one has no offset of its own, so its address takes that.
    fn access(
        &mut self,
        root: Value,
        intrinsic: Intrinsic,
        base: Value,
        offset: u64,
        stored: Option<Value>,
    ) -> Value {
        let (address, immediates) = if intrinsic.info().raw {
            let offset = self.constant(Type::I64, offset);
            (self.build(root, Intrinsic::PTR_ADD, Type::Ptr, &[], &[base, offset]), &[][..])
        } else {
            (base, &[offset][..])
        };
        let operands = Vec::from_iter([address].into_iter().chain(stored));
        self.build(root, intrinsic, Type::Bool, immediates, &operands)
    }
}
