//! A program as machine code in this process: `link` puts it in memory, `enter` calls it, and `leave` takes its
//! calls of what is foreign to it.

mod enter;
mod image;
mod leave;
mod link;
mod perf_map;
mod transfer;
mod unwind;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::compilation;
use crate::air::{self, Declarations, FunctionId, Verified};
use crate::backend::Options;
use crate::base::IdVec;
use crate::diag::{Diagnostic, Pos};
use crate::mir::Symbol;
use crate::runtime::{StackMap, os};
use crate::x86_64::MachineCode;
use crate::x86_64::emit::stubs::is_self_contained;
use image::Stubs;
use unwind::Registration;

pub(super) struct Jit {
    decls: Arc<Declarations>,
    /// Its table lies in `code`, so it must be dropped first.
    _registration: Option<Registration>,
    code: os::Code,
    code_bytes: usize,
    entries: IdVec<FunctionId, Entry>,
    stubs: &'static Stubs,
    has_guard_pages: bool,
    /// With guard pages, where the source position changes in the code, to tell where a fault was.
    positions: Box<[(u32, Pos)]>,
    /// What few programs have, kept apart so that the others stay small.
    interop: Option<Box<Interop>>,
}

struct Interop {
    c_addresses: FxHashMap<air::Symbol, usize>,
    /// By the offset that each call returns to, in order.
    stack_maps: Vec<(u32, StackMap)>,
}

/// How the host enters a function.
#[derive(Default)]
struct Entry {
    offset: u32,
    is_self_contained: bool,
    /// The register of each argument and then of each result, if they all have one.
    registers: Option<[u8; 16]>,
}

/// The code of one function or thunk.
struct Generated {
    symbol: Symbol,
    code: MachineCode,
    is_self_contained: bool,
}

impl Jit {
    pub fn compile(module: &Verified, options: &Options) -> Result<Jit, Diagnostic> {
        let compilation = compilation(module, options);
        let functions = compilation.machine_code(|symbol, code, mir, allocation| Generated {
            symbol,
            code,
            is_self_contained: is_self_contained(mir, allocation),
        })?;
        let environment = compilation.environment;
        Jit::link(module, functions, environment.c_addresses, environment.has_guard_pages, options)
    }
}
