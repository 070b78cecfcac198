//! The embedding API, as an application uses it, on every backend.

#[cfg(feature = "arrow")]
mod arrow;
mod batches;
mod columns;
mod entering;
mod json;
mod stopping;
mod structs;

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use airloom::air::passes::Stage;
use airloom::air::{Linkage, Module, Verified};
use airloom::backend::{Native, Options};
use airloom::catalog::{Constant, Intrinsic, TrapKind, Type};
use airloom::diag::Code;
use airloom::engine::{BatchError, Builder, Input};
use airloom::runtime::Store;
use airloom::{
    Bindings, Dialect, Engine, HostFn, HostInput, HostType, Interrupt, Meter, Object, Value, ValueType, host,
};

/// An engine per backend and level of optimization.
fn engines_with(preset: &str, configure: impl Fn(Builder) -> Builder) -> Vec<Engine> {
    let backends = ["interpreter"].into_iter().chain(Native::IS_AVAILABLE.then_some("native"));
    let engine = |(backend, optimize)| {
        let mut options = Options::default();
        (options.optimize, options.verify_each, options.limits.stack_bytes) = (optimize, true, 1 << 18);
        configure(Engine::builder(Dialect::preset(preset).unwrap()).backend(backend).options(options))
            .build()
            .unwrap()
    };
    backends.flat_map(|backend| [(backend, false), (backend, true)]).map(engine).collect()
}

fn engines() -> Vec<Engine> {
    engines_with("full-default-native", |builder| builder)
}

fn is_native(engine: &Engine) -> bool {
    engine.backend().name() == "native"
}

#[test]
fn a_formula_that_cannot_trap_is_entered_directly() {
    for engine in engines() {
        let text = "if open and n < 0 and m < 0 then x * 2 + y else x";
        let mixed =
            engine.formula::<(f64, i32, bool, f32, i64), f64>(text, ["x", "n", "open", "y", "m"]).unwrap();
        assert_eq!(mixed.is_direct(), is_native(&engine));
        assert_eq!(mixed.call((4.0, -1, true, 0.5, i64::MIN)).unwrap(), 8.5);
        assert_eq!(mixed.call((4.0, -1, false, 0.5, -1)).unwrap(), 4.0);
        assert!(!engine.formula::<(f64,), bool>("x > 1", ["x"]).unwrap().call((0.5,)).unwrap());
        assert_eq!(engine.formula::<(i32,), i32>("n", ["n"]).unwrap().call((-7,)).unwrap(), -7);
        assert_eq!(engine.formula::<(i32,), i64>("n", ["n"]).unwrap().call((-7,)).unwrap(), -7);
        assert_eq!(engine.formula::<(f32,), f32>("x * x", ["x"]).unwrap().call((1.5,)).unwrap(), 2.25);
    }
}

