//! Lists what one round of a loop does, if its blocks form a single path.

use crate::base::{Flow, Loop};
use crate::catalog::{Regions, Role, SsaOp};
use crate::ssa::{Function, Node, Value};

/// The most operations and parameters of a loop.
const MOST_OPERATIONS: usize = 96;

/// A branch that leaves the loop unless its condition has the value `stays_if`.
#[derive(Clone, Copy)]
pub(super) struct Exit {
    pub condition: Value,
    pub stays_if: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Item {
    Operation(Value),
    Exit(Exit),
}

/// What a round does, in order, and the index of the edge by which it goes back. None if the loop forks, is large, or
/// does what cannot be foreseen.
pub(super) fn of(function: &Function, flow: &Flow, found: &Loop) -> Option<(Vec<Item>, usize)> {
    if found.irreducible {
        return None;
    }
    let room = MOST_OPERATIONS.checked_sub(function.params(found.header).len())?;
    let (mut items, mut block) = (Vec::new(), found.header);
    for _ in 0..(found.end - found.start).min(MOST_OPERATIONS as u32) {
        let body = function.body(block);
        if items.len() + body.len() >= room || !body.iter().all(|&value| is_plain(&function.nodes[value])) {
            return None;
        }
        items.extend(body.iter().copied().map(Item::Operation));
        let terminator = function.blocks[block].terminator;
        let stays = |side: usize| flow.contains(found, function.edges_from(block)[side].target);
        let side = match function.nodes[terminator].op {
            SsaOp::Jump => 0,
            SsaOp::Branch if stays(0) != stays(1) => {
                items.push(Item::Exit(Exit { condition: function.args(terminator)[0], stays_if: stays(0) }));
                usize::from(stays(1))
            }
            _ => return None,
        };
        let edge = function.blocks[block].edges.range().start + side;
        block = function.edges.items[edge].target;
        if block == found.header {
            return Some((items, edge));
        } else if !function.params(block).is_empty() {
            return None;
        }
    }
    None
}

/// Whether it is no call, has at most one result, and changes nothing but the budget, unless it is a store.
fn is_plain(node: &Node) -> bool {
    let Some(intrinsic) = node.intrinsic() else { return node.op == SsaOp::Addr };
    let is_store = matches!(node.role(), Role::Store(_));
    intrinsic.info().results.len() <= 1
        && (is_store || [Regions::NONE, Regions::BUDGET].contains(&node.effects.writes))
}
