//! Has a function deal with what it would have thrown. That is the form in which it is inlined at a `try_call`.

use crate::air::BlockId;
use crate::catalog::{Constant, Intrinsic, SsaOp, Type};
use crate::diag::Pos;
use crate::ssa::function::ANY_EFFECTS;
use crate::ssa::{Function, Value};

/// Makes the exception, or null, one more result. `blocks` are those that can be reached, and `results` the types that the
/// function gives so far.
pub(super) fn give_exceptions(function: &mut Function, blocks: &[BlockId], results: &[Type]) {
    let unused = Vec::from_iter(results.iter().map(|&ty| function.constant(Constant::zero(ty))));
    let null = function.constant(Constant::zero(Type::Exn));
    for &block in blocks {
        if function.ends_in(block, SsaOp::Return) {
            let terminator = function.blocks[block].terminator;
            function.end(block, SsaOp::Return, &[function.args(terminator), &[null]].concat(), &[]);
        }
    }
    divert_throws(function, blocks, |function, block, exception, _| {
        function.end(block, SsaOp::Return, &[&unused[..], &[exception]].concat(), &[]);
    });
}

/// Has each call and `rethrow` in `blocks` go on in a block of the function instead of throwing. `end` writes that
/// block's terminator, given the exception, which is not null, and the position of the call or throw.
pub(super) fn divert_throws(
    function: &mut Function,
    blocks: &[BlockId],
    end: impl Fn(&mut Function, BlockId, Value, Pos),
) {
    for &original in blocks {
        let (whole, mut block) = (function.blocks[original], original);
        let operations = Vec::from_iter(function.body_with_results(block).map(<[Value]>::to_vec));
        function.set_body(block, &[]);
        for results in &operations {
            function.append(block, results.iter().copied());
            if let Some(exception) = catch(function, results) {
                let [rest, thrown] = [(); 2].map(|()| function.add_block());
                end(function, thrown, exception, function.nodes[results[0]].pos);
                let has_returned = function.apply(block, Intrinsic::EXN_IS_NULL, &[exception]);
                function.end(block, SsaOp::Branch, &[has_returned], &[(rest, &[]), (thrown, &[])]);
                block = rest;
            }
        }
        function.adopt_end(block, whole.terminator, whole.edges);
        if function.ends_in(block, SsaOp::Rethrow) {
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
    node.effects = ANY_EFFECTS;
    if node.ty.is_none() {
        node.ty = Some(Type::Exn);
        return Some(call);
    }
    Some(function.push_result(call, results.len(), Type::Exn))
}
