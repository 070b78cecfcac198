//! One function of machine instructions, in flat arenas.
//!
//! Virtual registers are in SSA form, with block parameters. A constant one has no definition: the allocator
//! makes it wherever it is needed. Instructions are stored in the order of the function's [`Flow`].

use std::ops::Range;

use super::abi::{AbiId, WORD};
use super::{Class, Cond, Kind, PReg, RegSet, Role, Row, RowInfo, SymbolId, Target};
use crate::air::{self, BindingId, BlockId, DataId, FunctionId, GlobalId, SlotId, StackSlot, StringId};
use crate::base::{Id, IdVec, List, Pool, ids};
use crate::catalog::{Intrinsic, TrapKind, Type};
use crate::diag::Pos;

/// A physical or virtual register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reg(pub(crate) u32);

impl Reg {
    /// An address's missing base or index. Physical registers come before it, and virtual ones after.
    pub(crate) const NONE: Reg = Reg(PReg::COUNT as u32);
    const FIRST_VIRTUAL: usize = PReg::COUNT + 1;

    #[inline]
    pub(crate) fn is_virtual(self) -> bool {
        self.0 > Reg::NONE.0
    }

    #[inline]
    pub(crate) fn physical(self) -> Option<PReg> {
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
        Reg((index + Reg::FIRST_VIRTUAL) as u32)
    }

    #[inline]
    fn index(self) -> usize {
        (self.0 as usize).wrapping_sub(Reg::FIRST_VIRTUAL)
    }
}

ids! {
    /// A constant that is wider than a word, in its function's pool.
    pub struct PoolId;
}

/// What a constant register holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Known {
    Bits(u64),
    Pooled(PoolId),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Virtual {
    pub class: Class,
    /// What a move must keep of it: 4 or more. A general register has zeros above those.
    pub bytes: u8,
    /// Whether stack maps list it.
    pub is_reference: bool,
    pub constant: Option<Known>,
}

impl Virtual {
    /// The least that a move copies.
    pub const NARROW: u8 = 4;

    /// One that holds a word.
    #[inline]
    pub fn new(class: Class) -> Virtual {
        Virtual { class, bytes: WORD as u8, is_reference: false, constant: None }
    }

    #[inline]
    pub fn of(ty: Type) -> Virtual {
        Virtual { bytes: Virtual::NARROW.max(ty.bytes() as u8), ..Virtual::new(ty.class()) }
    }

    #[inline]
    pub fn constant(class: Class, bits: u64) -> Virtual {
        let bytes = if u32::try_from(bits).is_ok() { Virtual::NARROW } else { WORD as u8 };
        Virtual { bytes, constant: Some(Known::Bits(bits)), ..Virtual::new(class) }
    }

    /// The words that it takes in the frame.
    #[inline]
    pub fn words(&self) -> u32 {
        u32::from(self.bytes).div_ceil(WORD)
    }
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
    /// The allocator's slot that starts at this word.
    Spill(u32),
    /// The caller's outgoing area.
    Incoming,
    Outgoing,
    /// Where the outgoing area lay before the function allocated stack. A tail call takes its arguments from there.
    FirstOutgoing,
}

/// Code or data whose address is known only when linking.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Symbol {
    /// A function's body; for a C import, a thunk that the program's convention reaches it by.
    Function(FunctionId),
    /// A function as C calls it: a C import itself, or else a thunk if there is one, or else the body.
    CEntry(FunctionId),
    /// The handler made from an intrinsic's row. Ahead of time, a C function with the intrinsic's signature.
    Handler(Intrinsic),
    /// Code that forwards a call to the function in the context's `callee`.
    CallForeign,
    /// The handler that calls an import.
    CallImport,
    /// The same for a call that is caught.
    TryCallImport,
    /// The handlers of `exn.new` and `exn.values`.
    NewException,
    ExceptionValues,
    /// The handler that gives a context the globals of the thread that it now runs on.
    FindThreadGlobals,
    /// The handler by which a thunk that C has called runs its function.
    Callback,
    /// Code that is jumped to in place of a return, and goes on at the landing of the call that was waiting.
    Unwind,
    /// The stub by which Rust calls a program that has no store.
    #[cfg_attr(not(jit_host), expect(dead_code))]
    TypedEntry,
    /// The table of those landings.
    Landings,
    /// The storage of a global. This and what follows exist only ahead of time.
    Global(GlobalId),
    Binding(BindingId),
    Data(DataId),
    /// A word that holds the address of an import or export.
    Address(air::Symbol),
    /// A word that holds the distance from a thread's pointer to its copy of a thread global; on Windows, from the start of the
    /// module's part.
    ThreadOffset(GlobalId),
    /// On Windows, the number of that part.
    ThreadIndex,
    /// What a `func` points to.
    Record(FunctionId),
    /// What a `str` points to.
    String(StringId),
    /// `void handler(int kind, int source_offset)`.
    TrapHandler,
    /// A symbol of a [`super::Module`].
    Declared(SymbolId),
}

