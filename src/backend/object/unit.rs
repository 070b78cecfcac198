//! What every writer starts from: named pieces of code and data, the links between them, and their places.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use crate::backend::Processor;
use crate::backend::returns_twice::check_returns_once;
use crate::base::{IdVec, ids};
use crate::codegen::{Fixup, MachineCode, Relocation};
use crate::diag::{Code, Diagnostic, Pos, Source, describe_char, printable};

ids! {
    pub(super) struct ItemId;
}

/// The longest name of a symbol, in bytes.
const LONGEST_NAME: usize = 4096;

/// The size of an address.
pub(super) const POINTER: usize = 8;

#[derive(Default)]
pub(super) struct Unit {
    pub processor: Processor,
    pub items: IdVec<ItemId, Item>,
    /// Where an executable starts.
    pub entry: Option<ItemId>,
    /// The text that the positions in its code refer to.
    pub source: Option<Source>,
    shared: FxHashMap<String, ItemId>,
}

pub(super) struct Item {
    pub name: String,
    pub scope: Scope,
    pub content: Content,
    pub links: Vec<Link>,
}

/// Who sees a symbol.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    Local,
    /// The objects that are linked into the same file, but no shared library.
    Hidden,
    Global,
    /// As `Global`, but another object's definition wins.
    Weak,
}

