//! The native backend. Its listings work on any host; `jit`, which runs the code, needs Linux on x86-64 or AArch64.

#[cfg(jit_host)]
mod jit;

use std::sync::atomic::Ordering;

use super::lowering::{Carrier, drop_idle_handlers, for_machine};
use super::machine::Compilation;
use super::machine::listing::Form;
use super::{Backend, Options, Processor, check_support};
use crate::air::Verified;
use crate::base::Lazy;
use crate::catalog::Capabilities;
use crate::codegen::{Environment, Features, Imports, Isa, Placement};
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

    /// As [`Processor::mir`], for the host.
    pub fn mir(module: &Verified, options: &Options) -> Result<String, Diagnostic> {
        Processor::HOST.mir(module, options)
    }

    /// As [`Processor::assembly`], for the host.
    pub fn assembly(module: &Verified, options: &Options) -> Result<String, Diagnostic> {
        Processor::HOST.assembly(module, options)
    }
}

impl Processor {
    /// The module's MIR, as instruction selection leaves it. This works on any host.
    pub fn mir(self, module: &Verified, options: &Options) -> Result<String, Diagnostic> {
        compilation(self.isa(), &self.for_listing(module, options)?, options).listing(Form::Mir)
    }

    /// The module's machine code as the JIT makes it, disassembled. This works on any host.
    pub fn assembly(self, module: &Verified, options: &Options) -> Result<String, Diagnostic> {
        compilation(self.isa(), &self.for_listing(module, options)?, options).listing(Form::Assembly)
    }

    /// As [`Processor::assembly`] on a host that has every optional feature and guard pages, and so the same on all.
    #[doc(hidden)]
    pub fn assembly_for_full_host(self, module: &Verified, options: &Options) -> Result<String, Diagnostic> {
        let module = self.for_listing(module, options)?;
        let mut compilation = compilation(self.isa(), &module, options);
        let environment = &mut compilation.environment;
        environment.features = if options.baseline { Features::default() } else { Features::ALL };
        environment.placement.has_guard_pages =
            options.guard_pages && environment.decls.memory.is_some() && !environment.has_callbacks;
        compilation.listing(Form::Assembly)
    }

    /// The selection rules that this host can use or a listing has used, and whether each has fired in this process under
    /// `Options::verify_each`.
    #[doc(hidden)]
    pub fn selection_rules(self) -> impl Iterator<Item = (&'static str, bool)> {
        let (rules, features) = (self.isa().rules(), self.isa().host_features());
        let all =
            rules.all.iter().zip(rules.fired).map(|(rule, fired)| (rule, fired.load(Ordering::Relaxed)));
        all.filter(move |&(rule, fired)| fired || features.include(rule.needs))
            .map(|(rule, fired)| (rule.name, fired))
    }

    /// For a listing, whose module nothing else has held against the backend's capabilities.
    fn for_listing(self, module: &Verified, options: &Options) -> Result<Verified, Diagnostic> {
        check_support(module, Native.name(), &Native.capabilities())?;
        lowered(self.isa(), module.clone(), options)
    }
}

/// The module without what selection does not know, for code that runs in the process that compiles it.
fn lowered(isa: &dyn Isa, module: Verified, options: &Options) -> Result<Verified, Diagnostic> {
    let (target, module) =
        (isa.target(), if options.optimize { drop_idle_handlers(module)? } else { module });
    for_machine(module, target.abi(target.host_abi), Carrier::Store, options.stack_maps)
}

/// For code that runs in the process that compiles it.
fn compilation<'a>(isa: &'static dyn Isa, module: &'a Verified, options: &'a Options) -> Compilation<'a> {
    // This bounds what rewrite rules produce, and they know no intrinsic that is registered later.
    static ALLOWED: Lazy<Capabilities> = Lazy::new(|| Native.capabilities());
    let decls = &module.module.decls;
    let placement = Placement {
        imports: Imports::Host(options.c_library.as_ref().map(|it| it.resolve(decls)).unwrap_or_default()),
        has_guard_pages: options.guard_pages && decls.memory.is_some() && os::has_guard_pages(),
        ..Placement::in_process(isa.target())
    };
    Compilation::new(module, options, ALLOWED.clone(), Environment::new(isa, module, placement))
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
        isa.doubled_target(options.features(isa)).unwrap_or(isa.target()).vector_bytes.into()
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
