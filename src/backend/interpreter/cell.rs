//! What the oracle keeps one value in. A module with no wide type gets by with a word.

use smallvec::SmallVec;

use crate::catalog::{Constant, TrapKind, Type, slots};

pub trait Cell: Copy + Default + Into<u128> {
    /// The cell for a value that it has room for.
    fn of(bits: u128) -> Self;

    /// The bits of a value that takes one slot.
    #[inline]
    fn word(self) -> u64 {
        self.into() as u64
    }

    /// Replaces the arguments on top of `values` by the results of something that works on slots.
    fn call(
        values: &mut Vec<Self>,
        params: impl ExactSizeIterator<Item = Type>,
        results: impl ExactSizeIterator<Item = Type> + Clone,
        callee: impl FnOnce(&mut [u64]) -> Result<(), TrapKind>,
    ) -> Result<(), TrapKind>;
}

/// The values of these types that some cells hold.
pub fn constants(types: impl Iterator<Item = Type>, cells: &[impl Cell]) -> impl Iterator<Item = Constant> {
    types.zip(cells).map(|(ty, &cell)| Constant::wide(ty, cell.into()))
}

impl Cell for u64 {
    #[inline]
    fn of(bits: u128) -> u64 {
        bits as u64
    }

    #[inline]
    fn call(
        values: &mut Vec<u64>,
        params: impl ExactSizeIterator<Item = Type>,
        results: impl ExactSizeIterator<Item = Type> + Clone,
        callee: impl FnOnce(&mut [u64]) -> Result<(), TrapKind>,
    ) -> Result<(), TrapKind> {
        let base = values.len() - params.len();
        values.resize(values.len().max(base + results.len()), 0);
        callee(&mut values[base..])?;
        values.truncate(base + results.len());
        Ok(())
    }
}

impl Cell for u128 {
    #[inline]
    fn of(bits: u128) -> u128 {
        bits
    }

    fn call(
        values: &mut Vec<u128>,
        params: impl ExactSizeIterator<Item = Type>,
        results: impl ExactSizeIterator<Item = Type> + Clone,
        callee: impl FnOnce(&mut [u64]) -> Result<(), TrapKind>,
    ) -> Result<(), TrapKind> {
        let base = values.len() - params.len();
        let mut words = SmallVec::<[u64; 8]>::from_iter(slots::pack(constants(params, &values[base..])));
        words.resize(words.len().max(results.clone().map(Type::words).sum()), 0);
        callee(&mut words)?;
        values.truncate(base);
        values.extend(slots::unpack(results, &words).map(Constant::wide_bits));
        Ok(())
    }
}
