//! Entries, returns and calls by a C convention, where fields become structs and structs become fields.

use super::Selector;
use super::calls::Operands;
use crate::air::{Field, Shape, ShapeKind, Signature};
use crate::catalog::Type;
use crate::mir::abi::{AbiId, Place, WORD};
use crate::mir::boundary::{Boundary, Passing};
use crate::mir::{Address, Area, Class, Operand, PReg, Reg, Row};
use crate::x86_64::{TARGET, row};

/// A value that has arrived in a register, and the fields still to be taken from it.
enum Arrival<'a> {
    Word(Reg, &'a [Field], &'a [Reg]),
    Memory(Operand, &'a [Field], &'a [Reg]),
}

fn boundary(abi: AbiId, signature: &Signature) -> Boundary {
    abi.facts().boundary(&signature.param_shapes(), signature.c_result().as_ref())
}

/// Each shape with the values that stand for it.
fn split<'a>(shapes: &'a [Shape], mut values: &'a [Reg]) -> impl Iterator<Item = (&'a Shape, &'a [Reg])> {
    shapes
        .iter()
        .map(move |shape| (shape, values.split_off(..shape.fields.len()).expect("the call is verified")))
}

/// The fields of each word, with their values.
fn words<'a>(fields: &'a [Field], mut values: &'a [Reg]) -> impl Iterator<Item = (&'a [Field], &'a [Reg])> {
    let words = fields.chunk_by(|a, b| a.offset / WORD == b.offset / WORD);
    words.map(move |word| (word, values.split_off(..word.len()).expect("each field has a value")))
}

fn displaced(memory: Operand, by: u32) -> Operand {
    match memory {
        Operand::Frame(area, offset) => Operand::Frame(area, offset + by as i32),
        Operand::Mem(at) => Operand::Mem(Address { displacement: at.displacement + by as i32, ..at }),
        other => other,
    }
}

/// Takes a field from memory or from the low bits of a general register. C leaves the bits above it undefined.
fn reader(field: &Field) -> Row {
    match (field.ty.is_float(), field.bytes, field.is_signed) {
        (true, 4, _) => row::TO_VECTOR32,
        (true, ..) => row::TO_VECTOR64,
        (_, 1, true) => row::MOVSX8_32,
        (_, 1, false) => row::MOVZX8,
        (_, 2, true) => row::MOVSX16_32,
        (_, 2, false) => row::MOVZX16,
        (_, 4, _) => row::MOV32,
        _ => row::MOV64,
    }
}

fn writer(field: &Field) -> Row {
    match (field.ty.is_float(), field.bytes) {
        (true, 4) => row::STOREF32,
        (true, _) => row::STOREF64,
        (_, 1) => row::STORE8,
        (_, 2) => row::STORE16,
        (_, 4) => row::STORE32,
        _ => row::STORE64,
    }
}

