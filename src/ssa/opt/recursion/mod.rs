//! Turns a function's calls of itself into jumps, where it then only returns the results, or combines the one result with a
//! value by an associative operation. That value goes into an accumulator, which each return applies.
//!
//! Requires no analysis, but finds more once `dead` and `merge` have run. Leaves the old entry block as the header of a
//! loop. Endless recursion must still exhaust the stack, so that loop counts the calls that were no tail calls.

mod handler;
mod sites;

use super::catching::divert_throws;
use super::{Env, Scope};
use crate::air::{BlockId, Imm, Symbol};
use crate::base::List;
use crate::catalog::{Intrinsic, Opcode, SsaOp, TrapKind, Type};
use crate::ssa::{Block, Function, Node, Value};
use handler::Handler;
use sites::{Site, reachable};

fn calls_itself(node: &Node, env: &Env) -> bool {
    matches!(node.op, SsaOp::Call | SsaOp::TryCall | SsaOp::TailCall)
        && node.imm.callee().function == env.function
}

pub(super) fn is_recursive(function: &Function, env: &Env) -> bool {
    function.nodes.iter().any(|node| calls_itself(node, env))
}

/// Whether each call has memory of its own, which the rounds of a loop would share.
fn has_frame(function: &Function) -> bool {
    let is_in_frame = |node: &Node| {
        node.intrinsic == Intrinsic::STACK_ALLOC
            || node.intrinsic == Intrinsic::VA_START
            || node.op == SsaOp::Addr && matches!(node.imm.symbol(), Symbol::Slot(_))
    };
    !function.locals.is_empty() || function.nodes.iter().any(is_in_frame)
}

pub(super) fn run(function: &mut Function, env: &Env) {
    let Scope { allowed, most_calls, .. } = env.scope;
    let allows = |intrinsics: &[Intrinsic]| intrinsics.iter().all(|&intrinsic| allowed.has(intrinsic));
    let can_count = allows(&[Intrinsic::I32_ADD, Intrinsic::I32_EQZ]) && allowed.has_opcode(Opcode::Trap);
    if has_frame(function) || !can_count {
        return;
    }
    // A variadic call has more arguments.
    let params = function.params(BlockId::ENTRY).len();
    let is_own = |node: &Node| calls_itself(node, env) && node.args.len() == params;
    let blocks = reachable(function, BlockId::ENTRY, |_| true);
    let mut sites = Vec::from_iter(blocks.iter().filter_map(|&block| Site::plain(function, block, is_own)));
    // Nothing could apply the accumulator after a tail call of another function.
    let leaves = |&block: &BlockId| {
        let last = &function.nodes[function.blocks[block].terminator];
        matches!(last.op, SsaOp::TailCall | SsaOp::TailCallIndirect) && !is_own(last)
    };
    let first_operation = sites.iter().find_map(|site| Some(site.combined?.operation));
    let operation = first_operation.filter(|_| !blocks.iter().any(leaves));
    sites.retain(|site| site.combined.is_none_or(|it| Some(it.operation) == operation));
    if !sites.is_empty() {
        return Loop::new(function, operation, *most_calls).close(&blocks, &sites);
    }
    if allows(&[Intrinsic::EXN_IS_NULL, Intrinsic::EXN_NOT_NULL, Intrinsic::I32_EQ])
        && let Some(site) = blocks.iter().find_map(|&block| Site::caught(function, block, is_own))
        && let Some(handler) = Handler::of(function, &site)
    {
        let mut repeated = Loop::new(function, site.combined.map(|it| it.operation), *most_calls);
        let entrance = handler.detach(repeated.function, &site);
        repeated.close(&blocks, &[site]);
        repeated.catch_in(&handler.protected, entrance);
    }
}

/// The function, with its old entry as the header of a loop.
struct Loop<'a> {
    function: &'a mut Function,
    header: BlockId,
    /// How many more calls the stack could hold.
    calls_left: Value,
    most_calls: u32,
    /// The operation, and what it has gathered so far.
    accumulator: Option<(Intrinsic, Value)>,
}

