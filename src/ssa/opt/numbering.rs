//! Value numbering: the table of what has been computed, and the versions of state that reads are keyed by.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use crate::air::BlockId;
use crate::base::{Flow, Id};
use crate::catalog::{Regions, SsaOp};
use crate::ssa::{Function, Node, Value};

/// For each region, a number that changes with every write. A later write has a greater number.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Versions([u32; u8::BITS as usize]);

impl Versions {
    /// A number that stays the same for as long as none of `regions` is written.
    #[inline]
    pub fn of(&self, regions: Regions) -> u32 {
        let (mut left, mut latest) = (regions.0, 0);
        while left != 0 {
            latest = latest.max(self.0[left.trailing_zeros() as usize]);
            left &= left - 1;
        }
        latest
    }

    #[inline]
    pub fn renew(&mut self, regions: Regions, version: u32) {
        for (index, own) in self.0.iter_mut().enumerate() {
            *own = if regions.0 >> index & 1 != 0 { version } else { *own };
        }
    }

    /// Gives `version` to the regions in which the two differ.
    #[inline]
    pub fn join(&mut self, other: &Versions, version: u32) {
        for (own, other) in self.0.iter_mut().zip(other.0) {
            *own = if *own == other { other } else { version };
        }
    }
}

/// Fills `written` with the regions that each loop writes.
pub(super) fn find_loop_writes(function: &Function, flow: &Flow, written: &mut Vec<Regions>) {
    written.clear();
    written.resize(flow.loops.len(), Regions::NONE);
    for outermost in flow.loops.iter().filter(|found| found.parent.is_none()) {
        for &block in &flow.order[outermost.start as usize..outermost.end as usize] {
            let regions = &mut written[flow.loop_index(block).unwrap_or_default() as usize];
            for &value in function.body(block) {
                *regions = regions.with(function.nodes[value].effects.writes);
            }
        }
    }
    for (index, found) in flow.loops.iter().enumerate() {
        if let Some(parent) = found.parent {
            written[parent as usize] = written[parent as usize].with(written[index]);
        }
    }
}

/// An operation with its attributes, operands and the version of what it reads, packed to hash quickly.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key(u64, u64, u64);

#[derive(Default)]
pub(super) struct Numbering {
    known: FxHashMap<Key, (Value, BlockId)>,
    /// A key has room for two operands, so longer lists are numbered from the left, a pair at a time.
    pairs: FxHashMap<(Value, Value), Value>,
}

impl Numbering {
    pub fn reset(&mut self, node_count: usize) {
        self.known.clear();
        self.pairs.clear();
        // Clearing costs the capacity, which one large function must not charge to all that follow.
        if self.known.capacity() > 4096.max(16 * node_count) {
            *self = Numbering::default();
        }
        self.known.reserve(node_count / 2);
    }

    #[inline(always)]
    pub fn key(&mut self, node: &Node, args: &[Value], version: u32) -> Key {
        let [first, second] = match *args {
            [] => [Value::NONE; 2],
            [only] => [only, Value::NONE],
            [first, second] if node.op == SsaOp::Intrinsic && node.intrinsic.info().commutative => {
                [first.min(second), first.max(second)]
            }
            [first, second] => [first, second],
            [first, ref middle @ .., last] => {
                [middle.iter().fold(first, |list, &it| self.pair(list, it)), last]
            }
        };
        let operation = u64::from(node.intrinsic.0) << 8 | node.op as u64;
        Key(u64::from(version) << 32 | operation, u64::from(first.0) << 32 | u64::from(second.0), node.imm.0)
    }

    #[inline(never)]
    fn pair(&mut self, list: Value, next: Value) -> Value {
        let number = Value::new(self.pairs.len());
        *self.pairs.entry((list, next)).or_insert(number)
    }

    /// The value that `key` has in `block`, if it is known there. Otherwise notes that it is `value` from there on.
    #[inline]
    pub fn find_or_add(&mut self, key: Key, value: Value, block: BlockId, flow: &Flow) -> Option<Value> {
        match self.known.entry(key) {
            Entry::Occupied(entry) if flow.dominates(entry.get().1, block) => return Some(entry.get().0),
            entry => entry.insert_entry((value, block)),
        };
        None
    }
}
