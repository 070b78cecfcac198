//! What the host interface does differently on AArch64.

use std::ffi::c_char;
use std::io;
use std::ops::Range;

use libc::mcontext_t;

use super::check;

pub(super) fn instruction_pointer(machine: &mcontext_t) -> usize {
    machine.pc as usize
}

/// Has an interrupted thread return `status` to the entry stub.
///
/// # Safety
/// `entry_sp` is that of the thread's innermost call, and so points at a frame record.
pub(super) unsafe fn return_to_entry(machine: &mut mcontext_t, entry_sp: *const u64, status: u32) {
    machine.regs[0] = status.into();
    // SAFETY: the caller's promise.
    [machine.regs[29], machine.pc] = unsafe { entry_sp.cast::<[u64; 2]>().read() };
    machine.sp = entry_sp.wrapping_add(2) as u64;
}

/// Has every core's instruction cache see what was written to this mapped code.
pub(super) fn clean_caches(code: Range<usize>) {
    unsafe extern "C" {
        fn __clear_cache(start: *mut c_char, end: *mut c_char);
    }
    // SAFETY: it changes no memory, and the range can be read.
    unsafe { __clear_cache(code.start as *mut c_char, code.end as *mut c_char) }
}

/// Has every thread drop the instructions that it has fetched ahead, which may be those of code that was freed.
pub(super) fn restart_fetching() -> io::Result<()> {
    // SAFETY: the call touches no memory.
    let barrier = |command: libc::c_int| {
        check(unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) } as libc::c_int)
    };
    // A process must register once before the barrier works.
    barrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE).or_else(|_| {
        barrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE)?;
        barrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE)
    })
}
