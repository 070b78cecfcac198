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
pub(crate) trait Isa: Sync {
    fn target(&self) -> &'static Target;

    /// The same with vectors of twice the size, if these features allow that.
    fn doubled_target(&self, _features: Features) -> Option<&'static Target> {
        None
    }

    fn rules(&self) -> &'static Rules;

    /// The optional features of this processor; none if it is of another kind.
    fn host_features(&self) -> Features;

    fn emitter(&self) -> Box<dyn Emit>;

    fn disassemble(&self, code: &MachineCode, name_of: &dyn Fn(Symbol) -> String) -> String;

    /// A jump to a symbol that may lie anywhere in the same image.
    #[cfg(any(jit_host, feature = "object"))]
    fn far_jump(&self, symbol: Symbol) -> MachineCode;

    /// The code of `Symbol::Unwind`. Where it finds no landing, it traps as the setting says.
    #[cfg(any(jit_host, feature = "object"))]
    fn unwinder(&self, setting: crate::mir::Setting) -> MachineCode;

    /// The code that crosses between Rust and a program.
    #[cfg(jit_host)]
    fn stub(&self, stub: host::Stub) -> MachineCode;

    /// What object files call it.
    #[cfg(feature = "object")]
    fn architecture(&self) -> (object::Architecture, object::elf::Machine);

    /// The symbols by which ELF tools tell where code starts, and where the data after it does, if they need any.
    #[cfg(feature = "object")]
    fn mapping_symbols(&self) -> Option<[&'static str; 2]> {
        None
    }

    /// Where a static executable starts. It calls a `fn(stack: ptr) -> i32` by its relocations, and exits with the result.
    #[cfg(feature = "object")]
    fn process_entry(&self) -> MachineCode;

    /// A `fn(number, a, b, c, d) -> i64` that calls Linux.
    #[cfg(feature = "object")]
    fn system_call(&self) -> MachineCode;

    /// If COFF objects can be written: what makes a function's record for `.xdata`, whose size is a multiple of four.
    #[cfg(feature = "object")]
    fn windows_unwind_info(&self) -> Option<fn(&MachineCode) -> Vec<u8>> {
        None
    }
}
