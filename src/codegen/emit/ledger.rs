//! What an assembler records about places in a function's code, while the sizes of its jumps are still open.

use rustc_hash::FxHashMap;

use crate::base::{IdVec, ids};
use crate::codegen::unwind::Change;
use crate::codegen::{Isa, MachineCode, Relocation};
use crate::diag::Pos;
use crate::mir::PoolId;
use crate::runtime::StackMap;

ids! {
    /// A place in the code of one function.
    pub(crate) struct Label;
}

/// An offset among the bytes that are settled, and the number of *gaps* before it: instructions whose size is not.
#[derive(Clone, Copy, Default)]
pub(crate) struct Place {
    pub offset: u32,
    pub gaps: u32,
}

#[derive(Default)]
pub(crate) struct Ledger {
    pub(super) labels: IdVec<Label, Place>,
    pub(super) positions: Vec<(Place, Pos)>,
    pub(super) stack_maps: Vec<(Place, StackMap)>,
    pub(super) unwind: Vec<(Place, Change)>,
    pub(super) landings: Vec<(Place, Option<Label>)>,
    /// The constants that `Operand::Pooled` names.
    pub pool: IdVec<PoolId, u128>,
    literals: FxHashMap<u128, Label>,
    /// Jump tables: the label of each, and the labels that it lists.
    tables: Vec<(Label, Vec<Label>)>,
    /// For each gap and for the end, the size of the gaps before it. The assembler fills this in at the end.
    pub shifts: Vec<u32>,
}

/// Each literal is aligned and padded as a whole vector, since some instructions read one.
const LITERAL_BYTES: usize = size_of::<u128>();
const CASE_BYTES: usize = size_of::<i32>();

impl Ledger {
    /// Read-only memory that holds these bits.
    pub fn literal(&mut self, bits: u128) -> Label {
        *self.literals.entry(bits).or_insert_with(|| self.labels.add(Place::default()))
    }

    /// A table that holds each target's distance from the table, in 32 bits.
    pub fn table(&mut self, targets: Vec<Label>) -> Label {
        let table = self.labels.add(Place::default());
        self.tables.push((table, targets));
        table
    }

    /// The most that [`Ledger::append_data`] will append.
    pub fn data_bytes(&self) -> usize {
        let cases: usize = self.tables.iter().map(|table| table.1.len()).sum();
        (self.literals.len() + 1) * LITERAL_BYTES + cases * CASE_BYTES
    }

    #[inline]
    pub fn resolve(&self, place: Place) -> u32 {
        place.offset + self.shifts[place.gaps as usize]
    }

    #[inline]
    pub fn offset_of(&self, label: Label) -> u32 {
        self.resolve(self.labels[label])
    }

    /// Appends the literals, in the order of their labels, and then the tables. Only then do their labels have offsets.
    pub fn append_data(&mut self, bytes: &mut Vec<u8>) {
        let mut literals = Vec::from_iter(self.literals.drain().map(|(bits, label)| (label, bits)));
        literals.sort_unstable();
        for (label, bits) in literals {
            self.start_data(label, LITERAL_BYTES, bytes);
            bytes.extend(bits.to_le_bytes());
        }
        for (label, targets) in std::mem::take(&mut self.tables) {
            let table = self.start_data(label, CASE_BYTES, bytes);
            bytes.extend(
                targets.iter().flat_map(|&target| self.offset_of(target).wrapping_sub(table).to_le_bytes()),
            );
        }
    }

    fn start_data(&mut self, label: Label, alignment: usize, bytes: &mut Vec<u8>) -> u32 {
        bytes.resize(bytes.len().next_multiple_of(alignment), 0);
        self.labels[label] = Place { offset: bytes.len() as u32, gaps: 0 };
        bytes.len() as u32
    }

    /// The finished code. The ledger is then empty again.
    pub fn close(
        &mut self,
        isa: &'static Isa,
        bytes: Vec<u8>,
        code_len: usize,
        relocations: Vec<Relocation>,
    ) -> MachineCode {
        let landings = resolved(&mut self.landings, &self.shifts);
        let landings = landings
            .into_iter()
            .map(|(from, landing)| (from, landing.map(|label| self.offset_of(label))))
            .collect();
        self.labels.clear();
        MachineCode {
            landings,
            isa,
            bytes,
            code_len,
            relocations,
            positions: resolved(&mut self.positions, &self.shifts),
            stack_maps: resolved(&mut self.stack_maps, &self.shifts),
            unwind: resolved(&mut self.unwind, &self.shifts),
        }
    }
}

fn resolved<T>(notes: &mut Vec<(Place, T)>, shifts: &[u32]) -> Vec<(u32, T)> {
    notes.drain(..).map(|(place, note)| (place.offset + shifts[place.gaps as usize], note)).collect()
}
