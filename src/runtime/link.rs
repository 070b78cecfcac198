//! Instantiation: giving a program its imports and its own globals, memory and tables.

use std::cell::Cell;
use std::mem::offset_of;

use super::access::{read_value, write_value};
use super::context::{Context, FuncRecord, Layout};
use super::data::StaticData;
use super::exception::TagRecord;
use super::instance::{InstanceState, Words};
use super::storage::{Storage, TableRoom};
use super::thread_globals::ThreadGlobals;
use super::{Error, Global, Instance, Item, Memory, Program, Store, Table, Tag};
use crate::air::{self, Declarations, Element, ElementsId, FunctionId, GlobalId, Linkage, Symbol, TagId};
use crate::base::IdVec;
use crate::catalog::Type;
use crate::diag::{Code, Diagnostic, Diagnostics, Pos};

fn unlinkable(name: &str, cause: &str, pos: Pos) -> Diagnostic {
    Diagnostic::new(Code::Link, format!("the import `{name}` {cause}")).at(pos)
}

impl Store {
    /// Makes an instance of `program`. `imports` supplies each of its imports by name. No code runs.
    pub fn instantiate(
        &mut self,
        program: &Program,
        mut imports: impl FnMut(&mut Store, &str) -> Option<Item>,
    ) -> Result<Instance, Error> {
        let context = self.zeroed(program.0.layout.size).cast();
        let state = Linking { store: self, program, imports: &mut imports, context }
            .link()
            .map_err(|error| Diagnostics::from(error).in_source(&program.0.source))?;
        Ok(Instance(self.id.handle(state)))
    }

    /// Gives the records of the instance's own functions their entries, and returns what `addr` yields for each function.
    fn connect(
        &mut self,
        program: &Program,
        context: *mut Context,
        functions: &Records,
    ) -> Result<Words<usize>, Diagnostic> {
        let executable = &program.0.executable;
        self.needs_fault_signals |= executable.unchecked().is_some();
        for (function, &record) in functions.entries() {
            // SAFETY: the record is this store's, and no call is running.
            let record: &mut FuncRecord = unsafe { &mut *record };
            if record.context == context {
                record.entry = executable.entry(function);
            }
        }
        let callbacks = executable.callbacks(context)?;
        // An interpreter's address of a function is its record.
        let address = |(function, &record): (FunctionId, _)| {
            let callback = || callbacks.as_ref()?.address(function);
            executable.c_address(function.into()).or_else(callback).unwrap_or(record as usize)
        };
        let addresses = functions.entries().map(address).collect();
        self.has_callbacks |= callbacks.is_some();
        self.keeps_exceptions |= callbacks.is_some() || program.0.decls.passes_exceptions();
        self.keep(callbacks);
        Ok(addresses)
    }

    /// The lists that `table.init` copies from.
    fn elements(
        &mut self,
        decls: &Declarations,
        functions: &Records,
        globals: &IdVec<GlobalId, *mut u8>,
    ) -> IdVec<ElementsId, Cell<*const [u64]>> {
        let value = |item: &Element| match *item {
            Element::Null => 0,
            Element::Function(function) => functions[function] as u64,
            // SAFETY: the global holds a `func`, `ref` or `exn`, which is a word.
            Element::Global(global) => unsafe { read_value(globals[global], Type::Ref) }.bits(),
        };
        let lists: Vec<Vec<u64>> =
            decls.elements.iter().map(|list| list.items.iter().map(value).collect()).collect();
        let elements = lists.iter().map(|list| Cell::new(list.as_slice() as *const [u64])).collect();
        self.keep(lists);
        elements
    }

    /// The record of the imported tag if that fits, or without an import a new one.
    fn tag(&mut self, declared: &air::Tag, imported: Option<Item>) -> Result<*mut TagRecord, Diagnostic> {
        let air::Tag { name, types, pos, .. } = declared;
        match imported {
            Some(Item::Tag(Tag(handle))) if self.get(handle)?.declared.types == *types => self.own(handle),
            Some(Item::Tag(_)) => Err(unlinkable(name, "holds values of other types", *pos)),
            Some(_) => Err(unlinkable(name, "is not a tag", *pos)),
            None => {
                let record =
                    self.keep(TagRecord { number: self.tags.len() as u32 + 1, declared: declared.clone() });
                self.tags.push(record);
                Ok(record)
            }
        }
    }

