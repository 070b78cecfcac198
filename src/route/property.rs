//! Facts, analyses and capabilities, and what a stage declares about them.

use std::fmt;

use crate::diag::{Code, Diagnostic};

/// Something that a stage may require.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Property {
    /// Something known about the artifact. A converter or pass loses it, unless it says that it preserves it.
    Fact(&'static str),
    /// Something that the target offers. It lasts until a stage invalidates it.
    Capability(&'static str),
    /// Something computed from the artifact. It is lost as a fact is, and computed again where it is required, so no
    /// stage is refused for lack of it.
    Analysis(&'static str),
}

impl Property {
    fn name(self) -> &'static str {
        let (Property::Fact(name) | Property::Capability(name) | Property::Analysis(name)) = self;
        name
    }
}

impl fmt::Display for Property {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Property::Fact(name) => write!(f, "the fact `{name}`"),
            Property::Capability(name) => write!(f, "the capability `{name}`"),
            Property::Analysis(name) => write!(f, "the analysis `{name}`"),
        }
    }
}

/// What a stage declares.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Declared {
    /// What must hold before it.
    pub requires: Vec<Property>,
    /// What holds after it.
    pub produces: Vec<Property>,
    /// What holds after it if it held before; `None` for all that it does not invalidate.
    pub preserves: Option<Vec<Property>>,
    /// What may not hold after it.
    pub invalidates: Vec<Property>,
}

impl Declared {
    /// Turns what holds before the stage called `stage` into what holds after it.
    pub(super) fn apply(&self, stage: &str, holding: &mut Vec<Property>) -> Result<(), Diagnostic> {
        let is_missing = |it: &&Property| !matches!(it, Property::Analysis(_)) && !holding.contains(it);
        if let Some(missing) = self.requires.iter().find(is_missing) {
            let message = format!("the stage `{stage}` requires {missing}, which is missing before it");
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

/// As `requires flow; invalidates flow, links`.
impl fmt::Display for Declared {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Declared { requires, produces, preserves, invalidates } = self;
        let preserves = preserves.as_deref().unwrap_or(&[Property::Fact("all")]);
        let lists = [
            ("requires", &**requires),
            ("produces", produces),
            ("preserves", preserves),
            ("invalidates", invalidates),
        ];
        let mut clauses = Vec::new();
        for (verb, list) in lists.into_iter().filter(|(_, list)| !list.is_empty()) {
            let names = Vec::from_iter(list.iter().map(|property| property.name()));
            clauses.push(format!("{verb} {}", names.join(", ")));
        }
        f.write_str(&clauses.join("; "))
    }
}
