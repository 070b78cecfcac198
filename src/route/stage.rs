//! Stages, and what they declare about facts and capabilities.

use std::fmt;
use std::sync::Arc;

use super::{AnyArtifact, Artifact, Kind, Run};
use crate::diag::{Code, Diagnostic, Diagnostics};

/// Something that a stage may require.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Property {
    /// Something known about the artifact. A converter or pass loses it, unless it says that it preserves it.
    Fact(&'static str),
    /// Something that the target offers. It lasts until a stage invalidates it.
    Capability(&'static str),
}

impl fmt::Display for Property {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Property::Fact(name) => write!(f, "the fact `{name}`"),
            Property::Capability(name) => write!(f, "the capability `{name}`"),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Converter,
    Pass,
    Verifier,
}

pub(super) type Body<S> = dyn Fn(AnyArtifact, &mut Run<S>) -> Result<AnyArtifact, Diagnostics> + Send + Sync;

/// A converter, pass or verifier.
pub struct Stage<S> {
    pub(super) name: &'static str,
    pub(super) role: Role,
    pub(super) input: Kind,
    pub(super) output: Kind,
    pub(super) body: Arc<Body<S>>,
    opt_in: bool,
    requires: Vec<Property>,
    produces: Vec<Property>,
    /// `None` for every fact.
    preserves: Option<Vec<Property>>,
    invalidates: Vec<Property>,
}

crate::base::opaque_debug!(Stage<S>);

impl<S> Stage<S> {
    /// A stage that turns an `A` into a `B`.
    pub fn converter<A: Artifact, B: Artifact>(
        name: &'static str,
        convert: impl Fn(A, &mut Run<S>) -> Result<B, Diagnostics> + Send + Sync + 'static,
    ) -> Stage<S> {
        Stage {
            name,
            role: Role::Converter,
            input: Kind::of::<A>(),
            output: Kind::of::<B>(),
            body: Arc::new(move |artifact, run| convert(artifact.take(), run).map(AnyArtifact::new)),
            opt_in: false,
            requires: Vec::new(),
            produces: Vec::new(),
            preserves: Some(Vec::new()),
            invalidates: Vec::new(),
        }
    }

    /// A stage that improves an `A`.
    pub fn pass<A: Artifact>(
        name: &'static str,
        improve: impl Fn(A, &mut Run<S>) -> Result<A, Diagnostics> + Send + Sync + 'static,
    ) -> Stage<S> {
        Stage { role: Role::Pass, ..Stage::converter(name, improve) }
    }

    /// A stage that checks every `A`: as it arrives, and after each pass over it.
    pub fn verifier<A: Artifact>(
        name: &'static str,
        check: impl Fn(&A, &mut Run<S>) -> Result<(), Diagnostics> + Send + Sync + 'static,
    ) -> Stage<S> {
        let checked = move |artifact: A, run: &mut Run<S>| check(&artifact, run).map(|()| artifact);
        Stage { role: Role::Verifier, preserves: None, ..Stage::converter(name, checked) }
    }

    /// Makes a pass run only where it is asked for by name.
    pub fn opt_in(self) -> Self {
        Stage { opt_in: true, ..self }
    }

    /// Refuses the stage on a route where `property` does not hold before it.
    pub fn requires(mut self, property: Property) -> Self {
        self.requires.push(property);
        self
    }

    /// Declares that `property` holds after the stage.
    pub fn produces(mut self, property: Property) -> Self {
        self.produces.push(property);
        self
    }

    /// Declares that `fact` holds after the stage if it held before.
    pub fn preserves(mut self, fact: Property) -> Self {
        self.preserves.iter_mut().for_each(|preserved| preserved.push(fact));
        self
    }

    /// Declares that the stage preserves every fact that it does not invalidate.
    pub fn preserves_all(self) -> Self {
        Stage { preserves: None, ..self }
    }

    /// Declares that `property` no longer holds after the stage.
    pub fn invalidates(mut self, property: Property) -> Self {
        self.invalidates.push(property);
        self
    }

    /// What routes and messages call it.
    pub fn name(&self) -> &'static str {
        self.name
    }

    pub(crate) fn is_opt_in(&self) -> bool {
        self.opt_in
    }

    pub(super) fn requirements(&self) -> &[Property] {
        &self.requires
    }

    /// Turns what holds before the stage into what holds after it.
    pub(super) fn apply(&self, holding: &mut Vec<Property>) -> Result<(), Diagnostic> {
        if let Some(missing) = self.requires.iter().find(|required| !holding.contains(required)) {
            let message = format!("the stage `{}` requires {missing}, which is missing before it", self.name);
            return Err(Diagnostic::new(Code::StageRefused, message));
        }
        holding.retain(|property| {
            let survives = matches!(property, Property::Capability(_))
                || self.preserves.as_ref().is_none_or(|preserved| preserved.contains(property));
            survives && !self.invalidates.contains(property) && !self.produces.contains(property)
        });
        holding.extend(&self.produces);
        Ok(())
    }
}
