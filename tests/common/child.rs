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
