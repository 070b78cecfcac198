//! Stepping on x86-64, by the processor's trap flag.

use std::ffi::c_int;
use std::ops::Range;

use iced_x86::{Decoder, Mnemonic, Register};

use super::stepper::Effect;

/// DWARF's numbers of rbx, rbp and r12 to r15, and then of r10 and r11, which only a program's convention preserves.
pub const PRESERVED: [c_int; 8] = [3, 6, 12, 13, 14, 15, 10, 11];
pub const PRESERVED_BY_C: usize = 6;
pub const RETURN: &[u8] = &[0xc3];

const TRAP_FLAG: i64 = 0x100;

#[derive(Default)]
pub struct Stepping;

impl Stepping {
    pub fn new(_code: &[Range<usize>]) -> Stepping {
        Stepping
    }

    /// Runs the work, with a `SIGTRAP` before each instruction.
    pub fn through(run: impl FnOnce()) {
        // SAFETY: the flag only raises the signal, which has a handler.
        unsafe {
            std::arch::asm!("pushfq", "or qword ptr [rsp], {}", "popfq", const TRAP_FLAG);
            run();
            std::arch::asm!("pushfq", "and qword ptr [rsp], {}", "popfq", const !TRAP_FLAG);
        }
    }

    /// Lets one instruction run, and gives its address.
    pub fn advance(&mut self, machine: &libc::mcontext_t) -> usize {
        machine.gregs[libc::REG_RIP as usize] as usize
    }

    pub fn stop(&mut self, machine: &mut libc::mcontext_t) {
        machine.gregs[libc::REG_EFL as usize] &= !TRAP_FLAG;
    }

    pub fn effect(&self, address: usize) -> Effect {
        // SAFETY: the code is readable.
        let bytes = unsafe { std::slice::from_raw_parts(address as *const u8, 15) };
        let mut decoder = Decoder::new(64, bytes, 0);
        let [instruction, second, third] = [(); 3].map(|()| decoder.decode());
        let ends = (second.mnemonic(), third.mnemonic()) == (Mnemonic::Add, Mnemonic::Ret);
        match instruction.mnemonic() {
            Mnemonic::Call => Effect::Call,
            Mnemonic::Jmp => Effect::Jump,
            Mnemonic::Ret => Effect::Return,
            Mnemonic::Mov if instruction.op0_register() == Register::RSP => Effect::SetStack,
            Mnemonic::Mov
                if ends
                    && instruction.memory_base() == Register::RSP
                    && instruction.op1_register() == Register::R9 =>
            {
                Effect::Redirect
            }
            _ => Effect::Other,
        }
    }
}
