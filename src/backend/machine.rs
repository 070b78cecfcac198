//! From verified AIR to machine code, one function at a time, so that only one function's IR exists per thread.

use std::cell::Cell;
use std::fmt::Write;

use super::Options;
use crate::air::{Declarations, Element, FunctionId, Linkage, Verified};
use crate::base::{Flow, parallel_map};
use crate::catalog::{Capabilities, OperandKind, Type};
use crate::diag::{Code, Diagnostic};
use crate::mir::regalloc::{self, Allocation, Allocator};
use crate::mir::{self, Area, Listing, Operand, Reg, Symbol};
use crate::runtime::context::Layout;
use crate::ssa::opt::{Env, Inlinable, Optimizer, Scope};
use crate::ssa::{self, FromAir};
use crate::x86_64::emit::{Emitter, MachineCode};
use crate::x86_64::select::{Environment, Selection};
use crate::x86_64::{Features, TARGET, disassemble};

/// A module of up to this many instructions uses buffers that its thread keeps for the next one.
const SMALL_MODULE: usize = 1000;

/// With no more than this, a frame is too small for its prologue to check the stack's bound.
const FEW_SPILL_SLOTS: u32 = 32;

/// The code of one function.
#[derive(Default)]
pub(super) struct Generated {
    pub code: MachineCode,
    /// Whether it needs no context and has all its arguments in registers, so that System V code can call it.
    pub is_self_contained: bool,
}

/// A module on its way to machine code.
pub(super) struct Compilation<'a> {
    module: &'a Verified,
    options: &'a Options,
    scope: Scope,
    inlinable: Inlinable,
    target: Environment<'a>,
}

/// Every stage, with its buffers.
#[derive(Default)]
struct Stages {
    from_air: FromAir,
    optimizer: Optimizer,
    selection: Selection,
    allocator: Allocator,
    emitter: Emitter,
    ssa: ssa::Function,
    flow: Flow,
    mir: mir::Function,
    allocation: Allocation,
}

impl<'a> Compilation<'a> {
    pub fn new(
        module: &'a Verified,
        options: &'a Options,
        allowed: Capabilities,
        has_guard_pages: bool,
    ) -> Self {
        let decls = &*module.module.decls;
        let mut scope = options.scope.clone().unwrap_or_else(|| Scope::new(allowed.clone()));
        scope.allowed.intersect(&allowed);
        let inlinable = if options.optimize && decls.functions.len() > 1 {
            Inlinable::of_air(module, &scope)
        } else {
            Inlinable::default()
        };
        let target = Environment {
            decls,
            layout: Layout::of(decls),
            features: if options.baseline { Features::default() } else { Features::of_host() },
            has_guard_pages,
            has_foreign_functions: has_foreign_functions(module),
            logs_rules: options.verify_each,
        };
        Compilation { module, options, scope, inlinable, target }
    }

    /// The code of each function; that of an import is empty.
    pub fn machine_code(&self) -> Result<Vec<Generated>, Diagnostic> {
        thread_local!(static KEPT: Cell<Option<Box<Stages>>> = const { Cell::new(None) });
        let compile = |stages: &mut Stages, function| {
            if self.target.decls.is_import(function) {
                return Ok(Generated::default());
            }
            self.select(stages, function)?;
            let code = self.emit(stages, function)?;
            Ok(Generated { code, is_self_contained: is_self_contained(&stages.mir, &stages.allocation) })
        };
        let functions = (0..self.target.decls.functions.len() as u32).map(FunctionId);
        let size = |body: &crate::air::Body| body.code.len() + body.locals.len() + 1;
        if self.module.module.bodies.iter().map(size).sum::<usize>() > SMALL_MODULE {
            return parallel_map(self.options.jobs, functions, compile).into_iter().collect();
        }
        let mut stages = KEPT.try_with(Cell::take).ok().flatten().unwrap_or_default();
        let generated = functions.map(|function| compile(&mut stages, function)).collect::<Result<_, _>>()?;
        _ = KEPT.try_with(|kept| kept.set(Some(stages)));
        Ok(generated)
    }

    fn select(&self, stages: &mut Stages, function: FunctionId) -> Result<(), Diagnostic> {
        let Stages { from_air, optimizer, selection, ssa, flow, mir, .. } = stages;
        let decls = self.target.decls;
        let verify = |ssa: &ssa::Function| {
            ssa::Verifier::default().check(ssa, decls, function).map_err(|error| error.message)
        };
        from_air.convert(self.module, function, ssa);
        self.check(function, "the conversion to SSA", || verify(ssa))?;
        if self.options.optimize {
            optimizer.optimize(ssa, flow, &Env { scope: &self.scope, inlinable: &self.inlinable });
            self.check(function, "optimization", || verify(ssa))?;
        } else {
            ssa.analyze(flow);
        }
        selection.run(&self.target, function, ssa, flow, mir);
        self.check(function, "selection", || mir::verify(&TARGET, mir, flow))
    }

