//! What backends call for work on run-time state: the handlers of exceptions and of `run` rows, and the methods of `cx`.

use std::ops::Range;

use super::Run;
use super::context::{Context, Layout, View};
use super::exception::{Afterwards, Exceptions, RELEASES, TagRecord, tag_number};
use super::meter::{Interrupted, Watch};
use crate::air::{ElementsId, FunctionId, Imm, PAGE_BYTES, SegmentId, TableId, TagId};
use crate::catalog::rows::{EvalHandler, Status};
use crate::catalog::{Intrinsic, TrapKind, slots};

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

/// The [`Handler`] of `exn.new`.
///
/// # Safety
/// `cx` is active, `imm` names one of its tags, and `slots` holds that tag's values and has room for the result.
pub(crate) unsafe extern "C" fn new_exception(slots: *mut u64, imm: u64, cx: *mut Context) -> Status {
    // SAFETY: the caller's promise.
    unsafe {
        let (tag, exceptions) = (*cx).tag(Imm(imm).id());
        let words = std::slice::from_raw_parts(slots, slots::words(&tag.declared.types));
        match exceptions.make(tag, words, (*cx).state().program.0.limits.exception_bytes) {
            Ok(exception) => slots.write(exception),
            Err(kind) => return Status::trap(kind),
        }
    }
    Status::OK
}

/// The [`Handler`] of `exn.values`.
///
/// # Safety
/// `cx` is active, `imm` names one of its tags, and `slots` holds an exception and has room for that tag's values.
pub(crate) unsafe extern "C" fn exception_values(slots: *mut u64, imm: u64, cx: *mut Context) -> Status {
    let afterwards = if Imm(imm).part(1) == RELEASES { Afterwards::Release } else { Afterwards::Keep };
    // SAFETY: the caller's promise.
    unsafe {
        let (tag, exceptions) = (*cx).tag(Imm(imm).id());
        let Some(words) = exceptions.read(tag, slots.read(), afterwards) else {
            return Status::trap(TrapKind::TagMismatch);
        };
        slots.copy_from_nonoverlapping(words.as_ptr(), words.len());
    }
    Status::OK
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
    fn run(&mut self) -> &mut Run {
        // SAFETY: the context is active, so its run is alive, and nothing else uses that meanwhile.
        unsafe { &mut *self.active.run }
    }

    fn note_fraction(&mut self, value: f64) {
        let cause = format!("{value} is no whole number; `round(…)` gives the nearest one");
        self.run().kept().cause = Some(cause.into());
    }

    fn tag(&self, tag: TagId) -> (&TagRecord, &Exceptions) {
        let state = self.state();
        // SAFETY: linking gave each tag a record, and the instance the exceptions. The store owns both.
        unsafe { (&*state.tags[tag], &*state.exceptions) }
    }

    fn has_tag(&self, exception: u64, tag: u32) -> bool {
        tag_number(exception) == self.tag(TagId(tag)).0.number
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
        let most_bytes = self.state().program.0.limits.string_bytes;
        let run = self.run();
        run.kept().made_bytes += STRING_OVERHEAD + parts.iter().map(|part| part.len()).sum::<usize>();
        if run.kept().made_bytes > most_bytes {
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
