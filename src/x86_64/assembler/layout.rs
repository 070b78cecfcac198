//! The end of assembly: sizing and filling the gaps, appending the data, and resolving references.
//!
//! Every jump starts long and padding at its most, so a jump that fits in a short form stays fitting as others shrink.

use iced_x86::{Code, Encoder, Instruction, MemoryOperand, OpKind, Register};

use super::{Assembler, Filler, Gap, Reference, Referent, SHORT_JUMP};
use crate::base::Lazy;
use crate::codegen::emit::Assemble;
use crate::codegen::{MachineCode, Relocation};
use crate::x86_64::{ENCODINGS, ISA, row};

/// Each pass shortens the jumps that the one before brought within reach.
const SHRINKING_PASSES: usize = 2;

/// The one-instruction no-ops, by length.
static NOPS: Lazy<Vec<Vec<u8>>> = Lazy::new(|| {
    // The operand's size, whether the address has an index, and the bytes of its displacement.
    let long_forms = [
        (Code::Nop_rm32, false, 0),
        (Code::Nop_rm32, false, 1),
        (Code::Nop_rm32, true, 1),
        (Code::Nop_rm16, true, 1),
        (Code::Nop_rm32, false, 8),
        (Code::Nop_rm32, true, 8),
        (Code::Nop_rm16, true, 8),
    ];
    let with_memory = long_forms.into_iter().flat_map(|(code, is_indexed, size)| {
        let index = if is_indexed { Register::RAX } else { Register::None };
        Instruction::with1(code, MemoryOperand::new(Register::RAX, index, 1, 0, size, false, Register::None))
    });
    let encode = |nop: Instruction| {
        let mut encoder = Encoder::new(u64::BITS);
        encoder.encode(&nop, 0).map(|_| encoder.take_buffer()).expect("a no-op can be encoded")
    };
    [Code::Nopd, Code::Nopw].map(Instruction::with).into_iter().chain(with_memory).map(encode).collect()
});

fn pad(bytes: &mut Vec<u8>, mut left: usize) {
    while left > 0 {
        let nop = &NOPS[left.min(NOPS.len()) - 1];
        bytes.extend(nop);
        left -= nop.len();
    }
}

impl Assembler {
    /// Recomputes `shifts`. With `exact`, padding takes its true size.
    fn lay_out(&mut self, exact: bool) {
        self.ledger.shifts.clear();
        let mut shift = 0;
        for gap in &mut self.gaps {
            self.ledger.shifts.push(shift);
            if let (true, Filler::Align(most)) = (exact, gap.filler) {
                let needed = ((gap.offset + shift).wrapping_neg() % MachineCode::ALIGNMENT) as u8;
                gap.size = if needed <= most { needed } else { 0 };
            }
            shift += u32::from(gap.size);
        }
        self.ledger.shifts.push(shift);
    }

    fn shrink_jumps(&mut self) {
        for _ in 0..SHRINKING_PASSES {
            self.lay_out(false);
            for index in 0..self.gaps.len() {
                let Gap { offset, size, filler: Filler::Jump(_, target) } = self.gaps[index] else {
                    continue;
                };
                let start = i64::from(offset + self.ledger.shifts[index]);
                let target = i64::from(self.ledger.offset_of(target));
                let end = start + i64::from(if target > start { size } else { SHORT_JUMP });
                if i8::try_from(target - end).is_ok() {
                    self.gaps[index].size = SHORT_JUMP;
                }
            }
        }
        self.lay_out(true);
    }

    /// The instructions, with every gap filled.
    fn fill_gaps(&mut self, code_len: usize) -> Vec<u8> {
        let mut fixed = self.encoder.take_buffer();
        let mut bytes = Vec::with_capacity(code_len);
        let mut copied = 0;
        for &Gap { offset, size, filler } in &self.gaps {
            bytes.extend_from_slice(&fixed[copied..offset as usize]);
            copied = offset as usize;
            let Filler::Jump(condition, target) = filler else {
                pad(&mut bytes, size.into());
                continue;
            };
            let forms = ENCODINGS[usize::from(condition.map_or(row::JMP, |_| row::JCC).0)].forms;
            let mut jump = Instruction::default();
            jump.set_code(
                forms[usize::from(size != SHORT_JUMP)].codes[condition.map_or(0, |cond| cond.0.into())],
            );
            jump.set_op0_kind(OpKind::NearBranch64);
            jump.set_near_branch64(self.ledger.offset_of(target).into());
            let start = bytes.len() as u64;
            self.encoder.set_buffer(bytes);
            self.encoder.encode(&jump, start).expect("the jump was found to reach");
            bytes = self.encoder.take_buffer();
        }
        bytes.extend_from_slice(&fixed[copied..]);
        fixed.clear();
        self.encoder.set_buffer(fixed);
        bytes
    }

    pub(super) fn settle(&mut self) -> MachineCode {
        self.shrink_jumps();
        let code_len = self.ledger.resolve(self.here()) as usize;
        let mut bytes = self.fill_gaps(code_len);
        self.ledger.append_data(&mut bytes);

        let mut relocations = Vec::new();
        for &Reference { field, origin, referent } in &self.references {
            let (offset, origin) = (self.ledger.resolve(field), self.ledger.resolve(origin));
            let distance = match referent {
                Referent::Label(label) => self.ledger.offset_of(label).wrapping_sub(origin),
                Referent::Symbol(symbol, field) => {
                    relocations.push(Relocation {
                        offset,
                        field,
                        symbol,
                        addend: offset.wrapping_sub(origin) as i32,
                    });
                    0
                }
            };
            bytes[offset as usize..][..4].copy_from_slice(&distance.to_le_bytes());
        }
        self.len = 0;
        self.gaps.clear();
        self.references.clear();
        self.ledger.close(&ISA, bytes, code_len, relocations)
    }
}
