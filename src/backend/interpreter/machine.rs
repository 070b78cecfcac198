//! One call from the host: its stack of frames, the registers that steps work on, and the way in and out.
//!
//! A callee's frame starts at its arguments in the caller's. Links hold distances, not addresses, so the stack
//! can move: it starts as a small array on the host's stack, and goes to the heap when that is full.

use std::mem::MaybeUninit;
use std::ops::Range;

use smallvec::SmallVec;

use super::dispatch;
use crate::air::FunctionId;
use crate::base::IdVec;
use crate::catalog::TrapKind;
use crate::diag::Pos;
use crate::runtime::{Context, Executable};

pub const SLOT_BYTES: u32 = size_of::<u64>() as u32;
pub const LINK_BYTES: u32 = 2 * SLOT_BYTES;
/// The size of the first stack, which lies on the host's.
const FIRST_SLOTS: usize = 256;
/// What `stack.alloc` aligns to, and what it takes besides the bytes that it is asked for.
pub const ALLOCATION_ALIGNMENT: usize = 16;
pub const ALLOCATION_OVERHEAD: usize = 4 * ALLOCATION_ALIGNMENT;

/// A translated module.
pub struct SlotCode {
    pub words: Vec<u32>,
    pub entries: IdVec<FunctionId, Entry>,
    /// The first word of each step that may trap, in order.
    pub positions: Vec<(u32, Pos)>,
    /// The steps at which an exception stops, in order.
    pub catches: Vec<Catch>,
    pub stack_bytes: usize,
}

/// A call or throw that an exception does not pass.
pub struct Catch {
    /// Its words. A step that has begun points past the first.
    pub words: Range<usize>,
    /// A `call_ptr` has none: it turns the exception into a trap.
    pub landing: Option<Landing<usize>>,
}

/// Where the code goes on after an exception.
#[derive(Clone, Copy)]
pub struct Landing<Place> {
    /// A block while the function is lowered, and afterwards the index of its first word.
    pub start: Place,
    /// The offset of the slot that gets the exception.
    pub slot: u32,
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
    /// The bounds of the stack of frames, and its memory once it has left the host's stack.
    start: *mut u8,
    end: *mut u8,
    heap: Vec<u64>,
    /// The stack memory of the active functions that have some. It lies apart, since it must not move.
    areas: Vec<Area>,
    /// The limit on the stack, less what the areas take.
    allowance: usize,
}

/// The stack memory of one function.
struct Area {
    /// The offset of its frame in the stack.
    owner: usize,
    /// Where its slots start.
    start: *mut u8,
    /// Those, and then what it has allocated.
    parts: SmallVec<[Vec<u8>; 1]>,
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
            while let Err(kind) = run(&mut r) {
                (*cx).active.trap_pos = self.position(r.ip);
                if (*cx).active.thrown == 0 || !self.unwind(&mut r) {
                    return Err(kind);
                }
            }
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
    fn index_of(&self, ip: *const u32) -> usize {
        (ip.addr() - self.words.as_ptr().addr()) / size_of::<u32>()
    }

    /// Leaves frames until one catches the exception that is thrown, and says whether one does.
    ///
    /// # Safety
    /// The registers are those with which a step of this code has just stopped.
    #[cold]
    unsafe fn unwind(&self, r: &mut Registers) -> bool {
        // SAFETY: the caller's promise. Each frame has its link where its function's prologue says.
        unsafe {
            let thrown = &mut (*(*r.machine).cx).active.thrown;
            // The outermost function returns to the first word.
            while let at @ 1.. = self.index_of(r.ip) {
                let passed = &self.catches[..self.catches.partition_point(|catch| catch.words.start < at)];
                if let Some(catch) = passed.last().filter(|catch| at <= catch.words.end) {
                    let exception = std::mem::take(thrown);
                    let Some(Landing { start, slot }) = catch.landing else { return false };
                    (*r.machine).release_above(r.frame);
                    r.frame.add(slot as usize).cast::<u64>().write(exception);
                    r.ip = self.words.as_ptr().add(start);
                    return true;
                }
                let function =
                    &self.entries.as_slice()[self.entries.partition_point(|entry| entry.start < at) - 1];
                let prologue = self.words.as_ptr().add(function.start).cast::<Prologue>();
                let link = r.frame.add((*prologue).link as usize).cast::<Link>().read();
                (r.ip, r.frame) = (link.ip, r.frame.sub(link.distance));
            }
        }
        false
    }

