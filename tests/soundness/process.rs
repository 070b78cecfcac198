//! Programs in a process that forks, blocks signals, or is short of address space or files.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use airloom::air::{Signature, Size};
use airloom::catalog::TrapKind;
use airloom::engine::Engine;
use airloom::runtime::{ImportFn, Item, Store, Value, use_guard_pages};
use airloom::{Dialect, HostFn, Limits};

use super::{backends, check_bounds, compile, engines, source};
use crate::common::child::passes_in_child;
use crate::common::configurations::{CONFIGURATIONS, verified};
use crate::common::session::{Outcome, Session};

/// As `ulimit -S`.
fn limit(resource: libc::c_int, most: u64) {
    // SAFETY: the calls touch only the structure.
    unsafe {
        let mut limit: libc::rlimit = std::mem::zeroed();
        libc::getrlimit(resource as _, &mut limit);
        limit.rlim_cur = most;
        assert_eq!(libc::setrlimit(resource as _, &limit), 0);
    }
}

fn shorten_address_space() {
    limit(libc::RLIMIT_AS as _, 3 << 30);
}

#[test]
fn without_room_for_guard_pages_accesses_are_checked() {
    passes_in_child("short from the start", || {
        use_guard_pages();
        shorten_address_space();
        engines().iter().for_each(|engine| check_bounds(|input| engine.compile(input).unwrap()));
    });
    passes_in_child("short after compiling", || {
        use_guard_pages();
        check_bounds(|input| {
            let program = Engine::default().compile(input).unwrap();
            shorten_address_space();
            program
        });
    });
}

#[test]
fn data_that_finds_no_address_space_is_an_error() {
    for text in ["data large = [zero 1073741824]", "data const large = [zero 1073741824]"] {
        passes_in_child(text, || {
            let (program, mut store) = (compile(&Engine::default(), text), Store::new());
            shorten_address_space();
            let error = (0..3).find_map(|_| store.instantiate(&program, |_, _| None).err()).unwrap();
            assert!(error.to_string().contains("cannot allocate the module's data"), "{error}");
        });
    }
}

#[test]
fn twenty_thousand_memories_fit_in_a_process() {
    passes_in_child("many", || {
        use_guard_pages();
        let text = "memory heap: 1|extern at: i32|push i32 1|memory.grow|drop|extern.get at|memory.i32.load";
        for engine in engines() {
            let (program, mut store) = (compile(&engine, text), Store::new());
            let instances =
                Vec::from_iter((0..20_000).map(|_| store.instantiate(&program, |_, _| None).unwrap()));
            for &instance in instances.iter().step_by(999) {
                let mut load =
                    |at: i32| Outcome::of(store.run(instance, &mut [at.into()]).map(Vec::from_iter)).0;
                assert_eq!(load(1 << 16), Ok(vec![Value::I32(0)]));
                assert_eq!(load(3 << 16), Err(TrapKind::MemoryOutOfBounds));
            }
        }
    });
}

#[test]
fn a_memory_grows_as_far_as_the_address_space_goes() {
    passes_in_child("grows", || {
        use_guard_pages();
        shorten_address_space();
        for engine in engines() {
            let text = "memory heap: 1|fn grow(by: i32) -> i32 {|local.get by|memory.grow|}";
            let mut session = Session::new(compile(&engine, text)).unwrap();
            let grow = session.functions().next().unwrap().1;
            session.memory()[7] = 9;
            for (pages, old_size) in [(30_000, 1), (30_000, -1), (1, 30_001)] {
                assert_eq!(session.call(grow, &[pages.into()]).0, Ok(vec![Value::I32(old_size)]));
            }
            assert_eq!((session.memory()[7], session.memory()[30_001 << 16]), (9, 0));
        }
    });
}

/// The importer's code is made for guard pages, which the memory lacks. It moves under each kind of call.
#[test]
fn a_shared_memory_without_guard_pages_is_followed_as_it_moves() {
    const GROW: &str = "push i32 2000|memory.grow|drop";
    passes_in_child("moves", || {
        let mut stores = Vec::from_iter((0..100).map(|_| {
            let mut store = Store::new();
            let memory = store.add_memory(Size::new(1, None), &Limits::default()).unwrap();
            (store, memory)
        }));
        let calls = [
            GROW,
            "call own",
            "call other",
            "func.ref other|call_indirect ()",
            "call leave",
            "addr own|call_ptr ()",
        ];
        for (configuration, call) in CONFIGURATIONS.iter().flat_map(|it| calls.map(|call| (it, call))) {
            let (mut store, memory) = stores.pop().unwrap();
            let compile = |text: &str| {
                let source = source(&format!("import memory heap: 1|{text}"));
                configuration.compile(&verified(&source).unwrap(), &source).unwrap()
            };
            let grower = compile(&format!("export fn other() {{|{GROW}|}}"));
            let grower = store.instantiate(&grower, |_, _| Some(memory.into())).unwrap();
            let user = compile(&format!(
                "import fn other()|extern at: i32|fn own() {{|{GROW}|}}|fn leave() {{|func.ref other|tail_call_indirect ()|}}
                push i32 0|push i32 40|memory.i32.store|{call}
                push i32 0x100000|push i32 2|memory.i32.store|extern.get at|memory.i32.load|push i32 0|memory.i32.load|i32.add"
            ));
            let import =
                |store: &mut Store, name: &str| store.export(grower, name).or(Some(Item::from(memory)));
            let user = store.instantiate(&user, import).unwrap();
            let before = store.memory(memory).unwrap().as_ptr();
            let mut run = |at: i32| Outcome::of(store.run(user, &mut [at.into()]).map(Vec::from_iter)).0;
            assert_eq!(run(0x10_0000), Ok(vec![Value::I32(42)]), "{call} on {}", configuration.name);
            assert_eq!(run(4001 << 16), Err(TrapKind::MemoryOutOfBounds), "{call} on {}", configuration.name);
            assert_ne!(store.memory(memory).unwrap().as_ptr(), before);
        }
    });
}

