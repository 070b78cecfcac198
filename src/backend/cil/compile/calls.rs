//! What stands between a call and its callee: the check of the stack, calls by number, and tail calls.
//!
//! A `func` is a function's number, and an indirect call a `switch` over the functions of its signature.
//!
//! Mono treats IL's `tail.` as a hint. So a function *defers* its tail call: it leaves the arguments in the carriers and
//! the callee's number in the environment's `next`, and returns. Whoever called it then makes such calls until none is left.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::code::Code;
use super::{Compiler, Instance, NOWHERE, Outside, held, identifier};
use crate::air::{Declarations, FunctionId, Inst, Linkage, Signature};
use crate::backend::cil::il::*;
use crate::backend::cil::support::start_of;
use crate::catalog::{Opcode, TrapKind, Type};

/// A frame up to this size fits into what .NET's check of the stack leaves over.
const SMALL_FRAME_BYTES: usize = 16 << 10;

/// What a function, and the methods on the way to its callee, take besides their values.
const LEAST_FRAME_BYTES: usize = 192;
/// What each value takes, and what each instruction may leave behind.
const VALUE_BYTES: usize = 16;
const INSTRUCTION_BYTES: usize = 8;
/// Keeps sums of sizes within an i32.
const MOST_FRAME_BYTES: usize = 1 << 28;

const NEXT: FieldId = FieldId::EXECUTION_ENVIRONMENT_NEXT;

/// A function's method, and two that wrap it in turn. A wrapper that would have nothing to do is the method that it wraps.
#[derive(Clone, Copy)]
pub struct Callable {
    pub body: MethodId,
    /// First makes sure of room for a large frame.
    step: MethodId,
    /// Also makes the calls that were deferred.
    whole: MethodId,
    /// Whether it calls anything.
    pub calls: bool,
    /// An estimate that is more than any JIT needs, even one that keeps every value apart.
    pub frame_bytes: usize,
}

/// Numbers the functions from 1, so that those with the same results, and within them the same signature, lie together.
pub struct Numbering<'a> {
    pub order: Vec<FunctionId>,
    numbers: Vec<i32>,
    /// Places in `order`.
    by_signature: FxHashMap<&'a Signature, Range<usize>>,
    by_results: FxHashMap<&'a [Type], Range<usize>>,
    dispatchers: FxHashMap<&'a Signature, MethodId>,
    deferrers: FxHashMap<&'a Signature, MethodId>,
    resumers: FxHashMap<&'a [Type], MethodId>,
}

impl<'a> Numbering<'a> {
    pub fn of(decls: &'a Declarations) -> Numbering<'a> {
        let mut firsts = FxHashMap::default();
        let mut keyed = Vec::from_iter(decls.functions().map(|(function, _, linkage)| {
            let signature = decls.signature_of(function);
            let first = *firsts.entry(signature).or_insert(function);
            (signature.results(), first, linkage == Linkage::Import, function)
        }));
        keyed.sort_unstable();
        let order = Vec::from_iter(keyed.into_iter().map(|key| key.3));
        let (mut by_signature, mut by_results) = (FxHashMap::default(), FxHashMap::default());
        let mut numbers = vec![0; order.len()];
        for (place, &function) in order.iter().enumerate() {
            let signature = decls.signature_of(function);
            numbers[usize::from(function)] = place as i32 + 1;
            by_signature.entry(signature).or_insert(place..place).end += 1;
            by_results.entry(signature.results()).or_insert(place..place).end += 1;
        }
        let (dispatchers, deferrers, resumers) = Default::default();
        Numbering { order, numbers, by_signature, by_results, dispatchers, deferrers, resumers }
    }

    pub fn number(&self, function: FunctionId) -> i32 {
        self.numbers[usize::from(function)]
    }

    /// Gives a label for each function at these places, and emits a jump to the one whose number is on top, if it is among them.
    pub fn switch(&self, code: &mut Code, places: Range<usize>) -> Vec<(Label, FunctionId)> {
        let labels = Vec::from_iter(places.clone().map(|_| code.label()));
        code.number(places.start as i32 + 1).plain(Instruction::SUB).switch(&labels);
        labels.into_iter().zip(self.order[places].iter().copied()).collect()
    }
}

impl<'a> Compiler<'a> {
    pub(super) fn is_import(&self, function: FunctionId) -> bool {
        self.decls.linkage(function) == Some(Linkage::Import)
    }