pub(super) enum Content {
    Undefined,
    /// Its relocations have become the item's links.
    Code(MachineCode),
    Data {
        bytes: Vec<u8>,
        align: u32,
        section: Section,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Section {
    /// Read-only once its addresses are filled in.
    Constants,
    Text,
    Data,
}

/// A field of an item that depends on where `target + addend` lies.
#[derive(Clone, Copy)]
pub(super) struct Link {
    pub offset: usize,
    pub field: Fixup,
    pub target: ItemId,
    pub addend: i64,
}

/// The defined items, packed into their sections in order.
pub(super) struct Layout {
    /// The bytes and the alignment of each of `Section::ALL`.
    pub sections: [(Vec<u8>, u32); 3],
    pub places: IdVec<ItemId, Option<(Section, usize)>>,
}

impl Section {
    pub const ALL: [Section; 3] = [Section::Constants, Section::Text, Section::Data];
}

impl Link {
    pub fn of(Relocation { offset, field, addend, .. }: Relocation, target: ItemId) -> Link {
        Link { offset: offset as usize, field, target, addend: addend.into() }
    }
}

impl Content {
    /// Writable bytes, aligned as AIR and MIR promise.
    pub fn data(bytes: &[u8]) -> Content {
        Content::Data { bytes: bytes.to_vec(), align: 16, section: Section::Data }
    }

    pub fn constant(bytes: Vec<u8>) -> Content {
        Content::Data { bytes, align: POINTER as u32, section: Section::Constants }
    }

    pub fn bytes(&self) -> &[u8] {
        match self {
            Content::Undefined => &[],
            Content::Code(MachineCode { bytes, .. }) | Content::Data { bytes, .. } => bytes,
        }
    }
}

impl Unit {
    pub fn new(processor: Processor) -> Unit {
        Unit { processor, ..Unit::default() }
    }

    /// Adds an item. A local name only labels it, and is escaped; any other must be usable as it is.
    /// Undefined items of one name are the same item.
    pub fn add(
        &mut self,
        name: &str,
        scope: Scope,
        content: Content,
        pos: Pos,
    ) -> Result<ItemId, Diagnostic> {
        if scope == Scope::Local {
            return Ok(self.add_local(name, content));
        }
        check_name(name).map_err(|error| error.at(pos))?;
        match self.shared.entry(name.to_owned()) {
            Entry::Vacant(entry) => Ok(*entry.insert(self.items.add(Item {
                name: name.to_owned(),
                scope,
                content,
                links: Vec::new(),
            }))),
            Entry::Occupied(entry) => {
                let message = match (&self.items[*entry.get()].content, content) {
                    (Content::Undefined, Content::Undefined) => return Ok(*entry.get()),
                    (Content::Undefined, _) | (_, Content::Undefined) => {
                        format!("the program both defines the symbol `{name}` and needs it from C")
                    }
                    _ => format!("the program would define the symbol `{name}` twice"),
                };
                Err(Diagnostic::new(Code::DuplicateName, message)
                    .at(pos)
                    .hint("rename the export".to_owned()))
            }
        }
    }

    /// The item for a symbol of C.
    pub fn import(&mut self, name: &str, pos: Pos) -> Result<ItemId, Diagnostic> {
        check_returns_once(name, pos)?;
        self.add(name, Scope::Global, Content::Undefined, pos)
    }

    pub fn has_imports(&self) -> bool {
        self.items.iter().any(|item| matches!(item.content, Content::Undefined))
    }

    pub fn add_local(&mut self, name: &str, content: Content) -> ItemId {
        let name = printable(&name[..name.floor_char_boundary(LONGEST_NAME)]);
        let name = if name.is_empty() { format!("unnamed.{}", self.items.len()) } else { name.into_owned() };
        self.items.add(Item { name, scope: Scope::Local, content, links: Vec::new() })
    }

    /// Has the eight bytes at `offset` of `item` hold the address `addend` bytes into `target`.
    pub fn point(&mut self, item: ItemId, offset: usize, target: ItemId, addend: usize) {
        self.items[item].links.push(Link { offset, field: Fixup::Address, target, addend: addend as i64 });
    }

    pub fn layout(&self) -> Layout {
        let mut sections = Section::ALL.map(|_| (Vec::new(), 1));
        let place = |item: &Item| {
            let (section, align, padding) = match item.content {
                Content::Undefined => return None,
                Content::Code(ref code) => (Section::Text, MachineCode::ALIGNMENT, code.isa.target().padding),
                Content::Data { section, align, .. } => (section, align, 0),
            };
            let (bytes, most) = &mut sections[section as usize];
            let start = bytes.len().next_multiple_of(align as usize);
            bytes.resize(start, padding);
            bytes.extend(item.content.bytes());
            // Even empty data has an address of its own.
            bytes.resize(bytes.len().max(start + 1), padding);
            *most = align.max(*most);
            Some((section, start))
        };
        let places = self.items.iter().map(place).collect();
        Layout { sections, places }
    }

    /// Each mapping symbol, with its offset in the text.
    pub fn marks(&self, places: &IdVec<ItemId, Option<(Section, usize)>>) -> Vec<(&'static str, u64)> {
        let Some([code_mark, data_mark]) = self.processor.isa().mapping_symbols() else { return Vec::new() };
        let mut marks = Vec::new();
        for (item, place) in self.items.iter().zip(places.iter()) {
            if let (Content::Code(code), &Some((_, start))) = (&item.content, place) {
                marks.push((code_mark, start as u64));
                marks.extend(
                    (code.code_len < code.bytes.len()).then_some((data_mark, (start + code.code_len) as u64)),
                );
            }
        }
        marks.dedup_by_key(|mark| mark.0);
        marks
    }
}

/// Linkers show names as they are, and read what follows an `@` as a version.
pub(super) fn check_name(name: &str) -> Result<(), Diagnostic> {
    let is_refused = |&c: &char| c == '@' || printable(c.encode_utf8(&mut [0; 4])).len() != c.len_utf8();
    let message = if name.is_empty() {
        "the name of a symbol cannot be empty".to_owned()
    } else if name.len() > LONGEST_NAME {
        format!("the name of a symbol has {} bytes, past the limit of {LONGEST_NAME}", name.len())
    } else if let Some(c) = name.chars().find(is_refused) {
        format!("`{name}` cannot be the name of a symbol: it holds the {}", describe_char(c).0)
    } else {
        return Ok(());
    };
    Err(Diagnostic::new(Code::SymbolName, message))
}
