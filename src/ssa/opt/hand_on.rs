//! Readies a block for [`super::thread`], which can lead an edge past it only if no other block uses its parameters.
//!
//! Where the block tests a parameter for which some edge passes a constant, it hands its parameters on: each successor that
//! only it leads to gets its own, for the blocks that it dominates.

use rustc_hash::FxHashMap;

use super::links::Links;
use crate::air::BlockId;
use crate::base::{Flow, IdVec};
use crate::catalog::SsaOp;
use crate::ssa::{Block, Function, Node, Value};

#[derive(Default)]
pub(super) struct HandOn {
    is_chosen: IdVec<BlockId, bool>,
    /// The pass's own may be too old to tell what dominates.
    flow: Flow,
    /// A successor's parameter for one of its predecessor's.
    own: FxHashMap<(BlockId, Value), Value>,
    /// The same in the order in which they were made: the successor, the old parameter, and the new.
    added: Vec<(BlockId, Value, Value)>,
}

impl HandOn {
    /// `candidates` can be reached, and have few parameters. Returns whether it has changed anything.
    pub fn run(
        &mut self,
        function: &mut Function,
        links: &Links,
        candidates: impl Iterator<Item = BlockId>,
    ) -> bool {
        let chosen = Vec::from_iter(candidates.filter(|&block| may_be_decided(function, links, block)));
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
            for value in body.range().map(Some).chain([None]) {
                let user = value.map_or(terminator, |place| function.code.items[place]);
                function.nodes[user]
                    .args
                    .range()
                    .for_each(|place| self.redirect(function, links, block, place));
            }
            for edge in edges.range() {
                function.edges.items[edge]
                    .args
                    .range()
                    .for_each(|place| self.redirect(function, links, block, place));
            }
        }
        self.added.sort_by_key(|added| added.0);
        for group in self.added.chunk_by(|a, b| a.0 == b.0) {
            let block = group[0].0;
            let params = Vec::from_iter(
                function.values[function.blocks[block].params]
                    .iter()
                    .copied()
                    .chain(group.iter().map(|it| it.2)),
            );
            function.blocks[block].params = function.values.add(params);
            for edge in links.incoming(block) {
                let args = Vec::from_iter(
                    function.edge_args(edge).iter().copied().chain(group.iter().map(|it| it.1)),
                );
                function.edges.items[edge].args = function.values.add(args);
            }
        }
        !self.added.is_empty()
    }

    /// Works on the operand at this place of `values`, which `user` has.
    #[inline]
    fn redirect(&mut self, function: &mut Function, links: &Links, user: BlockId, place: usize) {
        let (value, flow) = (function.values.items[place], &self.flow);
        let Node { op, block: home, ty, .. } = function.nodes[value];
        if !self.is_chosen[home] || op != SsaOp::Param || home == user {
            return;
        }
        let successor = flow.highest_dominator(user, |block| block != home && flow.dominates(home, block));
        if links.count(successor) == 1 {
            function.values.items[place] = *self.own.entry((successor, value)).or_insert_with(|| {
                let param = function.nodes.add(Node::new(SsaOp::Param, ty, successor));
                self.added.push((successor, value, param));
                param
            });
        }
    }
}

/// Whether an edge passes a constant for what the block tests, with at most one operation on the way.
fn may_be_decided(function: &Function, links: &Links, block: BlockId) -> bool {
    let Block { params, body, terminator, .. } = function.blocks[block];
    let tested = function.args(function.code[body].first().copied().unwrap_or(terminator)).first();
    let index = function.values[params].iter().position(|param| Some(param) == tested);
    index.is_some_and(|index| {
        links.incoming(block).any(|edge| function.is_constant(function.edge_args(edge)[index]))
    })
}
