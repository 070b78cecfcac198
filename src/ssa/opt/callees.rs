//! Chooses the functions that may be inlined, and optimizes them: each after those that it calls, so that it is judged
//! with its own calls inlined.

use rustc_hash::FxHashMap;

use super::{Env, Optimizer, Scope};
use crate::air::{BlockId, Declarations, FunctionId, Verified};
use crate::base::{Flow, IdVec};
use crate::catalog::{Intrinsic, SsaOp};
use crate::ssa::{FromAir, Function, Module, Node};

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
    /// Whether it calls anything, and so may throw.
    pub may_throw: bool,
}

/// The optimized bodies of a module's functions that are worth inlining.
#[derive(Default)]
pub(crate) struct Inlinable(FxHashMap<FunctionId, Callee>);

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
        Inlinable::among(small, &module.decls, scope, |id| {
            let mut function = Function::default();
            converter.convert(air, id, &mut function);
            function
        })
    }

    pub fn of_ssa(module: &Module, scope: &Scope) -> Inlinable {
        let calls = module.functions.iter().flat_map(|function| function.nodes.iter()).filter_map(callee_of);
        let small = calls.filter(|&id| module.functions[id].nodes.len() <= MOST_INSTRUCTIONS);
        Inlinable::among(small, &module.decls, scope, |id| module.functions[id].clone())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What a node calls, if that is one of them.
    pub(super) fn called_by(&self, node: &Node) -> Option<&Callee> {
        self.0.get(&callee_of(node)?)
    }

    /// Walks the calls among the candidates depth first. In a cycle, one is judged without the others.
    fn among(
        candidates: impl Iterator<Item = FunctionId>,
        decls: &Declarations,
        scope: &Scope,
        mut body_of: impl FnMut(FunctionId) -> Function,
    ) -> Inlinable {
        let mut is_waiting: IdVec<FunctionId, bool> = decls.functions.iter().map(|_| false).collect();
        candidates.for_each(|id| is_waiting[id] = !decls.is_import(id) && !decls.signature_of(id).variadic);
        let (mut optimizer, mut flow, mut chosen) =
            (Optimizer::default(), Flow::default(), Inlinable::default());
        let mut path: Vec<(FunctionId, Function)> = Vec::new();
        for root in decls.functions.ids() {
            let mut next = Some(root).filter(|&root| is_waiting[root]);
            loop {
                if let Some(id) = next {
                    is_waiting[id] = false;
                    path.push((id, body_of(id)));
                } else if let Some((id, mut function)) = path.pop() {
                    optimizer.optimize(
                        &mut function,
                        &mut flow,
                        &Env { scope, inlinable: &chosen, function: id },
                    );
                    chosen.0.extend(Callee::new(function, &flow, decls).map(|callee| (id, callee)));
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
        let (mut size, mut may_throw) = (function.cases.items.len(), false);
        for &block in &flow.order {
            size += function.blocks[block].edges.len().saturating_sub(1);
            for node in function.operations(block).map(|value| &function.nodes[value]) {
                if matches!(node.op, SsaOp::TailCall | SsaOp::TailCallIndirect)
                    || node.intrinsic == Intrinsic::STACK_ALLOC
                {
                    return None;
                }
                let is_call = node.callee_signature(decls).is_some();
                may_throw |= is_call || node.op == SsaOp::Rethrow;
                size += if is_call {
                    call_size(node.args.len())
                } else {
                    usize::from(node.op.info().edges.is_none())
                };
            }
        }
        let is_fit = size <= MOST_SIZE && function.slots.is_empty() && function.locals.is_empty();
        is_fit.then(|| Callee { function, order: flow.order.clone(), size, may_throw })
    }
}
