//! Linking generated functions in memory, and the calls into and out of them.

use std::cell::Cell;
use std::num::NonZeroUsize;
use std::sync::{Arc, Once, OnceLock};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::perf_map;
use super::unwind::{self, Registration};
use crate::air::{self, Declarations, FunctionId, Signature};
use crate::backend::Options;
use crate::backend::machine::Generated;
use crate::base::IdVec;
use crate::catalog::rows::Status;
use crate::catalog::{Opcode, TrapKind, Type};
use crate::diag::{Code, Diagnostic, Pos};
use crate::mir::Symbol;
use crate::mir::abi::{Place, WORD};
use crate::runtime::{Context, Executable, StackMap, call_import, call_record, handler, os};
use crate::x86_64::emit::stubs::{self, Transfer};
use crate::x86_64::emit::{ALIGNMENT, MachineCode, Relocation};
use crate::x86_64::{abi, reg};

/// What fills the space between functions: `int3`.
const PADDING: u8 = 0xcc;

/// The stubs that every program shares, by their addresses.
struct Stubs {
    enter: usize,
    call_program: usize,
    call_foreign: usize,
    /// It is registered along with the first program that is.
    unwind_table: usize,
    registered: Once,
    _code: os::Code,
}

/// Programs that are named for perf have stubs of their own, which are named too.
fn shared_stubs(is_named: bool) -> Result<&'static Stubs, Diagnostic> {
    static STUBS: [OnceLock<Stubs>; 2] = [const { OnceLock::new() }; 2];
    let shared = &STUBS[usize::from(is_named)];
    if let Some(stubs) = shared.get() {
        return Ok(stubs);
    }
    let pieces =
        [stubs::enter(), stubs::call_program(), stubs::call_foreign(call_foreign as *const () as usize)];
    let mut image = Vec::new();
    let starts = pieces.each_ref().map(|code| append(&mut image, code));
    let table = unwind::append_table(&mut image, pieces.iter().zip(starts));
    let code = load(&image, is_named)?;
    if is_named {
        let names = ["<enter>", "<call program>", "<foreign>"].map(str::to_owned);
        let placed = names.into_iter().zip(&pieces).zip(starts);
        perf_map::add(code.address, placed.map(|((name, code), start)| (name, code, start)))?;
    }
    let [enter, call_program, call_foreign] = starts.map(|start| code.address + start as usize);
    let (unwind_table, registered) = (code.address + table, Once::new());
    Ok(shared.get_or_init(|| Stubs {
        enter,
        call_program,
        call_foreign,
        unwind_table,
        registered,
        _code: code,
    }))
}

/// perf consults its map only for memory that belongs to no file.
fn load(image: &[u8], is_named: bool) -> Result<os::Code, Diagnostic> {
    let code = if is_named { os::Code::anonymous(image) } else { os::Code::new(image) };
    code.map_err(|error| Diagnostic::new(Code::Resources, format!("cannot map memory for code: {error}")))
}

pub(super) struct Jit {
    decls: Arc<Declarations>,
    /// Its table lies in `code`, so it must be dropped first.
    _registration: Option<Registration>,
    code: os::Code,
    code_bytes: usize,
    entries: IdVec<FunctionId, Entry>,
    stubs: &'static Stubs,
    has_guard_pages: bool,
    /// With guard pages, where the source position changes in the code, to tell where a fault was.
    positions: Vec<(u32, Pos)>,
    /// What few programs have, kept apart so that the others stay small.
    interop: Option<Box<Interop>>,
}

struct Interop {
    c_addresses: FxHashMap<air::Symbol, usize>,
    /// By the offset that each call returns to, in order.
    stack_maps: Vec<(u32, StackMap)>,
}

/// How the host enters a function.
#[derive(Clone, Default)]
struct Entry {
    offset: u32,
    is_self_contained: bool,
    /// The register of each argument and then of each result, if they all have one.
    registers: Option<[u8; 16]>,
}

