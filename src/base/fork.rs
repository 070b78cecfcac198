//! Keeps `fork` out of the stretches in which a thread holds a lock, or fills a static.
//!
//! A child has only the thread that forked, so what another thread held at that moment would stay held for good. Every
//! such stretch runs in [`without_fork`], and `runtime::os` has a fork wait until none is running.

use std::cell::Cell;
use std::ops::Deref;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError, RwLock};

/// Read during a stretch, and written during a fork.
pub(crate) static FORK_GATE: RwLock<()> = RwLock::new(());

thread_local!(static IS_INSIDE: Cell<bool> = const { Cell::new(false) });

/// Runs `work` while no thread forks. It must be short, must not fork, and must not wait for another thread's work.
pub(crate) fn without_fork<T>(work: impl FnOnce() -> T) -> T {
    struct Leave;
    impl Drop for Leave {
        fn drop(&mut self) {
            IS_INSIDE.set(false);
        }
    }
    // A second read would queue behind a fork that waits for the first.
    if IS_INSIDE.replace(true) {
        return work();
    }
    let _inside = (Leave, FORK_GATE.read().unwrap_or_else(PoisonError::into_inner));
    work()
}

/// Locks a mutex whose data a panic cannot leave half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A static that is made on its first use, as a `LazyLock` is, but that no fork finds half made.
pub(crate) struct Lazy<T> {
    value: OnceLock<T>,
    make: fn() -> T,
}

impl<T> Lazy<T> {
    pub const fn new(make: fn() -> T) -> Lazy<T> {
        Lazy { value: OnceLock::new(), make }
    }

    #[cold]
    fn fill(&self) -> &T {
        without_fork(|| self.value.get_or_init(self.make))
    }
}

impl<T> Deref for Lazy<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.value.get().unwrap_or_else(|| self.fill())
    }
}
