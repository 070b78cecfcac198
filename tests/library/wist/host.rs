//! What a host gives a program and learns about it: inputs, functions, objects, positions and fuel.

use airloom::air::passes::Budget;
use airloom::backend::Options;
use airloom::catalog::TrapKind;
use airloom::diag::Code;
use airloom::front::wist::{CallStyle, HostSignature, ValueType};
use airloom::runtime::{Error, ImportFn, Store};

use super::*;

fn first_error(text: &str, environment: &Environment) -> Code {
    lower(text, environment).unwrap_err()[0].code
}

/// Runs a lowered program whose host functions all give the sum of their arguments.
fn run(lowered: &Lowered, functions: &[HostSignature], values: &mut [Value]) -> Option<Value> {
    let (program, mut store) = (FLOATS.engines[0].1.compile(lowered.module.clone()).unwrap(), Store::new());
    let instance = store.instantiate(&program, |store, name| {
        let declared =
            lowered.imports.iter().map(|&index| &functions[index]).find(|it| it.import_name() == name)?;
        let host = ImportFn::new(declared.air(), |_, arguments, results| {
            let number = |value: &Value| value.to_string().trim_start_matches("ref ").parse::<f64>().unwrap();
            let sum: f64 = arguments.iter().map(number).sum();
            results[0] = if results[0].ty() == Type::Ref { Value::Ref(sum as u64) } else { sum.into() };
            Ok(())
        });
        Some(store.add_function(host).into())
    });
    store.run(instance.unwrap(), values).unwrap()
}

#[test]
fn inputs_are_bindings_in_order_and_only_mutable_ones_can_be_assigned() {
    let inputs = [
        HostInput::new("spare", Type::Str),
        HostInput::new("rate", Type::F64),
        HostInput::new("count", Type::I32).mutable(),
    ];
    let environment = Environment::new(&FLOATS.dialect).inputs(&inputs);
    let (lowered, mut values) =
        (lower("count += rate; count > 4", &environment).unwrap(), ["".into(), 2.0.into(), 3.into()]);
    assert_eq!((&lowered.used_inputs, &lowered.result), (&vec![1, 2], &Some(Type::Bool.into())));
    assert_eq!((run(&lowered, &[], &mut values), &values[2]), (Some(true.into()), &5.into()));
    assert_eq!(first_error("rate = 1", &environment), Code::ReadOnly);
    assert_eq!(first_error("fn f() (rate *= 2)", &environment), Code::ReadOnly);
}

#[test]
fn a_required_result_is_widened_or_refused() {
    let wanted = Type::F64.into();
    let environment = Environment::new(&TYPED.dialect).result(&wanted);
    assert_eq!(run(&lower("3 + 4", &environment).unwrap(), &[], &mut []), Some(7.0.into()));
    assert_eq!(first_error("true", &environment), Code::TypeMismatch);
    assert_eq!(first_error("let x = 1", &environment), Code::TypeMismatch);
}

#[test]
fn host_objects_have_methods_and_constructors_and_do_not_mix() {
    let (money, user, number) =
        (ValueType::Object("Money".into()), ValueType::Object("User".into()), ValueType::from(Type::F64));
    let functions = [
        HostSignature::new("log", [number.clone()], Some(number.clone())),
        HostSignature::new("Money", [Type::I64.into()], Some(money.clone())).style(CallStyle::Constructor),
        HostSignature::new("plus", [money.clone(), number.clone()], Some(number.clone()))
            .style(CallStyle::Method),
        HostSignature::new("plus", [user.clone()], Some(number)).style(CallStyle::Method),
    ];
    let inputs = [HostInput::new("user", user)];
    let environment = Environment::new(&FLOATS.dialect).inputs(&inputs).functions(&functions);
    let lowered =
        lower("fn f(m: Money) (m.plus(0.5)); user.plus(); f(Money(20)) + user.plus()", &environment).unwrap();
    assert_eq!(lowered.imports, [2, 3, 1]);
    assert_eq!(run(&lowered, &functions, &mut [Value::Ref(100)]), Some(120.5.into()));
    assert_eq!(lower("Money(1)", &environment).unwrap().result, Some(money));
    for (text, code) in [
        ("fn f(m: Money) (1); f(user)", Code::TypeMismatch),
        ("let m = Money(1); m = user", Code::TypeMismatch),
        ("let r: ref = user", Code::UnknownName),
        ("if true then user else Money(1)", Code::TypeMismatch),
        ("user.log()", Code::UnknownName),
        ("user.plus(1)", Code::ArgumentCount),
    ] {
        assert_eq!(first_error(text, &environment), code, "{text}");
    }
    let pure = functions.clone().map(HostSignature::pure);
    assert_eq!(first_error("Money(1); 2", &environment.functions(&pure)), Code::Discarded);
    let plain = dialect("use FullLanguage\nexclude CSharpInterop");
    let environment = Environment::new(&plain).inputs(&inputs).functions(&functions);
    assert_eq!(
        run(&lower("if true log(1); log(2)", &environment).unwrap(), &functions, &mut [Value::Ref(1)]),
        Some(2.0.into())
    );
    assert_eq!(
        ["Money(1)", "user.plus()"].map(|text| first_error(text, &environment)),
        [Code::MissingModule; 2]
    );
}

