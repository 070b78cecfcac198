//! The spill slot of each web. Webs whose spans do not meet share one.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::liveness::Liveness;
use super::webs::Webs;
use crate::base::IdVec;
use crate::mir::moves::{Location, Move};
use crate::mir::{Function, Reg};

const NO_SLOT: u32 = u32::MAX;

/// The first and last position at which a web is live.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Span {
    start: u32,
    end: u32,
    web: Reg,
}

/// A slot that is in use up to the position `end`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Busy {
    end: u32,
    slot: u32,
    words: u32,
}

#[derive(Default)]
pub(super) struct Slots {
    /// For each web that needs a slot: first its index in `spans`, and then the slot.
    of: IdVec<Reg, u32>,
    spans: Vec<Span>,
    busy: BinaryHeap<Reverse<Busy>>,
    /// By size in words, less one. A slot keeps its size, so two either coincide or do not meet.
    free: Vec<BinaryHeap<Reverse<u32>>>,
    /// The words that they take together.
    pub words: u32,
}

impl Slots {
    /// Gives a slot to each web that these moves write. Whatever is read from a slot was written to it.
    pub fn assign(
        &mut self,
        moves: impl Iterator<Item = Move>,
        function: &Function,
        live: &Liveness,
        webs: &Webs,
    ) {
        self.spans.clear();
        self.words = 0;
        for step in moves {
            let Location::Slot(name) = step.to else { continue };
            if self.spans.is_empty() {
                self.of.reset(live.lives.len(), NO_SLOT);
            }
            let web = Reg(name);
            if web.is_virtual() && self.of[web] == NO_SLOT {
                self.of[web] = self.spans.len() as u32;
                self.spans.push(Span { start: u32::MAX, end: 0, web });
            }
        }
        if self.spans.is_empty() {
            return;
        }
        for &value in &live.defined {
            if let Some(span) = self.spans.get_mut(self.of[webs.of[value]] as usize) {
                span.start = span.start.min(live.lives[value].def);
                span.end = span.end.max(live.lives[value].end);
            }
        }
        self.pack(function);
    }

    /// A linear scan, which gives each span the lowest free slot of its size.
    fn pack(&mut self, function: &Function) {
        self.spans.sort_unstable();
        self.busy.clear();
        self.free.iter_mut().for_each(BinaryHeap::clear);
        for &Span { start, end, web } in &self.spans {
            while let Some(&Reverse(oldest)) = self.busy.peek()
                && oldest.end < start
            {
                self.busy.pop();
                self.free[oldest.words as usize - 1].push(Reverse(oldest.slot));
            }
            let words = function.virtuals[web].words();
            self.free.resize_with(self.free.len().max(words as usize), BinaryHeap::new);
            let slot = self.free[words as usize - 1].pop().map_or(self.words, |Reverse(lowest)| lowest);
            self.of[web] = slot;
            self.words = self.words.max(slot + words);
            self.busy.push(Reverse(Busy { end, slot, words }));
        }
    }

    /// A slot named by less than any web is one of the resolver's, which come last.
    pub fn number(&self, name: u32) -> u32 {
        if Reg(name).is_virtual() { self.of[Reg(name)] } else { self.words + name }
    }

    /// The move with its slots numbered.
    pub fn settled(&self, step: Move) -> Move {
        let settle = |location| {
            if let Location::Slot(name) = location { Location::Slot(self.number(name)) } else { location }
        };
        Move { to: settle(step.to), from: settle(step.from), ..step }
    }
}
