//! Counting the work that a short input can multiply, before it is done.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::{Code, Diagnostic};
use crate::base::Limits;

/// Up to this many values cost a bounded amount for each use, and are not counted.
pub(crate) const NARROW: usize = 16;

/// What one module has used of a limit. The threads that work on its functions share it.
pub(crate) struct Allowance {
    spent: AtomicUsize,
    limit: usize,
    name: &'static str,
    what: &'static str,
}

impl Allowance {
    pub fn wide_values(limits: &Limits) -> Allowance {
        let what = "the number of values that are moved many at a time";
        Allowance { spent: 0.into(), limit: limits.wide_values, name: "wide_values", what }
    }

    pub fn live_references(limits: &Limits) -> Allowance {
        let what = "the number of references that stack maps follow";
        Allowance { spent: 0.into(), limit: limits.live_references, name: "live_references", what }
    }

    /// Counts something that moves `width` values at once, unless it is narrow.
    #[inline]
    pub fn spend_if_wide(&self, width: usize) -> Result<(), Diagnostic> {
        if width > NARROW { self.spend(width) } else { Ok(()) }
    }

    /// The error does not give the total, which would depend on the order of the threads.
    #[cold]
    pub fn spend(&self, count: usize) -> Result<(), Diagnostic> {
        self.spent.update(Relaxed, Relaxed, |spent| spent.saturating_add(count));
        if self.is_exceeded() {
            let Allowance { what, name, limit, .. } = self;
            let message = format!("{what} is past the limit `{name}` of {limit}");
            return Err(Diagnostic::new(Code::Limit, message));
        }
        Ok(())
    }

    pub fn is_exceeded(&self) -> bool {
        self.spent.load(Relaxed) > self.limit
    }
}

/// The width of a `slide` or a Wasm branch that carries `count` values. Each counts twice: as taken, and as given.
pub(crate) fn carrying(count: u32) -> usize {
    (count as usize).saturating_mul(2)
}

/// How many values cost as much as a copy of `name`.
pub(crate) fn copying(name: &str) -> usize {
    const BYTES_PER_VALUE: usize = 64;
    name.len() / BYTES_PER_VALUE
}