    pub(super) fn declare_functions(&mut self) {
        for (function, name, linkage) in self.decls.functions() {
            let callable = match linkage {
                Linkage::Import => {
                    let stub = self.import(function, name);
                    Callable { body: stub, step: stub, whole: stub, calls: false, frame_bytes: 0 }
                }
                _ if self.decls.main() == Some(function) => self.declare_function(function, "program"),
                _ => self.declare_function(function, name),
            };
            self.assembly.roots.push(callable.whole);
            self.callables.push(callable);
        }
    }

    fn declare_function(&mut self, function: FunctionId, name: &str) -> Callable {
        let (insts, signature) = (self.module.code(function), self.decls.signature_of(function));
        let defers = insts.iter().any(|inst| match (inst.opcode(), inst.callee()) {
            (Opcode::TailCall, Some(callee)) => callee != function && !self.is_import(callee),
            (opcode, _) => opcode == Opcode::TailCallIndirect,
        });
        let called = insts.iter().filter_map(|inst| inst.call_signature(self.decls));
        let calls = called.clone().next().is_some();
        let passed = called.map(|it| it.params().len() + it.results().len());
        let values = self.module.locals(function).count() + passed.sum::<usize>();
        let frame_bytes = (LEAST_FRAME_BYTES + VALUE_BYTES * values + INSTRUCTION_BYTES * insts.len())
            .min(MOST_FRAME_BYTES);
        let is_large = frame_bytes > SMALL_FRAME_BYTES;
        let name = format!("{}#{}", identifier(name), usize::from(function));
        let body = self.declare_like(name.clone(), signature, &[]);
        // Were a call at its end made a jump, endless recursion would never trap.
        self.assembly.methods[body.index()].modifiers.set(Modifiers::OPAQUE, calls || is_large);
        let step = if is_large { self.declare_like(format!("{name}.step"), signature, &[]) } else { body };
        let whole = if defers { self.declare_like(format!("{name}.whole"), signature, &[]) } else { step };
        Callable { body, step, whole, calls, frame_bytes }
    }

    /// Writes the methods around a function's body.
    pub(super) fn wrap(&mut self, function: FunctionId) {
        let Callable { body, step, whole, frame_bytes, .. } = self.callables[usize::from(function)];
        let signature = self.decls.signature_of(function);
        let count = signature.params().len();
        if step != body {
            let page_bytes = self.assembly.class(ClassId::PAGE).bytes.unwrap_or(1) as usize;
            let mut code = Code::with_context_at(count);
            let site = self.sites.at(start_of(self.module, function));
            code.number(frame_bytes.div_ceil(page_bytes) as i32);
            code.argument(count + 1).number(frame_bytes as i32).plain(Instruction::SUB).push(site.op());
            code.call(MethodId::OPERATIONS_CHECK_PAGES).arguments(0..count).call_in_context(body).ret();
            self.define(step, code);
        }
        if whole != step {
            let (mut code, resumer) = (Code::with_context_at(count), self.resumer(signature.results()));
            let result = signature.results().first().map(|&ty| code.local(held(ty)));
            let (again, done) = (code.label(), code.label());
            code.arguments(0..count).call_in_context(step).store_result(result);
            code.place(again).get(NEXT).jump(Instruction::BRFALSE, done);
            code.call_in_context(resumer).store_result(result).jump(Instruction::BR, again);
            code.place(done).load_result(result).ret();
            self.define(whole, code);
        }
    }

    /// Calls a function whose arguments are on the stack. `site` loads the position of the call.
    pub(super) fn call(&self, code: &mut Code, callee: FunctionId, site: Op) {
        if self.is_import(callee) {
            code.push(site);
        }
        code.call_in_context(self.callables[usize::from(callee)].whole);
    }

    /// Defers a call whose arguments are all that is on the stack. `number` loads the callee's.
    pub(super) fn defer(&mut self, code: &mut Code, signature: &Signature, number: Op) {
        self.stow(code, signature.params(), 0);
        code.environment().push(number).push(Op::Field(Instruction::STFLD, NEXT));
        code.ret_anything(signature.results());
    }

