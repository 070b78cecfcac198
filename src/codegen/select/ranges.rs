//! Proofs that an integer is small, which let its last operations join an address, and spare an access its check.

use rustc_hash::FxHashMap;

use crate::air::BlockId;
use crate::base::{Flow, Loop};
use crate::catalog::{Intrinsic, Orders, Relation, SsaOp, Type};
use crate::ssa::range::{PROOF_DEPTH, Range};
use crate::ssa::{Function, Value};

/// A loop with more ways to its header is not studied.
const MOST_ARRIVALS: usize = 4;

/// What is known of one function's i32 values.
#[derive(Default)]
pub(super) struct Ranges {
    /// The bounds of the parameters that count a loop's rounds.
    counters: FxHashMap<Value, u64>,
}

/// What holds whenever a loop goes round again: `value` compares so with `limit`.
struct Test {
    relation: Relation,
    value: Value,
    limit: Value,
}

impl Ranges {
    /// Outer loops come first, since an inner one may start from their counters.
    pub fn find(&mut self, ssa: &Function, flow: &Flow) {
        for found in flow.loops.iter().rev().filter(|found| !found.irreducible) {
            let preds = flow.predecessors(found.header);
            if preds.len() > MOST_ARRIVALS || preds.iter().any(|&pred| ssa.blocks[pred].edges.len() > 2) {
                continue;
            }
            // With one latch, its test is passed before each further round, as that of the header is.
            let mut latches = preds.iter().copied().filter(|&pred| flow.contains(found, pred));
            let only_latch = latches.next().filter(|_| latches.next().is_none());
            for block in [found.header].into_iter().chain(only_latch) {
                if let Some(test) = Test::of(ssa, flow, found, block)
                    && let Some((param, greatest)) = self.counter(ssa, flow, found, &test)
                {
                    self.counters.insert(param, greatest);
                }
            }
        }
    }

    /// The parameter that the test bounds, before or after its step, and its greatest value.
    fn counter(&self, ssa: &Function, flow: &Flow, found: &Loop, test: &Test) -> Option<(Value, u64)> {
        let stepped =
            |value| ssa.applies(value, Intrinsic::I32_ADD).and_then(|[from, by]| Some((from, ssa.bits(by)?)));
        let (param, tested_step) = stepped(test.value).unwrap_or((test.value, 0));
        let index = ssa.values[ssa.blocks[found.header].params].iter().position(|&it| it == param)?;
        let (mut step, mut starts) = (None, Vec::new());
        for &pred in flow.predecessors(found.header) {
            for edge in ssa.edges[ssa.blocks[pred].edges].iter().filter(|edge| edge.target == found.header) {
                let passed = ssa.values[edge.args][index];
                if flow.contains(found, pred) {
                    let (from, by) = stepped(passed)?;
                    if from != param || step.is_some_and(|step| step != by) {
                        return None;
                    }
                    step = Some(by);
                } else {
                    starts.push(passed);
                }
            }
        }
        let step = step.filter(|&step| step > 0 && [0, step].contains(&tested_step))?;
        let limit = self.upper_bound(ssa, test.limit);
        let greatest_tested = match test.relation.orders {
            Orders::LESS => limit.checked_sub(1)?,
            at_most if at_most == Orders::LESS.with(Orders::EQUAL) => limit,
            // It must meet the limit exactly.
            Orders::UNEQUAL => {
                let [start] = starts[..] else { return None };
                let limit = ssa.bits(test.limit)?;
                if limit.checked_sub(ssa.bits(start)? + tested_step)? % step != 0 {
                    return None;
                }
                limit.checked_sub(step)?
            }
            _ => return None,
        };
        let greatest = starts
            .iter()
            .map(|&start| self.upper_bound(ssa, start))
            .fold(greatest_tested + step - tested_step, u64::max);
        // Then nothing wraps, and signed and unsigned comparisons agree.
        (greatest + step <= i32::MAX as u64).then_some((param, greatest))
    }

    /// A number that the i32, taken as unsigned, cannot exceed.
    #[inline]
    pub fn upper_bound(&self, ssa: &Function, value: Value) -> u64 {
        let known = |value: Value, _| {
            if ssa.nodes[value].op == SsaOp::Param
                && let Some(&greatest) = self.counters.get(&value)
            {
                return Range { low: 0, high: greatest.into() };
            }
            Range::of_type(ssa.ty(value))
        };
        ssa.bits(value)
            .unwrap_or_else(|| Range::of(ssa, value, PROOF_DEPTH, &known).unsigned(Type::I32).high as u64)
    }
}

impl Test {
    /// That of a block which leaves the loop by one of its two edges.
    fn of(ssa: &Function, flow: &Flow, found: &Loop, block: BlockId) -> Option<Test> {
        let terminator = ssa.blocks[block].terminator;
        let [condition] = (ssa.nodes[terminator].op == SsaOp::Branch).then(|| ssa.operands(terminator))?;
        let (intrinsic, &[value, limit]) = (ssa.nodes[condition].intrinsic()?, ssa.args(condition)) else {
            return None;
        };
        let stays = [0, 1].map(|side| flow.contains(found, ssa.edges[ssa.blocks[block].edges][side].target));
        let relation = intrinsic.info().relation?.when(stays[0]);
        (stays[0] != stays[1] && ssa.ty(value) == Type::I32).then_some(Test { relation, value, limit })
    }
}
