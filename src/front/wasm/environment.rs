//! What lowering a function needs to know of its module, and Wasm's types as AIR's.

use wasmparser::{AbstractHeapType, HeapType, ValType};

use crate::air::{Signature, SignatureId};
use crate::catalog::{Constant, Type};

#[derive(Default)]
pub(super) struct Environment {
    /// By Wasm's type index. Equal types have one id.
    pub types: Vec<(SignatureId, Signature)>,
    /// For each function, how many values a call takes and gives.
    pub function_widths: Vec<usize>,
    /// For each tag, how many values it holds.
    pub tag_widths: Vec<usize>,
    /// For each global, its value if that is known and never changes.
    pub constants: Vec<Option<Constant>>,
}

impl Environment {
    pub fn signature(&self, ty: u32) -> SignatureId {
        self.types[ty as usize].0
    }

    /// How many values a type takes and gives, or 0 if there is none such.
    #[inline]
    pub fn width(&self, ty: u32) -> usize {
        self.types.get(ty as usize).map_or(0, |(_, signature)| signature.width())
    }

    /// The numbers of parameters and of results.
    pub fn arity(&self, ty: u32) -> (u32, u32) {
        let Signature { params, results, .. } = &self.types[ty as usize].1;
        (params.len() as u32, results.len() as u32)
    }
}

pub(super) fn value_type(ty: ValType) -> Type {
    match ty {
        ValType::I32 => Type::I32,
        ValType::I64 => Type::I64,
        ValType::F32 => Type::F32,
        ValType::F64 => Type::F64,
        ValType::V128 => Type::V128,
        ValType::Ref(reference) => reference_type(reference.heap_type()),
    }
}

/// The only other heap types that the validator admits are `func`, and the narrower one that it gives to `ref.func`.
pub(super) fn reference_type(ty: HeapType) -> Type {
    match ty {
        HeapType::Abstract { ty: AbstractHeapType::Extern, .. } => Type::Ref,
        HeapType::Abstract { ty: AbstractHeapType::Exn | AbstractHeapType::NoExn, .. } => Type::Exn,
        _ => Type::Func,
    }
}
