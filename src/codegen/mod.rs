//! From SSA to machine code, for any target: selection, emission, relocations and unwind data.
//!
//! What differs between processors is a folder of tables, which become a [`Target`] and [`Rules`], and the few
//! procedures of [`Isa`].

mod assemble;
mod code;
pub(crate) mod emit;
mod environment;
#[cfg(jit_host)]
pub(crate) mod host;
#[cfg(any(jit_host, feature = "object"))]
pub(crate) mod landings;
pub(crate) mod listing;
mod relocation;
pub(crate) mod select;
pub(crate) mod unwind;

pub(crate) use assemble::assemble;
pub use code::MachineCode;
#[cfg(any(jit_host, feature = "object"))]
pub(crate) use code::position_at;
pub(crate) use environment::{Environment, Features, Imports, Placement};
pub use relocation::Fixup;
pub(crate) use relocation::Relocation;
pub(crate) use select::Selection;

use crate::mir::{Symbol, Target};
use emit::Emit;
use select::Rules;

/// An instruction set: all that the rest of Airloom knows of a processor.
pub(crate) struct Isa {
    pub target: &'static Target,
    /// The same with vectors of twice the size, and the name of the feature that allows those.
    pub doubled: Option<(&'static Target, &'static str)>,
    pub rules: &'static Rules,
    /// The optional features of this processor; none if it is of another kind.
    pub host_features: fn() -> Features,
    pub emitter: fn() -> Box<dyn Emit>,
    pub disassemble: fn(&MachineCode, name_of: &dyn Fn(Symbol) -> String) -> String,
    /// A jump to a symbol that may lie anywhere in the same image.
    #[cfg(any(jit_host, feature = "object"))]
    pub far_jump: fn(Symbol) -> MachineCode,
    /// The code of `Symbol::Unwind`. Where it finds no landing, it traps as the setting says.
    #[cfg(any(jit_host, feature = "object"))]
    pub unwinder: fn(crate::mir::Setting) -> MachineCode,
    /// The code that crosses between Rust and a program.
    #[cfg(jit_host)]
    pub stub: fn(host::Stub) -> MachineCode,
    #[cfg(feature = "object")]
    pub files: Files,
}

/// What objects and executables need of an instruction set.
#[cfg(feature = "object")]
pub(crate) struct Files {
    pub architecture: object::Architecture,
    pub elf_machine: object::elf::Machine,
    /// The symbols by which ELF tools tell where code starts, and where the data after it does, if they need any.
    pub mapping_symbols: Option<[&'static str; 2]>,
    /// Where a static executable starts. It calls a `fn(stack: ptr) -> i32` by its relocations, and exits with the result.
    pub process_entry: fn() -> MachineCode,
    /// A `fn(number, a, b, c, d) -> i64` that calls Linux.
    pub system_call: fn() -> MachineCode,
    /// If COFF objects can be written: what makes a function's record for `.xdata`, whose size is a multiple of four.
    pub windows_unwind_info: Option<fn(&MachineCode) -> Vec<u8>>,
}

impl Isa {
    /// The target with vectors of twice the size, if these features allow that.
    pub fn doubled_target(&self, features: Features) -> Option<&'static Target> {
        let (doubled, needed) = self.doubled?;
        let bit = self.target.features.iter().position(|&name| name == needed)?;
        features.include(Features(1 << bit)).then_some(doubled)
    }
}
