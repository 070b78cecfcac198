//! Throwing, and the blocks that only an exception leads to.

use std::mem::offset_of;

use rustc_hash::FxHashMap;

use super::Selector;
use super::calls::ID_BYTES;
use crate::air::{BlockId, TagId};
use crate::base::Flow;
use crate::catalog::{SsaOp, TrapKind, Type};
use crate::codegen::Environment;
use crate::codegen::environment::State;
use crate::mir::{self, Class, Cond, Idiom, Operand, Reg, Symbol};
use crate::runtime::{Context, InstanceState};
use crate::ssa::{self, Value};

/// The shift between the halves of an `exn`: its tag's number, and a small tag's value.
const HALF: Operand = Operand::Imm(u32::BITS as i64);

/// A block that ends by testing whether its last call has thrown.
struct Tested {
    exception: Value,
    test: Value,
}

/// For each tested exception and each such test: the block of the test, and its one rightful user there.
type Testers = FxHashMap<Value, (BlockId, Value)>;

/// The edge of `branch exn.is_null(e)` that an exception takes.
const THROWN: usize = 1;

fn tested(env: &Environment, ssa: &ssa::Function, block: BlockId) -> Option<Tested> {
    let exception = ssa.tested_exception(block)?;
    let [test] = ssa.operands(ssa.blocks[block].terminator);
    let body = &ssa.code[ssa.blocks[block].body];
    let (place, &call) = body.iter().enumerate().rfind(|&(_, &it)| ssa.nodes[it].effects.is_observable())?;
    let node = &ssa.nodes[call];
    let is_own =
        node.op == SsaOp::TryCallIndirect || node.op == SsaOp::TryCall && !env.decls.is_import(node.imm.id());
    (is_own && body[place + node.result_count(env.decls) - 1] == exception)
        .then_some(Tested { exception, test })
}

/// Marks the blocks that only exceptions lead to as rare, and gives its thrown edge to each block that can do without its test.
pub(super) fn find_handlers(env: &Environment, ssa: &ssa::Function, flow: &Flow, out: &mut mir::Function) {
    let mut testers = Testers::default();
    for &block in &flow.order {
        let is_thrown = |pred: BlockId| {
            out.blocks[pred].thrown_edge.is_some()
                && ssa.edges[ssa.blocks[pred].edges][1 - THROWN].target != block
        };
        let mut earlier =
            flow.predecessors(block).iter().filter(|&&pred| flow.position(pred) < flow.position(block));
        let is_rare = block != BlockId::ENTRY
            && (ssa.operations(block).any(|it| matches!(ssa.nodes[it].op, SsaOp::ExnNew | SsaOp::Rethrow))
                || earlier.all(|&pred| out.blocks[pred].is_rare || is_thrown(pred)));
        out.blocks[block].is_rare |= is_rare;
        if let Some(Tested { exception, test }) = tested(env, ssa, block) {
            out.blocks[block].thrown_edge = Some(THROWN as u8);
            testers.extend([(exception, (block, test)), (test, (block, ssa.blocks[block].terminator))]);
        }
    }
    if !testers.is_empty() {
        keep_needed_tests(ssa, flow, &testers, out);
    }
}

/// Without the test, a call that returns leaves no null. So the test stays if anything may look before it has thrown.
fn keep_needed_tests(ssa: &ssa::Function, flow: &Flow, testers: &Testers, out: &mut mir::Function) {
    for &block in &flow.order {
        let operands = ssa
            .operations(block)
            .flat_map(|user| ssa.args(user).iter().map(move |&used| (used, Some(user), None)));
        let edges = ssa.edges[ssa.blocks[block].edges].iter().enumerate();
        let passed = edges.flat_map(|(index, edge)| {
            ssa.values[edge.args].iter().map(move |&used| (used, None, Some(index)))
        });
        for (used, user, edge) in operands.chain(passed) {
            let Some(&(tester, test)) = testers.get(&used) else { continue };
            let handler = ssa.edges[ssa.blocks[tester].edges][THROWN].target;
            let is_handled = flow.predecessors(handler) == [tester]
                && out.blocks[handler].is_rare
                && flow.dominates(handler, block);
            if !(user == Some(test) || (block, edge) == (tester, Some(THROWN)) || is_handled) {
                out.blocks[tester].thrown_edge = None;
            }
        }
    }
}

impl Selector<'_> {
    pub(super) fn rethrow(&mut self, exception: Value) {
        let exception = self.reg(exception);
        let is_null = self.test(Idiom::IsNull, &[Operand::Reg(exception)]);
        self.trap_if(is_null, self.trap(TrapKind::NullException));
        if let (State::Context, Some(offset)) = (self.env.placement.state, self.pos().offset()) {
            self.store_constant(self.field(offset_of!(Context, active.trap_pos)), ID_BYTES, offset);
        }
        let operands =
            [Operand::Symbol(Symbol::Unwind), Operand::In(exception, self.target.exception_register())];
        self.emit(self.target.control.tail_call, &operands);
    }

    /// `exn.new` or `exn.values`.
    pub(super) fn on_tag(&mut self, value: Value) {
        let (node, results) = (&self.ssa.nodes[value], self.results(value));
        if self.env.placement.state == State::Symbols {
            // The values are in thread globals by now, so any word but null will do.
            let any = self.constant(Class::General, 1);
            for result in results.into_iter().filter(|result| result.is_virtual()) {
                self.copy(result, any);
            }
            return;
        }
        let (tag, arguments) = (node.imm.id(), self.arguments(value));
        if let [] | [Type::I32] = self.env.decls.tags[tag].types[..] {
            return match node.op {
                SsaOp::ExnNew => self.make_small(tag, arguments.first().copied(), results[0]),
                _ => self.read_small(tag, arguments[0], results.first().copied()),
            };
        }
        let handler = if node.op == SsaOp::ExnNew { Symbol::NewException } else { Symbol::ExceptionValues };
        self.call_handler(handler, node.imm.0, &arguments, &results, &self.signature(value).results);
    }

    /// What an exception of this tag has in its high half.
    fn tag_number(&mut self, tag: TagId) -> Operand {
        let number = self.of_instance(offset_of!(InstanceState, tag_numbers.first), tag.0);
        Operand::Reg(self.load_word(number))
    }

    pub(super) fn has_tag(&mut self, exception: Reg, tag: TagId) -> Cond {
        let number = self.tag_number(tag);
        let own = self.compute(Idiom::ShiftRight, &[Operand::Reg(exception), HALF]);
        self.test(Idiom::Equals64, &[Operand::Reg(own), number])
    }

    fn make_small(&mut self, tag: TagId, held: Option<Reg>, result: Reg) {
        let number = self.tag_number(tag);
        let mut bits = self.compute(Idiom::ShiftLeft, &[number, HALF]);
        if let Some(held) = held {
            bits = self.compute(Idiom::Or, &[bits, held].map(Operand::Reg));
        }
        if result.is_virtual() {
            self.copy(result, bits);
        }
    }

    fn read_small(&mut self, tag: TagId, exception: Reg, result: Option<Reg>) {
        let has_tag = self.has_tag(exception, tag);
        self.trap_if(has_tag.negated(), self.trap(TrapKind::TagMismatch));
        if let Some(result) = result.filter(|it| it.is_virtual()) {
            let raised = self.compute(Idiom::ShiftLeft, &[Operand::Reg(exception), HALF]);
            self.define(result, Idiom::ShiftRight, &[Operand::Reg(raised), HALF]);
        }
    }
}
