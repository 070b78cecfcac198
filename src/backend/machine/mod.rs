//! From verified AIR to machine code: the stages that each function goes through, in order.

#[cfg(any(jit_host, feature = "object"))]
mod jobs;
pub(super) mod listing;

use super::Options;
use crate::air::{FunctionId, Verified};
use crate::base::Flow;
use crate::catalog::{Capabilities, Intrinsic, Opcode};
use crate::codegen::emit::Emit;
use crate::codegen::{Environment, MachineCode, Selection};
use crate::diag::{Allowance, Code, Diagnostic};
use crate::mir::regalloc::{self, Allocation, Allocator};
use crate::mir::{self, Symbol};
use crate::ssa::opt::{Env, Inlinable, Machine, Optimizer, Scope};
use crate::ssa::{self, FromAir};

/// A module on its way to machine code.
pub(super) struct Compilation<'a> {
    module: &'a Verified,
    options: &'a Options,
    scope: Scope,
    inlinable: Inlinable,
    /// Whether the module uses an intrinsic that the optimizer can give a fast path.
    has_fast_paths: bool,
    /// Bounds the work of keeping `ref` values in frames, over all functions.
    references: Allowance,
    pub environment: Environment<'a>,
}

/// Every stage, with its buffers.
#[derive(Default)]
struct Stages {
    from_air: FromAir,
    optimizer: Optimizer,
    selection: Selection,
    allocator: Allocator,
    /// Made for the first function's target.
    emitter: Option<Box<dyn Emit>>,
    ssa: ssa::Function,
    flow: Flow,
    mir: mir::Function,
    allocation: Allocation,
}

impl<'a> Compilation<'a> {
    /// `environment` says where the code will run. The optimizer introduces no intrinsic outside `allowed`.
    pub fn new(
        module: &'a Verified,
        options: &'a Options,
        allowed: &Capabilities,
        mut environment: Environment<'a>,
    ) -> Self {
        let scope = options.scope_within(allowed);
        let inlinable = if options.optimize && module.used().has_opcode(Opcode::Call) {
            Inlinable::of_air(module, &scope)
        } else {
            Inlinable::default()
        };
        environment.features = options.features(environment.isa);
        environment.logs_rules = options.verify_each;
        environment.has_stack_maps = options.stack_maps;
        let references = Allowance::live_references(&options.limits);
        let has_fast_paths = module
            .used()
            .intrinsics()
            .any(|it| !it.info().fast_paths.is_empty() || it == Intrinsic::STR_FROM_PTR);
        Compilation { module, options, scope, inlinable, has_fast_paths, references, environment }
    }

    fn target(&self) -> &'static mir::Target {
        self.environment.target()
    }

    /// Takes a function or a thunk through SSA and selection, and leaves it in `stages.mir`.
    fn make_mir(&self, stages: &mut Stages, unit: Symbol) -> Result<(), Diagnostic> {
        let Stages { from_air, optimizer, selection, ssa, flow, mir, .. } = stages;
        let (decls, function) = (self.environment.decls, unit.function());
        let verify = |ssa: &ssa::Function| {
            ssa::Verifier::default().check(ssa, decls, function).map_err(|error| error.message)
        };
        let is_thunk = unit != Symbol::Function(function) || decls.is_import(function);

        if is_thunk {
            *ssa = ssa::Function::forwarding(decls, decls.functions[function].with_list.unwrap_or(function));
        } else {
            from_air.convert(self.module, function, ssa);
            self.check(function, "the conversion to SSA", || verify(ssa))?;
        }

        if self.options.optimize && !is_thunk {
            let Environment { isa, features, ref placement, .. } = self.environment;
            let has_rule = |intrinsic| isa.rules.with(features).any(|it| it == intrinsic);
            let machine = Machine { has_rule: &has_rule, checks_bounds: !placement.has_guard_pages };
            // A doubled vector has other lanes than the optimizer counts on.
            let machine = (!self.options.doubles_vectors()).then_some(machine);
            let env = Env { scope: &self.scope, inlinable: &self.inlinable, function, machine };
            optimizer.optimize(ssa, flow, &env);
            if self.has_fast_paths {
                optimizer.add_fast_paths(ssa, flow, &env, decls);
            }
            self.check(function, "optimization", || verify(ssa))?;
        } else {
            ssa.analyze(flow);
        }

        selection.run(&self.environment, unit, ssa, flow, mir);
        self.check(function, "selection", || mir::verify(self.target(), mir, flow))
    }

    /// Allocates registers for `stages.mir`, and encodes it.
    fn make_code(&self, stages: &mut Stages, unit: Symbol) -> Result<MachineCode, Diagnostic> {
        let Stages { allocator, emitter, flow, mir, allocation, .. } = stages;
        let unallocated = self.options.verify_each.then(|| mir.clone());

        regalloc::count_references(self.target(), mir, flow, &self.references)?;
        allocator.run(self.target(), mir, flow, allocation);
        if let Some(before) = unallocated {
            let verify = || regalloc::check(self.target(), &before, mir, flow, allocation);
            self.check(unit.function(), "register allocation", verify)?;
        }

        Ok(emitter.get_or_insert_with(|| (self.environment.isa.emitter)()).run(mir, flow, allocation))
    }

    /// Runs `check` under `Options::verify_each`.
    fn check(
        &self,
        function: FunctionId,
        stage: &str,
        check: impl FnOnce() -> Result<(), String>,
    ) -> Result<(), Diagnostic> {
        if self.options.verify_each
            && let Err(cause) = check()
        {
            let message = format!("after {stage} of {}: {cause}", self.environment.decls.describe(function));
            return Err(Diagnostic::new(Code::Internal, message));
        }
        Ok(())
    }
}
