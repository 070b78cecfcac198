//! Results on stdout, everything else on stderr, and the exit status.

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use airloom::diag::{Diagnostic, Diagnostics, printable};
use airloom::runtime::{self, Trap, streams};

use crate::{json, os};

/// The exit status where an input or a file is not as it should be.
const REJECTED: u8 = 1;

/// That of a wrong command line, as clap gives it too.
const MISUSED: u8 = 2;

/// That of a program that has trapped, or has not caught an exception.
const TRAPPED: u8 = 3;

/// Whether `--json` is given.
static JSON: AtomicBool = AtomicBool::new(false);

/// Why a command did not succeed.
pub enum Failure {
    Rejected(Diagnostics),
    /// A file or stream is not as it should be.
    File(String),
    Usage(String),
    Trap(Trap),
    Exception(Box<runtime::Exception>),
    /// JSON that is malformed, or does not fit the rule.
    Data(Place, String),
    /// What a line of JSON has led to.
    InLine(Place, Box<Failure>),
}

/// Somewhere in a file of data.
pub struct Place {
    pub file: String,
    pub line: usize,
    pub column: Option<usize>,
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}, line {}", self.file, self.line)?;
        if let Some(column) = self.column {
            write!(f, ", column {column}")?;
        }
        Ok(())
    }
}

/// The failure of a command line that asks for something impossible.
pub fn usage(message: impl Into<String>) -> Failure {
    Failure::Usage(message.into())
}

impl Failure {
    /// `verb` is what could not be done to the file.
    pub fn io(verb: &str, path: &Path, error: &io::Error) -> Failure {
        Failure::File(format!("cannot {verb} {}: {}", path.display(), os::cause(error)))
    }

    /// Tells the user, and gives the exit status.
    pub fn report(self) -> u8 {
        let is_json = JSON.load(Relaxed);
        let error = |message: &str| {
            note(&if is_json { json::error(message) } else { format!("error: {}", printable(message)) });
        };
        match self {
            Failure::Rejected(errors) => {
                diagnose(&errors);
                REJECTED
            }
            Failure::File(message) => {
                error(&message);
                REJECTED
            }
            Failure::Usage(message) => {
                error(&message);
                MISUSED
            }
            Failure::Data(place, message) => {
                if is_json {
                    note(&json::error_in_data(&place, &message));
                } else {
                    error(&format!("{place}: {message}"));
                }
                REJECTED
            }
            Failure::InLine(place, cause) => {
                let status = cause.report();
                Failure::Data(place, "the rule stopped at this line".to_owned()).report();
                status
            }
            Failure::Trap(trap) => report_trap(&trap),
            Failure::Exception(exception) => {
                note(&if is_json { json::exception(&exception) } else { exception.render(colored()) });
                TRAPPED
            }
        }
    }
}

/// Tells the user, and gives the exit status.
pub fn report_trap(trap: &Trap) -> u8 {
    note(&if JSON.load(Relaxed) { json::trap(trap) } else { trap.render(colored()) });
    TRAPPED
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
            runtime::Error::Exception(exception) => Failure::Exception(exception),
            other => Failure::File(other.to_string()),
        }
    }
}

pub fn use_json(wanted: bool) {
    JSON.store(wanted, Relaxed);
}

/// Shows errors or warnings, if there are any.
pub fn diagnose(all: &Diagnostics) {
    if JSON.load(Relaxed) {
        for diagnostic in all.iter() {
            note(&json::diagnostic(diagnostic, all.text()));
        }
    } else if !all.is_empty() {
        note(&all.render(colored()));
    }
}

/// The same errors, with the hint that `hint` gives to any of them.
pub fn rehinted(errors: &Diagnostics, hint: impl Fn(&Diagnostic) -> Option<String>) -> Diagnostics {
    let hinted = errors.iter().map(|error| error.clone().hint(hint(error).or_else(|| error.hint.clone())));
    Diagnostics::from(Vec::from_iter(hinted)).in_source(errors.text())
}

/// Whether the terminal takes no escape sequence.
pub fn is_terminal_dumb() -> bool {
    std::env::var_os("TERM").is_some_and(|it| it == "dumb")
}

/// Whether stderr gets colours.
fn colored() -> bool {
    io::stderr().is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty())
        && !is_terminal_dumb()
}

/// Writes lines to stderr.
pub fn note(text: &str) {
    prompt(&format!("{}\n", text.trim_end_matches('\n')));
}

/// Writes to stderr. If that fails, there is nowhere left to say so.
pub fn prompt(text: &str) {
    _ = streams::stderr().write_all(text.as_bytes());
}

/// Writes to stdout. Even an empty text fails if stdout is closed.
pub fn print(text: &str) -> Result<(), Failure> {
    let mut stdout = streams::stdout();
    let written =
        os::check_stdout().and_then(|()| stdout.write_all(text.as_bytes())).and_then(|()| stdout.flush());
    written.map_err(|error| Failure::io("write to", Path::new("stdout"), &error))
}

/// Prints a program's result. A pipe gets a string as it is; a terminal must not be steered by one.
pub fn print_result(result: Option<runtime::Value>) -> Result<(), Failure> {
    let text = result.map_or("null".to_owned(), |value| value.to_string());
    let shown = if io::stdout().is_terminal() { printable(&text) } else { text.as_str().into() };
    print(&format!("{shown}\n"))
}
