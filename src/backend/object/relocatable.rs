//! A unit as an ELF or COFF object file.

use object::write::{self, Object, Relocation, StandardSection, Symbol, SymbolSection};
use object::{
    BinaryFormat, Endianness, RelocationEncoding, RelocationFlags, RelocationKind, SectionKind, SymbolFlags,
    SymbolKind, SymbolScope,
};

use super::unit::{Content, ItemId, Layout, Scope, Section, Unit};
use super::{Format, annex};
use crate::backend::target::ISA;
use crate::base::IdVec;
use crate::codegen::Field;

pub(super) fn write(unit: &Unit, format: Format) -> write::Result<Vec<u8>> {
    let binary = match format {
        Format::Elf => BinaryFormat::Elf,
        Format::Coff => BinaryFormat::Coff,
    };
    let mut object = Object::new(binary, ISA.architecture().0, Endianness::Little);
    let Layout { sections, places } = unit.layout();
    let ids = Section::ALL.map(|section| {
        let id = object.section_id(match section {
            Section::Constants => StandardSection::ReadOnlyDataWithRel,
            Section::Text => StandardSection::Text,
            Section::Data => StandardSection::Data,
        });
        let (bytes, align) = &sections[section as usize];
        object.set_section_data(id, &bytes[..], (*align).into());
        id
    });
    if format == Format::Elf {
        // Without this, linkers make the stack executable.
        object.add_section(Vec::new(), b".note.GNU-stack".to_vec(), SectionKind::Other);
    }

    let symbols = unit.items.iter().zip(places.iter()).map(|(item, place)| {
        object.add_symbol(Symbol {
            name: item.name.clone().into(),
            value: place.map_or(0, |(_, start)| start as u64),
            size: item.content.bytes().len() as u64,
            kind: if let Content::Code(_) = item.content { SymbolKind::Text } else { SymbolKind::Data },
            scope: match item.scope {
                Scope::Local => SymbolScope::Compilation,
                Scope::Hidden => SymbolScope::Linkage,
                Scope::Global | Scope::Weak => SymbolScope::Dynamic,
            },
            weak: item.scope == Scope::Weak,
            section: place
                .map_or(SymbolSection::Undefined, |(it, _)| SymbolSection::Section(ids[it as usize])),
            flags: SymbolFlags::None,
        })
    });
    let symbols: IdVec<ItemId, _> = symbols.collect();

    for (item, place) in unit.items.iter().zip(places.iter()) {
        let Some((section, start)) = *place else { continue };
        for link in &item.links {
            // Only calls and functions may go by way of the procedure linkage table.
            let (kind, size) = match (link.field, &unit.items[link.target].content) {
                (Field::Branch, _) | (Field::Distance, Content::Code(_)) => (RelocationKind::PltRelative, 32),
                (Field::Distance, _) => (RelocationKind::Relative, 32),
                (Field::Address, _) => (RelocationKind::Absolute, 64),
            };
            let relocation = Relocation {
                offset: (start + link.offset) as u64,
                symbol: symbols[link.target],
                addend: link.addend,
                flags: RelocationFlags::Generic { kind, encoding: RelocationEncoding::Generic, size },
            };
            object.add_relocation(ids[section as usize], relocation)?;
        }
    }
    annex::add_to_object(&mut object, annex::describe(unit, &places, Some(format)))?;
    object.write()
}
