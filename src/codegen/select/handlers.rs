//! Calls out to Rust and C for what no rule covers: intrinsics, and the host's imports.

use std::mem::offset_of;

use smallvec::SmallVec;

use super::calls::Operands;
use super::{Selector, own};
use crate::air::Signature;
use crate::catalog::{Intrinsic, OperandKind, Type};
use crate::codegen::environment::{Helpers, State};
use crate::mir::abi::WORD;
use crate::mir::{Area, Class, Idiom, Operand, Reg, Symbol};
use crate::runtime::InstanceState;
use crate::ssa::Value;

impl Selector<'_> {
    /// Computes an intrinsic that no rule covers.
    pub(super) fn call_helper(&mut self, value: Value) {
        let (ssa, placement) = (self.ssa, &self.env.placement);
        let node = &ssa.nodes[value];
        let constant = match (placement.state, node.intrinsic.info().operands) {
            (State::Symbols, [OperandKind::Function]) => Some(Symbol::Record(node.imm.id())),
            (State::Symbols, [OperandKind::String]) => Some(Symbol::String(node.imm.id())),
            _ => None,
        };
        if let Some(symbol) = constant {
            return self.define(own(value), Idiom::AddressOf, &[Operand::Symbol(symbol)]);
        }
        if node.intrinsic == Intrinsic::FUNC_REF {
            let record = self.of_instance(offset_of!(InstanceState, functions.first), node.imm.part(0));
            return self.load(own(value), record);
        } else if node.intrinsic == Intrinsic::EXN_IS {
            let exception = self.reg(ssa.args(value)[0]);
            let has_tag = self.has_tag(exception, node.imm.id());
            return self.define(own(value), Idiom::BoolOf, &[Operand::Cond(has_tag)]);
        }
        let (helper, mut arguments) = (Symbol::Handler(node.intrinsic), self.arguments(value));
        let results = self.results(value);
        let types: SmallVec<[Type; 2]> =
            node.ty.into_iter().chain(node.further_results(self.env.decls)).collect();
        match placement.helpers {
            Helpers::Handlers => self.call_handler(helper, node.imm.0, &arguments, &results, &types),
            Helpers::CFunctions => self.call_stand_in(value, &mut arguments, &results, &types),
        }
    }

    /// Calls what computes an intrinsic in a built file. A function of the runtime has no position to trap at, so after
    /// the row's results it gives a bool for each of the row's `named_traps`, and the trap happens here.
    fn call_stand_in(&mut self, value: Value, arguments: &mut [Reg], results: &[Reg], types: &[Type]) {
        let (ssa, intrinsic) = (self.ssa, self.intrinsic(value));
        let kinds = if intrinsic.info().c_symbol.is_some() { &[] } else { intrinsic.info().named_traps };
        let failures = Vec::from_iter(kinds.iter().map(|_| self.temporary(Class::General)));
        let params = Vec::from_iter(ssa.args(value).iter().map(|&argument| ssa.ty(argument)));
        let signature = Signature::new(params, [types, &vec![Type::Bool; kinds.len()]].concat());
        let callee = Operand::Symbol(Symbol::Handler(intrinsic));
        self.c_call(callee, &signature, None, arguments, &[results, &failures].concat());
        for (&kind, failure) in kinds.iter().zip(failures) {
            let has_failed = self.test(Idiom::IsTrue, &[Operand::Reg(failure)]);
            self.trap_if(has_failed, self.trap(kind));
        }
    }

    /// Calls a `runtime::Handler`, with the outgoing area as its slots. `results` have these `types`.
    pub(super) fn call_handler(
        &mut self,
        symbol: Symbol,
        imm: u64,
        arguments: &[Reg],
        results: &[Reg],
        types: &[Type],
    ) {
        let slot = |word: u32| Operand::Frame(Area::Outgoing, (word * WORD) as i32);
        let mut argument_words = 0;
        for &argument in arguments {
            self.store(slot(argument_words), argument);
            argument_words += self.out.virtuals[argument].words();
        }
        let result_words = types.iter().map(|ty| ty.words() as u32).sum();

        let (abi, status) = (self.target.host_abi, self.temporary(Class::General));
        let mut passed = SmallVec::<[Reg; 3]>::from_elem(self.compute(Idiom::AddressOf, &[slot(0)]), 1);
        // An `eval` sees no context, and immediates only if its row has some.
        let (takes_imm, takes_context) = match symbol {
            Symbol::Handler(row) if row.info().eval.is_some() => (!row.info().operands.is_empty(), false),
            _ => (true, true),
        };
        if takes_imm {
            passed.push(self.constant(Class::General, imm));
        }
        if takes_context {
            passed.push(self.target.context.into());
        }
        let places = self.target.abi(abi).places(&[Type::Ptr; 3], &[Type::I32]);
        let mut operands = Operands::from_elem(Operand::Symbol(symbol), 1);
        self.pass(&passed, &places.arguments, Area::Outgoing, &mut operands);
        let index =
            self.receive(self.target.control.call, operands, &[status], &places.results, Area::Outgoing);
        self.note_call(index, abi, 0, argument_words.max(result_words).max(self.is_callback.into()) * WORD);
        // A rare call saves what C would destroy by itself, so that the prologue need not. Nothing else describes that push.
        let is_rare = self.out.blocks[self.ssa.nodes[self.root].block].is_rare;
        if is_rare
            && self.out.abi == self.target.program_abi
            && !self.env.has_stack_maps
            && self.out.anchor.is_none()
        {
            self.out.insts.items[index].abi = self.target.program_abi;
        }
        if self.is_callback {
            // With a trap comes the context that is to take it.
            self.load(self.target.context.into(), slot(0));
        }
        if self.ssa.nodes[self.root].effects.traps {
            // The trap's stub takes the status from where the call left it.
            let has_failed = self.test(Idiom::IsTrue, &[Operand::Reg(status)]);
            self.trap_if(has_failed, Operand::Trap(None, self.pos()));
        }

        let mut word = 0;
        for (&result, ty) in results.iter().zip(types) {
            if result.is_virtual() {
                self.load(result, slot(word));
            }
            word += ty.words() as u32;
        }
    }
}
