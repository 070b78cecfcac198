//! Directives as they were given, by a file or by the Rust builder, before they are checked.

use super::Security;
use crate::diag::{Code, Diagnostic, Span, did_you_mean};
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

    pub fn error(&self, code: Code, message: impl Into<String>) -> Diagnostic {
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
pub(super) enum Relation {
    Requires,
    Before,
    After,
}

/// An ordering directive on two names. A longer list gives one for each pair of neighbours.
#[derive(Clone, Debug)]
pub(super) struct Rule {
    pub first: Name,
    pub relation: Relation,
    pub second: Name,
}

impl Rule {
    pub fn earlier_and_later(&self) -> (&Name, &Name) {
        match self.relation {
            Relation::Before => (&self.first, &self.second),
            Relation::Requires | Relation::After => (&self.second, &self.first),
        }
    }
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
    Order(Rule),
}
