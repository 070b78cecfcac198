//! From the stack code of one verified function to steps on the slots of its frame.
//!
//! A frame holds the locals, then the link to the caller, then a slot for each depth of the stack: its home.
//! Locals and constants that are pushed stay symbolic until a step reads them or control leaves the block. A
//! result also lands in the accumulator of its class, which later steps read in place of the slot.

use std::mem::offset_of;
use std::ops::Range;

use smallvec::SmallVec;

use super::forms::{Form, Op, Sink, Source};
use super::machine::{LINK_BYTES, SLOT_BYTES};
use super::{steps, zeroing};
use crate::air::*;
use crate::base::IdVec;
use crate::catalog::{Control, Opcode, OperandKind, Role, TrapKind, Type};
use crate::diag::Pos;
use crate::runtime::context::Layout;
use crate::runtime::{Context, Handler, handler};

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
    pub frame_bytes: u64,
    pub link: u32,
    is_target: IdVec<BlockId, bool>,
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

fn class(ty: Type) -> usize {
    usize::from(ty == Type::F32) + 2 * usize::from(ty == Type::F64)
}

fn halves(bits: u64) -> [Word; 2] {
    [Word::Plain(bits as u32), Word::Plain((bits >> 32) as u32)]
}

struct Lowering<'a> {
    out: &'a mut Lowered,
    decls: &'a Declarations,
    body: &'a Body,
    cfg: &'a Cfg,
    results: u32,
    /// The offset of each piece of stack memory.
    slot_offsets: IdVec<SlotId, u32>,
    /// What is left of the current block.
    rest: &'a [Inst],
    pos: Pos,
    depth: u32,
    /// The values that are not in their homes, with their depths, deepest first.
    symbolic: SmallVec<[(u32, Value); MOST_SYMBOLIC]>,
    accumulators: [Option<Accumulator>; 3],
    at_target: bool,
}

/// Returns `None` if the frame is too large for its offsets to fit in a word.
pub fn lower(verified: &Verified, function: FunctionId, out: &mut Lowered) -> Option<()> {
    let (decls, body, cfg) =
        (&*verified.module.decls, &verified.module.bodies[function], verified.cfg(function));
    let Signature { params, results, .. } = decls.signature_of(function);
    let link = body.locals.len().max(results.len()) as u64 * u64::from(SLOT_BYTES);
    out.frame_bytes = link + u64::from(LINK_BYTES) + u64::from(cfg.max_depth) * u64::from(SLOT_BYTES);
    i32::try_from(out.frame_bytes).ok()?;
    out.link = link as u32;
    out.steps.clear();
    out.words.clear();
    out.starts.reset(cfg.len(), 0);
    out.is_target.reset(cfg.len(), false);
    let reachable = cfg.blocks().filter_map(|block| Some((block, cfg.entry_depth(block)?)));
    for &(kind, target) in reachable.clone().flat_map(|(block, _)| cfg.successors(block)) {
        out.is_target[target] |= kind != EdgeKind::FallThrough;
    }
    let mut lowering = Lowering {
        out,
        decls,
        body,
        cfg,
        results: results.len() as u32,
        slot_offsets: IdVec::default(),
        rest: &[],
        pos: Pos::NONE,
        depth: 0,
        symbolic: SmallVec::new(),
        accumulators: [None; 3],
        at_target: true,
    };
    lowering.prologue(params.len());
    let mut blocks = reachable.peekable();
    while let Some((block, depth)) = blocks.next() {
        lowering.block(block, depth, blocks.peek().map(|next| next.0));
    }
    Some(())
}

