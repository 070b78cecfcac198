//! The limits, in every language and on both backends, and programs that are large, deep or greedy.
#![cfg(feature = "wasm")]

#[path = "../common/mod.rs"]
mod common;
mod cost;
#[path = "../common/counting.rs"]
mod counting;
#[path = "../common/shapes.rs"]
mod shapes;

use airloom::air::{self, Linkage, Module, Size};
use airloom::backend::{Native, Options};
use airloom::catalog::{TrapKind, Type};
use airloom::diag::{Code, Source};
use airloom::engine::{Engine, Input};
use airloom::front::wasm;
use airloom::runtime::{Error, Item, Program, Store, Value};
use airloom::{Dialect, Limits};
use common::configurations::{CONFIGURATIONS, verified};
use common::cores::on_all_cores;
use common::session::Outcome;

/// `|` ends a line.
fn source(text: &str) -> Source {
    Source::new("test", &text.replace('|', "\n"))
}

fn air(text: &str) -> Input {
    Input::air(source(text))
}

fn ssa(text: &str) -> Input {
    Input::ssa(source(text))
}

fn wist(text: &str) -> Input {
    Input::wist(source(text), [])
}

fn wat(text: &str) -> Input {
    Input::wat(source(text))
}

fn binary(text: &str) -> Input {
    Input::wasm(wasm::assemble(&source(text), &Limits::default()).unwrap())
}

fn built(build: impl FnOnce(&mut Module)) -> Input {
    let mut module = Module::new();
    build(&mut module);
    module.into()
}

fn each(count: usize, part: impl Fn(usize) -> String) -> String {
    (0..count).map(part).collect()
}

fn engine(backend: &str, optimize: bool, directive: &str, adjust: impl Fn(&mut Limits)) -> Engine {
    let text = format!("{}|{directive}", Dialect::default().source().unwrap().text().replace('|', " "));
    let mut options = Options::default();
    options.optimize = optimize;
    adjust(&mut options.limits);
    Engine::builder(Dialect::parse(&source(&text)).unwrap())
        .backend(backend)
        .options(options)
        .build()
        .unwrap()
}

/// The oracle first, and the default engine last.
fn engines(adjust: impl Fn(&mut Limits)) -> Vec<Engine> {
    let backends = ["interpreter"].into_iter().chain(Native::IS_AVAILABLE.then_some("native"));
    backends
        .flat_map(|backend| [false, true].map(|optimize| engine(backend, optimize, "", &adjust)))
        .collect()
}

fn run(program: &Program, bindings: &mut [Value]) -> Outcome {
    let mut store = Store::new();
    let instance = store.instantiate(program, |_, _| None).unwrap();
    Outcome::of(store.run(instance, bindings).map(Vec::from_iter))
}

fn on_a_small_stack(work: impl FnOnce() + Send) {
    let thread = std::thread::Builder::new().stack_size(256 << 10);
    std::thread::scope(|scope| thread.spawn_scoped(scope, work).unwrap().join().unwrap());
}

