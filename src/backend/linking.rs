//! What the JIT's linker and the linker of files have in common.

use std::borrow::Cow;

use crate::codegen::MachineCode;
use crate::diag::{Code, Diagnostic, Pos};

/// The most code and data in one program. A 32-bit distance reaches across it, with room to spare for veneers and padding.
pub(super) const MOST_LINKED_BYTES: u64 = 1 << 30;

/// A function as unwinders, debuggers and profilers are told of it.
pub(super) struct Placed<'a> {
    pub name: Cow<'a, str>,
    /// Whether other files see it.
    #[cfg_attr(not(feature = "object"), expect(dead_code))]
    pub is_external: bool,
    pub code: &'a MachineCode,
    /// Its offset among the program's code.
    pub start: usize,
}

/// The C functions that return twice, as gcc and Clang know them, less the underscores that they may start with.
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
