//! Has the exports of a WebAssembly module initialize it, since C has no step that instantiates an object.

use crate::air::{self, FunctionId, Linkage, Module, Verified};
use crate::backend::lowering;
use crate::diag::Diagnostic;

/// Makes each exported function run the top-level program first, unless that has started already.
pub(super) fn on_first_call(verified: Verified) -> Result<Verified, Diagnostic> {
    let decls = &verified.module.decls;
    // A command's top-level program is its whole run.
    let Some(program) = decls.main.filter(|_| decls.is_from_wasm && !decls.is_command()) else {
        return Ok(verified);
    };
    let exports = decls.functions().filter(|&(id, _, linkage)| linkage == Linkage::Export && id != program);
    let (exports, mut module) = (Vec::from_iter(exports.map(|it| it.0)), verified.into_module());
    let has_started = module.global("airloom.has_started", false, Linkage::Private);

    // Only the host may call the top-level program, so its code moves to a function of its own.
    let initialize = module.function("airloom.initialize", air::Signature::default(), Linkage::Private);
    module.bodies[initialize] = std::mem::take(&mut module.bodies[program]);
    module.body(program).call(initialize);
    prepend(&mut module, initialize, |code| {
        let first_time = code.label("");
        code.global_get(has_started).jmp_if_not(first_time).ret();
        code.place(first_time).push(true).global_set(has_started);
    });
    for export in exports {
        prepend(&mut module, export, |code| _ = code.call(initialize));
    }
    lowering::verified(module)
}

/// Puts the code that `write` appends before the rest of the function.
fn prepend(module: &mut Module, function: FunctionId, write: impl FnOnce(&mut air::BodyBuilder)) {
    let len = module.bodies[function].code.len();
    write(&mut module.body(function));
    module.bodies[function].code.rotate_left(len);
}
