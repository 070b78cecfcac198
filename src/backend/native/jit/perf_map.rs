//! The file in which Linux's `perf` looks up the names of generated code.

use std::fmt::Write as _;
use std::fs::OpenOptions;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

use crate::backend::linking::Placed;
use crate::diag::{Code, Diagnostic};
use crate::runtime::os;

/// Adds a line for each function, which lies at its offset from `address`.
pub(super) fn add(address: usize, functions: &[Placed]) -> Result<(), Diagnostic> {
    let (path, mut lines) = (format!("/tmp/perf-{}.map", std::process::id()), String::new());
    for Placed { name, code, start, .. } in functions {
        _ = writeln!(lines, "{:x} {:x} {name}", address + start, code.code_len);
    }
    append(&path, &lines)
        .map_err(|cause| Diagnostic::new(Code::Resources, format!("cannot write {path}: {cause}")))
}

/// Anyone can foresee the path, and put a link or a pipe there. One write keeps the lines of threads apart.
fn append(path: &str, lines: &str) -> io::Result<()> {
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    let mut file = OpenOptions::new().append(true).create(true).mode(0o600).custom_flags(flags).open(path)?;
    // SAFETY: this call has no precondition.
    let (found, user) = (file.metadata()?, unsafe { libc::geteuid() });
    if !found.is_file() || found.nlink() != 1 || found.uid() != user {
        return Err(io::Error::other("it is not a plain file of this user's"));
    }
    os::check_file_size(found.len() + lines.len() as u64)?;
    file.write_all(lines.as_bytes())
}
