//! The sections by which an unwinder finds each function's caller.

use object::RelocationKind::{ImageOffset, Relative};

use super::annex::{Annex, TEXT};
use crate::backend::linking::Placed;
use crate::codegen::Isa;
use crate::codegen::unwind::dwarf::{CODE_FIELD, DISTANCE, FrameTable};

pub(super) const FRAMES: &str = ".eh_frame";

pub(super) fn dwarf(isa: &Isa, functions: &[Placed]) -> Annex {
    let mut table = FrameTable::new(isa.target);
    let entries = Vec::from_iter(functions.iter().map(|it| (table.add(it.code), it.start)));
    let mut annex = Annex::loaded(FRAMES, table.bytes);
    for (entry, start) in entries {
        annex.refer(entry + CODE_FIELD, Relative, TEXT, start);
    }
    annex
}

/// With what a linker would add: an index in the order of the code, which comes first, and an end mark.
pub(super) fn indexed_dwarf(isa: &Isa, functions: &[Placed]) -> Vec<Annex> {
    /// `DW_EH_PE_udata4`, and `DW_EH_PE_datarel | DW_EH_PE_sdata4`.
    const NUMBER: u8 = 0x03;
    const FROM_INDEX: u8 = 0x3b;
    const VERSION: u8 = 1;
    let mut frames = dwarf(isa, functions);
    frames.bytes.extend([0; 4]);
    let mut index = Annex::loaded(".eh_frame_hdr", vec![VERSION, DISTANCE, NUMBER, FROM_INDEX]);
    index.append(Relative, FRAMES, 0);
    index.bytes.extend((functions.len() as u32).to_le_bytes());
    for (function, field) in functions.iter().zip(&frames.references) {
        for (section, place) in [(TEXT, function.start), (FRAMES, field.offset - CODE_FIELD)] {
            // It counts from the index's start, and so must make up for the field's own offset.
            index.append(Relative, section, place + index.bytes.len());
        }
    }
    vec![index, frames]
}

pub(super) fn win64(isa: &Isa, functions: &[Placed]) -> Vec<Annex> {
    let record_of = isa.files.windows_unwind_info.expect("the target was checked to have COFF");
    let [mut ranges, mut records] = [".pdata", ".xdata"].map(|name| Annex::loaded(name, Vec::new()));
    for &Placed { code, start, .. } in functions {
        ranges.append(ImageOffset, TEXT, start);
        ranges.append(ImageOffset, TEXT, start + code.code_len);
        ranges.append(ImageOffset, records.name, records.bytes.len());
        records.bytes.extend(record_of(code));
    }
    vec![ranges, records]
}
