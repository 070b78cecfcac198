//! Steps from AIR to simpler AIR, which the backends share. Each only adds private functions and globals, so every id
//! keeps its meaning.

mod exceptions;
mod idle_handlers;
mod variadic;

pub(super) use exceptions::{Carrier, hold_exceptions};
pub(super) use idle_handlers::drop_idle_handlers;
pub(super) use variadic::lower_variadic;

use crate::air::{Module, Verified};
use crate::catalog::Intrinsic;
use crate::diag::{Code, Diagnostic};
use crate::mir::abi::Abi;

/// Every step that native code needs. `abi` is that of C.
pub(super) fn for_machine(
    module: Verified,
    abi: &Abi,
    carrier: Carrier,
    has_stack_maps: bool,
) -> Result<Verified, Diagnostic> {
    let mut code = module.module.bodies.iter().flat_map(|body| &body.code);
    if has_stack_maps && let Some(inst) = code.find(|inst| inst.intrinsic == Intrinsic::STACK_ALLOC) {
        let message = "a stack map cannot describe the frame of a function that uses `stack.alloc`";
        return Err(Diagnostic::new(Code::Unsupported, message).at(inst.pos));
    }
    hold_exceptions(lower_variadic(module, Some(abi))?, carrier)
}

/// Verifies a module that a backend has rewritten. The limits are for users' input, and do not apply again.
pub(super) fn verified(module: Module) -> Result<Verified, Diagnostic> {
    module
        .verify_with(None, 1)
        .map_err(|errors| Diagnostic::new(Code::Internal, format!("lowering made invalid AIR: {errors}")))
}