#[test]
fn arguments_on_the_stack_and_calls_go_through_a_context() {
    type Ten = (f64, f64, f64, f64, f64, f64, f64, f64, f64, f64);
    for engine in engines() {
        let wide = engine
            .formula::<Ten, f64>("a + i * j", ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"])
            .unwrap();
        assert_eq!(wide.call((1., 2., 3., 4., 5., 6., 7., 8., 9., 10.)).unwrap(), 91.0);
        let power = engine.formula::<(f64, f64), f64>("x ** y", ["x", "y"]).unwrap();
        assert_eq!(power.call((2.0, 10.0)).unwrap(), 1024.0);
        assert!(!wide.is_direct() && !power.is_direct());
    }
}

#[test]
fn a_trap_points_at_its_text_and_the_formula_lives_on() {
    for engine in engines() {
        let divide = engine.formula::<(i32, i32), i32>("a / b", ["a", "b"]).unwrap();
        let trap = divide.call((1, 0)).unwrap_err();
        assert_eq!((trap.kind(), trap.span().unwrap().start), (TrapKind::DivideByZero, 2));
        assert!(trap.to_string().contains("a / b"));
        assert_eq!(divide.call((7, 2)).unwrap(), 3);
    }
}

#[test]
fn functions_of_the_program_see_the_arguments() {
    let text =
        "fn power(n: i32) (let rest = n - 1; if n == 0 then 1l else base * power(rest))\npower(count) + base";
    for engine in engines() {
        let formula = engine.formula::<(i64, i32), i64>(text, ["base", "count"]).unwrap();
        assert_eq!(formula.call((3, 4)).unwrap(), 84);
        assert_eq!(formula.call((1, i32::MAX)).unwrap_err().kind(), TrapKind::StackExhausted);
    }
}

#[test]
fn strings_are_borrowed_for_one_call() {
    for engine in engines() {
        let text = r#"if starts_with(code, "D") then code else "other""#;
        let formula: airloom::Formula<(&'static str,), String> = engine.formula(text, ["code"]).unwrap();
        for (code, expected) in [("DE", "DE"), ("SE", "other"), ("", "other")] {
            assert_eq!(formula.call((&String::from(code),)).unwrap(), expected);
        }
    }
}

#[test]
fn a_result_must_have_the_type_that_the_host_asks_for() {
    let engine = Engine::default();
    assert_eq!(engine.formula::<(f64,), bool>("x + 1", ["x"]).err().unwrap()[0].code, Code::TypeMismatch);
    assert_eq!(engine.formula::<(f64,), ()>("x == 1", ["x"]).err().unwrap()[0].code, Code::Discarded);
    assert_eq!(engine.formula::<(f64,), ()>("x = 1", ["x"]).err().unwrap()[0].code, Code::ReadOnly);
    assert_eq!(
        engine.formula::<(f64, f64), f64>("x", ["x", "x"]).err().unwrap()[0].code,
        Code::DuplicateName
    );
}

#[derive(Bindings, Clone, Debug, PartialEq)]
#[repr(C)]
struct Order<'a> {
    #[binding(mutable)]
    approved: bool,
    urgent: bool,
    #[binding(mutable)]
    count: i32,
    weight: f32,
    #[binding(skip)]
    secret: u8,
    #[binding(name = "land")]
    country: &'a str,
    r#type: String,
    #[binding(mutable)]
    total: f64,
}

#[test]
fn a_rule_reads_and_writes_fields_in_place() {
    let country = String::from("SE");
    let (r#type, country) = ("box".to_owned(), &*country);
    let start = Order {
        approved: false,
        urgent: true,
        count: 3,
        weight: 1.5,
        secret: 9,
        country,
        r#type,
        total: 0.0,
    };
    for engine in engines() {
        let text = "fn bump() (count += 1)\napproved = urgent and land == \"SE\"\nbump()\ntotal = count * weight\ntype";
        let mut order = start.clone();
        assert_eq!(engine.rule::<Order, String>(text).unwrap().run_mut(&mut order).unwrap(), "box");
        assert_eq!(order, Order { approved: true, count: 4, total: 6.0, ..start.clone() });

        engine.rule::<Order, ()>("total = total + weight").unwrap().run_mut(&mut order).unwrap();
        let trapping = engine.rule::<Order, ()>("count = 0; approved = false; count = 1 / count").unwrap();
        assert_eq!(trapping.run_mut(&mut order).unwrap_err().kind(), TrapKind::DivideByZero);
        assert_eq!(order, Order { count: 0, total: 7.5, ..start.clone() });

        let counting = engine.rule::<Order, ()>("count = 7").unwrap();
        counting.run_mut_with(&mut order, &mut Meter::new(u64::MAX)).unwrap();
        assert_eq!(order.count, 7);
        assert_eq!(
            counting.run_mut_with(&mut order, &mut Meter::new(1)).unwrap_err().kind(),
            TrapKind::Unmetered
        );

        assert_eq!(engine.rule::<Order, ()>("urgent = false").err().unwrap()[0].code, Code::ReadOnly);
        assert_eq!(engine.rule::<Order, i32>("secret").err().unwrap()[0].code, Code::UnknownName);
    }
}

#[test]
fn a_script_checks_its_values_and_hands_back_assignments() {
    let inputs = [HostInput::new("n", Type::I32).mutable(), HostInput::new("name", Type::Str).mutable()];
    for engine in engines() {
        let script = engine.script("name = \"new\"; n = n - 1; 10 / n", inputs.clone()).unwrap();
        assert_eq!(script.result_type(), Some(&Type::I32.into()));
        let mut values = [Value::I32(-1), "old".into()];
        assert_eq!(script.run(&mut values).unwrap(), Some(Value::I32(-5)));
        assert_eq!(values, [Value::I32(-2), "new".into()]);
        values[0] = Value::I32(1);
        assert!(matches!(script.run(&mut values), Err(airloom::Error::Trap(_))));
        assert_eq!(values[0], Value::I32(0));
        let refusal = |values: &mut [Value]| script.run(values).unwrap_err().to_string();
        assert!(refusal(&mut [Value::I32(1), Value::I64(8)]).contains("`name` needs a value of type str"));
        assert!(refusal(&mut []).contains("the number of values is 0, but that of inputs is 2"));
    }
}

#[test]
fn validation_runs_nothing() {
    let engine = Engine::builder(Dialect::default())
        .function(HostFn::new("boom", || -> f64 { std::process::abort() }).pure().trusted())
        .build()
        .unwrap();
    let inputs = ["a", "b"].map(|name| HostInput::new(name, Type::F64));
    let summary = engine.validate("b > boom()", &inputs).unwrap();
    assert_eq!((summary.result, summary.used_inputs), (Some(Type::Bool.into()), vec![1]));
    assert_eq!(engine.free_variables("let t = y * 2; t + x + y").unwrap(), ["y", "x"]);
    let forbidding = Dialect::parse(&"dialect D\nuse FullLanguage\nforbid f64.div".into()).unwrap();
    assert_eq!(
        Engine::new(forbidding).unwrap().validate("a / b", &inputs).unwrap_err()[0].code,
        Code::Forbidden
    );
}

#[test]
fn a_batch_fills_its_results_up_to_a_trap() {
    for engine in engines() {
        let batch =
            engine.batch::<(f32, bool, i64), f64>("if on then x * 2.0 else n", ["x", "on", "n"]).unwrap();
        let mut results = [0.0; 3];
        batch.run((&[1.5, 2.0, 4.0], &[true, false, true], &[7, 8, 9]), &mut results).unwrap();
        assert_eq!(results, [3.0, 8.0, 8.0]);
        batch.run((&[], &[], &[]), &mut []).unwrap();
        let short = batch.run((&[1.0; 3], &[true; 2], &[0; 3]), &mut results);
        assert!(matches!(short, Err(BatchError::Length { column: 1, found: 2, wanted: 3 })));

        let (divides, mut results) = (engine.batch::<(i32,), bool>("12 / n > 3", ["n"]).unwrap(), [true; 4]);
        let outcome = divides.run((&[6, 4, 0, 6],), &mut results);
        assert!(
            matches!(outcome, Err(BatchError::Trap { row: 2, trap }) if trap.kind() == TrapKind::DivideByZero)
        );
        assert_eq!(results, [false, false, true, true]);
    }
}

#[test]
fn a_batch_agrees_with_the_formula_row_by_row() {
    let text = "fn scaled(k) (k * x)\nlet sum = 0; let i = 0; while i < n (i += 1; sum += scaled(i)); sum";
    let (xs, ns) = ([2.0, -1.0, 0.5], [3.0, 0.0, 4.0]);
    // By way of SSA, the formula ends in a `ret`.
    let by_ssa = Dialect::parse(&"dialect D\nuse FullLanguage\nenable Ssa".into()).unwrap();
    for engine in
        engines_with("full-default", |builder| builder).into_iter().chain([Engine::new(by_ssa).unwrap()])
    {
        let (formula, mut results) = (engine.formula::<(f64, f64), f64>(text, ["x", "n"]).unwrap(), [9.0; 3]);
        engine.batch::<(f64, f64), f64>(text, ["x", "n"]).unwrap().run((&xs, &ns), &mut results).unwrap();
        assert_eq!(results, [12.0, 0.0, 5.0]);
        assert_eq!([0, 1, 2].map(|row| formula.call((xs[row], ns[row])).unwrap()), results);
    }
}

const COUNT_TO_N: &str = "let i = 0.0; while i < n (i += 1); i";

#[test]
fn fuel_runs_out_at_the_same_point_everywhere() {
    for engine in engines_with("full-default", |builder| builder.fuel(11)) {
        let count = engine.formula::<(f64,), f64>(COUNT_TO_N, ["n"]).unwrap();
        assert_eq!(count.call((11.0,)).unwrap_err().kind(), TrapKind::OutOfFuel);
        assert_eq!(count.call((10.0,)).unwrap(), 10.0);
        let mut meter = Meter::new(100);
        assert_eq!((count.call_with((50.0,), &mut meter).unwrap(), meter.fuel), (50.0, 49));
        let endless = engine.formula::<(), ()>("while true ()", []).unwrap();
        assert_eq!(endless.call(()).unwrap_err().kind(), TrapKind::OutOfFuel);
        let batch = engine.batch::<(f64,), f64>(COUNT_TO_N, ["n"]).unwrap();
        assert!(matches!(
            batch.run((&[20.0, 10.0, 1.0],), &mut [0.0; 3]),
            Err(BatchError::Trap { row: 2, .. })
        ));
    }
}

#[test]
fn another_thread_can_interrupt() {
    let interrupt = Interrupt::default();
    for engine in engines_with("full-default", |builder| builder.interrupt(&interrupt)) {
        let count = engine.formula::<(f64,), f64>(COUNT_TO_N, ["n"]).unwrap();
        std::thread::scope(|scope| {
            let running = scope.spawn(|| count.call((f64::INFINITY,)));
            interrupt.raise();
            assert_eq!(running.join().unwrap().unwrap_err().kind(), TrapKind::Interrupted);
        });
        interrupt.clear();
        assert_eq!(count.call((3.0,)).unwrap(), 3.0);
    }
}

#[test]
fn threads_share_a_program_that_outlives_its_engine() {
    for engine in
        engines_with("full-default-native", |builder| builder.function(HostFn::new("twice", |n: i64| 2 * n)))
    {
        let formula = engine.formula::<(i64,), i64>("twice(600 / n)", ["n"]).unwrap();
        drop(engine);
        std::thread::scope(|scope| {
            for n in 0..4 {
                let (formula, expected) = (&formula, 1200i64.checked_div(n));
                scope.spawn(move || (0..500).for_each(|_| assert_eq!(formula.call((n,)).ok(), expected)));
            }
        });
    }
}

struct Account {
    owner: String,
    balance: AtomicI64,
}

#[host]
impl Account {
    fn new(owner: String) -> Account {
        Account { owner, balance: AtomicI64::new(0) }
    }

    fn deposit(&self, amount: i64) -> Result<(), &'static str> {
        (amount > 0).then(|| _ = self.balance.fetch_add(amount, Relaxed)).ok_or("the amount must be positive")
    }

    fn balance(&self) -> i64 {
        self.balance.load(Relaxed)
    }

    #[host(pure, name = "name")]
    fn owner(&self) -> &str {
        &self.owner
    }

    #[cfg(false)]
    fn absent(&self) {}
}

/// Another type that claims the same name.
struct Impostor;

impl HostType for Impostor {
    const NAME: &str = "Account";
}

#[derive(Bindings)]
struct Transfer {
    to: Arc<Account>,
    amount: i64,
}

#[test]
fn objects_have_constructors_and_methods() {
    for engine in engines_with("full-default-native", Builder::host::<Account>) {
        let account = Arc::new(Account::new("Åsa".to_owned()));
        let text = "let own = Account(a.name()); own.deposit(5); a.deposit(own.balance() + 1); own.name()";
        assert_eq!(
            engine.formula::<(&Account,), String>(text, ["a"]).unwrap().call((&account,)).unwrap(),
            "Åsa"
        );
        let transfer = engine.rule::<Transfer, i64>("to.deposit(amount); to.balance()").unwrap();
        assert_eq!(transfer.run(&Transfer { to: account.clone(), amount: 4 }).unwrap(), 10);

        let inputs = [HostInput::new("a", ValueType::Object("Account".into()))];
        let script = engine.script("Account(a.name())", inputs).unwrap();
        let Ok(Some(Value::Object(made))) = script.run(&mut [Object::new::<Account>(account).into()]) else {
            panic!()
        };
        assert_eq!(made.get::<Account>().unwrap().owner, "Åsa");
        assert!(
            script
                .run(&mut [Value::Ref(1)])
                .unwrap_err()
                .to_string()
                .contains("needs a value of type Account")
        );
        let confused = script.run(&mut [Object::new::<Impostor>(Impostor).into()]).unwrap_err();
        assert!(confused.to_string().contains("not the host's Account"));
    }
}

#[host]
fn before<'a>(text: &'a str, mark: &str) -> Result<&'a str, &'a str> {
    text.split_once(mark).map(|parts| parts.0).ok_or(text)
}

