//! What selection needs to know beyond the function: where the code will run, and how each function is called.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Isa;
use crate::air::{
    self, DataItem, Declarations, Element, FunctionId, Linkage, Signature, SignatureId, Verified,
};
use crate::catalog::{Intrinsic, Opcode, OperandKind, Type};
use crate::mir::abi::{AbiId, Places};
use crate::mir::{OnTrap, Setting, Symbol, Target};
use crate::runtime::context::Layout;

/// A set of the optional features that a target lists.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Features(pub u64);

impl Features {
    /// No feature of a processor, but a choice for the code: each vector has twice as many lanes.
    pub const DOUBLED: Features = Features(1 << 63);
    pub const ALL: Features = Features(!Features::DOUBLED.0);

    #[inline]
    pub fn include(self, needed: Features) -> bool {
        needed.0 & !self.0 == 0
    }
}

/// How code reaches globals, bindings, data, strings and `func` records.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum State {
    /// Through its execution context, which a register holds. That also has the stack's bound.
    Context,
    /// By symbols.
    Symbols,
}

/// Who supplies imports.
pub(crate) enum Imports {
    /// The host, but for those that C has at these addresses.
    Host(FxHashMap<air::Symbol, usize>),
    /// A linker, so that each is C's.
    #[cfg_attr(not(feature = "object"), expect(dead_code))]
    Linker,
}

/// What computes an intrinsic that no rule covers.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Helpers {
    /// The handler that was generated from its row, which works on slots.
    Handlers,
    /// A C function with its signature.
    #[cfg_attr(not(feature = "object"), expect(dead_code))]
    CFunctions,
}

/// What follows from where the code will run.
pub(crate) struct Placement {
    pub state: State,
    pub imports: Imports,
    pub helpers: Helpers,
    /// Whether exports are symbols that C calls, and that a dynamic linker may move.
    pub exports_to_c: bool,
    pub c_abi: AbiId,
    pub on_trap: OnTrap,
    /// Whether a sandboxed access out of bounds faults, and the fault becomes a trap.
    pub has_guard_pages: bool,
    /// Whether Windows unwinds the code, and finds its thread globals.
    pub is_for_windows: bool,
    /// Whether no other thread can exist, so that a thread global is like any other.
    pub has_one_thread: bool,
}

impl Placement {
    pub fn in_process(target: &Target) -> Placement {
        Placement {
            state: State::Context,
            imports: Imports::Host(FxHashMap::default()),
            helpers: Helpers::Handlers,
            exports_to_c: false,
            c_abi: target.host_abi,
            on_trap: OnTrap::Unwind,
            is_for_windows: false,
            has_one_thread: false,
            has_guard_pages: false,
        }
    }

    #[cfg(feature = "object")]
    pub fn in_file(c_abi: AbiId, has_trap_handler: bool) -> Placement {
        Placement {
            state: State::Symbols,
            imports: Imports::Linker,
            helpers: Helpers::CFunctions,
            exports_to_c: true,
            c_abi,
            on_trap: if has_trap_handler { OnTrap::Call } else { OnTrap::Halt },
            is_for_windows: false,
            has_one_thread: false,
            has_guard_pages: false,
        }
    }

    /// Where an import of C lies, if that is known before linking.
    pub fn c_address(&self, import: air::Symbol) -> Option<usize> {
        match &self.imports {
            Imports::Host(addresses) => addresses.get(&import).copied(),
            Imports::Linker => None,
        }
    }
}

pub(crate) struct Environment<'a> {
    pub isa: &'static Isa,
    pub decls: &'a Declarations,
    pub layout: Layout,
    pub features: Features,
    pub placement: Placement,
    /// Whether a `func` may belong to the host or to another instance.
    pub has_foreign_functions: bool,
    /// Whether C may call it in this process. Its code then runs on a context's header, and finds the cells by way of `home`.
    pub has_callbacks: bool,
    pub has_exceptions: bool,
    pub has_thread_globals: bool,
    /// Whether any function uses `stack.alloc`.
    pub allocates: bool,
    /// On Windows and with its convention, where callees cannot pop: the room for stack arguments that every call leaves, so that any tail call fits in it.
    pub argument_room: Option<u32>,
    pub has_stack_maps: bool,
    pub logs_rules: bool,
    /// The functions that C may call.
    called_by_c: FxHashSet<FunctionId>,
    /// Where any can do without the program's own convention, those that need it: the targets of tail calls and of `func` values.
    called_as_func: FxHashSet<FunctionId>,
}

