//! What is in registers when a loop starts.
//!
//! A header cannot see its back edges yet, so it ranks values by their use in the loop: the busiest get registers,
//! preserved ones where the loop makes calls, and idle ones leave if room is short.

use super::{Candidate, Walk};
use crate::base::Loop;
use crate::mir::{Class, Reg, RegSet};

/// Uses in loops nested deeper than this below a header do not count there, which keeps the scans linear.
const SCANNED_DEPTH: u32 = 2;

/// Registers of a class that a loop header leaves for temporaries.
const TEMPORARIES: usize = 2;

/// Calls made in fewer than this share of a loop's iterations do not decide where its values live.
const RARE_IN_LOOP: f32 = 0.02;

/// The weight of a parameter that the loop does not use. It is not zero, which marks a web that is no candidate yet.
const UNUSED: f32 = f32::MIN_POSITIVE;

/// The registers of one class that are still to be handed out.
struct Room {
    any: usize,
    /// Those that calls preserve.
    preserved: usize,
    /// Those that the loop's own values leave for ones that only pass through.
    spare: usize,
}

impl Walk<'_> {
    /// The candidates so far are the header's parameters.
    pub(super) fn enter_loop(&mut self, around: Loop) {
        let pressure = self.scan_loop(around);
        let mut candidates = std::mem::take(&mut self.state.candidates);
        let rooms = Class::ALL.map(|class| self.room(class, &candidates, pressure[class as usize]));
        self.rank(&mut candidates);
        self.ration(&mut candidates, rooms, self.calls_in(around));
        self.seat(&mut candidates);
        self.state.candidates = candidates;
    }

    /// Adds to each web's `weight` its uses in the loop, makes candidates of those that come from outside,
    /// and returns the loop's pressure.
    fn scan_loop(&mut self, around: Loop) -> [u32; 2] {
        let super::Allocator { candidates, values, webs, live, .. } = &mut *self.state;
        for candidate in &*candidates {
            values[webs.of[candidate.value]].weight = UNUSED;
        }
        let (mut pressure, mut position) = ([0; 2], around.start);
        while position < around.end {
            let block = self.flow.order[position as usize];
            let inner = self.flow.loop_of(block).unwrap_or(&around);
            position = if inner.depth > around.depth + SCANNED_DEPTH { inner.end } else { position + 1 };
            let facts = &live.blocks[block];
            if inner.depth == around.depth {
                pressure = [0, 1].map(|class| pressure[class].max(facts.pressure[class]));
            }
            for &(value, _) in &live.mentions[facts.mentions()] {
                let (life, web) = (&live.lives[value], &mut values[webs.of[value]]);
                if web.weight == 0.0 {
                    if life.def >= self.position || life.is_resident() {
                        continue;
                    }
                    candidates.push(Candidate::new(value, None, false));
                }
                web.weight += facts.frequency;
            }
        }
        pressure
    }

    fn comes_from_outside(&self, value: Reg) -> bool {
        self.state.live.lives[value].def < self.position
    }

    /// The candidates are those that the loop uses, and its parameters.
    fn room(&self, class: Class, candidates: &[Candidate], pressure: u32) -> Room {
        let is_brought_in = |value: Reg| {
            self.function.virtuals[value].class == class
                && !self.is_constant(value)
                && self.comes_from_outside(value)
        };
        let busy = candidates.iter().filter(|candidate| is_brought_in(candidate.value)).count();
        let idle = (self.state.live.blocks[self.block].live_in.count(class) as usize).saturating_sub(busy);
        let usable = self.usable[class as usize];
        Room {
            any: usable.size().saturating_sub(TEMPORARIES),
            preserved: (usable & self.callee_saved).size(),
            spare: (usable.size() + idle).saturating_sub(pressure as usize),
        }
    }

    /// The summed frequency of the loop's calls.
    fn calls_in(&self, around: Loop) -> f32 {
        let Some(&after) = self.flow.order.get(around.end as usize) else { return f32::MAX };
        let blocks = &self.state.live.blocks;
        (blocks[after].earlier_calls - blocks[around.header].earlier_calls) as f32
    }

    /// Empties the registers, and puts the candidates in order: the values that the loop uses, the busiest first, then its
    /// constants, and then what only passes through.
    fn rank(&mut self, candidates: &mut Vec<Candidate>) {
        for candidate in candidates.iter_mut() {
            let value = candidate.value;
            let uses = std::mem::take(&mut self.web_mut(value).weight);
            candidate.weight = if self.is_constant(value) { -1.0 / uses } else { uses };
            if let Some(reg) = self.state.values[value].reg {
                (candidate.arrives_in, candidate.is_dirty) = (Some(reg), self.dirty.has(reg));
                self.release(reg);
            }
        }
        candidates.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        for reg in self.occupied {
            candidates.push(Candidate::new(self.holders[reg.index()], Some(reg), self.dirty.has(reg)));
            self.release(reg);
        }
    }

    /// Decides which registers would suit each candidate, while there is room.
    fn ration(&self, candidates: &mut [Candidate], mut rooms: [Room; 2], loop_calls: f32) {
        let rare_calls = self.frequency() * RARE_IN_LOOP;
        for candidate in candidates {
            let value = candidate.value;
            let room = &mut rooms[self.function.virtuals[value].class as usize];
            let usable = self.usable_for(value);
            let is_needed = candidate.weight > UNUSED;
            // A constant has no life of its own, and so meets every call of the loop.
            let calls = if self.is_constant(value) && self.state.live.has_calls() {
                loop_calls
            } else {
                loop_calls.min(self.web(value).call_weight)
            };
            candidate.wants = if room.any == 0 || !is_needed && room.spare == 0 {
                RegSet::EMPTY
            } else if calls <= rare_calls {
                usable
            } else if room.preserved > 0 && !self.is_constant(value) {
                room.preserved -= 1;
                usable & self.callee_saved
            } else if candidate.weight > calls {
                usable - self.callee_saved
            } else {
                RegSet::EMPTY
            };
            if candidate.wants != RegSet::EMPTY {
                room.any -= 1;
                room.spare -= usize::from(!is_needed && self.comes_from_outside(value));
            }
        }
    }

    /// Those who stay where they are go first, among the choosy and then among the rest.
    fn seat(&mut self, candidates: &mut [Candidate]) {
        for (is_choosy, stays) in [(true, true), (true, false), (false, true), (false, false)] {
            for candidate in candidates.iter_mut() {
                let (value, free) = (candidate.value, candidate.wants - self.occupied);
                if is_choosy != (candidate.wants != self.usable_for(value)) {
                    continue;
                }
                let seat = if stays {
                    candidate.arrives_in.filter(|&reg| free.has(reg))
                } else {
                    self.choose(value, free)
                };
                let Some(reg) = seat else { continue };
                candidate.wants = RegSet::EMPTY;
                if self.comes_from_outside(value) {
                    self.hold(value, reg, candidate.is_dirty);
                    self.needs.written.add(reg);
                } else {
                    self.define(value, reg, true);
                }
            }
        }
    }
}