/// The stack and the accumulators.
impl Lowering<'_> {
    fn home(&self, depth: u32) -> u32 {
        self.out.link + LINK_BYTES + depth * SLOT_BYTES
    }

    fn is_in_home(&self, value: Value) -> bool {
        matches!(value, Value::Slot(slot) if slot >= self.home(0))
    }

    fn push(&mut self, value: Value) {
        if !self.is_in_home(value) {
            if self.symbolic.len() == MOST_SYMBOLIC {
                let oldest = self.symbolic[0].0;
                self.settle(|depth, _| depth == oldest);
            }
            self.symbolic.push((self.depth, value));
        }
        self.depth += 1;
    }

    fn pop(&mut self) -> Value {
        self.depth -= 1;
        match self.symbolic.last() {
            Some(&(depth, value)) if depth == self.depth => {
                self.symbolic.pop();
                value
            }
            _ => Value::Slot(self.home(self.depth)),
        }
    }

    fn truncate(&mut self, depth: u32) {
        self.depth = depth;
        self.symbolic.retain(|entry| entry.0 < depth);
    }

    /// Moves the symbolic values that `which` picks to their homes.
    fn settle(&mut self, which: impl Fn(u32, Value) -> bool) {
        while let Some(index) = self.symbolic.iter().position(|&(depth, value)| which(depth, value)) {
            let (depth, value) = self.symbolic.remove(index);
            self.copy(value, self.home(depth));
        }
    }

    /// Pops `count` values, having moved them to their homes, and returns the first of those.
    fn pop_in_place(&mut self, count: usize) -> u32 {
        let base = self.depth - count as u32;
        self.settle(|depth, _| depth >= base);
        self.depth = base;
        self.home(base)
    }

    /// Prepares for other code to read any value from its home.
    fn expose_homes(&mut self) {
        self.accumulators.iter_mut().flatten().for_each(|held| held.producer = None);
    }

    fn overwrite(&mut self, slot: u32) {
        self.accumulators.iter_mut().for_each(|held| *held = held.filter(|held| held.slot != slot));
    }

    fn copy(&mut self, value: Value, slot: u32) {
        if value != Value::Slot(slot) {
            self.emit(Op::COPY, &[(value, BITS)], Sink::Slot, [Word::Plain(slot)]);
            self.overwrite(slot);
        }
    }

    fn copy_range(&mut self, from: u32, to: u32, count: u32) {
        self.plain(Op::COPY_RANGE, [from, to, count]);
        self.accumulators = [None; 3];
    }

    fn shuffle(&mut self, pops: usize, pushes: &[u8]) {
        let mut popped: SmallVec<[Value; 4]> = (0..pops).map(|_| self.pop()).collect();
        popped.reverse();
        let (base, mut spare) = (self.depth, self.home(self.depth + pops.max(pushes.len()) as u32));
        let mut delayed = SmallVec::<[(u32, u32); 4]>::new();
        for (index, &from) in pushes.iter().enumerate().filter(|&(index, &from)| index != from as usize) {
            let (value, home) = (popped[from as usize], self.home(base + index as u32));
            if self.is_in_home(value) {
                self.expose_homes();
                // A home that another value may still be read from is written last.
                let is_busy = popped.get(index).is_some_and(|&old| self.is_in_home(old));
                self.copy(value, if is_busy { spare } else { home });
                if is_busy {
                    delayed.push((spare, home));
                    spare += SLOT_BYTES;
                    self.out.frame_bytes = self.out.frame_bytes.max(spare.into());
                }
            }
        }
        delayed.into_iter().for_each(|(spare, home)| self.copy(Value::Slot(spare), home));
        pushes.iter().for_each(|&from| self.push(popped[from as usize]));
    }

    fn slide(&mut self, keep: u32, discard: u32) {
        let base = self.depth - keep - discard;
        if keep == 1 {
            let value = self.pop();
            self.truncate(base);
            if self.is_in_home(value) {
                self.copy(value, self.home(base));
            }
            return self.push(value);
        } else if keep > 0 {
            let from = self.pop_in_place(keep as usize);
            self.copy_range(from, self.home(base), keep);
        }
        self.truncate(base);
        self.depth += keep;
    }
}

