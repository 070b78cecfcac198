//! How much stack, address space and file space the process may use.

use std::io;
use std::mem::MaybeUninit;
use std::ops::Range;

/// The addresses of the current thread's stack; empty if the system does not tell.
#[inline]
pub(in crate::runtime::os) fn thread_stack() -> Range<usize> {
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

/// The address space that the process may have, in bytes.
pub(super) fn address_space() -> u64 {
    // What Linux gives a process depends on how the kernel was built. The first stack lies near its end.
    // SAFETY: the call only reads a table. This entry is the address of some bytes on the first stack.
    let given = unsafe { libc::getauxval(libc::AT_RANDOM) }.next_power_of_two();
    allowance(libc::RLIMIT_AS as _).min(given)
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
