//! Dialects: the file format, the builder, and what they make an engine do.

use airloom::backend::Processor;
use airloom::diag::{Code, Diagnostics, Source};
use airloom::dialect::{Dialect, LanguageModule, Security};
use airloom::engine::{Engine, Input};
use airloom::route::Report;

fn parse(text: &str) -> Result<Dialect, Diagnostics> {
    Dialect::parse(&Source::new("test.wistdialect", text))
}

fn engine(directives: &str) -> Result<Engine, Diagnostics> {
    Engine::new(parse(&format!("dialect Test\n{directives}"))?)
}

fn air(text: &str) -> Input {
    Input::air(Source::new("test.air", text))
}

/// Each error as `LINE:COLUMN message (hint)`.
fn summary(errors: &Diagnostics) -> Vec<String> {
    let place = |start| errors.text().unwrap().line_and_column(start);
    let described = errors.iter().map(|error| {
        let (line, column) = place(error.span.unwrap().start);
        format!(
            "{line}:{column} {}{}",
            error.message,
            error.hint.as_ref().map_or(String::new(), |it| format!(" ({it})"))
        )
    });
    described.collect()
}

fn passes(engine: &Engine) -> String {
    let mut report = Report::default();
    engine.reporting(&mut report).optimize(air("push i32 1")).unwrap();
    let names = report.stages.iter().map(|stage| stage.name);
    names.filter(|name| !["parse", "verify", "policy"].contains(name)).collect::<Vec<_>>().join(" ")
}

const PRICING: &str = "# prices\ndialect Priser_å\nuse Arithmetic, Variables // why\n\nexclude Loops\n\
                       backend cil,interpreter\nenable BooleanOptimization\nforbid f64.div\nsecurity trusted";

#[track_caller]
fn assert_is_pricing(dialect: Dialect) {
    assert_eq!((dialect.name(), dialect.security()), ("Priser_å", Security::Trusted));
    assert!(
        dialect.modules().contains(LanguageModule::Identifier)
            && !dialect.modules().contains(LanguageModule::Loops)
    );
    assert!(dialect.exposes("cil") && !dialect.exposes("native") && !dialect.exposes("compiler"));
    let engine = Engine::new(dialect).unwrap();
    assert_eq!(passes(&engine), "booleans jumps unreachable");
    assert_eq!(engine.check(air("push f64 1\ndup\nf64.div")).unwrap_err()[0].code, Code::Forbidden);
}