#[test]
fn an_access_out_of_bounds_traps_on_a_thread_that_blocks_faults() {
    /// Blocks `signals` too, and tells whether `SIGSEGV` was blocked before.
    fn block(signals: &[i32]) -> bool {
        // SAFETY: zeros are an empty set, and the calls touch only the sets and the thread's mask.
        unsafe {
            let [mut set, mut before]: [libc::sigset_t; 2] = std::mem::zeroed();
            signals.iter().for_each(|&signal| _ = libc::sigaddset(&mut set, signal));
            libc::pthread_sigmask(libc::SIG_BLOCK, &set, &mut before);
            libc::sigismember(&before, libc::SIGSEGV) == 1
        }
    }
    passes_in_child("blocked", || {
        // SAFETY: no handler is involved.
        unsafe { libc::signal(libc::SIGSEGV, libc::SIG_IGN) };
        use_guard_pages();
        let text = "memory heap: 1|import fn host()|call host|push i32 65536|memory.i32.load";
        for engine in engines() {
            let program = compile(&engine, text);
            let work = || {
                let mut store = Store::new();
                let host = store.add_function(ImportFn::new(Signature::default(), |_, _, _| Ok(())));
                let instance = store.instantiate(&program, |_, _| Some(host.into())).unwrap();
                for signals in [&[][..], &[libc::SIGSEGV, libc::SIGBUS]] {
                    block(signals);
                    let outcome = Outcome::of(store.run(instance, &mut []).map(Vec::from_iter));
                    assert_eq!(
                        (outcome.0, block(&[])),
                        (Err(TrapKind::MemoryOutOfBounds), !signals.is_empty())
                    );
                }
            };
            std::thread::scope(|scope| _ = scope.spawn(work));
        }
    });
}

/// Compiles a formula that is particular to `number`, and gives a way to check that it still runs its own code.
fn numbered(engine: &Engine, number: u32) -> impl Fn() -> bool + use<> {
    let formula = engine.formula::<(f64,), f64>(&*format!("same(x) + {number}"), ["x"]).unwrap();
    move || formula.call((0.5,)).ok() == Some(f64::from(number) + 0.5)
}

fn engine_with_host(backend: &str) -> Engine {
    Engine::builder(Dialect::default())
        .backend(backend)
        .function(HostFn::new("same", |x: f64| x))
        .build()
        .unwrap()
}

#[test]
fn code_needs_no_file() {
    let compiles = |number| assert!(backends().all(|backend| numbered(&engine_with_host(backend), number)()));
    for (case, resource) in [("size", libc::RLIMIT_FSIZE), ("descriptors", libc::RLIMIT_NOFILE)] {
        passes_in_child(case, || {
            limit(resource as _, 0);
            compiles(1);
        });
    }
    passes_in_child("size, later", || {
        compiles(1);
        limit(libc::RLIMIT_FSIZE as _, 0);
        compiles(2);
    });
}

/// The first forks come while the other threads fill the statics.
#[test]
fn a_fork_amid_compiling_leaves_each_process_its_own_code() {
    passes_in_child("forks", || {
        let (engines, is_over) = (Vec::from_iter(backends().map(engine_with_host)), AtomicBool::new(false));
        let are_right = |first: u32| {
            let kept =
                Vec::from_iter((0..4).map(|it| numbered(&engines[it % engines.len()], first + it as u32)));
            kept.iter().all(|is_right| is_right())
        };
        let open_files = || std::fs::read_dir("/proc/self/fd").unwrap().count();
        let (files, mut kept) = (open_files(), Vec::new());
        let failure = std::thread::scope(|scope| {
            for first in [1000, 2000] {
                let (are_right, is_over) = (&are_right, &is_over);
                scope.spawn(move || {
                    while !is_over.load(Relaxed) {
                        assert!(are_right(first));
                    }
                });
            }
            let fork = |round| {
                // SAFETY: the child uses only Airloom and the allocator, and exits at once. The alarm ends one that hangs.
                unsafe {
                    let (child, mut status) = (libc::fork(), -1);
                    if child == 0 {
                        libc::alarm(60);
                        libc::_exit(i32::from(!are_right(3000)));
                    }
                    kept.push(numbered(&engines[engines.len() - 1], round));
                    libc::waitpid(child, &mut status, 0);
                    status
                }
            };
            let failure = (0..60).map(fork).find(|&status| status != 0);
            is_over.store(true, Relaxed);
            failure
        });
        assert_eq!(failure, None);
        assert!(kept.iter().all(|is_right| is_right()));
        assert!(open_files() <= files + 1, "each fork left a file open");
    });
}