fn registers(signature: &Signature) -> Option<[u8; 16]> {
    let (places, mut registers) =
        (abi::AIRLOOM.facts().places(&signature.params, &signature.results), [0; _]);
    for (index, place) in places.arguments.iter().chain(&places.results).enumerate() {
        let Place::Reg(reg) = place else { return None };
        *registers.get_mut(index)? = reg.0;
    }
    Some(registers)
}

/// A vector register holds anything above an `f32`.
fn clean(bits: u64, ty: Type) -> u64 {
    if ty == Type::F32 { bits as u32 as u64 } else { bits }
}

fn append(image: &mut Vec<u8>, code: &MachineCode) -> u32 {
    let start = image.len().next_multiple_of(ALIGNMENT as usize);
    image.resize(start, PADDING);
    image.extend(&code.bytes);
    start as u32
}

impl Jit {
    /// Rust's code may lie further away than a call reaches, so each function of it gets a veneer.
    pub fn link(
        module: &air::Verified,
        functions: Vec<Generated>,
        c_addresses: FxHashMap<air::Symbol, usize>,
        has_guard_pages: bool,
        options: &Options,
    ) -> Result<Jit, Diagnostic> {
        let decls = module.module.decls.clone();
        let (stubs, size) = (
            shared_stubs(options.perf_map)?,
            functions.iter().map(|it| it.code.bytes.len() + ALIGNMENT as usize).sum(),
        );
        if size > 1 << 30 {
            return Err(Diagnostic::new(Code::Limit, "the machine code exceeds 1 GiB"));
        }
        let (mut image, mut veneers) = (Vec::with_capacity(size), FxHashMap::default());
        let (mut entries, mut thunks) = (IdVec::default(), FxHashMap::default());
        entries.reset(decls.functions.len(), Entry::default());
        let starts = Vec::from_iter(functions.iter().map(|generated| append(&mut image, &generated.code)));
        for (&Generated { symbol, is_self_contained, .. }, &offset) in functions.iter().zip(&starts) {
            if let Symbol::Function(function) = symbol {
                entries[function] =
                    Entry { offset, is_self_contained, registers: registers(decls.signature_of(function)) };
            } else {
                thunks.insert(symbol, offset);
            }
        }
        let placed = || functions.iter().map(|generated| &generated.code).zip(starts.iter().copied());
        for (code, start) in placed() {
            for &Relocation { offset, symbol, addend } in &code.relocations {
                let mut veneer = |address| {
                    let make = || {
                        let code = stubs::veneer(address);
                        (append(&mut image, &code), code)
                    };
                    veneers.entry(symbol).or_insert_with(make).0
                };
                let target = match symbol {
                    Symbol::Function(function) => entries[function].offset,
                    Symbol::CEntry(function) => c_addresses
                        .get(&function.into())
                        .map_or_else(|| thunks[&symbol], |&address| veneer(address)),
                    Symbol::CurrentContext => veneer(current_context as *const () as usize),
                    Symbol::CallImport => veneer(call_import as *const () as usize),
                    Symbol::CallForeign => veneer(stubs.call_foreign),
                    Symbol::Handler(intrinsic) => {
                        let address = intrinsic
                            .info()
                            .eval
                            .map(|eval| eval as usize)
                            .or(handler(intrinsic).map(|run| run as usize));
                        let missing = || {
                            Diagnostic::new(
                                Code::Unsupported,
                                format!("the native backend has no rule for `{}`", intrinsic.name()),
                            )
                        };
                        veneer(address.ok_or_else(missing)?)
                    }
                    _ => unreachable!("{symbol:?} exists only ahead of time"),
                };
                let distance = target.wrapping_sub(start + offset).wrapping_add_signed(addend);
                image[(start + offset) as usize..][..4].copy_from_slice(&distance.to_le_bytes());
            }
        }
        let pieces = || {
            let own = functions.iter().zip(&starts).map(|(it, &start)| (it.symbol, &it.code, start));
            own.chain(veneers.iter().map(|(&symbol, (start, code))| (symbol, code, *start)))
        };
        let code_bytes = image.len();
        let table = unwind::is_wanted(options.unwind, &functions)
            .then(|| unwind::append_table(&mut image, pieces().map(|(_, code, start)| (code, start))));
        let code = load(&image, options.perf_map)?;
        if options.perf_map {
            let name = perf_map::namer(&decls);
            perf_map::add(code.address, pieces().map(|(symbol, code, start)| (name(symbol), code, start)))?;
        }
        // SAFETY: both are tables. The stubs are never dropped, and the code only after its registration.
        let register = |table| unsafe {
            stubs.registered.call_once(|| Registration::new(stubs.unwind_table).leak());
            Registration::new(code.address + table)
        };
        let located = placed().filter(|_| has_guard_pages).flat_map(|(code, start)| {
            let end = code.positions.first().map(|_| (code.code_len as u32, Pos::NONE));
            code.positions.iter().copied().chain(end).map(move |(offset, pos)| (start + offset, pos))
        });
        let maps = placed()
            .flat_map(|(code, start)| code.stack_maps.iter().map(move |(at, map)| (start + at, map.clone())));
        let stack_maps = Vec::from_iter(maps);
        let is_plain = !module.used().has_opcode(Opcode::CallPtr)
            && c_addresses.is_empty()
            && stack_maps.is_empty()
            && thunks.is_empty();
        Ok(Jit {
            positions: located.collect(),
            interop: (!is_plain).then(|| Box::new(Interop { c_addresses, stack_maps })),
            decls,
            _registration: table.map(register),
            code,
            code_bytes,
            entries,
            stubs,
            has_guard_pages,
        })
    }
}

