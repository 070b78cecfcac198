//! Turns a function's calls of itself into jumps, where it then only returns the results, or combines the one result with a
//! value by an associative operation. That value goes into an accumulator, which each return applies.
//!
//! Endless recursion must still exhaust the stack, so the loop counts the calls that were no tail calls.

use super::Env;
use crate::air::{BlockId, Imm, Symbol};
use crate::base::List;
use crate::catalog::{Constant, Intrinsic, Opcode, Role, SsaOp, TrapKind, Type};
use crate::ssa::{Block, Edge, Function, Node, Value};

/// How many empty blocks may lie between a call and its return.
const MOST_JUMPS: usize = 4;
/// Their parameters are looked up by search, so none may have more.
const MOST_PARAMS: usize = 16;

/// A call that can become a jump. It and all that follows it in its block go.
struct Site {
    block: BlockId,
    call: Value,
    /// The number of operations before it.
    place: usize,
    /// The operation that takes the result, and its other operand.
    combined: Option<(Intrinsic, Value)>,
}

fn calls_itself(node: &Node, env: &Env) -> bool {
    matches!(node.op, SsaOp::Call | SsaOp::TailCall) && node.imm.callee().function == env.function
}

pub(super) fn is_recursive(function: &Function, env: &Env) -> bool {
    function.nodes.iter().any(|node| calls_itself(node, env))
}

pub(super) fn run(function: &mut Function, env: &Env) {
    // A variadic call has more arguments.
    let params = function.blocks[BlockId::ENTRY].params.len();
    let is_own = |node: &Node| calls_itself(node, env) && node.args.len() == params;
    // Each call has memory of its own.
    let has_memory = |node: &Node| {
        node.intrinsic == Intrinsic::STACK_ALLOC
            || node.intrinsic == Intrinsic::VA_START
            || node.op == SsaOp::Addr && matches!(node.imm.symbol(), Symbol::Slot(_))
    };
    let can_count = [Intrinsic::I32_ADD, Intrinsic::I32_EQZ].iter().all(|&it| env.scope.allowed.has(it))
        && env.scope.allowed.has_opcode(Opcode::Trap);
    if function.nodes.iter().any(has_memory) || !function.locals.is_empty() || !can_count {
        return;
    }
    let blocks = reachable(function);
    let mut sites = Vec::from_iter(blocks.iter().filter_map(|&block| site(function, block, is_own)));
    // Nothing could apply the accumulator after a tail call of another function.
    let leaves = |&block: &BlockId| {
        let last = &function.nodes[function.blocks[block].terminator];
        matches!(last.op, SsaOp::TailCall | SsaOp::TailCallIndirect) && !is_own(last)
    };
    let operation =
        sites.iter().find_map(|site| site.combined).map(|it| it.0).filter(|_| !blocks.iter().any(leaves));
    sites.retain(|site| site.combined.is_none_or(|it| Some(it.0) == operation));
    if !sites.is_empty() {
        Loop::new(function, operation, env.scope.most_calls).close(&blocks, &sites);
    }
}

/// Nothing has verified the others.
fn reachable(function: &Function) -> Vec<BlockId> {
    let (mut found, mut is_found) = (vec![BlockId::ENTRY], vec![false; function.blocks.len()]);
    let mut next = 0;
    while let Some(&block) = found.get(next) {
        let targets = function.edges[function.blocks[block].edges].iter().map(|edge| edge.target);
        found.extend(targets.filter(|target| !std::mem::replace(&mut is_found[target.0 as usize], true)));
        next += 1;
    }
    found
}

/// What the function returns after this block, if it does nothing else.
fn returned(function: &Function, mut block: BlockId) -> Option<Vec<Value>> {
    let mut passed: Vec<(Value, Value)> = Vec::new();
    for _ in 0..MOST_JUMPS {
        let Block { terminator, edges, .. } = function.blocks[block];
        let actual = |values: &[Value]| {
            Vec::from_iter(
                values.iter().map(|&value| passed.iter().rfind(|it| it.0 == value).map_or(value, |it| it.1)),
            )
        };
        let edge = match function.nodes[terminator].op {
            SsaOp::Return => return Some(actual(function.args(terminator))),
            SsaOp::Jump => function.edges[edges][0],
            _ => return None,
        };
        let Block { params, body, .. } = function.blocks[edge.target];
        if !body.is_empty() || params.len() > MOST_PARAMS {
            return None;
        }
        let arguments = actual(&function.values[edge.args]);
        passed.extend(function.values[params].iter().copied().zip(arguments));
        block = edge.target;
    }
    None
}

fn site(function: &Function, block: BlockId, is_own: impl Fn(&Node) -> bool) -> Option<Site> {
    let Block { body, terminator, .. } = function.blocks[block];
    if is_own(&function.nodes[terminator]) {
        return Some(Site { block, call: terminator, place: body.len(), combined: None });
    }
    let body = &function.code[body];
    let place = body.iter().rposition(|&value| is_own(&function.nodes[value]))?;
    let (call, rest, returned) = (body[place], &body[place + 1..], returned(function, block)?);
    let gives_results =
        rest.iter().all(|&it| function.nodes[it].op == SsaOp::Result && function.args(it) == [call]);
    let combined = match *rest {
        _ if gives_results && returned == body[place..][usize::from(function.nodes[call].ty.is_none())..] => {
            None
        }
        [last] if returned == [last] && identity(&function.nodes[last]).is_some() => {
            let other = match function.operands(last) {
                [a, b] if a == call && b != call => b,
                [a, b] if b == call && a != call => a,
                _ => return None,
            };
            Some((function.nodes[last].intrinsic, other))
        }
        _ => return None,
    };
    Some(Site { block, call, place, combined })
}

