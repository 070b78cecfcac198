//! Running a planned route, and the report of what happened on it.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::stage::{Role, Stage};
use super::{AnyArtifact, Artifact, Declared, Kind, Layer, Policy};
use crate::diag::{Code, Diagnostic, Diagnostics};

/// The stages that lead from one kind to another.
pub struct Route<S> {
    pub(super) from: Kind,
    pub(super) to: Kind,
    pub(super) steps: Vec<Step<S>>,
}

crate::base::opaque_debug!(Route<S>);

pub(super) enum Step<S> {
    /// `blamed` is the earlier stage that is at fault if this one fails.
    Stage {
        stage: Stage<S>,
        blamed: Option<&'static str>,
    },
    Layer {
        layer: Layer,
        policy: Policy,
        steps: Vec<Step<S>>,
    },
    Warn(Diagnostic),
}

/// What happened on a route. It prints as a line per stage.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// The stages that ran, in order, including one that failed.
    pub stages: Vec<Record>,
    /// What is odd about the input, and which layers were skipped.
    pub warnings: Vec<Diagnostic>,
}

/// One run of one stage.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Record {
    /// The stage.
    pub name: &'static str,
    /// The layer that it ran in.
    pub layer: Option<&'static str>,
    /// The kind of its input.
    pub input: Kind,
    /// How long it took.
    pub time: Duration,
    /// Its output, in a layer under [`Policy::Debug`].
    pub text: Option<String>,
    /// For a pass, what it declares.
    pub declared: Option<Arc<Declared>>,
}

impl Report {
    /// Does `work` on an artifact of the kind `input`, and records it as a stage.
    pub(crate) fn timed<T>(
        &mut self,
        name: &'static str,
        input: Kind,
        work: impl FnOnce(&mut Report) -> T,
    ) -> T {
        let start = Instant::now();
        let result = work(self);
        let time = start.elapsed();
        self.stages.push(Record { name, layer: None, input, time, text: None, declared: None });
        result
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for Record { name, layer, input, time, declared, .. } in &self.stages {
            let name = layer.map_or(name.to_string(), |layer| format!("{layer}/{name}"));
            write!(f, "{:>12.3} ms  {name:<24} on {input}", time.as_secs_f64() * 1e3)?;
            match declared.as_ref().map(ToString::to_string).filter(|text| !text.is_empty()) {
                Some(declared) => writeln!(f, " ({declared})")?,
                None => writeln!(f)?,
            }
        }
        Ok(())
    }
}

/// What a stage sees besides its input.
pub struct Run<'a, S> {
    /// The settings that the route runs under.
    pub settings: &'a S,
    report: &'a mut Report,
}

crate::base::opaque_debug!(Run<'a, S>);

impl<S> Run<'_, S> {
    /// Adds warnings to the report.
    pub fn warn(&mut self, warnings: &[Diagnostic]) {
        self.report.warnings.extend_from_slice(warnings);
    }
}

impl<S> Route<S> {
    pub(crate) fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// Takes `input` along the route, which must lead from its kind to `Out`.
    pub fn run<Out: Artifact>(
        &self,
        input: AnyArtifact,
        settings: &S,
        report: &mut Report,
    ) -> Result<Out, Diagnostics> {
        self.run_watched(input, settings, report, &mut |_| {})
    }

    /// As [`Route::run`]. Outside layers, `watch` sees each artifact once its verifiers have passed it.
    pub(crate) fn run_watched<Out: Artifact>(
        &self,
        input: AnyArtifact,
        settings: &S,
        report: &mut Report,
        watch: &mut dyn FnMut(&AnyArtifact),
    ) -> Result<Out, Diagnostics> {
        let (Route { from, to, steps }, wanted) = (self, Kind::of::<Out>());
        if (*from, *to) != (input.kind, wanted) {
            let message = format!("the route leads from {from} to {to}, not from {} to {wanted}", input.kind);
            return Err(Diagnostic::new(Code::NoRoute, message).into());
        }
        let mut artifact = input;
        for step in steps {
            if !matches!(step, Step::Stage { stage, .. } if stage.role == Role::Verifier) {
                watch(&artifact);
            }
            artifact = step.take(artifact, None, settings, report)?;
        }
        watch(&artifact);
        Ok(artifact.take())
    }
}

impl<S> Step<S> {
    /// `within` is the layer that the step is a part of. This recurses once at most, since a layer holds no other.
    fn take(
        &self,
        artifact: AnyArtifact,
        within: Option<(&'static str, Policy)>,
        settings: &S,
        report: &mut Report,
    ) -> Result<AnyArtifact, Diagnostics> {
        match self {
            Step::Warn(warning) => {
                report.warnings.push(warning.clone());
                Ok(artifact)
            }
            Step::Stage { stage, blamed } => {
                let input = artifact.kind;
                let work = |report: &mut Report| (stage.body)(artifact, &mut Run { settings, report });
                let output = report.timed(stage.name, input, work);
                let record = report.stages.last_mut().expect("the stage has just been recorded");
                record.declared = (stage.role == Role::Pass).then(|| stage.declared.clone());
                record.layer = within.map(|(layer, _)| layer);
                if let (Some((_, Policy::Debug)), Ok(output)) = (within, &output)
                    && stage.role != Role::Verifier
                {
                    record.text = (output.kind.text)(&*output.value);
                }
                output.map_err(|errors| blame(errors, *blamed))
            }
            Step::Layer { layer, policy, steps } => {
                let spare = (*policy == Policy::Prefer).then(|| (layer.copy)(&artifact));
                let within = Some((layer.name, *policy));
                let outcome = steps
                    .iter()
                    .try_fold(artifact, |artifact, step| step.take(artifact, within, settings, report));
                match (outcome, spare) {
                    (Err(causes), Some(spare)) => {
                        report.warnings.extend(causes.first().map(|cause| skipped(layer.name, cause)));
                        Ok(spare)
                    }
                    (outcome, _) => outcome,
                }
            }
        }
    }
}

/// Names the stage that is at fault.
pub(crate) fn blame(errors: Diagnostics, stage: Option<&str>) -> Diagnostics {
    let Some(stage) = stage else { return errors };
    let reword = |error: &Diagnostic| Diagnostic {
        message: format!("after `{stage}`: {}", error.message),
        ..error.clone()
    };
    errors.iter().map(reword).collect::<Vec<_>>().into()
}

pub(super) fn skipped(layer: &str, cause: &Diagnostic) -> Diagnostic {
    let message = format!("the layer `{layer}` is skipped: {}", cause.message);
    Diagnostic { code: Code::LayerSkipped, message, ..cause.clone() }
}
