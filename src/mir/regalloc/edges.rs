//! After the walk: the moves on each edge, and where each value is stored.

use super::{Allocation, Edit, Held, Walk};
use crate::air::BlockId;
use crate::base::List;
use crate::mir::moves::{Location, Spare};
use crate::mir::{Area, Edge, Operand, Reg, RegSet};

/// A store at the definition may run this much more often than the others together, since it makes the code smaller.
const STORE_MARGIN: f32 = 1.5;

/// An edge whose moves are being listed.
#[derive(Clone, Copy)]
struct Way {
    edge: u32,
    target: BlockId,
    frequency: f32,
}

impl Walk<'_> {
    pub fn finish(&mut self, out: &mut Allocation) {
        self.release_all();
        for &block in &self.flow.order {
            self.connect(block);
        }
        self.place_stores();
        let super::Allocator { edits, edge_edits, slots, live, webs, .. } = &mut *self.state;
        slots.assign(edits.iter().chain(&*edge_edits).map(|edit| edit.step), self.function, live, webs);
        self.publish(out);
    }

    /// Numbers the slots in every operand and move, and orders the moves of each edge.
    fn publish(&mut self, out: &mut Allocation) {
        let super::Allocator {
            edits, edge_edits, slots, slot_operands, moves, resolver, held, entries, ..
        } = &mut *self.state;
        for &index in &*slot_operands {
            if let Operand::Frame(Area::Spill(name), _) = &mut self.function.operands.items[index as usize] {
                *name = slots.number(*name);
            }
        }
        out.before.clear();
        out.before.extend(edits.iter().map(|edit| (edit.at, slots.settled(edit.step))));

        out.edge_moves.clear();
        out.on_edge.clear();
        out.on_edge.resize(self.function.edges.items.len(), List::default());
        let scratch = (self.usable[0] | self.usable[1]) - (self.callee_saved - self.needs.written);
        for group in edge_edits.chunk_by(|a, b| a.at == b.at) {
            let (index, start) = (group[0].at as usize, out.edge_moves.items.len());
            let needed: RegSet =
                held[entries[self.function.edges.items[index].target]].iter().map(|held| held.reg).collect();
            moves.clear();
            moves.extend(group.iter().map(|edit| slots.settled(edit.step)));
            let spare = Spare { free: scratch - needed, slots: slots.words };
            resolver.resolve(self.target, moves, spare, |step| out.edge_moves.items.push(step));
            out.on_edge[index] = out.edge_moves.since(start);
        }
        self.needs.spill_words = slots.words + resolver.spare_words;
        self.needs.written = self.needs.written | resolver.used_registers;
        out.needs = self.needs;
    }

    /// Lists what each edge out of the block must copy.
    fn connect(&mut self, block: BlockId) {
        let edges = self.function.blocks[block].edges;
        if self.function.edges[edges].iter().all(|edge| self.only_continues(edge.target)) {
            return;
        }
        self.resume(block);
        for index in edges.range() {
            let Edge { target, args } = self.function.edges.items[index];
            if !self.only_continues(target) {
                let blocks = &self.state.live.blocks;
                let frequency = (blocks[block].frequency / edges.len() as f32).min(blocks[target].frequency);
                let way = Way { edge: index as u32, target, frequency };
                self.carry_over(way);
                self.pass_arguments(way, args);
            }
        }
        self.release_all();
    }

    /// Brings the values that live across the edge to where its target expects them.
    fn carry_over(&mut self, way: Way) {
        let start = self.function.range(way.target).start as u32;
        let mut stale = self.dirty;
        for held in self.state.entries[way.target].range() {
            let Held { value, reg, is_dirty } = self.state.held.items[held];
            if self.state.live.lives[value].def < start {
                self.copy_on(way, value, Location::Reg(reg));
                if is_dirty && let Some(own) = self.state.values[value].reg {
                    stale.remove(own);
                }
            }
        }
        for reg in stale {
            let value = self.holders[reg.index()];
            if self.state.live.lives[value].def < start
                && self.state.live.is_live_in(value, way.target, start)
            {
                self.store_on(way, value);
            }
        }
    }

    fn pass_arguments(&mut self, way: Way, args: List<Reg>) {
        for (param, arg) in self.function.blocks[way.target].params.range().zip(args.range()) {
            let (param, arg) = (self.function.regs.items[param], self.function.regs.items[arg]);
            match param.physical().or_else(|| self.state.values[param].born_in) {
                Some(reg) => self.copy_on(way, arg, Location::Reg(reg)),
                None if self.state.live.uses_of(param).is_empty() => {}
                None if !self.shares_web(arg, param) => self.copy_on(way, arg, self.backing(param)),
                None if self.is_dirty(arg) => self.store_on(way, arg),
                None => {}
            }
        }
    }

    #[inline]
    fn copy_on(&mut self, way: Way, value: Reg, to: Location) {
        let from = self.location(value);
        if from != to {
            self.state.edge_edits.push(Edit::new(way.edge, self.copy_of(value, to, from)));
        }
    }

    /// The value is in a register.
    fn store_on(&mut self, way: Way, value: Reg) {
        let step = self.copy_of(value, self.backing(value), self.location(value));
        self.state.edge_edits.push(Edit { at: way.edge, step, stores: value });
        self.state.values[value].store_weight += way.frequency;
    }

    /// Stores a value at its definition when that runs no more often than its other stores together.
    fn place_stores(&mut self) {
        let earlier = self.state.edits.len();
        for index in 0..self.state.live.defined.len() {
            let value = self.state.live.defined[index];
            let (life, state) = (&self.state.live.lives[value], &mut self.state.values[value]);
            state.is_stored_at_def |=
                state.store_weight * STORE_MARGIN >= self.state.live.blocks[life.block].frequency;
            if let Some(reg) = state.born_in.filter(|_| state.is_stored_at_def) {
                let at = life.def + u32::from(!life.is_param);
                let step = self.copy_of(value, self.backing(value), Location::Reg(reg));
                self.state.edits.push(Edit::new(at, step));
            }
        }
        let added = self.state.edits.len() - earlier;
        if added > 0 {
            // The new stores go before whatever else precedes their instruction.
            self.state.edits.rotate_right(added);
            self.state.edits.sort_by_key(|edit| edit.at);
            let is_needed =
                |edit: &Edit| edit.stores == Reg::NONE || !self.state.values[edit.stores].is_stored_at_def;
            self.state.edits.retain(is_needed);
            self.state.edge_edits.retain(is_needed);
        }
    }
}
