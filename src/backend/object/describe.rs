//! Which annexes a file gets: unwind data in the form of its system, and source lines.

use super::annex::{Annex, Placed};
use super::unit::{ItemId, Scope, Section, Unit};
use super::{Format, lines, unwind};
use crate::base::IdVec;

/// The annexes of an object of that format, or else of an executable.
pub(super) fn annexes(
    unit: &Unit,
    places: &IdVec<ItemId, Option<(Section, usize)>>,
    format: Option<Format>,
) -> Vec<Annex> {
    let functions = unit.functions(places).map(|(item, code, start)| Placed {
        name: &item.name,
        is_external: item.scope != Scope::Local,
        code,
        start,
    });
    let functions = Vec::from_iter(functions);
    let mut annexes = match format {
        _ if functions.is_empty() => return Vec::new(),
        None => unwind::indexed_dwarf(unit.processor.isa(), &functions),
        Some(Format::Elf) => vec![unwind::dwarf(unit.processor.isa(), &functions)],
        Some(Format::Coff) => unwind::win64(unit.processor.isa(), &functions),
    };
    annexes.extend(lines::sections(&functions, &unit.places));
    annexes
}
