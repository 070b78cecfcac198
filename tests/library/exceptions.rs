//! Exceptions between instances and the host, and what they leave behind.

use airloom::air::{Linkage, Module, Signature};
use airloom::backend::{Native, Options};
use airloom::catalog::{TrapKind, Type};
use airloom::engine::{Engine, Input};
use airloom::runtime::{ImportFn, Program, Store};
use airloom::{Dialect, Error, Value};

fn engines(adjust: impl Fn(&mut Options)) -> Vec<Engine> {
    let backends = ["interpreter"].into_iter().chain(Native::IS_AVAILABLE.then_some("native"));
    let engine = |(backend, optimize)| {
        let mut options = Options::default();
        options.optimize = optimize;
        adjust(&mut options);
        Engine::builder(Dialect::default()).backend(backend).options(options).build().unwrap()
    };
    backends.flat_map(|backend| [(backend, false), (backend, true)]).map(engine).collect()
}

fn compile(engine: &Engine, text: &str) -> Program {
    engine.compile(Input::air(text.replace('|', "\n").as_str().into())).unwrap()
}

fn run(program: &Program) -> Result<Option<Value>, Error> {
    let mut store = Store::new();
    let instance = store.instantiate(program, |_, _| None)?;
    store.run(instance, &mut [])
}

#[test]
fn an_exception_reaches_the_host_as_an_error_with_its_values() {
    for engine in engines(|_| ()) {
        let program =
            compile(&engine, r#"tag failure(i32, f64)|push i32 7|push f64 0.5|loc "a.ml" 3 9|throw failure"#);
        let Err(Error::Exception(exception)) = run(&program) else { panic!("nothing was thrown") };
        assert_eq!(
            (exception.name(), exception.values()),
            ("failure", &[Value::I32(7), Value::F64(0.5)][..])
        );
        assert!(exception.to_string().ends_with("a.ml:3:9"), "{exception}");
    }
}

#[test]
fn an_exception_passes_between_instances_of_any_backends() {
    let thrower = "export tag pair(i64, i64)|tag own(i64, i64)
        export fn fail(is_shared: bool) {|push i64 3|push i64 4|local.get is_shared|jmp_if shared|throw own|shared:|throw pair|}";
    let catcher = "import tag pair(i64, i64)|import fn fail(bool)|extern is_shared: bool|tag own(i64, i64)
        extern.get is_shared|call fail|catch handler|trap Unreachable
        handler:|dup|exn.is own|trap_if Unreachable|dup|exn.is pair|jmp_if ours|rethrow|ours:|exn.values pair|i64.mul";
    let engines = engines(|_| ());
    for (first, second) in engines.iter().flat_map(|first| engines.iter().map(move |second| (first, second)))
    {
        let mut store = Store::new();
        let thrower = store.instantiate(&compile(first, thrower), |_, _| None).unwrap();
        let catcher =
            store.instantiate(&compile(second, catcher), |store, name| store.export(thrower, name)).unwrap();
        assert_eq!(store.run(catcher, &mut [true.into()]).unwrap(), Some(Value::I64(12)));
        let Err(Error::Exception(passed)) = store.run(catcher, &mut [false.into()]) else {
            panic!("it was caught")
        };
        assert_eq!(passed.message(), "own(3, 4)");
    }
}

#[test]
fn a_hosts_error_is_a_trap_that_no_handler_sees() {
    for engine in engines(|_| ()) {
        let program = compile(&engine, "import fn host()|call host|catch handler|ret|handler:|drop");
        let mut store = Store::new();
        let host = store.add_function(ImportFn::new(Signature::default(), |_, _, _| Err("no".into())));
        let instance = store.instantiate(&program, |_, _| Some(host.into())).unwrap();
        assert!(matches!(store.run(instance, &mut []), Err(Error::Trap(_))));
    }
}

fn throwing_loop(declarations: &str, handler: &str) -> String {
    format!(
        "tag pair(i64, i64)|{declarations}|local n: i64|fn fail(n: i64) {{|local.get n|dup|throw pair|}}
        again:|local.get n|call fail|catch handler|trap Unreachable|handler:|{handler}
        exn.values pair|drop|push i64 1|i64.add|local.tee n|push i64 20000|i64.lt_s|jmp_if again|local.get n"
    )
}

#[test]
fn an_exception_that_stays_in_its_frames_takes_no_memory_once_it_is_caught() {
    // The interpreter at `-O0` keeps every exception until the host's call ends.
    for engine in &engines(|options| options.limits.exception_bytes = 1000)[1..] {
        assert_eq!(run(&compile(engine, &throwing_loop("", ""))).unwrap(), Some(Value::I64(20_000)));
    }
}

#[test]
fn exceptions_that_may_be_kept_count_toward_a_limit() {
    for engine in engines(|options| options.limits.exception_bytes = 1000) {
        let outcome = run(&compile(&engine, &throwing_loop("global last: exn", "dup|global.set last")));
        assert!(matches!(outcome, Err(Error::Trap(trap)) if trap.kind() == TrapKind::TooManyExceptions));
    }
}

#[test]
fn a_trap_has_the_place_that_the_builder_gave() {
    for engine in engines(|_| ()) {
        let mut module = Module::new();
        let divide = module.function("divide", Signature::new([Type::I32], [Type::I32]), Linkage::Private);
        let mut code = module.body(divide);
        let divisor = code.param(0);
        code.loc("a.ml", 1, 1).push(1).local_get(divisor).loc("b.ml", 2, 7).i32_div_s();
        module.main().loc("a.ml", 9, 0).push(0).call(divide);
        let program = engine.compile(Input::new(module, None)).unwrap();
        let Err(Error::Trap(trap)) = run(&program) else { panic!("it does not trap") };
        assert_eq!(trap.location().unwrap().to_string(), "b.ml:2:7");
    }
}

#[test]
fn an_exception_that_leaves_a_recursive_function_keeps_the_place_of_its_throw() {
    for how in ["throw oops", "call fail"] {
        let text = format!(
            "tag oops()|fn fail() -> i32 {{|throw oops|}}|fn down(n: i32) -> i32 {{|local.get n|i32.eqz|jmp_if bottom
            local.get n|push i32 1|i32.sub|call down|catch handler|ret|handler:|drop|push i32 1|ret|bottom:|{how}|}}|push i32 0|call down"
        );
        for engine in engines(|_| ()) {
            let shown = run(&compile(&engine, &text)).unwrap_err().to_string();
            assert!(shown.contains("| throw oops"), "{how}: {shown}");
        }
    }
}
