//! From verified AIR to machine code, one function at a time, so that only one function's IR exists per thread.

use std::cell::Cell;
use std::fmt::Write;

use super::Options;
use crate::air::{FunctionId, Linkage, Verified};
use crate::base::{Flow, parallel_map};
use crate::catalog::Capabilities;
use crate::diag::{Code, Diagnostic, printable};
use crate::mir::regalloc::{self, Allocation, Allocator};
use crate::mir::{self, Area, Contents, Listing, OnTrap, Operand, Reg, Setting, Symbol};
use crate::ssa::opt::{Env, Inlinable, Optimizer, Scope};
use crate::ssa::{self, FromAir};
use crate::x86_64::emit::{Emitter, MachineCode};
use crate::x86_64::select::{Environment, Platform, Selection};
use crate::x86_64::{Features, TARGET, assemble_in, disassemble};

/// A module of up to this many instructions uses buffers that its thread keeps for the next one.
const SMALL_MODULE: usize = 1000;

/// With no more than this, a frame is too small for its prologue to check the stack's bound.
const FEW_SPILL_SLOTS: u32 = 32;

/// The code of one function or thunk.
pub(super) struct Generated {
    pub symbol: Symbol,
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
    pub target: Environment<'a>,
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
    /// For code that runs in this process.
    pub fn new(
        module: &'a Verified,
        options: &'a Options,
        allowed: Capabilities,
        has_guard_pages: bool,
    ) -> Self {
        let mut target = Environment::new(module, None);
        target.has_guard_pages = has_guard_pages;
        target.c_addresses =
            options.c_library.as_ref().map(|it| it.resolve(target.decls)).unwrap_or_default();
        Compilation::of(module, options, allowed, target)
    }

    /// For code that goes into a file. The module must not touch memories, tables or the budget.
    #[cfg_attr(not(feature = "object"), expect(dead_code))]
    pub fn ahead_of_time(
        module: &'a Verified,
        options: &'a Options,
        allowed: Capabilities,
        platform: Platform,
    ) -> Self {
        Compilation::of(module, options, allowed, Environment::new(module, Some(platform)))
    }

    fn of(
        module: &'a Verified,
        options: &'a Options,
        allowed: Capabilities,
        mut target: Environment<'a>,
    ) -> Self {
        let mut scope = options.scope.clone().unwrap_or_else(|| Scope::new(allowed.clone()));
        scope.allowed.intersect(&allowed);
        let inlinable = if options.optimize && target.decls.functions.len() > 1 {
            Inlinable::of_air(module, &scope)
        } else {
            Inlinable::default()
        };
        target.features = if options.baseline { Features::default() } else { Features::of_host() };
        (target.logs_rules, target.has_stack_maps) = (options.verify_each, options.stack_maps);
        Compilation { module, options, scope, inlinable, target }
    }

    /// The code of each function, and then of each thunk.
    pub fn machine_code(&self) -> Result<Vec<Generated>, Diagnostic> {
        thread_local!(static KEPT: Cell<Option<Box<Stages>>> = const { Cell::new(None) });
        let compile = |stages: &mut Stages, symbol| {
            self.select(stages, symbol)?;
            let code = self.emit(stages, symbol)?;
            Ok(Generated {
                symbol,
                code,
                is_self_contained: is_self_contained(&stages.mir, &stages.allocation),
            })
        };
        let functions = Vec::from_iter(self.target.units()).into_iter();
        let size = |body: &crate::air::Body| body.code.len() + body.locals.len() + 1;
        if self.module.module.bodies.iter().map(size).sum::<usize>() > SMALL_MODULE {
            return parallel_map(self.options.jobs, functions, compile).into_iter().collect();
        }
        let mut stages = KEPT.try_with(Cell::take).ok().flatten().unwrap_or_default();
        let generated = functions.map(|function| compile(&mut stages, function)).collect::<Result<_, _>>()?;
        _ = KEPT.try_with(|kept| kept.set(Some(stages)));
        Ok(generated)
    }

    fn select(&self, stages: &mut Stages, unit: Symbol) -> Result<(), Diagnostic> {
        let Stages { from_air, optimizer, selection, ssa, flow, mir, .. } = stages;
        let (decls, function) = (self.target.decls, function_of(unit));
        let verify = |ssa: &ssa::Function| {
            ssa::Verifier::default().check(ssa, decls, function).map_err(|error| error.message)
        };
        let is_thunk = unit != Symbol::Function(function) || decls.is_import(function);
        if is_thunk {
            *ssa = ssa::Function::forwarding(decls, function);
        } else {
            from_air.convert(self.module, function, ssa);
            self.check(function, "the conversion to SSA", || verify(ssa))?;
        }
        if self.options.optimize && !is_thunk {
            optimizer.optimize(ssa, flow, &Env { scope: &self.scope, inlinable: &self.inlinable });
            self.check(function, "optimization", || verify(ssa))?;
        } else {
            ssa.analyze(flow);
        }
        selection.run(&self.target, unit, ssa, flow, mir);
        self.check(function, "selection", || mir::verify(&TARGET, mir, flow))
    }

    fn emit(&self, stages: &mut Stages, unit: Symbol) -> Result<MachineCode, Diagnostic> {
        let Stages { allocator, emitter, flow, mir, allocation, .. } = stages;
        let unallocated = self.options.verify_each.then(|| mir.clone());
        allocator.run(&TARGET, mir, flow, allocation);
        if let Some(before) = unallocated {
            self.check(function_of(unit), "register allocation", || {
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
            Symbol::CEntry(function) if self.target.is_c_import(function) => {
                printer.function(function).to_owned()
            }
            Symbol::CEntry(function) => format!("<{} from C>", printer.function(function)),
            Symbol::Handler(intrinsic) => format!("<{}>", intrinsic.name()),
            Symbol::CallImport => "<import>".to_owned(),
            Symbol::CallForeign => "<foreign>".to_owned(),
            other => other.numbered(),
        };
        let thunks = self.target.units().filter(|unit| matches!(unit, Symbol::CEntry(_)));
        for function in printer.defined().map(Symbol::Function).chain(thunks) {
            self.select(&mut stages, function)?;
            let name = name_of(function);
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

/// The code of each function of a module that a user built.
#[cfg_attr(not(feature = "object"), expect(dead_code))]
pub(super) fn assemble(
    module: &mir::Module,
    options: &Options,
    platform: Platform,
) -> Result<Vec<Generated>, Diagnostic> {
    let on_trap = if platform.has_trap_handler { OnTrap::Call } else { OnTrap::Halt };
    let setting =
        Setting { platform: platform.abi, on_trap, checks_stack: false, has_stack_maps: options.stack_maps };
    let generate = |(id, declared): (mir::SymbolId, &mir::Declared)| match &declared.contents {
        Contents::Code(function) => Some(Ok(Generated {
            symbol: Symbol::Declared(id),
            code: assemble_in(function, setting),
            is_self_contained: false,
        })),
        Contents::Undefined if declared.linkage != Linkage::Import => Some(Err(Diagnostic::new(
            Code::Link,
            format!("`{}` is declared but not defined", printable(&declared.name)),
        ))),
        _ => None,
    };
    module.symbols.entries().filter_map(generate).collect()
}

fn function_of(unit: Symbol) -> FunctionId {
    let (Symbol::Function(function) | Symbol::CEntry(function)) = unit else {
        unreachable!("{unit:?} is not generated")
    };
    function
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