impl Transfer {
    /// # Safety
    /// `stack` must reach each place on the stack.
    unsafe fn word(&mut self, place: Place) -> *mut u64 {
        match place {
            Place::Reg(reg) => self.registers[reg.index()].as_mut_ptr(),
            // SAFETY: the caller's promise.
            Place::Stack(offset) => unsafe { self.stack.add((offset / WORD) as usize) },
        }
    }

    /// # Safety
    /// As for `word`.
    unsafe fn put(&mut self, places: &[Place], slots: &[u64]) {
        // SAFETY: the caller's promise.
        places.iter().zip(slots).for_each(|(&place, &bits)| unsafe { *self.word(place) = bits });
    }

    /// # Safety
    /// As for `word`, and each place must have been filled.
    unsafe fn take(&mut self, places: &[Place], types: &[Type], slots: &mut [u64]) {
        for ((&place, &ty), slot) in places.iter().zip(types).zip(slots) {
            // SAFETY: the caller's promise.
            *slot = clean(unsafe { *self.word(place) }, ty);
        }
    }
}

impl Jit {
    /// # Safety
    /// The context is active, and `transfer` holds the function's arguments and has room for its results.
    #[inline(always)]
    unsafe fn enter(
        &self,
        cx: *mut Context,
        function: FunctionId,
        transfer: &mut Transfer,
    ) -> Result<(), TrapKind> {
        type Enter = unsafe extern "sysv64" fn(*mut Context, usize, &mut Transfer, usize) -> Status;
        // SAFETY: the caller's promise, and the stub has the type `Enter`.
        unsafe {
            if os::stack_pointer().saturating_sub(transfer.stack_words * WORD as usize)
                < (*cx).active.stack_limit
            {
                return Err(TrapKind::StackExhausted);
            }
            let enter = std::mem::transmute::<usize, Enter>(self.stubs.enter);
            let run = || enter(cx, self.entry(function), transfer, self.stubs.call_program);
            let outer = self
                .interop
                .as_ref()
                .map(|_| CURRENT.replace((cx, self.code.address, self.code.address + self.code_bytes)));
            let (status, fault) = os::catching_faults(&self.code, cx, run);
            outer.into_iter().for_each(|outer| CURRENT.set(outer));
            if let Some(offset) = fault {
                let earlier =
                    &self.positions[..self.positions.partition_point(|entry| entry.0 as usize <= offset)];
                (*cx).active.trap_pos = earlier.last().map_or(Pos::NONE, |entry| entry.1);
            }
            status.into_result()
        }
    }

