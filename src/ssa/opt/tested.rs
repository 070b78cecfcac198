//! What the branches on the way to a block have found out: conditions, and through them bounds on integers.
//!
//! It serves `simplify`, and requires the exact flow, and that each branch is noted before the blocks that it dominates.

use crate::air::BlockId;
use crate::base::{Flow, IdVec};
use crate::catalog::{Orders, Relation, Role, SsaOp, Type};
use crate::ssa::range::{PROOF_DEPTH, Range};
use crate::ssa::{Function, Value};

/// How many of a value's latest comparisons are consulted.
const MOST_COMPARISONS: usize = 3;
/// A loop with more ways to its header is not studied.
const MOST_ARRIVALS: usize = 4;
/// A parameter is looked up by search, among so many.
const MOST_PARAMS: usize = 255;

/// The branches that a walk in flow order has passed.
#[derive(Default)]
pub(super) struct Tested {
    values: IdVec<Value, Tests>,
    comparisons: Vec<Comparison>,
}

/// An entry in the list of the conditions that compare some value.
#[derive(Clone, Copy)]
struct Comparison {
    condition: Value,
    /// The index of that value's previous entry.
    earlier: Option<u32>,
}

#[derive(Clone, Copy, Default)]
struct Tests {
    /// For a condition, the latest block that branches on it.
    tester: Option<BlockId>,
    /// For an integer, its latest entry in `comparisons`.
    comparison: Option<u32>,
}

impl Tested {
    pub fn clear(&mut self) {
        self.values.clear();
        self.comparisons.clear();
    }

    /// Notes that `tester` ends in a branch on the condition.
    pub fn note(&mut self, function: &Function, condition: Value, tester: BlockId) {
        self.values.resize(function.nodes.len(), Tests::default());
        self.values[condition].tester = Some(tester);
        if order_of(function, condition).is_some() {
            for &operand in function.args(condition) {
                let earlier = self.values[operand].comparison.replace(self.comparisons.len() as u32);
                self.comparisons.push(Comparison { condition, earlier });
            }
        }
    }
}

/// What an operation tests, if that is the order of two integers.
fn order_of(function: &Function, value: Value) -> Option<Relation> {
    let relation = function.nodes[value].intrinsic()?.info().relation?;
    (!relation.is_equality() && matches!(function.ty(function.args(value)[0]), Type::I32 | Type::I64))
        .then_some(relation)
}

/// What holds in one block.
#[derive(Clone, Copy)]
pub(super) struct Knowledge<'a> {
    pub tested: &'a Tested,
    pub function: &'a Function,
    pub flow: &'a Flow,
    pub block: BlockId,
}

