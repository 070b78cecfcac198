//! DWARF for debuggers: the source line of each instruction, and a unit that lists the functions.

use gimli::write::{
    Address, AttributeValue, DwarfUnit, EndianVec, LineProgram, LineString, RelocateWriter, Relocation,
    RelocationTarget, Sections,
};
use gimli::{Encoding, Format, LittleEndian};
use object::RelocationKind;

use super::annex::{Annex, Fixup, Placed, TEXT};
use super::unit::{POINTER, Scope};
use crate::diag::{Source, printable};

const ENCODING: Encoding = Encoding { format: Format::Dwarf32, version: 4, address_size: POINTER as u8 };

#[derive(Clone)]
struct Section(EndianVec<LittleEndian>, Vec<Fixup>);

impl RelocateWriter for Section {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.0
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.0
    }

    fn relocate(&mut self, Relocation { offset, size, target, addend, .. }: Relocation) {
        let (kind, section) = match target {
            RelocationTarget::Symbol(_) => (RelocationKind::Absolute, TEXT),
            RelocationTarget::Section(section) => (RelocationKind::SectionOffset, section.name()),
        };
        self.1.push(Fixup { offset, kind, size, section, addend });
    }
}

fn in_code(offset: usize) -> Address {
    Address::Symbol { symbol: 0, addend: offset as i64 }
}

/// No folder is recorded, so that the file does not depend on where it was built.
pub(super) fn sections(functions: &[Placed], source: &Source) -> Vec<Annex> {
    let name = printable(if source.name().is_empty() { "<text>" } else { source.name() });
    let (no_folder, file_name) = (LineString::String(Vec::new()), LineString::String(name.as_bytes().into()));
    let mut program =
        LineProgram::new(ENCODING, Default::default(), no_folder, None, file_name.clone(), None);
    program.add_file(file_name, program.default_directory(), None);
    let breaks = source.text().match_indices('\n').map(|(offset, _)| offset as u32 + 1);
    let line_starts = Vec::from_iter([0].into_iter().chain(breaks));

    let mut dwarf = DwarfUnit::new(ENCODING);
    let mut describe = |function: Option<&Placed>, name: &str, start: usize, len: usize| {
        let root = dwarf.unit.root();
        let id = function.map_or(root, |_| dwarf.unit.add(root, gimli::DW_TAG_subprogram));
        let entry = dwarf.unit.get_mut(id);
        entry.set(gimli::DW_AT_name, AttributeValue::String(name.into()));
        entry.set(gimli::DW_AT_low_pc, AttributeValue::Address(in_code(start)));
        entry.set(gimli::DW_AT_high_pc, AttributeValue::Udata(len as u64));
        if function.is_some_and(|it| it.item.scope != Scope::Local) {
            entry.set(gimli::DW_AT_external, AttributeValue::FlagPresent);
        }
    };
    describe(None, &name, 0, functions.last().map_or(0, |it| it.start + it.code.code_len));
    for function in functions.iter().filter(|it| it.code.positions.iter().any(|it| it.1.offset().is_some())) {
        describe(Some(function), &function.item.name, function.start, function.code.code_len);
        add_rows(&mut program, function, &line_starts);
    }
    if program.is_empty() {
        return Vec::new();
    }
    dwarf.unit.line_program = program;

    let (mut sections, mut annexes) =
        (Sections::new(Section(EndianVec::new(LittleEndian), Vec::new())), Vec::new());
    let written = dwarf.write(&mut sections).and_then(|()| {
        sections.for_each_mut(|id, Section(bytes, fixups)| {
            let (bytes, fixups) = (bytes.take(), std::mem::take(fixups));
            annexes.extend((!bytes.is_empty()).then(|| Annex {
                name: id.name(),
                is_loaded: false,
                bytes,
                fixups,
            }));
            Ok(())
        })
    });
    written.expect("the names hold no NUL, and the limit on code keeps the sections small");
    annexes
}

/// Code without a position counts to the line before it, or at the start to the first line. Columns count bytes.
fn add_rows(program: &mut LineProgram, &Placed { code, start, .. }: &Placed, line_starts: &[u32]) {
    let known = code.positions.iter().filter_map(|&(offset, pos)| Some((offset, pos.offset()?)));
    let mut known = known.filter(|it| (it.0 as usize) < code.code_len).peekable();
    let mut last_line = None;
    program.begin_sequence(Some(in_code(start)));
    while let Some((offset, pos)) = known.next() {
        // A position with no code is left out. The function's own stays: debuggers take the row after it for the body.
        if last_line.is_some() && known.peek().is_some_and(|next| next.0 == offset) {
            continue;
        }
        let (line, row) = (line_starts.partition_point(|&start| start <= pos), program.row());
        row.address_offset = last_line.map_or(0, |_| offset.into());
        (row.line, row.column) = (line as u64, u64::from(pos - line_starts[line - 1]) + 1);
        row.is_statement = last_line.replace(line) != Some(line);
        program.generate_row();
    }
    program.end_sequence(code.code_len as u64);
}
