//! Where AIR's stack lies while a function is compiled.
//!
//! IL is verifiable only if one forward pass can tell its stack, so a backward jump may bring no values to code that
//! nothing else has reached; nor may anything lie under a result at `ret`. Here IL's stack is empty at every label. The top of
//! AIR's stack is *resident* on IL's, and the rest lies in *homes*: a local for each depth and type. A value goes home at
//! most once for each time that it is pushed, so a deep stack costs nothing at a label.

use rustc_hash::FxHashMap;

use super::code::Code;
use super::held;
use crate::air::StackTypes;
use crate::backend::cil::il::{Instruction, Variable};
use crate::catalog::Type;

/// A JIT copies the resident values at each of its own joins, so there are never many.
const MOST_RESIDENT: usize = 16;

pub struct Stack {
    types: StackTypes,
    /// The instruction in hand.
    index: usize,
    resident: Vec<Type>,
    /// The number of values below those.
    floor: usize,
    homes: FxHashMap<(usize, Type), Variable>,
}

impl Stack {
    pub fn new(types: StackTypes) -> Stack {
        Stack { types, index: 0, resident: Vec::new(), floor: 0, homes: FxHashMap::default() }
    }

    /// Turns to an instruction, and gives the depth before it, unless no path leads there.
    pub fn turn_to(&mut self, index: usize, code: &mut Code) -> Option<usize> {
        let depth = self.types.before(index)?.len();
        (self.index, self.floor) = (index, depth - self.resident.len());
        if self.resident.len() > MOST_RESIDENT {
            self.spill(code);
        }
        Some(depth)
    }

    fn home(&mut self, depth: usize, ty: Type, code: &mut Code) -> Variable {
        *self.homes.entry((depth, ty)).or_insert_with(|| code.local(held(ty)))
    }

    /// Sends every resident value home.
    pub fn spill(&mut self, code: &mut Code) {
        let depth = self.floor + self.resident.len();
        while let Some(ty) = self.resident.pop() {
            let home = self.home(self.floor + self.resident.len(), ty, code);
            code.store(home);
        }
        self.floor = depth;
    }

    /// Brings the instruction's top `count` values onto IL's stack for it to pop, and gives their types, deepest first.
    pub fn take(&mut self, count: usize, code: &mut Code) -> Vec<Type> {
        if let Some(kept) = self.resident.len().checked_sub(count) {
            return self.resident.split_off(kept);
        }
        self.spill(code);
        let mut types = Vec::from_iter(self.types.before(self.index).into_iter().flatten().take(count));
        types.reverse();
        self.floor -= count;
        for (depth, &ty) in (self.floor..).zip(&types) {
            let home = self.home(depth, ty, code);
            code.load(home);
        }
        types
    }

    /// The same, with nothing under them.
    pub fn take_alone(&mut self, count: usize, code: &mut Code) -> Vec<Type> {
        if self.resident.len() > count {
            self.spill(code);
        }
        self.take(count, code)
    }

    /// Discards up to `count` resident values. Those at home need no code.
    pub fn discard(&mut self, count: usize, code: &mut Code) {
        for _ in self.resident.drain(self.resident.len().saturating_sub(count)..) {
            code.plain(Instruction::POP);
        }
    }

    /// Notes what the instruction has pushed.
    pub fn give(&mut self, types: impl IntoIterator<Item = Type>) {
        self.resident.extend(types);
    }
}
