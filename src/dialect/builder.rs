//! A dialect's directives, given from Rust.

use super::directive::{Directive, Name, Relation, Rule};
use super::resolve::resolve;
use super::{Dialect, Security};
use crate::diag::Diagnostics;
use crate::route::Policy;

/// Makes a [`Dialect`] in Rust. Each method is the directive of its name in a dialect file.
#[derive(Clone, Debug)]
#[must_use]
pub struct DialectBuilder {
    pub(super) name: String,
    pub(super) directives: Vec<Directive>,
}

impl DialectBuilder {
    fn each<'a>(mut self, names: impl IntoIterator<Item = &'a str>, make: fn(Name) -> Directive) -> Self {
        self.directives.extend(names.into_iter().map(Name::new).map(make));
        self
    }

    fn with(mut self, directive: Directive) -> DialectBuilder {
        self.directives.push(directive);
        self
    }

    fn ordering(self, first: &str, relation: Relation, second: &str) -> DialectBuilder {
        self.with(Directive::Order(Rule { first: Name::new(first), relation, second: Name::new(second) }))
    }

    /// Selects language modules or groups, and what they depend on.
    pub fn uses<'a>(self, modules: impl IntoIterator<Item = &'a str>) -> DialectBuilder {
        self.each(modules, Directive::Use)
    }

    /// Leaves language modules out.
    pub fn exclude<'a>(self, modules: impl IntoIterator<Item = &'a str>) -> DialectBuilder {
        self.each(modules, Directive::Exclude)
    }

    /// Exposes backends. A dialect that names none exposes all.
    pub fn backends<'a>(self, backends: impl IntoIterator<Item = &'a str>) -> DialectBuilder {
        self.each(backends, Directive::Backend)
    }

    /// Switches optimizers or passes on.
    pub fn enable<'a>(self, optimizers: impl IntoIterator<Item = &'a str>) -> DialectBuilder {
        self.each(optimizers, Directive::Enable)
    }

    /// Switches optimizers or passes off.
    pub fn disable<'a>(self, optimizers: impl IntoIterator<Item = &'a str>) -> DialectBuilder {
        self.each(optimizers, Directive::Disable)
    }

    /// Allows these intrinsics, and no others but access to variables and the budget.
    pub fn allow<'a>(self, intrinsics: impl IntoIterator<Item = &'a str>) -> DialectBuilder {
        self.each(intrinsics, Directive::Allow)
    }

    /// Forbids intrinsics.
    pub fn forbid<'a>(self, intrinsics: impl IntoIterator<Item = &'a str>) -> DialectBuilder {
        self.each(intrinsics, Directive::Forbid)
    }

    /// Offers capabilities to the stages that require them.
    pub fn capabilities<'a>(self, capabilities: impl IntoIterator<Item = &'a str>) -> DialectBuilder {
        self.each(capabilities, Directive::Capability)
    }

    /// Sets the policy for an optional layer.
    pub fn layer(self, layer: &str, policy: Policy) -> DialectBuilder {
        self.with(Directive::Layer(Name::new(layer), policy))
    }

    /// Sets how far programs are trusted.
    pub fn security(self, security: Security) -> DialectBuilder {
        self.with(Directive::Security(security, None))
    }

    /// Declares that where `first` is selected, `second` must be too, and comes earlier.
    pub fn requires(self, first: &str, second: &str) -> DialectBuilder {
        self.ordering(first, Relation::Requires, second)
    }

    /// Puts `first` before `second`.
    pub fn before(self, first: &str, second: &str) -> DialectBuilder {
        self.ordering(first, Relation::Before, second)
    }

    /// Puts `first` after `second`.
    pub fn after(self, first: &str, second: &str) -> DialectBuilder {
        self.ordering(first, Relation::After, second)
    }

    /// Checks the directives.
    pub fn build(self) -> Result<Dialect, Diagnostics> {
        resolve(self.name, self.directives, Vec::new())
    }
}
