//! Calls trusted, pure host functions at compile time, where all their arguments are constants.

use super::Hosts;
use super::host::call_now;
use crate::air::{Body, Declarations, FunctionId, Inst, Module, StringId};
use crate::catalog::{Opcode, OperandKind, TypeSpec};
use crate::runtime::{ImportFn, Value};

/// Requires verified code. A call that fails stays, to fail if it is ever reached.
pub(super) fn host_calls(module: &mut Module, hosts: &Hosts) {
    let decls = &*module.decls;
    let foldable = |id: FunctionId| {
        if !decls.is_import(id) || !hosts.foldable.contains(&decls.functions[id].name) {
            return None;
        }
        hosts.surroundings.find(decls, id)?.host.as_ref()
    };
    let foldable: Vec<_> = decls.functions.ids().map(foldable).collect();
    if foldable.iter().any(Option::is_some) {
        for body in module.bodies.iter_mut() {
            fold(body, decls, &foldable);
        }
    }
}

/// `foldable` has an entry for each function.
fn fold(body: &mut Body, decls: &Declarations, foldable: &[Option<&ImportFn>]) {
    // The known values on top of the stack, and where the code that makes each starts.
    let (mut values, mut starts) = (Vec::new(), Vec::new());
    for inst in std::mem::take(&mut body.code) {
        let is_call = inst.opcode == Opcode::Call;
        let taken = match inst.intrinsic() {
            Some(intrinsic) => intrinsic.info().params.len(),
            None if is_call => inst.imm.callee().signature(decls).params.len(),
            None => 0,
        };
        let first = values.len().saturating_sub(taken);
        let start = starts.get(first).copied().unwrap_or(body.code.len());
        let result =
            if values.len() >= taken { evaluate(&inst, &values[first..], decls, foldable) } else { None };
        body.code.push(inst);
        let Some(result) = result else {
            values.clear();
            starts.clear();
            continue;
        };
        if is_call {
            body.code.truncate(start);
            body.code.push(Inst { pos: inst.pos, ..body.constants.push(result.plain()) });
        }
        values.truncate(first);
        values.push(result);
        starts.truncate(first);
        starts.push(start);
    }
}

fn evaluate(
    inst: &Inst,
    arguments: &[Value],
    decls: &Declarations,
    foldable: &[Option<&ImportFn>],
) -> Option<Value> {
    let constant = match inst.intrinsic() {
        Some(intrinsic) => {
            let [TypeSpec::Fixed(_)] = *intrinsic.info().results else { return None };
            if inst.operand_kinds() == [OperandKind::String] {
                return Some(decls.strings[inst.imm.id::<StringId>()].as_str().into());
            }
            let slots = Vec::from_iter(arguments.iter().flat_map(|value| value.plain().words()));
            intrinsic.constants(&intrinsic.fold(inst.imm.0, &slots)?.ok()?).next()
        }
        None if inst.opcode == Opcode::Call => {
            call_now(foldable[inst.imm.callee().function.0 as usize]?, arguments)
        }
        None => inst.constant(),
    };
    constant.map(Value::from)
}
