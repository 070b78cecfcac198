//! Decides which values stay on the stack. No operation moves, so effects and traps keep their order.
//!
//! Each block is walked backward with the stack of operands that later operations still want. The earliest
//! use of a value of this block waits there for its definition, which then leaves it on the stack; any other
//! operand is fetched at once. The stack is empty between blocks.

use crate::air::BlockId;
use crate::base::{Flow, IdVec};
use crate::catalog::SsaOp;
use crate::ssa::{Edge, Function, Value};

#[derive(Clone, Copy)]
pub(super) enum Step {
    /// The block starts, with its parameters in their locals.
    Enter(BlockId),
    /// Pushes a constant, or a value from its local.
    Get(Value),
    Set(Value),
    Tee(Value),
    Drop,
    Apply(Value),
    /// The block's terminator, and the moves on its edges.
    Leave(BlockId),
}

/// An argument on its way to a parameter.
#[derive(Clone, Copy)]
pub(super) struct Move {
    pub param: Value,
    pub arg: Value,
    pub from: BlockId,
}

#[derive(Clone, Copy, Default)]
struct Uses {
    /// As an operand, or as the argument for a parameter that is used.
    all: u32,
    /// As an operand in the block at hand, if that defines it, and not scheduled yet.
    waiting: u32,
    /// Its lowest place among the wanted operands.
    deepest: Option<u32>,
}

#[derive(Default)]
pub(super) struct Schedule {
    pub steps: Vec<Step>,
    /// Those to parameters that are used.
    pub moves: Vec<Move>,
    uses: IdVec<Value, Uses>,
    wanted: Vec<Value>,
}

/// Each parameter of the edge's target, with its argument.
pub(super) fn passed(
    function: &Function,
    edge: Edge,
) -> impl DoubleEndedIterator<Item = (Value, Value)> + Clone {
    function.params(edge.target).iter().copied().zip(function.values[edge.args].iter().copied())
}

impl Schedule {
    pub fn build(&mut self, function: &Function, flow: &Flow) {
        self.count_uses(function, flow);
        self.steps.clear();
        for &id in flow.order.iter().rev() {
            let block = &function.blocks[id];
            for arg in operands(function, id) {
                let node = &function.nodes[arg];
                let can_wait = node.block == id && !matches!(node.op, SsaOp::Const | SsaOp::Param);
                self.uses[arg].waiting += u32::from(can_wait);
            }
            self.steps.push(Step::Leave(id));
            self.want_operands(function, block.terminator);
            for group in function.body_with_results(id).rev() {
                self.deliver(if function.nodes[group[0]].ty.is_some() { group } else { &[] });
                self.steps.push(Step::Apply(group[0]));
                self.want_operands(function, group[0]);
            }
            self.steps.push(Step::Enter(id));
        }
        self.steps.reverse();
    }

    pub fn is_used(&self, value: Value) -> bool {
        self.uses[value].all > 0
    }

    fn count_uses(&mut self, function: &Function, flow: &Flow) {
        let Schedule { moves, uses, .. } = self;
        uses.reset(function.nodes.len(), Uses::default());
        moves.clear();
        for &from in &flow.order {
            operands(function, from).for_each(|arg| uses[arg].all += 1);
            let pairs = function.edges_from(from).iter().flat_map(|&edge| passed(function, edge));
            moves.extend(pairs.map(|(param, arg)| Move { param, arg, from }));
        }
        moves.sort_by_key(|it| it.param);
        let params = moves.chunk_by(|a, b| a.param == b.param).map(|group| group[0].param);
        let mut newly_used = Vec::from_iter(params.filter(|&param| uses[param].all > 0));
        while let Some(param) = newly_used.pop() {
            let first = moves.partition_point(|it| it.param < param);
            for &Move { arg, .. } in moves[first..].iter().take_while(|it| it.param == param) {
                uses[arg].all += 1;
                if uses[arg].all == 1 {
                    newly_used.push(arg);
                }
            }
        }
        moves.retain(|it| uses[it.param].all > 0);
    }

    fn want_operands(&mut self, function: &Function, user: Value) {
        // SSA has the func of an indirect call before the arguments, and AIR on top of them.
        let (fixed, rest) = function.args(user).split_at(function.nodes[user].op.info().takes.len());
        for &arg in rest.iter().chain(fixed) {
            self.uses[arg].deepest.get_or_insert(self.wanted.len() as u32);
            self.wanted.push(arg);
        }
        while self.wanted.last().is_some_and(|&top| self.uses[top].waiting != 1) {
            self.fetch_down_to(self.wanted.len() - 1);
        }
    }

    fn fetch_down_to(&mut self, depth: usize) {
        for (place, &value) in self.wanted.iter().enumerate().skip(depth).rev() {
            let uses = &mut self.uses[value];
            uses.waiting = uses.waiting.saturating_sub(1);
            uses.deepest.take_if(|deepest| *deepest as usize == place);
            self.steps.push(Step::Get(value));
        }
        self.wanted.truncate(depth);
    }

    /// Schedules what follows an operation. Its first results stay on the stack as far as they are wanted there
    /// in that order, and whatever is wanted above them is fetched afterwards.
    fn deliver(&mut self, results: &[Value]) {
        let places = results.iter().filter_map(|&result| self.uses[result].deepest);
        let base = places.min().map_or(self.wanted.len(), |place| place as usize);
        let (mut kept, mut shared) = (0, None);
        for (&result, &wanted) in results.iter().zip(&self.wanted[base..]) {
            // Only the top one can also be copied to a local.
            if result != wanted || shared.is_some() {
                break;
            }
            (kept, shared) = (kept + 1, (self.uses[result].all > 1).then_some(result));
        }
        self.fetch_down_to(base + kept);
        self.wanted.truncate(base);
        self.steps.extend(shared.map(Step::Tee));
        for &result in &results[kept..] {
            self.steps.push(if self.is_used(result) { Step::Set(result) } else { Step::Drop });
        }
    }
}

/// All that the block's operations take from the stack.
fn operands(function: &Function, block: BlockId) -> impl Iterator<Item = Value> {
    let users = function.operations(block).filter(|&user| function.nodes[user].op != SsaOp::Result);
    users.flat_map(|user| function.args(user)).copied()
}
