//! What selection needs to know beyond the function: where the code will run, and how each function is called.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::air::{self, Declarations, Element, FunctionId, Linkage, Verified};
use crate::catalog::{Intrinsic, Opcode, OperandKind, Type};
use crate::mir::abi::AbiId;
use crate::mir::{OnTrap, Setting, Symbol};
use crate::runtime::context::Layout;
use crate::x86_64::{Features, abi};

/// The C side of a compilation.
#[derive(Clone, Copy)]
pub(crate) struct Platform {
    pub abi: AbiId,
    /// Whether traps call a handler, ahead of time.
    pub has_trap_handler: bool,
}

pub(crate) struct Environment<'a> {
    pub decls: &'a Declarations,
    pub layout: Layout,
    pub features: Features,
    pub platform: Platform,
    /// Whether the code is for a file. It then has no context, and every import is C's.
    pub is_ahead_of_time: bool,
    /// In this process, the imports that are C's.
    pub c_addresses: FxHashMap<air::Symbol, usize>,
    /// Whether a sandboxed access out of bounds faults, and the fault becomes a trap.
    pub has_guard_pages: bool,
    /// Whether a `func` may belong to the host or to another instance.
    pub has_foreign_functions: bool,
    pub has_stack_maps: bool,
    pub logs_rules: bool,
    /// The functions that C may call.
    called_by_c: FxHashSet<FunctionId>,
    /// Ahead of time, those that need the program's own convention: the targets of tail calls and of `func` values.
    called_as_func: FxHashSet<FunctionId>,
}

impl<'a> Environment<'a> {
    /// With a `platform`, the code is for a file.
    pub fn new(module: &'a Verified, platform: Option<Platform>) -> Environment<'a> {
        let (decls, is_ahead_of_time) = (&*module.module.decls, platform.is_some());
        let (mut called_by_c, mut called_as_func) = (FxHashSet::default(), FxHashSet::default());
        if is_ahead_of_time || module.used().has_opcode(Opcode::Addr) {
            for inst in module.module.bodies.iter().flat_map(|body| &body.code) {
                if let (Opcode::Addr, air::Symbol::Function(function)) = (inst.opcode, inst.imm.symbol()) {
                    called_by_c.insert(function);
                } else if inst.operand_kinds() == [OperandKind::Function]
                    || inst.opcode == Opcode::TailCall && !decls.is_import(inst.imm.id())
                {
                    called_as_func.insert(inst.imm.id());
                }
            }
        }
        let exports =
            decls.functions.entries().filter(|(_, it)| is_ahead_of_time && it.linkage == Linkage::Export);
        called_by_c.extend(exports.map(|(function, _)| function));
        Environment {
            decls,
            layout: Layout::of(decls),
            features: Features::default(),
            platform: platform.unwrap_or(Platform { abi: abi::SYSV, has_trap_handler: false }),
            is_ahead_of_time,
            c_addresses: FxHashMap::default(),
            has_guard_pages: false,
            has_foreign_functions: !is_ahead_of_time && has_foreign_functions(module),
            has_stack_maps: false,
            logs_rules: false,
            called_by_c,
            called_as_func,
        }
    }

    pub fn is_c_import(&self, function: FunctionId) -> bool {
        self.decls.is_import(function)
            && (self.is_ahead_of_time || self.c_addresses.contains_key(&function.into()))
    }

    /// Whether its address is not fixed relative to the code. An export of a shared library is not: the dynamic linker may
    /// move a variable into the executable, or give a function its address there.
    pub(super) fn is_indirect(&self, symbol: air::Symbol) -> bool {
        let linkage = match symbol {
            air::Symbol::Function(function) if !self.is_ahead_of_time => return self.is_c_import(function),
            air::Symbol::Function(function) => self.decls.functions[function].linkage,
            air::Symbol::Global(global) => self.decls.globals[global].linkage,
            air::Symbol::Data(data) => self.decls.data[data].linkage,
            air::Symbol::Slot(_) => Linkage::Private,
        };
        linkage == Linkage::Import || linkage == Linkage::Export && self.is_ahead_of_time
    }

    /// Whether its body has the C convention, so that it needs no thunk. Shapes would narrow the program's own calls.
    #[inline]
    pub fn has_c_body(&self, function: FunctionId) -> bool {
        self.is_ahead_of_time
            && self.called_by_c.contains(&function)
            && !self.called_as_func.contains(&function)
            && !self.decls.is_import(function)
            && self.decls.signature_of(function).shapes.is_none()
    }

    /// The pieces of code to generate. Besides bodies, thunks lead from C's convention to the program's, and back.
    pub fn units(&self) -> impl Iterator<Item = Symbol> + Clone {
        let functions = self.decls.functions.ids();
        let bodies = functions.clone().filter(|&function| match self.decls.is_import(function) {
            true if self.is_ahead_of_time => self.called_as_func.contains(&function),
            true => self.is_c_import(function),
            false => true,
        });
        let thunks = functions
            .filter(|&it| self.called_by_c.contains(&it) && !self.is_c_import(it) && !self.has_c_body(it));
        bodies.map(Symbol::Function).chain(thunks.map(Symbol::CEntry))
    }

    pub(super) fn setting(&self, abi: AbiId) -> Setting {
        let on_trap = match (self.is_ahead_of_time, self.platform.has_trap_handler) {
            (false, _) => OnTrap::Unwind,
            (true, false) => OnTrap::Halt,
            (true, true) => OnTrap::Call,
        };
        // A thunk has no context yet.
        let checks_stack = !self.is_ahead_of_time && abi == abi::AIRLOOM;
        Setting { platform: self.platform.abi, on_trap, checks_stack, has_stack_maps: self.has_stack_maps }
    }
}

/// Whether a `func` that the module did not define can reach its code.
fn has_foreign_functions(module: &Verified) -> bool {
    let decls: &Declarations = &module.module.decls;
    let is_shared = |ty, linkage| ty == Type::Func && linkage != Linkage::Private;
    let is_imported =
        |item: &Element| matches!(*item, Element::Function(function) if decls.is_import(function));
    let names_import =
        |inst: &air::Inst| inst.operand_kinds() == [OperandKind::Function] && decls.is_import(inst.imm.id());
    let names_functions = Intrinsic::built_in()
        .any(|it| it.info().operands == [OperandKind::Function] && module.used().has(it));
    decls
        .signatures
        .iter()
        .any(|signature| signature.params.contains(&Type::Func) || signature.results.contains(&Type::Func))
        || decls.bindings.iter().any(|binding| binding.ty == Type::Func)
        || decls.globals.iter().any(|global| is_shared(global.initial.ty, global.linkage))
        || decls.tables.iter().any(|table| is_shared(table.ty, table.linkage))
        || decls.elements.iter().any(|list| list.items.iter().any(is_imported))
        || names_functions && module.module.bodies.iter().flat_map(|body| &body.code).any(names_import)
}
