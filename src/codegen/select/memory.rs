//! The addresses of loads and stores, and their bounds checks.

use rustc_hash::FxHashMap;

use super::{Selection, Selector};
use crate::air::{PAGE_BYTES, Symbol};
use crate::base::Flow;
use crate::catalog::{Access, Role, SsaOp, TrapKind};
use crate::mir::abi::WORD;
use crate::mir::{Address, Area, Class, Idiom, Operand, Reg};

use crate::ssa::{Function, Value};

/// A distance from the base of an address: `index * scale + displacement`.
#[derive(Clone, Copy)]
struct Offset {
    index: Reg,
    scale: u8,
    displacement: i64,
}

impl Offset {
    const ZERO: Offset = Offset { index: Reg::NONE, scale: 1, displacement: 0 };

    /// Its displacement must fit 32 bits.
    #[inline]
    fn from(self, base: Reg) -> Operand {
        let Offset { index, scale, displacement } = self;
        Operand::Mem(Address { base, index, scale, displacement: displacement as i32 })
    }
}

impl Selection {
    /// Notes each access that ends no later than one that has succeeded on the way to it. The memory never shrinks.
    pub(super) fn find_accesses_inside(&mut self, ssa: &Function, flow: &Flow) {
        // For each address, the latest access that was tested: its block, and how far it reaches.
        let mut tested = FxHashMap::default();
        for &block in &flow.order {
            for &value in &ssa.code[ssa.blocks[block].body] {
                let node = &ssa.nodes[value];
                if let Some(Role::Load(access) | Role::Store(access)) =
                    node.intrinsic().map(|it| it.info().role)
                    && access.sandboxed
                {
                    let (address, past) = (ssa.args(value)[0], node.imm.0 + u64::from(access.bytes));
                    match tested.get(&address) {
                        Some(&(above, reach)) if past <= reach && flow.dominates(above, block) => {
                            self.usage[value].is_inside = true
                        }
                        _ => _ = tested.insert(address, (block, past)),
                    }
                }
            }
        }
    }
}