/// The operand that changes nothing, if the node applies an operation on integers whose operands may come in any order.
fn identity(node: &Node) -> Option<Constant> {
    let ty = node.ty.filter(|&ty| matches!(ty, Type::I32 | Type::I64) && node.effects.is_pure())?;
    let bits = match node.intrinsic()?.info().role {
        Role::Add | Role::Or | Role::Xor => 0,
        Role::Multiply => 1,
        Role::And => u64::MAX >> (u64::BITS - u8::BITS * ty.bytes()),
        _ => return None,
    };
    Constant::from_bits(ty, bits.into())
}

/// The function, with its old entry as the header of a loop.
struct Loop<'a> {
    function: &'a mut Function,
    header: BlockId,
    /// How many more calls the stack could hold.
    calls_left: Value,
    accumulator: Option<(Intrinsic, Value)>,
}

impl<'a> Loop<'a> {
    fn new(function: &'a mut Function, operation: Option<Intrinsic>, most_calls: u32) -> Loop<'a> {
        let old = function.blocks[BlockId::ENTRY];
        let header = function.blocks.add(old);
        let mut params = function.values[old.params].to_vec();
        for value in Vec::from_iter(params.iter().copied().chain(function.operations(header))) {
            function.nodes[value].block = header;
        }
        let mut param = |ty, block| function.nodes.add(Node::new(SsaOp::Param, Some(ty), block));
        let calls_left = param(Type::I32, header);
        let start = operation.and_then(|it| identity(&Node::apply(it, Type::Bool, List::default(), header)));
        let accumulator = operation.zip(start.map(|start| param(start.ty, header)));
        let given = Vec::from_iter(
            params
                .iter()
                .map(|&old| function.nodes.add(Node { block: BlockId::ENTRY, ..function.nodes[old] })),
        );

        params.extend([calls_left].into_iter().chain(accumulator.map(|it| it.1)));
        function.blocks[header].params = function.values.add(params);
        let starts =
            [most_calls.cast_signed().into()].into_iter().chain(start).map(|it| function.constant(it));
        let arguments = Vec::from_iter(given.iter().copied().chain(starts));
        function.blocks[BlockId::ENTRY] = Block { params: function.values.add(given), ..Block::default() };
        let mut this = Loop { function, header, calls_left, accumulator };
        this.end(BlockId::ENTRY, SsaOp::Jump, None, &[(header, &arguments)]);
        this
    }

    fn close(mut self, blocks: &[BlockId], sites: &[Site]) {
        let header = self.header;
        let moved = |block| if block == BlockId::ENTRY { header } else { block };
        sites.iter().for_each(|site| self.repeat(moved(site.block), site));
        let Some((operation, accumulator)) = self.accumulator else { return };
        for block in blocks.iter().map(|&block| moved(block)) {
            let terminator = self.function.blocks[block].terminator;
            if self.function.nodes[terminator].op == SsaOp::Return {
                let whole = self.apply(block, operation, &[accumulator, self.function.args(terminator)[0]]);
                self.function.nodes[terminator].args = self.function.values.add([whole]);
            }
        }
    }

    /// Puts a jump in the place of a call.
    fn repeat(&mut self, block: BlockId, &Site { call, place, combined, .. }: &Site) {
        self.function.blocks[block].body.truncate(place);
        let (mut arguments, is_tail_call) =
            (self.function.args(call).to_vec(), self.function.nodes[call].op == SsaOp::TailCall);
        let minus_one = self.function.constant((-1i32).into());
        let left = if is_tail_call {
            self.calls_left
        } else {
            self.apply(block, Intrinsic::I32_ADD, &[self.calls_left, minus_one])
        };
        arguments.push(left);
        if let Some((operation, so_far)) = self.accumulator {
            arguments
                .push(combined.map_or(so_far, |(_, other)| self.apply(block, operation, &[so_far, other])));
        }
        if is_tail_call {
            return self.end(block, SsaOp::Jump, None, &[(self.header, &arguments)]);
        }
        let (is_full, exhausted) =
            (self.apply(block, Intrinsic::I32_EQZ, &[left]), self.function.blocks.add(Block::default()));
        self.end(block, SsaOp::Branch, Some(is_full), &[(exhausted, &[]), (self.header, &arguments)]);
        let trap =
            Node { imm: Imm(TrapKind::StackExhausted as u64), ..Node::new(SsaOp::Trap, None, exhausted) };
        self.function.blocks[exhausted].terminator = self.function.nodes.add(trap);
    }

    fn apply(&mut self, block: BlockId, intrinsic: Intrinsic, operands: &[Value]) -> Value {
        let args = self.function.values.add(operands.iter().copied());
        let value = self.function.nodes.add(Node::apply(intrinsic, Type::Bool, args, block));
        self.function.append(block, [value]);
        value
    }

    fn end(&mut self, block: BlockId, op: SsaOp, operand: Option<Value>, edges: &[(BlockId, &[Value])]) {
        let Function { nodes, values, blocks, edges: all, .. } = self.function;
        let terminator = nodes.add(Node { args: values.add(operand), ..Node::new(op, None, block) });
        let edges =
            edges.iter().map(|&(target, passed)| Edge { target, args: values.add(passed.iter().copied()) });
        (blocks[block].terminator, blocks[block].edges) = (terminator, all.add(edges));
    }
}
