//! The verifier: the only way to a [`Verified`] module, which is all that backends accept.

use rustc_hash::FxHashSet;

use super::expand::{expand, is_expansion};
use super::stack::Analysis;
use super::*;
use crate::Limits;
use crate::base::{Id, parallel_map};
use crate::catalog::{Capabilities, Intrinsic, OperandKind, Regions, TrapKind};
use crate::diag::{Code, Diagnostic, Diagnostics, Pos};

/// The largest alignment that a slot may ask for: a page.
const MOST_ALIGNMENT: u32 = 4096;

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

    /// The operations that it holds, reachable or not.
    pub fn used(&self) -> &Capabilities {
        &self.used
    }

    /// What is odd about it, though not wrong.
    pub fn warnings(&self) -> &Diagnostics {
        &self.warnings
    }

    /// The first instruction that `allowed` lacks.
    pub fn first_outside(&self, allowed: &Capabilities) -> Option<&Inst> {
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
        let outcomes = parallel_map(
            jobs,
            self.bodies.iter_mut().enumerate(),
            |analysis: &mut Analysis, (index, body)| {
                let (function, mut used) = (FunctionId::new(index), Capabilities::default());
                let checked = check_function(analysis, decls, limits, function, body, &mut used);
                let mut diagnostics = std::mem::take(&mut analysis.warnings);
                let cfg = checked.map_err(|errors| diagnostics.extend(errors)).unwrap_or_default();
                for unplaced in diagnostics.iter_mut().filter(|diagnostic| diagnostic.span.is_none()) {
                    unplaced.message = format!("in {}: {}", decls.describe(function), unplaced.message);
                }
                Outcome { cfg, used, program_result: analysis.program_result, diagnostics }
            },
        );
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
        match Diagnostics::from(diagnostics) {
            errors if errors.has_errors() => Err(errors),
            warnings => Ok(Verified { module: self, cfgs, used, warnings }),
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
    if check_code(decls, body, used)? {
        expand(body);
        *used = Capabilities::default();
        check_code(decls, body, used)?;
    }
    let mut cfg = Cfg::build(body)?;
    analysis.run(decls, function, body, &mut cfg).map_err(|error| vec![error])?;
    Ok(cfg)
}

/// Checks every operand, and returns whether the code holds an expansion.
fn check_code(decls: &Declarations, body: &Body, used: &mut Capabilities) -> Result<bool, Vec<Diagnostic>> {
    let mut has_expansion = false;
    for inst in &body.code {
        let refuse = |cause| {
            vec![Diagnostic::new(Code::BadOperand, format!("`{}` {cause}", inst.name())).at(inst.pos)]
        };
        used.set_opcode(inst.opcode, true);
        has_expansion |= is_expansion(inst);
        if let Some(intrinsic) = inst.intrinsic() {
            used.set(intrinsic, true);
            check_memory(decls, intrinsic).map_err(refuse)?;
        }
        let sizes =
            Sizes { locals: body.locals.len(), slots: body.slots.len(), labels: body.label_count as usize };
        check_operands(decls, &sizes, &body.label_lists, inst.operand_kinds(), inst.imm).map_err(refuse)?;
    }
    Ok(has_expansion)
}

#[inline]
pub(crate) fn check_memory(decls: &Declarations, intrinsic: Intrinsic) -> Result<(), &'static str> {
    let effects = intrinsic.info().effects;
    let lacks_memory = decls.memory.is_none() && effects.reads.with(effects.writes).overlaps(Regions::MEMORY);
    if lacks_memory && intrinsic != Intrinsic::SEGMENT_DROP {
        Err("needs a `memory` declaration")
    } else {
        Ok(())
    }
}

/// How many of each thing a function has.
pub(crate) struct Sizes {
    pub locals: usize,
    pub slots: usize,
    pub labels: usize,
}

