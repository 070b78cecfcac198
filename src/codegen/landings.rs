//! The table by which an exception finds where to go on, given a return address.
//!
//! It starts with the number of its rows, in a word. A row has two distances from the table's start, of 32 bits each: the
//! lowest return address that it covers, and the landing, or 0 for none. The table follows the code.

use super::MachineCode;

/// The size of the count, and of a row.
pub(crate) const ROW_BYTES: usize = 8;

/// The table that is to lie at the offset `own`, for pieces of code at these offsets, in order.
pub(crate) fn table<'a>(pieces: impl Iterator<Item = (&'a MachineCode, u32)>, own: u32) -> Vec<u8> {
    let mut rows = vec![[i32::MIN, 0]];
    for (code, start) in pieces {
        let distance = |offset: u32| (start + offset).wrapping_sub(own).cast_signed();
        rows.extend(
            code.landings.iter().map(|&(from, landing)| [distance(from), landing.map_or(0, distance)]),
        );
    }
    rows.push([0, 0]);
    let count = (rows.len() as u64).to_le_bytes();
    count.into_iter().chain(rows.into_flattened().into_iter().flat_map(i32::to_le_bytes)).collect()
}

/// The landing for a return address, as each target's code finds it. Both are distances from the table.
#[cfg(jit_host)]
pub(crate) fn find(table: &[u8], return_address: isize) -> Option<isize> {
    let rows = &table.as_chunks::<ROW_BYTES>().0[1..];
    let halves = |row: &[u8; ROW_BYTES]| {
        [0, u32::BITS].map(|shift| (u64::from_le_bytes(*row) >> shift) as i32 as isize)
    };
    let covering = rows[..rows.partition_point(|row| halves(row)[0] <= return_address)].last()?;
    let [_, landing] = halves(covering);
    (landing != 0).then_some(landing)
}
