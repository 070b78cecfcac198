//! From the stack code of one verified function to steps on the slots of its frame.
//!
//! A frame holds the locals, then the link to the caller, then a slot for each depth of the stack: its home.
//! Locals and constants that are pushed stay symbolic until a step reads them or control leaves the block. A
//! result also lands in the accumulator of its class, which later steps read in place of the slot.
//! Depths count slots, so a wide value stands at several, as so many words.

mod heights;
mod instructions;
mod values;
mod wide;
mod zeroing;

use std::ops::Range;

use heights::Heights;
use smallvec::SmallVec;

use super::forms::{Form, Op, Sink, Source};
use super::machine::{LINK_BYTES, Landing, SLOT_BYTES};
use crate::air::*;
use crate::base::IdVec;
use crate::catalog::{Intrinsic, Opcode, OperandKind, Role, Type};
use crate::diag::Pos;
use crate::runtime::Handler;
use crate::runtime::context::Layout;

/// Bounds that keep the work per instruction constant.
const MOST_SYMBOLIC: usize = 16;
const MOST_LOOKAHEAD: usize = 6;
/// Clearing more locals than this one by one is slower than clearing their whole range.
const MOST_CLEARED_SINGLY: u32 = 4;

/// A word of code, before the distances to other code are known.
#[derive(Clone, Copy)]
pub enum Word {
    Plain(u32),
    Block(BlockId),
    Function(FunctionId),
}

pub struct Step {
    pub op: Op,
    /// With the sink `Accumulator`, writing the slot as well is needless but harmless.
    pub form: Form,
    /// Its inputs, then what else its body reads, then its result's slot or its target.
    pub words: Range<usize>,
    /// Where a trap in it is reported.
    pub pos: Pos,
    /// Whether control can arrive here by a jump.
    pub is_target: bool,
}

/// A lowered function. Its buffers are reused for the next.
#[derive(Default)]
pub struct Lowered {
    pub steps: Vec<Step>,
    pub words: Vec<Word>,
    /// The first step of each reachable block.
    pub starts: IdVec<BlockId, usize>,
    /// The steps that an exception does not pass, each with its landing if it has one.
    pub catches: Vec<(usize, Option<Landing<BlockId>>)>,
    pub frame_bytes: u64,
    /// The offset in the frame of the link to the caller.
    pub link: u32,
    is_target: IdVec<BlockId, bool>,
    /// A buffer for [`zeroing::read_before_set`].
    assigned: IdVec<BlockId, Option<u128>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Value {
    /// At this byte offset in the frame.
    Slot(u32),
    Constant(u64),
}

/// A value, and the type that a step reads it as.
type Input = (Value, Type);
/// How steps read a value whose type they ignore.
const BITS: Type = Type::I64;

#[derive(Clone, Copy)]
struct Accumulator {
    /// The slot whose value it holds.
    slot: u32,
    /// The step that made the value, as long as nothing has read the slot itself.
    producer: Option<usize>,
}

/// What is known of the accumulators when none holds a value of use.
const NO_ACCUMULATORS: [Option<Accumulator>; 3] = [None; 3];

/// The accumulator of a type: the one for bits, for single floats or for double ones.
fn class(ty: Type) -> usize {
    if ty.is_float() { ty.bytes() as usize / 4 } else { 0 }
}

fn halves(bits: u64) -> [Word; 2] {
    [Word::Plain(bits as u32), Word::Plain((bits >> 32) as u32)]
}

struct Lowering<'a> {
    out: &'a mut Lowered,
    decls: &'a Declarations,
    body: &'a Body,
    cfg: &'a Cfg,
    layout: Layout,
    /// `None` if each value takes one slot.
    heights: Option<&'a Heights>,
    /// The slots that the function's results take.
    results: u32,
    /// The offset of each piece of stack memory.
    slot_offsets: IdVec<SlotId, u32>,
    /// Whether it has any, or allocates some.
    has_stack_memory: bool,
    /// What is left of the current block.
    rest: &'a [Inst],
    pos: Pos,
    depth: u32,
    /// The values that are not in their homes, with their depths, deepest first.
    symbolic: SmallVec<[(u32, Value); MOST_SYMBOLIC]>,
    accumulators: [Option<Accumulator>; 3],
    /// Whether a jump can lead to the next step.
    at_target: bool,
}

/// Returns `None` if the frame is too large for its offsets to fit in a word.
pub fn lower(verified: &Verified, layout: Layout, function: FunctionId, out: &mut Lowered) -> Option<()> {
    let decls = &*verified.module.decls;
    let body = &verified.module.bodies[function];
    let cfg = verified.cfg(function);
    let heights = verified.has_wide_values().then(|| Heights::of(decls, body, cfg));
    let (heights, signature) = (heights.as_ref(), decls.signature_of(function));
    let locals = heights.map_or(body.locals.len(), |heights| heights.locals[body.locals.len()] as usize);
    let results = signature.result_words();
    let max_depth = heights.map_or(cfg.max_depth, |heights| heights.most);
    let link = locals.max(results) as u64 * u64::from(SLOT_BYTES);
    out.frame_bytes = link + u64::from(LINK_BYTES) + u64::from(max_depth) * u64::from(SLOT_BYTES);
    i32::try_from(out.frame_bytes).ok()?;
    out.link = link as u32;
    out.steps.clear();
    out.words.clear();
    out.catches.clear();
    out.starts.reset(cfg.len(), 0);
    out.is_target.reset(cfg.len(), false);
    let depth_at = |block| heights.map_or(cfg.entry_depth(block), |heights| heights.at_entry(block));
    let reachable = cfg.blocks().filter_map(|block| Some((block, depth_at(block)?)));
    for &(kind, target) in reachable.clone().flat_map(|(block, _)| cfg.successors(block)) {
        out.is_target[target] |= kind != EdgeKind::FallThrough;
    }
    let mut lowering = Lowering {
        out,
        decls,
        body,
        cfg,
        layout,
        heights,
        results: results as u32,
        slot_offsets: IdVec::default(),
        has_stack_memory: !body.slots.is_empty()
            || verified.used().has(Intrinsic::STACK_ALLOC)
                && body.code.iter().any(|inst| inst.intrinsic == Intrinsic::STACK_ALLOC),
        rest: &[],
        pos: Pos::NONE,
        depth: 0,
        symbolic: SmallVec::new(),
        accumulators: NO_ACCUMULATORS,
        at_target: true,
    };
    lowering.clear_locals(signature.params.len());
    lowering.reserve_stack_memory();
    let mut blocks = reachable.peekable();
    while let Some((block, depth)) = blocks.next() {
        lowering.block(block, depth, blocks.peek().map(|next| next.0));
    }
    Some(())
}

fn op_of(inst: &Inst) -> Option<Op> {
    Op::of(inst.intrinsic()?)
}

impl Lowering<'_> {
    /// The offset of the local with this index, or with one past the last, of their end.
    fn slot_of(&self, local: u32) -> u32 {
        self.heights.map_or(local, |heights| heights.locals[local as usize]) * SLOT_BYTES
    }

    /// For an instruction that reads or assigns to a local of one slot: which of these it does, and that slot.
    fn local_access(&self, inst: &Inst) -> Option<(Role, u32)> {
        inst.local().filter(|_| !inst.ty.is_wide()).map(|(local, role)| (role, self.slot_of(local.0)))
    }
}
