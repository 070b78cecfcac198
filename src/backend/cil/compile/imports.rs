//! Calls that leave the program, by an abstract method of the environment.

use super::code::Code;
use super::{Compiler, Outside, held};
use crate::air::{FunctionId, Signature};
use crate::backend::cil::il::*;

impl Compiler<'_> {
    /// The method by which the program calls an import. After the arguments, it takes the site.
    pub(super) fn import(&mut self, function: FunctionId, name: &str) -> MethodId {
        let name = self.public_name(ClassId::EXECUTION_ENVIRONMENT, name);
        let signature = self.decls.signature_of(function).clone();
        self.leave_by(name, Modifiers::PUBLIC, signature, Outside::Import(function))
    }

    /// The parameters that .NET code sees: the signature's own, and then `out` ones for the results after the first.
    pub(super) fn public_params(&mut self, signature: &Signature) -> Vec<Param> {
        let mut params = self.params(signature.params());
        for (place, &ty) in signature.results().iter().enumerate().skip(1) {
            let param = self.param(format!("result{place}"), held(ty).by_reference());
            params.push(Param { is_out: true, ..param });
        }
        params
    }

    /// Adds the abstract method, and returns the one that calls it and turns its exceptions into traps.
    pub(super) fn leave_by(
        &mut self,
        name: String,
        access: Modifiers,
        signature: Signature,
        outside: Outside,
    ) -> MethodId {
        let class = ClassId::EXECUTION_ENVIRONMENT;
        let count = signature.params().len();
        let results = signature.results();
        let stub = self.declare_like(format!("{name}#import"), &signature, &["site"]);
        let params = self.public_params(&signature);
        let modifiers = access | Modifiers::VIRTUAL | Modifiers::ABSTRACT;
        let target =
            self.assembly.declare(class, name, modifiers, params, results.first().copied().map(held));
        self.assembly.classes[class.index()].modifiers |= Modifiers::ABSTRACT;

        let mut code = Code::with_context_at(count + 1);
        let (values, done) = (Vec::from_iter(results.iter().map(|&ty| code.local(held(ty)))), code.label());
        code.push(Op::Try).environment().arguments(0..count);
        for &value in values.iter().skip(1) {
            code.push(Op::Address(value));
        }
        code.push(Op::Method(Instruction::CALLVIRT, target)).store_result(values.first().copied());
        code.jump(Instruction::LEAVE, done).push(Op::Catch(ClassId::EXCEPTION));
        code.argument(count).call(MethodId::TRAP_EXCEPTION_FROM_IMPORT).plain(Instruction::THROW);
        code.push(Op::EndTry).place(done);
        for (&value, &ty) in values.iter().zip(results) {
            code.load(value).apply(&Held::of(ty).admit);
        }
        self.stow(&mut code, results, 1);
        self.define_returning(stub, code);
        self.outside.push((target, signature, outside));
        stub
    }
}
