//! The value of every variable, at any earlier point of the walk.
//!
//! Assignments form a tree in which each points to the one before it. A snapshot is a node of that tree, so
//! taking one is free, and moving between two costs the assignments between them, however many variables exist.

use crate::ssa::Value;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Snapshot(u32);

#[derive(Clone, Copy)]
struct Assignment {
    variable: u32,
    old: Value,
    new: Value,
    /// Always a lower number than its own.
    before: Snapshot,
}

#[derive(Default)]
pub(super) struct History {
    values: Vec<Value>,
    /// Snapshot `n` follows `assignments[n - 1]`.
    assignments: Vec<Assignment>,
    pub now: Snapshot,
    redo: Vec<Snapshot>,
    /// The steps that the conversion may still take. Moving between snapshots spends them.
    pub budget: i64,
}

impl History {
    /// Starts over with `count` variables that hold `Value::NONE`.
    pub fn reset(&mut self, count: usize) {
        self.values.clear();
        self.values.resize(count, Value::NONE);
        self.assignments.clear();
        self.now = Snapshot(0);
    }

    /// `None` once the budget has run out.
    #[inline]
    pub fn spend(&mut self, steps: usize) -> Option<()> {
        self.budget -= steps as i64;
        (self.budget >= 0).then_some(())
    }

    #[inline]
    pub fn get(&self, variable: u32) -> Value {
        self.values[variable as usize]
    }

    #[inline]
    pub fn set(&mut self, variable: u32, new: Value) {
        let old = std::mem::replace(&mut self.values[variable as usize], new);
        if old != new {
            self.assignments.push(Assignment { variable, old, new, before: self.now });
            self.now = Snapshot(self.assignments.len() as u32);
        }
    }

    /// Moves to `target`, telling `touched` of each variable on the way. Returns the earliest snapshot passed.
    #[inline]
    pub fn go_to(&mut self, target: Snapshot, mut touched: impl FnMut(u32)) -> Snapshot {
        let (mut here, mut there) = (self.now, target);
        while here != there {
            self.budget -= 1;
            if here > there {
                let Assignment { variable, old, before, .. } = self.assignments[here.0 as usize - 1];
                (self.values[variable as usize], here) = (old, before);
                touched(variable);
            } else {
                self.redo.push(there);
                there = self.assignments[there.0 as usize - 1].before;
            }
        }
        while let Some(next) = self.redo.pop() {
            let Assignment { variable, new, .. } = self.assignments[next.0 as usize - 1];
            self.values[variable as usize] = new;
            touched(variable);
        }
        self.now = target;
        here
    }
}
