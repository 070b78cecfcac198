//! The processors that code is generated for. No other file of `backend` names one.

use std::fmt;

use crate::codegen::Isa;

/// A processor that native code is generated for. Files and listings can be made for each on any host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Processor {
    /// x86-64.
    X86_64,
    /// AArch64, the 64-bit Arm architecture.
    Aarch64,
}

impl Processor {
    /// Every one.
    pub const ALL: &[Processor] = &[Processor::X86_64, Processor::Aarch64];

    /// The host's, and the default. On a host of some other kind, it is x86-64.
    pub const HOST: Processor =
        if cfg!(target_arch = "aarch64") { Processor::Aarch64 } else { Processor::X86_64 };

    /// How the command line spells it.
    pub fn name(self) -> &'static str {
        self.isa().target.name
    }

    pub(super) const fn isa(self) -> &'static Isa {
        match self {
            Processor::X86_64 => &crate::x86_64::ISA,
            Processor::Aarch64 => &crate::aarch64::ISA,
        }
    }
}

impl Default for Processor {
    fn default() -> Processor {
        Processor::HOST
    }
}

impl fmt::Display for Processor {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name())
    }
}

/// What code for this process is made of.
#[cfg(jit_host)]
pub(super) const HOST: &Isa = Processor::HOST.isa();
