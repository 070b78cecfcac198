//! The execution context: all that generated code knows about its instance and the current call.
//!
//! A context is a fixed header followed by cells that depend on the module: a view of each table, then a
//! cell per global (its value, or for an import its address), then the address of each piece of data. Thread globals
//! lie apart, in a copy for each thread.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicU32};

use super::instance::InstanceState;
use super::{ImportFn, Run};
use crate::air::{
    BindingId, DataId, Declarations, FunctionId, GlobalId, Linkage, Signature, SignatureId, Symbol, TableId,
};
use crate::base::Id;
use crate::catalog::TrapKind;
use crate::diag::Pos;

/// Where a memory or table lies. Its owner keeps each copy current.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct View {
    pub base: *mut u8,
    /// In bytes for a memory, and in elements for a table.
    pub len: usize,
}

impl View {
    pub const EMPTY: View = View { base: null_mut(), len: 0 };

    /// The bytes of a memory, or the elements of a table.
    ///
    /// # Safety
    /// The view must be current, `T` its unit, and nothing may change the items while the slice lives.
    #[inline]
    pub unsafe fn items<T>(&self) -> &[T] {
        // SAFETY: the caller's promise.
        unsafe { &*self.slice() }
    }

    /// The same, to change.
    ///
    /// # Safety
    /// As for [`View::items`], and nothing else may read them either.
    #[inline]
    pub unsafe fn items_mut<T>(&mut self) -> &mut [T] {
        // SAFETY: the caller's promise.
        unsafe { &mut *self.slice() }
    }

    /// The items, at an address that is not null even if there are none.
    #[inline]
    pub fn slice<T>(self) -> *mut [T] {
        let base = if self.len == 0 { std::ptr::dangling_mut() } else { self.base.cast() };
        std::ptr::slice_from_raw_parts_mut(base, self.len)
    }
}

/// The part of a context that belongs to the call in progress.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Activation {
    /// The lowest address that the stack pointer may take.
    pub stack_limit: usize,
    /// Where the stack pointer goes on a trap; native code's entry sets it.
    pub entry_sp: usize,
    pub fuel: u64,
    /// The caller's flag and the engine's. Either stops the call.
    pub interrupts: [*const AtomicBool; 2],
    pub bindings: *mut u8,
    pub run: *mut Run,
    /// This thread's values of the thread globals.
    pub thread_globals: *mut u8,
    /// While the status `UncaughtException` is on its way to a caller that may catch it: the exception. Otherwise 0.
    pub thrown: u64,
    pub trap_pos: Pos,
    /// The `trap_pos` with which the last exception left the callee's instance.
    pub thrown_at: Pos,
}

impl Activation {
    /// One that has no bindings or thread globals yet.
    #[inline(always)]
    pub fn new(
        stack_limit: usize,
        fuel: u64,
        interrupts: [*const AtomicBool; 2],
        run: *mut Run,
    ) -> Activation {
        Activation {
            stack_limit,
            entry_sp: 0,
            fuel,
            interrupts,
            bindings: null_mut(),
            run,
            thread_globals: null_mut(),
            thrown: 0,
            trap_pos: Pos::NONE,
            thrown_at: Pos::NONE,
        }
    }

    /// Starts an exception on its way, and gives the status that carries it.
    pub fn throw(&mut self, exception: u64) -> TrapKind {
        self.thrown = exception;
        if exception == 0 { TrapKind::NullException } else { TrapKind::UncaughtException }
    }
}

/// The state of one instance, as backends see it.
#[repr(C)]
pub struct Context {
    pub(crate) active: Activation,
    pub(crate) memory: View,
    pub(crate) instance: *mut InstanceState,
    /// The function that native code is calling through the stub for other instances' and the host's.
    pub(crate) callee: *const FuncRecord,
    /// The signature that it is called with.
    pub(crate) callee_signature: SignatureId,
    /// Not zero once a callback has trapped on another thread.
    pub(crate) has_stray_trap: AtomicU32,
    /// The context that has the cells: this one, except in a callback from C, which runs on a header of its own.
    pub(crate) home: *mut Context,
}

crate::base::opaque_debug!(Context);

