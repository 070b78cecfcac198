//! Sections that describe the code, for unwinders and debuggers, and how each writer takes them in.

use object::write::{self, Object, Relocation, StandardSection};
use object::{RelocationEncoding, RelocationFlags, RelocationKind, SectionKind};

pub(super) const TEXT: &str = ".text";

pub(super) struct Annex {
    pub name: &'static str,
    /// Whether the running program needs it. Those that it does come first.
    pub is_loaded: bool,
    pub bytes: Vec<u8>,
    pub references: Vec<Reference>,
    /// Its offset in the file and its address, once [`place`] has settled them.
    pub offset: u64,
    pub address: u64,
}

/// A field that refers to the place `addend` bytes into the code, or into an annex.
#[derive(Clone)]
pub(super) struct Reference {
    pub offset: usize,
    pub kind: RelocationKind,
    /// In bytes.
    pub size: u8,
    pub section: &'static str,
    pub addend: i64,
}

impl Annex {
    pub fn loaded(name: &'static str, bytes: Vec<u8>) -> Annex {
        Annex { is_loaded: true, ..Annex::for_debuggers(name, bytes, Vec::new()) }
    }

    pub fn for_debuggers(name: &'static str, bytes: Vec<u8>, references: Vec<Reference>) -> Annex {
        Annex { name, is_loaded: false, bytes, references, offset: 0, address: 0 }
    }

    /// The offset in the file at which it ends.
    pub fn end(&self) -> u64 {
        self.offset + self.bytes.len() as u64
    }

    /// Has the 32 bits at `offset` refer to a place.
    pub fn refer(&mut self, offset: usize, kind: RelocationKind, section: &'static str, addend: usize) {
        self.references.push(Reference { offset, kind, size: 4, section, addend: addend as i64 });
    }

    /// Appends such a field.
    pub fn append(&mut self, kind: RelocationKind, section: &'static str, addend: usize) {
        self.refer(self.bytes.len(), kind, section, addend);
        self.bytes.extend([0; 4]);
    }

    /// Linkers join the sections of one name, and readers expect no padding between the parts.
    pub fn alignment(&self) -> u64 {
        if self.is_loaded { 4 } else { 1 }
    }
}

pub(super) fn add_to_object(object: &mut Object, mut annexes: Vec<Annex>) -> write::Result<()> {
    let mut sections = vec![(TEXT, object.section_id(StandardSection::Text))];
    for annex in &mut annexes {
        let kind = if annex.is_loaded { SectionKind::ReadOnlyData } else { SectionKind::Debug };
        let section = object.add_section(Vec::new(), annex.name.into(), kind);
        object.set_section_data(section, std::mem::take(&mut annex.bytes), annex.alignment());
        sections.push((annex.name, section));
    }
    for annex in &annexes {
        for &Reference { offset, kind, size, section, addend } in &annex.references {
            // In ELF, a section that is not loaded has the address 0, and no relocation of its own kind.
            let is_absolute =
                kind == RelocationKind::SectionOffset && object.format() == object::BinaryFormat::Elf;
            let kind = if is_absolute { RelocationKind::Absolute } else { kind };
            let flags =
                RelocationFlags::Generic { kind, encoding: RelocationEncoding::Generic, size: size * 8 };
            let symbol = object.section_symbol(named(&sections, section));
            let relocation = Relocation { offset: offset as u64, symbol, addend, flags };
            object.add_relocation(named(&sections, annex.name), relocation)?;
        }
    }
    Ok(())
}

/// Places the annexes of an executable from the file offset `end` onward, and fills in their fields. The file is
/// loaded at `base`, with its code at the address `text`.
pub(super) fn place(annexes: &mut [Annex], mut end: u64, base: u64, text: u64) {
    let mut addresses = vec![(TEXT, text)];
    for annex in &mut *annexes {
        annex.offset = end.next_multiple_of(annex.alignment());
        annex.address = if annex.is_loaded { base + annex.offset } else { 0 };
        end = annex.end();
        addresses.push((annex.name, annex.address));
    }
    for annex in annexes {
        for &Reference { offset, kind, size, section, addend } in &annex.references {
            let origin = if kind == RelocationKind::Relative { annex.address + offset as u64 } else { 0 };
            let value = named(&addresses, section).wrapping_add_signed(addend).wrapping_sub(origin);
            annex.bytes[offset..][..size.into()].copy_from_slice(&value.to_le_bytes()[..size.into()]);
        }
    }
}

fn named<T: Copy>(sections: &[(&str, T)], name: &str) -> T {
    sections.iter().find(|it| it.0 == name).expect("a field refers to a section of the file").1
}
