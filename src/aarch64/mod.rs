//! The AArch64 target: its tables, and from allocated MIR to instructions by their bit patterns.

mod assembler;
mod disassemble;
mod emit;
mod fields;
mod frame;
#[cfg(feature = "object")]
mod process;
#[cfg(jit_host)]
mod stubs;
#[cfg(all(test, feature = "aarch64-listing"))]
mod tests;
#[cfg(any(jit_host, feature = "object"))]
mod unwinder;

use assembler::Assembler;
use fields::{Encoding, Field, Form, encodes};

use crate::codegen::emit::Emitter;
use crate::codegen::{self, Isa};
pub use crate::codegen::{Fixup, MachineCode};
use crate::mir::{Setting, Verified};

include!(concat!(env!("OUT_DIR"), "/aarch64/target.rs"));
include!(concat!(env!("OUT_DIR"), "/aarch64/encodings.rs"));
include!(concat!(env!("OUT_DIR"), "/aarch64/select.rs"));

/// Allocates registers, lays out the frame and encodes. A trap is `udf`.
///
/// # Panics
/// If the function was built for another target.
pub fn assemble(function: &Verified, stack_maps: bool) -> MachineCode {
    codegen::assemble(&ISA, function, Setting { has_stack_maps: stack_maps, ..function.function.setting })
}

pub(crate) static ISA: Isa = Isa {
    target: &TARGET,
    doubled: None,
    rules: &select::RULES,
    host_features,
    emitter: || Box::<Emitter<Assembler>>::default(),
    disassemble: disassemble::disassemble,
    #[cfg(any(jit_host, feature = "object"))]
    far_jump: emit::far_jump,
    #[cfg(any(jit_host, feature = "object"))]
    unwinder: unwinder::unwinder,
    #[cfg(jit_host)]
    stub: stubs::stub,
    #[cfg(feature = "object")]
    files: codegen::Files {
        architecture: object::Architecture::Aarch64,
        elf_machine: object::elf::EM_AARCH64,
        mapping_symbols: Some(["$x", "$d"]),
        process_entry: process::entry,
        system_call: process::system_call,
        windows_unwind_info: None,
    },
};
