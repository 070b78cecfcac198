//! What an instance needs to run on several threads: each one's globals, and a place for their traps.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use rustc_hash::FxHashMap;

use super::access::write_wide;
use super::context::Layout;
use super::{Trap, os};
use crate::air::Declarations;

/// The first values of an instance's thread globals. Its address is the key to each thread's copy.
pub(crate) struct ThreadGlobals(Arc<Vec<u128>>);

struct Copy {
    /// Keeps the key from being used again, and tells when the instance is gone.
    original: Weak<Vec<u128>>,
    values: Vec<u128>,
}

thread_local! {
    /// Rust would drop it before C's destructors run, which may call back.
    static COPIES: ManuallyDrop<RefCell<FxHashMap<usize, Copy>>> = ManuallyDrop::default();
}

impl ThreadGlobals {
    pub(super) fn new(decls: &Declarations, layout: Layout) -> Option<ThreadGlobals> {
        let globals = || decls.globals.entries().filter(|(_, global)| global.is_per_thread);
        let mut values = vec![0u128; layout.thread_global(globals().next_back()?.0) / size_of::<u128>() + 1];
        for (id, global) in globals() {
            let address = values.as_mut_ptr().wrapping_byte_add(layout.thread_global(id)).cast();
            // SAFETY: there is room up to the end of the last one.
            unsafe { write_wide(address, global.initial.ty.bytes(), global.initial.wide_bits()) };
        }
        Some(ThreadGlobals(Arc::new(values)))
    }

    /// Where this thread has them, until it ends or the instance is dropped.
    pub fn here(&self) -> *mut u8 {
        COPIES.with(|copies| {
            let copies = &mut *copies.borrow_mut();
            if copies.capacity() == 0 {
                os::at_thread_exit(|| COPIES.with(|copies| drop(copies.take())));
            }
            if copies.len() == copies.capacity() {
                copies.retain(|_, copy| copy.original.strong_count() > 0);
                copies.reserve(copies.len() + 1);
            }
            let fresh = || Copy { original: Arc::downgrade(&self.0), values: self.0.to_vec() };
            copies.entry(Arc::as_ptr(&self.0).addr()).or_insert_with(fresh).values.as_mut_ptr().cast()
        })
    }
}

type TrapHandler = Box<dyn Fn(&Trap) + Send + Sync>;

/// Traps in callbacks on threads where no call of the host waits for them.
#[derive(Default)]
pub(crate) struct Strays {
    /// The first, and the flag that it has raised in its instance's context.
    first: Mutex<Option<(Trap, *const AtomicU32)>>,
    pub(super) handler: Mutex<Option<TrapHandler>>,
    /// What each such callback may spend: as much as the host's latest call had.
    #[cfg(jit_host)]
    pub fuel: std::sync::atomic::AtomicU64,
}

impl Strays {
    /// # Safety
    /// `flag` must live as long as this does.
    #[cfg(jit_host)]
    pub unsafe fn add(&self, trap: Trap, flag: &AtomicU32) {
        if let Some(handler) = &*self.handler.lock().unwrap_or_else(PoisonError::into_inner) {
            handler(&trap);
        }
        self.first.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert_with(|| {
            flag.store(1, Relaxed);
            (trap, flag)
        });
    }

    pub(super) fn take(&self) -> Option<Trap> {
        let (trap, flag) = self.first.lock().unwrap_or_else(PoisonError::into_inner).take()?;
        // SAFETY: promised to `add`.
        unsafe { &*flag }.store(0, Relaxed);
        Some(trap)
    }
}
