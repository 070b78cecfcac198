//! What is in registers when a block starts.
//!
//! A join starts from the state of its most frequent edge, and keeps what the others have too or what is
//! needed soon.

use super::{Candidate, MainEdge, Walk};
use crate::air::BlockId;
use crate::mir::{Edge, PReg, Reg, RegSet};

/// A value keeps its register at a join while less than this share of the arrivals must reload it.
const TOLERATED_RELOADS: f32 = 0.2;
/// The same for one that the loop's back edge would reload anyway.
const TOLERATED_IN_LOOP: f32 = 0.6;

impl Walk<'_> {
    pub fn enter(&mut self, block: BlockId) {
        let previous = std::mem::replace(&mut self.block, block);
        let main_edge = self.state.main_edges[block];
        if block == BlockId::ENTRY {
            return;
        }
        if main_edge.from != previous {
            self.release_all();
            self.resume(main_edge.from);
        }
        let header = self.flow.headed_by(block);
        self.switch_loop(
            header.map_or(self.flow.loop_index(block), |index| self.flow.loops[index as usize].parent),
        );
        self.list_params(self.function.edges.items[main_edge.index as usize]);
        for reg in self.occupied {
            let value = self.holders[reg.index()];
            let is_live = self.state.live.is_live_in(value, block, self.position)
                && self.state.live.lives[value].def < self.position;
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
        self.state.entries[block] = self.snapshot();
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
        self.state.exits[self.block] = self.snapshot();
        // Between equally frequent edges, the one with more in registers has had less trouble.
        let fullness = self.occupied.size() as f32 / PReg::COUNT as f32;
        let merit = self.frequency() / edges.len() as f32 * (1.0 + fullness);
        for index in edges.range() {
            let Edge { target, args } = self.function.edges.items[index];
            if self.flow.position(target) <= self.flow.position(self.block) {
                continue;
            }
            if merit >= self.state.main_edges[target].merit {
                self.state.main_edges[target] = MainEdge { merit, from: self.block, index: index as u32 };
            }
            for (&param, &arg) in
                self.function.regs[self.function.blocks[target].params].iter().zip(&self.function.regs[args])
            {
                if param.is_virtual() {
                    self.state.arrives_stored[param] &= self.shares_web(arg, param) && !self.is_dirty(arg);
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
        let Some(index) = index else { return };
        let header = self.flow.loops[index as usize].header;
        for held in &self.state.held[self.state.entries[header]] {
            self.loop_registers.add(held.reg);
            self.state.values[self.state.webs.of[held.value]].home = Some(held.reg);
        }
    }

    fn list_params(&mut self, edge: Edge) {
        self.state.candidates.clear();
        let params = &self.function.regs[self.function.blocks[self.block].params];
        for (&value, &arg) in params.iter().zip(&self.function.regs[edge.args]) {
            if value.is_virtual()
                && !self.state.live.lives[value].is_resident()
                && !self.state.live.uses_of(value).is_empty()
            {
                let arrives_in = if arg.is_virtual() { self.state.values[arg].reg } else { None };
                let is_in_own_slot = arrives_in.is_none() && self.shares_web(arg, value);
                let wants = if is_in_own_slot { RegSet::EMPTY } else { self.usable_for(value) };
                self.state.candidates.push(Candidate { wants, ..Candidate::new(value, arrives_in, true) });
            }
        }
    }

    /// Whether the value is used in this block before any call.
    fn is_needed_soon(&mut self, value: Reg) -> bool {
        let next = self.next_use(value, self.position).filter(|&next| next < self.last);
        next.is_some_and(|next| self.state.live.calls_between(self.position, next) == 0)
    }

    /// Weighs the other forward edges against the main one.
    fn reconcile(&mut self, is_header: bool) {
        // How often each register's value is not in a register on arrival, out of the total.
        let (mut lacking, mut total) = ([0.0f32; PReg::COUNT], 0.0);
        let mut scarce = RegSet::EMPTY;
        let (flow, here) = (self.flow, self.flow.position(self.block));
        for &pred in flow.predecessors(self.block).iter().filter(|&&pred| flow.position(pred) < here) {
            let frequency =
                self.state.live.blocks[pred].frequency / self.function.blocks[pred].edges.len() as f32;
            let mut missing = self.occupied;
            for held in &self.state.held[self.state.exits[pred]] {
                let Some(reg) = self.state.values[held.value].reg else { continue };
                missing.remove(reg);
                if held.is_dirty {
                    self.dirty.add(reg);
                }
            }
            missing.for_each(|reg| lacking[reg.index()] += frequency);
            scarce = scarce | missing;
            total += frequency;
        }
        if is_header {
            return;
        }
        for reg in scarce {
            let value = self.holders[reg.index()];
            let tolerated = if self.is_wanted_back(reg) { TOLERATED_IN_LOOP } else { TOLERATED_RELOADS };
            let is_mostly_there = lacking[reg.index()] < total * tolerated;
            if !is_mostly_there && !self.is_needed_soon(value) {
                self.release(reg);
            }
        }
    }

    /// Those that can stay where they arrive choose first.
    fn place_params(&mut self) {
        for keeps_register in [true, false] {
            for index in 0..self.state.candidates.len() {
                let Candidate { value, arrives_in, wants, .. } = self.state.candidates[index];
                if self.state.values[value].reg.is_some() {
                    continue;
                }
                let free = if wants == RegSet::EMPTY && self.is_needed_soon(value) {
                    self.usable_for(value) - self.occupied
                } else {
                    wants - self.occupied
                };
                let reg = if keeps_register {
                    self.keep(value, arrives_in, free)
                } else {
                    self.choose(value, free)
                };
                if let Some(reg) = reg {
                    self.define(value, reg, !self.state.arrives_stored[value]);
                }
            }
        }
    }

    /// The free register, if any, in which a parameter needs no move.
    fn keep(&self, param: Reg, arrives_in: Option<PReg>, free: RegSet) -> Option<PReg> {
        // The other edges have aimed at the web's home, and so will what follows.
        let home = self.web(param).home.filter(|&home| free.has(home) && self.loop_registers.has(home));
        let safe = if self.crosses_calls(param) { free.preferring(self.callee_saved) } else { free };
        home.or(arrives_in.filter(|&reg| safe.has(reg)))
    }
}
