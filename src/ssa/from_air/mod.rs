//! AIR to SSA, in one walk over the blocks in flow order.
//!
//! Locals, and stack positions that outlive a block, are variables. A forward join gets a parameter for each
//! live variable whose values differ there; a loop header also gets one for each that the loop assigns. Where
//! a loop has other entries, its header gets one for every live variable.
//!
//! That can take parameters times edges, so it has a budget in proportion to the function. Past it, the walk
//! starts over and leaves the variables in the `frame`.

mod exceptions;
mod frame;
mod history;
mod join;
mod locals;

use frame::Frame;
use history::{History, Snapshot};
use locals::Locals;

use super::{Block, Edge, Function, Node, Value};
use crate::air::{BlockId, Body, Cfg, Declarations, EdgeKind, FunctionId, Imm, Inst, LocalId, Verified};
use crate::base::{Flow, Id, IdVec, List, Pool};
use crate::catalog::{Constant, Opcode, Role, SsaOp, Type, derived_opcodes};
use crate::diag::Pos;

const NONE: u32 = u32::MAX;

/// The budget. A step is an argument, a variable that is looked at, or a move through the history.
const STEPS_PER_INSTRUCTION: i64 = 32;
const FREE_STEPS: i64 = 1 << 14;
const STEPS_PER_PARAM: usize = 8;

/// An edge whose target has not been visited yet.
#[derive(Clone, Copy)]
struct Incoming {
    edge: u32,
    snapshot: Snapshot,
    next: u32,
}

#[derive(Clone, Copy)]
struct Target {
    /// The latest of its incoming edges.
    incoming: u32,
    /// Once it is visited, the variable of each parameter.
    variables: Option<List<u32>>,
    /// The latest edge to it.
    edge: u32,
}

/// The converter, with buffers to reuse.
#[derive(Default)]
pub(crate) struct FromAir {
    flow: Flow,
    locals: Locals,
    history: History,
    targets: IdVec<BlockId, Target>,
    incoming: Vec<Incoming>,
    variables: Pool<u32>,
    /// For each variable, the last join that considered it.
    considered: Vec<u32>,
    candidates: Vec<u32>,
    /// A row per incoming edge, and a column per candidate.
    arrivals: Vec<Value>,
    /// Those of its columns that have become parameters.
    columns: Vec<usize>,
    /// The top of the operand stack; the `hidden` values below it are in variables.
    stack: Vec<Value>,
    hidden: u32,
}

struct Walk<'a> {
    state: &'a mut FromAir,
    out: &'a mut Function,
    decls: &'a Declarations,
    body: &'a Body,
    cfg: &'a Cfg,
    result_count: usize,
    /// 1 if AIR's entry is a loop header, so that SSA needs a block before it.
    offset: u32,
    block: BlockId,
    /// What the block's `catch` follows, if it has one.
    caught: Option<&'a Inst>,
    frame: Option<Frame>,
}

impl FromAir {
    /// Replaces `out` by the SSA of a function that `air` defines.
    pub fn convert(&mut self, air: &Verified, function: FunctionId, out: &mut Function) {
        let (body, cfg) = (&air.module.bodies[function], air.cfg(function));
        self.flow.graph.clear();
        cfg.blocks().for_each(|block| self.flow.graph.add(cfg.successors(block).iter().map(|edge| edge.1)));
        self.flow.analyze();
        self.history.budget =
            FREE_STEPS + STEPS_PER_INSTRUCTION * (body.code.len() + cfg.edge_count()) as i64;
        if self.flow.order.len() > 1 || !self.flow.loops.is_empty() {
            self.locals.analyze(body, cfg, &self.flow, &mut self.history.budget);
        }
        self.walk(air, function, out, None);
        if self.history.budget < 0 {
            let mut frame = Frame::default();
            frame.entries.reset(cfg.len(), Default::default());
            self.history.budget = 0;
            self.walk(air, function, out, Some(frame));
        }
    }

