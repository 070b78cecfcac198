//! Registers for the operands of one instruction.

use std::ops::Range;

use smallvec::SmallVec;

use super::Walk;
use crate::mir::abi::WORD;
use crate::mir::moves::Location;
use crate::mir::{Address, Area, Class, Inst, Operand, OperandRule, PReg, Reg, RegSet, Role, RowInfo};

/// An instruction's results so far, each with its register.
type Written = SmallVec<[(Reg, PReg); 2]>;

#[inline]
fn registers_of(written: &Written) -> RegSet {
    written.iter().map(|&(_, reg)| reg).collect()
}

impl Walk<'_> {
    pub fn instruction(&mut self) {
        let inst = self.function.insts.items[self.position as usize];
        let (row, first) = (self.target.row(inst.row), inst.operands.range().start);

        if row.commutative && row.ties.has(0) {
            self.commute(first);
        }
        // Pinning first keeps one operand's reload from evicting another.
        let read = self.take_mentions();
        let is_constrained = row.is_constrained || inst.operands.len() > row.operands.len();
        let clobbers = if is_constrained {
            self.pin_unfixed(&inst, row);
            self.meet_constraints(&inst, row)
        } else {
            let mentions = &self.state.live.mentions[read.clone()];
            self.pinned = mentions.iter().filter_map(|&(value, _)| self.state.values[value].reg).collect();
            RegSet::EMPTY
        };

        row.reads.rev().for_each(|index| self.read(&inst, index, &row.operands[index]));
        let mut written = self.place_early_results(&inst, row);

        for mention in read {
            let value = self.state.live.mentions[mention].0;
            if let Some(reg) = self.state.values[value].reg.filter(|_| !self.survives(value)) {
                self.release(reg);
            }
        }
        (self.occupied & clobbers).for_each(|reg| self.evict(reg));
        self.pinned = registers_of(&written);
        for index in row.defs.chain(row.operands.len()..inst.operands.len()) {
            let (def, fixed) = match self.operand(first + index) {
                Operand::Reg(def) if def.is_virtual() => (def, row.operands[index].fixed),
                Operand::Out(def, fixed) if def.is_virtual() => (def, Some(fixed)),
                _ => continue,
            };
            let reg = fixed.unwrap_or_else(|| self.acquire(def));
            self.pinned.add(reg);
            written.push((def, reg));
            self.set_register(first + index, reg);
        }
        for &(def, reg) in &written {
            self.define(def, reg, true);
        }
        for &(def, reg) in &written {
            if self.state.live.uses_of(def).is_empty() {
                self.release(reg);
            } else if is_constrained && self.function.reserved.has(reg) {
                self.vacate(def, reg);
            } else if row.kind.is_variadic() && self.crosses_calls(def) {
                self.move_to_safety(def, reg);
            }
        }
    }

    /// Places the results that cannot take just any operand's register: the tied and the early ones.
    #[inline]
    fn place_early_results(&mut self, inst: &Inst, row: &RowInfo) -> Written {
        let mut written = Written::new();
        for place in row.ties.with(row.early) {
            let index = inst.operands.range().start + place;
            let Operand::Reg(def) = self.operand(index) else { continue };
            if def.is_virtual() {
                let reg = if row.ties.has(place) {
                    self.tie(index + 1, def, row.untied && !self.has_memory(inst), registers_of(&written))
                } else {
                    self.acquire(def)
                };
                self.pinned.add(reg);
                written.push((def, reg));
                self.set_register(index, reg);
            }
        }
        written
    }

    /// The stretch of the mentions that are the current instruction's.
    #[inline]
    fn take_mentions(&mut self) -> Range<usize> {
        let later = &self.state.live.mentions[self.mentions.clone()];
        let first = self.mentions.start;
        self.mentions.start += later.iter().take_while(|&&(_, position)| position == self.position).count();
        first..self.mentions.start
    }

    /// Pins the registers of the values that the instruction reads from any register.
    fn pin_unfixed(&mut self, inst: &Inst, row: &RowInfo) {
        self.pinned = RegSet::EMPTY;
        self.function.each_reg(inst, row, |reg, role, fixed| {
            if reg.is_virtual()
                && role == Role::Use
                && let (Some(held), None) = (self.state.values[reg].reg, fixed)
            {
                self.pinned.add(held);
            }
        });
    }

    #[inline]
    fn has_memory(&self, inst: &Inst) -> bool {
        self.function.operands[inst.operands].iter().any(Operand::is_memory)
    }

    /// Puts first the source whose register the result can best take over.
    #[inline]
    fn commute(&mut self, first: usize) {
        let [Operand::Reg(def), Operand::Reg(left), Operand::Reg(right)] =
            [0, 1, 2].map(|index| self.operand(first + index))
        else {
            return;
        };
        if [def, left, right].iter().all(|reg| reg.is_virtual()) {
            let (hint, _) = self.hint(def);
            let mut merit = |value: Reg| {
                let Some(reg) = self.state.values[value].reg else { return 0 };
                if self.survives(value) { 1 } else { 2 + u8::from(Some(reg) == hint) }
            };
            if merit(right) > merit(left) {
                self.function.operands.items.swap(first + 1, first + 2);
            }
        }
    }

    #[inline]
    fn read(&mut self, inst: &Inst, place: usize, rule: &OperandRule) {
        let index = inst.operands.range().start + place;
        self.function.operands.items[index] = match self.operand(index) {
            Operand::Reg(value) if value.is_virtual() => match self.in_memory(value, inst, rule) {
                Some(memory) => {
                    if let Operand::Frame(..) = memory {
                        self.state.slot_operands.push(index as u32);
                    }
                    memory
                }
                None => Operand::Reg(self.load(value).into()),
            },
            Operand::Mem(address) => {
                let [base, index] = [address.base, address.index]
                    .map(|reg| if reg.is_virtual() { self.load(reg).into() } else { reg });
                Operand::Mem(Address { base, index, ..address })
            }
            _ => return,
        };
    }

    /// The value as a memory operand, if the row takes one and a register would be no gain.
    #[inline]
    fn in_memory(&mut self, value: Reg, inst: &Inst, rule: &OperandRule) -> Option<Operand> {
        let bytes =
            rule.memory.filter(|_| self.state.values[value].reg.is_none() && !self.has_memory(inst))?;
        let is_room = self.usable_for(value) - self.occupied - self.pinned != RegSet::EMPTY;
        let next = self.next_use(value, self.position + 1).filter(|&next| next <= self.last);
        if is_room && next.is_some_and(|next| self.state.live.calls_between(self.position, next) == 0) {
            return None;
        }
        let slot_bytes = self.function.virtuals[value].words() * WORD;
        match self.backing(value) {
            Location::Slot(web) if bytes > 0 && u32::from(bytes) <= slot_bytes && !rule.needs_alignment => {
                Some(Operand::Frame(Area::Spill(web), 0))
            }
            // A literal does not fill a doubled vector.
            _ if usize::from(bytes) > size_of::<u128>() => None,
            Location::Constant(bits) if rule.class == Some(Class::Vector) => Some(Operand::Literal(bits)),
            Location::Pooled(id) => Some(Operand::Pooled(id)),
            _ => None,
        }
    }

    /// The register for a tied definition, with its source, the operand at `place`, brought there unless it `may_differ`.
    /// The instruction's other definitions have `taken` theirs.
    #[inline]
    fn tie(&mut self, place: usize, def: Reg, may_differ: bool, taken: RegSet) -> PReg {
        let Operand::Reg(source) = self.operand(place) else { unreachable!("a tied source is a register") };
        let held = if source.is_virtual() { self.state.values[source].reg } else { source.physical() };
        let free = self.usable_for(def) - self.occupied - self.pinned;
        let available = held.filter(|&own| source.is_virtual() && !taken.has(own));
        let dying = available.filter(|_| !self.survives(source));
        let reg = match (dying, available) {
            (Some(own), _) => {
                // A move that is due anyway is best made now, when it may come for nothing.
                let (hint, crosses_calls) = self.hint(def);
                let is_exposed = crosses_calls && !self.callee_saved.has(own) && hint != Some(own);
                let safer = if is_exposed { self.choose(def, free & self.preserving(def)) } else { None };
                hint.filter(|&hint| may_differ && free.has(hint)).or(safer).unwrap_or(own)
            }
            // With nothing free, the source gives way if its slot already has it.
            (None, Some(own)) if free == RegSet::EMPTY && !self.dirty.has(own) => {
                self.release(own);
                self.set_register(place, own);
                return own;
            }
            _ => self.acquire(def),
        };
        let stays = held.filter(|&own| may_differ || own == reg);
        if stays.is_none() {
            self.copy_into(source, reg);
        }
        self.set_register(place, stays.unwrap_or(reg));
        reg
    }
}
