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

use crate::codegen::emit::{Emit, Emitter};
use crate::codegen::select::Rules;
use crate::codegen::{self, Features, Isa};
pub use crate::codegen::{Fixup, MachineCode};
use crate::mir::{Setting, Symbol, Verified};

include!(concat!(env!("OUT_DIR"), "/aarch64/target.rs"));
include!(concat!(env!("OUT_DIR"), "/aarch64/encodings.rs"));
include!(concat!(env!("OUT_DIR"), "/aarch64/select.rs"));

/// Allocates registers, lays out the frame and encodes. A trap is `udf`.
///
/// # Panics
/// If the function was built for another target.
pub fn assemble(function: &Verified, stack_maps: bool) -> MachineCode {
    codegen::assemble(&Aarch64, function, Setting { has_stack_maps: stack_maps, ..function.function.setting })
}

pub(crate) struct Aarch64;

impl Isa for Aarch64 {
    fn target(&self) -> &'static Target {
        &TARGET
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
        (object::Architecture::Aarch64, object::elf::EM_AARCH64)
    }

    #[cfg(feature = "object")]
    fn mapping_symbols(&self) -> Option<[&'static str; 2]> {
        Some(["$x", "$d"])
    }

    #[cfg(feature = "object")]
    fn process_entry(&self) -> MachineCode {
        process::entry()
    }

    #[cfg(feature = "object")]
    fn system_call(&self) -> MachineCode {
        process::system_call()
    }
}
