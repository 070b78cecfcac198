//! The store: it owns everything that running programs can change, and hands out checked handles.

use std::any::Any;
use std::sync::atomic::{AtomicU64, Ordering};

use super::Run;
use super::context::{Activation, FuncRecord, View};
use super::exception::{Exceptions, TagRecord, tag_number};
use super::storage::{Room, Storage};
use super::threads::Strays;
use super::trap::Origin;
use super::{Error, Exception, ImportFn, Interrupt, Metering, Trap, Value, call_record, os};
use crate::Limits;
use crate::air::{Signature, Size, type_list};
use crate::catalog::slots::unpack;
use crate::catalog::{TrapKind, Type};
use crate::diag::{Code, Diagnostic};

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
    pub fn get(self, store: StoreId) -> Option<*mut T> {
        (self.0 == store).then_some(self.1)
    }
}

impl StoreId {
    /// That of no store.
    pub const NONE: StoreId = StoreId(u64::MAX);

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
    /// By their numbers, less one.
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
        let id = StoreId(NEXT.fetch_add(1, Ordering::Relaxed));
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

    pub(super) fn own<T>(&self, handle: Handle<T>) -> Result<*mut T, Diagnostic> {
        handle
            .get(self.id)
            .ok_or_else(|| Diagnostic::new(Code::Argument, "the handle belongs to another store"))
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
        *self.strays().handler.lock().unwrap_or_else(std::sync::PoisonError::into_inner) =
            Some(Box::new(handler));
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
        let table = Storage::table(element, size, limits, &Room::new(limits))?;
        Ok(Table(self.id.handle(self.keep(table))))
    }

    /// Adds a global.
    pub fn add_global(&mut self, initial: crate::catalog::Constant) -> Global {
        Global(self.id.handle(self.keep(initial.wide_bits().to_le()).cast()), initial.ty)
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
        // SAFETY: the record is this store's.
        Ok(unsafe { &*self.own(func.0)? }.signature())
    }

    /// Calls a function, and returns its results.
    pub fn call(&mut self, func: Func, arguments: &[Value]) -> Result<Vec<Value>, Error> {
        self.call_with(func, arguments, &mut Run::new(self.id))
    }

    /// An exception as the host sees it. One from another store is a trap.
    fn uncaught(&self, exception: u64, place: Trap, run: &Run) -> Error {
        let found = (tag_number(exception) as usize).checked_sub(1).and_then(|index| self.tags.get(index));
        // SAFETY: the record is this store's.
        let Some((&record, tag)) = found.map(|record| (record, unsafe { &**record })) else {
            return place.into();
        };
        let Some(words) = self.exceptions().read(tag, exception, false) else { return place.into() };
        // SAFETY: the words were values of these types in this store, and no tag holds a `str`.
        let values =
            unpack(tag.declared.types.iter().copied(), &words).map(|raw| unsafe { run.value(raw) }).collect();
        Error::Exception(Box::new(Exception {
            tag: Tag(self.id.handle(record)),
            name: tag.declared.name.clone(),
            values,
            place,
        }))
    }

    pub(super) fn call_with(
        &mut self,
        func: Func,
        arguments: &[Value],
        run: &mut Run,
    ) -> Result<Vec<Value>, Error> {
        // SAFETY: the record is this store's.
        let record = unsafe { &*self.own(func.0)? };
        let signature = record.signature();
        let mut slots = slots_for(signature, arguments, run)?;
        // SAFETY: a record's context is null or lives in the same store.
        let program = unsafe { record.context.as_ref() }.map(|cx| &*cx.state().program.0);
        let metering = program.map_or(&Metering::OF_HOST_FUNCTION, |program| &program.metering);
        metering.admit(self.fuel, &self.interrupt).map_err(Trap::at_start)?;
        let fuel = metering.fuel(self.fuel, 1);
        let stack_limit = os::stack_limit(program.map_or(Limits::default(), |it| it.limits).stack_bytes);
        let mut active = Activation::new(stack_limit, fuel, metering.flags(Some(&self.interrupt)), run);
        // SAFETY: the arguments were checked, and the store is borrowed exclusively for the call.
        let mut call = || unsafe { call_record(&raw mut active, View::EMPTY, record, &mut slots) };
        let outcome = if self.needs_fault_signals { os::with_fault_signals(call) } else { call() };
        self.fuel -= fuel - active.fuel;
        let uncaught = program.filter(|_| active.thrown != 0).map(|program| {
            let place = Trap::new(
                TrapKind::UncaughtException,
                active.thrown_at,
                Origin::of(active.thrown_at, program),
                None,
            );
            self.uncaught(active.thrown, place, run)
        });
        if !self.tags.is_empty() && !self.keeps_exceptions {
            self.exceptions().clear();
        }
        if self.has_callbacks
            && let Some(stray) = self.strays().take()
        {
            return Err(Error::Trap(stray));
        }
        if let Some(error) = uncaught {
            return Err(error);
        }
        if let Err(kind) = outcome {
            let (pos, origin) = run.kept().origin.take().unwrap_or_default();
            return Err(Trap::new(kind, pos, origin, run.kept().cause.take()).into());
        }
        // SAFETY: the function has left results of these types.
        Ok(unpack(signature.results.iter().copied(), &slots).map(|raw| unsafe { run.value(raw) }).collect())
    }
}

/// The slots of a call: its arguments, if they fit the signature, and room for the results.
fn slots_for(signature: &Signature, arguments: &[Value], run: &mut Run) -> Result<Vec<u64>, Diagnostic> {
    let misfit = || {
        let given = type_list(&Vec::from_iter(arguments.iter().map(Value::ty)));
        let wanted = type_list(&signature.params);
        let message = format!("the function takes ({wanted}) of this store, but is given ({given})");
        Diagnostic::new(Code::Argument, message)
    };
    if arguments.len() != signature.params.len() {
        return Err(misfit());
    }
    let mut slots = Vec::with_capacity(signature.slot_count());
    for (value, &ty) in arguments.iter().zip(&signature.params) {
        slots.extend(run.lend(value, ty).ok_or_else(misfit)?.words());
    }
    slots.resize(signature.slot_count(), 0);
    Ok(slots)
}
