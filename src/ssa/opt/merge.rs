//! Joins a block to the one before it, where a jump without arguments is the only way to it.

use super::links::Links;
use crate::base::Flow;
use crate::catalog::SsaOp;
use crate::ssa::{Block, Function, Value};

pub(super) fn run(function: &mut Function, flow: &Flow, links: &Links) -> bool {
    let mut is_changed = false;
    for &block in flow.order.iter().filter(|&&block| links.is_reached(block)) {
        while let Block { terminator, edges, .. } = function.blocks[block]
            && terminator != Value::NONE
            && function.nodes[terminator].op == SsaOp::Jump
            && let edge = function.edges[edges][0]
            && edge.args.is_empty()
            && links.count(edge.target) == 1
        {
            let Block { body, terminator, edges, .. } = std::mem::take(&mut function.blocks[edge.target]);
            function.append_list(block, body);
            function.nodes[terminator].block = block;
            function.blocks[block] = Block { terminator, edges, ..function.blocks[block] };
            is_changed = true;
        }
    }
    is_changed
}
