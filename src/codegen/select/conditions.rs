//! Bools in the flags: for branches, and for choosing between values.

use super::{LONGEST_CHAIN, Selector, own};
use crate::catalog::{Role, SsaOp};
use crate::mir::{Class, Cond, Idiom, Operand, Virtual};
use crate::ssa::Value;

/// How far down an operation with several results may move, to stand right before the use of its flag.
const FARTHEST_SINKING: usize = 16;

impl Selector<'_> {
    pub(super) fn choose(&mut self, value: Value) {
        let [chosen, otherwise, condition] = self.ssa.operands(value);
        let idiom = match self.out.virtuals[own(value)] {
            Virtual { class: Class::Vector, .. } => Idiom::ChooseVector,
            Virtual { bytes: Virtual::NARROW, .. } => Idiom::Choose32,
            _ => Idiom::Choose64,
        };
        let [chosen, otherwise] = [chosen, otherwise].map(|source| Operand::Reg(self.reg(source)));
        let condition = Operand::Cond(self.condition(condition));
        self.define(own(value), idiom, &[chosen, otherwise, condition]);
    }

    /// Sets the flags, and returns the condition under which the bool is true.
    pub fn condition(&mut self, mut value: Value) -> Cond {
        let mut is_negated = false;
        for passed in 0.. {
            let node = &self.ssa.nodes[value];
            self.is_exclusive &= self.is_only_used_here(value);
            if passed == LONGEST_CHAIN
                || node.op != SsaOp::Intrinsic
                || node.intrinsic.info().role != Role::Not
            {
                break;
            }
            (value, is_negated) = (self.ssa.args(value)[0], !is_negated);
        }
        let node = &self.ssa.nodes[value];
        let found = match node.op {
            SsaOp::Result => self.sink(value),
            // It may be computed again wherever it is needed.
            _ if node.effects.is_pure() => (self.rules.condition)(self, value),
            _ => None,
        };
        let condition = found.unwrap_or_else(|| {
            let reg = Operand::Reg(self.reg(value));
            self.test(Idiom::IsTrue, &[reg])
        });
        if is_negated { condition.negated() } else { condition }
    }

    /// Where the flag is the last result of an operation, as an overflow is, does that operation here and leaves the
    /// flag where the processor put it. Nothing in between may need its other results.
    fn sink(&mut self, flag: Value) -> Option<Cond> {
        let (ssa, source) = (self.ssa, self.ssa.args(flag)[0]);
        let near = &self.earlier[self.earlier.len().saturating_sub(FARTHEST_SINKING)..];
        let from_source = &near[near.iter().rposition(|&value| value == source)?..];
        let (results, between) =
            from_source.split_at_checked(ssa.nodes[source].intrinsic()?.info().results.len())?;
        let is_needed_earlier = self.out.insts.items.len() > self.first_inst
            || between.iter().flat_map(|&value| ssa.args(value)).any(|operand| results.contains(operand));
        if !self.is_exclusive
            || !ssa.nodes[source].effects.is_pure()
            || results.last() != Some(&flag)
            || is_needed_earlier
        {
            return None;
        }
        let own_following = std::mem::replace(&mut self.following, &results[1..]);
        let condition = (self.rules.flagged)(self, source);
        (self.following, self.usage[source].is_absorbed) = (own_following, condition.is_some());
        condition
    }
}
