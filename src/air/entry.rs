//! Where a module starts when it runs as a process.

use super::{Declarations, FunctionId, Linkage};
use crate::catalog::Type;
use crate::diag::{Code, Diagnostic};

/// The export that is a process's entry.
pub(crate) const PROCESS_ENTRY: &str = "main";

impl Declarations {
    /// The exported `main`, which `airloom run` and an executable call in place of a top-level program. It takes nothing
    /// or C's `argc` and `argv`, and returns the exit status or nothing. It is an error if `main` could not be called
    /// so, or if there is top-level code too.
    pub fn entry(&self) -> Result<Option<FunctionId>, Diagnostic> {
        let found = self.functions().find(|it| (it.1, it.2) == (PROCESS_ENTRY, Linkage::Export));
        let Some((main, ..)) = found.filter(|_| !self.is_from_wasm && !self.is_command()) else {
            return Ok(None);
        };
        let refuse = |message: String, hint: &str| {
            Err(Diagnostic::new(Code::Link, message).at(self.functions[main].pos).hint(hint.to_owned()))
        };
        let signature = self.signature_of(main);
        match (&signature.params[..], &signature.results[..]) {
            _ if self.main.is_some() => refuse(
                "the program has two entries: its top-level code, and the export `main`".to_owned(),
                "move the top-level code into `main`, or make `main` private",
            ),
            ([] | [Type::I32, Type::Ptr], [] | [Type::I32]) => Ok(Some(main)),
            _ => refuse(
                format!("`main` is the program's entry, and cannot have the signature {signature}"),
                "write `main() -> i32` or `main(argc: i32, argv: ptr) -> i32`; the result is the exit status",
            ),
        }
    }
}
