//! The description of a processor: its registers and its instruction rows. The tables fill it in.

use super::abi::{Abi, AbiId, WORD};
use super::{Class, PReg, RegSet};

/// A condition on the flags, by its index in the target's table. Opposites are neighbours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cond(pub(crate) u8);

impl Cond {
    /// Its opposite.
    pub(crate) fn negated(self) -> Cond {
        Cond(self.0 ^ 1)
    }
}

/// An instruction row, by its index in the target's table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row(pub(crate) u16);

/// What an instruction does with an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// Reads it, or the registers of its address.
    Use,
    /// Writes it, after reading everything else.
    Def,
    /// Writes it over the operand after it, so the two share a register.
    Tied,
    /// Writes it while the other operands are still needed.
    Early,
}

/// What a row accepts in one place.
#[derive(Clone, Copy, Debug)]
pub(crate) struct OperandRule {
    pub role: Role,
    pub class: Option<Class>,
    /// The one register that will do.
    pub fixed: Option<PReg>,
    /// The number of bytes that it touches in memory; 0 if it only takes the address.
    pub memory: Option<u8>,
    /// Whether that memory must be aligned to its size.
    pub needs_alignment: bool,
    /// The lowest and highest immediate.
    pub immediate: Option<(i64, i64)>,
    /// Tells which of those can be encoded, if not all can.
    pub is_encodable: Option<fn(i64) -> bool>,
    pub condition: bool,
    pub symbol: bool,
    pub trap: bool,
}

impl OperandRule {
    /// Whether it takes this immediate.
    #[inline]
    pub fn takes(&self, value: i64) -> bool {
        self.immediate.is_some_and(|(low, high)| (low..=high).contains(&value))
            && self.is_encodable.is_none_or(|is_encodable| is_encodable(value))
    }
}

/// What a row means to control flow and to the allocator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Plain,
    /// Defines the function's arguments, as `Out` operands.
    Entry,
    /// Takes `In` and `Out` operands, and clobbers what its ABI does not preserve.
    Call,
    /// Traps if its condition holds.
    TrapIf,
    /// A plain instruction that runs only if its condition holds.
    Conditional,
    Jump,
    Branch,
    Switch,
    Return,
    TailCall,
    Trap,
    /// Takes stack memory, which the frame must be planned for.
    Allocate,
    /// Gives the address of a thread global.
    ThreadAddress,
}

impl Kind {
    pub fn is_terminator(self) -> bool {
        matches!(self, Kind::Jump | Kind::Branch | Kind::Switch | Kind::Return | Kind::TailCall | Kind::Trap)
    }

    /// Whether it has so many edges, and these cases among them.
    pub fn fits_edges(self, edges: usize, cases: &[u32]) -> bool {
        match self {
            Kind::Switch => edges > 0 && cases.iter().all(|&edge| (edge as usize) < edges),
            Kind::Jump => edges == 1 && cases.is_empty(),
            Kind::Branch => edges == 2 && cases.is_empty(),
            _ => edges == 0 && cases.is_empty(),
        }
    }

    /// Whether its row is followed by a convention's `In` and `Out` operands.
    pub const fn is_variadic(self) -> bool {
        matches!(self, Kind::Entry | Kind::Call | Kind::Return | Kind::TailCall)
    }
}

/// What an instruction does with the flags register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flags {
    None,
    Read,
    Write,
    /// It may leave some unchanged, and so also reads them.
    Modify,
}

#[derive(Debug)]
pub(crate) struct RowInfo {
    pub name: &'static str,
    pub kind: Kind,
    pub operands: &'static [OperandRule],
    pub flags: Flags,
    pub clobbers: RegSet,
    /// Whether its first two sources may be exchanged.
    pub commutative: bool,
    /// Whether only the emitter may use it, on physical registers.
    pub physical: bool,
    /// Whether the tie need not be kept when no operand is in memory.
    pub untied: bool,
    /// Its uses, but for the sources of ties.
    pub reads: Places,
    /// Its definitions, by their roles.
    pub defs: Places,
    pub ties: Places,
    pub early: Places,
    /// Whether it has a fixed register, a clobber or further operands.
    pub is_constrained: bool,
}

