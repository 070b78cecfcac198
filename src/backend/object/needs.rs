//! What a program needs from C, and what it is refused for.
//!
//! Both are read off the program as its front end gave it, so that neither depends on what optimization removes.

use rustc_hash::FxHashSet;

use super::reach::Reach;
use super::rows::{self, Helper, Rows, needs_context};
use super::unit::check_name;
use super::{Product, Target, function_named};
use crate::air::{self, Body, Declarations, Linkage, Symbol, Verified};
use crate::backend::lowering::verified;
use crate::catalog::{OperandKind, TrapKind};
use crate::diag::{Diagnostic, Pos};

/// A symbol of C, and where the program asks for it.
pub(super) struct Need<'a> {
    pub name: &'a str,
    pub pos: Pos,
    pub is_per_thread: bool,
}

/// What the file holds whether or not anything refers to it.
pub(super) fn roots(
    decls: &Declarations,
    target: &Target,
    product: Product,
) -> Result<Vec<Symbol>, Diagnostic> {
    let entry = if product == Product::Object { None } else { decls.entry()?.or(decls.main) };
    let is_shared = |linkage| linkage == Linkage::Export && product != Product::Static;
    let functions = decls.functions().filter(|&(_, name, linkage)| match linkage {
        // An object keeps them for debuggers.
        Linkage::Private => product == Product::Object,
        Linkage::Export => is_shared(linkage) || target.trap_handler.as_deref() == Some(name),
        Linkage::Import => false,
    });
    let functions = entry.into_iter().chain(functions.map(|it| it.0)).map(Symbol::Function);
    let globals = decls.globals.entries().filter(|(_, it)| is_shared(it.linkage)).map(|it| it.0.into());
    let data = decls.data.entries().filter(|(_, it)| is_shared(it.linkage)).map(|it| it.0.into());
    Ok(functions.chain(globals).chain(data).collect())
}

/// The symbols of C that the roots lead to, unless they lead to something that a file cannot hold.
pub(super) fn survey<'a>(
    given: &'a Verified,
    rows: &Rows<'a>,
    product: Product,
) -> Result<Vec<Need<'a>>, Diagnostic> {
    let decls = &*given.module.decls;
    let reach = checked_reach(given, rows, product)?;
    let mut needs = Vec::from_iter(reach.symbols().iter().filter_map(|&symbol| import(decls, symbol)));

    let mut judged = FxHashSet::default();
    for inst in reach.code() {
        if let Some(intrinsic) = inst.intrinsic().filter(|&it| !rows.is_selected(it) && judged.insert(it))
            && let Helper::C(name) = rows.helper(intrinsic, inst.pos)?
        {
            needs.push(Need { name, pos: inst.pos, is_per_thread: false });
        }
        if product == Product::Object && inst.operand_kinds() == [OperandKind::Binding] {
            let symbol = rows.target.binding_symbol(&decls.bindings[inst.imm.id::<air::BindingId>()].name);
            check_name(&symbol).map_err(|error| error.at(inst.pos))?;
        }
    }

    if let Some(name) = &rows.target.trap_handler
        && function_named(decls, name, Linkage::Export).is_none()
    {
        needs.push(Need { name, pos: Pos::NONE, is_per_thread: false });
    }
    Ok(needs)
}

/// Checks the module as the stages have left it, since they may have added code. Every function is compiled, even one that
/// the roots do not lead to, so such a function becomes a trap if a file cannot hold it.
pub(super) fn make_compilable(
    module: Verified,
    rows: &Rows,
    product: Product,
) -> Result<Verified, Diagnostic> {
    let reach = checked_reach(&module, rows, product)?;
    let is_refused = |body: &Body| body.code.iter().any(|inst| rows.check_offered(inst).is_err());
    let bodies = &module.module.bodies;
    let refused = Vec::from_iter(bodies.ids().filter(|&id| !reach.has(id.into()) && is_refused(&bodies[id])));
    if refused.is_empty() {
        return Ok(module);
    }
    let mut module = module.into_module();
    for function in refused {
        module.bodies[function].code.clear();
        module.body(function).trap(TrapKind::Unreachable);
    }
    verified(module)
}

/// What the roots lead to, if none of it needs an execution context or another backend.
fn checked_reach<'a>(module: &'a Verified, rows: &Rows, product: Product) -> Result<Reach<'a>, Diagnostic> {
    let decls = &*module.module.decls;
    let reach = Reach::from_roots(module, roots(decls, rows.target, product)?);
    reach.code().try_for_each(|inst| rows.check_offered(inst))?;
    let memory = decls.memory.iter().map(|it| (it, rows::MEMORY));
    let mut storage = memory.chain(decls.tables.iter().map(|it| (it, rows::TABLE)));
    match storage.find(|(it, _)| it.linkage != Linkage::Private) {
        Some((shared, lacking)) => Err(needs_context(&shared.name, lacking, shared.pos)),
        None => Ok(reach),
    }
}

fn import(decls: &Declarations, symbol: Symbol) -> Option<Need<'_>> {
    let (name, pos) = decls.name_of(symbol)?;
    let is_per_thread = matches!(symbol, Symbol::Global(global) if decls.is_per_thread(global));
    (decls.linkage_of(symbol) == Linkage::Import).then_some(Need { name, pos, is_per_thread })
}
