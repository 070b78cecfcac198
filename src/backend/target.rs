//! The processor that code is generated for. No other file of `backend` names one.

use crate::codegen::Isa;

pub(super) static ISA: &dyn Isa = &crate::x86_64::X86_64;
