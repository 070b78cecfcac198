//! Memory that is filled once, and then only read.

use std::io;

use memmap2::MmapMut;

pub(crate) struct Pages(MmapMut);

impl Pages {
    pub fn zeroed(bytes: usize) -> io::Result<Pages> {
        MmapMut::map_anon(bytes).map(Pages)
    }

    pub fn start(&mut self) -> *mut u8 {
        self.0.as_mut_ptr()
    }

    /// From now on a write faults.
    pub fn protect(&mut self) -> io::Result<()> {
        // SAFETY: the pages are our own, and Rust makes no reference into them.
        super::check(unsafe { libc::mprotect(self.start().cast(), self.0.len(), libc::PROT_READ) })
    }
}
