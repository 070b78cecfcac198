//! Instances: finding what one holds, and running its program.

use std::cell::Cell;

use super::Run;
use super::access::write_wide;
use super::context::{Context, FuncRecord};
use super::exception::{Exceptions, TagRecord};
use super::storage::Storage;
use super::store::{Handle, StoreId};
use super::threads::{Strays, ThreadGlobals};
use super::{Error, Func, Global, Item, Memory, Program, Store, Table, Tag, Value};
use crate::air::{self, BindingId, ElementsId, FunctionId, GlobalId, Linkage, SegmentId, TableId, TagId};
use crate::base::IdVec;
use crate::catalog::Type;
use crate::diag::{Code, Diagnostic};

/// A program with state of its own, in a [`Store`].
#[derive(Clone, Copy)]
pub struct Instance(pub(super) Handle<InstanceState>);

crate::base::opaque_debug!(Instance);

pub(crate) struct InstanceState {
    pub program: Program,
    pub context: *mut Context,
    #[cfg_attr(not(jit_host), expect(dead_code))]
    pub store: StoreId,
    pub functions: Words<*mut FuncRecord>,
    /// What `addr` gives for each function.
    pub addresses: Words<usize>,
    pub tags: IdVec<TagId, *mut TagRecord>,
    /// The number of each, for generated code.
    pub tag_numbers: Words<u64>,
    /// The store's, or null in a program without one.
    pub exceptions: *const Exceptions,
    #[cfg_attr(not(jit_host), expect(dead_code))]
    pub strays: *const Strays,
    pub thread_globals: Option<ThreadGlobals>,
    pub memory: Option<*mut Storage>,
    pub tables: IdVec<TableId, *mut Storage>,
    /// Whether each segment has been dropped.
    pub dropped_segments: IdVec<SegmentId, Cell<bool>>,
    pub elements: IdVec<ElementsId, Cell<*const [u64]>>,
    /// Where bindings lie. A run clears them when it ends, since they may hold its strings.
    pub bindings: *mut [u128],
}

/// A word for each function or tag, which generated code reads too.
pub(crate) struct Words<T> {
    /// The start of `all`.
    #[cfg_attr(not(jit_host), allow(dead_code))]
    pub first: *const T,
    all: Vec<T>,
}

impl<T> FromIterator<T> for Words<T> {
    fn from_iter<I: IntoIterator<Item = T>>(words: I) -> Words<T> {
        let all = Vec::from_iter(words);
        Words { first: all.as_ptr(), all }
    }
}

impl<T> std::ops::Deref for Words<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.all
    }
}

impl<T> std::ops::Index<FunctionId> for Words<T> {
    type Output = T;

    fn index(&self, function: FunctionId) -> &T {
        &self.all[function.0 as usize]
    }
}

impl InstanceState {
    /// What a call on this thread has as its `thread_globals`.
    pub fn thread_globals(&self) -> *mut u8 {
        self.thread_globals.as_ref().map_or(std::ptr::null_mut(), ThreadGlobals::here)
    }
}

/// Whoever has a handle can import it into another instance, and so assign to it. Native code counts on finding
/// only its own instance's functions in what is private.
fn may_share(ty: Type, linkage: Linkage) -> bool {
    ty != Type::Func || linkage != Linkage::Private
}

impl Store {
    fn state<'a>(&self, instance: Instance) -> Result<&'a InstanceState, Diagnostic> {
        // SAFETY: the instance is this store's; callers use it only while they hold the store.
        self.own(instance.0).map(|state| unsafe { &*state })
    }

    /// What the instance exports under `name`.
    pub fn export(&self, instance: Instance, name: &str) -> Option<Item> {
        let decls = self.state(instance).ok()?.program.declarations();
        let is_it = |own: &str, linkage| linkage == Linkage::Export && own == name;
        let function = decls.functions.entries().find(|(_, it)| is_it(&it.name, it.linkage));
        let global = decls.globals.entries().find(|(_, it)| is_it(&it.name, it.linkage));
        let table = decls.tables.entries().find(|(_, it)| is_it(&it.name, it.linkage));
        let tag = decls.tags.entries().find(|(_, it)| is_it(&it.name, it.linkage));
        let memory = decls.memory.iter().find(|it| is_it(&it.name, it.linkage));
        (function.and_then(|(id, _)| self.function_of(instance, id)).map(Item::Func))
            .or_else(|| self.global_of(instance, global?.0).map(Item::Global))
            .or_else(|| self.table_of(instance, table?.0).map(Item::Table))
            .or_else(|| self.tag_of(instance, tag?.0).map(Item::Tag))
            .or_else(|| memory.and(self.memory_of(instance)).map(Item::Memory))
    }

