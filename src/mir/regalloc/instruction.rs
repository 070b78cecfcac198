//! Registers for the operands of one instruction.

use std::ops::Range;

use smallvec::SmallVec;

use super::{Edit, Walk};
use crate::mir::abi::WORD;
use crate::mir::moves::{Location, Spare};
use crate::mir::{Address, Area, Class, Inst, Kind, Operand, OperandRule, PReg, Reg, RegSet, Role, RowInfo};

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
            let mentions = &self.a.live.mentions[read.clone()];
            self.pinned = mentions.iter().filter_map(|&(value, _)| self.a.values[value].reg).collect();
            RegSet::EMPTY
        };

        row.reads.rev().for_each(|index| self.read(&inst, index, &row.operands[index]));
        let mut written = SmallVec::<[(Reg, PReg); 2]>::new();
        for index in row.ties.with(row.early) {
            let Operand::Reg(def) = self.operand(first + index) else { continue };
            if def.is_virtual() {
                let reg = if row.ties.has(index) {
                    let taken = written.iter().map(|it| it.1).collect();
                    self.tie(first + index + 1, def, row.untied && !self.has_memory(&inst), taken)
                } else {
                    self.acquire(def)
                };
                self.pinned.add(reg);
                written.push((def, reg));
                self.function.operands.items[first + index] = Operand::Reg(reg.into());
            }
        }

        for mention in read {
            let value = self.a.live.mentions[mention].0;
            if let Some(reg) = self.a.values[value].reg.filter(|_| !self.survives(value)) {
                self.release(reg);
            }
        }
        (self.occupied & clobbers).for_each(|reg| self.evict(reg));
        self.pinned = written.iter().map(|it| it.1).collect();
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
            if self.a.live.uses_of(def).is_empty() {
                self.release(reg);
            } else if is_constrained && self.function.reserved.has(reg) {
                self.vacate(def, reg);
            } else if row.kind.is_variadic() && self.crosses_calls(def) {
                self.move_to_safety(def, reg);
            }
        }
    }

    /// The stretch of the mentions that are the current instruction's.
    #[inline]
    fn take_mentions(&mut self) -> Range<usize> {
        let later = &self.a.live.mentions[self.mentions.clone()];
        let first = self.mentions.start;
        self.mentions.start += later.iter().take_while(|mention| mention.1 == self.position).count();
        first..self.mentions.start
    }

    /// Pins the registers of the values that the instruction reads from any register.
    fn pin_unfixed(&mut self, inst: &Inst, row: &RowInfo) {
        self.pinned = RegSet::EMPTY;
        self.function.each_reg(inst, row, |reg, role, fixed| {
            if reg.is_virtual()
                && role == Role::Use
                && let (Some(held), None) = (self.a.values[reg].reg, fixed)
            {
                self.pinned.add(held);
            }
        });
    }

    #[inline]
    fn has_memory(&self, inst: &Inst) -> bool {
        self.function.operands[inst.operands].iter().any(Operand::is_memory)
    }

    #[inline]
    fn operand(&self, index: usize) -> Operand {
        self.function.operands.items[index]
    }

    #[inline]
    fn set_register(&mut self, index: usize, reg: PReg) {
        if let Operand::Reg(named) | Operand::In(named, _) | Operand::Out(named, _) =
            &mut self.function.operands.items[index]
        {
            *named = reg.into();
        }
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
            let hint = self.hint(def).0;
            let mut merit = |value: Reg| {
                let Some(reg) = self.a.values[value].reg else { return 0 };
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
                    self.a.slot_operands.extend(matches!(memory, Operand::Frame(..)).then_some(index as u32));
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
        let bytes = rule.memory.filter(|_| self.a.values[value].reg.is_none() && !self.has_memory(inst))?;
        let is_room = self.usable_for(value) - self.occupied - self.pinned != RegSet::EMPTY;
        let next = self.next_use(value, self.position + 1).filter(|&next| next <= self.last);
        let (calls, slot_bytes) = (&self.a.live.calls_before, self.function.virtuals[value].words() * WORD);
        match self.backing(value) {
            _ if is_room
                && next.is_some_and(|next| calls[next as usize] == calls[self.position as usize]) =>
            {
                None
            }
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
        let held = if source.is_virtual() { self.a.values[source].reg } else { source.physical() };
        let free = self.usable_for(def) - self.occupied - self.pinned;
        let available = held.filter(|&own| source.is_virtual() && !taken.has(own));
        let dying = available.filter(|_| !self.survives(source));
        let reg = match (dying, available) {
            (Some(own), _) => {
                // A move that is due anyway is best made now, when it may come for nothing.
                let (hint, crosses_calls) = self.hint(def);
                let safer = (crosses_calls && !self.callee_saved.has(own) && hint != Some(own))
                    .then(|| self.choose(def, free & self.preserving(def)));
                hint.filter(|&hint| may_differ && free.has(hint)).or(safer.flatten()).unwrap_or(own)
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

    /// Fills the fixed registers, and gets what must survive out of the way, all in one parallel move.
    /// Returns the registers that the instruction destroys.
    fn meet_constraints(&mut self, inst: &Inst, row: &RowInfo) -> RegSet {
        let (mut clobbers, mut filled, first) = (row.clobbers, RegSet::EMPTY, inst.operands.range().start);
        let mut references = RegSet::EMPTY;
        let keeps =
            |this: &Self, value: Reg| this.target.preserving(inst.abi, this.function.virtuals[value].bytes);
        if row.kind == Kind::Call {
            clobbers = self.target.value_registers() - self.target.abi(inst.abi).callee_saved;
            self.needs.makes_calls = true;
            if self.target.abi(inst.abi).preserved_vector_bytes < u8::MAX {
                let is_cut = |reg: &PReg| !keeps(self, self.holders[reg.index()]).has(*reg);
                clobbers = clobbers | self.occupied.filter(is_cut).collect();
            }
            if self.function.setting.has_stack_maps {
                // A collector sees only slots.
                let is_reference =
                    |reg: &PReg| self.function.virtuals[self.holders[reg.index()]].is_reference;
                references = self.occupied.filter(is_reference).collect();
            }
        }
        self.a.moves.clear();
        let mut in_place = RegSet::EMPTY;
        for index in 0..inst.operands.len() {
            let (value, reg) = match (self.operand(first + index), row.operands.get(index)) {
                (Operand::In(value, reg), _)
                | (Operand::Reg(value), Some(&OperandRule { role: Role::Use, fixed: Some(reg), .. })) => {
                    (value, reg)
                }
                (Operand::Out(_, reg), _)
                | (Operand::Reg(_), Some(&OperandRule { fixed: Some(reg), .. })) => {
                    clobbers.add(reg);
                    continue;
                }
                _ => continue,
            };
            let from = self.location(value);
            self.a.moves.push(self.copy_of(value, Location::Reg(reg), from));
            filled.add(reg);
            if from == Location::Reg(reg) {
                in_place.add(reg);
            }
            self.set_register(first + index, reg);
        }
        self.needs.written = self.needs.written | clobbers | filled;

        let (overwritten, operands) = (filled - in_place, std::mem::take(&mut self.pinned));
        let mut refuges = (self.usable[0] | self.usable[1]) - self.occupied - filled;
        for reg in self.occupied & (overwritten | clobbers) {
            let value = self.holders[reg.index()];
            let survives = !row.kind.is_terminator() && !self.is_constant(value) && self.survives(value);
            let is_displaced = operands.has(reg) && overwritten.has(reg);
            if !survives && !is_displaced {
                if overwritten.has(reg) {
                    self.release(reg);
                }
                continue;
            }
            let mut options = refuges & self.usable_for(value);
            if survives {
                options = if references.has(reg) { RegSet::EMPTY } else { options - clobbers };
            }
            if row.kind == Kind::Call && survives {
                options = options & keeps(self, value) & self.worth_saving(value);
            }
            match self.choose(value, options) {
                Some(refuge) => {
                    self.a.moves.push(self.copy_of(value, Location::Reg(refuge), Location::Reg(reg)));
                    self.relocate(reg, refuge);
                    refuges.remove(refuge);
                    self.pinned = self.pinned | operands.has(reg).then_some(refuge).into_iter().collect();
                }
                None if overwritten.has(reg) => self.evict(reg),
                None => self.store(reg),
            }
        }
        self.pinned = self.pinned | filled | operands & self.occupied;

        let (spare, at) = (Spare { free: refuges - self.callee_saved, slots: 0 }, self.position);
        let super::Allocator { resolver, moves, edits, .. } = &mut *self.a;
        resolver.resolve(self.target, moves, spare, |step| edits.push(Edit { at, step, stores: Reg::NONE }));
        clobbers | overwritten | (references & self.callee_saved)
    }

    /// The registers that are worth moving the value to, to keep it through a call.
    fn worth_saving(&self, value: Reg) -> RegSet {
        let home = self.a.values[self.a.webs.of[value]].home.into_iter().collect();
        let affordable = if self.crosses_calls(value) { self.callee_saved } else { self.needs.written };
        affordable - (self.loop_registers - home)
    }

    fn relocate(&mut self, from: PReg, to: PReg) {
        let (value, is_dirty) = (self.holders[from.index()], self.dirty.has(from));
        self.release(from);
        self.hold(value, to, is_dirty);
        self.needs.written.add(to);
    }

    /// Takes a result out of a fixed register that the function also uses by name.
    #[cold]
    fn vacate(&mut self, value: Reg, reg: PReg) {
        self.a.values[self.a.webs.of[value]].home.take_if(|home| *home == reg);
        self.position += 1;
        self.evict(reg);
        self.position -= 1;
    }

    /// Moves an argument or result out of its fixed register at once, so that every later path agrees on it.
    fn move_to_safety(&mut self, value: Reg, reg: PReg) {
        let web = self.a.webs.of[value];
        self.a.values[web].home.take_if(|home| *home == reg);
        let options =
            (self.usable_for(value) - self.occupied) & self.preserving(value) & self.worth_saving(value);
        if let Some(refuge) = self.choose(value, options) {
            let step = self.copy_of(value, Location::Reg(refuge), Location::Reg(reg));
            self.a.edits.push(Edit { at: self.position + 1, step, stores: Reg::NONE });
            self.relocate(reg, refuge);
            self.a.values[web].home.get_or_insert(refuge);
        }
    }
}
