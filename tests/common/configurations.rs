//! The ways to compile a program, all of which must agree.

use std::sync::LazyLock;

use airloom::air::Verified;
use airloom::backend::{self, Backend, Options};
use airloom::diag::{Diagnostics, Source};
use airloom::dialect::{Dialect, Security};
use airloom::engine::{Engine, Input};
use airloom::runtime::Program;
use airloom::ssa;

/// Every configuration. The first is the oracle.
pub static CONFIGURATIONS: LazyLock<Vec<Configuration>> = LazyLock::new(|| {
    airloom::runtime::use_guard_pages();
    let mut all = Vec::new();
    all.extend(levels(&backend::Interpreter));
    all.push(Configuration {
        detour: Detour::RoundTrip,
        ..variant(&backend::Interpreter, " round trip", |_| ())
    });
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
    detour: Detour,
}

/// What happens to a module before the backend gets it.
enum Detour {
    None,
    /// To SSA and back with no optimization, checking on the way that its text parses back.
    RoundTrip,
    /// Whatever the engine's dialect asks for.
    Through(Box<Engine>),
}

/// A backend at `-O0`, optimizing, and behind `enable Ssa`.
fn levels(backend: &'static dyn Backend) -> [Configuration; 3] {
    let dialect = Dialect::builder("Parity").enable(["Ssa"]).security(Security::Trusted).build().unwrap();
    let detour = Detour::Through(Engine::builder(dialect).backend(backend.name()).build().unwrap().into());
    [
        variant(backend, " -O0", |options| options.optimize = false),
        variant(backend, "", |_| ()),
        Configuration { detour, ..variant(backend, " enable Ssa", |_| ()) },
    ]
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
    Configuration { name: format!("{}{suffix}", backend.name()), backend, options, detour: Detour::None }
}

impl Configuration {
    /// Compiles a module that the tests wrote themselves, with trust.
    pub fn compile(&self, module: &Verified, source: &Source) -> Result<Program, Diagnostics> {
        let module = match &self.detour {
            Detour::None => module.clone(),
            Detour::RoundTrip => round_trip(module)?,
            Detour::Through(engine) => engine.optimize(Input::new(module.clone(), Some(source.clone())))?,
        };
        // SAFETY: test programs keep their raw accesses inside their own slots, data and globals.
        unsafe { backend::compile_trusted(self.backend, module, &self.options, Some(source)) }
    }
}

fn round_trip(module: &Verified) -> Result<Verified, Diagnostics> {
    let ssa = ssa::Module::from_air(module)?;
    let text = ssa.to_string();
    let parsed = ssa::parse(&Source::new("printed.ssa", &text))?;
    assert_eq!(parsed.to_string(), text);
    // Text reorders functions and has positions of its own, so what runs is made from the original.
    parsed.to_air()?;
    ssa.to_air()
}

/// Parses and verifies AIR text.
pub fn verified(source: &Source) -> Result<Verified, Diagnostics> {
    airloom::air::verify(airloom::air::parse(source)?).map_err(|errors| errors.in_source(source))
}
