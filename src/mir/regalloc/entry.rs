//! What is in registers when a block starts.
//!
//! A join starts from the state of its most frequent edge, and keeps what the others have too or what is
//! needed soon. A loop header cannot see its back edges yet, so it ranks values by their use in the loop:
//! the busiest get registers, preserved ones where the loop makes calls, and idle ones leave if room is short.

use super::{Held, Walk};
use crate::air::BlockId;
use crate::base::Loop;
use crate::mir::{Class, Edge, PReg, Reg, RegSet};

/// Uses in loops nested deeper than this below a header do not count there, which keeps the scans linear.
const SCANNED_DEPTH: u32 = 2;

/// Registers of a class that a loop header leaves for temporaries.
const TEMPORARIES: usize = 2;

/// Calls made in fewer than this share of a loop's iterations do not decide where its values live.
const RARE_IN_LOOP: f32 = 0.02;

/// A value keeps its register at a join while less than this share of the arrivals must reload it.
const TOLERATED_RELOADS: f32 = 0.2;
/// The same for one that the loop's back edge would reload anyway.
const TOLERATED_IN_LOOP: f32 = 0.6;

#[derive(Clone, Copy)]
pub(super) struct Candidate {
    value: Reg,
    weight: f32,
    /// Where it is on the main edge.
    arrives_in: Option<PReg>,
    is_dirty: bool,
    /// The registers that would suit it; empty once it is placed or refused.
    wants: RegSet,
}

