//! The check that a module holds only what its dialect, its trust and its backend allow.

use std::sync::Arc;

use super::ssa_layer;
use crate::air::Verified;
use crate::air::passes::{Stage, WITHIN_POLICY};
use crate::backend::{self, Backend};
use crate::catalog::Capabilities;
use crate::diag::{Code, Diagnostic};
use crate::dialect::{Dialect, Security};
use crate::ssa;

/// The operations that a module may hold.
pub(super) fn operations(dialect: &Dialect, backend: &dyn Backend, trusted: bool) -> Capabilities {
    let mut operations = backend.capabilities();
    dialect.narrow(&mut operations);
    if !trusted {
        operations.intersect(&Capabilities::safe());
    }
    operations
}

/// As a verifier it sees the module before any pass, unreachable code included, and again after each.
pub(super) fn verifier(dialect: Arc<Dialect>, backend: Arc<dyn Backend>) -> Stage {
    let verifier = Stage::verifier("policy", move |module: &Verified, run| {
        if run.settings.operations.covers(module.used()) {
            return Ok(());
        }
        Ok(check_afresh(module, &dialect, &*backend, run.settings.trusted)?)
    });
    verifier.produces(WITHIN_POLICY)
}

/// The same for SSA, so that the optimizer can neither hide an operation of SSA input nor bring one in.
pub(super) fn ssa_verifier(dialect: Arc<Dialect>, backend: Arc<dyn Backend>) -> Stage {
    Stage::verifier("policy", move |module: &ssa::Module, run| {
        if run.settings.operations.covers(&module.used()) {
            return Ok(());
        }
        let trusted = run.settings.trusted;
        check_afresh(&ssa_layer::to_air(module, run.settings)?, &dialect, &*backend, trusted)?;
        // That AIR lacks the unreachable blocks.
        let Some(node) = module.first_outside(&operations(&dialect, &*backend, trusted)) else {
            return Ok(());
        };
        let (dialect, backend, name) = (dialect.name(), backend.name(), node.name());
        let message =
            format!("dialect {dialect} does not allow `{name}` on the {backend} backend, reachable or not");
        Err(Diagnostic::new(Code::Forbidden, message).at(node.pos).into())
    })
}

/// Says why the engine's set of operations does not cover the module. That may be no fault: an intrinsic can be
/// registered after the engine has made the set.
#[cold]
fn check_afresh(
    module: &Verified,
    dialect: &Dialect,
    backend: &dyn Backend,
    trusted: bool,
) -> Result<(), Diagnostic> {
    if !trusted && let Err(error) = backend::check_safe(module) {
        return Err(error.hint(match dialect.security() {
            Security::Restricted => {
                format!("dialect {} is restricted; the preset `trusted` is not", dialect.name())
            }
            Security::Trusted => "the dialect is trusted, but only `compile_trusted` acts on that".to_owned(),
        }));
    }
    let mut allowed = module.used().clone();
    dialect.narrow(&mut allowed);
    if let Some(inst) = module.first_outside(&allowed) {
        let message = format!("dialect {} does not allow `{}`", dialect.name(), inst.name());
        return Err(Diagnostic::new(Code::Forbidden, message).at(inst.pos()));
    }
    backend::check_support(module, backend.name(), &backend.capabilities())
}
