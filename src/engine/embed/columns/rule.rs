//! Compiling a rule on columns, and running it over a block of rows at a time.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::column::{Column, Scratch};
use super::results::Results;
use crate::catalog::{Constant, Intrinsic, Regions, TrapKind, Type};
use crate::diag::{Code, Diagnostic, Diagnostics, Source};
use crate::engine::embed::batch::Loops;
use crate::engine::embed::draft::{Draft, Wanted};
use crate::engine::embed::linked::Linked;
use crate::engine::embed::values::RESULT_WORDS;
use crate::engine::{BatchError, Engine};
use crate::front::wist::data::{Payload, Storage};
use crate::front::wist::{HostInput, ValueType};
use crate::runtime::Trap;
use crate::runtime::access::read_wide;

/// A column that cannot be read where it lies is gathered in blocks of so many rows, which fit the nearest cache.
const BLOCK_ROWS: usize = 1024;

/// A program that yields a value for each row of some columns. Clones share its code.
#[derive(Clone)]
pub struct ColumnRule {
    inputs: Arc<[HostInput]>,
    params: Arc<[Param]>,
    result: Type,
    code: RowCode,
}

crate::base::opaque_debug!(ColumnRule);

/// What the code takes of a column.
#[derive(Clone, Copy)]
struct Param {
    column: usize,
    /// Whether it is the bool that says if a row has a value, and not that value.
    is_presence: bool,
    ty: Type,
}

#[derive(Clone)]
enum RowCode {
    Loops(Loops),
    /// A call for each row, so that each has fuel and room for strings of its own.
    Single(Linked),
}

/// A row that trapped.
#[derive(Debug)]
#[non_exhaustive]
pub struct Failure {
    /// Its index.
    pub row: usize,
    /// What happened.
    pub trap: Trap,
}

impl Engine {
    /// Compiles Wist to a loop over a column for each input. One that has nulls needs [`ValueType::optional`].
    pub fn column_rule(
        &self,
        text: impl Into<Source>,
        inputs: &[HostInput],
    ) -> Result<ColumnRule, Diagnostics> {
        let (bindings, params) = bindings_for(inputs)?;
        let mut draft = self.prepare(text.into(), &bindings, Wanted::Anything)?;
        let result = draft.summary.result.as_ref().map(ValueType::air);
        let Some(result) = result.filter(|&ty| Results::new(ty, 0).is_some()) else {
            let message = "a rule on columns must yield a bool, a number, a date or a string";
            return Err(Diagnostic::new(Code::TypeMismatch, message).into());
        };
        // Only the bindings that are used become parameters.
        let mut used = vec![None; params.len()];
        for binding in draft.input_uses() {
            used[binding] = Some(params[binding]);
        }
        let types = Vec::from_iter(used.iter().map(|param| param.map(|param| param.ty)));
        let code = if result == Type::Str || needs_own_budget(&draft) {
            draft.bind_words(types);
            RowCode::Single(self.link(draft)?)
        } else {
            RowCode::Loops(self.loops(draft, &types)?)
        };
        Ok(ColumnRule { inputs: inputs.into(), params: used.into_iter().flatten().collect(), result, code })
    }
}

/// The bindings of the program, and what each takes.
///
/// The binding of a column that may have nulls says whether the row has a value. That value is in a further binding,
/// after those of all the columns.
fn bindings_for(inputs: &[HostInput]) -> Result<(Vec<HostInput>, Vec<Param>), Diagnostic> {
    let (mut own, mut further) = (Vec::new(), Vec::new());
    for (column, HostInput { name, ty, mutable, .. }) in inputs.iter().enumerate() {
        let (content, may_be_null) = content_of(ty);
        let (&ValueType::Plain(ty), false) = (content, mutable) else {
            let message =
                format!("the column `{name}` must be read-only, and hold bools, numbers, dates or strings");
            return Err(Diagnostic::new(Code::Unsupported, message));
        };
        let values = Param { column, is_presence: false, ty };
        if may_be_null {
            let payload = Payload::new(Storage::Binding((inputs.len() + further.len()) as u32), ty.into());
            let presence = Param { column, is_presence: true, ty: Type::Bool };
            own.push((HostInput::new(name, ValueType::Optional(payload)), presence));
            // No text can name it, since a backtick would end the name.
            further.push((HostInput::new(format!("`{column}"), ty), values));
        } else {
            own.push((HostInput::new(name, ty), values));
        }
    }
    Ok(own.into_iter().chain(further).unzip())
}

