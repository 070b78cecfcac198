//! An independent check of an allocation. It shares no analysis with the allocator.
//!
//! It runs the allocated code on symbols: for each register and slot, the values that it is known to hold on
//! every path. Each operand must then hold the value that the original instruction named.
//!
//! A definition need not remove what is known about its value: that is defined once, so the first path to its block
//! brings no such fact, and later paths only take facts away.

use std::collections::{BTreeMap, BTreeSet};

use smallvec::SmallVec;

use super::Allocation;
use crate::air::BlockId;
use crate::base::{Flow, IdVec};
use crate::mir::moves::{Location, Move};
use crate::mir::verify::{Checked, check_operands, require};
use crate::mir::{
    Area, Class, Function, Inst, Kind, Known, Operand, Reg, RegSet, Role, RowInfo, Target, Virtual,
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Content {
    Value(Reg),
    Constant(Known),
}

/// Sorted, without repeats.
type Contents = SmallVec<[Content; 1]>;

#[derive(Clone, Default)]
struct Facts(BTreeMap<Location, Contents>);

impl Facts {
    fn contents(&self, location: Location) -> impl Iterator<Item = Content> {
        let constant = match location {
            Location::Constant(bits) => Some(Content::Constant(Known::Bits(bits))),
            Location::Pooled(id) => Some(Content::Constant(Known::Pooled(id))),
            Location::Reg(_) | Location::Slot(_) => None,
        };
        self.0.get(&location).into_iter().flatten().copied().chain(constant)
    }

    /// Returns whether it dropped any.
    fn retain(&mut self, keeps: impl Fn(Location, Content) -> bool) -> bool {
        let mut has_shrunk = false;
        self.0.retain(|&location, contents| {
            let before = contents.len();
            contents.retain(|content| keeps(location, *content));
            has_shrunk |= contents.len() < before;
            !contents.is_empty()
        });
        has_shrunk
    }

    /// Keeps what `other` knows too, and returns whether that is less.
    fn meet(&mut self, other: &Facts) -> bool {
        self.retain(|location, content| {
            other.0.get(&location).is_some_and(|it| it.binary_search(&content).is_ok())
        })
    }
}

struct Checker<'a> {
    target: &'a Target,
    before: &'a Function,
    after: &'a Function,
    allocation: &'a Allocation,
    facts: Facts,
    /// Every register that the code writes.
    written: RegSet,
}

/// Checks that `after`, with the allocation's moves, computes what `before` does.
pub(crate) fn check(
    target: &Target,
    before: &Function,
    after: &Function,
    flow: &Flow,
    allocation: &Allocation,
) -> Result<(), String> {
    let mut checker =
        Checker { target, before, after, allocation, facts: Facts::default(), written: RegSet::EMPTY };
    let mut entries: IdVec<BlockId, Option<Facts>> = before.blocks.iter().map(|_| None).collect();
    entries[BlockId::ENTRY] = Some(Facts::default());
    // Facts only shrink, so what fails on the way to the fixed point fails there too.
    let mut pending = BTreeSet::from([0]);
    while let Some(position) = pending.pop_first() {
        let block = flow.order[position as usize];
        checker.facts = entries[block].clone().unwrap_or_default();
        for index in before.range(block) {
            checker
                .instruction(index)
                .map_err(|cause| format!("{cause} at instruction {index} of block {}", block.0))?;
        }
        let exit = std::mem::take(&mut checker.facts);
        for index in before.blocks[block].edges.range() {
            let (target, facts) = (before.edges.items[index].target, checker.follow(index, exit.clone()));
            if entries[target].as_mut().is_none_or(|known| known.meet(&facts)) {
                entries[target].get_or_insert(facts);
                pending.insert(flow.position(target));
            }
        }
    }
    // Whether a reserved register is restored is for the function itself to say.
    let unsaved =
        (checker.written & target.abi(before.abi).callee_saved) - allocation.needs.written - before.reserved;
    unsaved
        .lowest()
        .map_or(Ok(()), |reg| Err(format!("{} is written but not saved", target.registers[reg.index()])))
}

