//! A function with its frame planned, and what follows from that for any target.

use crate::mir::frame::{Frame, Needs};
use crate::mir::{Address, Area, Function, OnTrap, Operand, Target};
use crate::runtime::StackMap;

/// A frame up to this size fits in the reserve below the stack limit.
pub(crate) const SMALL_FRAME: u32 = 1024;

pub(crate) struct Framed<'a> {
    target: &'static Target,
    pub function: &'a Function,
    pub frame: Frame,
    /// Whether its prologue compares the stack pointer with the bound.
    pub(super) checks_stack: bool,
}

impl<'a> Framed<'a> {
    pub(super) fn plan(target: &'static Target, function: &'a Function, mut needs: Needs) -> Framed<'a> {
        let (setting, platform) = (function.setting, target.abi(function.setting.platform));
        let may_trap = || function.operands.items.iter().any(|operand| matches!(operand, Operand::Trap(..)));
        if setting.on_trap == OnTrap::Call && may_trap() {
            (needs.makes_calls, needs.outgoing_bytes) = (true, platform.shadow_space);
        }

        let frame = Frame::plan(target, platform, function, needs);
        let checks_stack = setting.checks_stack
            && (frame.size > SMALL_FRAME || needs.makes_calls && function.may_recurse(target));
        Framed { target, function, frame, checks_stack }
    }

    /// Whether the check of the stack must count the frame itself.
    pub fn is_large(&self) -> bool {
        self.frame.size > SMALL_FRAME
    }

    /// The bytes of arguments that the function removes as it returns.
    pub fn popped_bytes(&self) -> u32 {
        self.function.popped_bytes(self.target)
    }

    /// The operand, with a part of the frame as an address.
    #[inline]
    pub fn placed(&self, operand: Operand) -> Operand {
        let Operand::Frame(area, offset) = operand else { return operand };
        let anchor = self.function.anchor.filter(|_| area != Area::Outgoing);
        Operand::Mem(Address::at(
            anchor.unwrap_or(self.target.stack_pointer),
            self.frame.offset(area) + offset,
        ))
    }

    /// The frame during a call whose callee pops so many bytes. These spill slots hold references.
    pub(super) fn stack_map(&self, slots: &[u32], popped: u32) -> StackMap {
        let spilled = slots.iter().map(|&slot| (Area::Spill(slot), 0));
        let kept = self.function.slot_references.iter().map(|&(slot, offset)| (Area::Local(slot), offset));
        let offset = |(area, offset): (Area, u32)| self.frame.offset(area) + offset as i32 - popped as i32;
        let mut references = Vec::from_iter(spilled.chain(kept).map(offset));
        references.sort_unstable();
        references.dedup();
        let caller = offset((Area::Incoming, self.popped_bytes())) as u32;
        StackMap { references: references.into(), return_address: self.frame.return_address - popped, caller }
    }
}
