//! A function's disassembly, with labels and names in place of addresses.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::ops::Range;

use super::MachineCode;
use crate::mir::Symbol;

/// One instruction, as a decoder shows it.
pub(crate) struct Line {
    pub offsets: Range<u32>,
    pub text: String,
    /// The offset that it jumps to or takes relative to itself, and how the text spells that.
    pub referent: Option<(u64, String)>,
}

/// `words` is the directive for data of 32 bits.
pub(crate) fn compose(
    code: &MachineCode,
    lines: &[Line],
    words: &str,
    name_of: &dyn Fn(Symbol) -> String,
) -> String {
    let symbol_of = |line: &Line| {
        let next = code.relocations.partition_point(|relocation| relocation.offset < line.offsets.start);
        code.relocations
            .get(next)
            .filter(|relocation| relocation.offset < line.offsets.end)
            .map(|found| found.symbol)
    };
    let within = lines.iter().filter(|line| symbol_of(line).is_none());
    let targets =
        Vec::from_iter(BTreeSet::from_iter(within.filter_map(|line| Some(line.referent.as_ref()?.0))));
    let label = |offset: u64| targets.binary_search(&offset).ok().map(|index| format!(".L{index}"));

    let mut text = String::new();
    for line in lines {
        if let Some(label) = label(line.offsets.start.into()) {
            _ = writeln!(text, "{label}:");
        }
        _ = match (&line.referent, symbol_of(line).map(name_of)) {
            (Some((offset, spelled)), name) => {
                let name = name.or_else(|| label(*offset)).unwrap_or_default();
                writeln!(text, "  {}", line.text.replacen(spelled, &name, 1))
            }
            (None, Some(name)) => writeln!(text, "  {}  // plus the low bits of {name}", line.text),
            (None, None) => writeln!(text, "  {}", line.text),
        };
    }
    let data = targets.iter().map(|&start| start as usize).filter(|&start| start >= code.code_len);
    for (start, end) in data.clone().zip(data.skip(1).chain([code.bytes.len()])) {
        let (chunks, _) = code.bytes[start..end].as_chunks();
        let values = Vec::from_iter(chunks.iter().map(|&word| format!("{:#x}", u32::from_le_bytes(word))));
        let name = label(start as u64).unwrap_or_default();
        _ = writeln!(text, "{name}:\n  {words} {}", values.join(", "));
    }
    text
}
