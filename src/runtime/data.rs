//! An instance's copy of its module's static data.

use super::Store;
use super::os::Pages;
use super::storage::no_memory;
use super::store::zeroed_bytes;
use crate::air::{Data, DataId, DataItem, Declarations, FunctionId, Linkage, Symbol};
use crate::base::IdVec;
use crate::diag::Diagnostic;

const WHAT: &str = "the module's data";

/// Memory for the data that a module defines, until it is filled and a store takes it.
pub(super) struct StaticData {
    /// That of an import is null at first.
    pub addresses: IdVec<DataId, *mut u8>,
    writable: Vec<u8>,
    /// `None` if the module defines no constant data.
    constant: Option<Pages>,
}

/// Leaves room to align the piece, and gives it an address of its own even if it is empty.
fn padded_size(data: &Data) -> usize {
    data.size() as usize + data.align as usize
}

impl StaticData {
    pub fn new(decls: &Declarations) -> Result<StaticData, Diagnostic> {
        let total = |is_const| {
            let pieces =
                decls.data.iter().filter(|it| it.linkage != Linkage::Import && it.is_const == is_const);
            pieces.map(padded_size).fold(0, usize::saturating_add)
        };
        let mut writable = zeroed_bytes(total(false)).map_err(|error| no_memory(WHAT, error))?;
        let mut constant = match total(true) {
            0 => None,
            bytes => Some(Pages::zeroed(bytes).map_err(|error| no_memory(WHAT, error))?),
        };
        let mut next_writable = writable.as_mut_ptr();
        let mut next_constant = constant.as_mut().map_or(std::ptr::null_mut(), Pages::start);
        let place = |data: &Data| {
            if data.linkage == Linkage::Import {
                return std::ptr::null_mut();
            }
            let next = if data.is_const { &mut next_constant } else { &mut next_writable };
            let start = next.map_addr(|address| address.next_multiple_of(data.align as usize));
            *next = next.wrapping_add(padded_size(data));
            start
        };
        Ok(StaticData { addresses: decls.data.iter().map(place).collect(), writable, constant })
    }

    /// Writes the items, protects what is constant, and hands the memory to the store.
    pub fn fill(
        self,
        store: &mut Store,
        decls: &Declarations,
        address_of: impl Fn(Symbol) -> usize,
        record_of: impl Fn(FunctionId) -> usize,
    ) -> Result<(), Diagnostic> {
        let StaticData { addresses, mut writable, mut constant } = self;
        for (id, data) in decls.data.entries().filter(|(_, data)| data.linkage != Linkage::Import) {
            let area = match &mut constant {
                Some(pages) if data.is_const => pages.bytes(),
                _ => &mut writable,
            };
            let start = addresses[id].addr() - area.as_ptr().addr();
            let memory = &mut area[start..][..data.size() as usize];
            data.fill(memory);
            for (offset, item) in data.placed() {
                let address = match *item {
                    DataItem::Address(symbol, addend) => {
                        address_of(symbol).wrapping_add_signed(addend as isize)
                    }
                    DataItem::Func(function) => record_of(function),
                    _ => continue,
                };
                memory[offset..][..size_of::<u64>()].copy_from_slice(&(address as u64).to_le_bytes());
            }
        }
        let constant = constant.map(Pages::protect).transpose().map_err(|error| no_memory(WHAT, error))?;
        store.keep((writable, constant));
        Ok(())
    }
}
