//! The steps for each instruction.

use std::mem::offset_of;

use super::super::steps;
use super::*;
use crate::catalog::{Control, TrapKind, derived_opcodes};
use crate::runtime::{Context, exception_values, handler, new_exception};

impl Lowering<'_> {
    /// Clears the locals after the parameters, except those that are always assigned before they are read.
    pub fn clear_locals(&mut self, params: usize) {
        let count = self.body.locals.len();
        let exposed = zeroing::read_before_set(self.body, self.cfg, &mut self.out.assigned);
        let exposed = exposed.checked_shr(params as u32).unwrap_or(0);
        let mut cleared_from = params;
        if exposed.count_ones() <= MOST_CLEARED_SINGLY {
            cleared_from = count.min(zeroing::TRACKED).max(params);
            for local in (params..cleared_from).filter(|local| exposed >> (local - params) & 1 != 0) {
                let slots = self.slot_of(local as u32)..self.slot_of(local as u32 + 1);
                for slot in slots.step_by(SLOT_BYTES as usize) {
                    self.copy(Value::Constant(0), slot);
                }
            }
        }
        if cleared_from < count {
            let (start, end) = (self.slot_of(cleared_from as u32), self.slot_of(count as u32));
            self.plain(Op::ZERO_RANGE, [start, (end - start) / SLOT_BYTES]);
        }
    }

    pub fn reserve_stack_memory(&mut self) {
        let mut bytes = 0u32;
        for slot in self.body.slots.iter() {
            let start = bytes.next_multiple_of(slot.align);
            self.slot_offsets.push(start);
            bytes = start + slot.size;
        }
        if self.has_stack_memory {
            let align = self.body.slots.iter().map(|slot| slot.align).max().unwrap_or(1);
            self.plain(Op::RESERVE, [bytes, align]);
        }
    }

    pub fn block(&mut self, block: BlockId, depth: u32, next: Option<BlockId>) {
        if self.out.is_target[block] {
            self.settle(|_, _| true);
            self.depth = depth;
            self.accumulators = NO_ACCUMULATORS;
            self.at_target = true;
        }
        self.out.starts[block] = self.out.steps.len();
        self.rest = &self.body.code[self.cfg.range(block)];
        let runs_off = self.rest.last().is_none_or(|inst| inst.opcode.control() == Control::Next);
        while let Some(inst) = self.rest.split_off_first() {
            self.pos = inst.pos;
            if !self.heights.is_some_and(|heights| self.wide_instruction(inst, heights)) {
                self.instruction(inst, next);
            }
        }
        if runs_off && self.cfg.successors(block).is_empty() {
            self.release();
            self.leave();
        }
    }

    fn instruction(&mut self, inst: &Inst, next: Option<BlockId>) {
        let (cfg, imm) = (self.cfg, inst.imm);
        match inst.opcode {
            Opcode::Intrinsic => self.intrinsic(inst),
            Opcode::Push => self.push(Value::Constant(imm.0)),
            Opcode::Label | Opcode::Annotate => {}
            // What follows starts as a target.
            Opcode::Jmp if next == Some(cfg.block_of(imm.id())) => {}
            Opcode::Jmp => self.jump(Op::JUMP, &[], Sink::Slot, [Word::Block(cfg.block_of(imm.id()))]),
            Opcode::JmpIf | Opcode::JmpIfNot => {
                let sink = if inst.opcode == Opcode::JmpIf { Sink::JumpIf } else { Sink::JumpUnless };
                let condition = (self.pop(), BITS);
                self.jump(Op::TEST, &[condition], sink, [Word::Block(cfg.block_of(imm.id()))]);
            }
            Opcode::Switch => {
                let (index, count) = ((self.pop(), Type::I32), self.body.label_lists[imm.id()].len() as u32);
                let targets = self.body.targets(inst).map(|label| Word::Block(cfg.block_of(label)));
                self.jump(Op::SWITCH, &[index], Sink::Slot, [Word::Plain(count)].into_iter().chain(targets));
            }
            Opcode::Slide if imm.part(1) == 0 => {}
            Opcode::Slide => self.slide(imm.part(0), imm.part(1)),
            // Here the address of a function is its `func`.
            Opcode::Call | Opcode::CallIndirect | Opcode::CallPtr => {
                self.prepare_catch();
                self.call(inst);
                if inst.opcode == Opcode::CallPtr {
                    let step = self.out.steps.iter().rposition(|step| step.op == Op::CALL_INDIRECT);
                    self.out.catches.extend(step.map(|step| (step, None)));
                }
            }
            Opcode::Rethrow => {
                self.prepare_catch();
                let exception = (self.pop(), BITS);
                self.emit(Op::RETHROW, &[exception], Sink::Slot, [Word::Plain(0)]);
                self.truncate(0);
            }
            Opcode::Catch => {
                let handler = cfg.block_of(imm.id());
                let depth =
                    self.heights.map_or(cfg.entry_depth(handler), |heights| heights.at_entry(handler));
                let slot = self.home(depth.expect("a handler is reached") - 1);
                self.out.catches.push((self.out.steps.len() - 1, Some(Landing { start: handler, slot })));
            }
            Opcode::ExnNew | Opcode::ExnValues => {
                let handler = if inst.opcode == Opcode::ExnNew { new_exception } else { exception_values };
                let signature = inst.signature(self.decls).expect("a tag has signatures");
                self.runtime(handler, imm, signature.param_words(), signature.result_words());
            }
            Opcode::VaArg => unreachable!("variadic functions have been lowered"),
            Opcode::TailCall | Opcode::TailCallIndirect => self.call(inst),
            Opcode::Ret => {
                self.release();
                self.leave();
            }
            Opcode::Trap => {
                self.plain(Op::STOP, [imm.part(0)]);
                self.truncate(0);
            }
            Opcode::Addr => match imm.symbol() {
                Symbol::Slot(slot) => {
                    self.produce(Op::RESERVED, &[], &[Word::Plain(self.slot_offsets[slot])], BITS)
                }
                _ => self.runtime(steps::address_of, imm, 0, 1),
            },
            shuffle @ derived_opcodes!() => {
                let (pops, pushes) =
                    shuffle.shuffle().expect("verified code has only primitives and shuffles");
                self.shuffle(pops, pushes);
            }
        }
    }

    /// If a `catch` follows, puts what its handler gets in its home.
    fn prepare_catch(&mut self) {
        if self.rest.first().is_some_and(|next| next.opcode == Opcode::Catch) {
            self.settle(|_, _| true);
            self.expose_homes();
        }
    }

    fn release(&mut self) {
        if self.has_stack_memory {
            self.plain(Op::RELEASE, []);
        }
    }

    fn leave(&mut self) {
        if self.results == 1 {
            let result = (self.pop(), BITS);
            self.emit(Op::LEAVE_WITH, &[result], Sink::Slot, [Word::Plain(self.out.link)]);
        } else {
            if self.results > 0 {
                let from = self.pop_in_place(self.results as usize);
                self.copy_range(from, 0, self.results);
            }
            self.plain(Op::LEAVE, [self.out.link]);
        }
        self.truncate(0);
    }

    fn call(&mut self, inst: &Inst) {
        let is_tail = matches!(inst.opcode, Opcode::TailCall | Opcode::TailCallIndirect);
        let is_direct = matches!(inst.opcode, Opcode::Call | Opcode::TailCall);
        let signature = inst.call_signature(self.decls).expect("a call has a signature");
        let (params, results) = (signature.param_words(), signature.result_words());
        if is_tail {
            self.release();
        }
        if is_direct && self.decls.is_import(inst.imm.id()) {
            self.runtime(steps::call_import, inst.imm, params, results);
            if is_tail {
                self.leave();
            }
            return;
        }
        let mut func = (!is_direct).then(|| (self.pop(), BITS));
        if let Some((null @ Value::Constant(_), _)) = &mut func {
            // Once the arguments are popped too, `emit` would put the constant in the first one's home.
            self.copy(*null, self.home(self.depth));
            *null = Value::Slot(self.home(self.depth));
        }
        let (inputs, base) = (func.as_slice(), Word::Plain(self.pop_in_place(params)));
        let callee = if is_direct { Word::Function(inst.imm.id()) } else { Word::Plain(inst.imm.part(0)) };
        if is_tail {
            let op = if is_direct { Op::TAIL_CALL } else { Op::TAIL_CALL_INDIRECT };
            let link = Word::Plain(self.out.link);
            self.emit(op, inputs, Sink::Slot, [callee, base, link, Word::Plain(params as u32), base]);
            // Reached after a function of the host or of another instance, which is called in the usual way.
            self.came_back_with(results);
            return self.leave();
        }
        let op = if is_direct { Op::CALL } else { Op::CALL_INDIRECT };
        if results == 1 {
            self.produce(op, inputs, &[callee, base], BITS);
            self.accumulators[class(BITS) + 1..].fill(None);
        } else {
            self.emit(op, inputs, Sink::Slot, [callee, base, base]);
            self.came_back_with(results);
        }
    }

    fn intrinsic(&mut self, inst: &Inst) {
        if let Some((role, local)) = self.local_access(inst) {
            if role != Role::Get {
                self.assign(local);
            }
            if role != Role::Set {
                self.push(Value::Slot(local));
            }
            return;
        }
        let info = inst.intrinsic.info();
        let op = match (info.role, op_of(inst)) {
            (Role::Get | Role::Set | Role::Tee, _) => return self.variable(inst, info.role, 0),
            (Role::Select, _) => Op::CHOOSE,
            (Role::Allocate, _) => Op::ALLOCATE,
            (_, Some(op)) if op.facts().same_bits => return,
            (_, Some(op)) if op.has(Form::PLAIN) => op,
            _ => {
                let handler = handler(inst.intrinsic).expect("a row has `eval`, `run` or a role");
                return self.call_handler(handler, inst.imm, inst);
            }
        };
        let mut inputs: SmallVec<[Input; 3]> =
            info.params.iter().rev().map(|ty| (self.pop(), ty.or(BITS))).collect();
        inputs.reverse();
        let mut last_byte = None;
        if let Role::Load(access) | Role::Store(access) = info.role
            && access.sandboxed
        {
            last_byte = inst.imm.part(0).checked_add(u32::from(access.bytes) - 1).map(Word::Plain);
            if last_byte.is_none() {
                self.plain(Op::STOP, [TrapKind::MemoryOutOfBounds as u32]);
                self.depth += info.results.len() as u32;
                return;
            }
        }
        match info.results.first() {
            Some(ty) => self.produce(op, &inputs, last_byte.as_slice(), ty.or(BITS)),
            None => self.emit(op, &inputs, Sink::Slot, last_byte),
        }
    }

    /// Adds a call of the function that computes an intrinsic.
    pub fn call_handler(&mut self, handler: Handler, imm: Imm, inst: &Inst) {
        let (params, results) = inst.intrinsic.info().words(inst.ty);
        self.runtime(handler, imm, params, results);
    }

    /// Reads or assigns to the word of a global or a binding that starts `part` bytes into it.
    pub fn variable(&mut self, inst: &Inst, role: Role, part: u32) {
        // The context's cell that holds the value itself, or else an address from which it lies at an offset.
        let is_global = inst.operand_kinds() == [OperandKind::Global];
        let (cell, offset) = if is_global && self.decls.is_per_thread(inst.imm.id()) {
            (
                offset_of!(Context, active.thread_globals),
                Some(self.layout.thread_global(inst.imm.id()) as u32),
            )
        } else if is_global {
            let is_import = self.decls.globals[inst.imm.id()].linkage == Linkage::Import;
            (self.layout.global(inst.imm.id()), is_import.then_some(0))
        } else {
            (offset_of!(Context, active.bindings), Some(self.decls.bindings[inst.imm.id()].offset))
        };
        let (get, set, words): (_, _, &[Word]) = match offset {
            None => (Op::GET_CELL, Op::SET_CELL, &[Word::Plain(cell as u32 + part)]),
            Some(offset) => {
                let bytes = inst.ty.bytes().min(SLOT_BYTES);
                (Op::GET_INDIRECT, Op::SET_INDIRECT, &[cell as u32, offset + part, bytes].map(Word::Plain))
            }
        };
        if role != Role::Get {
            let value = (self.pop(), BITS);
            self.emit(set, &[value], Sink::Slot, words.iter().copied());
        }
        if role != Role::Set {
            self.produce(get, &[], words, BITS);
        }
    }
}
