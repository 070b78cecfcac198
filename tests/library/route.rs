//! Routes: the planner, layers and their policies, and stages and backends from outside.

use airloom::air::passes::{ALL_REACHABLE, Stage, WITHIN_POLICY};
use airloom::air::{self, Module, Verified};
use airloom::backend::{Backend, Interpreter, Options};
use airloom::catalog::{Capabilities, Intrinsic};
use airloom::diag::{Code, Diagnostic, Diagnostics, Source};
use airloom::dialect::Dialect;
use airloom::engine::{Builder, Engine, Input};
use airloom::route::{AnyArtifact, Artifact, Kind, Layer, Property, Registry, Report, Request};
use airloom::runtime::{Executable, Store, Value};
use airloom::ssa;

/// A toy IR: the lines of AIR text.
struct Lines(Vec<String>);

impl Artifact for Lines {
    const KIND: &str = "lines";

    fn text(&self) -> Option<String> {
        Some(self.0.join(" / "))
    }
}

const SUM: &str = "push i32 6\npush i32 3\ni32.add";

fn air(text: &str) -> Input {
    Input::air(Source::new("test.air", text))
}

fn builder(directives: &str) -> Builder {
    Engine::builder(
        Dialect::parse(&Source::new("test.wistdialect", &format!("dialect Test\n{directives}"))).unwrap(),
    )
}

fn parse(Lines(lines): Lines) -> Result<Module, Diagnostics> {
    air::parse(&Source::new("lines", &lines.join("\n")))
}

/// The toy layer, with a pass that replaces additions by `with`.
fn layered(directives: &str, with: &'static str) -> Builder {
    let split =
        |air: Verified| Lines(air.module().to_string().lines().map(|line| line.trim().to_owned()).collect());
    let check = |lines: &Lines| match lines.0.iter().any(String::is_empty) {
        true => Err(Diagnostic::new(Code::Syntax, "an empty line").into()),
        false => Ok(()),
    };
    let replace =
        move |lines: Lines| Lines(lines.0.iter().map(|line| line.replace("i32.add", with)).collect());
    builder(directives)
        .add_layer(Layer::new::<Verified, Lines>("toy"))
        .add_stage(Stage::converter("split", move |air, _| Ok(split(air))))
        .add_stage(Stage::verifier("check", move |lines, _| check(lines)))
        .add_stage(Stage::pass("replace", move |lines, _| Ok(replace(lines))))
        .add_stage(Stage::converter("join", |lines, _| parse(lines)))
}

fn run(builder: Builder, input: Input) -> Result<(Value, Report), Diagnostics> {
    let (mut report, mut store) = (Report::default(), Store::new());
    let program = builder.build()?.reporting(&mut report).compile(input)?;
    let instance = store.instantiate(&program, |_, _| None).unwrap();
    Ok((store.run(instance, &mut []).unwrap().unwrap(), report))
}

