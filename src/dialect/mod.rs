//! Dialects: which language modules, backends, optimizers and intrinsics exist, and how far programs are trusted.
//!
//! A dialect checks on its own all that it can. The names of backends, passes, layers and capabilities depend
//! on what is registered, so the engine checks those.

mod builder;
mod directive;
mod language;
mod optimizers;
mod order;
mod parse;
mod policy;
mod resolve;

use crate::diag::{Diagnostic, Diagnostics, Source};
use crate::route::Policy;

pub use builder::DialectBuilder;
pub(crate) use directive::Name;
use directive::Rule;
use language::Preset;
pub use language::{LanguageModule, Modules};

/// The preset that applies where none is asked for.
pub const DEFAULT_PRESET: &str = "full-default";

/// The capability that says a dialect is meant for raw memory and C.
const UNSAFE_INTEROP: &str = "unsafe-interop";

/// The capabilities that a dialect may declare though no stage requires them.
pub(crate) const CAPABILITIES: [&str; 3] = ["composition-restricted", "sandbox", UNSAFE_INTEROP];

/// The backend that generates machine code. Dialects may name it even on a host that lacks it.
pub(crate) const NATIVE: &str = "native";

/// The backend that makes .NET assemblies. Dialects may name it even in a build that lacks it.
pub(crate) const CIL: &str = "cil";

/// The layer that `enable Ssa` requires.
pub(crate) const SSA_LAYER: &str = "ssa";

/// The usual name of a backend that has several.
pub fn backend_name(spelling: &str) -> &str {
    if spelling == "compiler" { NATIVE } else { spelling }
}

/// How far programs are trusted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Security {
    /// No raw pointers.
    #[default]
    Restricted,
    /// Raw pointers are allowed, through the engine's `unsafe` entry point.
    Trusted,
}

/// A checked dialect.
#[derive(Clone, Debug)]
pub struct Dialect {
    name: String,
    source: Option<Source>,
    modules: Modules,
    security: Security,
    intrinsics: policy::IntrinsicPolicy,
    /// Optimizers and passes, and whether each is on.
    switches: Vec<(Name, bool)>,
    order: Vec<Rule>,
    /// Empty for all.
    pub(crate) backends: Vec<Name>,
    pub(crate) layers: Vec<(Name, Policy)>,
    pub(crate) capabilities: Vec<Name>,
}

impl Dialect {
    /// Starts a dialect with no directives.
    pub fn builder(name: &str) -> DialectBuilder {
        DialectBuilder { name: name.to_owned(), directives: Vec::new() }
    }

    /// Reads a dialect file.
    pub fn parse(source: &Source) -> Result<Dialect, Diagnostics> {
        let (DialectBuilder { name, directives }, errors) = parse::parse(source.text());
        let dialect =
            resolve::resolve(name, directives, errors).map_err(|errors| errors.in_source(source))?;
        Ok(Dialect { source: Some(source.clone()), ..dialect })
    }

    /// The names of the presets.
    pub fn presets() -> impl Iterator<Item = &'static str> {
        Preset::all().iter().map(|preset| preset.name)
    }

    /// The preset of this name.
    pub fn preset(name: &str) -> Result<Dialect, Diagnostics> {
        let preset = Preset::all().iter().find(|preset| preset.name == name);
        let preset = preset.ok_or_else(|| Name::new(name).unknown("preset", Dialect::presets()))?;
        Dialect::parse(&Source::new(name, preset.text))
    }

    /// What messages call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its text, unless it was made by a [`DialectBuilder`].
    pub fn source(&self) -> Option<&Source> {
        self.source.as_ref()
    }

    /// The language modules that it selects, with all that they need.
    pub fn modules(&self) -> Modules {
        self.modules
    }

    /// How far its programs are trusted.
    pub fn security(&self) -> Security {
        self.security
    }

    /// Whether programs may run on the backend of this name.
    pub fn exposes(&self, backend: &str) -> bool {
        self.backends.is_empty() || self.backends.iter().any(|name| name.text == backend_name(backend))
    }

    /// Gives errors about its directives their excerpts.
    pub(crate) fn locate(&self, errors: Vec<Diagnostic>) -> Diagnostics {
        Diagnostics::from(errors).in_source(&self.source)
    }
}

/// The preset [`DEFAULT_PRESET`].
impl Default for Dialect {
    fn default() -> Dialect {
        Dialect::preset(DEFAULT_PRESET).expect("every preset is valid")
    }
}
