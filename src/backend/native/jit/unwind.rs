//! Telling the process's unwinder about generated code, so that a backtrace from a host function gets through it.
//!
//! Before version 13, libgcc keeps the registered tables in a list, which it walks to remove one and to find any
//! frame at all. So the default is to register only programs that call out, and a bounded number of them.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::Generated;
use crate::backend::Unwind;
use crate::base::without_fork;
use crate::mir::Symbol;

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

/// The address of a table that the unwinder knows, until this is dropped.
pub(super) struct Registration(usize);

impl Registration {
    /// # Safety
    /// `table` must be the address of the unwind data of a loaded image, which outlives the registration.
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
