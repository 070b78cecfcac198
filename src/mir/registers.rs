//! Physical registers, and sets of them.

use std::ops::{BitAnd, BitOr, Sub};

use crate::catalog::Class;

impl Class {
    pub(crate) const ALL: [Class; 2] = [Class::General, Class::Vector];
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
        let lowest = self.lowest()?;
        self.0 &= self.0 - 1;
        Some(lowest)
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
