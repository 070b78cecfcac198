//! The MIR verifier: every instruction fits its row, and every value is defined once, before its uses.

use super::{Class, Edge, Flags, Function, Inst, Kind, Operand, OperandRule, Reg, Role, Target, Virtual};
use crate::air::BlockId;
use crate::base::{Flow, IdVec};

pub(super) type Checked = Result<(), &'static str>;

pub(super) fn require(holds: bool, otherwise: &'static str) -> Checked {
    if holds { Ok(()) } else { Err(otherwise) }
}

fn class_of(target: &Target, function: &Function, reg: Reg) -> Option<Class> {
    match reg.physical() {
        Some(reg) => Class::ALL.into_iter().find(|&class| target.classes[class as usize].has(reg)),
        None => function.virtuals.get(reg).map(|found| found.class),
    }
}

/// Checks the shapes of an instruction's operands against its row.
pub(super) fn check_operands(target: &Target, function: &Function, inst: &Inst) -> Checked {
    let row = target.rows.get(inst.row.0 as usize).ok_or("there is no such row")?;
    let operands = &function.operands[inst.operands];
    let class = |reg| class_of(target, function, reg);
    let is_address_part = |reg| reg == Reg::NONE || class(reg) == Some(Class::General);
    let fits = |operand: &Operand, rule: &OperandRule| match *operand {
        Operand::Reg(reg) => {
            rule.class.is_some()
                && class(reg) == rule.class
                && reg.physical().zip(rule.fixed).is_none_or(|(a, b)| a == b)
        }
        Operand::Imm(value) => rule.takes(value),
        Operand::Mem(address) => {
            let is_indexable = { address.index } != target.stack_pointer.into()
                && target.index_scales.contains(&address.scale);
            rule.memory.is_some()
                && is_indexable
                && is_address_part(address.base)
                && is_address_part(address.index)
        }
        Operand::Frame(super::Area::Local(slot), _) if function.slots.get(slot).is_none() => false,
        Operand::Frame(..) | Operand::Literal(_) | Operand::Pooled(_) => rule.memory.is_some(),
        Operand::Symbol(_) => rule.symbol || rule.memory.is_some(),
        Operand::Cond(cond) => rule.condition && usize::from(cond.0) < target.conditions.len(),
        Operand::Trap(..) => rule.trap,
        Operand::In(..) | Operand::Out(..) => false,
    };
    let (own, further) = operands.split_at_checked(row.operands.len()).ok_or("an operand is missing")?;
    require(
        own.iter().zip(row.operands).all(|(operand, rule)| fits(operand, rule)),
        "an operand has a shape that its row does not take",
    )?;
    require(
        operands.iter().filter(|operand| operand.is_memory()).count() <= 1,
        "two operands are in memory",
    )?;
    let is_passed = |operand: &Operand| match *operand {
        Operand::In(reg, fixed) | Operand::Out(reg, fixed) => {
            class(reg).is_some() && class(reg) == class(fixed.into())
        }
        _ => false,
    };
    require(further.iter().all(is_passed), "there are too many operands")
}

/// Checks a function in linear time. `flow` must describe it.
pub(crate) fn verify(target: &Target, function: &Function, flow: &Flow) -> Result<(), String> {
    let mut verifier =
        Verifier { target, function, flow, homes: function.virtuals.iter().map(|_| None).collect() };
    // Flow order visits a definition before every use that it dominates.
    flow.order
        .iter()
        .try_for_each(|&block| verifier.block(block).map_err(|cause| format!("{cause} in block {}", block.0)))
}

struct Verifier<'a> {
    target: &'a Target,
    function: &'a Function,
    flow: &'a Flow,
    /// The block that defines each value seen so far.
    homes: IdVec<Reg, Option<BlockId>>,
}

impl Verifier<'_> {
    fn define(&mut self, reg: Reg, block: BlockId) -> Checked {
        let is_new = |this: &mut Self| {
            this.function.virtuals[reg].constant.is_none() && this.homes[reg].replace(block).is_none()
        };
        require(!reg.is_virtual() || is_new(self), "a value is defined twice")
    }

    fn read(&self, reg: Reg, block: BlockId) -> Checked {
        let is_there = || {
            self.function.virtuals[reg].constant.is_some()
                || self.homes[reg].is_some_and(|home| self.flow.dominates(home, block))
        };
        require(!reg.is_virtual() || is_there(), "a value is used where its definition does not dominate")
    }

    fn block(&mut self, id: BlockId) -> Checked {
        let (target, function) = (self.target, self.function);
        let (block, class) = (&function.blocks[id], |reg: &Reg| class_of(target, function, *reg));
        require(
            id != BlockId::ENTRY || block.params.is_empty() && self.flow.predecessors(id).is_empty(),
            "the entry is a target",
        )?;
        require(
            function.regs[block.params].iter().all(|param| class(param).is_some()),
            "a parameter is no register",
        )?;
        function.regs[block.params].iter().try_for_each(|&param| self.define(param, id))?;
        let (insts, mut has_flags, mut kind) = (&function.insts[block.insts], false, Kind::Plain);
        for (index, inst) in insts.iter().enumerate() {
            require(!kind.is_terminator(), "an instruction follows the terminator")?;
            check_operands(target, function, inst)?;
            let row = target.row(inst.row);
            kind = row.kind;
            require(
                kind != Kind::Entry || (id, index) == (BlockId::ENTRY, 0),
                "the arguments are taken after the start",
            )?;
            require(row.flags != Flags::Read || has_flags, "the flags are read before they are set")?;
            // What stands in for an untied row may set no flags.
            has_flags = kind != Kind::Call && !row.untied && (has_flags || row.flags != Flags::None);
            let mut outcome = Ok(());
            function.each_reg(inst, row, |reg, role, _| {
                if role == Role::Use {
                    outcome = outcome.and(self.read(reg, id))
                }
            });
            function.each_reg(inst, row, |reg, role, _| {
                if role != Role::Use {
                    outcome = outcome.and(self.define(reg, id))
                }
            });
            outcome?;
        }
        let is_shaped =
            kind.is_terminator() && kind.fits_edges(block.edges.len(), &function.cases[block.cases]);
        require(is_shaped, "the terminator is missing or has the wrong edges")?;
        function.edges[block.edges].iter().try_for_each(|edge| self.edge(id, edge))
    }

    fn edge(&self, from: BlockId, edge: &Edge) -> Checked {
        let function = self.function;
        let class = |reg: &Reg| class_of(self.target, function, *reg);
        let (args, params) = (&function.regs[edge.args], &function.regs[function.blocks[edge.target].params]);
        require(
            args.iter().all(|arg| class(arg).is_some())
                && args.iter().map(class).eq(params.iter().map(class)),
            "an edge's arguments do not match",
        )?;
        let words = |reg: &Reg| function.virtuals.get(*reg).map(Virtual::words);
        let is_as_wide = |(arg, param)| words(arg).zip(words(param)).is_none_or(|(a, b)| a == b);
        require(
            args.iter().zip(params).all(is_as_wide),
            "an edge's argument has another width than its parameter",
        )?;
        args.iter().try_for_each(|&arg| self.read(arg, from))
    }
}
