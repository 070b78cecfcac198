//! The Rust types that cross into and out of programs.

use std::any::Any;
use std::sync::Arc;

use crate::catalog::Type;
#[cfg(feature = "dates")]
use crate::catalog::date;
#[cfg(feature = "decimal")]
use crate::catalog::decimal;
use crate::catalog::rows::FromSlot;
use crate::front::wist::ValueType;
use crate::runtime::HostType;

/// The most slots that a result takes.
pub(super) const RESULT_WORDS: usize = 2;

/// An argument on its way into a call.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub enum Loan<'a> {
    Bits(u64),
    Words([u64; 2]),
    Text(&'a str),
    Object(&'a dyn Any),
}

/// What a program can be given: a [`Scalar`], a date, `&str`, `String`, or `&T` or `Arc<T>` of a [`HostType`].
///
/// # Safety
/// Generated code relies on the hidden items, so only Airloom implements this.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed to a program",
    note = "use bool, i32, i64, f32, f64, `Decimal`, `Date`, `&str`, `String`, or `&T` or `Arc<T>` of a `HostType`"
)]
pub unsafe trait Argument {
    /// How a direct call passes it.
    #[doc(hidden)]
    type Register: Default;
    /// Whether it borrows nothing, and so can be passed in registers.
    #[doc(hidden)]
    const IS_SCALAR: bool = false;
    #[doc(hidden)]
    fn value_type() -> ValueType;
    #[doc(hidden)]
    fn loan(&self) -> Loan<'_>;
    /// Used only if `IS_SCALAR`.
    #[doc(hidden)]
    fn register(&self) -> Self::Register {
        Default::default()
    }
}

/// What a program can yield: a [`Scalar`], a date, `String`, or `()` for null.
///
/// # Safety
/// As for [`Argument`].
#[diagnostic::on_unimplemented(
    message = "a program cannot give a `{Self}`",
    note = "use bool, i32, i64, f32, f64, `Decimal`, `Date`, `String` or `()`"
)]
pub unsafe trait Output: Default {
    /// How a direct call returns it.
    #[doc(hidden)]
    type Returned;
    #[doc(hidden)]
    const IS_IN_REGISTER: bool = true;
    #[doc(hidden)]
    fn result_type() -> Option<ValueType>;
    /// # Safety
    /// `slots` must start with a live value of this type.
    #[doc(hidden)]
    unsafe fn from_result(slots: &[u64]) -> Self;
    /// Used only if `IS_IN_REGISTER`.
    #[doc(hidden)]
    fn from_register(_register: Self::Returned) -> Self {
        Self::default()
    }
}

/// `bool`, `i32`, `i64`, `f32`, `f64` or `Decimal`: what a program can read and write in the host's own memory.
///
/// # Safety
/// As for [`Argument`].
pub unsafe trait Scalar: Argument + Output + Copy {}

/// The words of a decimal, which the hosts that have the JIT pass in two general registers.
#[cfg(feature = "decimal")]
#[doc(hidden)]
#[derive(Debug, Default)]
#[repr(C)]
pub struct Words([u64; 2]);

/// What a direct call passes for a scalar. Any other call passes the same bits in slots.
trait InSlots {
    fn into_loan(self) -> Loan<'static>;
    fn of_slots(slots: &[u64]) -> Self;
}

