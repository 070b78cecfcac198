//! The registers that have a job besides holding values, which follow from a target's conventions.

use super::{Address, Class, Operand, PReg, Target};

impl Target {
    /// The field of the execution context at this offset.
    #[inline]
    pub(crate) fn context_field(&self, offset: usize) -> Operand {
        Operand::Mem(Address::at(self.context, offset as i32))
    }

    /// Carries an exception to its handler. No result takes it, and no epilogue destroys it.
    pub(crate) fn exception_register(&self) -> PReg {
        let (abi, general) = (self.abi(self.program_abi), Class::General as usize);
        let mut free = abi.arguments[general].iter().filter(|reg| !abi.results[general].contains(reg));
        *free.next().expect("a convention has more registers for arguments than for results")
    }

    /// Tells a thunk that C has called which instance it is for. C passes and keeps nothing in it.
    pub(crate) fn instance_register(&self) -> PReg {
        let (abi, general) = (self.abi(self.host_abi), Class::General as usize);
        let is_used = |reg: &PReg| {
            abi.arguments[general].contains(reg)
                || abi.results[general].contains(reg)
                || abi.result_address == Some(*reg)
        };
        let mut free = (self.classes[general] & self.value_registers()) - abi.callee_saved;
        free.find(|reg| !is_used(reg)).expect("a convention leaves a scratch register")
    }

    /// Stands in for the stack pointer in a function that allocates stack. Every convention preserves it.
    pub(crate) fn anchor_register(&self) -> PReg {
        let preserved =
            self.abis.iter().fold(self.classes[Class::General as usize], |all, abi| all & abi.callee_saved);
        preserved
            .filter(|reg| ![self.context, self.memory_base].contains(reg))
            .last()
            .expect("a third register is preserved")
    }
}
