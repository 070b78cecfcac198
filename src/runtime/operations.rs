//! What both backends call for work on run-time state: the `run` rows, and calls that leave the instance.

use std::ops::Range;

use super::context::{Activation, Context, FuncRecord, Layout, View};
use super::meter::{Interrupted, Watch};
use super::trap::Origin;
use super::{Caller, ImportFn, os};
use crate::air::{ElementsId, FunctionId, PAGE_BYTES, SegmentId, TableId};
use crate::catalog::rows::{EvalHandler, Status};
use crate::catalog::{Intrinsic, TrapKind};
use crate::diag::Pos;

/// About what it takes to keep a string, besides its text.
const STRING_OVERHEAD: usize = 64;

/// Takes slots that hold arguments and receive results, an instruction's operands, and the context.
pub(crate) type Handler = unsafe extern "C" fn(*mut u64, u64, *mut Context) -> Status;

/// The handler that is made from a row's `eval` or `run`.
pub(crate) fn handler(intrinsic: Intrinsic) -> Option<Handler> {
    // SAFETY: the two types differ only in what a thin pointer points to, which an `eval` does not look at.
    let eval = intrinsic.info().eval.map(|eval| unsafe { std::mem::transmute::<EvalHandler, Handler>(eval) });
    eval.or_else(|| rows::handler(intrinsic))
}

mod rows {
    #![allow(clippy::all, unused_braces, unused_imports, unused_parens, unused_variables)]
    #![allow(clippy::undocumented_unsafe_blocks, reason = "a row's comments stay in its table")]
    use std::sync::atomic::Ordering::SeqCst;
    use std::sync::atomic::*;

    use super::{Context, Handler};
    use crate::catalog::Intrinsic;
    use crate::catalog::rows::*;
    include!(concat!(env!("OUT_DIR"), "/run.rs"));
}

/// The [`Handler`] that calls the import whose function id is `imm`.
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

/// `len` items from `start`, if they lie among `total`.
fn within(start: u32, len: u32, total: usize, trap: TrapKind) -> Result<Range<usize>, TrapKind> {
    let end = u64::from(start) + u64::from(len);
    if end <= total as u64 { Ok(start as usize..end as usize) } else { Err(trap) }
}

fn copy<T: Copy>(
    target: &mut [T],
    source: &[T],
    (to, from, len): (u32, u32, u32),
    trap: TrapKind,
) -> Result<(), TrapKind> {
    let (to, from) = (within(to, len, target.len(), trap)?, within(from, len, source.len(), trap)?);
    target[to].copy_from_slice(&source[from]);
    Ok(())
}

fn copy_within<T: Copy>(
    items: &mut [T],
    (to, from, len): (u32, u32, u32),
    trap: TrapKind,
) -> Result<(), TrapKind> {
    within(to, len, items.len(), trap)?;
    items.copy_within(within(from, len, items.len(), trap)?, to as usize);
    Ok(())
}

fn fill<T: Copy>(items: &mut [T], to: u32, value: T, len: u32, trap: TrapKind) -> Result<(), TrapKind> {
    let range = within(to, len, items.len(), trap)?;
    items[range].fill(value);
    Ok(())
}

/// What a `run` row can do with `cx`. A method that changes anything takes `&mut self`, which only a row with `writes`
/// gets. The operands come from verified code, so they are in range.
impl Context {
    fn note_fraction(&mut self, value: f64) {
        let cause = format!("{value} is no whole number; `round(…)` gives the nearest one");
        // SAFETY: the context is active, so its run is alive, and nothing else uses that meanwhile.
        unsafe { (*self.active.run).kept().cause = Some(cause.into()) };
    }

    fn bytes(&self) -> &[u8] {
        // SAFETY: the view is current, and the memory changes only by way of `&mut self`.
        unsafe { self.memory.items() }
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the view is current, and only the running context reaches the memory.
        unsafe { self.memory.items_mut() }
    }

    fn table_view(&self, table: u32) -> *mut View {
        self.cell(Layout::table(TableId(table)))
    }

    fn table(&self, table: u32) -> &[u64] {
        // SAFETY: the view is current, and a table changes only by way of `&mut self`.
        unsafe { (*self.table_view(table)).items() }
    }

    fn table_mut(&mut self, table: u32) -> &mut [u64] {
        // SAFETY: the view is current, and only the running context reaches the table.
        unsafe { (*self.table_view(table)).items_mut() }
    }

    fn memory_size(&self) -> i32 {
        (self.bytes().len() as u64 / PAGE_BYTES) as i32
    }

