//! What the allocator knows before it starts: where each value is used and live, how often each block runs,
//! and which calls a value lives through.
//!
//! Liveness across blocks is a fixed-size bit set, whose bits are shared by values that are never live in the
//! same stretch of blocks. A value that finds no bit is resident: it lives in its slot, and visits a register
//! within one block at a time. So the cost is linear however many values are live at once.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use crate::air::BlockId;
use crate::base::{Flow, IdVec};
use crate::mir::{Class, Function, Kind, Operand, PReg, Reg, Role, Target};

const WORDS: usize = 4;
/// The bits that each class draws on.
const CLASS_BITS: [Range<u16>; 2] = [0..192, 192..256];
const NO_BIT: u16 = u16::MAX;

/// How many times a loop is taken to run.
const LOOP_WEIGHT: f32 = 8.0;
/// The share of a branch that leads straight to a trap, or to a rare block.
const COLD: f32 = 0.001;

/// A bound on frequencies, which keeps their sums and products finite however deep loops nest.
const HOTTEST: f32 = 1e12;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Bits([u64; WORDS]);

impl Bits {
    #[inline]
    pub fn has(&self, bit: u16) -> bool {
        self.0.get(usize::from(bit / 64)).is_some_and(|word| word >> (bit % 64) & 1 != 0)
    }

    #[inline]
    fn add(&mut self, bit: u16) {
        if let Some(word) = self.0.get_mut(usize::from(bit / 64)) {
            *word |= 1 << (bit % 64);
        }
    }

    #[inline]
    fn combine(self, other: Bits, how: impl Fn(u64, u64) -> u64) -> Bits {
        Bits(std::array::from_fn(|index| how(self.0[index], other.0[index])))
    }

    pub fn count(&self, class: Class) -> u32 {
        let bits = &CLASS_BITS[class as usize];
        self.0[usize::from(bits.start / 64)..usize::from(bits.end / 64)]
            .iter()
            .map(|word| word.count_ones())
            .sum()
    }

    #[inline]
    fn each(self, mut visit: impl FnMut(usize)) {
        for (index, mut word) in self.0.into_iter().enumerate() {
            while word != 0 {
                visit(index * 64 + word.trailing_zeros() as usize);
                word &= word - 1;
            }
        }
    }
}

/// Positions are instruction indices. A parameter is defined at its block's first, and an edge's arguments
/// are used at the terminator.
#[derive(Clone, Copy)]
pub(super) struct Life {
    pub def: u32,
    pub block: BlockId,
    /// No earlier than the last position at which it is live.
    pub end: u32,
    /// Its stretch of `Liveness::uses`.
    pub first_use: u32,
    pub uses_end: u32,
    /// The summed frequency of the calls that it lives through.
    pub call_weight: f32,
    /// The tied definition that takes over its register.
    pub successor: Reg,
    pub bit: u16,
    /// The register that some use of it demands.
    pub wanted_in: Option<PReg>,
    pub is_param: bool,
    /// Whether it is used outside its block.
    pub is_global: bool,
}