    /// The same for a table of `element`, or with `None` for the memory.
    fn storage(
        &mut self,
        program: &Program,
        declared: &air::Storage,
        element: Option<Type>,
        imported: Option<Item>,
        room: &TableRoom,
    ) -> Result<*mut Storage, Diagnostic> {
        let air::Storage { name, size, pos, .. } = declared;
        match imported {
            Some(Item::Memory(Memory(handle)) | Item::Table(Table(handle))) => {
                if !self.get(handle)?.satisfies(element, *size) {
                    return Err(unlinkable(name, "has another type or size", *pos));
                }
                self.own(handle)
            }
            Some(_) => Err(unlinkable(name, "is neither a memory nor a table", *pos)),
            None => {
                let created = match element {
                    Some(element) => Storage::table(element, *size, &program.0.limits, room),
                    None => Storage::memory(*size, &program.0.limits),
                };
                Ok(self.keep(created.map_err(|error| error.at(*pos))?))
            }
        }
    }
}

/// An instance in the making.
struct Linking<'a> {
    store: &'a mut Store,
    program: &'a Program,
    imports: &'a mut dyn FnMut(&mut Store, &str) -> Option<Item>,
    /// Zeroed at first. The store owns it.
    context: *mut Context,
}

type Records = IdVec<FunctionId, *mut FuncRecord>;