impl Symbol {
    /// The function whose body or thunk it is.
    #[inline]
    pub fn function(self) -> FunctionId {
        let (Symbol::Function(function) | Symbol::CEntry(function)) = self else {
            unreachable!("{self:?} is neither a body nor a thunk")
        };
        function
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Operand {
    Reg(Reg),
    Imm(i64),
    Mem(Address),
    /// Memory at an offset within a part of the frame.
    Frame(Area, i32),
    /// Read-only memory that holds these bits, and then zeros. It is aligned for any access.
    Literal(u64),
    /// The same for a constant of the function's pool.
    Pooled(PoolId),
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
        matches!(
            self,
            Operand::Mem(_)
                | Operand::Frame(..)
                | Operand::Literal(_)
                | Operand::Pooled(_)
                | Operand::Symbol(_)
        )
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
    /// Whether it runs so seldom that its code goes after all other.
    pub is_rare: bool,
    /// If all that its branch tests is whether its last call has thrown, and nothing looks at the exception unless it has:
    /// the edge that it then takes. The test need not run.
    pub thrown_edge: Option<u8>,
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

/// What a trap does.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum OnTrap {
    /// Executes an invalid instruction.
    #[default]
    Halt,
    /// Calls `Symbol::TrapHandler` first.
    Call,
    /// Returns from the entry stub, through the context.
    Unwind,
}

/// What a function's code may count on around it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Setting {
    /// The operating system's convention, which gives the red zone.
    pub platform: AbiId,
    pub on_trap: OnTrap,
    /// Whether the prologue compares the stack pointer with the context's bound. If not, it probes.
    pub checks_stack: bool,
    pub has_stack_maps: bool,
    /// Whether the module throws or catches, so that its calls need landings.
    pub has_exceptions: bool,
    /// Whether Windows unwinds it, and finds its thread globals.
    pub is_for_windows: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Function {
    pub abi: AbiId,
    pub setting: Setting,
    pub has_doubled_vectors: bool,
    pub virtuals: IdVec<Reg, Virtual>,
    pub blocks: IdVec<BlockId, Block>,
    pub insts: Pool<Inst>,
    pub operands: Pool<Operand>,
    pub edges: Pool<Edge>,
    pub regs: Pool<Reg>,
    pub cases: Pool<u32>,
    pub pool: IdVec<PoolId, u128>,
    pub slots: IdVec<SlotId, StackSlot>,
    /// Words of those slots that hold a reference, or null, during every call.
    pub slot_references: Vec<(SlotId, u32)>,
    /// Registers that the allocator must leave alone.
    pub reserved: RegSet,
    /// Those of them that it writes.
    pub written: RegSet,
    /// The bytes of arguments that it receives on the stack.
    pub incoming_bytes: u32,
    pub outgoing_bytes: u32,
    /// If it allocates stack: the register that keeps the stack pointer of the prologue's end.
    pub anchor: Option<PReg>,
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
        self.pool.clear();
        self.slots.clear();
        self.slot_references.clear();
        (self.reserved, self.written) = (RegSet::EMPTY, RegSet::EMPTY);
        (self.incoming_bytes, self.outgoing_bytes) = (0, 0);
        self.anchor = None;
    }

    /// A register of type `ty`, which is wider than a word, that holds these bits.
    pub fn pooled(&mut self, ty: Type, bits: u128) -> Virtual {
        Virtual { constant: Some(Known::Pooled(self.pool.add(bits))), ..Virtual::of(ty) }
    }

    /// The bytes of arguments that it removes from the stack as it returns.
    pub fn popped_bytes(&self, target: &Target) -> u32 {
        if target.abi(self.abi).callee_pops { self.incoming_bytes } else { 0 }
    }

    /// The indices of a block's instructions.
    #[inline]
    pub fn range(&self, block: BlockId) -> Range<usize> {
        self.blocks[block].insts.range()
    }

    /// The index of a block's first edge in `edges`.
    #[inline]
    pub fn first_edge(&self, block: BlockId) -> usize {
        self.blocks[block].edges.range().start
    }

    #[inline]
    pub fn terminator(&self, block: BlockId) -> &Inst {
        &self.insts.items[self.range(block).end - 1]
    }

    /// Whether a call is one of Rust's code for an operation. That has C's convention. If the call says otherwise, it saves
    /// the difference around itself.
    pub fn calls_handler(&self, call: &Inst) -> bool {
        matches!(
            self.operands[call.operands][0],
            Operand::Symbol(
                Symbol::Handler(_)
                    | Symbol::CallImport
                    | Symbol::TryCallImport
                    | Symbol::NewException
                    | Symbol::ExceptionValues
                    | Symbol::FindThreadGlobals
            )
        )
    }

    /// Whether it calls anything but handlers, which watch the stack themselves.
    pub fn may_recurse(&self, target: &Target) -> bool {
        self.insts
            .items
            .iter()
            .any(|inst| target.row(inst.row).kind == Kind::Call && !self.calls_handler(inst))
    }

    /// Calls `visit` with each register that an instruction names, and what it does with it.
    #[inline]
    pub fn each_reg(&self, inst: &Inst, row: &RowInfo, mut visit: impl FnMut(Reg, Role, Option<PReg>)) {
        for (index, operand) in self.operands[inst.operands].iter().enumerate() {
            match *operand {
                Operand::Reg(reg) => visit(reg, row.operands[index].role, row.operands[index].fixed),
                Operand::Mem(Address { base, index, .. }) => {
                    visit(base, Role::Use, None);
                    visit(index, Role::Use, None);
                }
                Operand::In(reg, fixed) => visit(reg, Role::Use, Some(fixed)),
                Operand::Out(reg, fixed) => visit(reg, Role::Def, Some(fixed)),
                _ => {}
            }
        }
    }
}
