//! From compiled AIR modules to one unit. An item is made when something first refers to it, so what nothing
//! reaches is left out.

use std::mem::{offset_of, take};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::rows::{Helper, Rows};
use super::source_map::SourceMap;
use super::unit::{Content, ItemId, Link, POINTER, Scope, Section, Unit};
use super::{Build, Product, Target, function_named, runtime};
use crate::air::{
    self, BindingId, DataId, DataItem, Declarations, FunctionId, GlobalId, Linkage, PROCESS_ENTRY,
    SignatureId, Verified,
};
use crate::backend::Options;
use crate::backend::machine::Compilation;
use crate::base::IdVec;
use crate::catalog::{Constant, Intrinsic, Type};
use crate::codegen::{Environment, Fixup, MachineCode, Placement, position_at};
use crate::diag::{Code, Diagnostic, Pos};
use crate::mir::Symbol;
use crate::runtime::Value;
use crate::runtime::context::FuncRecord;

/// Where Windows keeps the number of a module's thread globals.
const THREAD_INDEX: &str = "_tls_index";

/// The modules of a build.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Part {
    Program,
    /// Runs the program and prints its result.
    Driver,
    /// Stands in for intrinsics that have no instruction.
    Operations,
}

pub(super) struct Linker<'a> {
    pub unit: Unit,
    build: &'a Build,
    target: &'a Target,
    rows: &'a Rows<'a>,
    product: Product,
    /// Those of each `Part`, which are empty until it is compiled.
    decls: [Arc<Declarations>; 3],
    /// What a record holds for each signature of the program.
    signature_keys: IdVec<SignatureId, u32>,
    /// The code that has no item yet.
    code: FxHashMap<(Part, Symbol), MachineCode>,
    items: FxHashMap<(Part, Symbol), ItemId>,
    /// The code whose relocations are not links yet.
    pending: Vec<(Part, ItemId)>,
    /// The data whose addresses are not links yet.
    pending_data: Vec<(Part, DataId, ItemId)>,
    /// The most room that the code so far can take.
    code_bytes: usize,
}

impl<'a> Linker<'a> {
    pub fn new(build: &'a Build, rows: &'a Rows<'a>, product: Product) -> Self {
        Linker {
            unit: Unit::new(rows.target.processor),
            build,
            target: rows.target,
            rows,
            product,
            decls: Default::default(),
            signature_keys: IdVec::default(),
            code: FxHashMap::default(),
            items: FxHashMap::default(),
            pending: Vec::new(),
            pending_data: Vec::new(),
            code_bytes: 0,
        }
    }

    /// Generates the code of a part. None of it is in the unit until something refers to it.
    pub fn compile(&mut self, part: Part, module: &Verified) -> Result<(), Diagnostic> {
        let (is_program, asked, target) = (part == Part::Program, &self.build.options, self.target);
        let options = if is_program {
            Options {
                file_features: Some(self.rows.features),
                stack_maps: target.stack_maps,
                ..asked.clone()
            }
        } else {
            Options { baseline: true, verify_each: asked.verify_each, ..Options::default() }
        };
        let has_trap_handler = is_program && (target.is_executable() || target.trap_handler.is_some());
        let placement = Placement {
            is_for_windows: target.is_for_windows(),
            has_one_thread: self.product == Product::Static,
            ..Placement::in_file(target.abi()?, has_trap_handler)
        };
        let isa = target.processor.isa();
        let environment = Environment::new(isa, module, placement);
        if is_program {
            self.signature_keys =
                module.module.decls.signatures.ids().map(|id| environment.signature_key(id)).collect();
        }
        if environment.has_exceptions {
            let unwinder = (isa.unwinder)(environment.setting(isa.target.program_abi));
            self.code.insert((part, Symbol::Unwind), unwinder);
        }
        let compilation = Compilation::new(module, &options, &self.rows.offered, environment);
        for (unit, mut code) in compilation.machine_code(|unit, code, _, _| (unit, code))? {
            if is_program {
                code.attribute_prologue(module.module.decls.functions[unit.function()].pos);
            } else {
                // Positions mean the program's text.
                code.positions.clear();
            }
            self.code_bytes += code.room();
            self.code.insert((part, unit), code);
        }
        self.decls[part as usize] = module.module.decls.clone();
        Ok(())
    }

