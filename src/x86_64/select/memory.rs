//! Memory operands: addresses, bounds checks, and the fields of the context that rules name with `@`.
//!
//! What joins an address depends on a proof of range, which no rule can state, so this file names the intrinsics
//! that it looks through. Any other is computed as usual.

use std::mem::offset_of;

use super::{Selector, own};
use crate::air::Symbol;
use crate::catalog::{Access, Intrinsic, OperandKind, Role, SsaOp, TrapKind, Type};
use crate::mir::{self, Address, Area, Class, Operand, Reg};
use crate::runtime::Context;
use crate::runtime::context::{Layout, View};
use crate::ssa::Value;
use crate::x86_64::{MEMORY, cc, field, row};

/// How many operations deep a proof of range looks.
const PROOF_DEPTH: u32 = 3;

impl Selector<'_> {
    /// The memory that the current load or store touches, given its address operand.
    #[inline]
    pub(super) fn at(&mut self, address: Value) -> Operand {
        let node = &self.ssa.nodes[self.access];
        match node.intrinsic.info().role {
            Role::Load(access) | Role::Store(access) if access.sandboxed => {
                self.sandboxed(address, node.imm.0, access)
            }
            _ => self.raw(address),
        }
    }

    fn sandboxed(&mut self, mut address: Value, mut offset: u64, access: Access) -> Operand {
        let ssa = self.ssa;
        // The machine adds in 64 bits, so a 32-bit add or shift may join the address only if it cannot wrap.
        if let Some([base, constant]) = ssa.applies(address, Intrinsic::I32_ADD)
            && let Some(bits) = ssa.bits(constant)
            && self.upper_bound(base, PROOF_DEPTH) + bits <= u32::MAX.into()
        {
            (address, offset) = (base, offset + bits);
        }
        let (mut index, mut scale) = (Reg::NONE, 1);
        if let Some(bits) = ssa.bits(address) {
            offset += bits;
        } else if let Some([base, count]) = ssa.applies(address, Intrinsic::I32_SHL)
            && let Some(count @ 1..=3) = ssa.bits(count)
            && self.upper_bound(base, PROOF_DEPTH) << count <= u32::MAX.into()
        {
            (index, scale) = (self.reg(base), 1 << count);
        } else {
            index = self.reg(address);
        }
        if offset + u64::from(access.bytes) > i32::MAX as u64 {
            let (sum, base) = (self.temporary(Class::General), self.constant(Class::General, offset));
            self.emit(
                row::LEA64,
                &[Operand::Reg(sum), Operand::Mem(Address { base, index, scale, displacement: 0 })],
            );
            (index, scale, offset) = (sum, 1, 0);
        }
        let displacement = offset as i32;
        if !self.env.has_guard_pages {
            let (end, past) =
                (Operand::Reg(self.temporary(Class::General)), displacement + i32::from(access.bytes));
            let sum = if scale == 1 {
                Address::at(index, past)
            } else {
                Address { base: Reg::NONE, index, scale, displacement: past }
            };
            self.emit(row::LEA64, &[end, Operand::Mem(sum)]);
            self.emit(row::CMP64, &[end, self.memory_len()]);
            let trap = Operand::Trap(Some(TrapKind::MemoryOutOfBounds), ssa.nodes[self.access].pos);
            self.emit(row::TRAP_IF, &[Operand::Cond(cc::A), trap]);
        }
        Operand::Mem(Address { base: MEMORY.into(), index, scale, displacement })
    }

    /// A number that the i32, taken as unsigned, cannot exceed.
    fn upper_bound(&self, value: Value, depth: u32) -> u64 {
        const ANY: u64 = u32::MAX as u64;
        let (node, args) = (&self.ssa.nodes[value], self.ssa.args(value));
        if node.op != SsaOp::Intrinsic || depth == 0 {
            return self.ssa.bits(value).unwrap_or(ANY);
        }
        let bound = |index: usize| self.upper_bound(args[index], depth - 1);
        let count = || self.ssa.bits(args[1]).map(|count| count % 32);
        let found = match node.intrinsic {
            Intrinsic::I32_AND => bound(0).min(bound(1)),
            Intrinsic::I32_OR | Intrinsic::I32_XOR | Intrinsic::I32_ADD => bound(0) + bound(1),
            Intrinsic::I32_MUL => bound(0) * bound(1),
            Intrinsic::I32_SHL => count().map_or(ANY, |count| bound(0) << count),
            Intrinsic::I32_SHR_U => bound(0) >> count().unwrap_or(0),
            other => match other.info().role {
                Role::Load(Access { bytes, signed: false, .. }) => (1 << (8 * bytes)) - 1,
                _ => ANY,
            },
        };
        found.min(ANY)
    }

    fn raw(&mut self, mut pointer: Value) -> Operand {
        let (ssa, mut displacement) = (self.ssa, 0);
        if let Some([base, offset]) = ssa.applies(pointer, Intrinsic::PTR_ADD)
            && let Some(offset) = ssa.bits(offset).and_then(|bits| i16::try_from(bits as i64).ok())
        {
            (pointer, displacement) = (base, offset.into());
        }
        let node = &ssa.nodes[pointer];
        if let (SsaOp::Addr, Symbol::Slot(slot)) = (node.op, node.imm.symbol())
            && ssa.slots[slot].align <= self.out.abi.facts().stack_alignment
        {
            return Operand::Frame(Area::Local(slot), displacement);
        }
        let Some([base, offset]) = ssa.applies(pointer, Intrinsic::PTR_ADD) else {
            return Operand::Mem(Address::at(self.reg(pointer), displacement));
        };
        let shifted = ssa
            .applies(offset, Intrinsic::I64_SHL)
            .and_then(|[index, count]| Some((index, ssa.bits(count)?)));
        let (index, count) = shifted.filter(|&(_, count)| count <= 3).unwrap_or((offset, 0));
        Operand::Mem(Address {
            base: self.reg(base),
            index: self.reg(index),
            scale: 1 << count,
            displacement,
        })
    }

    /// The memory behind the pointer in a cell.
    fn behind(&mut self, cell: Operand, displacement: u32) -> Operand {
        let pointer = self.temporary(Class::General);
        self.emit(row::MOV64, &[Operand::Reg(pointer), cell]);
        Operand::Mem(Address::at(pointer, displacement as i32))
    }

    fn global(&mut self, global: crate::air::GlobalId) -> Operand {
        let is_indirect = self.env.is_indirect(global.into());
        let cell = match (self.env.is_ahead_of_time, is_indirect) {
            (false, _) => field(self.env.layout.global(global)),
            (true, false) => Operand::Symbol(mir::Symbol::Global(global)),
            (true, true) => Operand::Symbol(mir::Symbol::Address(global.into())),
        };
        if is_indirect { self.behind(cell, 0) } else { cell }
    }

    /// The global or binding that the current access names.
    pub(super) fn variable(&mut self) -> Operand {
        let node = &self.ssa.nodes[self.access];
        match node.intrinsic.info().operands {
            [OperandKind::Global] => self.global(node.imm.id()),
            _ if self.env.is_ahead_of_time => Operand::Symbol(mir::Symbol::Binding(node.imm.id())),
            _ => self.behind(
                field(offset_of!(Context, active.bindings)),
                self.env.decls.bindings[node.imm.id()].offset,
            ),
        }
    }

    pub(super) fn memory_len(&self) -> Operand {
        field(offset_of!(Context, memory.len))
    }

    pub(super) fn table_len(&self) -> Operand {
        field(Layout::table(self.ssa.nodes[self.access].imm.id()) + offset_of!(View, len))
    }

    pub(super) fn table_base(&self) -> Operand {
        field(Layout::table(self.ssa.nodes[self.access].imm.id()) + offset_of!(View, base))
    }

    pub(super) fn fuel(&self) -> Operand {
        field(offset_of!(Context, active.fuel))
    }

    pub(super) fn interrupt(&self) -> Operand {
        field(offset_of!(Context, active.interrupts))
    }

    pub(super) fn engine_interrupt(&self) -> Operand {
        field(offset_of!(Context, active.interrupts) + size_of::<usize>())
    }

    pub(super) fn address_of(&mut self, value: Value) {
        let result = Operand::Reg(own(value));
        let place = match self.ssa.nodes[value].imm.symbol() {
            Symbol::Slot(slot) if self.ssa.slots[slot].align > self.out.abi.facts().stack_alignment => {
                let (rough, align) =
                    (Operand::Reg(self.temporary(Class::General)), self.ssa.slots[slot].align);
                let room = align - self.out.abi.facts().stack_alignment;
                self.emit(row::LEA64, &[rough, Operand::Frame(Area::Local(slot), room as i32)]);
                let mask = self.literal(Type::I64, u64::from(align).wrapping_neg(), row::AND64, 2);
                return self.emit(row::AND64, &[result, rough, mask]);
            }
            Symbol::Slot(slot) => Operand::Frame(Area::Local(slot), 0),
            Symbol::Global(global) => self.global(global),
            Symbol::Data(data) if !self.env.is_ahead_of_time => {
                return self.emit(row::MOV64, &[result, field(self.env.layout.data(data))]);
            }
            Symbol::Data(data) if !self.env.is_indirect(data.into()) => {
                Operand::Symbol(mir::Symbol::Data(data))
            }
            Symbol::Function(function) if !self.env.is_indirect(function.into()) => {
                Operand::Symbol(mir::Symbol::CEntry(function))
            }
            shared => {
                let known = self.env.c_addresses.get(&shared).map(|&address| Operand::Imm(address as i64));
                return self.emit(
                    row::MOV64,
                    &[result, known.unwrap_or(Operand::Symbol(mir::Symbol::Address(shared)))],
                );
            }
        };
        self.emit(row::LEA64, &[result, place]);
    }
}
