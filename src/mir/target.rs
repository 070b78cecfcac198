//! The description of a processor: its registers and its instruction rows. The tables fill it in.

use std::ops::{BitAnd, BitOr, Sub};

use super::abi::{Abi, AbiId};
use crate::catalog::Type;

/// The kind of register that a value needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Class {
    /// Integers and addresses.
    General,
    /// Floats.
    Vector,
}

impl Class {
    pub(crate) const ALL: [Class; 2] = [Class::General, Class::Vector];

    /// The class that holds a type.
    pub(crate) fn of(ty: Type) -> Class {
        if ty.is_float() { Class::Vector } else { Class::General }
    }
}

/// A physical register, by its index in the target's table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PReg(pub(crate) u8);

impl PReg {
    pub(crate) const COUNT: usize = u64::BITS as usize;

    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0 as usize % PReg::COUNT
    }
}

/// A set of physical registers. It iterates from the lowest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct RegSet(pub u64);

impl RegSet {
    pub const EMPTY: RegSet = RegSet(0);

    #[inline]
    pub fn has(self, reg: PReg) -> bool {
        self.0 >> reg.index() & 1 != 0
    }

    #[inline]
    pub fn add(&mut self, reg: PReg) {
        self.0 |= 1 << reg.index();
    }

    #[inline]
    pub fn remove(&mut self, reg: PReg) {
        self.0 &= !(1 << reg.index());
    }

    #[inline]
    pub fn lowest(self) -> Option<PReg> {
        (self.0 != 0).then(|| PReg(self.0.trailing_zeros() as u8))
    }

    #[inline]
    pub fn size(self) -> usize {
        self.0.count_ones() as usize
    }

    /// The members that are also in `preferred`, or all of them if none is.
    #[inline]
    pub fn preferring(self, preferred: RegSet) -> RegSet {
        if self & preferred == RegSet::EMPTY { self } else { self & preferred }
    }
}

impl Iterator for RegSet {
    type Item = PReg;

    #[inline]
    fn next(&mut self) -> Option<PReg> {
        self.lowest().inspect(|_| self.0 &= self.0 - 1)
    }
}

impl FromIterator<PReg> for RegSet {
    fn from_iter<Regs: IntoIterator<Item = PReg>>(regs: Regs) -> RegSet {
        RegSet(regs.into_iter().fold(0, |bits, reg| bits | 1 << reg.index()))
    }
}

macro_rules! set_operators {
    ($($operator:ident $method:ident $combine:expr;)*) => {$(
        impl $operator for RegSet {
            type Output = RegSet;

            #[inline]
            fn $method(self, other: RegSet) -> RegSet {
                RegSet($combine(self.0, other.0))
            }
        }
    )*};
}
set_operators! {
    BitAnd bitand |a, b| a & b;
    BitOr bitor |a, b| a | b;
    Sub sub |a: u64, b: u64| a & !b;
}

/// A condition on the flags, by its index in the target's table. Opposites are neighbours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cond(pub(crate) u8);

impl Cond {
    /// Its opposite.
    pub(crate) fn negated(self) -> Cond {
        Cond(self.0 ^ 1)
    }
}

/// An instruction row, by its index in the target's table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row(pub(crate) u16);

/// What an instruction does with an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// Reads it, or the registers of its address.
    Use,
    /// Writes it, after reading everything else.
    Def,
    /// Writes it over the next operand, so the two share a register.
    Tied,
    /// Writes it while the other operands are still needed.
    Early,
}

/// What a row accepts in one place.
#[derive(Clone, Copy, Debug)]
pub(crate) struct OperandRule {
    pub role: Role,
    pub class: Option<Class>,
    /// The one register that will do.
    pub fixed: Option<PReg>,
    /// The number of bytes that it touches in memory; 0 if it only takes the address.
    pub memory: Option<u8>,
    /// The lowest and highest immediate.
    pub immediate: Option<(i64, i64)>,
    pub condition: bool,
    pub symbol: bool,
    pub trap: bool,
}