/// The type of a column's values, and whether it may have nulls.
fn content_of(ty: &ValueType) -> (&ValueType, bool) {
    if let ValueType::Optional(payload) = ty { (payload.ty(), true) } else { (ty, false) }
}

/// Whether one row could use up what others need: it makes strings, or checks its budget again after its start.
fn needs_own_budget(draft: &Draft) -> bool {
    let code = draft.module.bodies.iter().flat_map(|body| &body.code);
    let spends =
        |it: &Intrinsic| it.info().effects.writes == Regions::BUDGET && *it != Intrinsic::INTERRUPT_CHECK;
    let mut spending = code.filter_map(|inst| inst.intrinsic()).filter(spends);
    !matches!((spending.next(), spending.next()), (None | Some(Intrinsic::FUEL_SPEND), None))
}

impl ColumnRule {
    /// What it takes.
    pub fn inputs(&self) -> &[HostInput] {
        &self.inputs
    }

    /// The type of its results.
    pub fn result_type(&self) -> Type {
        self.result
    }

    /// Whether it computes several rows at once. If not, it goes row by row.
    pub fn is_vectorized(&self) -> bool {
        matches!(&self.code, RowCode::Loops(loops) if loops.lanes() > 1)
    }

    /// Runs it on a column for each input, and stops at the first row that traps.
    pub fn run(&self, columns: &[Column]) -> Result<Results, BatchError> {
        self.fill(self.rows_of(columns)?, |index| columns.get(index), Vec::new(), None)
    }

    /// The same, but it goes on past a row that traps, whose result is then zero, false or empty. Only an interrupt
    /// stops it.
    pub fn run_collecting(&self, columns: &[Column]) -> Result<(Results, Vec<Failure>), BatchError> {
        let mut failures = Vec::new();
        let results =
            self.fill(self.rows_of(columns)?, |index| columns.get(index), Vec::new(), Some(&mut failures))?;
        Ok((results, failures))
    }

    /// The length of the columns, if they fit the inputs.
    fn rows_of(&self, columns: &[Column]) -> Result<usize, BatchError> {
        let rows = columns.first().map_or(0, |first| first.rows);
        if columns.len() > self.inputs.len() {
            let name = format!("#{}", self.inputs.len());
            return Err(BatchError::Column { name, cause: "has no input".to_owned() });
        }
        for index in 0..self.inputs.len() {
            self.check(index, columns.get(index), rows)?;
        }
        Ok(rows)
    }

    /// The indices of the columns that the code reads. One may come twice.
    #[cfg(feature = "arrow")]
    pub(super) fn used_columns(&self) -> impl Iterator<Item = usize> {
        self.params.iter().map(|param| param.column)
    }

