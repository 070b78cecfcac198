//! The store: it owns everything that running programs can change, and hands out checked handles.

use std::any::Any;
use std::ptr::NonNull;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::{alloc, io};

use super::context::{Context, FuncRecord};
use super::exception::{Exceptions, TagRecord};
use super::storage::{Storage, TableRoom};
use super::{Error, ImportFn, Instance, Interrupt, Run, Trap, Value};
use crate::Limits;
use crate::air::{Signature, Size};
use crate::base::lock;
use crate::catalog::{Constant, Type};
use crate::diag::{Code, Diagnostic};

/// Tells a store from every other of the process, past or present.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct StoreId(u64);

/// The address of something that a store owns. It is only followed by way of that store.
#[derive(Debug)]
pub(crate) struct Handle<T>(StoreId, *mut T);

// SAFETY: the pointer is followed only with access to its store.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<T> {}

impl<T> Copy for Handle<T> {}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Handle<T> {
    /// The address, if the handle is of this store.
    pub fn get(self, store: StoreId) -> Option<*mut T> {
        (self.0 == store).then_some(self.1)
    }
}

impl StoreId {
    /// That of no store.
    pub const NONE: StoreId = StoreId(u64::MAX);

    /// The handle of something that this store owns.
    pub fn handle<T>(self, pointer: *mut T) -> Handle<T> {
        Handle(self, pointer)
    }
}

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident($target:ty $(, $extra:ty)?);)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name(pub(crate) Handle<$target> $(, pub(crate) $extra)?);

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.0.get(other.0.0) == Some(other.0.1)
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str(stringify!($name))
            }
        }

        impl From<$name> for Item {
            fn from(handle: $name) -> Item {
                Item::$name(handle)
            }
        }
    )*};
}

handles! {
    /// A function in a [`Store`].
    Func(FuncRecord);
    /// A sandboxed memory in a [`Store`].
    Memory(Storage);
    /// A table in a [`Store`].
    Table(Storage);
    /// A global in a [`Store`].
    Global(u8, Type);
    /// A kind of exception in a [`Store`].
    Tag(TagRecord);
}

/// Something that one instance exports and another can import.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Item {
    /// A function.
    Func(Func),
    /// A memory.
    Memory(Memory),
    /// A table.
    Table(Table),
    /// A global.
    Global(Global),
    /// A tag.
    Tag(Tag),
}

/// The owner of instances and of what they share. Nothing in it is freed before the store is.
pub struct Store {
    pub(crate) id: StoreId,
    owned: Vec<*mut (dyn Any + 'static)>,
    /// Whether any of its instances leaves bounds checks to guard pages.
    pub(super) needs_fault_signals: bool,
    /// Whether C can call any of them.
    pub(super) has_callbacks: bool,
    /// Whether any of them can hold an exception past the end of a call.
    pub(super) keeps_exceptions: bool,
    /// The tags that its instances define. Tag number 1 comes first.
    pub(super) tags: Vec<*mut TagRecord>,
    /// What instances reach while the store is borrowed.
    shared: *mut (Exceptions, Strays),
    /// What `fuel.spend` draws on. As a [`Meter`](super::Meter)'s, it takes the place of the engine's if it is a
    /// limit. It starts at `u64::MAX`, which is none.
    pub fuel: u64,
    /// What `interrupt.check` watches, besides the handle of the called function's engine.
    pub interrupt: Interrupt,
}

crate::base::opaque_debug!(Store);

// SAFETY: all that a store owns points only into the same store, or to data that is `Send + Sync`.
unsafe impl Send for Store {}

impl Default for Store {
    fn default() -> Store {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let id = StoreId(NEXT.fetch_add(1, Relaxed));
        let shared = Box::into_raw(Box::<(Exceptions, Strays)>::default());
        Store {
            id,
            owned: vec![shared],
            needs_fault_signals: false,
            has_callbacks: false,
            keeps_exceptions: false,
            tags: Vec::new(),
            shared,
            fuel: u64::MAX,
            interrupt: Interrupt::default(),
        }
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        for owned in self.owned.drain(..) {
            // SAFETY: each came from `Box::into_raw`, and no destructor follows a pointer into the store.
            drop(unsafe { Box::from_raw(owned) });
        }
    }
}

impl Store {
    /// An empty store.
    pub fn new() -> Store {
        Store::default()
    }

    /// Gives `value` a fixed address for the store's life.
    pub(super) fn keep<T: Any>(&mut self, value: T) -> *mut T {
        let pointer = Box::into_raw(Box::new(value));
        self.owned.push(pointer);
        pointer
    }

    /// Zeroed bytes for the store's life, aligned to 16.
    pub(super) fn zeroed(&mut self, bytes: usize) -> *mut [u128] {
        let mut cells = vec![0u128; bytes.div_ceil(size_of::<u128>())];
        let slice = std::ptr::slice_from_raw_parts_mut(cells.as_mut_ptr(), cells.len());
        self.keep(cells);
        slice
    }

    /// The address behind a handle, if that is this store's.
    pub(super) fn own<T>(&self, handle: Handle<T>) -> Result<*mut T, Diagnostic> {
        handle
            .get(self.id)
            .ok_or_else(|| Diagnostic::new(Code::Argument, "the handle belongs to another store"))
    }