#[test]
fn a_file_means_the_same_however_it_is_saved() {
    let utf16 =
        |unit: fn(u16) -> [u8; 2]| format!("\u{feff}{PRICING}").encode_utf16().flat_map(unit).collect();
    let files: [Vec<u8>; 6] = [
        PRICING.into(),
        format!("\u{feff}{}\r\n\r\n", PRICING.replace('\n', " \r\n")).into(),
        PRICING.replace(' ', "\t").replace('\n', "\r").into(),
        PRICING.replace(' ', "\u{a0}").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    files
        .iter()
        .for_each(|bytes| assert_is_pricing(Dialect::parse(&Source::decode("", bytes).unwrap()).unwrap()));
}

#[test]
fn the_builder_says_what_a_file_does() {
    let builder = Dialect::builder("Priser_å").uses(["Arithmetic", "Variables"]).exclude(["Loops"]);
    let builder =
        builder.backends(["cil", "interpreter"]).enable(["BooleanOptimization"]).forbid(["f64.div"]);
    assert_is_pricing(builder.clone().security(Security::Trusted).build().unwrap());
    assert_eq!(builder.allow(["f64.div"]).build().unwrap_err()[0].code, Code::Contradiction);
}

#[test]
fn each_mistake_is_named_at_its_place() {
    let cases = [
        ("forbd f64.div", "2:1 unknown directive `forbd` (did you mean `forbid`?)"),
        ("forbid f64.dvi", "2:8 unknown intrinsic `f64.dvi` (did you mean `f64.div`?)"),
        ("use Lops", "2:5 there is no module or group `Lops` (did you mean `Loops`?)"),
        ("use", "2:1 `use` needs a name (for example, `use Arithmetic,Numbers`)"),
        ("exclude Loops Labels", "2:15 expected a comma before this name (for example, `exclude Loops`)"),
        ("exclude Loops,", "2:14 expected a name after the comma, on the same line"),
        ("exclude ,Loops", "2:9 expected a name"),
        ("use Loops，Labels", "2:10 unexpected full-width character (U+FF0C)"),
        ("capability unsafe–interop", "2:18 unexpected typographic dash (U+2013) (replace it with `-`)"),
        ("use Lo\u{200d}ops", "2:7 unexpected invisible character (U+200D)"),
        ("security open", "2:10 unknown security level `open` (expected one of: restricted, trusted)"),
        ("security trusted now", "2:18 expected the end of the line"),
        ("layer ssa", "2:1 `layer` needs two names"),
        ("layer ssa required", "2:11 unknown policy `required` (did you mean `require`?)"),
        ("dialect Again", "2:1 `dialect` must come first, and only once"),
        (
            "use Variables\nexclude Identifier",
            "3:9 the module Identifier is excluded, but Variables needs it",
        ),
        ("use Power\nexclude Arithmetic", "3:9 the module Arithmetic is excluded, but Power needs it"),
        (
            "use NativeTypes,Power\nexclude Arithmetic",
            "3:9 the module Arithmetic is excluded, but Power needs it",
        ),
        ("use NativeTypes\nexclude Scopes", "3:9 the module Scopes is excluded, but NativeTypes needs it"),
        ("security trusted\nsecurity restricted", "3:10 `security` is both restricted and trusted"),
        ("enable jumps\ndisable jumps", "3:9 `jumps` is both enabled and disabled"),
        ("allow f64.div\nforbid f64.div", "3:8 `f64.div` is both allowed and forbidden"),
        ("layer ssa off\nlayer ssa prefer", "3:7 `ssa` is given two policies"),
        ("enable Ssa\nlayer ssa off", "3:7 this policy contradicts `enable Ssa`"),
        ("disable Ssa\nlayer ssa prefer", "3:7 this policy contradicts `disable Ssa`"),
        ("capability unsafe-interop", "2:12 `unsafe-interop` needs `security trusted`"),
        ("allow i32.load", "2:7 `i32.load` needs `security trusted`"),
        ("backend nativ", "2:9 unknown backend `nativ` (did you mean `native`?)"),
        ("enable ssa", "2:8 unknown optimizer `ssa` (did you mean `Ssa`?)"),
        ("capability wings", "2:12 unknown capability `wings`"),
        ("layer mist require", "2:7 no layer called `mist` is registered"),
        ("layer sssa off", "2:7 no layer called `sssa` is registered (did you mean `ssa`?)"),
        ("before Loops,Labls", "2:14 unknown module or optimizer `Labls` (did you mean `Labels`?)"),
        (
            "before Loops,Labels\nafter Loops,Labels",
            "3:7 the ordering directives form a cycle: Loops before Labels before Loops",
        ),
        (
            "enable jumps\nrequires jumps,constants",
            "3:16 `jumps` requires `constants`, which is not selected",
        ),
        (
            "enable constants,jumps\nbefore constants,jumps\nafter ArithmeticOptimization,jumps",
            "3:8 the ordering directives put the pass `constants` in or after a cycle",
        ),
    ];
    for (directives, expected) in cases {
        let found =
            summary(&engine(directives).err().unwrap_or_else(|| panic!("`{directives}` is accepted")));
        assert!(found.len() == 1 && found[0].starts_with(expected), "{directives}: {found:?}");
    }
}

#[test]
fn one_run_reports_several_mistakes() {
    let errors = parse("use Lops\nfrobnicate\nforbid nothing\n").unwrap_err();
    let places: Vec<_> = summary(&errors).iter().map(|error| error[..3].to_owned()).collect();
    assert_eq!(places, ["1:1", "1:5", "2:1", "3:8"]);
    assert_eq!(
        summary(&parse("# nothing\n").unwrap_err()),
        ["1:1 a dialect file must start with `dialect NAME`"]
    );
}

#[test]
fn a_long_chain_of_ordering_directives_needs_no_stack() {
    let chain: String = (0..20_000).map(|index| format!("m{index},")).collect();
    let check = move || parse(&format!("dialect Long\nbefore {chain}m0")).unwrap_err()[0].code;
    let thread = std::thread::Builder::new().stack_size(256 << 10).spawn(check).unwrap();
    assert_eq!(thread.join().unwrap(), Code::OrderCycle);
}

#[test]
fn switches_choose_and_order_the_passes() {
    let cases = [
        ("", ""),
        ("enable EGraphOptimization", "constants identities locals booleans comparisons jumps unreachable"),
        ("enable LocalVariablesOptimization", "locals"),
        ("enable NativeTypesOptimization,NativeCilOptimization", "constants comparisons jumps unreachable"),
        ("enable ArithmeticOptimization,ComparisonIntrinsicOptimization", "constants comparisons"),
        ("enable BooleanOptimization\ndisable jumps,NativeCilOptimization", "booleans unreachable"),
        (
            "enable BooleanOptimization,constants\nafter constants,BooleanOptimization",
            "booleans jumps unreachable constants",
        ),
        ("enable jumps,booleans\nrequires booleans,jumps\ndisable Ssa", "jumps booleans"),
    ];
    for (directives, expected) in cases {
        assert_eq!(passes(&engine(directives).unwrap()), expected, "{directives}");
    }
}

#[test]
fn policy_is_checked_before_anything_folds_and_where_nothing_runs() {
    let engine = engine("enable EGraphOptimization\nforbid f64.div").unwrap();
    for text in [
        "push f64 1\npush f64 2\nf64.div",
        "push f64 1\nret\nf64.div",
        "fn unused(a: f64) {\nret\nf64.div\n}",
    ] {
        let errors = engine.compile(air(text)).err().unwrap();
        assert_eq!(summary(&errors), ["3:1 dialect Test does not allow `f64.div`"]);
    }
}

#[test]
fn allow_leaves_only_variables_besides() {
    let engine = engine("allow f64.add").unwrap();
    assert!(engine.check(air("extern x: f64\nextern.get x\ndup\nf64.add\nfuel.spend")).is_ok());
    assert_eq!(engine.check(air("push f64 1\ndup\nf64.mul")).unwrap_err()[0].code, Code::Forbidden);
}

#[test]
fn raw_pointers_need_trust_and_the_unsafe_entry_point() {
    let raw = || air("slot cell: 4 align 4\naddr cell\ndrop");
    let (restricted, trusted) = (engine("").unwrap(), engine("security trusted").unwrap());
    // SAFETY: the program only takes an address.
    let (refused, accepted) = unsafe { (restricted.compile_trusted(raw()), trusted.compile_trusted(raw())) };
    assert!(accepted.is_ok() && trusted.check(raw()).is_ok());
    for errors in [refused.err(), trusted.compile(raw()).err(), restricted.check(raw()).err()] {
        assert_eq!(errors.unwrap()[0].code, Code::Untrusted);
    }
}

#[test]
fn a_backend_must_be_exposed() {
    let errors = Engine::builder(parse("dialect Slow\nbackend interpreter").unwrap())
        .backend("compiler")
        .build()
        .err()
        .unwrap();
    assert_eq!(errors[0].message, "dialect Slow does not expose the native backend, only: interpreter");
    // Whether or not this host has the native backend, the interpreter does not stand in.
    let chosen =
        engine("backend native").map(|engine| engine.backend().name()).map_err(|errors| errors[0].code);
    assert!([Ok("native"), Err(Code::Unsupported)].contains(&chosen));
}

#[test]
fn every_preset_is_valid_and_only_one_is_trusted() {
    for name in Dialect::presets() {
        let dialect = Dialect::preset(name).unwrap();
        assert_eq!(dialect.security() == Security::Trusted, name == "trusted");
        if dialect.exposes("interpreter") {
            let stages = passes(&Engine::new(dialect).unwrap());
            assert_eq!(stages.contains("simplify"), name == "ssa", "{name}: {stages}");
            assert!(name == "ssa" || stages.is_empty(), "{name}: {stages}");
        }
    }
    assert_eq!(Dialect::preset("trustd").unwrap_err()[0].hint.as_deref(), Some("did you mean `trusted`?"));
}

#[test]
fn the_preset_ssa_has_the_language_of_pricing_restricted() {
    let [ssa, pricing] = ["ssa", "pricing-restricted"].map(|name| Dialect::preset(name).unwrap().modules());
    assert_eq!(ssa, pricing);
}

#[test]
fn native_types_bring_the_four_operators_and_nothing_else() {
    use LanguageModule::*;
    for directives in ["use NativeTypes", "use NativeTypes,Numbers\nexclude Arithmetic,ParametersSetter"] {
        let modules: Vec<_> = engine(directives).unwrap().dialect().modules().iter().collect();
        assert_eq!(modules, [Whitespaces, Scopes, NativeTypes, Arithmetic], "{directives}");
    }
    let without = engine("use NativeTypes,Numbers\nexclude NativeTypes,Arithmetic").unwrap();
    assert_eq!(without.dialect().modules().iter().collect::<Vec<_>>(), [Whitespaces, Numbers]);
}

#[test]
fn the_native_backends_own_optimizer_keeps_to_the_dialect() {
    const TEXT: &str = "fn tenth(x: i64) -> i64 {\nlocal.get x\npush i64 10\ni64.div_u\n}\n\
                        extern x: i64\nextern.get x\ncall tenth";
    let counts = |directives| {
        let engine = engine(directives).unwrap();
        let code =
            Processor::X86_64.assembly(&engine.optimize(air(TEXT)).unwrap(), engine.options()).unwrap();
        ["div", "call"].map(|word| code.split_whitespace().filter(|&it| it == word).count())
    };
    assert_eq!(counts(""), [0, 0]);
    assert_eq!(counts("disable inline"), [0, 1]);
    // The inlined copy divides too.
    for directives in
        ["forbid i64.mul_high_u", "allow i64.div_u", "disable simplify", "enable Ssa\ndisable simplify"]
    {
        assert_eq!(counts(directives), [2, 0], "{directives}");
    }
}
