//! Chooses the functions that may be inlined, and optimizes them: each after those that it calls, so that it is judged
//! with its own calls inlined.

use rustc_hash::FxHashMap;

use super::catching::give_exceptions;
use super::{Env, Optimizer, Scope};
use crate::air::{BlockId, Declarations, FunctionId, Verified};
use crate::base::{Flow, IdVec};
use crate::catalog::{Intrinsic, Opcode, SsaOp, Type};
use crate::ssa::{Edge, FromAir, Function, Module, Node};

/// Longer AIR bodies, and SSA with more nodes, are not even looked at.
const MOST_INSTRUCTIONS: usize = 160;
/// The largest [`Callee::size`] that is worth keeping.
const MOST_SIZE: usize = 48;
/// What a call counts for, besides its arguments.
const CALL_SIZE: usize = 4;

pub(super) struct Callee {
    pub function: Function,
    /// Its reachable blocks, in flow order.
    pub order: Vec<BlockId>,
    /// About the number of its machine instructions.
    pub size: usize,
    /// The same with its handlers, by which a caller grows.
    pub whole_size: usize,
}

/// The optimized bodies of a module's functions that are worth inlining.
#[derive(Default)]
pub(crate) struct Inlinable {
    plain: FxHashMap<FunctionId, Box<Callee>>,
    /// The same for a `try_call`, with the exception as one more result.
    catching: FxHashMap<FunctionId, Box<Callee>>,
}

fn callee_of(node: &Node) -> Option<FunctionId> {
    matches!(node.op, SsaOp::Call | SsaOp::TryCall).then(|| node.imm.callee().function)
}

/// What a call with so many arguments takes, in the units of [`Callee::size`].
pub(super) fn call_size(arguments: usize) -> usize {
    CALL_SIZE + arguments
}

impl Inlinable {
    pub fn of_air(air: &Verified, scope: &Scope) -> Inlinable {
        let (module, mut converter) = (&air.module, FromAir::default());
        let calls = module.bodies.iter().flat_map(|body| &body.code).filter_map(|inst| inst.callee());
        let small = calls.filter(|&id| module.code(id).len() <= MOST_INSTRUCTIONS);
        Inlinable::among(small, &module.decls, scope, air.used().has_opcode(Opcode::Catch), |id| {
            let mut function = Function::default();
            converter.convert(air, id, &mut function);
            function
        })
    }

    pub fn of_ssa(module: &Module, scope: &Scope) -> Inlinable {
        let nodes = || module.functions.iter().flat_map(|function| function.nodes.iter());
        let calls = nodes().filter_map(callee_of);
        let small = calls.filter(|&id| module.functions[id].nodes.len() <= MOST_INSTRUCTIONS);
        Inlinable::among(small, &module.decls, scope, nodes().any(Node::catches), |id| {
            module.functions[id].clone()
        })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.plain.is_empty()
    }

    /// What a node calls, if that is one of them.
    pub(super) fn called_by(&self, node: &Node) -> Option<&Callee> {
        let bodies = if node.catches() { &self.catching } else { &self.plain };
        bodies.get(&callee_of(node)?).map(Box::as_ref)
    }

    /// Walks the calls among the candidates depth first. In a cycle, one is judged without the others.
    fn among(
        candidates: impl Iterator<Item = FunctionId>,
        decls: &Declarations,
        scope: &Scope,
        has_handlers: bool,
        mut body_of: impl FnMut(FunctionId) -> Function,
    ) -> Inlinable {
        let mut is_waiting: IdVec<FunctionId, bool> = decls.functions.iter().map(|_| false).collect();
        candidates.for_each(|id| is_waiting[id] = !decls.is_import(id) && !decls.signature_of(id).variadic);
        let mut optimizer = Optimizer::default();
        let mut flow = Flow::default();
        let mut chosen = Inlinable::default();
        let may_catch = has_handlers
            && [Intrinsic::EXN_IS_NULL, Intrinsic::EXN_NOT_NULL].iter().all(|&it| scope.allowed.has(it));
        let mut path: Vec<(FunctionId, Function)> = Vec::new();
        for root in decls.functions.ids() {
            let mut next = Some(root).filter(|&root| is_waiting[root]);
            loop {
                if let Some(id) = next {
                    is_waiting[id] = false;
                    path.push((id, body_of(id)));
                } else if let Some((id, mut function)) = path.pop() {
                    let env = Env { scope, inlinable: &chosen, function: id, machine: None };
                    optimizer.optimize(&mut function, &mut flow, &env);
                    if let Some(callee) = Callee::new(function, &flow, decls) {
                        if may_catch {
                            let catching = callee.catching(&decls.signature_of(id).results, &mut flow);
                            chosen.catching.insert(id, Box::new(catching));
                        }
                        chosen.plain.insert(id, Box::new(callee));
                    }
                }
                let Some((_, caller)) = path.last() else { break };
                next = caller.nodes.iter().filter_map(callee_of).find(|&callee| is_waiting[callee]);
            }
        }
        chosen
    }
}

