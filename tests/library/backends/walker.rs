//! The backend that the manual of 0.1.0 shows, which uses neither SSA nor an `Environment`.

use std::collections::HashMap;

use airloom::air::{FunctionId, Verified};
use airloom::backend::{Backend, Options};
use airloom::catalog::{
    Capabilities, Constant, Intrinsic, Opcode, OperandKind, Role, TrapKind, Type, TypeSpec,
};
use airloom::diag::{Code, Diagnostic};
use airloom::engine::{Engine, Input};
use airloom::runtime::{Context, Executable, Store, Value};

struct Walker;
struct Walk(Verified);

// SAFETY: the executable holds the module that it was given.
unsafe impl Backend for Walker {
    fn name(&self) -> &'static str {
        "walker"
    }

    fn capabilities(&self) -> Capabilities {
        let mut only = Capabilities::default();
        for opcode in [Opcode::Push, Opcode::Intrinsic, Opcode::Label, Opcode::Jmp, Opcode::JmpIf] {
            only.set_opcode(opcode, true);
        }
        for (intrinsic, info) in Intrinsic::all().map(|it| (it, it.info())) {
            let computes = !info.examples.is_empty() && !info.params.contains(&TypeSpec::Fixed(Type::Str));
            only.set(intrinsic, computes || info.operands == [OperandKind::Local]);
        }
        only
    }

    fn translate(&self, module: Verified, _: &Options) -> Result<Box<dyn Executable>, Diagnostic> {
        let decls = module.module().declarations();
        if decls.functions().any(|(function, ..)| !decls.signature_of(function).params().is_empty()) {
            return Err(Diagnostic::new(Code::Unsupported, "the walker takes no parameters"));
        }
        Ok(Box::new(Walk(module)))
    }
}

// SAFETY: it does what the verified code says, and leaves results of the function's types.
unsafe impl Executable for Walk {
    unsafe fn call(&self, _: *mut Context, function: FunctionId, slots: &mut [u64]) -> Result<(), TrapKind> {
        let (module, cfg) = (self.0.module(), self.0.cfg(function));
        let mut locals: HashMap<_, _> =
            module.locals(function).map(|(id, ty)| (id, Constant::zero(ty))).collect();
        let (mut stack, mut next) = (Vec::<Constant>::new(), cfg.blocks().next());
        while let Some(block) = next {
            let mut edge = 0;
            for inst in &module.code(function)[cfg.range(block)] {
                match (inst.local(), inst.intrinsic()) {
                    (Some((local, Role::Get)), _) => stack.push(locals[&local]),
                    (Some((local, Role::Tee)), _) => _ = locals.insert(local, stack[stack.len() - 1]),
                    (Some((local, _)), _) => _ = locals.insert(local, stack.pop().unwrap()),
                    (None, Some(intrinsic)) => {
                        let arguments = stack.split_off(stack.len() - intrinsic.info().params.len());
                        stack.push(intrinsic.evaluate(&arguments).unwrap()?);
                    }
                    _ if inst.opcode() == Opcode::JmpIf => {
                        edge = usize::from(stack.pop() == Some(false.into()))
                    }
                    _ => stack.extend(inst.constant()),
                }
            }
            next = cfg.successors(block).get(edge).map(|&(_, target)| target);
        }
        let results = &stack[stack.len() - module.declarations().signature_of(function).results().len()..];
        slots.iter_mut().zip(results).for_each(|(slot, result)| *slot = result.bits());
        Ok(())
    }

    fn code_bytes(&self) -> usize {
        0
    }
}

#[test]
fn it_runs_a_loop() -> Result<(), airloom::Error> {
    let dialect = airloom::Dialect::parse(&"dialect Tiny\nuse FullLanguage\nbackend walker".into())?;
    let (engine, mut store) = (Engine::builder(dialect).add_backend(Walker).build()?, Store::new());
    let text = "local n: i32\nagain:\nlocal.get n\npush i32 7\ni32.add\nlocal.tee n\npush i32 20\ni32.lt_s\njmp_if again\nlocal.get n";
    let instance = store.instantiate(&engine.compile(Input::air(text.into()))?, |_, _| None)?;
    assert_eq!(store.run(instance, &mut [])?, Some(Value::I32(21)));
    assert_eq!(engine.compile(Input::air("push i32 7\ndup".into())).unwrap_err()[0].code, Code::Unsupported);
    Ok(())
}
