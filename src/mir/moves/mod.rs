//! Parallel moves: copies that must seem to happen at once, and the checked way for users to order them.

mod resolver;

pub(crate) use resolver::{Resolver, Spare};

use super::abi::WORD;
use super::{Known, PReg, PoolId, RegSet, Target};
use crate::diag::{Code, Diagnostic};

/// Where a value can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Location {
    /// A register.
    Reg(PReg),
    /// The words of the frame from this one on.
    Slot(u32),
    /// As a source only.
    Constant(u64),
    /// As a source only: a constant that is wider than a word.
    #[doc(hidden)]
    Pooled(PoolId),
}

impl From<Known> for Location {
    #[inline]
    fn from(constant: Known) -> Location {
        match constant {
            Known::Bits(bits) => Location::Constant(bits),
            Known::Pooled(id) => Location::Pooled(id),
        }
    }
}

/// One copy. In a resolved sequence it is a single instruction: never from memory to memory, and never of a
/// constant to memory unless the target can store it as an immediate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Move {
    /// What is written.
    pub to: Location,
    /// What is read.
    pub from: Location,
    /// The size of the value. What a general register or a slot has above it, up to a word, becomes zero or is copied too.
    pub(crate) bytes: u8,
    /// Whether the two registers are exchanged instead.
    pub is_swap: bool,
}

impl Move {
    pub(crate) fn new(to: Location, from: Location, bytes: u8) -> Move {
        Move { to, from, bytes, is_swap: false }
    }

    /// The words that it takes in a slot.
    pub(crate) fn words(&self) -> u32 {
        u32::from(self.bytes).div_ceil(WORD)
    }
}

/// Orders copies of words, given as destination and source, that must seem to happen at once. Besides their own places it may
/// write the `free` registers, and the slot `spare_slot` and the one after it.
pub fn resolve_moves(
    target: &Target,
    moves: &[(Location, Location)],
    free: &[PReg],
    spare_slot: u32,
) -> Result<Vec<Move>, Diagnostic> {
    let is_off_limits = |location| match location {
        Location::Reg(reg) => reg == target.stack_pointer,
        Location::Slot(slot) => slot.wrapping_sub(spare_slot) < 2,
        Location::Constant(_) | Location::Pooled(_) => false,
    };
    let mut destinations = Vec::from_iter(moves.iter().map(|&(to, _)| to));
    destinations.sort_unstable();
    let refuse = |cause: &str| Err(Diagnostic::new(Code::BadMoves, cause));
    if destinations.windows(2).any(|pair| pair[0] == pair[1]) {
        return refuse("two moves have one destination");
    }
    if let Some(Location::Constant(_) | Location::Pooled(_)) = destinations.last() {
        return refuse("a constant cannot be a destination");
    }
    if spare_slot == u32::MAX || moves.iter().any(|&(to, from)| is_off_limits(to) || is_off_limits(from)) {
        return refuse("a move names the stack pointer or a spare slot");
    }
    let moves = Vec::from_iter(moves.iter().map(|&(to, from)| Move::new(to, from, WORD as u8)));
    let free = RegSet::from_iter(free.iter().copied()) & target.value_registers();
    let mut steps = Vec::new();
    Resolver::default().resolve(target, &moves, Spare { free, slots: spare_slot }, |step| steps.push(step));
    Ok(steps)
}
