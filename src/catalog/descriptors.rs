//! What the tables say about traps, regions, opcodes and SSA operations.

use super::{Intrinsic, OpcodeExample, Type};

include!(concat!(env!("OUT_DIR"), "/catalog.rs"));

impl TrapKind {
    /// What users are told.
    pub fn message(self) -> &'static str {
        TRAP_MESSAGES[self as usize]
    }
}

/// A set of the kinds of state that operations touch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Regions(pub(crate) u8);

impl Regions {
    /// No region.
    pub const NONE: Regions = Regions(0);
    /// Every region.
    pub const ALL: Regions = Regions(u8::MAX);

    /// The union.
    pub const fn with(self, other: Regions) -> Regions {
        Regions(self.0 | other.0)
    }

    /// Whether the two share a region.
    pub const fn overlaps(self, other: Regions) -> bool {
        self.0 & other.0 != 0
    }
}

/// What an operation does besides computing its result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Effects {
    /// The state that its result depends on.
    pub reads: Regions,
    /// The state that it changes.
    pub writes: Regions,
    /// Whether it may trap.
    pub traps: bool,
}

impl Effects {
    /// Whether it only computes a value from its operands.
    pub fn is_pure(self) -> bool {
        self == Effects::default()
    }

    /// Whether it must run even if its result is unused.
    pub fn is_observable(self) -> bool {
        self.traps || self.writes != Regions::NONE
    }
}

/// Where control goes after an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Control {
    Next,
    /// To one of its labels.
    Jump,
    /// To its label, or to the next instruction.
    Branch,
    /// Out of the function.
    Exit,
}

pub(crate) struct OpcodeInfo {
    pub operands: &'static [OperandKind],
    pub definition: Definition,
    pub raw: bool,
    /// Whether text spells it by its name.
    pub spelled: bool,
    pub examples: &'static [OpcodeExample],
}

#[derive(Clone, Copy)]
pub(crate) enum Definition {
    Primitive {
        control: Control,
        pops: &'static [Type],
    },
    /// `pushes` holds positions among the popped values, deepest first.
    Shuffle {
        pops: usize,
        pushes: &'static [u8],
    },
    Expansion {
        locals: &'static [Type],
        labels: usize,
        steps: &'static [Step],
    },
}

/// One instruction of an expansion.
pub(crate) struct Step {
    pub opcode: Opcode,
    pub intrinsic: Intrinsic,
    pub operands: &'static [StepOperand],
}

/// An operand of a [`Step`]: one of the expanded instruction's, a fresh label or local, or a literal.
#[derive(Clone, Copy)]
#[allow(dead_code, reason = "the table need not use every kind")]
pub(crate) enum StepOperand {
    Operand(usize),
    Label(usize),
    Local(usize),
    Number(u32),
    Constant(Type, u64),
}

impl Opcode {
    #[inline]
    pub(crate) fn info(self) -> &'static OpcodeInfo {
        &OPCODES[self as usize]
    }

    #[inline]
    pub(crate) fn control(self) -> Control {
        match self.info().definition {
            Definition::Primitive { control, .. } => control,
            _ => Control::Next,
        }
    }

    /// Literal checks on its meaning.
    pub fn examples(self) -> &'static [OpcodeExample] {
        self.info().examples
    }

    /// Whether it is neither a shuffle nor an expansion, so that each backend implements it.
    pub fn is_primitive(self) -> bool {
        matches!(self.info().definition, Definition::Primitive { .. })
    }

    /// For a primitive, the types that it pops first, such as a jump's condition.
    pub fn pops(self) -> &'static [Type] {
        if let Definition::Primitive { pops, .. } = self.info().definition { pops } else { &[] }
    }

    /// For a shuffle: how many values it pops, and which of them it pushes, deepest first.
    pub fn shuffle(self) -> Option<(usize, &'static [u8])> {
        match self.info().definition {
            Definition::Shuffle { pops, pushes } => Some((pops, pushes)),
            _ => None,
        }
    }
}

pub(crate) struct SsaOpInfo {
    pub attributes: &'static [OperandKind],
    /// The types of its first operands.
    pub takes: &'static [Type],
    pub rest: Rest,
    /// Present for terminators.
    pub edges: Option<EdgeCount>,
    pub spelled: bool,
}

/// What an SSA operation's remaining operands must match.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Rest {
    Nothing,
    Arguments,
    Results,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum EdgeCount {
    None,
    One,
    Two,
    Some,
}

impl SsaOp {
    pub(crate) fn info(self) -> &'static SsaOpInfo {
        &SSA_OPS[self as usize]
    }
}
