//! The JIT: generated code, linked in memory and called from Rust.

#[cfg(jit_host)]
mod jit;
#[cfg(jit_host)]
mod perf_map;
#[cfg(jit_host)]
mod unwind;

use std::sync::atomic::Ordering;

use super::machine::Compilation;
use super::{Backend, Options};
use crate::air::Verified;
use crate::diag::Diagnostic;
use crate::runtime::{Executable, os};
use crate::x86_64::{Features, select};

/// The backend called `native`: optimized x86-64 code, run in this process.
#[derive(Clone, Copy, Debug, Default)]
pub struct Native;

impl Native {
    /// Whether this host can run it: x86-64 Linux.
    pub const IS_AVAILABLE: bool = cfg!(jit_host);

    /// The module's MIR, as instruction selection leaves it. This works on any host.
    pub fn mir(module: &Verified, options: &Options) -> Result<String, Diagnostic> {
        Compilation::new(module, options, Native.capabilities(), has_guard_pages(module, options))
            .listing(false)
    }

    /// The module's machine code, disassembled. This works on any host.
    pub fn assembly(module: &Verified, options: &Options) -> Result<String, Diagnostic> {
        Compilation::new(module, options, Native.capabilities(), has_guard_pages(module, options))
            .listing(true)
    }

    /// The selection rules that this processor can use, and whether each has fired in this process under
    /// `Options::verify_each`.
    #[doc(hidden)]
    pub fn selection_rules() -> impl Iterator<Item = (&'static str, bool)> {
        let usable = select::rules::RULES
            .iter()
            .zip(&select::FIRED)
            .filter(|(rule, _)| Features::of_host().include(rule.1));
        usable.map(|(rule, fired)| (rule.0, fired.load(Ordering::Relaxed)))
    }
}

fn has_guard_pages(module: &Verified, options: &Options) -> bool {
    options.guard_pages && module.module.decls.memory.is_some() && os::has_guard_pages()
}

// SAFETY: the executable holds the code that was generated for the module.
unsafe impl Backend for Native {
    fn name(&self) -> &'static str {
        "native"
    }

    #[cfg(jit_host)]
    fn translate(&self, module: Verified, options: &Options) -> Result<Box<dyn Executable>, Diagnostic> {
        // This bounds what rewrite rules produce, and they know no intrinsic that is registered later.
        static ALLOWED: std::sync::LazyLock<crate::catalog::Capabilities> =
            std::sync::LazyLock::new(|| Native.capabilities());
        let has_guard_pages = has_guard_pages(&module, options);
        let compilation = Compilation::new(&module, options, ALLOWED.clone(), has_guard_pages);
        let (functions, c_addresses) = (compilation.machine_code()?, compilation.target.c_addresses);
        Ok(Box::new(jit::Jit::link(&module, functions, c_addresses, has_guard_pages, options)?))
    }

    #[cfg(not(jit_host))]
    fn translate(&self, _: Verified, _: &Options) -> Result<Box<dyn Executable>, Diagnostic> {
        let error =
            Diagnostic::new(crate::diag::Code::Unsupported, "the native backend needs an x86-64 Linux host");
        Err(error.hint("the interpreter runs anywhere".to_owned()))
    }
}
