//! The entry points that make a program to run, with raw pointers or without.

use super::{Engine, Input, Reporting};
use crate::air::passes::Settings;
use crate::backend;
use crate::diag::Diagnostics;
use crate::route::Report;
use crate::runtime::Program;

impl Engine {
    /// As [`Reporting::compile`], without the report.
    pub fn compile(&self, input: impl Into<Input>) -> Result<Program, Diagnostics> {
        self.reporting(&mut Report::default()).compile(input)
    }

    /// As [`Reporting::compile_trusted`], without the report.
    ///
    /// # Safety
    /// As there.
    pub unsafe fn compile_trusted(&self, input: impl Into<Input>) -> Result<Program, Diagnostics> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.reporting(&mut Report::default()).compile_trusted(input) }
    }
}

impl Reporting<'_> {
    /// Compiles the input. Raw pointers are refused, even under a trusted dialect.
    pub fn compile(&mut self, input: impl Into<Input>) -> Result<Program, Diagnostics> {
        // SAFETY: these settings allow no raw operation.
        unsafe { self.compile_under(input.into(), &self.engine.safe) }
    }

    /// Compiles the input, with raw pointers and [`c_library`](backend::Options::c_library) if the dialect has `security trusted`.
    ///
    /// # Safety
    /// The program must use raw pointers and C as validly as unsafe Rust has to, in every run.
    pub unsafe fn compile_trusted(&mut self, input: impl Into<Input>) -> Result<Program, Diagnostics> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.compile_under(input.into(), &self.engine.trusting) }
    }

    /// # Safety
    /// If `settings` allow raw pointers, as for [`Reporting::compile_trusted`].
    unsafe fn compile_under(&mut self, input: Input, settings: &Settings) -> Result<Program, Diagnostics> {
        let (Engine { backend, options, .. }, source) = (self.engine, input.source.clone());
        let (module, options) = (self.for_backend(input, settings)?, options.for_trust(settings.trusted));
        let program = self.report.timed(backend.name(), module.kind(), |_| {
            // SAFETY: the policy verifier saw the module last, and found only what the settings allow.
            unsafe { backend::compile_supported(&**backend, module, &options, source.as_ref()) }
        })?;
        self.after_backend(&program, source.as_ref())?;
        Ok(program)
    }
}
