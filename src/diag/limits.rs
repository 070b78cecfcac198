//! Refusing what is past one of the [`Limits`].

use std::fmt;

use super::{Code, Diagnostic, Pos};
use crate::base::{Limits, MOST_PAGES};

impl Diagnostic {
    pub(crate) fn limit(
        what: &str,
        found: impl fmt::Display,
        name: &str,
        limit: impl fmt::Display,
    ) -> Diagnostic {
        Diagnostic::new(Code::Limit, format!("{what} is {found}, past the limit `{name}` of {limit}"))
    }
}

impl Limits {
    /// Refuses an input of `bytes` bytes if it is too large. Positions are 32 bits, whatever the limit says.
    pub fn check_source(&self, bytes: usize) -> Result<(), Diagnostic> {
        match self.source_bytes.min(Pos::FIRST_OUTSIDE as usize - 1) {
            limit if bytes > limit => {
                Err(Diagnostic::limit("the input's size in bytes", bytes, "source_bytes", limit))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn check_memory(&self, pages: u32) -> Result<(), Diagnostic> {
        match self.memory_pages.min(MOST_PAGES) {
            limit if pages > limit => {
                Err(Diagnostic::limit("the memory's size in pages", pages, "memory_pages", limit))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn check_tables(&self, elements: u64) -> Result<(), Diagnostic> {
        match self.table_elements {
            limit if elements > limit.into() => {
                Err(Diagnostic::limit("the size of all tables", elements, "table_elements", limit))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn check_locals(&self, count: usize) -> Result<(), Diagnostic> {
        match self.locals {
            limit if count > limit => Err(Diagnostic::limit("the number of locals", count, "locals", limit)),
            _ => Ok(()),
        }
    }
}
