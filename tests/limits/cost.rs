//! Short inputs that ask for much work: each is refused before the work is done, or costs little.

use airloom::air::Signature;
use airloom::diag::Diagnostics;

use super::*;

/// What a refusal may cost. Each of these inputs would take gigabytes to compile.
const REFUSAL_BYTES: usize = 50 << 20;

/// Both backends, with and without optimizing, and the way through SSA and back.
fn routes(adjust: impl Fn(&mut Limits)) -> Vec<Engine> {
    let mut routes = engines(&adjust);
    routes.push(engine("interpreter", true, "enable Ssa", &adjust));
    routes
}

fn with_options(adjust: impl FnOnce(&mut Options)) -> Engine {
    let mut options = Options::default();
    adjust(&mut options);
    Engine::builder(Dialect::default()).options(options).build().unwrap()
}

#[track_caller]
fn assert_refused<T>(case: &str, named: &str, work: impl FnOnce() -> Result<T, Diagnostics>) {
    let (outcome, bytes) = counting::peak(work);
    let errors = outcome.err().unwrap_or_else(|| panic!("{case} is accepted"));
    assert!(
        errors[0].code == Code::Limit && errors[0].message.contains(named),
        "{case}: {}",
        errors[0].message
    );
    assert_eq!(errors.iter().count(), 1, "{case}");
    assert!(bytes < REFUSAL_BYTES, "{case} took {bytes} bytes");
}

/// A module in which `$gives`, `$takes` and `$both` are types of `width` values, and `$f` is the last function.
fn wasm_with(width: usize, fields: &str, code: &str) -> String {
    let types = "i32 ".repeat(width);
    format!(
        "(type $gives (func (result {types}))) (type $takes (func (param {types})))
         (type $both (func (param {types}) (result {types}))) {fields} (table 1 funcref) (func $f {code})"
    )
}

/// A module in which the import `gives` has `width` results.
fn air_with(width: usize, rest: &str) -> String {
    format!("import fn gives() -> ({})|{rest}", "i32, ".repeat(width))
}

#[test]
fn each_way_of_moving_many_values_counts_exactly() {
    let (list, zeros) = ("i32, ".repeat(20), "i32.const 0 ".repeat(20));
    let in_wasm = |fields: &str, code: String| {
        let text = wasm_with(20, fields, &code);
        Box::new(move || vec![wat(&text), binary(&text)]) as Box<dyn Fn() -> Vec<Input>>
    };
    let dead = |code: &str| in_wasm("", format!("(type $gives) unreachable {code}"));
    let text = |language: fn(&str) -> Input, rest: &str| {
        let text = air_with(20, rest);
        Box::new(move || vec![language(&text)]) as Box<dyn Fn() -> Vec<Input>>
    };
    let slide = |module: &mut Module| {
        let mut code = module.main();
        (0..21).for_each(|_| _ = code.push(1));
        code.slide(20, 1);
    };
    let cases = [
        (60, in_wasm(&"(func (type $takes))".repeat(3), String::new())),
        (60, in_wasm(&"(import \"a\" \"b\" (func (type $gives)))".repeat(3), String::new())),
        (60, dead("call $f call $f unreachable")),
        (60, dead("call_indirect (type $both)")),
        (60, dead("return return")),
        (60, dead("block (type $both) end")),
        (60, dead("loop (type $both) end")),
        (60, dead("if (type $both) else end")),
        (60, dead("br 0")),
        (60, dead("br_if 0")),
        (140, dead("br_table 0 0 0")),
        (60, in_wasm("", format!("block (type $gives) i32.const 1 {zeros} br 0 end unreachable"))),
        (60, text(air, "call gives|call gives")),
        (60, text(air, "ret|call gives|call gives")),
        (40, text(air, &format!("func.ref gives|call_indirect () -> ({list})"))),
        (60, text(air, &format!("fn f() -> ({list}) {{|tail_call gives|}}"))),
        (60, text(air, &format!("fn f() -> ({list}) {{|func.ref f|tail_call_indirect () -> ({list})|}}"))),
        (100, text(air, &format!("fn f() -> ({list}) {{|call gives|ret|ret|}}"))),
        (80, text(air, "push i32 1|call gives|slide 20 1")),
        (50, text(air, "import fn f(struct(i32[30]))")),
        (60, text(ssa, "call gives|call gives|return")),
        (50, text(ssa, "fn f(p: struct(i32[30])) {|return|}")),
        (40, Box::new(|| vec![built(slide)])),
    ];
    for (index, (count, inputs)) in cases.iter().enumerate() {
        for engine in routes(|limits| limits.wide_values = *count) {
            for input in inputs() {
                engine.compile(input).unwrap_or_else(|errors| panic!("case {index}: {errors}"));
            }
        }
        for engine in routes(|limits| limits.wide_values = count - 1) {
            for input in inputs() {
                assert_refused(&format!("case {index}"), "`wide_values`", || engine.compile(input));
            }
        }
    }
}

