//! The ways to compile a program, all of which must agree.

use std::sync::LazyLock;

use airloom::air::Verified;
use airloom::backend::{self, Backend, Options};
use airloom::diag::{Diagnostics, Source};
use airloom::runtime::Program;

/// Every configuration. The first is the oracle.
pub static CONFIGURATIONS: LazyLock<Vec<Configuration>> = LazyLock::new(|| {
    airloom::runtime::use_guard_pages();
    let mut all = Vec::new();
    all.extend(levels(&backend::Interpreter));
    // AIRLOOM_CONFIGURATION narrows a run to the oracle and the configuration of that name.
    if let Ok(name) = std::env::var("AIRLOOM_CONFIGURATION") {
        let names: Vec<_> = all.iter().map(|it| it.name.clone()).collect();
        assert!(names.contains(&name), "AIRLOOM_CONFIGURATION must be one of {names:?}");
        all.retain(|it| it.name == name || it.name == names[0]);
    }
    all
});

pub struct Configuration {
    pub name: String,
    pub backend: &'static dyn Backend,
    options: Options,
}

/// A backend at `-O0`, and optimizing.
fn levels(backend: &'static dyn Backend) -> [Configuration; 2] {
    [variant(backend, " -O0", |options| options.optimize = false), variant(backend, "", |_| ())]
}

/// A backend that generates machine code: its levels, and each with what the host offers left unused.
fn machine_levels(backend: &'static dyn Backend) -> impl Iterator<Item = Configuration> {
    levels(backend).into_iter().chain([
        variant(backend, " baseline", |options| options.baseline = true),
        variant(backend, " unguarded", |options| options.guard_pages = false),
    ])
}

fn variant(backend: &'static dyn Backend, suffix: &str, adjust: fn(&mut Options)) -> Configuration {
    let mut options = Options::default();
    options.verify_each = true;
    // Small enough that a debug build exhausts it quickly.
    options.limits.stack_bytes = 1 << 20;
    adjust(&mut options);
    Configuration { name: format!("{}{suffix}", backend.name()), backend, options }
}

impl Configuration {
    /// Compiles a module that the tests wrote themselves, with trust.
    pub fn compile(&self, module: &Verified, source: &Source) -> Result<Program, Diagnostics> {
        // SAFETY: test programs keep their raw accesses inside their own slots, data and globals.
        unsafe { backend::compile_trusted(self.backend, module.clone(), &self.options, Some(source)) }
    }
}

/// Parses and verifies AIR text.
pub fn verified(source: &Source) -> Result<Verified, Diagnostics> {
    airloom::air::verify(airloom::air::parse(source)?).map_err(|errors| errors.in_source(source))
}
