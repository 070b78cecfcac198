//! An instance's copy of its module's static data.

use super::Store;
use super::os::{self, Pages};
use crate::air::{Data, DataId, DataItem, Declarations, FunctionId, Linkage, Symbol};
use crate::base::IdVec;
use crate::diag::{Code, Diagnostic};

/// Memory for the data that a module defines.
pub(super) struct Room {
    pub addresses: IdVec<DataId, *mut u8>,
    read_only: Option<*mut Pages>,
}

fn no_memory(error: std::io::Error) -> Diagnostic {
    Diagnostic::new(Code::Resources, format!("cannot allocate the module's data: {error}"))
}

/// Each piece has an address of its own, even if it is empty.
fn padded_size(data: &Data) -> usize {
    data.size() as usize + data.align as usize
}

impl Room {
    /// The address of an import is null.
    pub fn new(store: &mut Store, decls: &Declarations) -> Result<Room, Diagnostic> {
        let defined = |is_const| {
            decls.data.iter().filter(move |it| it.linkage != Linkage::Import && it.is_const == is_const)
        };
        let [writable, constant] = [false, true].map(|is_const| defined(is_const).map(padded_size).sum());
        let read_only = (constant > 0).then(|| os::Pages::zeroed(constant)).transpose().map_err(no_memory)?;
        let read_only = read_only.map(|pages| store.keep(pages));
        // SAFETY: the store has just taken the pages.
        let constants = read_only.map_or(std::ptr::null_mut(), |pages| unsafe { (*pages).start() });
        let mut next = [store.zeroed(writable).cast::<u8>(), constants];
        let place = |data: &Data| {
            if data.linkage == Linkage::Import {
                return std::ptr::null_mut();
            }
            let next = &mut next[usize::from(data.is_const)];
            let start = next.map_addr(|address| address.next_multiple_of(data.align as usize));
            *next = next.wrapping_add(padded_size(data));
            start
        };
        Ok(Room { addresses: decls.data.iter().map(place).collect(), read_only })
    }

    /// Writes the items, and then protects what is read-only.
    pub fn fill(
        &self,
        decls: &Declarations,
        address_of: impl Fn(Symbol) -> usize,
        record_of: impl Fn(FunctionId) -> usize,
    ) -> Result<(), Diagnostic> {
        for (data, &start) in
            decls.data.iter().zip(self.addresses.iter()).filter(|it| it.0.linkage != Linkage::Import)
        {
            // SAFETY: `new` set this much aside, and no code has run yet.
            let memory = unsafe { std::slice::from_raw_parts_mut(start, data.size() as usize) };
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
        // SAFETY: the store owns the pages.
        self.read_only.map_or(Ok(()), |pages| unsafe { (*pages).protect() }).map_err(no_memory)
    }
}
