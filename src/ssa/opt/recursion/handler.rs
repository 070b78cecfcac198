//! The handler of a recursive call, if a loop can do without the frames that would each have run it.
//!
//! That takes a handler which needs nothing of its frame but the exception. If it catches, the innermost frame's does. If it
//! throws the exception on, having done nothing, all the others would as well.

use rustc_hash::FxHashSet;

use super::sites::{Site, identity, reachable};
use crate::air::BlockId;
use crate::catalog::{SsaOp, Type};
use crate::ssa::{Edge, Function, Value};

/// A handler with more blocks is not studied.
const MOST_BLOCKS: usize = 32;

pub(super) struct Handler {
    start: Edge,
    blocks: Vec<BlockId>,
    exception: Value,
    /// The blocks whose exceptions go to it, after the first round.
    pub protected: Vec<BlockId>,
}

impl Handler {
    pub fn of(function: &Function, site: &Site) -> Option<Handler> {
        let start = function.edges[function.blocks[site.block].edges][1];
        let [exception] =
            function.operands(function.operands::<1>(function.blocks[site.block].terminator)[0]);
        let blocks =
            Some(reachable(function, start.target, |_| true)).filter(|it| it.len() <= MOST_BLOCKS)?;
        let mut protected = reachable(function, BlockId::ENTRY, |block| block != site.block);
        let (shared, end) =
            (FxHashSet::from_iter(protected.iter().copied()), |it: BlockId| function.blocks[it].terminator);
        let ends_by = |block: BlockId, op: SsaOp| function.nodes[end(block)].op == op;
        let is_at_hand = |operand: Value| {
            operand == exception
                || function.is_constant(operand)
                || blocks.contains(&function.nodes[operand].block)
        };
        let is_fit = |value: Value| {
            let ignored = site.combined.filter(|it| it.node == value).map(|it| it.side);
            let mut operands = function.args(value).iter().enumerate().filter(|it| Some(it.0) != ignored);
            !is_call(function.nodes[value].op) && operands.all(|(_, &operand)| is_at_hand(operand))
        };
        for &block in &blocks {
            let passed = function.edges[function.blocks[block].edges].iter().chain([&start]);
            let may_throw_on =
                reachable(function, block, |_| true).iter().any(|&it| ends_by(it, SsaOp::Rethrow));
            let is_idle = function.code[function.blocks[block].body]
                .iter()
                .all(|&it| !function.nodes[it].effects.is_observable());
            let is_fit = function.operations(block).all(is_fit)
                && passed.flat_map(|edge| &function.values[edge.args]).all(|&it| is_at_hand(it))
                && (!may_throw_on || is_idle && !shared.contains(&block))
                && (!ends_by(block, SsaOp::Rethrow) || function.args(end(block)) == [exception]);
            is_fit.then_some(())?;
        }
        // The accumulator will have the other operand already, so each way out must have combined that.
        if let Some(combined) = site.combined {
            let home = function.nodes[combined.node].block;
            let before = reachable(function, start.target, |block| block != home);
            let is_passed = before.iter().all(|&block| block == home || !ends_by(block, SsaOp::Return));
            let is_fixed = combined.other == function.args(combined.node)[combined.side];
            (is_passed && is_fixed && !shared.contains(&home)).then_some(())?;
        }
        protected.retain(|block| !blocks.contains(block));
        // What another call throws would have to be caught and thrown again, and so lose its place.
        let is_unguarded =
            |value: Value| is_call(function.nodes[value].op) && !function.nodes[value].catches();
        let has_unguarded_call =
            protected.iter().flat_map(|&block| function.operations(block)).any(is_unguarded);
        (!has_unguarded_call).then_some(Handler { start, blocks, exception, protected })
    }

    /// Has it give its result uncombined, and gives a new first block for it, which takes the exception.
    pub fn detach(&self, function: &mut Function, site: &Site) -> BlockId {
        let entrance = function.add_block();
        let exception = function.add_param(entrance, Type::Exn);
        let mut lists = vec![self.start.args];
        for &block in &self.blocks {
            lists.extend(function.operations(block).map(|value| function.nodes[value].args));
            lists.extend(function.edges[function.blocks[block].edges].iter().map(|edge| edge.args));
        }
        for list in lists {
            function.values[list]
                .iter_mut()
                .filter(|it| **it == self.exception)
                .for_each(|it| *it = exception);
        }
        if let Some(combined) = site.combined {
            let node = function.nodes[combined.node];
            function.values[node.args][combined.side] =
                function.constant(identity(&node).expect("it was chosen for having one"));
        }
        let passed = function.values[self.start.args].to_vec();
        function.end(entrance, SsaOp::Jump, &[], &[(self.start.target, &passed)]);
        entrance
    }
}

/// Whether an operation may throw, or catch.
fn is_call(op: SsaOp) -> bool {
    use SsaOp::{Call, CallIndirect, TailCall, TailCallIndirect, TryCall, TryCallIndirect};
    matches!(op, Call | CallIndirect | TryCall | TryCallIndirect | TailCall | TailCallIndirect)
}
