//! The host interface on x86-64 Linux.

mod c_library;
mod code;
mod faults;

use std::io;
use std::mem::MaybeUninit;
use std::ops::Range;

pub(crate) use c_library::{SharedLibrary, flush_c_streams};
pub(crate) use code::Code;
pub(crate) use faults::{catching_faults, has_guard_pages, install_fault_handler};

/// The addresses of the current thread's stack; empty if the system does not tell.
#[inline]
pub(super) fn thread_stack() -> Range<usize> {
    thread_local!(static STACK: Range<usize> = ask_for_stack());
    STACK.with(Range::clone)
}

fn ask_for_stack() -> Range<usize> {
    let (mut attributes, mut low, mut size, mut guard) = (MaybeUninit::uninit(), std::ptr::null_mut(), 0, 0);
    // SAFETY: the attributes are read only once they are filled, and are then destroyed.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut low, &mut size);
            libc::pthread_attr_getguardsize(attributes.as_ptr(), &mut guard);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    // Before glibc 2.27, the guard area counts as part of the stack.
    low as usize + guard..low as usize + size
}

fn check(status: libc::c_int) -> io::Result<()> {
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Address space that never moves, of which a growing prefix is zeroed, usable memory.
pub(crate) struct Region {
    base: *mut libc::c_void,
    reserved: usize,
}

impl Region {
    pub fn reserve(bytes: u64) -> io::Result<Region> {
        let (reserved, flags) =
            (bytes.max(1) as usize, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE);
        // SAFETY: a new anonymous mapping touches nothing that exists.
        let base = unsafe { libc::mmap(std::ptr::null_mut(), reserved, libc::PROT_NONE, flags, -1, 0) };
        check((base == libc::MAP_FAILED).into()).map(|()| Region { base, reserved })
    }

    /// Makes the first `bytes` usable.
    pub fn commit(&mut self, bytes: u64) -> io::Result<()> {
        let bytes = (bytes as usize).min(self.reserved);
        // SAFETY: the range lies within this mapping.
        check(unsafe { libc::mprotect(self.base, bytes, libc::PROT_READ | libc::PROT_WRITE) })
    }

    pub fn base(&mut self) -> *mut u8 {
        self.base.cast()
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        // SAFETY: this mapping is ours, and its views go with its store.
        unsafe { libc::munmap(self.base, self.reserved) };
    }
}