#[test]
fn a_host_function_can_return_part_of_its_arguments() {
    let fixed = HostFn::new("dash", |_: &str| "-");
    for engine in engines_with("full-default", |builder| builder.host::<before>().function(fixed.clone())) {
        let formula = engine.formula::<(&str,), String>("before(code, dash(code))", ["code"]).unwrap();
        assert_eq!(formula.call(("sv-SE",)).unwrap(), "sv");
        assert_eq!(formula.call(("de",)).unwrap_err().cause().unwrap().to_string(), "de");
    }
}

#[test]
fn a_batch_takes_any_names_and_variables() {
    let text =
        "fn row(k) (k + x)\nlet s = if x > 1 then \"abc\" else \"\"; let a = Account(s); row(len(a.name()))";
    let by_ssa = Dialect::parse(&"dialect D\nuse FullLanguage,HostInterop\nenable Ssa".into()).unwrap();
    let by_ssa = Engine::builder(by_ssa).host::<Account>().build().unwrap();
    for engine in engines_with("full-default", Builder::host::<Account>).into_iter().chain([by_ssa]) {
        let mut results = [0.0; 2];
        engine.batch::<(f64,), f64>(text, ["x"]).unwrap().run((&[2.0, 1.0],), &mut results).unwrap();
        assert_eq!(results, [5.0, 1.0]);
    }
}

