//! The WebAssembly front end and WASI, through the public API.
#![cfg(feature = "wasm")]

use airloom::backend::{self, Interpreter, Options};
use airloom::diag::{Diagnostic, Source};
use airloom::front::wasm::wasi::{Capture, Wasi};
use airloom::front::wasm::{self, WasmModule};
use airloom::runtime::Store;
use airloom::{Limits, air};

fn lower(text: &str) -> Result<WasmModule, Diagnostic> {
    let limits = Limits::default();
    wasm::lower(&wasm::assemble(&Source::new("test.wat", text), &limits)?, &limits, 1)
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
