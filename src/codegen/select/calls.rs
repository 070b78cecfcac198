//! Entries, returns and calls between the program's own functions.

use std::mem::offset_of;

use smallvec::SmallVec;

use super::{Selector, own};
use crate::air::{BlockId, FunctionId, Imm, Signature};
use crate::catalog::{SsaOp, TrapKind, Type};
use crate::mir::abi::{AbiId, Place, Places};
use crate::mir::{Address, Area, Class, Idiom, Operand, Reg, Row, Symbol, Virtual};
use crate::runtime::Context;
use crate::runtime::context::FuncRecord;
use crate::ssa::Value;

pub(super) type Regs = SmallVec<[Reg; 8]>;
pub(super) type Operands = SmallVec<[Operand; 12]>;

/// The size of a signature's id, and of a position.
pub(super) const ID_BYTES: u8 = size_of::<u32>() as u8;

impl<'a> Selector<'a> {
    /// The bytes of arguments that the callee removes from the stack.
    fn popped(&self, places: &Places) -> u32 {
        if self.env.argument_room.is_some() { 0 } else { places.argument_bytes }
    }

    fn is_for_c(&self) -> bool {
        self.out.abi != self.target.program_abi
    }

    /// Stores the values that travel on the stack, and adds an operand for each of the others.
    pub(super) fn pass(&mut self, values: &[Reg], places: &[Place], area: Area, operands: &mut Operands) {
        for (&value, &place) in values.iter().zip(places) {
            match place {
                Place::Reg(reg) => operands.push(Operand::In(value, reg)),
                Place::Stack(offset) => self.store(Operand::Frame(area, offset as i32), value),
            }
        }
    }

    /// Emits an instruction that leaves `values` in `places`, and loads those on the stack.
    pub(super) fn receive(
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
        for (&value, place) in wanted() {
            if let Place::Stack(offset) = *place {
                self.load(value, Operand::Frame(area, offset as i32));
            }
        }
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
        if self.is_for_c() {
            return self.c_entry(signature, &params);
        }
        let places = self.env.places(signature);
        self.out.incoming_bytes = self.popped(&places);
        self.receive(self.target.control.entry, Operands::new(), &params, &places.arguments, Area::Incoming);
    }

    /// Loads the base of the memory again. With callbacks, it first renews the running context's copy of its view.
    fn find_memory(&mut self) {
        if self.env.has_callbacks && self.out.reserved.has(self.target.memory_base) {
            for offset in [offset_of!(Context, memory.base), offset_of!(Context, memory.len)] {
                let current = self.cell(offset);
                let current = self.load_word(current);
                self.store(self.field(offset), current);
            }
        }
        if self.out.reserved.has(self.target.memory_base) {
            self.load(self.target.memory_base.into(), self.field(offset_of!(Context, memory.base)));
        }
    }

    pub(super) fn leave(&mut self, results: &[Reg]) {
        let (signature, mut operands) = (self.env.decls.signature_of(self.function), Operands::new());
        if self.is_for_c() {
            return self.c_leave(signature, results);
        }
        self.pass(results, &self.env.places(signature).results, Area::Incoming, &mut operands);
        self.emit(self.target.control.r#return, &operands);
    }

    pub(super) fn arguments(&mut self, call: Value) -> Regs {
        let skipped = self.ssa.nodes[call].op.info().takes.len();
        self.ssa.args(call)[skipped..].iter().map(|&argument| self.argument(argument)).collect()
    }

    /// The function that a call names.
    fn named(&self, call: Value) -> Option<FunctionId> {
        let node = &self.ssa.nodes[call];
        node.op.info().takes.is_empty().then(|| node.imm.id())
    }

    pub(super) fn signature(&self, call: Value) -> &'a Signature {
        self.ssa.nodes[call].callee_signature(self.env.decls).expect("this is a call")
    }

    /// The registers of an operation's results.
    pub(super) fn results(&self, value: Value) -> Regs {
        let further = self.following.iter().take_while(|&&next| self.ssa.nodes[next].op == SsaOp::Result);
        let first = self.ssa.nodes[value].ty.map(|_| &value);
        first.into_iter().chain(further).map(|&result| self.if_demanded(result)).collect()
    }

    pub(super) fn call(&mut self, call: Value) {
        self.invoke(call, &self.results(call));
    }

    fn invoke(&mut self, call: Value, results: &[Reg]) {
        let (env, signature, mut arguments) = (self.env, self.signature(call), self.arguments(call));
        let catches = self.ssa.nodes[call].catches();
        match self.named(call) {
            Some(callee) if self.is_callback => {
                self.call_handler(Symbol::Callback, callee.0.into(), &arguments, results, &signature.results)
            }
            Some(callee) if env.is_c_import(callee) || env.has_c_body(callee) => {
                self.call_c_function(callee, signature, &mut arguments, results)
            }
            Some(callee) if env.decls.is_import(callee) && catches => {
                let imm = Imm::pair(callee.0, signature.result_words() as u32);
                let types = [&signature.results[..], &[Type::Exn]].concat();
                self.call_handler(Symbol::TryCallImport, imm.0, &arguments, results, &types)
            }
            Some(callee) if env.decls.is_import(callee) => self.call_handler(
                Symbol::CallImport,
                callee.0.into(),
                &arguments,
                results,
                &signature.results,
            ),
            None if self.ssa.nodes[call].op == SsaOp::CallPtr => {
                let target = Operand::Reg(self.reg(self.ssa.args(call)[0]));
                self.c_call(target, signature, Some(arguments.len()), &mut arguments, results)
            }
            _ => self.call_program(call, signature, &arguments, results),
        }
    }

