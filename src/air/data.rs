//! Static data: bytes, numbers and addresses that lie at an address of their own.

use super::{FunctionId, Linkage, Symbol};
use crate::catalog::{Constant, Type};
use crate::diag::Pos;

/// Memory with an address, and what it holds at the start.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Data {
    /// Its name.
    pub name: String,
    /// What it holds, with no padding between the items. An import has none.
    pub items: Vec<DataItem>,
    /// What its address is a multiple of.
    pub align: u32,
    /// Whether it is read-only.
    pub is_const: bool,
    /// Who else can see it.
    pub linkage: Linkage,
    /// Where it is declared.
    pub pos: Pos,
}

/// A part of [`Data`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum DataItem {
    /// These bytes.
    Bytes(Vec<u8>),
    /// A value, as its type's `store` writes it.
    Value(Constant),
    /// What `addr` gives for data, a global or a function, plus so many bytes.
    Address(Symbol, i32),
    /// A function, for `func.load`.
    Func(FunctionId),
    /// So many zero bytes.
    Zero(u32),
}

impl DataItem {
    /// The bytes that it takes.
    pub fn size(&self) -> u64 {
        match self {
            DataItem::Bytes(bytes) => bytes.len() as u64,
            DataItem::Value(constant) => constant.ty.bytes().into(),
            DataItem::Address(..) => Type::Ptr.bytes().into(),
            DataItem::Func(_) => Type::Func.bytes().into(),
            &DataItem::Zero(bytes) => bytes.into(),
        }
    }
}

impl Data {
    /// The alignment of data that names none.
    pub(crate) const ALIGNMENT: u32 = 16;

    /// The bytes that it takes.
    pub fn size(&self) -> u64 {
        self.items.iter().map(DataItem::size).sum()
    }

    /// Each item with its offset.
    pub(crate) fn placed(&self) -> impl Iterator<Item = (usize, &DataItem)> {
        let mut end = 0;
        self.items.iter().map(move |item| {
            let start = end;
            end += item.size() as usize;
            (start, item)
        })
    }

    /// Writes all but the addresses into zeroed memory of its size.
    pub(crate) fn fill(&self, memory: &mut [u8]) {
        for (offset, item) in self.placed() {
            let room = &mut memory[offset..][..item.size() as usize];
            match item {
                DataItem::Bytes(bytes) => room.copy_from_slice(bytes),
                DataItem::Value(value) => {
                    room.copy_from_slice(&value.wide_bits().to_le_bytes()[..room.len()])
                }
                DataItem::Address(..) | DataItem::Func(_) | DataItem::Zero(_) => {}
            }
        }
    }
}
