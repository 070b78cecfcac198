//! Arrow's arrays as columns. Numbers of 32 and 64 bits, dates and the text of strings are read where they lie.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{self, ArrowPrimitiveType};
use arrow_array::{Array, ArrayRef, BooleanArray, PrimitiveArray, RecordBatch, StringArray};
use arrow_schema::{DataType, Schema};

use super::column::{Cells, Presence};
use super::{Column, ColumnRule, Failure, Results};
use crate::catalog::{TrapKind, Type};
use crate::engine::BatchError;
use crate::front::wist::{HostInput, ValueType};
use crate::runtime::Trap;

/// An input for each field that a rule can read; one that is nullable may be missing.
///
/// Those are bools, integers, floats of 32 and 64 bits and strings, and with their features `Date32` and `Decimal128`.
pub fn inputs(schema: &Schema) -> Vec<HostInput> {
    let input = |field: &arrow_schema::FieldRef| {
        let ty = type_of(field.data_type())?;
        let ty = if field.is_nullable() { ValueType::optional(ty) } else { ty.into() };
        Some(HostInput::new(field.name(), ty))
    };
    schema.fields().iter().filter_map(input).collect()
}

fn type_of(ty: &DataType) -> Option<Type> {
    Some(match ty {
        DataType::Boolean => Type::Bool,
        DataType::Int8 | DataType::Int16 | DataType::Int32 | DataType::UInt8 | DataType::UInt16 => Type::I32,
        DataType::Int64 | DataType::UInt32 | DataType::UInt64 => Type::I64,
        DataType::Float32 => Type::F32,
        DataType::Float64 => Type::F64,
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => Type::Str,
        DataType::Date32 if cfg!(feature = "dates") => Type::Date,
        DataType::Decimal128(..) if cfg!(feature = "decimal") => Type::Dec,
        _ => return None,
    })
}

fn values<T: ArrowPrimitiveType>(array: &dyn Array) -> &[T::Native] {
    array.as_primitive::<T>().values()
}

/// As [`values`], and adds to `unfit` each row that is not null and does not fit.
fn checked<'a, T: ArrowPrimitiveType>(
    array: &'a dyn Array,
    unfit: &mut Vec<usize>,
    fits: impl Fn(T::Native) -> bool,
) -> &'a [T::Native] {
    let all = values::<T>(array);
    unfit.extend((0..all.len()).filter(|&row| !fits(all[row]) && array.is_valid(row)));
    all
}

/// The failure of a row whose value no `ty` holds.
fn out_of_range(ty: Type, row: usize) -> Failure {
    let kind = match ty {
        Type::Date => TrapKind::DateOutOfRange,
        Type::Dec => TrapKind::DecimalOverflow,
        _ => TrapKind::IntegerOverflow,
    };
    Failure { row, trap: Trap::at_start(kind) }
}

fn widened<T: ArrowPrimitiveType<Native: Into<i64>>, const BYTES: usize>(array: &dyn Array) -> Cells<'_> {
    let all = values::<T>(array);
    Cells::gathered(|row, scratch| {
        let bytes = all[row].into().to_le_bytes();
        scratch.push::<BYTES>(std::array::from_fn(|index| bytes[index]))
    })
}

fn texts<'a>(text: impl Fn(usize) -> &'a str + Send + Sync + 'a) -> Cells<'a> {
    Cells::gathered(move |row, scratch| scratch.push_text(text(row)))
}

/// The array as a column, and the rows that must not be run since no rule holds their values. The error says what is
/// wrong with the array.
fn column(array: &dyn Array) -> Result<(Column<'_>, Vec<usize>), String> {
    let mut unfit = Vec::new();
    let unreadable = || format!("holds {}, which a rule cannot read", array.data_type());
    let ty = type_of(array.data_type()).ok_or_else(unreadable)?;
    let values = match *array.data_type() {
        DataType::Boolean => {
            let bits = array.as_boolean().values();
            Cells::gathered(|row, scratch| scratch.push([bits.value(row).into()]))
        }
        DataType::Int8 => widened::<types::Int8Type, 4>(array),
        DataType::Int16 => widened::<types::Int16Type, 4>(array),
        DataType::UInt8 => widened::<types::UInt8Type, 4>(array),
        DataType::UInt16 => widened::<types::UInt16Type, 4>(array),
        DataType::UInt32 => widened::<types::UInt32Type, 8>(array),
        DataType::Int32 => Cells::in_place(values::<types::Int32Type>(array)),
        DataType::Int64 => Cells::in_place(values::<types::Int64Type>(array)),
        DataType::UInt64 => {
            Cells::in_place(checked::<types::UInt64Type>(array, &mut unfit, |it| i64::try_from(it).is_ok()))
        }
        DataType::Float32 => Cells::in_place(values::<types::Float32Type>(array)),
        DataType::Float64 => Cells::in_place(values::<types::Float64Type>(array)),
        DataType::Utf8 => {
            let all = array.as_string::<i32>();
            texts(|row| all.value(row))
        }
        DataType::LargeUtf8 => {
            let all = array.as_string::<i64>();
            texts(|row| all.value(row))
        }
        DataType::Utf8View => {
            let all = array.as_string_view();
            texts(|row| all.value(row))
        }
        #[cfg(feature = "dates")]
        DataType::Date32 => {
            let is_date = |days: i32| crate::catalog::date::of_days(days.into()).is_ok();
            Cells::in_place(checked::<types::Date32Type>(array, &mut unfit, is_date))
        }
        #[cfg(feature = "decimal")]
        DataType::Decimal128(_, scale) => {
            let bits = move |digits| crate::catalog::decimal::of_scaled(digits, scale.into());
            let all = checked::<types::Decimal128Type>(array, &mut unfit, |digits| bits(digits).is_some());
            Cells::gathered(move |row, scratch| scratch.push(bits(all[row]).unwrap_or(0).to_le_bytes()))
        }
        _ => return Err(unreadable()),
    };
    let presence = match array.nulls() {
        Some(nulls) if nulls.null_count() > 0 => Presence::gathered(|row| nulls.is_valid(row)),
        _ => Presence::All,
    };
    Ok((Column { ty, rows: array.len(), values, presence }, unfit))
}

