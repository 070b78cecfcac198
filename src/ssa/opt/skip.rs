//! Leads edges past blocks that only jump.
//!
//! Requires no analysis, which is its point: front ends leave many such blocks, and after `thread` had removed them the
//! flow would be analysed again. Leaves the block before each loop in place.

use crate::air::BlockId;
use crate::base::IdVec;
use crate::catalog::SsaOp;
use crate::ssa::Function;

#[derive(Clone, Copy, Default)]
struct Target {
    edge_count: u32,
    /// Whether an edge comes to it from a block with no lower id, as one to a loop's header does.
    is_reentered: bool,
    is_skipped: bool,
}

#[derive(Default)]
pub(super) struct Skip {
    targets: IdVec<BlockId, Target>,
}

impl Skip {
    /// Returns whether it changed an edge.
    pub fn run(&mut self, function: &mut Function) -> bool {
        self.targets.reset(function.blocks.len(), Target::default());
        for (id, block) in function.blocks.entries() {
            for edge in &function.edges[block.edges] {
                let target = &mut self.targets[edge.target];
                target.edge_count += 1;
                target.is_reentered |= edge.target <= id;
            }
        }
        let mut is_changed = false;
        for (id, block) in function.blocks.entries().rev() {
            for index in block.edges.range() {
                let target = function.edges.items[index].target;
                if self.targets[target].is_skipped {
                    let next = function.edges_from(target)[0];
                    (function.edges.items[index], is_changed) = (next, true);
                }
            }
            if block.body.is_empty()
                && block.params.is_empty()
                && function.ends_in(id, SsaOp::Jump)
                // The block may be unreachable, and then nothing has verified it.
                && let [next] = function.edges[block.edges]
            {
                let own = self.targets[id];
                // The block before a loop stays, for `hoist`. An argument list can pass to one edge only.
                let enters_loop = next.target > id && self.targets[next.target].is_reentered;
                self.targets[id].is_skipped =
                    !own.is_reentered && !enters_loop && (own.edge_count == 1 || next.args.is_empty());
            }
        }
        is_changed
    }
}
