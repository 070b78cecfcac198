//! From an object to an executable that uses C, by the system's C compiler.

use std::env::{self, VarError};
use std::path::{self, Path};
use std::process::{Command, Output, Stdio};
use std::{fs, io};

use tempfile::TempDir;

use super::{Processor, Target};
use crate::diag::{Code, Diagnostic};

/// Linkers copy an input's name into their output, so these never vary.
const OBJECT: &str = "program.o";
const EXECUTABLE: &str = "program";

const DEFAULT_COMPILER: &str = "cc";

/// Refuses a name that the compiler could take for an option, or for a file of options.
pub(super) fn check_library(name: &str) -> Result<(), Diagnostic> {
    let is_plain = |c: char| c.is_alphanumeric() || "_-+.".contains(c);
    // `-l :FILE` names the file in full.
    let bare = name.strip_prefix(':').unwrap_or(name);
    if !bare.is_empty() && !bare.starts_with('-') && bare.chars().all(is_plain) {
        return Ok(());
    }
    let hint = "for DIR/libNAME.so or DIR/libNAME.a, write `-L DIR -l NAME`";
    Err(Diagnostic::new(Code::Argument, format!("`{name}` is not the name of a library"))
        .hint(hint.to_owned()))
}

pub(super) fn link(object: &[u8], target: &Target) -> Result<Vec<u8>, Diagnostic> {
    let (compiler, arguments) = compiler(target.processor)?;
    let folder =
        private_folder().map_err(|cause| failure(format!("cannot make a folder to link in: {cause}")))?;
    let (input, output) = (folder.path().join(OBJECT), folder.path().join(EXECUTABLE));
    fs::write(&input, object)
        .map_err(|cause| failure(format!("cannot write {}: {cause}", input.display())))?;

    let mut command = Command::new(&compiler);
    // With `-rdynamic`, libraries see the program's exports, even those that it loads later.
    command.args(arguments).arg(&input).arg("-o").arg(&output).arg("-rdynamic").stdin(Stdio::null());
    for folder in &target.library_folders {
        // No absolute path looks like an option.
        let absolute = path::absolute(folder).map_err(|cause| {
            Diagnostic::new(
                Code::Argument,
                format!("`{}` is not a folder of libraries: {cause}", folder.display()),
            )
        })?;
        command.arg("-L").arg(absolute);
    }
    for library in target.libraries.iter().map(String::as_str).chain(["m"]) {
        command.args(["-l", library]);
    }

    let outcome = command.output().map_err(|cause| {
        failure(format!("the program uses C, and `{compiler}` cannot be run to link it: {cause}"))
            .hint("install a C compiler, name one in `CC`, or build an object with `--object`".to_owned())
    })?;
    let failed = |what: String| {
        failure(format!("the linker `{compiler}` {what}")).hint(transcript(&outcome, folder.path()))
    };
    if !outcome.status.success() {
        return Err(failed(format!("failed, with {}", outcome.status)));
    }
    fs::read(&output).map_err(|cause| failed(format!("left no executable: {cause}")))
}

/// The program to run, and the arguments that it starts with.
fn compiler(processor: Processor) -> Result<(String, Vec<String>), Diagnostic> {
    let named = match env::var("CC") {
        Ok(text) => text,
        Err(VarError::NotPresent) => String::new(),
        Err(VarError::NotUnicode(_)) => return Err(failure("the variable `CC` is not Unicode".to_owned())),
    };
    // A path may hold spaces.
    if Path::new(&named).is_file() {
        return Ok((named, Vec::new()));
    }
    let mut words = named.split_whitespace().map(str::to_owned);
    match words.next() {
        Some(compiler) => Ok((compiler, words.collect())),
        None if cfg!(target_os = "linux") && processor.name() == env::consts::ARCH => {
            Ok((DEFAULT_COMPILER.to_owned(), Vec::new()))
        }
        None => {
            let message = format!(
                "the program uses C, and this host's `{DEFAULT_COMPILER}` does not link for Linux on {processor}"
            );
            let hint = format!(
                "name a compiler that does, as in `CC={processor}-linux-gnu-gcc`, or build an object with `--object`"
            );
            Err(failure(message).hint(hint))
        }
    }
}

fn private_folder() -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("airloom-").tempdir()
}

/// What the linker printed, without the name of a folder that is about to go.
fn transcript(outcome: &Output, folder: &Path) -> Option<String> {
    let printed = [&outcome.stdout, &outcome.stderr].map(|bytes| String::from_utf8_lossy(bytes)).concat();
    let printed = printed.replace(&format!("{}{}", folder.display(), path::MAIN_SEPARATOR), "");
    let printed = printed.trim_end();
    (!printed.is_empty()).then(|| format!("it printed:\n{printed}"))
}

fn failure(message: String) -> Diagnostic {
    Diagnostic::new(Code::SystemLinker, message)
}