#[test]
fn narrow_signatures_and_jumps_over_a_deep_stack_do_not_count() {
    let jumps = each(100, |i| {
        format!("dup|switch [a{i}] b{i}|a{i}:|push bool true|jmp_if b{i}|slide 8 1|dup|b{i}:|")
    });
    let text = air_with(16, &("call gives|".repeat(100) + &jumps));
    let in_wasm = wasm_with(
        8,
        "",
        &format!("(type $both) unreachable {}", "block (type $both) call $f br 0 end ".repeat(9)),
    );
    for engine in routes(|limits| limits.wide_values = 0) {
        engine.compile(air(&text)).unwrap();
        engine.compile(binary(&in_wasm)).unwrap();
    }
}

#[test]
fn wide_wasm_is_refused_before_it_is_validated() {
    let (engine, many) = (Engine::default(), |text: &str| text.repeat(5000));
    let (calls, zeros) = ("call $f ".repeat(140_000), "i32.const 0 ".repeat(1002));
    let table = |blocks: usize| {
        let (open, targets) = ("block (type $gives) ".repeat(blocks), each(blocks, |i| format!("{i} ")));
        format!("{open} {zeros} br_table {targets} {}", "end ".repeat(blocks))
    };
    for (case, fields, code) in [
        ("calls", String::new(), calls.clone()),
        ("dead calls", String::new(), format!("unreachable {calls}")),
        ("indirect calls", String::new(), many("i32.const 0 call_indirect (type $gives) ")),
        ("a table of 1,000 blocks", String::new(), table(1000)),
        ("a table of 5,000 blocks", String::new(), table(5000)),
        ("a table of one block", String::new(), format!("{zeros} br_table {}", many("0 "))),
        ("dead blocks", String::new(), many("block (type $gives) unreachable end ")),
        ("conditional branches", String::new(), zeros.clone() + &many("i32.const 0 br_if 0 ")),
        ("dead returns", String::new(), "unreachable ".to_owned() + &many("return ")),
        ("functions", many("(func (type $takes))"), String::new()),
        ("imports", many("(import \"\" \"\" (func (type $takes)))"), String::new()),
    ] {
        let input = binary(&wasm_with(1000, &fields, &format!("(type $gives) {code} unreachable")));
        assert_refused(case, "`wide_values`", || engine.check(input));
    }
}

#[test]
fn wasm_text_with_too_many_parameters_is_refused_before_it_is_assembled() {
    let (engine, functions) = (Engine::default(), "(func (type 0))".repeat(50_000));
    let (together, apart) =
        (format!("(param {})", "i32 ".repeat(50_000)), "(param $p i32) (@a b)".repeat(50_000));
    for (case, first) in [
        ("a type", format!("(type (func {together}))")),
        ("one by one", format!("(type (func {apart}))")),
        ("an import", format!("(import \"\" \"\" (func {together}))")),
        ("a block", format!("(func block {together} end)")),
    ] {
        let input = wat(&(first + &functions));
        assert_refused(case, "at most 1000 parameters", || engine.check(input));
    }
    let most = format!("(func (param {}) (param (ref null func)) (local i32))", "i32 ".repeat(999));
    wasm::assemble(&source(&most.repeat(2)), &Limits::default()).unwrap();
}

