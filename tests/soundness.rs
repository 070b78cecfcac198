//! What safe Rust and untrusted programs must not be able to do.
#![cfg(feature = "wasm")]

mod common;

use airloom::air::{self, Linkage, Module, Signature, Size, Verified};
use airloom::backend::{self, Interpreter, Native, Options, Processor};
use airloom::catalog::{Constant, Intrinsic, Role, TrapKind, Type};
use airloom::diag::{Code, Diagnostics, Source};
use airloom::engine::{Engine, Input};
use airloom::route::{Artifact, Stage};
use airloom::runtime::{Error, ImportFn, Item, Program, Store, Value};
use airloom::{Dialect, Limits, ssa};
use common::configurations::{CONFIGURATIONS, verified};
use common::session::{Outcome, Session};

/// `|` ends a line.
fn source(text: &str) -> Source {
    Source::new("test", &text.replace('|', "\n"))
}

fn backends() -> impl Iterator<Item = &'static str> + Clone {
    ["interpreter"].into_iter().chain(Native::IS_AVAILABLE.then_some("native"))
}

fn engines() -> Vec<Engine> {
    backends().map(|name| Engine::builder(Dialect::default()).backend(name).build().unwrap()).collect()
}

fn compile(engine: &Engine, text: &str) -> Program {
    engine.compile(Input::air(source(text))).unwrap()
}

/// A module for each way to make or follow a raw pointer. The role counts too, lest a row forget its `raw`.
fn raw_modules() -> Vec<Verified> {
    let is_raw = |intrinsic: &Intrinsic| {
        let info = intrinsic.info();
        info.raw || matches!(info.role, Role::Load(access) | Role::Store(access) if !access.sandboxed)
    };
    let apply = |intrinsic: Intrinsic| {
        let mut module = Module::new();
        let signature = air::Signature::new([Type::I32], []).variadic();
        let function = module.function("f", signature, air::Linkage::Private);
        for param in intrinsic.info().params {
            module.body(function).push(Constant::zero(param.or(Type::I64)));
        }
        module.body(function).intrinsic(intrinsic);
        air::verify(module).unwrap()
    };
    let addresses = ["slot it: 8", "data it = \"\"", "global it: i32", "fn it() {|}"];
    let addresses = addresses.map(|declared| verified(&source(&format!("{declared}|addr it"))).unwrap());
    Intrinsic::built_in().filter(is_raw).map(apply).chain(addresses).collect()
}

#[test]
fn no_safe_entry_point_and_no_restricted_dialect_takes_raw_memory() {
    struct Smuggled(Verified);
    impl Artifact for Smuggled {
        const KIND: &str = "smuggled";
    }
    let refuses =
        |outcome: Result<Program, Diagnostics>| outcome.is_err_and(|it| it[0].code == Code::Untrusted);
    let modules = raw_modules();
    assert!(modules.len() > 25);
    for (name, optimize) in backends().flat_map(|name| [(name, false), (name, true)]) {
        let [trusted, restricted] = ["trusted", "full-default"].map(|preset| {
            let mut options = Options::default();
            options.optimize = optimize;
            let smuggle = Stage::converter("smuggle", |Smuggled(module), _| Ok(module));
            let builder = Engine::builder(Dialect::preset(preset).unwrap()).backend(name).options(options);
            builder.add_stage(smuggle.produces(air::passes::WITHIN_POLICY)).build().unwrap()
        });
        for module in &modules {
            let (text, as_ssa) = (module.module().to_string(), ssa::Module::from_air(module).unwrap());
            let inputs = || {
                [
                    Input::air(source(&text)),
                    Input::ssa(source(&as_ssa.to_string())),
                    Input::from(module.module().clone()),
                    Input::new(module.clone(), None),
                    Input::new(as_ssa.clone(), None),
                    Input::new(Smuggled(module.clone()), None),
                ]
            };
            assert!(
                refuses(backend::compile(trusted.backend(), module.clone(), trusted.options(), None)),
                "{text}"
            );
            assert_eq!(inputs().map(|input| refuses(trusted.compile(input))), [true; 6], "{text}");
            // SAFETY: nothing is run.
            let vouched = inputs().map(|input| unsafe { restricted.compile_trusted(input) });
            assert_eq!(vouched.map(refuses), [true; 6], "{text}");
        }
    }
}

