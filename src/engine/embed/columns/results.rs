//! What a rule on columns gives.

use std::ops::Range;

use crate::catalog::Type;
#[cfg(feature = "dates")]
use crate::catalog::date;
use crate::engine::BatchError;
use crate::runtime::Value;

/// A value for each row.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Results {
    /// Of type `bool`.
    Bool(Vec<bool>),
    /// Of type `i32`.
    I32(Vec<i32>),
    /// Of type `i64`.
    I64(Vec<i64>),
    /// Of type `f32`.
    F32(Vec<f32>),
    /// Of type `f64`.
    F64(Vec<f64>),
    /// Of type `dec`.
    #[cfg(feature = "decimal")]
    Decimal(Vec<rust_decimal::Decimal>),
    /// Of type `date`. A row that failed has 1970-01-01.
    #[cfg(feature = "dates")]
    Date(Vec<jiff::civil::Date>),
    /// Of type `str`.
    Str(Vec<String>),
}

impl Results {
    /// So many zeros, if there are results of this type.
    pub(super) fn new(ty: Type, rows: usize) -> Option<Results> {
        Some(match ty {
            Type::Bool => Results::Bool(vec![false; rows]),
            Type::I32 => Results::I32(vec![0; rows]),
            Type::I64 => Results::I64(vec![0; rows]),
            Type::F32 => Results::F32(vec![0.0; rows]),
            Type::F64 => Results::F64(vec![0.0; rows]),
            #[cfg(feature = "decimal")]
            Type::Dec => Results::Decimal(vec![rust_decimal::Decimal::ZERO; rows]),
            #[cfg(feature = "dates")]
            Type::Date => Results::Date(vec![date::of_program(0); rows]),
            Type::Str => Results::Str(vec![String::new(); rows]),
            _ => return None,
        })
    }

    pub(super) fn set(&mut self, row: usize, value: Value) {
        match (self, value) {
            (Results::Bool(all), Value::Bool(value)) => all[row] = value,
            (Results::I32(all), Value::I32(value)) => all[row] = value,
            (Results::I64(all), Value::I64(value)) => all[row] = value,
            (Results::F32(all), Value::F32(value)) => all[row] = value,
            (Results::F64(all), Value::F64(value)) => all[row] = value,
            #[cfg(feature = "decimal")]
            (Results::Decimal(all), Value::Decimal(value)) => all[row] = value,
            #[cfg(feature = "dates")]
            (Results::Date(all), Value::Date(value)) => all[row] = value,
            (Results::Str(all), Value::Str(text)) => all[row].push_str(&text),
            (_, value) => unreachable!("the rule gives no {}", value.ty()),
        }
    }

    /// Has a loop write `rows`. `write` is given the address of row `start`, in cells that have the bytes of the AIR type.
    pub(super) fn write_cells(
        &mut self,
        start: usize,
        rows: Range<usize>,
        write: impl FnOnce(u64) -> Result<(), BatchError>,
    ) -> Result<(), BatchError> {
        let block = start..rows.end;
        let address = match self {
            Results::Bool(all) => all[block].as_mut_ptr() as u64,
            Results::I32(all) => all[block].as_mut_ptr() as u64,
            Results::I64(all) => all[block].as_mut_ptr() as u64,
            Results::F32(all) => all[block].as_mut_ptr() as u64,
            Results::F64(all) => all[block].as_mut_ptr() as u64,
            #[cfg(feature = "decimal")]
            Results::Decimal(all) => all[block].as_mut_ptr() as u64,
            #[cfg(feature = "dates")]
            Results::Date(all) => {
                let mut days = vec![0i32; block.len()];
                let outcome = write(days.as_mut_ptr() as u64);
                let end =
                    if let Err(BatchError::Trap { row, .. }) = outcome { start + row } else { rows.end };
                for row in rows.start..end {
                    all[row] = date::of_program(days[row - start]);
                }
                return outcome;
            }
            Results::Str(_) => unreachable!("strings are copied out after each row"),
        };
        write(address)
    }
}
