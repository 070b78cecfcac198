//! Removes each `catch` whose call cannot throw, so that it stands in the way of no optimization.

use super::exceptions::escape;
use super::verified;
use crate::air::{FunctionId, Inst, Verified};
use crate::base::IdVec;
use crate::catalog::Opcode;
use crate::diag::Diagnostic;

pub(in crate::backend) fn drop_idle_handlers(original: Verified) -> Result<Verified, Diagnostic> {
    if !original.used().has_opcode(Opcode::Catch) {
        return Ok(original);
    }
    let may_throw = find_throwers(&original);
    let mut idle = Vec::new();
    for (function, body) in original.module.bodies.entries() {
        for (index, [call, next]) in body.code.array_windows().enumerate() {
            if next.opcode == Opcode::Catch && call.callee().is_some_and(|callee| !may_throw[callee]) {
                idle.push((function, index + 1));
            }
        }
    }
    if idle.is_empty() {
        return Ok(original);
    }
    let mut module = original.into_module();
    for (function, index) in idle {
        module.bodies[function].code[index] = Opcode::Nop.into();
    }
    verified(module)
}

/// Whether each function may throw. A `rethrow` starts no exception unless one can be passed in: its operand is null, or
/// was caught from a callee that throws.
fn find_throwers(original: &Verified) -> IdVec<FunctionId, bool> {
    let (module, is_given_exceptions) = (&original.module, escape(&original.module).is_some());
    let starts = |inst: &Inst| match inst.opcode {
        Opcode::ExnNew | Opcode::CallIndirect | Opcode::TailCallIndirect => true,
        Opcode::Rethrow => is_given_exceptions,
        _ => false,
    };
    let is_source = |function| module.decls.is_import(function) || module.code(function).iter().any(starts);
    let mut may_throw: IdVec<FunctionId, bool> = module.decls.functions.ids().map(is_source).collect();
    let mut callers: IdVec<FunctionId, Vec<FunctionId>> = may_throw.iter().map(|_| Vec::new()).collect();
    for (caller, body) in module.bodies.entries() {
        for callee in body.code.iter().filter_map(Inst::callee) {
            callers[callee].push(caller);
        }
    }
    let mut work = Vec::from_iter(may_throw.ids().filter(|&function| may_throw[function]));
    while let Some(thrower) = work.pop() {
        for &caller in &callers[thrower] {
            if !may_throw[caller] {
                may_throw[caller] = true;
                work.push(caller);
            }
        }
    }
    may_throw
}
