//! What must hold for any input. A breach is a panic.

use std::hint::black_box;
use std::thread;

use airloom::air::Linkage;
use airloom::catalog::{Constant, TrapKind, Type};
use airloom::diag::{Code, Diagnostics, Source};
use airloom::engine::Input;
use airloom::route::Report;
use airloom::runtime::{Program, Store};
use airloom::{Dialect, Engine, Error, HostInput, Limits, Value, ValueType, air, ssa};
use airloom_bench::campaign::Tally;
use airloom_bench::configurations::{Named, builders};

/// For each call.
const FUEL: u64 = 200;

/// Small enough that some programs run out of it, which each backend does at a depth of its own.
const TIGHT_STACK: usize = 1 << 20;
/// Enough for every program: the fuel bounds the depth of calls, and the limits the size of a frame.
const AMPLE_STACK: usize = 4 * FUEL as usize * FRAME_BYTES;
const FRAME_BYTES: usize = 1 << 20;

/// Compiled under each dialect: from what nearly all allow to what few do.
const SAMPLES: [&str; 2] = ["1 + 2 * 3", "let n = 0\nwhile (n < weight and not (n == 7)) (n = n + 1)\nn / 2"];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Language {
    Wist,
    Air,
    Ssa,
    Dialect,
}

impl Language {
    pub fn extension(self) -> &'static str {
        match self {
            Language::Wist => "wist",
            Language::Air => "air",
            Language::Ssa => "ssa",
            Language::Dialect => "wistdialect",
        }
    }

    /// Its tests, whose strings are mostly written in it.
    pub fn tests(self) -> &'static str {
        match self {
            Language::Wist => "tests/library/wist",
            Language::Air => "tests/library/air.rs",
            Language::Ssa => "tests/library/ssa.rs",
            Language::Dialect => "tests/library/dialect.rs",
        }
    }

    /// Where the manual describes it.
    pub fn pages(self) -> &'static [&'static str] {
        match self {
            Language::Wist => &["wist.md", "reference/wist.md"],
            Language::Air => &["air.md", "reference/opcodes.md", "reference/intrinsics.md"],
            Language::Ssa => &["ssa.md", "reference/ssa.md", "reference/intrinsics.md"],
            Language::Dialect => &["dialects.md", "reference/wist.md", "routing.md"],
        }
    }
}

pub struct Target {
    language: Language,
    /// The configurations under each of the dialects that an input is tried in.
    dialects: Vec<Vec<Named>>,
}

impl Target {
    pub fn new(language: Language) -> Target {
        let presets: &[_] = match language {
            Language::Wist => &["full-default", "full-default-native"],
            Language::Air | Language::Ssa => &["trusted"],
            Language::Dialect => &[],
        };
        let engines = |preset: &&str| engines(&Dialect::preset(preset).expect("a preset"), TIGHT_STACK);
        Target { language, dialects: presets.iter().map(engines).collect() }
    }

    pub fn test(&self, bytes: &[u8], tally: &mut Tally) {
        tally.add("inputs", 1);
        if let Err(errors) = self.accept(bytes, tally) {
            black_box(errors.render(false));
        }
    }

    fn accept(&self, bytes: &[u8], tally: &mut Tally) -> Result<(), Diagnostics> {
        let source = Source::decode("input", bytes)?;
        let all = |input: fn(Source) -> Input, tally: &mut Tally| {
            let outcomes =
                self.dialects.iter().map(|engines| compile(engines, || input(source.clone()), tally));
            outcomes.reduce(Result::or).unwrap_or(Ok(()))
        };
        match self.language {
            Language::Wist => all(wist, tally),
            Language::Air => {
                all(Input::air, tally)?;
                reads_back(&source, |source| Ok(air::parse(source)?.to_string()))
            }
            Language::Ssa => {
                all(Input::ssa, tally)?;
                reads_back(&source, |source| Ok(ssa::parse(source)?.to_string()))
            }
            Language::Dialect => {
                let dialect = Dialect::parse(&source)?;
                tally.add("dialects accepted", 1);
                let engines = engines(&dialect, TIGHT_STACK);
                let sample = |text| compile(&engines, || wist(Source::new("sample", text)), tally);
                SAMPLES.into_iter().try_for_each(sample)
            }
        }
    }
}

/// The configurations that the dialect allows. Their limits keep any run short and small.
fn engines(dialect: &Dialect, stack_bytes: usize) -> Vec<Named> {
    let mut limits = Limits::default();
    (limits.memory_pages, limits.table_elements) = (8, 1000);
    (limits.stack_bytes, limits.frame_bytes, limits.wide_values) = (stack_bytes, FRAME_BYTES, 1 << 14);
    let built = builders(dialect, limits).into_iter().map(|(name, it)| (name, it.fuel(FUEL).build()));
    built
        .filter_map(|(name, it)| Some((name, it.map_err(|errors| black_box(errors.render(false))).ok()?)))
        .collect()
}

fn wist(source: Source) -> Input {
    let input = |name, ty| HostInput::new(name, ValueType::named(ty).expect("a type"));
    let inputs = [input("weight", "f64"), input("country", "str"), input("orders", "i32").mutable()];
    Input::wist(source, inputs)
}

