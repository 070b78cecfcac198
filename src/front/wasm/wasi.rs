//! WASI preview 1 for commands: arguments, an empty environment, standard streams, clocks and exit.
//!
//! A program reaches no file and no socket: every other call gives it an error number.

use std::io::{self, ErrorKind, IsTerminal, Read, Write};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Instant, SystemTime};

use crate::air::{Linkage, Signature};
use crate::catalog::Type::{self, I32, I64};
use crate::runtime::{Error, HostFunction, Item, Program, Store, Value, streams};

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
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Write for Capture {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

enum Stream {
    Input(Box<dyn Read + Send>),
    Output(Box<dyn Write + Send>),
}

struct Descriptor {
    stream: Stream,
    is_terminal: bool,
}

/// The world that one run of a command sees.
pub struct Wasi {
    arguments: Vec<Vec<u8>>,
    /// `None` once the program has closed it.
    descriptors: [Option<Descriptor>; 3],
    started: Instant,
}

crate::base::opaque_debug!(Wasi);

impl Wasi {
    /// A world with this process's standard streams, which it reads and writes without a buffer. The first argument
    /// is the program's name.
    pub fn new(arguments: impl IntoIterator<Item = impl Into<Vec<u8>>>) -> Wasi {
        let open = |stream, is_terminal| Some(Descriptor { stream, is_terminal });
        let descriptors = [
            open(Stream::Input(Box::new(streams::stdin())), io::stdin().is_terminal()),
            open(Stream::Output(Box::new(streams::stdout())), io::stdout().is_terminal()),
            open(Stream::Output(Box::new(streams::stderr())), io::stderr().is_terminal()),
        ];
        Wasi {
            arguments: arguments.into_iter().map(Into::into).collect(),
            descriptors,
            started: Instant::now(),
        }
    }

    /// Replaces standard input.
    pub fn stdin(self, input: impl Read + Send + 'static) -> Wasi {
        self.with(0, Stream::Input(Box::new(input)))
    }

    /// Replaces standard output.
    pub fn stdout(self, output: impl Write + Send + 'static) -> Wasi {
        self.with(1, Stream::Output(Box::new(output)))
    }

    /// Replaces standard error.
    pub fn stderr(self, output: impl Write + Send + 'static) -> Wasi {
        self.with(2, Stream::Output(Box::new(output)))
    }

    fn with(mut self, index: usize, stream: Stream) -> Wasi {
        self.descriptors[index] = Some(Descriptor { stream, is_terminal: false });
        self
    }

    /// Whether the program imports anything of WASI.
    pub fn is_used_by(program: &Program) -> bool {
        let mut functions = program.declarations().functions();
        functions.any(|(_, name, linkage)| linkage == Linkage::Import && name.starts_with(PREFIX))
    }

    /// Runs a command (see [`call_start`](super::WasmModule::call_start)), and returns its exit status.
    pub fn run(self, store: &mut Store, program: &Program) -> Result<i32, Error> {
        let instance = store.instantiate(program, self.imports(program))?;
        store.run(instance, &mut []).map(|_| 0).or_else(|error| Exit::of(&error).map(|it| it.0).ok_or(error))
    }

    /// Supplies a program's WASI imports to [`Store::instantiate`].
    pub fn imports(self, program: &Program) -> impl FnMut(&mut Store, &str) -> Option<Item> {
        let (world, decls) = (Arc::new(Mutex::new(self)), program.declarations());
        let declared: rustc_hash::FxHashMap<&str, &Signature> = (decls.functions())
            .filter(|(.., linkage)| *linkage == Linkage::Import)
            .map(|(function, name, _)| (name, decls.signature_of(function)))
            .collect();
        move |store, name| {
            let call = name.strip_prefix(PREFIX)?.split('#').next()?;
            Some(store.add_function(host_function(&world, call, declared.get(name)?)).into())
        }
    }
}

/// The error numbers in use.
#[derive(Clone, Copy)]
enum Errno {
    Again = 6,
    BadDescriptor = 8,
    Fault = 21,
    Invalid = 28,
    Io = 29,
    NoSpace = 51,
    NotImplemented = 52,
    Pipe = 64,
    NotSeekable = 70,
}

impl From<io::Error> for Errno {
    fn from(error: io::Error) -> Errno {
        match error.kind() {
            ErrorKind::BrokenPipe => Errno::Pipe,
            ErrorKind::WouldBlock => Errno::Again,
            ErrorKind::StorageFull => Errno::NoSpace,
            #[cfg(unix)]
            _ if error.raw_os_error() == Some(libc::EBADF) => Errno::BadDescriptor,
            _ => Errno::Io,
        }
    }
}

type Outcome<T = ()> = Result<T, Errno>;

/// A call gets the caller's memory and its arguments, zero-extended.
type Call = fn(&mut Wasi, &mut Memory, &[u64]) -> Outcome;

const CALLS: &[(&str, &[Type], Call)] = &[
    ("args_sizes_get", &[I32; 2], |wasi, memory, it| memory.put_sizes(&wasi.arguments, it[0], it[1])),
    ("args_get", &[I32; 2], |wasi, memory, it| memory.put_strings(&wasi.arguments, it[0], it[1])),
    ("environ_sizes_get", &[I32; 2], |_, memory, it| memory.put_sizes(&[], it[0], it[1])),
    ("environ_get", &[I32; 2], |_, memory, it| memory.put_strings(&[], it[0], it[1])),
    ("clock_res_get", &[I32; 2], |wasi, memory, it| {
        wasi.now(it[0]).and_then(|_| memory.put(it[1], &1u64.to_le_bytes()))
    }),
    ("clock_time_get", &[I32, I64, I32], |wasi, memory, it| {
        memory.put(it[2], &wasi.now(it[0])?.to_le_bytes())
    }),
    ("fd_read", &[I32; 4], |wasi, memory, it| wasi.read(memory, it[0], it[1], it[2], it[3])),
    ("fd_write", &[I32; 4], |wasi, memory, it| wasi.write(memory, it[0], it[1], it[2], it[3])),
    ("fd_fdstat_get", &[I32; 2], |wasi, memory, it| memory.put(it[1], &wasi.descriptor(it[0])?.status())),
    ("fd_seek", &[I32, I64, I32, I32], |wasi, _, it| wasi.descriptor(it[0]).and(Err(Errno::NotSeekable))),
    ("fd_close", &[I32], |wasi, _, it| wasi.close(it[0])),
    // The C library looks for opened directories until it gets this error.
    ("fd_prestat_get", &[I32; 2], |_, _, _| Err(Errno::BadDescriptor)),
];

fn host_function(world: &Arc<Mutex<Wasi>>, name: &str, declared: &Signature) -> HostFunction {
    if name == "proc_exit" {
        return HostFunction::new(Signature::new([I32], []), |_, arguments, _| {
            Err(Exit(arguments[0].plain().bits() as i32).into())
        });
    }
    let missing: (&[Type], Call) = (declared.params(), |_, _, _| Err(Errno::NotImplemented));
    let (params, call) = CALLS.iter().find(|row| row.0 == name).map_or(missing, |row| (row.1, row.2));
    let world = world.clone();
    HostFunction::new(Signature::new(params, [I32]), move |caller, arguments, results| {
        let arguments: smallvec::SmallVec<[u64; 4]> = arguments.iter().map(|it| it.plain().bits()).collect();
        let mut world = world.lock().unwrap_or_else(PoisonError::into_inner);
        let outcome = call(&mut world, &mut Memory(caller.memory()), &arguments);
        results[0] = Value::I32(outcome.map_or_else(|errno| errno as i32, |()| 0));
        Ok(())
    })
}

/// The caller's memory. Addresses and lengths are far too small to overflow.
struct Memory<'a>(&'a mut [u8]);

