//! The contract between a store and the code that a backend has made.

use std::num::NonZeroUsize;

use super::{Context, StackMap};
use crate::air::{FunctionId, Symbol};
use crate::catalog::TrapKind;
use crate::diag::Diagnostic;

/// What a backend makes of a module.
///
/// # Safety
/// The store relies on `call` to do what the module says, and nothing else.
pub unsafe trait Executable: Send + Sync {
    /// Runs a function that the module defines. On a trap, it notes the position in the context.
    ///
    /// # Safety
    /// `cx` is an active context of an instance of this module, and `slots` holds valid arguments and is long
    /// enough for the results, which replace them. A value takes [`Type::words`](crate::catalog::Type::words) slots.
    unsafe fn call(&self, cx: *mut Context, function: FunctionId, slots: &mut [u64]) -> Result<(), TrapKind>;

    /// A word that the backend wants kept in the record of a function, for indirect calls.
    #[doc(hidden)]
    fn entry(&self, _function: FunctionId) -> usize {
        0
    }

    /// The address at which a function can be called by the host's C convention, with no context. Its integers and
    /// bools travel zero-extended to 64 bits.
    #[doc(hidden)]
    fn direct_entry(&self, _function: FunctionId) -> Option<NonZeroUsize> {
        None
    }

    /// The stub for the function that the options have named, if it has one.
    #[doc(hidden)]
    fn typed_entry(&self) -> Option<TypedEntry> {
        None
    }

    /// The address of an import that was found in C, and so is not the host's to supply.
    #[doc(hidden)]
    fn c_address(&self, _import: Symbol) -> Option<usize> {
        None
    }

    /// The code by which C calls the functions of the instance with this context, if it can.
    #[doc(hidden)]
    fn callbacks(&self, _cx: *mut Context) -> Result<Option<Box<dyn Callbacks>>, Diagnostic> {
        Ok(None)
    }

    /// Where the code goes on if the call that would return to this address throws.
    #[doc(hidden)]
    fn landing(&self, _return_address: usize) -> Option<usize> {
        None
    }

    /// As [`Program::stack_map`](super::Program::stack_map).
    fn stack_map(&self, _return_address: usize) -> Option<&StackMap> {
        None
    }

    /// The size of the code that was generated.
    fn code_bytes(&self) -> usize;

    /// If it leaves the bounds checks on its memory to guard pages, the way to compile it with them.
    #[doc(hidden)]
    fn unchecked(&self) -> Option<&dyn Unchecked> {
        None
    }
}

/// Code that takes a function's arguments as [`Executable::direct_entry`] does, and then the address of a `Visit`.
#[derive(Clone, Copy, Debug)]
pub struct TypedEntry {
    pub(crate) address: NonZeroUsize,
    pub(crate) context_use: ContextUse,
}

/// What a call has to fill in of a program's context. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(not(jit_host), expect(dead_code))]
pub(crate) enum ContextUse {
    /// The fuel and the interrupt flags.
    Budget,
    /// All that handlers and host functions reach.
    Run,
    /// The stack limit too.
    StackLimit,
}

/// The addresses at which C calls one instance's functions.
pub trait Callbacks: Send {
    /// That of a function whose address the module takes.
    fn address(&self, function: FunctionId) -> Option<usize>;
}

/// Code that must run only on a memory with guard pages.
pub trait Unchecked {
    /// The same module, compiled for any memory.
    fn with_bounds_checks(&self) -> Result<Box<dyn Executable>, Diagnostic>;
}
