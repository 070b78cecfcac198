//! Ordering parallel moves.
//!
//! A move is made when nothing more reads its destination. What then remains are cycles, each broken by
//! swaps, or else by a copy of one of its values that was made anyway, or else through a spare location.
//! Sorting makes it O(n log n).

use super::{Location, Move};
use crate::mir::{Class, PReg, RegSet, Target};

/// What the resolver may use besides the moves' own locations.
#[derive(Clone, Copy)]
pub(crate) struct Spare {
    /// Registers that hold nothing needed afterwards. Those that the moves name are left out anyway.
    pub free: RegSet,
    /// Two slots start here, each as wide as the widest move: one to break a cycle, and one to save a borrowed register.
    pub slots: u32,
}

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Pending {
    step: Move,
    /// The move that overwrites this one's source.
    source_writer: u32,
    /// The number of moves that have yet to read this one's destination.
    readers: u32,
    /// Another location that by now holds the destination's old value.
    copy: Option<Location>,
    is_done: bool,
}

/// The resolver, with buffers to reuse.
#[derive(Default)]
pub(crate) struct Resolver {
    pending: Vec<Pending>,
    /// The size of the spare slots, if any resolved sequence has used them.
    pub spare_words: u32,
    /// The free registers that resolved sequences have written.
    pub used_registers: RegSet,
}

impl Resolver {
    /// Passes `emit` a sequence with the effect of `moves`, whose destinations must differ.
    pub fn resolve(&mut self, target: &Target, moves: &[Move], spare: Spare, mut emit: impl FnMut(Move)) {
        self.pending.clear();
        let (mut free, mut slot_words) = (spare.free, 1);
        for &step in moves {
            slot_words = step.words().max(slot_words);
            for location in [step.to, step.from] {
                if let Location::Reg(reg) = location {
                    free.remove(reg);
                }
            }
            if step.to != step.from {
                self.pending.push(Pending {
                    step,
                    source_writer: NONE,
                    readers: 0,
                    copy: None,
                    is_done: false,
                });
            }
        }
        self.pending.sort_unstable_by_key(|pending| pending.step.to);
        for index in 0..self.pending.len() {
            let from = self.pending[index].step.from;
            if let Ok(writer) = self.pending.binary_search_by_key(&from, |pending| pending.step.to) {
                self.pending[index].source_writer = writer as u32;
                self.pending[writer].readers += 1;
            }
        }
        let mut out = Sequence {
            target,
            free,
            slots: spare.slots,
            slot_words,
            emit: &mut emit,
            borrowed: None,
            resolver: self,
        };
        for index in 0..out.resolver.pending.len() {
            out.drain(index as u32);
        }
        for index in 0..out.resolver.pending.len() {
            if !out.resolver.pending[index].is_done {
                out.cycle(index as u32);
            }
        }
        out.give_back();
    }
}

struct Sequence<'a> {
    resolver: &'a mut Resolver,
    target: &'a Target,
    free: RegSet,
    slots: u32,
    slot_words: u32,
    emit: &'a mut dyn FnMut(Move),
    /// The move that put a register's value in a spare slot, where it waits.
    borrowed: Option<Move>,
}

