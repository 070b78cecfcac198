//! Lowering a module: its sections become declarations, and its instantiation the top-level program.

use rustc_hash::{FxHashMap, FxHashSet};
use wasmparser::{
    ConstExpr, DataKind, ElementItems, ElementKind, ExternalKind, FuncToValidate, FunctionBody, KnownCustom,
    MemoryType, Name, NameSectionReader, Parser, Payload, TableType, TagType, TypeRef, ValType, ValidPayload,
    Validator, ValidatorResources, WasmFeatures,
};

use super::environment::{Environment, value_type};
use super::initial::Initial;
use super::{Entity, Export, Import, WasmModule, function, names};
use crate::Limits;
use crate::air::{Element, FunctionId, GlobalId, Linkage, Module, Signature, Size, TableId, TagId};
use crate::base::parallel_map;
use crate::catalog::{Constant, Type};
use crate::diag::{Allowance, Code, Diagnostic, Pos, printable};

pub(crate) const FEATURES: WasmFeatures = WasmFeatures::WASM2
    .union(WasmFeatures::TAIL_CALL)
    .union(WasmFeatures::EXTENDED_CONST)
    .union(WasmFeatures::EXCEPTIONS);

type Lowered<T = ()> = Result<T, Diagnostic>;

pub(super) fn lower(bytes: &[u8], limits: &Limits, jobs: usize) -> Lowered<WasmModule> {
    let wide = Allowance::wide_values(limits);
    match Sections::read(bytes, &wide)?.lower(limits, &wide, jobs) {
        // Threads pass the shared limit at a place that varies. One thread gives the same error every time.
        Err(_) if jobs > 1 && wide.is_exceeded() => lower(bytes, limits, 1),
        outcome => outcome,
    }
}

/// A module whose sections are valid, and whose functions are still to be read.
#[derive(Default)]
struct Sections<'a> {
    out: WasmModule,
    environment: Environment,
    /// Each global, as a constant or a variable.
    globals: Vec<Entity>,
    bodies: Vec<(FuncToValidate<ValidatorResources>, FunctionBody<'a>)>,
    start: Option<FunctionId>,
    /// The AIR names of imports and exports, which share one namespace.
    linked_names: FxHashSet<String>,
    /// For a name that was taken, the last number that was tried after it.
    repeats: FxHashMap<String, u32>,
}

