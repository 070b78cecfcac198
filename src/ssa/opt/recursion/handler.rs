//! The handler of a recursive call, if a loop can do without the frames that would each have run it.
//!
//! That takes a handler which needs nothing of its frame but the exception, so that it decides alike in every frame. Either
//! the innermost frame's handler catches, or all of them throw the exception on. In the second case they must have no
//! effect, and then running one of them is as good as running all.

use super::sites::{Combined, Site, reachable};
use crate::air::BlockId;
use crate::catalog::{SsaOp, Type};
use crate::ssa::{Edge, Function, Value};

/// A handler with more blocks is not studied.
const MOST_BLOCKS: usize = 32;

pub(super) struct Handler {
    /// The edge that an exception takes from the call.
    start: Edge,
    blocks: Vec<BlockId>,
    exception: Value,
    /// The blocks whose exceptions go to it, after the first round.
    pub protected: Vec<BlockId>,
}

impl Handler {
    pub fn of(function: &Function, site: &Site) -> Option<Handler> {
        let (start, exception) = (function.edges_from(site.block)[1], function.tested_exception(site.block)?);
        let blocks = reachable(function, start.target, |_| true);
        if blocks.len() > MOST_BLOCKS {
            return None;
        }
        // A block that runs without an exception may be shared with the handler, as one that returns often is.
        let usual = reachable(function, BlockId::ENTRY, |block| block != site.block);
        let (shared, protected): (Vec<_>, Vec<_>) =
            usual.into_iter().partition(|block| blocks.contains(block));
        let handler = Handler { start, blocks, exception, protected };
        let is_fit = handler.blocks.iter().all(|&block| {
            handler.needs_no_frame(function, block, site) && handler.throws_on_idly(function, block, &shared)
        }) && site
            .combined
            .is_none_or(|combined| handler.always_combines(function, combined, &shared))
            && !handler.has_unguarded_call(function);
        is_fit.then_some(handler)
    }

    /// Whether one of its blocks makes no call, and uses only constants, the exception and the handler's own values.
    fn needs_no_frame(&self, function: &Function, block: BlockId, site: &Site) -> bool {
        let is_at_hand = |operand: Value| {
            operand == self.exception
                || function.is_constant(operand)
                || self.blocks.contains(&function.nodes[operand].block)
        };
        let is_fit = |value: Value| {
            // The accumulator takes care of that operand.
            let gathered =
                site.combined.filter(|combined| combined.node == value).map(|combined| combined.side);
            let mut operands = function.args(value).iter().enumerate();
            !is_call(function.nodes[value].op)
                && operands.all(|(side, &operand)| Some(side) == gathered || is_at_hand(operand))
        };
        let edges = function.edges_from(block).iter().chain([&self.start]);
        function.operations(block).all(is_fit)
            && edges.flat_map(|edge| &function.values[edge.args]).all(|&it| is_at_hand(it))
    }

    /// Whether a block that may lead to a `rethrow` is the handler's alone, has no effect, and throws no other exception.
    fn throws_on_idly(&self, function: &Function, block: BlockId, shared: &[BlockId]) -> bool {
        let rethrows = |block: BlockId| function.ends_in(block, SsaOp::Rethrow);
        if !reachable(function, block, |_| true).into_iter().any(rethrows) {
            return true;
        }
        !shared.contains(&block)
            && function.body(block).iter().all(|&value| !function.nodes[value].effects.is_observable())
            && (!rethrows(block) || function.args(function.blocks[block].terminator) == [self.exception])
    }

    /// Whether it returns only by way of the combining operation. The accumulator will hold that one's other operand
    /// already.
    fn always_combines(&self, function: &Function, combined: Combined, shared: &[BlockId]) -> bool {
        let home = function.nodes[combined.node].block;
        let before = reachable(function, self.start.target, |block| block != home);
        before.iter().all(|&block| block == home || !function.ends_in(block, SsaOp::Return))
            && combined.other == function.args(combined.node)[combined.side]
            && !shared.contains(&home)
            && !self.protected.contains(&home)
    }

    /// What such a call throws would have to be caught and thrown again, and so lose its position.
    fn has_unguarded_call(&self, function: &Function) -> bool {
        let operations = self.protected.iter().flat_map(|&block| function.operations(block));
        operations.map(|value| &function.nodes[value]).any(|node| is_call(node.op) && !node.catches())
    }

    /// Has it give its result uncombined, and gives a new first block for it, which takes the exception.
    pub fn detach(&self, function: &mut Function, site: &Site) -> BlockId {
        let entrance = function.add_block();
        let exception = function.add_param(entrance, Type::Exn);
        let mut lists = vec![self.start.args];
        for &block in &self.blocks {
            lists.extend(function.operations(block).map(|value| function.nodes[value].args));
            lists.extend(function.edges_from(block).iter().map(|edge| edge.args));
        }
        for list in lists {
            for operand in function.values[list].iter_mut().filter(|operand| **operand == self.exception) {
                *operand = exception;
            }
        }
        if let Some(combined) = site.combined {
            let node = function.nodes[combined.node];
            function.values[node.args][combined.side] =
                function.constant(node.identity().expect("it was chosen for having one"));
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
