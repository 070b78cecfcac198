//! The contract that every backend keeps, and the backends.

mod build;
mod c_library;
#[cfg(feature = "cil")]
mod cil;
mod image;
mod interpreter;
mod lowering;
mod machine;
mod native;
#[cfg(feature = "object")]
pub mod object;
#[cfg(any(jit_host, feature = "object"))]
mod returns_twice;
mod save;
#[cfg(feature = "cli")]
mod support;
mod target;

pub use build::Build;
pub(crate) use build::Outlet;
pub use c_library::CLibrary;
#[cfg(feature = "cil")]
pub use cil::Cil;
pub use image::Image;
pub use interpreter::Interpreter;
pub use native::Native;
#[cfg(feature = "cli")]
pub use support::support_page;
pub use target::Processor;

use std::borrow::Cow;
use std::sync::Arc;

use crate::Limits;
use crate::air::{Declarations, FunctionId, Inst, Verified};
use crate::catalog::Capabilities;
use crate::codegen::{Features, Isa};
use crate::diag::{Code, Diagnostic, Diagnostics, Source};
use crate::route::{Artifact, Kind};
use crate::runtime::{Executable, Meter, Metering, Program};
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
    /// so, and only by a backend whose [`Backend::vector_bytes`] offers that.
    pub fn doubles_vectors(&self) -> bool {
        self.doubles_vectors
    }

    fn features(&self, isa: &dyn Isa) -> Features {
        let Features(own) = match self.file_features {
            _ if self.baseline => Features::default(),
            Some(features) => features,
            None => isa.host_features(),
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

    /// The module as SSA, optimized with no operation outside `allowed`.
    pub(crate) fn to_ssa(&self, module: &Verified, allowed: &Capabilities) -> ssa::Module {
        let mut converted = ssa::Module::convert(module, self.jobs);
        if self.optimize {
            let mut scope =
                self.scope.clone().unwrap_or_else(|| Scope::new(allowed.clone())).within(&self.limits);
            scope.allowed.intersect(allowed);
            converted.optimize_within(&scope, self.jobs);
        }
        converted
    }
}

/// Something that runs programs, makes files of them, or both. It implements the methods for what it does.
///
/// All backends give the same results, binding writes and kinds of trap. They may differ only in the payloads
/// of NaNs and in the depth at which the stack runs out.
///
/// # Safety
/// `translate` and `translate_ssa` must return an executable of the very module that it is given.
pub unsafe trait Backend: Send + Sync {
    /// What users and tables call it.
    fn name(&self) -> &'static str;

    /// The operations that it supports, and the types that take more than one slot. By default it has none of those.
    fn capabilities(&self) -> Capabilities {
        Capabilities::of_backend(self.name())
    }

    /// Whether programs reach it as SSA, after the dialect's passes on that, and not as AIR.
    fn takes_ssa(&self) -> bool {
        false
    }

    /// The size of the vectors that a batch should use: 0 where they gain nothing, 16, or 32 if it heeds
    /// [`Options::doubles_vectors`]. It may refuse a doubled loop as unsupported, and is then given one of 16 bytes.
    fn vector_bytes(&self, _options: &Options) -> u32 {
        0
    }

    /// Translates a module that uses only those operations. Call [`compile`], which checks that.
    fn translate(&self, _module: Verified, _options: &Options) -> Result<Box<dyn Executable>, Diagnostic> {
        Err(cannot(self.name(), "run a program"))
    }

    /// The same, for a backend that takes SSA.
    fn translate_ssa(
        &self,
        _module: ssa::Module,
        _options: &Options,
    ) -> Result<Box<dyn Executable>, Diagnostic> {
        Err(cannot(self.name(), "run a program"))
    }

    /// Makes a file of a program that uses only those operations. Call [`Build::write`], which checks that.
    fn write(&self, _build: Build) -> Result<Image, Diagnostic> {
        Err(cannot(self.name(), "make a file"))
    }
}

fn cannot(backend: &str, what: &str) -> Diagnostic {
    Diagnostic::new(Code::Unsupported, format!("the {backend} backend cannot {what}"))
}

/// A program as a backend gets it.
pub(crate) enum Form {
    Air(Verified),
    Ssa(ssa::Module),
}

impl Form {
    /// The form that `backend` takes.
    pub fn for_backend(module: Verified, backend: &dyn Backend, options: &Options) -> Form {
        if backend.takes_ssa() {
            Form::Ssa(options.to_ssa(&module, &backend.capabilities()))
        } else {
            Form::Air(module)
        }
    }

    pub fn kind(&self) -> Kind {
        match self {
            Form::Air(_) => Kind::of::<Verified>(),
            Form::Ssa(_) => Kind::of::<ssa::Module>(),
        }
    }
}

/// What a stage after the backend learns of a program that will run in this process.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Translation {
    /// The backend that made it.
    pub backend: &'static str,
    /// What it declares.
    pub declarations: Arc<Declarations>,
    /// The size of its generated code.
    pub code_bytes: usize,
}

