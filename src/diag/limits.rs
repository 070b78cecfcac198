//! Refusing what is past one of the [`Limits`].

use std::fmt::Display;

use super::{Code, Diagnostic, Pos};
use crate::base::{Limits, MOST_PAGES};

impl Diagnostic {
    /// Says that `what` is `found`, which is past the limit with this name.
    pub(crate) fn limit(what: &str, found: impl Display, name: &str, limit: impl Display) -> Diagnostic {
        Diagnostic::new(Code::Limit, format!("{what} is {found}, past the limit `{name}` of {limit}"))
    }
}

fn check<T: Display + Ord>(what: &str, found: T, name: &str, limit: T) -> Result<(), Diagnostic> {
    if found > limit { Err(Diagnostic::limit(what, found, name, limit)) } else { Ok(()) }
}

impl Limits {
    /// Refuses an input of `bytes` bytes if it is too large. Positions are 32 bits, whatever the limit says.
    pub fn check_source(&self, bytes: usize) -> Result<(), Diagnostic> {
        let limit = self.source_bytes.min(Pos::FIRST_OUTSIDE as usize - 1);
        check("the input's size in bytes", bytes, "source_bytes", limit)
    }

    pub(crate) fn check_memory(&self, pages: u32) -> Result<(), Diagnostic> {
        check("the memory's size in pages", pages, "memory_pages", self.memory_pages.min(MOST_PAGES))
    }

    pub(crate) fn check_tables(&self, elements: u64) -> Result<(), Diagnostic> {
        check("the size of all tables", elements, "table_elements", self.table_elements.into())
    }

    pub(crate) fn check_locals(&self, count: usize) -> Result<(), Diagnostic> {
        check("the number of locals", count, "locals", self.locals)
    }
}
