//! What every engine starts with.

use std::sync::Arc;

use crate::air::passes::{self, Settings};
use crate::backend::{Backend, Interpreter, Native};
use crate::dialect::Dialect;
use crate::route::Registry;

/// The backends that this host supports. The default is the first that the dialect exposes.
pub(super) fn backends() -> Vec<Arc<dyn Backend>> {
    let native = Native::IS_AVAILABLE.then(|| Arc::new(Native) as Arc<dyn Backend>);
    let others: [Arc<dyn Backend>; _] = [
        Arc::new(Interpreter),
        #[cfg(feature = "cil")]
        Arc::new(crate::backend::Cil::default()),
    ];
    native.into_iter().chain(others).collect()
}

/// The front ends, passes and layers.
pub(super) fn registry(dialect: &Arc<Dialect>) -> Registry<Settings> {
    let mut registry = Registry::default();
    for stage in passes::stages() {
        registry.add_stage(stage);
    }
    super::ssa_layer::register(&mut registry);
    #[cfg(feature = "wasm")]
    for stage in super::wasm::stages() {
        registry.add_stage(stage);
    }
    registry.add_stage(super::wist::stage(dialect.clone()));
    registry
}
