//! A borrowed column, and how a block of its rows comes to lie as generated code reads it.

use std::ops::Range;

use crate::catalog::Type;
use crate::catalog::rows::Str;
use crate::front::wist::{HostInput, ValueType};

/// The values of one input for some rows. Make one from a slice of [`ColumnValue`]s, or of `Option`s of them.
pub struct Column<'a> {
    pub(super) ty: Type,
    pub(super) rows: usize,
    pub(super) values: Cells<'a>,
    pub(super) presence: Presence<'a>,
}

crate::base::opaque_debug!(Column<'a>);

impl<'a> Column<'a> {
    /// The same values, of which those are null too where `present` is false. Numbers stay where they lie.
    ///
    /// # Panics
    /// If the lengths differ.
    pub fn with_presence(self, present: &'a [bool]) -> Column<'a> {
        assert_eq!(present.len(), self.rows, "there must be a bool for each row");
        let presence = match self.presence {
            Presence::All => Presence::InPlace(present),
            earlier => Presence::Gathered(Box::new(move |rows, scratch| {
                earlier.gather(rows.clone(), scratch);
                for (cell, &is_present) in scratch.bytes.iter_mut().zip(&present[rows]) {
                    *cell &= u8::from(is_present);
                }
            })),
        };
        Column { presence, ..self }
    }

    /// An input that takes this column, and others like it.
    pub fn input(&self, name: &str) -> HostInput {
        HostInput::new(
            name,
            if self.may_have_nulls() { ValueType::optional(self.ty) } else { self.ty.into() },
        )
    }

    pub(super) fn may_have_nulls(&self) -> bool {
        !matches!(self.presence, Presence::All)
    }
}

/// Adds the cells of some rows to an empty scratch.
type Gather<'a> = dyn Fn(Range<usize>, &mut Scratch) + Send + Sync + 'a;

pub(super) enum Cells<'a> {
    /// From this address on, each with the bytes of its AIR type.
    InPlace(usize),
    Gathered(Box<Gather<'a>>),
}

/// A bool for each row, which is false where it is null.
pub(super) enum Presence<'a> {
    All,
    InPlace(&'a [bool]),
    Gathered(Box<Gather<'a>>),
}

/// The cells of one block.
#[derive(Debug, Default)]
pub struct Scratch {
    bytes: Vec<u8>,
    /// What the cells of strings point to.
    texts: Vec<Str>,
}

impl Scratch {
    #[inline]
    pub(super) fn push<const N: usize>(&mut self, cell: [u8; N]) {
        self.bytes.extend_from_slice(&cell);
    }

    /// The text must last as long as its column.
    #[inline]
    pub(super) fn push_text(&mut self, text: &str) {
        self.texts.push(Str::new(text));
    }
}

impl<'a> Cells<'a> {
    pub fn in_place<T>(values: &'a [T]) -> Cells<'a> {
        Cells::InPlace(values.as_ptr().expose_provenance())
    }

    /// `push` adds the cell of one row.
    pub fn gathered(push: impl Fn(usize, &mut Scratch) + Send + Sync + 'a) -> Cells<'a> {
        Cells::Gathered(Box::new(move |rows, scratch| rows.for_each(|row| push(row, scratch))))
    }

    /// The address of the first of these rows, which holds until `scratch` is used again.
    pub fn address(&self, ty: Type, rows: Range<usize>, scratch: &mut Scratch) -> u64 {
        scratch.bytes.clear();
        scratch.texts.clear();
        match self {
            Cells::InPlace(start) => return (start + rows.start * ty.bytes() as usize) as u64,
            Cells::Gathered(gather) => gather(rows, scratch),
        }
        let addresses = scratch.texts.iter().map(|text| (&raw const *text).expose_provenance() as u64);
        scratch.bytes.extend(addresses.flat_map(u64::to_le_bytes));
        scratch.bytes.as_ptr().expose_provenance() as u64
    }
}

impl<'a> Presence<'a> {
    pub fn gathered(is_present: impl Fn(usize) -> bool + Send + Sync + 'a) -> Presence<'a> {
        Presence::Gathered(Box::new(move |rows, scratch| {
            scratch.bytes.extend(rows.map(|row| u8::from(is_present(row))))
        }))
    }

    fn gather(&self, rows: Range<usize>, scratch: &mut Scratch) {
        match self {
            Presence::All => scratch.bytes.resize(rows.len(), true.into()),
            Presence::InPlace(all) => scratch.bytes.extend(all[rows].iter().copied().map(u8::from)),
            Presence::Gathered(gather) => gather(rows, scratch),
        }
    }

    /// As [`Cells::address`].
    pub fn address(&self, rows: Range<usize>, scratch: &mut Scratch) -> u64 {
        if let Presence::InPlace(all) = self {
            return all[rows].as_ptr().expose_provenance() as u64;
        }
        scratch.bytes.clear();
        self.gather(rows, scratch);
        scratch.bytes.as_ptr().expose_provenance() as u64
    }
}

/// What a column can hold: a [`Scalar`](crate::engine::Scalar), a date, `&str` or `String`. Only Airloom implements this.
pub trait ColumnValue: AsCell + Sync {}

/// How a value becomes a cell. Generated code relies on this, so no other crate can name the trait to implement it.
pub trait AsCell {
    const TYPE: Type;
    /// Whether it already has the bytes of that type.
    const IS_CELL: bool;
    /// Adds one cell of that type. A null gets a zero, or an empty string.
    fn push(value: Option<&Self>, scratch: &mut Scratch);
}

macro_rules! column_values {
    ($($rust:ty: $ty:ident, $is_cell:literal, |$value:ident, $scratch:ident| $push:expr;)*) => {$(
        impl ColumnValue for $rust {}

        impl AsCell for $rust {
            const TYPE: Type = Type::$ty;
            const IS_CELL: bool = $is_cell;

            #[inline]
            fn push($value: Option<&Self>, $scratch: &mut Scratch) {
                $push
            }
        }
    )*};
}

column_values! {
    bool: Bool, true, |value, scratch| scratch.push([u8::from(value == Some(&true))]);
    i32: I32, true, |value, scratch| scratch.push(value.unwrap_or(&0).to_le_bytes());
    i64: I64, true, |value, scratch| scratch.push(value.unwrap_or(&0).to_le_bytes());
    f32: F32, true, |value, scratch| scratch.push(value.unwrap_or(&0.0).to_le_bytes());
    f64: F64, true, |value, scratch| scratch.push(value.unwrap_or(&0.0).to_le_bytes());
    &str: Str, false, |value, scratch| scratch.push_text(value.unwrap_or(&""));
    String: Str, false, |value, scratch| scratch.push_text(value.map_or("", |text| text));
}

#[cfg(feature = "decimal")]
column_values! {
    rust_decimal::Decimal: Dec, true, |value, scratch| {
        scratch.push(value.map_or(0, |&value| crate::catalog::decimal::bits(value)).to_le_bytes())
    };
}

#[cfg(feature = "dates")]
column_values! {
    jiff::civil::Date: Date, false, |value, scratch| {
        scratch.push(value.map_or(0, |&value| crate::catalog::date::days(value) as i32).to_le_bytes())
    };
}

impl<'a, T: ColumnValue> From<&'a [T]> for Column<'a> {
    fn from(all: &'a [T]) -> Column<'a> {
        let gathered = || Cells::gathered(|row, scratch| T::push(Some(&all[row]), scratch));
        let values = if T::IS_CELL { Cells::in_place(all) } else { gathered() };
        Column { ty: T::TYPE, rows: all.len(), values, presence: Presence::All }
    }
}

impl<'a, T: ColumnValue> From<&'a [Option<T>]> for Column<'a> {
    fn from(all: &'a [Option<T>]) -> Column<'a> {
        let values = Cells::gathered(|row, scratch| T::push(all[row].as_ref(), scratch));
        let presence = Presence::gathered(|row| all[row].is_some());
        Column { ty: T::TYPE, rows: all.len(), values, presence }
    }
}