impl Checker<'_> {
    fn content(&self, value: Reg) -> Content {
        self.before.virtuals[value].constant.map_or(Content::Value(value), Content::Constant)
    }

    fn write(&mut self, location: Location, contents: Contents) {
        self.facts.0.insert(location, contents);
        if let Location::Reg(reg) = location {
            self.written.add(reg);
        }
    }

    /// The width of what holds the content.
    fn holder(&self, content: Content) -> Virtual {
        match content {
            Content::Value(value) => self.before.virtuals[value],
            Content::Constant(Known::Bits(bits)) => Virtual::constant(Class::General, bits),
            Content::Constant(Known::Pooled(_)) => {
                Virtual { bytes: self.target.width(Class::Vector), ..Virtual::new(Class::Vector) }
            }
        }
    }

    fn apply(&mut self, step: &Move) {
        let room = match step.to {
            Location::Reg(reg) => step.bytes.min(self.target.width(self.target.class_of(reg))),
            _ => step.bytes,
        };
        let survives = |content: &Content| self.holder(*content).bytes <= room;
        let moved = self.facts.contents(step.from).filter(survives).collect();
        if step.is_swap {
            self.write(step.from, self.facts.contents(step.to).collect());
        } else if let Location::Slot(start) = step.to {
            self.overwrite_slots(start, step.words());
        }
        self.write(step.to, moved);
    }

    /// Forgets the values that overlap these slots.
    fn overwrite_slots(&mut self, start: u32, words: u32) {
        let most_words =
            Virtual { bytes: self.target.width(Class::Vector), ..Virtual::new(Class::Vector) }.words();
        let mut facts = std::mem::take(&mut self.facts);
        let near = Location::Slot(start.saturating_sub(most_words))..Location::Slot(start + words);
        for (&place, contents) in facts.0.range_mut(near) {
            let Location::Slot(other) = place else { continue };
            contents.retain(|content| other + self.holder(*content).words() <= start);
        }
        self.facts = facts;
    }

    fn follow(&mut self, index: usize, exit: Facts) -> Facts {
        let (function, allocation, edge) = (self.before, self.allocation, self.before.edges.items[index]);
        self.facts = exit;
        allocation.moves_on(index).iter().for_each(|step| self.apply(step));
        let params = &function.regs[function.blocks[edge.target].params];
        let mut receivers: BTreeMap<Content, Vec<Content>> = BTreeMap::new();
        for (&param, &arg) in params
            .iter()
            .zip(&function.regs[edge.args])
            .filter(|pair| pair.0.is_virtual() && pair.1.is_virtual())
        {
            receivers.entry(self.content(arg)).or_default().push(Content::Value(param));
        }
        let replaced: BTreeSet<Content> = params.iter().map(|&param| Content::Value(param)).collect();
        let mut facts = std::mem::take(&mut self.facts);
        for contents in facts.0.values_mut().filter(|_| !params.is_empty()) {
            let renamed = contents.iter().filter_map(|content| receivers.get(content)).flatten();
            *contents = contents.iter().filter(|it| !replaced.contains(it)).chain(renamed).copied().collect();
            contents.sort_unstable();
        }
        facts
    }

    fn holds(&self, given: Operand, value: Reg) -> bool {
        let location = match given {
            Operand::Reg(reg) | Operand::In(reg, _) if !value.is_virtual() => {
                return reg == value || matches!(given, Operand::In(..));
            }
            Operand::Reg(reg) | Operand::In(reg, _) => reg.physical().map(Location::Reg),
            Operand::Frame(Area::Spill(slot), 0) => Some(Location::Slot(slot)),
            Operand::Literal(bits) => Some(Location::Constant(bits)),
            Operand::Pooled(id) => Some(Location::Pooled(id)),
            _ => None,
        };
        location.is_some_and(|location| {
            self.facts.contents(location).any(|content| content == self.content(value))
        })
    }

    fn reads_are_right(&self, row: &RowInfo, wanted: &[Operand], given: &[Operand]) -> bool {
        wanted.iter().zip(given).enumerate().all(|(index, (&wanted, &given))| match (wanted, given) {
            (Operand::Mem(wanted), Operand::Mem(given)) => {
                self.holds(Operand::Reg(given.base), wanted.base)
                    && self.holds(Operand::Reg(given.index), wanted.index)
            }
            (Operand::In(value, fixed), _) => {
                given == Operand::In(fixed.into(), fixed) && self.holds(given, value)
            }
            (Operand::Out(_, fixed), _) => given == Operand::Out(fixed.into(), fixed),
            (Operand::Reg(value), _) => row.operands[index].role != Role::Use || self.holds(given, value),
            _ => wanted == given,
        })
    }

    fn instruction(&mut self, index: usize) -> Checked {
        let (allocation, inst) = (self.allocation, &self.before.insts.items[index]);
        let later = &allocation.before[allocation.first_move_from(index)..];
        for (_, step) in later.iter().take_while(|&&(before, _)| before as usize == index) {
            self.apply(step);
        }
        let row = self.target.row(inst.row);
        self.check_reads(inst, row)?;
        self.clobber(inst, row);
        if let Ok(call) = allocation.references.binary_search_by_key(&(index as u32), |&(call, _)| call) {
            self.collect_garbage(&allocation.references[call].1)?;
        }
        self.define_results(inst, row)
    }

    fn check_reads(&self, inst: &Inst, row: &RowInfo) -> Checked {
        let (wanted, given) = (&self.before.operands[inst.operands], &self.after.operands[inst.operands]);
        let commuted = || {
            let mut exchanged = wanted.to_vec();
            exchanged.swap(1, 2);
            self.reads_are_right(row, &exchanged, given)
        };
        if !(self.reads_are_right(row, wanted, given) || row.commutative && commuted()) {
            return Err("an operand does not hold its value");
        }
        check_operands(self.target, self.after, inst)?;
        let (mut read, mut early) = (RegSet::EMPTY, RegSet::EMPTY);
        self.after.each_reg(inst, row, |reg, role, _| match (role, reg.physical()) {
            (Role::Use, Some(reg)) => read.add(reg),
            (Role::Early, Some(reg)) => early.add(reg),
            _ => {}
        });
        let may_differ = row.untied && !given.iter().any(Operand::is_memory);
        if read & early != RegSet::EMPTY
            || !may_differ && row.ties.into_iter().any(|place| given[place] != given[place + 1])
        {
            return Err("a tie or an early definition is violated");
        }

        Ok(())
    }

    fn clobber(&mut self, inst: &Inst, row: &RowInfo) {
        let preserved = self.target.abi(inst.abi).callee_saved;
        let clobbers =
            if row.kind == Kind::Call { self.target.value_registers() - preserved } else { row.clobbers };
        for reg in clobbers {
            self.facts.0.remove(&Location::Reg(reg));
        }
        self.written = self.written | clobbers;
        if row.kind == Kind::Call {
            // A convention may preserve only the low part of a register.
            for reg in preserved {
                let Some(mut contents) = self.facts.0.remove(&Location::Reg(reg)) else { continue };
                contents.retain(|it| self.target.preserving(inst.abi, self.holder(*it).bytes).has(reg));
                self.facts.0.insert(Location::Reg(reg), contents);
            }
        }
    }

    /// A collector updates the listed slots, and every other copy of a reference goes stale.
    fn collect_garbage(&mut self, listed: &[u32]) -> Checked {
        let is_listed = |place| matches!(place, Location::Slot(slot) if listed.contains(&slot));
        let is_reference =
            |content| matches!(content, Content::Value(value) if self.before.virtuals[value].is_reference);
        self.facts.retain(|place, content| is_listed(place) || !is_reference(content));
        let holds_reference = |&slot: &u32| self.facts.contents(Location::Slot(slot)).any(is_reference);
        require(listed.iter().all(holds_reference), "a stack map lists a slot that holds no reference")
    }

    fn define_results(&mut self, inst: &Inst, row: &RowInfo) -> Checked {
        let (wanted, given) = (&self.before.operands[inst.operands], &self.after.operands[inst.operands]);
        for (index, (&wanted, &given)) in wanted.iter().zip(given).enumerate() {
            let rule = row.operands.get(index);
            if rule.is_none_or(|rule| rule.role != Role::Use)
                && let Operand::Reg(value) | Operand::Out(value, _) = wanted
                && let Operand::Reg(reg) | Operand::Out(reg, _) = given
            {
                let may_be_reserved = rule.is_none_or(|rule| rule.fixed.is_some()) || !value.is_virtual();
                let reg = reg.physical().filter(|&reg| may_be_reserved || !self.before.reserved.has(reg));
                let location = Location::Reg(reg.ok_or("a definition has no register of its own")?);
                self.write(
                    location,
                    Contents::from_iter(value.is_virtual().then_some(Content::Value(value))),
                );
            }
        }
        Ok(())
    }
}
