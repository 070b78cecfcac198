//! The native backend's code as text, for any processor and on any host.

use std::sync::atomic::Ordering;

use super::{Native, compilation, lowered};
use crate::air::Verified;
use crate::backend::machine::listing::Shown;
use crate::backend::{Backend, Options, Processor, check_support};
use crate::codegen::Features;
use crate::diag::Diagnostic;

impl Processor {
    /// The module's MIR, as instruction selection leaves it. This works on any host.
    pub fn mir(self, module: &Verified, options: &Options) -> Result<String, Diagnostic> {
        compilation(self.isa(), &self.for_listing(module, options)?, options).listing(Shown::Mir)
    }

    /// The module's machine code as the JIT makes it, disassembled. This works on any host.
    pub fn assembly(self, module: &Verified, options: &Options) -> Result<String, Diagnostic> {
        compilation(self.isa(), &self.for_listing(module, options)?, options).listing(Shown::Assembly)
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
        compilation.listing(Shown::Assembly)
    }

    /// The selection rules that this host can use or a listing has used, and whether each has fired in this process under
    /// `Options::verify_each`.
    #[doc(hidden)]
    pub fn selection_rules(self) -> impl Iterator<Item = (&'static str, bool)> {
        let (rules, features) = (self.isa().rules, (self.isa().host_features)());
        rules.all.iter().zip(rules.fired).filter_map(move |(rule, fired)| {
            let fired = fired.load(Ordering::Relaxed);
            (fired || features.include(rule.needs)).then_some((rule.name, fired))
        })
    }

    /// Lowers the module. No engine has handed it over, so its operations are checked here.
    fn for_listing(self, module: &Verified, options: &Options) -> Result<Verified, Diagnostic> {
        check_support(module, Native.name(), &Native.capabilities())?;
        lowered(self.isa(), module.clone(), options)
    }
}