#[test]
fn no_text_forges_a_function_a_string_or_a_wide_offset() {
    for text in [
        "push func 4096",
        "push str 4096",
        "global g: func = 4096",
        "push i64 4096|call_indirect ()",
        "push ptr 4096|call_indirect ()",
        "table t: func 1|push i32 0|push ref null|table.set t",
        "table t: func 1|table u: ref 1|push i32 0|push i32 0|push i32 1|table.copy t u",
        "global g: ref|elements e: func = [g]",
        "memory heap: 1|push i32 0|memory.i32.load 0x100000000",
    ] {
        assert!(Engine::default().compile(Input::air(source(text))).is_err(), "{text}");
    }
}

/// Native code skips the test for another instance's function where none can arrive.
#[test]
fn the_host_cannot_share_a_private_function_table_or_global() {
    for (linkage, is_shared) in [(Linkage::Private, false), (Linkage::Export, true)] {
        let mut module = Module::new();
        let table = module.table("t", Type::Func, Size::new(1, None), linkage);
        let global = module.global("g", Constant::zero(Type::Func), linkage);
        let (program, mut store) = (Engine::default().compile(module).unwrap(), Store::new());
        let instance = store.instantiate(&program, |_, _| None).unwrap();
        assert_eq!(
            [store.table_of(instance, table).is_some(), store.global_of(instance, global).is_some()],
            [is_shared; 2]
        );
    }
}

#[test]
fn a_handle_works_only_in_its_own_store() {
    let text = "import fn give() -> func|export fn call(f: func) {|local.get f|call_indirect ()|}|call give|call call";
    for engine in engines() {
        let (program, mut store, mut other) = (compile(&engine, text), Store::new(), Store::new());
        let foreign = other.add_function(ImportFn::new(Signature::default(), |_, _, _| Ok(())));
        let memory = other.add_memory(Size::new(1, Some(1)), &Limits::default()).unwrap();
        let global = other.add_global(1.into());
        drop(other);
        let give =
            store.add_function(ImportFn::new(Signature::new([], [Type::Func]), move |_, _, results| {
                results[0] = foreign.into();
                Ok(())
            }));
        assert!(store.instantiate(&program, |_, _| Some(foreign.into())).is_err());
        let instance = store.instantiate(&program, |_, _| Some(give.into())).unwrap();
        let Some(Item::Func(call)) = store.export(instance, "call") else { panic!("no export") };
        assert!(matches!(store.call(call, &[foreign.into()]), Err(Error::Rejected(_))));
        assert!(
            matches!(store.run(instance, &mut []), Err(Error::Trap(trap)) if trap.kind() == TrapKind::Host)
        );
        assert!(
            store.call(foreign, &[]).is_err()
                && store.memory(memory).is_err()
                && store.global(global).is_err()
        );
        assert!(Store::new().run(instance, &mut []).is_err());
        let replace = |store: &mut Store, _: &str| Some(give.into()).inspect(|_| *store = Store::new());
        assert!(store.instantiate(&program, replace).is_err());
    }
}

