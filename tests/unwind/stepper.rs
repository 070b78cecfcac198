//! Single-stepping generated code, with a backtrace by the process's own unwinder at every instruction.
//!
//! A frame that waits for a call cannot change, so each backtrace must agree with the one before it on the callers
//! and on the registers that they get back.

use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::ops::Range;

use super::processor::{PRESERVED, PRESERVED_BY_C, Stepping};

/// What an instruction does to the chain of callers.
#[derive(Clone, Copy, Debug, Default)]
pub enum Effect {
    Call,
    Jump,
    Return,
    SetStack,
    /// Puts a landing in the place of the return address.
    #[cfg(target_arch = "x86_64")]
    Redirect,
    #[default]
    Other,
}

#[expect(improper_ctypes, reason = "libgcc only hands the walk back")]
unsafe extern "C" {
    fn _Unwind_Backtrace(visit: extern "C" fn(*mut c_void, &mut Walk) -> c_int, walk: &mut Walk) -> c_int;
    fn _Unwind_GetIP(frame: *mut c_void) -> usize;
    fn _Unwind_GetGR(frame: *mut c_void, register: c_int) -> usize;
}

#[derive(Debug, PartialEq)]
struct Frame {
    address: usize,
    registers: [usize; PRESERVED.len()],
}

struct Walk<'a> {
    steps: &'a Steps,
    from: usize,
    frames: &'a mut Vec<Frame>,
}

#[derive(Default)]
pub struct Steps {
    code: Vec<Range<usize>>,
    is_jit: bool,
    stepping: Stepping,
    left: usize,
    /// The callers at the last step, outermost first.
    callers: Vec<Frame>,
    last: Effect,
    pub checked: usize,
    pub deepest: usize,
    fault: Option<String>,
}

thread_local!(static STEPS: RefCell<Steps> = RefCell::default());

impl Steps {
    fn covers(&self, address: usize) -> bool {
        self.code.iter().any(|range| range.contains(&address))
    }

    fn check(&mut self, address: usize) {
        let mut callers = Vec::new();
        // SAFETY: the callback has the type that libgcc expects.
        unsafe { _Unwind_Backtrace(visit, &mut Walk { steps: self, from: address, frames: &mut callers }) };
        callers.reverse();
        callers.pop();
        // Rust calls a stub, which saves what Rust needs. So the stub's own registers are of no account.
        let unpreserved = if self.is_jit { [PRESERVED_BY_C, 0] } else { [PRESERVED_BY_C; 2] };
        callers.iter_mut().zip(unpreserved).for_each(|(frame, from)| frame.registers[from..].fill(0));
        if !self.is_jit {
            callers.iter_mut().for_each(|frame| frame.registers[PRESERVED_BY_C..].fill(0));
        }
        let (before, now) = (self.callers.len(), callers.len());
        let is_plausible = match self.last {
            _ if before == 0 => now == 1,
            // What it called may have been Rust, and have returned.
            Effect::Call => now == before + 1 || now == before,
            // So may a veneer's jump.
            Effect::Jump => now == before || now + 1 == before,
            Effect::Return => now + 1 == before,
            // A trap leaves all frames at once.
            Effect::SetStack if self.is_jit => now == before || now == 2,
            _ => now == before,
        };
        #[cfg(target_arch = "x86_64")]
        if let (Effect::Redirect, Some(before), Some(now)) =
            (self.last, self.callers.last_mut(), callers.last())
        {
            before.address = now.address;
        }
        let agrees = callers.iter().zip(&self.callers).all(|(now, before)| now == before);
        if !(is_plausible && agrees) {
            let before = &self.callers;
            self.fault = Some(format!(
                "at {address:#x}, after {:?}, the callers {before:#x?} became {callers:#x?}",
                self.last
            ));
            self.left = 0;
        }
        (self.callers, self.last) = (callers, self.stepping.effect(address));
        (self.checked, self.deepest) = (self.checked + 1, self.deepest.max(now));
    }
}

/// Collects the frames from the interrupted one to the first that is not generated.
extern "C" fn visit(frame: *mut c_void, walk: &mut Walk) -> c_int {
    // SAFETY: libgcc passes a valid frame, and past a signal's frame it knows where every register is.
    let address = unsafe { _Unwind_GetIP(frame) };
    if walk.frames.is_empty() && address != walk.from {
        return 0;
    }
    // SAFETY: as above.
    walk.frames.push(Frame { address, registers: PRESERVED.map(|it| unsafe { _Unwind_GetGR(frame, it) }) });
    c_int::from(!walk.steps.covers(address))
}

extern "C" fn on_step(_: c_int, _: *mut libc::siginfo_t, machine: &mut libc::ucontext_t) {
    STEPS.with(|steps| {
        // The thread itself may be in the midst of ending the run.
        let Ok(mut steps) = steps.try_borrow_mut() else { return };
        if steps.left == 0 {
            return steps.stepping.stop(&mut machine.uc_mcontext);
        }
        let address = steps.stepping.advance(&machine.uc_mcontext);
        steps.left -= 1;
        // Generated code holds no lock, so the check may allocate.
        if steps.covers(address) {
            steps.check(address);
        }
    });
}

/// Steps through at most `most` instructions of `run`, which enters code once: that of `library`, or else the JIT's.
#[track_caller]
pub fn step(library: Option<&str>, most: usize, run: impl FnOnce()) -> Steps {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let is_code = |line: &&str| line.contains(library.unwrap_or("airloom-code")) && line.contains(" r-x");
    let code = maps.lines().filter(is_code).map(|line| {
        let mut bounds = line.split(['-', ' ']).map(|digits| usize::from_str_radix(digits, 16));
        bounds.next().unwrap().unwrap()..bounds.next().unwrap().unwrap()
    });
    let code = Vec::from_iter(code);
    let (stepping, is_jit) = (Stepping::new(&code), library.is_none());
    STEPS.set(Steps { code, is_jit, stepping, left: most, ..Steps::default() });
    // SAFETY: the handler has the type that `SA_SIGINFO` asks for.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (on_step as *const () as usize, libc::SA_SIGINFO);
        libc::sigaction(libc::SIGTRAP, &action, std::ptr::null_mut());
    }
    Stepping::through(run);
    let mut steps = STEPS.take();
    _ = std::mem::take(&mut steps.stepping);
    assert!(steps.fault.is_none(), "{}", steps.fault.unwrap());
    steps
}