impl Translation {
    pub(crate) fn of(backend: &'static str, program: &Program) -> Translation {
        Translation { backend, declarations: program.0.decls.clone(), code_bytes: program.code_bytes() }
    }
}

impl Artifact for Translation {
    const KIND: &str = "a translation";
}

/// Refuses a module that uses what the backend called `backend` lacks.
pub(crate) fn check_support(
    module: &Verified,
    backend: &str,
    supported: &Capabilities,
) -> Result<(), Diagnostic> {
    if let Some((ty, pos)) = module.type_outside(supported) {
        let message = format!("the {backend} backend does not support the type {ty}");
        return Err(Diagnostic::new(Code::Unsupported, message).at(pos));
    }
    module.first_outside(supported).map_or(Ok(()), |inst| Err(unsupported(inst, backend)))
}

fn unsupported(inst: &Inst, backend: &str) -> Diagnostic {
    let message = match inst.intrinsic().and_then(|it| it.info().missing_feature) {
        Some(feature) => format!("`{}` needs Airloom's cargo feature `{feature}`", inst.name()),
        None => format!("the {backend} backend does not support `{}`", inst.name()),
    };
    Diagnostic::new(Code::Unsupported, message).at(inst.pos)
}

/// Refuses a module that uses raw pointers.
pub(crate) fn check_safe(module: &Verified) -> Result<(), Diagnostic> {
    let Some(inst) = module.first_outside(&Capabilities::safe()) else { return Ok(()) };
    let message = format!("`{}` uses raw pointers, which needs `security trusted`", inst.name());
    Err(Diagnostic::new(Code::Untrusted, message).at(inst.pos))
}

/// Compiles a module for one backend; no other ever stands in. `source` is the text that its positions refer to.
///
/// # Safety
/// If the module uses raw pointers or C, it must use them as validly as unsafe Rust has to, in every run.
pub unsafe fn compile_trusted(
    backend: &dyn Backend,
    module: Verified,
    options: &Options,
    source: Option<&Source>,
) -> Result<Program, Diagnostics> {
    check_support(&module, backend.name(), &backend.capabilities())
        .map_err(|error| located(error, source))?;
    // SAFETY: the caller's promise is the same.
    unsafe { compile_supported(backend, Form::for_backend(module, backend, options), options, source) }
}

/// # Safety
/// As for [`compile_trusted`], and the backend must support every operation of the module.
pub(crate) unsafe fn compile_supported(
    backend: &dyn Backend,
    module: Form,
    options: &Options,
    source: Option<&Source>,
) -> Result<Program, Diagnostics> {
    let with_source = options.gdb.then(|| Options { source: source.cloned(), ..options.clone() });
    let options = with_source.as_ref().unwrap_or(options);
    let metering = |used: &Capabilities| Metering::new(used, options.meter.clone());
    let (decls, metering, executable) = match module {
        Form::Air(air) => (air.module.decls.clone(), metering(air.used()), backend.translate(air, options)),
        Form::Ssa(ssa) => (ssa.decls.clone(), metering(&ssa.used()), backend.translate_ssa(ssa, options)),
    };
    let executable = executable.map_err(|error| located(error, source))?;
    Ok(Program::new(decls, executable, options.limits, metering, source.cloned()))
}

/// As [`compile_trusted`], but refuses a module that uses raw pointers, and looks for no import in C.
pub fn compile(
    backend: &dyn Backend,
    module: Verified,
    options: &Options,
    source: Option<&Source>,
) -> Result<Program, Diagnostics> {
    check_safe(&module).map_err(|error| located(error, source))?;
    // SAFETY: the module has no raw operation, and cannot reach C.
    unsafe { compile_trusted(backend, module, &options.for_trust(false), source) }
}

fn located(error: Diagnostic, source: Option<&Source>) -> Diagnostics {
    Diagnostics::from(error).in_source(source)
}