/// Every Wasm load and store, at each offset and address around the memory's end, before and after it grows.
fn check_bounds(compile: impl Fn(Input) -> Program) {
    const PAGE: u64 = 1 << 16;
    let (mut text, mut accesses) = ("(memory 1 2)".to_owned(), Vec::new());
    for info in Intrinsic::built_in().map(Intrinsic::info) {
        let (Role::Load(access) | Role::Store(access), Some(name)) =
            (info.role, info.name.strip_prefix("memory."))
        else {
            continue;
        };
        for offset in [0, PAGE - 2, i32::MAX as u64, u32::MAX.into()] {
            let code = match info.results.first() {
                Some(_) => format!("{name} offset={offset} drop"),
                None if name.starts_with("v128") => format!("v128.const i64x2 -1 -1 {name} offset={offset}"),
                None => format!("{}.const -1 {name} offset={offset}", &name[..3]),
            };
            text += &format!("(func (param i32) local.get 0 {code})");
            accesses.push((code, offset + u64::from(access.bytes)));
        }
    }
    assert_eq!(accesses.len(), 4 * 27);
    text += "(func (drop (memory.grow (i32.const 1))))";
    let mut session = Session::new(compile(Input::wat(source(&text)))).unwrap();
    let functions = Vec::from_iter(session.functions().map(|it| it.1));
    for size in [PAGE, 2 * PAGE] {
        for (&function, (code, reach)) in functions.iter().zip(&accesses) {
            let last = size.saturating_sub(*reach);
            for address in [0, last, last + 1, size, 1 << 31, u32::MAX.into()] {
                let tail = size as usize - 8..;
                session.memory()[tail.clone()].fill(0);
                let outcome = session.call(function, &[(address as i32).into()]).0;
                let expected =
                    if address + reach <= size { Ok(vec![]) } else { Err(TrapKind::MemoryOutOfBounds) };
                assert_eq!(outcome, expected, "{code} at {address} of {size}");
                assert!(
                    outcome.is_ok() || session.memory()[tail] == [0; 8],
                    "{code} wrote a part at {address}"
                );
            }
        }
        session.call(functions[accesses.len()], &[]);
    }
}

#[test]
fn accesses_out_of_bounds_trap_in_every_configuration() {
    for configuration in CONFIGURATIONS.iter() {
        let engine = configuration.engine(&Dialect::default()).unwrap();
        check_bounds(|input| engine.compile(input).unwrap());
    }
}

#[cfg(jit_host)]
mod signals {
    use std::os::unix::process::ExitStatusExt;

    use airloom::runtime::use_guard_pages;
    use common::child::{in_child, passes_in_child};

    use super::*;

    /// Sets the handler of `SIGSEGV` if one is given, and returns the one before.
    fn handler(new: Option<(usize, i32)>) -> usize {
        // SAFETY: zeros are a valid `sigaction`, and each handler here fits its flags.
        unsafe {
            let [mut action, mut old]: [libc::sigaction; 2] = std::mem::zeroed();
            (action.sa_sigaction, action.sa_flags) = new.unwrap_or_default();
            libc::sigaction(libc::SIGSEGV, new.map_or(std::ptr::null(), |_| &raw const action), &mut old);
            old.sa_sigaction
        }
    }

    #[test]
    fn without_guard_pages_accesses_trap_and_no_handler_is_installed() {
        passes_in_child("unguarded", || {
            let before = handler(None);
            engines().iter().for_each(|engine| check_bounds(|input| engine.compile(input).unwrap()));
            assert_eq!(handler(None), before);
        });
    }

    /// Takes a trap on a guard page, and then runs `fault` in a host function, with the address of that page.
    fn trap_and_then(fault: fn(*const u8)) {
        assert!(use_guard_pages());
        let text = "memory heap: 1|import fn host()|extern far: i32|extern.get far|memory.i32.load|call host";
        let (program, mut store) = (compile(&Engine::default(), text), Store::new());
        let host = store.add_function(ImportFn::new(Signature::default(), move |caller, _, _| {
            fault(caller.memory().as_ptr_range().end);
            Ok(())
        }));
        let instance = store.instantiate(&program, |_, _| Some(host.into())).unwrap();
        for far in [-1, 0, -1] {
            assert_eq!(store.run(instance, &mut [far.into()]).is_err(), far < 0);
            eprintln!("passed {far}");
        }
    }

