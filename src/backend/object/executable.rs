//! A unit as a static ELF executable: a segment for each section, each on pages of its own.

use object::write::elf::{FileHeader, ProgramHeader, SectionHeader, Sym, Writer};
use object::{Endianness, elf, write};

use super::annex;
use super::unit::{Content, ItemId, Layout, Scope, Section, Unit};

/// Where the file's first byte lies in memory.
const BASE: u64 = 0x40_0000;

impl Section {
    fn in_elf(self) -> (&'static [u8], elf::ProgramFlags, elf::SectionFlags) {
        match self {
            Section::Constants => (b".rodata", elf::PF_R, elf::SHF_ALLOC),
            Section::Text => (b".text", elf::PF_R | elf::PF_X, elf::SHF_ALLOC | elf::SHF_EXECINSTR),
            Section::Data => (b".data", elf::PF_R | elf::PF_W, elf::SHF_ALLOC | elf::SHF_WRITE),
        }
    }
}

/// The unit has an entry and nothing undefined, and every distance in it fits 32 bits.
pub(super) fn write(unit: &Unit) -> write::Result<Vec<u8>> {
    let Layout { mut sections, places } = unit.layout();
    let (isa, page) = (unit.processor.isa(), u64::from(unit.processor.isa().target().largest_page));
    // The headers have the first page.
    let mut end = page;
    let offsets = sections.each_ref().map(|(bytes, align)| {
        let start = end.next_multiple_of(page.max((*align).into()));
        end = start + bytes.len() as u64;
        start
    });
    let place = |item: ItemId| places[item].expect("an executable has no undefined symbol");
    let address = |item| BASE + offsets[place(item).0 as usize] + place(item).1 as u64;
    for (id, item) in unit.items.entries() {
        for link in &item.links {
            let field = &mut sections[place(id).0 as usize].0[place(id).1 + link.offset..];
            let target = address(link.target).wrapping_add_signed(link.addend);
            link.field.fill(field, address(id) + link.offset as u64, target);
        }
    }

    let (mut annexes, text) = (annex::describe(unit, &places, None), BASE + offsets[Section::Text as usize]);
    let annex_places = annex::place(&mut annexes, end.next_multiple_of(page), BASE, text);

    let segment = |p_type, p_flags, p_offset, size| {
        let p_vaddr = if p_type == elf::PT_GNU_STACK { 0 } else { BASE + p_offset };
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
    let extents = Section::ALL.map(|it| (it, offsets[it as usize], &sections[it as usize]));
    let loaded = extents.iter().filter(|(.., (bytes, _))| !bytes.is_empty());
    let loads = loaded
        .map(|(it, offset, (bytes, _))| segment(elf::PT_LOAD, it.in_elf().1, *offset, bytes.len() as u64));
    // The first two annexes are the index of the unwind data, and the data.
    let through = |last: usize| annex_places[last].0 + annexes[last].bytes.len() as u64 - annex_places[0].0;
    let unwind = [(elf::PT_LOAD, 1), (elf::PT_GNU_EH_FRAME, 0)]
        .map(|(kind, last)| segment(kind, elf::PF_R, annex_places[0].0, through(last)));
    let stack = segment(elf::PT_GNU_STACK, elf::PF_R | elf::PF_W, 0, 0);
    // perf finds the unwind data from the lowest mapping, which it takes for the start of the file.
    let start = segment(elf::PT_LOAD, elf::PF_R, 0, page);
    let segments: Vec<_> = [start].into_iter().chain(loads).chain(unwind).chain([stack]).collect();

    let (mut file, mut headers) = (Vec::new(), Vec::new());
    let mut writer = Writer::new_single_phase(Endianness::Little, true, &mut file);
    writer.write_file_header(&FileHeader {
        os_abi: elf::ELFOSABI_NONE,
        abi_version: 0,
        e_type: elf::ET_EXEC,
        e_machine: isa.architecture().1,
        e_entry: unit.entry.map_or(0, address),
        e_flags: Default::default(),
    })?;
    writer.write_program_headers_placeholder(segments.len() as u32);
    let own = extents.map(|(section, offset, (bytes, align))| {
        let (name, _, flags) = section.in_elf();
        (name, flags, (offset, BASE + offset), bytes, u64::from(*align))
    });
    let annexed = annexes.iter().zip(annex_places).map(|(it, place)| {
        let flags = if it.is_loaded { elf::SHF_ALLOC } else { Default::default() };
        (it.name.as_bytes(), flags, place, &it.bytes, it.alignment())
    });
    let section_headers =
        own.into_iter().chain(annexed).map(|(name, sh_flags, (offset, sh_addr), bytes, sh_addralign)| {
            writer.pad_until(offset);
            writer.write(bytes);
            let name = writer.add_section_name(name);
            SectionHeader {
                sh_name: writer.section_name_offset(Some(name)),
                sh_type: elf::SHT_PROGBITS,
                sh_flags,
                sh_addr,
                sh_offset: offset,
                sh_size: bytes.len() as u64,
                sh_addralign,
                ..SectionHeader::default()
            }
        });
    let section_headers = Vec::from_iter(section_headers);

    // Symbols serve debuggers and profilers. Local ones come first.
    writer.write_null_symbol();
    let marks = unit.marks(&places);
    for &(name, offset) in &marks {
        let name = writer.add_string(name.as_bytes());
        writer.write_symbol(&Sym {
            section: Some(Section::Text as u32 + 1),
            st_name: writer.string_offset(Some(name)),
            st_info: elf::SymbolInfo::new(elf::STB_LOCAL, elf::STT_NOTYPE),
            st_other: Default::default(),
            st_shndx: elf::SHN_UNDEF,
            st_value: text + offset,
            st_size: 0,
        });
    }
    let (locals, globals): (Vec<_>, Vec<_>) =
        unit.items.entries().partition(|(_, it)| it.scope == Scope::Local);
    for &(id, item) in locals.iter().chain(&globals) {
        let name = writer.add_string(item.name.as_bytes());
        let binding = if item.scope == Scope::Local { elf::STB_LOCAL } else { elf::STB_GLOBAL };
        let kind = if let Content::Code(_) = item.content { elf::STT_FUNC } else { elf::STT_OBJECT };
        writer.write_symbol(&Sym {
            section: Some(place(id).0 as u32 + 1),
            st_name: writer.string_offset(Some(name)),
            st_info: elf::SymbolInfo::new(binding, kind),
            st_other: Default::default(),
            st_shndx: elf::SHN_UNDEF,
            st_value: address(id),
            st_size: item.content.bytes().len() as u64,
        });
    }
    writer.write_strtab()?;
    writer.write_shstrtab()?;
    writer.write_null_section_header();
    section_headers.iter().for_each(|header| _ = writer.write_section_header(header));
    writer.write_strtab_section_header();
    writer.write_symtab_section_header((marks.len() + locals.len()) as u32 + 1);
    writer.write_shstrtab_section_header();
    writer.write_headers_to(&mut headers, &segments)?;
    file[..headers.len()].copy_from_slice(&headers);
    Ok(file)
}
