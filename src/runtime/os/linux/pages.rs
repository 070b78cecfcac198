//! Memory that is filled once, and then only read.

use std::io;

use memmap2::{Mmap, MmapMut};

pub(crate) struct Pages(MmapMut);

impl Pages {
    pub fn zeroed(bytes: usize) -> io::Result<Pages> {
        MmapMut::map_anon(bytes).map(Pages)
    }

    pub fn start(&mut self) -> *mut u8 {
        self.0.as_mut_ptr()
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        &mut self.0
    }

    /// The same pages, on which a write faults.
    pub fn protect(self) -> io::Result<Mmap> {
        self.0.make_read_only()
    }
}
