//! What an engine compiles.

use crate::air::{Module, passes};
use crate::diag::Source;
use crate::route::{AnyArtifact, Artifact};

/// A program in any form that the engine has converters for.
pub struct Input {
    pub(super) artifact: AnyArtifact,
    pub(super) source: Option<Source>,
}

crate::base::opaque_debug!(Input);

impl Input {
    /// An artifact, and the text that its positions refer to.
    pub fn new(artifact: impl Artifact, source: Option<Source>) -> Input {
        Input { artifact: AnyArtifact::new(artifact), source }
    }

    /// AIR text.
    pub fn air(source: Source) -> Input {
        Input::new(passes::Text(source.clone()), Some(source))
    }

    /// The text that positions in its warnings refer to.
    pub fn source(&self) -> Option<&Source> {
        self.source.as_ref()
    }
}

impl From<Module> for Input {
    fn from(module: Module) -> Input {
        Input::new(module, None)
    }
}
