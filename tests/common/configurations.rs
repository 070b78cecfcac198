//! The ways to compile a program, all of which must agree.

use std::sync::{LazyLock, OnceLock};

use airloom::air::Verified;
use airloom::backend::Options;
use airloom::catalog::{Capabilities, Opcode, Type};
use airloom::diag::{Code, Diagnostics, Source};
use airloom::dialect::Dialect;
use airloom::engine::{Engine, Input};
use airloom::route::Report;
use airloom::runtime::Program;
use airloom::ssa;

/// The one backend that lacks some of AIR, and needs a runtime installed.
const CIL: &str = "cil";

/// Every configuration. The first is the oracle.
pub static CONFIGURATIONS: LazyLock<Vec<Configuration>> = LazyLock::new(|| {
    airloom::runtime::use_guard_pages();
    let mut all = Vec::new();
    all.extend(levels("interpreter"));
    all.push(with_directive("interpreter", "enable EGraphOptimization"));
    all.push(Configuration {
        round_trip: true,
        ..variant("interpreter", " round trip", |_| ()).rearranged()
    });
    all.extend(machine_levels("native").filter(|_| airloom::backend::Native::IS_AVAILABLE));
    if std::env::var_os("AIRLOOM_CIL_RUNTIME").is_some() {
        all.extend([variant(CIL, "", |_| ()), with_directive(CIL, "enable Ssa").rearranged()]);
    }
    // AIRLOOM_CONFIGURATION narrows a run to the oracle and the configurations that it names.
    if let Ok(list) = std::env::var("AIRLOOM_CONFIGURATION") {
        let names: Vec<_> = all.iter().map(|it| it.name.clone()).collect();
        let wanted: Vec<_> = list.split(',').map(str::to_owned).collect();
        assert!(
            wanted.iter().all(|name| names.contains(name)),
            "AIRLOOM_CONFIGURATION must list some of {names:?}"
        );
        all.retain(|it| wanted.contains(&it.name) || it.name == names[0]);
    }
    all
});

pub struct Configuration {
    pub name: String,
    /// Whether it only rearranges the stages of others, or changes how they guard memory.
    pub is_rearrangement: bool,
    backend: &'static str,
    options: Options,
    /// A line that is added to the dialect.
    directive: &'static str,
    /// Whether the module first goes to SSA and back, with no optimization.
    round_trip: bool,
    trusted: OnceLock<Engine>,
}

/// A backend at `-O0`, optimizing, and behind `enable Ssa`.
fn levels(backend: &'static str) -> [Configuration; 3] {
    [
        variant(backend, " -O0", |options| options.optimize = false),
        variant(backend, "", |_| ()),
        with_directive(backend, "enable Ssa").rearranged(),
    ]
}

/// No pass may rely on another, nor the backend on any.
const REORDERED: &str = "disable skip,sweep\nbefore hoist,select,thread,dead,merge,simplify,inline";

/// A backend that generates machine code: its levels, one with other passes, and two that leave unused what the
/// host offers.
fn machine_levels(backend: &'static str) -> impl Iterator<Item = Configuration> {
    levels(backend).into_iter().chain([
        Configuration { directive: REORDERED, ..variant(backend, " reordered", |_| ()).rearranged() },
        variant(backend, " baseline", |options| options.baseline = true),
        variant(backend, " unguarded", |options| options.guard_pages = false).rearranged(),
    ])
}

fn with_directive(backend: &'static str, directive: &'static str) -> Configuration {
    Configuration { directive, ..variant(backend, &format!(" {directive}"), |_| ()) }
}

fn variant(backend: &'static str, suffix: &str, adjust: fn(&mut Options)) -> Configuration {
    let mut options = Options::default();
    options.verify_each = std::env::var_os("AIRLOOM_NO_VERIFY_EACH").is_none();
    // Small enough that a debug build exhausts it quickly.
    options.limits.stack_bytes = 1 << 20;
    adjust(&mut options);
    Configuration {
        name: format!("{backend}{suffix}"),
        is_rearrangement: false,
        backend,
        options,
        directive: "",
        round_trip: false,
        trusted: OnceLock::new(),
    }
}

impl Configuration {
    fn rearranged(self) -> Configuration {
        Configuration { is_rearrangement: true, ..self }
    }

    /// Its engine for a dialect that has a text. `None` if the dialect rules the configuration out.
    pub fn engine(&self, dialect: &Dialect) -> Option<Engine> {
        let source = dialect.source().unwrap();
        let extended = Source::new(source.name(), &format!("{}\n{}", source.text(), self.directive));
        let dialect = match Dialect::parse(&extended) {
            Err(errors) if errors.iter().all(|error| error.code == Code::Contradiction) => return None,
            parsed => Some(parsed.unwrap()).filter(|dialect| dialect.exposes(self.backend))?,
        };
        let builder = Engine::builder(dialect).backend(self.backend).options(self.options.clone());
        #[cfg(feature = "cil")]
        let builder = builder.add_backend(super::keeping::Keeping::default());
        Some(builder.build().unwrap())
    }

    fn trusted(&self) -> &Engine {
        self.trusted.get_or_init(|| self.engine(&Dialect::preset("trusted").unwrap()).unwrap())
    }

    pub fn capabilities(&self) -> Capabilities {
        self.trusted().backend().capabilities()
    }

    /// Whether its backend has all that the module uses.
    pub fn supports(&self, module: &Verified) -> bool {
        let (capabilities, decls) = (self.capabilities(), module.module().declarations());
        // Capabilities list only the wide types. A backend that cannot catch has no `exn` either.
        let has_exn = |function| {
            let signature = decls.signature_of(function);
            signature.params().iter().chain(signature.results()).any(|&ty| ty == Type::Exn)
        };
        capabilities.covers(module.used())
            && (capabilities.has_opcode(Opcode::Catch) || !decls.functions().any(|it| has_exn(it.0)))
    }

    /// Whether these errors only say that its backend leaves out a part of AIR. `tests/cil` pins which parts those are.
    pub fn is_excused_by(&self, errors: &Diagnostics) -> bool {
        self.backend == CIL
            && errors.iter().all(|it| it.message.starts_with("the cil backend does not support"))
    }

    /// Compiles a module that the tests wrote themselves, with trust.
    pub fn compile(&self, module: &Verified, source: &Source) -> Result<Program, Diagnostics> {
        let input = Input::new(module.module().clone(), Some(source.clone()));
        self.compile_on(self.trusted(), input, &mut Report::default())
    }

    /// Compiles with one of its engines, and with what trust that has.
    pub fn compile_on(
        &self,
        engine: &Engine,
        mut input: Input,
        report: &mut Report,
    ) -> Result<Program, Diagnostics> {
        if self.round_trip {
            let source = input.source().cloned();
            input = Input::new(round_trip(&engine.reporting(report).check(input)?)?, source);
        }
        // SAFETY: test programs keep their raw accesses inside their own slots, data and globals.
        unsafe { engine.reporting(report).compile_trusted(input) }
    }
}

/// To SSA and back, checking on the way that its text parses back.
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
