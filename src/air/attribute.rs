//! What is written after an operation's name, in AIR and SSA alike, as passes and backends see it.

use super::*;
use crate::catalog::{Constant, OperandKind, TrapKind};
use crate::diag::{Code, Diagnostic};

/// Declares [`Attribute`] from the kinds that lie wholly in an instruction, each with the function that reads it there.
macro_rules! attributes {
    ($($(#[$doc:meta])* $kind:ident($value:ty) = $read:expr;)*) => {
        /// One attribute of an instruction or SSA operation. Its descriptor lists the kinds that it takes.
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum Attribute<'a> {
            /// A constant, of any type.
            Constant(Constant),
            /// Text.
            String(&'a str),
            /// In AIR, the cases of a `switch`.
            Labels(&'a [Label]),
            /// In SSA, the number of the edge that each case of a `switch` takes.
            Cases(&'a [u32]),
            $($(#[$doc])* $kind($value),)*
        }

        impl<'a> Attribute<'a> {
            /// What descriptors call it.
            pub fn kind(self) -> OperandKind {
                match self {
                    Attribute::Constant(_) => OperandKind::Constant,
                    Attribute::String(_) => OperandKind::String,
                    Attribute::Labels(_) | Attribute::Cases(_) => OperandKind::Labels,
                    $(Attribute::$kind(_) => OperandKind::$kind,)*
                }
            }

            fn read(kind: OperandKind, imm: Imm, decls: &'a Declarations) -> Option<Self> {
                match kind {
                    OperandKind::Constant | OperandKind::Labels => None,
                    OperandKind::String => Some(Attribute::String(decls.strings.get(imm.id())?)),
                    $(OperandKind::$kind => Some(Attribute::$kind($read(imm))),)*
                }
            }

            fn operand(self, intern: impl FnOnce(&str) -> StringId) -> Option<Operand> {
                match self {
                    Attribute::Constant(_) | Attribute::Labels(_) | Attribute::Cases(_) => None,
                    Attribute::String(text) => Some(intern(text).into()),
                    $(Attribute::$kind(value) => Some(value.into()),)*
                }
            }
        }
    };
}

attributes! {
    /// A number, such as an offset or a lane.
    Number(u32) = |imm: Imm| imm.part(0);
    /// A kind of trap.
    Trap(TrapKind) = Imm::trap;
    /// In AIR, where a jump leads.
    Label(Label) = Imm::id;
    /// What a call calls.
    Callee(Callee) = Imm::callee;
    /// A function.
    Function(FunctionId) = Imm::id;
    /// A signature.
    Signature(SignatureId) = Imm::id;
    /// Something with an address.
    Symbol(Symbol) = Imm::symbol;
    /// A parameter or local.
    Local(LocalId) = Imm::id;
    /// An external binding.
    Binding(BindingId) = Imm::id;
    /// A global.
    Global(GlobalId) = Imm::id;
    /// A table.
    Table(TableId) = Imm::id;
    /// A segment of bytes.
    Segment(SegmentId) = Imm::id;
    /// A list of table elements.
    Elements(ElementsId) = Imm::id;
    /// A tag.
    Tag(TagId) = Imm::id;
}

impl<'a> Attribute<'a> {
    /// Attribute `index` of an operation that takes `kinds`. `None` for a constant or cases, which a function keeps.
    pub(crate) fn unpack(
        kinds: &[OperandKind],
        imm: Imm,
        index: usize,
        decls: &'a Declarations,
    ) -> Option<Self> {
        let imm = if kinds.len() == 1 { imm } else { Imm::pair(imm.part(index), 0) };
        Attribute::read(kinds[index], imm, decls)
    }

    /// Packs the attributes of the operation called `name`, if they are of the `kinds` that it takes and none is a
    /// constant or a list. Whether they name anything is for the verifier to say.
    pub(crate) fn pack(
        name: &str,
        kinds: &[OperandKind],
        attributes: &[Attribute],
        mut intern: impl FnMut(&str) -> StringId,
    ) -> Result<Imm, Diagnostic> {
        let refusal = || {
            let kinds = Vec::from_iter(kinds.iter().map(|kind| kind.name())).join(", ");
            let message = format!("`{name}` takes the attributes ({kinds}), but is given {attributes:?}");
            Diagnostic::new(Code::BadOperand, message)
        };
        if !attributes.iter().map(|attribute| attribute.kind()).eq(kinds.iter().copied()) {
            return Err(refusal());
        }
        let mut packed = Imm(0);
        for (index, &attribute) in attributes.iter().enumerate() {
            let Operand(imm, _) = attribute.operand(&mut intern).ok_or_else(refusal)?;
            packed = if index == 0 { imm } else { Imm::pair(packed.part(0), imm.part(0)) };
        }
        Ok(packed)
    }
}

impl Module {
    /// The attributes of one of a function's instructions, in the order of its descriptor.
    pub fn attributes(&self, function: FunctionId, inst: &Inst) -> Vec<Attribute<'_>> {
        let kinds = inst.operand_kinds();
        let attribute = |index| match kinds[index] {
            OperandKind::Constant => self.constant(function, inst).map(Attribute::Constant),
            OperandKind::Labels => {
                Some(Attribute::Labels(self.bodies.get(function)?.label_lists.get(inst.imm.id())?))
            }
            _ => Attribute::unpack(kinds, inst.imm, index, &self.decls),
        };
        (0..kinds.len()).map_while(attribute).collect()
    }
}
