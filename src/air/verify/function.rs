//! Checks one function: its frame, its operands, its blocks and then its stack.

use super::declarations::{bad, check_frame};
use super::expand::{expand, is_expansion, name_origin};
use super::operands::{Sizes, check_memory, check_operands, check_va_arg};
use super::stack::{Analysis, ProgramResult};
use super::width;
use crate::Limits;
use crate::air::{Body, Cfg, Declarations, FunctionId, Inst};
use crate::catalog::{Capabilities, Intrinsic, Opcode, OperandKind};
use crate::diag::{Allowance, Code, Diagnostic};

/// What the checks of all functions share.
pub(super) struct Checker<'a> {
    pub decls: &'a Declarations,
    pub limits: Option<&'a Limits>,
    /// What is left of `wide_values`, if there are limits.
    pub wide: Option<Allowance>,
}

/// What is known of a function once it has been checked.
pub(super) struct Outcome {
    /// Empty if there are errors.
    pub cfg: Cfg,
    pub used: Capabilities,
    pub program_result: Option<ProgramResult>,
    pub diagnostics: Vec<Diagnostic>,
}

impl Checker<'_> {
    pub fn check(&self, analysis: &mut Analysis, function: FunctionId, body: &mut Body) -> Outcome {
        let mut used = Capabilities::default();
        let checked = self.steps(analysis, function, body, &mut used);
        let mut diagnostics = std::mem::take(&mut analysis.warnings);
        let cfg = checked.unwrap_or_else(|errors| {
            diagnostics.extend(errors);
            Cfg::default()
        });
        for unplaced in diagnostics.iter_mut().filter(|diagnostic| diagnostic.span.is_none()) {
            unplaced.message = format!("in {}: {}", self.decls.describe(function), unplaced.message);
        }
        Outcome { cfg, used, program_result: analysis.program_result, diagnostics }
    }

    /// Each step relies on those before it, so the first that fails is the last.
    fn steps(
        &self,
        analysis: &mut Analysis,
        function: FunctionId,
        body: &mut Body,
        used: &mut Capabilities,
    ) -> Result<Cfg, Vec<Diagnostic>> {
        let (decls, pos) = (self.decls, self.decls.functions[function].pos);
        if let Some(wide) = &self.wide {
            width::count(decls, function, body, wide).map_err(|error| vec![error])?;
        }
        check_frame(body, self.limits).map_err(|error| vec![error.at(pos)])?;
        if decls.is_import(function) {
            return if body.code.is_empty() {
                Ok(Cfg::default())
            } else {
                Err(vec![bad("an import cannot have code", pos)])
            };
        }
        // Operands are checked before expanding too, so that none can name an expansion's own labels or locals.
        let mut expanded = Vec::new();
        if check_code(decls, body, used)? {
            expanded.extend(body.code.iter().copied().filter(is_expansion));
            expand(body);
            *used = Capabilities::default();
            check_code(decls, body, used)?;
        }
        if [Opcode::Catch, Opcode::VaArg, Opcode::TailCall].iter().any(|&it| used.has_opcode(it))
            || used.has(Intrinsic::VA_START)
        {
            check_placement(decls, function, body).map_err(|error| vec![error])?;
        }
        let mut cfg = Cfg::build(body)?;
        analysis
            .run(decls, function, body, &mut cfg, |_, _| {})
            .map_err(|error| vec![name_origin(error, &expanded)])?;
        Ok(cfg)
    }
}

/// `cause` continues a sentence that starts with the instruction's name.
#[cold]
fn bad_operand(inst: &Inst, cause: &str) -> Diagnostic {
    Diagnostic::new(Code::BadOperand, format!("`{}` {cause}", inst.name())).at(inst.pos)
}

/// Checks the instructions that cannot stand just anywhere.
fn check_placement(decls: &Declarations, function: FunctionId, body: &Body) -> Result<(), Diagnostic> {
    let mut previous = None;
    for inst in &body.code {
        let may_throw = matches!(
            previous.replace(inst.opcode),
            Some(Opcode::Call | Opcode::CallIndirect | Opcode::Rethrow)
        );
        let checked = match inst.opcode {
            Opcode::Catch if !may_throw => {
                Err("must come right after `call`, `call_indirect`, `throw` or `rethrow`")
            }
            Opcode::TailCall
                if !decls.is_import(inst.imm.id()) && decls.signature_of(inst.imm.id()).variadic =>
            {
                Err("cannot go to a variadic function, whose further arguments lie in this frame")
            }
            Opcode::VaArg => check_va_arg(&decls.signatures[inst.imm.id()]),
            _ if inst.intrinsic == Intrinsic::VA_START && !decls.signature_of(function).variadic => {
                Err("needs a function whose parameters end in `...`")
            }
            _ => Ok(()),
        };
        checked.map_err(|cause| bad_operand(inst, cause))?;
    }
    Ok(())
}

/// Checks every operand, notes in `used` what the code holds, and returns whether the code holds an expansion.
fn check_code(decls: &Declarations, body: &Body, used: &mut Capabilities) -> Result<bool, Vec<Diagnostic>> {
    let mut has_expansion = false;
    let sizes =
        Sizes { locals: body.locals.len(), slots: body.slots.len(), labels: body.label_count as usize };
    for &ty in body.locals.iter() {
        used.set_type(ty, true);
    }
    for inst in &body.code {
        let refuse = |cause| vec![bad_operand(inst, cause)];
        if let Some(intrinsic) = inst.intrinsic() {
            if !used.has(intrinsic) {
                used.set_opcode(inst.opcode, true);
                used.set(intrinsic, true);
                check_memory(decls, intrinsic).map_err(refuse)?;
            }
        } else {
            used.set_opcode(inst.opcode, true);
            has_expansion |= is_expansion(inst);
            if inst.ty.is_wide() && inst.operand_kinds() == [OperandKind::Constant] {
                used.set_type(inst.ty, true);
                if body.constants.get(inst.operand(0)).is_none() {
                    return Err(refuse("has a constant of another function"));
                }
            }
        }
        check_operands(decls, &sizes, &body.label_lists, inst.operand_kinds(), inst.imm).map_err(refuse)?;
    }
    Ok(has_expansion)
}
