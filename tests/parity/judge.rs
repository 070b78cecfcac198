//! Runs a program on every configuration, in a child process, so that a signal or a hang is a verdict too.
//!
//! Messages in both directions end with a NUL. The child says which configuration it turns to, then its verdict.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;
use std::{env, panic, thread};

use airloom::diag::Source;

use crate::common::configurations::{CONFIGURATIONS, verified};
use crate::common::run_file;
use crate::common::session::Session;

const CHILD: &str = "AIRLOOM_PARITY_CHILD";

pub enum Verdict {
    Finished,
    Trapped,
    /// The verifier refused it.
    Invalid(String),
    Failed(Failure),
}

pub struct Failure {
    pub configuration: String,
    pub symptom: String,
    pub detail: String,
}

impl Failure {
    pub fn is_like(&self, other: &Failure) -> bool {
        (&self.configuration, &self.symptom) == (&other.configuration, &other.symptom)
    }
}

#[derive(Default)]
pub struct Judge {
    worker: Option<Worker>,
    /// While shrinking: the only configuration to hold to the oracle.
    focus: Option<String>,
}

struct Worker {
    child: Child,
    messages: Receiver<String>,
}

impl Worker {
    fn start(focus: Option<&str>) -> Worker {
        let mut command = crate::common::child::this_program();
        command.args(["--exact", "generated_programs_agree", "--nocapture"]).env(CHILD, "1");
        command.envs(focus.map(|name| ("AIRLOOM_CONFIGURATION", name)));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (output, (sender, messages)) = (BufReader::new(child.stdout.take().unwrap()), mpsc::channel());
        thread::spawn(move || read_messages(output).try_for_each(|message| sender.send(message)));
        Worker { child, messages }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Either fails only if the child has already gone.
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn read_messages(input: impl BufRead) -> impl Iterator<Item = String> {
    input.split(0).map_while(Result::ok).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

impl Judge {
    pub fn focus_on(&mut self, failure: &Failure) {
        let is_known = CONFIGURATIONS.iter().any(|it| it.name == failure.configuration);
        *self = Judge { worker: None, focus: is_known.then(|| failure.configuration.clone()) };
    }

    pub fn examine(&mut self, text: &str) -> Verdict {
        // Programs run for milliseconds. Shrinking a hang waits this long at every step.
        let patience = Duration::from_secs(if self.focus.is_some() { 2 } else { 60 });
        let worker = self.worker.get_or_insert_with(|| Worker::start(self.focus.as_deref()));
        // A child that has died shows below.
        _ = worker.child.stdin.as_mut().unwrap().write_all(format!("{text}\0").as_bytes());
        let mut configuration = "the verifier".to_owned();
        let (symptom, detail) = loop {
            let message = match worker.messages.recv_timeout(patience) {
                Ok(message) => message,
                Err(RecvTimeoutError::Timeout) => break ("hang".to_owned(), String::new()),
                Err(_) => break ("crash".to_owned(), worker.child.wait().unwrap().to_string()),
            };
            match message.split_once(' ').unwrap_or_default() {
                ("trying", name) => configuration = name.to_owned(),
                ("finished", _) => return Verdict::Finished,
                ("trapped", _) => return Verdict::Trapped,
                ("invalid", errors) => return Verdict::Invalid(errors.to_owned()),
                (symptom @ ("mismatch" | "diagnostic" | "panic"), detail) => {
                    break (symptom.to_owned(), detail.to_owned());
                }
                // What the test harness prints.
                _ => {}
            }
        };
        self.worker = None;
        Verdict::Failed(Failure { configuration, symptom, detail })
    }
}

fn say(word: &str, detail: &str) {
    let mut output = io::stdout();
    write!(output, "\0{word} {detail}\0").and_then(|()| output.flush()).unwrap();
}

/// In a child, examines programs until its input ends, and returns true.
pub fn serve_if_asked() -> bool {
    static LAST_PANIC: Mutex<String> = Mutex::new(String::new());
    if env::var_os(CHILD).is_none() {
        return false;
    }
    panic::set_hook(Box::new(|info| *LAST_PANIC.lock().unwrap() = info.to_string()));
    for text in read_messages(io::stdin().lock()) {
        let verdict = panic::catch_unwind(|| compare(&text));
        let (word, detail) = verdict.unwrap_or_else(|_| ("panic", LAST_PANIC.lock().unwrap().clone()));
        say(word, &detail);
    }
    true
}

/// The request to run a program with the values that the comments on its bindings give.
pub fn request(text: &str) -> String {
    let settings = text.lines().filter_map(|line| line.split_once("; set "));
    settings.fold("run:".to_owned(), |request, (_, setting)| format!("{request} {setting}"))
}

fn compare(text: &str) -> (&'static str, String) {
    let source = Source::new("parity.air", text);
    let module = match verified(&source) {
        Ok(module) => module,
        Err(errors) => return ("invalid", errors.to_string()),
    };
    let request = request(text);
    let mut oracle: Option<(String, Vec<u8>)> = None;
    for configuration in CONFIGURATIONS.iter() {
        say("trying", &configuration.name);
        let mut session = match configuration.compile(&module, &source) {
            Ok(program) => Session::new(program).unwrap(),
            Err(errors) => return ("diagnostic", errors.to_string()),
        };
        let outcome = run_file::perform(&mut session, &request).unwrap();
        let fuel = u64::MAX - session.store.fuel;
        let (place, host_calls) = (session.trapped_at, session.host_calls());
        let found = format!("{outcome} (at {place:?}, host calls {host_calls:x}, fuel {fuel})");
        let memory = &*session.memory();
        let (expected, expected_memory) = oracle.get_or_insert_with(|| (found.clone(), memory.to_vec()));
        if found != *expected {
            return ("mismatch", format!("  {request}\n  oracle: {expected}\n  found:  {found}"));
        } else if memory != expected_memory {
            let same = memory.iter().zip(expected_memory).take_while(|(a, b)| a == b).count();
            return ("mismatch", format!("  {request}\n  memory differs from byte {same} on"));
        }
    }
    (
        if oracle.is_some_and(|it| it.0.starts_with("trap") || it.0.starts_with("throws")) {
            "trapped"
        } else {
            "finished"
        },
        String::new(),
    )
}