impl<'a> Environment<'a> {
    pub fn new(isa: &'static Isa, module: &'a Verified, mut placement: Placement) -> Environment<'a> {
        let decls = &*module.module.decls;
        let (mut called_by_c, mut called_as_func) = (FxHashSet::default(), FxHashSet::default());
        if placement.state == State::Symbols || module.used().has_opcode(Opcode::Addr) {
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
        for item in decls.data.iter().flat_map(|data| &data.items) {
            match *item {
                DataItem::Address(air::Symbol::Function(function), _) => _ = called_by_c.insert(function),
                DataItem::Func(function) => _ = called_as_func.insert(function),
                _ => {}
            }
        }
        if placement.exports_to_c {
            let exports = decls.functions.entries().filter(|(_, it)| it.linkage == Linkage::Export);
            called_by_c.extend(exports.map(|(function, _)| function));
        }
        let is_ours = |&function: &FunctionId| placement.c_address(function.into()).is_none();
        let has_callbacks = placement.state == State::Context && called_by_c.iter().any(is_ours);
        // A fault is traced to the innermost call of its thread, and callbacks need not nest.
        placement.has_guard_pages &= !has_callbacks;
        Environment {
            isa,
            decls,
            has_callbacks,
            has_thread_globals: decls.globals.iter().any(|global| global.is_per_thread),
            allocates: module.used().has(Intrinsic::STACK_ALLOC),
            has_exceptions: [Opcode::Catch, Opcode::Rethrow].iter().any(|&it| module.used().has_opcode(it)),
            argument_room: (placement.is_for_windows || placement.c_abi != isa.target.host_abi)
                .then(|| room_for_tail_calls(isa.target, module)),
            layout: Layout::of(decls),
            features: Features::default(),
            has_foreign_functions: matches!(placement.imports, Imports::Host(_))
                && has_foreign_functions(module),
            placement,
            has_stack_maps: false,
            logs_rules: false,
            called_by_c,
            called_as_func,
        }
    }

