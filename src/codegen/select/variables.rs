//! Where a program's state lies: its globals, bindings and data, and the fields of the context that rules name with `@`.

use std::mem::offset_of;

use super::{Selector, own};
use crate::air::{GlobalId, Symbol};
use crate::catalog::{OperandKind, SsaOp};
use crate::codegen::environment::State;
use crate::mir::abi::WORD;
use crate::mir::{self, Address, Area, Class, Idiom, Operand, Reg};
use crate::runtime::context::{Layout, View};
use crate::runtime::{Context, InstanceState};
use crate::ssa::Value;

impl Selector<'_> {
    /// The memory behind the pointer in a cell.
    fn behind(&mut self, cell: Operand, displacement: u32) -> Operand {
        Operand::Mem(Address::at(self.load_word(cell), displacement as i32))
    }

    /// The context that has the cells.
    pub(super) fn home(&mut self) -> Reg {
        if self.env.has_callbacks {
            self.load_word(self.field(offset_of!(Context, home)))
        } else {
            self.target.context.into()
        }
    }

    /// What lies at this offset of that context.
    pub(super) fn cell(&mut self, offset: usize) -> Operand {
        Operand::Mem(Address::at(self.home(), offset as i32))
    }

    /// A word of the list that starts at this field of the instance.
    pub(super) fn of_instance(&mut self, list: usize, index: u32) -> Operand {
        let start = self.behind(self.field(offset_of!(Context, instance)), list as u32);
        self.behind(start, index * WORD)
    }

    fn thread_global(&mut self, global: GlobalId) -> Operand {
        if self.env.placement.state == State::Context {
            let own = self.field(offset_of!(Context, active.thread_globals));
            return self.behind(own, self.env.layout.thread_global(global) as u32);
        }
        let address = self.temporary(Class::General);
        self.emit(
            self.target.control.thread_address,
            &[Operand::Reg(address), Operand::Symbol(mir::Symbol::ThreadOffset(global))],
        );
        Operand::Mem(Address::at(address, 0))
    }

    fn global(&mut self, global: GlobalId) -> Operand {
        if self.env.decls.is_per_thread(global) && !self.env.placement.has_one_thread {
            return self.thread_global(global);
        }
        let is_indirect = self.env.is_indirect(global.into());
        let cell = match self.env.placement.state {
            State::Context => self.cell(self.env.layout.global(global)),
            State::Symbols if is_indirect => Operand::Symbol(mir::Symbol::Address(global.into())),
            State::Symbols => Operand::Symbol(mir::Symbol::Global(global)),
        };
        if is_indirect { self.behind(cell, 0) } else { cell }
    }

    /// Reads or assigns to a global or a binding.
    pub(super) fn variable(&mut self, value: Value) {
        let (node, stored) = (&self.ssa.nodes[value], self.ssa.args(value).first());
        let ty = self.ssa.ty(*stored.unwrap_or(&value));
        let moves = self.target.moves(ty.class(), ty.bytes() as u8, false);
        let source =
            stored.map(|&stored| self.operand(stored, &self.target.row(moves.store).operands[1], false));
        let memory = match (node.intrinsic.info().operands, self.env.placement.state) {
            ([OperandKind::Global], _) => self.global(node.imm.id()),
            (_, State::Symbols) => Operand::Symbol(mir::Symbol::Binding(node.imm.id())),
            (_, State::Context) => {
                let bindings = self.field(offset_of!(Context, active.bindings));
                self.behind(bindings, self.env.decls.bindings[node.imm.id()].offset)
            }
        };
        match source {
            Some(source) => self.emit(moves.store, &[memory, source]),
            None => self.emit(moves.load, &[Operand::Reg(own(value)), memory]),
        }
    }

    pub fn memory_len(&self) -> Operand {
        self.field(offset_of!(Context, memory.len))
    }

    pub fn table_len(&mut self) -> Operand {
        self.cell(Layout::table(self.ssa.nodes[self.access].imm.id()) + offset_of!(View, len))
    }

    pub fn table_base(&mut self) -> Operand {
        self.cell(Layout::table(self.ssa.nodes[self.access].imm.id()) + offset_of!(View, base))
    }

    pub fn fuel(&self) -> Operand {
        self.field(offset_of!(Context, active.fuel))
    }

    pub fn interrupt(&self) -> Operand {
        self.field(offset_of!(Context, active.interrupts))
    }

    pub fn engine_interrupt(&self) -> Operand {
        self.field(offset_of!(Context, active.interrupts) + size_of::<usize>())
    }

    /// A call's argument. An address is made anew, which costs less than keeping it across earlier calls.
    pub(super) fn argument(&mut self, value: Value) -> Reg {
        if self.ssa.nodes[value].op != SsaOp::Addr || self.is_only_used_here(value) {
            return self.reg(value);
        }
        let address = self.temporary(Class::General);
        self.address_of(value, address);
        address
    }

    pub(super) fn address_of(&mut self, value: Value, result: Reg) {
        let place = match self.ssa.nodes[value].imm.symbol() {
            Symbol::Slot(slot) if self.ssa.slots[slot].align > self.stack_alignment() => {
                let align = self.ssa.slots[slot].align;
                let room = align - self.stack_alignment();
                let rough = self.compute(Idiom::AddressOf, &[Operand::Frame(Area::Local(slot), room as i32)]);
                return self.define(
                    result,
                    Idiom::And,
                    &[Operand::Reg(rough), Operand::Imm(-i64::from(align))],
                );
            }
            Symbol::Slot(slot) => Operand::Frame(Area::Local(slot), 0),
            Symbol::Global(global) => self.global(global),
            Symbol::Data(data) if self.env.placement.state == State::Context => {
                let cell = self.cell(self.env.layout.data(data));
                return self.load(result, cell);
            }
            Symbol::Function(function)
                if self.env.placement.state == State::Context && !self.env.is_c_import(function) =>
            {
                let address = self.of_instance(offset_of!(InstanceState, addresses.first), function.0);
                return self.load(result, address);
            }
            Symbol::Data(data) if !self.env.is_indirect(data.into()) => {
                Operand::Symbol(mir::Symbol::Data(data))
            }
            Symbol::Function(function) if !self.env.is_indirect(function.into()) => {
                Operand::Symbol(mir::Symbol::CEntry(function))
            }
            shared if let Some(address) = self.env.placement.c_address(shared) => {
                let known = self.constant(Class::General, address as u64);
                return self.copy(result, known);
            }
            shared => return self.load(result, Operand::Symbol(mir::Symbol::Address(shared))),
        };
        self.define(result, Idiom::AddressOf, &[place]);
    }
}
