//! Variadic functions as plain ones.
//!
//! The code of each moves to a function that takes one more argument: the address of C's `va_list`. C reaches that by a
//! thunk, which saves its argument registers and makes the list. A call from AIR makes one that has no registers left, so it
//! needs no thunk, and exceptions pass through it. `va.arg` becomes what the convention's table says.

use super::verified;
use crate::air::{
    BodyBuilder, Callee, Declarations, Field, FunctionId, Inst, Label, Linkage, LocalId, Module, Shape,
    ShapeKind, Signature, SlotId, Verified,
};
use crate::catalog::{Access, Intrinsic, Opcode, Type};
use crate::diag::{Code, Diagnostic};
use crate::mir::Class;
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
    for function in variadic {
        split_off_body(&mut module, function);
    }
    let decls = module.decls.clone();
    let rewritten = module.rewrite(|old, function, code| {
        let mut writer =
            Writer { code, abi, list: abi.map_or(&VaList::POINTER, |abi| &abi.va_list), decls: &decls };
        let own_list = LocalId(decls.signature_of(function).params.len().saturating_sub(1) as u32);
        for inst in old.code(function) {
            writer.instruction(inst, own_list);
        }
        Ok(())
    });
    rewritten.map_err(|errors| Diagnostic::new(Code::Internal, errors.to_string()))?;
    verified(module)
}

/// Moves a variadic function's code to a new one that takes the list. What remains is for the host, which passes no further
/// arguments.
fn split_off_body(module: &mut Module, function: FunctionId) {
    let declared = module.decls.functions[function].clone();
    let named = module.decls.signature_of(function).clone();
    let params = [&named.param_shapes()[..], &[Type::Ptr.into()]].concat();
    let signature = Signature::shaped(params, named.result_shapes());
    let with_list = module.function(&format!("{}.body", declared.name), signature, Linkage::Private);
    module.decls_mut().functions[with_list].pos = declared.pos;
    module.decls_mut().functions[function].with_list = Some(with_list);
    module.bodies[with_list] = std::mem::take(&mut module.bodies[function]);
    module.bodies[with_list].insert_locals(named.params.len() as u32, &[Type::Ptr]);

    module.bodies[function].locals.extend(&named.params);
    let site = module.signature(Signature { variadic: false, ..named.clone() });
    let mut code = module.body(function);
    for param in 0..named.params.len() as u32 {
        code.local_get(LocalId(param));
    }
    code.call(Callee::variadic(function, site));
}

/// Copies a function's code, with plain instructions for those that make or read a list.
struct Writer<'a, 'b> {
    code: &'a mut BodyBuilder<'b>,
    abi: Option<&'a Abi>,
    list: &'a VaList,
    decls: &'a Declarations,
}

/// An argument that may lie among the registers which a variadic function has saved.
struct Saved<'a> {
    /// The local with the address of the list.
    list: LocalId,
    /// For each class of registers, what the list says of them.
    registers: [VaRegisters; 2],
    /// For each class, the local with the offset of the next register.
    offsets: [LocalId; 2],
    /// The class of each piece of the argument.
    classes: &'a [Class],
}

impl Saved<'_> {
    /// Each class that the argument uses, and how many of its registers.
    fn counts(&self) -> impl Iterator<Item = (usize, i32)> {
        let count = |class| self.classes.iter().filter(|&&it| it as usize == class).count() as i32;
        (0..self.registers.len()).map(move |class| (class, count(class))).filter(|&(_, count)| count > 0)
    }
}

/// The raw access of a field. `find` is [`Intrinsic::load`] or [`Intrinsic::store`].
fn access(field: &Field, find: fn(Type, Access) -> Option<Intrinsic>) -> Intrinsic {
    let access = Access { bytes: field.bytes as u8, signed: field.is_signed, sandboxed: false };
    find(field.ty, access).expect("the verifier passes only what can lie in raw memory")
}

