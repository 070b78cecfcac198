//! Wist as an engine's input.

use std::sync::Arc;

use super::{Engine, Input};
use crate::air::passes::Stage;
use crate::diag::Source;
use crate::dialect::Dialect;
use crate::front::wist::{self, Environment, HostInput};
use crate::route::Artifact;

struct Text(Source, Vec<HostInput>);

impl Artifact for Text {
    const KIND: &str = "Wist";
}

impl Input {
    /// Wist text. The host's inputs become its bindings, in this order.
    pub fn wist(source: Source, inputs: impl Into<Vec<HostInput>>) -> Input {
        Input::new(Text(source.clone(), inputs.into()), Some(source))
    }
}

impl Engine {
    /// Its language, limits and host functions, for a caller that wants all that [`wist::lower`] finds out about a
    /// program. [`Input::new`] then takes the module and the source.
    pub fn environment(&self) -> Environment<'_> {
        Environment::new(&self.dialect).limits(self.options.limits).functions(&self.hosts.signatures)
    }
}

pub(super) fn stage(dialect: Arc<Dialect>) -> Stage {
    Stage::converter("lower", move |Text(source, inputs), run| {
        let lowered =
            wist::lower(&source, &Environment::new(&dialect).limits(run.settings.limits).inputs(&inputs))?;
        run.warn(&lowered.warnings);
        Ok(lowered.module)
    })
}
