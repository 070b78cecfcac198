//! Puts a faster loop before a counted one: on vectors, or unrolled and without its checks.
//!
//! The old loop stays, and does whatever rounds are left, so nothing after it changes. Before both, [`rounds`] works out how
//! many rounds surely go round again, overflow nothing, stay within the memory and touch nothing that the new order of
//! accesses would disturb. The new loop does those in whole strides, and hands its variables to the old one.

mod counted;
mod fast;
mod lanes;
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

/// A loop, and what to make of it.
struct Plan {
    counted: Counted,
    lanes: Option<Lanes>,
    copies: usize,
}

impl Plan {
    /// The rounds that one copy of the body does.
    fn lane_count(&self) -> i64 {
        self.lanes.as_ref().map_or(1, Lanes::count)
    }

    /// The rounds of the old loop in one of the new. It is a power of two.
    fn stride(&self) -> i64 {
        self.lane_count() * self.copies as i64
    }
}

pub(super) fn run(function: &mut Function, flow: &Flow, env: &Env) -> bool {
    let Some(machine) = env.machine else { return false };
    let plan = |counted: Counted| {
        let lanes = Lanes::of(function, &counted, |it| env.scope.allowed.has(it) && (machine.has_rule)(it));
        let most = if lanes.is_some() { MOST_VECTOR_COPIES } else { MOST_COPIES };
        let copies =
            1 << (UNROLLED_OPERATIONS / counted.varying(function).count().max(1)).clamp(1, most).ilog2();
        (lanes.is_some() || counted.has_work_to_spare(function, machine.checks_bounds)).then_some(Plan {
            counted,
            lanes,
            copies,
        })
    };
    // All are studied first, while `flow` still knows every block.
    let plans = Vec::from_iter(
        flow.loops.iter().filter_map(|found| Counted::of(function, flow, found)).filter_map(plan),
    );
    for plan in &plans {
        let before = rounds::count(function, plan);
        fast::write(function, plan, before);
    }
    !plans.is_empty()
}
