//! The verifier: the only way to a [`Verified`] module, which is all that backends accept.

mod declarations;
mod expand;
mod function;
mod operands;
mod stack;
mod stack_types;
mod trie;
mod types;
mod width;

pub(crate) use declarations::{check_declarations, check_slots};
use function::Checker;
pub(crate) use operands::{Sizes, check_memory, check_operands, check_va_arg};
pub use stack_types::StackTypes;
pub(crate) use types::note_declared_types;

use super::{Cfg, FunctionId, Inst, Module, Signature};
use crate::Limits;
use crate::base::{Id, IdVec, parallel_map};
use crate::catalog::{Capabilities, Type};
use crate::diag::{Allowance, Diagnostics, Pos};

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
        if allowed.covers(&self.used) {
            return None;
        }
        self.module.bodies.iter().flat_map(|body| &body.code).find(lacks)
    }
}

/// Checks a module under the default [`Limits`].
pub fn verify(module: Module) -> Result<Verified, Diagnostics> {
    module.verify_with(Some(&Limits::default()), 1)
}

impl Module {
    /// Checks the module on `jobs` threads. Limits are for users' input; what a pass produced is checked without.
    pub fn verify_with(mut self, limits: Option<&Limits>, jobs: usize) -> Result<Verified, Diagnostics> {
        check_declarations(&self.decls, limits)?;
        let checker = Checker { decls: &self.decls, limits, wide: limits.map(Allowance::wide_values) };
        let outcomes = parallel_map(jobs, self.bodies.iter_mut().enumerate(), |analysis, (index, body)| {
            checker.check(analysis, FunctionId::new(index), body)
        });
        if let Some(limits) = limits
            && checker.wide.is_some_and(|wide| wide.is_exceeded())
        {
            width::count_in_order(&self, limits)?;
        }
        // A program that a pass has shown never to end keeps the result type that it had.
        if let Some(main) = self.decls.main
            && let Some(result) = outcomes[main.index()].program_result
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
        let diagnostics = Diagnostics::from(diagnostics);
        if diagnostics.has_errors() {
            return Err(diagnostics);
        }
        self.note_use_of_main();
        Ok(Verified { module: self, cfgs, used, warnings: diagnostics })
    }
}
