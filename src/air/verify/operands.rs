//! Checks that an instruction names only what exists and what it can take. SSA's verifier shares them.

use crate::air::{
    Callee, Declarations, FunctionId, Imm, Label, Shape, ShapeKind, Signature, SignatureId, Symbol,
};
use crate::base::Id;
use crate::catalog::{Intrinsic, IntrinsicInfo, OperandKind, Regions, Role, TrapKind, Type};

/// Refuses an intrinsic on the sandboxed memory in a module that has none.
#[inline]
pub(crate) fn check_memory(decls: &Declarations, intrinsic: Intrinsic) -> Result<(), &'static str> {
    let IntrinsicInfo { effects, operands, params, .. } = intrinsic.info();
    let lacks_memory = decls.memory.is_none() && effects.reads.with(effects.writes).overlaps(Regions::MEMORY);
    // Segments belong to the region of memory, but what takes a segment and no address touches only that.
    if lacks_memory && !(*operands == [OperandKind::Segment] && params.is_empty()) {
        Err("needs a `memory` declaration")
    } else {
        Ok(())
    }
}

/// Whether a value of this type can lie in raw memory.
fn can_be_stored(ty: Type) -> bool {
    let role = |verb| Intrinsic::named(&format!("{ty}.{verb}")).map(|it| it.info().role);
    matches!((role("load"), role("store")), (Some(Role::Load(_)), Some(Role::Store(_))))
}

/// Checks the signature of a `va.arg`.
pub(crate) fn check_va_arg(signature: &Signature) -> Result<(), &'static str> {
    let is_promoted = |shape: &Shape| {
        shape.kind == ShapeKind::Scalar && (shape.fields[0].ty == Type::F32 || shape.size < Type::I32.bytes())
    };
    if signature.params != [Type::Ptr] {
        Err("takes a list, as in `va.arg (ptr) -> i32`")
    } else if signature.result_shapes().iter().any(is_promoted) {
        Err("cannot read an f32 or what is narrower than an i32, since C passes those as f64 and i32")
    } else if !signature.results.iter().copied().all(can_be_stored) {
        Err("can read only what has a raw `load`")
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
    // Nearly every instruction is one of these.
    match kinds {
        [] | [OperandKind::Constant | OperandKind::Number] => Ok(()),
        [OperandKind::Local] if (imm.part(0) as usize) < sizes.locals => Ok(()),
        _ => check_each_operand(decls, sizes, label_lists, kinds, imm),
    }
}

#[inline(never)]
fn check_each_operand(
    decls: &Declarations,
    sizes: &Sizes,
    label_lists: &[Vec<Label>],
    kinds: &[OperandKind],
    imm: Imm,
) -> Result<(), &'static str> {
    let is_function = |id: usize| decls.can_name(FunctionId::new(id));
    for (index, kind) in kinds.iter().enumerate() {
        let id = imm.part(index) as usize;
        let exists = match kind {
            OperandKind::Constant | OperandKind::Number => true,
            OperandKind::Local => id < sizes.locals,
            OperandKind::Label => id < sizes.labels,
            OperandKind::Labels => {
                label_lists.get(id).is_some_and(|list| list.iter().all(|it| it.index() < sizes.labels))
            }
            OperandKind::Callee if is_function(id) => {
                check_call_site(decls, imm.callee())?;
                true
            }
            OperandKind::Callee => false,
            OperandKind::Function if is_function(id) && decls.signature_of(FunctionId::new(id)).variadic => {
                return Err("cannot make a `func` of a variadic function");
            }
            OperandKind::Function => is_function(id),
            OperandKind::Signature => {
                decls.signatures.get(SignatureId::new(id)).is_some_and(|found| !found.variadic)
            }
            OperandKind::String => id < decls.strings.len(),
            OperandKind::Binding => id < decls.bindings.len(),
            OperandKind::Global => id < decls.globals.len(),
            OperandKind::Table => id < decls.tables.len(),
            OperandKind::Segment => id < decls.segments.len(),
            OperandKind::Elements => id < decls.elements.len(),
            OperandKind::Tag => id < decls.tags.len(),
            OperandKind::Trap => id < TrapKind::ALL.len(),
            OperandKind::Symbol => match imm.symbol() {
                Symbol::Slot(_) => id < sizes.slots,
                Symbol::Data(_) => id < decls.data.len(),
                Symbol::Global(_) => id < decls.globals.len(),
                Symbol::Function(_) => is_function(id),
            },
        };
        if !exists {
            return Err("names something that is not declared here, or that it cannot take");
        }
    }
    let source = match kinds {
        [OperandKind::Table, OperandKind::Table] => decls.tables[imm.second()].ty,
        [OperandKind::Table, OperandKind::Elements] => decls.elements[imm.second()].ty,
        _ => return Ok(()),
    };
    if decls.tables[imm.id()].ty != source {
        return Err("cannot copy between elements of different types");
    }
    Ok(())
}

/// A call of a variadic function lists its own argument types, which must start with the declared ones.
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
        // The widths come first, so that the cost is the site's, which has been counted.
        site.width() >= declared.width()
            && site.param_shapes().starts_with(&declared.param_shapes())
            && site.result_shapes() == declared.result_shapes()
            && (declared.variadic || !has_extra)
            && (decls.is_import(callee.function)
                || site.params[declared.params.len()..].iter().copied().all(can_be_stored))
    };
    if !decls.signatures.get(site).is_some_and(fits) {
        return Err("lists types that the function does not take");
    }
    Ok(())
}
