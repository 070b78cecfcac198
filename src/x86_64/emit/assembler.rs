//! From rows with physical operands to bytes, by one reused iced-x86 encoder.
//!
//! Jumps and padding are left out until the end, when their sizes are known. Every jump starts long and
//! padding at its most, so a jump that fits in a short form stays fitting as others shrink.

use std::sync::LazyLock;

use iced_x86::{Code, Encoder, Instruction, OpKind, Register};

use crate::base::{IdVec, ids};
use crate::diag::Pos;
use crate::mir::{Address, Cond, Operand, PReg, Reg, Row, Symbol};
use crate::runtime::StackMap;
use crate::x86_64::unwind::Change;
use crate::x86_64::{ENCODINGS, Field, row};

ids! {
    pub(super) struct Label;
}

/// The alignment of functions, loops and literals.
pub(crate) const ALIGNMENT: u32 = 16;
const SHORT_JUMP: u8 = 2;
const SHRINKING_PASSES: usize = 2;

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
    Symbol(Symbol),
}

/// A 32-bit field that holds the distance from `origin` to something.
struct Reference {
    field: Place,
    origin: Place,
    referent: Referent,
}

/// A 32-bit field that the linker sets to `symbol + addend - field`.
#[derive(Clone, Copy)]
pub(crate) struct Relocation {
    pub offset: u32,
    pub symbol: Symbol,
    pub addend: i32,
}

/// Position-independent code. It must be placed at a multiple of 16.
#[derive(Default)]
pub struct MachineCode {
    pub(crate) bytes: Vec<u8>,
    /// Where the instructions end, and their literals and tables begin.
    pub(crate) code_len: usize,
    pub(crate) relocations: Vec<Relocation>,
    /// Each offset at which the source position changes, in order. It is `Pos::NONE` before the first.
    pub(crate) positions: Vec<(u32, Pos)>,
    /// By the offset that each call returns to, in order.
    pub(crate) stack_maps: Vec<(u32, StackMap)>,
    /// Each offset at which the frame changes, in order.
    pub(crate) unwind: Vec<(u32, Change)>,
}

pub(super) struct Assembler {
    encoder: Encoder,
    len: u32,
    labels: IdVec<Label, Place>,
    gaps: Vec<Gap>,
    references: Vec<Reference>,
    positions: Vec<(Place, Pos)>,
    stack_maps: Vec<(Place, StackMap)>,
    unwind: Vec<(Place, Change)>,
    literals: rustc_hash::FxHashMap<u64, Label>,
    /// Jump tables: the label of each, and the labels that it lists.
    tables: Vec<(Label, Vec<Label>)>,
    /// For each gap and for the end, the size of the gaps before it.
    shifts: Vec<u32>,
}

impl Default for Assembler {
    fn default() -> Assembler {
        let (labels, gaps, references, positions, literals, tables, shifts) = Default::default();
        Assembler {
            encoder: Encoder::new(64),
            len: 0,
            labels,
            gaps,
            references,
            positions,
            stack_maps: Vec::new(),
            unwind: Vec::new(),
            literals,
            tables,
            shifts,
        }
    }
}

fn register(reg: PReg, bytes: u8) -> Register {
    let (first, number) = match bytes {
        // The byte registers are numbered around ah, ch, dh and bh.
        1 => (if reg.0 < 4 { Register::AL } else { Register::AH }, reg.0),
        2 => (Register::AX, reg.0),
        4 => (Register::EAX, reg.0),
        8 => (Register::RAX, reg.0),
        _ => (Register::XMM0, reg.0 - crate::x86_64::reg::XMM0.0),
    };
    first + u32::from(number)
}

impl Field {
    #[inline]
    fn takes(&self, operand: &Operand) -> bool {
        match *operand {
            Operand::Reg(_) => self.register != 0,
            Operand::Imm(value) => self.immediates.0 <= value && value <= self.immediates.1,
            Operand::Symbol(_) => self.relative || self.memory,
            _ => self.memory,
        }
    }
}