    #[test]
    fn a_fault_outside_generated_code_reaches_the_previous_handler() {
        extern "C" fn plain(_: i32) {
            // SAFETY: a handler may call this.
            unsafe { libc::_exit(41) }
        }
        extern "C" fn informed(_: i32, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
            // SAFETY: the kernel's information is valid, and a handler may exit.
            unsafe { libc::_exit(if (*info).si_signo == libc::SIGSEGV { 42 } else { 1 }) }
        }
        // SAFETY: the read faults, and the child ends there.
        let read: fn(*const u8) = |guard| _ = unsafe { guard.read_volatile() };
        // SAFETY: sending a signal touches no memory.
        let send: fn(*const u8) = |_| _ = unsafe { libc::raise(libc::SIGSEGV) };
        let killed = (None, Some(libc::SIGSEGV));
        for (case, previous, fault, ending) in [
            ("plain", (plain as *const () as usize, 0), read, (Some(41), None)),
            ("informed", (informed as *const () as usize, libc::SA_SIGINFO), read, (Some(42), None)),
            ("default", (libc::SIG_DFL, 0), read, killed),
            ("sent", (libc::SIG_DFL, 0), send, killed),
            ("sent and ignored", (libc::SIG_IGN, 0), send, (Some(0), None)),
        ] {
            let output = in_child(case, || {
                // SAFETY: the call only reads the structure.
                unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };
                handler(Some(previous));
                trap_and_then(fault);
            });
            let Some(output) = output else { continue };
            assert_eq!((output.status.code(), output.status.signal()), ending, "{case}");
            assert!(output.stderr.starts_with(b"passed -1\n"), "{case}");
        }
    }
}

#[cfg(jit_host)]
#[path = "soundness/process.rs"]
mod process;

#[test]
fn eight_threads_compile_call_trap_and_drop_at_once() {
    const THREADS: i32 = 8;
    airloom::runtime::use_guard_pages();
    let text = |number: i32| {
        // Sizes differ, so that freed code is split and joined.
        let padding = "local.get at|memory.i32.load|i32.add|".repeat(number as usize % 23);
        format!(
            "memory heap: 1|fn f(at: i32, by: i32) -> i32 {{|push i32 {number}|{padding}local.get at|memory.i32.load|i32.add|local.get by|i32.div_s|}}"
        )
    };
    let check = |program: &Program, number: i32| {
        let mut session = Session::new(program.clone()).unwrap();
        let f = session.functions().next().unwrap().1;
        for (at, by, expected) in [
            (1 << 16, 1, Err(TrapKind::MemoryOutOfBounds)),
            (0, 0, Err(TrapKind::DivideByZero)),
            (0, 1, Ok(vec![Value::I32(number)])),
        ] {
            assert_eq!(session.call(f, &[at.into(), by.into()]), Outcome::from(expected));
        }
    };
    let (engines, start) = (engines(), std::sync::Barrier::new(THREADS as usize));
    let shared = compile(&engines[engines.len() - 1], &text(7));
    // Each thread takes over a program that another has compiled, and drops it.
    let handed = std::sync::Mutex::new((shared.clone(), 7));
    let work = |thread: i32| {
        start.wait();
        for number in (0..60).map(|round| 1000 * thread + round) {
            let program = compile(&engines[usize::from(number % 4 != 0) % engines.len()], &text(number));
            check(&program, number);
            check(&shared, 7);
            let (program, number) = std::mem::replace(&mut *handed.lock().unwrap(), (program, number));
            check(&program, number);
        }
    };
    std::thread::scope(|scope| (0..THREADS).for_each(|thread| _ = scope.spawn(move || work(thread))));
}

/// It clears a terminal, rings, starts a line, turns the text round, and ends a DOT string and an HTML label.
const NAME: &str = "mark\u{1b}[2J\u{7}\u{9b}\r\nforged\u{202e}\"];<b>&lt;\\";

fn assert_is_text(output: &str) {
    let steers = |c: char| c.is_control() && c != '\n' || c == '\u{202e}';
    assert!(
        output.contains("mark") && !output.contains(steers) && !output.contains("\nforged"),
        "{output:?}"
    );
}

