//! `airloom repl`: Wist, an entry at a time, with variables and functions kept between entries.

mod console;
mod history;
mod scope;
mod session;

use std::io::{self, IsTerminal};
use std::path::Path;

use airloom::diag::Source;

use self::console::Console;
use self::history::History;
use self::session::Session;
use crate::compile::Compile;
use crate::os;
use crate::output::{self, Failure};

/// Where the entries are piped in, the exit status is that of the first to fail.
pub fn run(compile: &Compile, history: Option<&Path>) -> Result<u8, Failure> {
    let is_terminal = io::stdin().is_terminal();
    let mut session = Session::new(compile, is_terminal)?;
    let mut history = history.map(History::open).transpose()?;
    let mut console = Console::new(history.as_ref())?;
    if is_terminal {
        os::catch_ctrl_c();
        output::note("Wist; :help lists the commands");
    }
    let mut status = 0;
    while let Some(bytes) = console.next_entry(&session)? {
        let entry = Source::decode("the entry", &bytes);
        let outcome = match entry.as_ref().map(|entry| entry.text().trim()) {
            Err(error) => Err(error.clone().hint(None).into()),
            Ok("") => continue,
            Ok(":quit" | ":q") => break,
            Ok(word @ ("exit" | "quit")) if !session.has_variable(word) => break,
            Ok(text) => {
                console.remember(text);
                // A full disk is no reason to lose the session.
                if let Some(Err(failure)) = history.as_mut().map(|history| history.add(text)) {
                    (status, history) = (failure.report(), None);
                }
                session.enter(text)
            }
        };
        match outcome {
            Ok(()) => {}
            // No later result could be printed either.
            Err(unwritable @ Failure::File(_)) => return Err(unwritable),
            Err(failure) if is_terminal || status != 0 => _ = failure.report(),
            Err(failure) => status = failure.report(),
        }
    }
    Ok(status)
}
