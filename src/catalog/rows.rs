//! What the code made from a row's `eval` can use. Not for use by hand.
//!
//! Every value travels in 64-bit slots, zero-extended and low word first. A `str` is the address of a [`Str`], or 0
//! for "".

use std::panic::{self, AssertUnwindSafe};

pub use airloom_macros::row_handler;

pub use super::TrapKind;
pub use super::lanes::{from_lanes, lane_of, map_lanes, mask_lanes, reduce_lanes, zip_lanes};
pub use super::wrapping;
use super::{Buffer, Effects, Example, IntrinsicInfo, Regions, Role};
pub use crate::__trap as trap;

/// Leaves a row's `eval` with a trap.
#[doc(hidden)]
#[macro_export]
macro_rules! __trap {
    ($kind:ident) => {
        return Err(TrapKind::$kind)
    };
}

/// Whether a kind of trap has this name.
pub const fn is_trap(name: &str) -> bool {
    let mut index = 0;
    while index < TrapKind::ALL.len() && !TrapKind::ALL[index].name().eq_ignore_ascii_case(name) {
        index += 1;
    }
    index < TrapKind::ALL.len()
}

/// Descriptors are `#[non_exhaustive]`, so other crates start from this, and call [`example`] and [`buffer`].
pub const BLANK: IntrinsicInfo = IntrinsicInfo {
    name: "",
    params: &[],
    results: &[],
    operands: &[],
    effects: Effects { reads: Regions::NONE, writes: Regions::NONE, traps: false },
    named_traps: &[],
    role: Role::None,
    read_back: None,
    opposite: None,
    unchecked: None,
    by_one_count: None,
    relation: None,
    lanewise: None,
    fast_paths: &[],
    missing_feature: None,
    nan_lanes: None,
    commutative: false,
    raw: false,
    trusted: false,
    backends: &[],
    c_symbol: None,
    eval: None,
    examples: &[],
};

pub const fn example(
    immediates: &'static [u32],
    arguments: &'static [&'static str],
    outcome: Result<&'static [&'static str], TrapKind>,
    buffers: &'static [Buffer],
) -> Example {
    Example { immediates, arguments, outcome, buffers }
}

pub const fn buffer(argument: usize, before: &'static [u8], after: &'static [u8]) -> Buffer {
    Buffer { argument, before, after }
}

/// Takes slots that hold arguments and receive results, the immediates, and a context that it does not use.
pub type EvalHandler = unsafe extern "C" fn(*mut u64, u64, *mut ()) -> Status;

/// Success or a kind of trap, as generated code passes it: 0, or the kind's index plus one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Status(pub(crate) u32);

impl Status {
    pub(crate) const OK: Status = Status(0);

    pub(crate) fn trap(kind: TrapKind) -> Status {
        Status(kind as u32 + 1)
    }

    #[inline]
    pub fn into_result(self) -> Result<(), TrapKind> {
        self.0.checked_sub(1).map_or(Ok(()), |index| Err(TrapKind::ALL[index as usize]))
    }
}

/// A borrowed string with a fixed layout.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Str(*const u8, usize);

// SAFETY: it stands for a `&str`.
unsafe impl Send for Str {}
// SAFETY: as above.
unsafe impl Sync for Str {}

impl Str {
    pub fn new(text: &str) -> Str {
        Str(text.as_ptr(), text.len())
    }
}

pub trait FromSlot {
    /// # Safety
    /// `bits` must be a value of this type: for a string, 0 or the address of a `Str` that outlives the result.
    unsafe fn from_slot(bits: u64) -> Self;
}

pub trait IntoSlot {
    /// `None` for `()`, which takes no slot.
    fn into_slot(self) -> Option<u64>;
}

macro_rules! slots {
    ($($ty:ty: $from:expr, $into:expr;)*) => {$(
        impl FromSlot for $ty {
            #[inline(always)]
            unsafe fn from_slot(bits: u64) -> $ty {
                $from(bits)
            }
        }

        impl IntoSlot for $ty {
            #[inline(always)]
            fn into_slot(self) -> Option<u64> {
                Some($into(self))
            }
        }
    )*};
}

