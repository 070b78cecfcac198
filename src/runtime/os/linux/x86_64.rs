//! What the host interface does differently on x86-64.

use std::io;
use std::ops::Range;

use libc::{REG_RAX, REG_RIP, REG_RSP, mcontext_t};

pub(super) fn instruction_pointer(machine: &mcontext_t) -> usize {
    machine.gregs[REG_RIP as usize] as usize
}

/// Has an interrupted thread return `status` to the entry stub.
///
/// # Safety
/// `entry_sp` is that of the thread's innermost call, and so points at a return address.
pub(super) unsafe fn return_to_entry(machine: &mut mcontext_t, entry_sp: *const u64, status: u32) {
    machine.gregs[REG_RAX as usize] = status.into();
    // SAFETY: the caller's promise.
    machine.gregs[REG_RIP as usize] = unsafe { entry_sp.read() }.cast_signed();
    machine.gregs[REG_RSP as usize] = entry_sp.wrapping_add(1) as i64;
}

/// The processor keeps its instruction caches coherent.
pub(super) fn clean_caches(_code: Range<usize>) {}

pub(super) fn restart_fetching() -> io::Result<()> {
    Ok(())
}