    fn function(&self, part: Part, name: &str, linkage: Linkage) -> Option<FunctionId> {
        function_named(&self.decls[part as usize], name, linkage)
    }

    /// The item by which C calls an export of `part`.
    pub fn export(&mut self, part: Part, name: &str) -> Result<Option<ItemId>, Diagnostic> {
        let function = self.function(part, name, Linkage::Export);
        function.map(|function| self.item(part, Symbol::CEntry(function), Pos::NONE)).transpose()
    }

    /// Makes `item` what an import of the driver means.
    pub fn supply(&mut self, name: &str, item: ItemId) {
        if let Some(function) = self.function(Part::Driver, name, Linkage::Import) {
            self.items.insert((Part::Driver, Symbol::CEntry(function)), item);
        }
    }

    /// Adds everything that the code so far reaches.
    pub fn finish(mut self) -> Result<Unit, Diagnostic> {
        loop {
            if let Some((part, item)) = self.pending.pop() {
                self.link_code(part, item)?;
            } else if let Some((part, data, item)) = self.pending_data.pop() {
                self.link_data(part, data, item)?;
            } else {
                self.unit.source_map =
                    SourceMap::new(self.build.source(), &self.decls[Part::Program as usize]);
                return Ok(self.unit);
            }
        }
    }

    fn link_code(&mut self, part: Part, item: ItemId) -> Result<(), Diagnostic> {
        let Content::Code(code) = &mut self.unit.items[item].content else { return Ok(()) };
        code.reach_across(self.code_bytes)?;
        let relocations: Vec<_> = take(&mut code.relocations)
            .into_iter()
            .map(|it| (it, position_at(&code.positions, it.offset as usize)))
            .collect();
        for (relocation, pos) in relocations {
            let target = self.item(part, relocation.symbol, pos)?;
            self.unit.items[item].links.push(Link::of(relocation, target));
        }
        Ok(())
    }

    fn link_data(&mut self, part: Part, data: DataId, item: ItemId) -> Result<(), Diagnostic> {
        let decls = self.decls[part as usize].clone();
        for (offset, held) in decls.data[data].placed() {
            let (symbol, addend) = match *held {
                DataItem::Address(symbol, addend) => (addressed(symbol), addend.into()),
                DataItem::Func(function) => (Symbol::Record(function), 0),
                DataItem::Bytes(_) | DataItem::Value(_) | DataItem::Zero(_) => continue,
            };
            let target = self.item(part, symbol, decls.data[data].pos)?;
            self.unit.items[item].links.push(Link { offset, field: Fixup::Address, target, addend });
        }
        Ok(())
    }

    /// The item for a symbol, which is made if it is new. `used_at` is where a refusal points.
    pub fn item(&mut self, part: Part, symbol: Symbol, used_at: Pos) -> Result<ItemId, Diagnostic> {
        if let Some(&item) = self.items.get(&(part, symbol)) {
            return Ok(item);
        }
        let decls = self.decls[part as usize].clone();
        let item = match symbol {
            Symbol::Function(function) | Symbol::CEntry(function) => {
                self.entry(part, symbol, function, used_at)?
            }
            Symbol::Global(global) => self.global(part, global)?,
            Symbol::ThreadOffset(global) if self.target.is_for_windows() => {
                self.cell(part, Symbol::Global(global), &[], used_at)?
            }
            Symbol::ThreadOffset(global) => self.item(part, Symbol::Global(global), used_at)?,
            Symbol::ThreadIndex => self.unit.import(THREAD_INDEX, used_at)?,
            Symbol::Data(data) => self.data(part, data)?,
            Symbol::Unwind if let Some(code) = self.code.remove(&(part, symbol)) => {
                let item = self.unit.add_local("airloom.unwind", Content::Code(code));
                self.pending.push((part, item));
                item
            }
            Symbol::Landings => self.unit.add_local("airloom.landings", Content::Landings),
            Symbol::Binding(binding) => self.binding(binding)?,
            Symbol::Address(symbol) => self.cell(part, addressed(symbol), &[], used_at)?,
            Symbol::Record(function) => {
                const { assert!(offset_of!(FuncRecord, entry) == 0) };
                let mut rest = vec![0; offset_of!(FuncRecord, signature).saturating_sub(POINTER)];
                rest.extend(self.signature_keys[decls.functions[function].signature].to_le_bytes());
                self.cell(part, Symbol::Function(function), &rest, used_at)?
            }
            Symbol::String(string) => self.string(&decls.strings[string]),
            Symbol::Handler(intrinsic) => self.handler(intrinsic, used_at)?,
            Symbol::TrapHandler => match &self.target.trap_handler {
                Some(name) => self.trap_handler(name)?,
                None => self.export(Part::Driver, "trap")?.ok_or_else(|| unlinkable(symbol))?,
            },
            _ => return Err(unlinkable(symbol)),
        };
        self.items.insert((part, symbol), item);
        Ok(item)
    }

