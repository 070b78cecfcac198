//! The finished code of one function, with what linkers, unwinders and debuggers need to know of it.

use std::fmt;

use super::unwind::Change;
use super::{Fixup, Isa, Relocation};
use crate::diag::Pos;
use crate::mir::{Symbol, SymbolId};
use crate::runtime::StackMap;

/// Position-independent code. It must be placed at a multiple of 16.
pub struct MachineCode {
    pub(crate) isa: &'static Isa,
    pub(crate) bytes: Vec<u8>,
    /// Where the instructions end, and their literals and tables begin.
    pub(crate) code_len: usize,
    pub(crate) relocations: Vec<Relocation>,
    /// Each offset at which the source position changes, in order. It is `Pos::NONE` before the first.
    #[cfg_attr(not(any(jit_host, feature = "object")), expect(dead_code))]
    pub(crate) positions: Vec<(u32, Pos)>,
    /// By the offset that each call returns to, in order.
    pub(crate) stack_maps: Vec<(u32, StackMap)>,
    /// Where the code goes on when a call throws: from each offset that a call returns to, up to the next that is listed.
    /// `None` is where nothing can catch.
    #[cfg_attr(not(any(jit_host, feature = "object")), expect(dead_code))]
    pub(crate) landings: Vec<(u32, Option<u32>)>,
    /// Each offset at which the frame changes, in order.
    #[cfg_attr(not(any(jit_host, feature = "object")), expect(dead_code))]
    pub(crate) unwind: Vec<(u32, Change)>,
}

crate::base::opaque_debug!(MachineCode);

impl MachineCode {
    /// The alignment of functions, loops and literals.
    pub(crate) const ALIGNMENT: u32 = 16;

    /// For debuggers, the prologue belongs to the function's declaration.
    #[cfg(any(jit_host, feature = "object"))]
    pub(crate) fn attribute_prologue(&mut self, declaration: Pos) {
        self.positions.insert(0, (0, declaration));
    }

    /// The instructions, followed by their literals and jump tables.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// For each use of a symbol: the offset of a field, the symbol and an addend. On x86-64, each field has 32 bits, and is to hold
    /// the symbol's address plus the addend, less its own address.
    pub fn relocations(&self) -> impl Iterator<Item = (u32, SymbolId, i32)> {
        self.declared().map(|(symbol, it)| (it.offset, symbol, it.addend))
    }

    /// How each of those fields holds the address, in the same order.
    pub fn fixups(&self) -> impl Iterator<Item = Fixup> {
        self.declared().map(|(_, it)| it.field)
    }

    fn declared(&self) -> impl Iterator<Item = (SymbolId, &Relocation)> {
        self.relocations.iter().filter_map(|it| match it.symbol {
            Symbol::Declared(symbol) => Some((symbol, it)),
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
        out.write_str(&(self.isa.disassemble)(self, &Symbol::numbered))
    }
}

/// The source position of the code at `offset`, by a list such as `MachineCode::positions`.
#[cfg(any(jit_host, feature = "object"))]
pub(crate) fn position_at(positions: &[(u32, Pos)], offset: usize) -> Pos {
    let earlier = &positions[..positions.partition_point(|entry| entry.0 as usize <= offset)];
    earlier.last().map_or(Pos::NONE, |entry| entry.1)
}