#[test]
fn each_limit_holds_exactly_in_each_language() {
    const LIMIT: usize = 40;
    fn size(min: usize) -> Size {
        Size::new(min as u32, None)
    }
    type Case<'a> = (&'a str, fn(&mut Limits), &'a [fn(usize) -> Input]);
    let cases: [Case; _] = [
        (
            "source_bytes",
            |it| it.source_bytes = LIMIT,
            &[
                |n| air(&format!("{:n$}", "push i32 1")),
                |n| ssa(&format!("{:n$}", "return")),
                |n| wist(&format!("{:n$}", "1")),
                |n| wat(&format!("{:n$}", "(module)")),
                |n| binary(&format!("(@custom \"\" \"{}\")", "x".repeat(n - 11))),
            ],
        ),
        ("nesting", |it| it.nesting = LIMIT, &[|n| wist(&format!("{}1{}", "(".repeat(n), ")".repeat(n)))]),
        (
            "locals",
            |it| it.locals = LIMIT,
            &[
                |n| air(&each(n, |i| format!("local v{i}: i32|"))),
                |n| air(&format!("import fn f({}i32)", "i32, ".repeat(n - 1))),
                |n| ssa(&(each(n, |i| format!("local v{i}: i32|")) + "return")),
                |n| wist(&each(n, |i| format!("let v{i} = 1|"))),
                |n| wat(&format!("(func (param i32) (local {}))", "i32 ".repeat(n - 1))),
                |n| binary(&format!("(func (local {}))", "i32 ".repeat(n))),
                |n| built(|module| (0..n).for_each(|_| _ = module.main().local("", Type::I32))),
            ],
        ),
        (
            "frame_bytes",
            |it| it.frame_bytes = LIMIT,
            &[
                |n| air(&format!("slot a: 1 align 1|slot b: {} align 1", n - 1)),
                |n| ssa(&format!("slot a: {n} align 1|return")),
                |n| built(|module| _ = module.main().slot("", n as u32, 1)),
            ],
        ),
        (
            "memory_pages",
            |it| it.memory_pages = LIMIT as u32,
            &[
                |n| air(&format!("memory heap: {n}")),
                |n| ssa(&format!("memory heap: {n}")),
                |n| wat(&format!("(memory {n})")),
                |n| binary(&format!("(memory {n} 65536)")),
                |n| built(|module| module.memory("", size(n), Linkage::Private)),
            ],
        ),
        (
            "table_elements",
            |it| it.table_elements = LIMIT as u32,
            &[
                |n| air(&format!("table a: func 1|table b: ref {}", n - 1)),
                |n| ssa(&format!("table a: func {n}")),
                |n| wat(&"(table 1 funcref)".repeat(n)),
                |n| binary(&format!("(table {n} externref)")),
                |n| built(|module| _ = module.table("", Type::Func, size(n), Linkage::Private)),
            ],
        ),
    ];
    for (name, adjust, inputs) in cases {
        for engine in engines(adjust) {
            for (index, input) in inputs.iter().enumerate() {
                engine.compile(input(LIMIT)).unwrap_or_else(|errors| panic!("{name} {index}: {errors}"));
                let errors =
                    engine.compile(input(LIMIT + 1)).err().unwrap_or_else(|| panic!("{name} {index}"));
                assert!(
                    errors[0].code == Code::Limit && errors.to_string().contains(name),
                    "{name}: {errors}"
                );
            }
        }
    }
}

#[test]
fn what_the_host_adds_or_instantiates_is_held_to_the_limits_too() {
    let (mut limits, mut store, size) = (Limits::default(), Store::new(), Size::new(3, None));
    (limits.memory_pages, limits.table_elements) = (2, 2);
    assert!(store.add_memory(size, &limits).unwrap_err().to_string().contains("`memory_pages` of 2"));
    assert!(
        store.add_table(Type::Ref, size, &limits).unwrap_err().to_string().contains("`table_elements` of 2")
    );
    let mut options = Options::default();
    options.limits = limits;
    let module = verified(&source("table a: ref 2|table b: ref 1")).unwrap();
    let program = airloom::backend::compile(&airloom::backend::Interpreter, module, &options, None).unwrap();
    let error = store.instantiate(&program, |_, _| None).err().unwrap();
    assert!(error.to_string().contains("`table_elements` of 2"), "{error}");
}

#[test]
fn memories_and_tables_grow_up_to_their_limits() {
    let grow_memory = |by| format!("push i32 {by}|memory.grow|");
    let grow = |table, by| format!("push ref null|push i32 {by}|table.grow {table}|");
    for engine in engines(|it| (it.memory_pages, it.table_elements) = (5, 5)) {
        for (code, old_size) in [
            (grow_memory(4), 1),
            (grow_memory(5), -1),
            (grow_memory(4) + &grow_memory(1), -1),
            (grow("a", 2), 1),
            (grow("a", 3), -1),
            (grow("a", 1) + &grow("b", 2), -1),
            (grow("a", 9) + &grow("b", 2), 2),
        ] {
            let text = format!("memory heap: 1 max 9|table a: ref 1|table b: ref 2|{code}");
            assert_eq!(
                run(&engine.compile(air(&text)).unwrap(), &mut []).0,
                Ok(vec![old_size.into()]),
                "{code}"
            );
        }
    }
}

#[test]
fn limits_do_not_apply_to_what_passes_make() {
    // The way back from SSA gives locals to the values that cross the branch.
    let text = "extern x: i32|extern.get x|dup|dup|i32.mul|dup|i32.eqz|jmp_if end|i32.div_u|extern.get x|end:|i32.sub";
    let engine = engine(Engine::default().backend().name(), true, "enable Ssa", |it| it.locals = 0);
    assert!(engine.optimize(air(text)).unwrap().module().to_string().contains("local "));
    assert_eq!(run(&engine.compile(air(text)).unwrap(), &mut [3.into()]).0, Ok(vec![(-3).into()]));
    // A formula's inputs become parameters.
    assert_eq!(
        engine.formula::<(f64, f64), f64>("a * b", ["a", "b"]).unwrap().call((2.0, 3.0)).unwrap(),
        6.0
    );
}

