//! AIR on a route: its artifact kinds, and the stages that read, verify and improve it.

use super::{Module, Verified};
use crate::Limits;
use crate::catalog::Capabilities;
use crate::diag::Source;
use crate::route::{self, Artifact, Property};

/// What every stage of a compilation may read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// The operations that both the dialect and the backend have. A stage may produce no others.
    pub operations: Capabilities,
    /// The bounds on the input.
    pub limits: Limits,
    /// The number of threads. The result must not depend on it.
    pub jobs: usize,
    /// Whether raw pointers are allowed.
    pub trusted: bool,
}

/// A stage of a compilation.
pub type Stage = route::Stage<Settings>;

/// The module holds only [`Settings::operations`].
pub const WITHIN_POLICY: Property = Property::Fact("within-policy");

/// AIR in its text form.
pub(crate) struct Text(pub Source);

impl Artifact for Text {
    const KIND: &str = "AIR text";
}

impl Artifact for Module {
    const KIND: &str = "AIR";

    fn text(&self) -> Option<String> {
        Some(self.to_string())
    }
}

impl Artifact for Verified {
    const KIND: &str = "verified AIR";

    fn text(&self) -> Option<String> {
        self.module.text()
    }
}

/// The stages that belong to AIR.
pub(crate) fn stages() -> Vec<Stage> {
    let parse = Stage::converter("parse", |Text(source), run| {
        run.settings.limits.check_source(source.text().len())?;
        super::parse(&source)
    });
    let verify = Stage::converter("verify", |module: Module, run| {
        let verified = module.verify_with(Some(&run.settings.limits), run.settings.jobs)?;
        run.warn(verified.warnings());
        Ok(verified)
    });
    vec![parse, verify]
}
