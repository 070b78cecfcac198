//! The fields of code and data that hold addresses, and how each is filled in.

use crate::mir::Symbol;

/// A field of code that depends on where `symbol + addend` lies.
#[derive(Clone, Copy)]
pub(crate) struct Relocation {
    pub offset: u32,
    pub field: Fixup,
    pub symbol: Symbol,
    pub addend: i32,
}

/// How a field holds an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fixup {
    /// 32 bits: the distance from the field.
    Distance,
    /// The same in a call or jump, which a linker may send by way of a stub.
    Branch,
    /// 64 bits. Code has none, so that it need not be patched when it is loaded.
    Address,
    /// In AArch64's `bl`: the distance, of less than 128 MiB.
    Call26,
    /// The same in `b`.
    Jump26,
    /// In `adrp`: the distance between the two pages of 4 KiB.
    Page,
    /// In an `add` after that: the offset within the page.
    SumInPage,
    /// The same in a load or store of so many bytes, divided by those.
    InPage(u8),
}

/// The bits of an address that are an offset within its page.
const PAGE_BITS: u32 = 12;

impl Fixup {
    /// Fills in the field that `bytes` start with, which lies at the address `own`. A distance must fit.
    #[inline]
    pub fn fill(self, bytes: &mut [u8], own: u64, target: u64) {
        let distance = target.wrapping_sub(own);
        let mut put = |value: u64, lowest: u32, count: u32| {
            let word = bytes.first_chunk_mut().expect("a field has four bytes");
            let mask = u32::MAX >> (u32::BITS - count);
            *word = (u32::from_le_bytes(*word) & !(mask << lowest) | (value as u32 & mask) << lowest)
                .to_le_bytes();
        };
        match self {
            Fixup::Distance | Fixup::Branch => put(distance, 0, 32),
            Fixup::Call26 | Fixup::Jump26 => put(distance / 4, 0, 26),
            Fixup::Page => {
                let pages = (target >> PAGE_BITS).wrapping_sub(own >> PAGE_BITS);
                put(pages, 29, 2);
                put(pages >> 2, 5, 19);
            }
            Fixup::SumInPage => put(target, 10, PAGE_BITS),
            Fixup::InPage(size) => put(target % (1 << PAGE_BITS) / u64::from(size), 10, PAGE_BITS),
            Fixup::Address => bytes[..8].copy_from_slice(&target.to_le_bytes()),
        }
    }
}

#[cfg(any(jit_host, feature = "object"))]
impl super::MachineCode {
    /// Every call reaches across so much code, with a margin for the veneers and the runtime that linking adds.
    const NEAR_BYTES: usize = 120 << 20;

    /// The most room that it takes in an image, with the padding before it.
    pub(crate) fn room(&self) -> usize {
        self.bytes.len() + Self::ALIGNMENT as usize
    }

    /// Makes sure that its calls reach across an image with so much code. Where they might not, each goes by way of a veneer
    /// that follows the function.
    pub(crate) fn reach_across(&mut self, image_bytes: usize) -> Result<(), crate::diag::Diagnostic> {
        use crate::diag::{Code, Diagnostic};

        if image_bytes <= Self::NEAR_BYTES {
            return Ok(());
        }
        let is_short = |it: &mut Relocation| matches!(it.field, Fixup::Call26 | Fixup::Jump26);
        let calls = Vec::from_iter(self.relocations.extract_if(.., is_short));
        let mut veneers = rustc_hash::FxHashMap::default();
        for call in calls {
            let veneer = *veneers.entry(call.symbol).or_insert_with(|| {
                let (jump, start) = ((self.isa.far_jump)(call.symbol), self.bytes.len() as u32);
                self.bytes.extend(jump.bytes);
                self.relocations.extend(
                    jump.relocations.iter().map(|&it| Relocation { offset: start + it.offset, ..it }),
                );
                start
            });
            if veneer as usize > Self::NEAR_BYTES {
                return Err(Diagnostic::new(Code::Limit, "the machine code of one function exceeds 120 MiB"));
            }
            call.field.fill(&mut self.bytes[call.offset as usize..], call.offset.into(), veneer.into());
        }
        Ok(())
    }
}