#[test]
fn a_host_function_can_call_the_formula_that_called_it() {
    for backend in ["interpreter"].into_iter().chain(Native::IS_AVAILABLE.then_some("native")) {
        let own = Arc::new(std::sync::OnceLock::<airloom::Formula<(f64,), f64>>::new());
        let inner = Arc::downgrade(&own);
        let again = move |n: f64| {
            inner.upgrade().unwrap().get().unwrap().call((n,)).map_err(|it| it.kind().message())
        };
        let engine =
            Engine::builder(Dialect::default()).backend(backend).function(HostFn::new("again", again));
        let formula =
            engine.build().unwrap().formula("if n == 0 then 0 else n + again(n - 1)", ["n"]).unwrap();
        let formula = own.get_or_init(|| formula);
        assert_eq!(formula.call((-1.0,)).unwrap_err().kind(), TrapKind::Host);
        assert_eq!(formula.call((4.0,)).unwrap(), 10.0);
    }
}

#[host]
fn explode(code: i32, loudly: bool, scale: f32) -> f32 {
    assert!(!loudly, "code {code}");
    scale * code as f32
}

#[test]
fn errors_and_panics_of_the_host_come_back() {
    for engine in engines_with("full-default-native", |builder| builder.host::<Account>().host::<explode>()) {
        let failed = engine.formula::<(), ()>("Account(\"x\").deposit(0)", []).unwrap().call(()).unwrap_err();
        assert_eq!(failed.kind(), TrapKind::Host);
        assert_eq!(failed.cause().unwrap().to_string(), "the amount must be positive");
        let formula = engine.formula::<(bool,), f32>("explode(-7, loudly, 0.5f)", ["loudly"]).unwrap();
        let panicked = formula.call((true,)).unwrap_err();
        assert_eq!(
            (panicked.kind(), panicked.cause().unwrap().to_string()),
            (TrapKind::Panic, "code -7".into())
        );
        assert_eq!(formula.call((false,)).unwrap(), -3.5);
    }
    let twice = Engine::builder(Dialect::default()).host::<explode>().host::<explode>().build();
    assert_eq!(twice.err().unwrap()[0].code, Code::DuplicateName);
}

