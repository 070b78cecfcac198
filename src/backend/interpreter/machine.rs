//! One call from the host: its stack of frames, the registers that steps work on, and the way in and out.
//!
//! A callee's frame starts at its arguments in the caller's. Links hold distances, not addresses, so the stack
//! can move: it starts as a small array on the host's stack, and goes to the heap when that is full.

use std::mem::MaybeUninit;

use super::dispatch;
use crate::air::FunctionId;
use crate::base::IdVec;
use crate::catalog::TrapKind;
use crate::diag::Pos;
use crate::runtime::{Context, Executable};

pub const SLOT_BYTES: u32 = size_of::<u64>() as u32;
pub const LINK_BYTES: u32 = 2 * SLOT_BYTES;
const FIRST_SLOTS: usize = 256;

/// A translated module.
pub struct SlotCode {
    pub words: Vec<u32>,
    pub entries: IdVec<FunctionId, Entry>,
    /// The first word of each step that may trap, in order.
    pub positions: Vec<(u32, Pos)>,
    pub stack_bytes: usize,
}

/// What a call from the host needs to know of a function.
#[derive(Clone, Copy)]
pub struct Entry {
    /// Its first word of code.
    pub start: usize,
    pub param_words: usize,
    pub result_words: usize,
}

/// The start of a function's code.
#[repr(C)]
pub struct Prologue {
    frame_bytes: u32,
    link: u32,
}

/// The way back to a caller.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Link {
    /// The last word of its call, which is the slot for the result.
    pub ip: *const u32,
    /// How many bytes lower its frame lies.
    pub distance: usize,
}

/// The hot state, which threaded handlers pass on in the processor's registers.
#[derive(Clone, Copy)]
pub struct Registers {
    /// The next word of code.
    pub ip: *const u32,
    pub frame: *mut u8,
    pub memory: *mut u8,
    pub machine: *mut Machine,
    /// The accumulators.
    pub bits: u64,
    pub single: f32,
    pub double: f64,
}

/// Why control does not pass to the next step.
#[derive(Clone, Copy)]
pub enum Exit {
    /// `ip` points to another instruction.
    Jump,
    /// A call needs a larger stack.
    Grow,
    Halt,
    Trap(TrapKind),
}

impl From<TrapKind> for Exit {
    #[inline(always)]
    fn from(kind: TrapKind) -> Exit {
        Exit::Trap(kind)
    }
}

pub type Flow = Result<(), Exit>;

pub struct Machine {
    pub memory_bytes: u64,
    pub cx: *mut Context,
    /// Where the registers stood when the handlers last returned.
    pub stopped: (*const u32, *mut u8),
    /// The call that waits for a larger stack.
    waiting: Option<(*const Prologue, Link)>,
    start: *mut u8,
    end: *mut u8,
    heap: Vec<u64>,
    /// The stack memory of the active functions that have some. It lies apart, since it must not move.
    areas: Vec<(Vec<u8>, *mut u8)>,
    /// The limit on the stack, less what the areas take.
    allowance: usize,
}

// SAFETY: the code was lowered from verified AIR, and touches raw memory only where that says so.
unsafe impl Executable for SlotCode {
    unsafe fn call(&self, cx: *mut Context, function: FunctionId, slots: &mut [u64]) -> Result<(), TrapKind> {
        let mut first = MaybeUninit::<[u64; FIRST_SLOTS]>::uninit();
        let (start, code) = (first.as_mut_ptr().cast::<u8>(), self.words.as_ptr());
        let mut machine = Machine {
            memory_bytes: 0,
            cx,
            stopped: (code, start),
            waiting: None,
            start,
            end: start.wrapping_add(size_of_val(&first).min(self.stack_bytes)),
            heap: Vec::new(),
            areas: Vec::new(),
            allowance: self.stack_bytes,
        };
        let machine = &raw mut machine;
        let mut r =
            Registers { ip: code, frame: start, memory: start, machine, bits: 0, single: 0.0, double: 0.0 };
        // SAFETY: the context is active. A frame has room for the function's arguments and for its results.
        unsafe {
            let (callee, entry) = (self.entry(function) as *const Prologue, self.entries[function]);
            r.frame = (*machine).make_room(start, callee)?;
            r.frame.cast::<u64>().copy_from_nonoverlapping(slots.as_ptr(), entry.param_words);
            (*machine).waiting = Some((callee, Link { ip: code, distance: 0 }));
            run(&mut r).inspect_err(|_| (*cx).active.trap_pos = self.position(r.ip))?;
            slots.as_mut_ptr().copy_from_nonoverlapping(r.frame.cast(), entry.result_words);
        }
        Ok(())
    }

    fn entry(&self, function: FunctionId) -> usize {
        self.words.as_ptr().wrapping_add(self.entries[function].start) as usize
    }

    fn code_bytes(&self) -> usize {
        size_of_val(&self.words[..])
    }
}

