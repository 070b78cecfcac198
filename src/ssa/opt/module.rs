//! The optimizer over a whole module.

use super::{Env, INLINE, Inlinable, Optimizer, PASSES, Pass};
use crate::base::{Flow, parallel_map};
use crate::catalog::Capabilities;
use crate::diag::{Code, Diagnostic, Diagnostics, did_you_mean};
use crate::ssa::{Function, Module};

impl Module {
    /// Optimizes as the native backend does, using no intrinsic outside `allowed`. Verifies before and after.
    pub fn optimize(&mut self, allowed: &Capabilities) -> Result<(), Diagnostics> {
        self.verify()?;
        self.improve(&Inlinable::of_ssa(self, allowed), allowed, 1, Optimizer::optimize);
        self.verify()
    }

    /// As [`Module::optimize`], but runs only the pass called `name`.
    pub fn run_pass(&mut self, name: &str, allowed: &Capabilities) -> Result<(), Diagnostics> {
        let pass = PASSES.iter().find(|pass| pass.name == name).ok_or_else(|| {
            Diagnostic::new(Code::UnknownName, format!("there is no SSA pass called `{name}`"))
                .hint(did_you_mean(name, PASSES.iter().map(|pass| pass.name)))
        })?;
        self.verify()?;
        self.apply(pass, allowed, 1);
        self.verify()
    }

    /// Requires a verified module.
    pub(crate) fn apply(&mut self, pass: &Pass, allowed: &Capabilities, jobs: usize) {
        let inlinable =
            if pass.name == INLINE { Inlinable::of_ssa(self, allowed) } else { Inlinable::default() };
        self.improve(&inlinable, allowed, jobs, |optimizer, function, flow, env| {
            optimizer.run(pass, function, flow, env)
        });
    }

    fn improve(
        &mut self,
        inlinable: &Inlinable,
        allowed: &Capabilities,
        jobs: usize,
        work: impl Fn(&mut Optimizer, &mut Function, &mut Flow, &Env) + Sync,
    ) {
        let env = Env { allowed, inlinable };
        parallel_map(
            jobs,
            self.functions.iter_mut(),
            |(optimizer, flow): &mut (Optimizer, Flow), function| {
                if !function.blocks.is_empty() {
                    work(optimizer, function, flow, &env);
                }
            },
        );
    }
}