#[test]
fn only_trusted_pure_functions_fold() {
    for (pure, trusted) in [(false, false), (true, false), (false, true), (true, true)] {
        let calls = Arc::new(AtomicI64::new(0));
        let counter = calls.clone();
        let host = HostFn::new("rate", move |code: &str, x: f64| {
            counter.fetch_add(1, Relaxed);
            if code.is_empty() { Err("no code") } else { Ok(code.len() as f64 * x) }
        });
        let host = if pure { host.pure() } else { host };
        let host = if trusted { host.trusted() } else { host };
        for engine in engines_with("full-default", |builder| builder.function(host.clone())) {
            let text = r#"x + rate("DE", rate("abc", -2 * 5)) + rate("a", x)"#;
            let formula = engine.formula::<(f64,), f64>(text, ["x"]).unwrap();
            let folded = if pure && trusted && engine.options().optimize { 2 } else { 0 };
            assert_eq!(calls.swap(0, Relaxed), folded);
            assert_eq!((formula.call((1.0,)).unwrap(), calls.load(Relaxed)), (-58.0, 3 - folded));
            let failing = engine.formula::<(), f64>(r#"rate("", 1)"#, []).unwrap();
            assert_eq!(failing.call(()).unwrap_err().kind(), TrapKind::Host);
            calls.store(0, Relaxed);
        }
    }
}

#[test]
fn a_pass_cannot_give_a_formula_state() {
    let pass = Stage::pass("global", |verified: Verified, _| {
        let mut module = verified.into_module();
        module.global("count", 0i32, Linkage::Private);
        airloom::air::verify(module)
    });
    let engine = Engine::builder(Dialect::default()).add_stage(pass).build().unwrap();
    assert_eq!(engine.formula::<(), f64>("1", []).err().unwrap()[0].code, Code::Internal);
}

mod extra {
    airloom::intrinsics!("docs/examples/outside_table.toml");
}

mod clashing {
    airloom::intrinsics!("docs/examples/outside_table.toml");
}

mod reserved {
    airloom::intrinsics!("tests/library/embedding/reserved.toml");
}

#[test]
fn an_outside_row_cannot_take_the_name_of_an_opcode() {
    assert!(reserved::register().unwrap_err()[0].message.contains("`swap` has a meaning"));
}

#[test]
fn only_a_pure_host_function_satisfies_a_pure_import() {
    use airloom::runtime::ImportFn;
    let program = Engine::default().compile(Input::air("import pure fn f()".into())).unwrap();
    let (host, mut store) = (ImportFn::new(Default::default(), |_, _, _| Ok(())), Store::new());
    for (host, links) in [(host.clone(), false), (host.pure(), true)] {
        assert_eq!(
            store.instantiate(&program, |store, _| Some(store.add_function(host.clone()).into())).is_ok(),
            links
        );
    }
}

#[test]
fn the_examples_of_an_outside_table_hold_everywhere() {
    let rows = extra::register().unwrap();
    assert_eq!(extra::register().unwrap().extra_f32_lerp, rows.extra_f32_lerp);
    assert_eq!(clashing::register().unwrap_err()[0].code, Code::DuplicateName);
    let outside: Vec<Intrinsic> = Intrinsic::all().filter(|it| it.name().starts_with("extra.")).collect();
    let pure = [rows.extra_gcd, rows.extra_f32_lerp, rows.extra_f64_lerp, rows.extra_percent];
    assert_eq!(outside, [&pure[..], &[rows.extra_ticket]].concat());
    for (engine, &intrinsic) in engines().iter().flat_map(|engine| outside.iter().map(move |it| (engine, it)))
    {
        let info = intrinsic.info();
        for (example, is_constant) in info.examples.iter().flat_map(|it| [(it, false), (it, true)]) {
            let (mut module, mut values) = (Module::new(), Vec::new());
            for (index, (text, slot)) in example.arguments.iter().zip(info.params).enumerate() {
                let constant = Constant::parse(slot.or(Type::Bool), text).unwrap();
                let binding = module.binding(&format!("x{index}"), slot.or(Type::Bool));
                values.push(constant.into());
                let mut code = module.main();
                _ = if is_constant { code.push(constant) } else { code.extern_get(binding) };
            }
            module.main().intrinsic(intrinsic);
            let (text, mut store) = (Input::air((&module.to_string()).into()), Store::new());
            let instance = store.instantiate(&engine.compile(text).unwrap(), |_, _| None).unwrap();
            let outcome = store.run(instance, &mut values).map_err(|error| match error {
                airloom::Error::Trap(trap) => trap.kind(),
                other => panic!("{other}"),
            });
            let result =
                |texts: &[&str]| Constant::parse(info.results[0].or(Type::Bool), texts[0]).map(Value::from);
            assert_eq!(outcome, example.outcome.map(result), "{intrinsic:?}");
        }
    }
    let mistyped = Engine::default().check(Input::air("push i32 1\ndup\nextra.gcd".into()));
    assert_eq!(mistyped.unwrap_err()[0].code, Code::OperandType);
}

#[test]
fn wist_calls_intrinsics_by_the_names_that_the_host_gives() {
    let rows = extra::register().unwrap();
    let named = [("lerp", rows.extra_f64_lerp), ("gcd", rows.extra_gcd), ("percent", rows.extra_percent)];
    let add = |builder| {
        named
            .iter()
            .map(|&(name, row)| HostFn::intrinsic(name, row).unwrap())
            .fold(builder, Builder::function)
    };
    for engine in engines_with("full-default", add) {
        let formula =
            engine.formula::<(f64,), f64>("lerp(gcd(84, 36), 20, 0.25) + percent(1, n)", ["n"]).unwrap();
        assert_eq!(formula.call((8.0,)).unwrap(), 26.0);
        let trap = formula.call((0.0,)).unwrap_err();
        assert_eq!((trap.kind(), trap.span().unwrap().start), (TrapKind::DivideByZero, 30));
        let folded = engine.formula::<(), f64>("lerp(10, 20, 0.25)", []).unwrap();
        assert_eq!(folded.call(()).unwrap(), 12.5);
        assert!(folded.is_direct() || !is_native(&engine) || !engine.options().optimize);
        assert_eq!(engine.validate("gcd(4, 6); 1", &[]).unwrap_err()[0].code, Code::Discarded);
    }
    let forbidding = Dialect::parse(&"dialect D\nuse FullLanguage\nforbid extra.gcd".into()).unwrap();
    let engine = add(Engine::builder(forbidding)).build().unwrap();
    assert_eq!(engine.validate("gcd(4, 6)", &[]).unwrap_err()[0].code, Code::Forbidden);

    let built_in = |name| HostFn::intrinsic("f", Intrinsic::named(name).unwrap());
    assert!(built_in("select").is_err() && built_in("local.get").is_err());
    let raw = Engine::builder(Dialect::preset("trusted").unwrap()).function(built_in("f64.load").unwrap());
    let refusal = raw.build().unwrap().script("f(p)", [HostInput::new("p", Type::Ptr)]).err().unwrap();
    assert!(refusal.to_string().contains("f64.load"), "{refusal}");
}
