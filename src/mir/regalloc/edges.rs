//! After the walk: the moves on each edge, where each value is stored, and which slot each web gets.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Allocation, Edit, Held, Walk};
use crate::air::BlockId;
use crate::base::{IdVec, List};
use crate::mir::moves::{Location, Move, Spare};
use crate::mir::{Area, Edge, Operand, Reg, RegSet};

const NO_SLOT: u32 = u32::MAX;

#[derive(Default)]
pub(super) struct Slots {
    /// For each web that needs a slot: first its index in `spans`, and then the slot.
    of: IdVec<Reg, u32>,
    /// The first and last position of each such web.
    spans: Vec<(u32, u32, Reg)>,
    /// The slots in use, each with the position where that ends, and its size in words.
    busy: BinaryHeap<Reverse<(u32, u32, u32)>>,
    /// By size in words, less one. A slot keeps its size, so two either coincide or do not meet.
    free: Vec<BinaryHeap<Reverse<u32>>>,
    /// The words that they take together.
    count: u32,
}

impl Slots {
    /// A slot named by less than any web is one of the resolver's, which come last.
    pub fn number(&self, name: u32) -> u32 {
        if Reg(name).is_virtual() { self.of[Reg(name)] } else { self.count + name }
    }

    fn settle(&self, location: Location) -> Location {
        if let Location::Slot(name) = location { Location::Slot(self.number(name)) } else { location }
    }

    fn settled(&self, edit: &Edit) -> Move {
        Move { to: self.settle(edit.step.to), from: self.settle(edit.step.from), ..edit.step }
    }
}

