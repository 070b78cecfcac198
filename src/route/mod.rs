//! Routes: how an artifact of one kind becomes one of another, through converters, passes and verifiers.
//!
//! A [`Registry`] holds [`Stage`]s and [`Layer`]s. It plans a [`Route`] once, checking what each stage
//! requires; the route then runs any number of times. `S` is the settings that every stage may read.

mod plan;
mod property;
mod run;
mod stage;

use std::any::{Any, TypeId};
use std::fmt;

pub use plan::{Registry, Request};
pub use property::{Declared, Property};
pub(crate) use run::blame;
pub use run::{Record, Report, Route, Run};
pub use stage::Stage;

/// A program in some form.
pub trait Artifact: Any {
    /// What routes and messages call this form.
    const KIND: &'static str;

    /// Its text, which a layer under [`Policy::Debug`] keeps after each stage.
    fn text(&self) -> Option<String> {
        None
    }
}

/// The identity of a type of [`Artifact`].
#[derive(Clone, Copy, Debug)]
pub struct Kind {
    id: TypeId,
    name: &'static str,
    text: fn(&dyn Any) -> Option<String>,
}

impl Kind {
    /// The kind of `A`.
    pub fn of<A: Artifact>() -> Kind {
        Kind { id: TypeId::of::<A>(), name: A::KIND, text: |any| any.downcast_ref().and_then(A::text) }
    }
}

impl PartialEq for Kind {
    fn eq(&self, other: &Kind) -> bool {
        self.id == other.id
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// An artifact of any kind.
pub struct AnyArtifact {
    kind: Kind,
    value: Box<dyn Any>,
}

crate::base::opaque_debug!(AnyArtifact);

impl AnyArtifact {
    /// Forgets the artifact's type.
    pub fn new<A: Artifact>(artifact: A) -> AnyArtifact {
        AnyArtifact { kind: Kind::of::<A>(), value: Box::new(artifact) }
    }

    /// Its kind.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The artifact, if it is an `A`.
    pub(crate) fn downcast_ref<A: Artifact>(&self) -> Option<&A> {
        self.value.downcast_ref()
    }

    fn get<A: Artifact>(&self) -> &A {
        self.value.downcast_ref().expect("the planner matches kinds")
    }

    fn take<A: Artifact>(self) -> A {
        *self.value.downcast().expect("the planner matches kinds")
    }
}

/// An optional detour from one kind to another, whose passes run there, and back.
#[derive(Clone, Copy)]
pub struct Layer {
    name: &'static str,
    host: Kind,
    inner: Kind,
    copy: fn(&AnyArtifact) -> AnyArtifact,
}

crate::base::opaque_debug!(Layer);

impl Layer {
    /// A detour from `Host` through `Inner`. The converters each way are registered as stages.
    pub fn new<Host: Artifact + Clone, Inner: Artifact>(name: &'static str) -> Layer {
        let copy = |artifact: &AnyArtifact| AnyArtifact::new(artifact.get::<Host>().clone());
        Layer { name, host: Kind::of::<Host>(), inner: Kind::of::<Inner>(), copy }
    }

    /// What policies call it.
    pub fn name(&self) -> &'static str {
        self.name
    }
}

/// Whether a route takes a [`Layer`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Policy {
    /// It does not.
    #[default]
    Off,
    /// It does if it can, and otherwise warns and goes on without.
    Prefer,
    /// It does, or fails.
    Require,
    /// As `Require`, and the report keeps the artifact's text after each stage.
    Debug,
}

impl Policy {
    /// Each policy, by its spelling.
    pub(crate) const NAMED: [(&str, Policy); 4] = [
        ("off", Policy::Off),
        ("prefer", Policy::Prefer),
        ("require", Policy::Require),
        ("debug", Policy::Debug),
    ];
}