impl Knowledge<'_> {
    /// The value of a condition that is constant, or that a branch on the way here has tested.
    pub fn truth(self, condition: Value) -> Option<bool> {
        if let Some(bits) = self.function.bits(condition) {
            return Some(bits != 0);
        }
        let tester = self.tested.values.get(condition)?.tester?;
        let edges = self.function.edges_from(tester);
        let leads_here =
            |target| self.flow.predecessors(target) == [tester] && self.flow.dominates(target, self.block);
        let side = edges.iter().position(|edge| leads_here(edge.target))?;
        (edges[0].target != edges[1].target).then_some(side == 0)
    }

    /// Whether the exact result of a checked operation always fits its type.
    pub fn cannot_overflow(self, value: Value) -> bool {
        let exact = Range::exact(self.function, value, PROOF_DEPTH, &|it, depth| self.known(it, depth));
        exact.is_some_and(|range| range.fits(self.function.ty(value)))
    }

    /// The outcome of a comparison of two integers' order, if their bounds or an earlier comparison settle it.
    pub fn outcome(self, comparison: Value) -> Option<bool> {
        let (asked, [a, b]) = (order_of(self.function, comparison)?, self.function.operands(comparison));
        let [signed_a, signed_b] = [a, b].map(|it| self.range(it, PROOF_DEPTH / 2));
        let [left, right] = [signed_a, signed_b]
            .map(|it| if asked.is_signed { it } else { it.unsigned(self.function.ty(a)) });
        let mut possible = (Orders::LESS.only_if(left.low < right.high))
            .with(Orders::GREATER.only_if(left.high > right.low))
            .with(Orders::EQUAL.only_if(left.low <= right.high && right.low <= left.high));
        for (known, _) in self.comparisons(a).filter(|&(_, other)| other == b) {
            // Among numbers that are not negative, the signed and the unsigned order agree.
            let b_is_no_less = known.is_signed && !known.orders.includes(Orders::GREATER);
            let are_natural = signed_a.low >= 0 && (signed_b.low >= 0 || b_is_no_less);
            if known.is_signed == asked.is_signed || are_natural {
                possible = possible.without(known.when(false).orders);
            }
        }
        [true, false].into_iter().find(|&outcome| asked.when(outcome).orders.includes(possible))
    }

    /// How the value is known to stand to others.
    fn comparisons(self, value: Value) -> impl Iterator<Item = (Relation, Value)> {
        let entry = move |index: Option<u32>| Some(self.tested.comparisons[index? as usize]);
        let latest = self.tested.values.get(value).and_then(|tests| entry(tests.comparison));
        let conditions = std::iter::successors(latest, move |later| entry(later.earlier));
        conditions.take(MOST_COMPARISONS).filter_map(move |Comparison { condition, .. }| {
            let relation = order_of(self.function, condition)?.when(self.truth(condition)?);
            let [a, b] = self.function.operands(condition);
            Some(if a == value { (relation, b) } else { (relation.mirrored(), a) })
        })
    }

    fn range(self, value: Value, depth: u32) -> Range {
        Range::of(self.function, value, depth, &|it, depth| self.known(it, depth))
    }

    /// The bounds that a value has from comparisons and from being a counter, whatever operation gives it.
    fn known(self, value: Value, depth: u32) -> Range {
        let mut range = Range::of_type(self.function.ty(value));
        if depth == 0 {
            return range;
        }
        range.low = self.start_of_rise(value, depth).unwrap_or(range.low);
        for (Relation { orders, is_signed }, other) in self.comparisons(value) {
            let other = self.range(other, (depth - 1).min(1));
            let gap = i128::from(!orders.includes(Orders::EQUAL));
            let is_below = orders.includes(Orders::LESS);
            if is_signed && is_below {
                range.high = range.high.min(other.high - gap);
            } else if is_signed {
                range.low = range.low.max(other.low + gap);
            } else if is_below && other.low >= 0 {
                range = range.within(Range { low: 0, high: other.high - gap });
            }
        }
        range
    }

    /// For a loop's parameter that only ever rises, a bound on what it starts from.
    fn start_of_rise(self, param: Value, depth: u32) -> Option<i128> {
        let (function, flow, node) = (self.function, self.flow, &self.function.nodes[param]);
        if node.op != SsaOp::Param {
            return None;
        }
        let header = node.block;
        let around = flow.loop_of(header).filter(|it| it.header == header && !it.irreducible)?;
        if flow.predecessors(header).len() > MOST_ARRIVALS {
            return None;
        }
        let index = function.params(header).iter().take(MOST_PARAMS).position(|&it| it == param)?;
        let mut low = None;
        for &pred in flow.predecessors(header) {
            // The edges of a switch could take long to search.
            if function.edges_from(pred).len() > 2 {
                return None;
            }
            for edge in function.edges_from(pred).iter().filter(|edge| edge.target == header) {
                let passed = function.values[edge.args][index];
                if !flow.contains(around, pred) {
                    low = Some(self.range(passed, depth - 1).low.min(low.unwrap_or(i128::MAX)));
                } else if !(Knowledge { block: pred, ..self }).rises(param, passed) {
                    return None;
                }
            }
        }
        low
    }

    /// Whether `next` is `value` plus a constant, and surely no less.
    fn rises(self, value: Value, next: Value) -> bool {
        let (node, &[from, by]) = (&self.function.nodes[next], self.function.args(next)) else {
            return false;
        };
        if from != value || node.wrapping_role() != Role::Add {
            return false;
        }
        let Some(by) = self.function.signed(by) else { return false };
        // A value that is below another has room for one more.
        let below = Relation { orders: Orders::LESS, is_signed: true };
        by >= 0 && node.unchecked().is_some()
            || by == 1 && self.comparisons(value).any(|(relation, _)| relation == below)
    }
}