/// The error continues a sentence that starts with the instruction's name.
#[inline]
pub(crate) fn check_operands(
    decls: &Declarations,
    sizes: &Sizes,
    label_lists: &[Vec<Label>],
    kinds: &[OperandKind],
    imm: Imm,
) -> Result<(), &'static str> {
    let is_function = |id: usize| id < decls.functions.len() && decls.main != Some(FunctionId::new(id));
    for (index, kind) in kinds.iter().enumerate() {
        let id = imm.part(index) as usize;
        let exists = match kind {
            OperandKind::Constant | OperandKind::Number => true,
            OperandKind::Local => id < sizes.locals,
            OperandKind::Label => id < sizes.labels,
            OperandKind::Labels => {
                label_lists.get(id).is_some_and(|list| list.iter().all(|it| it.index() < sizes.labels))
            }
            OperandKind::Callee => is_function(id) && check_call_site(decls, imm.callee()).map(|()| true)?,
            OperandKind::Function => is_function(id) && !decls.signature_of(FunctionId::new(id)).variadic,
            OperandKind::Signature => {
                decls.signatures.get(SignatureId::new(id)).is_some_and(|found| !found.variadic)
            }
            OperandKind::String => id < decls.strings.len(),
            OperandKind::Binding => id < decls.bindings.len(),
            OperandKind::Global => id < decls.globals.len(),
            OperandKind::Table => id < decls.tables.len(),
            OperandKind::Segment => id < decls.segments.len(),
            OperandKind::Elements => id < decls.elements.len(),
            OperandKind::Trap => id < TrapKind::ALL.len(),
            OperandKind::Symbol => match imm.symbol() {
                Symbol::Slot(_) => id < sizes.slots,
                Symbol::Data(_) => id < decls.data.len(),
                Symbol::Global(_) => id < decls.globals.len(),
                Symbol::Function(_) => is_function(id),
            },
        };
        exists.then_some(()).ok_or("names something that is not declared here, or that it cannot take")?;
    }
    let source = match kinds {
        [OperandKind::Table, OperandKind::Table] => decls.tables[imm.second()].ty,
        [OperandKind::Table, OperandKind::Elements] => decls.elements[imm.second()].ty,
        _ => return Ok(()),
    };
    (decls.tables[imm.id()].ty == source)
        .then_some(())
        .ok_or("cannot copy between elements of different types")
}

fn check_call_site(decls: &Declarations, callee: Callee) -> Result<(), &'static str> {
    let declared = decls.signature_of(callee.function);
    let Some(site) = callee.site else {
        return if declared.variadic {
            Err("must list the argument types of a variadic function")
        } else {
            Ok(())
        };
    };
    let fits = |site: &Signature| {
        let has_extra = site.params.len() > declared.params.len();
        site.param_shapes().starts_with(&declared.param_shapes())
            && site.result_shapes() == declared.result_shapes()
            && (declared.variadic || !has_extra)
    };
    decls
        .signatures
        .get(site)
        .is_some_and(fits)
        .then_some(())
        .ok_or("lists types that the function does not take")
}

fn bad(message: impl Into<String>, pos: Pos) -> Diagnostic {
    Diagnostic::new(Code::BadDeclaration, message).at(pos)
}

