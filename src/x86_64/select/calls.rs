//! Entries, returns and calls: between the program's own functions, and out to handlers in Rust.

use std::mem::offset_of;

use smallvec::SmallVec;

use super::{Selector, own};
use crate::air::{BlockId, FunctionId, Signature};
use crate::catalog::{OperandKind, SsaOp, TrapKind, Type};
use crate::mir::abi::{AbiId, Place, Places, WORD};
use crate::mir::{Address, Area, Class, Operand, Reg, Row, Symbol};
use crate::runtime::Context;
use crate::runtime::context::FuncRecord;
use crate::ssa::Value;
use crate::x86_64::{CONTEXT, MEMORY, abi, cc, field, reg, row};

pub(super) type Regs = SmallVec<[Reg; 8]>;
pub(super) type Operands = SmallVec<[Operand; 12]>;

fn places(signature: &Signature) -> Places {
    abi::AIRLOOM.facts().places(&signature.params, &signature.results)
}

impl<'a> Selector<'a> {
    /// Stores a whole word, which is how values travel on the stack and in a handler's slots.
    pub(super) fn store(&mut self, area: Area, offset: u32, value: Reg) {
        let row = if self.out.virtuals[value].class == Class::Vector { row::STOREF64 } else { row::STORE64 };
        self.emit(row, &[Operand::Frame(area, offset as i32), Operand::Reg(value)]);
    }

    pub(super) fn load(&mut self, value: Reg, area: Area, offset: u32) {
        let row = if self.out.virtuals[value].class == Class::Vector { row::LOADF64 } else { row::MOV64 };
        self.emit(row, &[Operand::Reg(value), Operand::Frame(area, offset as i32)]);
    }

    /// Stores the values that travel on the stack, and adds an operand for each of the others.
    pub(super) fn pass(&mut self, values: &[Reg], places: &[Place], area: Area, operands: &mut Operands) {
        for (&value, &place) in values.iter().zip(places) {
            match place {
                Place::Reg(reg) => operands.push(Operand::In(value, reg)),
                Place::Stack(offset) => self.store(area, offset, value),
            }
        }
    }

    /// Emits an instruction that leaves `values` in `places`, and loads those on the stack.
    fn receive(
        &mut self,
        row: Row,
        mut operands: Operands,
        values: &[Reg],
        places: &[Place],
        area: Area,
    ) -> usize {
        let wanted = || values.iter().zip(places).filter(|(value, _)| value.is_virtual());
        operands.extend(wanted().filter_map(|(&value, place)| {
            if let Place::Reg(reg) = *place { Some(Operand::Out(value, reg)) } else { None }
        }));
        let index = self.out.insts.items.len();
        self.emit(row, &operands);
        wanted().for_each(|(&value, place)| {
            if let Place::Stack(offset) = *place {
                self.load(value, area, offset)
            }
        });
        index
    }

    /// The value's register, or `Reg::NONE` if nothing asked for it.
    fn if_demanded(&self, value: Value) -> Reg {
        if self.usage[value].is_demanded { own(value) } else { Reg::NONE }
    }

    pub(super) fn entry(&mut self) {
        let signature = self.env.decls.signature_of(self.function);
        let params = self.ssa.values[self.ssa.blocks[BlockId::ENTRY].params].iter();
        let params: Regs = params.map(|&param| self.if_demanded(param)).collect();
        if self.out.abi != abi::AIRLOOM {
            self.c_entry(signature, &params);
            return self.find_context();
        }
        let places = places(signature);
        self.out.incoming_bytes = places.argument_bytes;
        self.receive(row::ENTRY, Operands::new(), &params, &places.arguments, Area::Incoming);
    }

    /// C, calling back, may have put anything in the reserved registers.
    fn find_context(&mut self) {
        if self.out.reserved.has(CONTEXT) {
            let (context, target) = (self.temporary(Class::General), Operand::Symbol(Symbol::CurrentContext));
            let itself =
                self.compute(row::LEA64, Class::General, &[Operand::Symbol(Symbol::CEntry(self.function))]);
            self.c_call(target, &Signature::new([Type::Ptr], [Type::Ptr]), None, &mut [itself], &[context]);
            self.emit(row::MOV64, &[CONTEXT.into(), context].map(Operand::Reg));
        }
        self.find_memory();
        self.out.written = self.out.reserved;
    }

    fn find_memory(&mut self) {
        if self.out.reserved.has(MEMORY) {
            self.emit(row::MOV64, &[Operand::Reg(MEMORY.into()), field(offset_of!(Context, memory.base))]);
        }
    }

    pub(super) fn leave(&mut self, results: &[Reg]) {
        let (signature, mut operands) = (self.env.decls.signature_of(self.function), Operands::new());
        if self.out.abi != abi::AIRLOOM {
            return self.c_leave(signature, results);
        }
        self.pass(results, &places(signature).results, Area::Incoming, &mut operands);
        self.emit(row::RET, &operands);
    }