macro_rules! in_slots {
    ($($(#[$cfg:meta])* $register:ty: |$value:ident| $loan:expr, |$slots:ident| $read:expr;)*) => {$(
        $(#[$cfg])*
        impl InSlots for $register {
            #[inline]
            fn into_loan(self) -> Loan<'static> {
                let $value = self;
                $loan
            }

            #[inline]
            fn of_slots($slots: &[u64]) -> $register {
                $read
            }
        }
    )*};
}

in_slots! {
    u64: |bits| Loan::Bits(bits), |slots| slots[0];
    f32: |value| Loan::Bits(value.to_bits().into()), |slots| f32::from_bits(slots[0] as u32);
    f64: |value| Loan::Bits(value.to_bits()), |slots| f64::from_bits(slots[0]);
    #[cfg(feature = "decimal")]
    Words: |words| Loan::Words(words.0), |slots| Words([slots[0], slots[1]]);
}

/// A row has the Rust type, `Scalar` if that has the bytes of the AIR type, the AIR type, the register, and the
/// conversions into the register and out of it.
macro_rules! scalars {
    ($($rust:ty $(: $scalar:ident)? => $ty:ident in $register:ty, $into:expr, $from:expr;)*) => {$(
        $(
            // SAFETY: the row says that the Rust type has the bytes of the AIR type.
            unsafe impl $scalar for $rust {}
        )?

        // SAFETY: the register holds a value of the AIR type, zero-extended.
        unsafe impl Argument for $rust {
            type Register = $register;
            const IS_SCALAR: bool = true;

            fn value_type() -> ValueType {
                Type::$ty.into()
            }

            #[inline]
            fn loan(&self) -> Loan<'_> {
                self.register().into_loan()
            }

            #[inline]
            fn register(&self) -> $register {
                $into(*self)
            }
        }

        // SAFETY: the register is that of the AIR type, and the conversion out of it is safe.
        unsafe impl Output for $rust {
            type Returned = $register;

            fn result_type() -> Option<ValueType> {
                Some(Self::value_type())
            }

            #[inline]
            unsafe fn from_result(slots: &[u64]) -> $rust {
                Self::from_register(InSlots::of_slots(slots))
            }

            #[inline]
            fn from_register(register: $register) -> $rust {
                $from(register)
            }
        }
    )*};
}

scalars! {
    bool: Scalar => Bool in u64, u64::from, |bits| bits != 0;
    i32: Scalar => I32 in u64, |value| value as u32 as u64, |bits| bits as i32;
    i64: Scalar => I64 in u64, i64::cast_unsigned, u64::cast_signed;
    f32: Scalar => F32 in f32, f32::from, f32::from;
    f64: Scalar => F64 in f64, f64::from, f64::from;
}

// With rust_decimal's feature `c-repr`, it has the bytes of a `dec`.
#[cfg(feature = "decimal")]
scalars! {
    rust_decimal::Decimal: Scalar => Dec in Words,
        |value| Words(decimal::words(value)), |Words(words)| decimal::of_words(words);
}

#[cfg(feature = "dates")]
scalars! {
    jiff::civil::Date => Date in u64,
        |value| u64::from(date::days(value) as u32), |bits| date::of_program(bits as i32);
}

pub(super) fn object_type<T: HostType>() -> ValueType {
    ValueType::Object(T::NAME.into())
}

macro_rules! borrowed {
    ($([$($generic:tt)*] $rust:ty: $ty:expr, $loan:ident of $target:ty;)*) => {$(
        // SAFETY: the loan is of the type that is named.
        unsafe impl<$($generic)*> Argument for $rust {
            type Register = u64;

            fn value_type() -> ValueType {
                $ty
            }

            #[inline]
            fn loan(&self) -> Loan<'_> {
                let target: &$target = self;
                Loan::$loan(target)
            }
        }
    )*};
}

borrowed! {
    [] &str: Type::Str.into(), Text of str;
    [] String: Type::Str.into(), Text of str;
    [T: HostType] &T: object_type::<T>(), Object of T;
    [T: HostType] Arc<T>: object_type::<T>(), Object of T;
}

// SAFETY: it reads nothing.
unsafe impl Output for () {
    type Returned = ();

    fn result_type() -> Option<ValueType> {
        None
    }

    unsafe fn from_result(_: &[u64]) {}
}

// SAFETY: the text is copied while the call still holds it.
unsafe impl Output for String {
    type Returned = u64;
    const IS_IN_REGISTER: bool = false;

    fn result_type() -> Option<ValueType> {
        Some(Type::Str.into())
    }

    unsafe fn from_result(slots: &[u64]) -> String {
        // SAFETY: the caller's promise is the same.
        unsafe { <&str>::from_slot(slots[0]) }.to_owned()
    }
}

