//! Replaces the opcodes that the table defines by expansion. Nothing after the verifier meets one.

use smallvec::SmallVec;

use crate::air::{Body, Inst, Operand};
use crate::catalog::{Constant, Definition, StepOperand};
use crate::diag::Diagnostic;

pub(super) fn is_expansion(inst: &Inst) -> bool {
    matches!(inst.opcode.info().definition, Definition::Expansion { .. })
}

pub(super) fn expand(body: &mut Body) {
    for inst in std::mem::take(&mut body.code) {
        append(body, inst);
    }
}

/// Says which of the `expanded` instructions an error lies in, since its message names a step that the user did not write.
pub(super) fn name_origin(mut error: Diagnostic, expanded: &[Inst]) -> Diagnostic {
    if let Some(inst) = expanded.iter().find(|inst| error.span.is_some() && error.span == inst.pos.into()) {
        error.message += &format!(", in the expansion of `{}`", inst.name());
    }
    error
}

/// Recurses no deeper than the table is long, since an expansion names only the opcodes above it.
fn append(body: &mut Body, inst: Inst) {
    let Definition::Expansion { locals, labels, steps } = inst.opcode.info().definition else {
        return body.code.push(inst);
    };
    let (first_local, first_label) = (body.locals.len(), body.label_count);
    body.locals.extend(locals);
    body.label_count += labels as u32;
    for step in steps {
        let operands = step.operands.iter().map(|operand| match *operand {
            StepOperand::Operand(index) => inst.operand(index),
            StepOperand::Label(index) => (first_label + index as u32).into(),
            StepOperand::Local(index) => ((first_local + index) as u32).into(),
            StepOperand::Number(number) => number.into(),
            StepOperand::Constant(ty, bits) => body.constants.operand(Constant::new(ty, bits)),
        });
        let operands: SmallVec<[Operand; 2]> = operands.collect();
        append(body, Inst { intrinsic: step.intrinsic, pos: inst.pos, ..Inst::new(step.opcode, &operands) });
    }
}