#[test]
fn wasm_text_that_seeks_many_types_for_many_functions_is_refused() {
    let (engine, types) = (Engine::default(), "(type (func))".repeat(20_000) + "(type $last (func))");
    for index in ["20000", "$last"] {
        let input = wat(&(types.clone() + &format!("(func (type {index}))").repeat(20_000)));
        assert_refused(index, "too many types", || engine.check(input));
    }
    engine.check(wat(&(types + &"(func (type $last) (param))".repeat(20_000)))).unwrap();
}

#[test]
fn named_labels_in_wasm_text_find_the_innermost_block() {
    let code = |[a, b, c, d, e]: [&str; 5]| {
        let text = format!(
            "(func block $a loop $b (if $a (i32.const 0) (then br {a}) (else block br_table {b} {c} end))
             i32.const 0 br_if {d} end br {e} end)"
        );
        wasm::assemble(&source(&text), &Limits::default())
    };
    assert_eq!(code(["$a", "$a", "$b", "$a", "$a"]).unwrap(), code(["0", "1", "2", "1", "0"]).unwrap());
    assert!(code(["0", "0", "0", "0", "$b"]).unwrap_err().message.contains("`$b`"));
}

#[test]
fn wide_air_and_ssa_are_refused_before_their_values_are_made() {
    let engine = with_options(|options| options.limits.wide_values = 100_000);
    let many = |text: &str| text.repeat(5000);
    let variadic = format!("import fn f(...) -> ({})|", "i32, ".repeat(1000));
    let sites =
        each(5000, |i| format!("call f(struct(i32[{}]), struct(i64[{}]))|", i % 200 + 1, i / 200 + 1));
    let long_names = each(10, |i| format!("import fn f{i}({}: struct(i32[1024]))|", "n".repeat(100_000)));
    for (case, text) in [
        ("calls", air_with(1000, &many("call gives|"))),
        ("variadic calls", variadic + &sites),
        ("one signature", format!("import fn f({})", many("struct(i32[1024]), "))),
        ("its results", format!("import fn f() -> ({})", many("struct(i32[1024]), "))),
        ("long names", long_names),
    ] {
        for input in [air(&text), ssa(&text)] {
            assert_refused(case, "`wide_values`", || engine.check(input));
        }
    }
    let input = air(&air_with(
        1000,
        &("call gives|".to_owned() + &each(5000, |i| format!("dup|slide 1000 1|l{i}:|"))),
    ));
    assert_refused("slides", "`wide_values`", || engine.check(input));
    let input = built(|module| {
        let gives = module.function("gives", Signature::new([], [Type::I32; 1000]), Linkage::Import);
        (0..140_000).for_each(|_| _ = module.main().call(gives));
    });
    assert_refused("built calls", "`wide_values`", || engine.check(input));
}

#[test]
fn the_refusal_is_the_same_on_any_number_of_threads() {
    let functions = format!("(func unreachable {} unreachable)", "call $f ".repeat(10)).repeat(200);
    let in_wasm = wasm_with(100, &functions, "(type $gives) unreachable");
    let slides = "ret|slide 100 0|".repeat(5);
    let in_air = each(200, |i| format!("fn f{i}() {{|{slides}}}|"));
    for input in [&(|| binary(&in_wasm)) as &dyn Fn() -> Input, &|| air(&in_air)] {
        let [alone, together] = [1, 4].map(|jobs| {
            let engine = with_options(|options| (options.jobs, options.limits.wide_values) = (jobs, 150_000));
            engine.check(input()).unwrap_err().to_string()
        });
        assert!(alone.contains("`wide_values`"), "{alone}");
        assert_eq!(alone, together);
    }
}

