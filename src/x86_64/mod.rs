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

use crate::codegen::emit::{Emit, Emitter};
use crate::codegen::select::Rules;
use crate::codegen::{self, Features, Isa};
pub use crate::codegen::{Fixup, MachineCode};
use crate::mir::{Setting, Symbol, Verified};

include!(concat!(env!("OUT_DIR"), "/x86_64/target.rs"));
include!(concat!(env!("OUT_DIR"), "/x86_64/encodings.rs"));
include!(concat!(env!("OUT_DIR"), "/x86_64/select.rs"));

/// Allocates registers, lays out the frame and encodes. A trap is `ud2`.
///
/// # Panics
/// If the function was built for another target.
pub fn assemble(function: &Verified, stack_maps: bool) -> MachineCode {
    codegen::assemble(&X86_64, function, Setting { has_stack_maps: stack_maps, ..function.function.setting })
}

pub(crate) struct X86_64;

impl Isa for X86_64 {
    fn target(&self) -> &'static Target {
        &TARGET
    }

    fn doubled_target(&self, features: Features) -> Option<&'static Target> {
        static DOUBLED: Target = Target { vector_bytes: 2 * TARGET.vector_bytes, ..TARGET };
        features
            .include(Features(1 << TARGET.features.iter().position(|&name| name == "avx2")?))
            .then_some(&DOUBLED)
    }

    fn rules(&self) -> &'static Rules {
        &select::RULES
    }

    fn host_features(&self) -> Features {
        host_features()
    }

    fn emitter(&self) -> Box<dyn Emit> {
        Box::<Emitter<Assembler>>::default()
    }

    fn disassemble(&self, code: &MachineCode, name_of: &dyn Fn(Symbol) -> String) -> String {
        disassemble::disassemble(code, name_of)
    }

    #[cfg(any(jit_host, feature = "object"))]
    fn far_jump(&self, symbol: Symbol) -> MachineCode {
        emit::far_jump(symbol)
    }

    #[cfg(any(jit_host, feature = "object"))]
    fn unwinder(&self, setting: Setting) -> MachineCode {
        unwinder::unwinder(setting)
    }

    #[cfg(jit_host)]
    fn stub(&self, stub: codegen::host::Stub) -> MachineCode {
        stubs::stub(stub)
    }

    #[cfg(feature = "object")]
    fn architecture(&self) -> (object::Architecture, object::elf::Machine) {
        (object::Architecture::X86_64, object::elf::EM_X86_64)
    }

    #[cfg(feature = "object")]
    fn process_entry(&self) -> MachineCode {
        process::entry()
    }

    #[cfg(feature = "object")]
    fn system_call(&self) -> MachineCode {
        process::system_call()
    }

    #[cfg(feature = "object")]
    fn windows_unwind_info(&self) -> Option<fn(&MachineCode) -> Vec<u8>> {
        Some(|code| win64::info(&code.unwind))
    }
}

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
