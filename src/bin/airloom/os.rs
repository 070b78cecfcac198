//! What the command line needs of the operating system beyond the standard library's portable part.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{fs, io};

use airloom::Interrupt;

/// The text before and after the last `separator`, which must not be empty.
pub fn split_at_last<'a>(text: &'a OsStr, separator: &str) -> Option<(&'a OsStr, &'a OsStr)> {
    let bytes = text.as_encoded_bytes();
    let at = bytes.windows(separator.len()).rposition(|part| part == separator.as_bytes())?;
    // SAFETY: the bytes of an `OsStr` may be cut just before and just after any UTF-8 text that is not empty.
    let part = |bytes| unsafe { OsStr::from_encoded_bytes_unchecked(bytes) };
    Some((part(&bytes[..at]), part(&bytes[at + separator.len()..])))
}

/// Whether writing `output` would replace `input`, by whatever names the two go.
pub fn is_same_file(input: &Path, output: &Path) -> bool {
    #[cfg(unix)]
    let identity = |path: &Path| {
        use std::os::unix::fs::MetadataExt;
        let found = fs::metadata(if path == "-" { Path::new("/dev/stdin") } else { path }).ok()?;
        found.is_file().then(|| (found.dev(), found.ino()))
    };
    #[cfg(not(unix))]
    let identity = |path: &Path| fs::canonicalize(path).ok();
    identity(input).is_some_and(|input| Some(input) == identity(output))
}

/// Rust's runtime puts /dev/null in the place of a closed stream, which hides a missing input or a lost result. This
/// runs before it, and opens /dev/null the wrong way round, so that the stream fails as a closed one does.
#[cfg(target_os = "linux")]
#[used]
// SAFETY: the section holds C functions that the loader calls, and this one needs nothing set up.
#[unsafe(link_section = ".init_array")]
static KEEP_CLOSED_STREAMS_UNUSABLE: extern "C" fn() = {
    extern "C" fn fill() {
        for (descriptor, mode) in (0..).zip([libc::O_WRONLY, libc::O_RDONLY, libc::O_RDONLY]) {
            // SAFETY: the path ends in NUL. `open` takes the lowest free descriptor, which is this one.
            unsafe {
                if libc::fcntl(descriptor, libc::F_GETFD) == -1 {
                    libc::open(c"/dev/null".as_ptr(), mode);
                }
            }
        }
    }
    fill
};

/// Fails as a write would if stdout is not open for writing.
pub fn check_stdout() -> io::Result<()> {
    // SAFETY: reading a descriptor's flags touches no memory.
    #[cfg(unix)]
    if unsafe { libc::fcntl(libc::STDOUT_FILENO, libc::F_GETFL) } & libc::O_ACCMODE == libc::O_RDONLY {
        return Err(io::Error::from_raw_os_error(libc::EBADF));
    }
    Ok(())
}

/// What went wrong, in the user's terms.
pub fn cause(error: &io::Error) -> String {
    #[cfg(unix)]
    if error.raw_os_error() == Some(libc::EBADF) {
        return "it is closed, or not open for that".to_owned();
    }
    error.to_string().split(" (os error").next().unwrap_or_default().to_lowercase()
}

/// Drops what has been typed at the terminal and not yet read.
pub fn discard_typed_input() {
    // SAFETY: the call touches no memory.
    #[cfg(unix)]
    unsafe {
        libc::tcflush(libc::STDIN_FILENO, libc::TCIFLUSH)
    };
}

pub static CTRL_C: LazyLock<Interrupt> = LazyLock::new(Interrupt::default);

static WAS_CTRL_C_PRESSED: AtomicBool = AtomicBool::new(false);

/// Whether Ctrl-C has been pressed since the last call.
pub fn take_ctrl_c() -> bool {
    WAS_CTRL_C_PRESSED.swap(false, Relaxed)
}

/// Makes Ctrl-C raise [`CTRL_C`], and not end the process with all that the session has kept.
pub fn catch_ctrl_c() {
    LazyLock::force(&CTRL_C);
    #[cfg(unix)]
    {
        extern "C" fn raise(_signal: libc::c_int) {
            CTRL_C.raise();
            WAS_CTRL_C_PRESSED.store(true, Relaxed);
        }
        // SAFETY: the handle exists by now, so the handler only loads and stores atomically.
        unsafe { libc::signal(libc::SIGINT, raise as *const () as libc::sighandler_t) };
    }
}

/// Makes a write past `ulimit -f` an error to report, and not the end of the process.
pub fn survive_file_size_limit() {
    // SAFETY: ignoring a signal involves no handler.
    #[cfg(unix)]
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN)
    };
}
