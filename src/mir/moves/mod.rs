//! Parallel moves: copies that must seem to happen at once, and the checked way for users to order them.

mod resolver;

pub(crate) use resolver::{Resolver, Spare};

use super::{PReg, RegSet, Target};
use crate::diag::{Code, Diagnostic};

/// Where a value can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Location {
    /// A register.
    Reg(PReg),
    /// A word of the frame, by number.
    Slot(u32),
    /// As a source only.
    Constant(u64),
}

/// One copy. In a resolved sequence it is a single instruction: never from memory to memory, and never of a
/// constant to memory unless that fits 32 signed bits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Move {
    /// What is written.
    pub to: Location,
    /// What is read.
    pub from: Location,
    /// Whether copying the low 32 bits, and clearing the rest, will do.
    pub(crate) is_narrow: bool,
    /// Whether the two registers are exchanged instead.
    pub is_swap: bool,
}

impl Move {
    pub(crate) fn new(to: Location, from: Location, is_narrow: bool) -> Move {
        Move { to, from, is_narrow, is_swap: false }
    }
}

/// Orders copies, given as destination and source, that must seem to happen at once. Besides their own places it may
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
        Location::Constant(_) => false,
    };
    let mut destinations = Vec::from_iter(moves.iter().map(|step| step.0));
    destinations.sort_unstable();
    let cause = if destinations.windows(2).any(|pair| pair[0] == pair[1]) {
        "two moves have one destination"
    } else if let Some(Location::Constant(_)) = destinations.last() {
        "a constant cannot be a destination"
    } else if spare_slot == u32::MAX
        || moves.iter().any(|&(to, from)| is_off_limits(to) || is_off_limits(from))
    {
        "a move names the stack pointer or a spare slot"
    } else {
        let moves = Vec::from_iter(moves.iter().map(|&(to, from)| Move::new(to, from, false)));
        let (free, mut steps) =
            (RegSet::from_iter(free.iter().copied()) & target.value_registers(), Vec::new());
        Resolver::default()
            .resolve(target, &moves, Spare { free, slots: spare_slot }, |step| steps.push(step));
        return Ok(steps);
    };
    Err(Diagnostic::new(Code::BadMoves, cause))
}
