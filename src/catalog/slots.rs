//! Values in rows of 64-bit slots, as calls and handlers pass them: each in [`Type::words`] slots, low word first.

use super::{Constant, Type};

/// How many slots values of these types take.
#[inline]
pub(crate) fn words(types: &[Type]) -> usize {
    types.iter().map(|ty| ty.words()).sum()
}

/// The slots of some values.
#[inline]
pub(crate) fn pack(values: impl IntoIterator<Item = Constant>) -> impl Iterator<Item = u64> {
    values.into_iter().flat_map(Constant::words)
}

/// The values of these types with which `slots` starts.
#[inline]
pub(crate) fn unpack(
    types: impl IntoIterator<Item = Type>,
    mut slots: &[u64],
) -> impl Iterator<Item = Constant> {
    types.into_iter().map(move |ty| {
        let own;
        (own, slots) = slots.split_at(ty.words());
        Constant::wide(ty, own.iter().rev().fold(0, |bits, &word| bits << 64 | u128::from(word)))
    })
}

/// Puts some values into the first slots.
#[inline]
pub(crate) fn fill(slots: &mut [u64], values: impl IntoIterator<Item = Constant>) {
    for (index, word) in pack(values).enumerate() {
        slots[index] = word;
    }
}
