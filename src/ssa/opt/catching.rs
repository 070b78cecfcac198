//! Has a function deal with what it would have thrown. That is the form in which it is inlined at a `try_call`.

use crate::air::BlockId;
use crate::catalog::{Constant, Effects, Intrinsic, Regions, SsaOp, Type};
use crate::diag::Pos;
use crate::ssa::{Block, Function, Value};

/// Makes the exception, or null, one more result. `blocks` are those that can be reached, and `results` the types that the
/// function gives so far.
pub(super) fn give_exceptions(function: &mut Function, blocks: &[BlockId], results: &[Type]) {
    let unused = Vec::from_iter(results.iter().map(|&ty| function.constant(Constant::zero(ty))));
    let null = function.constant(Constant::zero(Type::Exn));
    for &block in blocks {
        let terminator = function.blocks[block].terminator;
        if function.nodes[terminator].op == SsaOp::Return {
            function.end(block, SsaOp::Return, &[function.args(terminator), &[null]].concat(), &[]);
        }
    }
    divert_throws(function, blocks, |function, block, exception, _| {
        function.end(block, SsaOp::Return, &[&unused[..], &[exception]].concat(), &[]);
    });
}

/// Wherever one of `blocks` would throw, has `end` give a block its terminator. It gets the exception, which is not null,
/// and the position of the call or throw.
pub(super) fn divert_throws(
    function: &mut Function,
    blocks: &[BlockId],
    end: impl Fn(&mut Function, BlockId, Value, Pos),
) {
    for &original in blocks {
        let (whole, mut block) = (function.blocks[original], original);
        let operations = function.code[whole.body].to_vec();
        let results =
            Vec::from_iter(operations.chunk_by(|_, &next| function.nodes[next].op == SsaOp::Result));
        function.set_body(block, &[]);
        for results in results {
            function.append(block, results.iter().copied());
            if let Some(exception) = catch(function, results) {
                let [rest, thrown] = [(); 2].map(|()| function.add_block());
                end(function, thrown, exception, function.nodes[results[0]].pos);
                let has_returned = function.apply(block, Intrinsic::EXN_IS_NULL, &[exception]);
                function.end(block, SsaOp::Branch, &[has_returned], &[(rest, &[]), (thrown, &[])]);
                block = rest;
            }
        }
        function.nodes[whole.terminator].block = block;
        function.blocks[block] =
            Block { terminator: whole.terminator, edges: whole.edges, ..function.blocks[block] };
        if function.nodes[whole.terminator].op == SsaOp::Rethrow {
            let [exception] = function.operands(whole.terminator);
            let check = function.apply(block, Intrinsic::EXN_NOT_NULL, &[exception]);
            let pos = function.nodes[whole.terminator].pos;
            function.nodes[check].pos = pos;
            end(function, block, exception, pos);
        }
    }
}

/// Has an operation catch, if it may throw and does not yet. It and its `results` end their block. Gives the exception.
fn catch(function: &mut Function, results: &[Value]) -> Option<Value> {
    let (call, node) = (results[0], &mut function.nodes[results[0]]);
    node.op = match node.op {
        SsaOp::Call => SsaOp::TryCall,
        SsaOp::CallIndirect => SsaOp::TryCallIndirect,
        _ => return None,
    };
    node.effects = Effects { reads: Regions::ALL, writes: Regions::ALL, traps: true };
    if node.ty.is_none() {
        node.ty = Some(Type::Exn);
        return Some(call);
    }
    let result = function.result(call, results.len(), Type::Exn);
    Some(function.push(result.block, result))
}