    fn arguments(&mut self, call: Value) -> Regs {
        let skipped = self.ssa.nodes[call].op.info().takes.len();
        self.ssa.args(call)[skipped..].iter().map(|&argument| self.reg(argument)).collect()
    }

    /// The function that a call names.
    fn named(&self, call: Value) -> Option<FunctionId> {
        let node = &self.ssa.nodes[call];
        node.op.info().takes.is_empty().then(|| node.imm.id())
    }

    fn signature(&self, call: Value) -> &'a Signature {
        self.ssa.nodes[call].callee_signature(self.env.decls).expect("this is a call")
    }

    /// `following` is the rest of the block, which starts with the call's further results.
    pub(super) fn call(&mut self, call: Value, following: &[Value]) {
        let ssa = self.ssa;
        let mut results = Regs::from_elem(Reg::NONE, self.signature(call).results.len());
        let further = following.iter().take_while(|&&value| ssa.nodes[value].op == SsaOp::Result);
        further.for_each(|&value| results[ssa.nodes[value].imm.0 as usize] = self.if_demanded(value));
        results.first_mut().into_iter().for_each(|first| *first = self.if_demanded(call));
        self.invoke(call, &results);
    }

    fn invoke(&mut self, call: Value, results: &[Reg]) {
        let (env, signature, mut arguments) = (self.env, self.signature(call), self.arguments(call));
        match self.named(call) {
            Some(callee) if env.is_c_import(callee) || env.has_c_body(callee) => {
                let declared = env.decls.signature_of(callee);
                let named = declared.variadic.then_some(declared.params.len());
                let target =
                    if env.has_c_body(callee) { Symbol::Function(callee) } else { Symbol::CEntry(callee) };
                return self.c_call(Operand::Symbol(target), signature, named, &mut arguments, results);
            }
            Some(callee) if env.decls.is_import(callee) => {
                return self.handler(Symbol::CallImport, callee.0.into(), &arguments, results);
            }
            None if self.ssa.nodes[call].op == SsaOp::CallPtr => {
                let target = Operand::Reg(self.reg(self.ssa.args(call)[0]));
                return self.c_call(target, signature, Some(arguments.len()), &mut arguments, results);
            }
            _ => {}
        }
        let (places, mut operands) = (places(signature), Operands::from_elem(self.callee(call), 1));
        self.pass(&arguments, &places.arguments, Area::Outgoing, &mut operands);
        let index = self.receive(row::CALL, operands, results, &places.results, Area::Outgoing);
        self.note_call(index, abi::AIRLOOM, places.argument_bytes, places.total_bytes);
    }

    pub(super) fn note_call(&mut self, index: usize, abi: AbiId, stack_bytes: u32, outgoing_bytes: u32) {
        let inst = &mut self.out.insts.items[index];
        (inst.abi, inst.stack_bytes) = (abi, stack_bytes);
        self.out.outgoing_bytes = self.out.outgoing_bytes.max(outgoing_bytes);
        // A memory without guard pages may have moved to grow. No function of the program restores the old base.
        if abi != abi::AIRLOOM && !self.env.has_guard_pages {
            self.find_memory();
        }
    }

    pub(super) fn tail_call(&mut self, call: Value) {
        // No tail call leads to a function with a C convention, so its one frame cannot pile up.
        if self.out.abi != abi::AIRLOOM
            || self.named(call).is_some_and(|callee| self.env.decls.is_import(callee))
        {
            let results: Regs =
                self.signature(call).results.iter().map(|&ty| self.temporary(Class::of(ty))).collect();
            self.invoke(call, &results);
            return self.leave(&results);
        }
        let (arguments, mut target) = (self.arguments(call), self.callee(call));
        if matches!(target, Operand::Mem(_)) {
            let code = Operand::Reg(self.temporary(Class::General));
            self.emit(row::MOV64, &[code, std::mem::replace(&mut target, code)]);
        }
        let (places, mut operands) = (places(self.signature(call)), Operands::from_elem(target, 1));
        self.pass(&arguments, &places.arguments, Area::Outgoing, &mut operands);
        let index = self.receive(row::TAIL_CALL, operands, &[], &[], Area::Outgoing);
        self.note_call(index, abi::AIRLOOM, places.argument_bytes, places.argument_bytes);
    }

    /// What to call. For a `func`, this checks it first.
    fn callee(&mut self, call: Value) -> Operand {
        let node = &self.ssa.nodes[call];
        if let Some(callee) = self.named(call) {
            return Operand::Symbol(Symbol::Function(callee));
        }
        let record = self.reg(self.ssa.args(call)[0]);
        let part = |offset: usize| Operand::Mem(Address::at(record, offset as i32));
        let (mut code, mut signature) =
            (part(offset_of!(FuncRecord, entry)), part(offset_of!(FuncRecord, signature)));
        let expected = Operand::Imm(node.imm.part(0).into());
        self.emit(row::TEST64, &[Operand::Reg(record); 2]);
        self.emit(row::TRAP_IF, &[Operand::Cond(cc::E), self.trap(TrapKind::NullFunction)]);
        if self.env.has_foreign_functions {
            // A foreign function is reached through a stub, which compares the signatures itself.
            self.emit(row::STORE64, &[field(offset_of!(Context, callee)), Operand::Reg(record)]);
            self.emit(row::STORE32, &[field(offset_of!(Context, callee_signature)), expected]);
            if let Some(offset) = node.pos.offset() {
                self.emit(
                    row::STORE32,
                    &[field(offset_of!(Context, active.trap_pos)), Operand::Imm(offset.into())],
                );
            }
            let [stub, chosen, compared] = [(); 3].map(|()| Operand::Reg(self.temporary(Class::General)));
            let unchecked = Operand::Reg(self.constant(Class::General, node.imm.part(0).into()));
            self.emit(row::LEA64, &[stub, Operand::Symbol(Symbol::CallForeign)]);
            self.emit(row::CMP64, &[part(offset_of!(FuncRecord, context)), Operand::Reg(CONTEXT.into())]);
            self.emit(row::CMOV64, &[chosen, stub, code, Operand::Cond(cc::E)]);
            self.emit(row::CMOV32, &[compared, unchecked, signature, Operand::Cond(cc::E)]);
            (code, signature) = (chosen, compared);
        }
        self.emit(row::CMP32, &[signature, expected]);
        self.emit(row::TRAP_IF, &[Operand::Cond(cc::NE), self.trap(TrapKind::SignatureMismatch)]);
        code
    }

    /// Computes an intrinsic that no rule covers, by the function generated from its row.
    pub(super) fn call_handler(&mut self, value: Value) {
        let (node, mut arguments) = (&self.ssa.nodes[value], self.arguments(value));
        let (handler, results) = (Symbol::Handler(node.intrinsic), node.ty.map(|_| self.if_demanded(value)));
        let constant = match node.intrinsic.info().operands {
            _ if !self.env.is_ahead_of_time => {
                return self.handler(handler, node.imm.0, &arguments, results.as_slice());
            }
            [OperandKind::Function] => Symbol::Record(node.imm.id()),
            [OperandKind::String] => Symbol::String(node.imm.id()),
            _ => {
                let params =
                    Vec::from_iter(self.ssa.args(value).iter().map(|&argument| self.ssa.ty(argument)));
                let signature = Signature::new(params, node.ty.as_slice());
                return self.c_call(
                    Operand::Symbol(handler),
                    &signature,
                    None,
                    &mut arguments,
                    results.as_slice(),
                );
            }
        };
        self.emit(row::LEA64, &[Operand::Reg(own(value)), Operand::Symbol(constant)]);
    }

    /// Calls a `runtime::Handler`, with the outgoing area as its slots.
    fn handler(&mut self, symbol: Symbol, imm: u64, arguments: &[Reg], results: &[Reg]) {
        let slots = (0..).map(|index| index * WORD);
        slots
            .clone()
            .zip(arguments)
            .for_each(|(offset, &argument)| self.store(Area::Outgoing, offset, argument));
        let [address, status] = [(); 2].map(|()| self.temporary(Class::General));
        self.emit(row::LEA64, &[Operand::Reg(address), Operand::Frame(Area::Outgoing, 0)]);
        let is_eval = matches!(symbol, Symbol::Handler(intrinsic) if intrinsic.info().eval.is_some());
        let passed = [address, self.constant(Class::General, imm), CONTEXT.into()];
        let (places, mut operands) = (
            abi::SYSV.facts().places(&[Type::Ptr; 3], &[Type::I32]),
            Operands::from_elem(Operand::Symbol(symbol), 1),
        );
        self.pass(&passed[..if is_eval { 1 } else { 3 }], &places.arguments, Area::Outgoing, &mut operands);
        let index = self.receive(row::CALL, operands, &[status], &places.results, Area::Outgoing);
        self.note_call(index, abi::SYSV, 0, arguments.len().max(results.len()) as u32 * WORD);
        if self.ssa.nodes[self.root].effects.traps {
            // The trap's stub takes the status from where the call left it.
            debug_assert_eq!(places.results[0], Place::Reg(reg::RAX));
            self.emit(row::TEST32, &[Operand::Reg(status); 2]);
            self.emit(row::TRAP_IF, &[Operand::Cond(cc::NE), Operand::Trap(None, self.pos())]);
        }
        slots
            .zip(results)
            .filter(|(_, result)| result.is_virtual())
            .for_each(|(offset, &result)| self.load(result, Area::Outgoing, offset));
    }
}
