//! Instantiation: giving a program its imports and its own globals, memory and tables.

use std::cell::Cell;

use super::context::{Context, FuncRecord, Layout, read_bytes, write_wide};
use super::exception::TagRecord;
use super::instance::InstanceState;
use super::storage::{Room, Storage};
use super::threads::ThreadGlobals;
use super::{Error, Global, Instance, Item, Memory, Program, Store, Table, Tag, data};
use crate::air::{self, Element, GlobalId, Linkage, Symbol};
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
        let state = self
            .link(program, &mut imports)
            .map_err(|error| Diagnostics::from(error).in_source(&program.0.source))?;
        Ok(Instance(self.id.handle(state)))
    }

    /// Zeroed bytes, aligned to 16.
    pub(super) fn zeroed(&mut self, bytes: usize) -> *mut [u128] {
        // SAFETY: the store has just taken the vector, and never resizes it.
        unsafe { (*self.keep(vec![0u128; bytes.div_ceil(size_of::<u128>())])).as_mut_slice() }
    }

    fn link(
        &mut self,
        program: &Program,
        imports: &mut dyn FnMut(&mut Store, &str) -> Option<Item>,
    ) -> Result<*mut InstanceState, Diagnostic> {
        let (decls, layout, id) = (&*program.0.decls, program.0.layout, self.id);
        let mut import = |store: &mut Store, name: &str, pos| {
            let item = imports(store, name).ok_or_else(|| unlinkable(name, "is not provided", pos))?;
            // The closure could have exchanged the store for another.
            if store.id == id { Ok(item) } else { Err(unlinkable(name, "replaced the store", pos)) }
        };
        let context = self.zeroed(layout.size).cast::<Context>();
        let cell = |offset: usize| context.wrapping_byte_add(offset).cast::<u8>();

        let in_c =
            |import: air::Symbol| program.0.executable.c_address(import).map(|address| address as *mut u8);

        let mut functions = IdVec::<air::FunctionId, *mut FuncRecord>::default();
        for (function, declared) in decls.functions.entries() {
            let air::Function { name, signature, pos, .. } = declared;
            if declared.linkage != Linkage::Import || in_c(function.into()).is_some() {
                functions.push(self.keep(FuncRecord {
                    entry: 0,
                    signature: *signature,
                    function,
                    context,
                    host: None,
                }));
                continue;
            }
            let Item::Func(func) = import(self, name, *pos)? else {
                return Err(unlinkable(name, "is not a function", *pos));
            };
            let (record, wanted) = (self.own(func.0)?, &decls.signatures[*signature]);
            // SAFETY: the record is this store's.
            let given = unsafe { &*record };
            if given.signature() != wanted {
                return Err(unlinkable(
                    name,
                    &format!("has the signature {}, not {wanted}", given.signature()),
                    *pos,
                ));
            } else if declared.pure && !given.host.as_ref().is_some_and(|host| host.pure) {
                return Err(unlinkable(name, "is not pure", *pos));
            }
            functions.push(record);
        }

        let mut globals = IdVec::<GlobalId, *mut u8>::default();
        for (global, air::Global { name, initial, linkage, pos, is_per_thread }) in decls.globals.entries() {
            if *is_per_thread && *linkage == Linkage::Import {
                return Err(unlinkable(name, "is a thread global, which only a linker can provide", *pos));
            }
            let own = cell(layout.global(global));
            let (address, bits) = match (*linkage == Linkage::Import && in_c(global.into()).is_none())
                .then(|| import(self, name, *pos))
                .transpose()?
            {
                None => (in_c(global.into()).unwrap_or(own), initial.wide_bits()),
                Some(Item::Global(Global(handle, ty))) if ty == initial.ty => (self.own(handle)?, 0),
                Some(_) => {
                    return Err(unlinkable(name, &format!("is not a global of type {}", initial.ty), *pos));
                }
            };
            // SAFETY: the cell is aligned, and has room for the value or an address.
            unsafe {
                if address == own {
                    write_wide(own, initial.ty.bytes(), bits)
                } else {
                    own.cast::<*mut u8>().write(address)
                }
            };
            globals.push(address);
        }

        let mut room_for_data = data::Room::new(self, decls)?;
        for (data, air::Data { name, linkage, pos, .. }) in decls.data.entries() {
            if *linkage == Linkage::Import {
                let missing = || unlinkable(name, "is data, which only C can provide", *pos);
                room_for_data.addresses[data] = in_c(data.into()).ok_or_else(missing)?;
            }
            // SAFETY: the cell is an aligned word of the context.
            unsafe { cell(layout.data(data)).cast::<*mut u8>().write(room_for_data.addresses[data]) };
        }

        let mut tags = IdVec::default();
        for declared in decls.tags.iter() {
            let item =
                (declared.linkage == Linkage::Import).then(|| import(self, &declared.name, declared.pos));
            tags.push(self.tag(declared, item.transpose()?)?);
        }

        let memory =
            decls.memory.iter().map(|declared| (declared, None, std::mem::offset_of!(Context, memory)));
        let tables = decls
            .tables
            .entries()
            .map(|(table, declared)| (declared, Some(declared.ty), Layout::table(table)));
        let (mut storages, room) = (Vec::new(), Room::new(&program.0.limits));
        for (declared, element, view) in tables.chain(memory) {
            let item =
                (declared.linkage == Linkage::Import).then(|| import(self, &declared.name, declared.pos));
            let storage = self.storage(program, declared, element, item.transpose()?, &room)?;
            // SAFETY: the store owns the storage and the context alike.
            unsafe { (*storage).watch(cell(view).cast()) };
            storages.push(storage);
        }

        let memory = decls.memory.as_ref().and_then(|_| storages.pop());
        // SAFETY: the storage is this store's.
        let is_guarded = memory.is_some_and(|memory| unsafe { &*memory }.has_guard_pages());
        let program = if is_guarded { program } else { program.with_bounds_checks()? };
        self.needs_fault_signals |= program.0.executable.unchecked().is_some();
        for (function, &record) in functions.entries() {
            // SAFETY: the record is this store's, and no call is running.
            let record: &mut FuncRecord = unsafe { &mut *record };
            if record.context == context {
                record.entry = program.0.executable.entry(function);
            }
        }

        let callbacks = program.0.executable.callbacks(context)?;
        // An interpreter's address of a function is its record.
        let address = |(function, &record): (air::FunctionId, _)| {
            let callback = || callbacks.as_ref()?.address(function);
            program.0.executable.c_address(function.into()).or_else(callback).unwrap_or(record as usize)
        };
        let addresses = functions.entries().map(address).collect();
        self.has_callbacks |= callbacks.is_some();
        self.keeps_exceptions |= callbacks.is_some() || decls.passes_exceptions();
        self.keep(callbacks);
        let value = |item: &Element| match *item {
            Element::Null => 0,
            Element::Function(function) => functions[function] as u64,
            // SAFETY: the global holds a `func` or `ref`, which is a word.
            Element::Global(global) => unsafe { read_bytes(globals[global], 8) },
        };
        let lists: Vec<Vec<u64>> =
            decls.elements.iter().map(|list| list.items.iter().map(value).collect()).collect();
        let elements = lists.iter().map(|list| Cell::new(list.as_slice() as *const [u64])).collect();
        self.keep(lists);
        let state = InstanceState {
            program: program.clone(),
            store: id,
            context,
            functions: functions.iter().copied().collect(),
            addresses,
            // SAFETY: the store owns the records.
            tag_numbers: tags.iter().map(|&record| unsafe { (*record).number }.into()).collect(),
            tags,
            exceptions: self.exceptions(),
            strays: self.strays(),
            thread_globals: ThreadGlobals::new(decls, layout),
            memory,
            tables: storages.into_iter().collect(),
            dropped_segments: decls.segments.iter().map(|_| Cell::new(false)).collect(),
            elements,
            bindings: self.zeroed(decls.bindings.iter().map(|it| it.end() as usize).max().unwrap_or(0)),
        };
        let state = self.keep(state);
        // SAFETY: the context starts with its header, for which zeros are valid.
        let context = unsafe {
            ((*context).instance, (*context).home) = (state, context);
            &*context
        };
        let address_of = |symbol: Symbol| context.address_of(symbol) as usize;
        room_for_data.fill(decls, address_of, |function| functions[function] as usize)?;
        Ok(state)
    }

    fn tag(&mut self, declared: &air::Tag, imported: Option<Item>) -> Result<*mut TagRecord, Diagnostic> {
        let record = match imported {
            Some(Item::Tag(Tag(handle))) => self.own(handle)?,
            Some(_) => return Err(unlinkable(&declared.name, "is not a tag", declared.pos)),
            None => {
                let record =
                    self.keep(TagRecord { number: self.tags.len() as u32 + 1, declared: declared.clone() });
                self.tags.push(record);
                record
            }
        };
        // SAFETY: the record is this store's.
        match unsafe { &*record }.declared.types == declared.types {
            true => Ok(record),
            false => Err(unlinkable(&declared.name, "holds values of other types", declared.pos)),
        }
    }

    fn storage(
        &mut self,
        program: &Program,
        declared: &air::Storage,
        element: Option<Type>,
        imported: Option<Item>,
        room: &Room,
    ) -> Result<*mut Storage, Diagnostic> {
        let air::Storage { name, size, pos, .. } = declared;
        let storage = match imported {
            Some(Item::Memory(Memory(handle)) | Item::Table(Table(handle))) => self.own(handle)?,
            Some(_) => return Err(unlinkable(name, "is neither a memory nor a table", *pos)),
            None => {
                let created = match element {
                    Some(element) => Storage::table(element, *size, &program.0.limits, room),
                    None => Storage::memory(*size, &program.0.limits),
                };
                self.keep(created.map_err(|error| error.at(*pos))?)
            }
        };
        // SAFETY: the storage is this store's.
        match unsafe { &*storage }.satisfies(element, *size) {
            true => Ok(storage),
            false => Err(unlinkable(name, "has another type or size", *pos)),
        }
    }
}
