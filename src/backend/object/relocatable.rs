//! A unit as an ELF or COFF object file.

use object::write::{self, Object, Relocation, StandardSection, Symbol, SymbolSection};
use object::{
    BinaryFormat, Endianness, RelocationEncoding, RelocationFlags, RelocationKind, SectionKind, SymbolFlags,
    SymbolKind, SymbolScope, elf,
};

use super::layout::{Layout, Place};
use super::unit::{Content, Item, ItemId, Scope, Section, Unit};
use super::{Format, annex};
use crate::base::IdVec;
use crate::codegen::Fixup;

pub(super) fn write(unit: &Unit, format: Format) -> write::Result<Vec<u8>> {
    let binary = match format {
        Format::Elf => BinaryFormat::Elf,
        Format::Coff => BinaryFormat::Coff,
    };
    let mut object = Object::new(binary, unit.processor.isa().files.architecture, Endianness::Little);
    let layout = Layout::of(unit);
    let ids = Section::ALL.map(|section| {
        let packed = &layout.sections[section as usize];
        let standard = match section {
            Section::Constants => StandardSection::ReadOnlyDataWithRel,
            Section::Text => StandardSection::Text,
            Section::Data => StandardSection::Data,
            Section::Zeros | Section::ThreadData if packed.size == 0 => return None,
            Section::Zeros => StandardSection::UninitializedData,
            Section::ThreadData => StandardSection::Tls,
        };
        let id = object.section_id(standard);
        if section == Section::Zeros {
            object.append_section_bss(id, packed.size as u64, packed.align.into());
        } else {
            object.set_section_data(id, &packed.bytes[..], packed.align.into());
        }
        Some(id)
    });
    let id = |section: Section| ids[section as usize].expect("an item lies in it");
    if format == Format::Elf {
        // Without this, linkers make the stack executable.
        object.add_section(Vec::new(), b".note.GNU-stack".to_vec(), SectionKind::Other);
    }

    let mut symbols = IdVec::<ItemId, _>::default();
    for (item, place) in unit.items.iter().zip(layout.places.iter()) {
        let section = place.map_or(SymbolSection::Undefined, |it| SymbolSection::Section(id(it.section)));
        symbols.push(object.add_symbol(symbol(item, section, place.map_or(0, |it| it.offset))));
    }
    for (name, offset) in layout.mapping_symbols() {
        let mark = Item::new(name.to_owned(), Scope::Local, Content::Undefined);
        let mark = symbol(&mark, SymbolSection::Section(id(Section::Text)), offset as usize);
        object.add_symbol(Symbol { kind: SymbolKind::Label, ..mark });
    }

    for (item, place) in unit.items.iter().zip(layout.places.iter()) {
        let Some(Place { section, offset }) = *place else { continue };
        for link in &item.links {
            let relocation = Relocation {
                offset: (offset + link.offset) as u64,
                symbol: symbols[link.target],
                addend: link.addend,
                flags: relocation_type(link.field, &unit.items[link.target]),
            };
            object.add_relocation(id(section), relocation)?;
        }
    }
    annex::add_to_object(&mut object, layout.annexes(Some(format)))?;
    object.write()
}

fn symbol(item: &Item, section: SymbolSection, offset: usize) -> Symbol {
    Symbol {
        name: item.name.clone().into(),
        value: offset as u64,
        size: item.content.size() as u64,
        kind: match item.content {
            _ if item.is_per_thread => SymbolKind::Tls,
            Content::Code(_) => SymbolKind::Text,
            _ => SymbolKind::Data,
        },
        scope: match item.scope {
            Scope::Local => SymbolScope::Compilation,
            Scope::Hidden => SymbolScope::Linkage,
            Scope::Global | Scope::Weak => SymbolScope::Dynamic,
        },
        weak: item.scope == Scope::Weak,
        section,
        flags: SymbolFlags::None,
    }
}

fn relocation_type(field: Fixup, target: &Item) -> RelocationFlags {
    let generic = |kind, size| RelocationFlags::Generic { kind, encoding: RelocationEncoding::Generic, size };
    let r_type = match (field, &target.content) {
        // Of a thread global, the linker supplies an offset: on Windows in a word of ours, and else in one of its own.
        (Fixup::Address, _) if target.is_per_thread => return generic(RelocationKind::SectionOffset, 32),
        (Fixup::Distance, _) if target.is_per_thread => elf::R_X86_64_GOTTPOFF,
        (Fixup::Page, _) if target.is_per_thread => elf::R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21,
        (Fixup::InPage(_), _) if target.is_per_thread => elf::R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC,
        // Only calls and functions may go by way of the procedure linkage table.
        (Fixup::Branch, _) | (Fixup::Distance, Content::Code(_)) => {
            return generic(RelocationKind::PltRelative, 32);
        }
        (Fixup::Distance, _) => return generic(RelocationKind::Relative, 32),
        (Fixup::Address, _) => return generic(RelocationKind::Absolute, 64),
        (Fixup::Call26, _) => elf::R_AARCH64_CALL26,
        (Fixup::Jump26, _) => elf::R_AARCH64_JUMP26,
        (Fixup::Page, _) => elf::R_AARCH64_ADR_PREL_PG_HI21,
        (Fixup::SumInPage, _) => elf::R_AARCH64_ADD_ABS_LO12_NC,
        (Fixup::InPage(1), _) => elf::R_AARCH64_LDST8_ABS_LO12_NC,
        (Fixup::InPage(2), _) => elf::R_AARCH64_LDST16_ABS_LO12_NC,
        (Fixup::InPage(4), _) => elf::R_AARCH64_LDST32_ABS_LO12_NC,
        (Fixup::InPage(8), _) => elf::R_AARCH64_LDST64_ABS_LO12_NC,
        (Fixup::InPage(_), _) => elf::R_AARCH64_LDST128_ABS_LO12_NC,
    };
    RelocationFlags::Elf { r_type }
}
