//! Backends of another crate: what they take, reach and make, and the stages around them.

mod environment;
#[path = "../../../docs/examples/outside_backend.rs"]
mod example;
mod reading;
mod walker;

use std::sync::{Arc, Mutex};

use airloom::air::passes::Stage;
use airloom::air::{self, Verified};
use airloom::backend::{self, Backend, Build, Image, Options, Translation};
use airloom::catalog::{Capabilities, Intrinsic, Opcode, SsaOp, TrapKind};
use airloom::diag::{Code, Diagnostic, Pos, Source};
use airloom::engine::{Builder, Engine, Input};
use airloom::route::Report;
use airloom::runtime::{Interrupt, Store};
use airloom::{Dialect, Error, Value, ssa};
use example::Evaluator;

use crate::common::run_file;
use crate::common::session::Session;

fn builder(directives: &str) -> Builder {
    let text = format!("dialect Test\nuse FullLanguage\n{directives}");
    Engine::builder(Dialect::parse(&Source::new("test.wistdialect", &text)).unwrap()).add_backend(Evaluator)
}

fn unoptimized(builder: Builder) -> Builder {
    let mut options = Options::default();
    options.optimize = false;
    builder.options(options)
}

fn air(text: &str) -> Input {
    Input::air(text.into())
}

fn run(engine: &Engine, input: Input) -> Result<Option<Value>, Error> {
    let mut store = Store::new();
    let instance = store.instantiate(&engine.compile(input)?, |_, _| None)?;
    store.run(instance, &mut [])
}

/// Fuel keeps the long programs short, and has to run out at the same point.
#[test]
fn the_example_agrees_with_the_oracle_on_the_run_files() {
    let engines = [unoptimized(builder("backend interpreter")), builder("backend evaluator")];
    let (engines, mut compared) = (engines.map(|builder| builder.fuel(90).build().unwrap()), 0);
    for entry in walkdir::WalkDir::new("testdata/run").sort_by_file_name() {
        let path = entry.unwrap().into_path();
        if path.extension().is_none_or(|extension| extension != "air") {
            continue;
        }
        let text = std::fs::read_to_string(&path).unwrap();
        let start = |engine: &Engine| Session::new(engine.compile(air(&text)).ok()?).ok();
        let [Some(mut oracle), Some(mut outside)] = engines.each_ref().map(start) else { continue };
        for comment in text.lines().filter_map(|line| line.trim().strip_prefix("; ")) {
            let request = comment.split("=>").next().unwrap();
            let [wanted, found] = [&mut oracle, &mut outside].map(|session| {
                (run_file::perform(session, request), session.host_calls(), session.store.fuel)
            });
            assert_eq!(found, wanted, "{}: {request}", path.display());
            compared += usize::from(wanted.0.is_some());
        }
        assert!(oracle.memory() == outside.memory(), "{}", path.display());
    }
    assert!(compared > 100, "only {compared} requests were compared");
}

#[test]
fn a_trap_has_its_position_and_an_interrupt_is_seen() {
    let interrupt = Interrupt::default();
    let engine = builder("backend evaluator").interrupt(&interrupt).build().unwrap();
    for (text, culprit) in
        [("push i32 1\npush i32 0\ni32.div_s", "i32.div_s"), ("nop\ntrap NonFinite", "trap")]
    {
        let Err(Error::Trap(trap)) = run(&engine, air(text)) else { panic!("it must trap") };
        assert_eq!(trap.span().unwrap().start as usize, text.find(culprit).unwrap());
    }
    interrupt.raise();
    for endless in [air("again:\njmp again"), Input::ssa("jump again\nagain:\njump again".into())] {
        let Err(Error::Trap(trap)) = run(&engine, endless) else { panic!("it must trap") };
        assert_eq!(trap.kind(), TrapKind::Interrupted);
    }
}

/// Turns each `f64.add` into `f64.sub`, so that a result shows whether it ran.
fn subtracting() -> Stage {
    ssa::Module::pass("subtract", |module, _| {
        module.edit(|graph, editor| {
            for sum in graph.operations().filter(|it| it.intrinsic() == Some(Intrinsic::F64_ADD)) {
                let operands = Vec::from_iter(sum.operands().iter().map(|it| it.id()));
                let difference = editor.before(sum.id())?.apply(Intrinsic::F64_SUB, &[], &operands)?[0];
                editor.replace(sum.id(), difference)?;
                editor.remove(sum.id())?;
            }
            Ok(())
        })
    })
}

