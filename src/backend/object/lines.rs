//! DWARF for debuggers: the source line of each instruction, and a unit that lists the functions.

use gimli::write::{
    Address, AttributeValue, DwarfUnit, EndianVec, LineProgram, LineString, RelocateWriter, Relocation,
    RelocationTarget, Sections,
};
use gimli::{Encoding, Format, LittleEndian};
use object::RelocationKind;

use super::annex::{Annex, Reference, TEXT};
use super::source_map::{Place, SourceMap};
use super::unit::POINTER;
use crate::backend::linking::Placed;
use crate::diag::printable;

const ENCODING: Encoding = Encoding { format: Format::Dwarf32, version: 4, address_size: POINTER as u8 };

/// A section as gimli writes it.
#[derive(Clone)]
struct Section {
    bytes: EndianVec<LittleEndian>,
    references: Vec<Reference>,
}

impl RelocateWriter for Section {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, Relocation { offset, size, target, addend, .. }: Relocation) {
        let (kind, section) = match target {
            RelocationTarget::Symbol(_) => (RelocationKind::Absolute, TEXT),
            RelocationTarget::Section(section) => (RelocationKind::SectionOffset, section.name()),
        };
        self.references.push(Reference { offset, kind, size, section, addend });
    }
}

fn in_code(offset: usize) -> Address {
    Address::Symbol { symbol: 0, addend: offset as i64 }
}

/// No folder is recorded, so that the file does not depend on where it was built.
pub(super) fn sections(functions: &[Placed], map: &SourceMap) -> Vec<Annex> {
    let rows = Vec::from_iter(functions.iter().map(|function| rows(function, map)));
    let Some((_, first)) = rows.iter().flatten().next() else { return Vec::new() };
    let name = path(first);
    let (no_folder, file_name) = (LineString::String(Vec::new()), LineString::String(name.as_bytes().into()));
    let mut program = LineProgram::new(ENCODING, Default::default(), no_folder, None, file_name, None);

    let mut dwarf = DwarfUnit::new(ENCODING);
    let mut describe = |function: Option<&Placed>, name: &str, start: usize, len: usize| {
        let root = dwarf.unit.root();
        let id = function.map_or(root, |_| dwarf.unit.add(root, gimli::DW_TAG_subprogram));
        let entry = dwarf.unit.get_mut(id);
        entry.set(gimli::DW_AT_name, AttributeValue::String(name.into()));
        entry.set(gimli::DW_AT_low_pc, AttributeValue::Address(in_code(start)));
        entry.set(gimli::DW_AT_high_pc, AttributeValue::Udata(len as u64));
        if function.is_some_and(|it| it.is_external) {
            entry.set(gimli::DW_AT_external, AttributeValue::FlagPresent);
        }
    };
    describe(None, &name, 0, functions.last().map_or(0, |it| it.start + it.code.code_len));
    for (function, rows) in functions.iter().zip(&rows).filter(|it| !it.1.is_empty()) {
        describe(Some(function), &function.name, function.start, function.code.code_len);
        add_rows(&mut program, function, rows);
    }
    dwarf.unit.line_program = program;

    let mut sections = Sections::new(Section { bytes: EndianVec::new(LittleEndian), references: Vec::new() });
    let mut annexes = Vec::new();
    let written = dwarf.write(&mut sections).and_then(|()| {
        sections.for_each_mut(|id, Section { bytes, references }| {
            if !bytes.slice().is_empty() {
                annexes.push(Annex::for_debuggers(id.name(), bytes.take(), std::mem::take(references)));
            }
            Ok(())
        })
    });
    written.expect("the names hold no NUL, and the limit on code keeps the sections small");
    annexes
}

fn path<'a>(place: &Place<'a>) -> std::borrow::Cow<'a, str> {
    printable(if place.file.is_empty() { "<text>" } else { place.file })
}

/// The places of a function's code, by their offsets. The first is for the prologue. A function with a `loc` has no others, so
/// that a debugger stays in that language.
fn rows<'a>(Placed { code, .. }: &Placed, map: &'a SourceMap) -> Vec<(u32, Place<'a>)> {
    let positions = || code.positions.iter().filter(|it| (it.0 as usize) < code.code_len);
    let located = Vec::from_iter(positions().filter_map(|&(offset, pos)| Some((offset, map.located(pos)?))));
    match located.first() {
        Some(&(_, first)) => [(0, first)].into_iter().chain(located).collect(),
        None => positions().filter_map(|&(offset, pos)| Some((offset, map.in_text(pos)?))).collect(),
    }
}

/// Code without a place counts to the line before it, or at the start to the first line.
fn add_rows(program: &mut LineProgram, &Placed { code, start, .. }: &Placed, rows: &[(u32, Place)]) {
    // Debuggers take the second row for the start of the body, even if it has the line of the first.
    let mut last_line = None;
    program.begin_sequence(Some(in_code(start)));
    for (index, (offset, place)) in rows.iter().enumerate() {
        let is_prologue = index == 0;
        if !is_prologue && rows.get(index + 1).is_some_and(|next| next.0 == *offset) {
            continue;
        }
        let file = program.add_file(
            LineString::String(path(place).as_bytes().into()),
            program.default_directory(),
            None,
        );
        let row = program.row();
        row.address_offset = if is_prologue { 0 } else { (*offset).into() };
        (row.file, row.line, row.column) = (file, place.line.into(), place.column.into());
        row.is_statement = is_prologue || last_line.replace((file, place.line)) != Some((file, place.line));
        program.generate_row();
    }
    program.end_sequence(code.code_len as u64);
}
