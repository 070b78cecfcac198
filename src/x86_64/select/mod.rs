//! Instruction selection, in one backward walk.
//!
//! Requires verified SSA. Leaves MIR with the same blocks, stored in flow order. Walking backward sees every
//! use of a value first, so a value that no instruction asks for in a register is never computed: it was
//! dead, or a rule took it into a larger tile.

mod c_calls;
mod calls;
mod environment;
mod locals;
mod memory;

pub(crate) use environment::Environment;
#[cfg(feature = "object")]
pub(crate) use environment::Platform;

use std::sync::atomic::{AtomicBool, Ordering};

use rustc_hash::FxHashMap;

use super::{CONTEXT, MEMORY, TARGET, abi, cc, row};
use crate::air::{BlockId, FunctionId};
use crate::base::{Flow, Id, IdVec, List};
use crate::catalog::{Intrinsic, Regions, Role, SsaOp, TrapKind, Type};
use crate::diag::Pos;
use crate::mir::{self, Class, Cond, Inst, Operand, Reg, Row, Symbol, Virtual};
use crate::ssa::{self, Value};

pub(crate) mod rules {
    // Each rule is written out in full, whatever it leaves unused.
    #![allow(clippy::all, unused_variables, irrefutable_let_patterns)]
    use super::*;
    use crate::mir::Address;
    include!(concat!(env!("OUT_DIR"), "/select.rs"));
}

/// Which rules have fired while `Environment::logs_rules` was set, so that tests can find a dead one.
pub(crate) static FIRED: [AtomicBool; rules::RULES.len()] = [const { AtomicBool::new(false) }; _];

/// A use looks through at most this many negations or aliases, since each link of a chain may have a use of its own.
const LONGEST_CHAIN: usize = 8;

#[derive(Clone, Copy, Default)]
struct Usage {
    /// The number of operands and edge arguments that name it, up to a limit.
    count: u8,
    is_demanded: bool,
    /// Whether its effect has become part of another instruction.
    is_absorbed: bool,
    /// Loads may move among the operations that share this number, and not past them.
    epoch: u32,
}

/// The selector's buffers, to reuse.
#[derive(Default)]
pub(crate) struct Selection {
    usage: IdVec<Value, Usage>,
    literals: FxHashMap<(Class, u64), Reg>,
}

struct Selector<'a> {
    env: &'a Environment<'a>,
    ssa: &'a ssa::Function,
    out: &'a mut mir::Function,
    usage: &'a mut IdVec<Value, Usage>,
    literals: &'a mut FxHashMap<(Class, u64), Reg>,
    function: FunctionId,
    /// In a C function whose result is too large for registers: where it goes.
    result_address: Reg,
    /// The operation or terminator whose instructions are being chosen.
    root: Value,
    /// The load or store that `@at` refers to.
    access: Value,
    /// False within a condition that is also evaluated elsewhere, which therefore must absorb no effect.
    is_exclusive: bool,
}

/// The virtual register that holds a value.
#[inline]
fn own(value: Value) -> Reg {
    Reg::new(value.index())
}

