//! Instruction selection, in one backward walk.
//!
//! Requires verified SSA. Leaves MIR with the same blocks, stored in flow order. Walking backward sees every
//! use of a value first, so a value that no instruction asks for in a register is never computed: it was
//! dead, or a rule took it into a larger tile.

mod c_calls;
mod calls;
mod conditions;
mod exceptions;
mod handlers;
mod idioms;
mod locals;
mod memory;
mod outline;
mod ranges;
mod stack;
mod tiles;
mod variables;

pub(crate) use tiles::{Rule, Rules, signed};

use rustc_hash::FxHashMap;

use super::Environment;
use super::environment::State;
use crate::air::{BlockId, FunctionId};
use crate::base::{Flow, Id, IdVec, List};
use crate::catalog::{Role, SsaOp, TrapKind};
use crate::diag::Pos;
use crate::mir::{self, Class, Cond, Idiom, Inst, Operand, Reg, Row, Symbol, Target, Virtual};
use crate::ssa::{self, Value};
use ranges::Ranges;

/// A use looks through at most this many negations or aliases, since each link of a chain may have a use of its own.
const LONGEST_CHAIN: usize = 8;

#[derive(Clone, Copy, Default)]
struct Usage {
    /// The number of operands and edge arguments that name it, up to a limit.
    count: u8,
    is_demanded: bool,
    /// Whether it has become part of a later operation's instructions.
    is_absorbed: bool,
    /// Whether it is a sandboxed access that cannot be out of bounds.
    is_inside: bool,
    /// Loads may move among the operations that share this number, and not past them.
    epoch: u32,
}

/// The selector's buffers, to reuse.
#[derive(Default)]
pub(crate) struct Selection {
    usage: IdVec<Value, Usage>,
    literals: FxHashMap<(Class, u64), Reg>,
    wide_literals: FxHashMap<u128, Reg>,
}

/// The walk over one function. A target's rules see it as their matcher.
pub(crate) struct Selector<'a> {
    target: &'static Target,
    rules: &'static Rules,
    env: &'a Environment<'a>,
    ssa: &'a ssa::Function,
    out: &'a mut mir::Function,
    usage: &'a mut IdVec<Value, Usage>,
    literals: &'a mut FxHashMap<(Class, u64), Reg>,
    wide_literals: &'a mut FxHashMap<u128, Reg>,
    ranges: &'a Ranges,
    function: FunctionId,
    /// Whether this is a thunk by which C calls a program in this process.
    is_callback: bool,
    /// In a C function whose result is too large for registers: where it goes.
    result_address: Reg,
    /// The operation or terminator whose instructions are being chosen.
    root: Value,
    /// The part of the root's block that comes before it.
    earlier: &'a [Value],
    /// What follows the operation whose results are being defined, starting with the further ones.
    following: &'a [Value],
    /// The index of the root's first instruction.
    first_inst: usize,
    /// The load or store that `@at` refers to.
    access: Value,
    /// False within a condition that is also evaluated elsewhere, which therefore must absorb no effect.
    is_exclusive: bool,
}

/// The virtual register that holds a value.
#[inline]
pub(crate) fn own(value: Value) -> Reg {
    Reg::new(value.index())
}

impl Selection {
    /// Replaces `out` by the MIR of `ssa`, which `flow` describes. `unit` is one of [`Environment::units`].
    pub fn run(
        &mut self,
        env: &Environment,
        unit: Symbol,
        ssa: &ssa::Function,
        flow: &Flow,
        out: &mut mir::Function,
    ) {
        let (function, target) = (unit.function(), env.target());
        let is_for_c = unit != Symbol::Function(function) || env.has_c_body(function);
        let is_callback = is_for_c && env.placement.state == State::Context;
        out.clear();
        out.abi = if is_for_c { env.placement.c_abi } else { target.program_abi };
        out.setting = env.setting(out.abi);
        outline::reserve_registers(env, ssa, is_callback, out);
        outline::add_slots_and_blocks(env, ssa, flow, out);
        outline::add_values(env, ssa, out);
        let result_address =
            if is_for_c { out.virtuals.add(Virtual::new(Class::General)) } else { Reg::NONE };
        self.count_uses(ssa, flow);
        if env.decls.memory.is_some() && (!env.placement.has_guard_pages || target.stores_tear) {
            self.find_accesses_inside(ssa, flow);
        }
        self.literals.clear();
        self.wide_literals.clear();
        let Selection { usage, literals, wide_literals } = self;
        let mut ranges = Ranges::default();
        if env.decls.memory.is_some() {
            ranges.find(ssa, flow);
        }
        let mut selector = Selector {
            target,
            rules: env.isa.rules,
            env,
            ssa,
            out,
            usage,
            literals,
            wide_literals,
            ranges: &ranges,
            function,
            is_callback,
            result_address,
            root: Value::NONE,
            earlier: &[],
            following: &[],
            first_inst: 0,
            access: Value::NONE,
            is_exclusive: true,
        };
        flow.order.iter().rev().for_each(|&block| selector.block(block));

        // The walk has left the last instruction first.
        out.insts.items.reverse();
        let total = out.insts.items.len();
        for &block in &flow.order {
            let range = out.range(block);
            out.blocks[block].insts = List::new((total - range.end) as u32, range.len() as u32);
        }
    }

