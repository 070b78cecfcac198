//! The process of .NET or Mono that runs a thread's programs.

use std::cell::RefCell;
use std::env;
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{self, Child, ChildStdin, ChildStdout, Command, Stdio};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use tempfile::TempDir;

use super::wire::{Message, Receive, Report, Request, garbled};
use crate::backend::cil::assembly::Assembly;
use crate::backend::cil::il::MethodId;
use crate::backend::cil::{Cil, NAME, write};
use crate::diag::{Code, Diagnostic};

/// The variable that names the command to use.
const RUNTIME_VARIABLE: &str = "AIRLOOM_CIL_RUNTIME";

/// Neither runtime unloads these assemblies, so a server is replaced once it holds this many, or this many bytes of them.
const MOST_LOADED: usize = 1000;
const MOST_LOADED_BYTES: usize = 64 << 20;

/// How many bytes of a runtime's own error a trap repeats.
const MOST_SHOWN: usize = 600;

fn excerpt(said: &[u8]) -> String {
    let text = String::from_utf8_lossy(&said[..said.len().min(MOST_SHOWN)]);
    Vec::from_iter(text.split_whitespace()).join(" ")
}

/// The file of a command. A bare name is looked for in `PATH` and `DOTNET_ROOT`.
fn find(command: &Path) -> Option<PathBuf> {
    let mut places: Vec<PathBuf> = if command.components().count() == 1 {
        let path = env::var_os("PATH").unwrap_or_default();
        let folders = env::split_paths(&path).chain(env::var_os("DOTNET_ROOT").map(PathBuf::from));
        // An empty entry would mean the current folder.
        folders.filter(|folder| folder.is_absolute()).map(|folder| folder.join(command)).collect()
    } else {
        vec![std::path::absolute(command).ok()?]
    };
    if cfg!(windows) {
        places.extend(Vec::from_iter(places.iter().map(|place| place.with_extension("exe"))));
    }
    places.into_iter().find(|place| place.is_file())
}

/// The command that runs assemblies: the one that is `wanted` or that the variable names, or else `dotnet` or `mono`.
pub fn find_runtime(wanted: Option<&Path>) -> Result<PathBuf, Diagnostic> {
    let variable = env::var_os(RUNTIME_VARIABLE).filter(|it| !it.is_empty()).map(PathBuf::from);
    let (found, missing) = match wanted.or(variable.as_deref()) {
        Some(command) => (find(command), format!("there is no command `{}`", command.display())),
        None => (
            find("dotnet".as_ref()).or_else(|| find("mono".as_ref())),
            "neither `dotnet` nor `mono` is installed".to_owned(),
        ),
    };
    found.ok_or_else(|| {
        Diagnostic::new(Code::Unsupported, format!("the {NAME} backend runs programs on .NET, but {missing}"))
            .hint(format!(
                "install one and put it on PATH, name it in {RUNTIME_VARIABLE}, or choose another backend"
            ))
    })
}

/// The assembly that a server starts with.
pub fn assembly() -> Result<Vec<u8>, Diagnostic> {
    let library = Assembly::new("AirloomServer", "Airloom");
    write::bytes(&Assembly { entry: Some(MethodId::SERVER_MAIN), ..library })
}

/// What a server is started with.
#[derive(Clone, PartialEq)]
pub struct Kind {
    pub runtime: PathBuf,
    pub stack_bytes: usize,
}

pub struct Server {
    kind: Kind,
    /// The process that started it. After a fork, the child needs one of its own.
    owner: u32,
    child: Child,
    requests: ChildStdin,
    pub reports: BufReader<ChildStdout>,
    errors: File,
    /// The folder of its assembly, on a system that cannot remove the files of a running process.
    folder: Option<TempDir>,
    /// The number that it has given to each program.
    loaded: FxHashMap<u64, i32>,
    loaded_bytes: usize,
    is_ended: bool,
}

/// It is borrowed only while a message passes, since an import may lead to another call.
pub type Shared = Rc<RefCell<Server>>;

thread_local! {
    static CURRENT: RefCell<Option<Shared>> = const { RefCell::new(None) };
}

