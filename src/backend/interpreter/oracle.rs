//! The semantic reference: it runs verified AIR as it stands, one instruction at a time.
//!
//! One vector holds each frame's locals and then its operands, a [`Cell`] each. Intrinsics dispatch through their generated
//! descriptors, so nothing here knows one by name.

use super::cell::{Cell, constants};
use super::machine::{ALLOCATION_ALIGNMENT, ALLOCATION_OVERHEAD, aligned, zeroed};
use crate::air::*;
use crate::base::Id;
use crate::catalog::{Intrinsic, Opcode, OperandKind, Role, TrapKind, TypeSpec, derived_opcodes, slots};
use crate::runtime::access::{load, read_wide, store, write_wide};
use crate::runtime::context::FuncRecord;
use crate::runtime::{Context, Executable, call_record, exception_values, handler, new_exception};

/// Room for what a shuffle or an intrinsic puts above the stack for a moment.
const SPARE_VALUES: usize = 8;

pub(super) struct Oracle {
    pub verified: Verified,
    pub stack_bytes: usize,
}

// SAFETY: it follows verified code, and touches raw memory only where that code says so.
unsafe impl Executable for Oracle {
    unsafe fn call(&self, cx: *mut Context, function: FunctionId, slots: &mut [u64]) -> Result<(), TrapKind> {
        // SAFETY: the caller's promise is the same.
        unsafe {
            if self.verified.has_wide_values() {
                self.run::<u128>(cx, function, slots)
            } else {
                self.run::<u64>(cx, function, slots)
            }
        }
    }

    fn code_bytes(&self) -> usize {
        self.verified.module.bodies.iter().map(|body| size_of_val(&body.code[..])).sum()
    }
}

impl Oracle {
    /// # Safety
    /// As for [`Executable::call`].
    unsafe fn run<C: Cell>(
        &self,
        cx: *mut Context,
        function: FunctionId,
        slots: &mut [u64],
    ) -> Result<(), TrapKind> {
        let Signature { params, results, .. } = self.verified.module.decls.signature_of(function);
        let values = slots::unpack(params.iter().copied(), slots).map(|it| C::of(it.wide_bits())).collect();
        let mut machine = Machine { oracle: self, cx, values, frames: Vec::new(), bytes: 0 };
        machine.enter(function)?;
        machine.run()?;
        slots::fill(slots, constants(results.iter().copied(), &machine.values));
        Ok(())
    }
}

struct Frame<'a> {
    function: FunctionId,
    body: &'a Body,
    /// The index of its next instruction.
    next: usize,
    /// The index of its first local.
    base: usize,
    /// What it counts against the stack limit.
    bytes: usize,
    /// Its stack memory: that of each slot, and then what it has allocated.
    slots: Vec<Vec<u8>>,
}

struct Machine<'a, C> {
    oracle: &'a Oracle,
    /// Active for as long as the machine lives.
    cx: *mut Context,
    values: Vec<C>,
    frames: Vec<Frame<'a>>,
    /// What all frames count against the stack limit.
    bytes: usize,
}

impl<'a, C: Cell> Machine<'a, C> {
    fn run(&mut self) -> Result<(), TrapKind> {
        while let Some(frame) = self.frames.last_mut() {
            let Some(inst) = frame.body.code.get(frame.next) else {
                self.leave(self.decls().signature_of(self.frame().function).results.len());
                continue;
            };
            frame.next += 1;
            if let Err(kind) = self.step(inst) {
                // SAFETY: the context is active.
                let active = unsafe { &mut (*self.cx).active };
                active.trap_pos = inst.pos;
                if active.thrown == 0 || !self.unwind(&mut active.thrown) {
                    return Err(kind);
                }
            }
        }
        Ok(())
    }

    /// Leaves frames until one catches the exception, and says whether one does. Where it would leave a function that
    /// was called as C would, nothing can catch it any more.
    fn unwind(&mut self, thrown: &mut u64) -> bool {
        while let Some(&Frame { body, next, base, .. }) = self.frames.last() {
            if body.code[next - 1].opcode == Opcode::CallPtr {
                *thrown = 0;
                return false;
            } else if let Some(catch) = body.code.get(next).filter(|inst| inst.opcode == Opcode::Catch) {
                self.values.truncate(base + body.locals.len() + catch.kept() as usize);
                self.values.push(C::of(std::mem::take(thrown).into()));
                self.jump(catch.imm.id());
                return true;
            }
            self.leave(0);
        }
        false
    }