/// What a `func` value points to.
#[repr(C)]
pub(crate) struct FuncRecord {
    /// What [`super::Executable::entry`] gave.
    pub entry: usize,
    /// In the numbering of the function's own module.
    pub signature: SignatureId,
    pub function: FunctionId,
    /// Null for a host function.
    pub context: *mut Context,
    pub host: Option<ImportFn>,
}

impl FuncRecord {
    pub fn of_host(host: ImportFn) -> FuncRecord {
        let (signature, function, context) = Default::default();
        FuncRecord { entry: 0, signature, function, context, host: Some(host) }
    }

    pub fn signature(&self) -> &Signature {
        match &self.host {
            Some(host) => host.signature(),
            // SAFETY: a record lives in the same store as its instance, and so no longer.
            None => unsafe { (*self.context).decls().signature_of(self.function) },
        }
    }
}

/// The byte offsets of a context's cells.
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    globals: usize,
    /// Each global has as much room as the widest needs.
    global_bytes: usize,
    data: usize,
    pub size: usize,
}

const WORD: usize = size_of::<u64>();

impl Layout {
    pub fn of(decls: &Declarations) -> Layout {
        let global_bytes = WORD * decls.globals.iter().map(|it| it.initial.ty.words()).max().unwrap_or(1);
        let globals = Layout::table(TableId::new(decls.tables.len())).next_multiple_of(global_bytes);
        let data = globals + decls.globals.len() * global_bytes;
        Layout { globals, global_bytes, data, size: data + decls.data.len() * WORD }
    }

    pub fn table(table: TableId) -> usize {
        size_of::<Context>() + table.index() * size_of::<View>()
    }

    pub fn global(&self, global: GlobalId) -> usize {
        self.globals + global.index() * self.global_bytes
    }

    /// The offset among a thread's own globals.
    pub fn thread_global(&self, global: GlobalId) -> usize {
        global.index() * self.global_bytes
    }

    pub fn data(&self, data: DataId) -> usize {
        self.data + data.index() * WORD
    }
}

impl Context {
    /// A header with no cells after it.
    #[inline(always)]
    pub(crate) fn header(active: Activation, instance: *mut InstanceState, home: *mut Context) -> Context {
        let (callee, callee_signature, has_stray_trap) = Default::default();
        Context { active, memory: View::EMPTY, instance, callee, callee_signature, has_stray_trap, home }
    }

    pub(crate) fn state<'a>(&self) -> &'a InstanceState {
        // SAFETY: a context is made with its instance, which the store keeps for as long as any call runs.
        unsafe { &*self.instance }
    }

    pub(crate) fn decls<'a>(&self) -> &'a Declarations {
        &self.state().program.0.decls
    }

    /// The cell at a byte offset that [`Layout`] gave.
    pub(crate) fn cell<T>(&self, offset: usize) -> *mut T {
        // The instance's pointer may reach past the header, which one made from `self` may not.
        self.state().context.wrapping_byte_add(offset).cast()
    }

    /// Where a global's value lies.
    pub(crate) fn global(&self, global: GlobalId) -> *mut u8 {
        let (declared, layout) = (&self.decls().globals[global], &self.state().program.0.layout);
        if declared.is_per_thread {
            return self.active.thread_globals.wrapping_add(layout.thread_global(global));
        }
        let cell = self.cell::<u8>(layout.global(global));
        // SAFETY: the cell of an imported global holds its address.
        if declared.linkage == Linkage::Import { unsafe { *cell.cast() } } else { cell }
    }

    pub(crate) fn data(&self, data: DataId) -> *mut u8 {
        // SAFETY: instantiation filled this cell.
        unsafe { *self.cell(self.state().program.0.layout.data(data)) }
    }

    /// What `addr` gives for anything but a slot.
    pub(crate) fn address_of(&self, symbol: Symbol) -> *mut u8 {
        match symbol {
            Symbol::Data(data) => self.data(data),
            Symbol::Global(global) => self.global(global),
            Symbol::Function(function) => self.state().addresses[function] as *mut u8,
            Symbol::Slot(_) => unreachable!("stack memory belongs to a backend"),
        }
    }

    /// Where a binding's value lies.
    pub(crate) fn binding(&self, binding: BindingId) -> *mut u8 {
        self.active.bindings.wrapping_add(self.decls().bindings[binding].offset as usize)
    }
}
