//! Replaces calls of small leaf functions by their bodies.
//!
//! The caller's block is split at the call, whose results become the parameters of the second half; later passes
//! remove the seams. Nodes keep their positions, so a trap still points into the callee.

use rustc_hash::FxHashMap;

use super::{Env, Optimizer, Scope};
use crate::air::{BlockId, Declarations, FunctionId, Imm, Verified};
use crate::base::{Flow, IdVec, List};
use crate::catalog::{Constant, Intrinsic, SsaOp, Type};
use crate::ssa::{Block, Edge, FromAir, Function, Module, Node, Value};

/// Longer AIR bodies, and SSA with more nodes, are not even looked at.
const MOST_INSTRUCTIONS: usize = 48;
/// The most operations, branches and cases in an optimized body: about the size of the call that it replaces.
const MOST_OPERATIONS: usize = 6;

struct Callee {
    function: Function,
    /// Its reachable blocks, in flow order.
    order: Vec<BlockId>,
}

/// The optimized bodies of a module's functions that are worth inlining.
#[derive(Default)]
pub(crate) struct Inlinable(FxHashMap<FunctionId, Callee>);

impl Inlinable {
    pub fn of_air(air: &Verified, scope: &Scope) -> Inlinable {
        let (decls, mut converter) = (&*air.module.decls, FromAir::default());
        let is_small = |&id: &FunctionId| air.module.code(id).len() <= MOST_INSTRUCTIONS;
        let bodies = Inlinable::callable(decls).filter(is_small).map(|id| {
            let mut function = Function::default();
            converter.convert(air, id, &mut function);
            (id, function)
        });
        Inlinable::among(bodies, decls, scope)
    }

    pub fn of_ssa(module: &Module, scope: &Scope) -> Inlinable {
        let small = Inlinable::callable(&module.decls)
            .filter(|&id| module.functions[id].nodes.len() <= MOST_INSTRUCTIONS);
        Inlinable::among(small.map(|id| (id, module.functions[id].clone())), &module.decls, scope)
    }

    fn callable(decls: &Declarations) -> impl Iterator<Item = FunctionId> {
        decls
            .functions
            .ids()
            .filter(|&id| !decls.is_import(id) && decls.main != Some(id) && !decls.signature_of(id).variadic)
    }

    fn among(
        bodies: impl Iterator<Item = (FunctionId, Function)>,
        decls: &Declarations,
        scope: &Scope,
    ) -> Inlinable {
        let (mut optimizer, mut flow, mut chosen) =
            (Optimizer::default(), Flow::default(), Inlinable::default());
        let env = Env { scope, inlinable: &Inlinable::default() };
        for (id, mut function) in bodies {
            if !(function.slots.is_empty() && function.locals.is_empty())
                || function.nodes.iter().any(|node| needs_frame(node, decls))
            {
                continue;
            }
            optimizer.optimize(&mut function, &mut flow, &env);
            let size = |block: &Block| block.body.len() + block.edges.len().saturating_sub(1);
            let operations: usize = flow.order.iter().map(|&block| size(&function.blocks[block])).sum();
            if operations + function.cases.items.len() <= MOST_OPERATIONS {
                chosen.0.insert(id, Callee { function, order: flow.order.clone() });
            }
        }
        chosen
    }
}

/// Whether an operation calls, or does something else that depends on the function that it is in.
fn needs_frame(node: &Node, decls: &Declarations) -> bool {
    node.callee_signature(decls).is_some()
        || node.op == SsaOp::Rethrow
        || node.intrinsic == Intrinsic::STACK_ALLOC
}

/// What the callee's values and blocks are in the caller.
#[derive(Default)]
pub(super) struct Inline {
    values: IdVec<Value, Value>,
    blocks: IdVec<BlockId, BlockId>,
}

