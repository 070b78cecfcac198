//! Where each item of a unit lies within its section, and the descriptions of the code that follow from that.

use super::annex::Annex;
use super::unit::{Content, Item, ItemId, Scope, Section, Unit};
use super::{Format, lines, unwind};
use crate::backend::linking::Placed;
use crate::base::IdVec;
use crate::codegen::landings;

/// The defined items, packed into their sections in order.
pub(super) struct Layout<'a> {
    unit: &'a Unit,
    pub sections: [Packed; Section::ALL.len()],
    /// `None` for an undefined item.
    pub places: IdVec<ItemId, Option<Place>>,
}

#[derive(Clone, Copy)]
pub(super) struct Place {
    pub section: Section,
    pub offset: usize,
}

/// The contents of a section.
#[derive(Default)]
pub(super) struct Packed {
    /// Empty for `Section::Zeros`.
    pub bytes: Vec<u8>,
    pub size: usize,
    pub align: u32,
}

impl Packed {
    /// Sets room aside, and gives its offset.
    fn reserve(&mut self, size: usize, align: u32) -> usize {
        let start = self.size.next_multiple_of(align as usize);
        // Even empty data has an address of its own.
        (self.size, self.align) = (start + size.max(1), self.align.max(align));
        start
    }

    fn append(&mut self, bytes: &[u8], align: u32, padding: u8) -> usize {
        let start = self.reserve(bytes.len(), align);
        self.bytes.resize(self.size, padding);
        self.bytes[start..][..bytes.len()].copy_from_slice(bytes);
        start
    }
}

impl<'a> Layout<'a> {
    pub fn of(unit: &'a Unit) -> Layout<'a> {
        let mut sections = Section::ALL.map(|_| Packed { align: 1, ..Packed::default() });
        let padding = unit.processor.isa().target.padding;
        let place = |item: &Item| {
            let align = item.content.align();
            let (section, offset) = match item.content {
                Content::Undefined | Content::Landings => return None,
                Content::Zeros { size, .. } => {
                    (Section::Zeros, sections[Section::Zeros as usize].reserve(size, align))
                }
                Content::Code(ref code) => {
                    (Section::Text, sections[Section::Text as usize].append(&code.bytes, align, padding))
                }
                Content::Data { ref bytes, section, .. } => {
                    (section, sections[section as usize].append(bytes, align, 0))
                }
            };
            Some(Place { section, offset })
        };
        let places = unit.items.iter().map(place).collect();
        let mut layout = Layout { unit, sections, places };
        if let Some(item) = layout.landings() {
            let align = unit.items[item].content.align();
            let start = layout.sections[Section::Text as usize].size.next_multiple_of(align as usize);
            let table =
                landings::table(layout.functions().map(|it| (it.code, it.start as u32)), start as u32);
            let offset = layout.sections[Section::Text as usize].append(&table, align, padding);
            layout.places[item] = Some(Place { section: Section::Text, offset });
        }
        layout
    }

    fn landings(&self) -> Option<ItemId> {
        self.unit.items.ids().find(|&item| matches!(self.unit.items[item].content, Content::Landings))
    }

    /// Each piece of code, in the order of the text.
    fn functions(&self) -> impl Iterator<Item = Placed<'a>> {
        self.unit.items.entries().filter_map(|(id, item)| {
            let Content::Code(code) = &item.content else { return None };
            let is_external = item.scope != Scope::Local;
            Some(Placed {
                name: item.name.as_str().into(),
                is_external,
                code,
                start: self.places[id]?.offset,
            })
        })
    }

    /// The symbols that tell a disassembler where the text changes between instructions and data, with their offsets.
    pub fn mapping_symbols(&self) -> Vec<(&'static str, u64)> {
        let Some([code_mark, data_mark]) = self.unit.processor.isa().files.mapping_symbols else {
            return Vec::new();
        };
        let mut marks = Vec::new();
        for Placed { code, start, .. } in self.functions() {
            marks.push((code_mark, start as u64));
            if code.code_len < code.bytes.len() {
                marks.push((data_mark, (start + code.code_len) as u64));
            }
        }
        if let Some(table) = self.landings().and_then(|item| self.places[item]) {
            marks.push((data_mark, table.offset as u64));
        }
        marks.dedup_by_key(|&mut (name, _)| name);
        marks
    }

    /// The unwind data and the source lines, for an object of that format or else for an executable.
    pub fn annexes(&self, format: Option<Format>) -> Vec<Annex> {
        let (isa, functions) = (self.unit.processor.isa(), Vec::from_iter(self.functions()));
        let mut annexes = match format {
            _ if functions.is_empty() => return Vec::new(),
            None => unwind::indexed_dwarf(isa, &functions),
            Some(Format::Elf) => vec![unwind::dwarf(isa, &functions)],
            Some(Format::Coff) => unwind::win64(isa, &functions),
        };
        annexes.extend(lines::sections(&functions, &self.unit.source_map));
        annexes
    }
}
