//! Calls into generated code.

use std::mem::MaybeUninit;
use std::num::NonZeroUsize;
use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;

use super::callback::WAITING;
use super::transfer::{general_registers, places};
use super::{Jit, Landings, Registers};
use crate::air::{self, FunctionId};
use crate::catalog::TrapKind;
use crate::catalog::rows::Status;
use crate::codegen::host::Transfer;
use crate::codegen::{landings, position_at};
use crate::diag::Diagnostic;
use crate::mir::PReg;
use crate::mir::abi::{Place, WORD};
use crate::runtime::{Callbacks, Context, Executable, StackMap, TypedEntry, Unchecked, os};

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
            let mut run = || enter(cx, self.entry(function), transfer, call_program);

            let (status, fault) =
                if self.guarded.is_some() { os::catching_faults(&self.code, cx, run) } else { (run(), None) };

            if let (Some(offset), Some(guarded)) = (fault, &self.guarded) {
                (*cx).active.trap_pos = position_at(&guarded.positions, offset);
            }
            status.into_result()
        }
    }

    /// # Safety
    /// As for [`Executable::call`]. The lists start with the registers of the function's arguments and results, which
    /// `call_program` moves, and there is a mask for each result.
    #[inline(always)]
    unsafe fn call_in_registers(
        &self,
        cx: *mut Context,
        function: FunctionId,
        slots: &mut [u64],
        [arguments, results]: [&[PReg]; 2],
        masks: &[u64],
        call_program: usize,
    ) -> Result<(), TrapKind> {
        let mut room = MaybeUninit::uninit();
        let transfer = Transfer::new_in(&mut room, std::ptr::null_mut(), 0);
        // SAFETY: the caller's promise; nothing travels on the stack.
        unsafe {
            for (index, &reg) in arguments.iter().enumerate() {
                let Some(&bits) = slots.get(index) else { break };
                transfer.word(Place::Reg(reg)).write(bits);
            }
            self.enter(cx, function, transfer, call_program)?;
            for (index, &reg) in results.iter().enumerate() {
                let Some((slot, mask)) = slots.get_mut(index).zip(masks.get(index)) else { break };
                *slot = transfer.word(Place::Reg(reg)).read() & mask;
            }
        }
        Ok(())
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
        let mut room = MaybeUninit::uninit();
        let transfer = Transfer::new_in(&mut room, stack.as_mut_ptr(), stack.len());
        // SAFETY: the context is active, and the area has room for every place.
        unsafe {
            transfer.put(&places.arguments, &signature.params, slots);
            self.enter(cx, function, transfer, self.stubs.call_with_vectors)?;
            transfer.take(&places.results, &signature.results, slots);
        }
        Ok(())
    }

    /// # Safety
    /// As for [`Executable::call`].
    #[inline(always)]
    pub(super) unsafe fn run(
        &self,
        cx: *mut Context,
        function: FunctionId,
        slots: &mut [u64],
    ) -> Result<(), TrapKind> {
        let Some(registers) = &self.entries[function].registers else {
            // SAFETY: the caller's promise is the same.
            return unsafe { self.call_in_general(cx, function, slots) };
        };
        let Registers { arguments, results, masks, are_general } = registers;
        // SAFETY: the caller's promise is the same, and these are the function's registers.
        unsafe {
            if *are_general {
                // Stores to constant places hold up no later load, which saves a fifth of a short call.
                let stub = self.stubs.call_with_integers;
                self.call_in_registers(cx, function, slots, general_registers(), masks, stub)
            } else {
                let stub = self.stubs.call_with_words;
                self.call_in_registers(cx, function, slots, [arguments, results], masks, stub)
            }
        }
    }
}

// SAFETY: the code was generated from verified AIR, and the stubs keep both calling conventions.
unsafe impl Executable for Jit {
    unsafe fn call(&self, cx: *mut Context, function: FunctionId, slots: &mut [u64]) -> Result<(), TrapKind> {
        let outer = self.interop.as_ref().map(|_| WAITING.replace(cx));
        if self.interop.as_ref().is_some_and(|interop| !interop.thunks.is_empty()) {
            // SAFETY: the context is active, and only a store makes an instance that has callbacks.
            unsafe { (*(*(*cx).instance).strays).fuel.store((*cx).active.fuel, Relaxed) };
        }
        // SAFETY: the caller's promise is the same.
        let outcome = unsafe { self.run(cx, function, slots) };
        if let Some(outer) = outer {
            WAITING.set(outer);
        }
        outcome
    }

    fn callbacks(&self, cx: *mut Context) -> Result<Option<Box<dyn Callbacks>>, Diagnostic> {
        match &self.interop {
            Some(interop) if !interop.thunks.is_empty() => self.entries_for(cx, &interop.thunks).map(Some),
            _ => Ok(None),
        }
    }

    fn landing(&self, return_address: usize) -> Option<usize> {
        let Landings { offset, table } = self.interop.as_ref()?.landings.as_ref()?;
        let start = self.code.address + *offset as usize;
        landings::find(table, return_address.wrapping_sub(start).cast_signed())
            .map(|landing| start.wrapping_add_signed(landing))
    }

    fn entry(&self, function: FunctionId) -> usize {
        self.code.address + self.entries[function].offset as usize
    }

    fn direct_entry(&self, function: FunctionId) -> Option<NonZeroUsize> {
        NonZeroUsize::new(self.entry(function)).filter(|_| self.entries[function].is_self_contained)
    }

    fn typed_entry(&self) -> Option<TypedEntry> {
        self.typed_entry
    }

    fn c_address(&self, import: air::Symbol) -> Option<usize> {
        self.interop.as_ref()?.c_addresses.get(&import).copied()
    }

    fn stack_map(&self, return_address: usize) -> Option<&StackMap> {
        let maps = &self.interop.as_ref()?.stack_maps;
        let offset = return_address.checked_sub(self.code.address)?;
        let index = maps.binary_search_by_key(&offset, |&(offset, _)| offset as usize).ok()?;
        Some(&maps[index].1)
    }

    fn code_bytes(&self) -> usize {
        self.code_bytes
    }

    fn unchecked(&self) -> Option<&dyn Unchecked> {
        Some(self.guarded.as_deref()?)
    }
}