impl Inline {
    pub fn run(&mut self, function: &mut Function, inlinable: &Inlinable) -> bool {
        let callee_of = |node: &Node| {
            Some(node)
                .filter(|node| matches!(node.op, SsaOp::Call | SsaOp::TryCall))
                .and_then(|call| inlinable.0.get(&call.imm.callee().function))
        };
        if inlinable.0.is_empty() || function.nodes.iter().all(|node| callee_of(node).is_none()) {
            return false;
        }
        let block_count = function.blocks.len();
        for original in function.blocks.ids() {
            let (mut block, whole) = (original, function.blocks[original]);
            for place in whole.body.range() {
                let value = function.code.items[place];
                let node = &mut function.nodes[value];
                node.block = block;
                if let Some(callee) = callee_of(node) {
                    let rest = split(function, block, place);
                    self.copy(function, callee, value, block, rest);
                    block = rest;
                }
            }
            if block != original {
                function.nodes[whole.terminator].block = block;
            }
        }
        function.blocks.len() > block_count
    }

    /// Copies the callee to between `before` and `after`.
    fn copy(
        &mut self,
        function: &mut Function,
        callee: &Callee,
        call: Value,
        before: BlockId,
        after: BlockId,
    ) {
        let (from, call_node) = (&callee.function, function.nodes[call]);
        self.values.reset(from.nodes.len(), Value::NONE);
        self.blocks.reset(from.blocks.len(), after);
        callee.order.iter().for_each(|&block| self.blocks[block] = function.blocks.add(Block::default()));
        let entry = Edge { target: self.blocks[BlockId::ENTRY], args: call_node.args };
        let terminator =
            function.nodes.add(Node { pos: call_node.pos, ..Node::new(SsaOp::Jump, None, before) });
        function.blocks[before] =
            Block { terminator, edges: function.edges.add([entry]), ..function.blocks[before] };
        for place in function.blocks[after].params.range() {
            let result = &mut function.nodes[function.values.items[place]];
            *result = Node::new(SsaOp::Param, result.ty, after);
        }
        for &original in &callee.order {
            let (Block { params, body, terminator, edges }, block) =
                (from.blocks[original], self.blocks[original]);
            let params = from.values[params].iter().map(|&param| {
                self.values[param] = function.nodes.add(Node { block, ..from.nodes[param] });
                self.values[param]
            });
            let (params, start) = (function.values.add(params), function.code.items.len());
            for &value in &from.code[body] {
                let args = self.list(function, from, from.nodes[value].args);
                self.values[value] = function.nodes.add(Node { block, args, ..from.nodes[value] });
                function.code.items.push(self.values[value]);
            }
            let (mut last, first_edge) =
                (Node { block, ..from.nodes[terminator] }, function.edges.items.len());
            last.args = self.list(function, from, last.args);
            if last.op == SsaOp::Return {
                if call_node.catches() {
                    let nothing_thrown = function.constant(Constant::zero(Type::Exn));
                    function.values.items.push(nothing_thrown);
                    last.args = function.values.since(last.args.range().start);
                }
                function.edges.items.push(Edge { target: after, args: last.args });
                last = Node::new(SsaOp::Jump, None, block);
            } else if last.op == SsaOp::Switch {
                let cases = function.cases.add(from.cases[last.cases()].iter().copied());
                last.imm = Imm::pair(cases.range().start as u32, cases.len() as u32);
            }
            for edge in &from.edges[edges] {
                let args = self.list(function, from, edge.args);
                function.edges.items.push(Edge { target: self.blocks[edge.target], args });
            }
            let (body, edges) = (function.code.since(start), function.edges.since(first_edge));
            function.blocks[block] = Block { params, body, terminator: function.nodes.add(last), edges };
        }
    }

    fn list(&self, function: &mut Function, from: &Function, list: List<Value>) -> List<Value> {
        let start = function.values.items.len();
        for &value in &from.values[list] {
            let constant = from.constant_of(value).map(|constant| function.constant(constant));
            function.values.items.push(constant.unwrap_or(self.values[value]));
        }
        function.values.since(start)
    }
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
