//! Diagnostics: what is wrong with an input, and where.

mod allowance;
#[cfg(feature = "encodings")]
mod decode;
mod limits;
mod render;
mod source;
mod spelling;

use std::fmt;

pub(crate) use allowance::{Allowance, NARROW, carrying, copying};
pub use source::{Location, Pos, Source, Span};
pub use spelling::{describe_char, did_you_mean, printable};

include!(concat!(env!("OUT_DIR"), "/codes.rs"));

impl Code {
    /// Its stable identifier, such as `E0103`.
    pub fn id(self) -> &'static str {
        CODE_IDS[self as usize]
    }

    /// Whether the input is accepted all the same.
    pub fn is_warning(self) -> bool {
        self.id().starts_with('W')
    }
}

/// One error or warning.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnostic {
    /// Its kind.
    pub code: Code,
    /// What is wrong.
    pub message: String,
    /// Where, if the input has a text.
    pub span: Option<Span>,
    /// What might mend it.
    pub hint: Option<String>,
}

impl Diagnostic {
    /// A diagnostic with no position and no hint.
    pub fn new(code: Code, message: impl Into<String>) -> Diagnostic {
        Diagnostic { code, message: message.into(), span: None, hint: None }
    }

    /// Sets its position, from a [`Span`] or a [`Pos`].
    pub fn at(self, span: impl Into<Option<Span>>) -> Diagnostic {
        Diagnostic { span: span.into(), ..self }
    }

    /// Sets its hint.
    pub fn hint(self, hint: impl Into<Option<String>>) -> Diagnostic {
        Diagnostic { hint: hint.into(), ..self }
    }
}

/// Without an excerpt, since it does not know its source.
impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        Diagnostics::from(self.clone()).fmt(f)
    }
}

impl std::error::Error for Diagnostic {}

/// Why an input was rejected, or the warnings about one that was not. It prints with source excerpts.
#[derive(Clone, Default)]
pub struct Diagnostics {
    list: Vec<Diagnostic>,
    source: Option<Source>,
}

impl Diagnostics {
    /// Attaches the text that the positions refer to, if one is given and there is none yet.
    pub fn in_source<'a>(mut self, source: impl Into<Option<&'a Source>>) -> Diagnostics {
        self.source = self.source.or_else(|| source.into().cloned());
        self
    }

    /// The text that the positions refer to.
    pub fn text(&self) -> Option<&Source> {
        self.source.as_ref()
    }

    /// Whether any of them is more than a warning.
    pub fn has_errors(&self) -> bool {
        self.list.iter().any(|diagnostic| !diagnostic.code.is_warning())
    }
}

impl std::ops::Deref for Diagnostics {
    type Target = [Diagnostic];

    fn deref(&self) -> &[Diagnostic] {
        &self.list
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Diagnostics {
        vec![diagnostic].into()
    }
}

impl From<Vec<Diagnostic>> for Diagnostics {
    /// Puts them in source order.
    fn from(mut list: Vec<Diagnostic>) -> Diagnostics {
        list.sort_by_key(|diagnostic| diagnostic.span.map(|span| span.start));
        Diagnostics { list, source: None }
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}

/// As `Display`, so that `unwrap` and `?` in `main` show something readable.
impl fmt::Debug for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Diagnostics {}