    fn global(&mut self, part: Part, global: GlobalId) -> Result<ItemId, Diagnostic> {
        let decls = self.decls[part as usize].clone();
        let air::Global { name, initial, linkage, pos, is_per_thread } = &decls.globals[global];
        let is_per_thread = *is_per_thread && self.product != Product::Static;
        let section = if is_per_thread { Section::ThreadData } else { Section::Data };
        let item = match linkage {
            Linkage::Import => self.unit.import(name, *pos)?,
            _ => self.define(part, name, *linkage, variable(*initial, section), *pos)?,
        };
        self.unit.items[item].is_per_thread = is_per_thread;
        Ok(item)
    }

    fn data(&mut self, part: Part, id: DataId) -> Result<ItemId, Diagnostic> {
        let decls = self.decls[part as usize].clone();
        let data @ &air::Data { ref name, align, is_const, linkage, pos, .. } = &decls.data[id];
        if linkage == Linkage::Import {
            return self.unit.import(name, pos);
        }
        let size = data.size() as usize;
        let content = if !is_const && data.items.iter().all(|item| matches!(item, DataItem::Zero(_))) {
            Content::Zeros { size, align }
        } else {
            let mut bytes = vec![0; size];
            data.fill(&mut bytes);
            Content::Data { bytes, align, section: if is_const { Section::Constants } else { Section::Data } }
        };
        let item = self.define(part, name, linkage, content, pos)?;
        self.pending_data.push((part, id, item));
        Ok(item)
    }

    /// A function's body, or what C calls. They are one item unless there is a thunk.
    fn entry(
        &mut self,
        part: Part,
        symbol: Symbol,
        function: FunctionId,
        used_at: Pos,
    ) -> Result<ItemId, Diagnostic> {
        let (decls, thunk) = (self.decls[part as usize].clone(), (part, Symbol::CEntry(function)));
        let air::Function { name, linkage, pos, .. } = &decls.functions[function];
        let Some(code) = self.code.remove(&(part, symbol)) else {
            return match (symbol, linkage) {
                (Symbol::CEntry(_), Linkage::Import) => self.unit.import(name, *pos),
                (Symbol::CEntry(_), _) => self.item(part, Symbol::Function(function), used_at),
                _ => Err(unlinkable(symbol)),
            };
        };
        let is_behind_thunk = self.code.contains_key(&thunk) || self.items.contains_key(&thunk);
        let item = if is_behind_thunk || *linkage == Linkage::Import {
            self.define(part, &format!("{name}.body"), Linkage::Private, Content::Code(code), *pos)?
        } else {
            self.define(part, name, *linkage, Content::Code(code), *pos)?
        };
        self.pending.push((part, item));
        Ok(item)
    }

    /// Adds an item with the name and the scope that its part and the kind of file call for.
    fn define(
        &mut self,
        part: Part,
        name: &str,
        linkage: Linkage,
        content: Content,
        pos: Pos,
    ) -> Result<ItemId, Diagnostic> {
        match (part, linkage, self.product) {
            (Part::Program, ..) => self.unit.add(name, self.product.scope(name, linkage), content, pos),
            (Part::Driver, Linkage::Export, Product::Linked) if name == PROCESS_ENTRY => {
                self.unit.add(name, Scope::Global, content, Pos::NONE)
            }
            (Part::Driver, Linkage::Export, Product::Object) if name == PROCESS_ENTRY => {
                self.unit.add(name, Scope::Weak, content, Pos::NONE)
            }
            (Part::Driver, Linkage::Export, Product::Object) => {
                self.unit.add(&format!("{}{name}", self.target.prefix), Scope::Global, content, Pos::NONE)
            }
            _ => Ok(self.unit.add_local(&format!("airloom.{name}"), content)),
        }
    }

