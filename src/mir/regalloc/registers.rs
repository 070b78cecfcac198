//! The register file during the walk: who holds what, which register a value should get, and who gives way.

use super::{Edit, Held, Value, Walk};
use crate::base::{BlockId, List};
use crate::mir::moves::{Location, Move};
use crate::mir::{Operand, PReg, Reg, RegSet};

/// A value that lives through calls this rarely is not worth saving another register for.
const RARE_CALLS: f32 = 0.02;

/// How far a value looks along the instructions that will take over its register.
const MOST_TIES: usize = 4;

/// How soon a value is needed. The last gives way first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    InBlock,
    InLoop,
    Later,
    /// A constant, which costs no store and no load.
    Remakeable,
}

impl Walk<'_> {
    #[inline]
    pub fn usable_for(&self, value: Reg) -> RegSet {
        self.usable[self.function.virtuals[value].class as usize]
    }

    #[inline]
    pub fn is_constant(&self, value: Reg) -> bool {
        self.function.virtuals[value].constant.is_some()
    }

    #[inline]
    pub fn frequency(&self) -> f32 {
        self.state.live.blocks[self.block].frequency
    }

    /// The state of the leader of the value's web.
    #[inline]
    pub fn web(&self, value: Reg) -> &Value {
        &self.state.values[self.state.webs.of[value]]
    }

    #[inline]
    pub fn web_mut(&mut self, value: Reg) -> &mut Value {
        &mut self.state.values[self.state.webs.of[value]]
    }

    /// Whether an edge's argument has the slot of its parameter.
    #[inline]
    pub fn shares_web(&self, arg: Reg, param: Reg) -> bool {
        arg.is_virtual() && self.state.webs.of[arg] == self.state.webs.of[param]
    }

    /// Whether the value is in a register, and its slot is stale.
    #[inline]
    pub fn is_dirty(&self, value: Reg) -> bool {
        self.state.values[value].reg.is_some_and(|reg| self.dirty.has(reg))
    }

    #[inline]
    pub fn operand(&self, index: usize) -> Operand {
        self.function.operands.items[index]
    }

    #[inline]
    pub fn set_register(&mut self, index: usize, reg: PReg) {
        if let Operand::Reg(named) | Operand::In(named, _) | Operand::Out(named, _) =
            &mut self.function.operands.items[index]
        {
            *named = reg.into();
        }
    }

    #[inline]
    pub fn hold(&mut self, value: Reg, reg: PReg, is_dirty: bool) {
        (self.holders[reg.index()], self.state.values[value].reg) = (value, Some(reg));
        self.occupied.add(reg);
        if is_dirty {
            self.dirty.add(reg);
        }
    }

    /// Records that `value` comes into being in `reg`.
    #[inline]
    pub fn define(&mut self, value: Reg, reg: PReg, is_dirty: bool) {
        self.hold(value, reg, is_dirty && !self.state.values[value].is_stored_at_def);
        self.needs.written.add(reg);
        self.state.values[value].born_in = Some(reg);
        self.web_mut(value).home.get_or_insert(reg);
    }

    /// Forgets what `reg` holds.
    #[inline]
    pub fn release(&mut self, reg: PReg) {
        self.state.values[self.holders[reg.index()]].reg = None;
        self.occupied.remove(reg);
        self.dirty.remove(reg);
    }

    #[inline]
    pub fn release_all(&mut self) {
        self.occupied.for_each(|reg| self.release(reg));
    }

    /// Holds what the block did at its end.
    #[inline]
    pub fn resume(&mut self, block: BlockId) {
        for index in self.state.exits[block].range() {
            let Held { value, reg, is_dirty } = self.state.held.items[index];
            self.hold(value, reg, is_dirty);
        }
    }

    /// Where the value is when it is in no register. Until the end, a slot is named by its web.
    #[inline]
    pub fn backing(&self, value: Reg) -> Location {
        self.function.virtuals[value]
            .constant
            .map_or(Location::Slot(self.state.webs.of[value].0), Location::from)
    }

    #[inline]
    pub fn location(&self, value: Reg) -> Location {
        value
            .physical()
            .or_else(|| self.state.values[value].reg)
            .map_or_else(|| self.backing(value), Location::Reg)
    }

    #[inline]
    pub fn copy_of(&self, value: Reg, to: Location, from: Location) -> Move {
        let bytes = match (value.physical(), to) {
            (None, _) => self.function.virtuals[value].bytes,
            (Some(_), Location::Slot(web)) => self.function.virtuals[Reg(web)].bytes,
            (Some(reg), _) => self.target.width(self.target.class_of(reg)),
        };
        Move::new(to, from, bytes)
    }

    /// Copies a value into `reg` before the current instruction.
    #[inline]
    pub fn copy_into(&mut self, value: Reg, reg: PReg) {
        let step = self.copy_of(value, Location::Reg(reg), self.location(value));
        self.state.edits.push(Edit::new(self.position, step));
        self.needs.written.add(reg);
    }

    /// Brings the slot of the value in `reg` up to date.
    pub fn store(&mut self, reg: PReg) {
        if self.dirty.has(reg) {
            let value = self.holders[reg.index()];
            let step = self.copy_of(value, self.backing(value), Location::Reg(reg));
            self.state.edits.push(Edit { at: self.position, step, stores: value });
            self.state.values[value].store_weight += self.frequency();
            self.dirty.remove(reg);
        }
    }

    pub fn evict(&mut self, reg: PReg) {
        self.store(reg);
        self.release(reg);
    }

    /// The position of the value's first use at or after `from`, in the order of the code.
    #[inline]
    pub fn next_use(&mut self, value: Reg, from: u32) -> Option<u32> {
        let uses = &self.state.live.uses[..self.state.live.lives[value].uses_end as usize];
        let cursor = &mut self.state.values[value].cursor;
        while uses.get(*cursor as usize).is_some_and(|&position| position < self.position) {
            *cursor += 1;
        }
        uses[*cursor as usize..].iter().copied().find(|&position| position >= from)
    }

    /// Whether the value is needed after the current instruction.
    #[inline]
    pub fn survives(&mut self, value: Reg) -> bool {
        let life = &self.state.live.lives[value];
        if !life.is_global && life.end <= self.last {
            return life.end > self.position || self.position == self.last || self.is_held_by_loop(value);
        }
        self.state.live.blocks[self.block].live_out.has(life.bit)
            || self.position == self.last
            || self.next_use(value, self.position + 1).is_some_and(|position| position <= self.last)
            || self.is_held_by_loop(value)
    }

    /// Whether this is a constant that the loop's header put where it is.
    #[inline]
    pub fn is_held_by_loop(&self, value: Reg) -> bool {
        let state = &self.state.values[value];
        self.is_constant(value)
            && state.reg.is_some_and(|reg| self.loop_registers.has(reg))
            && state.reg == state.home
    }

    /// Whether the value had better be in a register that calls preserve.
    #[inline]
    pub fn crosses_calls(&self, value: Reg) -> bool {
        self.web(value).call_weight > RARE_CALLS
    }

    /// The callee-saved registers that keep all of the value.
    #[inline]
    pub fn preserving(&self, value: Reg) -> RegSet {
        self.target.preserving(self.function.abi, self.function.virtuals[value].bytes)
    }

    /// The register that would save a move later, and whether the value had better be in one that calls preserve.
    #[inline]
    pub fn hint(&self, mut value: Reg) -> (Option<PReg>, bool) {
        for _ in 0..MOST_TIES {
            let (life, crosses_calls) = (&self.state.live.lives[value], self.crosses_calls(value));
            let home = self.web(value).home.filter(|_| !self.is_constant(value));
            let is_taken_over =
                life.successor.is_virtual() && self.state.live.lives[life.successor].def == life.end;
            if home.is_some() || crosses_calls || !is_taken_over {
                return (home.or(life.wanted_in.filter(|_| !crosses_calls)), crosses_calls);
            }
            value = life.successor;
        }
        (None, false)
    }

    /// The best of the `free` registers for the value.
    #[inline]
    pub fn choose(&self, value: Reg, free: RegSet) -> Option<PReg> {
        let (hint, crosses_calls) = self.hint(value);
        hint.filter(|&hint| free.has(hint)).or_else(|| {
            let unclaimed = free.preferring(free - self.loop_registers);
            let fitting = unclaimed.preferring(if crosses_calls {
                self.preserving(value)
            } else {
                free - self.callee_saved
            });
            fitting.preferring(self.needs.written | (free - self.callee_saved)).lowest()
        })
    }

    /// A free register for the value, made free if need be.
    #[inline]
    pub fn acquire(&mut self, value: Reg) -> PReg {
        let allowed = self.usable_for(value) - self.pinned;
        self.choose(value, allowed - self.occupied).unwrap_or_else(|| self.make_room(allowed))
    }

    #[cold]
    fn make_room(&mut self, allowed: RegSet) -> PReg {
        let victim =
            allowed.max_by_key(|&reg| self.dispensability(reg)).expect("no row needs every register");
        self.evict(victim);
        victim
    }

    /// When the value is needed, and the position of its next use: beyond this block, that alone says little.
    fn dispensability(&mut self, reg: PReg) -> (Need, u32) {
        let value = self.holders[reg.index()];
        let next = self.next_use(value, self.position).unwrap_or(u32::MAX);
        let loop_end = self
            .flow
            .loop_of(self.block)
            .map_or(u32::MAX, |it| self.function.range(self.flow.order[it.end as usize - 1]).end as u32);
        let need = if self.is_constant(value) {
            Need::Remakeable
        } else if next <= self.last {
            Need::InBlock
        } else if next < loop_end || self.is_wanted_back(reg) {
            Need::InLoop
        } else {
            Need::Later
        };
        (need, next)
    }

    /// Whether the header of the innermost loop expects the register's value there on the way back.
    pub fn is_wanted_back(&self, reg: PReg) -> bool {
        self.loop_registers.has(reg) && self.web(self.holders[reg.index()]).home == Some(reg)
    }

    /// The register that holds the value, which is loaded if need be, and pinned.
    #[inline]
    pub fn load(&mut self, value: Reg) -> PReg {
        let reg = self.state.values[value].reg.unwrap_or_else(|| {
            let reg = self.acquire(value);
            self.copy_into(value, reg);
            self.hold(value, reg, false);
            reg
        });
        self.pinned.add(reg);
        reg
    }

    pub fn snapshot(&mut self) -> List<Held> {
        let held = self.occupied.map(|reg| Held {
            value: self.holders[reg.index()],
            reg,
            is_dirty: self.dirty.has(reg),
        });
        self.state.held.add(held)
    }
}