    fn decls(&self) -> &'a Declarations {
        &self.oracle.verified.module.decls
    }

    fn context(&self) -> &Context {
        // SAFETY: the context is active.
        unsafe { &*self.cx }
    }

    fn frame(&self) -> &Frame<'a> {
        &self.frames[self.frames.len() - 1]
    }

    fn pop(&mut self) -> u64 {
        self.values.pop().expect("verified code does not underflow").word()
    }

    fn go_to(&mut self, next: usize) {
        if let Some(frame) = self.frames.last_mut() {
            frame.next = next;
        }
    }

    fn jump(&mut self, label: Label) {
        let cfg = self.oracle.verified.cfg(self.frame().function);
        self.go_to(cfg.range(cfg.block_of(label)).start);
    }

    /// Starts a function whose arguments are on top.
    fn enter(&mut self, function: FunctionId) -> Result<(), TrapKind> {
        let body = &self.oracle.verified.module.bodies[function];
        let base = self.values.len() - self.decls().signature_of(function).params.len();
        let slot_sizes = body.slots.iter().map(|slot| slot.size as usize + slot.align as usize);
        let cells = body.locals.len() + self.oracle.verified.cfg(function).max_depth as usize;
        let bytes = size_of::<Frame>() + cells * size_of::<C>() + slot_sizes.clone().sum::<usize>();
        self.bytes += bytes;
        if self.bytes > self.oracle.stack_bytes
            || self.values.try_reserve(cells + SPARE_VALUES).and(self.frames.try_reserve(1)).is_err()
        {
            return Err(TrapKind::StackExhausted);
        }
        self.values.resize(base + body.locals.len(), C::default());
        self.frames.push(Frame {
            function,
            body,
            next: 0,
            base,
            bytes,
            slots: slot_sizes.map(zeroed).collect::<Result<_, _>>()?,
        });
        Ok(())
    }

    /// Ends the current function, keeping the top `keep` values.
    fn leave(&mut self, keep: usize) {
        if let Some(frame) = self.frames.pop() {
            self.bytes -= frame.bytes;
            self.values.drain(frame.base..self.values.len() - keep);
        }
    }

    #[inline]
    fn step(&mut self, inst: &Inst) -> Result<(), TrapKind> {
        match inst.opcode {
            Opcode::Intrinsic => return self.intrinsic(inst.intrinsic, inst),
            Opcode::Push if !inst.ty.is_wide() => self.values.push(C::of(inst.imm.0.into())),
            Opcode::Push => {
                let constant = self.frame().body.constants.pushed_by(inst);
                self.values.push(C::of(constant.expect("verified code has its constants").wide_bits()));
            }
            Opcode::Label | Opcode::Annotate | Opcode::Catch => {}
            Opcode::Rethrow => return Err(self.throw()),
            Opcode::ExnNew | Opcode::ExnValues => {
                let handler = if inst.opcode == Opcode::ExnNew { new_exception } else { exception_values };
                let signature = inst.signature(self.decls()).expect("a tag has signatures");
                let (params, results) = (signature.params.iter().copied(), signature.results.iter().copied());
                return C::call(&mut self.values, params, results, |slots| {
                    // SAFETY: the context is active, and the verifier has checked the values against the tag.
                    unsafe { handler(slots.as_mut_ptr(), inst.imm.0, self.cx) }.into_result()
                });
            }
            Opcode::VaArg => unreachable!("variadic functions have been lowered"),
            Opcode::Jmp => self.jump(inst.imm.id()),
            Opcode::JmpIf | Opcode::JmpIfNot => {
                if (self.pop() != 0) == (inst.opcode == Opcode::JmpIf) {
                    self.jump(inst.imm.id());
                }
            }
            Opcode::Switch => {
                let (index, cases) = (self.pop() as usize, &self.frame().body.label_lists[inst.imm.id()]);
                self.jump(cases.get(index).copied().unwrap_or(inst.imm.second()));
            }
            Opcode::Slide => {
                let end = self.values.len() - inst.imm.part(0) as usize;
                self.values.drain(end - inst.imm.part(1) as usize..end);
            }
            // A program without a store has no records of its own functions.
            Opcode::Call | Opcode::TailCall if !self.decls().is_import(inst.imm.callee().function) => {
                if inst.opcode == Opcode::TailCall {
                    self.leave(inst.imm.callee().signature(self.decls()).params.len());
                }
                return self.enter(inst.imm.callee().function);
            }
            Opcode::Call | Opcode::TailCall => {
                let record = self.context().state().functions[inst.imm.callee().function];
                return self.call(inst.opcode, record, inst.imm.callee().signature(self.decls()));
            }
            Opcode::CallIndirect | Opcode::CallPtr | Opcode::TailCallIndirect => {
                let record = self.pop() as usize as *const FuncRecord;
                return self.call(inst.opcode, record, &self.decls().signatures[inst.imm.id()]);
            }
            Opcode::Ret => self.go_to(usize::MAX),
            Opcode::Trap => return Err(inst.imm.trap()),
            Opcode::Addr => {
                let address = self.address(inst.imm.symbol());
                self.values.push(C::of(address as u128));
            }
            shuffle @ derived_opcodes!() => {
                let (pops, pushes) =
                    shuffle.shuffle().expect("verified code has only primitives and shuffles");
                let base = self.values.len() - pops;
                for &index in pushes {
                    self.values.push(self.values[base + index as usize]);
                }
                self.values.drain(base..base + pops);
            }
        }
        Ok(())
    }

    fn throw(&mut self) -> TrapKind {
        let exception = self.pop();
        // SAFETY: the context is active.
        unsafe { (*self.cx).active.throw(exception) }
    }

    /// Stack memory that lasts as long as the frame.
    fn allocate(&mut self, size: u64) -> Result<*mut u8, TrapKind> {
        let bytes = usize::try_from(size).unwrap_or(usize::MAX).saturating_add(ALLOCATION_OVERHEAD);
        if bytes > self.oracle.stack_bytes - self.bytes {
            return Err(TrapKind::StackExhausted);
        }
        let (mut area, depth) = (zeroed(bytes)?, self.frames.len() - 1);
        let start = aligned(&mut area, ALLOCATION_ALIGNMENT);
        self.frames[depth].slots.push(area);
        self.frames[depth].bytes += bytes;
        self.bytes += bytes;
        Ok(start)
    }

    fn address(&mut self, symbol: Symbol) -> *mut u8 {
        match symbol {
            Symbol::Slot(slot) => {
                let (depth, align) = (self.frames.len() - 1, self.frame().body.slots[slot].align as usize);
                aligned(&mut self.frames[depth].slots[slot.index()], align)
            }
            _ => self.context().address_of(symbol),
        }
    }

    /// Calls a `func`, in the way of `opcode`.
    fn call(
        &mut self,
        opcode: Opcode,
        record: *const FuncRecord,
        signature: &Signature,
    ) -> Result<(), TrapKind> {
        // SAFETY: a `func` is null or a record of this store.
        let record = unsafe { record.as_ref() }.ok_or(TrapKind::NullFunction)?;
        if record.signature() != signature {
            return Err(TrapKind::SignatureMismatch);
        }
        if matches!(opcode, Opcode::TailCall | Opcode::TailCallIndirect) {
            self.leave(signature.params.len());
        }
        if record.context == self.cx {
            return self.enter(record.function);
        }
        let (cx, Signature { params, results, .. }) = (self.cx, signature);
        C::call(&mut self.values, params.iter().copied(), results.iter().copied(), |slots| {
            // SAFETY: the context is active, and the verifier has checked the arguments against the signature.
            unsafe { call_record(&raw mut (*cx).active, (*cx).memory, record, slots) }
        })
    }

    #[inline]
    fn intrinsic(&mut self, intrinsic: Intrinsic, inst: &Inst) -> Result<(), TrapKind> {
        let (info, cx, bytes) = (intrinsic.info(), self.cx, inst.ty.bytes());
        let (base, number) = (self.values.len() - info.params.len(), inst.imm.part(0));
        let is_local = info.operands == [OperandKind::Local];
        let local = self.frame().base + number as usize;
        // SAFETY: the verifier has checked the values against the row. The context is active, and a raw address
        // is the promise of whoever trusted the module.
        unsafe {
            match info.role {
                Role::Get if is_local => self.values.push(self.values[local]),
                Role::Set | Role::Tee if is_local => self.values[local] = self.values[base],
                Role::Get => self.values.push(C::of(read_wide(self.variable(inst), bytes))),
                Role::Set | Role::Tee => write_wide(self.variable(inst), bytes, self.values[base].into()),
                Role::Allocate => self.values[base] = C::of(self.allocate(self.values[base].word())? as u128),
                Role::Select => {
                    self.values[base] = self.values[base + usize::from(self.values[base + 2].word() == 0)]
                }
                Role::Load(access) => {
                    let (ty, address) = (info.results[0].or(inst.ty), self.values[base].word());
                    self.values[base] = C::of(load(access, ty, (*cx).memory, address, number)?);
                }
                Role::Store(access) => {
                    let (address, bits) = (self.values[base].word(), self.values[base + 1].into());
                    store(access, bits, (*cx).memory, address, number)?;
                }
                _ => {
                    let handler = handler(intrinsic).expect("a row has `eval`, `run` or a role");
                    let types = |specs: &'static [TypeSpec]| specs.iter().map(|spec| spec.or(inst.ty));
                    return C::call(&mut self.values, types(info.params), types(info.results), |slots| {
                        handler(slots.as_mut_ptr(), inst.imm.0, cx).into_result()
                    });
                }
            }
        }
        self.values.truncate(base + info.results.len());
        Ok(())
    }

    fn variable(&self, inst: &Inst) -> *mut u8 {
        match inst.operand_kinds() {
            [OperandKind::Global] => self.context().global(inst.imm.id()),
            _ => self.context().binding(inst.imm.id()),
        }
    }
}
