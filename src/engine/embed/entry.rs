//! Gives a checked program the entry point that its host calls: bindings become parameters or fields, accessors
//! become loads, and a batch gets its loop.
//!
//! This runs after the policy check. The raw accesses that it adds reach only what the typed wrappers pass in.

use rustc_hash::FxHashMap;

use super::access;
use super::handles::Proven;
use crate::air::{Body, BodyBuilder, FunctionId, Imm, Inst, Linkage, LocalId, Module, Signature};
use crate::catalog::{Constant, Control, Opcode, OperandKind, Role, TrapKind, Type};
use crate::front::wist::data::Cell;

/// Where the value of an input lies.
#[derive(Clone, Copy)]
pub(super) enum Place<'a> {
    /// In the parameter with this index.
    Param(u32),
    /// A decimal, in that parameter and the next.
    Words(u32),
    /// From the address in the first parameter on.
    Field(&'a Cell),
}

/// The index of the binding that an instruction names, and whether it assigns to it.
pub(super) fn binding_use(inst: &Inst) -> Option<(usize, bool)> {
    let info = inst.intrinsic()?.info();
    (info.operands == [OperandKind::Binding]).then(|| (inst.imm.part(0) as usize, info.role != Role::Get))
}

/// Gives `entry` these parameters, and takes each binding from its place. If other functions use bindings, the
/// parameters are handed down to all.
pub(super) fn bind<'a>(
    module: &mut Module,
    entry: FunctionId,
    params: &[Type],
    place_of: impl Fn(usize) -> Place<'a>,
) {
    module.decls_mut().bindings.clear();
    let uses_bindings = |id| module.code(id).iter().any(|inst| binding_use(inst).is_some());
    let hands_down = module.bodies.ids().any(|id| id != entry && uses_bindings(id));
    let takes_params: Vec<bool> =
        module.bodies.ids().map(|id| id == entry || hands_down && !module.decls.is_import(id)).collect();
    for function in module.bodies.ids().filter(|id| takes_params[id.0 as usize]) {
        let mut signature = module.decls.signature_of(function).clone();
        let (first, count) = (signature.params.len() as u32, params.len() as u32);
        signature.params.extend(params);
        module.decls_mut().functions[function].signature = module.signature(signature);
        let mut code = module.body(function);
        code.body.insert_locals(first, params);
        for mut inst in std::mem::take(&mut code.body.code) {
            code.at(inst.pos);
            if let Some((binding, is_store)) = binding_use(&inst) {
                replace(&mut code, first, place_of(binding), is_store);
                continue;
            }
            if inst.operand_kinds() == [OperandKind::Callee] && takes_params[inst.imm.part(0) as usize] {
                for param in first..first + count {
                    code.local_get(LocalId(param));
                }
                inst.imm = Imm::pair(inst.imm.part(0), 0);
            }
            code.append(inst);
        }
    }
}

fn replace(code: &mut BodyBuilder, first: u32, place: Place, is_store: bool) {
    match place {
        Place::Param(index) if is_store => _ = code.local_set(LocalId(first + index)),
        Place::Param(index) => _ = code.local_get(LocalId(first + index)),
        Place::Words(index) => {
            code.local_get(LocalId(first + index)).local_get(LocalId(first + index + 1)).dec_join();
        }
        Place::Field(cell) if is_store => access::write(code.local_get(LocalId(first)), cell),
        Place::Field(cell) => access::read(code.local_get(LocalId(first)), cell),
    }
}

/// Gives `entry` a parameter for each word of these read-only inputs, in order. `inputs` has `None` for an unused one.
pub(super) fn bind_words(module: &mut Module, entry: FunctionId, inputs: impl Iterator<Item = Option<Type>>) {
    let mut params = Vec::new();
    let place = |ty: Option<Type>| {
        let index = params.len() as u32;
        match ty {
            Some(Type::Dec) => params.extend([Type::I64; 2]),
            ty => params.extend(ty),
        }
        if ty == Some(Type::Dec) { Place::Words(index) } else { Place::Param(index) }
    };
    let places = Vec::from_iter(inputs.map(place));
    bind(module, entry, &params, |input| places[input]);
    return_words(module, entry);
}

