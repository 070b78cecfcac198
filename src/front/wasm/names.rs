//! Bounds long names. A byte or two of Wasm can refer to a name, and a listing spells it out each time.

use crate::air::{Declarations, Element, FunctionId, GlobalId, Module, TableId, TagId};
use crate::catalog::OperandKind;
use crate::diag::{Allowance, Diagnostic, NARROW, copying};

const MOST_PRIVATE_BYTES: usize = 1024;

/// A name from the name section is only for people to read, so it can be cut.
pub(super) fn shortened(name: &str) -> &str {
    &name[..name.floor_char_boundary(MOST_PRIVATE_BYTES)]
}

/// The names of imports and exports must stay whole, so each use of a long one counts.
pub(super) fn count_uses(Module { decls, bodies }: &Module, wide: &Allowance) -> Result<(), Diagnostic> {
    let Declarations { functions, globals, tables, elements, tags, .. } = &**decls;
    let mut names = (functions.iter().map(|it| &it.name))
        .chain(globals.iter().map(|it| &it.name))
        .chain(tables.iter().map(|it| &it.name))
        .chain(tags.iter().map(|it| &it.name));
    if names.all(|name| copying(name) <= NARROW) {
        return Ok(());
    }
    let count = |name: &str| {
        let hint = || "each use of an import or export counts if its name is longer than 1 KiB".to_owned();
        wide.spend_if_wide(copying(name)).map_err(|error| error.hint(hint()))
    };
    for inst in bodies.iter().flat_map(|body| &body.code) {
        for (index, kind) in inst.operand_kinds().iter().enumerate() {
            let id = inst.imm.part(index);
            match kind {
                OperandKind::Callee | OperandKind::Function => count(&functions[FunctionId(id)].name)?,
                OperandKind::Global => count(&globals[GlobalId(id)].name)?,
                OperandKind::Table => count(&tables[TableId(id)].name)?,
                OperandKind::Tag => count(&tags[TagId(id)].name)?,
                _ => {}
            }
        }
    }
    elements.iter().flat_map(|list| &list.items).try_for_each(|item| match *item {
        Element::Function(function) => count(&functions[function].name),
        Element::Global(global) => count(&globals[global].name),
        Element::Null => Ok(()),
    })
}