#[test]
fn free_variables_come_in_the_order_of_their_first_use() {
    let source =
        Source::new("rule", "total = price; fn f(x) (x * rate); let price = price + tax; f(price) + abs(x)");
    assert_eq!(
        wist::free_variables(&source, &Environment::new(&FLOATS.dialect)).unwrap(),
        ["total", "price", "rate", "tax", "x"]
    );
}

#[test]
fn a_variable_of_a_function_over_a_list_hides_no_input_outside_it() {
    let source =
        Source::new("rule", "let own = 1; sum(list, i => (let t = i; let own = t; own)) + t + i + own");
    let free = wist::free_variables(&source, &Environment::new(&FLOATS.dialect)).unwrap();
    assert_eq!(free, ["list", "t", "i"]);
}

#[test]
fn variables_that_surely_have_a_value_can_be_kept() {
    let inputs = [HostInput::new("x", Type::F64)];
    let text = "let x = x + 1; fn f() (1); let s = 1; let s = \"a\"; if x > 0 (let maybe = 1); x * 2";
    let lowered = lower(text, &Environment::new(&FLOATS.dialect).inputs(&inputs).keep_variables()).unwrap();
    assert_eq!(
        lowered.kept,
        [HostInput::new("x", Type::F64).mutable(), HostInput::new("s", Type::Str).mutable()]
    );
    assert_eq!(lowered.definitions, [("f".to_owned(), (15..25).into())]);
    let mut values = [4.0.into(), 0.0.into(), "".into()];
    assert_eq!(run(&lowered, &[], &mut values), Some(10.0.into()));
    assert_eq!(values, [4.0.into(), 5.0.into(), "a".into()]);
}

#[test]
fn a_trap_points_at_its_operator() {
    let text = "fn f(a: int, b: int) (a + 1 / b)\nf(1, zero)";
    for (configuration, engine) in &TYPED.engines {
        let input = Input::wist(Source::new("rule", text), [HostInput::new("zero", Type::I32)]);
        let mut session =
            Session::new(configuration.compile_on(engine, input, &mut Report::default()).unwrap()).unwrap();
        let Err(Error::Trap(trap)) = session.store.run(session.instance, &mut [0.into()]) else {
            panic!("no trap")
        };
        assert_eq!(trap.span().map(|span| span.start as usize), text.find('/'), "{}", configuration.name);
    }
}

#[test]
fn a_budget_stops_loops_and_recursion_at_the_same_point_everywhere() {
    let layered = dialect("use FullLanguage\nenable Ssa");
    let backends = FLOATS.engines.iter().map(|(_, engine)| engine.backend().name());
    for backend in std::collections::BTreeSet::from_iter(backends) {
        for (dialect, optimize) in [(&FLOATS.dialect, false), (&FLOATS.dialect, true), (&layered, true)] {
            let outcome = |text: &str, budget: Budget| {
                let mut options = Options::default();
                options.optimize = optimize;
                let engine = Engine::builder(dialect.clone())
                    .backend(backend)
                    .options(options)
                    .budget(budget)
                    .build()
                    .unwrap();
                let input =
                    Input::wist(Source::new("rule", text), [HostInput::new("n", Type::F64).mutable()]);
                let (mut session, mut values) =
                    (Session::new(engine.compile(input).unwrap()).unwrap(), [0.0.into()]);
                session.store.fuel = 10;
                if budget.interrupt {
                    session.store.interrupt.raise();
                }
                let result =
                    Outcome::of(session.store.run(session.instance, &mut values).map(Vec::from_iter));
                (result.0.err(), values[0].to_string(), session.store.fuel)
            };
            let fuel = Budget::default().fuel(true);
            let stopped = |n: &str| (Some(TrapKind::OutOfFuel), n.to_owned(), 0);
            assert_eq!(outcome("while true (n += 1)", fuel), stopped("10"));
            assert_eq!(outcome("@top: n += 1; goto @top", fuel), stopped("10"));
            assert_eq!(outcome("fn f() (n += 1; f()); f()", fuel), stopped("9"));
            assert_eq!(outcome("while n < 3 (n += 1)", fuel), (None, "3".to_owned(), 6));
            assert_eq!(
                outcome("while n < 30 (n += 1)", Budget::default()),
                (Some(TrapKind::Unmetered), "0".to_owned(), 10)
            );
            let interrupt = fuel.interrupt(true);
            assert_eq!(
                outcome("while true ()", interrupt),
                (Some(TrapKind::Interrupted), "0".to_owned(), 10)
            );
        }
    }
}
