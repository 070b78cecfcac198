//! The interpreter: portable, with no executable memory and no recursion on the host's stack.

mod oracle;

use super::{Backend, Options};
use crate::air::Verified;
use crate::diag::Diagnostic;
use crate::runtime::Executable;

/// The backend called `interpreter`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Interpreter;

// SAFETY: the executable holds the module itself.
unsafe impl Backend for Interpreter {
    fn name(&self) -> &'static str {
        "interpreter"
    }

    fn translate(&self, module: Verified, options: &Options) -> Result<Box<dyn Executable>, Diagnostic> {
        Ok(Box::new(oracle::Oracle { verified: module, stack_bytes: options.limits.stack_bytes }))
    }
}
