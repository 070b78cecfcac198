//! The instructions that the selector emits by itself, as the target's table spells them: idioms and moves.

use super::Selector;
use super::calls::Operands;
use crate::catalog::Type;
use crate::mir::abi::WORD;
use crate::mir::{Class, Cond, Idiom, Moves, Operand, OperandRule, Part, Reg, Virtual};

impl Selector<'_> {
    /// Has an idiom define `result`.
    pub(super) fn define(&mut self, result: Reg, idiom: Idiom, inputs: &[Operand]) {
        let mut temporary = None;
        for &(row, parts) in self.target.idioms[idiom as usize].steps {
            let mut operands = Operands::new();
            for (&part, rule) in parts.iter().zip(self.target.row(row).operands) {
                operands.push(match part {
                    Part::Out => Operand::Reg(result),
                    Part::Input { place, is_narrow } => {
                        self.fitted(inputs[place], if is_narrow { Type::I32 } else { Type::I64 }, rule)
                    }
                    Part::Number(number) => self.fitted(Operand::Imm(number), Type::I64, rule),
                    Part::Temporary => {
                        Operand::Reg(*temporary.get_or_insert_with(|| self.temporary(Class::General)))
                    }
                });
            }
            self.emit(row, &operands);
        }
    }

    /// The word that an idiom gives.
    pub fn compute(&mut self, idiom: Idiom, inputs: &[Operand]) -> Reg {
        let result = self.temporary(Class::General);
        self.define(result, idiom, inputs);
        result
    }

    /// Sets the flags by an idiom, and gives the condition that then means true.
    pub(super) fn test(&mut self, idiom: Idiom, inputs: &[Operand]) -> Cond {
        self.define(Reg::NONE, idiom, inputs);
        self.target.idioms[idiom as usize]
            .condition
            .expect("the build checks that this idiom ends in a condition")
    }

    /// An immediate or a value in memory goes into a register if the rule does not take it.
    #[inline]
    pub(super) fn fitted(&mut self, operand: Operand, ty: Type, rule: &OperandRule) -> Operand {
        match operand {
            Operand::Imm(value) => self.literal(Type::I64, value.cast_unsigned(), rule),
            Operand::Mem(_) if rule.memory.is_none() => {
                let loaded = Operand::Reg(self.out.virtuals.add(Virtual::of(ty)));
                self.emit(self.target.moves(ty.class(), ty.bytes() as u8, false).load, &[loaded, operand]);
                loaded
            }
            other => other,
        }
    }

    /// The moves of a whole word, or of a value that is wider. That is how values lie on the stack and in slots.
    fn whole_moves(&self, value: Reg) -> &'static Moves {
        let (class, words) = match value.physical() {
            Some(reg) => (self.target.class_of(reg), 1),
            None => (self.out.virtuals[value].class, self.out.virtuals[value].words()),
        };
        self.target.moves(class, (words * WORD) as u8, false)
    }

    pub(super) fn copy(&mut self, to: Reg, from: Reg) {
        self.emit(self.whole_moves(to).copy, &[to, from].map(Operand::Reg));
    }

    pub(super) fn store(&mut self, memory: Operand, value: Reg) {
        self.emit(self.whole_moves(value).store, &[memory, Operand::Reg(value)]);
    }

    pub(super) fn load(&mut self, value: Reg, memory: Operand) {
        self.emit(self.whole_moves(value).load, &[Operand::Reg(value), memory]);
    }

    pub(super) fn load_word(&mut self, memory: Operand) -> Reg {
        let word = self.temporary(Class::General);
        self.load(word, memory);
        word
    }

    /// Stores a constant of so many bytes.
    pub(super) fn store_constant(&mut self, memory: Operand, bytes: u8, value: u32) {
        let row = self.target.moves(Class::General, bytes, false).store;
        let source = self.fitted(Operand::Imm(value.into()), Type::I64, &self.target.row(row).operands[1]);
        self.emit(row, &[memory, source]);
    }
}
