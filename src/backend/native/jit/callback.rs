//! Calls from C back into a program, on any thread and any stack.
//!
//! Each instance has a few instructions of its own for each function whose address is taken, which name the instance and
//! jump to the function's thunk. That hands its arguments to [`callback`], which runs the function on a context's header of
//! its own. So callbacks need not nest, as those on coroutines do not.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;

use super::Jit;
use super::image::CodeImage;
use crate::air::FunctionId;
use crate::backend::Options;
use crate::backend::target::HOST;
use crate::catalog::TrapKind;
use crate::catalog::rows::Status;
use crate::codegen::host::Stub;
use crate::diag::Diagnostic;
use crate::runtime::context::Activation;
use crate::runtime::{Callbacks, Context, Origin, Run, Trap, call_record, os};

thread_local! {
    /// The context of the innermost call that the host has made on this thread, of a program that can reach C.
    pub(super) static WAITING: Cell<*mut Context> = const { Cell::new(std::ptr::null_mut()) };
}

/// The program and the instance that a thunk calls into.
pub(super) struct Callee {
    jit: *const Jit,
    home: *mut Context,
}

/// One instance's code for C to call.
struct Entries {
    addresses: FxHashMap<FunctionId, usize>,
    _callee: Box<Callee>,
    _code: os::Code,
}

// SAFETY: its pointers lead to its own instance and that one's program, and go with their store.
unsafe impl Send for Entries {}

impl Callbacks for Entries {
    fn address(&self, function: FunctionId) -> Option<usize> {
        self.addresses.get(&function).copied()
    }
}

impl Jit {
    /// Makes the code by which C calls the instance whose context is `home`. `thunks` has each function's thunk, by its offset.
    pub(super) fn entries_for(
        &self,
        home: *mut Context,
        thunks: &[(FunctionId, u32)],
    ) -> Result<Box<dyn Callbacks>, Diagnostic> {
        let (callee, mut image) = (Box::new(Callee { jit: self, home }), CodeImage::default());
        let instance = (&raw const *callee).expose_provenance();
        let starts = Vec::from_iter(thunks.iter().map(|&(function, offset)| {
            let thunk = self.code.address + offset as usize;
            (function, image.append(&(HOST.stub)(Stub::Callback { instance, thunk })))
        }));
        let code = image.load(&Options::default())?;
        let addresses =
            starts.into_iter().map(|(function, start)| (function, code.address + start as usize)).collect();
        Ok(Box::new(Entries { addresses, _callee: callee, _code: code }))
    }
}

/// The [`Handler`](crate::runtime::Handler) that runs the function `imm`. With a trap, it leaves in the first slot the context
/// whose call is to end.
///
/// # Safety
/// Only a thunk calls this, with the function's arguments, room for its results, and what the instance's code gave it.
pub(super) unsafe extern "C" fn callback(slots: *mut u64, imm: u64, callee: *const Callee) -> Status {
    // SAFETY: the caller's promise. A waiting context is active, and so is its run. Other threads may use the home
    // context meanwhile, so no reference to it is made.
    unsafe {
        let (jit, home, function) = (&*(*callee).jit, (*callee).home, FunctionId(imm as u32));
        let state = &*(*home).instance;
        let program = &*state.program.0;
        let (stack_limit, is_on_thread_stack) = os::callback_stack_limit(program.limits.stack_bytes);
        // A coroutine may outlive the call that waits now, so it borrows nothing of that.
        let outer = WAITING.get().as_ref().map(|waiting| waiting.active);
        let lender = outer.filter(|outer| is_on_thread_stack && (*outer.run).store == state.store);
        let fuel = outer.map_or_else(|| (*state.strays).fuel.load(Relaxed), |outer| outer.fuel);
        // A trap further in may skip this frame, so there is nothing here to drop if it has a lender.
        let mut own_run = ManuallyDrop::new(Run::new(state.store));
        let run = lender.map_or(&raw mut *own_run, |lender| lender.run);
        let interrupts = lender.map_or_else(|| program.metering.flags(None), |lender| lender.interrupts);
        let active = Activation {
            bindings: state.bindings.cast(),
            thread_globals: state.thread_globals(),
            ..Activation::new(stack_limit, fuel, interrupts, run)
        };
        let mut context =
            Context { memory: (*home).memory, ..Context::header(active, (*home).instance, home) };

        let slots =
            std::slice::from_raw_parts_mut(slots, jit.decls.signature_of(function).slot_count().max(1));
        let outcome = if jit.decls.is_import(function) {
            call_record(&raw mut context.active, context.memory, &*state.functions[function], slots)
        } else {
            jit.run(&raw mut context, function, slots)
        };
        if let Some(waiting) = WAITING.get().as_mut() {
            waiting.active.fuel = waiting.active.fuel.saturating_sub(fuel - context.active.fuel);
        }
        let status = outcome.map_or_else(|kind| pass_on(kind, &context, slots), |()| Status::OK);
        ManuallyDrop::drop(&mut own_run);
        status
    }
}

/// The [`Handler`](crate::runtime::Handler) that points the context to this thread's globals. It has no arguments or results.
///
/// # Safety
/// `cx` is active.
pub(super) unsafe extern "C" fn find_thread_globals(_: *mut u64, _: u64, cx: *mut Context) -> Status {
    // SAFETY: the caller's promise.
    unsafe { (*cx).active.thread_globals = (*(*cx).instance).thread_globals() };
    Status::OK
}

/// Gives a callback's trap to the call that waits on this thread, or else to the store.
///
/// # Safety
/// `context` is that of the callback, which has just ended.
#[cold]
unsafe fn pass_on(kind: TrapKind, context: &Context, slots: &mut [u64]) -> Status {
    // SAFETY: the caller's promise. A waiting context is active, and the home context lives as long as the store.
    unsafe {
        let (state, run, pos) = (context.state(), context.active.run, context.active.trap_pos);
        let (pos, origin) =
            (*run).kept().origin.take().unwrap_or_else(|| (pos, Origin::of(pos, &state.program.0)));
        let (cause, waiting) = ((*run).kept().cause.take(), WAITING.get());
        if waiting.is_null() {
            (*state.strays).add(Trap::new(kind, pos, origin, cause), &(*context.home).has_stray_trap);
            slots.fill(0);
            return Status::OK;
        }
        let run = &mut *(*waiting).active.run;
        let kept = run.kept();
        (kept.origin, kept.cause) = (Some((pos, origin)), cause);
        slots[0] = waiting as u64;
    }
    Status::trap(kind)
}
