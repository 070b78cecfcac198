//! Callbacks from other threads, other stacks and other stores.

use std::sync::mpsc;

use airloom::backend::CLibrary;
use airloom::catalog::TrapKind;
use airloom::runtime::Store;
use airloom::{Error, Value};

use crate::{assert_gives, compile, engine, execute, library};

type Work = extern "C" fn(i64) -> i64;

/// Runs `work` on four threads at once, with their numbers, and adds the results.
extern "C" fn on_threads(work: Work) -> i64 {
    let threads = Vec::from_iter((1..=4).map(|number| std::thread::spawn(move || work(number))));
    threads.into_iter().map(|thread| thread.join().unwrap()).sum()
}

#[test]
fn threads_share_globals_by_atomics_and_have_their_own_thread_globals() {
    let text = "import fn on_threads(ptr) -> i64 | global total: i64 | thread global own: i64 = 100
        fn work(number: i64) -> i64 { | local round: i64 | again:
          addr total | push i64 1 | i64.atomic_add | drop
          global.get own | local.get number | i64.add | global.set own
          local.get round | push i64 1 | i64.add | local.tee round | push i64 50000 | i64.lt_s | jmp_if again
          global.get own | }
        addr work | call on_threads | global.get total | i64.add | global.get own | i64.add";
    assert_gives(library!(on_threads), text, 4 * 100 + 10 * 50_000 + 4 * 50_000 + 100i64);
}

#[test]
fn each_thread_throws_and_catches_its_own_exceptions() {
    let text = "import fn on_threads(ptr) -> i64 | tag pair(i64, i64)
        fn fail(n: i64) { | local.get n | dup | throw pair | }
        fn work(number: i64) -> i64 { | local sum: i64 | again:
          local.get number | call fail | catch handler | trap Unreachable | handler:
          exn.values pair | i64.add | local.get sum | i64.add | local.tee sum
          local.get number | push i64 20000 | i64.mul | i64.lt_s | jmp_if again | local.get sum | }
        addr work | call on_threads";
    assert_gives(library!(on_threads), text, 200_000i64);
}

#[test]
fn a_trap_on_another_thread_ends_the_call_and_is_reported_at_once() {
    let endless = "fn down(n: i64) -> i64 { | local.get n | call down | push i64 1 | i64.add | }";
    for (body, kind) in [
        ("push i64 1 | push i64 0 | i64.div_s", TrapKind::DivideByZero),
        ("push i64 1 | call down", TrapKind::StackExhausted),
        ("throw oops", TrapKind::UncaughtException),
    ] {
        let text = format!(
            "import fn on_threads(ptr) -> i64 | tag oops | {endless} | fn work(i64) -> i64 {{ | {body} | }}
            addr work | call on_threads"
        );
        let program = compile(&engine("trusted", "native", false, &library!(on_threads)), &text).unwrap();
        let (mut store, (sender, reports)) = (Store::new(), mpsc::channel());
        store.on_stray_trap(move |trap| sender.send(trap.kind()).unwrap());
        let instance = store.instantiate(&program, |_, _| None).unwrap();
        assert!(
            matches!(store.run(instance, &mut []), Err(Error::Trap(trap)) if trap.kind() == kind),
            "{body}"
        );
        assert_eq!(Vec::from_iter(reports.try_iter()), [kind; 4]);
    }
}

#[test]
fn a_callback_works_while_its_program_is_not_running() {
    let engine = engine("trusted", "native", true, &CLibrary::of_process());
    let text = "global base: i64 = 40 | fn f(n: i64) -> i64 { | local.get n | global.get base | i64.add | } | addr f | i64.from_ptr";
    let (owner, mut store) = (compile(&engine, text).unwrap(), Store::new());
    let instance = store.instantiate(&owner, |_, _| None).unwrap();
    let Some(Value::I64(address)) = store.run(instance, &mut []).unwrap() else { panic!("it gives an i64") };
    // SAFETY: that is the function's signature, and its store is alive.
    assert_eq!(unsafe { std::mem::transmute::<usize, Work>(address as usize) }(1), 41);
    let other = format!("push i64 2 | push i64 {address} | ptr.from_i64 | call_ptr (i64) -> i64");
    assert_eq!(execute(&compile(&engine, &other).unwrap()).unwrap(), Some(Value::I64(42)));
}

/// The coroutine and its caller take turns, so their calls do not nest.
#[cfg(target_env = "gnu")]
#[test]
fn a_callback_runs_on_a_coroutines_stack() {
    use std::cell::Cell;

    use libc::{getcontext, makecontext, swapcontext, ucontext_t};

    thread_local!(static SIDES: Cell<[*mut ucontext_t; 2]> = const { Cell::new([std::ptr::null_mut(); 2]) });
    extern "C" fn create(body: extern "C" fn()) {
        // SAFETY: zeros are a valid context, and these and the stack are never freed.
        unsafe {
            let [caller, coroutine] = [(); 2].map(|()| Box::leak(Box::new(std::mem::zeroed::<ucontext_t>())));
            getcontext(coroutine);
            let stack = vec![0u8; 1 << 20].leak();
            (coroutine.uc_stack.ss_sp, coroutine.uc_stack.ss_size) = (stack.as_mut_ptr().cast(), stack.len());
            coroutine.uc_link = caller;
            makecontext(coroutine, body, 0);
            SIDES.set([caller, coroutine]);
        }
    }
    extern "C" fn switch() {
        let [from, to] = SIDES.get();
        SIDES.set([to, from]);
        // SAFETY: `create` has made both.
        unsafe { swapcontext(from, to) };
    }
    let text = "import fn create(ptr) | import fn switch() | global trace: i64
        fn note(digit: i64) { | global.get trace | push i64 10 | i64.mul | local.get digit | i64.add | global.set trace | }
        fn body() { | push i64 2 | call note | call switch | push i64 4 | call note | }
        addr body | call create | push i64 1 | call note | call switch | push i64 3 | call note | call switch
        push i64 5 | call note | global.get trace";
    assert_gives(library!(create, switch), text, 12_345i64);
}

#[test]
fn a_callback_on_another_thread_has_the_fuel_of_the_hosts_call() {
    let mut options = airloom::backend::Options::default();
    options.c_library = Some(library!(on_threads));
    let engine = airloom::Engine::builder(airloom::Dialect::preset("trusted").unwrap())
        .options(options)
        .fuel(u64::MAX / 4);
    let text = "import fn on_threads(ptr) -> i64 | fn work(i64) -> i64 { | again: | jmp again | } | addr work | call on_threads";
    let (program, mut store) = (compile(&engine.build().unwrap(), text).unwrap(), Store::new());
    store.fuel = 1000;
    let instance = store.instantiate(&program, |_, _| None).unwrap();
    assert!(
        matches!(store.run(instance, &mut []), Err(Error::Trap(trap)) if trap.kind() == TrapKind::OutOfFuel)
    );
}
