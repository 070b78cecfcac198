//! Proofs that an integer is small, which let its last operations join an address, and spare an access its check.

use rustc_hash::FxHashMap;

use crate::air::BlockId;
use crate::base::{Flow, Loop};
use crate::catalog::{Access, Intrinsic, Role, SsaOp, Type};
use crate::ssa::{Function, Value};

/// How many operations deep a proof looks.
const PROOF_DEPTH: u32 = 4;
/// A loop with more ways to its header is not studied.
const MOST_ARRIVALS: usize = 4;
const ANY: u64 = u32::MAX as u64;

/// What is known of one function's i32 values.
#[derive(Default)]
pub(super) struct Ranges {
    /// The bounds of the parameters that count a loop's rounds.
    counters: FxHashMap<Value, u64>,
}

/// What holds whenever a loop goes round again: `value` compares so with `limit`.
struct Test {
    comparison: Intrinsic,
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
            for test in [found.header]
                .into_iter()
                .chain(only_latch)
                .filter_map(|block| Test::of(ssa, flow, found, block))
            {
                let counter = self.counter(ssa, flow, found, &test);
                self.counters.extend(counter);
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
                    let (_, by) =
                        stepped(passed).filter(|it| it.0 == param && step.is_none_or(|step| step == it.1))?;
                    step = Some(by);
                } else {
                    starts.push(passed);
                }
            }
        }
        let step = step.filter(|&step| step > 0 && [0, step].contains(&tested_step))?;
        let limit = self.upper_bound(ssa, test.limit);
        let greatest_tested = match test.comparison {
            Intrinsic::I32_LT_S | Intrinsic::I32_LT_U => limit.checked_sub(1)?,
            Intrinsic::I32_LE_S | Intrinsic::I32_LE_U => limit,
            // It must meet the limit exactly.
            Intrinsic::I32_NE => {
                let (limit, start) =
                    (ssa.bits(test.limit)?, ssa.bits(*starts.first().filter(|_| starts.len() == 1)?)?);
                limit
                    .checked_sub(start + tested_step)
                    .filter(|distance| distance % step == 0)
                    .and(limit.checked_sub(step))?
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
        self.bound_within(ssa, value, PROOF_DEPTH)
    }

    fn bound_within(&self, ssa: &Function, value: Value, depth: u32) -> u64 {
        let (node, args) = (&ssa.nodes[value], ssa.args(value));
        match node.op {
            SsaOp::Param => return self.counters.get(&value).copied().unwrap_or(ANY),
            SsaOp::Intrinsic if depth > 0 => {}
            _ => return ssa.bits(value).unwrap_or(ANY),
        }
        let bound = |index: usize| self.bound_within(ssa, args[index], depth - 1);
        let count = || ssa.bits(args[1]).map(|count| count % u64::from(u32::BITS));
        let found = match node.intrinsic.info().role {
            Role::And => bound(0).min(bound(1)),
            Role::Or | Role::Xor | Role::Add => {
                Some(bound(0)).filter(|&first| first < ANY).map_or(ANY, |first| first + bound(1))
            }
            Role::Multiply => bound(0) * bound(1),
            Role::ShiftLeft => count().map_or(ANY, |count| bound(0) << count),
            Role::ShiftRight => bound(0) >> count().unwrap_or(0),
            Role::Load(Access { bytes, signed: false, .. }) => (1 << (8 * bytes)) - 1,
            _ => ANY,
        };
        found.min(ANY)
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
        let comparison =
            match [0, 1].map(|side| flow.contains(found, ssa.edges[ssa.blocks[block].edges][side].target)) {
                [true, false] => intrinsic,
                [false, true] => intrinsic.info().opposite?,
                _ => return None,
            };
        (ssa.ty(value) == Type::I32).then_some(Test { comparison, value, limit })
    }
}
