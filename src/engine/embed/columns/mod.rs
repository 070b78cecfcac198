//! Rules on columns whose names and types are known only at run time.
//!
//! ```
//! use airloom::engine::columns::{Column, Results};
//!
//! let (price, coupon) = ([80.0, 20.0], [Some(5.0), None]);
//! let columns = [Column::from(&price[..]), Column::from(&coupon[..])];
//! let inputs = [columns[0].input("price"), columns[1].input("coupon")];
//! let net = airloom::Engine::default().column_rule("price - coupon ?? 0", &inputs)?;
//! assert_eq!(net.run(&columns)?, Results::F64(vec![75.0, 20.0]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[cfg(feature = "arrow")]
pub mod arrow;
mod column;
mod results;

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use self::column::{Cells, Scratch};
pub use self::column::{Column, ColumnValue};
pub use self::results::Results;
use super::batch::Loops;
use super::values::RESULT_WORDS;
use super::{BatchError, Draft, Linked, Wanted, entry};
use crate::catalog::{Constant, Intrinsic, Regions, TrapKind, Type};
use crate::diag::{Code, Diagnostic, Diagnostics, Source};
use crate::engine::Engine;
use crate::front::wist::data::{Payload, Storage};
use crate::front::wist::{HostInput, ValueType};
use crate::runtime::Trap;
use crate::runtime::access::read_wide;

/// So many rows of each column that cannot be read where it lies are gathered at a time, and stay in the nearest cache.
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
    /// A call for each row, which so has fuel and room for strings of its own.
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
        let result =
            draft.summary.result.as_ref().map(ValueType::air).filter(|&ty| Results::new(ty, 0).is_some());
        let result = result.ok_or_else(|| {
            Diagnostic::new(
                Code::TypeMismatch,
                "a rule on columns must yield a bool, a number, a date or a string",
            )
        })?;
        let mut types = vec![None; params.len()];
        for (binding, _) in
            draft.module.bodies.iter().flat_map(|body| &body.code).filter_map(entry::binding_use)
        {
            types[binding] = Some(params[binding].ty);
        }
        let params = params.into_iter().zip(&types).filter_map(|(param, ty)| ty.and(Some(param))).collect();
        let code = if result == Type::Str || needs_own_budget(&draft) {
            entry::bind_words(&mut draft.module, draft.entry, types.into_iter());
            RowCode::Single(self.link(draft.module, draft.entry, &draft.source)?)
        } else {
            RowCode::Loops(self.loops(draft, &types)?)
        };
        Ok(ColumnRule { inputs: inputs.into(), params, result, code })
    }
}

/// The bindings of the program, and what each takes. A column that may have nulls has a second one after all others.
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
            own.push((
                HostInput::new(name, ValueType::Optional(payload)),
                Param { column, is_presence: true, ty: Type::Bool },
            ));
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
    let intrinsics =
        draft.module.bodies.iter().flat_map(|body| &body.code).filter_map(|inst| inst.intrinsic());
    let spending = intrinsics
        .filter(|it| it.info().effects.writes == Regions::BUDGET && *it != Intrinsic::INTERRUPT_CHECK);
    spending.enumerate().any(|(earlier, intrinsic)| earlier > 0 || intrinsic != Intrinsic::FUEL_SPEND)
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
        self.fill(self.rows_of(columns)?, |index| &columns[index], Vec::new(), None)
    }

    /// The same, but it goes on past a row that traps, whose result is then zero, false or empty. Only an interrupt stops it.
    pub fn run_collecting(&self, columns: &[Column]) -> Result<(Results, Vec<Failure>), BatchError> {
        let mut failures = Vec::new();
        let results =
            self.fill(self.rows_of(columns)?, |index| &columns[index], Vec::new(), Some(&mut failures))?;
        Ok((results, failures))
    }

    /// The length of the columns, if they fit the inputs.
    fn rows_of(&self, columns: &[Column]) -> Result<usize, BatchError> {
        let rows = columns.first().map_or(0, |first| first.rows);
        if columns.len() > self.inputs.len() {
            let name = format!("#{}", self.inputs.len());
            return Err(BatchError::Column { name, cause: "has no input".to_owned() });
        }
        (0..self.inputs.len()).try_for_each(|index| self.check(index, columns.get(index), rows))?;
        Ok(rows)
    }

    fn check(&self, index: usize, column: Option<&Column>, rows: usize) -> Result<(), BatchError> {
        let HostInput { name, ty, .. } = &self.inputs[index];
        let (content, may_be_null) = content_of(ty);
        let cause = match column {
            None => "is not given".to_owned(),
            Some(column) if column.ty != content.air() => {
                format!("holds {}, but its input is {content}", column.ty)
            }
            Some(column) if column.presence.is_some() && !may_be_null => {
                "may have nulls, but its input is not optional".to_owned()
            }
            Some(column) if column.rows != rows => {
                format!("has {} rows, but the first has {rows}", column.rows)
            }
            Some(_) => return Ok(()),
        };
        Err(BatchError::Column { name: name.clone(), cause })
    }

    /// Requires that each column which the code takes has passed [`ColumnRule::check`].
    /// `unfit` has the rows that fail without being run, each once and in order.
    fn fill<'a>(
        &self,
        rows: usize,
        column: impl Fn(usize) -> &'a Column<'a>,
        unfit: Vec<Failure>,
        mut failures: Option<&mut Vec<Failure>>,
    ) -> Result<Results, BatchError> {
        let mut results = Results::new(self.result, rows).expect("the rule was compiled for this type");
        let mut scratches = Vec::from_iter(self.params.iter().map(|_| Scratch::default()));
        let mut unfit = unfit.into_iter().peekable();
        for start in (0..rows).step_by(BLOCK_ROWS) {
            let block = start..rows.min(start + BLOCK_ROWS);
            let address = |(param, scratch): (&Param, _)| {
                let Column { values, presence, .. } = column(param.column);
                let cells =
                    if param.is_presence { presence.as_ref().unwrap_or(&Cells::AllTrue) } else { values };
                cells.address(param.ty, block.clone(), scratch)
            };
            let addresses: SmallVec<[u64; 16]> =
                self.params.iter().zip(&mut scratches).map(address).collect();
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
