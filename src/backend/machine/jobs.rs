//! Compiling a whole module, one function at a time, so that only one function's IR exists per thread.

use std::cell::Cell;

use super::{Compilation, Stages};
use crate::air::Body;
use crate::base::parallel_map;
use crate::codegen::MachineCode;
use crate::diag::Diagnostic;
use crate::mir::regalloc::Allocation;
use crate::mir::{Function, Symbol, Target};

/// A module of up to this many instructions uses buffers that its thread keeps for the next one.
const SMALL_MODULE: usize = 1000;

thread_local!(static KEPT: Cell<Option<(&'static Target, Box<Stages>)>> = const { Cell::new(None) });

impl Compilation<'_> {
    /// What `keep` makes of the code of each function, and then of each thunk. It also sees the allocated MIR.
    pub fn machine_code<T: Send>(
        &self,
        keep: impl Fn(Symbol, MachineCode, &Function, &Allocation) -> T + Sync,
    ) -> Result<Vec<T>, Diagnostic> {
        let compile = |stages: &mut Stages, unit| {
            self.make_mir(stages, unit)?;
            let code = self.make_code(stages, unit)?;
            Ok(keep(unit, code, &stages.mir, &stages.allocation))
        };
        let units = Vec::from_iter(self.environment.units()).into_iter();
        let size = |body: &Body| body.code.len() + body.locals.len() + 1;
        if self.module.module.bodies.iter().map(size).sum::<usize>() > SMALL_MODULE {
            return parallel_map(self.options.jobs, units, compile).into_iter().collect();
        }
        let mut stages = match KEPT.try_with(Cell::take) {
            Ok(Some((target, stages))) if std::ptr::eq(target, self.target()) => stages,
            _ => Box::default(),
        };
        let generated = units.map(|unit| compile(&mut stages, unit)).collect::<Result<_, _>>()?;
        _ = KEPT.try_with(|kept| kept.set(Some((self.target(), stages))));
        Ok(generated)
    }
}
