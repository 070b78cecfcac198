//! Values on their way between the host's slots and the places of the program's convention.

use std::mem::MaybeUninit;

use crate::air::Signature;
use crate::backend::target::HOST;
use crate::catalog::Type;
use crate::codegen::host::Transfer;
use crate::mir::abi::{Place, Places, WORD};
use crate::mir::{Class, PReg};

pub(super) fn places(signature: &Signature) -> Places {
    let target = HOST.target;
    target.abi(target.program_abi).places(&signature.params, &signature.results)
}

/// The general registers for arguments, and those for results, in order. The optimizer sees them as constants.
#[inline(always)]
pub(super) fn general_registers() -> [&'static [PReg]; 2] {
    let target = HOST.target;
    let abi = &target.abis[target.program_abi.0 as usize];
    [abi.arguments[Class::General as usize], abi.results[Class::General as usize]]
}

/// A vector register holds anything above a value that is narrower than a word.
#[inline]
pub(super) fn clean(bits: u64, ty: Type) -> u64 {
    bits & u64::MAX >> (u8::BITS * WORD.saturating_sub(ty.bytes()))
}

impl Transfer {
    /// Makes one in `room`, with no register filled. A struct literal would clear them all, a good part of a short call.
    #[inline(always)]
    pub(super) fn new_in(
        room: &mut MaybeUninit<Transfer>,
        stack: *mut u64,
        stack_words: usize,
    ) -> &mut Transfer {
        // SAFETY: the room is valid, and these are the only fields that need a value.
        unsafe {
            (&raw mut (*room.as_mut_ptr()).stack).write(stack);
            (&raw mut (*room.as_mut_ptr()).stack_words).write(stack_words);
            room.assume_init_mut()
        }
    }

    /// The first word of a place.
    ///
    /// # Safety
    /// `stack` must reach each place on the stack.
    #[inline]
    pub(super) unsafe fn word(&mut self, place: Place) -> *mut u64 {
        match place {
            Place::Reg(reg) => self.registers[reg.index()].as_mut_ptr().cast(),
            // SAFETY: the caller's promise.
            Place::Stack(offset) => unsafe { self.stack.add((offset / WORD) as usize) },
        }
    }

    /// # Safety
    /// As for `word`, and the places must be those of these types.
    pub(super) unsafe fn put(&mut self, places: &[Place], types: &[Type], mut slots: &[u64]) {
        for (&place, ty) in places.iter().zip(types) {
            let words = slots.split_off(..ty.words()).expect("each value has its slots");
            // SAFETY: the caller's promise; a place has room for its type.
            unsafe { self.word(place).copy_from_nonoverlapping(words.as_ptr(), words.len()) };
        }
    }

    /// # Safety
    /// As for `put`, and each place must have been filled.
    pub(super) unsafe fn take(&mut self, places: &[Place], types: &[Type], mut slots: &mut [u64]) {
        for (&place, &ty) in places.iter().zip(types) {
            let words = slots.split_off_mut(..ty.words()).expect("each value has its slots");
            // SAFETY: the caller's promise.
            unsafe { self.word(place).copy_to_nonoverlapping(words.as_mut_ptr(), words.len()) };
            words[0] = clean(words[0], ty);
        }
    }
}
