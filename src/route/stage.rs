//! Stages: converters, passes and verifiers.

use std::sync::Arc;

use super::{AnyArtifact, Artifact, Declared, Kind, Property, Run};
use crate::diag::Diagnostics;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Converter,
    Pass,
    Verifier,
}

type Body<S> = dyn Fn(AnyArtifact, &mut Run<S>) -> Result<AnyArtifact, Diagnostics> + Send + Sync;

/// A converter, pass or verifier.
pub struct Stage<S> {
    pub(super) name: &'static str,
    pub(super) role: Role,
    pub(super) input: Kind,
    pub(super) output: Kind,
    pub(super) body: Arc<Body<S>>,
    opt_in: bool,
    pub(super) declared: Arc<Declared>,
}

crate::base::opaque_debug!(Stage<S>);

// The derive would require `S: Clone`.
impl<S> Clone for Stage<S> {
    fn clone(&self) -> Self {
        Stage { body: self.body.clone(), declared: self.declared.clone(), ..*self }
    }
}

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
            declared: Arc::new(Declared { preserves: Some(Vec::new()), ..Declared::default() }),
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
        Stage { role: Role::Verifier, ..Stage::converter(name, checked) }.preserves_all()
    }

    /// Makes a pass run only where it is asked for by name.
    pub fn opt_in(self) -> Self {
        Stage { opt_in: true, ..self }
    }

    /// Refuses the stage on a route where `property` does not hold before it.
    pub fn requires(self, property: Property) -> Self {
        self.declare(|it| it.requires.push(property))
    }

    /// Declares that `property` holds after the stage.
    pub fn produces(self, property: Property) -> Self {
        self.declare(|it| it.produces.push(property))
    }

    /// Declares that `fact` holds after the stage if it held before.
    pub fn preserves(self, fact: Property) -> Self {
        self.declare(|it| {
            if let Some(preserved) = &mut it.preserves {
                preserved.push(fact);
            }
        })
    }

    /// Declares that the stage preserves every fact that it does not invalidate.
    pub fn preserves_all(self) -> Self {
        self.declare(|it| it.preserves = None)
    }

    /// Declares that `property` no longer holds after the stage.
    pub fn invalidates(self, property: Property) -> Self {
        self.declare(|it| it.invalidates.push(property))
    }

    /// What routes and messages call it.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The kind that a pass or verifier works on.
    pub(crate) fn kind(&self) -> Option<Kind> {
        (self.role != Role::Converter).then_some(self.input)
    }

    pub(crate) fn is_opt_in(&self) -> bool {
        self.opt_in
    }

    fn declare(mut self, change: impl FnOnce(&mut Declared)) -> Self {
        change(Arc::make_mut(&mut self.declared));
        self
    }
}
