//! The two ways from one handler to the next. Both run the same bodies on the same code.
//!
//! Threaded handlers end by calling the next, which only works if the compiler makes each such call a jump. Rust
//! does not promise that, so `build.rs` sets `threaded` only for optimized builds on targets where it does, and
//! a test reads the machine code to make sure. Everywhere else, a loop looks up the steps of each handler.

use super::forms::HandlerId;
use super::machine::{Exit, Registers};
use super::steps;

/// The two words that start an instruction.
pub fn header(handler: HandlerId) -> [u32; 2] {
    #[cfg(threaded)]
    let bits = threaded::HANDLERS[handler.0 as usize] as usize as u64;
    #[cfg(not(threaded))]
    let bits = u64::from(handler.0);
    [bits as u32, (bits >> 32) as u32]
}

/// Runs instructions until a step traps, halts or needs a larger stack.
///
/// # Safety
/// The registers belong to a running machine, and `ip` points to an instruction of its code.
#[inline(always)]
pub unsafe fn run(mut r: Registers) -> Exit {
    #[cfg(threaded)]
    // SAFETY: the caller's promise; `header` wrote the address of a handler.
    unsafe {
        let Registers { ip, frame, memory, machine, bits, single, double } = r;
        let handler = std::mem::transmute::<usize, threaded::Handler>(r.two_words() as usize);
        handler(ip, frame, bits, std::mem::MaybeUninit::uninit(), memory, machine, single, double)
    }
    #[cfg(not(threaded))]
    // SAFETY: the caller's promise; the words of the handler's steps follow its header.
    unsafe {
        loop {
            for (op, form) in HandlerId(r.two_words() as u16).steps() {
                match steps::BODIES[op.0 as usize].expect("a step has a body")(&mut r, form) {
                    Ok(()) => {}
                    Err(Exit::Jump) => break,
                    Err(exit) => return stop(r.ip, r.frame, r.machine, exit),
                }
            }
        }
    }
}

/// # Safety
/// The machine is running.
#[cold]
#[inline(never)]
unsafe fn stop(ip: *const u32, frame: *mut u8, machine: *mut super::machine::Machine, exit: Exit) -> Exit {
    // SAFETY: the caller's promise.
    unsafe { (*machine).stopped = (ip, frame) };
    // Were the result known to be the argument, callers would call this and then return that themselves.
    std::hint::black_box(exit)
}

#[cfg(threaded)]
mod threaded {
    #![allow(non_snake_case, clippy::too_many_arguments)]
    use std::mem::MaybeUninit;

    use super::super::forms::Form;
    use super::super::machine::Machine;
    use super::*;

    /// The fourth argument is unused so that `rcx`, which x86-64 shifts by, is free.
    pub type Handler =
        unsafe fn(*const u32, *mut u8, u64, MaybeUninit<usize>, *mut u8, *mut Machine, f32, f64) -> Exit;

    macro_rules! handlers {
        ($($name:ident: $($body:ident $form:literal),*;)*) => {
            pub static HANDLERS: &[Handler] = &[$($name),*];

            $(unsafe fn $name(
                ip: *const u32, frame: *mut u8, bits: u64, _: MaybeUninit<usize>, memory: *mut u8,
                machine: *mut Machine, single: f32, double: f64,
            ) -> Exit {
                // SAFETY: `run` calls a handler with `ip` at its header, which the words of its steps follow.
                unsafe {
                    let mut r = Registers { ip: ip.add(2), frame, memory, machine, bits, single, double };
                    $(if let Err(exit) = steps::$body(&mut r, Form($form)) {
                        return divert(r, exit);
                    })*
                    run(r)
                }
            })*
        };
    }

    /// # Safety
    /// A step has just left the registers, with this exit.
    #[inline(always)]
    unsafe fn divert(r: Registers, exit: Exit) -> Exit {
        // SAFETY: after a jump, `ip` points to an instruction.
        unsafe { if let Exit::Jump = exit { run(r) } else { stop(r.ip, r.frame, r.machine, exit) } }
    }

    include!(concat!(env!("OUT_DIR"), "/interpreter/handlers.rs"));
}

#[cfg(all(test, threaded, target_arch = "x86_64"))]
#[test]
fn every_handler_reaches_the_next_by_a_jump() {
    use iced_x86::{Decoder, DecoderOptions, FlowControl};
    const LONGEST_INSTRUCTION: usize = 15;
    for (index, &handler) in threaded::HANDLERS.iter().enumerate() {
        let (mut pending, mut seen) = (vec![handler as usize as u64], std::collections::HashSet::new());
        while let Some(at) = pending.pop() {
            if !seen.insert(at) {
                continue;
            }
            // SAFETY: this is the program's own code, which more code or padding follows.
            let bytes = unsafe { std::slice::from_raw_parts(at as *const u8, LONGEST_INSTRUCTION) };
            let inst = Decoder::with_ip(64, bytes, at, DecoderOptions::NONE).decode();
            match inst.flow_control() {
                FlowControl::Return | FlowControl::IndirectBranch | FlowControl::Exception => {}
                FlowControl::Interrupt => {}
                FlowControl::UnconditionalBranch => pending.push(inst.near_branch_target()),
                FlowControl::ConditionalBranch => pending.extend([inst.near_branch_target(), inst.next_ip()]),
                // A call of a known function, such as `memmove`, goes through the global offset table.
                FlowControl::IndirectCall if !inst.is_ip_rel_memory_operand() => {
                    panic!("handler {index} calls a computed address: {inst}")
                }
                _ => pending.push(inst.next_ip()),
            }
        }
    }
}
