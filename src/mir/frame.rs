//! The stack frame: where everything lies, and the steps that build it.
//!
//! From the stack pointer upward: the outgoing area, spill slots, local slots, saved vector registers,
//! pushed registers, the return address, and the caller's outgoing area. Where a call leaves the return address in
//! a register, the first push is a *frame record* of that and the frame pointer.

use smallvec::SmallVec;

use super::abi::{Abi, WORD};
use super::{Area, Class, Function, PReg, RegSet, Target};
use crate::air::SlotId;
use crate::base::IdVec;

/// Up to this many pages are probed one by one, and more in a loop.
const MOST_UNROLLED_PROBES: u32 = 4;

/// One step of a prologue. An epilogue undoes them in reverse.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Step {
    Push(PReg),
    /// Lowers the stack pointer by two words, and saves a word of each register, the first lowest.
    PushPair(PReg, Option<PReg>),
    /// Has the frame pointer point to the record that was just pushed.
    Link,
    /// Touches the memory this far below the stack pointer, so that a guard page is not jumped over.
    Probe(u32),
    /// Touches `count` pages below the stack pointer, `interval` bytes apart.
    ProbeLoop {
        count: u32,
        interval: u32,
    },
    Allocate(u32),
    /// Copies the stack pointer to the function's anchor.
    Anchor(PReg),
    /// Saves a whole vector register at this offset from the stack pointer.
    Save(PReg, i32),
}

pub(crate) type Steps = SmallVec<[Step; 10]>;

impl Step {
    /// How far it lowers the stack pointer.
    pub fn bytes(self) -> u32 {
        match self {
            Step::Push(_) => WORD,
            Step::PushPair(..) => 2 * WORD,
            Step::Allocate(bytes) => bytes,
            Step::Link | Step::Anchor(_) | Step::Probe(_) | Step::ProbeLoop { .. } | Step::Save(..) => 0,
        }
    }
}

/// The steps that push a word of each register, after a frame record if the target has those and one is wanted.
pub(crate) fn pushes(target: &Target, registers: RegSet, wants_record: bool) -> Steps {
    let Some(frame_pointer) = target.frame_pointer else {
        return registers.map(Step::Push).collect();
    };
    let mut steps = Steps::new();
    if wants_record {
        steps.extend([Step::PushPair(frame_pointer, target.link), Step::Link]);
    }
    for mut class in target.classes.map(|class| class & registers) {
        while let Some(first) = class.next() {
            steps.push(Step::PushPair(first, class.next()));
        }
    }
    steps
}

/// Touches each page of so many bytes below the stack pointer.
fn add_probes(steps: &mut Steps, bytes: u32, interval: u32) {
    match bytes / interval {
        count @ ..=MOST_UNROLLED_PROBES => steps.extend((1..=count).map(|page| Step::Probe(page * interval))),
        count => steps.push(Step::ProbeLoop { count, interval }),
    }
}

/// What the allocator found that a function needs.
#[derive(Clone, Copy, Default)]
pub(crate) struct Needs {
    /// The registers that it writes, or lets a callee write.
    pub written: RegSet,
    /// The size of its spill slots together.
    pub spill_words: u32,
    pub makes_calls: bool,
    /// The least size of the outgoing area.
    pub outgoing_bytes: u32,
}

#[derive(Default)]
pub(crate) struct Frame {
    pub steps: Steps,
    /// How far the steps lower the stack pointer.
    pub size: u32,
    /// The distance from the stack pointer to the return address, in a function that makes calls.
    pub return_address: u32,
    /// The size of the outgoing area, above which allocated stack starts.
    pub outgoing_bytes: u32,
    incoming: i32,
    spills: i32,
    locals: IdVec<SlotId, i32>,
}

impl Frame {
    /// A slot that wants more alignment than the stack has gets room to be aligned at run time.
    pub fn plan(target: &Target, platform: &Abi, function: &Function, needs: Needs) -> Frame {
        let abi = target.abi(function.abi);
        let saved = needs.written & abi.callee_saved;
        let is_pushed =
            |class: Class| class == Class::General || u32::from(abi.preserved_vector_bytes) == WORD;
        let pushed = RegSet::from_iter(saved.filter(|&reg| is_pushed(target.class_of(reg))));
        let (mut frame, vectors) = (Frame::default(), saved - pushed);

        let allocates = function.anchor.is_some();
        let granule = if allocates { abi.stack_alignment } else { WORD };
        let spills = function.outgoing_bytes.max(needs.outgoing_bytes).next_multiple_of(granule);
        // Allocated stack is aligned and leaves no red zone, as if for a call.
        let needs = Needs { makes_calls: needs.makes_calls || allocates, ..needs };
        let (mut end, mut alignment) = (spills + needs.spill_words * WORD, WORD);
        let mut place = |size: u32, align: u32| {
            let start = end.next_multiple_of(align.min(abi.stack_alignment));
            end = start + size + align.saturating_sub(abi.stack_alignment);
            alignment = alignment.max(align);
            start as i32
        };
        frame.locals.resize(function.slots.len(), 0);
        let mut by_alignment: SmallVec<[SlotId; 8]> = function.slots.ids().collect();
        by_alignment.sort_by_key(|&slot| function.slots[slot].align);
        for slot in by_alignment {
            frame.locals[slot] = place(function.slots[slot].size, function.slots[slot].align);
        }
        let whole = || u32::from(target.width(Class::Vector));
        let saves: SmallVec<[(PReg, i32); 10]> = vectors.map(|reg| (reg, place(whole(), whole()))).collect();

        // A record also touches the stack, so that a guard page cannot lie unseen across two frames.
        frame.steps = pushes(target, pushed, needs.makes_calls || target.frame_pointer.is_some() && end > 0);
        let above = target.pushed_by_call() + frame.steps.iter().map(|step| step.bytes()).sum::<u32>();

        // A stack that calls do not push to is aligned at all times.
        let is_aligned = needs.makes_calls || alignment > WORD || target.link.is_some();
        let alignment = if is_aligned { abi.stack_alignment } else { WORD };
        let mut allocated = (above + end).next_multiple_of(alignment) - above;
        // What fits in the red zone lies below the stack pointer.
        let mut below = 0;
        if !needs.makes_calls && spills == 0 && allocated <= abi.red_zone.min(platform.red_zone) {
            below = std::mem::take(&mut allocated) as i32;
        }
        if !function.setting.checks_stack {
            add_probes(&mut frame.steps, allocated, abi.probe_interval);
        }
        frame.steps.extend((allocated > 0).then_some(Step::Allocate(allocated)));
        frame.steps.extend(function.anchor.map(Step::Anchor));
        frame.steps.extend(saves.iter().map(|&(reg, offset)| Step::Save(reg, offset - below)));
        frame.locals.iter_mut().for_each(|offset| *offset -= below);
        let incoming = allocated + above;
        Frame {
            size: incoming - target.pushed_by_call(),
            return_address: incoming.saturating_sub(WORD),
            incoming: incoming as i32,
            outgoing_bytes: spills,
            spills: spills as i32 - below,
            ..frame
        }
    }

    /// The offset of an area from the stack pointer.
    #[inline]
    pub fn offset(&self, area: Area) -> i32 {
        match area {
            Area::Outgoing | Area::FirstOutgoing => 0,
            Area::Spill(slot) => self.spills + (slot * WORD) as i32,
            Area::Local(slot) => self.locals[slot],
            Area::Incoming => self.incoming,
        }
    }
}