#[test]
fn a_backend_that_takes_ssa_gets_it_after_the_passes_on_ssa() {
    let engine = builder("backend evaluator").add_stage(subtracting()).build().unwrap();
    assert_eq!(
        engine.formula::<(f64, f64), f64>("a + b", ["a", "b"]).unwrap().call((5.0, 2.0)).unwrap(),
        3.0
    );

    let mut report = Report::default();
    engine.reporting(&mut report).compile(air("push i32 1")).unwrap();
    let names = Vec::from_iter(report.stages.iter().map(|stage| stage.name));
    assert!(names.contains(&"subtract") && !names.contains(&"to-air"), "{names:?}");
    assert_eq!(report.stages.last().unwrap().input.to_string(), "SSA");

    let module = air::verify(air::parse(&"push i32 7".into()).unwrap()).unwrap();
    let program = backend::compile(&Evaluator, module, &Options::default(), None).unwrap();
    assert_eq!(run_file::perform(&mut Session::new(program).unwrap(), "run:").unwrap(), "7");
}

/// Takes SSA without `switch`.
struct Branching;

// SAFETY: it makes no executable.
unsafe impl Backend for Branching {
    fn name(&self) -> &'static str {
        "branching"
    }

    fn capabilities(&self) -> Capabilities {
        let mut operations = Capabilities::safe();
        operations.set_opcode(Opcode::Switch, false);
        operations
    }

    fn takes_ssa(&self) -> bool {
        true
    }
}

#[test]
fn no_pass_brings_a_backend_ssa_that_it_lacks() {
    let switching = ssa::Module::pass("switching", |module, _| {
        module.edit(|_, editor| {
            let (index, rest) = (editor.constant(0), editor.block());
            editor.terminate(SsaOp::Switch, &[air::Attribute::Cases(&[])], &[index], &[(rest, &[])])?;
            editor.place(rest)
        })
    });
    let engine = builder("backend branching").add_backend(Branching).add_stage(switching).build().unwrap();
    let message = "after `switching`: the branching backend does not support `switch`";
    assert_eq!(engine.build(air("nop")).unwrap_err()[0].message, message);
}

/// Writes the bindings' values and the AIR, and cannot multiply.
struct Lister;

// SAFETY: it makes no executable.
unsafe impl Backend for Lister {
    fn name(&self) -> &'static str {
        "lister"
    }

    fn capabilities(&self) -> Capabilities {
        let mut operations = Capabilities::safe();
        operations.set(Intrinsic::I32_MUL, false);
        operations
    }

    fn write(&self, build: Build) -> Result<Image, Diagnostic> {
        let name = build.source().map_or("", Source::name);
        Ok(Image::new(format!("{name} {:?}\n{}", build.values(), build.module().module())))
    }
}

#[test]
fn a_backend_can_make_a_file() {
    let engine = builder("backend lister").add_backend(Lister).build().unwrap();
    let build = engine.build(Input::air(Source::new("in.air", "extern x: i32\nextern.get x"))).unwrap();
    let image = build.clone().set("x", 4).unwrap().write(engine.backend()).unwrap();
    assert_eq!(image.bytes(), b"in.air [Some(I32(4))]\nextern x: i32\nextern.get x\n");

    assert_eq!(build.write(&Evaluator).unwrap_err()[0].code, Code::BackendNotExposed);
    assert_eq!(engine.compile(air("nop")).unwrap_err()[0].message, "the lister backend cannot run a program");
    let any = builder("").build().unwrap().build(air("push i32 2\ndup\ni32.mul")).unwrap();
    let message = |backend: &dyn Backend| any.clone().write(backend).unwrap_err()[0].message.clone();
    assert_eq!(message(&Lister), "the lister backend does not support `i32.mul`");
    assert_eq!(message(&backend::Interpreter), "the interpreter backend cannot make a file");
}

