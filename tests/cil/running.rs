//! Programs that `Cil` runs for this process.

use std::sync::Arc;
use std::thread;

use airloom::air::{Module, Signature};
use airloom::backend::Cil;
use airloom::catalog::{TrapKind, Type};
use airloom::engine::Input;
use airloom::runtime::{Error, ImportFn, Instance, Item, Store};
use airloom::{Engine, HostFn, Interrupt, Meter, Value};

use crate::common::session::Session;
use crate::{air, builder};

fn run(engine: &Engine, text: &str) -> Result<Option<Value>, Error> {
    let mut session = Session::new(engine.compile(air(text))?)?;
    session.store.run(session.instance, &mut [])
}

#[track_caller]
fn trap_of<T: std::fmt::Debug>(outcome: Result<T, Error>) -> airloom::Trap {
    match outcome {
        Err(Error::Trap(trap)) => trap,
        other => panic!("{other:?} is no trap"),
    }
}

#[test]
#[cfg(unix)]
fn a_runtime_that_is_missing_or_broken_is_named() {
    let engine = |command: &str| {
        let mut backend = Cil::default();
        backend.runtime = Some(command.into());
        builder().add_backend(backend).build().unwrap()
    };
    let missing = run(&engine("no-such-runtime"), "push i32 1").unwrap_err().to_string();
    assert!(missing.contains("there is no command `no-such-runtime`"), "{missing}");
    let broken = trap_of(run(&engine("false"), "push i32 1"));
    assert!(
        broken.kind() == TrapKind::Backend && broken.message().ends_with("false: it ended early"),
        "{broken}"
    );
}

#[test]
#[ignore = "needs .NET"]
fn endless_recursion_traps_whatever_the_frame() {
    let engine = builder().build().unwrap();
    let large =
        String::from_iter((0..9000).map(|n| format!("local v{n}: i64 | local.get a | local.set v{n} | ")));
    let uses = String::from_iter((0..9000).map(|n| format!("local.get v{n} | i64.xor | ")));
    for body in [
        "local.get a | call f".to_owned(),
        "local.get a | func.ref f | call_indirect (i64) -> i64".to_owned(),
        "local.get a | tail_call g".to_owned(),
        format!("{large}local.get a | call f | {uses}nop"),
    ] {
        let text = format!(
            "fn f(a: i64) -> i64 {{ | {body} | }} | fn g(a: i64) -> i64 {{ | local.get a | call f | }}"
        );
        assert_eq!(
            trap_of(run(&engine, &(text + " | push i64 1 | call f"))).kind(),
            TrapKind::StackExhausted
        );
    }
}

#[test]
#[ignore = "needs .NET"]
fn tail_calls_take_no_stack_even_where_the_arguments_grow() {
    let (params, pushes) =
        (String::from_iter((0..20).map(|n| format!(", p{n}: i64"))), "local.get n | ".repeat(20));
    let text = format!(
        "fn few(n: i64) -> (i64, f64) {{ | local.get n | i64.eqz | jmp_if done | local.get n | {pushes}tail_call many
         done: | push i64 7 | push f64 0.5 | }}
         fn many(n: i64{params}) -> (i64, f64) {{ | local.get p19 | push i64 1 | i64.sub
         func.ref few | tail_call_indirect (i64) -> (i64, f64) | }}
         push i64 5000000 | call few | swap | f64.convert_i64_s | f64.add"
    );
    assert_eq!(run(&builder().build().unwrap(), &text).unwrap(), Some(7.5.into()));
}

#[test]
#[ignore = "needs .NET"]
fn a_trap_has_the_place_that_the_builder_gave() {
    let mut module = Module::new();
    module.main().loc("a.ml", 1, 1).push(1).push(0).loc("b.ml", 2, 7).i32_div_s();
    let program = builder().build().unwrap().compile(Input::new(module, None)).unwrap();
    let mut session = Session::new(program).unwrap();
    let trap = trap_of(session.store.run(session.instance, &mut []));
    assert_eq!(trap.location().unwrap().to_string(), "b.ml:2:7");
}

#[test]
#[ignore = "needs .NET"]
fn long_programs_run() {
    let engine = builder().build().unwrap();
    let step = |n| format!("local.get x | push i32 1 | i32.add | local.set x | jmp b{n} | b{n}: | ");
    let chain = format!("local x: i32 | {}local.get x", String::from_iter((0..15_000).map(step)));
    assert_eq!(run(&engine, &chain).unwrap(), Some(15_000.into()));
    let sum = engine.formula::<(f64,), f64>(&format!("x{}", "+1".repeat(500_000)), ["x"]).unwrap();
    assert_eq!(sum.call((1.0,)).unwrap(), 500_001.0);
}