    /// What a handle of this store stands for.
    pub(super) fn get<T>(&self, handle: Handle<T>) -> Result<&T, Diagnostic> {
        // SAFETY: the store owns it, and no code runs while the store is borrowed.
        self.own(handle).map(|pointer| unsafe { &*pointer })
    }

    pub(super) fn context(&self, instance: Instance) -> Result<&Context, Diagnostic> {
        // SAFETY: as in `get`. Every instance of a store has a context.
        self.get(instance.0).map(|state| unsafe { &*state.context })
    }

    pub(super) fn exceptions(&self) -> &Exceptions {
        // SAFETY: the store owns it.
        unsafe { &(*self.shared).0 }
    }

    pub(super) fn strays(&self) -> &Strays {
        // SAFETY: the store owns it.
        unsafe { &(*self.shared).1 }
    }

    /// Has `handler` see at once each trap in a callback on a thread where no call of the host waits. C gets zeros from
    /// that callback, and the first such trap ends the host's call as soon as C returns to the program. So without a handler,
    /// a program that waits for that thread's work may wait for ever.
    pub fn on_stray_trap(&mut self, handler: impl Fn(&Trap) + Send + Sync + 'static) {
        *lock(&self.strays().handler) = Some(Box::new(handler));
    }

    /// Adds a host function.
    pub fn add_function(&mut self, host: ImportFn) -> Func {
        let record = self.keep(FuncRecord::of_host(host));
        Func(self.id.handle(record))
    }

    /// Adds a zeroed memory.
    pub fn add_memory(&mut self, pages: Size, limits: &Limits) -> Result<Memory, Error> {
        let memory = Storage::memory(pages, limits)?;
        Ok(Memory(self.id.handle(self.keep(memory))))
    }

    /// Adds a table of nulls.
    pub fn add_table(&mut self, element: Type, size: Size, limits: &Limits) -> Result<Table, Error> {
        let table = Storage::table(element, size, limits, &TableRoom::new(limits))?;
        Ok(Table(self.id.handle(self.keep(table))))
    }

    /// Adds a global.
    pub fn add_global(&mut self, initial: Constant) -> Global {
        let cell = self.keep(initial.wide_bits().to_le());
        Global(self.id.handle(cell.cast()), initial.ty)
    }

    /// The value of a global.
    pub fn global(&self, global: Global) -> Result<Value, Error> {
        let address = self.own(global.0)?;
        // SAFETY: the global is this store's and has this type; no global can be assigned a `str`.
        Ok(unsafe { Run::new(self.id).value_at(address, global.1) })
    }

    /// The bytes of a memory.
    pub fn memory(&mut self, memory: Memory) -> Result<&mut [u8], Error> {
        // SAFETY: the memory is this store's, which stays borrowed, so nothing runs meanwhile.
        Ok(unsafe { &mut *(*self.own(memory.0)?).view().slice() })
    }

    /// What a function takes and returns.
    pub fn signature(&self, func: Func) -> Result<&Signature, Error> {
        Ok(self.get(func.0)?.signature())
    }
}

/// As `vec![0; len]`, which touches no page, but fails where that would end the process.
pub(super) fn zeroed_bytes(len: usize) -> io::Result<Vec<u8>> {
    if len == 0 {
        return Ok(Vec::new());
    }
    let layout = alloc::Layout::array::<u8>(len).map_err(|_| io::ErrorKind::OutOfMemory)?;
    // SAFETY: the layout is not empty.
    let start = NonNull::new(unsafe { alloc::alloc_zeroed(layout) }).ok_or(io::ErrorKind::OutOfMemory)?;
    // SAFETY: the global allocator has just given these bytes, with a vector's layout, and has filled them.
    Ok(unsafe { Vec::from_raw_parts(start.as_ptr(), len, len) })
}

type TrapHandler = Box<dyn Fn(&Trap) + Send + Sync>;

/// Traps in callbacks on threads where no call of the host waits for them.
#[derive(Default)]
pub(crate) struct Strays {
    /// The first, and the flag that it has raised in its instance's context.
    first: Mutex<Option<(Trap, *const AtomicU32)>>,
    handler: Mutex<Option<TrapHandler>>,
    /// What each such callback may spend: as much as the host's latest call had.
    #[cfg(jit_host)]
    pub fuel: AtomicU64,
}

impl Strays {
    /// Shows a trap to the host's handler. If it is the first, this keeps it and raises `flag`.
    ///
    /// # Safety
    /// `flag` must live as long as this does.
    #[cfg(jit_host)]
    pub unsafe fn add(&self, trap: Trap, flag: &AtomicU32) {
        if let Some(handler) = &*lock(&self.handler) {
            handler(&trap);
        }
        let mut first = lock(&self.first);
        if first.is_none() {
            flag.store(1, Relaxed);
            *first = Some((trap, flag));
        }
    }

    /// Takes the first trap, and lowers its flag.
    pub(super) fn take(&self) -> Option<Trap> {
        let (trap, flag) = lock(&self.first).take()?;
        // SAFETY: promised to `add`.
        unsafe { &*flag }.store(0, Relaxed);
        Some(trap)
    }
}