impl Life {
    pub fn is_resident(&self) -> bool {
        self.is_global && self.bit == NO_BIT
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct BlockFacts {
    pub live_in: Bits,
    pub live_out: Bits,
    defined: Bits,
    /// Runs per call of the function, by guesswork.
    pub frequency: f32,
    /// The summed frequency of the calls in earlier blocks.
    pub earlier_calls: f64,
    mentions: (u32, u32),
    /// The most values of each class that are live at once, roughly. Known only within loops.
    pub pressure: [u32; 2],
    is_queued: bool,
}

impl BlockFacts {
    /// Its stretch of `Liveness::mentions`, without the edges' arguments.
    #[inline]
    pub fn mentions(&self) -> Range<usize> {
        self.mentions.0 as usize..self.mentions.1 as usize
    }
}

#[derive(Default)]
pub(super) struct Liveness {
    pub lives: IdVec<Reg, Life>,
    pub blocks: IdVec<BlockId, BlockFacts>,
    /// Each value's uses, in order.
    pub uses: Vec<u32>,
    /// Every use, in order.
    pub mentions: Vec<(Reg, u32)>,
    /// Every value but the constants, in order of definition.
    pub defined: Vec<Reg>,
    /// For each position, the number of calls before it.
    calls_before: Vec<u32>,
    /// The first and last position of each loop around the block being scanned.
    open_loops: Vec<(u32, u32)>,
    /// For each class, its bits in use, each with the position where that ends.
    taken_bits: [BinaryHeap<Reverse<(u32, u16)>>; 2],
    queue: Vec<BlockId>,
    changes: Vec<[i32; 2]>,
}

impl Liveness {
    pub fn analyze(&mut self, target: &Target, function: &Function, flow: &Flow) {
        self.blocks.reset(function.blocks.len(), BlockFacts::default());
        self.estimate_frequencies(target, function, flow);
        self.scan(target, function, flow);
        self.assign_bits(function);
        self.list_uses(function, flow);
        self.propagate(flow);
        if self.has_calls() {
            self.weigh_calls(function, flow);
        }
        if !flow.loops.is_empty() {
            self.measure_pressure(function, flow);
        }
    }

    #[inline]
    pub fn uses_of(&self, value: Reg) -> &[u32] {
        &self.uses[self.lives[value].first_use as usize..self.lives[value].uses_end as usize]
    }

    pub fn has_calls(&self) -> bool {
        self.calls_before.last() != Some(&0)
    }

    /// The number of calls from one position up to, but not at, another.
    #[inline]
    pub fn calls_between(&self, from: u32, until: u32) -> u32 {
        self.calls_before[until as usize].saturating_sub(self.calls_before[from as usize])
    }

    /// For a value that is not resident, and whose definition comes before the block.
    #[inline]
    pub fn is_live_in(&self, value: Reg, block: BlockId, start: u32) -> bool {
        let life = &self.lives[value];
        life.end >= start && self.blocks[block].live_in.has(life.bit)
    }

    fn estimate_frequencies(&mut self, target: &Target, function: &Function, flow: &Flow) {
        self.blocks[BlockId::ENTRY].frequency = 1.0;
        for &block in &flow.order {
            // A loop's many exits must not add up to more than what entered it.
            let around = flow.loop_of(block);
            let (outer, factor) = match around {
                Some(own) if own.header == block => {
                    (own.parent.map(|parent| &flow.loops[parent as usize]), LOOP_WEIGHT)
                }
                _ => (around, 1.0),
            };
            let most = outer.map_or(1.0, |outer| self.blocks[outer.header].frequency);
            let frequency = (self.blocks[block].frequency.clamp(most * COLD * COLD, most) * factor)
                .clamp(1.0 / HOTTEST, HOTTEST);
            self.blocks[block].frequency = frequency;
            let share = |next: BlockId| match target.row(function.terminator(next).row).kind {
                Kind::Trap => COLD,
                _ if function.blocks[next].is_rare => COLD,
                _ if around.is_some_and(|around| !flow.contains(around, next)) => 1.0 / (LOOP_WEIGHT - 1.0),
                _ => 1.0,
            };
            let successors = flow.graph.successors(block);
            let total: f32 = successors.iter().map(|&next| share(next)).sum();
            for &next in successors.iter().filter(|&&next| flow.position(next) > flow.position(block)) {
                self.blocks[next].frequency += frequency * share(next) / total;
            }
        }
    }

    fn scan(&mut self, target: &Target, function: &Function, flow: &Flow) {
        let unseen = Life {
            def: 0,
            block: BlockId::ENTRY,
            end: 0,
            first_use: 0,
            uses_end: 0,
            call_weight: 0.0,
            successor: Reg::NONE,
            bit: NO_BIT,
            wanted_in: None,
            is_param: false,
            is_global: false,
        };
        self.lives.reset(function.virtuals.len(), unseen);
        self.mentions.clear();
        self.defined.clear();
        self.calls_before.clear();
        self.open_loops.clear();
        let (mut calls, mut call_weight) = (0, 0.0);
        for &block in &flow.order {
            let (range, first_mention, earlier) = (function.range(block), self.mentions.len() as u32, calls);
            let (start, last) = (range.start as u32, range.end as u32 - 1);
            self.open_loops
                .truncate(flow.loop_depth(block) as usize - usize::from(flow.headed_by(block).is_some()));
            if let Some(index) = flow.headed_by(block) {
                let latch = flow.order[flow.loops[index as usize].end as usize - 1];
                self.open_loops.push((start, function.range(latch).end as u32 - 1));
            }
            for &param in
                function.regs[function.blocks[block].params].iter().filter(|param| param.is_virtual())
            {
                self.define(param, block, start).is_param = true;
            }
            for (position, inst) in (start..).zip(&function.insts.items[range]) {
                let row = target.row(inst.row);
                self.calls_before.push(calls);
                calls += u32::from(row.kind == Kind::Call);
                function.each_reg(inst, row, |reg, role, fixed| match role {
                    _ if !reg.is_virtual() => {}
                    Role::Use => {
                        let life = self.mention(function, reg, block, position, last);
                        life.wanted_in = life.wanted_in.or(fixed);
                    }
                    _ => _ = self.define(reg, block, position),
                });
                for place in row.ties {
                    if let [Operand::Reg(def), Operand::Reg(source), ..] =
                        function.operands[inst.operands][place..]
                        && source.is_virtual()
                        && def.is_virtual()
                    {
                        self.lives[source].successor = def;
                    }
                }
            }
            let facts = &mut self.blocks[block];
            facts.mentions = (first_mention, self.mentions.len() as u32);
            facts.earlier_calls = call_weight;
            call_weight += f64::from(facts.frequency) * f64::from(calls - earlier);
            for edge in &function.edges[function.blocks[block].edges] {
                for &arg in function.regs[edge.args].iter().filter(|arg| arg.is_virtual()) {
                    self.mention(function, arg, block, last, last);
                }
            }
        }
        self.calls_before.push(calls);
    }

    #[inline]
    fn define(&mut self, value: Reg, block: BlockId, position: u32) -> &mut Life {
        self.defined.push(value);
        let life = &mut self.lives[value];
        (life.def, life.end, life.block) = (position, position, block);
        life
    }

    #[inline]
    fn mention(
        &mut self,
        function: &Function,
        value: Reg,
        block: BlockId,
        position: u32,
        last: u32,
    ) -> &mut Life {
        self.mentions.push((value, position));
        let life = &mut self.lives[value];
        life.uses_end += 1;
        life.end = life.end.max(position);
        if life.block != block && function.virtuals[value].constant.is_none() {
            // It stays live to the end of the outermost loop that holds this use but not its definition.
            let outside = self.open_loops.partition_point(|&(start, _)| start <= life.def);
            life.end = life.end.max(self.open_loops.get(outside).map_or(last, |&(_, end)| end));
            life.is_global = true;
        }
        life
    }

    fn assign_bits(&mut self, function: &Function) {
        let mut fresh = CLASS_BITS;
        self.taken_bits.iter_mut().for_each(BinaryHeap::clear);
        for &value in &self.defined {
            let life = &mut self.lives[value];
            if !life.is_global {
                continue;
            }
            let class = function.virtuals[value].class as usize;
            let start = function.range(life.block).start as u32;
            let taken = &mut self.taken_bits[class];
            let reuse = || {
                let Reverse((end, bit)) = *taken.peek()?;
                if end >= start {
                    return None;
                }
                taken.pop();
                Some(bit)
            };
            if let Some(bit) = fresh[class].next().or_else(reuse) {
                life.bit = bit;
                self.taken_bits[class].push(Reverse((life.end, bit)));
                self.blocks[life.block].defined.add(bit);
            }
        }
    }

    fn list_uses(&mut self, function: &Function, flow: &Flow) {
        let mut total = 0;
        for life in self.lives.iter_mut() {
            // So far, `uses_end` is a count.
            let count = life.uses_end;
            (life.first_use, life.uses_end) = (total, total);
            total += count;
        }
        self.uses.resize(total as usize, 0);
        let mut mentions = self.mentions.iter().peekable();
        for &block in &flow.order {
            let end = function.range(block).end as u32;
            while let Some(&(value, position)) = mentions.next_if(|&&(_, position)| position < end) {
                let life = &mut self.lives[value];
                self.uses[life.uses_end as usize] = position;
                life.uses_end += 1;
                if life.block != block {
                    self.blocks[block].live_in.add(life.bit);
                }
            }
            self.blocks[block].is_queued = true;
        }
    }

    /// A block is queued again only when it gains a bit, so a bounded number of times.
    fn propagate(&mut self, flow: &Flow) {
        self.queue.clone_from(&flow.order);
        while let Some(block) = self.queue.pop() {
            self.blocks[block].is_queued = false;
            let live = self.blocks[block].live_in;
            for &pred in flow.predecessors(block) {
                let facts = &mut self.blocks[pred];
                facts.live_out = facts.live_out.combine(live, |a, b| a | b);
                let live_in = live.combine(facts.defined, |a, b| a & !b).combine(facts.live_in, |a, b| a | b);
                if facts.live_in != live_in && !facts.is_queued {
                    facts.is_queued = true;
                    self.queue.push(pred);
                }
                facts.live_in = live_in;
            }
        }
    }

    /// The position up to which the value is needed in the block that ends before `end`.
    fn needed_until(&self, value: Reg, block: BlockId, end: u32) -> u32 {
        if self.blocks[block].live_out.has(self.lives[value].bit) {
            return end;
        }
        let uses = self.uses_of(value);
        uses[..uses.partition_point(|&position| position < end)].last().copied().unwrap_or(0)
    }

    fn weigh_calls(&mut self, function: &Function, flow: &Flow) {
        let (mut owners, mut next) = ([Reg::NONE; WORDS * 64], 0);
        for &block in &flow.order {
            let (range, BlockFacts { live_in, frequency, .. }) = (function.range(block), self.blocks[block]);
            let has_calls = self.calls_before[range.start] != self.calls_before[range.end];
            let add = |this: &mut Self, value: Reg, from: u32| {
                let until = this.needed_until(value, block, range.end as u32);
                this.lives[value].call_weight += frequency * this.calls_between(from, until) as f32;
            };
            if has_calls {
                live_in.each(|bit| add(self, owners[bit], range.start as u32));
            }
            while let Some(&value) = self.defined.get(next).filter(|&&value| self.lives[value].block == block)
            {
                let Life { def, bit, is_param, .. } = self.lives[value];
                if let Some(owner) = owners.get_mut(usize::from(bit)) {
                    *owner = value;
                }
                if has_calls {
                    add(self, value, def + u32::from(!is_param));
                }
                next += 1;
            }
        }
    }

    fn measure_pressure(&mut self, function: &Function, flow: &Flow) {
        self.changes.clear();
        self.changes.resize(function.insts.items.len(), [0; 2]);
        for &value in &self.defined {
            let (life, class) = (&self.lives[value], function.virtuals[value].class as usize);
            if !life.is_global {
                self.changes[life.def as usize][class] += 1;
                self.changes[life.end as usize][class] -= 1;
            }
        }
        for &block in flow.order.iter().filter(|&&block| flow.loop_index(block).is_some()) {
            let facts = &mut self.blocks[block];
            facts.pressure = Class::ALL.map(|class| {
                let running = self.changes[function.range(block)].iter().scan(0, |live, change| {
                    *live += change[class as usize];
                    Some(*live as u32)
                });
                facts.live_in.count(class).max(facts.live_out.count(class)) + running.max().unwrap_or(0)
            });
        }
    }
}
