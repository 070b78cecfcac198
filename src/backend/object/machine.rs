//! From a module of machine instructions to a unit. Every symbol stays, and no runtime is added.

use std::mem::take;

use rustc_hash::FxHashMap;

use super::linker::unlinkable;
use super::unit::{Content, ItemId, Link, Unit};
use super::{Target, runtime};
use crate::backend::Options;
use crate::backend::machine::assemble;
use crate::base::IdVec;
use crate::diag::{Code, Diagnostic, Pos};
use crate::mir::{Contents, Module, Symbol, SymbolId};

pub(super) fn link(module: &Module, target: &Target) -> Result<Unit, Diagnostic> {
    let platform = target.platform(target.trap_handler.is_some());
    let generated = assemble(module, &target.options(&Options::default()), platform)?;
    let mut code: FxHashMap<_, _> = generated.into_iter().map(|it| (it.symbol, it.code)).collect();
    let (mut unit, mut items, mut references) =
        (Unit::default(), IdVec::<SymbolId, ItemId>::default(), Vec::new());
    for (id, declared) in module.symbols.entries() {
        let (name, scope) = (&declared.name, target.scope(declared.linkage));
        items.push(match (code.remove(&Symbol::Declared(id)), &declared.contents) {
            (Some(mut code), _) => {
                references.push((id, take(&mut code.relocations)));
                unit.add(name, scope, Content::Code(code), Pos::NONE)?
            }
            (None, Contents::Data(bytes)) => unit.add(name, scope, Content::data(bytes), Pos::NONE)?,
            (None, _) => target.import(&mut unit, name, Pos::NONE)?,
        });
    }

    let function = |name: &str| {
        let found = module
            .symbols
            .entries()
            .find(|(_, it)| it.name == name && matches!(it.contents, Contents::Code(_)));
        found.map(|(id, _)| items[id])
    };
    let handler = |name: &str| function(name).map_or_else(|| target.import(&mut unit, name, Pos::NONE), Ok);
    let handler = target.trap_handler.as_deref().map(handler).transpose()?;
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