/// Some of a row's operands, as a bit for each place. The allocator is quicker for looking at no others.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Places(pub u32);

impl Places {
    #[inline]
    pub fn has(self, place: usize) -> bool {
        self.0 >> place & 1 != 0
    }

    #[inline]
    pub fn with(self, others: Places) -> Places {
        Places(self.0 | others.0)
    }
}

impl Iterator for Places {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        let lowest = self.0.trailing_zeros();
        self.0 &= self.0.checked_sub(1)?;
        Some(lowest as usize)
    }
}

impl DoubleEndedIterator for Places {
    #[inline]
    fn next_back(&mut self) -> Option<usize> {
        let highest = self.0.checked_ilog2()?;
        self.0 ^= 1 << highest;
        Some(highest as usize)
    }
}

/// The one row of each kind that shapes a function.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Control {
    pub entry: Row,
    pub call: Row,
    pub trap_if: Row,
    pub jump: Row,
    pub branch: Row,
    pub switch: Row,
    pub r#return: Row,
    pub tail_call: Row,
    pub trap: Row,
    pub allocate: Row,
    pub thread_address: Row,
}

/// The rows that move a value of one class and size. Each takes a destination and a source, and keeps the flags.
#[derive(Debug)]
pub(crate) struct Moves {
    pub class: Class,
    pub bytes: u8,
    /// Whether loads and copies widen it to 32 bits with its sign, and not with zeros.
    pub is_signed: bool,
    pub load: Row,
    pub store: Row,
    pub copy: Row,
    /// Copies from a register of the other class.
    pub convey: Option<Row>,
    pub swap: Option<Row>,
}

include!(concat!(env!("OUT_DIR"), "/idioms.rs"));

/// The instructions by which a target does an [`Idiom`].
#[derive(Debug)]
pub(crate) struct Spelling {
    pub steps: &'static [(Row, &'static [Part])],
    /// The condition that then means true, for an idiom that gives one.
    pub condition: Option<Cond>,
}

/// An operand in a [`Spelling`].
#[derive(Clone, Copy, Debug)]
pub(crate) enum Part {
    Out,
    /// A narrow one has 32 bits.
    Input {
        place: usize,
        is_narrow: bool,
    },
    Number(i64),
    Temporary,
}

/// A processor: its registers, conditions, instruction rows and conventions.
#[derive(Clone, Debug)]
pub struct Target {
    pub(crate) name: &'static str,
    pub(crate) registers: &'static [&'static str],
    /// The registers of each class, the stack pointer included.
    pub(crate) classes: [RegSet; 2],
    pub(crate) stack_pointer: PReg,
    /// Where a call leaves its return address. Without one, a call pushes that.
    pub(crate) link: Option<PReg>,
    /// Points to a frame's record of its caller's. With one, registers are pushed in pairs.
    pub(crate) frame_pointer: Option<PReg>,
    /// Those that never hold a value: the three above, the platform's, and the emitter's own.
    pub(crate) unallocated: RegSet,
    /// What code in this process keeps its execution context in, and the base of its sandboxed memory.
    pub(crate) context: PReg,
    pub(crate) memory_base: PReg,
    /// The DWARF number of each register, and of the return address.
    #[cfg_attr(not(any(jit_host, feature = "object")), expect(dead_code))]
    pub(crate) dwarf: &'static [u8],
    #[cfg_attr(not(any(jit_host, feature = "object")), expect(dead_code))]
    pub(crate) dwarf_return: u8,
    pub(crate) conditions: &'static [&'static str],
    pub(crate) features: &'static [&'static str],
    /// Each feature and level, with a bit for every feature that it brings.
    #[cfg_attr(not(feature = "object"), expect(dead_code))]
    pub(crate) feature_sets: &'static [(&'static str, u64)],
    /// What an address can multiply its index by.
    pub(crate) index_scales: &'static [u8],
    /// What fills the space between functions.
    #[cfg_attr(not(any(jit_host, feature = "object")), expect(dead_code))]
    pub(crate) padding: u8,
    #[cfg_attr(not(feature = "object"), expect(dead_code))]
    pub(crate) largest_page: u32,
    /// Whether a store that faults on its second page may have written to its first.
    pub(crate) stores_tear: bool,
    /// The numbers of Linux's system calls, and other facts that differ between its ports.
    #[cfg_attr(not(feature = "object"), expect(dead_code))]
    pub(crate) linux: &'static [(&'static str, u32)],
    pub(crate) rows: &'static [RowInfo],
    pub(crate) control: Control,
    pub(crate) moves: &'static [Moves],
    /// The size of a `v128`, which is doubled for some batches.
    pub(crate) vector_bytes: u8,
    pub(crate) idioms: &'static [Spelling],
    pub(crate) abis: &'static [Abi],
    /// The convention of calls inside a program.
    pub(crate) program_abi: AbiId,
    /// That of Rust's `extern "C"` where the JIT runs, and of executables.
    pub(crate) host_abi: AbiId,
}

