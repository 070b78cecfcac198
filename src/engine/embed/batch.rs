//! Programs that are applied to whole columns, by a loop in the generated code.

use std::marker::PhantomData;
use std::ops::Range;

use smallvec::SmallVec;

use super::vectors::Vectors;
use super::{Draft, Linked, Row, Scalar, entry};
use crate::diag::{Diagnostics, Source};
use crate::engine::Engine;
use crate::runtime::{Meter, Metering, Trap};

/// A vector loop makes no checks of its own, so it gets so many rows between two looks at the interrupt.
const UNWATCHED_ROWS: usize = 4096;

/// A program that yields an `R` for each row `A` of some columns. Clones share its code.
#[derive(Clone)]
pub struct Batch<A, R> {
    linked: Linked,
    vectors: Option<Vectors>,
    /// The size of a value in each column.
    strides: Box<[usize]>,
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
        let strides = module.decls.signature_of(entry).params.iter().map(|ty| ty.bytes() as usize).collect();
        let vectors = self.vectors(&module, entry)?;
        let entry = entry::add_loop(&mut module, entry);
        Ok(Batch { linked: self.link(module, entry, &source)?, vectors, strides, types: PhantomData })
    }
}

impl<A: Row, R: Scalar> Batch<A, R> {
    /// Fills `results`. The rows share a pool that holds the engine's fuel once for each of them.
    pub fn run(&self, columns: A::Columns<'_>, results: &mut [R]) -> Result<(), BatchError> {
        match self.metering().is_checked() {
            true => self.run_with(columns, results, &mut Meter::new(u64::MAX)),
            false => self.table(&columns, results)?.fill(None),
        }
    }

    /// Fills `results` under a meter, whose fuel is the pool of all the rows.
    pub fn run_with(
        &self,
        columns: A::Columns<'_>,
        results: &mut [R],
        meter: &mut Meter,
    ) -> Result<(), BatchError> {
        let table = self.table(&columns, results)?;
        let admitted = self.metering().admit(meter.fuel, &meter.interrupt);
        admitted.map_err(|kind| BatchError::Trap { row: 0, trap: Trap::at_start(kind) })?;
        let offered = meter.fuel;
        let pool = self.metering().fuel(offered, table.rows.max(1) as u64);
        meter.fuel = pool;
        let outcome = table.fill(Some(&mut *meter).filter(|_| self.metering().is_checked()));
        meter.fuel = offered - (pool - meter.fuel);
        outcome
    }

    /// Whether it computes several rows at once. If not, it goes row by row.
    pub fn is_vectorized(&self) -> bool {
        self.vectors.is_some()
    }

    /// How many rows it computes at once.
    pub fn lanes(&self) -> usize {
        self.vectors.as_ref().map_or(1, |vectors| vectors.lanes)
    }

    fn metering(&self) -> &Metering {
        &self.linked.standalone.program().0.metering
    }

    fn table<'a>(
        &'a self,
        columns: &'a A::Columns<'_>,
        results: &'a mut [R],
    ) -> Result<Table<'a>, BatchError> {
        let (extents, rows) = (A::extents(columns), results.len());
        let extents = extents.as_ref();
        if let Some(column) = extents.iter().position(|extent| extent.1 != rows) {
            return Err(BatchError::Length { column, found: extents[column].1, wanted: rows });
        }
        let addresses = extents.iter().map(|extent| extent.0).chain([results.as_mut_ptr() as u64]).collect();
        let Batch { linked, vectors, strides, .. } = self;
        Ok(Table {
            by_rows: linked,
            vectors: vectors.as_ref(),
            strides,
            result_bytes: size_of::<R>(),
            addresses,
            rows,
        })
    }
}

/// A batch's loops, with borrowed columns and results of their types and of one length.
struct Table<'a> {
    by_rows: &'a Linked,
    vectors: Option<&'a Vectors>,
    strides: &'a [usize],
    result_bytes: usize,
    /// Of each column, and then of the results.
    addresses: SmallVec<[u64; 16]>,
    rows: usize,
}

impl Table<'_> {
    fn fill(&self, mut meter: Option<&mut Meter>) -> Result<(), BatchError> {
        let Some(vectors) = self.vectors else { return self.fill_by_rows(0..self.rows, meter) };
        let mut row = 0;
        while row < self.rows {
            let (end, cost) = match meter.as_deref_mut() {
                Some(meter) => self.affordable(row, meter)?,
                None => (self.rows, 0),
            };
            // SAFETY: the table holds what the loop was made for, and `end` is within it.
            let reached = unsafe { vectors.run(&self.addresses, row, end) };
            if let Some(meter) = &mut meter {
                meter.fuel -= (reached - row) as u64 * cost;
            }
            row = if reached == end { end } else { self.rows.min(reached + vectors.step) };
            if reached < row {
                self.fill_by_rows(reached..row, meter.as_deref_mut())?;
            }
        }
        Ok(())
    }

    /// Tries one row, and gives the end of those from there on that may go unchecked, and the fuel that each takes.
    /// In a formula that has a vector loop, that is the same for all.
    fn affordable(&self, row: usize, meter: &mut Meter) -> Result<(usize, u64), BatchError> {
        let (fuel, mut discarded) = (meter.fuel, 0u64);
        self.call_by_rows(row..row + 1, &raw mut discarded as u64, Some(meter))?;
        let cost = fuel - std::mem::replace(&mut meter.fuel, fuel);
        let count = fuel.checked_div(cost).unwrap_or(u64::MAX).min(UNWATCHED_ROWS as u64);
        Ok((self.rows.min(row + count as usize), cost))
    }

    fn fill_by_rows(&self, rows: Range<usize>, meter: Option<&mut Meter>) -> Result<(), BatchError> {
        let first_result = self.addresses[self.strides.len()] + (rows.start * self.result_bytes) as u64;
        self.call_by_rows(rows, first_result, meter)
    }

    /// `results` is an address with room for those of `rows`.
    fn call_by_rows(
        &self,
        rows: Range<usize>,
        results: u64,
        meter: Option<&mut Meter>,
    ) -> Result<(), BatchError> {
        let mut done = 0u64;
        let columns = self
            .addresses
            .iter()
            .zip(self.strides)
            .map(|(address, stride)| address + (rows.start * stride) as u64);
        let mut slots: SmallVec<[u64; 16]> =
            columns.chain([results, &raw mut done as u64, rows.len() as u64]).collect();
        // SAFETY: these are the loop's parameters, and each column has as many rows as it is told.
        let outcome = unsafe { self.by_rows.call_on_scalars::<()>(&mut slots, meter) };
        outcome.map_err(|trap| BatchError::Trap { row: rows.start + done as usize, trap: *trap })
    }
}
