//! Values on their way between the host's slots and the places of the program's convention.

use crate::catalog::Type;
use crate::mir::abi::{Place, WORD};
use crate::x86_64::emit::stubs::Transfer;

/// A vector register holds anything above an `f32`.
#[inline]
pub(super) fn clean(bits: u64, ty: Type) -> u64 {
    if ty == Type::F32 { bits as u32 as u64 } else { bits }
}

impl Transfer {
    /// # Safety
    /// `stack` must reach each place on the stack.
    pub(super) unsafe fn word(&mut self, place: Place) -> *mut u64 {
        match place {
            Place::Reg(reg) => self.registers[reg.index()].as_mut_ptr(),
            // SAFETY: the caller's promise.
            Place::Stack(offset) => unsafe { self.stack.add((offset / WORD) as usize) },
        }
    }

    /// # Safety
    /// As for `word`.
    pub(super) unsafe fn put(&mut self, places: &[Place], slots: &[u64]) {
        // SAFETY: the caller's promise.
        places.iter().zip(slots).for_each(|(&place, &bits)| unsafe { *self.word(place) = bits });
    }

    /// # Safety
    /// As for `word`, and each place must have been filled.
    pub(super) unsafe fn take(&mut self, places: &[Place], types: &[Type], slots: &mut [u64]) {
        for ((&place, &ty), slot) in places.iter().zip(types).zip(slots) {
            // SAFETY: the caller's promise.
            *slot = clean(unsafe { *self.word(place) }, ty);
        }
    }
}
