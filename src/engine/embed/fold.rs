//! Calls trusted, pure host functions at compile time, where all their arguments are constants.

use super::Hosts;
use crate::air::{Body, Declarations, FunctionId, Inst, Module, StringId};
use crate::catalog::rows::Str;
use crate::catalog::slots::unpack;
use crate::catalog::{Constant, Opcode, OperandKind, TypeSpec};
use crate::runtime::Run;
use crate::runtime::context::View;
use crate::runtime::{Caller, ImportFn, Watch};

/// A value on top of the stack, and where the code that makes it starts.
struct Known {
    start: usize,
    value: Constant,
}

/// Requires verified code. A call that fails stays, to fail if it is ever reached.
pub(super) fn host_calls(module: &mut Module, hosts: &Hosts) {
    let decls = &*module.decls;
    let foldable = |id: FunctionId| {
        let name = &decls.functions[id].name;
        if !decls.is_import(id) || !hosts.foldable.contains(name) {
            return None;
        }
        let host = hosts.surroundings.find(decls, id)?.host.as_ref()?;
        matches!(&host.signature().results[..], [ty] if !ty.is_handle()).then_some(host)
    };
    let foldable: Vec<_> = decls.functions.ids().map(foldable).collect();
    if foldable.iter().any(Option::is_some) {
        let strings: Vec<Str> = decls.strings.iter().map(|text| Str::new(text)).collect();
        module.bodies.iter_mut().for_each(|body| fold(body, decls, &strings, &foldable));
    }
}

fn fold(body: &mut Body, decls: &Declarations, strings: &[Str], foldable: &[Option<&ImportFn>]) {
    let mut known: Vec<Known> = Vec::new();
    for inst in std::mem::take(&mut body.code) {
        let is_call = inst.opcode == Opcode::Call;
        let count = match inst.intrinsic() {
            Some(intrinsic) => intrinsic.info().params.len(),
            None if is_call => inst.imm.callee().signature(decls).params.len(),
            None => 0,
        };
        let taken = known.len().checked_sub(count).map(|first| known.split_off(first));
        let start = taken.iter().flatten().next().map_or(body.code.len(), |first| first.start);
        let result = taken.and_then(|taken| {
            let arguments = taken.iter().flat_map(|known| known.value.words()).collect();
            evaluate(&inst, arguments, strings, foldable)
        });
        body.code.push(inst);
        let Some(result) = result else {
            known.clear();
            continue;
        };
        known.push(Known { start, value: result });
        if is_call {
            body.code.truncate(start);
            body.code.push(Inst { pos: inst.pos, ..body.constants.push(result) });
        }
    }
}

fn evaluate(
    inst: &Inst,
    mut slots: Vec<u64>,
    strings: &[Str],
    foldable: &[Option<&ImportFn>],
) -> Option<Constant> {
    if let Some(intrinsic) = inst.intrinsic() {
        let [TypeSpec::Fixed(ty)] = *intrinsic.info().results else { return None };
        return match inst.operand_kinds() {
            [OperandKind::String] => {
                Some(Constant::new(ty, &raw const strings[inst.imm.id::<StringId>().0 as usize] as u64))
            }
            _ => intrinsic.constants(&intrinsic.fold(inst.imm.0, &slots)?.ok()?).next(),
        };
    } else if inst.opcode != Opcode::Call {
        return inst.constant();
    }
    let host = foldable[inst.imm.callee().function.0 as usize]?;
    slots.resize(host.signature().slot_count(), 0);
    let mut caller = Caller { run: &mut Run::without_store(), memory: View::EMPTY, watch: Watch::NOTHING };
    // SAFETY: the verifier has matched the arguments to the signature, and there is room for the result.
    unsafe { host.call(&mut caller, &mut slots) }.ok()?;
    unpack(host.signature().results.iter().copied(), &slots).next()
}