    /// If the call catches, its exception is null, since none leaves C.
    fn call_c_function(
        &mut self,
        callee: FunctionId,
        signature: &Signature,
        arguments: &mut [Reg],
        results: &[Reg],
    ) {
        let (results, exception) = results.split_at(signature.results.len());
        if let [exception] = *exception
            && exception.is_virtual()
        {
            let null = self.constant(Class::General, 0);
            self.copy(exception, null);
        }
        let declared = self.env.decls.signature_of(callee);
        let named = declared.variadic.then_some(declared.params.len());
        let target =
            if self.env.has_c_body(callee) { Symbol::Function(callee) } else { Symbol::CEntry(callee) };
        self.c_call(Operand::Symbol(target), signature, named, arguments, results);
    }

    /// A call by the program's own convention.
    fn call_program(&mut self, call: Value, signature: &Signature, arguments: &[Reg], results: &[Reg]) {
        let callee = self.callee(call, self.target.control.call);
        let (places, mut operands) = (self.env.places(signature), Operands::from_elem(callee, 1));
        self.pass(arguments, &places.arguments, Area::Outgoing, &mut operands);
        if self.ssa.nodes[call].catches()
            && let Some(&wanted) = results.last()
        {
            // The emitter knows a call that catches by this operand.
            let exception = if wanted.is_virtual() { wanted } else { self.temporary(Class::General) };
            operands.push(Operand::Out(exception, self.target.exception_register()));
        }
        let index =
            self.receive(self.target.control.call, operands, results, &places.results, Area::Outgoing);
        self.note_call(index, self.target.program_abi, self.popped(&places), places.total_bytes);
    }

    pub(super) fn note_call(&mut self, index: usize, abi: AbiId, stack_bytes: u32, outgoing_bytes: u32) {
        let inst = &mut self.out.insts.items[index];
        (inst.abi, inst.stack_bytes) = (abi, stack_bytes);
        self.out.outgoing_bytes = self.out.outgoing_bytes.max(outgoing_bytes);
        // A memory without guard pages may have moved to grow. No function of the program restores the old base.
        if abi != self.target.program_abi && !self.env.placement.has_guard_pages {
            self.find_memory();
        }
    }

    pub(super) fn tail_call(&mut self, call: Value) {
        // No tail call leads to a function with a C convention, so its one frame cannot pile up.
        if self.is_for_c() || self.named(call).is_some_and(|callee| self.env.decls.is_import(callee)) {
            let types = &self.signature(call).results;
            let results: Regs = types.iter().map(|&ty| self.out.virtuals.add(Virtual::of(ty))).collect();
            self.invoke(call, &results);
            return self.leave(&results);
        }
        let (arguments, target) = (self.arguments(call), self.callee(call, self.target.control.tail_call));
        let (places, mut operands) = (self.env.places(self.signature(call)), Operands::from_elem(target, 1));
        let area = if self.env.argument_room.is_some() { Area::Incoming } else { Area::FirstOutgoing };
        self.pass(&arguments, &places.arguments, area, &mut operands);
        let index = self.receive(self.target.control.tail_call, operands, &[], &[], area);
        self.note_call(index, self.target.program_abi, self.popped(&places), self.popped(&places));
    }

    /// What `row` is to call. For a `func`, this checks it first.
    fn callee(&mut self, call: Value, row: Row) -> Operand {
        let node = &self.ssa.nodes[call];
        if let Some(callee) = self.named(call) {
            return Operand::Symbol(Symbol::Function(callee));
        }
        let record = self.reg(self.ssa.args(call)[0]);
        let part = |offset: usize| Operand::Mem(Address::at(record, offset as i32));
        let mut code = part(offset_of!(FuncRecord, entry));
        let mut signature = part(offset_of!(FuncRecord, signature));
        let expected = self.env.signature_key(node.imm.id());
        let is_null = self.test(Idiom::IsNull, &[Operand::Reg(record)]);
        self.trap_if(is_null, self.trap(TrapKind::NullFunction));
        if self.env.has_foreign_functions {
            // A foreign function is reached through a stub, which compares the signatures itself.
            self.store(self.field(offset_of!(Context, callee)), record);
            self.store_constant(self.field(offset_of!(Context, callee_signature)), ID_BYTES, expected);
            if let Some(offset) = node.pos.offset() {
                self.store_constant(self.field(offset_of!(Context, active.trap_pos)), ID_BYTES, offset);
            }
            let unchecked = Operand::Reg(self.constant(Class::General, expected.into()));
            let stub = Operand::Reg(self.compute(Idiom::AddressOf, &[Operand::Symbol(Symbol::CallForeign)]));
            let (owner, context) = (part(offset_of!(FuncRecord, context)), Operand::Reg(self.home()));
            let is_own = Operand::Cond(self.test(Idiom::Equals64, &[owner, context]));
            code = Operand::Reg(self.compute(Idiom::Choose64, &[code, stub, is_own]));
            signature = Operand::Reg(self.compute(Idiom::Choose32, &[signature, unchecked, is_own]));
        }
        let is_expected = self.test(Idiom::Equals32, &[signature, Operand::Imm(expected.into())]);
        self.trap_if(is_expected.negated(), self.trap(TrapKind::SignatureMismatch));
        self.fitted(code, Type::Ptr, &self.target.row(row).operands[0])
    }
}
