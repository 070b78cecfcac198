//! Programs that are applied to whole columns, by a loop in the generated code.

use std::marker::PhantomData;

use super::{Draft, Linked, Loan, Row, Scalar, entry};
use crate::diag::{Diagnostics, Source};
use crate::engine::Engine;
use crate::runtime::{Meter, Trap};

/// A program that yields an `R` for each row `A` of some columns. Clones share its code.
#[derive(Clone)]
pub struct Batch<A, R> {
    linked: Linked,
    types: PhantomData<fn() -> (A, R)>,
}

crate::base::opaque_debug!(Batch<A, R>);

/// Why a batch did not fill its results.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BatchError {
    /// Nothing ran, since the lengths differ.
    #[error("column {column} has {found} rows, but there is room for {wanted} results")]
    Length {
        /// The column's index.
        column: usize,
        /// Its length.
        found: usize,
        /// The length of the results.
        wanted: usize,
    },
    /// A row trapped. The results before it are written, and the others untouched.
    #[error("in row {row}: {trap}")]
    Trap {
        /// The row's index.
        row: usize,
        /// What happened.
        trap: Trap,
    },
}

impl Engine {
    /// Compiles Wist to a loop over columns. `names` are what the text calls the values of a row.
    pub fn batch<A: Row, R: Scalar>(
        &self,
        text: impl Into<Source>,
        names: A::Names<'_>,
    ) -> Result<Batch<A, R>, Diagnostics> {
        let Draft { mut module, entry, source, .. } =
            self.with_parameters::<A, R>(text.into(), names.as_ref())?;
        let entry = entry::add_loop(&mut module, entry);
        Ok(Batch { linked: self.link(module, entry, &source)?, types: PhantomData })
    }
}

impl<A: Row, R: Scalar> Batch<A, R> {
    /// Fills `results`. The rows share a pool that holds the engine's fuel once for each of them.
    pub fn run(&self, columns: A::Columns<'_>, results: &mut [R]) -> Result<(), BatchError> {
        self.run_with(columns, results, &mut Meter::new(u64::MAX))
    }

    /// Fills `results` under a meter, whose fuel is the pool of all the rows.
    pub fn run_with(
        &self,
        columns: A::Columns<'_>,
        results: &mut [R],
        meter: &mut Meter,
    ) -> Result<(), BatchError> {
        let (extents, wanted, mut row) = (A::extents(&columns), results.len(), 0u64);
        let extents = extents.as_ref();
        if let Some(column) = extents.iter().position(|extent| extent.1 != wanted) {
            return Err(BatchError::Length { column, found: extents[column].1, wanted });
        }
        let rest = [results.as_mut_ptr() as u64, &raw mut row as u64, wanted as u64];
        let loans: smallvec::SmallVec<[Loan; 16]> =
            extents.iter().map(|extent| extent.0).chain(rest).map(Loan::Bits).collect();
        let offered = meter.fuel;
        let pool = self.linked.standalone.program().0.metering.fuel(offered, wanted.max(1) as u64);
        meter.fuel = pool;
        // SAFETY: these are the loop's parameters, and each column has as many rows as it is told.
        let outcome = unsafe { self.linked.call::<()>(&loans, Some(meter)) };
        meter.fuel = offered - (pool - meter.fuel);
        outcome.map_err(|trap| BatchError::Trap { row: row as usize, trap: *trap })
    }
}
