//! What code in this process and Rust agree on, to call each other.

use std::mem::{MaybeUninit, offset_of};

use super::emit::{Encode, SMALL_FRAME, at, r};
use crate::air::FunctionId;
use crate::mir::abi::WORD;
use crate::mir::regalloc::Allocation;
use crate::mir::{Address, Area, Class, Function, Moves, Operand, PReg, Reg, RegSet, Symbol, Target};
use crate::runtime::{Context, ContextUse};

/// With no more than this, and the saved registers, a frame is too small for its prologue to check the stack's bound.
const FEW_SPILL_WORDS: u32 = SMALL_FRAME / WORD / 4;

/// A piece of code that each target writes by hand. Rust's side of each has the target's `host_abi`.
#[derive(Clone, Copy)]
pub(crate) enum Stub {
    /// A `fn(context, code, &mut Transfer, inner) -> Status`, where `inner` is a `CallProgram`. A trap returns to it as if
    /// from `inner`.
    Enter,
    /// The second half of `Enter`, which moves so many bytes of each vector register. Loading more than Rust has just
    /// stored would stall.
    CallProgram { vector_bytes: u8 },
    /// Called as a function of the program, it calls this `fn(context, &mut Transfer) -> Status`. That adds the size of the
    /// stack arguments to the transfer's stack pointer, where unwinders read it too.
    CallForeign { handler: usize },
    /// What C calls for one instance: it puts `instance` into the target's instance register, and jumps to `thunk`.
    Callback { instance: usize, thunk: usize },
    /// A C function with the parameters of `function`, which are all in registers, and then a `Visit` in `visit`. A trap skips
    /// the epilogues, so it saves what the program may write.
    Typed { function: FunctionId, visit: PReg, written: RegSet },
    /// A jump that reaches this address from anywhere.
    Veneer { address: usize },
}

/// The arguments or results of one call, in the places that the program's convention gives them.
#[repr(C)]
pub(crate) struct Transfer {
    /// By register number. Only those that the call uses are filled, and in a foreign call the stack pointer to
    /// return with.
    pub registers: [MaybeUninit<Register>; PReg::COUNT],
    /// The caller's outgoing area.
    pub stack: *mut u64,
    /// In a call of the program, the size of that area, which is even.
    pub stack_words: usize,
}

/// The words of one register, the lowest first.
pub(crate) type Register = [u64; 2];

impl Transfer {
    /// Loads these registers from the transfer at `base`: a word of each, or so many bytes of a vector register.
    pub fn load<Asm: Encode>(asm: &mut Asm, base: PReg, lists: [&'static [PReg]; 2], vector_bytes: u8) {
        for (reg, moves) in Transfer::moves(Asm::TARGET, lists, vector_bytes) {
            asm.emit(moves.load, &[r(reg), at(base, Transfer::offset_of(reg))]);
        }
    }

    /// The opposite of [`Transfer::load`].
    pub fn store<Asm: Encode>(asm: &mut Asm, base: PReg, lists: [&'static [PReg]; 2], vector_bytes: u8) {
        for (reg, moves) in Transfer::moves(Asm::TARGET, lists, vector_bytes) {
            asm.emit(moves.store, &[at(base, Transfer::offset_of(reg)), r(reg)]);
        }
    }

    /// Each register with the rows that move it. With 0 bytes, vector registers are left out.
    fn moves(
        target: &'static Target,
        lists: [&'static [PReg]; 2],
        vector_bytes: u8,
    ) -> impl Iterator<Item = (PReg, &'static Moves)> {
        lists.into_iter().flatten().filter_map(move |&reg| {
            let class = target.class_of(reg);
            let bytes = if class == Class::Vector { vector_bytes } else { WORD as u8 };
            (bytes > 0).then(|| (reg, target.moves(class, bytes, false)))
        })
    }

    /// Where a register lies in it.
    pub fn offset_of(reg: PReg) -> usize {
        offset_of!(Transfer, registers) + reg.index() * size_of::<Register>()
    }
}

/// How much of its context a function reads. It may write a trap's position in any case.
pub(crate) fn context_use(target: &Target, mir: &Function, allocation: &Allocation) -> ContextUse {
    let context = Reg::from(target.context);
    let budget = offset_of!(Context, active.fuel)..offset_of!(Context, active.bindings);
    let reads_more = |operand: &Operand| match *operand {
        Operand::Reg(reg) | Operand::In(reg, _) | Operand::Out(reg, _) => reg == context,
        Operand::Mem(Address { base, index, displacement, .. }) => {
            index == context
                || base == context && (index != Reg::NONE || !budget.contains(&(displacement as usize)))
        }
        // Only an `eval` is called without the context.
        Operand::Symbol(symbol) => !matches!(symbol, Symbol::Handler(row) if row.info().eval.is_some()),
        _ => false,
    };
    if may_check_stack(target, mir, allocation) {
        ContextUse::StackLimit
    } else if mir.operands.items.iter().any(reads_more) {
        ContextUse::Run
    } else {
        ContextUse::Budget
    }
}

fn may_check_stack(target: &Target, mir: &Function, allocation: &Allocation) -> bool {
    allocation.needs.spill_words + mir.outgoing_bytes / WORD > FEW_SPILL_WORDS
        || !mir.slots.is_empty()
        || mir.anchor.is_some()
        || allocation.needs.makes_calls && mir.may_recurse(target)
}

/// Whether the host's convention reaches the function with no stub: it needs no context, and has all its arguments in
/// registers. The build checks that the two conventions agree that far.
pub(crate) fn is_self_contained(mir: &Function, allocation: &Allocation) -> bool {
    let is_reserved = |reg: Reg| reg.physical().is_some_and(|reg| mir.reserved.has(reg));
    let reaches_out = |operand: &Operand| match *operand {
        Operand::Reg(reg) | Operand::In(reg, _) | Operand::Out(reg, _) => is_reserved(reg),
        Operand::Mem(address) => is_reserved(address.base) || is_reserved(address.index),
        Operand::Imm(_) | Operand::Literal(_) | Operand::Pooled(_) | Operand::Cond(_) => false,
        Operand::Frame(area, _) => !matches!(area, Area::Spill(_)),
        Operand::Symbol(_) | Operand::Trap(..) => true,
    };
    !allocation.needs.makes_calls
        && allocation.needs.spill_words <= FEW_SPILL_WORDS
        && (mir.incoming_bytes, mir.outgoing_bytes, mir.slots.len()) == (0, 0, 0)
        && !mir.operands.items.iter().any(reaches_out)
}
