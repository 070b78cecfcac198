//! Directives as they were given, by a file or by the Rust builder, before they are checked.

use super::{Dialect, Security};
use crate::diag::{Code, Diagnostic, Diagnostics, Span, did_you_mean};
use crate::route::Policy;

/// A name in a directive, with its place if it came from a file.
#[derive(Clone, Debug)]
pub(crate) struct Name {
    pub text: String,
    pub span: Option<Span>,
}

impl Name {
    pub fn new(text: &str) -> Name {
        Name { text: text.to_owned(), span: None }
    }

    pub fn error(&self, code: Code, message: String) -> Diagnostic {
        Diagnostic::new(code, message).at(self.span)
    }

    /// Says that it names none of the `known` things, which are each a `what`.
    pub fn unknown<'a>(&self, what: &str, known: impl IntoIterator<Item = &'a str>) -> Diagnostic {
        const MOST_LISTED: usize = 16;
        let known: Vec<&str> = known.into_iter().collect();
        let listed =
            || (known.len() <= MOST_LISTED).then(|| format!("expected one of: {}", known.join(", ")));
        self.error(Code::UnknownName, format!("unknown {what} `{}`", self.text))
            .hint(did_you_mean(&self.text, known.iter().copied()).or_else(listed))
    }
}

/// How an ordering directive relates its first name to its second.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Relation {
    Requires,
    Before,
    After,
}

#[derive(Clone, Debug)]
pub(super) enum Directive {
    Use(Name),
    Exclude(Name),
    Backend(Name),
    Enable(Name),
    Disable(Name),
    Allow(Name),
    Forbid(Name),
    Capability(Name),
    Layer(Name, Policy),
    Security(Security, Option<Span>),
    Order(Name, Relation, Name),
}

/// Makes a [`Dialect`] in Rust. Each method is the directive of its name in a dialect file.
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    pub(super) name: String,
    pub(super) directives: Vec<Directive>,
}

impl Builder {
    fn each<'a>(mut self, names: impl IntoIterator<Item = &'a str>, make: fn(Name) -> Directive) -> Builder {
        self.directives.extend(names.into_iter().map(Name::new).map(make));
        self
    }

    fn with(mut self, directive: Directive) -> Builder {
        self.directives.push(directive);
        self
    }

    /// Selects language modules or groups, and what they depend on.
    pub fn uses<'a>(self, modules: impl IntoIterator<Item = &'a str>) -> Builder {
        self.each(modules, Directive::Use)
    }

    /// Leaves language modules out.
    pub fn exclude<'a>(self, modules: impl IntoIterator<Item = &'a str>) -> Builder {
        self.each(modules, Directive::Exclude)
    }

    /// Exposes backends. A dialect that names none exposes all.
    pub fn backends<'a>(self, backends: impl IntoIterator<Item = &'a str>) -> Builder {
        self.each(backends, Directive::Backend)
    }

    /// Switches optimizers or passes on.
    pub fn enable<'a>(self, optimizers: impl IntoIterator<Item = &'a str>) -> Builder {
        self.each(optimizers, Directive::Enable)
    }

    /// Switches optimizers or passes off.
    pub fn disable<'a>(self, optimizers: impl IntoIterator<Item = &'a str>) -> Builder {
        self.each(optimizers, Directive::Disable)
    }

    /// Allows these intrinsics, and no others but access to variables and the budget.
    pub fn allow<'a>(self, intrinsics: impl IntoIterator<Item = &'a str>) -> Builder {
        self.each(intrinsics, Directive::Allow)
    }

    /// Forbids intrinsics.
    pub fn forbid<'a>(self, intrinsics: impl IntoIterator<Item = &'a str>) -> Builder {
        self.each(intrinsics, Directive::Forbid)
    }

    /// Offers capabilities to the stages that require them.
    pub fn capabilities<'a>(self, capabilities: impl IntoIterator<Item = &'a str>) -> Builder {
        self.each(capabilities, Directive::Capability)
    }

    /// Sets the policy for an optional layer.
    pub fn layer(self, layer: &str, policy: Policy) -> Builder {
        self.with(Directive::Layer(Name::new(layer), policy))
    }

    /// Sets how far programs are trusted.
    pub fn security(self, security: Security) -> Builder {
        self.with(Directive::Security(security, None))
    }

    /// Declares that where `first` is selected, `second` must be too, and comes earlier.
    pub fn requires(self, first: &str, second: &str) -> Builder {
        self.with(Directive::Order(Name::new(first), Relation::Requires, Name::new(second)))
    }

    /// Puts `first` before `second`.
    pub fn before(self, first: &str, second: &str) -> Builder {
        self.with(Directive::Order(Name::new(first), Relation::Before, Name::new(second)))
    }

    /// Puts `first` after `second`.
    pub fn after(self, first: &str, second: &str) -> Builder {
        self.with(Directive::Order(Name::new(first), Relation::After, Name::new(second)))
    }

    /// Checks the directives.
    pub fn build(self) -> Result<Dialect, Diagnostics> {
        super::resolve::resolve(self, Vec::new())
    }
}
