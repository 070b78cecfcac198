//! What `run` grants a WASI program.
#![cfg(unix)]

use std::fs;
use std::io::Read;

use crate::cli::{finish, folder, piped, start};

/// A command that runs `body`, with functions to print the bytes at 1000 and to trap on an error number.
fn command(body: &str) -> String {
    let imports = [
        ("environ_get", "i32 i32"),
        ("environ_sizes_get", "i32 i32"),
        ("fd_fdstat_set_flags", "i32 i32"),
        ("fd_prestat_dir_name", "i32 i32 i32"),
        ("fd_prestat_get", "i32 i32"),
        ("fd_read", "i32 i32 i32 i32"),
        ("fd_write", "i32 i32 i32 i32"),
        ("path_open", "i32 i32 i32 i32 i32 i64 i64 i32 i32"),
        ("poll_oneoff", "i32 i32 i32 i32"),
    ];
    let imports = imports.map(|(name, params)| {
        format!(r#"(import "wasi_snapshot_preview1" "{name}" (func ${name} (param {params}) (result i32)))"#)
    });
    format!(
        r#"(module {} (memory 1) (data (i32.const 0) "\e8\03\00\00\64") (data (i32.const 16) "file")
          (func $must (param i32) (if (local.get 0) (then unreachable)))
          (func $print (param $len i32) (i32.store (i32.const 4) (local.get $len))
            (call $must (call $fd_write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))
            (i32.store (i32.const 4) (i32.const 100)))
          (func $copy (param $fd i32)
            (call $must (call $fd_read (local.get $fd) (i32.const 0) (i32.const 1) (i32.const 8)))
            (call $print (i32.load (i32.const 8))))
          (func (export "_start") (local $fd i32) {body}))"#,
        imports.concat()
    )
}

#[test]
fn the_environment_is_what_env_gives() {
    let print = command(
        "(call $must (call $environ_sizes_get (i32.const 32) (i32.const 36)))
         (call $must (call $environ_get (i32.const 100) (i32.const 1000))) (call $print (i32.load (i32.const 36)))",
    );
    piped("run -", &print).prints("");
    piped("run - --env A=1 --env B=x=y --env C= --env A=2", &print).prints("B=x=y\0C=\0A=2\0");
    piped("run - --env PATH", &print).fails(2, "expected NAME=VALUE");
    piped("run - --env =x", &print).fails(2, "expected NAME=VALUE");
    piped("run - --env A=1", "push i32 1").fails(2, "only a WASI program takes --dir and --env");
}

#[test]
fn each_dir_is_granted_under_its_name() {
    // Prints each folder's name, and then its `file`.
    let print = command(
        "(local.set $fd (i32.const 3))
         (loop $next (if (call $fd_prestat_get (local.get $fd) (i32.const 32)) (then return))
           (call $must (call $fd_prestat_dir_name (local.get $fd) (i32.const 1000) (i32.const 100)))
           (call $print (i32.load (i32.const 36)))
           (call $must (call $path_open (local.get $fd) (i32.const 0) (i32.const 16) (i32.const 4) (i32.const 0)
             (i64.const 2) (i64.const 0) (i32.const 0) (i32.const 32)))
           (call $copy (i32.load (i32.const 32)))
           (local.set $fd (i32.add (local.get $fd) (i32.const 1))) (br $next))",
    );
    let folder = folder(&[("file", b" outer\n")]);
    fs::create_dir(folder.join("a::b")).unwrap();
    fs::write(folder.join("a::b/file"), " inner\n").unwrap();
    let run = |arguments| finish(start(&folder, arguments), &print);
    run("run -").prints("");
    run("run - --dir . --dir a::b::/data --dir .::/").prints(". outer\n/data inner\n/ outer\n");
    run("run - --dir missing::/").fails(1, "cannot open the folder missing: no such file");
    run("run - --dir file").fails(1, "cannot open the folder file: not a directory");
    run("run - --dir .::").fails(2, "expected HOST or HOST::GUEST");
}

#[test]
fn a_program_can_wait_for_stdin_without_blocking() {
    // After a read that gives EAGAIN it prints a byte, and polls for descriptor 0.
    let wait = command(
        "(call $must (call $fd_fdstat_set_flags (i32.const 0) (i32.const 4)))
         (call $must (i32.ne (call $fd_read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 8)) (i32.const 6)))
         (call $print (i32.const 1)) (i32.store (i32.const 108) (i32.const 1))
         (call $must (call $poll_oneoff (i32.const 100) (i32.const 200) (i32.const 1) (i32.const 8)))
         (call $copy (i32.const 0))",
    );
    let mut child = start(&folder(&[("wait.wat", wait.as_bytes())]), "run wait.wat");
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    finish(child, "late").prints("late");
}