/// What a row means to control flow and to the allocator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Plain,
    /// Defines the function's arguments, as `Out` operands.
    Entry,
    /// Takes `In` and `Out` operands, and clobbers what its ABI does not preserve.
    Call,
    /// Traps if its condition holds.
    TrapIf,
    /// A plain instruction that runs only if its condition holds.
    Conditional,
    Jump,
    Branch,
    Switch,
    Return,
    TailCall,
    Trap,
}

impl Kind {
    pub fn is_terminator(self) -> bool {
        matches!(self, Kind::Jump | Kind::Branch | Kind::Switch | Kind::Return | Kind::TailCall | Kind::Trap)
    }

    /// Whether it has so many edges, and these cases among them.
    pub fn fits_edges(self, edges: usize, cases: &[u32]) -> bool {
        match self {
            Kind::Switch => edges > 0 && cases.iter().all(|&edge| (edge as usize) < edges),
            Kind::Jump => edges == 1 && cases.is_empty(),
            Kind::Branch => edges == 2 && cases.is_empty(),
            _ => edges == 0 && cases.is_empty(),
        }
    }

    /// Whether its row is followed by a convention's `In` and `Out` operands.
    pub const fn is_variadic(self) -> bool {
        matches!(self, Kind::Entry | Kind::Call | Kind::Return | Kind::TailCall)
    }
}

/// What an instruction does with the flags register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flags {
    None,
    Read,
    Write,
    /// It may leave some unchanged, and so also reads them.
    Modify,
}

#[derive(Debug)]
pub(crate) struct RowInfo {
    pub name: &'static str,
    pub kind: Kind,
    pub operands: &'static [OperandRule],
    pub flags: Flags,
    pub clobbers: RegSet,
    /// Whether the two sources of a tied definition may be exchanged.
    pub commutative: bool,
    /// Whether only the emitter may use it, on physical registers.
    pub physical: bool,
    /// Whether the tie need not be kept when no operand is in memory.
    pub untied: bool,
    /// Whether it has a fixed register, a clobber or further operands.
    pub is_constrained: bool,
}

/// A processor: its registers, conditions, instruction rows and conventions.
#[derive(Debug)]
pub struct Target {
    pub(crate) registers: &'static [&'static str],
    /// The registers of each class, the stack pointer included.
    pub(crate) classes: [RegSet; 2],
    pub(crate) stack_pointer: PReg,
    /// Whether one instruction can exchange two registers of each class.
    pub(crate) can_swap: [bool; 2],
    pub(crate) conditions: &'static [&'static str],
    pub(crate) rows: &'static [RowInfo],
    pub(crate) abis: &'static [Abi],
}

impl Target {
    /// Each row, with its name.
    pub fn rows(&self) -> impl Iterator<Item = (Row, &'static str)> + use<> {
        (0..).map(Row).zip(self.rows.iter().map(|row| row.name))
    }

    /// Each register, with its name.
    pub fn registers(&self) -> impl Iterator<Item = (PReg, &'static str)> + use<> {
        (0..).map(PReg).zip(self.registers.iter().copied())
    }

    /// The facts of a convention.
    #[inline]
    pub fn abi(&self, abi: AbiId) -> &'static Abi {
        &self.abis[abi.0 as usize]
    }

    #[inline]
    pub(crate) fn row(&self, row: Row) -> &'static RowInfo {
        &self.rows[row.0 as usize]
    }

    /// The class of a register.
    #[inline]
    pub fn class_of(&self, reg: PReg) -> Class {
        if self.classes[Class::Vector as usize].has(reg) { Class::Vector } else { Class::General }
    }

    /// Every register that can hold a value.
    pub(crate) fn value_registers(&self) -> RegSet {
        (self.classes[0] | self.classes[1]) - RegSet::from_iter([self.stack_pointer])
    }
}
