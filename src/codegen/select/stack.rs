//! Memory that a function takes from the stack as it runs: `stack.alloc`, and the list of a variadic function.

use std::mem::offset_of;

use super::calls::Operands;
use super::{Selector, own};
use crate::air::StackSlot;
use crate::catalog::TrapKind;
use crate::codegen::environment::State;
use crate::mir::abi::{VaList, WORD};
use crate::mir::boundary::Boundary;
use crate::mir::{Address, Area, Class, Idiom, Operand, Reg};
use crate::runtime::Context;
use crate::ssa::Value;

/// No stack is larger, and no address wraps if this is added.
const MOST_ALLOCATED: i64 = 1 << 40;

/// An argument register after the named ones, by its class and its place in that class's list.
pub(super) type Unnamed = (Class, usize, Reg);

impl Selector<'_> {
    pub(super) fn allocate(&mut self, value: Value) {
        let (bytes, align) = (self.reg(self.ssa.args(value)[0]), self.stack_alignment());
        let is_absurd = self.test(Idiom::IsAbove, &[Operand::Reg(bytes), Operand::Imm(MOST_ALLOCATED)]);
        self.trap_if(is_absurd, self.trap(TrapKind::StackExhausted));
        let padded = self.compute(Idiom::AddressOf, &[Operand::Mem(Address::at(bytes, align as i32 - 1))]);
        let rounded = self.compute(Idiom::And, &[Operand::Reg(padded), Operand::Imm(-i64::from(align))]);
        if self.env.placement.state == State::Context {
            let limit = self.load_word(self.field(offset_of!(Context, active.stack_limit)));
            let needed = self.compute(
                Idiom::AddressOf,
                &[Operand::Mem(Address { index: rounded, ..Address::at(limit, 0) })],
            );
            let here = self.compute(Idiom::AddressOf, &[Operand::Frame(Area::Outgoing, 0)]);
            let is_exhausted = self.test(Idiom::IsAbove, &[needed, here].map(Operand::Reg));
            self.trap_if(is_exhausted, self.trap(TrapKind::StackExhausted));
        }
        self.emit(self.target.control.allocate, &[own(value), rounded].map(Operand::Reg));
    }

    /// Adds the operands that take the argument registers which the named arguments have left.
    pub(super) fn expect_unnamed(&mut self, boundary: &Boundary, operands: &mut Operands) -> Vec<Unnamed> {
        let (abi, mut unnamed) = (self.target.abi(self.out.abi), Vec::new());
        let classes = if abi.va_list.registers.is_some() {
            &[Class::General, Class::Vector][..]
        } else {
            &[Class::General]
        };
        for &class in classes {
            for (place, &reg) in
                abi.arguments[class as usize].iter().enumerate().skip(boundary.registers[class as usize])
            {
                let value = self.whole_temporary(class);
                operands.push(Operand::Out(value, reg));
                unnamed.push((class, place, value));
            }
        }
        unnamed
    }

    /// Saves those registers, and has `list` point to C's `va_list` for them and for the stack arguments that follow.
    pub(super) fn make_list(&mut self, list: Reg, boundary: &Boundary, unnamed: &[Unnamed]) {
        let abi = self.target.abi(self.out.abi);
        let VaList { bytes, stack, registers } = abi.va_list;
        let saved_bytes =
            |class: usize| registers.map_or(0, |it| it[class].step * abi.arguments[class].len() as i32);
        let general = bytes.next_multiple_of(abi.stack_alignment) as i32;
        let starts = [general, general + saved_bytes(0)];
        let size = (starts[1] + saved_bytes(1)) as u32;
        let slot = self.out.slots.add(StackSlot { name: "va_list".into(), size, align: abi.stack_alignment });
        let at = |offset: i32| Operand::Frame(Area::Local(slot), offset);

        let mut first_on_stack = boundary.argument_bytes as i32;
        for &(class, place, value) in unnamed.iter().rev() {
            let home = match registers {
                Some(registers) => at(starts[class as usize] + place as i32 * registers[class as usize].step),
                None => {
                    first_on_stack = (place as u32 * WORD) as i32;
                    Operand::Frame(Area::Incoming, first_on_stack)
                }
            };
            self.store(home, value);
        }
        let next = self.compute(Idiom::AddressOf, &[Operand::Frame(Area::Incoming, first_on_stack)]);
        self.store(at(stack as i32), next);
        for (class, saved) in registers.iter().flatten().enumerate() {
            let left = abi.arguments[class].len().saturating_sub(boundary.registers[class]) as i32;
            let base = self.compute(Idiom::AddressOf, &[at(starts[class] + saved_bytes(class) - saved.end)]);
            self.store(at(saved.base as i32), base);
            self.store_constant(
                at(saved.offset as i32),
                size_of::<i32>() as u8,
                (saved.end - left * saved.step) as u32,
            );
        }
        self.define(list, Idiom::AddressOf, &[at(0)]);
    }
}
