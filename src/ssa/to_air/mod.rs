//! SSA to AIR: schedule the stack, give locals to the values that leave it, and write the blocks in flow order.
//!
//! An edge pushes all the arguments that are not in their parameters' locals yet and then pops them, so its
//! moves happen at once, however they permute.

mod locals;
mod schedule;

use locals::Locals;
use schedule::{Schedule, Step, passed};

use super::{Edge, Function, Node, Value};
use crate::air::{BlockId, Body, Declarations, FunctionId, Imm, Inst, Label, Operand};
use crate::base::{Flow, IdVec};
use crate::catalog::{Constant, Intrinsic, Opcode, SsaOp, Type};
use crate::diag::Pos;

/// The converter, with buffers to reuse.
#[derive(Default)]
pub(super) struct ToAir {
    flow: Flow,
    schedule: Schedule,
    locals: Locals,
}

struct Writer<'a> {
    state: &'a ToAir,
    function: &'a Function,
    decls: &'a Declarations,
    body: Body,
    /// The number of values on the stack.
    depth: usize,
    /// The first labels are those of the blocks, in flow order.
    is_target: IdVec<Label, bool>,
    /// Where the function's own locals start, after those of its values.
    first_own: u64,
    may_tee: bool,
    pos: Pos,
}

/// The opcode that does the same with the same attributes.
pub(super) fn opcode(op: SsaOp) -> Option<Opcode> {
    Some(match op {
        SsaOp::Intrinsic => Opcode::Intrinsic,
        SsaOp::Addr => Opcode::Addr,
        SsaOp::Call | SsaOp::TryCall => Opcode::Call,
        SsaOp::CallIndirect | SsaOp::TryCallIndirect => Opcode::CallIndirect,
        SsaOp::ExnNew => Opcode::ExnNew,
        SsaOp::ExnValues => Opcode::ExnValues,
        SsaOp::VaArg => Opcode::VaArg,
        SsaOp::Rethrow => Opcode::Rethrow,
        SsaOp::CallPtr => Opcode::CallPtr,
        SsaOp::TailCall => Opcode::TailCall,
        SsaOp::TailCallIndirect => Opcode::TailCallIndirect,
        SsaOp::Return => Opcode::Ret,
        SsaOp::Trap => Opcode::Trap,
        SsaOp::Const | SsaOp::Param | SsaOp::Result | SsaOp::Jump | SsaOp::Branch | SsaOp::Switch => {
            return None;
        }
    })
}

impl ToAir {
    /// Requires a verified function that is not an import. A dialect may forbid `local.tee`, which it can do without.
    pub fn convert(
        &mut self,
        function: &Function,
        decls: &Declarations,
        id: FunctionId,
        may_tee: bool,
    ) -> Body {
        function.analyze(&mut self.flow);
        self.schedule.build(function, &self.flow);
        let mut locals = self.locals.assign(function, &self.flow, &self.schedule);
        let first_own = locals.len() as u64;
        locals.extend(function.locals.iter());
        let body = Body { locals, slots: function.slots.clone(), ..Body::default() };
        let is_target = self.flow.order.iter().map(|_| false).collect();
        let mut writer = Writer {
            state: self,
            function,
            decls,
            body,
            depth: 0,
            is_target,
            first_own,
            may_tee,
            pos: Pos::NONE,
        };
        if decls.main == Some(id) {
            writer.keep_program_result(decls, id);
        }
        self.schedule.steps.iter().for_each(|&step| writer.step(step));

        let Writer { mut body, is_target, .. } = writer;
        body.label_count = is_target.len() as u32;
        body.code.retain(|inst| inst.opcode != Opcode::Label || is_target[inst.imm.id()]);
        body.code.pop_if(|last| last.opcode == Opcode::Ret);
        body
    }
}

