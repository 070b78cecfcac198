//! Checks what a module and its functions declare, apart from their code. SSA's verifier shares them.

use rustc_hash::FxHashSet;

use crate::Limits;
use crate::air::{
    Body, Data, DataItem, Declarations, Element, FunctionId, Linkage, StackSlot, Storage, Symbol,
};
use crate::catalog::Type;
use crate::diag::{Code, Diagnostic, Pos};

/// The largest alignment that a slot or data may ask for: a page.
const MOST_ALIGNMENT: u32 = 4096;
/// Code reaches data by distances of 32 bits.
const MOST_DATA_BYTES: u64 = 1 << 30;

/// Frames are addressed by 32-bit displacements, whatever the limit says.
const MOST_FRAME_BYTES: usize = 1 << 30;

pub(super) fn bad(message: impl Into<String>, pos: Pos) -> Diagnostic {
    Diagnostic::new(Code::BadDeclaration, message).at(pos)
}

fn is_alignment(align: u32) -> bool {
    align.is_power_of_two() && align <= MOST_ALIGNMENT
}

pub(crate) fn check_slots(slots: &[StackSlot], limits: Option<&Limits>) -> Result<(), Diagnostic> {
    if let Some(slot) = slots.iter().find(|slot| !is_alignment(slot.align)) {
        let message =
            format!("the alignment of slot `{}` must be a power of two up to {MOST_ALIGNMENT}", slot.name);
        return Err(bad(message, Pos::NONE));
    }
    let most_bytes = limits.map_or(usize::MAX, |limits| limits.frame_bytes).min(MOST_FRAME_BYTES);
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
    let shaped = decls.signatures.iter().filter_map(|signature| signature.shapes.as_deref());
    if shaped.flatten().flatten().any(|shape| shape.fields.is_empty()) {
        return Err(bad("a struct needs at least one value", Pos::NONE));
    }
    // A borrowed string must not outlive the call that lent it.
    if let Some(global) = decls.globals.iter().find(|global| global.initial.ty == Type::Str) {
        return Err(bad(format!("global `{}` cannot hold a str", global.name), global.pos));
    }
    if let Some(tag) = decls.tags.iter().find(|tag| tag.types.contains(&Type::Str)) {
        return Err(bad(format!("tag `{}` cannot hold a str", tag.name), tag.pos));
    }
    let mut data_bytes = 0;
    for data in decls.data.iter() {
        check_data(decls, data).map_err(|cause| bad(format!("data `{}` {cause}", data.name), data.pos))?;
        data_bytes += data.size();
        if data_bytes > MOST_DATA_BYTES {
            return Err(Diagnostic::new(Code::Limit, "the module's data exceeds 1 GiB").at(data.pos));
        }
    }
    check_storage(decls, limits)?;
    check_elements(decls)?;
    check_visible_names(decls)
}

/// Checks the sizes of the memory and the tables, and what tables and their element lists hold.
fn check_storage(decls: &Declarations, limits: Option<&Limits>) -> Result<(), Diagnostic> {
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
        if !matches!(ty, Type::Func | Type::Ref | Type::Exn) {
            return Err(bad(format!("tables hold func, ref or exn, not {ty}"), pos));
        }
    }
    let Some(limits) = limits else { return Ok(()) };
    let mut elements = 0;
    for table in decls.tables.iter().filter(|table| table.linkage != Linkage::Import) {
        elements += u64::from(table.size.min);
        limits.check_tables(elements).map_err(|error| error.at(table.pos))?;
    }
    Ok(())
}

fn check_elements(decls: &Declarations) -> Result<(), Diagnostic> {
    for list in decls.elements.iter() {
        let fits = |item: &Element| match *item {
            Element::Null => true,
            Element::Global(global) => decls
                .globals
                .get(global)
                .is_some_and(|global| global.initial.ty == list.ty && !global.is_per_thread),
            Element::Function(function) => list.ty == Type::Func && can_be_func(decls, function),
        };
        if !list.items.iter().all(fits) {
            return Err(bad(format!("`{}` holds something that is not a {}", list.name, list.ty), list.pos));
        }
    }
    Ok(())
}

fn can_be_func(decls: &Declarations, function: FunctionId) -> bool {
    decls.can_name(function) && !decls.signature_of(function).variadic
}

/// The error continues a sentence that starts with the data's name.
fn check_data(decls: &Declarations, data: &Data) -> Result<(), String> {
    if data.linkage == Linkage::Import && data.size() > 0 {
        return Err("is an import, and cannot have bytes".into());
    } else if !is_alignment(data.align) {
        return Err(format!("needs an alignment that is a power of two up to {MOST_ALIGNMENT}"));
    }
    for item in &data.items {
        let exists = match *item {
            DataItem::Address(Symbol::Global(global), _) if decls.is_per_thread(global) => {
                return Err(
                    "cannot hold the address of a thread global, which has one for each thread".into()
                );
            }
            DataItem::Address(Symbol::Function(function), _) => decls.can_name(function),
            DataItem::Address(symbol, _) => decls.name_of(symbol).is_some(),
            DataItem::Func(function) if decls.can_name(function) && !can_be_func(decls, function) => {
                return Err("cannot hold a variadic function as a `func`".into());
            }
            DataItem::Func(function) => can_be_func(decls, function),
            DataItem::Bytes(_) | DataItem::Value(_) | DataItem::Zero(_) => true,
        };
        if !exists {
            return Err("names something that is not declared here, or that it cannot hold".into());
        }
    }
    Ok(())
}

/// The host finds bindings, imports and exports by name, so those names must be unique.
fn check_visible_names(decls: &Declarations) -> Result<(), Diagnostic> {
    let linked = decls.items().filter(|&(_, _, linkage, _)| linkage != Linkage::Private);
    check_unique(linked.map(|(_, name, _, pos)| (name, pos)))?;
    check_unique(decls.bindings.iter().map(|it| (&it.name, Pos::NONE)))
}

fn check_unique<'a>(mut names: impl Iterator<Item = (&'a String, Pos)>) -> Result<(), Diagnostic> {
    let mut seen = FxHashSet::default();
    match names.find(|&(name, _)| !seen.insert(name)) {
        Some((name, pos)) => {
            Err(Diagnostic::new(Code::DuplicateName, format!("`{name}` is declared twice")).at(pos))
        }
        None => Ok(()),
    }
}
