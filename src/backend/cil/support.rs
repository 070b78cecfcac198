//! What the backend takes: the operations and types that have rows, and what it refuses besides.

use super::NAME;
use super::il::{Held, INTRINSICS, OPCODES, TYPES};
use crate::air::{FunctionId, Module};
use crate::catalog::{Capabilities, Opcode, Type};
use crate::diag::{Code, Diagnostic, Pos};

pub fn capabilities() -> Capabilities {
    let mut set = Capabilities::default();
    for &opcode in Opcode::ALL {
        // The verifier replaces an expansion by its steps, which are judged in turn.
        set.set_opcode(opcode, !opcode.is_primitive() || OPCODES.iter().any(|row| row.0 == opcode));
    }
    for &(intrinsic, _) in INTRINSICS {
        set.set(intrinsic, intrinsic.info().missing_feature.is_none());
    }
    for held in TYPES {
        set.set_type(held.air, true);
    }
    set
}

pub fn holds(ty: Type) -> bool {
    Held::find(ty).is_some()
}

pub fn refusal(what: &str, pos: Pos) -> Diagnostic {
    Diagnostic::new(Code::Unsupported, format!("the {NAME} backend does not support {what}")).at(pos)
}

/// Where a message about a whole function points.
pub fn start_of(module: &Module, function: FunctionId) -> Pos {
    module.code(function).first().map_or(Pos::NONE, |inst| inst.pos())
}

/// Refuses what a set of capabilities cannot express: a thread global, a type of one slot that has no row, and a variadic call.
pub fn check(module: &Module) -> Result<(), Diagnostic> {
    let decls = module.declarations();
    if let Some((_, name, ..)) = decls.globals().find(|global| decls.is_per_thread(global.0)) {
        return Err(refusal(&format!("the thread global `{name}`"), Pos::NONE));
    }
    let mut types = Vec::from_iter(decls.bindings().map(|(_, ty)| (ty, Pos::NONE)));
    types.extend(decls.globals().map(|(_, _, initial, _)| (initial.ty(), Pos::NONE)));
    for (function, ..) in decls.functions() {
        let (signature, start) = (decls.signature_of(function), start_of(module, function));
        let declared = signature.params().iter().chain(signature.results()).copied();
        types.extend(declared.chain(module.locals(function).map(|it| it.1)).map(|ty| (ty, start)));
        for inst in module.code(function) {
            let called = inst.call_signature(decls);
            let passed = called.iter().flat_map(|it| it.params().iter().chain(it.results())).copied();
            let pushed = module.constant(function, inst).map(|constant| constant.ty());
            types.extend(passed.chain(pushed).filter(|&ty| !holds(ty)).map(|ty| (ty, inst.pos())));
            if inst.callee().is_some_and(|callee| called != Some(decls.signature_of(callee))) {
                return Err(refusal("a variadic call", inst.pos()));
            }
        }
    }
    match types.into_iter().find(|&(ty, _)| !holds(ty)) {
        Some((ty, pos)) => Err(refusal(&format!("the type {ty}"), pos)),
        None => Ok(()),
    }
}

/// Refuses what an instance in this process would hold, and an assembly on its own would lack.
pub fn check_self_contained(module: &Module) -> Result<(), Diagnostic> {
    let decls = module.declarations();
    let memory = decls.memory().map(|it| ("memory", &it.name, it.pos));
    let tables = decls.tables().map(|(_, it)| ("table", &it.name, it.pos));
    let data = decls.data().map(|(_, it)| ("data", &it.name, it.pos));
    match memory.into_iter().chain(tables).chain(data).next() {
        Some((what, name, pos)) => Err(refusal(&format!("the {what} `{name}`"), pos)),
        None => Ok(()),
    }
}
