//! The values that a backend of another crate holds while a program runs.

use std::fmt;
use std::marker::PhantomData;

use smallvec::SmallVec;

use crate::catalog::{Constant, Type, slots};

/// Ties a type to one call. It is invariant, so that nothing of one call passes for another's.
pub(super) type Brand<'call> = PhantomData<fn(&'call ()) -> &'call ()>;

/// A value of a running program. A string, `func` or `ref` in it is good for this call alone.
#[derive(Clone, Copy, PartialEq)]
pub struct Datum<'call>(pub(super) Constant, Brand<'call>);

impl Datum<'_> {
    /// Its type.
    pub fn ty(self) -> Type {
        self.0.ty()
    }

    /// The constant that it equals, unless it is a string, `func` or `ref` other than null.
    pub fn constant(self) -> Option<Constant> {
        Constant::from_bits(self.ty(), self.0.wide_bits())
    }
}

impl From<Constant> for Datum<'_> {
    fn from(constant: Constant) -> Self {
        Datum(constant, PhantomData)
    }
}

impl fmt::Debug for Datum<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.constant() {
            Some(constant) => write!(f, "{constant}"),
            None => write!(f, "{}", self.ty()),
        }
    }
}

/// Slots that hold `operands`, and have room for `results`.
pub(super) fn pack(operands: &[Datum], results: &[Type]) -> SmallVec<[u64; 8]> {
    let mut slots = SmallVec::from_iter(slots::pack(operands.iter().map(|datum| datum.0)));
    slots.resize(slots.len().max(slots::words(results)), 0);
    slots
}

/// The values of these types with which `slots` starts.
pub(super) fn unpack<'call>(types: &[Type], slots: &[u64]) -> Vec<Datum<'call>> {
    slots::unpack(types.iter().copied(), slots).map(Datum::from).collect()
}
