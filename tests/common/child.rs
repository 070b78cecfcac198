//! Tests that change their whole process, and so run in one of their own.

// Each binary uses a part of this module.
#![allow(dead_code)]

use std::ffi::OsStr;
use std::process::{Command, Output};

const CASE: &str = "AIRLOOM_TEST_CHILD";

/// A program that was built along with the tests. `AIRLOOM_EMULATOR` names what runs it, where the host cannot.
pub fn built(program: impl AsRef<OsStr>) -> Command {
    let Some(emulator) = std::env::var_os("AIRLOOM_EMULATOR") else { return Command::new(program) };
    let mut command = Command::new(emulator);
    command.arg(program);
    command
}

/// A shell that runs the line. In it, `"$0"` and a command that starts with `./` are built programs, and `cc` is the compiler
/// that `AIRLOOM_CC` names, if any.
pub fn shell(line: &str) -> Command {
    let (mut words, mut starts_command) = (Vec::new(), true);
    for word in line.split(' ') {
        match word {
            "cc" if let Ok(compiler) = std::env::var("AIRLOOM_CC") => words.push(compiler),
            _ if word == "\"$0\"" || starts_command && word.starts_with("./") => {
                words.extend(std::env::var("AIRLOOM_EMULATOR").into_iter().chain([word.to_owned()]))
            }
            _ => words.push(word.to_owned()),
        }
        starts_command = ["exec", "&&"].contains(&word);
    }
    let mut command = Command::new("sh");
    command.args(["-c", &words.join(" ")]);
    command
}

pub fn this_program() -> Command {
    built(std::env::current_exe().unwrap())
}

/// Starts the current test again, in a process where this call runs `work` and exits, and calls for other cases give `None`.
pub fn in_child(case: &str, work: impl FnOnce()) -> Option<Output> {
    match std::env::var(CASE) {
        Ok(chosen) if chosen == case => {
            work();
            println!("{case} is done");
            std::process::exit(0)
        }
        Ok(_) => None,
        Err(_) => {
            let (thread, mut command) = (std::thread::current(), this_program());
            command.args([thread.name().unwrap(), "--exact", "--nocapture"]).env(CASE, case);
            Some(command.env("RUST_BACKTRACE", "0").output().unwrap())
        }
    }
}

/// As [`in_child`], for work that must run to its end.
pub fn passes_in_child(case: &str, work: impl FnOnce()) {
    if let Some(Output { status, stdout, stderr }) = in_child(case, work) {
        let is_done = String::from_utf8_lossy(&stdout).contains(&format!("{case} is done"));
        assert!(status.success() && is_done, "{case}: {status}\n{}", String::from_utf8_lossy(&stderr));
    }
}
