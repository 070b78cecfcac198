//! The end of a route: the backend gets the program in the form that it takes, and stages see what it makes.

use super::{Engine, Input, Reporting, ssa_layer};
use crate::air::Verified;
use crate::air::passes::{Settings, Stage};
use crate::backend::{Backend, Build, Form, Image, Translation};
use crate::diag::{Code, Diagnostic, Diagnostics, Source};
use crate::route::{AnyArtifact, Kind, Report};
use crate::runtime::Program;
use crate::ssa;

/// Where a stage stands, next to the backend.
#[derive(Clone, Copy)]
pub(super) enum Side {
    Before,
    After,
}

impl Side {
    /// Refuses a stage that would never run there.
    pub fn check(self, stage: &Stage, backend: &dyn Backend) -> Result<(), Diagnostic> {
        let (side, kinds) = match self {
            Side::Before if backend.takes_ssa() => ("before", vec![Kind::of::<ssa::Module>()]),
            Side::Before => ("before", vec![Kind::of::<Verified>()]),
            Side::After => ("after", vec![Kind::of::<Translation>(), Kind::of::<Image>()]),
        };
        if stage.kind().is_some_and(|kind| kinds.contains(&kind)) {
            return Ok(());
        }
        let (stage, backend) = (stage.name(), backend.name());
        let kinds = Vec::from_iter(kinds.iter().map(Kind::to_string)).join(" or ");
        let message = format!(
            "`{stage}` stands {side} the {backend} backend, so it must be a pass or verifier on {kinds}"
        );
        Err(Diagnostic::new(Code::StageRefused, message))
    }
}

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
        let (Engine { options, trusting, outlet, .. }, input) = (self.engine, input.into());
        let source = input.source.clone();
        // The first verified form is the one that no pass has seen.
        let mut given = None;
        let mut keep_first = |artifact: &AnyArtifact| {
            if given.is_some() {
                return;
            }
            if let Some(air) = artifact.downcast_ref::<Verified>() {
                given = Some(Ok(air.clone()));
            } else if let Some(ssa) = artifact.downcast_ref() {
                given = Some(ssa_layer::to_air(ssa, trusting));
            }
        };
        let (module, ssa) = if self.engine.backend.takes_ssa() {
            let ssa = self.follow_watched(input, |routes| &routes.ssa, trusting, &mut keep_first)?;
            (ssa_layer::to_air(&ssa, trusting)?, Some(ssa))
        } else {
            (self.follow_watched(input, |routes| &routes.optimize, trusting, &mut keep_first)?, None)
        };
        let given =
            given.expect("the route ends in AIR or SSA").map_err(|errors| errors.in_source(&source))?;
        Ok(Build::new(given, module, ssa, source, options.clone(), outlet.clone()))
    }

    /// As [`Build::write`], with the report.
    pub fn write(&mut self, build: Build, backend: &dyn Backend) -> Result<Image, Diagnostics> {
        build.write_reporting(backend, self.report)
    }

    /// Takes the input all the way to the backend.
    pub(super) fn for_backend(&mut self, input: Input, settings: &Settings) -> Result<Form, Diagnostics> {
        if self.engine.backend.takes_ssa() {
            self.follow(input, |routes| &routes.ssa, settings).map(Form::Ssa)
        } else {
            self.follow(input, |routes| &routes.optimize, settings).map(Form::Air)
        }
    }

    /// As [`Reporting::for_backend`], but as AIR whatever the backend takes.
    pub(super) fn air_for_backend(
        &mut self,
        input: Input,
        settings: &Settings,
    ) -> Result<Verified, Diagnostics> {
        match self.for_backend(input, settings)? {
            Form::Air(module) => Ok(module),
            Form::Ssa(module) => ssa_layer::to_air(&module, settings),
        }
    }

    /// Shows what the backend has made to the stages for after it. They never get the program itself, which the
    /// typed wrappers rely on.
    pub(super) fn after_backend(
        &mut self,
        program: &Program,
        source: Option<&Source>,
    ) -> Result<(), Diagnostics> {
        let Engine { backend, translated, safe, .. } = self.engine;
        if translated.is_empty() {
            return Ok(());
        }
        let made = AnyArtifact::new(Translation::of(backend.name(), program));
        translated.run::<Translation>(made, safe, self.report).map(drop).map_err(|it| it.in_source(source))
    }
}