impl SlotCode {
    /// The position of the step that trapped, which has read at least one of its words.
    fn position(&self, ip: *const u32) -> Pos {
        let at = (ip.addr() - self.words.as_ptr().addr()) / size_of::<u32>();
        let passed = self.positions.partition_point(|&(start, _)| (start as usize) < at);
        self.positions[..passed].last().map_or(Pos::NONE, |entry| entry.1)
    }
}

/// Stack memory. A program decides how much it takes, so running out must not abort the process.
pub fn zeroed(bytes: usize) -> Result<Vec<u8>, TrapKind> {
    let mut area = Vec::new();
    area.try_reserve_exact(bytes).map_err(|_| TrapKind::StackExhausted)?;
    area.resize(bytes, 0);
    Ok(area)
}

/// Makes the waiting call, and runs to the end of the outermost function.
///
/// # Safety
/// The machine's context is active, and the frame holds the arguments.
unsafe fn run(r: &mut Registers) -> Result<(), TrapKind> {
    // SAFETY: the caller's promise; after `make_room`, `enter` succeeds and points to an instruction.
    unsafe {
        while let Some((callee, link)) = (*r.machine).waiting.take() {
            r.frame = (*r.machine).make_room(r.frame, callee)?;
            r.enter(callee, link);
            r.view_memory();
            let exit = dispatch::run(*r);
            (r.ip, r.frame) = (*r.machine).stopped;
            if let Exit::Trap(kind) = exit {
                return Err(kind);
            }
        }
    }
    Ok(())
}

impl Registers {
    /// Goes to the start of a function, whose arguments lie in the frame.
    ///
    /// # Safety
    /// The machine is running the code that `callee` is part of.
    #[inline(always)]
    pub unsafe fn enter(&mut self, callee: *const Prologue, link: Link) -> Exit {
        // SAFETY: the caller's promise; the link lies within the frame, which has been found to fit.
        unsafe {
            if (*self.machine).end.addr() - self.frame.addr() < (*callee).frame_bytes as usize {
                std::hint::cold_path();
                (*self.machine).waiting = Some((callee, link));
                return Exit::Grow;
            }
            self.frame.add((*callee).link as usize).cast::<Link>().write(link);
            self.ip = callee.add(1).cast();
        }
        Exit::Jump
    }

    /// Catches up with the memory, which anything outside the handlers may have grown.
    ///
    /// # Safety
    /// The machine's context is active.
    #[inline(always)]
    pub unsafe fn view_memory(&mut self) {
        // SAFETY: the caller's promise.
        unsafe {
            let view = (*(*self.machine).cx).memory;
            (self.memory, (*self.machine).memory_bytes) = (view.base, view.len as u64);
        }
    }
}

impl Machine {
    /// Grows the stack until the callee's frame fits at `frame`, and returns where that then lies.
    ///
    /// # Safety
    /// `frame` lies in the stack, and `callee` is a function's code.
    unsafe fn make_room(&mut self, frame: *mut u8, callee: *const Prologue) -> Result<*mut u8, TrapKind> {
        let (used, size) = (frame.addr() - self.start.addr(), self.end.addr() - self.start.addr());
        // SAFETY: the caller's promise.
        let needed = used.saturating_add(unsafe { (*callee).frame_bytes } as usize);
        if needed > self.allowance {
            return Err(TrapKind::StackExhausted);
        } else if needed > size {
            let (bytes, mut heap) = (needed.saturating_mul(4).min(self.allowance), Vec::<u64>::new());
            heap.try_reserve_exact(bytes.div_ceil(SLOT_BYTES as usize))
                .map_err(|_| TrapKind::StackExhausted)?;
            let start = heap.as_mut_ptr().cast::<u8>();
            // SAFETY: the new stack is the larger.
            unsafe { start.copy_from_nonoverlapping(self.start, size) };
            (self.start, self.end, self.heap) = (start, start.wrapping_add(bytes), heap);
        }
        Ok(self.start.wrapping_add(used))
    }

    #[inline(never)]
    pub fn reserve(&mut self, frame: *mut u8, bytes: usize, align: usize) -> Result<(), TrapKind> {
        let left = self
            .allowance
            .checked_sub(bytes + align)
            .filter(|&left| frame.addr() - self.start.addr() <= left);
        self.allowance = left.ok_or(TrapKind::StackExhausted)?;
        let mut area = zeroed(bytes + align)?;
        let start = area.as_mut_ptr();
        self.areas.push((area, start.wrapping_add(start.addr().wrapping_neg() % align)));
        Ok(())
    }

    #[inline(never)]
    pub fn release(&mut self) {
        self.allowance += self.areas.pop().map_or(0, |area| area.0.len());
    }

    /// The stack memory of the running function.
    #[inline(always)]
    pub fn reserved(&self) -> *mut u8 {
        self.areas.last().map_or(std::ptr::null_mut(), |area| area.1)
    }
}
