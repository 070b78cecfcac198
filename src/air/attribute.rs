//! What is written after an operation's name, in AIR and SSA alike, as passes and backends see it.

use super::*;
use crate::catalog::{Constant, OperandKind, TrapKind};
use crate::diag::{Code, Diagnostic};

/// One attribute of an instruction or SSA operation. Its descriptor lists the kinds that it takes.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Attribute<'a> {
    /// A constant, of any type.
    Constant(Constant),
    /// A number, such as an offset or a lane.
    Number(u32),
    /// Text.
    String(&'a str),
    /// A kind of trap.
    Trap(TrapKind),
    /// In AIR, where a jump leads.
    Label(Label),
    /// In AIR, the cases of a `switch`.
    Labels(&'a [Label]),
    /// In SSA, the number of the edge that each case of a `switch` takes.
    Cases(&'a [u32]),
    /// What a call calls.
    Callee(Callee),
    /// A function.
    Function(FunctionId),
    /// A signature.
    Signature(SignatureId),
    /// Something with an address.
    Symbol(Symbol),
    /// A parameter or local.
    Local(LocalId),
    /// An external binding.
    Binding(BindingId),
    /// A global.
    Global(GlobalId),
    /// A table.
    Table(TableId),
    /// A segment of bytes.
    Segment(SegmentId),
    /// A list of table elements.
    Elements(ElementsId),
    /// A tag.
    Tag(TagId),
}

impl<'a> Attribute<'a> {
    /// What descriptors call it.
    pub fn kind(self) -> OperandKind {
        match self {
            Attribute::Constant(_) => OperandKind::Constant,
            Attribute::Number(_) => OperandKind::Number,
            Attribute::String(_) => OperandKind::String,
            Attribute::Trap(_) => OperandKind::Trap,
            Attribute::Label(_) => OperandKind::Label,
            Attribute::Labels(_) | Attribute::Cases(_) => OperandKind::Labels,
            Attribute::Callee(_) => OperandKind::Callee,
            Attribute::Function(_) => OperandKind::Function,
            Attribute::Signature(_) => OperandKind::Signature,
            Attribute::Symbol(_) => OperandKind::Symbol,
            Attribute::Local(_) => OperandKind::Local,
            Attribute::Binding(_) => OperandKind::Binding,
            Attribute::Global(_) => OperandKind::Global,
            Attribute::Table(_) => OperandKind::Table,
            Attribute::Segment(_) => OperandKind::Segment,
            Attribute::Elements(_) => OperandKind::Elements,
            Attribute::Tag(_) => OperandKind::Tag,
        }
    }

    /// Attribute `index` of an operation that takes `kinds`. `None` for a constant or cases, which a function keeps.
    pub(crate) fn unpack(
        kinds: &[OperandKind],
        imm: Imm,
        index: usize,
        decls: &'a Declarations,
    ) -> Option<Self> {
        let imm = if kinds.len() == 1 { imm } else { Imm::pair(imm.part(index), 0) };
        Some(match kinds[index] {
            OperandKind::Constant | OperandKind::Labels => return None,
            OperandKind::Number => Attribute::Number(imm.part(0)),
            OperandKind::String => Attribute::String(decls.strings.get(imm.id())?),
            OperandKind::Trap => Attribute::Trap(imm.trap()),
            OperandKind::Label => Attribute::Label(imm.id()),
            OperandKind::Callee => Attribute::Callee(imm.callee()),
            OperandKind::Function => Attribute::Function(imm.id()),
            OperandKind::Signature => Attribute::Signature(imm.id()),
            OperandKind::Symbol => Attribute::Symbol(imm.symbol()),
            OperandKind::Local => Attribute::Local(imm.id()),
            OperandKind::Binding => Attribute::Binding(imm.id()),
            OperandKind::Global => Attribute::Global(imm.id()),
            OperandKind::Table => Attribute::Table(imm.id()),
            OperandKind::Segment => Attribute::Segment(imm.id()),
            OperandKind::Elements => Attribute::Elements(imm.id()),
            OperandKind::Tag => Attribute::Tag(imm.id()),
        })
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
            let Operand(imm, _) = match attribute {
                Attribute::Constant(_) | Attribute::Labels(_) | Attribute::Cases(_) => return Err(refusal()),
                Attribute::Number(number) => number.into(),
                Attribute::String(text) => intern(text).into(),
                Attribute::Trap(kind) => kind.into(),
                Attribute::Label(label) => label.into(),
                Attribute::Callee(callee) => callee.into(),
                Attribute::Function(function) => function.into(),
                Attribute::Signature(signature) => signature.into(),
                Attribute::Symbol(symbol) => symbol.into(),
                Attribute::Local(local) => local.into(),
                Attribute::Binding(binding) => binding.into(),
                Attribute::Global(global) => global.into(),
                Attribute::Table(table) => table.into(),
                Attribute::Segment(segment) => segment.into(),
                Attribute::Elements(elements) => elements.into(),
                Attribute::Tag(tag) => tag.into(),
            };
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