impl ColumnRule {
    /// As [`ColumnRule::run`], on the columns that have the names of the inputs which it uses.
    pub fn run_arrow(&self, batch: &RecordBatch) -> Result<ArrayRef, BatchError> {
        into_array(self.fill_from(batch, None)?, &[])
    }

    /// As [`ColumnRule::run_collecting`]. The result of a row that fails is null. A row also fails if a column that
    /// the rule uses has a value there which no rule holds, such as a `UInt64` past `i64::MAX`.
    pub fn run_arrow_collecting(&self, batch: &RecordBatch) -> Result<(ArrayRef, Vec<Failure>), BatchError> {
        let mut failures = Vec::new();
        let results = self.fill_from(batch, Some(&mut failures))?;
        Ok((into_array(results, &failures)?, failures))
    }

    fn fill_from(
        &self,
        batch: &RecordBatch,
        failures: Option<&mut Vec<Failure>>,
    ) -> Result<Results, BatchError> {
        let mut columns = Vec::from_iter(self.inputs().iter().map(|_| None));
        let mut unfit = Vec::new();
        for index in self.used_columns() {
            let name = &self.inputs()[index].name;
            if let (None, Some(array)) = (&columns[index], batch.column_by_name(name)) {
                let error = |cause| BatchError::Column { name: name.clone(), cause };
                let (column, rows) = column(array).map_err(error)?;
                if let (Some(row), None) = (rows.first(), &failures) {
                    return Err(error(format!("has a value in row {row} that a rule cannot hold")));
                }
                unfit.extend(rows.into_iter().map(|row| out_of_range(column.ty, row)));
                columns[index] = Some(column);
            }
            self.check(index, columns[index].as_ref(), batch.num_rows())?;
        }
        unfit.sort_by_key(|failure| failure.row);
        unfit.dedup_by_key(|failure| failure.row);
        self.fill(batch.num_rows(), |index| columns[index].as_ref(), unfit, failures)
    }
}

fn into_array(results: Results, failures: &[Failure]) -> Result<ArrayRef, BatchError> {
    fn primitive<T: ArrowPrimitiveType>(all: Vec<T::Native>, failures: &[Failure]) -> PrimitiveArray<T> {
        let nulls = presence(all.len(), failures).map(Into::into);
        PrimitiveArray::new(all.into(), nulls)
    }
    fn presence(rows: usize, failures: &[Failure]) -> Option<Vec<bool>> {
        if failures.is_empty() {
            return None;
        }
        let mut present = vec![true; rows];
        for failure in failures {
            present[failure.row] = false;
        }
        Some(present)
    }
    Ok(match results {
        Results::Bool(all) => {
            let nulls = presence(all.len(), failures).map(Into::into);
            Arc::new(BooleanArray::new(all.into(), nulls))
        }
        Results::I32(all) => Arc::new(primitive::<types::Int32Type>(all, failures)),
        Results::I64(all) => Arc::new(primitive::<types::Int64Type>(all, failures)),
        Results::F32(all) => Arc::new(primitive::<types::Float32Type>(all, failures)),
        Results::F64(all) => Arc::new(primitive::<types::Float64Type>(all, failures)),
        #[cfg(feature = "dates")]
        Results::Date(all) => {
            let days = all.into_iter().map(|date| crate::catalog::date::days(date) as i32);
            Arc::new(primitive::<types::Date32Type>(days.collect(), failures))
        }
        #[cfg(feature = "decimal")]
        Results::Decimal(all) => {
            let (digits, ty) = with_one_scale(&all)?;
            Arc::new(primitive::<types::Decimal128Type>(digits, failures).with_data_type(ty))
        }
        Results::Str(all) => {
            if i32::try_from(all.iter().map(String::len).sum::<usize>()).is_err() {
                return Err(unfit_results("has more than the 2 GiB of text that one array holds"));
            }
            let present = presence(all.len(), failures);
            let is_present = |row: usize| present.as_ref().is_none_or(|present| present[row]);
            Arc::new(StringArray::from_iter(
                all.iter().enumerate().map(|(row, text)| is_present(row).then_some(text)),
            ))
        }
    })
}

fn unfit_results(cause: &str) -> BatchError {
    BatchError::Column { name: "result".to_owned(), cause: cause.to_owned() }
}

/// An array has one scale, so each value is padded to the largest. Gives their digits, and the type of the array.
#[cfg(feature = "decimal")]
fn with_one_scale(all: &[rust_decimal::Decimal]) -> Result<(Vec<i128>, DataType), BatchError> {
    const PRECISION: u8 = arrow_schema::DECIMAL128_MAX_PRECISION;
    let places = all.iter().map(rust_decimal::Decimal::scale).max().unwrap_or(0);
    let padded = |value: &rust_decimal::Decimal| {
        let digits = value.mantissa().checked_mul(10i128.pow(places - value.scale()));
        digits.filter(|digits| digits.unsigned_abs() < 10u128.pow(PRECISION.into()))
    };
    let digits = all.iter().map(padded).collect::<Option<_>>();
    let digits = digits.ok_or_else(|| unfit_results("needs more than 38 digits; round it in the rule"))?;
    Ok((digits, DataType::Decimal128(PRECISION, places as i8)))
}
