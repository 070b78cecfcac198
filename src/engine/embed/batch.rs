//! Programs that are applied to whole columns, by a loop in the generated code.

use std::marker::PhantomData;
use std::ops::Range;

use smallvec::SmallVec;

use super::draft::{Draft, Wanted};
use super::entry::Place;
use super::formula::inputs_of;
use super::linked::Linked;
use super::values::{Row, Scalar};
use crate::catalog::Type;
use crate::diag::{Diagnostics, Source};
use crate::engine::Engine;
use crate::runtime::{Meter, Trap};

/// A vector loop checks no interrupt, so under a meter it is given at most this many rows at a time.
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
    pub(super) fn loops(&self, mut draft: Draft, inputs: &[Option<Type>]) -> Result<Loops, Diagnostics> {
        let (mut params, mut places) = (Vec::new(), Vec::new());
        for &ty in inputs {
            places.push(Place::Param(params.len() as u32));
            params.extend(ty);
        }
        draft.bind(&params, |input| places[input]);
        let result = draft.module.decls.signature_of(draft.entry).results[0];
        let strides = params.iter().chain([&result]).map(|ty| ty.bytes() as usize).collect();
        let vectors = self.vectors(&draft.module, draft.entry)?;
        draft.add_loop();
        Ok(Loops { by_rows: self.link(draft)?, vectors, strides })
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
        let mut addresses = SmallVec::<[u64; 16]>::new();
        for (column, &(address, found)) in extents.as_ref().iter().enumerate() {
            if found != rows {
                return Err(BatchError::Length { column, found, wanted: rows });
            }
            addresses.push(address);
        }
        addresses.push(results.as_mut_ptr() as u64);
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
        let metering = self.by_rows.metering();
        let table = Table { loops: self, addresses, end: rows.end };
        let meter = match meter {
            Some(meter) => meter,
            None if metering.is_checked() => &mut Meter::new(u64::MAX),
            None => return table.fill(rows.start, None),
        };
        let admitted = metering.admit(meter.fuel, &meter.interrupt);
        admitted.map_err(|kind| BatchError::Trap { row: rows.start, trap: Trap::at_start(kind) })?;
        // The rows draw on one pool, and the meter is then charged what they have taken from it.
        let offered = meter.fuel;
        let pool = metering.fuel(offered, rows.len().max(1) as u64);
        meter.fuel = pool;
        let outcome = table.fill(rows.start, metering.is_checked().then_some(&mut *meter));
        meter.fuel = offered - (pool - meter.fuel);
        outcome
    }
}

/// A loop that takes a vector of rows at a time.
#[derive(Clone)]
pub(super) struct Vectors {
    pub linked: Linked,
    /// The rows in one vector.
    pub lanes: usize,
    /// The rows in one step of the loop.
    pub step: usize,
}

impl Vectors {
    /// Does whole steps of these rows, up to one that needs the scalar loop. Gives the first row that is not done.
    ///
    /// # Safety
    /// `addresses` must list the formula's columns and then its results, each with at least `end` rows.
    pub unsafe fn run(&self, addresses: &[u64], start: usize, end: usize) -> usize {
        let arguments = (addresses.as_ptr() as i64, start as i64, end as i64);
        // SAFETY: these are the loop's parameters, and the caller's promise covers what it reaches.
        let reached = unsafe { self.linked.call_typed::<_, i64>(arguments, None) };
        // Its one trap is that of an exhausted stack, before it starts.
        reached.map_or(start, |row| row as usize)
    }
}

/// One run of a batch's loops. Only [`Loops::run`] makes one, so the promise of its caller holds of the addresses.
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
            // The vector loop stopped at a step that it cannot do, or that is not whole. The scalar loop does that one.
            row = if reached == end { end } else { self.end.min(reached + vectors.step) };
            if reached < row {
                self.fill_by_rows(reached..row, meter.as_deref_mut())?;
            }
        }
        Ok(())
    }

    /// Gives the end of the rows from `row` on that the meter can pay for, and the fuel that each takes.
    ///
    /// In a formula that has a vector loop, all rows take the same. So this runs one on trial, and refunds it.
    fn affordable(&self, row: usize, meter: &mut Meter) -> Result<(usize, u64), BatchError> {
        let (fuel, mut discarded) = (meter.fuel, 0u64);
        self.call_by_rows(row..row + 1, &raw mut discarded as u64, Some(meter))?;
        let cost = fuel - meter.fuel;
        meter.fuel = fuel;
        let count = fuel.checked_div(cost).unwrap_or(u64::MAX).min(UNWATCHED_ROWS as u64);
        Ok((self.end.min(row + count as usize), cost))
    }

    /// The address of a row in each column, and then in the results.
    fn cells(&self, row: usize) -> impl DoubleEndedIterator<Item = u64> {
        let columns = self.addresses.iter().zip(&self.loops.strides);
        columns.map(move |(address, stride)| address + (row * stride) as u64)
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
