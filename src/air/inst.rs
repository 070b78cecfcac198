//! One instruction, in sixteen bytes.

use super::{
    BindingId, DataId, Declarations, ElementsId, FunctionId, GlobalId, Label, LabelsId, LocalId, SegmentId,
    Signature, SignatureId, SlotId, StringId, TableId, TagId,
};
use crate::base::Id;
use crate::catalog::{Constant, Control, Intrinsic, Opcode, OperandKind, Role, TrapKind, Type};
use crate::diag::Pos;

/// An AIR instruction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Inst {
    pub(crate) opcode: Opcode,
    /// The type of a constant. For an intrinsic, the verifier puts here what `any` stands for.
    pub(crate) ty: Type,
    /// `Intrinsic::NONE` unless the opcode is `intrinsic`.
    pub(crate) intrinsic: Intrinsic,
    pub(crate) pos: Pos,
    pub(crate) imm: Imm,
}

/// The operands of an instruction: two of 32 bits, or one of 64.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Imm(pub u64);

impl Imm {
    #[inline]
    pub fn pair(first: u32, second: u32) -> Imm {
        Imm(u64::from(first) | u64::from(second) << 32)
    }

    /// The first or second operand.
    #[inline]
    pub fn part(self, index: usize) -> u32 {
        (self.0 >> (32 * index)) as u32
    }

    /// The first operand, as an id.
    #[inline]
    pub fn id<I: Id>(self) -> I {
        I::new(self.part(0) as usize)
    }

    #[inline]
    pub fn second<I: Id>(self) -> I {
        I::new(self.part(1) as usize)
    }

    pub fn trap(self) -> TrapKind {
        TrapKind::ALL[self.part(0) as usize]
    }

    pub fn callee(self) -> Callee {
        Callee { function: self.id(), site: self.part(1).checked_sub(1).map(SignatureId) }
    }

    pub fn symbol(self) -> Symbol {
        match self.part(1) {
            Symbol::SLOT => Symbol::Slot(self.id()),
            Symbol::DATA => Symbol::Data(self.id()),
            Symbol::GLOBAL => Symbol::Global(self.id()),
            _ => Symbol::Function(self.id()),
        }
    }
}

/// What `call` calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Callee {
    pub(crate) function: FunctionId,
    pub(crate) site: Option<SignatureId>,
}

impl Callee {
    /// A variadic function, with the signature of this one call: every argument, and the function's results.
    pub fn variadic(function: FunctionId, site: SignatureId) -> Callee {
        Callee { function, site: Some(site) }
    }

    /// The function.
    pub fn function(self) -> FunctionId {
        self.function
    }

    /// What the call pops and pushes.
    #[inline]
    pub(crate) fn signature(self, decls: &Declarations) -> &Signature {
        &decls.signatures[self.site.unwrap_or(decls.functions[self.function].signature)]
    }
}

impl From<FunctionId> for Callee {
    fn from(function: FunctionId) -> Callee {
        Callee { function, site: None }
    }
}

/// Something with an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Symbol {
    /// Stack memory of the current function.
    Slot(SlotId),
    /// Data.
    Data(DataId),
    /// A global.
    Global(GlobalId),
    /// A function.
    Function(FunctionId),
}

// The second operand of an instruction says which kind of symbol its first one names.
impl Symbol {
    const SLOT: u32 = 0;
    const DATA: u32 = 1;
    const GLOBAL: u32 = 2;
    const FUNCTION: u32 = 3;
}

/// One operand on its way into an instruction; only a constant has a type, and a [`super::ConstantPool`] makes it.
#[derive(Clone, Copy)]
pub(crate) struct Operand(pub Imm, pub Type);

macro_rules! from {
    ($($from:ty => $to:ty: $convert:expr;)*) => {$(
        impl From<$from> for $to {
            #[inline]
            fn from(value: $from) -> $to {
                $convert(value)
            }
        }
    )*};
    (ids: $($id:ty)*) => { from! { $($id => Operand: |id: $id| id.0.into();)* } };
}

from!(ids: Label LabelsId LocalId BindingId FunctionId SignatureId GlobalId TableId SegmentId ElementsId StringId TagId);
from! {
    SlotId => Symbol: Symbol::Slot;
    DataId => Symbol: Symbol::Data;
    GlobalId => Symbol: Symbol::Global;
    FunctionId => Symbol: Symbol::Function;
    Imm => Operand: |imm| Operand(imm, Type::Bool);
    u32 => Operand: |number| Imm::pair(number, 0).into();
    TrapKind => Operand: |kind| (kind as u32).into();
    Callee => Operand: |Callee { function, site }| Imm::pair(function.0, site.map_or(0, |site| site.0 + 1)).into();
    Symbol => Operand: |symbol| Operand::from(match symbol {
        Symbol::Slot(id) => Imm::pair(id.0, Symbol::SLOT),
        Symbol::Data(id) => Imm::pair(id.0, Symbol::DATA),
        Symbol::Global(id) => Imm::pair(id.0, Symbol::GLOBAL),
        Symbol::Function(id) => Imm::pair(id.0, Symbol::FUNCTION),
    });
    Opcode => Inst: |opcode| Inst { opcode, ty: Type::Bool, intrinsic: Intrinsic::NONE, pos: Pos::NONE, imm: Imm(0) };
    Intrinsic => Inst: |intrinsic| Inst { intrinsic, ..Opcode::Intrinsic.into() };
}

