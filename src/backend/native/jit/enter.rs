//! Calls into generated code: from the host, and back from C.

use std::cell::Cell;
use std::num::NonZeroUsize;

use smallvec::SmallVec;

use super::Jit;
use super::transfer::{clean, places};
use crate::air::{self, FunctionId};
use crate::catalog::TrapKind;
use crate::catalog::rows::Status;
use crate::codegen::host::Transfer;
use crate::codegen::position_at;
use crate::mir::PReg;
use crate::mir::abi::{Place, WORD};
use crate::runtime::{Context, Executable, StackMap, Unchecked, os};

impl Jit {
    /// # Safety
    /// The context is active, and `transfer` holds the function's arguments and has room for its results.
    /// `call_program` is a stub that moves all of each.
    #[inline(always)]
    unsafe fn enter(
        &self,
        cx: *mut Context,
        function: FunctionId,
        transfer: &mut Transfer,
        call_program: usize,
    ) -> Result<(), TrapKind> {
        type Enter = unsafe extern "C" fn(*mut Context, usize, &mut Transfer, usize) -> Status;
        // SAFETY: the caller's promise, and the stub has the type `Enter`.
        unsafe {
            if os::stack_pointer().saturating_sub(transfer.stack_words * WORD as usize)
                < (*cx).active.stack_limit
            {
                return Err(TrapKind::StackExhausted);
            }
            let enter = std::mem::transmute::<usize, Enter>(self.stubs.enter);
            let run = || enter(cx, self.entry(function), transfer, call_program);
            let outer = self
                .interop
                .as_ref()
                .map(|_| CURRENT.replace((cx, self.code.address, self.code.address + self.code_bytes)));
            let (status, fault) = os::catching_faults(&self.code, cx, run);
            if let Some(outer) = outer {
                CURRENT.set(outer);
            }
            if let (Some(offset), Some(guarded)) = (fault, &self.guarded) {
                (*cx).active.trap_pos = position_at(&guarded.positions, offset);
            }
            status.into_result()
        }
    }

    /// # Safety
    /// As for [`Executable::call`].
    #[inline(never)]
    unsafe fn call_in_general(
        &self,
        cx: *mut Context,
        function: FunctionId,
        slots: &mut [u64],
    ) -> Result<(), TrapKind> {
        let signature = self.decls.signature_of(function);
        let places = places(signature);
        let mut stack =
            SmallVec::<[u64; 8]>::from_elem(0, (places.total_bytes / WORD).next_multiple_of(2) as usize);
        let mut transfer =
            Transfer { registers: Transfer::UNFILLED, stack: stack.as_mut_ptr(), stack_words: stack.len() };
        // SAFETY: the context is active, and the area has room for every place.
        unsafe {
            transfer.put(&places.arguments, &signature.params, slots);
            self.enter(cx, function, &mut transfer, self.stubs.call_with_vectors)?;
            transfer.take(&places.results, &signature.results, slots);
        }
        Ok(())
    }
}

// SAFETY: the code was generated from verified AIR, and the stubs keep both calling conventions.
unsafe impl Executable for Jit {
    unsafe fn call(&self, cx: *mut Context, function: FunctionId, slots: &mut [u64]) -> Result<(), TrapKind> {
        let Some(registers) = &self.entries[function].registers else {
            // SAFETY: the caller's promise is the same.
            return unsafe { self.call_in_general(cx, function, slots) };
        };
        let signature = self.decls.signature_of(function);
        let (arguments, results) = registers.split_at(signature.params.len());
        let mut transfer =
            Transfer { registers: Transfer::UNFILLED, stack: std::ptr::null_mut(), stack_words: 0 };
        for (&reg, &bits) in arguments.iter().zip(&*slots) {
            // SAFETY: the place is a register.
            unsafe { transfer.word(Place::Reg(PReg(reg))).write(bits) };
        }
        // SAFETY: the context is active, and nothing travels on the stack.
        unsafe { self.enter(cx, function, &mut transfer, self.stubs.call_with_words) }?;
        for ((&reg, &ty), slot) in results.iter().zip(&signature.results).zip(slots) {
            // SAFETY: the stub has stored every register that can hold a result.
            *slot = clean(unsafe { transfer.word(Place::Reg(PReg(reg))).read() }, ty);
        }
        Ok(())
    }

    fn entry(&self, function: FunctionId) -> usize {
        self.code.address + self.entries[function].offset as usize
    }

    fn direct_entry(&self, function: FunctionId) -> Option<NonZeroUsize> {
        NonZeroUsize::new(self.entry(function)).filter(|_| self.entries[function].is_self_contained)
    }

    fn c_address(&self, import: air::Symbol) -> Option<usize> {
        self.interop.as_ref()?.c_addresses.get(&import).copied()
    }

    fn stack_map(&self, return_address: usize) -> Option<&StackMap> {
        let (maps, offset) =
            (&self.interop.as_ref()?.stack_maps, return_address.checked_sub(self.code.address)?);
        maps.binary_search_by_key(&offset, |entry| entry.0 as usize).ok().map(|index| &maps[index].1)
    }

    fn code_bytes(&self) -> usize {
        self.code_bytes
    }

    fn unchecked(&self) -> Option<&dyn Unchecked> {
        Some(self.guarded.as_deref()?)
    }
}

thread_local! {
    /// Of the innermost call on this thread that can reach C: its context, and the start and end of its code.
    static CURRENT: Cell<(*mut Context, usize, usize)> = const { Cell::new((std::ptr::null_mut(), 0, 0)) };
}

/// What a thunk that C calls back finds its context by.
pub(super) extern "C" fn current_context(thunk: usize) -> *mut Context {
    let (context, start, end) = CURRENT.get();
    if !(start..end).contains(&thunk) {
        eprintln!(
            "airloom: C called a function of a program that is not the one waiting for it on this thread"
        );
        std::process::abort();
    }
    context
}
