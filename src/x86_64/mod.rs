//! The x86-64 target: from SSA to MIR by the selection rules, and from allocated MIR to bytes by iced-x86.

pub(crate) mod assemble;
pub(crate) mod code;
mod disassemble;
pub(crate) mod emit;
pub(crate) mod select;
pub(crate) mod unwind;

pub use assemble::assemble;
pub use code::MachineCode;
pub(crate) use disassemble::disassemble;
use iced_x86::{Code, OpKind};

use crate::mir::abi::{Abi, AbiId};
use crate::mir::{
    Address, Class, Cond, Flags, Kind, Operand, OperandRule, PReg, RegSet, Role, Row, RowInfo, Target,
};

include!(concat!(env!("OUT_DIR"), "/x86_64.rs"));

/// Holds the execution context throughout generated code.
pub(crate) const CONTEXT: PReg = reg::R15;
/// Holds the base of the sandboxed memory, in a module that has one.
pub(crate) const MEMORY: PReg = reg::R14;

/// The field of the context at this offset.
fn field(offset: usize) -> Operand {
    Operand::Mem(Address::at(CONTEXT, offset as i32))
}

impl AbiId {
    pub(crate) fn facts(self) -> &'static Abi {
        TARGET.abi(self)
    }
}

/// A set of the optional features that `registers.toml` lists.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Features(u64);

impl Features {
    pub const ALL: Features = Features(u64::MAX);

    pub fn include(self, needed: u64) -> bool {
        needed & !self.0 == 0
    }

    /// Those of this processor; none if it is no x86-64.
    pub fn of_host() -> Features {
        #[cfg(target_arch = "x86_64")]
        return Features(
            detect_features().iter().rev().fold(0, |bits, &present| bits << 1 | u64::from(present)),
        );
        #[cfg(not(target_arch = "x86_64"))]
        Features::default()
    }
}

/// The encodings of a row.
struct Encoding {
    forms: &'static [Form],
    /// The row that stands in when the tie is not kept.
    untied: Option<Row>,
}

struct Form {
    /// One, or one per condition.
    codes: &'static [Code],
    fields: &'static [Field],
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
