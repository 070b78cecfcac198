//! The file in which Linux's `perf` looks up the names of generated code.

use std::fmt::Write as _;
use std::fs::OpenOptions;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};

use crate::air::Declarations;
use crate::air::text::print::Printer;
use crate::backend::machine::listing;
use crate::codegen::MachineCode;
use crate::diag::{Code, Diagnostic, printable};
use crate::mir::Symbol;
use crate::runtime::os;

/// Names the pieces of a program as its listings do.
pub(super) fn namer(decls: &Declarations) -> impl Fn(Symbol) -> String {
    let printer = Printer::new(decls);
    move |symbol| match symbol {
        Symbol::CEntry(function) if decls.is_import(function) => format!("<{}>", printer.function(function)),
        Symbol::Function(_) | Symbol::CEntry(_) => listing::name(decls, &printer, symbol),
        _ => "<veneer>".to_owned(),
    }
}

/// Adds a line for each piece of code, which lies at its offset from `address`.
pub(super) fn add<'a>(
    address: usize,
    pieces: impl Iterator<Item = (String, &'a MachineCode, u32)>,
) -> Result<(), Diagnostic> {
    let (path, mut lines) = (format!("/tmp/perf-{}.map", std::process::id()), String::new());
    for (name, code, offset) in pieces {
        _ = writeln!(lines, "{:x} {:x} {}", address + offset as usize, code.code_len, printable(&name));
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
