//! Variadic functions as plain ones.
//!
//! The code of each moves to a function that takes one more argument: the address of C's `va_list`. C reaches that by a
//! thunk, which saves its argument registers and makes the list. A call from AIR makes one that has no registers left, so it
//! needs no thunk, and exceptions pass through it. `va.arg` becomes what the convention's table says.

use super::verified;
use crate::air::{
    BodyBuilder, Declarations, Field, Inst, Linkage, LocalId, Shape, ShapeKind, Signature, SlotId, Verified,
};
use crate::catalog::{Access, Intrinsic, Opcode, Type};
use crate::diag::{Code, Diagnostic};
use crate::mir::abi::{Abi, VaList, VaRegisters, WORD};
use crate::mir::boundary::pieces;

const STACK_ALIGNMENT: u32 = 16;

/// `abi` is that of C, if the backend can be called from there.
pub(in crate::backend) fn lower_variadic(
    original: Verified,
    abi: Option<&Abi>,
) -> Result<Verified, Diagnostic> {
    let decls = &*original.module.decls;
    let variadic = Vec::from_iter(
        decls.functions.ids().filter(|&id| !decls.is_import(id) && decls.signature_of(id).variadic),
    );
    if variadic.is_empty() && !original.used().has_opcode(Opcode::VaArg) {
        return Ok(original);
    }
    let mut module = original.into_module();
    for &function in &variadic {
        let (declared, named) =
            (module.decls.functions[function].clone(), module.decls.signature_of(function).clone());
        let params = [&named.param_shapes()[..], &[Type::Ptr.into()]].concat();
        let signature = Signature::shaped(params, named.result_shapes());
        let with_list = module.function(&format!("{}.body", declared.name), signature, Linkage::Private);
        module.decls_mut().functions[with_list].pos = declared.pos;
        module.decls_mut().functions[function].with_list = Some(with_list);
        module.bodies[with_list] = std::mem::take(&mut module.bodies[function]);
        module.bodies[with_list].insert_locals(named.params.len() as u32, &[Type::Ptr]);
        // The host passes no further arguments.
        module.bodies[function].locals.extend(&named.params);
        let site = module.signature(Signature { variadic: false, ..named.clone() });
        let mut code = module.body(function);
        for param in 0..named.params.len() as u32 {
            code.local_get(LocalId(param));
        }
        code.call(crate::air::Callee::variadic(function, site));
    }
    let decls = module.decls.clone();
    let rewritten = module.rewrite(|old, function, code| {
        let mut writer =
            Writer { code, abi, list: abi.map_or(&VaList::POINTER, |abi| &abi.va_list), decls: &decls };
        let own_list = LocalId(decls.signature_of(function).params.len().saturating_sub(1) as u32);
        old.code(function).iter().for_each(|inst| writer.instruction(inst, own_list));
        Ok(())
    });
    rewritten.map_err(|errors| Diagnostic::new(Code::Internal, errors.to_string()))?;
    verified(module)
}

struct Writer<'a, 'b> {
    code: &'a mut BodyBuilder<'b>,
    abi: Option<&'a Abi>,
    list: &'a VaList,
    decls: &'a Declarations,
}

/// The raw load, or store, of a field.
fn access(field: &Field, is_store: bool) -> Intrinsic {
    let access = Access { bytes: field.bytes as u8, signed: field.is_signed, sandboxed: false };
    let found = if is_store { Intrinsic::store(field.ty, access) } else { Intrinsic::load(field.ty, access) };
    found.expect("the verifier passes only what can lie in raw memory")
}

impl Writer<'_, '_> {
    fn instruction(&mut self, inst: &Inst, own_list: LocalId) {
        self.code.at(inst.pos);
        if inst.intrinsic == Intrinsic::VA_START {
            self.start(own_list);
        } else if inst.opcode == Opcode::VaArg {
            let list = self.code.local("", Type::Ptr);
            self.code.local_set(list);
            for shape in self.decls.signatures[inst.imm.id()].result_shapes().iter() {
                self.next(list, shape);
            }
        } else if let Some(with_list) =
            inst.callee().and_then(|callee| self.decls.functions[callee].with_list)
        {
            let named = self.decls.signature_of(inst.imm.id()).param_shapes().len();
            self.make_list(&inst.imm.callee().signature(self.decls).param_shapes()[named..]);
            self.code.call(with_list);
        } else {
            self.code.append(*inst);
        }
    }

    fn at(&mut self, pointer: LocalId, offset: u32) -> &mut Self {
        self.code.local_get(pointer).push(i64::from(offset)).ptr_add();
        self
    }

    fn in_slot(&mut self, slot: SlotId, offset: u32) -> &mut Self {
        self.code.addr(slot).push(i64::from(offset)).ptr_add();
        self
    }

    /// Pushes a copy of the list, so that the original can be started again.
    fn start(&mut self, original: LocalId) {
        let copy = self.code.slot("", self.list.bytes, WORD);
        for offset in (0..self.list.bytes).step_by(WORD as usize) {
            self.in_slot(copy, offset).at(original, offset).code.i64_load().i64_store();
        }
        self.code.addr(copy);
    }

    fn is_by_reference(&self, shape: &Shape) -> bool {
        self.abi.is_some_and(|abi| abi.is_by_reference(shape))
    }

