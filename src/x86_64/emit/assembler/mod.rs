//! From rows with physical operands to bytes, by one reused iced-x86 encoder.
//!
//! Jumps and padding are left out as gaps, which `layout` fills at the end, when their sizes are known.

mod encode;
mod layout;

use iced_x86::Encoder;

use crate::base::{IdVec, without_fork};
use crate::codegen::emit::{Assemble, Label};
use crate::codegen::unwind::Change;
use crate::codegen::{self, MachineCode};
use crate::diag::Pos;
use crate::mir::{Cond, Operand, PoolId, Reg, Row, Symbol};
use crate::runtime::StackMap;
use crate::x86_64::row;

/// The most padding that is spent on aligning an innermost loop.
const LOOP_PADDING: u8 = 15;

/// A place in the code: an offset among the fixed bytes, and the number of gaps before it.
#[derive(Clone, Copy, Default)]
struct Place {
    offset: u32,
    gaps: u32,
}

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
    Symbol(Symbol, codegen::Field),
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
    labels: IdVec<Label, Place>,
    gaps: Vec<Gap>,
    references: Vec<Reference>,
    positions: Vec<(Place, Pos)>,
    stack_maps: Vec<(Place, StackMap)>,
    unwind: Vec<(Place, Change)>,
    pub(super) pool: IdVec<PoolId, u128>,
    literals: rustc_hash::FxHashMap<u128, Label>,
    /// Jump tables: the label of each, and the labels that it lists.
    tables: Vec<(Label, Vec<Label>)>,
    /// For each gap and for the end, the size of the gaps before it.
    shifts: Vec<u32>,
}

impl Default for Assembler {
    fn default() -> Assembler {
        let (labels, gaps, references, positions, literals, tables, shifts) = Default::default();
        Assembler {
            // The first one fills a static of iced-x86's.
            encoder: without_fork(|| Encoder::new(64)),
            len: 0,
            labels,
            gaps,
            references,
            positions,
            stack_maps: Vec::new(),
            unwind: Vec::new(),
            pool: IdVec::default(),
            literals,
            tables,
            shifts,
        }
    }
}

impl Assemble for Assembler {
    fn start(&mut self, pool: &IdVec<PoolId, u128>) {
        self.pool.clone_from(pool);
    }

    #[inline]
    fn label(&mut self) -> Label {
        self.labels.add(Place::default())
    }

    #[inline]
    fn bind(&mut self, label: Label) {
        self.labels[label] = self.here();
    }

    fn align_loop(&mut self) {
        self.gaps.push(Gap { offset: self.len, size: LOOP_PADDING, filler: Filler::Align(LOOP_PADDING) });
    }

    #[inline]
    fn jump(&mut self, condition: Option<Cond>, target: Label) {
        let size = if condition.is_some() { 6 } else { 5 };
        self.gaps.push(Gap { offset: self.len, size, filler: Filler::Jump(condition, target) });
    }

    #[inline]
    fn locate(&mut self, pos: Pos) {
        if self.positions.last().map_or(Pos::NONE, |last| last.1) != pos {
            self.positions.push((self.here(), pos));
        }
    }

    #[inline]
    fn note(&mut self, change: Change) {
        self.unwind.push((self.here(), change));
    }

    fn map_stack(&mut self, map: StackMap) {
        self.stack_maps.push((self.here(), map));
    }

    fn finish(&mut self) -> MachineCode {
        self.settle()
    }
}

impl Assembler {
    fn here(&self) -> Place {
        Place { offset: self.len, gaps: self.gaps.len() as u32 }
    }

    /// Notes what holds while the call that ends here runs. Unwinders look that up at the call's last byte.
    pub fn note_during_call(&mut self, change: Change) {
        self.unwind.push((Place { offset: self.len - 1, ..self.here() }, change));
    }

    /// Loads the address of a table that holds each target's distance from the table, in 32 bits.
    pub fn load_table(&mut self, into: Reg, targets: Vec<Label>) {
        let table = self.label();
        self.tables.push((table, targets));
        self.encode(row::LEA64, &[Operand::Reg(into), Operand::Literal(0)], Some(table));
    }

    /// Encodes one instruction. Its registers are physical, and it names no part of a frame.
    #[inline]
    pub fn emit(&mut self, row: Row, operands: &[Operand]) {
        self.encode(row, operands, None);
    }
}