impl Selector<'_> {
    /// The memory that the current access touches, given its address operand.
    #[inline]
    pub fn at(&mut self, address: Value) -> Operand {
        let node = &self.ssa.nodes[self.access];
        match node.intrinsic.info().role {
            Role::Load(access) | Role::Store(access) if access.sandboxed => {
                let offset = self.sandboxed(address, node.imm.0, access);
                self.guard(address, offset, access);
                offset.from(self.target.memory_base.into())
            }
            _ => self.raw(address),
        }
    }

    /// Sees to it that an access out of bounds traps, before it writes anything.
    #[inline]
    fn guard(&mut self, address: Value, offset: Offset, access: Access) {
        let is_store = self.ssa.nodes[self.access].ty.is_none();
        let may_tear = is_store && self.target.stores_tear && access.bytes > 1;
        let has_guard_pages = self.env.placement.has_guard_pages;
        if has_guard_pages && !may_tear || self.is_known_inside(address, access) {
            return;
        }
        if has_guard_pages {
            let class = if u32::from(access.bytes) > WORD { Class::Vector } else { Class::General };
            let probe =
                [Operand::Reg(self.whole_temporary(class)), offset.from(self.target.memory_base.into())];
            self.emit(self.target.moves(class, access.bytes, false).load, &probe);
        } else {
            self.check_bounds(offset, access.bytes);
        }
    }

    fn is_known_inside(&self, address: Value, access: Access) -> bool {
        let (ssa, past) = (self.ssa, self.ssa.nodes[self.access].imm.0 + u64::from(access.bytes));
        let least_bytes = self.env.decls.memory.as_ref().map_or(0, |it| u64::from(it.size.min) * PAGE_BYTES);
        self.usage[self.access].is_inside || self.ranges.upper_bound(ssa, address) + past <= least_bytes
    }

    /// The operands of a value, if its intrinsic has the role.
    #[inline]
    fn with_role(&self, value: Value, role: Role) -> Option<[Value; 2]> {
        let has_it = self.ssa.nodes[value].intrinsic()?.info().role == role;
        has_it.then(|| self.ssa.operands(value))
    }

    /// An index and a scale that an address can have, if the value is their product.
    #[inline]
    fn scaled(&self, value: Value) -> Option<(Value, u8)> {
        let [index, count] = self.with_role(value, Role::ShiftLeft)?;
        let scale = 1u8.checked_shl(self.ssa.bits(count)?.try_into().ok()?)?;
        self.target.index_scales.contains(&scale).then_some((index, scale))
    }

    fn sandboxed(&mut self, mut address: Value, mut constant: u64, access: Access) -> Offset {
        let (ssa, mut offset) = (self.ssa, Offset::ZERO);
        // The machine adds in 64 bits, so a 32-bit add or shift may join the address only if it cannot wrap.
        if let Some([base, addend]) = self.with_role(address, Role::Add)
            && let Some(bits) = ssa.bits(addend)
            && self.ranges.upper_bound(ssa, base) + bits <= u32::MAX.into()
        {
            (address, constant) = (base, constant + bits);
        }
        if let Some(bits) = ssa.bits(address) {
            constant += bits;
        } else if let Some((index, scale @ 2..)) = self.scaled(address)
            && self.ranges.upper_bound(ssa, index) * u64::from(scale) <= u32::MAX.into()
        {
            (offset.index, offset.scale) = (self.reg(index), scale);
        } else {
            offset.index = self.reg(address);
        }
        offset.displacement = constant.cast_signed();
        self.fit_offset(offset, access.bytes)
    }

    /// The same distance, with a displacement that fits 32 bits even past an access of `bytes`.
    #[inline]
    fn fit_offset(&mut self, offset: Offset, bytes: u8) -> Offset {
        if i32::try_from(offset.displacement + i64::from(bytes)).is_ok() {
            return offset;
        }
        let base = self.constant(Class::General, offset.displacement.cast_unsigned());
        let sum = self.compute(Idiom::AddressOf, &[Offset { displacement: 0, ..offset }.from(base)]);
        Offset { index: sum, ..Offset::ZERO }
    }

    fn check_bounds(&mut self, start: Offset, bytes: u8) {
        let past = Offset { displacement: start.displacement + i64::from(bytes), ..start };
        let sum = match past.scale {
            1 => Offset { index: Reg::NONE, ..past }.from(past.index),
            _ => past.from(Reg::NONE),
        };
        let end = self.compute(Idiom::AddressOf, &[sum]);
        let is_outside = self.test(Idiom::IsAbove, &[Operand::Reg(end), self.memory_len()]);
        let pos = self.ssa.nodes[self.access].pos;
        self.trap_if(is_outside, Operand::Trap(Some(TrapKind::MemoryOutOfBounds), pos));
    }

    fn raw(&mut self, mut pointer: Value) -> Operand {
        let (ssa, mut offset) = (self.ssa, Offset::ZERO);
        // A small one cannot overflow when a slot's own offset joins it.
        if let Some([base, addend]) = self.with_role(pointer, Role::Add)
            && let Some(small) = ssa.bits(addend).and_then(|bits| i16::try_from(bits.cast_signed()).ok())
        {
            (pointer, offset.displacement) = (base, small.into());
        }
        let node = &ssa.nodes[pointer];
        if let (SsaOp::Addr, Symbol::Slot(slot)) = (node.op, node.imm.symbol())
            && ssa.slots[slot].align <= self.stack_alignment()
        {
            return Operand::Frame(Area::Local(slot), offset.displacement as i32);
        }
        if let Some([base, addend]) = self.with_role(pointer, Role::Add) {
            let (index, scale) = self.scaled(addend).unwrap_or((addend, 1));
            (pointer, offset.index, offset.scale) = (base, self.reg(index), scale);
        }
        offset.from(self.reg(pointer))
    }

    pub(super) fn stack_alignment(&self) -> u32 {
        self.target.abi(self.out.abi).stack_alignment
    }
}
