//! Stepping on AArch64, which has no trap flag: every instruction but the current one is replaced by a breakpoint.

use std::ffi::c_int;
use std::ops::Range;

use super::stepper::Effect;

/// DWARF's numbers of x19 to x29.
pub const PRESERVED: [c_int; 11] = [19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29];
pub const PRESERVED_BY_C: usize = PRESERVED.len();
pub const RETURN: &[u8] = &RET.to_le_bytes();

const BRK: u32 = 0xd420_0000;
const RET: u32 = 0xd65f_03c0;

unsafe extern "C" {
    fn __clear_cache(start: *mut u32, end: *mut u32);
    fn _Unwind_Find_FDE(address: usize, bases: &mut [usize; 3]) -> *const u8;
}

#[derive(Default)]
pub struct Stepping {
    /// Where each piece of code is put aside, and where a copy of it stands in.
    pieces: Vec<(*mut u32, Range<usize>)>,
    current: Option<usize>,
}

/// # Safety
/// The words are writable, and no other thread runs them.
unsafe fn patch(address: usize, words: &[u32]) {
    let start = address as *mut u32;
    // SAFETY: the caller's promise.
    unsafe {
        start.copy_from(words.as_ptr(), words.len());
        __clear_cache(start, start.add(words.len()));
    }
}

impl Stepping {
    /// Only this thread may use the code. What no unwind data covers, such as that data itself, stays as it is.
    pub fn new(code: &[Range<usize>]) -> Stepping {
        let replace = |range: &Range<usize>| {
            let (all, private) = (
                libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC,
                libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
            );
            // SAFETY: the range is one whole mapping, which `drop` moves back.
            unsafe {
                let marked = |at: usize| match (at as *const u32).read() {
                    word if word == 0 || _Unwind_Find_FDE(at, &mut [0; 3]).is_null() => word,
                    _ => BRK,
                };
                let stand_in = Vec::from_iter(range.clone().step_by(size_of::<u32>()).map(marked));
                let aside = libc::mmap(std::ptr::null_mut(), range.len(), all, private, -1, 0);
                move_mapping(range.start, aside as usize, range.len());
                libc::mmap(range.start as _, range.len(), all, private | libc::MAP_FIXED, -1, 0);
                patch(range.start, &stand_in);
                (aside.cast(), range.clone())
            }
        };
        Stepping { pieces: code.iter().map(replace).collect(), current: None }
    }

    /// Runs the work, with a `SIGTRAP` before each instruction of the code.
    pub fn through(run: impl FnOnce()) {
        run();
    }

    fn original(&self, address: usize) -> u32 {
        let (aside, range) = self.pieces.iter().find(|piece| piece.1.contains(&address)).unwrap();
        // SAFETY: the mapping that was put aside is as long as the range.
        unsafe { aside.byte_add(address - range.start).read() }
    }

    /// Lets one instruction run, and gives its address.
    pub fn advance(&mut self, machine: &libc::mcontext_t) -> usize {
        let address = machine.pc as usize;
        // SAFETY: both lie in the copy.
        unsafe {
            self.current.replace(address).inspect(|&last| patch(last, &[BRK]));
            patch(address, &[self.original(address)]);
        }
        address
    }

    pub fn stop(&mut self, _: &mut libc::mcontext_t) {
        *self = Stepping::default();
    }

    pub fn effect(&self, address: usize) -> Effect {
        const REGISTER: u32 = 0x1f << 5;
        match self.original(address) {
            RET => Effect::Return,
            // bl and blr; b and br; mov sp.
            word if word >> 26 == 0b100101 || word & !REGISTER == 0xd63f_0000 => Effect::Call,
            word if word >> 26 == 0b000101 || word & !REGISTER == 0xd61f_0000 => Effect::Jump,
            word if word & !REGISTER == 0x9100_001f => Effect::SetStack,
            _ => Effect::Other,
        }
    }
}

/// # Safety
/// Nothing needs what was at `to`.
unsafe fn move_mapping(from: usize, to: usize, bytes: usize) {
    // SAFETY: the caller's promise.
    let moved =
        unsafe { libc::mremap(from as _, bytes, bytes, libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED, to) };
    assert_eq!(moved as usize, to);
}

impl Drop for Stepping {
    fn drop(&mut self) {
        for (aside, range) in &self.pieces {
            // SAFETY: the original takes the place of the copy. That is filled first, since qemu notices only writes.
            unsafe {
                patch(range.start, std::slice::from_raw_parts(*aside, range.len() / size_of::<u32>()));
                move_mapping(*aside as usize, range.start, range.len());
            }
        }
    }
}
