//! Finds the calls after which a function only returns.

use rustc_hash::FxHashSet;

use crate::air::BlockId;
use crate::catalog::{Intrinsic, SsaOp};
use crate::ssa::{Block, Edge, Function, Node, Value};

/// How many empty blocks may lie between a call and its return.
const MOST_JUMPS: usize = 4;
/// Their parameters are looked up by search, so none may have more.
const MOST_PARAMS: usize = 16;

/// A call that can become a jump. It and all that follows it in its block go.
#[derive(Clone, Copy)]
pub(super) struct Site {
    pub block: BlockId,
    pub call: Value,
    /// The number of operations before it.
    pub place: usize,
    pub combined: Option<Combined>,
}

/// The operation that takes a call's result, and gives the function's.
#[derive(Clone, Copy)]
pub(super) struct Combined {
    pub node: Value,
    pub operation: Intrinsic,
    /// Its other operand, and the index of that.
    pub other: Value,
    pub side: usize,
}

impl Site {
    /// That of a call without a handler.
    pub fn plain(function: &Function, block: BlockId, is_own: impl Fn(&Node) -> bool) -> Option<Site> {
        let Block { body, terminator, .. } = function.blocks[block];
        if is_own(&function.nodes[terminator]) {
            return Some(Site { block, call: terminator, place: body.len(), combined: None });
        }
        let call = Call::last_in(function, block, |node| is_own(node) && !node.catches())?;
        let combined = Path { function, block, passed: Vec::new() }.ends_with(call.rest, call.results)?;
        Some(Site { block, call: call.value, place: call.place, combined })
    }

    /// That of a call whose block then branches to a handler.
    pub fn caught(function: &Function, block: BlockId, is_own: impl Fn(&Node) -> bool) -> Option<Site> {
        let call = Call::last_in(function, block, |node| is_own(node) && node.catches())?;
        let (&exception, results) = call.results.split_last()?;
        if function.tested_exception(block) != Some(exception)
            || call.rest != function.args(function.blocks[block].terminator)
        {
            return None;
        }
        let mut path = Path { function, block, passed: Vec::new() };
        path.follow(function.edges_from(block)[0])?;
        let rest = path.body();
        let combined = path.ends_with(rest, results)?;
        Some(Site { block, call: call.value, place: call.place, combined })
    }
}

/// A call in a block's body.
struct Call<'a> {
    value: Value,
    place: usize,
    results: &'a [Value],
    /// The operations that follow its results.
    rest: &'a [Value],
}

impl<'a> Call<'a> {
    fn last_in(
        function: &'a Function,
        block: BlockId,
        is_wanted: impl Fn(&Node) -> bool,
    ) -> Option<Call<'a>> {
        let body = function.body(block);
        let place = body.iter().rposition(|&value| is_wanted(&function.nodes[value]))?;
        let further =
            body[place + 1..].iter().take_while(|&&it| function.nodes[it].op == SsaOp::Result).count();
        let (value, (group, rest)) = (body[place], body[place..].split_at(1 + further));
        let results = if function.nodes[value].ty.is_some() { group } else { &[] };
        Some(Call { value, place, results, rest })
    }
}

/// A way along jumps, with what each parameter on it has received.
struct Path<'a> {
    function: &'a Function,
    block: BlockId,
    passed: Vec<(Value, Value)>,
}

impl<'a> Path<'a> {
    fn body(&self) -> &'a [Value] {
        self.function.body(self.block)
    }

    /// The values, with each parameter on the way replaced by what it has received.
    fn actual(&self, values: &[Value]) -> Vec<Value> {
        let received = |value: Value| self.passed.iter().rfind(|&&(param, _)| param == value);
        values.iter().map(|&value| received(value).map_or(value, |&(_, argument)| argument)).collect()
    }

    /// The edge of the block at hand, if that ends in a jump.
    fn jump(&self) -> Option<Edge> {
        self.function.ends_in(self.block, SsaOp::Jump).then(|| self.function.edges_from(self.block)[0])
    }

    /// Goes on to the first block that does more than jump.
    fn follow(&mut self, mut edge: Edge) -> Option<()> {
        for _ in 0..MOST_JUMPS {
            let params = self.function.params(edge.target);
            if params.len() > MOST_PARAMS {
                return None;
            }
            let arguments = self.actual(&self.function.values[edge.args]);
            self.passed.extend(params.iter().copied().zip(arguments));
            self.block = edge.target;
            match self.jump().filter(|_| self.body().is_empty()) {
                Some(next) => edge = next,
                None => return Some(()),
            }
        }
        None
    }

    /// `Some` if the `rest` of the block and what follows it only return `results`, perhaps combined with a value.
    fn ends_with(mut self, rest: &[Value], results: &[Value]) -> Option<Option<Combined>> {
        let function = self.function;
        let operands = rest.first().map_or_else(Vec::new, |&first| self.actual(function.args(first)));
        if let Some(edge) = self.jump() {
            self.follow(edge)?;
            if !self.body().is_empty() {
                return None;
            }
        }
        if !function.ends_in(self.block, SsaOp::Return) {
            return None;
        }
        let returned = self.actual(function.args(function.blocks[self.block].terminator));
        if rest.is_empty() {
            return (returned == results).then_some(None);
        }
        let (&[node], &[result]) = (rest, results) else { return None };
        if returned != [node] || function.nodes[node].identity().is_none() || !operands.contains(&result) {
            return None;
        }
        let side = operands.iter().position(|&operand| operand != result)?;
        Some(Some(Combined { node, operation: function.nodes[node].intrinsic, other: operands[side], side }))
    }
}

/// The blocks that `start` reaches by way of those that are `open`. Nothing has verified a block that the entry cannot
/// reach.
pub(super) fn reachable(function: &Function, start: BlockId, open: impl Fn(BlockId) -> bool) -> Vec<BlockId> {
    let (mut found, mut seen, mut next) = (vec![start], FxHashSet::from_iter([start]), 0);
    while let Some(&block) = found.get(next) {
        let edges = function.edges_from(block).iter().filter(|_| open(block));
        found.extend(edges.map(|edge| edge.target).filter(|&target| seen.insert(target)));
        next += 1;
    }
    found
}
