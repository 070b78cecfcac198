//! Calls that leave the instance: to the host, or into another instance.

use super::context::{Activation, FuncRecord, View};
use super::meter::Watch;
use super::trap::Origin;
use super::{Caller, ImportFn, os};
use crate::catalog::TrapKind;
use crate::diag::Pos;
#[cfg(jit_host)]
use {super::Context, crate::air::FunctionId, crate::catalog::rows::Status};

/// The [`Handler`](super::Handler) that calls the import whose function id is `imm`.
///
/// # Safety
/// `cx` is active, and `slots` fits the import's signature.
#[cfg(jit_host)]
pub(crate) unsafe extern "C" fn call_import(slots: *mut u64, imm: u64, cx: *mut Context) -> Status {
    // SAFETY: the caller's promise; linking checked that the record has the declared signature.
    let outcome = unsafe {
        let record = &*(*cx).state().functions[FunctionId(imm as u32)];
        let (from, slots) = (&raw mut (*cx).active, |count| std::slice::from_raw_parts_mut(slots, count));
        match &record.host {
            Some(host) => call_host(from, (*cx).memory, host, slots(host.slot_count)),
            None => call_record(from, (*cx).memory, record, slots(record.signature().slot_count())),
        }
    };
    outcome.map_or_else(Status::trap, |()| Status::OK)
}

/// As [`call_import`] for a call that is caught. The exception, or null, goes into the slot that the high half of `imm` names.
///
/// # Safety
/// As there, and `slots` has room for that.
#[cfg(jit_host)]
pub(crate) unsafe extern "C" fn try_call_import(slots: *mut u64, imm: u64, cx: *mut Context) -> Status {
    // SAFETY: the caller's promise.
    unsafe {
        let (status, thrown) =
            (call_import(slots, imm as u32 as u64, cx), std::mem::take(&mut (*cx).active.thrown));
        slots.add((imm >> u32::BITS) as usize).write(thrown);
        if thrown == 0 { status } else { Status::OK }
    }
}

/// # Safety
/// As for [`call_record`].
#[inline(always)]
unsafe fn call_host(
    from: *mut Activation,
    memory: View,
    host: &ImportFn,
    slots: &mut [u64],
) -> Result<(), TrapKind> {
    // SAFETY: the caller's promise.
    let call = || unsafe {
        let watch = Watch((*from).interrupts.map(|flag| &*flag));
        host.call(&mut Caller { run: &mut *(*from).run, memory, watch }, slots)
    };
    os::with_stack_left(call).unwrap_or(Err(TrapKind::StackExhausted))
}

/// Calls a host function, or enters an instance, on behalf of the call that `from` describes.
///
/// # Safety
/// `from` is that of a call in progress in the record's store, `memory` is its current memory, and `slots`
/// holds valid arguments and is long enough for the results.
pub(crate) unsafe fn call_record(
    from: *mut Activation,
    memory: View,
    record: &FuncRecord,
    slots: &mut [u64],
) -> Result<(), TrapKind> {
    // SAFETY: the caller's promise. `from` may lie in the very context that is entered, so both are only
    // copied through raw pointers.
    unsafe {
        let (run, cx) = ((*from).run, record.context);
        if let Some(host) = &record.host {
            return call_host(from, memory, host, slots);
        }
        if os::stack_pointer() < (*from).stack_limit {
            return Err(TrapKind::StackExhausted);
        }
        let state = (*cx).state();
        if !state.bindings.is_empty() && !(*run).kept().bindings.contains(&state.bindings) {
            (*run).kept().bindings.push(state.bindings);
        }
        let (bindings, thread_globals) = (state.bindings.cast(), state.thread_globals());
        let entered = Activation { bindings, thread_globals, trap_pos: Pos::NONE, ..*from };
        let outer = (&raw mut (*cx).active).replace(entered);
        let outcome = state.program.0.executable.call(cx, record.function, slots);
        let left = (&raw mut (*cx).active).replace(outer);
        (*from).fuel = left.fuel;
        if left.thrown != 0 {
            ((*from).thrown, (*from).thrown_at) = (left.thrown, left.trap_pos);
            (*state.exceptions).share(left.thrown);
        } else if outcome.is_err() {
            (*run)
                .kept()
                .origin
                .get_or_insert_with(|| (left.trap_pos, Origin::of(left.trap_pos, &state.program.0)));
        }
        outcome
    }
}