fn escaped(unicode: fn(char) -> String) -> String {
    NAME.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_string() } else { unicode(c) }).collect()
}

#[test]
fn names_stay_text_in_listings_and_dot() {
    let mut module = Module::new();
    let (binding, global) = (module.binding(NAME, Type::I32), module.global(NAME, 1, Linkage::Private));
    let function = module.function(NAME, Signature::default(), Linkage::Export);
    let mut code = module.body(function);
    let (local, label, _) = (code.local(NAME, Type::Str), code.label(NAME), code.slot(NAME, 8, 8));
    code.place(label).annotate(NAME).str_const(NAME).local_set(local).extern_get(binding).global_set(global);
    code.call(function).jmp(label);
    let module = air::verify(module).unwrap();
    let (as_ssa, options) = (ssa::Module::from_air(&module).unwrap(), Options::default());
    let dot = as_ssa.dot().to_string();
    let machine = [
        Processor::HOST.mir(&module, &options).unwrap(),
        Processor::HOST.assembly(&module, &options).unwrap(),
    ];
    for listing in [&module.module().to_string(), &as_ssa.to_string(), &dot].into_iter().chain(&machine) {
        assert_is_text(listing);
    }
    // Outside its strings the graph has no part of the name, and inside them no entity but the escaped `&`.
    let plain = dot.replace("\\\\", "").replace("\\\"", "");
    assert!(
        plain.split('"').step_by(2).all(|outside| !outside.contains("mark") && !outside.contains('<')),
        "{dot}"
    );
    assert!(plain.matches('"').count() % 2 == 0 && !dot.contains("&lt;"), "{dot}");
}

#[test]
fn names_stay_text_in_messages() {
    let name = format!("\"{}\"", escaped(|c| format!("\\u{{{:x}}}", c as u32)));
    let on_one_line = NAME.replace(['\r', '\n'], "");
    let engine = Engine::default();
    let inputs = [
        Input::air(source(&format!("call {name}"))),
        Input::air(source(&format!("jmp {name}"))),
        Input::air(source(&format!("fn {name}() {{|}}|call {}x\"", name.strip_suffix('"').unwrap()))),
        Input::air(source(&format!("import fn {name}()"))),
        Input::air(source(&format!("extern {name}: i32"))),
        Input::air(Source::new(NAME, "i32.add")),
        Input::air(source(&format!("trap Unreachable ; {on_one_line}"))),
        Input::air(source(&format!("i32.add ; {on_one_line}"))),
        Input::ssa(source(&format!("return {name}"))),
        Input::wist(source(&format!("1 + // {on_one_line}")), []),
        Input::wat(source(&format!("(import {name} {name} (func))"))),
        Input::wat(source(&format!("(func (export {name}) (export {name}))"))),
        Input::wat(source(&format!("(func (@name {name}) drop)"))),
        Input::wat(source(&format!("(func (call ${name}))"))),
    ];
    for input in inputs {
        let outcome = engine.compile(input).map_err(Error::from).and_then(|program| {
            let mut store = Store::new();
            store.instantiate(&program, |_, _| None).and_then(|instance| store.run(instance, &mut []))
        });
        assert_is_text(&outcome.unwrap_err().to_string());
    }
    assert_is_text(
        &Dialect::parse(&source(&format!("dialect A|use {on_one_line}"))).unwrap_err().to_string(),
    );
    let script = format!("(module) (assert_trap (invoke {name}) {name})");
    let tally = airloom::engine::wast::run(NAME, script.as_bytes(), &Interpreter, &Options::default());
    assert_is_text(&tally.unwrap().failures.to_string());
    let mut store = Store::new();
    let failing = store.add_function(ImportFn::new(Signature::default(), |_, _, _| Err(NAME.into())));
    assert_is_text(&store.call(failing, &[]).unwrap_err().to_string());
}