/// Makes `entry` give a decimal as its two words, which reach the host sooner than a vector register does.
pub(super) fn return_words(module: &mut Module, entry: FunctionId) {
    let signature = module.decls.signature_of(entry);
    if signature.results[..] != [Type::Dec] {
        return;
    }
    let signature = Signature::new(&signature.params[..], [Type::I64; 2]);
    module.decls_mut().functions[entry].signature = module.signature(signature);
    let mut code = module.body(entry);
    let split = |code: &mut BodyBuilder| _ = code.dup().dec_head().swap().dec_digits();
    for inst in std::mem::take(&mut code.body.code) {
        code.at(inst.pos);
        if inst.opcode == Opcode::Ret {
            split(&mut code);
        }
        code.append(inst);
    }
    split(&mut code);
}

/// Puts the code of each accessor in the place of its calls.
pub(super) fn inline_accessors(module: &mut Module, accessors: &FxHashMap<FunctionId, Proven>) {
    for function in module.bodies.ids() {
        let is_accessor = accessors.contains_key(&function);
        if is_accessor {
            let params = module.decls.signature_of(function).params.iter().copied().collect();
            let declared = &mut module.decls_mut().functions[function];
            (declared.linkage, declared.pure) = (Linkage::Private, false);
            module.bodies[function] = Body { locals: params, ..Body::default() };
            module.body(function).trap(TrapKind::Unreachable);
        }
        let mut code = module.body(function);
        for inst in std::mem::take(&mut code.body.code) {
            code.at(inst.pos);
            if inst.opcode == Opcode::Call
                && let Some(proven) = accessors.get(&inst.imm.callee().function)
            {
                access::inline(&mut code, &proven.accessor, proven.may_get_null);
            } else {
                code.append(inst);
            }
        }
    }
}

/// Puts a loop over rows around `formula`, and gives the function that holds it. That takes the address of each
/// column, that of the results, that of a word where it notes the current row, and the number of rows.
pub(super) fn add_loop(module: &mut Module, formula: FunctionId) -> FunctionId {
    let signature = module.decls.signature_of(formula).clone();
    let (columns, result) = (&signature.params, signature.results[0]);
    let mut function = formula;
    // Code that returns from its middle is called from the loop, not placed in it.
    if module.code(formula).iter().any(|it| it.opcode.control() == Control::Exit && it.opcode != Opcode::Trap)
    {
        function = module.function("row", signature.clone(), Linkage::Private);
        let mut code = module.body(function);
        for param in 0..columns.len() as u32 {
            code.local_get(LocalId(param));
        }
        code.call(formula);
    }
    let params: Vec<Type> = std::iter::repeat_n(Type::Ptr, columns.len() + 2).chain([Type::I64]).collect();
    module.decls_mut().functions[function].signature = module.signature(Signature::new(&*params, []));
    let mut code = module.body(function);
    code.body.insert_locals(0, &params);
    let locals: Vec<(LocalId, Type)> = code.body.locals.entries().map(|(id, &ty)| (id, ty)).collect();
    let (values, variables) = locals[params.len()..].split_at(columns.len());
    let [output, progress, rows] = [0, 1, 2].map(|index| LocalId(columns.len() as u32 + index));
    let (row, again, done) = (code.local("", Type::I64), code.label(""), code.label(""));
    let cell = |code: &mut BodyBuilder, column, ty: Type| {
        code.local_get(column).local_get(row).push(i64::from(ty.bytes())).i64_mul().ptr_add();
    };

    let body = std::mem::take(&mut code.body.code);
    code.local_get(rows).i64_eqz().jmp_if(done).place(again);
    code.local_get(progress).local_get(row).i64_store();
    for (column, &(value, ty)) in (0..).map(LocalId).zip(values) {
        cell(&mut code, column, ty);
        access::load(&mut code, ty);
        code.local_set(value);
    }
    for &(local, ty) in variables {
        code.push(Constant::zero(ty)).local_set(local);
    }
    code.body.code.extend(body);
    cell(&mut code, output, result);
    access::store(code.swap(), result);
    code.local_get(row)
        .push(1i64)
        .i64_add()
        .local_tee(row)
        .local_get(rows)
        .i64_ne()
        .jmp_if(again)
        .place(done);
    function
}