#[test]
#[ignore = "needs .NET"]
fn fuel_and_interrupts_stop_a_loop() {
    let interrupt = Interrupt::default();
    let spend = |backend: &str| {
        let engine = builder().backend(backend).fuel(1000).build().unwrap();
        let (count, mut meter) = (
            engine.formula::<(f64,), f64>("let i = 0\nwhile i < x (i = i + 1)\ni", ["x"]).unwrap(),
            Meter::new(100),
        );
        (count.call_with((7.0,), &mut meter).unwrap(), meter.fuel, count.call((1e9,)).unwrap_err().kind())
    };
    assert_eq!(spend("cil"), spend("interpreter"));

    // The interrupt comes while the runtime is in a loop that calls no import.
    let (sender, receiver) = std::sync::mpsc::channel();
    let started = HostFn::new("started", move || sender.send(()).is_ok());
    let engine = builder().interrupt(&interrupt).function(started).build().unwrap();
    let endless = engine
        .formula::<(f64,), f64>("let go = started()\nlet n = x\nwhile go (n = n + 1)\nn", ["x"])
        .unwrap();
    thread::scope(|scope| {
        scope.spawn(move || {
            receiver.recv().unwrap();
            thread::sleep(std::time::Duration::from_millis(50));
            interrupt.raise();
        });
        assert_eq!(endless.call((1.0,)).unwrap_err().kind(), TrapKind::Interrupted);
    });
}

#[test]
#[ignore = "needs .NET"]
fn a_host_function_can_run_a_program_and_fail_with_a_position() {
    let inner = Arc::new(builder().build().unwrap().formula::<(f64,), f64>("x * 2", ["x"]).unwrap());
    let twice = HostFn::new("twice", move |x: f64, unit: &str| match unit {
        "kg 𝄞\0" => Ok(inner.call((x,)).unwrap()),
        _ => Err(format!("no {unit}")),
    });
    let engine = builder().function(twice).build().unwrap();
    let outer = engine.formula::<(f64, &str), f64>("1 + twice(x, unit)", ["x", "unit"]).unwrap();
    thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| assert_eq!(outer.call((4.0, "kg 𝄞\0")).unwrap(), 9.0));
        }
    });
    let trap = outer.call((4.0, "lb")).unwrap_err();
    assert_eq!((trap.message(), trap.span().unwrap().start), ("a host function failed: no lb".to_owned(), 4));
}

fn instantiate(store: &mut Store, text: &str, import: impl Fn(&str) -> Item) -> Instance {
    let program = builder().build().unwrap().compile(air(text)).unwrap();
    store.instantiate(&program, |_, name| Some(import(name))).unwrap()
}

#[test]
#[ignore = "needs .NET"]
fn instances_share_functions_and_globals() {
    let mut store = Store::new();
    let shared = store.add_global(1i32.into());
    let text = "import global g: i32 | export fn apply(f: func) -> i32 { | push i32 20 | global.set g
                local.get f | tail_call_indirect () -> i32 | }";
    let library = instantiate(&mut store, text, |_| shared.into());
    let apply = store.export(library, "apply").unwrap();
    // `a` and `b` are one global, which the other instance changes before it calls back.
    let text = "import global a: i32 | import global b: i32 | import fn apply(func) -> i32
                fn back() -> i32 { | global.get a | push i32 1 | i32.add | global.set a | global.get b | }
                func.ref back | call apply | global.get a | i32.add";
    let user = instantiate(&mut store, text, |name| if name == "apply" { apply } else { shared.into() });
    assert_eq!(store.run(user, &mut []).unwrap(), Some(42.into()));

    let Item::Func(apply) = apply else { panic!("`apply` is a function") };
    let other = store.add_function(ImportFn::new(Signature::new([], [Type::I64]), |_, _, _| Ok(())));
    assert_eq!(trap_of(store.call(apply, &[other.into()])).kind(), TrapKind::SignatureMismatch);
}

#[test]
#[ignore = "needs .NET"]
fn a_program_outlives_the_process_that_first_ran_it() {
    let engine = Engine::builder(airloom::Dialect::default()).backend("cil").build().unwrap();
    let formula = |n: i32| engine.formula::<(f64,), f64>(&format!("x + {n}"), ["x"]).unwrap();
    let first = formula(0);
    for n in 0..1100 {
        assert_eq!(formula(n).call(first.call((0.5,)).map(|x| (x,)).unwrap()).unwrap(), f64::from(n) + 0.5);
    }
}
