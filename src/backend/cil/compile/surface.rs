//! What is seen from outside: the public methods of `Program`, and the entry of a built assembly.

use rustc_hash::FxHashSet;

use super::code::Code;
use super::{Compiler, NOWHERE, held, identifier, thread_bytes};
use crate::air::{Attribute, FunctionId, Linkage};
use crate::backend::Build;
use crate::backend::cil::assembly::Assembly;
use crate::backend::cil::il::*;
use crate::backend::cil::support::{refusal, start_of};
use crate::catalog::{Role, Type};
use crate::diag::{Diagnostic, printable};
use crate::runtime::Value;

/// The start of a public method. Each call has the whole limit on strings.
fn public_code() -> Code {
    let mut code = Code::with_environment_at(0);
    let reset = Op::Field(Instruction::STFLD, FieldId::EXECUTION_ENVIRONMENT_MADE);
    code.environment().push(Op::I64(0)).push(reset);
    code
}

impl Compiler<'_> {
    pub(super) fn add_surface(&mut self) {
        if let Some(main) = self.decls.main() {
            self.add_main(main);
        }
        for (function, name, _) in self.decls.functions().filter(|it| it.2 == Linkage::Export) {
            self.add_export(function, name);
        }
    }

    fn declare_public(&mut self, name: &str, mut params: Vec<Param>, function: FunctionId) -> MethodId {
        params.insert(0, self.param("environment", ClassId::EXECUTION_ENVIRONMENT));
        let name = self.public_name(ClassId::PROGRAM, name);
        let result = self.decls.signature_of(function).results().first().copied().map(held);
        let modifiers = Modifiers::PUBLIC | Modifiers::STATIC;
        let method = self.assembly.declare(ClassId::PROGRAM, name, modifiers, params, result);
        self.assembly.roots.push(method);
        method
    }

    /// The places of the bindings that the program assigns to.
    fn mutable_bindings(&self) -> FxHashSet<usize> {
        let mut mutable = FxHashSet::default();
        for (function, ..) in self.decls.functions() {
            for inst in self.module.code(function) {
                if inst.intrinsic().is_some_and(|it| matches!(it.info().role, Role::Set | Role::Tee))
                    && let [Attribute::Binding(binding)] = self.module.attributes(function, inst)[..]
                {
                    mutable.insert(usize::from(binding));
                }
            }
        }
        mutable
    }

    /// `main` copies its arguments into the environment, and the mutable ones back, after a trap too.
    fn add_main(&mut self, main: FunctionId) {
        let (mutable, mut code) = (self.mutable_bindings(), public_code());
        let mut params = Vec::new();
        self.names.insert((ClassId::FUNCTIONS, "environment".to_owned()));
        for (place, (name, ty)) in self.decls.bindings().enumerate() {
            let is_mutable = mutable.contains(&place);
            // No other name of that class is public, so it can keep those of the parameters apart.
            let name = self.public_name(ClassId::FUNCTIONS, &identifier(name));
            params.push(self.param(name, if is_mutable { held(ty).by_reference() } else { held(ty) }));
            code.argument(place + 1);
            if is_mutable {
                code.push(Op::Type(Instruction::LDOBJ, held(ty).class));
            }
            code.apply(&Held::of(ty).admit).set(self.bindings[place], held(ty));
        }
        let method = self.declare_public("main", params, main);
        if mutable.is_empty() {
            self.call(&mut code, main, NOWHERE);
        } else {
            let (result, done) = (self.assembly.method(method).result.map(|ty| code.local(ty)), code.label());
            self.call(code.push(Op::Try), main, NOWHERE);
            code.store_result(result).jump(Instruction::LEAVE, done).push(Op::Finally);
            for (place, (_, ty)) in self.decls.bindings().enumerate().filter(|it| mutable.contains(&it.0)) {
                code.argument(place + 1).get(self.bindings[place]);
                code.push(Op::Type(Instruction::STOBJ, held(ty).class));
            }
            code.plain(Instruction::ENDFINALLY).push(Op::EndTry).place(done).load_result(result);
        }
        self.define_returning(method, code);
    }

    fn add_export(&mut self, function: FunctionId, name: &str) {
        let (signature, mut code) = (self.decls.signature_of(function), public_code());
        let params = self.public_params(signature);
        let method = self.declare_public(name, params, function);
        for (place, &ty) in signature.params().iter().enumerate() {
            code.argument(place + 1).apply(&Held::of(ty).admit);
        }
        self.call(&mut code, function, NOWHERE);
        for (place, &ty) in signature.results().iter().enumerate().skip(1) {
            code.argument(signature.params().len() + place).get(self.carrier(ty, place));
            code.push(Op::Type(Instruction::STOBJ, held(ty).class));
        }
        self.define_returning(method, code);
    }

    /// Completes an assembly that can also run as a process.
    pub fn into_file(mut self, build: &Build) -> Result<Assembly, Diagnostic> {
        let entry = self.decls.entry()?;
        if let Some(main) = entry.filter(|&main| !self.decls.signature_of(main).params().is_empty()) {
            return Err(refusal("a `main` with `argv`", start_of(self.module, main)));
        }
        let mut code = Code::new(Variable::Local(0));
        let environment = code.local(ClassId::EXECUTION_ENVIRONMENT.into());
        let mut room = 0;
        if let Some(lack) = self.lack(build) {
            let message = format!("error: {}", printable(&lack));
            code.push(Op::Text(self.assembly.add_text(message))).call(MethodId::LAUNCHER_COMPLAIN);
        } else {
            code.push(Op::Method(Instruction::NEWOBJ, MethodId::EXECUTION_ENVIRONMENT_NEW))
                .store(environment);
            room = self.set_room(&mut code);
            self.start(&mut code, build);
            self.run(&mut code, entry);
        }
        self.define_returning(MethodId::LAUNCHER_RUN, code);
        let mut code = Code::with_environment_at(0);
        code.number(thread_bytes(room) as i32).ret();
        self.define(MethodId::LAUNCHER_STACK_BYTES, code);
        self.assembly.entry = Some(MethodId::LAUNCHER_MAIN);
        Ok(self.finish(Some(build)))
    }

    /// Why the assembly can only be called from .NET code.
    fn lack(&self, build: &Build) -> Option<String> {
        let functions = self.decls.functions().map(|(_, name, linkage)| (name, linkage));
        let mut symbols = functions.chain(self.decls.globals().map(|(_, name, _, linkage)| (name, linkage)));
        if let Some((name, _)) = symbols.find(|symbol| symbol.1 == Linkage::Import) {
            return Some(format!("the import `{name}` is not provided; call this assembly from .NET code"));
        }
        let ((name, ty), _) = self.decls.bindings().zip(build.values()).find(|it| it.1.is_none())?;
        Some(format!("the binding `{name}: {ty}` has no value; build with `--set {name}=VALUE`"))
    }

    fn start(&mut self, code: &mut Code, build: &Build) {
        if let Some(fuel) = build.options().fuel() {
            code.push(Op::I64(fuel as i64)).set(FieldId::EXECUTION_ENVIRONMENT_FUEL, ClassId::I64.into());
        }
        for (place, value) in build.values().iter().flatten().enumerate() {
            match (value, value.constant()) {
                (Value::Str(text), _) => code.push(Op::Text(self.assembly.add_text(text.to_string()))),
                (&Value::Ref(bits), _) => code.bits(Type::Ref, bits.into()),
                (_, constant) => code.constant(constant.expect("a build takes no function or object")),
            };
            code.set(self.bindings[place], held(value.ty()));
        }
    }

    /// Runs the exported `main`, or else runs the top-level code and prints its result. It leaves the exit status.
    fn run(&mut self, code: &mut Code, entry: Option<FunctionId>) {
        let function = entry.or(self.decls.main());
        if let Some(function) = function {
            self.call(code, function, NOWHERE);
        }
        let result = function.and_then(|function| self.decls.signature_of(function).results().first());
        match (entry.is_some() || self.decls.is_command(), result) {
            (true, Some(_)) => code,
            (true, None) => code.number(0),
            (false, Some(&ty)) => code.apply(&Held::of(ty).print).call(MethodId::LAUNCHER_PRINT),
            (false, None) => {
                code.push(Op::Text(self.assembly.add_text("null"))).call(MethodId::LAUNCHER_PRINT)
            }
        };
    }
}
