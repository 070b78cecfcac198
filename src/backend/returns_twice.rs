//! The C functions that generated code cannot call.

use crate::diag::{Code, Diagnostic, Pos};

/// Those that return twice, as gcc and Clang know them, less the underscores that they may start with.
const RETURN_TWICE: &[&str] = &[
    "setjmp",
    "sigsetjmp",
    "qsetjmp",
    "setjmp_syscall",
    "setjmp3",
    "setjmpex",
    "intrinsic_setjmp",
    "intrinsic_setjmpex",
    "savectx",
    "getcontext",
    "vfork",
];

/// Refuses a C function that returns twice. By its second return, the registers and spill slots of its caller hold
/// other values.
pub(super) fn check_returns_once(name: &str, pos: Pos) -> Result<(), Diagnostic> {
    if !RETURN_TWICE.contains(&name.trim_start_matches('_')) {
        return Ok(());
    }
    let message = format!("`{name}` returns twice, which native code does not support");
    Err(Diagnostic::new(Code::Unsupported, message)
        .at(pos)
        .hint("call it from a C function, which can call the program back".to_owned()))
}