#[test]
fn stages_run_once_around_the_backend_even_without_optimization() {
    let log = Arc::new(Mutex::new(Vec::new()));
    let [before, after] = [log.clone(), log.clone()];
    let doubling = air::Module::pass("double", |module, _| {
        module.main().dup().i32_add();
        Ok(())
    });
    let engine = unoptimized(builder("backend interpreter"))
        .before_backend(doubling)
        .before_backend(Stage::verifier("look", move |air: &Verified, _| {
            before.lock().unwrap().push(air.used().has(Intrinsic::I32_ADD).to_string());
            Ok(())
        }))
        .after_backend(Stage::verifier("measure", move |made: &Translation, _| {
            after.lock().unwrap().push(format!("{} {}", made.backend, made.code_bytes > 0));
            Ok(())
        }))
        .build()
        .unwrap();
    assert_eq!(run(&engine, air("push i32 21")).unwrap(), Some(Value::I32(42)));
    assert_eq!(*log.lock().unwrap(), ["true", "interpreter true"]);

    let mut report = Report::default();
    engine.reporting(&mut report).compile(air("push i32 1")).unwrap();
    let names = Vec::from_iter(report.stages.iter().map(|stage| stage.name)).join(" ");
    assert_eq!(names, "parse verify policy double policy look interpreter measure");
    assert!(!engine.check(air("push i32 1")).unwrap().used().has(Intrinsic::I32_ADD));
}

#[test]
fn a_stage_after_the_backend_can_refuse_a_formula_or_change_a_file() {
    let refusing =
        Stage::verifier("size", |_: &Translation, _| Err(Diagnostic::new(Code::Limit, "too large").into()));
    let signing = Stage::pass("sign", |mut image: Image, run| {
        run.warn(&[Diagnostic::new(Code::LayerSkipped, "signed without a key")]);
        image.bytes_mut().extend(b"signed");
        Ok(image)
    });
    let engine = builder("").after_backend(refusing).after_backend(signing).build().unwrap();
    assert!(engine.formula::<(f64,), f64>("x", ["x"]).unwrap_err().to_string().contains("too large"));

    let (build, mut report) = (engine.build(air("nop")).unwrap(), Report::default());
    assert!(
        engine.reporting(&mut report).write(build.clone(), &Lister).unwrap().bytes().ends_with(b"signed")
    );
    assert_eq!((report.stages[0].name, report.warnings.len()), ("lister", 1));
    #[cfg(feature = "object")]
    {
        let image = build.link(backend::object::Output::Executable).unwrap();
        assert!(image.bytes().starts_with(b"\x7fELF") && image.bytes().ends_with(b"signed"));
    }
}

#[test]
fn a_stage_around_the_backend_keeps_to_the_policy_and_must_fit_its_place() {
    let multiplying = air::Module::pass("square", |module, _| {
        module.main().dup().i32_mul();
        Ok(())
    });
    let engine = builder("forbid i32.mul").before_backend(multiplying).build().unwrap();
    assert_eq!(engine.compile(air("push i32 3")).unwrap_err()[0].code, Code::Forbidden);

    let on_air = || Stage::pass("on-air", |air: Verified, _| Ok(air));
    let misplaced = [
        builder("backend interpreter").before_backend(subtracting()),
        builder("backend evaluator").before_backend(on_air()),
        builder("").after_backend(on_air()),
        builder("").before_backend(Stage::converter("back", |air: Verified, _| Ok(air.into_module()))),
    ];
    for builder in misplaced {
        assert_eq!(builder.build().unwrap_err()[0].code, Code::StageRefused);
    }
}

#[test]
fn a_build_locates_positions_in_its_text_unless_a_loc_gives_their_place() {
    let text = "; ö\npush i32 1\n  push i32 2\nloc \"a.ml\" 12 5\ni32.add";
    let build = Engine::default().build(Input::air(Source::new("a.air", text))).unwrap();
    let at = |word| Pos::new(text.find(word).unwrap() as u32);
    let found = build.locate(&[at("i32.add"), at("push i32 2"), Pos::NONE, at("\n"), Pos::new(1000)]);
    let shown = found.iter().map(|it| it.as_ref().map_or(String::new(), ToString::to_string));
    assert_eq!(Vec::from_iter(shown), ["a.ml:12:5", "a.air:3:3", "", "a.air:1:4", ""]);
}