    /// The address of `symbol`, followed by `rest`.
    fn cell(&mut self, part: Part, symbol: Symbol, rest: &[u8], used_at: Pos) -> Result<ItemId, Diagnostic> {
        let target = self.item(part, symbol, used_at)?;
        let name = format!("{}.address", self.unit.items[target].name);
        let cell = self.unit.add_local(&name, Content::constant([&[0; POINTER], rest].concat()));
        self.unit.point(cell, 0, target, 0);
        Ok(cell)
    }

    /// The address and length of the text, and then the text.
    fn string(&mut self, text: &str) -> ItemId {
        let bytes = [&[0; POINTER], &(text.len() as u64).to_le_bytes(), text.as_bytes()].concat();
        let item = self.unit.add_local("airloom.string", Content::constant(bytes));
        self.unit.point(item, 0, item, 2 * POINTER);
        item
    }

    fn binding(&mut self, binding: BindingId) -> Result<ItemId, Diagnostic> {
        let build = self.build;
        let name = self.target.binding_symbol(&build.declarations().bindings[binding].name);
        // The code reaches it directly, so a shared library must not offer it to others.
        let scope = if self.target.is_executable() { Scope::Local } else { Scope::Hidden };
        let Some(value) = &build.values[binding] else {
            return self.unit.add(&name, scope, Content::Undefined, Pos::NONE);
        };
        let item = self.unit.add(&name, scope, variable(value.plain(), Section::Data), Pos::NONE)?;
        if let Value::Str(text) = value {
            let string = self.string(text);
            self.unit.point(item, 0, string, 0);
        }
        Ok(item)
    }

    fn handler(&mut self, intrinsic: Intrinsic, used_at: Pos) -> Result<ItemId, Diagnostic> {
        match self.rows.helper(intrinsic, used_at)? {
            Helper::C(symbol) => self.unit.import(symbol, used_at),
            Helper::Runtime => {
                if self.decls[Part::Operations as usize].functions.is_empty() {
                    self.compile(Part::Operations, runtime::operations()?)?;
                }
                let item = self.export(Part::Operations, intrinsic.name())?;
                item.ok_or_else(|| unlinkable(Symbol::Handler(intrinsic)))
            }
        }
    }

    fn trap_handler(&mut self, name: &str) -> Result<ItemId, Diagnostic> {
        let Some(function) = self.function(Part::Program, name, Linkage::Export) else {
            return self.unit.import(name, Pos::NONE);
        };
        let (decls, wanted) = (&self.decls[Part::Program as usize], air::Signature::new([Type::I32; 2], []));
        if *decls.signature_of(function) != wanted {
            let message = format!("the trap handler `{name}` must have the signature {wanted}");
            return Err(Diagnostic::new(Code::Link, message).at(decls.functions[function].pos));
        }
        self.item(Part::Program, Symbol::CEntry(function), Pos::NONE)
    }
}

/// What `addr` gives the address of.
pub(super) fn addressed(symbol: air::Symbol) -> Symbol {
    match symbol {
        air::Symbol::Function(function) => Symbol::CEntry(function),
        air::Symbol::Global(global) => Symbol::Global(global),
        air::Symbol::Data(data) => Symbol::Data(data),
        air::Symbol::Slot(_) => unreachable!("a slot lies in a frame"),
    }
}

fn variable(value: Constant, section: Section) -> Content {
    let (ty, bits) = (value.ty, value.wide_bits());
    Content::Data { bytes: bits.to_le_bytes()[..ty.bytes() as usize].to_vec(), align: ty.bytes(), section }
}

pub(super) fn unlinkable(symbol: Symbol) -> Diagnostic {
    Diagnostic::new(Code::Internal, format!("code that is compiled ahead of time refers to {symbol:?}"))
}
