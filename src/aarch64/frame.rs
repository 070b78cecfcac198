//! Prologues, epilogues and tail calls, from the frame's plan.

use std::mem::offset_of;

use super::assembler::{ADDRESS, Assembler, NUMBER};
use super::reg::{SP, V31, X29};
use super::{TARGET, cc, row};
use crate::codegen::emit::{Assemble, Framed, Label, at, r};
use crate::codegen::unwind::Change;
use crate::mir::abi::WORD;
use crate::mir::frame::Step;
use crate::mir::{Class, Operand, PReg};
use crate::runtime::Context;

/// What one push takes.
pub(super) const PAIR_BYTES: u32 = 2 * WORD;

/// Each register of a push, with its offset from the stack pointer after it.
fn pushed(first: PReg, second: Option<PReg>) -> impl Iterator<Item = (PReg, u32)> {
    [first].into_iter().chain(second).zip([0, WORD])
}

impl Assembler {
    /// Lowers the stack pointer. An unwinder may look between any two instructions.
    pub(super) fn grow(&mut self, bytes: i64) {
        let mut step = |bytes: i64| {
            self.add_number(SP, SP, -bytes);
            self.note(Change::Grow(bytes as i32));
        };
        match Assembler::addends(bytes) {
            Some(addends) => addends.for_each(step),
            None => step(bytes),
        }
    }

    pub(super) fn check_stack(&mut self, framed: &Framed, exhausted: Label) {
        self.emit(row::LDR64, &[r(ADDRESS), TARGET.context_field(offset_of!(Context, active.stack_limit))]);
        if framed.is_large() {
            self.add_number(ADDRESS, ADDRESS, framed.frame.size.into());
        }
        self.emit(row::CMP64_SXTX, &[r(SP), r(ADDRESS)]);
        self.jump(Some(cc::LO), exhausted);
    }

    pub(super) fn build_frame(&mut self, steps: &[Step]) {
        for &step in steps {
            match step {
                Step::PushPair(first, second) => {
                    match (TARGET.class_of(first), second) {
                        (Class::General, Some(second)) => {
                            self.emit(row::PUSH_GPR_PAIR, &[r(first), r(second)])
                        }
                        (Class::Vector, Some(second)) => {
                            self.emit(row::PUSH_VEC_PAIR, &[r(first), r(second)])
                        }
                        (Class::General, None) => self.emit(row::PUSH_GPR, &[r(first)]),
                        (Class::Vector, None) => self.emit(row::PUSH_VEC, &[r(first)]),
                    }
                    self.note_push(first, second);
                }
                Step::Link => self.add_number(X29, SP, 0),
                Step::Anchor(anchor) => {
                    self.add_number(anchor, SP, 0);
                    self.note(Change::Base(anchor));
                }
                Step::Allocate(bytes) => self.grow(bytes.into()),
                Step::Probe(depth) => {
                    self.add_number(ADDRESS, SP, -i64::from(depth));
                    self.touch();
                }
                Step::ProbeLoop { count, interval } => self.probe_loop(count, interval),
                Step::Push(_) | Step::Save(..) => unreachable!("this target pushes every register in a pair"),
            }
        }
    }

    pub(super) fn note_push(&mut self, first: PReg, second: Option<PReg>) {
        self.note(Change::Grow(PAIR_BYTES as i32));
        pushed(first, second).for_each(|(saved, offset)| self.note(Change::Save(saved, offset as i32)));
    }

    fn touch(&mut self) {
        self.emit(row::STRB, &[at(ADDRESS, 0), Operand::Imm(0)]);
    }

    fn probe_loop(&mut self, count: u32, interval: u32) {
        let again = self.label();
        self.add_number(ADDRESS, SP, 0);
        self.number(NUMBER, count.into());
        self.bind(again);
        self.add_number(ADDRESS, ADDRESS, -i64::from(interval));
        self.touch();
        self.emit(row::SUBS64, &[r(NUMBER), r(NUMBER), Operand::Imm(1)]);
        self.jump(Some(cc::NE), again);
    }

    /// Gives back the stack that the function has allocated.
    pub(super) fn release_allocated(&mut self, framed: &Framed) {
        if let Some(anchor) = framed.function.anchor {
            self.add_number(SP, anchor, 0);
            self.note(Change::Base(SP));
        }
    }

    pub(super) fn allocate_by_pages(&mut self, framed: &Framed, bytes: PReg) {
        let page = Operand::Imm(TARGET.abi(framed.function.abi).probe_interval.into());
        let [again, last] = [(); 2].map(|()| self.label());
        // A load, since with no bytes to allocate the word there is in use.
        let step = |this: &mut Self, by: Operand| {
            this.add_number(ADDRESS, SP, 0);
            this.emit(row::SUB64, &[r(ADDRESS), r(ADDRESS), by]);
            this.add_number(SP, ADDRESS, 0);
            this.emit(row::LDR64, &[r(ADDRESS), at(SP, 0)]);
        };
        self.bind(again);
        self.emit(row::CMP64, &[r(bytes), page]);
        self.jump(Some(cc::LO), last);
        step(self, page);
        self.emit(row::SUB64, &[r(bytes), r(bytes), page]);
        self.jump(None, again);
        self.bind(last);
        step(self, r(bytes));
        self.add_number(bytes, SP, framed.frame.outgoing_bytes.into());
    }

    pub(super) fn undo_frame(&mut self, steps: &[Step]) {
        for &step in steps.iter().rev() {
            let Step::PushPair(first, second) = step else {
                self.grow(-i64::from(step.bytes()));
                continue;
            };
            match (TARGET.class_of(first), second) {
                (Class::General, Some(second)) => self.emit(row::POP_GPR_PAIR, &[r(first), r(second)]),
                (Class::Vector, Some(second)) => self.emit(row::POP_VEC_PAIR, &[r(first), r(second)]),
                (Class::General, None) => self.emit(row::POP_GPR, &[r(first)]),
                (Class::Vector, None) => self.emit(row::POP_VEC, &[r(first)]),
            }
            self.note(Change::Grow(-(PAIR_BYTES as i32)));
            pushed(first, second).for_each(|(saved, _)| self.note(Change::Restore(saved)));
        }
    }

    /// Undoes the frame, and moves `bytes` of stack arguments up to end where the function's own did.
    pub(super) fn replace_arguments(&mut self, framed: &Framed, bytes: u32) {
        // The arguments may overwrite the saved registers, so those are restored first.
        let mut depth = framed.frame.size;
        for &step in &framed.frame.steps {
            depth -= step.bytes();
            let Step::PushPair(first, second) = step else { continue };
            for (saved, offset) in pushed(first, second) {
                let load = TARGET.moves(TARGET.class_of(saved), WORD as u8, false).load;
                self.emit(load, &[r(saved), at(SP, (depth + offset) as usize)]);
                self.note(Change::Restore(saved));
            }
        }
        // They move upward, so the highest go first. v31 carries no argument.
        let rise = framed.frame.size + framed.function.incoming_bytes - bytes;
        for offset in (0..bytes).step_by(PAIR_BYTES as usize).rev() {
            self.emit(row::LDRQ, &[r(V31), at(SP, offset as usize)]);
            self.emit(row::STRQ, &[at(SP, (rise + offset) as usize), r(V31)]);
        }
        self.grow(-i64::from(rise));
    }
}
