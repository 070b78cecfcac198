//! The values that a walk in flow order has replaced, and by what.

use crate::base::IdVec;
use crate::ssa::{Function, Value};

/// It covers the nodes that were there at the start, and holds `Value::NONE` for one that is not replaced.
#[derive(Default)]
pub(super) struct Replacements(IdVec<Value, Value>);

impl Replacements {
    pub fn reset(&mut self, function: &Function) {
        self.0.reset(function.nodes.len(), Value::NONE);
    }

    /// `by` must be final, since no chain of replacements is followed.
    #[inline]
    pub fn set(&mut self, value: Value, by: Value) {
        self.0[value] = by;
    }

    #[inline]
    pub fn apply(&self, operands: &mut [Value]) {
        for operand in operands {
            *operand = self.0.get(*operand).copied().filter(|&by| by != Value::NONE).unwrap_or(*operand);
        }
    }
}
