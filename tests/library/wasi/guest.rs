//! A module that makes whichever call a test asks for, and the specification's numbers.

use std::path::{Path, PathBuf};
use std::{fs, thread};

use airloom::catalog::Type;
use airloom::engine::{Engine, Input};
use airloom::front::wasm::wasi::Wasi;
use airloom::runtime::{Error, Instance, Item, Store, Value};

/// Each call with its parameters: `i` is an i32, and `I` an i64.
pub const CALLS: &str = "args_get:ii args_sizes_get:ii environ_get:ii environ_sizes_get:ii clock_res_get:ii
    clock_time_get:iIi fd_advise:iIIi fd_allocate:iII fd_close:i fd_datasync:i fd_fdstat_get:ii
    fd_fdstat_set_flags:ii fd_fdstat_set_rights:iII fd_filestat_get:ii fd_filestat_set_size:iI
    fd_filestat_set_times:iIIi fd_pread:iiiIi fd_prestat_get:ii fd_prestat_dir_name:iii fd_pwrite:iiiIi fd_read:iiii
    fd_readdir:iiiIi fd_renumber:ii fd_seek:iIii fd_sync:i fd_tell:ii fd_write:iiii path_create_directory:iii
    path_filestat_get:iiiii path_filestat_set_times:iiiiIIi path_link:iiiiiii path_open:iiiiiIIii
    path_readlink:iiiiii path_remove_directory:iii path_rename:iiiiii path_symlink:iiiii path_unlink_file:iii
    poll_oneoff:iiii proc_raise:i random_get:ii sched_yield: sock_accept:iii sock_recv:iiiiii sock_send:iiiii
    sock_shutdown:ii";

pub const EBADF: i32 = 8;
pub const EEXIST: i32 = 20;
pub const EFAULT: i32 = 21;
pub const EINVAL: i32 = 28;
pub const EISDIR: i32 = 31;
pub const ELOOP: i32 = 32;
pub const ENAMETOOLONG: i32 = 37;
pub const ENOENT: i32 = 44;
pub const ENOSYS: i32 = 52;
pub const ENOTDIR: i32 = 54;
pub const ENOTEMPTY: i32 = 55;
pub const ENOTSOCK: i32 = 57;
pub const ENOTSUP: i32 = 58;
pub const EPERM: i32 = 63;
pub const ESPIPE: i32 = 70;
pub const ENOTCAPABLE: i32 = 76;

pub const NOFOLLOW: i64 = 0;
pub const FOLLOW: i64 = 1;

pub const CREAT: i64 = 1;
pub const DIRECTORY: i64 = 2;
pub const EXCL: i64 = 4;
pub const TRUNC: i64 = 8;

pub const READ: i64 = 1 << 1;
pub const WRITE: i64 = 1 << 6;

pub const FOLDER_TYPE: i64 = 3;
pub const FILE_TYPE: i64 = 4;
pub const LINK_TYPE: i64 = 7;

/// The first granted folder.
pub const ROOT: i64 = 3;

/// Where calls leave their results, and their longer output. Arguments lie above both.
pub const OUT: i64 = 0;
pub const BUFFER: i64 = 1024;
const ARGUMENTS: i64 = 32768;
pub const MEMORY_BYTES: i64 = 65536;

/// Gives the error number, or else the word at [`OUT`].
macro_rules! call {
    ($guest:ident.$name:ident($($argument:expr),*)) => {
        $guest.call(stringify!($name), &[$($argument.into()),*]).unwrap()
    };
}

pub type Outcome<T = i64> = Result<T, i32>;

#[derive(Clone, Copy)]
pub enum Argument<'a> {
    Number(i64),
    /// Passed as an address and a length.
    Text(&'a str),
    /// Passed as the address and the length of a list of such pairs.
    Texts(&'a [&'a str]),
    /// Passed as an address.
    Words(&'a [i64]),
}

impl From<i64> for Argument<'_> {
    fn from(number: i64) -> Self {
        Argument::Number(number)
    }
}

impl<'a> From<&'a str> for Argument<'a> {
    fn from(text: &'a str) -> Self {
        Argument::Text(text)
    }
}

pub struct Guest {
    store: Store,
    instance: Instance,
    free: i64,
}

/// A folder of the current test's own. In the list, `name/` is a folder, `name -> target` a link, and
/// `name = text` a file.
pub fn folder(entries: &[&str]) -> PathBuf {
    let folder =
        Path::new(env!("CARGO_TARGET_TMPDIR")).join(thread::current().name().unwrap().replace("::", "/"));
    _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    for entry in entries {
        match (entry.split_once(" -> "), entry.split_once(" = ")) {
            (Some((name, target)), _) => std::os::unix::fs::symlink(target, folder.join(name)).unwrap(),
            (_, Some((name, text))) => fs::write(folder.join(name), text).unwrap(),
            _ => fs::create_dir(folder.join(entry)).unwrap(),
        }
    }
    folder
}

/// What lies in a folder, in order and in the form that [`folder`] takes.
pub fn entries(folder: &Path) -> Vec<String> {
    let describe = |entry: walkdir::DirEntry| {
        let (path, name) = (entry.path(), entry.path().strip_prefix(folder).unwrap().display());
        match entry.file_type() {
            it if it.is_dir() => format!("{name}/"),
            it if it.is_symlink() => format!("{name} -> {}", fs::read_link(path).unwrap().display()),
            _ => format!("{name} = {}", fs::read_to_string(path).unwrap()),
        }
    };
    let walk = walkdir::WalkDir::new(folder).min_depth(1).sort_by_file_name();
    walk.into_iter().map(Result::unwrap).map(describe).collect()
}

