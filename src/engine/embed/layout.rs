//! The Rust types that a rule reads where they lie, and the way to each one's value.
//!
//! Rust promises no layout for a `Vec`, a slice or an `Option`. The words of the first two are found in a sample, and
//! whatever is not found so is asked of a Rust function while the rule runs.

use std::any::Any;
use std::borrow::Cow;
use std::marker::PhantomData;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use super::values::object_type;
use crate::catalog::Type;
use crate::front::wist::data::{
    Cell, Extent, Inspector, ListType, Member, Members, RecordType, Step, Storage,
};
use crate::front::wist::{HostInput, ValueType};
use crate::runtime::HostType;

/// A struct whose fields are a program's inputs. Use [`#[derive(Bindings)]`](derive@crate::Bindings).
///
/// # Safety
/// Generated code reads and writes at the offsets that `fields` gives, so only the derive implements this.
pub unsafe trait Bindings {
    #[doc(hidden)]
    const HAS_MUTABLE_FIELDS: bool;
    #[doc(hidden)]
    fn fields() -> Vec<Field>;

    /// Its fields as inputs, for [`Engine::validate`](crate::Engine::validate).
    fn inputs() -> Vec<HostInput> {
        Self::fields().into_iter().map(|field| field.input).collect()
    }
}

/// What a field of [`Bindings`] can be, besides a host object.
///
/// # Safety
/// Generated code follows the hidden items, so only Airloom and its derive implement this.
#[diagnostic::on_unimplemented(
    message = "a rule cannot read a `{Self}`",
    note = "it reads bools, numbers, dates, strings, structs that derive `Bindings`, and an `Option`, list or pointer of those",
    note = "`Decimal` needs the feature `decimal`, and `Date` the feature `dates`; `#[binding(skip)]` leaves a field out"
)]
pub unsafe trait Readable {
    #[doc(hidden)]
    fn cell() -> Cell;
}

/// What a field that is marked `#[binding(mutable)]` can be.
///
/// # Safety
/// As for [`Readable`].
#[diagnostic::on_unimplemented(
    message = "a rule cannot assign to a `{Self}`",
    note = "use a bool, a number or a `String`"
)]
pub unsafe trait Writable: Readable {
    #[doc(hidden)]
    fn mutable_cell() -> Cell {
        Self::cell()
    }
}

/// A field of a struct, as its derive describes it.
#[doc(hidden)]
#[derive(Debug)]
pub struct Field {
    pub(super) input: HostInput,
    pub(super) way: Way,
}

#[derive(Debug)]
pub(super) enum Way {
    InPlace(Cell),
    /// A host object is lent for each run.
    Lent(Lender),
}

/// The way to a host object that a field points to.
#[derive(Clone, Copy, Debug)]
pub(super) struct Lender {
    pub offset: usize,
    /// Takes the address of the field.
    pub object: unsafe fn(*const ()) -> *const dyn Any,
}

impl Field {
    fn in_place(name: &str, offset: usize, cell: Cell) -> Field {
        let input = HostInput::new(name, cell.value_type());
        Field { input, way: Way::InPlace(cell.behind(&[Step::Offset(offset)])) }
    }

    pub fn mutable<T: Writable>(name: &str, offset: usize) -> Field {
        let field = Field::in_place(name, offset, T::mutable_cell());
        Field { input: field.input.mutable(), ..field }
    }
}

/// `FieldOf::<T>::read_only` is the method below if `T` points to a host object, and otherwise that of [`InPlace`]. A trait
/// alone could not tell the two apart for a type that is both.
#[doc(hidden)]
#[derive(Debug)]
pub struct FieldOf<T>(PhantomData<T>);

#[doc(hidden)]
pub trait ObjectPointer: Deref<Target: HostType + Sized> {}

impl<T: HostType> ObjectPointer for &T {}
impl<T: HostType> ObjectPointer for Arc<T> {}

