//! The part of an assembly that takes calls from another process, and hands its imports back to that.

use rustc_hash::FxHashMap;

use super::code::Code;
use super::{Compiler, NOWHERE, held, thread_bytes};
use crate::air::{Attribute, FunctionId, Inst, Signature};
use crate::backend::cil::assembly::Assembly;
use crate::backend::cil::il::*;
use crate::backend::cil::run::Report;
use crate::catalog::{TrapKind, Type};

/// What the program asks the other process to call.
#[derive(Clone, Copy)]
pub enum Outside {
    Import(FunctionId),
    /// A `func` that is none of its own, as this instruction would.
    Indirect(Inst),
}

/// What that process has to know about the assembly.
pub struct Hosted {
    /// By the number that a request has. The signature of an indirect call ends in its `func`.
    pub outside: Vec<(Signature, Outside)>,
    /// The number of each function.
    pub numbers: Vec<i32>,
    /// For the number of each function that the program makes a `func` of, an instruction that does so.
    pub references: FxHashMap<i32, Inst>,
    pub stack_bytes: usize,
}

fn read(code: &mut Code, ty: Type) {
    match ty {
        Type::Str => code.environment().call(MethodId::REMOTE_READ_TEXT),
        _ => {
            code.environment().call(MethodId::REMOTE_READ_WORD);
            code.environment().call(MethodId::REMOTE_READ_WORD).apply(&Held::of(ty).from_bits)
        }
    };
}

fn write(code: &mut Code, ty: Type) {
    match ty {
        Type::Str => code.environment().call(MethodId::REMOTE_WRITE_TEXT),
        _ => code.apply(&Held::of(ty).to_bits).environment().call(MethodId::REMOTE_WRITE_WORDS),
    };
}

fn report(code: &mut Code, report: Report) {
    code.environment().number(report as i32).call(MethodId::REMOTE_REPORT);
}

impl Compiler<'_> {
    /// Completes an assembly that a server runs.
    pub fn into_hosted(mut self) -> (Assembly, Hosted) {
        let mut code = Code::with_environment_at(0);
        let room = self.set_room(code.environment().call(MethodId::EXECUTION_ENVIRONMENT_NEW));
        self.define_returning(MethodId::REMOTE_NEW, code);
        self.add_transfers();
        self.add_dispatch();
        let mut outside = Vec::new();
        for (target, signature, what) in std::mem::take(&mut self.outside) {
            self.add_request(target, &signature, outside.len());
            outside.push((signature, what));
        }
        let mut references = FxHashMap::default();
        for (function, ..) in self.decls.functions() {
            for inst in self.module.code(function).iter().filter(|inst| inst.intrinsic().is_some()) {
                if let [Attribute::Function(named)] = self.module.attributes(function, inst)[..] {
                    references.insert(self.numbering.number(named), *inst);
                }
            }
        }
        let numbers = self.decls.functions().map(|(function, ..)| self.numbering.number(function)).collect();
        let hosted = Hosted { outside, numbers, references, stack_bytes: thread_bytes(room) };
        self.assembly.roots.push(MethodId::REMOTE_RUN);
        (self.finish(None), hosted)
    }

    /// The methods that read and write all bindings and globals.
    fn add_transfers(&mut self) {
        let types = self.decls.bindings().map(|it| it.1).chain(self.decls.globals().map(|it| it.2.ty()));
        let (mut reading, mut writing) = (Code::with_environment_at(0), Code::with_environment_at(0));
        for (&field, ty) in self.bindings.iter().chain(&self.globals).zip(types) {
            read(&mut reading, ty);
            reading.set(field, held(ty));
            write(writing.get(field), ty);
        }
        self.define_returning(MethodId::REMOTE_READ_VARIABLES, reading);
        self.define_returning(MethodId::REMOTE_WRITE_VARIABLES, writing);
    }

    /// The method that calls a function by its number.
    fn add_dispatch(&mut self) {
        let mut code = Code::with_environment_at(0);
        let cases = self.numbering.switch(code.argument(1), 0..self.numbering.order.len());
        code.trap(TrapKind::Backend, NOWHERE);
        for (label, function) in cases {
            let entrance = self.add_entrance(function);
            code.place(label).environment().call(entrance).ret();
        }
        self.define(MethodId::REMOTE_DISPATCH, code);
    }

    /// A method of its own, so that a JIT compiles it only if the function is called.
    fn add_entrance(&mut self, function: FunctionId) -> MethodId {
        let (signature, mut code) = (self.decls.signature_of(function), Code::with_environment_at(0));
        for &ty in signature.params() {
            read(&mut code, ty);
        }
        self.call(&mut code, function, NOWHERE);
        report(&mut code, Report::Returned);
        for (place, &ty) in signature.results().iter().enumerate() {
            if place > 0 {
                code.get(self.carrier(ty, place));
            }
            write(&mut code, ty);
        }
        code.ret();
        let name = format!("enter#{}", usize::from(function));
        let params = vec![self.param("remote", ClassId::REMOTE)];
        let method =
            self.assembly.declare(ClassId::REMOTE, name, Modifiers::STATIC | Modifiers::OPAQUE, params, None);
        self.define(method, code);
        method
    }

    /// Overrides an abstract method of the environment.
    fn add_request(&mut self, target: MethodId, signature: &Signature, number: usize) {
        let (mut code, count) = (Code::with_environment_at(0), signature.params().len());
        report(&mut code, Report::Calls);
        write(code.number(number as i32), Type::I32);
        for (place, &ty) in signature.params().iter().enumerate() {
            write(code.argument(place + 1), ty);
        }
        code.environment().call(MethodId::REMOTE_AWAIT);
        for (place, &ty) in signature.results().iter().enumerate() {
            if place == 0 {
                read(&mut code, ty);
            } else {
                read(code.argument(count + place), ty);
                code.push(Op::Type(Instruction::STOBJ, held(ty).class));
            }
        }
        code.ret();
        let mut method = Method { class: ClassId::REMOTE, ..self.assembly.method(target).clone() };
        method.modifiers = method.modifiers & Modifiers::PUBLIC | Modifiers::OVERRIDE;
        code.finish(&mut method);
        self.assembly.methods.push(method);
    }
}