    fn emit(&self, stages: &mut Stages, function: FunctionId) -> Result<MachineCode, Diagnostic> {
        let Stages { allocator, emitter, flow, mir, allocation, .. } = stages;
        let unallocated = self.options.verify_each.then(|| mir.clone());
        allocator.run(&TARGET, mir, flow, allocation);
        if let Some(before) = unallocated {
            self.check(function, "register allocation", || {
                regalloc::check(&TARGET, &before, mir, flow, allocation)
            })?;
        }
        Ok(emitter.run(mir, flow, allocation))
    }

    fn check(
        &self,
        function: FunctionId,
        stage: &str,
        check: impl FnOnce() -> Result<(), String>,
    ) -> Result<(), Diagnostic> {
        let outcome = if self.options.verify_each { check() } else { Ok(()) };
        outcome.map_err(|cause| {
            Diagnostic::new(
                Code::Internal,
                format!("after {stage} of {}: {cause}", self.target.decls.describe(function)),
            )
        })
    }

    /// The MIR of each function before register allocation, or its disassembled code.
    pub fn listing(&self, is_assembly: bool) -> Result<String, Diagnostic> {
        let (mut stages, mut text) = (Stages::default(), String::new());
        let printer = crate::air::text::print::Printer::new(self.target.decls);
        let name_of = |symbol| match symbol {
            Symbol::Function(function) if self.target.decls.main == Some(function) => "<program>".to_owned(),
            Symbol::Function(function) => printer.function(function).to_owned(),
            Symbol::Handler(intrinsic) => format!("<{}>", intrinsic.name()),
            Symbol::CallImport => "<import>".to_owned(),
            Symbol::CallForeign => "<foreign>".to_owned(),
        };
        for function in printer.defined() {
            self.select(&mut stages, function)?;
            let name = name_of(Symbol::Function(function));
            _ = match is_assembly {
                true => {
                    write!(text, "{name}:\n{}", disassemble(&self.emit(&mut stages, function)?, &name_of))
                }
                false => {
                    write!(text, "{}", Listing::new(&TARGET, &stages.mir, &stages.flow, &name, &name_of))
                }
            };
        }
        Ok(text)
    }
}

fn is_self_contained(mir: &mir::Function, allocation: &Allocation) -> bool {
    let is_reserved = |reg: Reg| reg.physical().is_some_and(|reg| mir.reserved.has(reg));
    let reaches_out = |operand: &Operand| match *operand {
        Operand::Reg(reg) | Operand::In(reg, _) | Operand::Out(reg, _) => is_reserved(reg),
        Operand::Mem(address) => is_reserved(address.base) || is_reserved(address.index),
        Operand::Imm(_) | Operand::Literal(_) | Operand::Cond(_) | Operand::Frame(Area::Spill(_), _) => false,
        _ => true,
    };
    !allocation.needs.makes_calls
        && allocation.needs.spill_slots <= FEW_SPILL_SLOTS
        && (mir.incoming_bytes, mir.outgoing_bytes, mir.slots.len()) == (0, 0, 0)
        && !mir.operands.items.iter().any(reaches_out)
}

/// Whether a `func` that the module did not define can reach its code.
fn has_foreign_functions(module: &Verified) -> bool {
    let decls: &Declarations = &module.module.decls;
    let is_shared = |ty, linkage| ty == Type::Func && linkage != Linkage::Private;
    let is_imported =
        |item: &Element| matches!(*item, Element::Function(function) if decls.is_import(function));
    let names_import = |inst: &crate::air::Inst| {
        inst.operand_kinds() == [OperandKind::Function] && decls.is_import(inst.imm.id())
    };
    let names_functions = crate::catalog::Intrinsic::built_in()
        .any(|it| it.info().operands == [OperandKind::Function] && module.used().has(it));
    decls
        .signatures
        .iter()
        .any(|signature| signature.params.contains(&Type::Func) || signature.results.contains(&Type::Func))
        || decls.bindings.iter().any(|binding| binding.ty == Type::Func)
        || decls.globals.iter().any(|global| is_shared(global.initial.ty, global.linkage))
        || decls.tables.iter().any(|table| is_shared(table.ty, table.linkage))
        || decls.elements.iter().any(|list| list.items.iter().any(is_imported))
        || names_functions && module.module.bodies.iter().flat_map(|body| &body.code).any(names_import)
}
