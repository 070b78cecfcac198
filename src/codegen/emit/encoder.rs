//! What the emitter asks of a target.

use super::Framed;
use crate::base::{IdVec, ids};
use crate::catalog::TrapKind;
use crate::codegen::MachineCode;
use crate::codegen::unwind::Change;
use crate::diag::Pos;
use crate::mir::{Cond, Inst, Known, Operand, PReg, PoolId, Row, Setting, Target};
use crate::runtime::StackMap;

ids! {
    /// A place in the code of one function.
    pub(crate) struct Label;
}

/// Without a kind, it is the status that a handler has just returned.
pub(crate) type Trap = (Option<TrapKind>, Pos);

/// A buffer of code, with labels and jumps whose sizes are settled at the end.
pub(crate) trait Assemble {
    /// Begins a function whose `Operand::Pooled` name these constants.
    fn start(&mut self, pool: &IdVec<PoolId, u128>);

    fn label(&mut self) -> Label;

    fn bind(&mut self, label: Label);

    /// Pads for the head of an innermost loop.
    fn align_loop(&mut self);

    fn jump(&mut self, condition: Option<Cond>, target: Label);

    /// Gives the instructions that follow a source position.
    fn locate(&mut self, pos: Pos);

    /// Notes what the last instruction did to the frame.
    fn note(&mut self, change: Change);

    /// Describes the frame for the call that ends here.
    fn map_stack(&mut self, map: StackMap);

    /// The finished code. The buffer is then empty again.
    fn finish(&mut self) -> MachineCode;
}

/// The instructions of one processor. Every register that it is given is physical.
pub(crate) trait Encode: Assemble {
    const TARGET: &'static Target;

    /// One row, whose operands may name parts of the frame.
    fn instruction(&mut self, framed: &Framed, row: Row, operands: &[Operand]);

    /// Makes a constant. It may change the flags only if `needs_flags` says no.
    fn constant(&mut self, into: PReg, constant: Known, needs_flags: impl FnOnce() -> bool);

    /// Takes the frame's steps. Given `exhausted`, it first jumps there unless the frame fits above the stack's bound.
    fn prologue(&mut self, framed: &Framed, exhausted: Option<Label>);

    /// Restores the frame after a call whose callee has popped so many bytes.
    fn after_call(&mut self, framed: &Framed, popped: u32);

    /// Undoes the frame, and returns.
    fn leave(&mut self, framed: &Framed);

    /// Undoes the frame, puts the stack arguments in place of the function's own, and jumps.
    fn tail_call(&mut self, framed: &Framed, inst: &Inst, operands: &[Operand]);

    /// Jumps to the case that the first operand chooses, or past them to `default`.
    fn switch(&mut self, operands: &[Operand], cases: Vec<Label>, default: Label);

    /// Leaves all generated frames at once, by returning from the entry stub's call.
    fn raise(&mut self, trap: Trap);

    /// Stops for good, where there is no context to return to.
    fn halt(&mut self, setting: Setting, trap: Trap);
}
