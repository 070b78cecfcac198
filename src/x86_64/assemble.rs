//! Machine code for a function of MIR that a user built.

use std::fmt;

use super::emit::{Emitter, MachineCode};
use super::{TARGET, disassemble};
use crate::mir::regalloc::{Allocation, Allocator};
use crate::mir::{Setting, Symbol, SymbolId, Verified};
use crate::runtime::StackMap;

/// Allocates registers, lays out the frame and encodes. A trap is `ud2`.
pub fn assemble(function: &Verified, stack_maps: bool) -> MachineCode {
    assemble_in(function, Setting { has_stack_maps: stack_maps, ..function.function.setting })
}

pub(crate) fn assemble_in(Verified { function, flow, .. }: &Verified, setting: Setting) -> MachineCode {
    let (mut function, mut allocation) = (function.clone(), Allocation::default());
    function.setting = setting;
    Allocator::default().run(&TARGET, &mut function, flow, &mut allocation);
    Emitter::default().run(&function, flow, &allocation)
}

impl MachineCode {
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
        out.write_str(&disassemble(self, &Symbol::numbered))
    }
}
