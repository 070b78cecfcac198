//! An ELF file whose every part has its address already.

use object::write::elf::{FileHeader, ProgramHeader, SectionHeader, Sym, Writer};
use object::{Endianness, elf, write};

use super::annex::Annex;
use crate::codegen::Isa;

#[derive(Default)]
pub(super) struct ElfFile<'a> {
    pub entry: u64,
    pub segments: Vec<ProgramHeader>,
    /// In the order of their offsets.
    pub sections: Vec<ElfSection<'a>>,
    pub symbols: Vec<ElfSymbol<'a>>,
}

pub(super) struct ElfSection<'a> {
    pub name: &'a str,
    pub flags: elf::SectionFlags,
    pub offset: u64,
    pub address: u64,
    pub size: usize,
    /// None if the file does not hold them.
    pub bytes: Option<&'a [u8]>,
    pub align: u64,
}

pub(super) struct ElfSymbol<'a> {
    pub name: &'a str,
    /// An index into the file's `sections`.
    pub section: usize,
    pub address: u64,
    pub size: usize,
    pub kind: elf::SymbolType,
    pub is_local: bool,
}

impl<'a> ElfSection<'a> {
    pub fn of_annex(annex @ &Annex { name, offset, address, .. }: &'a Annex) -> ElfSection<'a> {
        let flags = if annex.is_loaded { elf::SHF_ALLOC } else { Default::default() };
        let (size, bytes) = (annex.bytes.len(), Some(&annex.bytes[..]));
        ElfSection { name, flags, offset, address, size, bytes, align: annex.alignment() }
    }
}

impl ElfFile<'_> {
    /// The headers must fit before the first section.
    pub fn write(mut self, isa: &Isa) -> write::Result<Vec<u8>> {
        let (mut file, mut headers) = (Vec::new(), Vec::new());
        let mut writer = Writer::new_single_phase(Endianness::Little, true, &mut file);
        writer.write_file_header(&FileHeader {
            os_abi: elf::ELFOSABI_NONE,
            abi_version: 0,
            e_type: elf::ET_EXEC,
            e_machine: isa.files.elf_machine,
            e_entry: self.entry,
            e_flags: Default::default(),
        })?;
        writer.write_program_headers_placeholder(self.segments.len() as u32);
        let mut section_headers = Vec::new();
        for section in &self.sections {
            if let Some(bytes) = section.bytes {
                writer.pad_until(section.offset);
                writer.write(bytes);
            }
            let name = writer.add_section_name(section.name.as_bytes());
            section_headers.push(SectionHeader {
                sh_name: writer.section_name_offset(Some(name)),
                sh_type: if section.bytes.is_some() { elf::SHT_PROGBITS } else { elf::SHT_NOBITS },
                sh_flags: section.flags,
                sh_addr: section.address,
                sh_offset: section.offset,
                sh_size: section.size as u64,
                sh_addralign: section.align,
                ..SectionHeader::default()
            });
        }

        // Local symbols come first, after the null one. Sections are numbered after a null one too.
        self.symbols.sort_by_key(|symbol| !symbol.is_local);
        writer.write_null_symbol();
        for symbol in &self.symbols {
            let name = writer.add_string(symbol.name.as_bytes());
            let binding = if symbol.is_local { elf::STB_LOCAL } else { elf::STB_GLOBAL };
            writer.write_symbol(&Sym {
                section: Some(symbol.section as u32 + 1),
                st_name: writer.string_offset(Some(name)),
                st_info: elf::SymbolInfo::new(binding, symbol.kind),
                st_other: Default::default(),
                st_shndx: elf::SHN_UNDEF,
                st_value: symbol.address,
                st_size: symbol.size as u64,
            });
        }
        writer.write_strtab()?;
        writer.write_shstrtab()?;
        writer.write_null_section_header();
        for header in &section_headers {
            writer.write_section_header(header);
        }
        writer.write_strtab_section_header();
        writer.write_symtab_section_header(self.symbols.partition_point(|it| it.is_local) as u32 + 1);
        writer.write_shstrtab_section_header();
        writer.write_headers_to(&mut headers, &self.segments)?;
        file[..headers.len()].copy_from_slice(&headers);
        Ok(file)
    }
}
