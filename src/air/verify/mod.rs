//! The verifier: the only way to a [`Verified`] module, which is all that backends accept.

mod declarations;
mod expand;
mod operands;
mod stack;
mod stack_types;
mod types;
mod width;

use declarations::{bad, check_frame};
pub(crate) use declarations::{check_declarations, check_slots};
use expand::{expand, is_expansion, name_origin};
pub(crate) use operands::{Sizes, check_memory, check_operands, check_va_arg};
use stack::Analysis;
pub use stack_types::StackTypes;
pub(crate) use types::note_declared_types;

use super::{Body, Cfg, Declarations, FunctionId, Inst, Module, Signature};
use crate::Limits;
use crate::base::{Id, IdVec, parallel_map};
use crate::catalog::{Capabilities, Intrinsic, Opcode, OperandKind, Type};
use crate::diag::{Allowance, Code, Diagnostic, Diagnostics, Pos};

/// A module that passed the verifier. It holds no opcode that is defined by expansion.
#[derive(Clone, Debug)]
pub struct Verified {
    pub(crate) module: Module,
    pub(crate) cfgs: IdVec<FunctionId, Cfg>,
    used: Capabilities,
    warnings: Diagnostics,
}

impl Verified {
    /// The module.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// The module, to change and verify again.
    pub fn into_module(self) -> Module {
        self.module
    }

    /// The blocks of one of the module's functions.
    pub fn cfg(&self, function: FunctionId) -> &Cfg {
        &self.cfgs[function]
    }

    /// The operations and types that it holds, reachable or not.
    pub fn used(&self) -> &Capabilities {
        &self.used
    }

    /// What is odd about it, though not wrong.
    pub fn warnings(&self) -> &Diagnostics {
        &self.warnings
    }

    /// Whether any of its values takes more than one slot.
    #[inline]
    pub(crate) fn has_wide_values(&self) -> bool {
        self.used.wide_types().next().is_some()
    }

    /// A type of its values that `allowed` lacks, and where it stands.
    pub(crate) fn type_outside(&self, allowed: &Capabilities) -> Option<(Type, Pos)> {
        let ty = self.used.wide_types().find(|&ty| !allowed.has_type(ty))?;
        Some((ty, types::find_type(&self.module, ty)))
    }

    /// The first instruction that `allowed` lacks.
    pub(crate) fn first_outside(&self, allowed: &Capabilities) -> Option<&Inst> {
        let lacks = |inst: &&Inst| {
            !allowed.has_opcode(inst.opcode) || inst.intrinsic().is_some_and(|it| !allowed.has(it))
        };
        let bodies = if allowed.covers(&self.used) { &[] } else { self.module.bodies.as_slice() };
        bodies.iter().flat_map(|body| &body.code).find(lacks)
    }
}

/// Checks a module under the default [`Limits`].
pub fn verify(module: Module) -> Result<Verified, Diagnostics> {
    module.verify_with(Some(&Limits::default()), 1)
}

struct Outcome {
    cfg: Cfg,
    used: Capabilities,
    program_result: Option<Option<Type>>,
    diagnostics: Vec<Diagnostic>,
}

impl Module {
    /// Checks the module on `jobs` threads. Limits are for users' input; what a pass produced is checked without.
    pub fn verify_with(mut self, limits: Option<&Limits>, jobs: usize) -> Result<Verified, Diagnostics> {
        let decls = &*self.decls;
        check_declarations(decls, limits)?;
        let wide = limits.map(Allowance::wide_values);
        let outcomes = parallel_map(
            jobs,
            self.bodies.iter_mut().enumerate(),
            |analysis: &mut Analysis, (index, body)| {
                let (function, mut used) = (FunctionId::new(index), Capabilities::default());
                let checked = (wide.iter().try_for_each(|wide| width::count(decls, function, body, wide)))
                    .map_err(|error| vec![error])
                    .and_then(|()| check_function(analysis, decls, limits, function, body, &mut used));
                let mut diagnostics = std::mem::take(&mut analysis.warnings);
                let cfg = checked.map_err(|errors| diagnostics.extend(errors)).unwrap_or_default();
                for unplaced in diagnostics.iter_mut().filter(|diagnostic| diagnostic.span.is_none()) {
                    unplaced.message = format!("in {}: {}", decls.describe(function), unplaced.message);
                }
                Outcome { cfg, used, program_result: analysis.program_result, diagnostics }
            },
        );
        if let Some(limits) = limits
            && wide.is_some_and(|wide| wide.is_exceeded())
        {
            width::count_in_order(&self, limits)?;
        }
        // A program that a pass has shown never to end keeps the result type that it had.
        if let Some((main, result)) =
            self.decls.main.and_then(|main| Some((main, outcomes[main.index()].program_result?)))
        {
            let results = Vec::from_iter(result);
            if self.decls.signature_of(main).results != results {
                self.decls_mut().functions[main].signature = self.signature(Signature::new([], results));
            }
        }
        let (mut cfgs, mut used, mut diagnostics) = (IdVec::default(), Capabilities::default(), Vec::new());
        for outcome in outcomes {
            cfgs.push(outcome.cfg);
            used.extend(&outcome.used);
            diagnostics.extend(outcome.diagnostics);
        }
        note_declared_types(&self.decls, &mut used);
        match Diagnostics::from(diagnostics) {
            errors if errors.has_errors() => Err(errors),
            warnings => {
                self.note_use_of_main();
                Ok(Verified { module: self, cfgs, used, warnings })
            }
        }
    }
}

fn check_function(
    analysis: &mut Analysis,
    decls: &Declarations,
    limits: Option<&Limits>,
    function: FunctionId,
    body: &mut Body,
    used: &mut Capabilities,
) -> Result<Cfg, Vec<Diagnostic>> {
    let pos = decls.functions[function].pos;
    check_frame(body, limits).map_err(|error| vec![error.at(pos)])?;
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
        checked.map_err(|cause| {
            Diagnostic::new(Code::BadOperand, format!("`{}` {cause}", inst.name())).at(inst.pos)
        })?;
    }
    Ok(())
}

/// Checks every operand, and returns whether the code holds an expansion.
fn check_code(decls: &Declarations, body: &Body, used: &mut Capabilities) -> Result<bool, Vec<Diagnostic>> {
    let mut has_expansion = false;
    body.locals.iter().for_each(|&ty| used.set_type(ty, true));
    for inst in &body.code {
        let refuse = |cause| {
            vec![Diagnostic::new(Code::BadOperand, format!("`{}` {cause}", inst.name())).at(inst.pos)]
        };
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
                body.constants
                    .get(inst.operand(0))
                    .ok_or("has a constant of another function")
                    .map_err(refuse)?;
            }
        }
        let sizes =
            Sizes { locals: body.locals.len(), slots: body.slots.len(), labels: body.label_count as usize };
        check_operands(decls, &sizes, &body.label_lists, inst.operand_kinds(), inst.imm).map_err(refuse)?;
    }
    Ok(has_expansion)
}
