//! Counts the values that wide instructions move, since their cost grows as their width times their number.
//!
//! Jumps need no count, however deep the stack is: this verifier, the interpreter and the conversion to SSA all leave
//! alone the values that a block does not touch.

use crate::Limits;
use crate::air::{Body, Declarations, FunctionId, Module, Signature, SignatureId};
use crate::catalog::Opcode;
use crate::diag::{Allowance, Diagnostic, carrying};

/// It runs before operands are checked, so an id may name nothing.
pub(super) fn count(
    decls: &Declarations,
    function: FunctionId,
    body: &Body,
    wide: &Allowance,
) -> Result<(), Diagnostic> {
    let own = decls.signature_of(function);
    wide.spend_if_wide(own.width()).map_err(|error| error.at(decls.functions[function].pos))?;
    let width_of = |signature: SignatureId| decls.signatures.get(signature).map_or(0, Signature::width);
    for inst in &body.code {
        let width = match inst.opcode {
            Opcode::Call | Opcode::TailCall => {
                let declared = || Some(decls.functions.get(inst.imm.id())?.signature);
                inst.imm.callee().site.or_else(declared).map_or(0, width_of)
            }
            Opcode::CallIndirect | Opcode::TailCallIndirect | Opcode::CallPtr | Opcode::VaArg => {
                width_of(inst.imm.id())
            }
            Opcode::Throw | Opcode::ExnNew | Opcode::ExnValues => {
                decls.tags.get(inst.imm.id()).map_or(0, |tag| tag.types.len())
            }
            Opcode::Ret => own.results.len(),
            Opcode::Slide => carrying(inst.imm.part(0)),
            _ => continue,
        };
        wide.spend_if_wide(width).map_err(|error| error.at(inst.pos))?;
    }
    Ok(())
}

/// Counts the functions in order, so that the error is at the same place whichever thread passed the limit.
pub(super) fn count_in_order(Module { decls, bodies }: &Module, limits: &Limits) -> Result<(), Diagnostic> {
    let wide = Allowance::wide_values(limits);
    bodies.entries().try_for_each(|(function, body)| count(decls, function, body, &wide))
}
