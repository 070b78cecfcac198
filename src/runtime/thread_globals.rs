//! Each thread's copy of an instance's thread globals.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;

use super::context::Layout;
use super::os;
use crate::air::Declarations;

/// The first values of an instance's thread globals. Its address is the key to each thread's copy.
pub(crate) struct ThreadGlobals(Arc<Vec<u128>>);

struct ThreadCopy {
    /// Keeps the key from being used again, and tells when the instance is gone.
    original: Weak<Vec<u128>>,
    values: Vec<u128>,
}

thread_local! {
    /// By their keys. `at_thread_exit` frees them: Rust would do so before C's destructors run, which may call back.
    static COPIES: ManuallyDrop<RefCell<FxHashMap<usize, ThreadCopy>>> = ManuallyDrop::default();
}

impl ThreadGlobals {
    /// `None` if the module declares none.
    pub(super) fn new(decls: &Declarations, layout: Layout) -> Option<ThreadGlobals> {
        const CELL: usize = size_of::<u128>();
        let globals = || decls.globals.entries().filter(|(_, global)| global.is_per_thread);
        let (last, _) = globals().next_back()?;
        let mut cells = vec![[0; CELL]; layout.thread_global(last) / CELL + 1];
        for (id, global) in globals() {
            let bytes = &global.initial.wide_bits().to_le_bytes()[..global.initial.ty.bytes() as usize];
            cells.as_flattened_mut()[layout.thread_global(id)..][..bytes.len()].copy_from_slice(bytes);
        }
        Some(ThreadGlobals(Arc::new(cells.into_iter().map(u128::from_ne_bytes).collect())))
    }

    /// Where this thread has them, until it ends or the instance is dropped.
    pub fn here(&self) -> *mut u8 {
        COPIES.with(|copies| {
            let copies = &mut *copies.borrow_mut();
            if copies.capacity() == 0 {
                os::at_thread_exit(|| COPIES.with(|copies| drop(copies.take())));
            }
            // Before the map grows, it sheds the copies of instances that are gone.
            if copies.len() == copies.capacity() {
                copies.retain(|_, copy| copy.original.strong_count() > 0);
                copies.reserve(copies.len() + 1);
            }
            let fresh = || ThreadCopy { original: Arc::downgrade(&self.0), values: self.0.to_vec() };
            copies.entry(Arc::as_ptr(&self.0).addr()).or_insert_with(fresh).values.as_mut_ptr().cast()
        })
    }
}