impl Walk<'_> {
    pub fn finish(&mut self, out: &mut Allocation) {
        self.occupied.for_each(|reg| self.release(reg));
        for &block in &self.flow.order {
            self.connect(block);
        }
        self.place_stores();
        self.assign_slots();
        let super::Allocator {
            edits, edge_edits, slots, slot_operands, moves, resolver, held, entries, ..
        } = &mut *self.a;
        for &index in &*slot_operands {
            if let Operand::Frame(Area::Spill(name), _) = &mut self.function.operands.items[index as usize] {
                *name = slots.number(*name);
            }
        }
        out.before.clear();
        out.before.extend(edits.iter().map(|edit| (edit.at, slots.settled(edit))));

        out.edge_moves.clear();
        out.on_edge.clear();
        out.on_edge.resize(self.function.edges.items.len(), List::default());
        let scratch = (self.usable[0] | self.usable[1]) - (self.callee_saved - self.needs.written);
        for group in edge_edits.chunk_by(|a, b| a.at == b.at) {
            let (index, start) = (group[0].at as usize, out.edge_moves.items.len());
            let needed: RegSet =
                held[entries[self.function.edges.items[index].target]].iter().map(|held| held.reg).collect();
            moves.clear();
            moves.extend(group.iter().map(|edit| slots.settled(edit)));
            let spare = Spare { free: scratch - needed, slots: slots.count };
            resolver.resolve(self.target, moves, spare, |step| out.edge_moves.items.push(step));
            out.on_edge[index] = out.edge_moves.since(start);
        }
        self.needs.spill_words = slots.count + resolver.spare_words;
        self.needs.written = self.needs.written | resolver.used_registers;
        out.needs = self.needs;
    }

    /// Lists what each edge out of the block must copy.
    fn connect(&mut self, block: BlockId) {
        let (exit, edges) = (self.a.exits[block], self.function.blocks[block].edges);
        if self.function.edges[edges].iter().all(|edge| self.only_continues(edge.target)) {
            return;
        }
        for index in exit.range() {
            let Held { value, reg, is_dirty } = self.a.held.items[index];
            self.hold(value, reg, is_dirty);
        }
        for index in edges.range() {
            let Edge { target, args } = self.function.edges.items[index];
            if self.only_continues(target) {
                continue;
            }
            let frequency = (self.a.live.blocks[block].frequency / edges.len() as f32)
                .min(self.a.live.blocks[target].frequency);
            let start = self.function.range(target).start as u32;
            let copy = |walk: &mut Self, value: Reg, to: Location, is_store: bool| {
                let step = walk.copy_of(value, to, walk.location(value));
                if step.to != step.from {
                    walk.a.edge_edits.push(Edit {
                        at: index as u32,
                        step,
                        stores: if is_store { value } else { Reg::NONE },
                    });
                    if is_store {
                        walk.a.values[value].store_weight += frequency;
                    }
                }
            };
            let mut stale = self.dirty;
            for held in self.a.entries[target].range() {
                let Held { value, reg, is_dirty } = self.a.held.items[held];
                if self.a.live.lives[value].def < start {
                    let own = self.a.values[value].reg;
                    if own != Some(reg) {
                        copy(self, value, Location::Reg(reg), false);
                    }
                    if let Some(own) = own.filter(|_| is_dirty) {
                        stale.remove(own);
                    }
                }
            }
            for reg in stale {
                let value = self.holders[reg.index()];
                if self.a.live.lives[value].def < start && self.a.live.is_live_in(value, target, start) {
                    copy(self, value, self.backing(value), true);
                }
            }
            for (param, arg) in self.function.blocks[target].params.range().zip(args.range()) {
                let (param, arg) = (self.function.regs.items[param], self.function.regs.items[arg]);
                match param.physical().or_else(|| self.a.values[param].born_in) {
                    Some(reg) => copy(self, arg, Location::Reg(reg), false),
                    None if self.a.live.uses_of(param).is_empty() => {}
                    None if !arg.is_virtual() || self.a.webs.of[arg] != self.a.webs.of[param] => {
                        copy(self, arg, self.backing(param), false)
                    }
                    None if self.a.values[arg].reg.is_some_and(|reg| self.dirty.has(reg)) => {
                        copy(self, arg, self.backing(param), true)
                    }
                    None => {}
                }
            }
        }
        self.occupied.for_each(|reg| self.release(reg));
    }

    /// Stores a value at its definition when that runs no more often than its other stores together. The
    /// margin favours the one store, for its size.
    fn place_stores(&mut self) {
        const MARGIN: f32 = 1.5;
        let earlier = self.a.edits.len();
        for index in 0..self.a.live.defined.len() {
            let value = self.a.live.defined[index];
            let (life, state) = (&self.a.live.lives[value], &mut self.a.values[value]);
            state.is_stored_at_def |= state.store_weight * MARGIN >= self.a.live.blocks[life.block].frequency;
            if let Some(reg) = state.born_in.filter(|_| state.is_stored_at_def) {
                let (at, step) = (
                    life.def + u32::from(!life.is_param),
                    self.copy_of(value, self.backing(value), Location::Reg(reg)),
                );
                self.a.edits.push(Edit { at, step, stores: Reg::NONE });
            }
        }
        let added = self.a.edits.len() - earlier;
        if added > 0 {
            // The new stores go before whatever else precedes their instruction.
            self.a.edits.rotate_right(added);
            self.a.edits.sort_by_key(|edit| edit.at);
            let is_needed =
                |edit: &Edit| edit.stores == Reg::NONE || !self.a.values[edit.stores].is_stored_at_def;
            self.a.edits.retain(is_needed);
            self.a.edge_edits.retain(is_needed);
        }
    }

    /// Webs whose spans do not meet share a slot.
    fn assign_slots(&mut self) {
        let super::Allocator { edits, edge_edits, slots, live, webs, .. } = &mut *self.a;
        slots.spans.clear();
        slots.count = 0;
        for edit in edits.iter().chain(&*edge_edits) {
            // Whatever is read from a slot was written to it, so the writes name them all.
            let Location::Slot(name) = edit.step.to else { continue };
            if slots.spans.is_empty() {
                slots.of.reset(live.lives.len(), NO_SLOT);
            }
            if Reg(name).is_virtual() && slots.of[Reg(name)] == NO_SLOT {
                slots.of[Reg(name)] = slots.spans.len() as u32;
                slots.spans.push((u32::MAX, 0, Reg(name)));
            }
        }
        if slots.spans.is_empty() {
            return;
        }
        for &value in &live.defined {
            if let Some((start, end, _)) = slots.spans.get_mut(slots.of[webs.of[value]] as usize) {
                (*start, *end) = (live.lives[value].def.min(*start), live.lives[value].end.max(*end));
            }
        }
        slots.spans.sort_unstable();
        slots.busy.clear();
        slots.free.iter_mut().for_each(BinaryHeap::clear);
        for &(start, end, web) in &slots.spans {
            while let Some(&Reverse((_, slot, words))) = slots.busy.peek().filter(|oldest| oldest.0.0 < start)
            {
                slots.busy.pop();
                slots.free[words as usize - 1].push(Reverse(slot));
            }
            let words = self.function.virtuals[web].words();
            slots.free.resize_with(slots.free.len().max(words as usize), BinaryHeap::new);
            let slot = slots.free[words as usize - 1].pop().map_or(slots.count, |lowest| lowest.0);
            (slots.of[web], slots.count) = (slot, slots.count.max(slot + words));
            slots.busy.push(Reverse((end, slot, words)));
        }
    }
}
