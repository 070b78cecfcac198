//! The finished code of one function, with what linkers, unwinders and debuggers need to know of it.

use std::fmt;

use super::Isa;
use super::unwind::Change;
use crate::diag::Pos;
use crate::mir::{Symbol, SymbolId};
use crate::runtime::StackMap;

/// A field of code that depends on where `symbol + addend` lies.
#[derive(Clone, Copy)]
pub(crate) struct Relocation {
    pub offset: u32,
    pub field: Field,
    pub symbol: Symbol,
    pub addend: i32,
}

/// How a field holds an address.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Field {
    /// 32 bits: the distance from the field.
    Distance,
    /// The same in a call or jump, which a linker may send by way of a stub.
    Branch,
    /// 64 bits. Code has none, so that it need not be patched when it is loaded.
    #[cfg(feature = "object")]
    Address,
}

impl Field {
    /// Fills in the field that `bytes` start with, which lies at the address `own`. A distance must fit.
    #[cfg(any(jit_host, feature = "object"))]
    #[inline]
    pub fn fill(self, bytes: &mut [u8], own: u64, target: u64) {
        match self {
            Field::Distance | Field::Branch => {
                bytes[..4].copy_from_slice(&(target.wrapping_sub(own) as u32).to_le_bytes())
            }
            #[cfg(feature = "object")]
            Field::Address => bytes[..8].copy_from_slice(&target.to_le_bytes()),
        }
    }
}

/// Position-independent code. It must be placed at a multiple of 16.
pub struct MachineCode {
    pub(crate) isa: &'static dyn Isa,
    pub(crate) bytes: Vec<u8>,
    /// Where the instructions end, and their literals and tables begin.
    pub(crate) code_len: usize,
    pub(crate) relocations: Vec<Relocation>,
    /// Each offset at which the source position changes, in order. It is `Pos::NONE` before the first.
    #[cfg_attr(not(any(jit_host, feature = "object")), expect(dead_code))]
    pub(crate) positions: Vec<(u32, Pos)>,
    /// By the offset that each call returns to, in order.
    pub(crate) stack_maps: Vec<(u32, StackMap)>,
    /// Each offset at which the frame changes, in order.
    #[cfg_attr(not(any(jit_host, feature = "object")), expect(dead_code))]
    pub(crate) unwind: Vec<(u32, Change)>,
}

crate::base::opaque_debug!(MachineCode);

impl MachineCode {
    /// The alignment of functions, loops and literals.
    pub(crate) const ALIGNMENT: u32 = 16;

    /// The instructions, followed by their literals and jump tables.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// For each use of a symbol: the offset of a 32-bit field, the symbol and an addend. The field is to hold the
    /// symbol's address plus the addend, less its own address.
    pub fn relocations(&self) -> impl Iterator<Item = (u32, SymbolId, i32)> {
        self.relocations.iter().filter_map(|it| match it.symbol {
            Symbol::Declared(symbol) => Some((it.offset, symbol, it.addend)),
            _ => None,
        })
    }

    /// If they were asked for: the offset that each call returns to, and the frame during it.
    pub fn stack_maps(&self) -> &[(u32, StackMap)] {
        &self.stack_maps
    }
}

/// Its disassembly.
impl fmt::Display for MachineCode {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.isa.disassemble(self, &Symbol::numbered))
    }
}

/// The source position of the code at `offset`, by a list such as `MachineCode::positions`.
#[cfg(any(jit_host, feature = "object"))]
pub(crate) fn position_at(positions: &[(u32, Pos)], offset: usize) -> Pos {
    let earlier = &positions[..positions.partition_point(|entry| entry.0 as usize <= offset)];
    earlier.last().map_or(Pos::NONE, |entry| entry.1)
}
