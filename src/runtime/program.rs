//! A compiled module, ready to be instantiated.

use std::sync::{Arc, OnceLock};

use super::context::Layout;
use super::{Executable, Metering, StackMap};
use crate::Limits;
use crate::air::Declarations;
use crate::base::without_fork;
use crate::catalog::rows::Str;
use crate::diag::{Diagnostic, Source};

/// What the clones of a [`Program`] share.
pub(crate) struct Compiled {
    pub decls: Arc<Declarations>,
    pub executable: Box<dyn Executable>,
    pub layout: Layout,
    /// Points into `decls`.
    pub strings: Box<[Str]>,
    pub limits: Limits,
    pub metering: Metering,
    pub source: Option<Source>,
    /// If the code needs guard pages: the same module with bounds checks, compiled for the first memory that lacks them.
    checked: OnceLock<Program>,
}

/// A compiled module. Clones share its code, which is freed with the last of them.
#[derive(Clone)]
pub struct Program(pub(crate) Arc<Compiled>);

crate::base::opaque_debug!(Program);

impl Program {
    /// `executable` must have been compiled from a module with these declarations.
    pub(crate) fn new(
        decls: Arc<Declarations>,
        executable: Box<dyn Executable>,
        limits: Limits,
        metering: Metering,
        source: Option<Source>,
    ) -> Program {
        let layout = Layout::of(&decls);
        let strings = decls.strings.iter().map(|text| Str::new(text)).collect();
        let checked = OnceLock::new();
        Program(Arc::new(Compiled { decls, executable, layout, strings, limits, metering, source, checked }))
    }

    /// The form of it that can run on a memory without guard pages.
    pub(super) fn with_bounds_checks(&self) -> Result<&Program, Diagnostic> {
        let Compiled { decls, executable, limits, metering, source, checked, .. } = &*self.0;
        let Some(unchecked) = executable.unchecked() else { return Ok(self) };
        if let Some(program) = checked.get() {
            return Ok(program);
        }
        let executable = unchecked.with_bounds_checks()?;
        let program = Program::new(decls.clone(), executable, *limits, metering.clone(), source.clone());
        Ok(without_fork(|| checked.get_or_init(|| program)))
    }

    #[cfg(feature = "wasm")]
    pub(crate) fn checks_interrupts(&self) -> bool {
        self.0.metering.checks_interrupts
    }

    /// What the module declares.
    pub fn declarations(&self) -> &Declarations {
        &self.0.decls
    }

    /// The frame that waits for a call to return to this address, if it is this program's, and native code that was
    /// compiled with `Options::stack_maps`.
    pub fn stack_map(&self, return_address: usize) -> Option<&StackMap> {
        let Compiled { executable, checked, .. } = &*self.0;
        executable.stack_map(return_address).or_else(|| checked.get()?.stack_map(return_address))
    }

    /// The size of its generated code.
    pub fn code_bytes(&self) -> usize {
        self.0.executable.code_bytes()
    }
}
