//! One function of machine instructions, in flat arenas.
//!
//! Virtual registers are in SSA form, with block parameters. A constant one has no definition: the allocator
//! makes it wherever it is needed. Instructions are stored in the order of the function's [`Flow`].

use std::ops::Range;

use super::abi::AbiId;
use super::{Class, Cond, PReg, RegSet, Role, Row, RowInfo};
use crate::air::{BlockId, FunctionId, SlotId, StackSlot};
use crate::base::{Id, IdVec, List, Pool};
use crate::catalog::{Intrinsic, TrapKind};
use crate::diag::Pos;

/// A physical or virtual register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Reg(pub u32);

impl Reg {
    /// An address's missing base or index.
    pub const NONE: Reg = Reg(PReg::COUNT as u32 - 1);

    #[inline]
    pub fn is_virtual(self) -> bool {
        self.0 >= PReg::COUNT as u32
    }

    #[inline]
    pub fn physical(self) -> Option<PReg> {
        (self.0 < Reg::NONE.0).then_some(PReg(self.0 as u8))
    }
}

impl From<PReg> for Reg {
    #[inline]
    fn from(reg: PReg) -> Reg {
        Reg(reg.0.into())
    }
}

/// Tables indexed by a register hold the virtual ones only.
impl Id for Reg {
    #[inline]
    fn new(index: usize) -> Reg {
        Reg((index + PReg::COUNT) as u32)
    }

    #[inline]
    fn index(self) -> usize {
        (self.0 as usize).wrapping_sub(PReg::COUNT)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Virtual {
    pub class: Class,
    /// Whether all but its low 32 bits are zero.
    pub is_narrow: bool,
    pub constant: Option<u64>,
}

/// `base + index * scale + displacement`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(Rust, packed)]
pub(crate) struct Address {
    pub base: Reg,
    pub index: Reg,
    pub displacement: i32,
    pub scale: u8,
}

impl Address {
    pub fn at(base: impl Into<Reg>, displacement: i32) -> Address {
        Address { base: base.into(), index: Reg::NONE, displacement, scale: 1 }
    }
}

/// A part of the stack frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Area {
    Local(SlotId),
    /// A word that the allocator uses.
    Spill(u32),
    /// The caller's outgoing area.
    Incoming,
    Outgoing,
}

/// Code or data whose address is known only when linking.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Symbol {
    Function(FunctionId),
    /// The handler made from an intrinsic's row.
    Handler(Intrinsic),
    /// The handler that calls an import.
    CallImport,
    /// Code that forwards a call to the function in the context's `callee`.
    CallForeign,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Operand {
    Reg(Reg),
    Imm(i64),
    Mem(Address),
    /// Memory at an offset within a part of the frame.
    Frame(Area, i32),
    /// Read-only memory that holds these bits.
    Literal(u64),
    /// A call's target, or the memory at the symbol.
    Symbol(Symbol),
    Cond(Cond),
    /// With no kind, the trap is the status that a handler has just returned.
    Trap(Option<TrapKind>, Pos),
    /// A value that must be in this register.
    In(Reg, PReg),
    /// A value that is left in this register.
    Out(Reg, PReg),
}

impl Operand {
    #[inline]
    pub fn is_memory(&self) -> bool {
        matches!(self, Operand::Mem(_) | Operand::Frame(..) | Operand::Literal(_))
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Inst {
    pub row: Row,
    /// For a call, the callee's convention.
    pub abi: AbiId,
    /// For a call, the bytes of arguments that it passes on the stack.
    pub stack_bytes: u32,
    pub operands: List<Operand>,
    pub pos: Pos,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Block {
    pub params: List<Reg>,
    /// The last is its terminator.
    pub insts: List<Inst>,
    pub edges: List<Edge>,
    /// For a switch, the index of the edge that each case takes; past them it takes edge 0.
    pub cases: List<u32>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Edge {
    pub target: BlockId,
    pub args: List<Reg>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Function {
    pub abi: AbiId,
    pub virtuals: IdVec<Reg, Virtual>,
    pub blocks: IdVec<BlockId, Block>,
    pub insts: Pool<Inst>,
    pub operands: Pool<Operand>,
    pub edges: Pool<Edge>,
    pub regs: Pool<Reg>,
    pub cases: Pool<u32>,
    pub slots: IdVec<SlotId, StackSlot>,
    /// Registers that the allocator must leave alone.
    pub reserved: RegSet,
    /// The bytes of arguments that it receives on the stack.
    pub incoming_bytes: u32,
    pub outgoing_bytes: u32,
}

impl Function {
    /// Empties it, keeping its buffers.
    pub fn clear(&mut self) {
        self.virtuals.clear();
        self.blocks.clear();
        self.insts.clear();
        self.operands.clear();
        self.edges.clear();
        self.regs.clear();
        self.cases.clear();
        self.slots.clear();
        (self.reserved, self.incoming_bytes, self.outgoing_bytes) = Default::default();
    }

    /// The indices of a block's instructions.
    #[inline]
    pub fn range(&self, block: BlockId) -> Range<usize> {
        self.blocks[block].insts.range()
    }

    #[inline]
    pub fn terminator(&self, block: BlockId) -> &Inst {
        &self.insts.items[self.range(block).end - 1]
    }

    /// Calls `visit` with each register that an instruction names, and what it does with it.
    #[inline]
    pub fn each_reg(&self, inst: &Inst, row: &RowInfo, mut visit: impl FnMut(Reg, Role, Option<PReg>)) {
        for (index, operand) in self.operands[inst.operands].iter().enumerate() {
            match *operand {
                Operand::Reg(reg) => visit(reg, row.operands[index].role, row.operands[index].fixed),
                Operand::Mem(Address { base, index, .. }) => {
                    [base, index].into_iter().for_each(|reg| visit(reg, Role::Use, None))
                }
                Operand::In(reg, fixed) => visit(reg, Role::Use, Some(fixed)),
                Operand::Out(reg, fixed) => visit(reg, Role::Def, Some(fixed)),
                _ => {}
            }
        }
    }
}
