//! Finds the calls after which a function only returns.

use rustc_hash::FxHashSet;

use crate::air::BlockId;
use crate::catalog::{Constant, Intrinsic, Role, SsaOp, Type};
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
        let (place, results, rest) = last_call(function, block, |node| is_own(node) && !node.catches())?;
        let combined = Path { function, block, passed: Vec::new() }.ends_with(rest, results)?;
        Some(Site { block, call: function.code[body][place], place, combined })
    }

    /// That of a call whose block then branches to a handler.
    pub fn caught(function: &Function, block: BlockId, is_own: impl Fn(&Node) -> bool) -> Option<Site> {
        let Block { body, terminator, edges, .. } = function.blocks[block];
        let (place, [results @ .., exception], &[test]) =
            last_call(function, block, |node| is_own(node) && node.catches())?
        else {
            return None;
        };
        let is_tested = function.nodes[terminator].op == SsaOp::Branch
            && function.args(terminator) == [test]
            && function.applies(test, Intrinsic::EXN_IS_NULL) == Some([*exception]);
        let mut path = Path { function, block, passed: Vec::new() };
        path.follow(*function.edges[edges].first().filter(|_| is_tested)?)?;
        let rest = path.body();
        let combined = path.ends_with(rest, results)?;
        Some(Site { block, call: function.code[body][place], place, combined })
    }
}

/// Its place in the block, its results, and the operations after those.
fn last_call(
    function: &Function,
    block: BlockId,
    is_it: impl Fn(&Node) -> bool,
) -> Option<(usize, &[Value], &[Value])> {
    let body = &function.code[function.blocks[block].body];
    let place = body.iter().rposition(|&value| is_it(&function.nodes[value]))?;
    let end = place
        + 1
        + body[place + 1..].iter().take_while(|&&it| function.nodes[it].op == SsaOp::Result).count();
    Some((place, &body[place + usize::from(function.nodes[body[place]].ty.is_none())..end], &body[end..]))
}

/// A way along jumps, with what each parameter on it has received.
struct Path<'a> {
    function: &'a Function,
    block: BlockId,
    passed: Vec<(Value, Value)>,
}

impl<'a> Path<'a> {
    fn body(&self) -> &'a [Value] {
        &self.function.code[self.function.blocks[self.block].body]
    }

    fn actual(&self, values: &[Value]) -> Vec<Value> {
        values
            .iter()
            .map(|&value| self.passed.iter().rfind(|it| it.0 == value).map_or(value, |it| it.1))
            .collect()
    }

    fn jump(&self) -> Option<Edge> {
        let Block { terminator, edges, .. } = self.function.blocks[self.block];
        (self.function.nodes[terminator].op == SsaOp::Jump).then(|| self.function.edges[edges][0])
    }

    /// Goes on to the first block that does more than jump.
    fn follow(&mut self, mut edge: Edge) -> Option<()> {
        for _ in 0..MOST_JUMPS {
            let params =
                Some(self.function.blocks[edge.target].params).filter(|it| it.len() <= MOST_PARAMS)?;
            let arguments = self.actual(&self.function.values[edge.args]);
            self.passed.extend(self.function.values[params].iter().copied().zip(arguments));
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
        let operands = rest.first().map(|&first| self.actual(function.args(first)));
        if let Some(edge) = self.jump() {
            self.follow(edge).filter(|()| self.body().is_empty())?;
        }
        let last = Some(function.blocks[self.block].terminator)
            .filter(|&it| function.nodes[it].op == SsaOp::Return)?;
        let returned = self.actual(function.args(last));
        match (rest, results, operands) {
            ([], ..) => (returned == results).then_some(None),
            (&[node], &[result], Some(operands))
                if returned == [node] && identity(&function.nodes[node]).is_some() =>
            {
                let side =
                    operands.iter().position(|&it| it != result).filter(|_| operands.contains(&result))?;
                Some(Some(Combined {
                    node,
                    operation: function.nodes[node].intrinsic,
                    other: operands[side],
                    side,
                }))
            }
            _ => None,
        }
    }
}

/// The operand that changes nothing, if the node applies an operation on integers whose operands may come in any order.
pub(in crate::ssa::opt) fn identity(node: &Node) -> Option<Constant> {
    let ty = node.ty.filter(|&ty| matches!(ty, Type::I32 | Type::I64) && node.effects.is_pure())?;
    let bits = match node.intrinsic()?.info().role {
        Role::Add | Role::Or | Role::Xor => 0,
        Role::Multiply => 1,
        Role::And => u64::MAX >> (u64::BITS - u8::BITS * ty.bytes()),
        _ => return None,
    };
    Constant::from_bits(ty, bits.into())
}

/// The blocks that `start` reaches by way of those that are `open`. Nothing has verified a block that the entry cannot reach.
pub(super) fn reachable(function: &Function, start: BlockId, open: impl Fn(BlockId) -> bool) -> Vec<BlockId> {
    let (mut found, mut seen, mut next) = (vec![start], FxHashSet::from_iter([start]), 0);
    while let Some(&block) = found.get(next) {
        let edges = function.edges[function.blocks[block].edges].iter().filter(|_| open(block));
        found.extend(edges.map(|edge| edge.target).filter(|&target| seen.insert(target)));
        next += 1;
    }
    found
}
