//! What the host holds to stop a running program: fuel, and a handle to interrupt it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// Stops programs from another thread, if they were compiled to check for that.
#[derive(Clone, Debug, Default)]
pub struct Interrupt(pub(crate) Arc<AtomicBool>);

impl Interrupt {
    /// Makes every program that watches this handle trap, until [`Interrupt::clear`].
    pub fn raise(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Lets programs run again.
    pub fn clear(&self) {
        self.0.store(false, Ordering::Relaxed);
    }
}

/// What may stop one call. The engine must have been built with the matching checks: limited fuel
/// without them is a trap, and the interrupt without them is not seen.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Meter {
    /// What is left. Each function entry and each backward jump spends one unit.
    pub fuel: u64,
    /// Stops the call when it is raised.
    pub interrupt: Interrupt,
}

impl Meter {
    /// This much fuel, and an interrupt handle of its own.
    pub fn new(fuel: u64) -> Meter {
        Meter { fuel, interrupt: Interrupt::default() }
    }
}