impl Guest {
    pub fn new(wasi: Wasi) -> Guest {
        Guest::on(&Engine::default(), wasi)
    }

    pub fn within(folder: &Path) -> Guest {
        Guest::new(Wasi::new(["guest"]).dir(folder, "/").unwrap())
    }

    pub fn on(engine: &Engine, wasi: Wasi) -> Guest {
        let (mut imports, mut exports) = (String::new(), String::new());
        for (name, letters) in CALLS.split_whitespace().map(|call| call.split_once(':').unwrap()) {
            let params = letters.replace('i', " i32").replace('I', " i64");
            let ty = format!("(param{params}) (result i32)");
            let gets: String = (0..letters.len()).map(|index| format!("local.get {index} ")).collect();
            imports += &format!(r#"(import "wasi_snapshot_preview1" "{name}" (func ${name} {ty}))"#);
            exports += &format!(r#"(func (export "{name}") {ty} {gets} call ${name})"#);
        }
        let text = format!(r#"(module {imports} {exports} (memory 1) (func (export "_start")))"#);
        let (program, mut store) = (engine.compile(Input::wat(text.as_str().into())).unwrap(), Store::new());
        let instance = store.instantiate(&program, wasi.imports(&program)).unwrap();
        Guest { store, instance, free: ARGUMENTS }
    }

    pub fn memory(&mut self, address: i64, len: i64) -> &mut [u8] {
        let memory = self.store.memory_of(self.instance).unwrap();
        &mut self.store.memory(memory).unwrap()[address as usize..][..len as usize]
    }

    pub fn words<const N: usize>(&mut self, address: i64) -> [i64; N] {
        let words = self.memory(address, 8 * N as i64).as_chunks().0;
        std::array::from_fn(|index| i64::from_le_bytes(words[index]))
    }

    pub fn text(&mut self, address: i64, len: i64) -> String {
        String::from_utf8(self.memory(address, len).to_vec()).unwrap()
    }

    fn pass(&mut self, argument: Argument) -> Vec<i64> {
        match argument {
            Argument::Number(number) => vec![number],
            Argument::Text(text) => vec![self.place(text.as_bytes()), text.len() as i64],
            Argument::Texts(texts) => {
                let pair = |text: &&str| self.place(text.as_bytes()) | (text.len() as i64) << 32;
                let pairs: Vec<i64> = texts.iter().map(pair).collect();
                [self.pass(Argument::Words(&pairs)), vec![texts.len() as i64]].concat()
            }
            Argument::Words(words) => {
                vec![self.place(&Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes())))]
            }
        }
    }

    fn place(&mut self, bytes: &[u8]) -> i64 {
        let (address, len) = (self.free, bytes.len() as i64);
        self.memory(address, len).copy_from_slice(bytes);
        self.free += len;
        address
    }

    pub fn call(&mut self, name: &str, arguments: &[Argument]) -> Result<Outcome, Error> {
        self.free = ARGUMENTS;
        self.memory(OUT, 8).fill(0);
        let words: Vec<i64> = arguments.iter().flat_map(|&argument| self.pass(argument)).collect();
        let Some(Item::Func(function)) = self.store.export(self.instance, name) else { panic!("no {name}") };
        let params = self.store.signature(function)?.params();
        assert_eq!(params.len(), words.len(), "the arguments of {name}");
        let value = |(&ty, word)| if ty == Type::I32 { Value::I32(word as i32) } else { Value::I64(word) };
        let values: Vec<Value> = params.iter().zip(words).map(value).collect();
        match self.store.call(function, &values)?[..] {
            [Value::I32(0)] => Ok(Ok(self.words::<1>(OUT)[0])),
            [Value::I32(errno)] => Ok(Err(errno)),
            _ => panic!("{name} gives no error number"),
        }
    }

    pub fn open(&mut self, path: &str, how: i64, rights: i64) -> Outcome {
        call!(self.path_open(ROOT, FOLLOW, path, how, rights, 0, 0, OUT))
    }

    pub fn read(&mut self, fd: i64, most: i64) -> Outcome<String> {
        let len = call!(self.fd_read(fd, Argument::Words(&[BUFFER | most << 32]), 1, OUT))?;
        Ok(self.text(BUFFER, len))
    }

    pub fn write(&mut self, fd: i64, text: &str) -> Outcome {
        call!(self.fd_write(fd, Argument::Texts(&[text]), OUT))
    }

    pub fn status(&mut self, lookup: i64, path: &str) -> Outcome<Status> {
        call!(self.path_filestat_get(ROOT, lookup, path, OUT)).map(|_| Status::from(self.words(OUT)))
    }

    pub fn status_of(&mut self, fd: i64) -> Outcome<Status> {
        call!(self.fd_filestat_get(fd, OUT)).map(|_| Status::from(self.words(OUT)))
    }
}

#[derive(Debug, PartialEq)]
pub struct Status {
    pub identity: (i64, i64),
    pub file_type: i64,
    pub links: i64,
    pub size: i64,
    pub accessed: i64,
    pub modified: i64,
}

impl From<[i64; 7]> for Status {
    fn from([device, inode, file_type, links, size, accessed, modified]: [i64; 7]) -> Status {
        Status { identity: (device, inode), file_type, links, size, accessed, modified }
    }
}
