//! AIR, the typed stack code that every front end produces and every backend consumes.
//!
//! Make a [`Module`] with its builder methods or [`parse`] one, then [`verify`] it.

mod attribute;
mod builder;
mod cfg;
mod constants;
mod data;
mod declarations;
mod edit;
mod entry;
mod inst;
mod items;
mod locations;
pub mod passes;
mod signature;
pub(crate) mod text;
mod verify;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use attribute::Attribute;
pub use builder::BodyBuilder;
pub use cfg::{Cfg, EdgeKind};
pub(crate) use constants::ConstantPool;
pub use data::{Data, DataItem};
pub(crate) use declarations::*;
pub use declarations::{
    BindingId, DataId, Declarations, Element, Elements, ElementsId, FunctionId, GlobalId, Linkage, Segment,
    SegmentId, SignatureId, Size, Storage, TableId, Tag, TagId,
};
#[cfg(any(feature = "object", feature = "wasm"))]
pub(crate) use entry::PROCESS_ENTRY;
pub use inst::{Callee, Inst, Symbol};
pub(crate) use inst::{Imm, Operand};
pub(crate) use items::Item;
pub(crate) use locations::Locations;
pub(crate) use signature::{Field, ShapeKind, type_list};
pub use signature::{Shape, Signature};
pub use text::parse;
pub(crate) use verify::{
    Sizes, check_declarations, check_memory, check_operands, check_slots, check_va_arg, note_declared_types,
};
pub use verify::{StackTypes, Verified, verify};

pub use crate::base::BlockId;
use crate::base::{IdVec, ids};
use crate::catalog::{Constant, OperandKind, Type};

ids! {
    /// A parameter or local of one function. Parameters come first.
    pub struct LocalId;
    /// A piece of stack memory of one function.
    pub struct SlotId;
    /// A place to jump to in one function.
    pub struct Label;
    /// The case labels of a `switch`.
    pub(crate) struct LabelsId;
}

/// Declarations, and the code of the functions among them. It prints as AIR text.
#[derive(Clone, Debug, Default)]
pub struct Module {
    pub(crate) decls: Arc<Declarations>,
    /// Imports have an empty body.
    pub(crate) bodies: IdVec<FunctionId, Body>,
}

/// The code of one function.
#[derive(Clone, Debug, Default)]
pub(crate) struct Body {
    pub locals: IdVec<LocalId, Type>,
    pub slots: IdVec<SlotId, StackSlot>,
    pub label_count: u32,
    pub label_lists: IdVec<LabelsId, Vec<Label>>,
    pub code: Vec<Inst>,
    pub constants: ConstantPool,
    /// Names are for text and messages only; compiled input has none.
    pub local_names: BTreeMap<LocalId, String>,
    pub label_names: BTreeMap<Label, String>,
}

impl Body {
    /// Inserts locals before the one numbered `first`, and renumbers the uses of those that follow.
    pub fn insert_locals(&mut self, first: u32, types: &[Type]) {
        self.locals.splice(first as usize..first as usize, types.iter().copied());
        self.local_names.clear();
        for inst in &mut self.code {
            if inst.operand_kinds() == [OperandKind::Local] && inst.imm.part(0) >= first {
                inst.imm = Imm::pair(inst.imm.part(0) + types.len() as u32, 0);
            }
        }
    }
}

/// Stack memory, whose contents at entry are unspecified.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StackSlot {
    pub(crate) name: String,
    /// Its size in bytes.
    pub size: u32,
    /// What its address is a multiple of.
    pub align: u32,
}

impl Module {
    /// What the module declares.
    pub fn declarations(&self) -> &Declarations {
        &self.decls
    }

    /// The parameters of a function that it defines, and then its other locals.
    pub fn locals(&self, function: FunctionId) -> impl Iterator<Item = (LocalId, Type)> {
        self.bodies.get(function).into_iter().flat_map(|body| body.locals.entries().map(|(id, &ty)| (id, ty)))
    }

    /// The stack memory of a function that it defines.
    pub fn slots(&self, function: FunctionId) -> impl Iterator<Item = (SlotId, &StackSlot)> {
        self.bodies.get(function).into_iter().flat_map(|body| body.slots.entries())
    }

    /// The constant that an instruction of a function pushes, whatever its type.
    pub fn constant(&self, function: FunctionId, inst: &Inst) -> Option<Constant> {
        self.bodies.get(function)?.constants.pushed_by(inst)
    }

    /// The instructions of a function.
    pub fn code(&self, function: FunctionId) -> &[Inst] {
        self.bodies.get(function).map_or(&[], |body| &body.code)
    }
}