#[test]
fn endless_recursion_traps_on_a_small_stack_and_the_program_lives_on() {
    let (params, arguments) = (each(3000, |i| format!("p{i}: i64, ")), "push i64 1|".repeat(3001));
    let inputs: [&(dyn Fn() -> Input + Sync); _] = [
        &|| wist("fn f(n) (f(n + 1) * 2)|f(0)"),
        &|| wat("(func $f (export \"_start\") (call $g)) (func $g (call $f))"),
        &|| air("fn f() {|func.ref f|call_indirect ()|}|call f"),
        &|| air("fn f() {|slot big: 1000000|call f|}|call f"),
        &|| air(&format!("fn f({params}q: i64) {{|call g|}}|fn g() {{|{arguments}tail_call f|}}|call g")),
    ];
    // Native code must stop at the thread's bound, long before the limit.
    let interpreters =
        [false, true].map(|optimize| engine("interpreter", optimize, "", |it| it.stack_bytes = 1 << 21));
    let engines = Vec::from_iter(interpreters.into_iter().chain(engines(|_| ()).into_iter().skip(2)));
    on_a_small_stack(|| {
        for (engine, input) in engines.iter().flat_map(|engine| inputs.map(|input| (engine, input))) {
            let (program, mut store) = (engine.compile(input()).unwrap(), Store::new());
            let instance = store.instantiate(&program, |_, _| None).unwrap();
            for _ in 0..2 {
                assert!(
                    matches!(store.run(instance, &mut []), Err(Error::Trap(it)) if it.kind() == TrapKind::StackExhausted)
                );
            }
        }
    });
}

/// Each such call takes the host's stack, on the interpreter too.
#[test]
fn recursion_between_instances_traps_on_a_small_stack() {
    let half = |own: u32| {
        let call = format!("fn f() {{|push i32 {}|table.get t|call_indirect ()|}}", 1 - own);
        air(&format!("import table t: func 2|export {call}|push i32 {own}|func.ref f|table.set t"))
    };
    let engines = engines(|_| ());
    on_a_small_stack(|| {
        for pair in engines.iter().flat_map(|first| engines.iter().map(move |second| [first, second])) {
            let mut store = Store::new();
            let table = store.add_table(Type::Func, Size::new(2, None), &Limits::default()).unwrap();
            let [instance, _] = [0, 1].map(|own| {
                let program = pair[own as usize].compile(half(own)).unwrap();
                let instance = store.instantiate(&program, |_, _| Some(table.into())).unwrap();
                store.run(instance, &mut []).map(|_| instance).unwrap()
            });
            let Some(Item::Func(f)) = store.export(instance, "f") else { panic!("no export") };
            assert_eq!(Outcome::of(store.call(f, &[])).0, Err(TrapKind::StackExhausted));
        }
    });
}

#[test]
fn the_call_depth_follows_stack_bytes() {
    let text = "fn f(n) (if n == 0 then 0 else f(n - 1) + 1)|f(1000)";
    for (bytes, expected) in [(1 << 12, Err(TrapKind::StackExhausted)), (1 << 18, Ok(vec![1000.0.into()]))] {
        for engine in engines(|it| it.stack_bytes = bytes) {
            assert_eq!(run(&engine.compile(wist(text)).unwrap(), &mut []).0, expected);
        }
    }
}

#[test]
fn deep_text_is_safe_on_a_small_stack() {
    const DEPTH: usize = 10_000;
    let nested = |open: &str, inner: &str, close: &str| open.repeat(DEPTH) + inner + &close.repeat(DEPTH);
    let engine = Engine::default();
    on_a_small_stack(|| {
        for open in ["(", "[", "{", "fn f() {|", "(module ", "(func ", "(if (", "(@x ", "(;"] {
            for input in [air, ssa, wat] {
                let errors = engine.compile(input(&format!("({}", open.repeat(DEPTH)))).err().unwrap();
                assert!(!errors.to_string().is_empty());
            }
        }
        let sum = nested("(i32.add (i32.const 1) ", "(i32.const 1)", ")");
        let choice =
            nested("(if (result i32) (local.get 0) (then ", "(i32.const 1)", ") (else (i32.const 0)))");
        for body in [sum, choice, nested("(;", "", ";)") + "(i32.const 1)"] {
            engine.compile(wat(&format!("(func (param i32) (result i32) {body})"))).unwrap();
        }
        let limit = Limits::default().nesting;
        for (text, result) in [
            (format!("1{}", "+1".repeat(5 * DEPTH)), 5 * DEPTH + 1),
            (format!("let x = 1|{}x{}", "(x + ".repeat(limit / 2), ")".repeat(limit / 2)), limit / 2 + 1),
        ] {
            assert_eq!(
                run(&engine.compile(wist(&text)).unwrap(), &mut []).0,
                Ok(vec![(result as f64).into()])
            );
        }
    });
}

