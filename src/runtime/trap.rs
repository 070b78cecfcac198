//! How running a program can fail.

use std::fmt;

use super::HostError;
use crate::catalog::TrapKind;
use crate::diag::{Diagnostic, Diagnostics, Pos, Source, Span, printable};

/// A program stopped early. It can be called again afterwards.
pub struct Trap {
    kind: TrapKind,
    pos: Pos,
    source: Option<Source>,
    cause: Option<HostError>,
}

impl Trap {
    pub(crate) fn new(kind: TrapKind, pos: Pos, source: Option<Source>, cause: Option<HostError>) -> Trap {
        Trap { kind, pos, source, cause }
    }

    /// Why it stopped.
    pub fn kind(&self) -> TrapKind {
        self.kind
    }

    /// Where in the source, if the instruction has a position.
    pub fn span(&self) -> Option<Span> {
        self.pos.into()
    }

    /// The text that [`Trap::span`] refers to.
    pub fn text(&self) -> Option<&Source> {
        self.source.as_ref()
    }

    /// The error that a host function returned, the message of its panic, or the fraction that no integer holds.
    pub fn cause(&self) -> Option<&(dyn std::error::Error + Send + Sync + 'static)> {
        self.cause.as_deref()
    }

    /// What happened, in one line.
    pub fn message(&self) -> String {
        let kind = self.kind.message();
        self.cause
            .as_ref()
            .map_or(kind.to_owned(), |cause| format!("{kind}: {}", printable(&cause.to_string())))
    }

    /// The trap as a terminal shows it, with an excerpt where there is one.
    pub fn render(&self, colored: bool) -> String {
        match self.source.as_ref().zip(self.span()) {
            Some((source, span)) => source.render_at("trap", &self.message(), span, colored),
            None => format!("trap: {}", self.message()),
        }
    }
}

impl fmt::Display for Trap {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}

impl fmt::Debug for Trap {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Trap {}

/// Why a program gave no result.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// It was refused before anything ran.
    #[error(transparent)]
    Rejected(#[from] Diagnostics),
    /// It stopped while running.
    #[error(transparent)]
    Trap(#[from] Trap),
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Error {
        Error::Rejected(diagnostic.into())
    }
}
