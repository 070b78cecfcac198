//! Makes `fork` wait until no thread holds a lock of ours, and leaves the two processes nothing to write in common.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::{PoisonError, RwLockWriteGuard};

use crate::base::fork::FORK_GATE;

thread_local! {
    /// The gate, while this thread forks. Having no destructor, it can be used even as the thread ends.
    static HELD: Cell<Option<ManuallyDrop<RwLockWriteGuard<'static, ()>>>> = const { Cell::new(None) };
}

/// Runs when the program is loaded. On first use would be too late for a fork that is under way by then.
#[used]
// SAFETY: the section holds C functions that the loader calls, and this one needs only the allocator.
#[unsafe(link_section = ".init_array")]
static WATCH_FORKS: extern "C" fn() = {
    extern "C" fn watch() {
        // An allocator that locks itself for a fork must do so after `before`, which waits for threads that allocate.
        // Handlers run in the reverse order of their registration, and its first use registers it.
        drop(std::hint::black_box(Box::new(0u8)));
        // SAFETY: the handlers are C functions without arguments, and do not unwind.
        unsafe { libc::pthread_atfork(Some(before), Some(after), Some(after)) };
    }
    watch
};

extern "C" fn before() {
    HELD.set(Some(ManuallyDrop::new(FORK_GATE.write().unwrap_or_else(PoisonError::into_inner))));
    #[cfg(jit_host)]
    super::linux::retire_code_file();
}

extern "C" fn after() {
    drop(HELD.take().map(ManuallyDrop::into_inner));
}