impl Writer<'_> {
    fn write(&mut self, op: impl Into<Inst>, operands: &[Operand]) {
        self.body.code.push(Inst { pos: self.pos, ..Inst::new(op, operands) });
    }

    fn write_push(&mut self, constant: Constant) {
        let operand = self.body.constants.operand(constant);
        self.write(Opcode::Push, &[operand]);
    }

    fn write_jump(&mut self, opcode: Opcode, label: Label) {
        self.is_target[label] = true;
        self.write(opcode, &[label.into()]);
    }

    fn write_local(&mut self, intrinsic: Intrinsic, value: Value) {
        let local = self.state.locals.of(value).expect("a value that leaves the stack has a local");
        self.write(intrinsic, &[local.into()]);
    }

    fn label(&self, block: BlockId) -> Label {
        Label(self.state.flow.position(block))
    }

    /// AIR infers the program's result from its exits. One that always traps or loops keeps its type by an exit
    /// that is never taken.
    fn keep_program_result(&mut self, decls: &Declarations, id: FunctionId) {
        let returns = |&block: &BlockId| self.function.ends_in(block, SsaOp::Return);
        if let Some(&ty) = decls.signature_of(id).results.first()
            && !self.state.flow.order.iter().any(returns)
        {
            self.write_push(true.into());
            self.write_jump(Opcode::JmpIf, self.label(BlockId::ENTRY));
            self.write_push(Constant::zero(ty));
            self.write(Opcode::Ret, &[]);
        }
    }

    /// Has the call that was just written leave an exception or null after its results.
    fn catch(&mut self, call: &Node) {
        let [handler, done] = [(); 2].map(|()| self.is_target.add(true));
        self.write(Opcode::Catch, &[handler.into(), (self.depth as u32).into()]);
        self.write_push(Constant::zero(Type::Exn));
        self.write_jump(Opcode::Jmp, done);
        self.write(Opcode::Label, &[handler.into()]);
        for &ty in call.callee_signature(self.decls).map_or(&[][..], |callee| &callee.results) {
            self.write_push(Constant::zero(ty));
            self.write(Opcode::Swap, &[]);
        }
        self.write(Opcode::Label, &[done.into()]);
    }

    fn step(&mut self, step: Step) {
        match step {
            Step::Enter(_) => self.depth = 0,
            Step::Get(_) => self.depth += 1,
            Step::Set(_) | Step::Drop => self.depth -= 1,
            Step::Tee(_) | Step::Apply(_) | Step::Leave(_) => {}
        }
        match step {
            Step::Enter(block) => self.write(Opcode::Label, &[self.label(block).into()]),
            Step::Get(value) => self.get(value),
            Step::Set(value) => self.write_local(Intrinsic::LOCAL_SET, value),
            Step::Tee(value) if self.may_tee => self.write_local(Intrinsic::LOCAL_TEE, value),
            Step::Tee(value) => {
                self.write_local(Intrinsic::LOCAL_SET, value);
                self.get(value);
            }
            Step::Drop => self.write(Opcode::Drop, &[]),
            Step::Apply(value) => {
                self.operation(value, &[], None);
                let node = &self.function.nodes[value];
                self.depth -= node.args.len();
                if node.catches() {
                    self.catch(node);
                }
                self.depth += node.result_count(self.decls);
            }
            Step::Leave(id) => {
                let (block, flow) = (&self.function.blocks[id], &self.state.flow);
                let next = flow.order.get(flow.position(id) as usize + 1).copied();
                self.operation(block.terminator, &self.function.edges[block.edges], next);
            }
        }
    }

    fn get(&mut self, value: Value) {
        match self.function.constant_of(value) {
            Some(constant) => self.write_push(constant),
            None => self.write_local(Intrinsic::LOCAL_GET, value),
        }
    }

    /// `next` is the block that a terminator can fall into.
    fn operation(&mut self, value: Value, edges: &[Edge], next: Option<BlockId>) {
        let node = &self.function.nodes[value];
        self.pos = node.pos;
        match node.op {
            SsaOp::Jump => self.take(edges[0], next),
            SsaOp::Branch => self.branch(edges[0], edges[1], next),
            SsaOp::Switch => self.switch(&self.function.cases[node.cases()], edges, next),
            op => {
                let opcode = opcode(op).expect("a schedule applies no constant, parameter or result");
                let imm = Imm(node.imm.0 + if node.names_local() { self.first_own } else { 0 });
                self.write(Inst { intrinsic: node.intrinsic, ..opcode.into() }, &[imm.into()]);
            }
        }
    }

    /// The parameters that the edge must assign, with their arguments.
    fn moves(&self, edge: Edge) -> impl DoubleEndedIterator<Item = (Value, Value)> {
        let ToAir { schedule, locals, .. } = self.state;
        passed(self.function, edge)
            .filter(|&(param, arg)| schedule.is_used(param) && locals.of(param) != locals.of(arg))
    }

    /// Its target's label if it has no moves.
    fn direct(&self, edge: Edge) -> Option<Label> {
        self.moves(edge).next().is_none().then(|| self.label(edge.target))
    }

    fn take(&mut self, edge: Edge, next: Option<BlockId>) {
        let moves = Vec::from_iter(self.moves(edge));
        moves.iter().for_each(|&(_, arg)| self.get(arg));
        moves.iter().rev().for_each(|&(param, _)| self.write_local(Intrinsic::LOCAL_SET, param));
        if next != Some(edge.target) {
            self.write_jump(Opcode::Jmp, self.label(edge.target));
        }
    }

    fn branch(&mut self, yes: Edge, no: Edge, next: Option<BlockId>) {
        // The edge that can fall through comes last. Each goes with the jump that takes it.
        let mut sides = [(Opcode::JmpIf, yes), (Opcode::JmpIfNot, no)];
        if next == Some(yes.target) {
            sides.reverse();
        }
        let [(far_jump, far), (near_jump, near)] = sides;
        if let Some(label) = self.direct(far) {
            self.write_jump(far_jump, label);
            self.take(near, next);
        } else if let Some(label) = self.direct(near) {
            self.write_jump(near_jump, label);
            self.take(far, next);
        } else {
            let skip = self.is_target.add(true);
            self.write_jump(near_jump, skip);
            self.take(far, None);
            self.write(Opcode::Label, &[skip.into()]);
            self.take(near, next);
        }
    }

    fn switch(&mut self, cases: &[u32], edges: &[Edge], next: Option<BlockId>) {
        let (mut labels, mut detours) = (Vec::new(), Vec::new());
        for &edge in edges {
            let label = self.direct(edge).unwrap_or_else(|| {
                let label = self.is_target.add(true);
                detours.push((label, edge));
                label
            });
            self.is_target[label] = true;
            labels.push(label);
        }
        let cases = self.body.label_lists.add(cases.iter().map(|&case| labels[case as usize]).collect());
        self.write(Opcode::Switch, &[cases.into(), labels[0].into()]);
        while let Some((label, edge)) = detours.pop() {
            self.write(Opcode::Label, &[label.into()]);
            self.take(edge, next.filter(|_| detours.is_empty()));
        }
    }
}