impl<T: ObjectPointer> FieldOf<T> {
    pub fn read_only(name: &str, offset: usize) -> Field {
        // SAFETY: a lender is given the address of its field.
        let object = |field: *const ()| std::ptr::from_ref::<dyn Any>(unsafe { &**field.cast::<T>() });
        let input = HostInput::new(name, object_type::<T::Target>());
        Field { input, way: Way::Lent(Lender { offset, object }) }
    }
}

#[doc(hidden)]
pub trait InPlace<T> {
    fn read_only(name: &str, offset: usize) -> Field
    where
        T: Readable,
    {
        Field::in_place(name, offset, T::cell())
    }
}

impl<T> InPlace<T> for FieldOf<T> {}

/// The cell of a struct that is a part of another. Its host objects are left out.
#[doc(hidden)]
pub fn record_cell<B: Bindings>(name: &'static str, members: &'static Members) -> Cell {
    let find = || {
        let member = |field: Field| match field.way {
            Way::InPlace(cell) => Some(Member { name: field.input.name, cell }),
            Way::Lent(_) => None,
        };
        B::fields().into_iter().filter_map(member).collect()
    };
    Cell::here(Storage::Plain, ValueType::Record(RecordType::of_rust(name, members, find)))
}

/// A step that gives `$body` for the `$ty` at an address.
macro_rules! inspecting {
    ($value:ident: $ty:ty => $body:expr) => {
        Inspector(|address| {
            // SAFETY: the steps before this one lead to such a value.
            let $value = unsafe { &*address.cast::<$ty>() };
            $body as u64
        })
    };
}

fn address_of<T: ?Sized>(value: *const T) -> usize {
    value.cast::<()>().expose_provenance()
}

/// The offset of the one word of `sample` that holds `wanted`.
///
/// # Safety
/// `S` must be made of words, with no padding.
unsafe fn offset_of<S>(sample: &S, wanted: usize) -> Option<usize> {
    let count = size_of::<S>() / size_of::<usize>();
    // SAFETY: the caller's promise.
    let words = unsafe { std::slice::from_raw_parts((&raw const *sample).cast::<usize>(), count) };
    let mut places = (0..count).filter(|&place| words[place] == wanted);
    match (places.next(), places.next()) {
        (Some(only), None) => Some(only * size_of::<usize>()),
        _ => None,
    }
}

/// The way to the items that a `P` points to, by Rust functions that ask it while the rule runs.
fn asked_extent<S: AsRef<[T]> + ?Sized, T, P: Deref<Target = S>>() -> Extent {
    Extent {
        start: vec![Step::Inspect(inspecting!(it: P => address_of((**it).as_ref())))],
        length: vec![Step::Inspect(inspecting!(it: P => (**it).as_ref().len()))],
    }
}

/// The same by plain loads, if an empty `sample` shows which of its words are the address and the count.
///
/// # Safety
/// As for [`offset_of`].
unsafe fn found_extent<S: AsRef<[T]> + ?Sized, T, P: Deref<Target = S>>(sample: P) -> Extent {
    // SAFETY: the caller's promise.
    let offsets = unsafe { offset_of(&sample, address_of((*sample).as_ref())).zip(offset_of(&sample, 0)) };
    let word_at = |offset| vec![Step::Offset(offset), Step::Load];
    match offsets {
        Some((start, length)) => Extent { start: word_at(start), length: word_at(length) },
        None => asked_extent::<S, T, P>(),
    }
}

fn list<T: Readable>(extent: Extent) -> Cell {
    Cell::here(Storage::Plain, ValueType::List(ListType::new(T::cell(), size_of::<T>(), extent)))
}

/// A string whose length directly follows its address has the layout of AIR's `str`. Any other is copied when read.
fn text(extent: Extent) -> Cell {
    match (&extent.start[..], &extent.length[..]) {
        (&[Step::Offset(start), Step::Load], &[Step::Offset(length), Step::Load])
            if length == start + size_of::<usize>() =>
        {
            Cell::here(Storage::Plain, Type::Str).behind(&[Step::Offset(start)])
        }
        _ => Cell::here(Storage::Copied(extent), Type::Str),
    }
}

