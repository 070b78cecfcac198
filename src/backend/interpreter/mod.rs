//! The interpreter: portable, with no executable memory and no recursion on the host's stack.
//!
//! At `-O0` the [`oracle`] runs AIR as it stands. Otherwise [`lower`] turns each function into steps on the slots
//! of a frame, [`encode`] covers those with handlers, and a [`machine`] runs them.

mod cell;
mod dispatch;
mod encode;
mod forms;
mod lower;
mod machine;
mod oracle;
mod steps;
mod support;

use super::lowering::{Carrier, hold_exceptions, lower_variadic};
use super::{Backend, Options};
use crate::air::Verified;
use crate::catalog::Capabilities;
use crate::diag::Diagnostic;
use crate::runtime::Executable;

/// The backend called `interpreter`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Interpreter;

// SAFETY: the executable holds the module itself, or its translation.
unsafe impl Backend for Interpreter {
    fn name(&self) -> &'static str {
        "interpreter"
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::of_backend(self.name()).with_wide_types()
    }

    fn translate(&self, module: Verified, options: &Options) -> Result<Box<dyn Executable>, Diagnostic> {
        support::check(&module, options)?;
        let module = lower_variadic(module, None)?;
        if options.optimize {
            let module = hold_exceptions(module, Carrier::Store)?;
            return Ok(Box::new(encode::translate(&module, options)?));
        }
        Ok(Box::new(oracle::Oracle { verified: module, stack_bytes: options.limits.stack_bytes }))
    }
}