/// What is printed parses, and prints the same again.
fn reads_back(
    source: &Source,
    reprint: fn(&Source) -> Result<String, Diagnostics>,
) -> Result<(), Diagnostics> {
    let printed = reprint(source).expect("it has parsed before");
    let again = reprint(&Source::new("printed", &printed));
    assert_eq!(again.unwrap_or_else(|errors| panic!("what is printed does not parse:\n{errors}")), printed);
    Ok(())
}

/// The interpreter lacks some of C's ways to call, and says so.
fn is_beyond_interpreter(engine: &Engine, errors: &Diagnostics) -> bool {
    engine.backend().name() == "interpreter" && errors.iter().all(|error| error.code == Code::Unsupported)
}

/// Each engine that accepts the input compiles it. If it needs no trust, it runs alike on all of them.
fn compile(engines: &[Named], input: impl Fn() -> Input, tally: &mut Tally) -> Result<(), Diagnostics> {
    // No backend accepts more than the last.
    let Some((_, widest)) = engines.last() else { return Ok(()) };
    let mut report = Report::default();
    widest.reporting(&mut report).check(input())?;
    black_box(input().source().map(|it| Diagnostics::from(report.warnings).in_source(it).render(false)));
    tally.add("programs verified and compiled", 1);
    let mut oracle = None;
    for (name, engine) in engines {
        let Ok(program) = engine.compile(input()) else {
            if engine.check(input()).is_ok() {
                // SAFETY: the program is never run.
                match unsafe { engine.compile_trusted(input()) } {
                    Ok(_) => {}
                    Err(errors) if is_beyond_interpreter(engine, &errors) => {
                        tally.add(&format!("calls of C that only native code makes: {name}"), 1)
                    }
                    Err(errors) => panic!("it verifies, but {name} refuses it:\n{errors}"),
                }
            }
            continue;
        };
        let found = run(&program).unwrap_or_else(|StackExhausted| {
            tally.add(&format!("out of stack, and run again on a larger one: {name}"), 1);
            run_on_ample_stack(name, engine.dialect(), input())
        });
        let (first, expected) = oracle.get_or_insert_with(|| (name, found.clone()));
        assert!(found == *expected, "{name} gives {found:?}, but {first} gives {expected:?}");
    }
    let what = match oracle {
        None => "programs that need trust, and are not run",
        Some((_, Outcome::Refused(_))) => "programs that every way refuses to instantiate",
        Some((_, Outcome::Ran(_))) => "programs run and compared",
    };
    tally.add(what, 1);
    Ok(())
}

/// What must be the same on every engine.
#[derive(Clone, Debug, PartialEq)]
enum Outcome {
    /// Why it cannot be instantiated, which is mostly that it has imports.
    Refused(String),
    /// What the program and its functions give, as text, in which all NaNs are alike.
    Ran(Vec<String>),
}

struct StackExhausted;

fn run_on_ample_stack(name: &str, dialect: &Dialect, input: Input) -> Outcome {
    let (_, engine) =
        engines(dialect, AMPLE_STACK).into_iter().find(|it| it.0 == name).expect("it was built before");
    let program = engine.compile(input).expect("it has compiled before");
    let thread = thread::Builder::new().stack_size(AMPLE_STACK);
    let joined =
        thread::scope(|scope| thread.spawn_scoped(scope, || run(&program)).expect("a thread").join());
    let outcome = joined.expect("running does not panic");
    outcome.unwrap_or_else(|StackExhausted| {
        panic!("{name} runs out of a stack that is enough for every program")
    })
}

fn run(program: &Program) -> Result<Outcome, StackExhausted> {
    let (decls, mut store) = (program.declarations(), Store::new());
    let instance = match store.instantiate(program, |_, _| None) {
        Ok(instance) => instance,
        Err(error) => return Ok(Outcome::Refused(error.to_string())),
    };
    let shown = |outcome: Result<Vec<Value>, Error>| match outcome {
        Ok(values) => Ok(format!("{values:?}")),
        Err(Error::Trap(trap)) if trap.kind() == TrapKind::StackExhausted => Err(StackExhausted),
        Err(Error::Trap(trap)) => Ok(format!("{:?}", trap.kind())),
        Err(error) => Ok(error.to_string()),
    };
    let mut bindings: Vec<_> = decls.bindings().map(|(_, ty)| argument(ty)).collect();
    store.fuel = FUEL;
    let mut seen =
        vec![shown(store.run(instance, &mut bindings).map(Vec::from_iter))?, format!("{bindings:?}")];
    for (function, ..) in decls.functions().filter(|&(.., linkage)| linkage == Linkage::Export) {
        let arguments: Vec<_> =
            decls.signature_of(function).params().iter().map(|&ty| argument(ty)).collect();
        let function = store.function_of(instance, function).expect("an instance has what it exports");
        store.fuel = FUEL;
        seen.push(shown(store.call(function, &arguments))?);
    }
    Ok(Outcome::Ran(seen))
}

fn argument(ty: Type) -> Value {
    match ty {
        Type::I32 => Value::I32(5),
        Type::I64 => Value::I64(-7),
        Type::F32 => Value::F32(1.5),
        Type::F64 => Value::F64(3.25),
        _ => Constant::zero(ty).into(),
    }
}
