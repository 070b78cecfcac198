//! The caller's memory, and the buffers that lie in it.

use std::ops::{Index, IndexMut};

use smallvec::SmallVec;

use super::errno::Errno;

pub struct Memory<'a>(&'a mut [u8]);

/// Bytes that lie within the memory, which cannot shrink or move during a call.
#[derive(Clone, Copy)]
pub struct Buffer {
    start: u32,
    len: u32,
}

/// The buffers of one read or write, without the empty ones. Together they are shorter than 4 GiB.
pub struct Buffers(pub SmallVec<[Buffer; 4]>);

/// The most buffers or subscriptions that one call takes. The host keeps a list of them, which needs a bound.
pub const LONGEST_LIST: usize = 1 << 16;

impl<'a> Memory<'a> {
    pub fn new(bytes: &'a mut [u8]) -> Memory<'a> {
        Memory(bytes)
    }

    pub fn buffer(&self, address: impl Into<u64>, len: u64) -> Result<Buffer, Errno> {
        match (u32::try_from(address.into()), u32::try_from(len)) {
            (Ok(start), Ok(len)) if u64::from(start) + u64::from(len) <= self.0.len() as u64 => {
                Ok(Buffer { start, len })
            }
            _ => Err(Errno::Fault),
        }
    }

    /// Stores as many of the bytes as fit, and gives their number.
    pub fn fill(&mut self, buffer: Buffer, bytes: impl IntoIterator<Item = u8>) -> u32 {
        let mut count = 0;
        for (place, byte) in self[buffer].iter_mut().zip(bytes) {
            *place = byte;
            count += 1;
        }
        count
    }
}

impl Index<Buffer> for Memory<'_> {
    type Output = [u8];

    fn index(&self, buffer: Buffer) -> &[u8] {
        &self.0[buffer.start as usize..][..buffer.len as usize]
    }
}

impl IndexMut<Buffer> for Memory<'_> {
    fn index_mut(&mut self, buffer: Buffer) -> &mut [u8] {
        &mut self.0[buffer.start as usize..][..buffer.len as usize]
    }
}