impl<'a> Loop<'a> {
    fn new(function: &'a mut Function, operation: Option<Intrinsic>, most_calls: u32) -> Loop<'a> {
        let header = function.blocks.add(function.blocks[BlockId::ENTRY]);
        let params = function.params(header).to_vec();
        for value in Vec::from_iter(params.iter().copied().chain(function.operations(header))) {
            function.nodes[value].block = header;
        }
        let calls_left = function.add_param(header, Type::I32);
        let start = operation.and_then(|it| Node::apply(it, Type::Bool, List::default(), header).identity());
        let accumulator = operation.zip(start.map(|start| function.add_param(header, start.ty)));

        function.blocks[BlockId::ENTRY] = Block::default();
        let types = Vec::from_iter(params.iter().map(|&param| function.ty(param)));
        let mut arguments = function.add_params(BlockId::ENTRY, &types);
        arguments.push(function.integer(Type::I32, most_calls.into()));
        arguments.extend(start.map(|start| function.constant(start)));
        function.end(BlockId::ENTRY, SsaOp::Jump, &[], &[(header, &arguments)]);
        Loop { function, header, calls_left, most_calls, accumulator }
    }

    /// Where one of the function's old blocks now is.
    fn moved(&self, block: BlockId) -> BlockId {
        if block == BlockId::ENTRY { self.header } else { block }
    }

    /// After the first round, a frame would have been waiting with the handler. So what the blocks throw then goes to that.
    fn catch_in(&mut self, blocks: &[BlockId], handler: BlockId) {
        let blocks = Vec::from_iter(blocks.iter().map(|&block| self.moved(block)));
        let counts = [self.calls_left, self.function.integer(Type::I32, self.most_calls.into())];
        divert_throws(self.function, &blocks, |function, block, exception, pos| {
            let is_first = function.apply(block, Intrinsic::I32_EQ, &counts);
            let uncaught = function.add_block();
            function.end(block, SsaOp::Branch, &[is_first], &[(uncaught, &[]), (handler, &[exception])]);
            let rethrow = function.end(uncaught, SsaOp::Rethrow, &[exception], &[]);
            function.nodes[rethrow].pos = pos;
        });
    }

    /// Has each site go round the loop, and each return among `blocks` apply the accumulator.
    fn close(&mut self, blocks: &[BlockId], sites: &[Site]) {
        sites.iter().for_each(|site| self.repeat(self.moved(site.block), site));
        let Some((operation, accumulator)) = self.accumulator else { return };
        for &block in blocks {
            let block = self.moved(block);
            if self.function.ends_in(block, SsaOp::Return) {
                let terminator = self.function.blocks[block].terminator;
                let whole =
                    self.function.apply(block, operation, &[accumulator, self.function.args(terminator)[0]]);
                self.function.nodes[terminator].args = self.function.values.add([whole]);
            }
        }
    }

    /// Puts a jump in the place of a call.
    fn repeat(&mut self, block: BlockId, &Site { call, place, combined, .. }: &Site) {
        self.function.blocks[block].body.truncate(place);
        let mut arguments = self.function.args(call).to_vec();
        let is_tail_call = self.function.nodes[call].op == SsaOp::TailCall;
        let minus_one = self.function.constant((-1i32).into());
        let left = if is_tail_call {
            self.calls_left
        } else {
            self.function.apply(block, Intrinsic::I32_ADD, &[self.calls_left, minus_one])
        };
        arguments.push(left);
        if let Some((operation, so_far)) = self.accumulator {
            arguments.push(
                combined.map_or(so_far, |it| self.function.apply(block, operation, &[so_far, it.other])),
            );
        }
        if is_tail_call {
            self.function.end(block, SsaOp::Jump, &[], &[(self.header, &arguments)]);
            return;
        }
        let is_full = self.function.apply(block, Intrinsic::I32_EQZ, &[left]);
        let exhausted = self.function.add_block();
        self.function.end(block, SsaOp::Branch, &[is_full], &[(exhausted, &[]), (self.header, &arguments)]);
        let trap = self.function.end(exhausted, SsaOp::Trap, &[], &[]);
        self.function.nodes[trap].imm = Imm(TrapKind::StackExhausted as u64);
    }
}