impl Selector<'_> {
    pub(super) fn compute(&mut self, row: Row, class: Class, sources: &[Operand]) -> Reg {
        let result = self.temporary(class);
        self.emit(
            row,
            &Operands::from_iter([Operand::Reg(result)].into_iter().chain(sources.iter().copied())),
        );
        result
    }

    /// One word of a shape, in a register of this class.
    fn pack(&mut self, fields: &[Field], values: &[Reg], class: Class) -> Reg {
        match (fields, values) {
            // Clang's callees count on a lone narrow integer being widened.
            ([only], &[value]) if only.is_narrow() => {
                return self.compute(reader(only), class, &[Operand::Reg(value)]);
            }
            ([only], &[value]) if Class::of(only.ty) == class => return value,
            _ => {}
        }
        let mut word = Reg::NONE;
        for (field, &(mut bits)) in fields.iter().zip(values) {
            if field.ty.is_float() || field.is_narrow() {
                let row = match field.ty {
                    Type::F32 => row::FROM_VECTOR32,
                    Type::F64 => row::FROM_VECTOR64,
                    _ => reader(&Field { is_signed: false, ..*field }),
                };
                bits = self.compute(row, Class::General, &[Operand::Reg(bits)]);
            }
            if word != Reg::NONE {
                let shift = Operand::Imm((field.offset % WORD * 8).into());
                bits = self.compute(row::SHL64, Class::General, &[Operand::Reg(bits), shift]);
                bits = self.compute(row::OR64, Class::General, &[word, bits].map(Operand::Reg));
            }
            word = bits;
        }
        if class == Class::Vector {
            self.compute(row::TO_VECTOR64, class, &[Operand::Reg(word)])
        } else {
            word
        }
    }

    fn store_fields(&mut self, memory: Operand, shape: &Shape, values: &[Reg]) {
        for (field, &value) in shape.fields.iter().zip(values) {
            self.emit(writer(field), &[displaced(memory, field.offset), Operand::Reg(value)]);
        }
    }

    fn send_in(&mut self, registers: &[PReg], shape: &Shape, values: &[Reg], operands: &mut Operands) {
        for (&reg, (fields, values)) in registers.iter().zip(words(&shape.fields, values)) {
            operands.push(Operand::In(self.pack(fields, values, TARGET.class_of(reg)), reg));
        }
    }

    /// Adds the operands that take a shape from registers. What remains to be done goes to `later`.
    fn expect_in<'a>(
        &mut self,
        registers: &[PReg],
        (shape, values): (&'a Shape, &'a [Reg]),
        operands: &mut Operands,
        later: &mut Vec<Arrival<'a>>,
    ) {
        for (&reg, (fields, values)) in registers.iter().zip(words(&shape.fields, values)) {
            let class = TARGET.class_of(reg);
            match (fields, values) {
                _ if !values.iter().any(|value| value.is_virtual()) => {}
                ([only], &[value])
                    if Class::of(only.ty) == class && (only.bytes == WORD || class == Class::Vector) =>
                {
                    operands.push(Operand::Out(value, reg))
                }
                _ => {
                    let word = self.temporary(class);
                    operands.push(Operand::Out(word, reg));
                    later.push(Arrival::Word(word, fields, values));
                }
            }
        }
    }

    fn unpack(&mut self, arrival: Arrival) {
        let (source, fields, values) = match arrival {
            Arrival::Memory(memory, fields, values) => (memory, fields, values),
            Arrival::Word(mut word, fields, values) => {
                if self.out.virtuals[word].class == Class::Vector {
                    word = self.compute(row::FROM_VECTOR64, Class::General, &[Operand::Reg(word)]);
                }
                (Operand::Reg(word), fields, values)
            }
        };
        for (field, &value) in fields.iter().zip(values).filter(|(_, value)| value.is_virtual()) {
            let bits = match (source, field.offset % WORD * 8) {
                (Operand::Reg(_), shift @ 1..) => Operand::Reg(self.compute(
                    row::SHR64,
                    Class::General,
                    &[source, Operand::Imm(shift.into())],
                )),
                _ => displaced(source, field.offset),
            };
            self.emit(reader(field), &[Operand::Reg(value), bits]);
        }
    }

    /// `params` has `Reg::NONE` for each that nothing needs.
    pub(super) fn c_entry(&mut self, signature: &Signature, params: &[Reg]) {
        let (boundary, shapes) = (boundary(self.out.abi, signature), signature.param_shapes());
        let (mut operands, mut later, mut addresses) = (Operands::new(), Vec::new(), Vec::new());
        let mut address = |value, place, operands: &mut Operands| match place {
            Place::Reg(reg) => operands.push(Operand::Out(value, reg)),
            Place::Stack(offset) => addresses.push((value, offset)),
        };
        if let Some(Passing::Reference { address: place, .. }) = boundary.result {
            address(self.result_address, place, &mut operands);
        }
        for (passing, (shape, values)) in boundary.arguments.iter().zip(split(&shapes, params)) {
            let memory = match *passing {
                Passing::Registers(ref registers) => {
                    self.expect_in(registers, (shape, values), &mut operands, &mut later);
                    continue;
                }
                Passing::Stack(offset) => Operand::Frame(Area::Incoming, offset as i32),
                Passing::Reference { address: place, .. } => {
                    let pointer = self.temporary(Class::General);
                    address(pointer, place, &mut operands);
                    Operand::Mem(Address::at(pointer, 0))
                }
                Passing::Vector(_) => unreachable!("only a result travels so"),
            };
            later.push(Arrival::Memory(memory, &shape.fields, values));
        }
        self.emit(row::ENTRY, &operands);
        addresses.into_iter().for_each(|(value, offset)| self.load(value, Area::Incoming, offset));
        later.into_iter().for_each(|arrival| self.unpack(arrival));
    }

    pub(super) fn c_leave(&mut self, signature: &Signature, results: &[Reg]) {
        let (abi, mut operands) = (self.out.abi, Operands::new());
        match boundary(abi, signature).result.zip(signature.c_result()) {
            Some((Passing::Registers(registers), shape)) => {
                self.send_in(&registers, &shape, results, &mut operands)
            }
            Some((Passing::Vector(reg), shape)) => {
                let shadow_space = Operand::Frame(Area::Incoming, 0);
                self.store_fields(shadow_space, &shape, results);
                operands.push(Operand::In(self.compute(row::MOVAPS, Class::Vector, &[shadow_space]), reg));
            }
            Some((_, shape)) => {
                self.store_fields(Operand::Mem(Address::at(self.result_address, 0)), &shape, results);
                operands.push(Operand::In(self.result_address, abi.facts().results[0][0]));
            }
            None => {}
        }
        self.emit(row::RET, &operands);
    }

    /// If the callee may be variadic, `named` is the number of arguments that its `...` follows.
    pub(super) fn c_call(
        &mut self,
        target: Operand,
        signature: &Signature,
        named: Option<usize>,
        arguments: &mut [Reg],
        results: &[Reg],
    ) {
        let (abi, facts) = (self.env.platform.abi, self.env.platform.abi.facts());
        let (mut shapes, result, mut index) =
            (signature.param_shapes().into_owned(), signature.c_result(), 0);
        for shape in &mut shapes {
            let is_float = (shape.kind, shape.fields[0].ty) == (ShapeKind::Scalar, Type::F32);
            if is_float && named.is_some_and(|named| index >= named) {
                let promoted =
                    self.compute(row::PROMOTE, Class::Vector, &[Operand::Reg(arguments[index]); 2]);
                (*shape, arguments[index]) = (Type::F64.into(), promoted);
            }
            index += shape.fields.len();
        }
        let boundary = facts.boundary(&shapes, result.as_ref());
        let (mut operands, outgoing) =
            (Operands::from_elem(target, 1), |at| Operand::Frame(Area::Outgoing, at as i32));
        for (passing, (shape, values)) in boundary.arguments.iter().zip(split(&shapes, arguments)) {
            match *passing {
                Passing::Registers(ref registers) => self.send_in(registers, shape, values, &mut operands),
                Passing::Stack(offset) if shape.kind == ShapeKind::Scalar => {
                    let word = self.pack(&shape.fields, values, Class::of(shape.fields[0].ty));
                    self.store(Area::Outgoing, offset, word);
                }
                Passing::Stack(copy) | Passing::Reference { copy, .. } => {
                    self.store_fields(outgoing(copy), shape, values)
                }
                Passing::Vector(_) => unreachable!("only a result travels so"),
            }
        }
        for passing in boundary.arguments.iter().chain(&boundary.result) {
            if let Passing::Reference { address, copy } = *passing {
                let pointer = self.compute(row::LEA64, Class::General, &[outgoing(copy)]);
                self.pass(&[pointer], &[address], Area::Outgoing, &mut operands);
            }
        }
        if named.is_some() {
            self.prepare_for_variadic(abi, &boundary, &mut operands);
        }

        let (mut later, mut vector) = (Vec::new(), None);
        match boundary.result.as_ref().zip(result.as_ref()) {
            Some((Passing::Registers(registers), shape)) => {
                self.expect_in(registers, (shape, results), &mut operands, &mut later)
            }
            Some((&Passing::Vector(reg), shape)) => {
                operands.push(Operand::Out(*vector.insert(self.temporary(Class::Vector)), reg));
                later.push(Arrival::Memory(outgoing(0), &shape.fields, results));
            }
            Some((&(Passing::Stack(copy) | Passing::Reference { copy, .. }), shape)) => {
                later.push(Arrival::Memory(outgoing(copy), &shape.fields, results))
            }
            None => {}
        }
        self.emit(row::CALL, &operands);
        self.note_call(self.out.insts.items.len() - 1, abi, boundary.argument_bytes, boundary.total_bytes);
        // It goes to the shadow space at once, since a spill would keep only half of it.
        vector.into_iter().for_each(|whole| self.emit(row::MOVAPS_TO, &[outgoing(0), Operand::Reg(whole)]));
        later.into_iter().for_each(|arrival| self.unpack(arrival));
    }

    fn prepare_for_variadic(&mut self, abi: AbiId, boundary: &Boundary, operands: &mut Operands) {
        let facts = abi.facts();
        let pairs =
            facts.arguments[0].iter().zip(facts.arguments[1]).filter(|_| facts.variadic_floats_in_general);
        for (&general, &vector) in pairs {
            if let Some(&Operand::In(value, _)) =
                operands.iter().find(|it| matches!(it, Operand::In(_, reg) if *reg == vector))
            {
                operands.push(Operand::In(
                    self.compute(row::FROM_VECTOR64, Class::General, &[Operand::Reg(value)]),
                    general,
                ));
            }
        }
        if let Some(reg) = facts.variadic_vector_count {
            operands.push(Operand::In(self.constant(Class::General, boundary.vectors as u64), reg));
        }
    }
}
