//! Linking generated functions in memory, and the calls into and out of them.

use std::io;
use std::num::NonZeroUsize;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::air::{Declarations, FunctionId};
use crate::backend::machine::Generated;
use crate::base::IdVec;
use crate::catalog::rows::Status;
use crate::catalog::{TrapKind, Type};
use crate::diag::{Code, Diagnostic};
use crate::mir::Symbol;
use crate::mir::abi::{Place, WORD};
use crate::runtime::{Context, Executable, call_import, call_record, handler, os};
use crate::x86_64::abi;
use crate::x86_64::emit::stubs::{self, Transfer};
use crate::x86_64::emit::{ALIGNMENT, MachineCode, Relocation};

/// What fills the space between functions: `int3`.
const PADDING: u8 = 0xcc;

/// The stubs that every program shares.
struct Stubs {
    enter: os::Code,
    call_program: os::Code,
    call_foreign: os::Code,
}

fn shared_stubs() -> io::Result<&'static Stubs> {
    static STUBS: OnceLock<Stubs> = OnceLock::new();
    if let Some(stubs) = STUBS.get() {
        return Ok(stubs);
    }
    let code =
        [stubs::enter(), stubs::call_program(), stubs::call_foreign(call_foreign as *const () as usize)];
    let [enter, call_program, call_foreign] = code.map(|code| os::Code::new(&code.bytes));
    let stubs = Stubs { enter: enter?, call_program: call_program?, call_foreign: call_foreign? };
    Ok(STUBS.get_or_init(|| stubs))
}

pub(super) struct Jit {
    decls: Arc<Declarations>,
    code: os::Code,
    code_bytes: usize,
    /// Where each function starts, and whether it is self-contained.
    entries: IdVec<FunctionId, (u32, bool)>,
    stubs: &'static Stubs,
    has_guard_pages: bool,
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
        decls: Arc<Declarations>,
        functions: Vec<Generated>,
        has_guard_pages: bool,
    ) -> Result<Jit, Diagnostic> {
        let refused =
            |error| Diagnostic::new(Code::Resources, format!("cannot map memory for code: {error}"));
        let (stubs, size) = (
            shared_stubs().map_err(refused)?,
            functions.iter().map(|it| it.code.bytes.len() + ALIGNMENT as usize).sum(),
        );
        if size > 1 << 30 {
            return Err(Diagnostic::new(Code::Limit, "the machine code exceeds 1 GiB"));
        }
        let (mut image, mut veneers) = (Vec::with_capacity(size), FxHashMap::default());
        let entries: IdVec<FunctionId, _> =
            functions.iter().map(|it| (append(&mut image, &it.code), it.is_self_contained)).collect();
        for (Generated { code, .. }, (start, _)) in functions.iter().zip(entries.iter()) {
            for &Relocation { offset, symbol, addend } in &code.relocations {
                let mut veneer = |address| {
                    *veneers.entry(symbol).or_insert_with(|| append(&mut image, &stubs::veneer(address)))
                };
                let target = match symbol {
                    Symbol::Function(function) => entries[function].0,
                    Symbol::CallImport => veneer(call_import as *const () as usize),
                    Symbol::CallForeign => veneer(stubs.call_foreign.address),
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
                };
                let distance = target.wrapping_sub(start + offset).wrapping_add_signed(addend);
                image[(start + offset) as usize..][..4].copy_from_slice(&distance.to_le_bytes());
            }
        }
        Ok(Jit {
            decls,
            code: os::Code::new(&image).map_err(refused)?,
            code_bytes: image.len(),
            entries,
            stubs,
            has_guard_pages,
        })
    }
}

impl Transfer {
    /// # Safety
    /// `stack` must reach each place on the stack.
    unsafe fn word(&mut self, place: Place) -> &mut u64 {
        match place {
            Place::Reg(reg) => &mut self.registers[reg.index()],
            // SAFETY: the caller's promise.
            Place::Stack(offset) => unsafe { &mut *self.stack.add((offset / WORD) as usize) },
        }
    }

    /// # Safety
    /// As for `word`.
    unsafe fn put(&mut self, places: &[Place], slots: &[u64]) {
        // SAFETY: the caller's promise.
        places.iter().zip(slots).for_each(|(&place, &bits)| unsafe { *self.word(place) = bits });
    }

    /// A vector register holds anything above an `f32`.
    ///
    /// # Safety
    /// As for `word`.
    unsafe fn take(&mut self, places: &[Place], types: &[Type], slots: &mut [u64]) {
        for ((&place, &ty), slot) in places.iter().zip(types).zip(slots) {
            // SAFETY: the caller's promise.
            *slot = unsafe { *self.word(place) } & if ty == Type::F32 { u32::MAX.into() } else { u64::MAX };
        }
    }
}

// SAFETY: the code was generated from verified AIR, and the stubs keep both calling conventions.
unsafe impl Executable for Jit {
    unsafe fn call(&self, cx: *mut Context, function: FunctionId, slots: &mut [u64]) -> Result<(), TrapKind> {
        type Enter = unsafe extern "sysv64" fn(*mut Context, usize, &mut Transfer, usize) -> Status;
        let signature = self.decls.signature_of(function);
        let places = abi::AIRLOOM.facts().places(&signature.params, &signature.results);
        let mut stack =
            SmallVec::<[u64; 8]>::from_elem(0, (places.total_bytes / WORD).next_multiple_of(2) as usize);
        let mut transfer =
            Transfer { registers: [0; _], stack: stack.as_mut_ptr(), stack_words: stack.len() };
        // SAFETY: the context is active, the area has room for every place, and the stub has the type `Enter`.
        unsafe {
            if os::stack_pointer().saturating_sub(places.total_bytes as usize) < (*cx).active.stack_limit {
                return Err(TrapKind::StackExhausted);
            }
            transfer.put(&places.arguments, slots);
            let enter = std::mem::transmute::<usize, Enter>(self.stubs.enter.address);
            os::catching_faults(&self.code, cx, || {
                enter(cx, self.entry(function), &mut transfer, self.stubs.call_program.address)
            })
            .into_result()?;
            transfer.take(&places.results, &signature.results, slots);
        }
        Ok(())
    }

    fn entry(&self, function: FunctionId) -> usize {
        self.code.address + self.entries[function].0 as usize
    }

    fn direct_entry(&self, function: FunctionId) -> Option<NonZeroUsize> {
        NonZeroUsize::new(self.entry(function)).filter(|_| self.entries[function].1)
    }

    fn code_bytes(&self) -> usize {
        self.code_bytes
    }

    fn needs_guard_pages(&self) -> bool {
        self.has_guard_pages
    }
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
        let mut slots = SmallVec::<[u64; 8]>::from_elem(0, signature.slot_count());
        transfer.take(&places.arguments, &signature.params, &mut slots);
        if let Err(kind) = call_record(&raw mut (*cx).active, (*cx).memory, record, &mut slots) {
            return Status::trap(kind);
        }
        transfer.put(&places.results, &slots);
        transfer.stack_words = (places.argument_bytes / WORD) as usize;
        Status::OK
    }
}
