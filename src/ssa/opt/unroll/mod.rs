//! Puts a faster loop before a counted one: on vectors, or unrolled and without its checks.
//!
//! Requires the exact flow, and a machine to ask what has instructions. Leaves plain code for `simplify` to tidy, and
//! the new accesses that need no check in `Function::proven_inside`.
//!
//! The old loop stays, and does whatever rounds are left, so nothing after it changes. Before both, [`rounds`] works out how
//! many rounds surely go round again, overflow nothing, stay within the memory and touch nothing that the new order of
//! accesses would disturb. The new loop does those in whole strides, and hands its variables to the old one.

mod counted;
mod fast;
mod lanes;
mod path;
mod reroll;
mod rounds;

use counted::Counted;
use lanes::Lanes;

use super::{Env, Machine};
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
    /// How many copies of the body the new loop has.
    copies: usize,
}

impl Plan {
    /// None if a new loop would be no faster.
    fn new(function: &Function, counted: Counted, env: &Env, machine: Machine) -> Option<Plan> {
        let is_usable = |intrinsic| env.scope.allowed.has(intrinsic) && (machine.has_rule)(intrinsic);
        let lanes = Lanes::of(function, &counted, is_usable);
        let copies = match &lanes {
            Some(lanes) => {
                let for_one_round = (lanes.per_round / lanes.count()) as usize;
                fitting_copies(lanes.operations.len(), MOST_VECTOR_COPIES).max(for_one_round)
            }
            None if counted.has_work_to_spare(function, machine.checks_bounds) => {
                fitting_copies(counted.varying(function).count(), MOST_COPIES)
            }
            None => return None,
        };
        Some(Plan { counted, lanes, copies })
    }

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

/// A power of two.
fn fitting_copies(operations: usize, most: usize) -> usize {
    1 << (UNROLLED_OPERATIONS / operations.max(1)).clamp(1, most).ilog2()
}

/// Returns whether it added a loop.
pub(super) fn run(function: &mut Function, flow: &Flow, env: &Env) -> bool {
    let Some(machine) = env.machine else { return false };
    // All are studied first, while `flow` still knows every block.
    let (mut plans, mut room) = (Vec::new(), function.nodes.len() + LEAST_GROWTH);
    for found in &flow.loops {
        if let Some(counted) = Counted::of(function, flow, found)
            && let Some(plan) = Plan::new(function, counted, env, machine)
            && plan.size() <= room
        {
            room -= plan.size();
            plans.push(plan);
        }
    }
    for plan in &plans {
        let before = rounds::count(function, plan);
        fast::write(function, plan, before);
    }
    !plans.is_empty()
}
