//! Machine code as text, by yaxpeax-arm's decoder.

use super::assembler::INSTRUCTION_BYTES;
use crate::codegen::MachineCode;
use crate::codegen::listing::{Line, compose};
use crate::mir::Symbol;

pub(super) fn disassemble(code: &MachineCode, name_of: &dyn Fn(Symbol) -> String) -> String {
    let words = code.bytes[..code.code_len].as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes));
    let lines = (0..).step_by(INSTRUCTION_BYTES as usize).zip(words).map(|(offset, word)| line(offset, word));
    compose(code, &Vec::from_iter(lines), ".word", name_of)
}

#[cfg(feature = "aarch64-listing")]
pub(super) fn line(offset: u32, word: u32) -> Line {
    use yaxpeax_arch::{Decoder, U8Reader};
    use yaxpeax_arm::armv8::a64::{InstDecoder, Operand};

    let Ok(instruction) = InstDecoder::default().decode(&mut U8Reader::new(&word.to_le_bytes())) else {
        return as_number(offset, word);
    };
    let referent = instruction.operands.iter().find_map(|operand| match *operand {
        Operand::PCOffset(distance) => {
            Some((u64::from(offset).wrapping_add_signed(distance), operand.to_string()))
        }
        _ => None,
    });
    Line { text: instruction.to_string(), referent, ..as_number(offset, word) }
}

#[cfg(not(feature = "aarch64-listing"))]
use as_number as line;

fn as_number(offset: u32, word: u32) -> Line {
    Line { offsets: offset..offset + INSTRUCTION_BYTES, text: format!(".inst {word:#010x}"), referent: None }
}
