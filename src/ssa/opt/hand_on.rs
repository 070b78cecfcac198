//! Readies a block for [`super::thread`], which can lead an edge past it only if no other block uses its parameters.
//!
//! Requires the links. Leaves every edge where it was. The block *hands its parameters on*: a successor that only it
//! leads to gets parameters of its own, which the blocks that this successor dominates then use instead.

use rustc_hash::FxHashMap;

use super::links::Links;
use crate::air::BlockId;
use crate::base::{Flow, IdVec, List};
use crate::catalog::SsaOp;
use crate::ssa::{Block, Function, Node, Value};

/// A new parameter of `successor`, and the parameter of its predecessor that it receives.
struct Added {
    successor: BlockId,
    param: Value,
    source: Value,
}

#[derive(Default)]
pub(super) struct HandOn {
    is_chosen: IdVec<BlockId, bool>,
    /// The pass's own may be too old to tell what dominates.
    flow: Flow,
    /// The new parameters, by their block and source.
    own: FxHashMap<(BlockId, Value), Value>,
    /// The same in the order in which they were made.
    added: Vec<Added>,
}

impl HandOn {
    /// Has the `chosen` blocks hand their parameters on. Returns whether it has changed anything.
    pub fn run(&mut self, function: &mut Function, links: &Links, chosen: &[BlockId]) -> bool {
        if chosen.is_empty() {
            return false;
        }
        self.is_chosen.reset(function.blocks.len(), false);
        chosen.iter().for_each(|&block| self.is_chosen[block] = true);
        function.analyze(&mut self.flow);
        self.own = FxHashMap::default();
        self.added.clear();
        for position in 0..self.flow.order.len() {
            let block = self.flow.order[position];
            let Block { body, terminator, edges, .. } = function.blocks[block];
            for place in body.range() {
                self.redirect(function, links, block, function.nodes[function.code.items[place]].args);
            }
            self.redirect(function, links, block, function.nodes[terminator].args);
            for edge in edges.range() {
                self.redirect(function, links, block, function.edges.items[edge].args);
            }
        }
        self.added.sort_by_key(|added| added.successor);
        for group in self.added.chunk_by(|a, b| a.successor == b.successor) {
            let (params, sources): (Vec<_>, Vec<_>) =
                group.iter().map(|added| (added.param, added.source)).unzip();
            function.append_params(group[0].successor, &params);
            links.incoming(group[0].successor).for_each(|edge| function.append_args(edge, &sources));
        }
        !self.added.is_empty()
    }

    /// Among some operands in the block `user`, replaces the parameters that are handed on.
    #[inline]
    fn redirect(&mut self, function: &mut Function, links: &Links, user: BlockId, operands: List<Value>) {
        for operand in &mut function.values[operands] {
            let source = *operand;
            let Node { op, block: home, ty, .. } = function.nodes[source];
            if !self.is_chosen[home] || op != SsaOp::Param || home == user {
                continue;
            }
            let successor =
                self.flow.highest_dominator(user, |block| block != home && self.flow.dominates(home, block));
            if links.count(successor) == 1 {
                *operand = *self.own.entry((successor, source)).or_insert_with(|| {
                    let param = function.nodes.add(Node::new(SsaOp::Param, ty, successor));
                    self.added.push(Added { successor, param, source });
                    param
                });
            }
        }
    }
}

/// Whether an edge passes a constant for what the block tests, with at most one operation on the way.
pub(super) fn may_be_decided(function: &Function, links: &Links, block: BlockId) -> bool {
    let tested = function.operations(block).next().and_then(|first| function.args(first).first());
    let index = function.params(block).iter().position(|param| Some(param) == tested);
    index.is_some_and(|index| {
        links.incoming(block).any(|edge| function.is_constant(function.edge_args(edge)[index]))
    })
}
