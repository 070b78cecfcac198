//! One instruction: the first form of its row that takes its operands, as iced-x86 encodes it.

use iced_x86::{Instruction, OpKind, Register};

use super::{Assembler, Label, Place, Reference, Referent};
use crate::codegen;
use crate::codegen::emit::Assemble;
use crate::mir::{Address, Operand, PReg, Reg, Row};
use crate::x86_64::{ENCODINGS, Field, Form, Prefix, reg};

impl Assembler {
    /// A prefix that iced-x86 has no reason to give the next instruction.
    pub fn emit_byte(&mut self, byte: u8) {
        let prefix = Instruction::with_declare_byte_1(byte);
        self.len += self.encoder.encode(&prefix, 0).expect("a byte can be encoded") as u32;
    }

    /// With a `literal`, an `Operand::Literal` stands for that label.
    pub(super) fn encode(&mut self, row: Row, operands: &[Operand], literal: Option<Label>) {
        let fits =
            |form: &&Form| form.fields.iter().all(|field| field.takes(&operands[usize::from(field.operand)]));
        let encoding = &ENCODINGS[usize::from(row.0)];
        let form = encoding.forms.iter().find(fits).expect("the operands fit their row");
        let (mut instruction, mut referent) = (Instruction::default(), None);
        let condition = if let Some(Operand::Cond(cond)) = operands.last() { cond.0 } else { 0 };
        instruction.set_code(form.codes[usize::from(condition)]);
        if let Some(prefix) = encoding.prefix {
            instruction.set_has_lock_prefix(prefix == Prefix::Lock);
            instruction.set_has_rep_prefix(prefix == Prefix::Rep);
            instruction.set_segment_prefix(match prefix {
                Prefix::Fs => Register::FS,
                Prefix::Gs => Register::GS,
                Prefix::Lock | Prefix::Rep => Register::None,
            });
        }
        for (place, &kind) in (0..).zip(form.implied) {
            instruction.set_op_kind(place, kind);
        }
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
                    referent = Some(Referent::Symbol(symbol, codegen::Fixup::Branch));
                    OpKind::NearBranch64
                }
                other => {
                    referent = Some(match other {
                        Operand::Symbol(symbol) => Referent::Symbol(symbol, codegen::Fixup::Distance),
                        Operand::Literal(bits) => {
                            Referent::Label(literal.unwrap_or_else(|| self.ledger.literal(bits.into())))
                        }
                        Operand::Pooled(id) => Referent::Label(self.ledger.literal(self.ledger.pool[id])),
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

fn register(reg: PReg, bytes: u8) -> Register {
    let (first, number) = match bytes {
        // The byte registers are numbered around ah, ch, dh and bh.
        1 => (if reg.0 < 4 { Register::AL } else { Register::AH }, reg.0),
        2 => (Register::AX, reg.0),
        4 => (Register::EAX, reg.0),
        8 => (Register::RAX, reg.0),
        16 => (Register::XMM0, reg.0 - reg::XMM0.0),
        _ => (Register::YMM0, reg.0 - reg::XMM0.0),
    };
    first + u32::from(number)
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