    /// Replaces the further arguments on the stack by a list of them.
    fn make_list(&mut self, arguments: &[Shape]) {
        let promoted = |shape: &Shape| match shape.fields[..] {
            [only] if shape.kind == ShapeKind::Scalar && only.ty == Type::F32 => Type::F64.into(),
            [only] if shape.kind == ShapeKind::Scalar && only.bytes < Type::I32.bytes() => Type::I32.into(),
            _ => shape.clone(),
        };
        let mut end = self.list.bytes.next_multiple_of(STACK_ALIGNMENT);
        let first = end;
        let mut take = |size: u32, align: u32| {
            let start = end.next_multiple_of(align.max(WORD));
            end = start + size.next_multiple_of(WORD);
            start
        };
        let passed: Vec<Shape> = arguments.iter().map(promoted).collect();
        let places = Vec::from_iter(
            passed
                .iter()
                .map(|it| if self.is_by_reference(it) { take(WORD, WORD) } else { take(it.size, it.align) }),
        );
        let copies = Vec::from_iter(
            passed.iter().map(|it| self.is_by_reference(it).then(|| take(it.size, STACK_ALIGNMENT))),
        );
        let slot = self.code.slot("", end, STACK_ALIGNMENT);

        for (((given, shape), place), copy) in arguments.iter().zip(&passed).zip(places).zip(copies).rev() {
            if given != shape {
                self.promote(&given.fields[0]);
            }
            for field in shape.fields.iter().rev() {
                self.in_slot(slot, copy.unwrap_or(place) + field.offset)
                    .code
                    .swap()
                    .intrinsic(access(field, true));
            }
            if let Some(copy) = copy {
                self.in_slot(slot, place).in_slot(slot, copy).code.ptr_store();
            }
        }
        let VaList { stack, registers, .. } = *self.list;
        self.in_slot(slot, stack).in_slot(slot, first).code.ptr_store();
        for class in registers.iter().flatten() {
            self.in_slot(slot, class.offset).code.push(class.end).i32_store();
        }
        self.code.addr(slot);
    }

    /// As C does to a further argument.
    fn promote(&mut self, field: &Field) {
        let unused = (u32::BITS - field.bytes * u8::BITS) as i32;
        match field.ty {
            Type::F32 => self.code.f64_promote_f32(),
            Type::Bool => self.code.i32_from_bool(),
            _ if field.is_signed => self.code.push(unused).i32_shl().push(unused).i32_shr_s(),
            _ => self.code.push(unused).i32_shl().push(unused).i32_shr_u(),
        };
    }

    /// Pushes the fields of the list's next argument.
    fn next(&mut self, list: LocalId, shape: &Shape) {
        let from = self.code.local("", Type::Ptr);
        if self.is_by_reference(shape) {
            self.next(list, &Type::Ptr.into());
            self.code.local_set(from);
            return self.load(from, &shape.fields, 0);
        }
        let [on_stack, done] = [(); 2].map(|()| self.code.label(""));
        if let Some((abi, registers)) = self.abi.zip(self.list.registers)
            && let Some(classes) = abi.classes(shape)
        {
            let wanted = |class: usize| classes.iter().filter(|&&it| it as usize == class).count() as i32;
            let offsets = [(); 2].map(|()| self.code.local("", Type::I32));
            let used = || (0..registers.len()).filter(|&class| wanted(class) > 0);
            for class in used() {
                let VaRegisters { offset, end, step, .. } = registers[class];
                self.at(list, offset).code.i32_load();
                if abi.even_pairs && shape.align > WORD && class == 0 {
                    self.code.push(2 * step - 1).i32_add().push(-2 * step).i32_and();
                }
                self.code.local_set(offsets[class]);
                if abi.exhausts_registers {
                    // It is set again below if there are enough.
                    self.at(list, offset).code.push(end).i32_store();
                }
                self.code
                    .local_get(offsets[class])
                    .push(end - wanted(class) * step)
                    .i32_gt_s()
                    .jmp_if(on_stack);
            }
            for (&class, piece) in classes.iter().zip(pieces(&shape.fields, classes.len())) {
                let (VaRegisters { base, step, .. }, offset) =
                    (registers[class as usize], offsets[class as usize]);
                self.at(list, base)
                    .code
                    .ptr_load()
                    .local_get(offset)
                    .i64_extend_i32_s()
                    .ptr_add()
                    .local_set(from);
                self.load(from, piece, piece[0].offset);
                self.code.local_get(offset).push(step).i32_add().local_set(offset);
            }
            for class in used() {
                self.at(list, registers[class].offset).code.local_get(offsets[class]).i32_store();
            }
            self.code.jmp(done);
        }
        let (stack, align) = (self.list.stack, i64::from(shape.align.max(WORD)));
        self.code.place(on_stack);
        self.at(list, stack)
            .code
            .i64_load()
            .push(align - 1)
            .i64_add()
            .push(-align)
            .i64_and()
            .ptr_from_i64()
            .local_set(from);
        self.at(list, stack).at(from, shape.size.next_multiple_of(WORD)).code.ptr_store();
        self.load(from, &shape.fields, 0);
        self.code.place(done);
    }

    /// Pushes fields, of which the one at the offset `first` lies at `from`.
    fn load(&mut self, from: LocalId, fields: &[Field], first: u32) {
        for field in fields {
            self.at(from, field.offset - first).code.intrinsic(access(field, false));
        }
    }
}