/// Constant bits as an immediate.
#[inline]
fn signed(ty: Type, bits: u64) -> i64 {
    if ty.bytes() == 4 { (bits as i32).into() } else { bits as i64 }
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
        out.clear();
        let function = unit.function();
        let is_for_c = unit != Symbol::Function(function) || env.has_c_body(function);
        out.abi = if is_for_c { env.platform.abi } else { abi::AIRLOOM };
        out.setting = env.setting(out.abi);
        if !env.is_ahead_of_time {
            out.reserved = env.decls.memory.iter().map(|_| MEMORY).chain([CONTEXT]).collect();
        }
        out.slots.clone_from(&ssa.slots);
        locals::add_slot(ssa, out);
        out.blocks.resize(ssa.blocks.len(), mir::Block::default());
        out.virtuals.extend(ssa.nodes.iter().map(|node| {
            let ty = node.ty.unwrap_or(Type::I64);
            Virtual {
                class: Class::of(ty),
                is_narrow: ty.bytes() <= 4,
                is_reference: ty == Type::Ref && node.op != SsaOp::Const,
                constant: (node.op == SsaOp::Const).then_some(node.imm.0),
            }
        }));
        let result_address =
            if out.abi == abi::AIRLOOM { Reg::NONE } else { out.virtuals.add(Virtual::new(Class::General)) };
        self.count_uses(ssa, flow);
        self.literals.clear();
        let Selection { usage, literals } = self;
        let mut selector = Selector {
            env,
            ssa,
            out,
            usage,
            literals,
            function,
            result_address,
            root: Value::NONE,
            access: Value::NONE,
            is_exclusive: true,
        };
        flow.order.iter().rev().for_each(|&block| selector.block(block));

        out.insts.items.reverse();
        let total = out.insts.items.len();
        for &block in &flow.order {
            let range = out.range(block);
            out.blocks[block].insts = List::new((total - range.end) as u32, range.len() as u32);
        }
    }

    fn count_uses(&mut self, ssa: &ssa::Function, flow: &Flow) {
        self.usage.reset(ssa.nodes.len(), Usage::default());
        let mut epoch = 0;
        for block in flow.order.iter().map(|&block| &ssa.blocks[block]) {
            let count = |usage: &mut IdVec<Value, Usage>, args: List<Value>| {
                ssa.values[args]
                    .iter()
                    .for_each(|&arg| usage[arg].count = usage[arg].count.saturating_add(1));
            };
            for &value in ssa.code[block.body].iter().chain([&block.terminator]) {
                let node = &ssa.nodes[value];
                self.usage[value].epoch = epoch;
                count(&mut self.usage, node.args);
                let is_load =
                    || node.op == SsaOp::Intrinsic && matches!(node.intrinsic.info().role, Role::Load(_));
                epoch += u32::from(node.effects.is_observable() && !is_load());
            }
            ssa.edges[block.edges].iter().for_each(|edge| count(&mut self.usage, edge.args));
        }
    }
}

