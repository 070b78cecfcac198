//! The choices of how to compile, which every backend is given.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::CLibrary;
use crate::Limits;
use crate::air::{self, Declarations, FunctionId, Verified};
use crate::catalog::Capabilities;
use crate::codegen::{Features, Isa};
use crate::diag::Source;
use crate::runtime::Meter;
use crate::ssa::{self, opt::Scope};

/// How to compile.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// False for `-O0`.
    pub optimize: bool,
    /// The number of threads. The result does not depend on it.
    pub jobs: usize,
    /// Whether to check the backend's own stages against each other, at a cost in time.
    pub verify_each: bool,
    /// Whether to use no optional feature of the processor.
    pub baseline: bool,
    /// Whether bounds checks may be left to guard pages, once [`crate::runtime::use_guard_pages`] is in force.
    /// For a memory that has none, the program is compiled once more, with checks.
    pub guard_pages: bool,
    /// Whether native code keeps `ref` values in its frame during calls, and records where.
    pub stack_maps: bool,
    /// Which native programs a backtrace in this process can pass through.
    pub unwind: Unwind,
    /// Whether to name native code in `/tmp/perf-PID.map`. Each program then takes whole pages.
    pub perf_map: bool,
    /// Whether to describe native code to gdb, through its JIT interface. Each program then takes whole pages. It needs the
    /// cargo feature `object`.
    pub gdb: bool,
    /// Where a trusted program's imports are looked for before the host is asked. Only `native` can call C.
    pub c_library: Option<CLibrary>,
    /// The bounds on the program.
    pub limits: Limits,
    /// What an engine's dialect leaves to the backend's own optimizer.
    pub(crate) scope: Option<Scope>,
    /// The fuel and the interrupt that an engine gives each call.
    pub(crate) meter: Option<Meter>,
    /// The function that the host will call with Rust's own types, in a program without a store.
    #[cfg_attr(not(jit_host), expect(dead_code))]
    pub(crate) typed_entry: Option<FunctionId>,
    pub(crate) doubles_vectors: bool,
    /// The features of the processor that a file is for, in place of the host's.
    pub(crate) file_features: Option<Features>,
    /// The text that gdb is to show.
    #[cfg_attr(not(jit_host), expect(dead_code))]
    pub(crate) source: Option<Source>,
}

/// Which native programs have their frames registered with the process's unwinder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unwind {
    /// None.
    Never,
    /// Those that can call the host, C or another instance, while fewer than [`Unwind::MOST_AUTOMATIC`] live
    /// programs are registered.
    Auto,
    /// All. Before libgcc 13, dropping one takes time in proportion to their number.
    Always,
}

impl Unwind {
    /// The bound on [`Unwind::Auto`].
    pub const MOST_AUTOMATIC: usize = 1000;
}

impl Default for Options {
    fn default() -> Options {
        Options {
            optimize: true,
            jobs: 1,
            verify_each: false,
            baseline: false,
            guard_pages: true,
            stack_maps: false,
            unwind: Unwind::Auto,
            perf_map: false,
            gdb: false,
            c_library: None,
            limits: Limits::default(),
            scope: None,
            meter: None,
            typed_entry: None,
            doubles_vectors: false,
            file_features: None,
            source: None,
        }
    }
}

impl Options {
    /// The fuel that the engine gives each call, if it sets a limit. A file has to bring this along.
    pub fn fuel(&self) -> Option<u64> {
        self.meter.as_ref().map(|meter| meter.fuel).filter(|&fuel| fuel <= Meter::MOST_FUEL)
    }

    /// Whether each `v128` stands for twice as many lanes, and a constant for itself twice. Only a batch's loop is compiled
    /// so, and only by a backend whose [`vector_bytes`](super::Backend::vector_bytes) offers that.
    pub fn doubles_vectors(&self) -> bool {
        self.doubles_vectors
    }

    /// The optional features of the processor that the code may use.
    pub(super) fn features(&self, isa: &Isa) -> Features {
        let Features(own) = match self.file_features {
            _ if self.baseline => Features::default(),
            Some(features) => features,
            None => (isa.host_features)(),
        };
        Features(if self.doubles_vectors { own | Features::DOUBLED.0 } else { own })
    }

    /// The options for a program that may or may not call C.
    pub(crate) fn for_trust(&self, trusted: bool) -> Cow<'_, Options> {
        if trusted || self.c_library.is_none() {
            Cow::Borrowed(self)
        } else {
            Cow::Owned(Options { c_library: None, ..self.clone() })
        }
    }

    /// The address of each import that the C library has.
    pub(super) fn c_addresses(&self, decls: &Declarations) -> FxHashMap<air::Symbol, usize> {
        self.c_library.as_ref().map(|library| library.resolve(decls)).unwrap_or_default()
    }

    /// What the optimizer may do, if it must introduce no operation outside `allowed`.
    pub(super) fn scope_within(&self, allowed: &Capabilities) -> Scope {
        let mut scope =
            self.scope.clone().unwrap_or_else(|| Scope::new(allowed.clone())).within(&self.limits);
        scope.allowed.intersect(allowed);
        scope
    }

    /// The module as SSA, optimized with no operation outside `allowed`.
    pub(crate) fn to_ssa(&self, module: &Verified, allowed: &Capabilities) -> ssa::Module {
        let mut converted = ssa::Module::convert(module, self.jobs);
        if self.optimize {
            converted.optimize_within(&self.scope_within(allowed), self.jobs);
        }
        converted
    }
}
