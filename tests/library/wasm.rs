//! The WebAssembly front end and WASI, through the public API.
#![cfg(feature = "wasm")]

use std::io;

use airloom::backend::{self, Interpreter, Options};
use airloom::diag::{Code, Diagnostic, Source};
use airloom::front::wasm::wasi::{Capture, Wasi};
use airloom::front::wasm::{self, WasmModule};
use airloom::runtime::Store;
use airloom::{Limits, air};

fn lower(text: &str) -> Result<WasmModule, Diagnostic> {
    wasm::lower_text(&Source::new("test.wat", text), &Limits::default(), 1)
}

/// Runs `body` as a command whose exit status is the body's result.
fn command(body: &str, wasi: Wasi) -> i32 {
    let imports = [
        ("proc_exit", "(param i32)"),
        ("args_get", "(param i32 i32) (result i32)"),
        ("args_sizes_get", "(param i32 i32) (result i32)"),
        ("clock_time_get", "(param i32 i64 i32) (result i32)"),
        ("fd_close", "(param i32) (result i32)"),
        ("fd_read", "(param i32 i32 i32 i32) (result i32)"),
        ("fd_write", "(param i32 i32 i32 i32) (result i32)"),
        ("sock_shutdown", "(param i32 i32) (result i32)"),
    ];
    let imports = imports
        .map(|(name, ty)| format!(r#"(import "wasi_snapshot_preview1" "{name}" (func ${name} {ty}))"#));
    // At address 0 lies a list of one buffer: eight bytes at 100.
    let rest = r#"(memory 1) (data (i32.const 0) "\64\00\00\00\08") (func (export "_start")"#;
    let mut lowered = lower(&format!("{} {rest} {body} call $proc_exit)", imports.concat())).unwrap();
    assert!(lowered.call_start());
    let verified = air::verify(lowered.module).unwrap();
    let program = backend::compile(&Interpreter, verified, &Options::default(), None).unwrap();
    wasi.run(&mut Store::new(), &program).unwrap()
}

const WRITE: &str = "(call $fd_write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8))";

#[test]
fn a_command_sees_its_arguments_and_exits_with_a_status() {
    let output = Capture::default();
    let body = format!(
        "(call $args_get (i32.const 16) (i32.const 100)) {WRITE}
         (call $args_sizes_get (i32.const 32) (i32.const 36))
         (i32.add (i32.load (i32.const 20)) (i32.mul (i32.load (i32.const 32)) (i32.load (i32.const 36))))
         i32.add i32.add i32.add"
    );
    assert_eq!(command(&body, Wasi::new(["cat", "dog"]).stdout(output.clone())), 104 + 2 * 8);
    assert_eq!(output.bytes(), b"cat\0dog\0");
}

#[test]
fn a_command_copies_its_input_to_its_output() {
    let output = Capture::default();
    let body = format!(
        "(drop (call $fd_read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 4))) {WRITE} drop
         (i32.load (i32.const 8))"
    );
    assert_eq!(command(&body, Wasi::new(["cat"]).stdin(&b"hello"[..]).stdout(output.clone())), 5);
    assert_eq!(output.bytes(), b"hello");
}

#[test]
fn a_call_that_fails_gives_an_error_number_and_writes_nothing() {
    let cases = [
        ("(call $fd_write (i32.const 7) (i32.const 0) (i32.const 1) (i32.const 8))", 8),
        (&format!("(drop (call $fd_close (i32.const 1))) {WRITE}"), 8),
        ("(call $fd_write (i32.const 1) (i32.const 0) (i32.const -1) (i32.const 8))", 21),
        ("(call $fd_write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 65533))", 21),
        ("(call $args_get (i32.const 0) (i32.const -1))", 21),
        ("(call $clock_time_get (i32.const 9) (i64.const 0) (i32.const 0))", 28),
        ("(call $sock_shutdown (i32.const 3) (i32.const 0))", 8),
    ];
    for (body, errno) in cases {
        let output = Capture::default();
        assert_eq!(command(body, Wasi::new(["x"]).stdout(output.clone())), errno, "{body}");
        assert_eq!(output.bytes(), b"");
    }
}

#[test]
fn a_closed_stdout_is_an_error_number() {
    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    assert_eq!(command(WRITE, Wasi::new(["x"]).stdout(writer)), 64);
}

/// Takes at most three bytes at a time, and fails when its list says so.
struct Reluctant {
    taken: Capture,
    refusals: std::iter::Cycle<std::array::IntoIter<Option<io::ErrorKind>, 4>>,
}

impl io::Write for Reluctant {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.refusals.next().unwrap() {
            Some(kind) => Err(kind.into()),
            None => self.taken.write(&bytes[..bytes.len().min(3)]),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Err(io::ErrorKind::WouldBlock.into())
    }
}

#[test]
fn a_partial_write_gives_its_count() {
    use io::ErrorKind::{Interrupted, WouldBlock};
    // Two buffers: "ab" and "cdefgh". The status is the error number, or else 100 more than the count.
    let body = "(i64.store (i32.const 100) (i64.const 0x6867666564636261))
        (i64.store (i32.const 0) (i64.const 0x200000064)) (i64.store (i32.const 8) (i64.const 0x600000066))
        (i32.store (i32.const 16) (i32.const -100))
        (call $fd_write (i32.const 2) (i32.const 0) (i32.const 2) (i32.const 16))
        (i32.add (i32.const 100) (i32.load (i32.const 16))) i32.add";
    for (refusals, status, text) in [
        ([Some(WouldBlock), None, None, None], 6, ""),
        ([None, Some(WouldBlock), None, None], 102, "ab"),
        ([None, Some(Interrupted), None, Some(WouldBlock)], 105, "abcde"),
        ([Some(Interrupted), None, None, None], 108, "abcdefgh"),
    ] {
        let taken = Capture::default();
        let stream = Reluctant { taken: taken.clone(), refusals: refusals.into_iter().cycle() };
        assert_eq!((command(body, Wasi::new(["x"]).stderr(stream)), taken.bytes()), (status, text.into()));
    }
}

#[test]
fn the_real_time_is_in_nanoseconds_since_1970() {
    let days = || (std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() / 86_400) as i32;
    let body = "(drop (call $clock_time_get (i32.const 0) (i64.const 1) (i32.const 16)))
                (i32.wrap_i64 (i64.div_u (i64.load (i32.const 16)) (i64.const 86_400_000_000_000)))";
    let (before, found) = (days(), command(body, Wasi::new(["x"])));
    assert!((before..=days()).contains(&found));
}

#[test]
fn another_proposal_is_named() {
    let cases = [
        ("threads", "(memory 1 1 shared)"),
        ("threads", "(memory 1) (func (drop (i32.atomic.load (i32.const 0))))"),
        ("memory64", "(memory i64 1)"),
        ("memory64", "(table i64 1 funcref)"),
        ("multi-memory", "(memory 1) (memory 1)"),
        ("legacy-exceptions", "(func try end)"),
        ("gc", "(type (struct))"),
        ("gc", "(rec (type (func)) (type (func)))"),
        ("gc", "(func (local anyref))"),
        ("gc", "(global i32 (i32.const 0)) (global i32 (global.get 0))"),
        ("function-references", "(type (func)) (func (param (ref 0)))"),
        ("custom-page-sizes", "(memory 1 (pagesize 1))"),
        ("wide-arithmetic", "(func unreachable i64.add128 drop drop)"),
        ("component-model", "(component)"),
        ("component-model", r#"(module binary "\00asm\0d\00\01\00")"#),
    ];
    let wrong = cases.into_iter().map(|(feature, text)| (feature, lower(text).unwrap_err())).filter(
        |(feature, error)| {
            error.code != Code::WasmFeature || !error.message.contains(&format!("`{feature}`"))
        },
    );
    assert_eq!(wrong.collect::<Vec<_>>(), []);
}

#[test]
fn input_past_a_limit_is_refused() {
    let refusal = |text: &str, adjust: fn(&mut Limits)| {
        let mut limits = Limits::default();
        let bytes = wasm::assemble(&Source::new("test.wat", text), &limits).unwrap();
        adjust(&mut limits);
        match wasm::lower(&bytes, &limits, 1) {
            Ok(lowered) => lowered.module.verify_with(Some(&limits), 1).err().map(|errors| errors[0].code),
            Err(error) => Some(error.code),
        }
    };
    assert_eq!(refusal("(func)", |limits| limits.source_bytes = 8), Some(Code::Limit));
    assert_eq!(refusal("(func (param i32) (local i32))", |limits| limits.locals = 2), None);
    assert_eq!(refusal("(func (param i32) (local i32 i32))", |limits| limits.locals = 2), Some(Code::Limit));
    assert_eq!(refusal("(memory 3)", |limits| limits.memory_pages = 2), Some(Code::Limit));
    assert_eq!(refusal("(table 3 funcref)", |limits| limits.table_elements = 2), Some(Code::Limit));
}

#[test]
fn deep_nesting_needs_no_deep_stack() {
    let text = format!("(func {} br 0 {})", "(block (loop ".repeat(10_000), "))".repeat(10_000));
    let thread = std::thread::Builder::new().stack_size(256 << 10);
    thread.spawn(move || air::verify(lower(&text).unwrap().module).unwrap()).unwrap().join().unwrap();
}

#[test]
fn locals_that_are_declared_in_bulk_and_never_used_take_no_room() {
    let text =
        format!("(func (param i32) (local {} i64) (local.set 40001 (i64.const 1)))", "f32 ".repeat(40_000));
    let verified = air::verify(lower(&text).unwrap().module).unwrap();
    assert_eq!(verified.module().to_string().matches("local ").count(), 1);
}

#[test]
fn the_result_and_the_first_error_do_not_depend_on_the_threads() {
    let function = |index| format!("(func (result i32) (br_if 0 (i32.const {index}) (call {index})))");
    let valid: String = (0..200).map(function).collect();
    for text in [format!("{valid} (func drop) {valid} (func i32.add)"), valid] {
        let (source, limits) = (Source::new("test.wat", &text), Limits::default());
        let on = |jobs| wasm::lower_text(&source, &limits, jobs).map(|it| it.module.to_string());
        assert_eq!(on(1), on(4));
    }
}

#[test]
fn clashing_names_are_kept_apart_in_air_and_survive_its_text() {
    let lowered = lower(
        r#"(import "a" "b.c" (func)) (import "a.b" "c" (global i32))
           (func (export "a.b.c") (export "")) (memory (export "\n") 1) (export "again" (func 0))"#,
    )
    .unwrap();
    assert_eq!(lowered.imports.iter().map(|it| &*it.air_name).collect::<Vec<_>>(), ["a.b.c", "a.b.c#2"]);
    assert_eq!(lowered.exports.iter().map(|it| &*it.name).collect::<Vec<_>>(), ["a.b.c", "", "\n", "again"]);
    let text = lowered.module.to_string();
    let again = air::verify(air::parse(&Source::new("test.air", &text)).unwrap()).unwrap();
    assert_eq!(again.module().to_string(), text);
}

#[test]
fn a_damaged_binary_is_refused_or_lowers_to_valid_air() {
    let (limits, mut random) = (Limits::default(), fastrand::Rng::with_seed(6));
    let texts = [
        include_str!("../../testdata/run/wasm/branches.wat"),
        include_str!("../../testdata/run/wasm/start.wat"),
    ];
    let mut accepted = 0;
    for text in texts {
        let whole = wasm::assemble(&Source::new("test.wat", text), &limits).unwrap();
        for _ in 0..3000 {
            let mut bytes = whole.clone();
            bytes[random.usize(..whole.len())] = whole[random.usize(..whole.len())];
            match wasm::lower(&bytes, &limits, 1) {
                Ok(lowered) => accepted += lowered.module.verify_with(None, 1).map(|_| 1).unwrap(),
                Err(error) => assert_ne!(error.code, Code::Internal, "{}", error.message),
            }
        }
    }
    assert!(accepted > 500, "only {accepted} modules were accepted");
}

#[test]
fn a_trap_names_its_function_and_offset() {
    let text = r#"(memory 1) (table 1 funcref)
        (func $small (param i32) (result i32) (i32.div_u (i32.const 7) (local.get 0)))
        (func (param i32) (result i32) (i32.load (local.get 0)))
        (func (export "go") (param i32) (result i32)
          (if (i32.eq (local.get 0) (i32.const 1)) (then unreachable))
          (if (i32.eq (local.get 0) (i32.const 2)) (then (call_indirect (i32.const 0))))
          (drop (call $small (local.get 0)))
          (return_call 1 (local.get 0)))"#;
    let bytes = wasm::assemble(&Source::new("test.wat", text), &Limits::default()).unwrap();
    let module = airloom::air::verify(wasm::lower(&bytes, &Limits::default(), 1).unwrap().module).unwrap();
    // Each with the opcode that traps.
    let cases = [(0, "small", 0x6e), (1, "go", 0x00), (2, "go", 0x11), (-4, "function 1", 0x28)];
    for configuration in crate::common::configurations::CONFIGURATIONS.iter() {
        let program = configuration.compile(&module, &Source::new("test.wat", text)).unwrap();
        let mut session = crate::common::session::Session::new(program).unwrap();
        let go = session.functions().find(|it| it.0 == "go").unwrap().1;
        for (argument, function, opcode) in cases {
            let Err(airloom::Error::Trap(trap)) = session.store.call(go, &[argument.into()]) else {
                panic!("no trap")
            };
            let (name, offset) = trap.wasm_place().unwrap();
            assert_eq!((name, bytes[offset as usize]), (function, opcode), "{}", configuration.name);
            assert!(trap.to_string().ends_with(&format!("\n --> {function}, at byte {offset:#x}")), "{trap}");
        }
    }
}
