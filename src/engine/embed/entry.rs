//! Gives a checked program the entry point that its host calls: bindings become parameters or fields, accessors
//! become loads, and a batch gets its loop.
//!
//! This runs after the policy check. The raw accesses that it adds reach only what the typed wrappers pass in.

use std::iter::repeat_n;

use super::access;
use super::draft::{BindingUse, Draft};
use crate::air::{Body, BodyBuilder, Imm, Inst, Linkage, LocalId, Signature};
use crate::catalog::{Constant, Control, Opcode, OperandKind, TrapKind, Type};
use crate::front::wist::data::Cell;

/// A decimal crosses between the host and the entry point as two words, which is sooner than in a vector register.
const DECIMAL_WORDS: [Type; 2] = [Type::I64; 2];

/// Where the value of an input lies.
#[derive(Clone, Copy)]
pub(super) enum Place<'a> {
    /// In the parameter with this index.
    Param(u32),
    /// A decimal, in that parameter and the next.
    Words(u32),
    /// In a cell of the record whose address is the first parameter.
    Field(&'a Cell),
}

impl Place<'_> {
    /// Writes the code for one use of the input. `first` is the local of the first parameter that the host passes.
    fn access(self, code: &mut BodyBuilder, first: u32, used: BindingUse) {
        let param = |index| LocalId(first + index);
        match self {
            Place::Param(index) if used.assigns => _ = code.local_set(param(index)),
            Place::Param(index) => _ = code.local_get(param(index)),
            Place::Words(index) => _ = code.local_get(param(index)).local_get(param(index + 1)).dec_join(),
            Place::Field(cell) if used.assigns => access::write(code.local_get(param(0)), cell),
            Place::Field(cell) => access::read(code.local_get(param(0)), cell),
        }
    }
}

impl Draft {
    /// Gives the entry point these parameters, and takes each input from its place. If other functions use inputs,
    /// the parameters are handed down to all.
    pub fn bind<'a>(&mut self, params: &[Type], place_of: impl Fn(usize) -> Place<'a>) {
        let (module, entry) = (&mut self.module, self.entry);
        module.decls_mut().bindings.clear();
        let uses_inputs = |id| module.code(id).iter().any(|inst| BindingUse::of(inst).is_some());
        let hands_down = module.bodies.ids().any(|id| id != entry && uses_inputs(id));
        let takes_params: Vec<bool> =
            module.bodies.ids().map(|id| id == entry || hands_down && !module.decls.is_import(id)).collect();
        for function in module.bodies.ids().filter(|id| takes_params[id.0 as usize]) {
            let mut signature = module.decls.signature_of(function).clone();
            let first = signature.params.len() as u32;
            signature.params.extend(params);
            module.decls_mut().functions[function].signature = module.signature(signature);
            let mut code = module.body(function);
            code.body.insert_locals(first, params);
            for mut inst in std::mem::take(&mut code.body.code) {
                code.at(inst.pos);
                if let Some(used) = BindingUse::of(&inst) {
                    place_of(used.input).access(&mut code, first, used);
                    continue;
                }
                if inst.operand_kinds() == [OperandKind::Callee] && takes_params[inst.imm.part(0) as usize] {
                    for param in first..first + params.len() as u32 {
                        code.local_get(LocalId(param));
                    }
                    inst.imm = Imm::pair(inst.imm.part(0), 0);
                }
                code.append(inst);
            }
        }
    }

    /// Gives the entry point a parameter for each word of these read-only inputs, in order, and has it return words.
    /// `inputs` has `None` for one that is unused.
    pub fn bind_words(&mut self, inputs: impl IntoIterator<Item = Option<Type>>) {
        let (mut params, mut places) = (Vec::new(), Vec::new());
        for ty in inputs {
            let index = params.len() as u32;
            if ty == Some(Type::Dec) {
                places.push(Place::Words(index));
                params.extend(DECIMAL_WORDS);
            } else {
                places.push(Place::Param(index));
                params.extend(ty);
            }
        }
        self.bind(&params, |input| places[input]);
        self.return_words();
    }

    /// If the entry point gives a decimal, makes it give the two words of that.
    pub fn return_words(&mut self) {
        let (module, entry) = (&mut self.module, self.entry);
        let signature = module.decls.signature_of(entry);
        if signature.results[..] != [Type::Dec] {
            return;
        }
        let signature = Signature::new(&signature.params[..], DECIMAL_WORDS);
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
    pub fn inline_accessors(&mut self) {
        let Draft { module, accessors, .. } = self;
        for function in module.bodies.ids() {
            // Nothing provides its import, so it becomes a function that is never called.
            if accessors.contains_key(&function) {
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

    /// Makes the entry point, which takes the values of one row, into a loop over rows. That takes the address of
    /// each column, that of the results, that of a word where it notes the current row, and the number of rows.
    pub fn add_loop(&mut self) {
        let signature = self.module.decls.signature_of(self.entry).clone();
        let (columns, result) = (signature.params.len(), signature.results[0]);
        // Code that returns from its middle is called from the loop, not placed in it.
        let returns = |inst: &Inst| inst.opcode.control() == Control::Exit && inst.opcode != Opcode::Trap;
        if self.module.code(self.entry).iter().any(returns) {
            let caller = self.module.function("row", signature, Linkage::Private);
            let mut code = self.module.body(caller);
            for param in 0..columns as u32 {
                code.local_get(LocalId(param));
            }
            code.call(self.entry);
            self.entry = caller;
        }

        let (module, entry) = (&mut self.module, self.entry);
        let params: Vec<Type> =
            repeat_n(Type::Ptr, columns).chain([Type::Ptr, Type::Ptr, Type::I64]).collect();
        let [output, progress, rows] = [0, 1, 2].map(|index| LocalId(columns as u32 + index));
        module.decls_mut().functions[entry].signature = module.signature(Signature::new(&*params, []));
        let mut code = module.body(entry);
        code.body.insert_locals(0, &params);
        // The former parameters now take the values of a row, and the other locals start each row as zero.
        let locals: Vec<(LocalId, Type)> = code.body.locals.entries().map(|(id, &ty)| (id, ty)).collect();
        let (values, variables) = locals[params.len()..].split_at(columns);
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
        code.local_get(row).push(1i64).i64_add().local_tee(row);
        code.local_get(rows).i64_ne().jmp_if(again).place(done);
    }
}