/// The manual's figure.
#[test]
fn what_is_accepted_takes_under_a_kilobyte_for_each_wide_value() {
    const VALUES: usize = 60_000;
    let (targets, gets) =
        (each(60, |i| format!("{i} ")), each(302, |i| format!("(i32.load (i32.const {i}))")));
    let (open, close) = ("block (type $gives) ".repeat(60), "end i32.eqz ".repeat(60));
    let table =
        wasm_with(300, "(memory 1)", &format!("(type $gives) {open} {gets} br_table {targets} {close}"));
    let calls = wasm_with(300, "", &format!("(type $gives) {} return", "call $f ".repeat(190)));
    let slide = |i| format!("dup|slide 300 1|dup|i32.eqz|jmp_if l{}|l{i}:|", i / 2);
    let slides = air_with(300, &("call gives|".to_owned() + &each(95, slide)));
    for engine in routes(|limits| limits.wide_values = VALUES) {
        for (case, input) in [("table", binary(&table)), ("calls", binary(&calls)), ("slides", air(&slides))]
        {
            let (_, bytes) = counting::peak(|| engine.compile(input).unwrap());
            assert!(bytes < 1000 * VALUES, "{case} took {bytes} bytes");
        }
    }
}

#[test]
fn locals_that_wasm_only_declares_cost_nothing() {
    // A function of 50,000 locals, which reads the last.
    const BODY: &[u8] = b"\x0b\x01\xd0\x86\x03\x7f\x20\xcf\x86\x03\x1a\x0b";
    const COUNT: usize = 1000;
    let number = |value: usize| [value as u8 | 0x80, (value >> 7) as u8];
    let section = |id: u8, item: &[u8]| {
        [&[id][..], &number(2 + COUNT * item.len()), &number(COUNT), &item.repeat(COUNT)].concat()
    };
    let bytes = [&b"\0asm\x01\0\0\0\x01\x04\x01\x60\0\0"[..], &section(3, &[0]), &section(10, BODY)].concat();
    for engine in routes(|_| ()) {
        let (_, peak) = counting::peak(|| engine.compile(Input::wasm(bytes.clone())).unwrap());
        assert!(peak < 4000 * COUNT, "{peak} bytes");
    }
}

#[test]
fn a_listing_does_not_multiply_a_long_name() {
    let (engine, name, many) = (Engine::default(), "é".repeat(40_000), |text: &str| text.repeat(1000));
    let private = binary(&format!("(func (@name \"n{name}\") {})", many("call 0 ")));
    let listing = engine.check(private).unwrap().module().to_string();
    assert!((1_000_000..1_100_000).contains(&listing.len()), "{} bytes", listing.len());
    for (case, text) in [
        ("calls", format!("(func (export \"{name}\") {})", many("call 0 "))),
        ("elements", format!("(import \"\" \"{name}\" (func)) (elem func {})", many("0 "))),
        ("a global", format!("(import \"\" \"{name}\" (global i32)) (func {})", many("global.get 0 drop "))),
        ("a table", format!("(table (export \"{name}\") 0 funcref) (func {})", many("table.size 0 drop "))),
    ] {
        let input = binary(&text);
        assert_refused(case, "`wide_values`", || engine.check(input));
    }
}

#[test]
fn stack_maps_count_the_references_that_they_follow() {
    let program = |references: usize, between: &str| {
        let (made, used) = ("call make|".repeat(references), "call take|".repeat(references));
        air(&format!(
            "import fn make() -> ref|import fn take(ref)|import fn ask() -> bool|{made}{between}{used}"
        ))
    };
    let limited = |limit| with_options(|it| (it.stack_maps, it.limits.live_references) = (true, limit));
    if !Native::IS_AVAILABLE {
        return;
    }
    // Twenty references are four too many at each of ten calls. The calls that make and take them count 1 + 2 + 3 each.
    let calls = "call ask|drop|".repeat(10);
    limited(52).compile(program(20, &calls)).unwrap();
    assert_refused("calls", "`live_references`", || limited(51).compile(program(20, &calls)));
    with_options(|it| it.limits.live_references = 0).compile(program(20, &calls)).unwrap();
    let blocks = each(5000, |i| format!("call ask|jmp_if l{i}|trap Unreachable|l{i}:|"));
    for (case, between) in [("many calls", ""), ("many blocks", &blocks)] {
        assert_refused(case, "`live_references`", || limited(100_000).compile(program(5000, between)));
    }
}