    /// # Safety
    /// As for [`Executable::call`].
    #[inline(never)]
    unsafe fn call_on_stack(
        &self,
        cx: *mut Context,
        function: FunctionId,
        slots: &mut [u64],
    ) -> Result<(), TrapKind> {
        let signature = self.decls.signature_of(function);
        let places = abi::AIRLOOM.facts().places(&signature.params, &signature.results);
        let mut stack =
            SmallVec::<[u64; 8]>::from_elem(0, (places.total_bytes / WORD).next_multiple_of(2) as usize);
        let mut transfer =
            Transfer { registers: Transfer::UNFILLED, stack: stack.as_mut_ptr(), stack_words: stack.len() };
        // SAFETY: the context is active, and the area has room for every place.
        unsafe {
            transfer.put(&places.arguments, slots);
            self.enter(cx, function, &mut transfer)?;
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
            return unsafe { self.call_on_stack(cx, function, slots) };
        };
        let signature = self.decls.signature_of(function);
        let (arguments, results) = registers.split_at(signature.params.len());
        let mut transfer =
            Transfer { registers: Transfer::UNFILLED, stack: std::ptr::null_mut(), stack_words: 0 };
        arguments
            .iter()
            .zip(&*slots)
            .for_each(|(&reg, &bits)| _ = transfer.registers[usize::from(reg)].write(bits));
        // SAFETY: the context is active, and nothing travels on the stack.
        unsafe { self.enter(cx, function, &mut transfer) }?;
        for ((&reg, &ty), slot) in results.iter().zip(&signature.results).zip(slots) {
            // SAFETY: the stub has stored every register that can hold a result.
            *slot = clean(unsafe { transfer.registers[usize::from(reg)].assume_init() }, ty);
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

    fn needs_guard_pages(&self) -> bool {
        self.has_guard_pages
    }
}

thread_local! {
    /// Of the innermost call on this thread that can reach C: its context, and the start and end of its code.
    static CURRENT: Cell<(*mut Context, usize, usize)> = const { Cell::new((std::ptr::null_mut(), 0, 0)) };
}

extern "sysv64" fn current_context(thunk: usize) -> *mut Context {
    let (context, start, end) = CURRENT.get();
    if !(start..end).contains(&thunk) {
        eprintln!(
            "airloom: C called a function of a program that is not the one waiting for it on this thread"
        );
        std::process::abort();
    }
    context
}

/// Calls the context's `callee`, which belongs to the host or to another instance.
///
/// # Safety
/// Only the stub calls this, for generated code that has set `callee` and passed arguments of `callee_signature`.
unsafe extern "sysv64" fn call_foreign(cx: *mut Context, transfer: &mut Transfer) -> Status {
    // SAFETY: the caller's promise; the outgoing area is laid out by the same signature.
    unsafe {
        let (record, signature) = (&*(*cx).callee, &(*cx).decls().signatures[(*cx).callee_signature]);
        if record.signature() != signature {
            return Status::trap(TrapKind::SignatureMismatch);
        }
        let places = abi::AIRLOOM.facts().places(&signature.params, &signature.results);
        // An unwinder reads this during the call, so it must not be put off.
        let top = transfer.word(Place::Reg(reg::RSP));
        top.write_volatile(*top + u64::from(places.argument_bytes));
        let mut slots = SmallVec::<[u64; 8]>::from_elem(0, signature.slot_count());
        transfer.take(&places.arguments, &signature.params, &mut slots);
        if let Err(kind) = call_record(&raw mut (*cx).active, (*cx).memory, record, &mut slots) {
            return Status::trap(kind);
        }
        transfer.put(&places.results, &slots);
        Status::OK
    }
}