/// Memory does not depend on the machine's load, as time does. Growth by the square would give about 100.
#[test]
fn every_shape_compiles_on_a_small_stack_in_linear_memory_and_agrees_with_the_oracle() {
    let engines = engines(|_| ());
    on_all_cores(shapes::SHAPES.iter(), |shape| {
        on_a_small_stack(|| {
            let [small, large] = [2000, 20_000].map(|size| {
                let inputs = shape.inputs(size);
                let (program, bytes) =
                    counting::peak(|| engines[engines.len() - 1].compile(inputs()).unwrap());
                let programs = [program, engines[0].compile(inputs()).unwrap()];
                for x in [1, 77] {
                    let [found, expected] = programs.each_ref().map(|program| shapes::run(program, x));
                    assert_eq!(found, expected, "{} at {size}", shape.name);
                }
                bytes
            });
            assert!(large < 20 * small, "{}: {small} bytes, then {large}", shape.name);
        })
    });
}

/// Selection stops looking through such a chain after a few links, and computes the rest.
#[test]
fn long_chains_of_negations_and_of_casts_keep_their_value() {
    let (negations, casts) = ("bool.not|".repeat(21), "ptr.from_i64|i64.from_ptr|".repeat(10));
    let text = format!("extern x: i64|extern.get x|{casts}push i64 7|extern.get x|i64.eqz|{negations}select");
    let (source, module) = (source(&text), verified(&source(&text)).unwrap());
    for configuration in CONFIGURATIONS.iter() {
        let program = configuration.compile(&module, &source).unwrap();
        for (x, expected) in [(0i64, 7i64), (-5, -5)] {
            assert_eq!(run(&program, &mut [x.into()]).0, Ok(vec![expected.into()]), "{}", configuration.name);
        }
    }
}

/// The switch has no small SSA, so the function keeps its locals, and what it leaves on the stack gets some.
#[test]
fn a_function_that_keeps_its_locals_agrees_everywhere() {
    const CASES: usize = 600;
    let tangle = format!("local.get x|switch [{}c0] c0|", each(CASES, |i| format!("c{i}, ")))
        + &each(CASES, |i| format!("local v{i}: i32|c{i}:|push i32 {i}|local.set v{i}|jmp end|"))
        + "end:|push i32 0|"
        + &each(CASES, |i| format!("local.get v{i}|i32.add|"));
    let text = format!(
        "extern x: i32|extern.get x|push f32 1.5|call f|fn seven() -> i32 {{|push i32 7|}}
         fn f(x: i32, scale: f32) -> f32 {{
         local name: str|local odd: bool|local turns: i32|local sum: f32|local callee: func
         again:|local.get scale|str.const \"a\"|func.ref seven|push i64 -1|push f64 2.5|{tangle}
         local.get odd|bool.not|local.tee odd|jmp_if odd|push i32 100|i32.add|odd:
         slide 1 2|swap|local.tee callee|call_indirect () -> i32|i32.add|swap|local.get name|swap|local.tee name
         str.eq|jmp_if same|push i32 1000|i32.add|same:|f32.convert_i32_s|f32.mul|local.get sum|f32.add|local.set sum
         local.get turns|push i32 1|i32.add|local.tee turns|push i32 3|i32.lt_s|jmp_if again|local.get sum|}}"
    );
    let (source, mut programs) = (source(&text), Vec::new());
    let module = air::verify(air::parse(&source).unwrap()).unwrap();
    assert!(airloom::ssa::Module::from_air(&module).unwrap().to_string().contains("local.get"));
    programs.extend(CONFIGURATIONS.iter().map(|it| (&it.name, it.compile(&module, &source).unwrap())));
    for (name, program) in programs {
        // Three turns give 7 and the case each, the first 1000 more, and the second 100 more.
        for (x, case) in [(5, 5), (599, 599), (1000, 0)] {
            let expected = 1.5 * (3 * (7 + case) + 1100) as f32;
            assert_eq!(run(&program, &mut [x.into()]).0, Ok(vec![expected.into()]), "{name}");
        }
    }
}

#[cfg(target_os = "linux")]
mod without_address_space {
    use super::*;

    fn limit(resource: u32, most: u64) {
        // SAFETY: the call only reads the structure.
        let status =
            unsafe { libc::setrlimit(resource as _, &libc::rlimit { rlim_cur: most, rlim_max: most }) };
        assert_eq!(status, 0);
    }

