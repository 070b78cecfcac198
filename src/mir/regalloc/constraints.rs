//! Instructions that need or destroy particular registers, as calls do.

use super::{Edit, Walk};
use crate::mir::moves::{Location, Spare};
use crate::mir::{Inst, Kind, Operand, OperandRule, PReg, Reg, RegSet, Role, RowInfo};

/// What an instruction does to particular registers.
#[derive(Default)]
struct Demands {
    /// Those that it destroys.
    clobbers: RegSet,
    /// Those that must hold its operands.
    filled: RegSet,
    /// Those of them that hold something else so far.
    overwritten: RegSet,
    /// In a call with a stack map, those that hold references. A collector sees only slots.
    references: RegSet,
}

impl Walk<'_> {
    /// Fills the fixed registers, and gets what must survive out of the way, all in one parallel move.
    /// Returns the registers that the instruction destroys.
    pub(super) fn meet_constraints(&mut self, inst: &Inst, row: &RowInfo) -> RegSet {
        let mut demands = if row.kind == Kind::Call {
            self.needs.makes_calls = true;
            self.demands_of_call(inst)
        } else {
            Demands { clobbers: row.clobbers, ..Demands::default() }
        };
        self.state.moves.clear();
        self.fill_fixed(inst, row, &mut demands);
        self.needs.written = self.needs.written | demands.clobbers | demands.filled;
        let free = self.clear_the_way(inst, row.kind, &demands) - self.callee_saved;

        let (spare, at) = (Spare { free, slots: 0 }, self.position);
        let super::Allocator { resolver, moves, edits, .. } = &mut *self.state;
        resolver.resolve(self.target, moves, spare, |step| edits.push(Edit::new(at, step)));
        demands.clobbers | demands.overwritten | (demands.references & self.callee_saved)
    }

    fn demands_of_call(&self, call: &Inst) -> Demands {
        let abi = self.target.abi(call.abi);
        let mut demands =
            Demands { clobbers: self.target.value_registers() - abi.callee_saved, ..Demands::default() };
        if abi.preserved_vector_bytes < u8::MAX {
            let is_cut = |reg: &PReg| !self.kept_by(call, self.holders[reg.index()]).has(*reg);
            demands.clobbers = demands.clobbers | self.occupied.filter(is_cut).collect();
        }
        if self.function.setting.has_stack_maps {
            let is_reference = |reg: &PReg| self.function.virtuals[self.holders[reg.index()]].is_reference;
            demands.references = self.occupied.filter(is_reference).collect();
        }
        demands
    }

    /// The registers in which the call leaves all of the value.
    fn kept_by(&self, call: &Inst, value: Reg) -> RegSet {
        self.target.preserving(call.abi, self.function.virtuals[value].bytes)
    }

    /// Lists the moves of operands to their fixed registers.
    fn fill_fixed(&mut self, inst: &Inst, row: &RowInfo, demands: &mut Demands) {
        let mut in_place = RegSet::EMPTY;
        for (place, index) in inst.operands.range().enumerate() {
            let (value, reg) = match (self.operand(index), row.operands.get(place)) {
                (Operand::In(value, reg), _)
                | (Operand::Reg(value), Some(&OperandRule { role: Role::Use, fixed: Some(reg), .. })) => {
                    (value, reg)
                }
                (Operand::Out(_, reg), _)
                | (Operand::Reg(_), Some(&OperandRule { fixed: Some(reg), .. })) => {
                    demands.clobbers.add(reg);
                    continue;
                }
                _ => continue,
            };
            let from = self.location(value);
            self.state.moves.push(self.copy_of(value, Location::Reg(reg), from));
            demands.filled.add(reg);
            if from == Location::Reg(reg) {
                in_place.add(reg);
            }
            self.set_register(index, reg);
        }
        demands.overwritten = demands.filled - in_place;
    }

    /// Finds another register, or else the slot, for each value that is in the way and still needed. Returns the registers
    /// that are then free.
    fn clear_the_way(&mut self, inst: &Inst, kind: Kind, demands: &Demands) -> RegSet {
        let &Demands { clobbers, filled, overwritten, references } = demands;
        let operands = std::mem::take(&mut self.pinned);
        let mut refuges = (self.usable[0] | self.usable[1]) - self.occupied - filled;
        for reg in self.occupied & (overwritten | clobbers) {
            let value = self.holders[reg.index()];
            let survives = !kind.is_terminator() && !self.is_constant(value) && self.survives(value);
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
                if kind == Kind::Call {
                    options = options & self.kept_by(inst, value) & self.worth_saving(value);
                }
            }
            match self.choose(value, options) {
                Some(refuge) => {
                    self.state.moves.push(self.copy_of(value, Location::Reg(refuge), Location::Reg(reg)));
                    self.relocate(reg, refuge);
                    refuges.remove(refuge);
                    if operands.has(reg) {
                        self.pinned.add(refuge);
                    }
                }
                None if overwritten.has(reg) => self.evict(reg),
                None => self.store(reg),
            }
        }
        self.pinned = self.pinned | filled | operands & self.occupied;
        refuges
    }

    /// The registers that are worth moving the value to, to keep it through a call.
    fn worth_saving(&self, value: Reg) -> RegSet {
        let home = self.web(value).home.into_iter().collect();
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
    pub(super) fn vacate(&mut self, value: Reg, reg: PReg) {
        self.web_mut(value).home.take_if(|home| *home == reg);
        self.position += 1;
        self.evict(reg);
        self.position -= 1;
    }

    /// Moves an argument or result out of its fixed register at once, so that every later path agrees on it.
    pub(super) fn move_to_safety(&mut self, value: Reg, reg: PReg) {
        self.web_mut(value).home.take_if(|home| *home == reg);
        let options =
            (self.usable_for(value) - self.occupied) & self.preserving(value) & self.worth_saving(value);
        if let Some(refuge) = self.choose(value, options) {
            let step = self.copy_of(value, Location::Reg(refuge), Location::Reg(reg));
            self.state.edits.push(Edit::new(self.position + 1, step));
            self.relocate(reg, refuge);
            self.web_mut(value).home.get_or_insert(refuge);
        }
    }
}
