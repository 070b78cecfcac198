//! How to find a function's caller from any of its instructions.
//!
//! The emitter notes a [`Change`] after each instruction that builds or undoes the frame. Each format is written
//! from that list.
//!
//! A frame's *top* is the stack pointer with which it returns, so it lies above the arguments that the function pops.
//! A tail call may move the return address, but leaves the top where it is.

#[cfg(any(jit_host, feature = "object"))]
pub(crate) mod dwarf;

use crate::mir::PReg;

/// What holds from one place in the code onward. At first the return address is where the call left it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Change {
    /// The function pops this many bytes of arguments. It comes first.
    Pops(u32),
    /// The caller's value of the register was pushed.
    Push(PReg),
    Pop(PReg),
    /// The stack pointer fell by this much.
    Grow(i32),
    /// The caller's value of the register is at this offset from the stack pointer.
    Save(PReg, i32),
    /// The caller's value of the first register is in the second.
    #[cfg(jit_host)]
    Move(PReg, PReg),
    Restore(PReg),
    /// The return address is at this offset from the stack pointer.
    ReturnAt(i32),
    ReturnIn(PReg),
    /// This register, now equal to the stack pointer, stands for it. Meanwhile `Grow` changes nothing.
    Base(PReg),
    /// The prologue ends here. `Resume` comes back to this state.
    Body,
    Resume,
    /// As at first.
    Reset,
    /// The function has no caller.
    #[cfg(feature = "object")]
    Outermost,
}
