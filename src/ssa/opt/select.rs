//! If-conversion: turns a branch whose arms only compute a few cheap integers into `select`s.
//!
//! Requires the order and the links. Leaves a jump in the branch's place, for `merge`.
//!
//! Both arms then always run, and the result waits for the condition, so the limits are low.

use smallvec::SmallVec;

use super::links::Links;
use super::{Env, rules};
use crate::air::BlockId;
use crate::base::{Flow, List};
use crate::catalog::{Intrinsic, SsaOp};
use crate::ssa::{Block, Edge, Function, Node, Value};

const MOST_OPERATIONS: usize = 2;
const MOST_SELECTS: usize = 2;

/// Returns whether it converted any.
pub(super) fn run(function: &mut Function, flow: &Flow, links: &Links, env: &Env) -> bool {
    if !env.scope.allowed.has(Intrinsic::SELECT) {
        return false;
    }
    let mut is_changed = false;
    for &block in flow.order.iter().rev().filter(|&&block| links.is_reached(block)) {
        is_changed |= convert(function, block, links);
    }
    is_changed
}

/// What one side of a branch computes, and the edge by which it then goes on.
fn arm(function: &Function, edge: Edge, links: &Links) -> (List<Value>, Edge) {
    let block = &function.blocks[edge.target];
    let is_arm = links.count(edge.target) == 1
        && block.params.is_empty()
        && function.ends_in(edge.target, SsaOp::Jump);
    if is_arm { (block.body, function.edges[block.edges][0]) } else { (List::default(), edge) }
}

fn convert(function: &mut Function, block: BlockId, links: &Links) -> bool {
    // The block may have no terminator any more: the order can be so old that it has been taken as an arm already.
    if !function.ends_in(block, SsaOp::Branch) {
        return false;
    }
    let Block { terminator, edges, .. } = function.blocks[block];
    let [(then_body, then), (else_body, otherwise)] =
        [0, 1].map(|side| arm(function, function.edges[edges][side], links));
    if then.target != otherwise.target || then_body.len() + else_body.len() > MOST_OPERATIONS {
        return false;
    }
    let mut added: SmallVec<[Value; MOST_OPERATIONS + MOST_SELECTS]> =
        function.code[then_body].iter().chain(&function.code[else_body]).copied().collect();
    let pairs = function.values[then.args].iter().zip(&function.values[otherwise.args]);
    let mut chosen = pairs.filter(|(a, b)| a != b);
    let is_cheap = |node: &Node| node.op == SsaOp::Result || rules::is_cheap(node);
    if !added.iter().all(|&value| is_cheap(&function.nodes[value]))
        || chosen.clone().count() > MOST_SELECTS
        || chosen.any(|(&a, _)| function.ty(a).is_float())
    {
        return false;
    }
    let ([condition], pos) = (function.operands(terminator), function.nodes[terminator].pos);
    for index in 0..then.args.len() {
        let (a, b) = (function.values[then.args][index], function.values[otherwise.args][index]);
        if a != b {
            let select = function.application(block, Intrinsic::SELECT, &[a, b, condition]);
            let select = function.nodes.add(Node { pos, ..select });
            function.values[then.args][index] = select;
            added.push(select);
        }
    }
    function.append(block, added);
    for edge in &function.edges[edges] {
        if edge.target != then.target {
            function.blocks[edge.target] = Block::default();
        }
    }
    function.edges[edges][0] = then;
    function.keep_edge(block, 0);
    true
}