impl Memory<'_> {
    fn at(&mut self, address: u64, len: u64) -> Outcome<&mut [u8]> {
        let end = usize::try_from(address + len).map_err(|_| Errno::Fault)?;
        self.0.get_mut(address as usize..end).ok_or(Errno::Fault)
    }

    fn put(&mut self, address: u64, bytes: &[u8]) -> Outcome {
        self.at(address, bytes.len() as u64).map(|target| target.copy_from_slice(bytes))
    }

    fn put_word(&mut self, address: u64, word: u64) -> Outcome {
        self.put(address, &u32::try_from(word).map_err(|_| Errno::Invalid)?.to_le_bytes())
    }

    fn word(&mut self, address: u64) -> Outcome<u64> {
        Ok(self.at(address, 4)?.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)))
    }

    /// The buffer at `index` in a list of addresses and lengths.
    fn buffer(&mut self, list: u64, index: u64) -> Outcome<&mut [u8]> {
        let (address, len) = (self.word(list + 8 * index)?, self.word(list + 8 * index + 4)?);
        self.at(address, len)
    }

    fn put_sizes(&mut self, strings: &[Vec<u8>], count: u64, bytes: u64) -> Outcome {
        self.put_word(count, strings.len() as u64)?;
        self.put_word(bytes, strings.iter().map(|string| string.len() as u64 + 1).sum())
    }

    fn put_strings(&mut self, strings: &[Vec<u8>], pointers: u64, mut text: u64) -> Outcome {
        for (index, string) in (0..).zip(strings) {
            self.put_word(pointers + 4 * index, text)?;
            self.put(text, &[string.as_slice(), &[0]].concat())?;
            text += string.len() as u64 + 1;
        }
        Ok(())
    }
}

