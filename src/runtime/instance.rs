//! Instances: what one holds, and how the host finds it.

use std::cell::Cell;

use super::context::{Context, FuncRecord};
use super::exception::{Exceptions, TagRecord};
use super::storage::Storage;
use super::store::{Handle, StoreId, Strays};
use super::thread_globals::ThreadGlobals;
use super::{Func, Global, Item, Memory, Program, Store, Table, Tag};
use crate::air::{self, ElementsId, FunctionId, GlobalId, Linkage, SegmentId, TableId, TagId};
use crate::base::IdVec;
use crate::catalog::Type;

/// A program with state of its own, in a [`Store`].
#[derive(Clone, Copy)]
pub struct Instance(pub(super) Handle<InstanceState>);

crate::base::opaque_debug!(Instance);

/// What an instance has besides its context. Every pointer leads to something that its store owns.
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
    /// What `table.init` copies from. A list that has been dropped is empty.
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
    /// What the instance exports under `name`.
    pub fn export(&self, instance: Instance, name: &str) -> Option<Item> {
        let decls = self.get(instance.0).ok()?.program.declarations();
        let (item, ..) =
            decls.items().find(|&(_, own, linkage, _)| linkage == Linkage::Export && own == name)?;
        match item {
            air::Item::Function(id) => self.function_of(instance, id).map(Item::Func),
            air::Item::Global(id) => self.global_of(instance, id).map(Item::Global),
            air::Item::Table(id) => self.table_of(instance, id).map(Item::Table),
            air::Item::Tag(id) => self.tag_of(instance, id).map(Item::Tag),
            air::Item::Memory => self.memory_of(instance).map(Item::Memory),
            air::Item::Data(_) | air::Item::Segment(_) | air::Item::Elements(_) => None,
        }
    }

    /// A function of the instance, whatever its linkage.
    pub fn function_of(&self, instance: Instance, function: FunctionId) -> Option<Func> {
        Some(Func(self.id.handle(*self.get(instance.0).ok()?.functions.get(function.0 as usize)?)))
    }

    /// A global of the instance, whatever its linkage, unless it is a thread global, or private and holds a `func`.
    pub fn global_of(&self, instance: Instance, global: GlobalId) -> Option<Global> {
        let context = self.context(instance).ok()?;
        let declared = context.decls().globals.get(global)?;
        let ty = declared.initial.ty;
        let is_shareable = !declared.is_per_thread && may_share(ty, declared.linkage);
        is_shareable.then(|| Global(self.id.handle(context.global(global)), ty))
    }

    /// A table of the instance, whatever its linkage, unless it is private and holds `func` values.
    pub fn table_of(&self, instance: Instance, table: TableId) -> Option<Table> {
        let state = self.get(instance.0).ok()?;
        let declared = state.program.0.decls.tables.get(table)?;
        may_share(declared.ty, declared.linkage).then(|| Table(self.id.handle(state.tables[table])))
    }

    /// A tag of the instance, whatever its linkage.
    pub fn tag_of(&self, instance: Instance, tag: TagId) -> Option<Tag> {
        Some(Tag(self.id.handle(*self.get(instance.0).ok()?.tags.get(tag)?)))
    }

    /// The instance's memory, whatever its linkage.
    pub fn memory_of(&self, instance: Instance) -> Option<Memory> {
        Some(Memory(self.id.handle(self.get(instance.0).ok()?.memory?)))
    }
}
