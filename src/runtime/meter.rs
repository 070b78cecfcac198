//! What the host holds to stop a running program: fuel, and a handle to interrupt it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::catalog::{Capabilities, Intrinsic, TrapKind};

/// Stops programs from another thread. Their engine must have been built with `fuel` or `interrupt`.
#[derive(Clone, Debug, Default)]
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    /// Makes every program that watches this handle trap, until [`Interrupt::clear`].
    pub fn raise(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Lets programs run again.
    pub fn clear(&self) {
        self.0.store(false, Ordering::Relaxed);
    }

    /// Whether it is raised, or could be during a call. The call borrows this handle, so only a clone could raise it.
    fn is_in_use(&self) -> bool {
        Arc::strong_count(&self.0) > 1 || self.0.load(Ordering::Relaxed)
    }
}

/// The flags that stop the call in progress, for a host function that waits.
#[derive(Clone, Copy)]
pub(crate) struct Watch<'a>(pub(super) [&'a AtomicBool; 2]);

/// A host function that fails with this gives the trap `Interrupted`.
#[derive(Debug, thiserror::Error)]
#[error("the call was interrupted")]
pub(crate) struct Interrupted;

impl Watch<'_> {
    pub const NOTHING: Watch<'static> = Watch([&NEVER_RAISED; 2]);

    #[inline]
    pub fn check(self) -> Result<(), Interrupted> {
        if self.0.iter().any(|flag| flag.load(Ordering::Relaxed)) { Err(Interrupted) } else { Ok(()) }
    }
}

/// What may stop one call, besides the engine's interrupt. If the program lacks the checks for its fuel or its
/// interrupt, the call traps with `Unmetered` before anything runs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Meter {
    /// What is left. Each function entry and each backward jump spends one unit. Above [`Meter::MOST_FUEL`] it sets no
    /// limit of its own, and the engine's holds.
    pub fuel: u64,
    /// Stops the call when it is raised.
    pub interrupt: Interrupt,
}

impl Meter {
    /// The most fuel that counts as a limit. No program lives to spend it.
    pub const MOST_FUEL: u64 = u64::MAX / 2;

    /// This much fuel, and an interrupt handle of its own.
    pub fn new(fuel: u64) -> Meter {
        Meter { fuel, interrupt: Interrupt::default() }
    }
}

/// Stands in for a handle that a call does not have.
static NEVER_RAISED: AtomicBool = AtomicBool::new(false);

/// How the calls of one program can be stopped.
#[derive(Clone)]
pub(crate) struct Metering {
    spends_fuel: bool,
    pub(super) checks_interrupts: bool,
    /// What its engine gives each call.
    engine: Option<Meter>,
}

impl Metering {
    /// For a host function that the host calls directly. It has no checks to lack, and so admits every caller.
    pub(super) const OF_HOST_FUNCTION: Metering =
        Metering { spends_fuel: true, checks_interrupts: true, engine: None };

    /// For a program that uses these operations.
    pub fn new(used: &Capabilities, engine: Option<Meter>) -> Metering {
        let spends_fuel = used.has(Intrinsic::FUEL_SPEND);
        let checks_interrupts = used.has(Intrinsic::INTERRUPT_CHECK);
        Metering { spends_fuel, checks_interrupts, engine }
    }

    /// Whether the program has any check.
    pub fn is_checked(&self) -> bool {
        self.spends_fuel || self.checks_interrupts
    }

    /// Refuses a caller that counts on a check which the program lacks.
    #[inline]
    pub fn admit(&self, fuel: u64, interrupt: &Interrupt) -> Result<(), TrapKind> {
        let misses_fuel = !self.spends_fuel && fuel <= Meter::MOST_FUEL;
        let misses_interrupt = !self.checks_interrupts && interrupt.is_in_use();
        if misses_fuel || misses_interrupt { Err(TrapKind::Unmetered) } else { Ok(()) }
    }

    /// The fuel for `calls` calls together, whose caller offers this much.
    #[inline]
    pub fn fuel(&self, offered: u64, calls: u64) -> u64 {
        match &self.engine {
            Some(engine) if offered > Meter::MOST_FUEL && engine.fuel <= Meter::MOST_FUEL => {
                engine.fuel.saturating_mul(calls).min(Meter::MOST_FUEL)
            }
            _ => offered,
        }
    }

    /// The flags that a call watches: its caller's, and its engine's.
    #[inline]
    pub fn flags(&self, caller: Option<&Interrupt>) -> [*const AtomicBool; 2] {
        [caller, self.engine.as_ref().map(|engine| &engine.interrupt)]
            .map(|handle| handle.map_or(&raw const NEVER_RAISED, |handle| Arc::as_ptr(&handle.0)))
    }
}
