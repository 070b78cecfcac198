//! WASI preview 1: the world that a command sees, and what the host grants it.
//!
//! A program starts with its arguments, three streams, clocks and random numbers. It reaches no variable and no file
//! that it was not granted, and no socket. Every path is resolved by cap-std, beneath the folder that it starts from.

mod abi;
mod calls;
mod clocks;
mod descriptors;
mod errno;
mod file_type;
mod files;
mod listing;
mod memory;
mod os;
mod paths;
mod poll;
mod process;
mod rights;
mod sockets;
mod status;
mod transfer;
mod wait;

use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use cap_std::fs::Dir;

use crate::air::{Linkage, Signature};
use crate::base::lock;
use crate::runtime::{Error, Item, Program, Store, streams};
use abi::Call;
use descriptors::{Channel, Descriptor, Descriptors, Fd};

/// What the AIR name of every WASI import starts with.
pub(crate) const PREFIX: &str = "wasi_snapshot_preview1.";

/// The cause of the trap by which `proc_exit` stops a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the program exited with status {0}")]
pub struct Exit(pub i32);

impl Exit {
    /// The exit that `error` stands for, if it is one.
    pub fn of(error: &Error) -> Option<Exit> {
        let Error::Trap(trap) = error else { return None };
        trap.cause()?.downcast_ref().copied()
    }
}

/// An output stream that keeps what is written to it. Clones share the bytes.
#[derive(Clone, Debug, Default)]
pub struct Capture(Arc<Mutex<Vec<u8>>>);

impl Capture {
    /// All that has been written.
    pub fn bytes(&self) -> Vec<u8> {
        lock(&self.0).clone()
    }
}

impl Write for Capture {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        lock(&self.0).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The world that one run of a command sees.
pub struct Wasi {
    arguments: Vec<Vec<u8>>,
    /// Each is `NAME=VALUE`.
    environment: Vec<Vec<u8>>,
    descriptors: Descriptors,
    started: Instant,
}

crate::base::opaque_debug!(Wasi);

impl Wasi {
    /// A world with no variables, no folders, and this process's standard streams, which it reads and writes without
    /// a buffer. The first argument is the program's name.
    pub fn new(arguments: impl IntoIterator<Item = impl Into<Vec<u8>>>) -> Wasi {
        Wasi {
            arguments: arguments.into_iter().map(Into::into).collect(),
            environment: Vec::new(),
            descriptors: Descriptors::new([
                Descriptor::standard_stream(Channel::Input(Box::new(streams::stdin())), io::stdin()),
                Descriptor::standard_stream(Channel::Output(Box::new(streams::stdout())), io::stdout()),
                Descriptor::standard_stream(Channel::Output(Box::new(streams::stderr())), io::stderr()),
            ]),
            started: Instant::now(),
        }
    }

    /// Replaces standard input.
    pub fn stdin(self, input: impl Read + Send + 'static) -> Wasi {
        self.with(Fd(0), Channel::Input(Box::new(input)))
    }

    /// Replaces standard output.
    pub fn stdout(self, output: impl Write + Send + 'static) -> Wasi {
        self.with(Fd(1), Channel::Output(Box::new(output)))
    }

    /// Replaces standard error.
    pub fn stderr(self, output: impl Write + Send + 'static) -> Wasi {
        self.with(Fd(2), Channel::Output(Box::new(output)))
    }

    fn with(mut self, fd: Fd, channel: Channel) -> Wasi {
        self.descriptors.replace(fd, Descriptor::stream(channel, None));
        self
    }

    /// Sets a variable of the environment, in the place of any that has this name.
    ///
    /// Fails if the name is empty or holds `=`, or if either holds a NUL.
    pub fn env(mut self, name: impl AsRef<[u8]>, value: impl AsRef<[u8]>) -> io::Result<Wasi> {
        let (name, value) = (name.as_ref(), value.as_ref());
        require(!name.is_empty() && !name.contains(&b'='), "a variable needs a name, without `=`")?;
        let variable = [name, b"=", value].concat();
        require(!variable.contains(&0), "a variable cannot hold a NUL")?;
        self.environment.retain(|earlier| !earlier.starts_with(&variable[..=name.len()]));
        self.environment.push(variable);
        Ok(self)
    }

    /// Lets the program read and change all that lies in the folder `host`, which it knows as `guest`.
    ///
    /// Fails if the folder cannot be opened, or if `guest` is empty or holds a NUL.
    pub fn dir(mut self, host: impl AsRef<Path>, guest: impl AsRef<[u8]>) -> io::Result<Wasi> {
        let guest = guest.as_ref();
        require(!guest.is_empty() && !guest.contains(&0), "a granted folder needs a name, without a NUL")?;
        let dir = Dir::open_ambient_dir(host, cap_std::ambient_authority())?;
        self.descriptors.insert(Descriptor::granted(dir, guest.into()));
        Ok(self)
    }

    /// Whether the program imports anything of WASI.
    pub fn is_used_by(program: &Program) -> bool {
        let mut functions = program.declarations().functions();
        functions.any(|(_, name, linkage)| linkage == Linkage::Import && name.starts_with(PREFIX))
    }

    /// Runs a command (see [`call_start`](super::WasmModule::call_start)), and returns its exit status.
    pub fn run(self, store: &mut Store, program: &Program) -> Result<i32, Error> {
        let instance = store.instantiate(program, self.imports(program))?;
        match store.run(instance, &mut []) {
            Ok(_) => Ok(0),
            Err(error) => Exit::of(&error).map(|Exit(status)| status).ok_or(error),
        }
    }

    /// Supplies a program's WASI imports to [`Store::instantiate`].
    pub fn imports(self, program: &Program) -> impl FnMut(&mut Store, &str) -> Option<Item> {
        let (world, decls) = (Arc::new(Mutex::new(self)), program.declarations());
        let is_interruptible = program.checks_interrupts();
        let declared: rustc_hash::FxHashMap<&str, &Signature> = (decls.functions())
            .filter(|(.., linkage)| *linkage == Linkage::Import)
            .map(|(function, name, _)| (name, decls.signature_of(function)))
            .collect();
        move |store, name| {
            // A call that is imported again has `#` and a number after its name.
            let call = name.strip_prefix(PREFIX)?.split('#').next()?;
            let call = Call::named(call, declared.get(name)?);
            Some(store.add_function(call.bind(world.clone(), is_interruptible)).into())
        }
    }
}

fn require(holds: bool, rule: &str) -> io::Result<()> {
    if holds { Ok(()) } else { Err(io::Error::new(ErrorKind::InvalidInput, rule)) }
}
