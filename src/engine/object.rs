//! The engine's way to an object file or an executable.

use super::{Engine, Input, Reporting};
use crate::backend::object::Build;
use crate::diag::{Code, Diagnostic, Diagnostics};
use crate::dialect::NATIVE;
use crate::route::Report;

impl Engine {
    /// As [`Reporting::build`], without the report.
    pub fn build(&self, input: impl Into<Input>) -> Result<Build, Diagnostics> {
        self.reporting(&mut Report::default()).build(input)
    }
}

impl Reporting<'_> {
    /// Checks and optimizes the input, to be compiled ahead of time. Nothing runs in this process, so a trusted
    /// dialect's raw pointers and C calls pass.
    pub fn build(&mut self, input: impl Into<Input>) -> Result<Build, Diagnostics> {
        let (Engine { dialect, options, .. }, input) = (self.engine, input.into());
        if !dialect.exposes(NATIVE) {
            let message = format!(
                "dialect {} does not expose the {NATIVE} backend, which a build needs",
                dialect.name()
            );
            return Err(Diagnostic::new(Code::BackendNotExposed, message).into());
        }
        let source = input.source.clone();
        Ok(Build::new(self.optimize(input)?, options, source))
    }
}