    /// Leaves the process this much more than it has.
    fn leave(bytes: u64) {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let size = status.lines().find_map(|line| line.strip_prefix("VmSize:")?.strip_suffix("kB"));
        limit(libc::RLIMIT_AS as _, size.unwrap().trim().parse::<u64>().unwrap() * 1024 + bytes);
    }

    fn is_refused<T>(outcome: Result<T, impl Into<Error>>) -> bool {
        matches!(outcome.map_err(Into::into), Err(Error::Rejected(errors)) if errors[0].code == Code::Resources)
    }

    #[test]
    fn memories_tables_and_stacks_fail_as_values() {
        common::child::passes_in_child("greedy programs", || {
            let engines = engines(|it| (it.table_elements, it.stack_bytes) = (u32::MAX, usize::MAX));
            let compile =
                |text| Vec::from_iter(engines.iter().map(|engine| engine.compile(air(text)).unwrap()));
            let refused = ["memory heap: 60000", "table t: ref 100000000"].map(compile);
            let grown = compile("table t: ref 0|push ref null|push i32 100000000|table.grow t");
            let locals = each(10_000, |i| format!("local v{i}: i64|"));
            let deep = [
                format!("fn f() {{|{locals}call f|}}|call f"),
                "fn f() {|slot big: 9000000|call f|}|call f".into(),
            ];
            let deep = deep.each_ref().map(|text| compile(text));
            leave(16 << 20);
            for program in refused.iter().flatten() {
                assert!(is_refused(Store::new().instantiate(program, |_, _| None)));
            }
            grown.iter().for_each(|program| assert_eq!(run(program, &mut []).0, Ok(vec![(-1).into()])));
            for program in deep.iter().flatten() {
                assert_eq!(run(program, &mut []).0, Err(TrapKind::StackExhausted));
            }
        });
    }

    #[test]
    fn code_that_cannot_be_mapped_is_an_error() {
        common::child::passes_in_child("no address space", || {
            let engines = engines(|_| ());
            // This thread's heap has its address space already.
            leave(0);
            for engine in engines {
                let outcome = engine.compile(air("push i32 1"));
                assert_eq!(is_refused(outcome), engine.backend().name() == "native");
            }
        });
    }
}

/// The code for twice the count may be little more than twice as large.
#[track_caller]
fn assert_code_grows_linearly(count: usize, input: impl Fn(usize) -> Input) {
    for engine in engines(|_| ()) {
        let [small, large] =
            [count, 2 * count].map(|count| engine.compile(input(count)).unwrap().code_bytes());
        assert!(large < 3 * small, "{small} bytes became {large}");
    }
}

#[test]
fn handlers_do_not_let_inlining_double_the_code_at_each_level() {
    let (params, all) = ("(e: exn, a: bool, b: bool) -> (bool, bool)", "local.get a|local.get b");
    let first = format!("fn f0{params} {{|local.get a|jmp_if x|local.get b|local.get a|ret|x:|{all}|}}|");
    let next = |n| {
        let calls = format!("local.get e|local.get e|{all}|call f{n}|call f{n}|ret");
        format!("fn f{}{params} {{|local.get e|exn.is_null|jmp_if x|{calls}|x:|{all}|}}|", n + 1)
    };
    assert_code_grows_linearly(12, |count| air(&(first.clone() + &each(count, next))));
}

#[test]
fn a_loops_test_is_not_repeated_with_its_moves_at_every_jump_back() {
    assert_code_grows_linearly(400, |count| {
        let values = each(count, |n| format!("v{n} = i32.mul x, i32 {}|", 2 * n + 3));
        let [forward, backward] = [false, true].map(|is_reversed| {
            each(count, |n| format!(", v{}", if is_reversed { count - 1 - n } else { n }))
        });
        let (params, sum) = (
            each(count, |n| format!(", p{n}: i32")),
            each(count, |n| format!("s{} = i32.xor s{n}, p{n}|", n + 1)),
        );
        let latches = each(count, |n| {
            format!(
                "l{n}:|c{n} = i32.eq i, i32 {n}|branch c{n}, j{n}, l{}|j{n}:|k{n} = i32.add i, i32 {}|jump test(k{n})|",
                n + 1,
                n + 1
            )
        });
        ssa(&format!(
            "export fn f(x: i32) -> i32 {{|{values}jump test(x)|test(i: i32):|more = i32.lt_u i, i32 999|branch more, l0, out(i{forward})
            {latches}l{count}:|jump out(x{backward})|out(s0: i32{params}):|{sum}return s{count}|}}"
        ))
    });
}
