//! Turns a fault on a guard page into a trap, and passes every other fault on.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::OnceLock;

use libc::{c_int, sigaction, siginfo_t};

use super::processor;
use crate::air::PAGE_BYTES;
use crate::base::without_fork;
use crate::catalog::TrapKind;
use crate::catalog::rows::Status;
use crate::runtime::Context;

/// How far from its base a guarded memory may fault: any 32-bit address, plus any 32-bit offset, plus the size of an access.
pub(super) const GUARDED_BYTES: u64 = (2 << 32) + PAGE_BYTES;

const SIGNALS: [c_int; 2] = [libc::SIGSEGV, libc::SIGBUS];

/// The handlers that ours replaced, in the order of `SIGNALS`.
static PREVIOUS: OnceLock<[sigaction; 2]> = OnceLock::new();
static INSTALLED: OnceLock<bool> = OnceLock::new();

thread_local! {
    /// The address and length of the innermost code that this thread has entered, and its context.
    static RUNNING: Cell<(usize, usize, *const Context)> = const { Cell::new((0, 0, std::ptr::null())) };
    /// The offset in that code of the instruction that has just faulted.
    static FAULT: Cell<Option<usize>> = const { Cell::new(None) };
}

pub(super) fn is_handler_installed() -> bool {
    INSTALLED.get() == Some(&true)
}

pub(crate) fn install_fault_handler() -> bool {
    // SAFETY: zeros are a valid `sigaction`, and the old handlers are recorded before ours can run.
    let install = || unsafe {
        let mut action: sigaction = std::mem::zeroed();
        let mut previous = [action; 2];
        for (&signal, old) in SIGNALS.iter().zip(&mut previous) {
            sigaction(signal, std::ptr::null(), old);
        }
        PREVIOUS.get_or_init(|| previous);
        action.sa_sigaction = on_fault as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_NODEFER;
        SIGNALS.iter().all(|&signal| sigaction(signal, &action, std::ptr::null_mut()) == 0)
    };
    without_fork(|| *INSTALLED.get_or_init(install))
}

/// Runs `work`, which must not unwind, with the signals of a fault unblocked. While they are blocked, a fault ends the
/// process whatever its handler is. A thread can block them at any time, so this asks anew each time.
pub(crate) fn with_fault_signals<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: zeros are an empty set, and the calls touch only these sets and this thread's mask.
    let (before, was_blocked) = unsafe {
        let [mut faults, mut before]: [libc::sigset_t; 2] = std::mem::zeroed();
        for &signal in &SIGNALS {
            libc::sigaddset(&mut faults, signal);
        }
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &faults, &mut before);
        (before, SIGNALS.iter().any(|&signal| libc::sigismember(&before, signal) == 1))
    };
    let outcome = work();
    if was_blocked {
        // SAFETY: as above.
        unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, &before, std::ptr::null_mut()) };
    }
    outcome
}

/// Runs `enter`, during which a fault of `code` in the guard pages of the context's memory is a trap. Also
/// returns the offset of the instruction that faulted.
#[inline]
pub(crate) fn catching_faults<T>(
    code: &super::Code,
    cx: *const Context,
    enter: impl FnOnce() -> T,
) -> (T, Option<usize>) {
    let outer = RUNNING.replace((code.address, code.len, cx));
    let outcome = enter();
    RUNNING.set(outer);
    (outcome, FAULT.take())
}

/// # Safety
/// Only the kernel calls this, as a handler with `SA_SIGINFO`.
unsafe extern "C" fn on_fault(signal: c_int, info: *mut siginfo_t, machine: *mut c_void) {
    let (code, len, cx) = RUNNING.get();
    // SAFETY: the kernel's arguments are valid. While the thread is in `code`, the context is active and has its `entry_sp`.
    unsafe {
        let registers = &mut (*machine.cast::<libc::ucontext_t>()).uc_mcontext;
        let offset = processor::instruction_pointer(registers).wrapping_sub(code);
        let is_in_code = offset < len && (*info).si_code > 0;
        let is_guarded = |base: *mut u8| {
            !base.is_null() && ((*info).si_addr() as u64).wrapping_sub(base as u64) < GUARDED_BYTES
        };
        if is_in_code && is_guarded((*cx).memory.base) {
            FAULT.set(Some(offset));
            let status = Status::trap(TrapKind::MemoryOutOfBounds);
            return processor::return_to_entry(registers, (*cx).active.entry_sp as *const u64, status.0);
        }
        pass_on(signal, info, machine);
    }
}

/// Does with a signal what would have been done without our handler.
///
/// # Safety
/// The arguments are those that the kernel gave to [`on_fault`].
unsafe fn pass_on(signal: c_int, info: *mut siginfo_t, machine: *mut c_void) {
    type Plain = extern "C" fn(c_int);
    type WithInfo = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);
    let Some([on_segv, on_bus]) = PREVIOUS.get() else { return };
    let previous = if signal == libc::SIGSEGV { on_segv } else { on_bus };
    // SAFETY: the caller's promise, and the flags say which form the handler has.
    unsafe {
        let was_sent = (*info).si_code <= 0;
        match previous.sa_sigaction {
            libc::SIG_IGN if was_sent => {}
            // With the old action back, the fault repeats and has its usual effect; a sent signal must be sent again.
            libc::SIG_DFL | libc::SIG_IGN => {
                sigaction(signal, previous, std::ptr::null_mut());
                if was_sent {
                    libc::raise(signal);
                }
            }
            handler if previous.sa_flags & libc::SA_SIGINFO != 0 => {
                std::mem::transmute::<usize, WithInfo>(handler)(signal, info, machine)
            }
            handler => std::mem::transmute::<usize, Plain>(handler)(signal),
        }
    }
}
