//! Machine code for a function of MIR that a user built.

use super::{Isa, MachineCode};
use crate::mir::regalloc::{Allocation, Allocator};
use crate::mir::{Setting, Verified};

/// Allocates registers, lays out the frame and encodes.
pub(crate) fn assemble(
    isa: &Isa,
    Verified { target, function, flow }: &Verified,
    setting: Setting,
) -> MachineCode {
    assert_eq!(target.name, isa.target.name, "the function was built for another target");
    let (mut function, mut allocation) = (function.clone(), Allocation::default());
    function.setting = setting;
    Allocator::default().run(isa.target, &mut function, flow, &mut allocation);
    (isa.emitter)().run(&function, flow, &allocation)
}
