//! Machine code as text, by iced-x86's decoder, with labels in place of addresses.

use std::collections::BTreeSet;
use std::fmt::Write;

use iced_x86::{Decoder, DecoderOptions, Formatter, Instruction, IntelFormatter, OpKind};

use crate::base::without_fork;
use crate::codegen::MachineCode;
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
    without_fork(|| listing(code, name_of))
}

fn listing(code: &MachineCode, name_of: &dyn Fn(Symbol) -> String) -> String {
    let instructions: Vec<Instruction> =
        Decoder::new(64, &code.bytes[..code.code_len], DecoderOptions::NONE).into_iter().collect();
    let symbol_of = |instruction: &Instruction| {
        let next =
            code.relocations.partition_point(|relocation| u64::from(relocation.offset) < instruction.ip());
        code.relocations
            .get(next)
            .filter(|relocation| u64::from(relocation.offset) < instruction.next_ip())
            .map(|found| found.symbol)
    };
    let targets: BTreeSet<u64> =
        instructions.iter().filter(|it| symbol_of(it).is_none()).filter_map(referent).collect();
    let targets = Vec::from_iter(targets);
    let label = |address: u64| targets.binary_search(&address).ok().map(|index| format!(".L{index}"));

    let (mut formatter, mut text) = (IntelFormatter::new(), String::new());
    let options = formatter.options_mut();
    options.set_space_after_operand_separator(true);
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_signed_immediate_operands(true);
    options.set_branch_leading_zeros(false);
    options.set_small_hex_numbers_in_decimal(true);
    options.set_rip_relative_addresses(false);
    for instruction in &instructions {
        if let Some(label) = label(instruction.ip()) {
            _ = writeln!(text, "{label}:");
        }
        let mut line = String::new();
        formatter.format(instruction, &mut line);
        if let Some(address) = referent(instruction) {
            let name = symbol_of(instruction).map(name_of).or_else(|| label(address)).unwrap_or_default();
            line = line.replacen(formatter.format_u64(address), &name, 1);
        }
        _ = writeln!(text, "  {line}");
    }
    let data = targets.iter().map(|&start| start as usize).filter(|&start| start >= code.code_len);
    for (start, end) in data.clone().zip(data.skip(1).chain([code.bytes.len()])) {
        let words = code.bytes[start..end]
            .as_chunks()
            .0
            .iter()
            .map(|&word| format!("{:#x}", u32::from_le_bytes(word)));
        _ = writeln!(
            text,
            "{}:\n  dd {}",
            label(start as u64).unwrap_or_default(),
            words.collect::<Vec<_>>().join(", ")
        );
    }
    text
}