    /// The method that makes the deferred call of a function with these results.
    fn resumer(&mut self, results: &'a [Type]) -> MethodId {
        if let Some(&known) = self.numbering.resumers.get(results) {
            return known;
        }
        let name = format!("resume#{}", self.numbering.resumers.len());
        let method = self.declare_like(name, &Signature::new([], results), &[]);
        let mut code = Code::with_context_at(0);
        self.numbering.resumers.insert(results, method);
        code.get(NEXT).environment().number(0).push(Op::Field(Instruction::STFLD, NEXT));
        let cases = self.numbering.switch(&mut code, self.numbering.by_results[results].clone());
        // A call of an import is never deferred.
        let (imports, own): (Vec<_>, Vec<_>) = cases.into_iter().partition(|case| self.is_import(case.1));
        for (label, _) in imports {
            code.place(label);
        }
        code.trap(TrapKind::Backend, NOWHERE);
        for (label, function) in own {
            self.fetch(code.place(label), self.decls.signature_of(function).params(), 0);
            code.call_in_context(self.callables[usize::from(function)].step).ret();
        }
        self.define(method, code);
        method
    }

    /// The method that makes an indirect call such as `inst`. After the arguments, it takes the `func` and the site.
    pub(super) fn dispatcher(&mut self, signature: &'a Signature, inst: &Inst) -> MethodId {
        if let Some(&known) = self.numbering.dispatchers.get(signature) {
            return known;
        }
        let count = signature.params().len();
        let name = format!("indirect#{}", self.numbering.dispatchers.len());
        let method = self.declare_like(name.clone(), signature, &["func", "site"]);
        self.numbering.dispatchers.insert(signature, method);
        let mut code = Code::with_context_at(count + 2);
        let site = Op::Load(Variable::Argument(count as u32 + 1));
        let places = self.numbering.by_signature.get(signature).cloned().unwrap_or_default();
        let cases = self.numbering.switch(code.argument(count), places);
        let (is_some, mismatch) = (code.label(), code.label());
        code.argument(count).jump(Instruction::BRTRUE, is_some).trap(TrapKind::NullFunction, site);
        code.place(is_some);
        if self.instance == Instance::Remote {
            let with_func = Signature::new([signature.params(), &[Type::Func]].concat(), signature.results());
            let name = format!("{name}.foreign");
            let stub = self.leave_by(name, Modifiers::empty(), with_func, Outside::Indirect(*inst));
            code.argument(count).number(self.numbering.order.len() as i32).jump(Instruction::BLE, mismatch);
            code.arguments(0..count + 2).call_in_context(stub).ret();
        }
        code.place(mismatch).trap(TrapKind::SignatureMismatch, site);
        for (label, function) in cases {
            self.call(code.place(label).arguments(0..count), function, site);
            code.ret();
        }
        self.define(method, code);
        method
    }

    /// As [`Compiler::dispatcher`], but it defers the call of a function that the module defines.
    pub(super) fn deferrer(&mut self, signature: &'a Signature, inst: &Inst) -> MethodId {
        if let Some(&known) = self.numbering.deferrers.get(signature) {
            return known;
        }
        let (count, name) = (signature.params().len(), format!("defer#{}", self.numbering.deferrers.len()));
        let method = self.declare_like(name, signature, &["func", "site"]);
        let dispatcher = self.dispatcher(signature, inst);
        self.numbering.deferrers.insert(signature, method);
        let places = self.numbering.by_signature.get(signature).cloned().unwrap_or_default();
        let own = self.numbering.order[places.clone()].iter().take_while(|&&it| !self.is_import(it)).count();
        let mut code = Code::with_context_at(count + 2);
        let other = code.label();
        code.argument(count).number(places.start as i32 + 1).plain(Instruction::SUB);
        code.number(own as i32).jump(Instruction::BGE_UN, other).arguments(0..count);
        self.defer(&mut code, signature, Op::Load(Variable::Argument(count as u32)));
        code.place(other).arguments(0..count + 2).call_in_context(dispatcher).ret();
        self.define(method, code);
        method
    }
}