/// Making steps.
impl Lowering<'_> {
    fn plain<const N: usize>(&mut self, op: Op, words: [u32; N]) {
        self.emit(op, &[], Sink::Slot, words.map(Word::Plain));
    }

    /// Adds a step, in the cheapest form that has a handler. `inputs` have just been popped.
    fn emit(&mut self, op: Op, inputs: &[Input], sink: Sink, rest: impl IntoIterator<Item = Word>) {
        let (op, form, order) = self.cheapest(op, inputs, sink);
        let mut words = SmallVec::<[Word; 6]>::new();
        for (index, &from) in order[..inputs.len()].iter().enumerate() {
            match (inputs[from], form.source(index)) {
                ((Value::Constant(bits), ty), Source::Immediate) => {
                    words.extend_from_slice(&halves(bits)[..ty.bytes().div_ceil(4) as usize]);
                }
                ((constant @ Value::Constant(_), _), _) => {
                    let home = self.home(self.depth + from as u32);
                    self.copy(constant, home);
                    words.push(Word::Plain(home));
                }
                ((_, ty), Source::Accumulator) => {
                    if let Some(producer) = self.accumulators[class(ty)].and_then(|held| held.producer) {
                        let form = &mut self.out.steps[producer].form;
                        *form = form.with_sink(Sink::Accumulator);
                    }
                }
                ((Value::Slot(slot), _), _) => words.push(Word::Plain(slot)),
            }
        }
        let start = self.out.words.len();
        self.out.words.extend(words.into_iter().chain(rest));
        let is_target = std::mem::take(&mut self.at_target);
        self.out.steps.push(Step { op, form, words: start..self.out.words.len(), pos: self.pos, is_target });
    }

    /// The operation, its form, and the order in which it takes the inputs.
    fn cheapest(&self, op: Op, inputs: &[Input], sink: Sink) -> (Op, Form, [usize; 3]) {
        // Each input can come from a slot; `best` is the other source that it offers, and what that saves.
        let best = |&(value, ty): &Input| match (value, self.accumulators[class(ty)]) {
            (Value::Constant(_), _) => (Source::Immediate, 4),
            (Value::Slot(slot), Some(held)) if held.slot == slot => (Source::Accumulator, 1),
            _ => (Source::Slot, 0),
        };
        let best: SmallVec<[(Source, u32); 3]> = inputs.iter().map(best).collect();
        let (plain, mirrored) = (Form::PLAIN.with_sink(sink), op.facts().mirror.map(|op| (op, [1, 0, 2])));
        let (mut choice, mut most_saved) = ((op, plain, [0, 1, 2]), 0);
        for (op, order) in [(op, [0, 1, 2])].into_iter().chain(mirrored) {
            for subset in 1..1 << inputs.len() {
                let (mut form, mut saved) = (plain, 0);
                for index in (0..inputs.len()).filter(|index| subset >> index & 1 != 0) {
                    form = form.with_source(index, best[order[index]].0);
                    saved += best[order[index]].1;
                }
                if saved > most_saved && op.has(form) {
                    (choice, most_saved) = ((op, form, order), saved);
                }
            }
        }
        choice
    }

    /// Adds a step with a result of type `ty`, and hands that straight to a branch or assignment that follows.
    fn produce(&mut self, op: Op, inputs: &[Input], words: &[Word], ty: Type) {
        let followed_by = |last| words.iter().copied().chain([last]);
        if let Some((target, is_taken_if, length)) = self.branch_ahead() {
            let sink = |is_taken_if| if is_taken_if { Sink::JumpIf } else { Sink::JumpUnless };
            let opposite = if op.facts().zero_test { Some(Op::TEST) } else { op.facts().opposite };
            let mut choices =
                [(op, sink(is_taken_if))].into_iter().chain(opposite.zip(Some(sink(!is_taken_if))));
            if let Some((op, sink)) = choices.find(|&(op, sink)| op.has(Form::PLAIN.with_sink(sink))) {
                self.rest = &self.rest[length..];
                return self.jump(op, inputs, sink, followed_by(Word::Block(target)));
            }
        }
        while self.rest.first().and_then(op_of).is_some_and(|op| op.facts().same_bits) {
            self.rest = &self.rest[1..];
        }
        let assignment = self.rest.first().and_then(local_access).filter(|access| access.0 != Role::Get);
        let slot = assignment.map_or(self.home(self.depth), |access| access.1);
        self.settle(|_, value| value == Value::Slot(slot));
        self.emit(op, inputs, Sink::Slot, followed_by(Word::Plain(slot)));
        self.overwrite(slot);
        let producer = assignment.is_none().then(|| self.out.steps.len() - 1);
        self.accumulators[class(ty)] = Some(Accumulator { slot, producer });
        // An assignment now finds that the local is given its own value.
        self.push(Value::Slot(slot));
    }

    /// If the next instructions only branch on the top value: where to, whether when it is nonzero, and
    /// how many they are.
    fn branch_ahead(&self) -> Option<(BlockId, bool, usize)> {
        let mut is_negated = false;
        for (length, inst) in (1..=MOST_LOOKAHEAD).zip(self.rest) {
            if matches!(inst.opcode, Opcode::JmpIf | Opcode::JmpIfNot) {
                let target = self.cfg.block_of(inst.imm.id());
                return Some((target, (inst.opcode == Opcode::JmpIf) != is_negated, length));
            }
            let facts = op_of(inst).map(Op::facts).filter(|facts| facts.same_bits || facts.zero_test)?;
            is_negated ^= facts.zero_test;
        }
        None
    }

    /// Adds a step that may go to another block, which expects every value in its home.
    fn jump(&mut self, op: Op, inputs: &[Input], sink: Sink, rest: impl IntoIterator<Item = Word>) {
        self.settle(|_, _| true);
        self.emit(op, inputs, sink, rest);
        self.expose_homes();
    }

    /// Adds a call of a function that finds its arguments in slots, and leaves its results there.
    fn runtime(&mut self, handler: Handler, imm: Imm, pops: usize, pushes: usize) {
        let base = Word::Plain(self.pop_in_place(pops));
        let words = [halves(handler as usize as u64), halves(imm.0)];
        self.emit(Op::RUNTIME, &[], Sink::Slot, words.into_iter().flatten().chain([base]));
        self.accumulators = [None; 3];
        self.depth += pushes as u32;
    }
}

