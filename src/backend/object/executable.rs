//! A unit as a static ELF executable: a segment for each section, each on pages of its own.

use object::write::elf::ProgramHeader;
use object::{elf, write};

use super::annex::{self, Annex, TEXT};
use super::elf_file::{ElfFile, ElfSection, ElfSymbol};
use super::layout::{Layout, Place};
use super::unit::{Content, ItemId, Scope, Section, Unit};

/// Where the file's first byte lies in memory.
const BASE: u64 = 0x40_0000;

/// The first two annexes: the index of the unwind data, and the data.
const UNWIND_INDEX: usize = 0;
const UNWIND_DATA: usize = 1;

/// With one thread, there is no `Section::ThreadData`.
const SECTIONS: [(Section, &str, elf::ProgramFlags, elf::SectionFlags); 4] = [
    (Section::Constants, ".rodata", elf::PF_R, elf::SHF_ALLOC),
    (Section::Text, TEXT, elf::PF_R.with(elf::PF_X), elf::SHF_ALLOC.with(elf::SHF_EXECINSTR)),
    (Section::Data, ".data", elf::PF_R.with(elf::PF_W), elf::SHF_ALLOC.with(elf::SHF_WRITE)),
    (Section::Zeros, ".bss", elf::PF_R.with(elf::PF_W), elf::SHF_ALLOC.with(elf::SHF_WRITE)),
];

/// The unit has an entry and nothing undefined, and every distance in it fits 32 bits.
pub(super) fn write(unit: &Unit) -> write::Result<Vec<u8>> {
    let mut executable = Executable::arrange(unit);
    executable.fill_links();
    let file = ElfFile {
        entry: unit.entry.map_or(0, |entry| executable.address(entry)),
        segments: executable.segments(),
        sections: executable.sections(),
        symbols: executable.symbols(),
    };
    file.write(unit.processor.isa())
}

/// A unit whose every part has an address.
struct Executable<'a> {
    unit: &'a Unit,
    layout: Layout<'a>,
    /// The distance of each section from `BASE`. That is also its offset in the file, if the file holds it.
    offsets: [u64; Section::ALL.len()],
    annexes: Vec<Annex>,
    page: u64,
}

impl<'a> Executable<'a> {
    fn arrange(unit: &'a Unit) -> Executable<'a> {
        let (layout, page) = (Layout::of(unit), u64::from(unit.processor.isa().target.largest_page));
        // The headers have the first page.
        let mut end = page;
        let mut offsets = layout.sections.each_ref().map(|section| {
            let start = end.next_multiple_of(page.max(section.align.into()));
            end = start + section.bytes.len() as u64;
            start
        });
        let mut annexes = layout.annexes(None);
        annex::place(&mut annexes, end.next_multiple_of(page), BASE, BASE + offsets[Section::Text as usize]);
        // What the file does not hold comes after all else that is loaded.
        offsets[Section::Zeros as usize] = annexes[UNWIND_DATA].end().next_multiple_of(page);
        Executable { unit, layout, offsets, annexes, page }
    }

    fn place(&self, item: ItemId) -> Place {
        self.layout.places[item].expect("an executable has no undefined symbol")
    }

    fn address(&self, item: ItemId) -> u64 {
        let Place { section, offset } = self.place(item);
        BASE + self.offsets[section as usize] + offset as u64
    }

    fn fill_links(&mut self) {
        for (id, item) in self.unit.items.entries() {
            let (Place { section, offset }, address) = (self.place(id), self.address(id));
            for link in &item.links {
                let target = self.address(link.target).wrapping_add_signed(link.addend);
                let field = &mut self.layout.sections[section as usize].bytes[offset + link.offset..];
                link.field.fill(field, address + link.offset as u64, target);
            }
        }
    }

    fn segments(&self) -> Vec<ProgramHeader> {
        let segment = |p_type, p_flags, p_offset, size| ProgramHeader {
            p_type,
            p_flags,
            p_offset,
            p_vaddr: BASE + p_offset,
            p_paddr: BASE + p_offset,
            p_filesz: size,
            p_memsz: size,
            p_align: self.page,
        };
        // perf finds the unwind data from the lowest mapping, which it takes for the start of the file.
        let mut segments = vec![segment(elf::PT_LOAD, elf::PF_R, 0, self.page)];
        for (section, _, access, _) in SECTIONS {
            let size = self.layout.sections[section as usize].size as u64;
            let loaded = segment(elf::PT_LOAD, access, self.offsets[section as usize], size);
            match section {
                _ if size == 0 => {}
                Section::Zeros => segments.push(ProgramHeader { p_offset: 0, p_filesz: 0, ..loaded }),
                _ => segments.push(loaded),
            }
        }
        let (index, data) = (&self.annexes[UNWIND_INDEX], &self.annexes[UNWIND_DATA]);
        segments.push(segment(elf::PT_LOAD, elf::PF_R, index.offset, data.end() - index.offset));
        segments.sort_by_key(|segment| segment.p_vaddr);
        segments.push(segment(elf::PT_GNU_EH_FRAME, elf::PF_R, index.offset, index.bytes.len() as u64));
        let stack = segment(elf::PT_GNU_STACK, elf::PF_R | elf::PF_W, 0, 0);
        segments.push(ProgramHeader { p_vaddr: 0, p_paddr: 0, ..stack });
        segments
    }

    fn sections(&self) -> Vec<ElfSection<'_>> {
        let own = SECTIONS.map(|(section, name, _, flags)| {
            let (packed, start) = (&self.layout.sections[section as usize], self.offsets[section as usize]);
            let (offset, bytes) =
                if section == Section::Zeros { (0, None) } else { (start, Some(&packed.bytes[..])) };
            let (address, align) = (BASE + start, packed.align.into());
            ElfSection { name, flags, offset, address, size: packed.size, bytes, align }
        });
        own.into_iter().chain(self.annexes.iter().map(ElfSection::of_annex)).collect()
    }

    /// They serve debuggers and profilers.
    fn symbols(&self) -> Vec<ElfSymbol<'a>> {
        let marks = self.layout.mapping_symbols().into_iter().map(|(name, offset)| ElfSymbol {
            name,
            section: Section::Text as usize,
            address: BASE + self.offsets[Section::Text as usize] + offset,
            size: 0,
            kind: elf::STT_NOTYPE,
            is_local: true,
        });
        let items = self.unit.items.entries().map(|(id, item)| ElfSymbol {
            name: &item.name,
            section: self.place(id).section as usize,
            address: self.address(id),
            size: item.content.size(),
            kind: if let Content::Code(_) = item.content { elf::STT_FUNC } else { elf::STT_OBJECT },
            is_local: item.scope == Scope::Local,
        });
        marks.chain(items).collect()
    }
}