    /// Stops where the budget runs out. With a frame it spends none.
    fn walk(&mut self, air: &Verified, function: FunctionId, out: &mut Function, frame: Option<Frame>) {
        let (decls, body, cfg) = (&*air.module.decls, &air.module.bodies[function], air.cfg(function));
        let variable_count = body.locals.len() + cfg.max_depth as usize;
        self.history.reset(variable_count);
        self.considered.clear();
        self.considered.resize(variable_count, NONE);
        self.targets.reset(cfg.len(), Target { incoming: NONE, variables: None, edge: NONE });
        self.incoming.clear();
        self.variables.clear();

        let signature = decls.signature_of(function);
        let offset = u32::from(self.flow.headed_by(BlockId::ENTRY).is_some());
        out.clear();
        out.slots.clone_from(&body.slots);
        out.blocks.resize(self.flow.order.len() + offset as usize, Block::default());
        // They are the first nodes, so a parameter's value has the number of its local.
        let param = |&ty| out.nodes.add(Node::new(SsaOp::Param, Some(ty), BlockId::ENTRY));
        out.blocks[BlockId::ENTRY].params = out.values.add(signature.params.iter().map(param));
        (0..signature.params.len() as u32).for_each(|index| self.history.set(index, Value(index)));

        let result_count = signature.results.len();
        let mut walk = Walk {
            state: self,
            out,
            decls,
            body,
            cfg,
            result_count,
            offset,
            block: BlockId::ENTRY,
            caught: None,
            frame,
        };
        if walk.frame.is_some() {
            walk.open_frame();
        }
        if offset == 1 {
            walk.state.stack.clear();
            walk.terminate(Node::new(SsaOp::Jump, None, BlockId::ENTRY), [BlockId::ENTRY]);
            walk.out.blocks[BlockId::ENTRY].body = walk.out.code.since(0);
        }
        for position in 0..walk.state.flow.order.len() {
            if walk.visit(walk.state.flow.order[position]).is_none() {
                break;
            }
        }
    }
}