impl Walk<'_> {
    pub fn enter(&mut self, block: BlockId) {
        let (previous, (_, pred, edge)) =
            (std::mem::replace(&mut self.block, block), self.a.main_edges[block]);
        if block == BlockId::ENTRY {
            return;
        }
        if pred != previous {
            self.occupied.for_each(|reg| self.release(reg));
            for index in self.a.exits[pred].range() {
                let Held { value, reg, is_dirty } = self.a.held.items[index];
                self.hold(value, reg, is_dirty);
            }
        }
        let header = self.flow.headed_by(block);
        self.switch_loop(
            header.map_or(self.flow.loop_index(block), |index| self.flow.loops[index as usize].parent),
        );
        self.list_params(self.function.edges.items[edge as usize]);
        for reg in self.occupied {
            let value = self.holders[reg.index()];
            let is_live = self.a.live.is_live_in(value, block, self.position)
                && self.a.live.lives[value].def < self.position;
            if !is_live && !self.is_held_by_loop(value) {
                self.release(reg);
            }
        }
        if self.only_continues(block) {
            return;
        }
        if self.flow.predecessors(block).len() > 1 {
            self.reconcile(header.is_some());
        }
        match header {
            Some(index) => self.enter_loop(self.flow.loops[index as usize]),
            None => self.place_params(),
        }
        self.a.entries[block] = self.snapshot();
        self.switch_loop(self.flow.loop_index(block));
    }

    /// Whether the block finds everything where its one predecessor left it, so that no edge to it has moves.
    #[inline]
    pub fn only_continues(&self, block: BlockId) -> bool {
        self.flow.predecessors(block).len() == 1
            && self.function.blocks[block].params.is_empty()
            && self.flow.headed_by(block).is_none()
    }

    /// Records the state at the block's end, and what its forward edges bring.
    pub fn leave(&mut self) {
        let edges = self.function.blocks[self.block].edges;
        if edges.is_empty() {
            return;
        }
        self.a.exits[self.block] = self.snapshot();
        // Between equally frequent edges, the one with more in registers has had less trouble.
        let fullness = self.occupied.size() as f32 / PReg::COUNT as f32;
        let merit = self.frequency() / edges.len() as f32 * (1.0 + fullness);
        for index in edges.range() {
            let Edge { target, args } = self.function.edges.items[index];
            if self.flow.position(target) <= self.flow.position(self.block) {
                continue;
            }
            if merit >= self.a.main_edges[target].0 {
                self.a.main_edges[target] = (merit, self.block, index as u32);
            }
            for (&param, &arg) in
                self.function.regs[self.function.blocks[target].params].iter().zip(&self.function.regs[args])
            {
                if param.is_virtual() {
                    let is_same_web = arg.is_virtual() && self.a.webs.of[arg] == self.a.webs.of[param];
                    self.a.arrives_stored[param] &=
                        is_same_web && !self.a.values[arg].reg.is_some_and(|reg| self.dirty.has(reg));
                }
            }
        }
    }

    /// Makes the registers of the loop's header the homes of their values.
    fn switch_loop(&mut self, index: Option<u32>) {
        if std::mem::replace(&mut self.current_loop, index) == index {
            return;
        }
        self.loop_registers = RegSet::EMPTY;
        for held in index
            .map_or(&[][..], |index| &self.a.held[self.a.entries[self.flow.loops[index as usize].header]])
        {
            self.loop_registers.add(held.reg);
            self.a.values[self.a.webs.of[held.value]].home = Some(held.reg);
        }
    }

    fn list_params(&mut self, edge: Edge) {
        self.a.candidates.clear();
        for (&value, &arg) in self.function.regs[self.function.blocks[self.block].params]
            .iter()
            .zip(&self.function.regs[edge.args])
        {
            if value.is_virtual()
                && !self.a.live.lives[value].is_resident()
                && !self.a.live.uses_of(value).is_empty()
            {
                let arrives_in = arg.is_virtual().then(|| self.a.values[arg].reg).flatten();
                let is_in_own_slot =
                    arrives_in.is_none() && arg.is_virtual() && self.a.webs.of[arg] == self.a.webs.of[value];
                let wants = if is_in_own_slot { RegSet::EMPTY } else { self.usable_for(value) };
                self.a.candidates.push(Candidate { value, weight: 0.0, arrives_in, is_dirty: true, wants });
            }
        }
    }

    /// Whether the value is used in this block before any call.
    fn is_needed_soon(&mut self, value: Reg) -> bool {
        let next = self.next_use(value, self.position).filter(|&next| next < self.last);
        next.is_some_and(|next| {
            self.a.live.calls_before[next as usize] == self.a.live.calls_before[self.position as usize]
        })
    }

    /// Weighs the other forward edges against the main one.
    fn reconcile(&mut self, is_header: bool) {
        let (mut lacking, mut total, mut scarce) = ([0.0f32; PReg::COUNT], 0.0, RegSet::EMPTY);
        for &pred in self
            .flow
            .predecessors(self.block)
            .iter()
            .filter(|&&pred| self.flow.position(pred) < self.flow.position(self.block))
        {
            let frequency =
                self.a.live.blocks[pred].frequency / self.function.blocks[pred].edges.len() as f32;
            let mut missing = self.occupied;
            for held in &self.a.held[self.a.exits[pred]] {
                let Some(reg) = self.a.values[held.value].reg else { continue };
                missing.remove(reg);
                if held.is_dirty {
                    self.dirty.add(reg);
                }
            }
            missing.for_each(|reg| lacking[reg.index()] += frequency);
            (scarce, total) = (scarce | missing, total + frequency);
        }
        for reg in scarce.filter(|_| !is_header) {
            let value = self.holders[reg.index()];
            let tolerated = if self.is_wanted_back(reg) { TOLERATED_IN_LOOP } else { TOLERATED_RELOADS };
            let is_mostly_there = lacking[reg.index()] < total * tolerated;
            if !is_mostly_there && !self.is_needed_soon(value) {
                self.release(reg);
            }
        }
    }

    fn place_params(&mut self) {
        for keeps_register in [true, false] {
            for index in 0..self.a.candidates.len() {
                let Candidate { value, arrives_in, wants, .. } = self.a.candidates[index];
                let free = if self.a.values[value].reg.is_some() {
                    continue;
                } else if wants == RegSet::EMPTY && self.is_needed_soon(value) {
                    self.usable_for(value) - self.occupied
                } else {
                    wants - self.occupied
                };
                let reg = if keeps_register {
                    // The other edges have aimed at the web's home, and so will what follows.
                    let home = self.a.values[self.a.webs.of[value]]
                        .home
                        .filter(|&home| free.has(home) && self.loop_registers.has(home));
                    let is_unsafe = |reg| {
                        self.crosses_calls(value)
                            && !self.callee_saved.has(reg)
                            && free & self.callee_saved != RegSet::EMPTY
                    };
                    home.or(arrives_in.filter(|&reg| free.has(reg) && !is_unsafe(reg)))
                } else {
                    self.choose(value, free)
                };
                if let Some(reg) = reg {
                    self.define(value, reg, !self.a.arrives_stored[value]);
                }
            }
        }
    }

    /// Adds to each web's `weight` its uses in the loop, makes candidates of those that come from outside,
    /// and returns the loop's pressure.
    fn scan_loop(&mut self, around: Loop) -> [u32; 2] {
        let (mut pressure, mut position, a) = ([0; 2], around.start, &mut *self.a);
        for candidate in &a.candidates {
            a.values[a.webs.of[candidate.value]].weight = f32::MIN_POSITIVE;
        }
        while position < around.end {
            let block = self.flow.order[position as usize];
            let inner = self.flow.loop_of(block).unwrap_or(&around);
            position = if inner.depth > around.depth + SCANNED_DEPTH { inner.end } else { position + 1 };
            let facts = &a.live.blocks[block];
            if inner.depth == around.depth {
                pressure = [0, 1].map(|class| pressure[class].max(facts.pressure[class]));
            }
            for &(value, _) in &a.live.mentions[facts.mentions()] {
                let (life, state) = (&a.live.lives[value], &mut a.values[a.webs.of[value]]);
                if state.weight == 0.0 && (life.def >= self.position || life.is_resident()) {
                    continue;
                }
                if state.weight == 0.0 {
                    a.candidates.push(Candidate {
                        value,
                        weight: 0.0,
                        arrives_in: None,
                        is_dirty: false,
                        wants: RegSet::EMPTY,
                    });
                }
                state.weight += facts.frequency;
            }
        }
        pressure
    }

    fn enter_loop(&mut self, around: Loop) {
        let pressure = self.scan_loop(around);
        let (header, after) = (&self.a.live.blocks[self.block], self.flow.order.get(around.end as usize));
        let (live_in, frequency) = (header.live_in, header.frequency);
        let calls = after.map_or(f32::MAX, |&after| {
            (self.a.live.blocks[after].earlier_calls - header.earlier_calls) as f32
        });
        let mut candidates = std::mem::take(&mut self.a.candidates);
        let mut idle = Class::ALL.map(|class| live_in.count(class));
        for candidate in &mut candidates {
            let value = candidate.value;
            candidate.weight = std::mem::take(&mut self.a.values[self.a.webs.of[value]].weight);
            if self.is_constant(value) {
                candidate.weight = -1.0 / candidate.weight;
            } else if self.a.live.lives[value].def < self.position {
                let idle = &mut idle[self.function.virtuals[value].class as usize];
                *idle = idle.saturating_sub(1);
            }
            if let Some(reg) = self.a.values[value].reg {
                (candidate.arrives_in, candidate.is_dirty) = (Some(reg), self.dirty.has(reg));
                self.release(reg);
            }
        }
        // Constants come after the values that are used, and before those that only pass through.
        candidates.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        for reg in self.occupied {
            let (value, is_dirty) = (self.holders[reg.index()], self.dirty.has(reg));
            candidates.push(Candidate {
                value,
                weight: 0.0,
                arrives_in: Some(reg),
                is_dirty,
                wants: RegSet::EMPTY,
            });
            self.release(reg);
        }

        let mut places = self.usable.map(|usable| usable.size().saturating_sub(TEMPORARIES));
        let mut preserved = self.usable.map(|usable| (usable & self.callee_saved).size());
        let mut slack = [0, 1].map(|class| {
            (self.usable[class].size() + idle[class] as usize).saturating_sub(pressure[class] as usize)
        });
        for candidate in &mut candidates {
            let (value, class) = (candidate.value, self.function.virtuals[candidate.value].class as usize);
            let has_calls = self.a.live.calls_before.last() != Some(&0);
            let own_calls = if self.is_constant(value) && has_calls {
                f32::MAX
            } else {
                self.a.values[self.a.webs.of[value]].call_weight
            };
            let (calls, is_needed) = (calls.min(own_calls), candidate.weight > f32::MIN_POSITIVE);
            let room = if is_needed { places[class] } else { places[class].min(slack[class]) };
            candidate.wants = match calls > frequency * RARE_IN_LOOP {
                _ if room == 0 => RegSet::EMPTY,
                false => self.usable[class],
                true if preserved[class] > 0 && !self.is_constant(value) => {
                    preserved[class] -= 1;
                    self.usable[class] & self.callee_saved
                }
                true if candidate.weight > calls => self.usable[class] - self.callee_saved,
                true => RegSet::EMPTY,
            };
            if candidate.wants != RegSet::EMPTY {
                places[class] -= 1;
                slack[class] -= usize::from(!is_needed && self.a.live.lives[value].def < self.position);
            }
        }
        // Those who stay where they are go first, among the choosy and then among the rest.
        for (is_choosy, stays) in [(true, true), (true, false), (false, true), (false, false)] {
            for candidate in &mut candidates {
                let (value, free) = (candidate.value, candidate.wants - self.occupied);
                if is_choosy != (candidate.wants != self.usable_for(value)) {
                    continue;
                }
                let Some(reg) = (if stays {
                    candidate.arrives_in.filter(|&reg| free.has(reg))
                } else {
                    self.choose(value, free)
                }) else {
                    continue;
                };
                candidate.wants = RegSet::EMPTY;
                if self.a.live.lives[value].def >= self.position {
                    self.define(value, reg, true);
                } else {
                    self.hold(value, reg, candidate.is_dirty);
                    self.needs.written.add(reg);
                }
            }
        }
        self.a.candidates = candidates;
    }
}