slots! {
    bool: |bits| bits != 0, u64::from;
    i8: |bits| bits as i8, |value| value as u8 as u64;
    u8: |bits| bits as u8, u64::from;
    i16: |bits| bits as i16, |value| value as u16 as u64;
    u16: |bits| bits as u16, u64::from;
    u32: |bits| bits as u32, u64::from;
    i32: |bits| bits as i32, |value| value as u32 as u64;
    i64: u64::cast_signed, i64::cast_unsigned;
    u64: u64::from, u64::from;
    usize: |bits| bits as usize, |value| value as u64;
    f32: |bits| f32::from_bits(bits as u32), |value| f32::to_bits(value) as u64;
    f64: f64::from_bits, f64::to_bits;
}

impl FromSlot for &str {
    #[inline]
    unsafe fn from_slot(bits: u64) -> Self {
        // SAFETY: by the caller's promise this is null or a live `Str`, which was made from a `&str`.
        unsafe {
            let text = (bits as usize as *const Str).as_ref();
            text.map_or("", |text| str::from_utf8_unchecked(std::slice::from_raw_parts(text.0, text.1)))
        }
    }
}

impl IntoSlot for () {
    fn into_slot(self) -> Option<u64> {
        None
    }
}

/// What a row takes.
pub trait Argument {
    /// Reads it, and moves on to the slots that follow.
    ///
    /// # Safety
    /// The slots must hold a value of this type, as for [`FromSlot::from_slot`].
    unsafe fn take(next: &mut *const u64) -> Self;
}

/// What a row gives: nothing, a value or a tuple.
pub trait Results {
    /// Writes them, and moves on to the slots that follow.
    ///
    /// # Safety
    /// The slots must have room for each.
    unsafe fn put(self, next: &mut *mut u64);
}

impl<T: FromSlot> Argument for T {
    #[inline(always)]
    unsafe fn take(next: &mut *const u64) -> T {
        // SAFETY: the caller's promise.
        unsafe { T::from_slot(std::mem::replace(next, next.add(1)).read()) }
    }
}

impl<T: IntoSlot> Results for T {
    #[inline(always)]
    unsafe fn put(self, next: &mut *mut u64) {
        if let Some(bits) = self.into_slot() {
            // SAFETY: the caller's promise.
            unsafe { std::mem::replace(next, next.add(1)).write(bits) }
        }
    }
}

macro_rules! two_slots {
    ($($ty:ty)*) => {$(
        impl Argument for $ty {
            #[inline(always)]
            unsafe fn take(next: &mut *const u64) -> $ty {
                // SAFETY: the caller's promise.
                unsafe { <$ty>::from(u64::take(next)) | <$ty>::from(u64::take(next)) << 64 }
            }
        }

        impl Results for $ty {
            #[inline(always)]
            unsafe fn put(self, next: &mut *mut u64) {
                // SAFETY: the caller's promise.
                unsafe { (self as u64, (self >> 64) as u64).put(next) }
            }
        }
    )*};
}

two_slots!(i128 u128);

macro_rules! tuples {
    ($(($($ty:ident $index:tt)*))*) => {$(
        impl<$($ty: Results),*> Results for ($($ty,)*) {
            #[inline(always)]
            unsafe fn put(self, next: &mut *mut u64) {
                // SAFETY: the caller's promise.
                unsafe { $(self.$index.put(next);)* }
            }
        }
    )*};
}

tuples! {
    (A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3) (A 0 B 1 C 2 D 3 E 4) (A 0 B 1 C 2 D 3 E 4 F 5)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6) (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7)
}

/// Puts the results into the first slots.
///
/// # Safety
/// `slots` must have room for each.
#[inline(always)]
pub unsafe fn finish(mut slots: *mut u64, outcome: Result<impl Results, TrapKind>) -> Status {
    match outcome {
        // SAFETY: the caller's promise.
        Ok(results) => unsafe { results.put(&mut slots) },
        Err(kind) => return Status::trap(kind),
    }
    Status::OK
}

#[inline(always)]
pub fn catch_panic<T>(work: impl FnOnce() -> Result<T, TrapKind>) -> Result<T, TrapKind> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or(Err(TrapKind::Panic))
}
