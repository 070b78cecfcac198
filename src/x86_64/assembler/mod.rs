//! From rows with physical operands to bytes, by one reused iced-x86 encoder.
//!
//! Jumps and padding are left out as gaps, which `layout` fills at the end, when their sizes are known.

mod encode;
mod layout;

use iced_x86::Encoder;

use crate::base::without_fork;
use crate::codegen::emit::{Assemble, Label, Ledger, Place};
use crate::codegen::{self, MachineCode};
use crate::mir::{Cond, Operand, Reg, Row, Symbol};
use crate::x86_64::row;

/// The most padding that is spent on aligning an innermost loop.
const LOOP_PADDING: u8 = 15;

/// The sizes of jumps: with a distance of 8 bits, and of 32 bits without and with a condition.
const SHORT_JUMP: u8 = 2;
const LONG_JUMP: u8 = 5;
const LONG_BRANCH: u8 = 6;

#[derive(Clone, Copy)]
enum Filler {
    Jump(Option<Cond>, Label),
    /// Pads to the alignment, unless that takes more than this many bytes.
    Align(u8),
}

/// Bytes whose number is not known yet.
struct Gap {
    offset: u32,
    size: u8,
    filler: Filler,
}

#[derive(Clone, Copy)]
enum Referent {
    Label(Label),
    Symbol(Symbol, codegen::Fixup),
}

/// A 32-bit field that holds the distance from `origin` to something.
struct Reference {
    field: Place,
    origin: Place,
    referent: Referent,
}

pub(crate) struct Assembler {
    encoder: Encoder,
    len: u32,
    gaps: Vec<Gap>,
    references: Vec<Reference>,
    ledger: Ledger,
}

impl Default for Assembler {
    fn default() -> Assembler {
        // The first one fills a static of iced-x86's.
        let encoder = without_fork(|| Encoder::new(u64::BITS));
        Assembler { encoder, len: 0, gaps: Vec::new(), references: Vec::new(), ledger: Ledger::default() }
    }
}

impl Assemble for Assembler {
    #[inline]
    fn ledger(&mut self) -> &mut Ledger {
        &mut self.ledger
    }

    #[inline]
    fn here(&self) -> Place {
        Place { offset: self.len, gaps: self.gaps.len() as u32 }
    }

    #[inline]
    fn emit(&mut self, row: Row, operands: &[Operand]) {
        self.encode(row, operands, None);
    }

    fn align_loop(&mut self) {
        self.gaps.push(Gap { offset: self.len, size: LOOP_PADDING, filler: Filler::Align(LOOP_PADDING) });
    }

    #[inline]
    fn jump(&mut self, condition: Option<Cond>, target: Label) {
        let size = if condition.is_some() { LONG_BRANCH } else { LONG_JUMP };
        self.gaps.push(Gap { offset: self.len, size, filler: Filler::Jump(condition, target) });
    }

    fn finish(&mut self) -> MachineCode {
        self.settle()
    }
}

impl Assembler {
    pub fn load_address(&mut self, into: Reg, label: Label) {
        self.encode(row::LEA64, &[Operand::Reg(into), Operand::Literal(0)], Some(label));
    }
}
