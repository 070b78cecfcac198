//! What the interpreter refuses although it has every operation: whatever needs C's calling convention.

use crate::air::{DataItem, Field, Inst, Symbol, Verified};
use crate::backend::Options;
use crate::catalog::Opcode;
use crate::diag::{Code, Diagnostic, Pos};

pub fn check(module: &Verified, options: &Options) -> Result<(), Diagnostic> {
    let refusal = |message: &str, pos: Pos| Diagnostic::new(Code::Unsupported, message).at(pos);
    let decls = &module.module.decls;
    let in_c = options.c_addresses(decls).into_keys().filter_map(|import| decls.name_of(import));
    if let Some((name, pos)) = in_c.min_by_key(|&(name, _)| name) {
        let message = format!("the interpreter cannot reach `{name}`, which is C's");
        Err(refusal(&message, pos).hint("the native backend can".to_owned()))
    } else if let Some(pos) = address_of_variadic(module) {
        Err(refusal("the interpreter has no address of a variadic function", pos))
    } else if let Some(pos) = narrowing_call(module) {
        Err(refusal("the interpreter has no `call_ptr` with integers narrower than i32", pos))
    } else {
        Ok(())
    }
}

/// A call through such an address would make no list of the further arguments.
fn address_of_variadic(module: &Verified) -> Option<Pos> {
    let decls = &module.module.decls;
    let is_variadic =
        |symbol| matches!(symbol, Symbol::Function(function) if decls.signature_of(function).variadic);
    if let Some(inst) = find(module, Opcode::Addr, |inst| is_variadic(inst.imm.symbol())) {
        return Some(inst.pos);
    }
    let holds_one = |item: &DataItem| matches!(*item, DataItem::Address(symbol, _) if is_variadic(symbol));
    decls.data.iter().find(|data| data.items.iter().any(holds_one)).map(|data| data.pos)
}

/// Native code narrows the integers of such a call, as C does. The interpreter would not, and so give other results.
fn narrowing_call(module: &Verified) -> Option<Pos> {
    let narrows = |call: &Inst| {
        let shapes =
            module.module.decls.signatures[call.imm.id()].shapes.iter().flat_map(|it| it.iter().flatten());
        shapes.flat_map(|shape| &shape.fields).any(Field::is_narrow)
    };
    find(module, Opcode::CallPtr, narrows).map(Inst::pos)
}

/// The first instruction with this opcode that passes the test.
fn find(module: &Verified, opcode: Opcode, test: impl Fn(&Inst) -> bool) -> Option<&Inst> {
    if !module.used().has_opcode(opcode) {
        return None;
    }
    module.module.bodies.iter().flat_map(|body| &body.code).find(|inst| inst.opcode == opcode && test(inst))
}
