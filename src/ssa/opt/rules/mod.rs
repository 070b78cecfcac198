//! The code generated from `tables/rewrites`, and what it asks of the walk.

#[cfg(test)]
mod tests;

pub(super) use generated::rewrite;
#[cfg(test)]
pub(super) use tests::Trial;

use super::simplify::Walk;
use crate::catalog::{Intrinsic, Type};
use crate::ssa::{Node, Value};

mod generated {
    // Every rule is spelled the same way, whatever it needs.
    #![allow(clippy::all, irrefutable_let_patterns, unused_variables)]
    use super::super::magic;
    use super::{Intrinsic, Type, Value, Walk};
    include!(concat!(env!("OUT_DIR"), "/rewrites.rs"));
}

/// Whether a node is pure, and takes about one cycle.
pub(super) fn is_cheap(node: &Node) -> bool {
    node.effects.is_pure() && generated::CYCLES.get(usize::from(node.intrinsic.0)) == Some(&1)
}

impl Walk<'_> {
    #[inline]
    fn operands<const N: usize>(&self, value: Value) -> [Value; N] {
        self.function.operands(value)
    }

    #[inline]
    fn applies<const N: usize>(&self, value: Value, intrinsic: Intrinsic) -> Option<[Value; N]> {
        self.function.applies(value, intrinsic)
    }

    #[inline]
    fn bits(&self, value: Value) -> Option<u64> {
        self.function.bits(value)
    }

    fn wide_bits(&self, value: Value) -> Option<u128> {
        self.function.wide_bits(value)
    }

    #[inline]
    fn immediate(&self, value: Value, index: usize) -> u64 {
        self.function.nodes[value].imm.part(index).into()
    }

    #[inline]
    fn type_is(&self, value: Value, ty: Type) -> bool {
        self.function.type_is(value, ty)
    }

    /// Whether a rule that matches may build these intrinsics.
    #[inline]
    fn may_fire(&mut self, _rule: usize, needs: &[Intrinsic]) -> bool {
        #[cfg(test)]
        if !self.state.trial.admits(_rule) {
            return false;
        }
        needs.iter().all(|&intrinsic| self.env.scope.allowed.has(intrinsic))
    }
}
