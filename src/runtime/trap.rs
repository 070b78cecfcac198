//! How running a program can fail.

use std::fmt;

use super::program::Compiled;
use super::{Exception, HostError};
use crate::air::Declarations;
use crate::catalog::TrapKind;
use crate::diag::{Diagnostic, Diagnostics, Location, Pos, Source, Span, printable};

/// A program stopped early. It can be called again afterwards.
pub struct Trap(Box<Details>);

/// Boxed, so that the result of a call stays in registers.
struct Details {
    kind: TrapKind,
    pos: Pos,
    origin: Origin,
    cause: Option<HostError>,
}

/// What a trap's position is an offset in.
#[derive(Clone, Default)]
pub(crate) enum Origin {
    #[default]
    Unknown,
    Text(Source),
    /// The binary of a WebAssembly module, within the function that is so described.
    Wasm(Box<str>),
    /// The language's own source, at this place.
    Location(Location),
}

impl Origin {
    pub(crate) fn of(pos: Pos, program: &Compiled) -> Origin {
        if let Some(location) = program.decls.location(pos) {
            Origin::Location(location.clone())
        } else if program.decls.is_from_wasm {
            wasm_function_at(pos, &program.decls).map_or(Origin::Unknown, Origin::Wasm)
        } else {
            program.source.clone().map_or(Origin::Unknown, Origin::Text)
        }
    }
}

/// The name or index of the last function that starts at or before `pos`.
fn wasm_function_at(pos: Pos, decls: &Declarations) -> Option<Box<str>> {
    let offset = pos.offset()?;
    let mut functions = decls.functions.entries();
    let (id, function) = functions.rfind(|(_, it)| it.pos.offset().is_some_and(|start| start <= offset))?;
    Some(if function.name.is_empty() {
        format!("function {}", id.0).into()
    } else {
        function.name.as_str().into()
    })
}

impl Trap {
    pub(crate) fn new(kind: TrapKind, pos: Pos, origin: Origin, cause: Option<HostError>) -> Trap {
        Trap(Box::new(Details { kind, pos, origin, cause }))
    }

    /// One at a position of `program`.
    pub(super) fn in_program(kind: TrapKind, pos: Pos, program: &Compiled, cause: Option<HostError>) -> Trap {
        Trap::new(kind, pos, Origin::of(pos, program), cause)
    }

    /// One that comes before any code has run.
    pub(crate) fn at_start(kind: TrapKind) -> Trap {
        Trap::new(kind, Pos::NONE, Origin::Unknown, None)
    }

    /// Why it stopped.
    pub fn kind(&self) -> TrapKind {
        self.0.kind
    }

    /// Where in the source, if the instruction has a position.
    pub fn span(&self) -> Option<Span> {
        self.0.pos.into()
    }

    /// The text that [`Trap::span`] refers to.
    pub fn text(&self) -> Option<&Source> {
        if let Origin::Text(source) = &self.0.origin { Some(source) } else { None }
    }

    /// The place that `loc` gave to the instruction.
    pub fn location(&self) -> Option<&Location> {
        if let Origin::Location(location) = &self.0.origin { Some(location) } else { None }
    }

    /// For WebAssembly: the function's name, or without one `function INDEX`, and the instruction's offset in the binary.
    pub fn wasm_place(&self) -> Option<(&str, u32)> {
        if let Origin::Wasm(function) = &self.0.origin {
            Some((function, self.0.pos.offset()?))
        } else {
            None
        }
    }

    /// The error that a host function returned, the message of its panic, or the fraction that no integer holds.
    pub fn cause(&self) -> Option<&(dyn std::error::Error + Send + Sync + 'static)> {
        self.0.cause.as_deref()
    }

    /// What happened, in one line.
    pub fn message(&self) -> String {
        let kind = self.0.kind.message();
        match &self.0.cause {
            Some(cause) => format!("{kind}: {}", printable(&cause.to_string())),
            None => kind.to_owned(),
        }
    }

    /// The trap as a terminal shows it, with an excerpt where there is one.
    pub fn render(&self, colored: bool) -> String {
        self.render_as("trap", &self.message(), colored)
    }

    /// Any message, at the trap's place.
    pub(super) fn render_as(&self, title: &str, message: &str, colored: bool) -> String {
        if let Some((source, span)) = self.text().zip(self.span()) {
            source.render_at(title, message, span, colored)
        } else if let Some((function, offset)) = self.wasm_place() {
            format!("{title}: {message}\n --> {}, at byte {offset:#x}", printable(function))
        } else if let Some(location) = self.location() {
            format!("{title}: {message}\n --> {location}")
        } else {
            format!("{title}: {message}")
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
    /// It threw an exception that it did not catch.
    #[error(transparent)]
    Exception(Box<Exception>),
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Error {
        Error::Rejected(diagnostic.into())
    }
}