impl Linking<'_> {
    fn link(mut self) -> Result<*mut InstanceState, Diagnostic> {
        let functions = self.functions()?;
        let globals = self.globals()?;
        let static_data = self.data()?;
        let tags = self.tags()?;
        let mut storages = self.storages()?;
        let Linking { store, program, context, .. } = self;
        let decls = &*program.0.decls;

        let memory = decls.memory.as_ref().and_then(|_| storages.pop());
        // SAFETY: the storage is this store's.
        let is_guarded = memory.is_some_and(|memory| unsafe { &*memory }.has_guard_pages());
        let program = if is_guarded { program } else { program.with_bounds_checks()? };
        let state = InstanceState {
            addresses: store.connect(program, context, &functions)?,
            elements: store.elements(decls, &functions, &globals),
            program: program.clone(),
            store: store.id,
            context,
            functions: functions.iter().copied().collect(),
            // SAFETY: the store owns the records.
            tag_numbers: tags.iter().map(|&record| unsafe { (*record).number }.into()).collect(),
            tags,
            exceptions: store.exceptions(),
            strays: store.strays(),
            thread_globals: ThreadGlobals::new(decls, program.0.layout),
            memory,
            tables: storages.into_iter().collect(),
            dropped_segments: decls.segments.iter().map(|_| Cell::new(false)).collect(),
            bindings: store.zeroed(decls.bindings.iter().map(|it| it.end() as usize).max().unwrap_or(0)),
        };
        let state = store.keep(state);
        // SAFETY: the context starts with its header, for which zeros are valid.
        let context = unsafe {
            ((*context).instance, (*context).home) = (state, context);
            &*context
        };
        let address_of = |symbol: Symbol| context.address_of(symbol) as usize;
        static_data.fill(store, decls, address_of, |function| functions[function] as usize)?;
        Ok(state)
    }

    /// What the host supplies for a declaration, if that is an import.
    fn import(&mut self, name: &str, linkage: Linkage, pos: Pos) -> Result<Option<Item>, Diagnostic> {
        if linkage != Linkage::Import {
            return Ok(None);
        }
        let id = self.store.id;
        let item =
            (self.imports)(self.store, name).ok_or_else(|| unlinkable(name, "is not provided", pos))?;
        // The closure could have exchanged the store for another.
        if self.store.id == id { Ok(Some(item)) } else { Err(unlinkable(name, "replaced the store", pos)) }
    }

    /// The address of an import that the backend has found in C.
    fn in_c(&self, import: impl Into<Symbol>) -> Option<*mut u8> {
        self.program.0.executable.c_address(import.into()).map(|address| address as *mut u8)
    }

    fn cell(&self, offset: usize) -> *mut u8 {
        self.context.wrapping_byte_add(offset).cast()
    }

    /// The record of each function: a new one, or that of the import.
    fn functions(&mut self) -> Result<Records, Diagnostic> {
        let (decls, context, mut records) = (&self.program.0.decls, self.context, Records::default());
        for (function, declared) in decls.functions.entries() {
            let &air::Function { ref name, signature, linkage, pos, pure, .. } = declared;
            let item = if self.in_c(function).is_some() { None } else { self.import(name, linkage, pos)? };
            let record = match item {
                None => self.store.keep(FuncRecord { entry: 0, signature, function, context, host: None }),
                Some(Item::Func(func)) => {
                    let (given, wanted) = (self.store.get(func.0)?, &decls.signatures[signature]);
                    if given.signature() != wanted {
                        let cause = format!("has the signature {}, not {wanted}", given.signature());
                        return Err(unlinkable(name, &cause, pos));
                    } else if pure && !given.host.as_ref().is_some_and(|host| host.pure) {
                        return Err(unlinkable(name, "is not pure", pos));
                    }
                    self.store.own(func.0)?
                }
                Some(_) => return Err(unlinkable(name, "is not a function", pos)),
            };
            records.push(record);
        }
        Ok(records)
    }

    /// Fills the cell of each global, and gives where its value lies.
    fn globals(&mut self) -> Result<IdVec<GlobalId, *mut u8>, Diagnostic> {
        let (compiled, mut addresses) = (&self.program.0, IdVec::default());
        for (global, declared) in compiled.decls.globals.entries() {
            let &air::Global { ref name, initial, linkage, pos, is_per_thread } = declared;
            if is_per_thread && linkage == Linkage::Import {
                return Err(unlinkable(name, "is a thread global, which only a linker can provide", pos));
            }
            let own = self.cell(compiled.layout.global(global));
            let address = match self.in_c(global) {
                Some(address) => address,
                None => match self.import(name, linkage, pos)? {
                    None => own,
                    Some(Item::Global(Global(handle, ty))) if ty == initial.ty => self.store.own(handle)?,
                    Some(_) => {
                        let cause = format!("is not a global of type {}", initial.ty);
                        return Err(unlinkable(name, &cause, pos));
                    }
                },
            };
            // SAFETY: the cell is aligned, and has room for the value or an address.
            unsafe {
                if address == own { write_value(own, initial) } else { own.cast::<*mut u8>().write(address) }
            };
            addresses.push(address);
        }
        Ok(addresses)
    }

    /// Puts the address of each piece of data into its cell. The contents come last, since they hold addresses.
    fn data(&mut self) -> Result<StaticData, Diagnostic> {
        let compiled = &self.program.0;
        let mut static_data = StaticData::new(&compiled.decls)?;
        for (data, air::Data { name, linkage, pos, .. }) in compiled.decls.data.entries() {
            if *linkage == Linkage::Import {
                let missing = || unlinkable(name, "is data, which only C can provide", *pos);
                static_data.addresses[data] = self.in_c(data).ok_or_else(missing)?;
            }
            // SAFETY: the cell is an aligned word of the context.
            unsafe {
                self.cell(compiled.layout.data(data)).cast::<*mut u8>().write(static_data.addresses[data])
            };
        }
        Ok(static_data)
    }

    fn tags(&mut self) -> Result<IdVec<TagId, *mut TagRecord>, Diagnostic> {
        let mut records = IdVec::default();
        for declared in self.program.0.decls.tags.iter() {
            let item = self.import(&declared.name, declared.linkage, declared.pos)?;
            records.push(self.store.tag(declared, item)?);
        }
        Ok(records)
    }

    /// The tables, and then the memory. Each keeps its view in the context current.
    fn storages(&mut self) -> Result<Vec<*mut Storage>, Diagnostic> {
        let (program, decls) = (self.program, &self.program.0.decls);
        let tables = decls.tables.entries().map(|(id, table)| (table, Some(table.ty), Layout::table(id)));
        let memory = decls.memory.iter().map(|memory| (memory, None, offset_of!(Context, memory)));
        let (mut storages, room) = (Vec::new(), TableRoom::new(&program.0.limits));
        for (declared, element, view) in tables.chain(memory) {
            let item = self.import(&declared.name, declared.linkage, declared.pos)?;
            let storage = self.store.storage(program, declared, element, item, &room)?;
            // SAFETY: the store owns the storage and the context alike.
            unsafe { (*storage).watch(self.cell(view).cast()) };
            storages.push(storage);
        }
        Ok(storages)
    }
}
