//! Checks what a module and its functions declare, apart from their code. SSA's verifier shares them.

use rustc_hash::FxHashSet;

use crate::Limits;
use crate::air::{Body, Declarations, Element, Linkage, StackSlot, Storage};
use crate::catalog::Type;
use crate::diag::{Code, Diagnostic, Pos};

/// The largest alignment that a slot may ask for: a page.
const MOST_ALIGNMENT: u32 = 4096;

pub(super) fn bad(message: impl Into<String>, pos: Pos) -> Diagnostic {
    Diagnostic::new(Code::BadDeclaration, message).at(pos)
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

pub(super) fn check_frame(body: &Body, limits: Option<&Limits>) -> Result<(), Diagnostic> {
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
        return Err(bad(format!("imported data `{}` cannot have bytes", data.name), data.pos));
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
    let data = decls.data.iter().map(|it| (&it.name, it.linkage, it.pos));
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
