//! A program as machine code in this process: `link` puts it in memory, `enter` calls it, `leave` takes its
//! calls of what is foreign to it, and `callback` takes C's calls of it.

mod callback;
mod enter;
mod gdb;
mod image;
mod leave;
mod link;
mod perf_map;
mod stubs;
mod transfer;
mod unwind;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{compilation, lowered};
use crate::air::{self, Declarations, FunctionId, Signature, Verified};
use crate::backend::Options;
use crate::backend::linking::check_returns_once;
use crate::backend::target::HOST;
use crate::base::{IdVec, without_fork};
use crate::catalog::Type;
use crate::codegen::host::{Stub, context_use, is_self_contained};
use crate::codegen::{Imports, MachineCode, Placement};
use crate::diag::{Code, Diagnostic, Pos};
use crate::mir::abi::Place;
use crate::mir::{PReg, RegSet, Symbol};
use crate::runtime::{ContextUse, Executable, StackMap, TypedEntry, Unchecked, os};

use stubs::Stubs;
use unwind::Registration;

pub(super) struct Jit {
    decls: Arc<Declarations>,
    /// Both describe `code`, so they must be dropped first.
    _described: Option<Box<gdb::Described>>,
    _registration: Option<Registration>,
    code: os::Code,
    code_bytes: usize,
    entries: IdVec<FunctionId, Entry>,
    stubs: &'static Stubs,
    typed_entry: Option<TypedEntry>,
    /// Present if it leaves bounds checks to guard pages.
    guarded: Option<Box<Guarded>>,
    /// What few programs have, kept apart so that the others stay small.
    interop: Option<Box<Interop>>,
}

struct Guarded {
    /// Where the source position changes in the code, to tell where a fault was.
    positions: Box<[(u32, Pos)]>,
    /// What it was compiled from, in case a memory has no guard pages.
    module: Verified,
    options: Options,
}

impl Unchecked for Guarded {
    fn with_bounds_checks(&self) -> Result<Box<dyn Executable>, Diagnostic> {
        let options = Options { guard_pages: false, ..self.options.clone() };
        Ok(Box::new(Jit::compile_lowered(self.module.clone(), &options)?))
    }
}

/// For a program that calls C, is called by it, throws, or has stack maps.
struct Interop {
    c_addresses: FxHashMap<air::Symbol, usize>,
    /// By the offset that each call returns to, in order.
    stack_maps: Vec<(u32, StackMap)>,
    /// The offset of the thunk of each function that C may call.
    thunks: Vec<(FunctionId, u32)>,
    landings: Option<Landings>,
}

/// A copy of the table of landings, and the offset at which the code has it.
struct Landings {
    offset: u32,
    table: Vec<u8>,
}

/// How the host enters a function.
#[derive(Default)]
struct Entry {
    offset: u32,
    is_self_contained: bool,
    registers: Option<Registers>,
}

/// Those of a function whose every argument and result is a word in a register.
struct Registers {
    arguments: Box<[PReg]>,
    results: Box<[PReg]>,
    /// The bits that the type of each result has.
    masks: Box<[u64]>,
    /// Whether none is a vector register.
    are_general: bool,
}

/// The code of one function or thunk.
struct Generated {
    symbol: Symbol,
    code: MachineCode,
    /// Its offset in the image, once it has been laid out.
    start: u32,
    is_self_contained: bool,
    context_use: ContextUse,
    written: RegSet,
}

impl Generated {
    /// Code that the target wrote without the help of selection.
    fn by_hand(symbol: Symbol, code: MachineCode) -> Generated {
        Generated {
            symbol,
            code,
            start: 0,
            is_self_contained: false,
            context_use: ContextUse::Budget,
            written: RegSet::EMPTY,
        }
    }
}

/// The stub that calls a function with a context, unless it needs none, or an argument would travel on the stack.
fn typed_entry(decls: &Declarations, function: FunctionId, all: &[Generated]) -> Option<Generated> {
    let (target, Signature { params, .. }) = (HOST.target, decls.signature_of(function));
    if all.iter().any(|it| it.symbol == Symbol::Function(function) && it.is_self_contained) {
        return None;
    }
    let places = target.abi(target.program_abi).places(&[&params[..], &[Type::Ptr]].concat(), &[]);
    let (Some(&Place::Reg(visit)), 0) = (places.arguments.last(), places.argument_bytes) else { return None };
    let written = all.iter().fold(RegSet::EMPTY, |written, generated| written | generated.written);
    Some(Generated::by_hand(Symbol::TypedEntry, (HOST.stub)(Stub::Typed { function, visit, written })))
}

impl Jit {
    pub fn compile(module: Verified, options: &Options) -> Result<Jit, Diagnostic> {
        Jit::compile_lowered(lowered(HOST, module, options)?, options)
    }

    fn compile_lowered(module: Verified, options: &Options) -> Result<Jit, Diagnostic> {
        let compilation = compilation(HOST, &module, options);
        for (function, declared) in module.module.decls.functions.entries() {
            if compilation.environment.is_c_import(function) {
                check_returns_once(&declared.name, declared.pos)?;
            }
        }
        let mut functions = compilation.machine_code(|symbol, code, mir, allocation| Generated {
            symbol,
            code,
            start: 0,
            is_self_contained: is_self_contained(mir, allocation),
            context_use: context_use(HOST.target, mir, allocation),
            written: allocation.needs.written,
        })?;
        if options.gdb {
            for Generated { symbol, code, .. } in &mut functions {
                code.attribute_prologue(module.module.decls.functions[symbol.function()].pos);
            }
        }
        if compilation.environment.has_exceptions {
            let code = (HOST.unwinder)(compilation.environment.setting(HOST.target.program_abi));
            functions.push(Generated::by_hand(Symbol::Unwind, code));
        } else if let Some(function) = options.typed_entry
            && !options.stack_maps
        {
            functions.extend(typed_entry(&module.module.decls, function, &functions));
        }
        // A handler would compute half of the lanes.
        if options.doubles_vectors() && functions.iter().any(|it| !it.code.relocations.is_empty()) {
            return Err(Diagnostic::new(Code::Unsupported, "an operation has no rule for doubled vectors"));
        }
        let Placement { imports: Imports::Host(c_addresses), has_guard_pages, .. } =
            compilation.environment.placement
        else {
            unreachable!("code for this process has the host's imports")
        };
        without_fork(|| Jit::link(module, functions, c_addresses, has_guard_pages, options))
    }
}
