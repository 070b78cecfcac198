//! Puts a faster loop before a counted one: on vectors, or unrolled and without its checks.
//!
//! The old loop stays, and does whatever rounds are left, so nothing after it changes. Before both, [`rounds`] works out how
//! many rounds surely go round again, overflow nothing, stay within the memory and touch nothing that the new order of
//! accesses would disturb. The new loop does those in whole strides, and hands its variables to the old one.

mod counted;
mod fast;
mod lanes;
mod reroll;
mod rounds;

use counted::Counted;
use lanes::Lanes;

use super::Env;
use crate::base::Flow;
use crate::ssa::Function;

/// The new loop has as many copies of the body as fit in so many operations, up to [`MOST_COPIES`].
const UNROLLED_OPERATIONS: usize = 24;
const MOST_COPIES: usize = 4;
/// More copies of a body on vectors would leave too many rounds to the old loop.
const MOST_VECTOR_COPIES: usize = 2;

/// A function may grow by its own number of nodes, and by this.
const LEAST_GROWTH: usize = 2000;
/// About what the tests for one access take.
const NODES_PER_ACCESS: usize = 16;

/// A loop, and what to make of it.
struct Plan {
    counted: Counted,
    lanes: Option<Lanes>,
    copies: usize,
}

impl Plan {
    /// About the number of nodes that it adds.
    fn size(&self) -> usize {
        (1 + self.copies) * self.counted.items.len() + NODES_PER_ACCESS * self.counted.touches.len()
    }

    /// The lanes that one copy of the body fills, and those that a round of the old loop does.
    fn lane_counts(&self) -> (i64, i64) {
        self.lanes.as_ref().map_or((1, 1), |lanes| (lanes.count(), lanes.per_round))
    }

    /// The rounds of the old loop in one of the new. It is a power of two.
    fn stride(&self) -> i64 {
        let (per_copy, per_round) = self.lane_counts();
        per_copy * self.copies as i64 / per_round
    }
}

pub(super) fn run(function: &mut Function, flow: &Flow, env: &Env) -> bool {
    let Some(machine) = env.machine else { return false };
    let plan = |counted: Counted| {
        let lanes = Lanes::of(function, &counted, |it| env.scope.allowed.has(it) && (machine.has_rule)(it));
        let fitting = |operations: usize, most: usize| {
            1 << (UNROLLED_OPERATIONS / operations.max(1)).clamp(1, most).ilog2()
        };
        let copies = match &lanes {
            Some(lanes) => fitting(lanes.operations.len(), MOST_VECTOR_COPIES)
                .max((lanes.per_round / lanes.count()) as usize),
            None if counted.has_work_to_spare(function, machine.checks_bounds) => {
                fitting(counted.varying(function).count(), MOST_COPIES)
            }
            None => return None,
        };
        Some(Plan { counted, lanes, copies })
    };
    // All are studied first, while `flow` still knows every block.
    let mut room = function.nodes.len() + LEAST_GROWTH;
    let fits = |plan: &Plan| room.checked_sub(plan.size()).inspect(|&left| room = left).is_some();
    let counted = flow.loops.iter().filter_map(|found| Counted::of(function, flow, found));
    let plans = Vec::from_iter(counted.filter_map(plan).filter(fits));
    for plan in &plans {
        let before = rounds::count(function, plan);
        fast::write(function, plan, before);
    }
    !plans.is_empty()
}
