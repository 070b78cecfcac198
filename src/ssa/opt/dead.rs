//! Removes block parameters that always receive the same value, then whatever nothing observable depends on.
//!
//! Requires the order and the links. Leaves every edge where it was, and nothing unused.
//!
//! Marking starts at effects, traps and terminators, and passes from a parameter to its arguments, so dead cycles
//! go too. It runs backward, and needs a worklist only for what it has passed: the arguments of back edges.
//! An operation and its `result`s stay or go together.

use super::links::Links;
use crate::air::BlockId;
use crate::base::{Flow, IdVec};
use crate::catalog::SsaOp;
use crate::ssa::{Function, Node, Value};

/// How often redundant parameters are searched for. One sweep finds those of any nest of loops. Another is needed only
/// where that makes a parameter within the loop redundant too. The limit keeps contrived input linear.
const MOST_SWEEPS: usize = 8;

#[derive(Clone, Copy)]
struct Fact {
    /// The value that a redundant parameter stands for, or `Value::NONE`.
    same_as: Value,
    /// A parameter's place in its block's list.
    index: u32,
    is_live: bool,
}

#[derive(Default)]
pub(super) struct Dead {
    facts: IdVec<Value, Fact>,
    work: Vec<Value>,
    /// The reachable blocks with parameters; a loop's header follows its body.
    joins: Vec<BlockId>,
    /// The blocks with a node that was unused when marking passed it.
    doubtful: Vec<BlockId>,
    /// Whether every operand stands for itself, and is defined earlier in the order.
    is_orderly: bool,
}

impl Dead {
    pub fn run(&mut self, function: &mut Function, flow: &Flow, links: &Links) {
        self.facts.reset(function.nodes.len(), Fact { same_as: Value::NONE, index: 0, is_live: false });
        self.find_joins(function, flow, links);
        let sweeps = (0..MOST_SWEEPS).take_while(|_| self.find_redundant(function, links)).count();
        // Where a loop has several entries, pruning one may leave a definition after its uses.
        self.is_orderly = sweeps == 0 && flow.loops.iter().all(|found| !found.irreducible);
        self.doubtful.clear();
        for &block in flow.order.iter().rev().filter(|&&block| links.is_reached(block)) {
            self.mark_block(function, block, flow, links);
        }
        for &block in &self.doubtful {
            let Function { code, blocks, nodes, values, .. } = function;
            let has_live_source =
                |node: &Node| node.op == SsaOp::Result && self.facts[values[node.args][0]].is_live;
            code.retain(&mut blocks[block].body, |_, value| {
                self.facts[value].is_live || has_live_source(&nodes[value])
            });
        }
        for &block in &self.joins {
            self.remove_params(function, block, links);
        }
    }

    fn find_joins(&mut self, function: &Function, flow: &Flow, links: &Links) {
        self.joins.clear();
        for (position, &block) in (0..).zip(&flow.order).skip(1) {
            let mut add = |block| {
                let params = function.params(block);
                if !params.is_empty() && links.is_reached(block) {
                    self.joins.push(block);
                    (0..).zip(params).for_each(|(index, &param)| self.facts[param].index = index);
                }
            };
            if flow.headed_by(block).is_none() {
                add(block);
            }
            let around = std::iter::successors(flow.loop_of(block), |it| flow.loops.get(it.parent? as usize));
            around.take_while(|found| found.end == position + 1).for_each(|found| add(found.header));
        }
    }

    /// What a value stands for. Each step halves the chain, for the next call.
    #[inline]
    fn resolve(facts: &mut IdVec<Value, Fact>, mut value: Value) -> Value {
        while let next = facts[value].same_as
            && next != Value::NONE
        {
            if facts[next].same_as != Value::NONE {
                facts[value].same_as = facts[next].same_as;
            }
            value = facts[value].same_as;
        }
        value
    }

    /// Returns whether it found any.
    fn find_redundant(&mut self, function: &Function, links: &Links) -> bool {
        let mut is_found = false;
        for &block in &self.joins {
            for (index, &param) in function.params(block).iter().enumerate() {
                if self.facts[param].same_as != Value::NONE {
                    continue;
                }
                let args = links.incoming(block).map(|edge| function.edge_args(edge)[index]);
                let mut args =
                    args.map(|arg| Dead::resolve(&mut self.facts, arg)).filter(|&arg| arg != param);
                if let Some(first) = args.next()
                    && args.all(|other| other == first)
                {
                    (self.facts[param].same_as, is_found) = (first, true);
                }
            }
        }
        is_found
    }

    fn mark_block(&mut self, function: &mut Function, id: BlockId, flow: &Flow, links: &Links) {
        let (block, mut is_doubtful) = (function.blocks[id], false);
        self.mark_ahead(&mut function.values[function.nodes[block.terminator].args]);
        for &value in function.code[block.body].iter().rev() {
            let node = &function.nodes[value];
            if self.facts[value].is_live | node.effects.is_observable() {
                self.facts[value].is_live = true;
                self.mark_ahead(&mut function.values[node.args]);
            } else {
                is_doubtful = true;
            }
        }
        if is_doubtful {
            self.doubtful.push(id);
        }
        if !block.params.is_empty() {
            let is_header = flow.headed_by(id).is_some();
            for edge in links.incoming(id) {
                for (param, arg) in block.params.range().zip(function.edges.items[edge].args.range()) {
                    let values = &mut function.values.items;
                    match self.facts[values[param]].is_live {
                        true if is_header => self.mark(&mut values[arg]),
                        true => self.mark_ahead(&mut values[arg..=arg]),
                        false => {}
                    }
                }
            }
        }
        self.mark_pending(function, links);
    }

    /// Marks all that the values on the worklist depend on.
    #[inline]
    fn mark_pending(&mut self, function: &mut Function, links: &Links) {
        while let Some(value) = self.work.pop() {
            let node = &function.nodes[value];
            if node.op == SsaOp::Param {
                let index = self.facts[value].index as usize;
                for edge in links.incoming(node.block) {
                    self.mark(&mut function.values[function.edges.items[edge].args][index]);
                }
            } else {
                function.values[node.args].iter_mut().for_each(|operand| self.mark(operand));
            }
        }
    }

    /// Marks operands whose definitions the walk has yet to pass, if all is orderly.
    #[inline]
    fn mark_ahead(&mut self, operands: &mut [Value]) {
        if self.is_orderly {
            operands.iter().for_each(|&operand| self.facts[operand].is_live = true);
        } else {
            operands.iter_mut().for_each(|operand| self.mark(operand));
        }
    }

    #[inline]
    fn mark(&mut self, operand: &mut Value) {
        *operand = Dead::resolve(&mut self.facts, *operand);
        if !std::mem::replace(&mut self.facts[*operand].is_live, true) {
            self.work.push(*operand);
        }
    }

    fn remove_params(&self, function: &mut Function, block: BlockId, links: &Links) {
        let params = function.blocks[block].params;
        if function.values[params].iter().all(|&param| self.facts[param].is_live) {
            return;
        }
        let Function { values, edges, blocks, .. } = function;
        for edge in links.incoming(block) {
            let (args, mut kept) = (&mut edges.items[edge].args, 0);
            for index in 0..params.len() {
                if self.facts[values[params][index]].is_live {
                    values[*args][kept] = values[*args][index];
                    kept += 1;
                }
            }
            args.truncate(kept);
        }
        values.retain(&mut blocks[block].params, |_, param| self.facts[param].is_live);
    }
}