impl Inst {
    /// An opcode or intrinsic with its operands.
    #[inline]
    pub(crate) fn new(op: impl Into<Inst>, operands: &[Operand]) -> Inst {
        match *operands {
            [] => op.into(),
            [Operand(imm, ty)] => Inst { imm, ty, ..op.into() },
            [first, second, ..] => Inst { imm: Imm::pair(first.0.part(0), second.0.part(0)), ..op.into() },
        }
    }

    /// Its opcode.
    pub fn opcode(&self) -> Opcode {
        self.opcode
    }

    /// The intrinsic that it applies.
    #[inline]
    pub fn intrinsic(&self) -> Option<Intrinsic> {
        (self.opcode == Opcode::Intrinsic).then_some(self.intrinsic)
    }

    /// The constant that it pushes, unless that is wide: [`Module::constant`](super::Module::constant) has those too.
    #[inline]
    pub fn constant(&self) -> Option<Constant> {
        (self.opcode == Opcode::Push && !self.ty.is_wide()).then_some(Constant::new(self.ty, self.imm.0))
    }

    /// The local that it reads or assigns to, and which of these it does.
    #[inline]
    pub fn local(&self) -> Option<(LocalId, Role)> {
        let info = self.intrinsic()?.info();
        matches!(info.operands, [OperandKind::Local]).then(|| (self.imm.id(), info.role))
    }

    /// The function that it calls by name.
    pub fn callee(&self) -> Option<FunctionId> {
        (self.operand_kinds() == [OperandKind::Callee]).then(|| self.imm.id())
    }

    /// For a call of any kind, the signature of what it calls. `decls` must be those of its module.
    #[inline]
    pub fn call_signature<'a>(&self, decls: &'a Declarations) -> Option<&'a Signature> {
        match self.opcode {
            Opcode::Call | Opcode::TailCall => Some(self.imm.callee().signature(decls)),
            Opcode::CallIndirect | Opcode::TailCallIndirect | Opcode::CallPtr => {
                Some(&decls.signatures[self.imm.id()])
            }
            _ => None,
        }
    }

    /// What it pops and pushes, where its operand says so: for a call, and for what works on a tag's values or on a list.
    #[inline]
    pub(crate) fn signature<'a>(&self, decls: &'a Declarations) -> Option<&'a Signature> {
        match self.opcode {
            Opcode::ExnNew => Some(&decls.signatures[decls.tags[self.imm.id()].new]),
            Opcode::ExnValues => Some(&decls.signatures[decls.tags[self.imm.id()].values]),
            Opcode::VaArg => Some(&decls.signatures[self.imm.id()]),
            _ => self.call_signature(decls),
        }
    }

    /// Whether it names labels that control may go to.
    #[inline]
    pub(super) fn is_jump(&self) -> bool {
        matches!(self.opcode.control(), Control::Jump | Control::Branch)
    }

    /// Whether it jumps on a bool.
    #[inline]
    pub(super) fn is_conditional(&self) -> bool {
        matches!(self.opcode, Opcode::JmpIf | Opcode::JmpIfNot)
    }

    /// For a `catch`, how many of the stack's lowest values its handler gets.
    pub(crate) fn kept(&self) -> u32 {
        self.imm.part(1)
    }

    /// The trap that it names.
    pub fn trap(&self) -> Option<TrapKind> {
        (self.operand_kinds() == [OperandKind::Trap]).then(|| self.imm.trap())
    }

    /// Its operand at `index`, if that is a plain number.
    pub fn number(&self, index: usize) -> Option<u32> {
        (self.operand_kinds().get(index) == Some(&OperandKind::Number)).then(|| self.imm.part(index))
    }

    /// For an intrinsic in verified code that can be reached, what `any` stands for in its row.
    pub fn any_type(&self) -> Option<Type> {
        self.intrinsic().map(|_| self.ty)
    }

    /// Where it came from.
    pub fn pos(&self) -> Pos {
        self.pos
    }

    /// The name of its intrinsic or opcode.
    pub fn name(&self) -> &'static str {
        self.intrinsic().map_or(self.opcode.name(), Intrinsic::name)
    }

    #[inline]
    pub(crate) fn operand_kinds(&self) -> &'static [OperandKind] {
        self.intrinsic().map_or(self.opcode.info().operands, |intrinsic| intrinsic.info().operands)
    }

    /// Its operand at `index`.
    pub(crate) fn operand(&self, index: usize) -> Operand {
        if self.operand_kinds().len() == 1 { Operand(self.imm, self.ty) } else { self.imm.part(index).into() }
    }
}
