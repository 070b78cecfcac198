//! Finds the wide types that a module holds, which a backend must declare among its capabilities.

use crate::air::{Body, Declarations, Inst, Module};
use crate::catalog::{Capabilities, Type};
use crate::diag::Pos;

fn of_declarations(decls: &Declarations) -> impl Iterator<Item = Type> {
    let signatures = decls.signatures.iter().flat_map(|it| it.params.iter().chain(&it.results).copied());
    signatures
        .chain(decls.globals.iter().map(|it| it.initial.ty))
        .chain(decls.bindings.iter().map(|it| it.ty))
}

/// Adds the types of the declarations, and of the intrinsics that `used` holds. With those of locals and
/// constants, that is every type which a value can have.
pub(crate) fn note_declared_types(decls: &Declarations, used: &mut Capabilities) {
    let intrinsics = used.clone();
    for ty in of_declarations(decls).chain(intrinsics.intrinsics().flat_map(|it| it.info().wide_types())) {
        used.set_type(ty, true);
    }
}

/// A place where the module holds the wide type `ty`, for messages.
#[cold]
pub(super) fn find_type(Module { decls, bodies }: &Module, ty: Type) -> Pos {
    let globals = decls.globals.iter().filter(|it| it.initial.ty == ty).map(|it| it.pos);
    let holds = |inst: &&Inst| {
        inst.ty == ty || inst.intrinsic().is_some_and(|it| it.info().wide_types().any(|named| named == ty))
    };
    let code = bodies.iter().flat_map(|body: &Body| &body.code).filter(holds).map(|inst| inst.pos);
    let functions = decls
        .functions
        .entries()
        .filter(|&(id, _)| bodies[id].locals.contains(&ty) || decls.signature_of(id).results.contains(&ty));
    code.chain(globals).chain(functions.map(|(_, it)| it.pos)).next().unwrap_or_default()
}
