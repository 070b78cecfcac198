//! Standard streams that are closed, full, shared or non-blocking: no byte is lost or doubled.

#![cfg(target_os = "linux")]

use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

const AIRLOOM: &str = env!("CARGO_BIN_EXE_airloom");

/// Runs `script` beside a file `a`, with `$0` for airloom. Gives the status, stdout and stderr.
fn shell(script: &str, a: &str) -> (i32, String, String) {
    let folder = crate::empty_folder();
    fs::write(folder.join("a"), a).unwrap();
    let output = Command::new("sh").args(["-c", script, AIRLOOM]).current_dir(folder).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

fn airloom(arguments: &str, a: &str) -> Command {
    let (folder, mut command) = (crate::empty_folder(), Command::new(AIRLOOM));
    fs::write(folder.join("a"), a).unwrap();
    command.args(arguments.split(' ')).current_dir(folder);
    command
}

fn set_nonblocking(end: &impl AsRawFd) {
    // SAFETY: setting a descriptor's flags touches no memory.
    assert_eq!(unsafe { libc::fcntl(end.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK) }, 0);
}

/// Returns once the child waits for something, or has ended.
fn let_it_stall(child: &mut Child) {
    let stat = format!("/proc/{}/stat", child.id());
    while child.try_wait().unwrap().is_none() && !fs::read_to_string(&stat).unwrap().contains(") S ") {
        thread::sleep(Duration::from_millis(2));
    }
}

/// What a command writes to a non-blocking pipe, which is not read before it is full.
pub fn through_full_pipe(mut command: Command, connect: fn(&mut Command, Stdio) -> &mut Command) -> Vec<u8> {
    let ((mut reader, writer), mut bytes) = (io::pipe().unwrap(), Vec::new());
    set_nonblocking(&writer);
    let mut child = connect(&mut command, writer.into()).spawn().unwrap();
    drop(command);
    let_it_stall(&mut child);
    reader.read_to_end(&mut bytes).unwrap();
    assert!(child.wait().unwrap().success());
    bytes
}

/// A command that traps unless each of its calls succeeds. A list of buffers lies at address 0.
fn wasi(list: &str, calls: &[(&str, u32, u32)]) -> String {
    let import = |name| {
        format!(
            r#"(import "wasi_snapshot_preview1" "{name}" (func ${name} (param i32 i32 i32 i32) (result i32)))"#
        )
    };
    let call = |(name, fd, count): &(&str, u32, u32)| {
        format!(
            "(if (call ${name} (i32.const {fd}) (i32.const 0) (i32.const {count}) (i32.const 32)) (then unreachable))"
        )
    };
    format!(
        r#"(module {} {} (memory 2) (data (i32.const 0) "{list}") (func (export "_start") {}))"#,
        import("fd_read"),
        import("fd_write"),
        calls.iter().map(call).collect::<String>()
    )
}

fn copies_three_bytes() -> String {
    wasi(r"\40\00\00\00\03", &[("fd_read", 0, 1), ("fd_write", 1, 1)])
}

#[test]
fn a_wasi_program_writes_each_byte_once_to_a_pipe_that_does_not_block() {
    let two_of_50_000 = r"\40\00\00\00\50\c3\00\00".repeat(2);
    let to = |fd| airloom("run a", &wasi(&two_of_50_000, &[("fd_write", fd, 2)]));
    assert_eq!(through_full_pipe(to(1), Command::stdout).len(), 100_000);
    assert_eq!(through_full_pipe(to(2), Command::stderr).len(), 100_000);
}

#[test]
fn results_arrive_whole_through_a_pipe_that_does_not_block() {
    let text = "0123456789".repeat(20_000);
    let through =
        |arguments| through_full_pipe(airloom(arguments, &format!("str.const \"{text}\"")), Command::stdout);
    assert!(through("run a") == format!("{text}\n").as_bytes());
    for arguments in ["emit a --stage air", "build a -o /dev/stdout"] {
        let expected = airloom(arguments, &format!("str.const \"{text}\"")).output().unwrap().stdout;
        assert!(expected.len() > text.len() && through(arguments) == expected, "{arguments}");
    }
}

#[test]
fn input_is_awaited_on_a_pipe_that_does_not_block() {
    for (arguments, printed) in [("run a", "1+2"), ("run -", "3\n"), ("repl", "3\n")] {
        let (reader, mut writer) = io::pipe().unwrap();
        set_nonblocking(&reader);
        let mut child =
            airloom(arguments, &copies_three_bytes()).stdin(reader).stdout(Stdio::piped()).spawn().unwrap();
        let_it_stall(&mut child);
        writer.write_all(b"1+2").unwrap();
        drop(writer);
        assert_eq!(child.wait_with_output().unwrap().stdout, printed.as_bytes(), "{arguments}");
    }
}

#[test]
fn a_wasi_program_takes_no_more_input_than_it_reads() {
    for source in ["printf abcdefgh |", "printf abcdefgh > input; exec < input;"] {
        let outcome = shell(&format!(r#"{source} ("$0" run a; printf -; cat)"#), &copies_three_bytes());
        assert_eq!(outcome, (0, "abc-defgh".to_owned(), String::new()));
    }
}

#[test]
fn an_unusable_stream_is_a_failure() {
    let fails = |line: &str, a: &str, cause: &str| {
        let (status, _, stderr) = shell(&format!(r#""$0" {line}"#), a);
        assert!(
            status == 1 && stderr.contains(cause) && stderr.lines().count() == 1,
            "{line}: {status} {stderr}"
        );
    };
    for command in
        ["eval 1", "--help", "run --help", "--version", "emit a --stage air", "completions zsh", "repl < a"]
    {
        fails(&format!("{command} >&-"), "1\n", "stdout: it is closed");
        fails(&format!("{command} 1< /dev/null"), "1\n", "stdout: it is closed");
        fails(&format!("{command} > /dev/full"), "1\n", "stdout: no space");
    }
    fails("run a >&-", r#"(module (func (export "_start")))"#, "stdout: it is closed");
    for command in ["run -", "run /dev/stdin", "check -", "build - -o out", "eval 1 --dialect -", "repl"] {
        fails(&format!("{command} <&-"), "", "stdin: it is closed");
        fails(&format!("{command} 0> /dev/null"), "", "stdin: it is closed");
    }
    // A WASI program is told, and this one then traps.
    assert_eq!(shell(r#""$0" run a <&-"#, &copies_three_bytes()).0, 3);
}
