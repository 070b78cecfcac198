//! A unit as a static ELF executable: a segment for each section, each on pages of its own.

use object::write::elf::ProgramHeader;
use object::{elf, write};

use super::annex::{self, TEXT};
use super::describe;
use super::elf_file::{ElfFile, ElfSection, ElfSymbol};
use super::unit::{Content, ItemId, Layout, Scope, Section, Unit};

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
    let Layout { mut sections, places } = unit.layout();
    let (isa, page) = (unit.processor.isa(), u64::from(unit.processor.isa().target().largest_page));
    // The headers have the first page.
    let mut end = page;
    let mut offsets = sections.each_ref().map(|section| {
        let start = end.next_multiple_of(page.max(section.align.into()));
        end = start + section.bytes.len() as u64;
        start
    });
    let (mut annexes, text) =
        (describe::annexes(unit, &places, None), BASE + offsets[Section::Text as usize]);
    let annex_places = annex::place(&mut annexes, end.next_multiple_of(page), BASE, text);
    let end_of_annex = |index: usize| annex_places[index].0 + annexes[index].bytes.len() as u64;
    // What the file does not hold comes after all else that is loaded.
    offsets[Section::Zeros as usize] = end_of_annex(UNWIND_DATA).next_multiple_of(page);

    let place = |item: ItemId| places[item].expect("an executable has no undefined symbol");
    let address = |item| BASE + offsets[place(item).0 as usize] + place(item).1 as u64;
    for (id, item) in unit.items.entries() {
        for link in &item.links {
            let field = &mut sections[place(id).0 as usize].bytes[place(id).1 + link.offset..];
            let target = address(link.target).wrapping_add_signed(link.addend);
            link.field.fill(field, address(id) + link.offset as u64, target);
        }
    }

    let segment = |p_type, p_flags, p_offset, size| {
        let p_vaddr = BASE + p_offset;
        ProgramHeader {
            p_type,
            p_flags,
            p_offset,
            p_vaddr,
            p_paddr: p_vaddr,
            p_filesz: size,
            p_memsz: size,
            p_align: page,
        }
    };
    let mut file = ElfFile { entry: unit.entry.map_or(0, address), ..ElfFile::default() };
    // perf finds the unwind data from the lowest mapping, which it takes for the start of the file.
    file.segments.push(segment(elf::PT_LOAD, elf::PF_R, 0, page));
    for (section, name, access, flags) in SECTIONS {
        let (packed, start) = (&sections[section as usize], offsets[section as usize]);
        let bytes = (section != Section::Zeros).then_some(&packed.bytes[..]);
        let (offset, address, size) = (bytes.map_or(0, |_| start), BASE + start, packed.size);
        file.sections.push(ElfSection {
            name,
            flags,
            offset,
            address,
            size,
            bytes,
            align: packed.align.into(),
        });
        if size > 0 {
            let held = segment(elf::PT_LOAD, access, start, packed.bytes.len() as u64);
            file.segments.push(ProgramHeader { p_offset: offset, p_memsz: size as u64, ..held });
        }
    }
    let unwind_start = annex_places[UNWIND_INDEX].0;
    let unwind = |kind, last| segment(kind, elf::PF_R, unwind_start, end_of_annex(last) - unwind_start);
    file.segments.push(unwind(elf::PT_LOAD, UNWIND_DATA));
    file.segments.sort_by_key(|segment| segment.p_vaddr);
    let stack = segment(elf::PT_GNU_STACK, elf::PF_R | elf::PF_W, 0, 0);
    file.segments.extend([
        unwind(elf::PT_GNU_EH_FRAME, UNWIND_INDEX),
        ProgramHeader { p_vaddr: 0, p_paddr: 0, ..stack },
    ]);
    file.sections
        .extend(annexes.iter().zip(&annex_places).map(|(it, &place)| ElfSection::of_annex(it, place)));

    // Symbols serve debuggers and profilers.
    file.symbols.extend(unit.marks(&places).into_iter().map(|(name, offset)| ElfSymbol {
        name,
        section: Section::Text as usize,
        address: text + offset,
        size: 0,
        kind: elf::STT_NOTYPE,
        is_local: true,
    }));
    file.symbols.extend(unit.items.entries().map(|(id, item)| ElfSymbol {
        name: &item.name,
        section: place(id).0 as usize,
        address: address(id),
        size: item.content.size(),
        kind: if let Content::Code(_) = item.content { elf::STT_FUNC } else { elf::STT_OBJECT },
        is_local: item.scope == Scope::Local,
    }));
    file.write(isa)
}
