//! The host interface where only the standard library can be assumed.

use std::io;
use std::ops::Range;

use crate::runtime::store::zeroed_bytes;

pub(super) fn thread_stack() -> Range<usize> {
    0..0
}

pub(super) fn install_fault_handler() -> bool {
    false
}

pub(crate) fn has_guard_pages() -> bool {
    false
}

pub(crate) fn with_fault_signals<T>(work: impl FnOnce() -> T) -> T {
    work()
}

pub(crate) struct SharedLibrary;

impl SharedLibrary {
    pub const PROCESS: SharedLibrary = SharedLibrary;

    /// # Safety
    /// None is needed here, as nothing is loaded.
    pub unsafe fn open(_path: &std::path::Path) -> io::Result<SharedLibrary> {
        Err(io::Error::other("calling C needs Linux on x86-64 or AArch64"))
    }

    pub fn find(&self, _name: &str) -> Option<usize> {
        None
    }

    pub fn holds(&self, _address: usize) -> bool {
        false
    }
}

pub(crate) fn flush_c_streams() -> io::Result<()> {
    Ok(())
}

/// Memory that is filled once, and then only read. Nothing here can hold a program to that.
pub(crate) struct Pages(Vec<u8>);

impl Pages {
    pub fn zeroed(bytes: usize) -> io::Result<Pages> {
        zeroed_bytes(bytes).map(Pages)
    }

    pub fn start(&mut self) -> *mut u8 {
        self.0.as_mut_ptr()
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        &mut self.0
    }

    pub fn protect(self) -> io::Result<Pages> {
        Ok(self)
    }
}

/// Zeroed memory that moves as it grows.
pub(crate) struct Region(Vec<u8>);

impl Region {
    pub fn new() -> io::Result<Region> {
        Ok(Region(Vec::new()))
    }

    pub fn has_guard_pages(&self) -> bool {
        false
    }

    pub fn commit(&mut self, bytes: u64) -> io::Result<()> {
        let bytes = usize::try_from(bytes).map_err(|_| io::ErrorKind::OutOfMemory)?;
        self.0.try_reserve(bytes.saturating_sub(self.0.len()))?;
        self.0.resize(bytes, 0);
        Ok(())
    }

    pub fn base(&mut self) -> *mut u8 {
        self.0.as_mut_ptr()
    }
}

/// Runs `work` when this thread ends, in place of any that it was given before.
pub(crate) fn at_thread_exit(work: fn()) {
    struct Last(std::cell::Cell<fn()>);
    impl Drop for Last {
        fn drop(&mut self) {
            self.0.get()();
        }
    }
    thread_local!(static LAST: Last = Last(std::cell::Cell::new(|| ())));
    // It fails only while the thread is ending already.
    _ = LAST.try_with(|last| last.0.set(work));
}