impl Walk<'_> {
    fn ssa_block(&self, air: BlockId) -> BlockId {
        BlockId(self.state.flow.position(air) + self.offset)
    }

    fn visit(&mut self, air: BlockId) -> Option<()> {
        self.block = self.ssa_block(air);
        self.state.stack.clear();
        self.state.hidden = self.cfg.entry_depth(air).unwrap_or(0);
        match self.state.incoming.get(self.state.targets[air].incoming as usize) {
            None => {
                if let Some(frame) = &mut self.frame {
                    frame.hidden = frame.entries[air];
                }
            }
            Some(only) if only.next == NONE && self.state.flow.headed_by(air).is_none() => {
                self.state.history.go_to(only.snapshot, drop);
            }
            Some(_) => self.join(air)?,
        }
        self.state.history.spend(0)?;
        let start = if self.block == BlockId::ENTRY { 0 } else { self.out.code.items.len() };
        let successors = self.cfg.successors(air);
        let mut is_terminated = false;
        let code = &self.body.code[self.cfg.range(air)];
        self.caught = match code {
            [.., thrower, Inst { opcode: Opcode::Catch, .. }] => Some(thrower),
            _ => None,
        };
        for inst in code {
            is_terminated = self.instruction(inst, successors);
        }
        match successors {
            _ if is_terminated => {}
            [] => self.exit(SsaOp::Return, self.result_count, Imm(0), Pos::NONE),
            [(_, next), ..] => self.terminate(Node::new(SsaOp::Jump, None, self.block), [*next]),
        }
        self.out.blocks[self.block].body = self.out.code.since(start);
        Some(())
    }

    /// Brings the top `count` values into `stack`, and returns the index of the lowest.
    #[inline]
    fn top(&mut self, count: usize) -> usize {
        if self.state.stack.len() < count {
            let FromAir { stack, hidden, history, .. } = &mut *self.state;
            let end = self.body.locals.len() as u32 + *hidden;
            let missing = (count - stack.len()) as u32;
            *hidden -= missing;
            match self.frame {
                None => _ = stack.splice(0..0, (end - missing..end).map(|variable| history.get(variable))),
                Some(_) => self.reveal(missing),
            }
        }
        self.state.stack.len() - count
    }

    #[inline]
    fn pop(&mut self, count: usize) -> List<Value> {
        let base = self.top(count);
        self.out.values.add(self.state.stack.drain(base..))
    }

    #[inline]
    fn append(&mut self, node: Node) -> Value {
        let value = self.out.nodes.add(node);
        self.out.code.items.push(value);
        if node.ty.is_some() {
            self.state.stack.push(value);
        }
        value
    }

    /// Returns whether the instruction ended the block.
    #[inline]
    fn instruction(&mut self, inst: &Inst, successors: &[(EdgeKind, BlockId)]) -> bool {
        let (block, pos, imm) = (self.block, inst.pos, inst.imm);
        let new = |op, ty, args| Node { args, pos, imm, ..Node::new(op, ty, block) };
        match inst.opcode {
            Opcode::Intrinsic => match inst.local() {
                Some((local, Role::Get)) => self.get_local(local),
                Some((local, role)) => self.set_local(local, role),
                None => {
                    let info = inst.intrinsic.info();
                    let args = self.pop(info.params.len());
                    let value =
                        self.append(Node { pos, imm, ..Node::apply(inst.intrinsic, inst.ty, args, block) });
                    if info.results.len() > 1 {
                        self.append_further_results(value);
                    }
                }
            },
            Opcode::Push => {
                let constant = self.body.constants.pushed_by(inst).expect("verified code has its constants");
                self.state.stack.push(self.out.constant(constant));
            }
            Opcode::Addr => _ = self.append(new(SsaOp::Addr, Some(Type::Ptr), List::default())),
            Opcode::Label | Opcode::Annotate | Opcode::Jmp => {}
            Opcode::JmpIf | Opcode::JmpIfNot => {
                let (args, taken, next) = (self.pop(1), successors[0].1, successors[1].1);
                let node = Node { args, pos, ..Node::new(SsaOp::Branch, None, block) };
                if taken != next {
                    self.terminate(
                        node,
                        if inst.opcode == Opcode::JmpIf { [taken, next] } else { [next, taken] },
                    );
                }
                return taken != next;
            }
            Opcode::Switch => {
                let (args, first) = (self.pop(1), self.out.edges.items.len() as u32);
                let (cases, default) = successors.split_at(successors.len() - 1);
                let imm = Imm::pair(self.out.cases.items.len() as u32, cases.len() as u32);
                self.terminate(
                    Node { imm, ..new(SsaOp::Switch, None, args) },
                    default.iter().chain(cases).map(|edge| edge.1),
                );
                self.out.cases.add(cases.iter().map(|edge| self.state.targets[edge.1].edge - first));
                return true;
            }
            Opcode::Call
            | Opcode::CallIndirect
            | Opcode::CallPtr
            | Opcode::TailCall
            | Opcode::TailCallIndirect
            | Opcode::ExnNew
            | Opcode::ExnValues
            | Opcode::VaArg => {
                return self.call(inst);
            }
            Opcode::Rethrow => return self.rethrow(inst, self.is_caught(inst)),
            Opcode::Catch => {
                self.catch(inst, successors);
                return true;
            }
            Opcode::Ret => {
                self.exit(SsaOp::Return, self.result_count, imm, pos);
                return true;
            }
            Opcode::Trap => {
                self.exit(SsaOp::Trap, 0, imm, pos);
                return true;
            }
            Opcode::Slide => {
                let (base, discard) = (self.top(imm.part(0) as usize), imm.part(1) as usize);
                self.state.stack.drain(base.saturating_sub(discard)..base);
                self.state.hidden -= discard.saturating_sub(base) as u32;
                self.truncate_frame();
            }
            shuffle @ derived_opcodes!() => {
                let (pops, pushes) =
                    shuffle.shuffle().expect("verified code has only primitives and shuffles");
                let (base, stack) = (self.top(pops), &mut self.state.stack);
                pushes.iter().for_each(|&index| stack.push(stack[base + index as usize]));
                stack.drain(base..base + pops);
            }
        }
        false
    }

    #[inline]
    fn get_local(&mut self, local: LocalId) {
        let value = match self.frame {
            None => read(&self.state.history, self.out, self.body, local.0),
            Some(_) => self.access(local, None),
        };
        self.state.stack.push(value);
    }

    /// The role tells whether the value stays on the stack.
    #[inline]
    fn set_local(&mut self, local: LocalId, role: Role) {
        let top = self.top(1);
        match self.frame {
            None => self.state.history.set(local.0, self.state.stack[top]),
            Some(_) => _ = self.access(local, Some(self.state.stack[top])),
        }
        self.state.stack.truncate(top + usize::from(role == Role::Tee));
    }

    fn is_caught(&self, inst: &Inst) -> bool {
        self.caught.is_some_and(|caught| std::ptr::eq(caught, inst))
    }

    /// Returns whether it ended the block, as a tail call does.
    fn call(&mut self, inst: &Inst) -> bool {
        let op = match inst.opcode {
            Opcode::Call if self.is_caught(inst) => SsaOp::TryCall,
            Opcode::CallIndirect if self.is_caught(inst) => SsaOp::TryCallIndirect,
            Opcode::ExnNew => SsaOp::ExnNew,
            Opcode::ExnValues => SsaOp::ExnValues,
            Opcode::VaArg => SsaOp::VaArg,
            Opcode::Call => SsaOp::Call,
            Opcode::CallIndirect => SsaOp::CallIndirect,
            Opcode::CallPtr => SsaOp::CallPtr,
            Opcode::TailCall => SsaOp::TailCall,
            _ => SsaOp::TailCallIndirect,
        };
        let mut node = Node { pos: inst.pos, imm: inst.imm, ..Node::new(op, None, self.block) };
        let signature = node.callee_signature(self.decls).expect("this is a call");
        // AIR has the func on top of the arguments, and SSA before them.
        let funcs = op.info().takes.len();
        node.args = self.pop(signature.params.len() + funcs);
        self.out.values[node.args].rotate_right(funcs);
        node.effects = node.call_effects(self.decls);
        if op.info().edges.is_some() {
            self.out.blocks[self.block].terminator = self.out.nodes.add(node);
            return true;
        }
        let call = self.append(Node { ty: node.call_results(self.decls).next(), ..node });
        self.append_further_results(call);
        false
    }

    fn append_further_results(&mut self, value: Value) {
        let node = self.out.nodes[value];
        for (index, ty) in (1..).zip(node.further_results(self.decls)) {
            let result = self.out.result(value, index, ty);
            self.append(result);
        }
    }

    fn exit(&mut self, op: SsaOp, operands: usize, imm: Imm, pos: Pos) {
        let args = self.pop(operands);
        self.out.blocks[self.block].terminator =
            self.out.nodes.add(Node { args, imm, pos, ..Node::new(op, None, self.block) });
    }

    /// Ends the block with `node`, and one edge to each of the AIR blocks among `successors`.
    fn terminate(&mut self, node: Node, successors: impl IntoIterator<Item = BlockId>) {
        self.leave_stack();
        let first = self.out.edges.items.len() as u32;
        for air in successors {
            if !(first..self.out.edges.items.len() as u32).contains(&self.state.targets[air].edge) {
                self.add_edge(air);
            }
        }
        let block = &mut self.out.blocks[self.block];
        (block.terminator, block.edges) = (self.out.nodes.add(node), self.out.edges.since(first as usize));
    }

    /// Puts the values on the stack in their variables.
    #[inline]
    fn leave_stack(&mut self) {
        if self.frame.is_some() {
            self.hide();
        }
        let base = self.body.locals.len() as u32 + self.state.hidden;
        for (variable, &value) in (base..).zip(&self.state.stack) {
            self.state.history.set(variable, value);
        }
    }

    #[inline]
    fn add_edge(&mut self, air: BlockId) {
        let (target, edge) = (self.ssa_block(air), self.out.edges.items.len() as u32);
        let FromAir { targets, incoming, history, variables, .. } = &mut *self.state;
        targets[air].edge = edge;
        let start = self.out.values.items.len();
        match targets[air].variables {
            _ if let Some(frame) = &mut self.frame => frame.entries[air] = frame.hidden,
            Some(carried) => {
                for &variable in &variables[carried] {
                    history.budget -= 1;
                    let value = read(history, self.out, self.body, variable);
                    self.out.values.items.push(value);
                }
            }
            None => {
                let next = std::mem::replace(&mut targets[air].incoming, incoming.len() as u32);
                incoming.push(Incoming { edge, snapshot: history.now, next });
            }
        }
        self.out.edges.items.push(Edge { target, args: self.out.values.since(start) });
    }
}

/// The value of a variable; a local that was never assigned is zero.
#[inline]
fn read(history: &History, out: &mut Function, body: &Body, variable: u32) -> Value {
    match history.get(variable) {
        Value::NONE => out.constant(Constant::zero(body.locals[Id::new(variable as usize)])),
        value => value,
    }
}
