//! The form in which a function is inlined at a `try_call`: it gives what it would have thrown as one more result.

use crate::air::{BlockId, Declarations};
use crate::catalog::{Constant, Intrinsic, SsaOp, Type};
use crate::ssa::{Block, Edge, Function, Node, Value};

/// `blocks` are those that can be reached, and `results` the types that the function gives so far.
pub(super) fn give_exceptions(
    function: &mut Function,
    blocks: &[BlockId],
    results: &[Type],
    decls: &Declarations,
) {
    let unused = Vec::from_iter(results.iter().map(|&ty| function.constant(Constant::zero(ty))));
    let null = function.constant(Constant::zero(Type::Exn));
    for &original in blocks {
        let (whole, mut block, mut body) = (function.blocks[original], original, Vec::new());
        let operations = function.code[whole.body].to_vec();
        for (place, &value) in operations.iter().enumerate() {
            function.nodes[value].block = block;
            body.push(value);
            let is_last_result =
                operations.get(place + 1).is_none_or(|&next| function.nodes[next].op != SsaOp::Result);
            let call =
                if function.nodes[value].op == SsaOp::Result { function.args(value)[0] } else { value };
            if is_last_result && let Some(exception) = catch(function, call, &mut body, decls) {
                let [rest, thrown] = [(); 2].map(|()| function.blocks.add(Block::default()));
                end(function, thrown, SsaOp::Return, &[&unused[..], &[exception]].concat(), &[]);
                let has_returned = apply(function, block, Intrinsic::EXN_IS_NULL, exception);
                body.push(has_returned);
                function.set_body(block, &std::mem::take(&mut body));
                end(function, block, SsaOp::Branch, &[has_returned], &[rest, thrown]);
                block = rest;
            }
        }
        let (last, operands) = (function.nodes[whole.terminator], function.args(whole.terminator).to_vec());
        function.nodes[whole.terminator].block = block;
        (function.blocks[block].terminator, function.blocks[block].edges) = (whole.terminator, whole.edges);
        if last.op == SsaOp::Return {
            end(function, block, SsaOp::Return, &[&operands[..], &[null]].concat(), &[]);
        } else if last.op == SsaOp::Rethrow {
            let check = apply(function, block, Intrinsic::EXN_NOT_NULL, operands[0]);
            function.nodes[check].pos = last.pos;
            body.push(check);
            end(function, block, SsaOp::Return, &[&unused[..], &operands].concat(), &[]);
        }
        function.set_body(block, &body);
    }
}

/// Has a call catch, if it may throw and does not yet. Gives the exception, which it lists in `body`.
fn catch(function: &mut Function, call: Value, body: &mut Vec<Value>, decls: &Declarations) -> Option<Value> {
    let node = &mut function.nodes[call];
    let index = node.result_count(decls);
    node.op = match node.op {
        SsaOp::Call => SsaOp::TryCall,
        SsaOp::CallIndirect => SsaOp::TryCallIndirect,
        _ => return None,
    };
    node.effects = node.call_effects(decls);
    if index == 0 {
        node.ty = Some(Type::Exn);
        return Some(call);
    }
    let result = function.result(call, index, Type::Exn);
    body.push(function.nodes.add(result));
    body.last().copied()
}

fn apply(function: &mut Function, block: BlockId, intrinsic: Intrinsic, operand: Value) -> Value {
    let args = function.values.add([operand]);
    function.nodes.add(Node::apply(intrinsic, Type::Bool, args, block))
}

fn end(function: &mut Function, block: BlockId, op: SsaOp, operands: &[Value], targets: &[BlockId]) {
    let edges = Vec::from_iter(targets.iter().map(|&target| Edge { target, args: Default::default() }));
    let args = function.values.add(operands.iter().copied());
    function.blocks[block].terminator = function.nodes.add(Node { args, ..Node::new(op, None, block) });
    function.blocks[block].edges = function.edges.add(edges);
}
