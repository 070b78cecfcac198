//! The interpreter: portable, with no executable memory and no recursion on the host's stack.
//!
//! At `-O0` the [`oracle`] runs AIR as it stands. Otherwise [`lower`] turns each function into steps on the slots
//! of a frame, [`encode`] covers those with handlers, and a [`machine`] runs them.

mod cell;
mod dispatch;
mod encode;
mod forms;
mod lower;
mod machine;
mod oracle;
mod steps;

use super::lowering::{Carrier, hold_exceptions, lower_variadic};
use super::{Backend, Options};
use crate::air::{DataItem, Field, Inst, Symbol, Verified};
use crate::catalog::{Capabilities, Opcode};
use crate::diag::{Code, Diagnostic};
use crate::runtime::Executable;

/// The backend called `interpreter`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Interpreter;

// SAFETY: the executable holds the module itself, or its translation.
unsafe impl Backend for Interpreter {
    fn name(&self) -> &'static str {
        "interpreter"
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::of_backend(self.name()).with_wide_types()
    }

    fn translate(&self, module: Verified, options: &Options) -> Result<Box<dyn Executable>, Diagnostic> {
        let decls = &module.module.decls;
        let in_c = options.c_library.as_ref().map(|library| library.resolve(decls)).unwrap_or_default();
        if let Some((name, pos)) =
            in_c.into_keys().filter_map(|import| decls.name_of(import)).min_by_key(|it| it.0)
        {
            let error = Diagnostic::new(
                Code::Unsupported,
                format!("the interpreter cannot reach `{name}`, which is C's"),
            );
            return Err(error.at(pos).hint("the native backend can".to_owned()));
        }
        check_pointer_calls(&module)?;
        let module = lower_variadic(module, None)?;
        if options.optimize {
            let module = hold_exceptions(module, Carrier::Store)?;
            return Ok(Box::new(encode::translate(&module, options)?));
        }
        Ok(Box::new(oracle::Oracle { verified: module, stack_bytes: options.limits.stack_bytes }))
    }
}

/// Native code narrows integers in a call by C's convention. These calls do not, so they would give other results.
/// Nor do they make a list of further arguments.
fn check_pointer_calls(module: &Verified) -> Result<(), Diagnostic> {
    let decls = &module.module.decls;
    let in_code = module
        .module
        .bodies
        .iter()
        .filter(|_| module.used().has_opcode(Opcode::Addr))
        .flat_map(|body| &body.code);
    let in_code =
        in_code.filter(|inst| inst.opcode == Opcode::Addr).map(|inst| (inst.imm.symbol(), inst.pos));
    let in_data = decls.data.iter().flat_map(|data| {
        data.items.iter().filter_map(|item| {
            if let DataItem::Address(symbol, _) = *item { Some((symbol, data.pos)) } else { None }
        })
    });
    let is_variadic = |&(symbol, _): &(Symbol, _)| matches!(symbol, Symbol::Function(it) if decls.signature_of(it).variadic);
    if let Some((_, pos)) = in_code.chain(in_data).find(is_variadic) {
        return Err(Diagnostic::new(
            Code::Unsupported,
            "the interpreter has no address of a variadic function",
        )
        .at(pos));
    }
    let narrows = |inst: &&Inst| {
        let shapes =
            || module.module.decls.signatures[inst.imm.id()].shapes.iter().flat_map(|it| it.iter().flatten());
        inst.opcode == Opcode::CallPtr && shapes().flat_map(|shape| &shape.fields).any(Field::is_narrow)
    };
    let bodies = module.module.bodies.iter().filter(|_| module.used().has_opcode(Opcode::CallPtr));
    let Some(inst) = bodies.flat_map(|body| &body.code).find(narrows) else { return Ok(()) };
    Err(Diagnostic::new(
        Code::Unsupported,
        "the interpreter has no `call_ptr` with integers narrower than i32",
    )
    .at(inst.pos))
}