impl Callee {
    /// None if it is too large, or depends on a frame of its own.
    fn new(function: Function, flow: &Flow, decls: &Declarations) -> Option<Callee> {
        // Handlers do not count, so that a function is inlined as readily with them as without.
        let usual =
            without_handlers(&function, flow).into_iter().map(|block| block_size(&function, block, decls));
        let size = function.cases.items.len() + usual.sum::<usize>();
        let blocks = flow.order.iter().map(|&block| &function.blocks[block]);
        let whole_size = size.max(blocks.map(|it| it.body.len() + it.edges.len().saturating_sub(1)).sum());

        let uses_frame = |node: &Node| {
            matches!(node.op, SsaOp::TailCall | SsaOp::TailCallIndirect)
                || node.intrinsic == Intrinsic::STACK_ALLOC
        };
        let needs_frame = !function.slots.is_empty()
            || !function.locals.is_empty()
            || flow
                .order
                .iter()
                .flat_map(|&block| function.operations(block))
                .any(|it| uses_frame(&function.nodes[it]));
        let is_fit = size <= MOST_SIZE && whole_size <= MOST_INSTRUCTIONS && !needs_frame;
        is_fit.then(|| Callee { function, order: flow.order.clone(), size, whole_size })
    }

    fn catching(&self, results: &[Type], flow: &mut Flow) -> Callee {
        let mut function = self.function.clone();
        give_exceptions(&mut function, &self.order, results);
        function.analyze(flow);
        Callee { function, order: flow.order.clone(), ..*self }
    }
}

/// About the number of instructions that a block runs while nothing is thrown.
fn block_size(function: &Function, block: BlockId, decls: &Declarations) -> usize {
    let operation_size = |node: &Node| {
        if node.callee_signature(decls).is_some() {
            return call_size(node.args.len());
        }
        let is_for_catching = node.ty == Some(Type::Exn) || node.intrinsic == Intrinsic::EXN_IS_NULL;
        usize::from(node.op.info().edges.is_none() && !is_for_catching)
    };
    let operations: usize =
        function.operations(block).map(|value| operation_size(&function.nodes[value])).sum();
    operations + usual_edges(function, block).len().saturating_sub(1)
}

/// The edges of a block, but for one that leads to a handler.
fn usual_edges(function: &Function, block: BlockId) -> &[Edge] {
    let edges = function.edges_from(block);
    if function.tested_exception(block).is_some() { &edges[..1] } else { edges }
}

/// The blocks that can run while nothing is thrown.
fn without_handlers(function: &Function, flow: &Flow) -> Vec<BlockId> {
    let mut is_reached: IdVec<BlockId, bool> =
        function.blocks.ids().map(|block| block == BlockId::ENTRY).collect();
    for &block in &flow.order {
        if is_reached[block] && !function.operations(block).any(|it| function.nodes[it].op == SsaOp::ExnNew) {
            let onward = usual_edges(function, block).iter().map(|edge| edge.target);
            onward
                .filter(|&next| flow.position(next) > flow.position(block))
                .for_each(|next| is_reached[next] = true);
        }
    }
    flow.order.iter().copied().filter(|&block| is_reached[block]).collect()
}
