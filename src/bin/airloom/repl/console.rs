//! Where entries come from: a line editor on a terminal, and otherwise plain lines.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, ErrorKind, IsTerminal};
use std::path::Path;

use airloom::runtime::streams;
use rustyline::error::ReadlineError;
use rustyline::{Config, DefaultEditor};

use super::history::History;
use super::session::Session;
use crate::os;
use crate::output::{self, Failure};

pub struct Console {
    reader: Reader,
    /// The further lines of a text that came at once, pasted or recalled.
    waiting: VecDeque<String>,
    has_ended: bool,
}

enum Reader {
    Editor(Box<DefaultEditor>),
    Plain { lines: Box<dyn BufRead>, shows_prompts: bool },
}

enum Typed {
    /// With its line end, unless it is the last.
    Line(Vec<u8>),
    /// The entry so far is dropped. A line that was typed after that starts the next.
    Restart(Vec<u8>),
    End,
}

fn broken(error: ReadlineError) -> Failure {
    Failure::File(format!("cannot read the next line: {error}"))
}

impl Console {
    pub fn new(history: Option<&History>) -> Result<Console, Failure> {
        let is_typed = io::stdin().is_terminal();
        // The editor draws on stdout.
        let reader = if is_typed && io::stdout().is_terminal() && !output::is_terminal_dumb() {
            let config = Config::builder().max_history_size(usize::MAX).map_err(broken)?.build();
            let mut editor = DefaultEditor::with_config(config).map_err(broken)?;
            if let Some(history) = history {
                history.load_into(&mut editor)?;
            }
            Reader::Editor(Box::new(editor))
        } else {
            Reader::Plain { lines: Box::new(BufReader::new(streams::stdin())), shows_prompts: is_typed }
        };
        Ok(Console { reader, waiting: VecDeque::new(), has_ended: false })
    }

    /// Lets Up and Down recall the entry.
    pub fn remember(&mut self, entry: &str) {
        if let Reader::Editor(editor) = &mut self.reader {
            // Only a history in a database can fail.
            _ = editor.add_history_entry(entry);
        }
    }

    /// Reads lines until they make a whole entry, or the input ends.
    pub fn next_entry(&mut self, session: &Session) -> Result<Option<Vec<u8>>, Failure> {
        let mut entry = Vec::new();
        while !self.has_ended {
            match self.next_line(if entry.is_empty() { "> " } else { ". " })? {
                Typed::Line(line) => entry.extend(line),
                Typed::Restart(line) => entry = line,
                Typed::End => self.has_ended = true,
            }
            let text = String::from_utf8_lossy(&entry);
            let is_continued = self.waiting.front().is_some_and(|next| session.continues(&text, next));
            if !is_continued && !session.is_unfinished(&text) {
                return Ok(Some(entry));
            }
        }
        Ok((!entry.is_empty()).then_some(entry))
    }

    fn next_line(&mut self, prompt: &str) -> Result<Typed, Failure> {
        if let Some(line) = self.waiting.pop_front() {
            return Ok(Typed::Line(line.into_bytes()));
        }
        match &mut self.reader {
            Reader::Editor(editor) => match editor.readline(prompt) {
                Ok(text) => {
                    self.waiting.extend(text.split('\n').map(|line| format!("{line}\n")));
                    self.next_line(prompt)
                }
                Err(ReadlineError::Interrupted) => Ok(Typed::Restart(Vec::new())),
                Err(ReadlineError::Eof) => Ok(Typed::End),
                Err(ReadlineError::Io(error)) if error.kind() == ErrorKind::InvalidData => {
                    // The editor has dropped what it had read, so the rest of a paste could start in the middle of a line.
                    os::discard_typed_input();
                    let cause = "a key is not UTF-8, so the entry is dropped, with any text pasted after it";
                    Failure::File(cause.to_owned()).report();
                    Ok(Typed::Restart(Vec::new()))
                }
                Err(error) => Err(broken(error)),
            },
            Reader::Plain { lines, shows_prompts } => {
                // A Ctrl-C from before the prompt was for the entry that ran.
                os::take_ctrl_c();
                if *shows_prompts {
                    output::prompt(prompt);
                }
                let mut line = Vec::new();
                match lines.read_until(b'\n', &mut line) {
                    Ok(0) => Ok(Typed::End),
                    Ok(_) if os::take_ctrl_c() => Ok(Typed::Restart(line)),
                    Ok(_) => Ok(Typed::Line(line)),
                    Err(error) => Err(Failure::io("read", Path::new("stdin"), &error)),
                }
            }
        }
    }
}
