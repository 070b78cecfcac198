//! Hands a module to a backend, after checking that the backend supports it and that it is safe to run.

use super::{Backend, Options};
use crate::air::{Inst, Verified};
use crate::catalog::Capabilities;
use crate::diag::{Code, Diagnostic, Diagnostics, Source};
use crate::route::Kind;
use crate::runtime::{Metering, Program};
use crate::ssa;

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

pub(super) fn unsupported(inst: &Inst, backend: &str) -> Diagnostic {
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

/// The error, with the text that its position refers to.
pub(super) fn located(error: Diagnostic, source: Option<&Source>) -> Diagnostics {
    Diagnostics::from(error).in_source(source)
}