/// The one-instruction no-ops, by length.
static NOPS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let long = [
        (Code::Nop_rm32, false, 0),
        (Code::Nop_rm32, false, 1),
        (Code::Nop_rm32, true, 1),
        (Code::Nop_rm16, true, 1),
    ];
    let longer = [(Code::Nop_rm32, false, 8), (Code::Nop_rm32, true, 8), (Code::Nop_rm16, true, 8)];
    let with_memory = long.into_iter().chain(longer).flat_map(|(code, is_indexed, size)| {
        let index = if is_indexed { Register::RAX } else { Register::None };
        Instruction::with1(
            code,
            iced_x86::MemoryOperand::new(Register::RAX, index, 1, 0, size, false, Register::None),
        )
    });
    let encode = |nop: Instruction| {
        let mut encoder = Encoder::new(64);
        encoder.encode(&nop, 0).map(|_| encoder.take_buffer()).expect("a no-op can be encoded")
    };
    [Code::Nopd, Code::Nopw].map(Instruction::with).into_iter().chain(with_memory).map(encode).collect()
});

impl Assembler {
    pub fn label(&mut self) -> Label {
        self.labels.add(Place::default())
    }

    fn here(&self) -> Place {
        Place { offset: self.len, gaps: self.gaps.len() as u32 }
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label] = self.here();
    }

    /// Gives the instructions that follow a source position.
    #[inline]
    pub fn locate(&mut self, pos: Pos) {
        if self.positions.last().map_or(Pos::NONE, |last| last.1) != pos {
            self.positions.push((self.here(), pos));
        }
    }

    /// Describes the frame for the call that ends here.
    pub fn map_stack(&mut self, map: StackMap) {
        self.stack_maps.push((self.here(), map));
    }

    /// Notes what the last instruction did to the frame.
    #[inline]
    pub fn note(&mut self, change: Change) {
        self.unwind.push((self.here(), change));
    }

    /// Notes what holds while the call that ends here runs. Unwinders look that up at the call's last byte.
    pub fn note_during_call(&mut self, change: Change) {
        self.unwind.push((Place { offset: self.len - 1, ..self.here() }, change));
    }

    pub fn nop(&mut self) {
        self.len +=
            self.encoder.encode(&Instruction::with(Code::Nopd), 0).expect("a no-op can be encoded") as u32;
    }

    pub fn jump(&mut self, condition: Option<Cond>, target: Label) {
        let size = if condition.is_some() { 6 } else { 5 };
        self.gaps.push(Gap { offset: self.len, size, filler: Filler::Jump(condition, target) });
    }

    pub fn align(&mut self, most: u8) {
        self.gaps.push(Gap { offset: self.len, size: most, filler: Filler::Align(most) });
    }

    /// Loads the address of a table that holds each target's distance from the table, in 32 bits.
    pub fn load_table(&mut self, into: PReg, targets: Vec<Label>) {
        let table = self.label();
        self.tables.push((table, targets));
        self.encode(row::LEA64, &[Operand::Reg(into.into()), Operand::Literal(0)], Some(table));
    }

    /// Encodes one instruction. Its registers are physical, and it names no part of a frame.
    #[inline]
    pub fn emit(&mut self, row: Row, operands: &[Operand]) {
        self.encode(row, operands, None);
    }

    fn encode(&mut self, row: Row, operands: &[Operand], literal: Option<Label>) {
        let fits = |form: &&crate::x86_64::Form| {
            form.fields.iter().all(|field| field.takes(&operands[usize::from(field.operand)]))
        };
        let form = ENCODINGS[usize::from(row.0)].forms.iter().find(fits).expect("the operands fit their row");
        let (mut instruction, mut referent) = (Instruction::default(), None);
        instruction.set_code(
            form.codes[if let Some(Operand::Cond(cond)) = operands.last() { usize::from(cond.0) } else { 0 }],
        );
        for (place, field) in (0..).zip(form.fields) {
            let kind = match operands[usize::from(field.operand)] {
                Operand::Reg(reg) => {
                    instruction.set_op_register(place, register(PReg(reg.0 as u8), field.register));
                    continue;
                }
                Operand::Imm(value) => {
                    instruction.set_op_kind(place, field.kind);
                    instruction.set_immediate_i64(place, value);
                    continue;
                }
                Operand::Mem(address) => {
                    set_address(&mut instruction, address);
                    OpKind::Memory
                }
                Operand::Symbol(symbol) if field.relative => {
                    referent = Some(Referent::Symbol(symbol));
                    OpKind::NearBranch64
                }
                other => {
                    referent = Some(match other {
                        Operand::Symbol(symbol) => Referent::Symbol(symbol),
                        Operand::Literal(bits) => Referent::Label(literal.unwrap_or_else(|| {
                            *self.literals.entry(bits).or_insert_with(|| self.labels.add(Place::default()))
                        })),
                        _ => unreachable!("{other:?} is not an operand of the machine"),
                    });
                    instruction.set_memory_base(Register::RIP);
                    instruction.set_memory_displ_size(8);
                    OpKind::Memory
                }
            };
            instruction.set_op_kind(place, kind);
        }
        let start = self.here();
        self.len +=
            self.encoder.encode(&instruction, 0).expect("rows are checked against their encodings") as u32;
        if let Some(referent) = referent {
            let offsets = self.encoder.get_constant_offsets();
            let within = if offsets.has_displacement() {
                offsets.displacement_offset()
            } else {
                offsets.immediate_offset()
            };
            self.references.push(Reference {
                field: Place { offset: start.offset + within as u32, ..start },
                origin: self.here(),
                referent,
            });
        }
    }

    #[inline]
    fn resolve(&self, place: Place) -> u32 {
        place.offset + self.shifts[place.gaps as usize]
    }

    /// Recomputes `shifts`. With `exact`, padding takes its true size.
    fn lay_out(&mut self, exact: bool) {
        self.shifts.clear();
        let mut shift = 0;
        for gap in &mut self.gaps {
            self.shifts.push(shift);
            if let (true, Filler::Align(most)) = (exact, gap.filler) {
                gap.size = Some(((gap.offset + shift).wrapping_neg() % ALIGNMENT) as u8)
                    .filter(|&size| size <= most)
                    .unwrap_or(0);
            }
            shift += u32::from(gap.size);
        }
        self.shifts.push(shift);
    }

    fn shrink_jumps(&mut self) {
        for _ in 0..SHRINKING_PASSES {
            self.lay_out(false);
            for index in 0..self.gaps.len() {
                let Gap { offset, size, filler: Filler::Jump(_, target) } = self.gaps[index] else {
                    continue;
                };
                let (start, target) =
                    (i64::from(offset + self.shifts[index]), i64::from(self.resolve(self.labels[target])));
                let end = start + i64::from(if target > start { size } else { SHORT_JUMP });
                if i8::try_from(target - end).is_ok() {
                    self.gaps[index].size = SHORT_JUMP;
                }
            }
        }
        self.lay_out(true);
    }

    /// The finished code. The assembler is then empty again.
    pub fn finish(&mut self) -> MachineCode {
        self.shrink_jumps();
        let (mut fixed, code_len) = (self.encoder.take_buffer(), self.resolve(self.here()) as usize);
        let (mut bytes, mut copied) = (Vec::with_capacity(code_len), 0);
        for &Gap { offset, size, filler } in &self.gaps {
            bytes.extend_from_slice(&fixed[std::mem::replace(&mut copied, offset as usize)..offset as usize]);
            let Filler::Jump(condition, target) = filler else {
                (0..size)
                    .step_by(NOPS.len())
                    .for_each(|done| bytes.extend(&NOPS[usize::from(size - done).min(NOPS.len()) - 1]));
                continue;
            };
            let forms = ENCODINGS[usize::from(condition.map_or(row::JMP, |_| row::JCC).0)].forms;
            let mut jump = Instruction::default();
            jump.set_code(
                forms[usize::from(size != SHORT_JUMP)].codes[condition.map_or(0, |cond| cond.0.into())],
            );
            jump.set_op0_kind(OpKind::NearBranch64);
            jump.set_near_branch64(self.resolve(self.labels[target]).into());
            let start = bytes.len() as u64;
            self.encoder.set_buffer(bytes);
            self.encoder.encode(&jump, start).expect("the jump was found to reach");
            bytes = self.encoder.take_buffer();
        }
        bytes.extend_from_slice(&fixed[copied..]);
        fixed.clear();
        self.encoder.set_buffer(fixed);
        self.append_data(&mut bytes);

        let mut relocations = Vec::new();
        for &Reference { field, origin, referent } in &self.references {
            let (offset, origin) = (self.resolve(field), self.resolve(origin));
            let distance = match referent {
                Referent::Label(label) => self.resolve(self.labels[label]).wrapping_sub(origin),
                Referent::Symbol(symbol) => {
                    relocations.push(Relocation {
                        offset,
                        symbol,
                        addend: offset.wrapping_sub(origin) as i32,
                    });
                    0
                }
            };
            bytes[offset as usize..][..4].copy_from_slice(&distance.to_le_bytes());
        }
        let positions = self.positions.iter().map(|&(place, pos)| (self.resolve(place), pos)).collect();
        let stack_maps = std::mem::take(&mut self.stack_maps).into_iter();
        let stack_maps = stack_maps.map(|(place, map)| (self.resolve(place), map)).collect();
        let unwind = self.unwind.iter().map(|&(place, change)| (self.resolve(place), change)).collect();
        self.len = 0;
        self.unwind.clear();
        self.positions.clear();
        self.labels.clear();
        self.gaps.clear();
        self.references.clear();
        MachineCode { bytes, code_len, relocations, positions, stack_maps, unwind }
    }

    /// Literals come in the order of their labels. Each is aligned and padded as a whole vector, since the
    /// bitwise instructions read one.
    fn append_data(&mut self, bytes: &mut Vec<u8>) {
        let mut literals: Vec<(Label, u64)> =
            self.literals.drain().map(|(bits, label)| (label, bits)).collect();
        literals.sort_unstable();
        let mut start =
            |this: &mut Self, label: Label, alignment: usize, data: &mut dyn Iterator<Item = u8>| {
                bytes.resize(bytes.len().next_multiple_of(alignment), 0);
                this.labels[label] = Place { offset: bytes.len() as u32, gaps: 0 };
                bytes.extend(data);
            };
        for (label, bits) in literals {
            start(self, label, ALIGNMENT as usize, &mut u128::from(bits).to_le_bytes().into_iter());
        }
        for (label, targets) in std::mem::take(&mut self.tables) {
            start(self, label, 4, &mut std::iter::empty());
            let table = self.labels[label].offset;
            let distances: Vec<u8> = targets
                .iter()
                .flat_map(|&target| self.resolve(self.labels[target]).wrapping_sub(table).to_le_bytes())
                .collect();
            start(self, label, 4, &mut distances.into_iter());
        }
    }
}

#[inline]
fn set_address(instruction: &mut Instruction, Address { base, index, displacement, scale }: Address) {
    let part = |reg: Reg| reg.physical().map_or(Register::None, |reg| register(reg, 8));
    instruction.set_memory_base(part(base));
    instruction.set_memory_index(part(index));
    instruction.set_memory_index_scale(scale.into());
    instruction.set_memory_displacement64(i64::from(displacement) as u64);
    // 1 asks for the shortest that will do.
    instruction.set_memory_displ_size(if base == Reg::NONE { 8 } else { u32::from(displacement != 0) });
}
