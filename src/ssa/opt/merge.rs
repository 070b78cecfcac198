//! Joins a block to the one before it, where a jump without arguments is the only way to it.
//!
//! Requires the order and the links. Leaves the joined blocks empty, and every analysis stale.

use super::links::Links;
use crate::base::Flow;
use crate::catalog::SsaOp;
use crate::ssa::{Block, Function};

/// Returns whether it joined any.
pub(super) fn run(function: &mut Function, flow: &Flow, links: &Links) -> bool {
    let mut is_changed = false;
    for &block in flow.order.iter().filter(|&&block| links.is_reached(block)) {
        while function.ends_in(block, SsaOp::Jump)
            && let edge = function.edges_from(block)[0]
            && edge.args.is_empty()
            && links.count(edge.target) == 1
        {
            let Block { body, terminator, edges, .. } = std::mem::take(&mut function.blocks[edge.target]);
            function.append_list(block, body);
            function.adopt_end(block, terminator, edges);
            is_changed = true;
        }
    }
    is_changed
}