impl<'b> Writer<'_, 'b> {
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

    /// Pushes the address `offset` bytes after the one in a local.
    fn at(&mut self, pointer: LocalId, offset: u32) -> &mut BodyBuilder<'b> {
        self.code.local_get(pointer).push(i64::from(offset)).ptr_add()
    }

    /// Pushes the address `offset` bytes into a slot.
    fn in_slot(&mut self, slot: SlotId, offset: u32) -> &mut BodyBuilder<'b> {
        self.code.addr(slot).push(i64::from(offset)).ptr_add()
    }

    /// Has the word at one offset of a slot point to another.
    fn point(&mut self, slot: SlotId, word: u32, target: u32) {
        self.in_slot(slot, word);
        self.in_slot(slot, target).ptr_store();
    }

    /// Pushes a copy of the list, so that the original can be started again.
    fn start(&mut self, original: LocalId) {
        let copy = self.code.slot("", self.list.bytes, WORD);
        for offset in (0..self.list.bytes).step_by(WORD as usize) {
            self.in_slot(copy, offset);
            self.at(original, offset).i64_load().i64_store();
        }
        self.code.addr(copy);
    }

    fn is_by_reference(&self, shape: &Shape) -> bool {
        self.abi.is_some_and(|abi| abi.is_by_reference(shape))
    }

    /// Replaces the further arguments on the stack by a list of them. One slot holds the list, then the arguments, and then
    /// the copies of those that are passed by reference.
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
                let offset = copy.unwrap_or(place) + field.offset;
                self.in_slot(slot, offset).swap().intrinsic(access(field, Intrinsic::store));
            }
            if let Some(copy) = copy {
                self.point(slot, place, copy);
            }
        }
        let VaList { stack, registers, .. } = *self.list;
        self.point(slot, stack, first);
        for class in registers.iter().flatten() {
            self.in_slot(slot, class.offset).push(class.end).i32_store();
        }
        self.code.addr(slot);
    }

    /// Widens the value on top, as C does to a further argument.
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
        if let Some(abi) = self.abi
            && let Some(registers) = self.list.registers
            && let Some(classes) = abi.classes(shape)
        {
            let offsets = [(); 2].map(|()| self.code.local("", Type::I32));
            let saved = Saved { list, registers, offsets, classes: &classes };
            self.find_saved(abi, &saved, shape, on_stack);
            self.load_saved(&saved, shape, from);
            self.code.jmp(done);
        }
        let (stack, align) = (self.list.stack, i64::from(shape.align.max(WORD)));
        self.code.place(on_stack);
        self.at(list, stack).i64_load().push(align - 1).i64_add().push(-align).i64_and();
        self.code.ptr_from_i64().local_set(from);
        self.at(list, stack);
        self.at(from, shape.size.next_multiple_of(WORD)).ptr_store();
        self.load(from, &shape.fields, 0);
        self.code.place(done);
    }

    /// Sets the offsets of the argument's registers, or jumps to `on_stack` if too few are left.
    fn find_saved(&mut self, abi: &Abi, saved: &Saved, shape: &Shape, on_stack: Label) {
        for (class, count) in saved.counts() {
            let VaRegisters { offset, end, step, .. } = saved.registers[class];
            self.at(saved.list, offset).i32_load();
            if abi.even_pairs && shape.align > WORD && class == Class::General as usize {
                self.code.push(2 * step - 1).i32_add().push(-2 * step).i32_and();
            }
            self.code.local_set(saved.offsets[class]);
            if abi.exhausts_registers {
                // `load_saved` sets it again if there are enough.
                self.at(saved.list, offset).push(end).i32_store();
            }
            self.code.local_get(saved.offsets[class]).push(end - count * step).i32_gt_s().jmp_if(on_stack);
        }
    }

    /// Pushes the argument's fields from those registers, and moves the list past them. `from` is a spare local.
    fn load_saved(&mut self, saved: &Saved, shape: &Shape, from: LocalId) {
        for (&class, piece) in saved.classes.iter().zip(pieces(&shape.fields, saved.classes.len())) {
            let VaRegisters { base, step, .. } = saved.registers[class as usize];
            let offset = saved.offsets[class as usize];
            self.at(saved.list, base).ptr_load();
            self.code.local_get(offset).i64_extend_i32_s().ptr_add().local_set(from);
            self.load(from, piece, piece[0].offset);
            self.code.local_get(offset).push(step).i32_add().local_set(offset);
        }
        for (class, _) in saved.counts() {
            self.at(saved.list, saved.registers[class].offset).local_get(saved.offsets[class]).i32_store();
        }
    }

    /// Pushes fields, of which the one at the offset `first` lies at `from`.
    fn load(&mut self, from: LocalId, fields: &[Field], first: u32) {
        for field in fields {
            self.at(from, field.offset - first).intrinsic(access(field, Intrinsic::load));
        }
    }
}