    /// With doubled vectors, if the features say so.
    pub fn target(&self) -> &'static Target {
        let doubled =
            self.features.include(Features::DOUBLED).then(|| self.isa.doubled_target(self.features));
        doubled.flatten().unwrap_or(self.isa.target)
    }

    pub fn is_c_import(&self, function: FunctionId) -> bool {
        self.decls.is_import(function)
            && match &self.placement.imports {
                Imports::Host(addresses) => addresses.contains_key(&function.into()),
                Imports::Linker => true,
            }
    }

    /// Whether its address is not fixed relative to the code. An export of a shared library is not: the dynamic linker may
    /// move a variable into the executable, or give a function its address there.
    pub(super) fn is_indirect(&self, symbol: air::Symbol) -> bool {
        match (symbol, self.decls.linkage_of(symbol)) {
            // What stands for a function of the host is a thunk of ours.
            (air::Symbol::Function(function), Linkage::Import) => self.is_c_import(function),
            (_, Linkage::Import) => true,
            (_, Linkage::Export) => self.placement.exports_to_c,
            (_, Linkage::Private) => false,
        }
    }

    /// Whether its body has the C convention, so that it needs no thunk. C would bring no context, shapes would narrow
    /// the program's own calls, and no exception could leave it.
    #[inline]
    pub fn has_c_body(&self, function: FunctionId) -> bool {
        self.placement.state == State::Symbols
            && self.called_by_c.contains(&function)
            && !self.called_as_func.contains(&function)
            && !self.decls.is_import(function)
            && self.decls.signature_of(function).shapes.is_none()
            && !self.decls.signature_of(function).variadic
            && !self.has_exceptions
    }

    /// The pieces of code to generate. Besides bodies, thunks lead from C's convention to the program's, and back.
    pub fn units(&self) -> impl Iterator<Item = Symbol> + Clone {
        let functions = self.decls.functions.ids();
        let bodies = functions.clone().filter(|&function| match self.decls.is_import(function) {
            // A context has a record of every function; a file only of those that it needs.
            true if self.placement.state == State::Symbols => self.called_as_func.contains(&function),
            true => self.is_c_import(function),
            false => true,
        });
        let thunks = functions
            .filter(|&it| self.called_by_c.contains(&it) && !self.is_c_import(it) && !self.has_c_body(it));
        bodies.map(Symbol::Function).chain(thunks.map(Symbol::CEntry))
    }

    /// Where a call between the program's functions has its arguments and results.
    pub fn places(&self, signature: &Signature) -> Places {
        let target = self.isa.target;
        target.abi(target.program_abi).places_with_room(
            &signature.params,
            &signature.results,
            self.argument_room.unwrap_or(0),
        )
    }

    /// What a `func`'s record holds for its signature. Separate objects agree on it, so they can call each other's.
    pub fn signature_key(&self, id: SignatureId) -> u32 {
        if self.placement.state == State::Context {
            return id.0;
        }
        let signature = &self.decls.signatures[id];
        let text = format!("{signature} {}", self.places(signature).argument_bytes);
        // 31 bits make a positive immediate.
        fnv_1a(&text) >> 1
    }

    pub fn setting(&self, abi: AbiId) -> Setting {
        let Placement { state, c_abi, on_trap, is_for_windows, .. } = self.placement;
        // A thunk has no context yet.
        let checks_stack = state == State::Context && abi == self.isa.target.program_abi;
        Setting {
            platform: c_abi,
            on_trap,
            checks_stack,
            has_stack_maps: self.has_stack_maps,
            has_exceptions: self.has_exceptions,
            is_for_windows,
        }
    }
}

/// A hash that no release may change, since objects from different ones must agree on it.
fn fnv_1a(text: &str) -> u32 {
    const OFFSET_BASIS: u32 = 0x811c_9dc5;
    const PRIME: u32 = 0x0100_0193;
    text.bytes().fold(OFFSET_BASIS, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(PRIME))
}

/// The most bytes of stack arguments that a tail call passes, or that a function which makes one takes.
fn room_for_tail_calls(target: &Target, module: &Verified) -> u32 {
    let (decls, abi) = (&*module.module.decls, target.abi(target.program_abi));
    let bytes = |signature: &Signature| abi.places(&signature.params, &[]).argument_bytes;
    let of_function = |(function, body): (FunctionId, &air::Body)| {
        let tail_calls = body
            .code
            .iter()
            .filter(|inst| matches!(inst.opcode, Opcode::TailCall | Opcode::TailCallIndirect));
        let most = tail_calls.filter_map(|inst| inst.call_signature(decls)).map(bytes).max()?;
        Some(most.max(bytes(decls.signature_of(function))))
    };
    module.module.bodies.entries().filter_map(of_function).max().unwrap_or(0)
}

/// Whether a `func` that the module did not define can reach its code.
fn has_foreign_functions(module: &Verified) -> bool {
    let decls: &Declarations = &module.module.decls;
    let is_shared = |ty, linkage| ty == Type::Func && linkage != Linkage::Private;
    let is_imported =
        |item: &Element| matches!(*item, Element::Function(function) if decls.is_import(function));
    let names_import =
        |inst: &air::Inst| inst.operand_kinds() == [OperandKind::Function] && decls.is_import(inst.imm.id());
    // Raw memory may hold any instance's, once the module is given an address or calls out.
    let reaches_out = || {
        !decls.bindings.is_empty()
            || decls.functions.iter().any(|it| it.linkage != Linkage::Private)
            || decls.globals.iter().any(|it| it.linkage != Linkage::Private)
            || decls.data.iter().any(|it| it.linkage != Linkage::Private)
    };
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
        || module.used().has(Intrinsic::FUNC_LOAD) && reaches_out()
        || names_functions && module.module.bodies.iter().flat_map(|body| &body.code).any(names_import)
}