impl Descriptor {
    /// An `fdstat`: the file's type, then flags, rights, and the rights that it hands down.
    fn status(&self) -> [u8; 24] {
        const CHARACTER_DEVICE: u8 = 2;
        const MAY_READ: u8 = 1 << 1;
        const MAY_WRITE: u8 = 1 << 6;
        let mut status = [0; 24];
        status[0] = if self.is_terminal { CHARACTER_DEVICE } else { 0 };
        status[8] = if matches!(self.stream, Stream::Input(_)) { MAY_READ } else { MAY_WRITE };
        status
    }
}

impl Wasi {
    fn descriptor(&mut self, fd: u64) -> Outcome<&mut Descriptor> {
        self.descriptors.get_mut(fd as usize).and_then(Option::as_mut).ok_or(Errno::BadDescriptor)
    }

    fn close(&mut self, fd: u64) -> Outcome {
        self.descriptors.get_mut(fd as usize).and_then(Option::take).map(drop).ok_or(Errno::BadDescriptor)
    }

    /// The time in nanoseconds. Clock 0 is the real time, and 1 is monotonic.
    fn now(&self, clock: u64) -> Outcome<u64> {
        let time = match clock {
            0 => SystemTime::UNIX_EPOCH.elapsed().map_err(|_| Errno::Io)?,
            1 => self.started.elapsed(),
            _ => return Err(Errno::Invalid),
        };
        Ok(time.as_nanos() as u64)
    }

    fn read(&mut self, memory: &mut Memory, fd: u64, list: u64, count: u64, result: u64) -> Outcome {
        let Stream::Input(input) = &mut self.descriptor(fd)?.stream else { return Err(Errno::BadDescriptor) };
        memory.word(result)?;
        // One read only, since a second could block while there is something to return.
        for index in 0..count {
            if let buffer @ [_, ..] = memory.buffer(list, index)? {
                let len = uninterrupted(|| input.read(buffer))?;
                return memory.put_word(result, len as u64);
            }
        }
        memory.put_word(result, 0)
    }

    fn write(&mut self, memory: &mut Memory, fd: u64, list: u64, count: u64, result: u64) -> Outcome {
        let Stream::Output(output) = &mut self.descriptor(fd)?.stream else {
            return Err(Errno::BadDescriptor);
        };
        // Every address is checked before anything is written.
        let total =
            (0..count).map(|index| Ok(memory.buffer(list, index)?.len() as u64)).sum::<Outcome<u64>>()?;
        u32::try_from(total).map_err(|_| Errno::Invalid).and(memory.word(result))?;
        let mut written = 0;
        let outcome = (0..count).try_for_each(|index| {
            let mut rest = &*memory.buffer(list, index)?;
            while !rest.is_empty() {
                match uninterrupted(|| output.write(rest))? {
                    0 => return Err(Errno::NoSpace),
                    taken => (written, rest) = (written + taken as u64, &rest[taken..]),
                }
            }
            Ok(())
        });
        // An error says that nothing was written, and a program that tries again would repeat those bytes.
        if written == 0 {
            outcome?;
        }
        match uninterrupted(|| output.flush()) {
            // Otherwise the stream holds on to what it has taken.
            Err(error) if error.kind() != ErrorKind::WouldBlock => Err(error.into()),
            _ => memory.put_word(result, written),
        }
    }
}

/// The host's signals are none of the program's business.
fn uninterrupted<T>(mut call: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match call() {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            outcome => return outcome,
        }
    }
}
