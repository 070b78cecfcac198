//! What every writer starts from: named pieces of code and data, and the links between them.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::source_map::SourceMap;
use crate::backend::Processor;
use crate::backend::linking::check_returns_once;
use crate::base::{IdVec, ids};
use crate::codegen::{Fixup, MachineCode, Relocation};
use crate::diag::{Code, Diagnostic, Pos, describe_char, printable};

ids! {
    pub(super) struct ItemId;
}

/// The longest name of a symbol, in bytes.
const LONGEST_NAME: usize = 4096;

/// What MIR promises of a module's data.
const MIR_DATA_ALIGNMENT: u32 = 16;

/// The size of an address.
pub(super) const POINTER: usize = 8;

#[derive(Default)]
pub(super) struct Unit {
    pub processor: Processor,
    pub items: IdVec<ItemId, Item>,
    /// Where an executable starts.
    pub entry: Option<ItemId>,
    /// What the positions in its code stand for.
    pub source_map: SourceMap,
    /// The items that are not local, by name.
    shared: FxHashMap<String, ItemId>,
}

pub(super) struct Item {
    pub name: String,
    pub scope: Scope,
    pub content: Content,
    pub links: Vec<Link>,
    /// Whether each thread has its own.
    pub is_per_thread: bool,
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
    /// Writable zeros, which take no room in a file.
    Zeros {
        size: usize,
        align: u32,
    },
    /// The table of landings, which is made when the code has its places.
    Landings,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Section {
    /// Read-only once its addresses are filled in.
    Constants,
    Text,
    Data,
    Zeros,
    /// What each thread's globals start as.
    ThreadData,
}

/// A field of an item that depends on where `target + addend` lies.
#[derive(Clone, Copy)]
pub(super) struct Link {
    pub offset: usize,
    pub field: Fixup,
    pub target: ItemId,
    pub addend: i64,
}

impl Section {
    pub const ALL: [Section; 5] =
        [Section::Constants, Section::Text, Section::Data, Section::Zeros, Section::ThreadData];
}

impl Item {
    pub fn new(name: String, scope: Scope, content: Content) -> Item {
        Item { name, scope, content, links: Vec::new(), is_per_thread: false }
    }
}

impl Link {
    pub fn of(Relocation { offset, field, addend, .. }: Relocation, target: ItemId) -> Link {
        Link { offset: offset as usize, field, target, addend: addend.into() }
    }
}

impl Content {
    /// Writable bytes of a MIR module.
    pub fn data(bytes: &[u8]) -> Content {
        Content::Data { bytes: bytes.to_vec(), align: MIR_DATA_ALIGNMENT, section: Section::Data }
    }

    pub fn constant(bytes: Vec<u8>) -> Content {
        Content::Data { bytes, align: POINTER as u32, section: Section::Constants }
    }

    pub fn size(&self) -> usize {
        match self {
            Content::Undefined | Content::Landings => 0,
            Content::Code(MachineCode { bytes, .. }) | Content::Data { bytes, .. } => bytes.len(),
            Content::Zeros { size, .. } => *size,
        }
    }

    pub fn align(&self) -> u32 {
        match *self {
            Content::Undefined => 1,
            Content::Code(_) | Content::Landings => MachineCode::ALIGNMENT,
            Content::Data { align, .. } | Content::Zeros { align, .. } => align,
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
            Entry::Vacant(entry) => {
                Ok(*entry.insert(self.items.add(Item::new(name.to_owned(), scope, content))))
            }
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
        self.items.add(Item::new(name, Scope::Local, content))
    }

    /// Has the eight bytes at `offset` of `item` hold the address `addend` bytes into `target`.
    pub fn point(&mut self, item: ItemId, offset: usize, target: ItemId, addend: usize) {
        self.items[item].links.push(Link { offset, field: Fixup::Address, target, addend: addend as i64 });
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