fn op_of(inst: &Inst) -> Option<Op> {
    Op::of(inst.intrinsic()?)
}

/// For an instruction that reads or assigns to a local: which of these it does, and the local's slot.
fn local_access(inst: &Inst) -> Option<(Role, u32)> {
    let info = inst.intrinsic()?.info();
    let is_access =
        info.operands == [OperandKind::Local] && matches!(info.role, Role::Get | Role::Set | Role::Tee);
    is_access.then(|| (info.role, inst.imm.part(0) * SLOT_BYTES))
}

/// Instructions.
impl Lowering<'_> {
    fn prologue(&mut self, params: usize) {
        let count = self.body.locals.len();
        let exposed = zeroing::read_before_set(self.body, self.cfg, &mut self.out.assigned);
        let exposed = exposed.checked_shr(params as u32).unwrap_or(0);
        let mut cleared_from = params;
        if exposed.count_ones() <= MOST_CLEARED_SINGLY {
            cleared_from = count.min(zeroing::TRACKED).max(params);
            for local in (params..cleared_from).filter(|local| exposed >> (local - params) & 1 != 0) {
                self.copy(Value::Constant(0), local as u32 * SLOT_BYTES);
            }
        }
        if cleared_from < count {
            self.plain(Op::ZERO_RANGE, [cleared_from as u32 * SLOT_BYTES, (count - cleared_from) as u32]);
        }
        let mut bytes = 0u32;
        for slot in self.body.slots.iter() {
            self.slot_offsets.push(bytes.next_multiple_of(slot.align));
            bytes = bytes.next_multiple_of(slot.align) + slot.size;
        }
        if let Some(align) = self.body.slots.iter().map(|slot| slot.align).max() {
            self.plain(Op::RESERVE, [bytes, align]);
        }
    }

    fn block(&mut self, block: BlockId, depth: u32, next: Option<BlockId>) {
        if self.out.is_target[block] {
            self.settle(|_, _| true);
            (self.depth, self.accumulators, self.at_target) = (depth, [None; 3], true);
        }
        self.out.starts[block] = self.out.steps.len();
        self.rest = &self.body.code[self.cfg.range(block)];
        let runs_off = self.rest.last().is_none_or(|inst| inst.opcode.control() == Control::Next);
        while let Some(inst) = self.rest.split_off_first() {
            self.pos = inst.pos;
            self.instruction(inst, next);
        }
        if runs_off && self.cfg.successors(block).is_empty() {
            self.release();
            self.leave();
        }
    }

    fn instruction(&mut self, inst: &Inst, next: Option<BlockId>) {
        let (cfg, imm) = (self.cfg, inst.imm);
        match inst.opcode {
            Opcode::Intrinsic => self.intrinsic(inst),
            Opcode::Push => self.push(Value::Constant(imm.0)),
            Opcode::Label | Opcode::Annotate => {}
            // What follows starts as a target.
            Opcode::Jmp if next == Some(cfg.block_of(imm.id())) => {}
            Opcode::Jmp => self.jump(Op::JUMP, &[], Sink::Slot, [Word::Block(cfg.block_of(imm.id()))]),
            Opcode::JmpIf | Opcode::JmpIfNot => {
                let sink = if inst.opcode == Opcode::JmpIf { Sink::JumpIf } else { Sink::JumpUnless };
                let condition = (self.pop(), BITS);
                self.jump(Op::TEST, &[condition], sink, [Word::Block(cfg.block_of(imm.id()))]);
            }
            Opcode::Switch => {
                let (index, count) = ((self.pop(), Type::I32), self.body.label_lists[imm.id()].len() as u32);
                let targets = self.body.targets(inst).map(|label| Word::Block(cfg.block_of(label)));
                self.jump(Op::SWITCH, &[index], Sink::Slot, [Word::Plain(count)].into_iter().chain(targets));
            }
            Opcode::Slide if imm.part(1) == 0 => {}
            Opcode::Slide => self.slide(imm.part(0), imm.part(1)),
            Opcode::Call | Opcode::CallIndirect => self.call(inst, false),
            Opcode::TailCall | Opcode::TailCallIndirect => self.call(inst, true),
            Opcode::Ret => {
                self.release();
                self.leave();
            }
            Opcode::Trap => {
                self.plain(Op::STOP, [imm.part(0)]);
                self.truncate(0);
            }
            Opcode::Addr => match imm.symbol() {
                Symbol::Slot(slot) => {
                    self.produce(Op::RESERVED, &[], &[Word::Plain(self.slot_offsets[slot])], BITS)
                }
                _ => self.runtime(steps::address_of, imm, 0, 1),
            },
            shuffle => {
                let (pops, pushes) =
                    shuffle.shuffle().expect("verified code has only primitives and shuffles");
                self.shuffle(pops, pushes);
            }
        }
    }

    fn release(&mut self) {
        if !self.slot_offsets.is_empty() {
            self.plain(Op::RELEASE, []);
        }
    }

    fn leave(&mut self) {
        if self.results == 1 {
            let result = (self.pop(), BITS);
            self.emit(Op::LEAVE_WITH, &[result], Sink::Slot, [Word::Plain(self.out.link)]);
        } else {
            if self.results > 0 {
                let from = self.pop_in_place(self.results as usize);
                self.copy_range(from, 0, self.results);
            }
            self.plain(Op::LEAVE, [self.out.link]);
        }
        self.truncate(0);
    }

    fn call(&mut self, inst: &Inst, is_tail: bool) {
        let is_direct = matches!(inst.opcode, Opcode::Call | Opcode::TailCall);
        let signature = if is_direct {
            inst.imm.callee().signature(self.decls)
        } else {
            &self.decls.signatures[inst.imm.id()]
        };
        let (params, results) = (signature.params.len(), signature.results.len());
        if is_tail {
            self.release();
        }
        if is_direct && self.decls.is_import(inst.imm.id()) {
            self.runtime(steps::call_import, inst.imm, params, results);
            return if is_tail {
                self.leave()
            };
        }
        let mut func = (!is_direct).then(|| (self.pop(), BITS));
        if let Some((null @ Value::Constant(_), _)) = &mut func {
            // Later, the place for it would be taken to be that of the first argument.
            self.copy(*null, self.home(self.depth));
            *null = Value::Slot(self.home(self.depth));
        }
        let (inputs, base) = (func.as_slice(), Word::Plain(self.pop_in_place(params)));
        let callee = if is_direct { Word::Function(inst.imm.id()) } else { Word::Plain(inst.imm.part(0)) };
        if is_tail {
            let op = if is_direct { Op::TAIL_CALL } else { Op::TAIL_CALL_INDIRECT };
            let link = Word::Plain(self.out.link);
            self.emit(op, inputs, Sink::Slot, [callee, base, link, Word::Plain(params as u32), base]);
            // Reached after a function of the host or of another instance, which is called in the usual way.
            (self.depth, self.accumulators) = (self.depth + results as u32, [None; 3]);
            return self.leave();
        }
        let op = if is_direct { Op::CALL } else { Op::CALL_INDIRECT };
        if results == 1 {
            self.produce(op, inputs, &[callee, base], BITS);
            self.accumulators[class(BITS) + 1..].fill(None);
        } else {
            self.emit(op, inputs, Sink::Slot, [callee, base, base]);
            (self.depth, self.accumulators) = (self.depth + results as u32, [None; 3]);
        }
    }

    fn intrinsic(&mut self, inst: &Inst) {
        if let Some((role, local)) = local_access(inst) {
            if role != Role::Get {
                let value = self.pop();
                self.settle(|_, reader| reader == Value::Slot(local) && reader != value);
                self.copy(value, local);
            }
            return if role != Role::Set {
                self.push(Value::Slot(local))
            };
        }
        let info = inst.intrinsic.info();
        let op = match (info.role, op_of(inst)) {
            (Role::Get | Role::Set | Role::Tee, _) => return self.variable(inst, info.role),
            (Role::Select, _) => Op::CHOOSE,
            (_, Some(op)) if op.facts().same_bits => return,
            (_, Some(op)) if op.has(Form::PLAIN) => op,
            _ => {
                let by_id = (steps::evaluate as Handler, Imm(inst.intrinsic.0.into()));
                let (handler, imm) = handler(inst.intrinsic).map_or(by_id, |handler| (handler, inst.imm));
                return self.runtime(handler, imm, info.params.len(), info.result.iter().len());
            }
        };
        let mut inputs: SmallVec<[Input; 3]> =
            info.params.iter().rev().map(|ty| (self.pop(), ty.or(BITS))).collect();
        inputs.reverse();
        let mut last_byte = None;
        if let Role::Load(access) | Role::Store(access) = info.role
            && access.sandboxed
        {
            last_byte = inst.imm.part(0).checked_add(u32::from(access.bytes) - 1).map(Word::Plain);
            if last_byte.is_none() {
                self.plain(Op::STOP, [TrapKind::MemoryOutOfBounds as u32]);
                return self.depth += info.result.iter().len() as u32;
            }
        }
        match info.result {
            Some(ty) => self.produce(op, &inputs, last_byte.as_slice(), ty.or(BITS)),
            None => self.emit(op, &inputs, Sink::Slot, last_byte),
        }
    }

    /// Reads or assigns to a global or a binding.
    fn variable(&mut self, inst: &Inst, role: Role) {
        // The context's cell that holds the value itself, or else an address from which it lies at an offset.
        let (cell, offset) = if inst.operand_kinds() == [OperandKind::Global] {
            let is_import = self.decls.globals[inst.imm.id()].linkage == Linkage::Import;
            (Layout::of(self.decls).global(inst.imm.id()), is_import.then_some(0))
        } else {
            (offset_of!(Context, active.bindings), Some(self.decls.bindings[inst.imm.id()].offset))
        };
        let words = [cell as u32, offset.unwrap_or(0), inst.ty.bytes()].map(Word::Plain);
        let (get, set, words) = match offset {
            None => (Op::GET_CELL, Op::SET_CELL, &words[..1]),
            Some(_) => (Op::GET_INDIRECT, Op::SET_INDIRECT, &words[..]),
        };
        if role != Role::Get {
            let value = (self.pop(), BITS);
            self.emit(set, &[value], Sink::Slot, words.iter().copied());
        }
        if role != Role::Set {
            self.produce(get, &[], words, BITS);
        }
    }
}
