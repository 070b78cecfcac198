//! Bounds the work that wide signatures cause, which would otherwise grow as their width times their uses.

use crate::Limits;
use crate::air::{Inst, Module, Signature};
use crate::catalog::{Opcode, OperandKind};
use crate::diag::Diagnostic;

/// A signature of up to this many parameters and results costs a bounded amount for each use.
const NARROW: usize = 16;

fn width(signature: &Signature) -> usize {
    Some(signature.params.len() + signature.results.len()).filter(|&width| width > NARROW).unwrap_or(0)
}

/// It runs before operands are checked, so an id may name nothing.
pub(super) fn check(Module { decls, bodies }: &Module, limits: &Limits) -> Result<(), Diagnostic> {
    if decls.signatures.iter().all(|signature| width(signature) == 0) {
        return Ok(());
    }
    let mut total = 0usize;
    for (function, body) in decls.functions.iter().zip(bodies.iter()) {
        let used = |inst: &Inst| match inst.operand_kinds() {
            [OperandKind::Callee] => {
                inst.imm.callee().site.or(Some(decls.functions.get(inst.imm.id())?.signature))
            }
            [OperandKind::Signature] => Some(inst.imm.id()),
            _ => (inst.opcode == Opcode::Ret).then_some(function.signature),
        };
        let uses = body.code.iter().filter_map(|inst| Some((used(inst)?, inst.pos)));
        for (signature, pos) in [(function.signature, function.pos)].into_iter().chain(uses) {
            total = total.saturating_add(decls.signatures.get(signature).map_or(0, width));
            if total > limits.wide_values {
                let what = "the number of values that wide signatures move";
                return Err(Diagnostic::limit(what, total, "wide_values", limits.wide_values).at(pos));
            }
        }
    }
    Ok(())
}