    fn count_uses(&mut self, ssa: &ssa::Function, flow: &Flow) {
        self.usage.reset(ssa.nodes.len(), Usage::default());
        ssa.proven_inside.iter().for_each(|&access| self.usage[access].is_inside = true);
        let mut epoch = 0;
        for block in flow.order.iter().map(|&block| &ssa.blocks[block]) {
            let count = |usage: &mut IdVec<Value, Usage>, args: List<Value>| {
                ssa.values[args]
                    .iter()
                    .for_each(|&arg| usage[arg].count = usage[arg].count.saturating_add(1));
            };
            for &value in ssa.code[block.body].iter().chain([&block.terminator]) {
                let node = &ssa.nodes[value];
                count(&mut self.usage, node.args);
                let is_checked_load = node.effects.traps && matches!(node.role(), Role::Load(_));
                // No earlier load may move past one that can trap, or the wrong one would be reported.
                epoch += u32::from(is_checked_load && !self.usage[value].is_inside);
                self.usage[value].epoch = epoch;
                epoch += u32::from(node.effects.is_observable() && !is_checked_load);
            }
            ssa.edges[block.edges].iter().for_each(|edge| count(&mut self.usage, edge.args));
        }
    }
}

impl Selector<'_> {
    fn block(&mut self, id: BlockId) {
        let (ssa, start) = (self.ssa, self.out.insts.items.len());
        let (block, body) = (&ssa.blocks[id], &ssa.code[ssa.blocks[id].body]);
        self.earlier = body;
        self.backward(block.terminator, |this| this.terminator(id));
        for (index, &value) in body.iter().enumerate().rev() {
            let usage = self.usage[value];
            if !usage.is_absorbed && (usage.is_demanded || ssa.nodes[value].effects.is_observable()) {
                (self.earlier, self.following) = (&body[..index], &body[index + 1..]);
                self.backward(value, |this| this.operation(value));
            }
        }
        if id == BlockId::ENTRY {
            self.backward(block.terminator, Self::clear_references);
            self.backward(block.terminator, Self::entry);
        } else {
            self.out.blocks[id].params = self.out.regs.add(ssa.values[block.params].iter().copied().map(own));
        }
        self.out.blocks[id].insts = self.out.insts.since(start);
    }

    /// Lets `select` emit the instructions of `root` in order, and turns them round.
    #[inline]
    fn backward(&mut self, root: Value, select: impl FnOnce(&mut Self)) {
        self.first_inst = self.out.insts.items.len();
        (self.root, self.access, self.is_exclusive) = (root, root, true);
        select(self);
        self.out.insts.items[self.first_inst..].reverse();
    }

    #[inline]
    fn operation(&mut self, value: Value) {
        let node = &self.ssa.nodes[value];
        match node.op {
            SsaOp::Intrinsic if (self.rules.value)(self, value).is_some() => {}
            SsaOp::Intrinsic if let Some(condition) = (self.rules.condition)(self, value) => {
                self.define(own(value), Idiom::BoolOf, &[Operand::Cond(condition)])
            }
            SsaOp::Intrinsic if let Some(condition) = (self.rules.flagged)(self, value) => {
                if let Some(&last) = self.results(value).last().filter(|last| last.is_virtual()) {
                    self.define(last, Idiom::BoolOf, &[Operand::Cond(condition)]);
                }
            }
            SsaOp::Intrinsic if let Some(same) = (self.rules.alias)(self, value) => {
                let source = self.reg(same);
                self.copy(own(value), source);
            }
            SsaOp::Intrinsic => match node.intrinsic.info().role {
                Role::Get | Role::Set if node.names_local() => self.local(value),
                Role::Get | Role::Set => self.variable(value),
                Role::Select => self.choose(value),
                Role::Allocate => self.allocate(value),
                _ => self.call_helper(value),
            },
            SsaOp::Call | SsaOp::CallIndirect | SsaOp::CallPtr | SsaOp::TryCall | SsaOp::TryCallIndirect => {
                self.call(value)
            }
            SsaOp::ExnNew | SsaOp::ExnValues => self.on_tag(value),
            SsaOp::VaArg => unreachable!("variadic functions have been lowered"),
            SsaOp::Addr => self.address_of(value, own(value)),
            // An operation defines its further results, so a pure one must run for them.
            SsaOp::Result => {
                let source = self.ssa.args(value)[0];
                self.usage[source].is_demanded |= !self.ssa.nodes[source].effects.is_observable();
            }
            _ => {}
        }
    }

    fn terminator(&mut self, id: BlockId) {
        let (ssa, block, control) = (self.ssa, &self.ssa.blocks[id], &self.target.control);
        let (node, args) = (&ssa.nodes[block.terminator], ssa.args(block.terminator));
        let mut edges = &ssa.edges[block.edges];
        match node.op {
            SsaOp::Branch => {
                let condition = Operand::Cond(self.condition(args[0]));
                self.emit(control.branch, &[condition]);
            }
            SsaOp::Switch if !node.cases().is_empty() => {
                // The row's other operands are its scratch registers.
                let mut operands = calls::Operands::from_elem(Operand::Reg(self.reg(args[0])), 1);
                let scratch = 1..self.target.row(control.switch).operands.len();
                operands.extend(scratch.map(|_| Operand::Reg(self.temporary(Class::General))));
                self.emit(control.switch, &operands);
                self.out.blocks[id].cases = self.out.cases.add(ssa.cases[node.cases()].iter().copied());
            }
            SsaOp::Jump | SsaOp::Switch => {
                edges = &edges[..1];
                self.emit(control.jump, &[]);
            }
            SsaOp::Trap => self.emit(control.trap, &[self.trap(node.imm.trap())]),
            SsaOp::Rethrow => self.rethrow(args[0]),
            SsaOp::Return => {
                let results: calls::Regs = args.iter().map(|&result| self.reg(result)).collect();
                self.leave(&results);
            }
            _ => self.tail_call(block.terminator),
        }
        let first = self.out.edges.items.len();
        for edge in edges {
            let start = self.out.regs.items.len();
            for &arg in &ssa.values[edge.args] {
                let reg = self.reg(arg);
                self.out.regs.items.push(reg);
            }
            self.out.edges.items.push(mir::Edge { target: edge.target, args: self.out.regs.since(start) });
        }
        self.out.blocks[id].edges = self.out.edges.since(first);
    }

    /// Every rule calls this, so copies of it would slow the build.
    #[inline(never)]
    pub fn emit(&mut self, row: Row, operands: &[Operand]) {
        let start = self.out.operands.items.len();
        self.out.operands.items.extend_from_slice(operands);
        self.out.insts.items.push(Inst {
            row,
            abi: self.target.program_abi,
            stack_bytes: 0,
            operands: self.out.operands.since(start),
            pos: self.ssa.nodes[self.access].pos,
        });
    }

    /// The register of a result other than the first.
    pub fn further_result(&self, index: usize) -> Reg {
        own(self.following[index - 1])
    }

    /// A register for a word.
    #[inline]
    fn temporary(&mut self, class: Class) -> Reg {
        self.out.virtuals.add(Virtual::new(class))
    }

    fn trap_if(&mut self, condition: Cond, trap: Operand) {
        self.emit(self.target.control.trap_if, &[Operand::Cond(condition), trap]);
    }

    pub fn trap(&self, kind: TrapKind) -> Operand {
        Operand::Trap(Some(kind), self.pos())
    }

    fn pos(&self) -> Pos {
        self.ssa.nodes[self.root].pos
    }

    /// The field of the context at this offset.
    #[inline]
    fn field(&self, offset: usize) -> Operand {
        self.target.context_field(offset)
    }
}