/// A tuple of up to twelve [`Argument`]s.
///
/// # Safety
/// As for [`Argument`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a list of arguments",
    note = "write a tuple of up to twelve; one argument needs a comma, as in `(f64,)`"
)]
pub unsafe trait Arguments {
    /// An array with a name for each.
    type Names<'a>: AsRef<[&'a str]>;
    #[doc(hidden)]
    const ARE_SCALARS: bool;
    #[doc(hidden)]
    fn value_types() -> Vec<ValueType>;
    #[doc(hidden)]
    fn loans(&self) -> impl AsRef<[Loan<'_>]>;
    /// The bits of each, if all are scalars, and room for a result.
    #[doc(hidden)]
    fn slots(&self) -> impl AsMut<[u64]>;
    /// # Safety
    /// `address` must be that of a C function with these parameters and this result.
    #[doc(hidden)]
    unsafe fn pass_to<R: Output>(&self, address: usize) -> R;
    /// # Safety
    /// As for `pass_to`, with `last` as one more parameter.
    #[doc(hidden)]
    unsafe fn pass_with<R: Output>(&self, address: usize, last: *mut ()) -> R::Returned;
}

/// A tuple of up to twelve [`Scalar`]s, seen as the row of a table.
///
/// # Safety
/// As for [`Argument`].
pub unsafe trait Row: Arguments {
    /// A tuple with a slice for each.
    type Columns<'a>;
    /// The address and length of each.
    #[doc(hidden)]
    fn extents(columns: &Self::Columns<'_>) -> impl AsRef<[(u64, usize)]>;
}

/// Calls a macro once per length of tuple, with that length and a type and index per item.
macro_rules! for_tuples {
    ($each:ident) => {
        for_tuples!($each [] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11 M 12);
    };
    ($each:ident [$($done:tt)*] $next:ident $length:tt $($rest:tt)*) => {
        $each!($length: $($done)*);
        for_tuples!($each [$($done)* $next $length] $($rest)*);
    };
    ($each:ident $done:tt) => {};
}
pub(super) use for_tuples;

/// The words of some scalars, and then zeros.
#[inline(always)]
fn packed<const N: usize>(loans: &[Loan]) -> [u64; N] {
    let (mut slots, mut next) = ([0; N], 0);
    for loan in loans {
        let words = match loan {
            Loan::Bits(bits) => std::slice::from_ref(bits),
            Loan::Words(words) => words,
            Loan::Text(_) | Loan::Object(_) => &[],
        };
        slots[next..next + words.len()].copy_from_slice(words);
        next += words.len();
    }
    slots
}

macro_rules! tuple {
    ($length:tt: $($item:ident $index:tt)*) => {
        // SAFETY: each list has an entry per item, in order.
        unsafe impl<$($item: Argument),*> Arguments for ($($item,)*) {
            type Names<'a> = [&'a str; $length];
            const ARE_SCALARS: bool = true $(&& $item::IS_SCALAR)*;

            fn value_types() -> Vec<ValueType> {
                vec![$($item::value_type()),*]
            }

            #[inline]
            fn loans(&self) -> impl AsRef<[Loan<'_>]> {
                [$(self.$index.loan()),*]
            }

            #[inline]
            fn slots(&self) -> impl AsMut<[u64]> {
                packed::<{ 2 * $length + RESULT_WORDS }>(self.loans().as_ref())
            }

            #[inline(always)]
            unsafe fn pass_to<R: Output>(&self, address: usize) -> R {
                // SAFETY: the caller's promise.
                R::from_register(unsafe {
                    let function: unsafe extern "C" fn($($item::Register),*) -> R::Returned =
                        std::mem::transmute(address);
                    function($(self.$index.register()),*)
                })
            }

            #[inline(always)]
            unsafe fn pass_with<R: Output>(&self, address: usize, last: *mut ()) -> R::Returned {
                // SAFETY: the caller's promise.
                unsafe {
                    let function: unsafe extern "C" fn($($item::Register,)* *mut ()) -> R::Returned =
                        std::mem::transmute(address);
                    function($(self.$index.register(),)* last)
                }
            }
        }

        // SAFETY: as above.
        unsafe impl<$($item: Scalar + 'static),*> Row for ($($item,)*) {
            type Columns<'a> = ($(&'a [$item],)*);

            fn extents(_columns: &Self::Columns<'_>) -> impl AsRef<[(u64, usize)]> {
                [$((_columns.$index.as_ptr() as u64, _columns.$index.len())),*]
            }
        }
    };
}
for_tuples!(tuple);
