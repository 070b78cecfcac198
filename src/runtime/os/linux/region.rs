//! The address space of a sandboxed memory.

use std::io;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use super::faults::{self, GUARDED_BYTES};
use super::resources::address_space;
use super::{check, check_mapping};

const FLAGS: libc::c_int = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;

/// The number of reservations with guard pages, the spare ones included.
static GUARDED: AtomicU64 = AtomicU64::new(0);

/// Empty reservations to use again, or null. An emulator such as qemu 7 never frees its 32 MiB of records about each new one.
static SPARE: [AtomicPtr<libc::c_void>; 64] = [const { AtomicPtr::new(std::ptr::null_mut()) }; _];

/// Whether a new memory can expect guard pages. Together they take at most half of the address space that the process
/// may have, so that they starve neither the heap nor the memories that come after them.
pub(crate) fn has_guard_pages() -> bool {
    let has_room = || (GUARDED.load(Relaxed) + 1) * GUARDED_BYTES <= address_space() / 2;

    let has_spare = || SPARE.iter().any(|spare| !spare.load(Relaxed).is_null());
    faults::is_handler_installed() && (has_spare() || has_room())
}

/// Zeroed memory that can grow. With guard pages it stays in place. Without, it takes only the address space that it
/// uses, and may move as it grows.
pub(crate) struct Region {
    /// Never null.
    base: *mut libc::c_void,
    mapped: usize,
    /// The most bytes that may have been made usable.
    committed: usize,
    has_guard_pages: bool,
}

impl Region {
    /// An empty one, with guard pages if they can be had.
    pub fn new() -> io::Result<Region> {
        let map = |mapped, access, has_guard_pages: bool| {
            // SAFETY: a new anonymous mapping touches nothing that exists.
            let base =
                check_mapping(unsafe { libc::mmap(std::ptr::null_mut(), mapped, access, FLAGS, -1, 0) })?;
            GUARDED.fetch_add(has_guard_pages.into(), Relaxed);
            Ok(Region { base, mapped, committed: 0, has_guard_pages })
        };
        let mut spares = SPARE.iter().map(|spare| spare.swap(std::ptr::null_mut(), Acquire));
        if let Some(base) = spares.find(|base| !base.is_null()) {
            return Ok(Region { base, mapped: GUARDED_BYTES as usize, committed: 0, has_guard_pages: true });
        }
        if has_guard_pages()
            && let Ok(guarded) = map(GUARDED_BYTES as usize, libc::PROT_NONE, true)
        {
            return Ok(guarded);
        }
        // A mapping cannot be empty.
        map(1, libc::PROT_READ | libc::PROT_WRITE, false)
    }

    pub fn has_guard_pages(&self) -> bool {
        self.has_guard_pages
    }

    /// Makes the first `bytes` usable, which are at most 4 GiB.
    pub fn commit(&mut self, bytes: u64) -> io::Result<()> {
        let bytes = bytes as usize;
        // A call that fails may still have changed some pages.
        self.committed = self.committed.max(bytes);
        // qemu refuses an empty range.
        if self.has_guard_pages && bytes > 0 {
            // SAFETY: the range lies within this mapping.
            check(unsafe {
                libc::mprotect(self.base, bytes.min(self.mapped), libc::PROT_READ | libc::PROT_WRITE)
            })?;
        } else if bytes > self.mapped {
            // SAFETY: the mapping is ours, and its owner tells every view where it has gone.
            let base =
                check_mapping(unsafe { libc::mremap(self.base, self.mapped, bytes, libc::MREMAP_MAYMOVE) })?;
            (self.base, self.mapped) = (base, bytes);
        }
        Ok(())
    }

    pub fn base(&mut self) -> *mut u8 {
        self.base.cast()
    }

    /// Empties it and hands it to the spare ones, if there is room.
    fn retire(&mut self) -> bool {
        // SAFETY: this replaces a part of our own mapping, whose views are gone.
        let empty = || unsafe {
            libc::mmap(self.base, self.committed, libc::PROT_NONE, FLAGS | libc::MAP_FIXED, -1, 0)
                == self.base
        };
        let takes = |spare: &AtomicPtr<_>| {
            spare.compare_exchange(std::ptr::null_mut(), self.base, Release, Relaxed).is_ok()
        };
        (self.committed == 0 || empty()) && SPARE.iter().any(takes)
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        if self.has_guard_pages && self.retire() {
            return;
        }
        // SAFETY: this mapping is ours, and its views go with its store.
        unsafe { libc::munmap(self.base, self.mapped) };
        GUARDED.fetch_sub(self.has_guard_pages.into(), Relaxed);
    }
}
