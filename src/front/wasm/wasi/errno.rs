//! How a call fails: the error numbers, and which of the host's errors each stands for.

use std::io::{self, ErrorKind};

use crate::runtime::HostError;

/// Why a call did not succeed.
pub enum Failure {
    /// The program is told, and goes on.
    Error(Errno),
    Trap(HostError),
}

impl<E: Into<Errno>> From<E> for Failure {
    fn from(error: E) -> Failure {
        Failure::Error(error.into())
    }
}

pub type Outcome<T = ()> = Result<T, Failure>;

/// A row has WASI's number, Unix's name, and the kinds that stand for it where there is no Unix number.
macro_rules! errors {
    ($($name:ident = $number:literal $(, $unix:ident $(, $kind:ident)*)?;)+) => {
        #[derive(Clone, Copy, PartialEq)]
        #[cfg_attr(not(unix), expect(dead_code))]
        pub enum Errno {
            $($name = $number,)+
        }

        impl Errno {
            #[cfg(unix)]
            fn of_unix(code: i32) -> Errno {
                match code {
                    $($(libc::$unix => Errno::$name,)?)+
                    _ => Errno::Io,
                }
            }

            fn of_kind(kind: ErrorKind) -> Errno {
                match kind {
                    $($($(ErrorKind::$kind => Errno::$name,)*)?)+
                    _ => Errno::Io,
                }
            }
        }
    };
}

errors! {
    Access = 2, EACCES, PermissionDenied;
    Again = 6, EAGAIN, WouldBlock;
    BadDescriptor = 8, EBADF;
    Busy = 10, EBUSY, ResourceBusy;
    ConnectionReset = 15, ECONNRESET, ConnectionReset;
    Quota = 19, EDQUOT, QuotaExceeded;
    Exists = 20, EEXIST, AlreadyExists;
    Fault = 21;
    FileTooLarge = 22, EFBIG, FileTooLarge;
    IllegalBytes = 25, EILSEQ;
    Invalid = 28, EINVAL, InvalidInput;
    Io = 29;
    IsFolder = 31, EISDIR, IsADirectory;
    Loop = 32, ELOOP;
    TooManyDescriptors = 33, EMFILE;
    TooManyLinks = 34, EMLINK, TooManyLinks;
    NameTooLong = 37, ENAMETOOLONG, InvalidFilename;
    TooManyFilesInSystem = 41, ENFILE;
    NoDevice = 43, ENODEV;
    NotFound = 44, ENOENT, NotFound;
    NoMemory = 48, ENOMEM, OutOfMemory;
    NoSpace = 51, ENOSPC, StorageFull, WriteZero;
    NotImplemented = 52, ENOSYS;
    NotFolder = 54, ENOTDIR, NotADirectory;
    NotEmpty = 55, ENOTEMPTY, DirectoryNotEmpty;
    NotSocket = 57;
    NotSupported = 58, EOPNOTSUPP, Unsupported;
    NoAddress = 60, ENXIO;
    Overflow = 61, EOVERFLOW;
    NotPermitted = 63, EPERM;
    Pipe = 64, EPIPE, BrokenPipe;
    ReadOnly = 69, EROFS, ReadOnlyFilesystem;
    NotSeekable = 70, ESPIPE, NotSeekable;
    Stale = 72, ESTALE, StaleNetworkFileHandle;
    TimedOut = 73, ETIMEDOUT, TimedOut;
    TextBusy = 74, ETXTBSY, ExecutableFileBusy;
    CrossesDevices = 75, EXDEV, CrossesDevices;
    NotCapable = 76;
}

impl From<io::Error> for Errno {
    fn from(error: io::Error) -> Errno {
        match error.raw_os_error() {
            #[cfg(unix)]
            Some(code) => Errno::of_unix(code),
            // This is how cap-std refuses a path that leads out of its folder.
            None if error.kind() == ErrorKind::PermissionDenied => Errno::NotCapable,
            _ => Errno::of_kind(error.kind()),
        }
    }
}
