//! The declarations that share a module's one namespace: all but its bindings.

use super::{
    DataId, Declarations, ElementsId, FunctionId, GlobalId, Linkage, SegmentId, Symbol, TableId, TagId,
};
use crate::diag::Pos;

/// What a name stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Item {
    Function(FunctionId),
    Global(GlobalId),
    Data(DataId),
    Memory,
    Table(TableId),
    Segment(SegmentId),
    Elements(ElementsId),
    Tag(TagId),
}

impl Item {
    pub fn function(self) -> Option<FunctionId> {
        if let Item::Function(function) = self { Some(function) } else { None }
    }

    pub fn symbol(self) -> Option<Symbol> {
        match self {
            Item::Function(id) => Some(id.into()),
            Item::Global(id) => Some(id.into()),
            Item::Data(id) => Some(id.into()),
            _ => None,
        }
    }
}

impl Declarations {
    /// Every item, with its name, its linkage and where it is declared.
    pub(crate) fn items(&self) -> impl Iterator<Item = (Item, &String, Linkage, Pos)> {
        let private = Linkage::Private;
        (self.functions.entries().map(|(id, it)| (Item::Function(id), &it.name, it.linkage, it.pos)))
            .chain(self.globals.entries().map(|(id, it)| (Item::Global(id), &it.name, it.linkage, it.pos)))
            .chain(self.data.entries().map(|(id, it)| (Item::Data(id), &it.name, it.linkage, it.pos)))
            .chain(self.memory.iter().map(|it| (Item::Memory, &it.name, it.linkage, it.pos)))
            .chain(self.tables.entries().map(|(id, it)| (Item::Table(id), &it.name, it.linkage, it.pos)))
            .chain(
                self.segments
                    .entries()
                    .map(move |(id, it)| (Item::Segment(id), &it.name, private, Pos::NONE)),
            )
            .chain(
                self.elements.entries().map(move |(id, it)| (Item::Elements(id), &it.name, private, it.pos)),
            )
            .chain(self.tags.entries().map(|(id, it)| (Item::Tag(id), &it.name, it.linkage, it.pos)))
    }
}