impl<'a> Sections<'a> {
    fn read(bytes: &'a [u8], wide: &Allowance) -> Lowered<Sections<'a>> {
        if !bytes.starts_with(b"\0asm") {
            let message = "this is not a WebAssembly binary: it does not start with `\\0asm`";
            return Err(Diagnostic::new(Code::InvalidWasm, message));
        }
        let (mut sections, mut names) = (Sections::default(), None);
        let (mut parser, mut validator) = (Parser::new(0), Validator::new_with_features(FEATURES));
        parser.set_features(FEATURES);
        for payload in parser.parse_all(bytes) {
            let payload = payload?;
            sections.count_functions(&payload, wide)?;
            match (validator.payload(&payload)?, payload) {
                (ValidPayload::Func(function, body), _) => sections.bodies.push((function, body)),
                (_, Payload::CustomSection(custom)) => {
                    if let KnownCustom::Name(reader) = custom.as_known() {
                        names = Some(reader);
                    }
                }
                (_, payload) => sections.section(payload)?,
            }
        }
        if let Some(names) = names {
            sections.name(names);
        }
        Ok(sections)
    }

    /// One byte declares a function, and each gets a copy of its type. Mistakes are left to the validator.
    fn count_functions(&self, payload: &Payload, wide: &Allowance) -> Lowered {
        let count = |offset: u64, ty| {
            wide.spend_if_wide(self.environment.width(ty)).map_err(|error| error.at(Pos::new(offset as u32)))
        };
        match payload {
            Payload::ImportSection(imports) => {
                let mut imports = imports.clone().into_imports_with_offsets().map_while(Result::ok);
                imports.try_for_each(|(offset, import)| match import.ty {
                    TypeRef::Func(ty) | TypeRef::Tag(TagType { func_type_idx: ty, .. }) => count(offset, ty),
                    _ => Ok(()),
                })
            }
            Payload::TagSection(tags) => {
                let mut tags = tags.clone().into_iter_with_offsets().map_while(Result::ok);
                tags.try_for_each(|(offset, tag)| count(offset, tag.func_type_idx))
            }
            Payload::FunctionSection(functions) => {
                let mut types = functions.clone().into_iter_with_offsets().map_while(Result::ok);
                types.try_for_each(|(offset, ty)| count(offset, ty))
            }
            _ => Ok(()),
        }
    }

    fn lower(self, limits: &Limits, wide: &Allowance, jobs: usize) -> Lowered<WasmModule> {
        let Sections { mut out, environment, bodies, start, .. } = self;
        let decls = out.module.decls_mut();
        decls.is_from_wasm = true;
        for (function, source) in &bodies {
            decls.functions[FunctionId(function.index)].pos = Pos::new(source.range().start as u32);
        }
        let bodies = parallel_map(jobs, bodies.into_iter(), |scratch, (function, source)| {
            let id = FunctionId(function.index);
            (id, function::lower(scratch, &environment, limits, wide, function, &source))
        });
        for (function, body) in bodies {
            out.module.bodies[function] = body.map_err(|error| {
                let message = match out.module.decls.functions[function].name.as_str() {
                    "" => format!("in function {}: {}", function.0, error.message),
                    name => format!("in `{}`: {}", printable(name), error.message),
                };
                Diagnostic { message, ..error }
            })?;
        }
        if let Some(start) = start {
            out.module.main().call(start);
        }
        names::count_uses(&out.module, wide)?;
        Ok(out)
    }

    fn module(&mut self) -> &mut Module {
        &mut self.out.module
    }

    /// Each section appends to the top-level program as it comes, since that is the order of instantiation; only the
    /// start function must wait. Those that append follow the functions, so that program takes no function's index.
    fn section(&mut self, payload: Payload<'a>) -> Lowered {
        match payload {
            Payload::TypeSection(types) => {
                for ty in types.into_iter_err_on_gc_types() {
                    let ty = ty?;
                    let list = |types: &[ValType]| types.iter().copied().map(value_type).collect::<Vec<_>>();
                    let signature = Signature::new(list(ty.params()), list(ty.results()));
                    self.environment.types.push((self.out.module.signature(signature.clone()), signature));
                }
            }
            Payload::ImportSection(imports) => imports.into_imports().try_for_each(|it| self.import(it?))?,
            Payload::FunctionSection(functions) => {
                for ty in functions {
                    self.function("", ty?, Linkage::Private);
                }
            }
            Payload::TableSection(tables) => {
                for table in tables {
                    self.table("", table?.ty, Linkage::Private);
                }
            }
            Payload::MemorySection(memories) => {
                for memory in memories {
                    self.memory("", memory?, Linkage::Private);
                }
            }
            Payload::TagSection(tags) => {
                for tag in tags {
                    self.tag("", tag?, Linkage::Private);
                }
            }
            Payload::GlobalSection(globals) => {
                for global in globals {
                    let wasmparser::Global { ty, init_expr } = global?;
                    self.global("", ty, Some(Initial::read(&init_expr)?));
                }
            }
            Payload::ExportSection(exports) => {
                for export in exports {
                    self.export(export?);
                }
            }
            Payload::StartSection { func, .. } => self.start = Some(FunctionId(func)),
            Payload::ElementSection(lists) => lists.into_iter().try_for_each(|it| self.elements(it?))?,
            Payload::DataSection(segments) => segments.into_iter().try_for_each(|it| self.segment(it?))?,
            _ => {}
        }
        Ok(())
    }

    fn function(&mut self, name: &str, ty: u32, linkage: Linkage) -> Entity {
        let signature = self.environment.types[ty as usize].1.clone();
        self.environment.function_widths.push(signature.width());
        Entity::Function(self.module().function(name, signature, linkage))
    }

    fn table(&mut self, name: &str, ty: TableType, linkage: Linkage) -> Entity {
        let element = value_type(ty.element_type.into());
        Entity::Table(self.module().table(name, element, size(ty.initial, ty.maximum), linkage))
    }

    fn memory(&mut self, name: &str, ty: MemoryType, linkage: Linkage) -> Entity {
        self.module().memory(name, size(ty.initial, ty.maximum), linkage);
        Entity::Memory
    }

    fn tag(&mut self, name: &str, ty: TagType, linkage: Linkage) -> Entity {
        let types = self.environment.types[ty.func_type_idx as usize].1.params.clone();
        self.environment.tag_widths.push(types.len());
        Entity::Tag(self.module().tag(name, types, linkage))
    }

    /// Without an initial value, it is an import.
    fn global(&mut self, name: &str, declared: wasmparser::GlobalType, initial: Option<Initial>) -> Entity {
        let ty = value_type(declared.content_type);
        let constant = initial.as_ref().and_then(|initial| initial.constant(ty));
        let linkage = if initial.is_some() { Linkage::Private } else { Linkage::Import };
        let global = self.module().global(name, constant.unwrap_or(Constant::zero(ty)), linkage);
        if let Some(initial) = initial
            && constant.is_none()
        {
            initial.push(ty, &mut self.module().main()).global_set(global);
        }
        let entity = if declared.mutable { Entity::Variable(global) } else { Entity::Constant(global) };
        self.environment.constants.push(constant.filter(|_| !declared.mutable));
        self.globals.push(entity);
        entity
    }

    /// The name itself if that is free, and otherwise `name#2`, `name#3` and so on.
    fn linked_name(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        while !self.linked_names.insert(name.clone()) {
            let count = self.repeats.entry(wanted.to_owned()).or_insert(1);
            *count += 1;
            name = format!("{wanted}#{count}");
        }
        name
    }

    fn import(&mut self, wasmparser::Import { module, name, ty }: wasmparser::Import) -> Lowered {
        let air_name = self.linked_name(&format!("{module}.{name}"));
        let entity = match ty {
            TypeRef::Func(ty) => self.function(&air_name, ty, Linkage::Import),
            TypeRef::Table(ty) => self.table(&air_name, ty, Linkage::Import),
            TypeRef::Memory(ty) => self.memory(&air_name, ty, Linkage::Import),
            TypeRef::Global(ty) => self.global(&air_name, ty, None),
            TypeRef::Tag(ty) => self.tag(&air_name, ty, Linkage::Import),
            other => return Err(Diagnostic::new(Code::Internal, format!("{other:?} passed as an import"))),
        };
        self.out.imports.push(Import { module: module.to_owned(), name: name.to_owned(), air_name, entity });
        Ok(())
    }

    /// The name and linkage of an entity that is still private.
    fn private(&mut self, entity: Entity) -> Option<(&mut String, &mut Linkage)> {
        let decls = self.module().decls_mut();
        let found = match entity {
            Entity::Function(id) => {
                decls.functions.get_mut(id.0 as usize).map(|it| (&mut it.name, &mut it.linkage))
            }
            Entity::Table(id) => {
                decls.tables.get_mut(id.0 as usize).map(|it| (&mut it.name, &mut it.linkage))
            }
            Entity::Tag(id) => decls.tags.get_mut(id.0 as usize).map(|it| (&mut it.name, &mut it.linkage)),
            Entity::Memory => decls.memory.as_mut().map(|it| (&mut it.name, &mut it.linkage)),
            Entity::Constant(id) | Entity::Variable(id) => {
                decls.globals.get_mut(id.0 as usize).map(|it| (&mut it.name, &mut it.linkage))
            }
        };
        found.filter(|(_, linkage)| **linkage == Linkage::Private)
    }

    fn export(&mut self, wasmparser::Export { name, kind, index }: wasmparser::Export) {
        let entity = match kind {
            ExternalKind::Table => Entity::Table(TableId(index)),
            ExternalKind::Memory => Entity::Memory,
            ExternalKind::Tag => Entity::Tag(TagId(index)),
            ExternalKind::Global => self.globals[index as usize],
            _ => Entity::Function(FunctionId(index)),
        };
        let air_name = self.linked_name(name);
        if let Some((name, linkage)) = self.private(entity) {
            (*name, *linkage) = (air_name, Linkage::Export);
        }
        self.out.exports.push(Export { name: name.to_owned(), entity });
    }

    fn elements(&mut self, list: wasmparser::Element) -> Lowered {
        let element = |expression: wasmparser::Result<ConstExpr>| Initial::read(&expression?)?.element();
        let (ty, items): (Type, Lowered<Vec<Element>>) = match list.items {
            ElementItems::Functions(functions) => {
                (Type::Func, functions.into_iter().map(|it| Ok(Element::Function(FunctionId(it?)))).collect())
            }
            ElementItems::Expressions(ty, items) => {
                (value_type(ty.into()), items.into_iter().map(element).collect())
            }
        };
        // A declared list is dropped before any code can read it.
        let items = if matches!(list.kind, ElementKind::Declared) { Vec::new() } else { items? };
        let (len, id) = (items.len() as i32, self.module().elements("", ty, items));
        if let ElementKind::Active { table_index, offset_expr } = list.kind {
            let (table, code) = (TableId(table_index.unwrap_or(0)), &mut self.module().main());
            Initial::read(&offset_expr)?.push(Type::I32, code).push(0).push(len);
            code.table_init(table, id).elements_drop(id);
        }
        Ok(())
    }

    fn segment(&mut self, segment: wasmparser::Data) -> Lowered {
        let (len, id) = (segment.data.len() as i32, self.module().segment("", segment.data));
        if let DataKind::Active { offset_expr, .. } = segment.kind {
            let code = &mut self.module().main();
            Initial::read(&offset_expr)?.push(Type::I32, code).push(0).push(len);
            code.memory_init(id).segment_drop(id);
        }
        Ok(())
    }

    /// Names what is private. A mistake in a custom section does not make a module invalid.
    fn name(&mut self, names: NameSectionReader) {
        let main = self.out.module.decls.main.map(Entity::Function);
        for subsection in names.map_while(Result::ok) {
            let (map, entity): (_, fn(u32) -> Entity) = match subsection {
                Name::Function(map) => (map, |index| Entity::Function(FunctionId(index))),
                Name::Global(map) => (map, |index| Entity::Variable(GlobalId(index))),
                Name::Table(map) => (map, |index| Entity::Table(TableId(index))),
                Name::Tag(map) => (map, |index| Entity::Tag(TagId(index))),
                _ => continue,
            };
            for naming in map.into_iter().map_while(Result::ok).filter(|it| Some(entity(it.index)) != main) {
                if let Some((name, _)) = self.private(entity(naming.index)) {
                    *name = names::shortened(naming.name).to_owned();
                }
            }
        }
    }
}

fn size(min: u64, max: Option<u64>) -> Size {
    Size { min: min as u32, max: max.map(|max| max as u32) }
}