fn integer<T>(is_signed: bool) -> Cell {
    let ty = if size_of::<T>() < size_of::<i32>() { Type::I32 } else { Type::I64 };
    Cell::here(Storage::Integer { bytes: size_of::<T>() as u8, is_signed }, ty)
}

fn pointee<P: Deref<Target: Readable>>() -> Cell {
    P::Target::cell().behind(&[Step::Inspect(inspecting!(it: P => address_of(&**it)))])
}

macro_rules! readable {
    ($([$($generic:tt)*] $rust:ty => $cell:expr;)*) => {$(
        // SAFETY: the cell leads from the address of such a value to what it stands for.
        unsafe impl<$($generic)*> Readable for $rust {
            fn cell() -> Cell {
                $cell
            }
        }
    )*};
}

macro_rules! numbers {
    ($($($rust:ty),* => $cell:expr;)*) => {$($(
        readable! { [] $rust => $cell; }
        // SAFETY: every value that is stored by its cell is one of this type.
        unsafe impl Writable for $rust {}
    )*)*};
}

numbers! {
    bool => Cell::here(Storage::Plain, Type::Bool);
    i32 => Cell::here(Storage::Plain, Type::I32);
    i64 => Cell::here(Storage::Plain, Type::I64);
    f32 => Cell::here(Storage::Plain, Type::F32);
    f64 => Cell::here(Storage::Plain, Type::F64);
    i8, i16, i128, isize => integer::<Self>(true);
    u8, u16, u32, u64, u128, usize => integer::<Self>(false);
}

// With rust_decimal's feature `c-repr`, it has the bytes of a `dec`.
#[cfg(feature = "decimal")]
numbers! { rust_decimal::Decimal => Cell::here(Storage::Plain, Type::Dec); }

#[cfg(feature = "dates")]
readable! {
    [] jiff::civil::Date => Cell::here(Storage::Days(inspecting!(it: Self => crate::catalog::date::days(*it))), Type::Date);
}

macro_rules! sampled {
    ($([$($generic:tt)*] $rust:ty => $cell:expr, $sample:expr;)*) => {readable! {$(
        // SAFETY: it is made of an address, a length and perhaps a capacity.
        [$($generic)*] $rust => $cell(unsafe { found_extent::<_, _, Self>($sample) });
    )*}};
}

/// So that a sample's capacity differs from its length, and from its address.
const ROOM: usize = 1;

sampled! {
    [] &str => text, "";
    [] Box<str> => text, Box::default();
    [] String => text, String::with_capacity(ROOM);
    [T: Readable] &[T] => list::<T>, &[];
    [T: Readable] Box<[T]> => list::<T>, Box::default();
    [T: Readable] Vec<T> => list::<T>, Vec::with_capacity(ROOM);
}

readable! {
    [] Arc<str> => text(asked_extent::<str, u8, Self>());
    [] Rc<str> => text(asked_extent::<str, u8, Self>());
    [] Cow<'_, str> => text(asked_extent::<str, u8, Self>());
    [T: Readable] Arc<[T]> => list::<T>(asked_extent::<[T], T, Self>());
    [T: Readable] Rc<[T]> => list::<T>(asked_extent::<[T], T, Self>());
    [T: Readable, const N: usize] [T; N] => {
        list::<T>(Extent { start: Vec::new(), length: vec![Step::Inspect(Inspector(|_| N as u64))] })
    };
    [T: Readable] &T => T::cell().behind(&[Step::Load]);
    [T: Readable] Box<T> => T::cell().behind(&[Step::Load]);
    [T: Readable] Arc<T> => pointee::<Self>();
    [T: Readable] Rc<T> => pointee::<Self>();
    [T: Readable] Option<T> => {
        let content = inspecting!(it: Self => it.as_ref().map_or(0, |content| address_of(content)));
        T::cell().behind(&[Step::Inspect(content), Step::MayEnd])
    };
}

// SAFETY: reading makes a copy, so no `str` outlives the text that an assignment replaces.
unsafe impl Writable for String {
    fn mutable_cell() -> Cell {
        Cell::here(Storage::Copied(asked_extent::<str, u8, String>()), Type::Str)
    }
}