    /// Gives back the column for the input with this index, if it fits that and has so many rows.
    pub(super) fn check<'a>(
        &self,
        index: usize,
        column: Option<&'a Column<'a>>,
        rows: usize,
    ) -> Result<&'a Column<'a>, BatchError> {
        let HostInput { name, ty, .. } = &self.inputs[index];
        let (content, may_be_null) = content_of(ty);
        let cause = match column {
            None => "is not given".to_owned(),
            Some(column) if column.ty != content.air() => {
                format!("holds {}, but its input is {content}", column.ty)
            }
            Some(column) if column.may_have_nulls() && !may_be_null => {
                "may have nulls, but its input is not optional".to_owned()
            }
            Some(column) if column.rows != rows => {
                format!("has {} rows, but the first has {rows}", column.rows)
            }
            Some(column) => return Ok(column),
        };
        Err(BatchError::Column { name: name.clone(), cause })
    }

    /// Runs it on the columns that `column` gives for the inputs' indices. A trap stops it, unless there are
    /// `failures` to add to. `unfit` has the rows that fail without being run, each once and in order.
    pub(super) fn fill<'a>(
        &self,
        rows: usize,
        column: impl Fn(usize) -> Option<&'a Column<'a>>,
        unfit: Vec<Failure>,
        mut failures: Option<&mut Vec<Failure>>,
    ) -> Result<Results, BatchError> {
        let checked = self.params.iter().map(|param| self.check(param.column, column(param.column), rows));
        let columns: SmallVec<[&Column; 16]> = checked.collect::<Result<_, _>>()?;
        let mut results = Results::new(self.result, rows).expect("the rule was compiled for this type");
        let mut scratches = Vec::from_iter(self.params.iter().map(|_| Scratch::default()));
        let mut unfit = unfit.into_iter().peekable();
        for start in (0..rows).step_by(BLOCK_ROWS) {
            let block = start..rows.min(start + BLOCK_ROWS);
            let mut addresses = SmallVec::<[u64; 16]>::new();
            for ((param, column), scratch) in self.params.iter().zip(&columns).zip(&mut scratches) {
                addresses.push(if param.is_presence {
                    column.presence.address(block.clone(), scratch)
                } else {
                    column.values.address(column.ty, block.clone(), scratch)
                });
            }
            let mut next = start;
            while next < block.end {
                let end = unfit.peek().map_or(block.end, |it| it.row.min(block.end));
                let outcome = match unfit.next_if(|it| it.row == next) {
                    Some(Failure { row, trap }) => Err(BatchError::Trap { row, trap }),
                    // SAFETY: each address is that of the block's rows in a column of the parameter's type.
                    None => unsafe { self.fill_block(&addresses, start, next..end, &mut results) },
                };
                match (outcome, &mut failures) {
                    (Ok(()), _) => next = end,
                    (Err(BatchError::Trap { row, trap }), Some(failures))
                        if trap.kind() != TrapKind::Interrupted =>
                    {
                        failures.push(Failure { row, trap });
                        next = row + 1;
                    }
                    (Err(error), _) => return Err(error),
                }
            }
        }
        Ok(results)
    }

    /// # Safety
    /// `addresses` must be those of row `start` for each parameter, with valid values up to the end of `rows`.
    unsafe fn fill_block(
        &self,
        addresses: &[u64],
        start: usize,
        rows: Range<usize>,
        results: &mut Results,
    ) -> Result<(), BatchError> {
        let linked = match &self.code {
            RowCode::Single(linked) => linked,
            RowCode::Loops(loops) => {
                let outcome = results.write_cells(start, rows.clone(), |output| {
                    let addresses: SmallVec<[u64; 16]> = addresses.iter().copied().chain([output]).collect();
                    // SAFETY: the caller's promise, and `output` has room for the block.
                    unsafe { loops.run(&addresses, rows.start - start..rows.end - start, None) }
                });
                return outcome.map_err(|error| match error {
                    BatchError::Trap { row, trap } => BatchError::Trap { row: start + row, trap },
                    other => other,
                });
            }
        };
        for row in rows {
            let words = self.params.iter().zip(addresses).flat_map(|(&Param { ty, .. }, &address)| {
                let cell = address as usize + (row - start) * ty.bytes() as usize;
                // SAFETY: the caller's promise.
                Constant::wide(ty, unsafe { read_wide(cell as *const u8, ty.bytes()) }).words()
            });
            let mut slots: SmallVec<[u64; 16]> = words.chain([0; RESULT_WORDS]).collect();
            // SAFETY: these are the words of its parameters.
            let value = unsafe { linked.call_for_value(&mut slots, Some(&self.result.into()), None) };
            if let Some(value) = value.map_err(|trap| BatchError::Trap { row, trap })? {
                results.set(row, value);
            }
        }
        Ok(())
    }
}
