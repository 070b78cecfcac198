//! The optimizer over a whole module.

use super::passes::INLINE;
use super::{Env, Facts, Inlinable, Optimizer, PASSES, Pass, Scope};
use crate::air::FunctionId;
use crate::base::{Flow, parallel_map};
use crate::catalog::Capabilities;
use crate::diag::{Code, Diagnostic, Diagnostics, did_you_mean};
use crate::ssa::{Function, Module};

impl Module {
    /// Optimizes as the native backend does, using no intrinsic outside `allowed`. Verifies before and after.
    pub fn optimize(&mut self, allowed: &Capabilities) -> Result<(), Diagnostics> {
        self.verify()?;
        self.optimize_within(&Scope::new(allowed.clone()), 1);
        self.verify()
    }

    /// Requires a verified module.
    pub(crate) fn optimize_within(&mut self, scope: &Scope, jobs: usize) {
        self.improve(&Inlinable::of_ssa(self, scope), scope, jobs, Optimizer::optimize);
    }

    /// As [`Module::optimize`], but runs only the pass called `name`.
    pub fn run_pass(&mut self, name: &str, allowed: &Capabilities) -> Result<(), Diagnostics> {
        let pass = PASSES.iter().find(|pass| pass.name == name).ok_or_else(|| {
            Diagnostic::new(Code::UnknownName, format!("there is no SSA pass called `{name}`"))
                .hint(did_you_mean(name, PASSES.iter().map(|pass| pass.name)))
        })?;
        self.verify()?;
        self.apply(pass, &Scope::new(allowed.clone()), 1);
        self.verify()
    }

    /// Requires a verified module. The scope's passes are for the bodies that get inlined.
    pub(crate) fn apply(&mut self, pass: &Pass, scope: &Scope, jobs: usize) {
        let inlinable =
            if pass.name == INLINE { Inlinable::of_ssa(self, scope) } else { Inlinable::default() };
        self.improve(&inlinable, scope, jobs, |optimizer, function, flow, env| {
            optimizer.step(pass, Facts::NONE, function, flow, env);
        });
    }

    fn improve(
        &mut self,
        inlinable: &Inlinable,
        scope: &Scope,
        jobs: usize,
        work: impl Fn(&mut Optimizer, &mut Function, &mut Flow, &Env) + Sync,
    ) {
        parallel_map(
            jobs,
            (0..self.functions.len() as u32).map(FunctionId).zip(self.functions.iter_mut()),
            |(optimizer, flow): &mut (Optimizer, Flow), (id, function)| {
                if !function.blocks.is_empty() {
                    work(optimizer, function, flow, &Env { scope, inlinable, function: id, machine: None });
                }
            },
        );
    }
}