impl Limits {
    pub(crate) fn check_memory(&self, pages: u32) -> Result<(), Diagnostic> {
        match self.memory_pages.min(MOST_PAGES) {
            limit if pages > limit => {
                Err(Diagnostic::limit("the memory's size in pages", pages, "memory_pages", limit))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn check_tables(&self, elements: u64) -> Result<(), Diagnostic> {
        match self.table_elements {
            limit if elements > limit.into() => {
                Err(Diagnostic::limit("the size of all tables", elements, "table_elements", limit))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn check_locals(&self, count: usize) -> Result<(), Diagnostic> {
        match self.locals {
            limit if count > limit => Err(Diagnostic::limit("the number of locals", count, "locals", limit)),
            _ => Ok(()),
        }
    }
}

pub(crate) fn check_slots(slots: &[StackSlot], limits: Option<&Limits>) -> Result<(), Diagnostic> {
    if let Some(slot) = slots.iter().find(|slot| !slot.align.is_power_of_two() || slot.align > MOST_ALIGNMENT)
    {
        let message =
            format!("the alignment of slot `{}` must be a power of two up to {MOST_ALIGNMENT}", slot.name);
        return Err(bad(message, Pos::NONE));
    }
    // Frames are addressed by 32-bit displacements, whatever the limit says.
    let most_bytes = limits.map_or(usize::MAX, |limits| limits.frame_bytes).min(1 << 30);
    let bytes: u64 = slots.iter().map(|slot| u64::from(slot.size) + u64::from(slot.align) - 1).sum();
    if bytes > most_bytes as u64 {
        return Err(Diagnostic::limit("the frame's size in bytes", bytes, "frame_bytes", most_bytes));
    }
    Ok(())
}

fn check_frame(body: &Body, limits: Option<&Limits>) -> Result<(), Diagnostic> {
    check_slots(&body.slots, limits)?;
    limits.map_or(Ok(()), |limits| limits.check_locals(body.locals.len()))
}

pub(crate) fn check_declarations(decls: &Declarations, limits: Option<&Limits>) -> Result<(), Diagnostic> {
    for function in decls.functions.iter().filter(|function| function.linkage != Linkage::Import) {
        if decls.signatures[function.signature].variadic {
            return Err(bad(
                format!("`{}` cannot be variadic: only an import can", function.name),
                function.pos,
            ));
        }
    }
    if decls
        .signatures
        .iter()
        .flat_map(|it| it.shapes.iter().flat_map(|it| it.iter().flatten()))
        .any(|it| it.fields.is_empty())
    {
        return Err(bad("a struct needs at least one value", Pos::NONE));
    }
    // A borrowed string must not outlive the call that lent it.
    if let Some(global) = decls.globals.iter().find(|global| global.initial.ty == Type::Str) {
        return Err(bad(format!("global `{}` cannot hold a str", global.name), global.pos));
    }
    if let Some(data) =
        decls.data.iter().find(|data| data.linkage == Linkage::Import && !data.bytes.is_empty())
    {
        return Err(bad(format!("imported data `{}` cannot have bytes", data.name), Pos::NONE));
    }
    for Storage { name, size, pos, .. } in decls.memory.iter().chain(decls.tables.iter()) {
        if size.max.is_some_and(|max| max < size.min) {
            return Err(bad(format!("the maximum size of `{name}` is below its minimum"), *pos));
        }
    }
    if let Some(Storage { size, pos, .. }) = &decls.memory {
        limits.copied().unwrap_or_default().check_memory(size.min).map_err(|error| error.at(*pos))?;
    }
    let tables = decls.tables.iter().map(|table| (table.ty, table.pos));
    for (ty, pos) in tables.chain(decls.elements.iter().map(|list| (list.ty, list.pos))) {
        if !matches!(ty, Type::Func | Type::Ref) {
            return Err(bad(format!("tables hold func or ref, not {ty}"), pos));
        }
    }
    let mut elements = 0;
    for table in decls.tables.iter().filter(|table| table.linkage != Linkage::Import) {
        elements += u64::from(table.size.min);
        limits.map_or(Ok(()), |limits| limits.check_tables(elements)).map_err(|error| error.at(table.pos))?;
    }
    for list in decls.elements.iter() {
        let fits = |item: &Element| match *item {
            Element::Null => true,
            Element::Global(global) => {
                decls.globals.get(global).is_some_and(|global| global.initial.ty == list.ty)
            }
            Element::Function(function) => {
                let is_declared = decls.functions.get(function).is_some() && decls.main != Some(function);
                list.ty == Type::Func && is_declared && !decls.signature_of(function).variadic
            }
        };
        if !list.items.iter().all(fits) {
            return Err(bad(format!("`{}` holds something that is not a {}", list.name, list.ty), list.pos));
        }
    }
    check_visible_names(decls)
}

/// The host finds bindings, imports and exports by name, so those names must be unique.
fn check_visible_names(decls: &Declarations) -> Result<(), Diagnostic> {
    let functions = decls.functions.iter().map(|it| (&it.name, it.linkage, it.pos));
    let globals = decls.globals.iter().map(|it| (&it.name, it.linkage, it.pos));
    let data = decls.data.iter().map(|it| (&it.name, it.linkage, Pos::NONE));
    let storage = decls.memory.iter().chain(decls.tables.iter()).map(|it| (&it.name, it.linkage, it.pos));
    let linked = functions.chain(globals).chain(data).chain(storage).filter(|it| it.1 != Linkage::Private);
    let bindings = decls.bindings.iter().map(|it| (&it.name, true, Pos::NONE));
    let mut seen = FxHashSet::default();
    match linked
        .map(|(name, _, pos)| (name, false, pos))
        .chain(bindings)
        .find(|it| !seen.insert((it.0, it.1)))
    {
        Some((name, _, pos)) => {
            Err(Diagnostic::new(Code::DuplicateName, format!("`{name}` is declared twice")).at(pos))
        }
        None => Ok(()),
    }
}
