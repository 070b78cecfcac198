//! The native backend. Its listings work on any host; `jit`, which runs the code, needs Linux on x86-64 or AArch64.

#[cfg(jit_host)]
mod jit;
mod listing;

use super::lowering::{Carrier, drop_idle_handlers, for_machine};
use super::machine::Compilation;
use super::{Backend, Options, Processor};
use crate::air::Verified;
use crate::base::Lazy;
use crate::catalog::Capabilities;
use crate::codegen::{Environment, Imports, Isa, Placement};
use crate::diag::{Code, Diagnostic};
use crate::runtime::{Executable, os};

/// The backend called `native`: optimized machine code, run in this process.
#[derive(Clone, Copy, Debug, Default)]
pub struct Native;

impl Native {
    /// Whether this host can run it: Linux on x86-64 or AArch64.
    pub const IS_AVAILABLE: bool = cfg!(jit_host);

    /// What asking for it gives on any other host.
    pub(crate) fn unavailable() -> Diagnostic {
        let error = Diagnostic::new(Code::Unsupported, "the native backend needs Linux on x86-64 or AArch64");
        error.hint("the interpreter runs anywhere, and so does building a file".to_owned())
    }
}

/// The module without what selection does not know, for code that runs in the process that compiles it.
fn lowered(isa: &Isa, module: Verified, options: &Options) -> Result<Verified, Diagnostic> {
    let module = if options.optimize { drop_idle_handlers(module)? } else { module };
    let target = isa.target;
    for_machine(module, target.abi(target.host_abi), Carrier::Store, options.stack_maps)
}

/// For code that runs in the process that compiles it.
fn compilation<'a>(isa: &'static Isa, module: &'a Verified, options: &'a Options) -> Compilation<'a> {
    // This bounds what rewrite rules produce, and they know no intrinsic that is registered later.
    static ALLOWED: Lazy<Capabilities> = Lazy::new(|| Native.capabilities());
    let decls = &module.module.decls;
    let placement = Placement {
        imports: Imports::Host(options.c_addresses(decls)),
        has_guard_pages: options.guard_pages && decls.memory.is_some() && os::has_guard_pages(),
        ..Placement::in_process(isa.target)
    };
    Compilation::new(module, options, &ALLOWED, Environment::new(isa, module, placement))
}

// SAFETY: the executable holds the code that was generated for the module.
unsafe impl Backend for Native {
    fn name(&self) -> &'static str {
        crate::dialect::NATIVE
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::of_backend(self.name()).with_wide_types()
    }

    fn vector_bytes(&self, options: &Options) -> u32 {
        let isa = Processor::HOST.isa();
        isa.doubled_target(options.features(isa)).unwrap_or(isa.target).vector_bytes.into()
    }

    #[cfg(jit_host)]
    fn translate(&self, module: Verified, options: &Options) -> Result<Box<dyn Executable>, Diagnostic> {
        Ok(Box::new(jit::Jit::compile(module, options)?))
    }

    #[cfg(not(jit_host))]
    fn translate(&self, _: Verified, _: &Options) -> Result<Box<dyn Executable>, Diagnostic> {
        Err(Native::unavailable())
    }
}