    /// The position of the step that trapped, which has read at least one of its words.
    fn position(&self, ip: *const u32) -> Pos {
        let at = self.index_of(ip);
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

/// The first address in an area that is a multiple of `align`.
pub fn aligned(area: &mut [u8], align: usize) -> *mut u8 {
    area.as_mut_ptr().map_addr(|start| start.next_multiple_of(align))
}

/// Makes the waiting call if there is one, or else resumes at `ip`, and runs to the end of the outermost function.
///
/// # Safety
/// The machine's context is active, and the frame holds the arguments, or what the code at `ip` expects.
unsafe fn run(r: &mut Registers) -> Result<(), TrapKind> {
    // SAFETY: the caller's promise; after `make_room`, `enter` succeeds and points to an instruction.
    unsafe {
        loop {
            if let Some((callee, link)) = (*r.machine).waiting.take() {
                r.frame = (*r.machine).make_room(r.frame, callee)?;
                r.enter(callee, link);
            }
            r.view_memory();
            let exit = dispatch::run(*r);
            (r.ip, r.frame) = (*r.machine).stopped;
            match exit {
                Exit::Trap(kind) => return Err(kind),
                Exit::Halt => return Ok(()),
                Exit::Grow | Exit::Jump => {}
            }
        }
    }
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

    /// Zeroed bytes that count against the limit on the stack.
    fn take(&mut self, frame: *mut u8, bytes: usize) -> Result<Vec<u8>, TrapKind> {
        let left = self.allowance.checked_sub(bytes).filter(|&left| frame.addr() - self.start.addr() <= left);
        self.allowance = left.ok_or(TrapKind::StackExhausted)?;
        zeroed(bytes)
    }

    /// Gives the function that is starting its stack memory.
    #[inline(never)]
    pub fn reserve(&mut self, frame: *mut u8, bytes: usize, align: usize) -> Result<(), TrapKind> {
        let mut slots = self.take(frame, bytes + align)?;
        let (owner, start) = (frame.addr() - self.start.addr(), aligned(&mut slots, align));
        self.areas.push(Area { owner, start, parts: [slots].into() });
        Ok(())
    }

    /// Adds to what the running function has reserved. Null means that the stack is exhausted.
    #[inline(never)]
    pub fn allocate(&mut self, frame: *mut u8, bytes: u64) -> *mut u8 {
        let bytes = usize::try_from(bytes).unwrap_or(usize::MAX).saturating_add(ALLOCATION_OVERHEAD);
        let (Ok(mut part), Some(area)) = (self.take(frame, bytes), self.areas.last_mut()) else {
            return std::ptr::null_mut();
        };
        let start = aligned(&mut part, ALLOCATION_ALIGNMENT);
        area.parts.push(part);
        start
    }

    #[inline(never)]
    pub fn release(&mut self) {
        self.allowance += self.areas.pop().iter().flat_map(|area| &area.parts).map(Vec::len).sum::<usize>();
    }

    /// Releases the areas of all that a frame has called.
    fn release_above(&mut self, frame: *mut u8) {
        while self.areas.last().is_some_and(|area| area.owner > frame.addr() - self.start.addr()) {
            self.release();
        }
    }

    /// The stack memory of the running function.
    #[inline(always)]
    pub fn reserved(&self) -> *mut u8 {
        self.areas.last().map_or(std::ptr::null_mut(), |area| area.start)
    }
}
