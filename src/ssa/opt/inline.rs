//! Replaces calls of small functions by their bodies, more readily in loops and in recursion.
//!
//! Requires no analysis, only the callees that [`Inlinable`](super::Inlinable) has prepared. Leaves jumps and parameters
//! for later passes to remove: the caller's block is split at the call, whose results become the parameters of the second
//! half. Nodes keep their positions, so a trap still points into the callee.

use super::Env;
use super::callees::{Callee, call_size};
use crate::air::{BlockId, Symbol};
use crate::base::{Flow, IdVec, List};
use crate::catalog::SsaOp;
use crate::ssa::{Block, Edge, Function, Node, Value};

/// By how much a callee may be larger than its call, outside loops. Each constant argument adds to that.
const SPARE_SIZE: usize = 4;
const SIZE_PER_CONSTANT: usize = 3;
/// So does the address of a slot, which may then need no memory at all.
const SIZE_PER_SLOT: usize = 24;
/// A function may grow by its own number of nodes, and by this.
const LEAST_GROWTH: usize = 100;

/// What the callee's values and blocks are in the caller.
#[derive(Default)]
pub(super) struct Inline {
    values: IdVec<Value, Value>,
    blocks: IdVec<BlockId, BlockId>,
    /// That of the caller before any change, once a choice depends on it.
    flow: Flow,
}

impl Inline {
    /// Returns whether it inlined any call.
    pub fn run(&mut self, function: &mut Function, env: &Env) -> bool {
        let inlinable = env.inlinable;
        let callee_of = |node: &Node| inlinable.called_by(node);
        let mut calls = function.nodes.iter().filter_map(|node| Some((node, callee_of(node)?))).peekable();
        if inlinable.is_empty() || calls.peek().is_none() {
            return false;
        }
        let needs_loops = calls.any(|(call, callee)| !pays_anywhere(function, call, callee));
        if needs_loops {
            function.analyze(&mut self.flow);
        }
        let (block_count, mut room) = (function.blocks.len(), function.nodes.len() + LEAST_GROWTH);
        for original in function.blocks.ids() {
            let (mut block, whole) = (original, function.blocks[original]);
            for place in whole.body.range() {
                let value = function.code.items[place];
                let node = &mut function.nodes[value];
                node.block = block;
                let Some(callee) = callee_of(node) else { continue };
                let call = &function.nodes[value];
                let is_hot = call.imm.callee().function == env.function
                    || needs_loops && self.flow.loop_index(original).is_some();
                let growth = callee.whole_size.saturating_sub(call_size(call.args.len()));
                if growth <= room && (is_hot || pays_anywhere(function, call, callee)) {
                    room -= growth;
                    let rest = split(function, block, place);
                    self.copy(function, callee, value, rest);
                    block = rest;
                }
            }
            if block != original {
                function.nodes[whole.terminator].block = block;
            }
        }
        function.blocks.len() > block_count
    }

    /// Copies the callee to between the block that had the call and `after`.
    fn copy(&mut self, function: &mut Function, callee: &Callee, call: Value, after: BlockId) {
        let (from, call) = (&callee.function, function.nodes[call]);
        self.values.reset(from.nodes.len(), Value::NONE);
        self.blocks.reset(from.blocks.len(), after);
        callee.order.iter().for_each(|&block| self.blocks[block] = function.add_block());
        for (&param, &argument) in from.params(BlockId::ENTRY).iter().zip(&function.values[call.args]) {
            self.values[param] = argument;
        }
        let jump = function.end(call.block, SsaOp::Jump, &[], &[(self.blocks[BlockId::ENTRY], &[])]);
        function.nodes[jump].pos = call.pos;
        for place in function.blocks[after].params.range() {
            let result = &mut function.nodes[function.values.items[place]];
            *result = Node::new(SsaOp::Param, result.ty, after);
        }
        for &original in &callee.order {
            self.copy_block(function, from, original, after);
        }
    }

    /// A `return` becomes a jump to `after`.
    fn copy_block(&mut self, function: &mut Function, from: &Function, original: BlockId, after: BlockId) {
        let Block { params, body, terminator, edges } = from.blocks[original];
        let block = self.blocks[original];
        let params = from.values[params].iter().filter(|_| original != BlockId::ENTRY).map(|&param| {
            self.values[param] = function.nodes.add(Node { block, ..from.nodes[param] });
            self.values[param]
        });
        let (params, start) = (function.values.add(params), function.code.items.len());
        for &value in &from.code[body] {
            let args = self.list(function, from, from.nodes[value].args);
            self.values[value] = function.nodes.add(Node { block, args, ..from.nodes[value] });
            function.code.items.push(self.values[value]);
        }
        let (mut last, first_edge) = (Node { block, ..from.nodes[terminator] }, function.edges.items.len());
        last.args = self.list(function, from, last.args);
        if last.op == SsaOp::Return {
            function.edges.items.push(Edge { target: after, args: last.args });
            last = Node::new(SsaOp::Jump, None, block);
        } else if last.op == SsaOp::Switch {
            last.imm = function.add_cases(from.cases[last.cases()].iter().copied());
        }
        for edge in &from.edges[edges] {
            let args = self.list(function, from, edge.args);
            function.edges.items.push(Edge { target: self.blocks[edge.target], args });
        }
        let (body, edges) = (function.code.since(start), function.edges.since(first_edge));
        function.blocks[block] = Block { params, body, terminator: function.nodes.add(last), edges };
    }

    /// Copies operands of the callee.
    fn list(&self, function: &mut Function, from: &Function, list: List<Value>) -> List<Value> {
        let start = function.values.items.len();
        for &value in &from.values[list] {
            let constant = from.constant_of(value).map(|constant| function.constant(constant));
            function.values.items.push(constant.unwrap_or(self.values[value]));
        }
        function.values.since(start)
    }
}

/// Whether a call is worth inlining even outside loops.
fn pays_anywhere(function: &Function, call: &Node, callee: &Callee) -> bool {
    let allowance = |&argument: &Value| match function.nodes[argument] {
        Node { op: SsaOp::Const, .. } => SIZE_PER_CONSTANT,
        Node { op: SsaOp::Addr, imm, .. } if matches!(imm.symbol(), Symbol::Slot(_)) => SIZE_PER_SLOT,
        _ => 0,
    };
    let allowances: usize = function.values[call.args].iter().map(allowance).sum();
    callee.size <= call_size(call.args.len()) + SPARE_SIZE + allowances
}

/// Ends `block` before the call at `place` in the code. Returns the rest, whose parameters are the call's results.
fn split(function: &mut Function, block: BlockId, place: usize) -> BlockId {
    let Function { nodes, blocks, values, code, .. } = function;
    let (whole, call) = (blocks[block].body.range(), code.items[place]);
    let further =
        code.items[place + 1..whole.end].iter().take_while(|&&it| nodes[it].op == SsaOp::Result).count();
    let (start, results) = (place + 1 + further, if nodes[call].ty.is_some() { 1 + further } else { 0 });
    let params = values.add(code.items[place..place + results].iter().copied());
    blocks[block].body.truncate(place - whole.start);
    blocks.add(Block { params, body: List::new(start as u32, (whole.end - start) as u32), ..blocks[block] })
}
