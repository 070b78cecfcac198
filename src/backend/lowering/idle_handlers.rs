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
    let is_idle = |pair: &[Inst]| {
        pair[1].opcode == Opcode::Catch && pair[0].callee().is_some_and(|callee| !may_throw[callee])
    };
    let places = original.module.bodies.entries().flat_map(|(function, body)| {
        body.code.windows(2).enumerate().filter(|it| is_idle(it.1)).map(move |(call, _)| (function, call + 1))
    });
    let places = Vec::from_iter(places);
    if places.is_empty() {
        return Ok(original);
    }
    let mut module = original.into_module();
    for (function, place) in places {
        module.bodies[function].code[place] = Opcode::Nop.into();
    }
    verified(module)
}

/// A `rethrow` alone starts no exception: its operand is null, or was caught from a callee that throws.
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
        body.code.iter().filter_map(|inst| inst.callee()).for_each(|callee| callers[callee].push(caller));
    }
    let mut work = Vec::from_iter(may_throw.entries().filter(|it| *it.1).map(|it| it.0));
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
