//! The operands that users give to a [`super::Builder`]: those that mean something before registers are allocated.

use super::{Address, Area, Cond, Operand, PReg, Reg, Symbol, SymbolId};
use crate::air::SlotId;
use crate::catalog::TrapKind;
use crate::diag::Pos;

/// One operand. A register, an immediate, a condition, a trap kind or a symbol becomes one by `into`; a symbol is the
/// target of a call, and elsewhere the memory at it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Arg(pub(super) Operand);

impl Arg {
    /// The memory at `base + displacement`.
    pub fn at(base: impl Into<Reg>, displacement: i32) -> Arg {
        Arg(Operand::Mem(Address::at(base, displacement)))
    }

    /// The memory at `base + index * scale + displacement`.
    pub fn indexed(base: Option<Reg>, index: impl Into<Reg>, scale: u8, displacement: i32) -> Arg {
        Arg(Operand::Mem(Address {
            base: base.unwrap_or(Reg::NONE),
            index: index.into(),
            scale,
            displacement,
        }))
    }

    /// The memory at an offset within a slot.
    pub fn slot(slot: SlotId, offset: i32) -> Arg {
        Arg(Operand::Frame(Area::Local(slot), offset))
    }

    /// A stack argument of this function, at the offset of its [`super::Place`].
    pub fn incoming(offset: i32) -> Arg {
        Arg(Operand::Frame(Area::Incoming, offset))
    }

    /// A stack argument of the next call, likewise.
    pub fn outgoing(offset: i32) -> Arg {
        Arg(Operand::Frame(Area::Outgoing, offset))
    }

    /// Read-only memory that holds these bits, and then 64 zeros.
    pub fn literal(bits: u64) -> Arg {
        Arg(Operand::Literal(bits))
    }

    /// An implicit use: `value` is in `register` when the instruction starts.
    pub fn input(value: impl Into<Reg>, register: PReg) -> Arg {
        Arg(Operand::In(value.into(), register))
    }

    /// An implicit definition: the instruction leaves `value` in `register`.
    pub fn output(value: impl Into<Reg>, register: PReg) -> Arg {
        Arg(Operand::Out(value.into(), register))
    }

    /// The instruction destroys `register`.
    pub fn clobber(register: PReg) -> Arg {
        Arg::output(register, register)
    }
}

macro_rules! from {
    ($($from:ty: $convert:expr;)*) => {$(
        impl From<$from> for Arg {
            fn from(value: $from) -> Arg {
                Arg($convert(value))
            }
        }
    )*};
}

from! {
    Reg: Operand::Reg;
    PReg: |reg: PReg| Operand::Reg(reg.into());
    i64: Operand::Imm;
    Cond: Operand::Cond;
    SymbolId: |symbol| Operand::Symbol(Symbol::Declared(symbol));
    TrapKind: |kind| Operand::Trap(Some(kind), Pos::NONE);
}
