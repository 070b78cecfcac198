//! Telling the process's unwinder about generated code, so that a backtrace from a host function gets through it.
//!
//! Before version 13, libgcc keeps the registered tables in a list, which it walks to remove one and to find any
//! frame at all. So the default is to register only programs that call out, and a bounded number of them.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::Generated;
use crate::backend::Unwind;
use crate::backend::target::HOST;
use crate::base::without_fork;
use crate::codegen::unwind::dwarf::{CODE_FIELD, FrameTable};
use crate::codegen::{Fixup, MachineCode};
use crate::mir::Symbol;
use crate::mir::abi::WORD;

/// The number of programs that are registered.
static REGISTERED: AtomicUsize = AtomicUsize::new(0);

// Both take a lock of libgcc's.
unsafe extern "C" {
    fn __register_frame(table: *const u8);
    fn __deregister_frame(table: *const u8);
}

/// Whether to register a program. Threads that ask at once can pass the bound by one each.
pub(super) fn is_wanted(choice: Unwind, functions: &[Generated], calls_pointers: bool) -> bool {
    let mut symbols = functions.iter().flat_map(|it| &it.code.relocations).map(|it| it.symbol);
    let is_out = |symbol| {
        matches!(symbol, Symbol::CallImport | Symbol::TryCallImport | Symbol::CallForeign | Symbol::CEntry(_))
    };
    // The unwinder that Rust uses with musl takes its tables in another form.
    cfg!(target_env = "gnu")
        && match choice {
            Unwind::Never => false,
            Unwind::Auto => {
                REGISTERED.load(Relaxed) < Unwind::MOST_AUTOMATIC && (calls_pointers || symbols.any(is_out))
            }
            Unwind::Always => true,
        }
}

/// Appends the table for the pieces of code that lie at these offsets of `image`, and gives its own offset.
pub(super) fn append_table<'a>(
    image: &mut Vec<u8>,
    pieces: impl Iterator<Item = (&'a MachineCode, u32)>,
) -> usize {
    let (mut table, start) = (FrameTable::new(HOST.target()), image.len().next_multiple_of(WORD as usize));
    for (code, offset) in pieces {
        let field = table.add(code) + CODE_FIELD;
        Fixup::Distance.fill(&mut table.bytes[field..], (start + field) as u64, offset.into());
    }
    image.resize(start, 0);
    image.extend(table.bytes);
    // An entry of no length ends it.
    image.extend([0; 4]);
    start
}

/// The address of a table that the unwinder knows, until this is dropped.
pub(super) struct Registration(usize);

impl Registration {
    /// # Safety
    /// `table` must be the address of what [`append_table`] appended, in an image that outlives the registration.
    pub unsafe fn new(table: usize) -> Registration {
        REGISTERED.fetch_add(1, Relaxed);
        // SAFETY: the caller's promise.
        without_fork(|| unsafe { __register_frame(table as *const u8) });
        Registration(table)
    }

    /// Keeps it for good, outside the count of programs.
    pub fn leak(self) {
        REGISTERED.fetch_sub(1, Relaxed);
        std::mem::forget(self);
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        // SAFETY: the table is registered and still mapped.
        without_fork(|| unsafe { __deregister_frame(self.0 as *const u8) });
        REGISTERED.fetch_sub(1, Relaxed);
    }
}