impl Sequence<'_> {
    /// Makes a move if it is ready, then those that it was holding up.
    fn drain(&mut self, mut index: u32) {
        while let Some(pending) =
            self.resolver.pending.get_mut(index as usize).filter(|it| it.readers == 0 && !it.is_done)
        {
            pending.is_done = true;
            let Pending { step, source_writer, .. } = *pending;
            self.copy(step);
            if let Some(writer) = self.resolver.pending.get_mut(source_writer as usize) {
                writer.readers -= 1;
                writer.copy = writer.copy.filter(|copy| matches!(copy, Location::Reg(_))).or(Some(step.to));
            }
            index = source_writer;
        }
    }

    fn cycle(&mut self, start: u32) {
        let pending = &self.resolver.pending;
        let next = |&index: &u32| Some(pending[index as usize].source_writer).filter(|&next| next != start);
        let members =
            || std::iter::successors(Some(start), next).map(|index| (index, pending[index as usize]));
        let class =
            |location| if let Location::Reg(reg) = location { Some(self.target.class_of(reg)) } else { None };
        let first_class = class(pending[start as usize].step.to);
        if let Some(shared) = first_class.filter(|&class| self.target.can_swap(class))
            && members().all(|(_, it)| class(it.step.to) == first_class)
        {
            return self.swaps(start, self.target.width(shared));
        }
        // The member whose source is replaced; its writer is then free to go.
        let copied =
            members().find_map(|(index, it)| Some((index, pending[it.source_writer as usize].copy?)));
        let (index, from) = match copied {
            Some(copied) => copied,
            None => {
                // Setting aside the source of a move between slots saves that move's detour.
                let between_slots =
                    members().find(|(_, it)| class(it.step.to).or(class(it.step.from)).is_none());
                let index = between_slots.map_or(start, |found| found.0);
                let (step, wanted) = (pending[index as usize].step, first_class.unwrap_or(Class::General));
                let spare = match self.find_free(wanted, step) {
                    Some(reg) => {
                        self.free.remove(reg);
                        Location::Reg(reg)
                    }
                    None => self.spare_slot(0),
                };
                self.copy(Move { to: spare, ..step });
                (index, spare)
            }
        };
        let broken = &mut self.resolver.pending[index as usize];
        broken.step.from = from;
        let writer = std::mem::replace(&mut broken.source_writer, NONE);
        self.resolver.pending[writer as usize].readers -= 1;
        self.drain(writer);
        if let (None, Location::Reg(spare)) = (copied, from) {
            self.free.add(spare);
        }
    }

    /// Each swap settles one register, and passes the first one's value along.
    fn swaps(&mut self, start: u32, bytes: u8) {
        let mut index = start;
        loop {
            self.resolver.pending[index as usize].is_done = true;
            let Pending { step, source_writer, .. } = self.resolver.pending[index as usize];
            if source_writer == start {
                return;
            }
            self.copy(Move { is_swap: true, bytes, ..step });
            index = source_writer;
        }
    }

    /// The registers that are wide enough for the step's value.
    fn holders(&self, step: Move) -> RegSet {
        let classes = Class::ALL.into_iter().filter(|&class| self.target.width(class) >= step.bytes);
        classes.fold(RegSet::EMPTY, |all, class| all | self.target.classes[class as usize])
    }

    /// A free register for the step's value, of this class if there is one.
    fn find_free(&mut self, class: Class, step: Move) -> Option<PReg> {
        let reg =
            (self.free & self.holders(step)).preferring(self.target.classes[class as usize]).lowest()?;
        self.resolver.used_registers.add(reg);
        Some(reg)
    }

    fn spare_slot(&mut self, which: u32) -> Location {
        self.resolver.spare_words = self.resolver.spare_words.max(2 * self.slot_words);
        Location::Slot(self.slots + which * self.slot_words)
    }

    fn copy(&mut self, step: Move) {
        let needs_register = match (step.to, step.from) {
            (Location::Slot(_), Location::Slot(_) | Location::Pooled(_)) => true,
            (Location::Slot(_), Location::Constant(bits)) => !self.target.can_store(bits),
            _ => false,
        };
        if !needs_register {
            if self.borrowed.is_some_and(|saved| [step.to, step.from].contains(&saved.from)) {
                self.give_back();
            }
            return (self.emit)(step);
        }
        let via = self.find_free(Class::General, step).map_or_else(|| self.borrow(step), Location::Reg);
        (self.emit)(Move { to: via, ..step });
        (self.emit)(Move { from: via, ..step });
    }

    /// A register for the step's value, whose own is kept in a spare slot.
    fn borrow(&mut self, step: Move) -> Location {
        if let Some(saved) = self.borrowed.filter(|saved| saved.bytes >= step.bytes) {
            return saved.from;
        }
        self.give_back();
        let reg =
            (self.target.value_registers() & self.holders(step)).lowest().expect("a class holds each type");
        let saved =
            Move::new(self.spare_slot(1), Location::Reg(reg), self.target.width(self.target.class_of(reg)));
        (self.emit)(saved);
        self.borrowed.insert(saved).from
    }

    fn give_back(&mut self) {
        if let Some(saved) = self.borrowed.take() {
            (self.emit)(Move { to: saved.from, from: saved.to, ..saved });
        }
    }
}
