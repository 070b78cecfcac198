//! Everything that depends on the host: address space, the thread's stack, code pages and signals.
//!
//! `build.rs` sets `jit_host` on Linux for x86-64 and AArch64. Everywhere else, the portable half lets Airloom interpret.

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod fork;
#[cfg(jit_host)]
mod linux;
#[cfg(not(jit_host))]
#[allow(unsafe_code)]
mod portable;

#[cfg(jit_host)]
use linux as host;
#[cfg(not(jit_host))]
use portable as host;

use std::cell::Cell;
use std::ops::Range;

pub(crate) use host::*;

/// What a host function, a signal handler or a leaf function may use below the stack limit.
const STACK_RESERVE: usize = 64 << 10;

/// What a program may use of a stack whose bounds are unknown, such as a coroutine's.
const UNKNOWN_STACK: usize = 64 << 10;

/// Makes programs compiled from now on leave their memory's bounds checks to guard pages, which is faster. A memory
/// that finds no address space for them is checked as before.
///
/// This installs a handler for `SIGSEGV` and `SIGBUS` in the whole process; faults outside generated code
/// are passed to the handler before it. Returns false, having done nothing, on a host that cannot.
pub fn use_guard_pages() -> bool {
    host::install_fault_handler()
}

/// An address in the caller's frame.
#[inline(always)]
pub(crate) fn stack_pointer() -> usize {
    let marker = 0u8;
    (&raw const marker).expose_provenance()
}

thread_local! {
    /// While a host function runs on a stack of unknown bounds: the limit of the programs that it runs.
    static ENCLOSING_LIMIT: Cell<usize> = const { Cell::new(0) };
}

/// That limit, if `here` is near enough to it to be on the same stack.
fn enclosing_limit(here: usize) -> Option<usize> {
    let limit = ENCLOSING_LIMIT.get();
    let nearby = limit.saturating_sub(STACK_RESERVE)..limit + UNKNOWN_STACK;
    (limit != 0 && nearby.contains(&here)).then_some(limit)
}

/// The limit of the stack that holds `here`: the thread's, or one on which a host function is running.
#[inline(always)]
fn known_limit(here: usize, thread_stack: Range<usize>) -> Option<usize> {
    if thread_stack.contains(&here) {
        Some(thread_stack.start + STACK_RESERVE)
    } else {
        enclosing_limit(here)
    }
}

/// The lowest address that the stack may reach in a call that is allowed `budget` bytes of it.
#[inline]
pub(crate) fn stack_limit(budget: usize) -> usize {
    let (here, stack) = (stack_pointer(), host::thread_stack());
    let floor = known_limit(here, stack).unwrap_or(here.saturating_sub(UNKNOWN_STACK));
    floor.max(here.saturating_sub(budget))
}

/// The same for a callback from C, and whether it is on the thread's own stack. C chose the stack: a small one is not
/// all kept in reserve, and one of unknown bounds is taken to be large enough.
#[cfg(jit_host)]
pub(crate) fn callback_stack_limit(budget: usize) -> (usize, bool) {
    let (here, stack) = (stack_pointer(), host::thread_stack());
    let floor = stack.contains(&here).then(|| stack.start + STACK_RESERVE.min(stack.len() / 4));
    (here.saturating_sub(budget).max(floor.unwrap_or(0)), floor.is_some())
}

/// Runs a host function, which must not unwind, unless the stack is used up. The programs that it runs in turn
/// share what is left, so that their recursion ends too.
#[inline(always)]
pub(crate) fn with_stack_left<T>(function: impl FnOnce() -> T) -> Option<T> {
    let (here, stack) = (stack_pointer(), host::thread_stack());
    let limit = known_limit(here, stack);
    match limit {
        Some(limit) if here < limit => return None,
        Some(_) => {}
        None => ENCLOSING_LIMIT.set(here.saturating_sub(UNKNOWN_STACK)),
    }
    let outcome = function();
    // Not set back to what it was, since coroutines need not finish in the order in which they began.
    if limit.is_none() {
        ENCLOSING_LIMIT.set(0);
    }
    Some(outcome)
}