    /// A function of the instance, whatever its linkage.
    pub fn function_of(&self, instance: Instance, function: FunctionId) -> Option<Func> {
        Some(Func(self.id.handle(*self.state(instance).ok()?.functions.get(function.0 as usize)?)))
    }

    /// A global of the instance, whatever its linkage, unless it is a thread global, or private and holds a `func`.
    pub fn global_of(&self, instance: Instance, global: GlobalId) -> Option<Global> {
        let state = self.state(instance).ok()?;
        let declared = state.program.0.decls.globals.get(global);
        let ty = declared.filter(|it| !it.is_per_thread && may_share(it.initial.ty, it.linkage))?.initial.ty;
        // SAFETY: the context is this store's.
        Some(Global(self.id.handle(unsafe { &*state.context }.global(global)), ty))
    }

    /// A table of the instance, whatever its linkage, unless it is private and holds `func` values.
    pub fn table_of(&self, instance: Instance, table: TableId) -> Option<Table> {
        let state = self.state(instance).ok()?;
        state.program.0.decls.tables.get(table).filter(|it| may_share(it.ty, it.linkage))?;
        Some(Table(self.id.handle(state.tables[table])))
    }

    /// A tag of the instance, whatever its linkage.
    pub fn tag_of(&self, instance: Instance, tag: TagId) -> Option<Tag> {
        Some(Tag(self.id.handle(*self.state(instance).ok()?.tags.get(tag)?)))
    }

    /// The instance's memory, whatever its linkage.
    pub fn memory_of(&self, instance: Instance) -> Option<Memory> {
        Some(Memory(self.id.handle(self.state(instance).ok()?.memory?)))
    }

    /// Runs the top-level instructions. `bindings` holds a value per external binding, and receives what the
    /// program assigns to them, even if it then traps.
    pub fn run(&mut self, instance: Instance, bindings: &mut [Value]) -> Result<Option<Value>, Error> {
        let main = self.state(instance)?.program.declarations().main;
        self.run_from(instance, main, &[], bindings)
    }

    /// As [`Store::run`], but calls a function in place of the top-level instructions, and gives its last result.
    pub fn run_function(
        &mut self,
        instance: Instance,
        function: FunctionId,
        arguments: &[Value],
        bindings: &mut [Value],
    ) -> Result<Option<Value>, Error> {
        if self.function_of(instance, function).is_none() {
            return Err(Diagnostic::new(Code::Argument, "the instance has no such function").into());
        }
        self.run_from(instance, Some(function), arguments, bindings)
    }

    fn run_from(
        &mut self,
        instance: Instance,
        function: Option<FunctionId>,
        arguments: &[Value],
        bindings: &mut [Value],
    ) -> Result<Option<Value>, Error> {
        let state = self.state(instance)?;
        let (decls, mut lender) = (state.program.declarations(), Run::new(self.id));
        if bindings.len() > decls.bindings.len() {
            let message = format!(
                "the number of values is {}, but that of bindings is {}",
                bindings.len(),
                decls.bindings.len()
            );
            return Err(Diagnostic::new(Code::Argument, message).into());
        }
        let mut lend = |(binding, air::Binding { name, ty, .. }): (BindingId, &air::Binding)| {
            let bits = bindings.get(binding.0 as usize).and_then(|value| lender.lend(value, *ty));
            bits.ok_or_else(|| {
                Diagnostic::new(Code::Argument, format!("the binding `{name}` needs a value of type {ty}"))
            })
        };
        let lent = decls.bindings.entries().map(&mut lend).collect::<Result<Vec<_>, _>>()?;
        let Some(func) = function.and_then(|function| self.function_of(instance, function)) else {
            return Ok(None);
        };
        lender.kept().bindings.push(state.bindings);
        let address =
            |binding: &air::Binding| state.bindings.cast::<u8>().wrapping_add(binding.offset as usize);
        for (binding, value) in decls.bindings.iter().zip(lent) {
            // SAFETY: the instance has room for its value at each binding's offset.
            unsafe { write_wide(address(binding), binding.ty.bytes(), value.wide_bits()) };
        }
        let outcome = self.call_with(func, arguments, &mut lender);
        for (binding, value) in decls.bindings.iter().zip(bindings) {
            // SAFETY: as above; the lender still holds every string of the call.
            *value = unsafe { lender.value_at(address(binding), binding.ty) };
        }
        Ok(outcome?.pop())
    }
}
