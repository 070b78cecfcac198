//! Machine code as text, by iced-x86's decoder.

use iced_x86::{Decoder, DecoderOptions, Formatter, Instruction, IntelFormatter, OpKind};

use crate::base::without_fork;
use crate::codegen::MachineCode;
use crate::codegen::listing::{Line, compose};
use crate::mir::Symbol;

/// The instruction's jump target, or the address that it takes relative to itself.
fn referent(instruction: &Instruction) -> Option<u64> {
    match instruction.op0_kind() {
        OpKind::NearBranch64 => Some(instruction.near_branch_target()),
        _ => instruction.is_ip_rel_memory_operand().then(|| instruction.ip_rel_memory_address()),
    }
}

pub(super) fn disassemble(code: &MachineCode, name_of: &dyn Fn(Symbol) -> String) -> String {
    // The decoder and the formatter fill statics as they need them.
    compose(code, &without_fork(|| lines(&code.bytes[..code.code_len])), "dd", name_of)
}

fn lines(bytes: &[u8]) -> Vec<Line> {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_space_after_operand_separator(true);
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_signed_immediate_operands(true);
    options.set_branch_leading_zeros(false);
    options.set_small_hex_numbers_in_decimal(true);
    options.set_rip_relative_addresses(false);
    let line = |instruction: Instruction| {
        let mut text = String::new();
        formatter.format(&instruction, &mut text);
        let referent = referent(&instruction).map(|offset| (offset, formatter.format_u64(offset).to_owned()));
        Line { offsets: instruction.ip32()..instruction.next_ip32(), text, referent }
    };
    Decoder::new(64, bytes, DecoderOptions::NONE).into_iter().map(line).collect()
}
