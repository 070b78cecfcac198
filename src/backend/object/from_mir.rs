//! From a module of machine instructions to a unit. Every symbol stays, and no runtime is added.

use std::mem::take;

use rustc_hash::FxHashMap;

use super::linker::unlinkable;
use super::unit::{Content, ItemId, Link, Unit};
use super::{Processor, Product, Target, runtime};
use crate::air::Linkage;
use crate::base::IdVec;
use crate::codegen::{self, MachineCode};
use crate::diag::{Code, Diagnostic, Pos, printable};
use crate::mir::module::Contents;
use crate::mir::{Module, OnTrap, Setting, Symbol, SymbolId};

/// That of the first function.
pub(super) fn processor_of(module: &Module) -> Option<Processor> {
    let name = module.symbols.iter().find_map(|declared| match &declared.contents {
        Contents::Code(function) => Some(function.target.name),
        _ => None,
    })?;
    Processor::ALL.iter().copied().find(|it| it.name() == name)
}

pub(super) fn link(module: &Module, target: &Target, product: Product) -> Result<Unit, Diagnostic> {
    let mut code = assemble(module, target)?;
    let code_bytes = code.values().map(MachineCode::room).sum();
    code.values_mut().try_for_each(|code| code.reach_across(code_bytes))?;
    let mut unit = Unit::new(target.processor);
    let (mut items, mut references) = (IdVec::<SymbolId, ItemId>::default(), Vec::new());
    for (id, declared) in module.symbols.entries() {
        let (name, scope) = (&declared.name, product.scope(&declared.name, declared.linkage));
        items.push(match (code.remove(&id), &declared.contents) {
            (Some(mut code), _) => {
                references.push((id, take(&mut code.relocations)));
                unit.add(name, scope, Content::Code(code), Pos::NONE)?
            }
            (None, Contents::Data(bytes)) => unit.add(name, scope, Content::data(bytes), Pos::NONE)?,
            (None, _) => import(&mut unit, name, product)?,
        });
    }

    let function = |name: &str| {
        let mut functions =
            module.symbols.entries().filter(|(_, it)| matches!(it.contents, Contents::Code(_)));
        functions.find(|(_, it)| it.name == name).map(|(id, _)| items[id])
    };
    let handler = match &target.trap_handler {
        Some(name) if function(name).is_none() => Some(import(&mut unit, name, product)?),
        named => named.as_deref().and_then(function),
    };
    for (id, relocations) in references {
        for relocation in relocations {
            let item = match (relocation.symbol, handler) {
                (Symbol::Declared(symbol), _) => items[symbol],
                (Symbol::TrapHandler, Some(handler)) => handler,
                (other, _) => return Err(unlinkable(other)),
            };
            unit.items[items[id]].links.push(Link::of(relocation, item));
        }
    }
    if target.is_executable() {
        let missing =
            || Diagnostic::new(Code::Link, format!("an executable needs a function `{}`", runtime::START));
        runtime::add_entry(&mut unit, function(runtime::START).ok_or_else(missing)?);
    }
    Ok(unit)
}

fn import(unit: &mut Unit, name: &str, product: Product) -> Result<ItemId, Diagnostic> {
    if product == Product::Static {
        let message = format!("an executable of machine instructions is static, and cannot import `{name}`");
        return Err(
            Diagnostic::new(Code::AheadOfTime, message).hint("make an object, and link that".to_owned())
        );
    }
    unit.import(name, Pos::NONE)
}

/// The code of each function.
fn assemble(module: &Module, target: &Target) -> Result<FxHashMap<SymbolId, MachineCode>, Diagnostic> {
    let setting = Setting {
        platform: target.abi()?,
        on_trap: if target.trap_handler.is_some() { OnTrap::Call } else { OnTrap::Halt },
        checks_stack: false,
        has_stack_maps: target.stack_maps,
        has_exceptions: false,
        is_for_windows: target.is_for_windows(),
    };
    let mut code = FxHashMap::default();
    for (id, declared) in module.symbols.entries() {
        let refuse =
            |cause: &str| Diagnostic::new(Code::Link, format!("`{}` {cause}", printable(&declared.name)));
        match &declared.contents {
            Contents::Code(function) if function.target.name != target.processor.name() => {
                let (built_for, wanted) = (function.target.name, target.processor);
                return Err(refuse(&format!("is code for {built_for}, in a module for {wanted}")));
            }
            Contents::Code(function) => {
                _ = code.insert(id, codegen::assemble(target.processor.isa(), function, setting))
            }
            Contents::Undefined if declared.linkage != Linkage::Import => {
                return Err(refuse("is declared but not defined"));
            }
            _ => {}
        }
    }
    Ok(code)
}
