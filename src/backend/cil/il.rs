//! IL and the members that it names, with all that `tables/cil` says about them.

use std::borrow::Cow;

use crate::catalog::{Intrinsic, Opcode, Type};

include!(concat!(env!("OUT_DIR"), "/cil.rs"));

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

ids! {
    /// A row of `instructions.toml`.
    Instruction;
    ClassId;
    FieldId;
    MethodId;
    /// A name or a string literal.
    TextId;
    /// A place in one method.
    Label;
}

pub struct InstructionInfo {
    pub name: &'static str,
    pub code: u16,
    /// By how much it deepens the stack, unless that depends on what it names.
    pub change: Option<i32>,
    /// Whether control never passes to the next instruction.
    pub stops: bool,
}

impl Instruction {
    pub fn info(self) -> &'static InstructionInfo {
        &INSTRUCTIONS[self.index()]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ty {
    pub class: ClassId,
    pub shape: Shape,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    Plain,
    Array,
    Reference,
}

impl From<ClassId> for Ty {
    fn from(class: ClassId) -> Ty {
        Ty { class, shape: Shape::Plain }
    }
}

impl Ty {
    pub fn by_reference(self) -> Ty {
        Ty { shape: Shape::Reference, ..self }
    }
}

bitflags::bitflags! {
    /// What is said of a class or member. Without `PUBLIC`, only its own assembly sees it.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Modifiers: u16 {
        const PUBLIC = 1;
        const STATIC = 1 << 1;
        const VIRTUAL = 1 << 2;
        const OVERRIDE = 1 << 3;
        const ABSTRACT = 1 << 4;
        const SEALED = 1 << 5;
        const READONLY = 1 << 6;
        /// Never inlined. .NET then also keeps its frame during a call in tail position.
        const OPAQUE = 1 << 7;
        /// .NET supplies its code, as for a delegate.
        const RUNTIME = 1 << 8;
    }
}

/// Where a class of .NET is found.
#[derive(Clone, Copy)]
pub struct Home {
    pub assembly: &'static str,
    pub namespace: &'static str,
}

#[derive(Clone, Copy)]
pub struct Class {
    pub name: &'static str,
    /// What the tables and listings call it.
    pub alias: &'static str,
    /// Absent for one of the assembly's own.
    pub home: Option<Home>,
    /// The byte that stands for a built-in type in a signature.
    pub element: Option<u8>,
    pub is_value: bool,
    pub extends: Option<ClassId>,
    pub modifiers: Modifiers,
    /// Its size, if the tables fix that.
    pub bytes: Option<u32>,
}

#[derive(Clone, Copy)]
pub struct Field {
    pub name: TextId,
    pub class: ClassId,
    pub ty: Ty,
    pub modifiers: Modifiers,
    /// The value of a member of an enumeration.
    pub literal: Option<i32>,
}

#[derive(Clone, Copy)]
pub struct Param {
    pub name: TextId,
    pub ty: Ty,
    pub is_out: bool,
}

#[derive(Clone)]
pub struct Method {
    pub name: TextId,
    pub class: ClassId,
    pub modifiers: Modifiers,
    /// Without `this`.
    pub params: Cow<'static, [Param]>,
    pub result: Option<Ty>,
    pub locals: Cow<'static, [Ty]>,
    /// Empty for an abstract method, and for one of .NET's.
    pub code: Cow<'static, [Op]>,
}

#[derive(Clone, Copy, Debug)]
pub enum Variable {
    /// `this` is the first, where there is one.
    Argument(u32),
    Local(u32),
}

/// An instruction with its operand, or a mark between instructions.
#[derive(Clone, Copy, Debug)]
pub enum Op {
    Plain(Instruction),
    Jump(Instruction, Label),
    Method(Instruction, MethodId),
    Field(Instruction, FieldId),
    Type(Instruction, ClassId),
    I32(i32),
    I64(i64),
    F32(f32),
    F64(f64),
    Text(TextId),
    Load(Variable),
    Store(Variable),
    Address(Variable),
    /// This many of `Case` follow it.
    Switch(u32),
    Case(Label),
    Label(Label),
    Try,
    Catch(ClassId),
    Finally,
    EndTry,
}

/// Code without labels that takes its operands from the stack, and can stand in any method.
pub struct Sequence {
    pub locals: &'static [Ty],
    pub steps: &'static [Step],
}

pub enum Step {
    /// A jump among these leads to the AIR instruction's label.
    Op(Op),
    /// Loads that operand of the AIR instruction.
    Operand(usize),
    /// Loads the number of its position.
    Site,
    Environment,
}

/// How a type of AIR is held. The sequences are those of its row.
pub struct Held {
    pub air: Type,
    pub cil: Ty,
    pub from_bits: Sequence,
    pub to_bits: Sequence,
    pub print: Sequence,
    /// Makes a value from .NET code valid, such as a null string.
    pub admit: Sequence,
}

impl Held {
    pub fn find(ty: Type) -> Option<&'static Held> {
        TYPES.iter().find(|held| held.air == ty)
    }

    /// For a type of a module that [`super::support::check`] has passed.
    pub fn of(ty: Type) -> &'static Held {
        Held::find(ty).expect("a module with another type is refused")
    }
}