    fn memory_grow(&mut self, pages: u32) -> i32 {
        let (memory, view) = (self.state().memory, Some(&mut self.memory));
        // SAFETY: the store owns the memory, and no reference into it is live.
        let grown = memory.and_then(|memory| unsafe { (*memory).grow(pages, 0, view) });
        grown.map_or(-1, u32::cast_signed)
    }

    fn memory_fill(&mut self, to: u32, value: u8, len: u32) -> Result<(), TrapKind> {
        fill(self.bytes_mut(), to, value, len, TrapKind::MemoryOutOfBounds)
    }

    fn memory_copy(&mut self, to: u32, from: u32, len: u32) -> Result<(), TrapKind> {
        copy_within(self.bytes_mut(), (to, from, len), TrapKind::MemoryOutOfBounds)
    }

    fn memory_init(&mut self, segment: u32, to: u32, from: u32, len: u32) -> Result<(), TrapKind> {
        let is_dropped = self.state().dropped_segments[SegmentId(segment)].get();
        let source = if is_dropped { &[][..] } else { &self.decls().segments[SegmentId(segment)].bytes };
        copy(self.bytes_mut(), source, (to, from, len), TrapKind::MemoryOutOfBounds)
    }

    fn segment_drop(&mut self, segment: u32) {
        self.state().dropped_segments[SegmentId(segment)].set(true);
    }

    pub(crate) fn table_get(&self, table: u32, index: u32) -> Result<u64, TrapKind> {
        self.table(table).get(index as usize).copied().ok_or(TrapKind::TableOutOfBounds)
    }

    fn table_size(&self, table: u32) -> i32 {
        self.table(table).len() as i32
    }

    fn table_grow(&mut self, table: u32, value: u64, count: u32) -> i32 {
        let table = self.state().tables[TableId(table)];
        // SAFETY: the store owns the table, and no reference into it is live.
        unsafe { (*table).grow(count, value, None) }.map_or(-1, u32::cast_signed)
    }

    fn table_fill(&mut self, table: u32, to: u32, value: u64, len: u32) -> Result<(), TrapKind> {
        fill(self.table_mut(table), to, value, len, TrapKind::TableOutOfBounds)
    }

    fn table_copy(&mut self, target: u32, source: u32, to: u32, from: u32, len: u32) -> Result<(), TrapKind> {
        // Two imports may be one table.
        if self.state().tables[TableId(target)] == self.state().tables[TableId(source)] {
            return copy_within(self.table_mut(target), (to, from, len), TrapKind::TableOutOfBounds);
        }
        // SAFETY: the view is current, and it is not the target's.
        let source = unsafe { (*self.table_view(source)).items() };
        copy(self.table_mut(target), source, (to, from, len), TrapKind::TableOutOfBounds)
    }

    fn table_init(
        &mut self,
        table: u32,
        elements: u32,
        to: u32,
        from: u32,
        len: u32,
    ) -> Result<(), TrapKind> {
        // SAFETY: the store owns the list, and never changes it.
        let source = unsafe { &*self.state().elements[ElementsId(elements)].get() };
        copy(self.table_mut(table), source, (to, from, len), TrapKind::TableOutOfBounds)
    }

    fn elements_drop(&mut self, elements: u32) {
        self.state().elements[ElementsId(elements)].set(&[]);
    }

    fn function_ref(&self, function: u32) -> u64 {
        self.state().functions[FunctionId(function)] as u64
    }

    fn string(&self, string: u32) -> u64 {
        &raw const self.state().program.0.strings[string as usize] as u64
    }

    fn make_string(&mut self, parts: &[&str]) -> Result<u64, TrapKind> {
        // SAFETY: the context is active, so its run is alive, and nothing else uses that meanwhile.
        let run = unsafe { &mut *self.active.run };
        run.kept().made_bytes += STRING_OVERHEAD + parts.iter().map(|part| part.len()).sum::<usize>();
        if run.kept().made_bytes > self.state().program.0.limits.string_bytes {
            return Err(TrapKind::TooMuchText);
        }
        Ok(run.keep(parts.concat().into()))
    }

    fn spend_fuel(&mut self) -> Result<(), TrapKind> {
        self.active.fuel = self.active.fuel.checked_sub(1).ok_or(TrapKind::OutOfFuel)?;
        Ok(())
    }

    pub(super) fn check_interrupt(&self) -> Result<(), TrapKind> {
        // SAFETY: the flags outlive the call.
        let watch = Watch(self.active.interrupts.map(|flag| unsafe { &*flag }));
        watch.check().map_err(|Interrupted| TrapKind::Interrupted)
    }
}
