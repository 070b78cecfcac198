//! What the command line needs of the operating system beyond the standard library's portable part.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use airloom::Interrupt;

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

static STDOUT_WAS_CLOSED: AtomicBool = AtomicBool::new(false);

/// Runs before Rust's runtime, which puts /dev/null in the place of a closed stream and so hides a lost result.
#[cfg(target_os = "linux")]
#[used]
// SAFETY: the section holds C functions that the loader calls, and this one needs nothing set up.
#[unsafe(link_section = ".init_array")]
static NOTE_CLOSED_STDOUT: extern "C" fn() = {
    extern "C" fn note() {
        // SAFETY: reading a descriptor's flags touches no memory.
        STDOUT_WAS_CLOSED.store(unsafe { libc::fcntl(libc::STDOUT_FILENO, libc::F_GETFD) } == -1, Relaxed);
    }
    note
};

pub fn stdout_was_closed() -> bool {
    STDOUT_WAS_CLOSED.load(Relaxed)
}

pub static CTRL_C: LazyLock<Interrupt> = LazyLock::new(Interrupt::default);

/// Makes Ctrl-C raise [`CTRL_C`], and not end the process with all that the session has kept.
pub fn catch_ctrl_c() {
    LazyLock::force(&CTRL_C);
    #[cfg(unix)]
    {
        extern "C" fn raise(_signal: libc::c_int) {
            CTRL_C.raise();
        }
        // SAFETY: the handle exists by now, so the handler only loads and stores atomically.
        unsafe { libc::signal(libc::SIGINT, raise as *const () as libc::sighandler_t) };
    }
}
