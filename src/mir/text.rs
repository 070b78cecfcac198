//! MIR as text. Virtual registers and blocks are numbered in order of appearance, so it is deterministic.

use std::cell::RefCell;
use std::fmt;

use rustc_hash::FxHashMap;

use super::{Address, Area, Class, Function, Known, Operand, Reg, Symbol, Target};
use crate::base::Flow;

/// A function, ready to print.
pub(crate) struct Listing<'a> {
    target: &'a Target,
    function: &'a Function,
    flow: &'a Flow,
    name: &'a str,
    name_of: &'a dyn Fn(Symbol) -> String,
    numbers: RefCell<FxHashMap<Reg, usize>>,
}

impl<'a> Listing<'a> {
    pub fn new(
        target: &'a Target,
        function: &'a Function,
        flow: &'a Flow,
        name: &'a str,
        name_of: &'a dyn Fn(Symbol) -> String,
    ) -> Self {
        Listing { target, function, flow, name, name_of, numbers: RefCell::default() }
    }

    fn reg(&self, reg: Reg) -> String {
        let Some(found) = self.function.virtuals.get(reg) else {
            return self.target.registers.get(reg.0 as usize).copied().unwrap_or("?").to_owned();
        };
        let mut numbers = self.numbers.borrow_mut();
        let next = numbers.len();
        match (found.constant, found.class) {
            (Some(Known::Bits(bits)), _) => format!("={bits:#x}"),
            (Some(Known::Pooled(id)), _) => format!("={:#x}", self.function.pool[id]),
            (None, Class::General) => format!("v{}", numbers.entry(reg).or_insert(next)),
            (None, Class::Vector) => format!("x{}", numbers.entry(reg).or_insert(next)),
        }
    }

    fn regs(&self, regs: &[Reg]) -> String {
        let names: Vec<_> = regs.iter().map(|&reg| self.reg(reg)).collect();
        if names.is_empty() { String::new() } else { format!("({})", names.join(", ")) }
    }

    fn operand(&self, operand: &Operand) -> String {
        let memory = |mut parts: Vec<String>, offset: i32| {
            parts.extend((offset != 0 || parts.is_empty()).then(|| offset.to_string()));
            format!("[{}]", parts.join(" + ").replace("+ -", "- "))
        };
        match *operand {
            Operand::Reg(reg) => self.reg(reg),
            Operand::Imm(value) => value.to_string(),
            Operand::Mem(Address { base, index, displacement, scale }) => {
                let scale = if scale == 1 { String::new() } else { format!("*{scale}") };
                let parts = [(base, ""), (index, &scale)].into_iter().filter(|part| part.0 != Reg::NONE);
                memory(parts.map(|(reg, scale)| self.reg(reg) + scale).collect(), displacement)
            }
            Operand::Frame(Area::Local(slot), offset) => memory(vec![format!("slot{}", slot.0)], offset),
            Operand::Frame(Area::Spill(slot), offset) => memory(vec![format!("spill{slot}")], offset),
            Operand::Frame(Area::Incoming, offset) => memory(vec!["incoming".into()], offset),
            Operand::Frame(Area::Outgoing | Area::FirstOutgoing, offset) => {
                memory(vec!["outgoing".into()], offset)
            }
            Operand::Literal(bits) => format!("[={bits:#x}]"),
            Operand::Pooled(id) => format!("[={:#x}]", self.function.pool[id]),
            Operand::Symbol(symbol) => (self.name_of)(symbol),
            Operand::Cond(cond) => {
                self.target.conditions.get(usize::from(cond.0)).copied().unwrap_or("?").to_owned()
            }
            Operand::Trap(kind, _) => kind.map_or("status", |kind| kind.name()).to_owned(),
            Operand::In(reg, fixed) => format!("{} <- {}", self.reg(fixed.into()), self.reg(reg)),
            Operand::Out(reg, fixed) => format!("{} -> {}", self.reg(fixed.into()), self.reg(reg)),
        }
    }
}

impl fmt::Display for Listing<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let function = self.function;
        writeln!(out, "fn {} {} {{", self.name, self.target.abi(function.abi).name)?;
        for (index, slot) in function.slots.iter().enumerate() {
            writeln!(out, "  slot{index}: {} align {}", slot.size, slot.align)?;
        }
        for (position, &id) in self.flow.order.iter().enumerate() {
            let block = &function.blocks[id];
            write!(out, "b{position}{}:", self.regs(&function.regs[block.params]))?;
            for inst in &function.insts[block.insts] {
                let operands: Vec<_> =
                    function.operands[inst.operands].iter().map(|operand| self.operand(operand)).collect();
                write!(
                    out,
                    "\n  {}",
                    format!("{} {}", self.target.row(inst.row).name, operands.join(", ")).trim_end()
                )?;
            }
            for (index, edge) in function.edges[block.edges].iter().enumerate() {
                let separator = if index == 0 { " =>" } else { "," };
                write!(
                    out,
                    "{separator} b{}{}",
                    self.flow.position(edge.target),
                    self.regs(&function.regs[edge.args])
                )?;
            }
            if !block.cases.is_empty() {
                write!(out, " by {:?}", &function.cases[block.cases])?;
            }
            writeln!(out)?;
        }
        writeln!(out, "}}")
    }
}