impl Selector<'_> {
    fn block(&mut self, id: BlockId) {
        let (ssa, start) = (self.ssa, self.out.insts.items.len());
        let (block, body) = (&ssa.blocks[id], &ssa.code[ssa.blocks[id].body]);
        self.backward(block.terminator, |this| this.terminator(id));
        for (index, &value) in body.iter().enumerate().rev() {
            let usage = self.usage[value];
            if usage.is_demanded || ssa.nodes[value].effects.is_observable() && !usage.is_absorbed {
                self.backward(value, |this| this.operation(value, &body[index + 1..]));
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
        let start = self.out.insts.items.len();
        (self.root, self.access, self.is_exclusive) = (root, root, true);
        select(self);
        self.out.insts.items[start..].reverse();
    }

    #[inline]
    fn operation(&mut self, value: Value, following: &[Value]) {
        let node = &self.ssa.nodes[value];
        match node.op {
            SsaOp::Intrinsic if rules::value(self, value).is_some() => {}
            SsaOp::Intrinsic => match rules::condition(self, value) {
                Some(condition) => {
                    let byte = Operand::Reg(self.temporary(Class::General));
                    self.emit(row::SET, &[byte, Operand::Cond(condition)]);
                    self.emit(row::MOVZX8, &[Operand::Reg(own(value)), byte]);
                }
                None if node.names_local() => self.local(value),
                None if let Some(same) = rules::alias(self, value) => {
                    let copy = if node.ty.is_some_and(Type::is_float) { row::MOVAPS } else { row::MOV64 };
                    let operands = [own(value), self.reg(same)];
                    self.emit(copy, &operands.map(Operand::Reg));
                }
                None => self.call_handler(value),
            },
            SsaOp::Call | SsaOp::CallIndirect | SsaOp::CallPtr => self.call(value, following),
            SsaOp::Addr => self.address_of(value),
            // A call defines its further results.
            _ => {}
        }
    }

    fn terminator(&mut self, id: BlockId) {
        let (ssa, block) = (self.ssa, &self.ssa.blocks[id]);
        let (node, args) = (&ssa.nodes[block.terminator], ssa.args(block.terminator));
        let mut edges = &ssa.edges[block.edges];
        match node.op {
            SsaOp::Branch => {
                let condition = Operand::Cond(self.condition(args[0]));
                self.emit(row::JCC, &[condition]);
            }
            SsaOp::Switch if !node.cases().is_empty() => {
                let operands =
                    [self.reg(args[0]), self.temporary(Class::General), self.temporary(Class::General)];
                self.emit(row::SWITCH, &operands.map(Operand::Reg));
                self.out.blocks[id].cases = self.out.cases.add(ssa.cases[node.cases()].iter().copied());
            }
            SsaOp::Jump | SsaOp::Switch => {
                edges = &edges[..1];
                self.emit(row::JMP, &[]);
            }
            SsaOp::Trap => self.emit(row::TRAP, &[self.trap(node.imm.trap())]),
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

    /// Sets the flags, and returns the condition under which the bool is true.
    fn condition(&mut self, mut value: Value) -> Cond {
        let mut is_negated = false;
        for passed in 0.. {
            let node = &self.ssa.nodes[value];
            self.is_exclusive &= self.is_only_used_here(value);
            if passed == LONGEST_CHAIN
                || node.op != SsaOp::Intrinsic
                || node.intrinsic.info().role != Role::Not
            {
                break;
            }
            (value, is_negated) = (self.ssa.args(value)[0], !is_negated);
        }
        let is_repeatable = self.ssa.nodes[value].effects.is_pure();
        let condition = is_repeatable.then(|| rules::condition(self, value)).flatten().unwrap_or_else(|| {
            let reg = Operand::Reg(self.reg(value));
            self.emit(row::TEST32, &[reg, reg]);
            cc::NE
        });
        if is_negated { condition.negated() } else { condition }
    }

    #[inline]
    fn emit(&mut self, row: Row, operands: &[Operand]) {
        let start = self.out.operands.items.len();
        self.out.operands.items.extend_from_slice(operands);
        self.out.insts.items.push(Inst {
            row,
            abi: abi::AIRLOOM,
            stack_bytes: 0,
            operands: self.out.operands.since(start),
            pos: self.ssa.nodes[self.access].pos,
        });
    }

    #[inline]
    fn temporary(&mut self, class: Class) -> Reg {
        self.out.virtuals.add(Virtual::new(class))
    }

    fn trap(&self, kind: TrapKind) -> Operand {
        Operand::Trap(Some(kind), self.pos())
    }

    fn pos(&self) -> Pos {
        self.ssa.nodes[self.root].pos
    }

    /// Asks for the value in a register.
    #[inline]
    fn reg(&mut self, mut value: Value) -> Reg {
        for _ in 0..LONGEST_CHAIN {
            let Some(same) = rules::alias(self, value) else { break };
            value = same;
        }
        self.usage[value].is_demanded = true;
        own(value)
    }

    /// The value in the best shape that operand `index` of the row takes.
    #[inline]
    fn operand(&mut self, value: Value, row: Row, index: usize, may_fold: bool) -> Operand {
        let (rule, node) = (&TARGET.row(row).operands[index], &self.ssa.nodes[value]);
        if let (SsaOp::Const, Some(ty), Some((low, high))) = (node.op, node.ty, rule.immediate)
            && (low..=high).contains(&signed(ty, node.imm.0))
        {
            return Operand::Imm(signed(ty, node.imm.0));
        }
        if may_fold && rule.memory.is_some_and(|bytes| self.is_foldable_load(value, bytes)) {
            self.absorb(value);
            return self.at(self.ssa.args(value)[0]);
        }
        Operand::Reg(self.reg(value))
    }

    /// A rule's constant as an immediate if it fits, and otherwise in a register.
    fn literal(&mut self, ty: Type, bits: u64, row: Row, index: usize) -> Operand {
        let rule = &TARGET.row(row).operands[index];
        match rule.immediate {
            Some((low, high)) if (low..=high).contains(&signed(ty, bits)) => Operand::Imm(signed(ty, bits)),
            _ => Operand::Reg(self.constant(rule.class.unwrap_or(Class::General), bits)),
        }
    }

    fn constant(&mut self, class: Class, bits: u64) -> Reg {
        *self
            .literals
            .entry((class, bits))
            .or_insert_with(|| self.out.virtuals.add(Virtual::constant(class, bits)))
    }

    /// Puts last the source that could be an immediate or in memory.
    #[inline]
    fn commute(&self, left: Value, right: Value, row: Row) -> (Value, Value) {
        let bytes = TARGET.row(row).operands[2].memory.unwrap_or(0);
        let is_flexible =
            |value| self.ssa.nodes[value].op == SsaOp::Const || self.is_foldable_load(value, bytes);
        if is_flexible(left) && !is_flexible(right) { (right, left) } else { (left, right) }
    }

    #[inline]
    fn is_only_used_here(&self, value: Value) -> bool {
        self.usage[value].count == 1 && self.ssa.nodes[value].block == self.ssa.nodes[self.root].block
    }

    /// Whether the operation can be done as part of the root's instructions instead of on its own.
    #[inline]
    fn can_absorb(&self, value: Value) -> bool {
        let (node, root) = (&self.ssa.nodes[value], &self.ssa.nodes[self.root]);
        if !self.is_only_used_here(value) || node.effects.is_pure() {
            return self.is_only_used_here(value);
        }
        // An explicit check would destroy the flags in the middle of a rule.
        let is_unchecked = !node.effects.traps || self.env.has_guard_pages;
        let is_read =
            node.effects.writes == Regions::NONE && self.usage[value].epoch == self.usage[self.root].epoch;
        self.is_exclusive
            && is_read
            && is_unchecked
            && (root.effects.writes == Regions::NONE || root.imm == node.imm)
    }

    /// Whether the value is a load of exactly `bytes` bytes that the root can do itself.
    #[inline]
    fn is_foldable_load(&self, value: Value, bytes: u8) -> bool {
        let node = &self.ssa.nodes[value];
        let is_whole = |role| matches!(role, Role::Load(access) if access.bytes == bytes && bytes > 1 && node.ty.map(Type::bytes) == Some(bytes.into()));
        node.effects.reads != Regions::NONE
            && node.op == SsaOp::Intrinsic
            && is_whole(node.intrinsic.info().role)
            && self.can_absorb(value)
    }

    // What follows is what generated rules call.

    #[inline]
    fn operands<const N: usize>(&self, value: Value) -> [Value; N] {
        self.ssa.operands(value)
    }

    #[inline]
    fn applies<const N: usize>(&self, value: Value, intrinsic: Intrinsic) -> Option<[Value; N]> {
        self.ssa.applies(value, intrinsic).filter(|_| self.can_absorb(value))
    }

    #[inline]
    fn bits(&self, value: Value) -> Option<u64> {
        self.ssa.bits(value)
    }

    fn type_is(&self, value: Value, ty: Type) -> bool {
        self.ssa.type_is(value, ty)
    }

    fn has_features(&self, needed: u64) -> bool {
        self.env.features.include(needed)
    }

    #[inline]
    fn absorb(&mut self, value: Value) {
        if !self.ssa.nodes[value].effects.is_pure() {
            (self.usage[value].is_absorbed, self.access) = (true, value);
        }
    }

    #[inline]
    fn fired(&self, rule: usize) {
        if self.env.logs_rules {
            FIRED[rule].store(true, Ordering::Relaxed);
        }
    }
}