fn names(report: &Report) -> String {
    report.stages.iter().map(|stage| stage.name).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn refusal(builder: Builder) -> (Code, String) {
    let errors = run(builder, air(SUM)).unwrap_err();
    (errors[0].code, errors[0].message.clone())
}

fn idle(name: &'static str) -> Stage {
    Stage::pass(name, |air: Verified, _| Ok(air))
}

#[test]
fn the_default_route_runs_no_pass() {
    let (value, report) = run(Engine::builder(Dialect::default()).backend("interpreter"), air(SUM)).unwrap();
    assert_eq!((value, &*names(&report)), (Value::I32(9), "parse verify policy interpreter"));
}

#[test]
fn a_layer_is_verified_after_each_stage() {
    let (value, report) =
        run(layered("layer toy require\nbackend interpreter", "i32.mul"), air(SUM)).unwrap();
    assert_eq!(value, Value::I32(18));
    assert_eq!(
        names(&report),
        "parse verify policy split check replace check join verify policy interpreter"
    );
    assert!(report.stages.iter().all(|stage| stage.text.is_none()) && report.warnings.is_empty());
    assert!(report.to_string().contains("toy/replace"));
}

#[test]
fn a_layer_or_its_pass_can_be_off() {
    let mut unoptimized = Options::default();
    unoptimized.optimize = false;
    let builders =
        ["", "layer toy off", "layer toy require\ndisable replace"].map(|it| layered(it, "i32.mul"));
    for builder in builders.into_iter().chain([layered("layer toy require", "i32.mul").options(unoptimized)])
    {
        assert_eq!(run(builder, air(SUM)).unwrap().0, Value::I32(9));
    }
}

#[test]
fn debug_keeps_the_text_after_each_stage() {
    let (_, report) = run(layered("layer toy debug", "i32.mul"), air(SUM)).unwrap();
    let text = |name| report.stages.iter().find(|stage| stage.name == name).unwrap().text.as_deref();
    assert_eq!(text("replace"), Some("push i32 6 / push i32 3 / i32.mul"));
    assert_eq!((text("check"), text("parse")), (None, None));
}

#[test]
fn require_fails_where_prefer_warns_and_goes_on() {
    let cases = [
        ("toy", "", "", Code::Syntax, "after `replace`: an empty line"),
        (
            "toy",
            "\nforbid i32.mul",
            "i32.mul",
            Code::Forbidden,
            "after `verify`: dialect Test does not allow `i32.mul`",
        ),
        ("other", "", "i32.mul", Code::NoLayer, "no layer called `other` is registered"),
    ];
    for (layer, more, with, code, message) in cases {
        assert_eq!(
            refusal(layered(&format!("layer {layer} require{more}"), with)),
            (code, message.to_owned())
        );
        let (value, report) = run(layered(&format!("layer {layer} prefer{more}"), with), air(SUM)).unwrap();
        let warnings: Vec<_> = report.warnings.iter().map(|it| (it.code, it.message.clone())).collect();
        assert_eq!(value, Value::I32(9));
        assert_eq!(warnings, [(Code::LayerSkipped, format!("the layer `{layer}` is skipped: {message}"))]);
    }
}

#[test]
fn a_layer_needs_a_way_in_and_out() {
    let unconnected = builder("layer toy require").add_layer(Layer::new::<Verified, Lines>("toy"));
    assert_eq!(
        refusal(unconnected),
        (Code::NoRoute, "no converters lead from verified AIR to lines".to_owned())
    );
}

#[test]
fn facts_are_lost_unless_preserved() {
    const FACT: Property = Property::Fact("sorted");
    let with = |between: Stage| {
        let stages =
            [idle("first").produces(FACT), between, idle("last").requires(FACT).requires(WITHIN_POLICY)];
        stages.into_iter().fold(builder(""), Builder::add_stage)
    };
    assert!(with(idle("between").preserves(FACT)).build().is_ok());
    assert!(with(idle("between").preserves_all()).build().is_ok());
    for between in [idle("between"), idle("between").preserves_all().invalidates(FACT)] {
        let message = "the stage `last` requires the fact `sorted`, which is missing before it";
        assert_eq!(refusal(with(between)), (Code::StageRefused, message.to_owned()));
    }
}

#[test]
fn built_in_passes_declare_what_they_leave() {
    let on_air = |directives| builder(directives).add_stage(idle("last").requires(ALL_REACHABLE));
    assert!(on_air("enable unreachable").build().is_ok());
    assert!(on_air("enable unreachable\nenable constants\nbefore unreachable,constants").build().is_ok());
    assert_eq!(
        refusal(on_air("enable unreachable\nenable jumps\nbefore unreachable,jumps")).0,
        Code::StageRefused
    );

    let last = || Stage::pass("last", |module: ssa::Module, _| Ok(module)).requires(ssa::NO_DEAD_CODE);
    let (_, report) = run(builder("enable Ssa").add_stage(last()), air(SUM)).unwrap();
    assert_eq!(refusal(builder("enable Ssa\ndisable sweep").add_stage(last())).0, Code::StageRefused);
    let merge = "on SSA (requires order, links; preserves no-dead-code; invalidates order, flow, links)\n";
    assert!(report.to_string().contains(merge), "{report}");
}

#[test]
fn capabilities_come_from_the_dialect_the_backend_or_a_stage() {
    let needing =
        |name, builder: Builder| builder.add_stage(idle("needy").requires(Property::Capability(name)));
    let offered = Property::Capability("fast-math");
    let is_refused = |builder| refusal(builder).0 == Code::StageRefused;
    assert!(needing("fast-math", builder("capability fast-math").add_stage(idle("other"))).build().is_ok());
    assert!(needing("fast-math", builder("").add_stage(idle("other").produces(offered))).build().is_ok());
    assert!(needing("i32.mul", builder("")).build().is_ok());
    assert!(is_refused(needing("fast-math", builder(""))));
    assert!(is_refused(needing(
        "fast-math",
        builder("capability fast-math").add_stage(idle("other").invalidates(offered))
    )));
    assert!(is_refused(needing("i32.mul", builder("forbid i32.mul"))));
}

#[test]
fn a_pass_cannot_bring_in_raw_pointers() {
    let raw = |_: Verified| air::verify(air::parse(&Source::new("", "push ptr 8\ni32.load"))?);
    let (code, message) =
        refusal(builder("security trusted").add_stage(Stage::pass("raw", move |air, _| raw(air))));
    assert_eq!((code, message.starts_with("after `raw`: `i32.load`")), (Code::Untrusted, true));
}

#[test]
fn a_front_end_is_a_converter() {
    let input = || Input::new(Lines(SUM.lines().map(str::to_owned).collect()), None);
    assert_eq!(run(builder(""), input()).unwrap_err()[0].code, Code::NoRoute);
    let with_front_end = builder("").add_stage(Stage::converter("join", |lines, _| parse(lines)));
    assert_eq!(run(with_front_end, input()).unwrap().0, Value::I32(9));
}

#[test]
fn the_planner_takes_the_shortest_chain() {
    struct Number<const N: usize>(u32);
    impl<const N: usize> Artifact for Number<N> {
        const KIND: &str = "number";
    }
    fn add<const FROM: usize, const TO: usize>(amount: u32) -> airloom::route::Stage<()> {
        airloom::route::Stage::converter("add", move |from: Number<FROM>, _| {
            Ok(Number::<TO>(from.0 + amount))
        })
    }
    let mut registry = Registry::default();
    for stage in [add::<0, 1>(1), add::<1, 0>(2), add::<1, 2>(4), add::<0, 2>(8), add::<2, 3>(16)] {
        registry.add_stage(stage);
    }
    let route = registry.plan(Kind::of::<Number<0>>(), Kind::of::<Number<3>>(), &Request::default()).unwrap();
    let follow = |input| route.run::<Number<3>>(input, &(), &mut Report::default()).map(|number| number.0);
    assert_eq!(follow(AnyArtifact::new(Number::<0>(0))).unwrap(), 24);
    assert_eq!(follow(AnyArtifact::new(Number::<1>(0))).unwrap_err()[0].code, Code::NoRoute);
    let mut request = Request::default();
    request.layers.push(("missing".to_owned(), airloom::route::Policy::Off));
    let refusal = registry.plan(Kind::of::<Number<0>>(), Kind::of::<Number<3>>(), &request).err();
    assert_eq!(refusal.map(|error| error.code), Some(Code::NoLayer));
}

struct CannotAdd;

// SAFETY: the interpreter does the translating.
unsafe impl Backend for CannotAdd {
    fn name(&self) -> &'static str {
        "narrow"
    }

    fn capabilities(&self) -> Capabilities {
        let mut operations = Interpreter.capabilities();
        operations.set(Intrinsic::I32_ADD, false);
        operations
    }

    fn translate(&self, module: Verified, options: &Options) -> Result<Box<dyn Executable>, Diagnostic> {
        Interpreter.translate(module, options)
    }
}

#[test]
fn no_backend_stands_in_for_another() {
    let narrow = || builder("backend narrow\nenable constants").add_backend(CannotAdd);
    assert_eq!(run(narrow(), air("push i32 4")).unwrap().1.stages.last().unwrap().name, "narrow");
    assert_eq!(
        refusal(narrow()),
        (Code::Unsupported, "the narrow backend does not support `i32.add`".to_owned())
    );
}

#[test]
fn an_engine_is_shared_between_threads() {
    let engine = Engine::new(Dialect::default()).unwrap();
    assert!(std::thread::scope(|scope| scope.spawn(|| engine.compile(air(SUM)).is_ok()).join().unwrap()));
}
