//! Programs that are applied to whole columns, by a loop in the generated code.

use std::marker::PhantomData;
use std::ops::Range;

use smallvec::SmallVec;

use super::entry::{self, Place};
use super::formula::inputs_of;
use super::vectors::Vectors;
use super::{Draft, Linked, Row, Scalar, Wanted};
use crate::catalog::Type;
use crate::diag::{Diagnostics, Source};
use crate::engine::Engine;
use crate::runtime::{Meter, Trap};

/// A vector loop makes no checks of its own, so it gets so many rows between two looks at the interrupt.
const UNWATCHED_ROWS: usize = 4096;

/// A program that yields an `R` for each row `A` of some columns. Clones share its code.
#[derive(Clone)]
pub struct Batch<A, R> {
    loops: Loops,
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
    /// Nothing ran, since a column does not fit its input.
    #[error("the column `{name}` {cause}")]
    Column {
        /// The input's name.
        name: String,
        /// What is wrong with it.
        cause: String,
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
        let inputs = inputs_of::<A>(names.as_ref());
        let draft = self.prepare(text.into(), &inputs, Wanted::Exactly(R::result_type()))?;
        let columns = Vec::from_iter(inputs.iter().map(|input| Some(input.ty.air())));
        Ok(Batch { loops: self.loops(draft, &columns)?, types: PhantomData })
    }

    /// `inputs` has the type of each one's column, or `None` for one that is unused and has none.
    pub(super) fn loops(&self, draft: Draft, inputs: &[Option<Type>]) -> Result<Loops, Diagnostics> {
        let Draft { mut module, entry, source, .. } = draft;
        let (mut params, mut places) = (Vec::new(), Vec::new());
        for &ty in inputs {
            places.push(Place::Param(params.len() as u32));
            params.extend(ty);
        }
        entry::bind(&mut module, entry, &params, |input| places[input]);
        let result = module.decls.signature_of(entry).results[0];
        let strides = params.iter().chain([&result]).map(|ty| ty.bytes() as usize).collect();
        let vectors = self.vectors(&module, entry)?;
        let entry = entry::add_loop(&mut module, entry);
        Ok(Loops { by_rows: self.link(module, entry, &source)?, vectors, strides })
    }
}

impl<A: Row, R: Scalar> Batch<A, R> {
    /// Fills `results`. The rows share a pool that holds the engine's fuel once for each of them.
    pub fn run(&self, columns: A::Columns<'_>, results: &mut [R]) -> Result<(), BatchError> {
        self.fill(columns, results, None)
    }

    /// Fills `results` under a meter, whose fuel is the pool of all the rows.
    pub fn run_with(
        &self,
        columns: A::Columns<'_>,
        results: &mut [R],
        meter: &mut Meter,
    ) -> Result<(), BatchError> {
        self.fill(columns, results, Some(meter))
    }

    /// Whether it computes several rows at once. If not, it goes row by row.
    pub fn is_vectorized(&self) -> bool {
        self.loops.vectors.is_some()
    }

    /// How many rows it computes at once.
    pub fn lanes(&self) -> usize {
        self.loops.lanes()
    }

    fn fill(
        &self,
        columns: A::Columns<'_>,
        results: &mut [R],
        meter: Option<&mut Meter>,
    ) -> Result<(), BatchError> {
        let (extents, rows) = (A::extents(&columns), results.len());
        let extents = extents.as_ref();
        if let Some(column) = extents.iter().position(|extent| extent.1 != rows) {
            return Err(BatchError::Length { column, found: extents[column].1, wanted: rows });
        }
        let addresses: SmallVec<[u64; 16]> =
            extents.iter().map(|extent| extent.0).chain([results.as_mut_ptr() as u64]).collect();
        // SAFETY: the loops were made for these types, and each slice has so many rows.
        unsafe { self.loops.run(&addresses, 0..rows, meter) }
    }
}

/// The code that takes a formula over rows: one by one, and on vectors if it can.
#[derive(Clone)]
pub(super) struct Loops {
    by_rows: Linked,
    vectors: Option<Vectors>,
    /// The size of a value in each column, and then of a result.
    strides: Box<[usize]>,
}

impl Loops {
    pub fn lanes(&self) -> usize {
        self.vectors.as_ref().map_or(1, |vectors| vectors.lanes)
    }

    /// # Safety
    /// `addresses` must list the columns and then the results, each of its type and with these rows.
    pub unsafe fn run(
        &self,
        addresses: &[u64],
        rows: Range<usize>,
        meter: Option<&mut Meter>,
    ) -> Result<(), BatchError> {
        let metering = &self.by_rows.standalone.program().0.metering;
        let table = Table { loops: self, addresses, end: rows.end };
        let meter = match meter {
            Some(meter) => meter,
            None if metering.is_checked() => &mut Meter::new(u64::MAX),
            None => return table.fill(rows.start, None),
        };
        let admitted = metering.admit(meter.fuel, &meter.interrupt);
        admitted.map_err(|kind| BatchError::Trap { row: rows.start, trap: Trap::at_start(kind) })?;
        let offered = meter.fuel;
        let pool = metering.fuel(offered, rows.len().max(1) as u64);
        meter.fuel = pool;
        let outcome = table.fill(rows.start, metering.is_checked().then_some(&mut *meter));
        meter.fuel = offered - (pool - meter.fuel);
        outcome
    }
}

/// A batch's loops, with borrowed columns and results of their types and of one length.
struct Table<'a> {
    loops: &'a Loops,
    /// Of each column, and then of the results.
    addresses: &'a [u64],
    end: usize,
}

impl Table<'_> {
    fn fill(&self, mut row: usize, mut meter: Option<&mut Meter>) -> Result<(), BatchError> {
        let Some(vectors) = &self.loops.vectors else { return self.fill_by_rows(row..self.end, meter) };
        while row < self.end {
            let (end, cost) = match meter.as_deref_mut() {
                Some(meter) => self.affordable(row, meter)?,
                None => (self.end, 0),
            };
            // SAFETY: the table holds what the loop was made for, and `end` is within it.
            let reached = unsafe { vectors.run(self.addresses, row, end) };
            if let Some(meter) = &mut meter {
                meter.fuel -= (reached - row) as u64 * cost;
            }
            row = if reached == end { end } else { self.end.min(reached + vectors.step) };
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
        Ok((self.end.min(row + count as usize), cost))
    }

    /// The address of a row in each column, and then in the results.
    fn cells(&self, row: usize) -> impl DoubleEndedIterator<Item = u64> {
        self.addresses
            .iter()
            .zip(&self.loops.strides)
            .map(move |(address, stride)| address + (row * stride) as u64)
    }

    fn fill_by_rows(&self, rows: Range<usize>, meter: Option<&mut Meter>) -> Result<(), BatchError> {
        let first_result = self.cells(rows.start).next_back().expect("the results have an address");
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
        let columns = self.cells(rows.start).take(self.addresses.len() - 1);
        let mut slots: SmallVec<[u64; 16]> =
            columns.chain([results, &raw mut done as u64, rows.len() as u64]).collect();
        // SAFETY: these are the loop's parameters, and each column has as many rows as it is told.
        let outcome = unsafe { self.loops.by_rows.call_on_scalars::<()>(&mut slots, meter) };
        outcome.map_err(|trap| BatchError::Trap { row: rows.start + done as usize, trap })
    }
}
