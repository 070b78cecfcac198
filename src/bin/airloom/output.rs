//! Results on stdout, everything else on stderr, and the exit status.

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use airloom::diag::{Diagnostic, Diagnostics, printable};
use airloom::runtime::{self, Trap};

use crate::{json, os};

/// Why a command did not succeed.
pub enum Failure {
    Rejected(Diagnostics),
    /// A file or stream is not as it should be.
    File(String),
    Usage(String),
    Trap(Trap),
}

impl Failure {
    /// `verb` is what could not be done to the file.
    pub fn io(verb: &str, path: &Path, error: &io::Error) -> Failure {
        let cause = error.to_string();
        let cause = cause.split(" (os error").next().unwrap_or_default().to_lowercase();
        Failure::File(format!("cannot {verb} {}: {cause}", path.display()))
    }

    /// Tells the user, and gives the exit status.
    pub fn report(self) -> u8 {
        match &self {
            Failure::Rejected(errors) => diagnose(errors),
            Failure::Trap(trap) if JSON.load(Relaxed) => note(&json::trap(trap)),
            Failure::Trap(trap) => note(&trap.render(colored())),
            Failure::File(message) | Failure::Usage(message) if JSON.load(Relaxed) => {
                note(&json::error(message))
            }
            Failure::File(message) | Failure::Usage(message) => {
                note(&format!("error: {}", printable(message)))
            }
        }
        match self {
            Failure::Rejected(_) | Failure::File(_) => 1,
            Failure::Usage(_) => 2,
            Failure::Trap(_) => 3,
        }
    }
}

impl From<Diagnostics> for Failure {
    fn from(errors: Diagnostics) -> Failure {
        Failure::Rejected(errors)
    }
}

impl From<Diagnostic> for Failure {
    fn from(error: Diagnostic) -> Failure {
        Failure::Rejected(error.into())
    }
}

impl From<runtime::Error> for Failure {
    fn from(error: runtime::Error) -> Failure {
        match error {
            runtime::Error::Rejected(errors) => Failure::Rejected(errors),
            runtime::Error::Trap(trap) => Failure::Trap(trap),
            other => Failure::File(other.to_string()),
        }
    }
}

static JSON: AtomicBool = AtomicBool::new(false);

pub fn use_json(wanted: bool) {
    JSON.store(wanted, Relaxed);
}

/// Shows errors or warnings, if there are any.
pub fn diagnose(all: &Diagnostics) {
    if JSON.load(Relaxed) {
        all.iter().for_each(|diagnostic| note(&json::diagnostic(diagnostic, all.text())));
    } else if !all.is_empty() {
        note(&all.render(colored()));
    }
}

/// The same errors, with the hint that `hint` gives to any of them.
pub fn rehinted(errors: &Diagnostics, hint: impl Fn(&Diagnostic) -> Option<String>) -> Diagnostics {
    let hinted = errors.iter().map(|error| error.clone().hint(hint(error).or_else(|| error.hint.clone())));
    Diagnostics::from(Vec::from_iter(hinted)).in_source(errors.text())
}

/// Whether stderr gets colours.
fn colored() -> bool {
    let is_set =
        |name, test: fn(&str) -> bool| std::env::var_os(name).is_some_and(|it| test(&it.to_string_lossy()));
    io::stderr().is_terminal()
        && !is_set("NO_COLOR", |it| !it.is_empty())
        && !is_set("TERM", |it| it == "dumb")
}

/// Writes lines to stderr. If that fails, there is nowhere left to say so.
pub fn note(text: &str) {
    _ = writeln!(io::stderr(), "{}", text.trim_end_matches('\n'));
}

/// Writes to stdout.
pub fn print(text: &str) -> Result<(), Failure> {
    if os::stdout_was_closed() {
        return Err(Failure::File("cannot write to stdout: it is closed".to_owned()));
    }
    let mut stdout = io::stdout().lock();
    let written = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush());
    written.map_err(|error| Failure::io("write to", Path::new("stdout"), &error))
}

/// Prints a program's result. A pipe gets a string as it is; a terminal must not be steered by one.
pub fn print_result(result: Option<runtime::Value>) -> Result<(), Failure> {
    let text = result.map_or("null".to_owned(), |value| value.to_string());
    let shown = if io::stdout().is_terminal() { printable(&text) } else { text.as_str().into() };
    print(&format!("{shown}\n"))
}