impl Target {
    /// Each row, with its name.
    pub fn rows(&self) -> impl Iterator<Item = (Row, &'static str)> + use<> {
        (0..).map(Row).zip(self.rows.iter().map(|row| row.name))
    }

    /// Each register, with its name.
    pub fn registers(&self) -> impl Iterator<Item = (PReg, &'static str)> + use<> {
        (0..).map(PReg).zip(self.registers.iter().copied())
    }

    /// The facts of a convention.
    #[inline]
    pub fn abi(&self, abi: AbiId) -> &'static Abi {
        &self.abis[abi.0 as usize]
    }

    /// The number of the system call that ends a process.
    #[cfg(feature = "object")]
    pub(crate) fn exit_call(&self) -> i64 {
        let listed = self.linux.iter().find(|&&(name, _)| name == "exit_group");
        let &(_, number) = listed.expect("the build checks that it is listed");
        number.into()
    }

    /// The registers in which a call by this convention leaves a value of so many bytes whole.
    #[inline]
    pub(crate) fn preserving(&self, abi: AbiId, bytes: u8) -> RegSet {
        let abi = self.abi(abi);
        if bytes <= abi.preserved_vector_bytes {
            abi.callee_saved
        } else {
            abi.callee_saved & self.classes[Class::General as usize]
        }
    }

    /// The convention whose table has this name.
    #[cfg(feature = "object")]
    pub(crate) fn abi_named(&self, name: &str) -> Option<AbiId> {
        (0..).map(AbiId).zip(self.abis).find(|(_, abi)| abi.name == name).map(|(id, _)| id)
    }

    #[inline]
    pub(crate) fn row(&self, row: Row) -> &'static RowInfo {
        &self.rows[row.0 as usize]
    }

    /// The class of a register.
    #[inline]
    pub fn class_of(&self, reg: PReg) -> Class {
        if self.classes[Class::Vector as usize].has(reg) { Class::Vector } else { Class::General }
    }

    /// The rows that move so many bytes to or from a register of the class. The build checks that each type has them.
    #[inline]
    pub(crate) fn moves(&self, class: Class, bytes: u8, is_signed: bool) -> &'static Moves {
        let found =
            self.moves.iter().find(|it| (it.class, it.bytes, it.is_signed) == (class, bytes, is_signed));
        found.expect("the target's table has a move for every type and field")
    }

    /// The size of the widest value that a register of the class holds.
    pub(crate) fn width(&self, class: Class) -> u8 {
        if class == Class::Vector { self.vector_bytes } else { WORD as u8 }
    }

    /// Whether one instruction can exchange two registers of the class.
    pub(crate) fn can_swap(&self, class: Class) -> bool {
        self.moves(class, self.width(class), false).swap.is_some()
    }

    /// Whether one instruction can store a word of these bits.
    pub(crate) fn can_store(&self, bits: u64) -> bool {
        self.row(self.moves(Class::General, WORD as u8, false).store).operands[1].takes(bits.cast_signed())
    }

    /// The bytes that a call pushes.
    #[inline]
    pub(crate) fn pushed_by_call(&self) -> u32 {
        if self.link.is_some() { 0 } else { WORD }
    }

    /// Every register that can hold a value.
    pub(crate) fn value_registers(&self) -> RegSet {
        (self.classes[0] | self.classes[1]) - self.unallocated
    }
}
