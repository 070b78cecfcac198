//! The host interface on Linux.

mod c_library;
mod code;
mod faults;
mod pages;
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
mod processor;
mod region;
mod thread_exit;

use std::io;
use std::mem::MaybeUninit;
use std::ops::Range;

pub(crate) use c_library::{SharedLibrary, flush_c_streams};
pub(crate) use code::Code;
pub(super) use code::retire_code_file;
pub(crate) use faults::{catching_faults, install_fault_handler, with_fault_signals};
pub(crate) use pages::Pages;
pub(crate) use region::{Region, has_guard_pages};
pub(crate) use thread_exit::at_thread_exit;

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
    let (low, high) = (low as usize + guard, low as usize + size);
    // The main thread's stack is mapped as it grows, which ends the process once the address space is used up.
    let most = allowance(libc::RLIMIT_AS as _) / 4;
    low.max(high.saturating_sub(most as usize))..high
}

fn check(status: libc::c_int) -> io::Result<()> {
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// How much of a resource the process may use, as `ulimit` sets it.
fn allowance(resource: libc::c_int) -> u64 {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the call only fills the structure.
    unsafe { libc::getrlimit(resource as _, &mut limit) };
    limit.rlim_cur
}

/// Whether a file may be written up to this size. Trying is no way to find out, since it ends the process by `SIGXFSZ`.
pub(crate) fn check_file_size(bytes: u64) -> io::Result<()> {
    if bytes <= allowance(libc::RLIMIT_FSIZE as _) { Ok(()) } else { Err(io::ErrorKind::FileTooLarge.into()) }
}