impl Server {
    /// This thread's server, which is started or replaced if need be.
    pub fn for_thread(kind: &Kind, program: u64) -> io::Result<Shared> {
        let fits = |shared: &Shared| {
            let server = shared.borrow();
            let has_room = server.loaded.len() < MOST_LOADED && server.loaded_bytes < MOST_LOADED_BYTES;
            !server.is_ended
                && server.owner == process::id()
                && server.kind.runtime == kind.runtime
                && server.kind.stack_bytes >= kind.stack_bytes
                && (has_room || server.loaded.contains_key(&program))
        };
        if let Some(shared) = CURRENT.try_with(|it| it.borrow().clone()).ok().flatten().filter(fits) {
            return Ok(shared);
        }
        let shared = Rc::new(RefCell::new(Server::start(kind)?));
        // While the thread ends, the server lasts only for this call.
        _ = CURRENT.try_with(|current| current.replace(Some(shared.clone())));
        Ok(shared)
    }

    fn start(kind: &Kind) -> io::Result<Server> {
        let folder = tempfile::Builder::new().prefix("airloom-").tempdir()?;
        let errors = tempfile::tempfile()?;
        let path = folder.path().join("AirloomServer.dll");
        fs::write(&path, assembly().map_err(|error| io::Error::other(error.message))?)?;
        fs::write(Cil::configuration_path(&path), Cil::CONFIGURATION)?;
        let mut command = Command::new(&kind.runtime);
        command.arg(&path).args([process::id() as usize, kind.stack_bytes].map(|it| it.to_string()));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(errors.try_clone()?);
        // Otherwise .NET opens a socket for debuggers and leaves it behind, and Mono writes files when it crashes.
        command.env("DOTNET_EnableDiagnostics", "0").env("MONO_CRASH_NOFILE", "1");
        // Ctrl-C is for this process to act on.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let mut child = command.spawn()?;
        let (requests, reports) = child.stdin.take().zip(child.stdout.take()).expect("both are pipes");
        let mut server = Server {
            kind: kind.clone(),
            owner: process::id(),
            child,
            requests,
            reports: BufReader::new(reports),
            errors,
            folder: Some(folder),
            loaded: FxHashMap::default(),
            loaded_bytes: 0,
            is_ended: false,
        };
        match server.report() {
            Ok(Report::Ready) => {}
            other => return Err(server.end(other.err().unwrap_or_else(garbled))),
        }
        if cfg!(unix) {
            server.folder = None;
        }
        Ok(server)
    }

    /// The number of a program, which is loaded if it has none yet.
    pub fn load(&mut self, program: u64, assembly: &[u8]) -> io::Result<i32> {
        if let Some(&number) = self.loaded.get(&program) {
            return Ok(number);
        }
        let (number, mut message) = (self.loaded.len() as i32, Message::default());
        message.number(Request::Load as i32).number(assembly.len() as i32).0.extend(assembly);
        self.send(&message)?;
        self.loaded.insert(program, number);
        self.loaded_bytes += assembly.len();
        Ok(number)
    }

    pub fn send(&mut self, message: &Message) -> io::Result<()> {
        if self.is_ended || self.owner != process::id() {
            return Err(io::Error::other("it was lost during a call of the host"));
        }
        self.requests.write_all(&message.0)
    }

    /// Waits for the start of its next message.
    pub fn report(&mut self) -> io::Result<Report> {
        let start = self.reports.array()?;
        // A runtime that crashes may say why on stdout.
        Report::numbered(i32::from_le_bytes(start))
            .ok_or_else(|| io::Error::other(excerpt(&[&start, self.reports.buffer()].concat())))
    }

    /// Ends the process after a failure, and adds what it has said to the error.
    pub fn end(&mut self, error: io::Error) -> io::Error {
        self.stop();
        let mut said = Vec::new();
        // Without them, there is still the error itself.
        _ = self.errors.rewind().and_then(|()| (&self.errors).take(MOST_SHOWN as u64).read_to_end(&mut said));
        let said = excerpt(&said);
        match (said.is_empty(), error.kind()) {
            (false, _) => io::Error::other(said),
            (true, io::ErrorKind::UnexpectedEof | io::ErrorKind::BrokenPipe) => {
                io::Error::other("it ended early")
            }
            (true, _) => error,
        }
    }

    fn stop(&mut self) {
        if !std::mem::replace(&mut self.is_ended, true) && self.owner == process::id() {
            // Either fails only if the process has already gone.
            _ = self.child.kill();
            _ = self.child.wait();
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}
