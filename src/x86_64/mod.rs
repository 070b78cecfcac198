//! The x86-64 target: its tables, and from allocated MIR to bytes by iced-x86.

mod assembler;
mod disassemble;
mod emit;
mod frame;
#[cfg(feature = "object")]
mod process;
#[cfg(jit_host)]
mod stubs;
#[cfg(test)]
mod tests;
#[cfg(any(jit_host, feature = "object"))]
mod unwinder;
#[cfg(feature = "object")]
mod win64;

use assembler::Assembler;
use iced_x86::{Code, OpKind};

use crate::codegen::emit::Emitter;
use crate::codegen::{self, Isa};
pub use crate::codegen::{Fixup, MachineCode};
use crate::mir::{Setting, Verified};

include!(concat!(env!("OUT_DIR"), "/x86_64/target.rs"));
include!(concat!(env!("OUT_DIR"), "/x86_64/encodings.rs"));
include!(concat!(env!("OUT_DIR"), "/x86_64/select.rs"));

/// Allocates registers, lays out the frame and encodes. A trap is `ud2`.
///
/// # Panics
/// If the function was built for another target.
pub fn assemble(function: &Verified, stack_maps: bool) -> MachineCode {
    codegen::assemble(&ISA, function, Setting { has_stack_maps: stack_maps, ..function.function.setting })
}

static DOUBLED: Target = Target { vector_bytes: 2 * TARGET.vector_bytes, ..TARGET };

pub(crate) static ISA: Isa = Isa {
    target: &TARGET,
    doubled: Some((&DOUBLED, "avx2")),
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
        architecture: object::Architecture::X86_64,
        elf_machine: object::elf::EM_X86_64,
        mapping_symbols: None,
        process_entry: process::entry,
        system_call: process::system_call,
        windows_unwind_info: Some(|code| win64::info(&code.unwind)),
    },
};

#[derive(Clone, Copy, PartialEq)]
enum Prefix {
    Lock,
    Rep,
    Fs,
    Gs,
}

/// The encodings of a row.
struct Encoding {
    forms: &'static [Form],
    prefix: Option<Prefix>,
    /// The row that stands in when the tie is not kept.
    untied: Option<Row>,
}

struct Form {
    /// One, or one per condition.
    codes: &'static [Code],
    fields: &'static [Field],
    /// The operands of a string instruction, which has no field.
    implied: &'static [OpKind],
}

/// What an encoding takes in one place.
struct Field {
    /// The index of the MIR operand.
    operand: u8,
    /// The bytes of a register; 0 if it takes none.
    register: u8,
    memory: bool,
    relative: bool,
    /// The kind and range of an immediate.
    kind: OpKind,
    immediates: (i64, i64),
}
