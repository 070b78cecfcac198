//! Machine code for a function of MIR that a user built.

use super::emit::Emitter;
use super::{MachineCode, TARGET};
use crate::mir::regalloc::{Allocation, Allocator};
use crate::mir::{Setting, Verified};

/// Allocates registers, lays out the frame and encodes. A trap is `ud2`.
pub fn assemble(function: &Verified, stack_maps: bool) -> MachineCode {
    assemble_in(function, Setting { has_stack_maps: stack_maps, ..function.function.setting })
}

pub(crate) fn assemble_in(Verified { function, flow, .. }: &Verified, setting: Setting) -> MachineCode {
    let (mut function, mut allocation) = (function.clone(), Allocation::default());
    function.setting = setting;
    Allocator::default().run(&TARGET, &mut function, flow, &mut allocation);
    Emitter::default().run(&function, flow, &allocation)
}
