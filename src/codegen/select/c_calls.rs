//! Entries, returns and calls by a C convention, where fields become structs and structs become fields.

use super::Selector;
use super::calls::Operands;
use crate::air::{Field, Shape, ShapeKind, Signature};
use crate::catalog::{TrapKind, Type};
use crate::mir::abi::{AbiId, Place, WORD};
use crate::mir::boundary::{Boundary, Passing, pieces};
use crate::mir::{Address, Area, Class, Idiom, Moves, Operand, PReg, Reg, Row, Symbol};
use crate::runtime::Context;

/// A value that has arrived in a register, and the fields still to be taken from it.
enum Arrival<'a> {
    Word(Reg, &'a [Field], &'a [Reg]),
    Memory(Operand, &'a [Field], &'a [Reg]),
}

/// Each shape with the values that stand for it.
fn split<'a>(shapes: &'a [Shape], mut values: &'a [Reg]) -> impl Iterator<Item = (&'a Shape, &'a [Reg])> {
    shapes
        .iter()
        .map(move |shape| (shape, values.split_off(..shape.fields.len()).expect("the call is verified")))
}

/// Each register, with the fields that share it and their values.
fn loads<'a>(
    registers: &[PReg],
    fields: &'a [Field],
    mut values: &'a [Reg],
) -> impl Iterator<Item = (PReg, &'a [Field], &'a [Reg])> {
    registers.iter().zip(pieces(fields, registers.len())).map(move |(&reg, piece)| {
        (reg, piece, values.split_off(..piece.len()).expect("each field has a value"))
    })
}

fn outgoing(offset: u32) -> Operand {
    Operand::Frame(Area::Outgoing, offset as i32)
}

fn displaced(memory: Operand, by: u32) -> Operand {
    match memory {
        Operand::Frame(area, offset) => Operand::Frame(area, offset + by as i32),
        Operand::Mem(at) => Operand::Mem(Address { displacement: at.displacement + by as i32, ..at }),
        other => other,
    }
}

impl Selector<'_> {
    fn own_boundary(&self, signature: &Signature) -> Boundary {
        self.target.abi(self.out.abi).boundary(&signature.param_shapes(), signature.c_result().as_ref())
    }

    /// Its loads and copies clear or fill the bits above the field, which C leaves undefined.
    fn moves_of(&self, field: &Field) -> &'static Moves {
        self.target.moves(field.ty.class(), field.bytes as u8, field.is_signed)
    }

    /// The result of a move, in a register of this class.
    fn moved(&mut self, row: Row, class: Class, source: Operand) -> Reg {
        let result = self.whole_temporary(class);
        self.emit(row, &[Operand::Reg(result), source]);
        result
    }

    fn conveyance(&self, to: Class, bytes: u32) -> Row {
        self.target
            .moves(to, bytes as u8, false)
            .convey
            .expect("the build checks that 4 and 8 bytes can change class")
    }

    /// So many low bytes of a register, in one of the other class.
    fn conveyed(&mut self, value: Reg, to: Class, bytes: u32) -> Reg {
        let result = self.temporary(to);
        self.emit(self.conveyance(to, bytes), &[result, value].map(Operand::Reg));
        result
    }

    /// One piece of a shape, in a register of this class.
    fn pack(&mut self, fields: &[Field], values: &[Reg], class: Class) -> Reg {
        match (fields, values) {
            // Clang's callees count on a lone narrow integer being widened.
            ([only], &[value]) if only.is_narrow() => {
                return self.moved(self.moves_of(only).copy, class, Operand::Reg(value));
            }
            ([only], &[value]) if only.ty.class() == class => return value,
            _ => {}
        }
        let mut word = Reg::NONE;
        for (field, &(mut bits)) in fields.iter().zip(values) {
            if field.ty.class() == Class::Vector {
                bits = self.conveyed(bits, Class::General, field.bytes);
            } else if field.is_narrow() {
                let with_zeros = self.moves_of(&Field { is_signed: false, ..*field }).copy;
                bits = self.moved(with_zeros, Class::General, Operand::Reg(bits));
            }
            if word != Reg::NONE {
                let shift = Operand::Imm((field.offset % WORD * u8::BITS).into());
                bits = self.compute(Idiom::ShiftLeft, &[Operand::Reg(bits), shift]);
                bits = self.compute(Idiom::Or, &[word, bits].map(Operand::Reg));
            }
            word = bits;
        }
        if class == Class::Vector { self.conveyed(word, class, WORD) } else { word }
    }

    fn store_fields(&mut self, memory: Operand, shape: &Shape, values: &[Reg]) {
        for (field, &value) in shape.fields.iter().zip(values) {
            self.emit(self.moves_of(field).store, &[displaced(memory, field.offset), Operand::Reg(value)]);
        }
    }

    fn send_in(&mut self, registers: &[PReg], shape: &Shape, values: &[Reg], operands: &mut Operands) {
        for (reg, fields, values) in loads(registers, &shape.fields, values) {
            operands.push(Operand::In(self.pack(fields, values, self.target.class_of(reg)), reg));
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
        for (reg, fields, values) in loads(registers, &shape.fields, values) {
            let class = self.target.class_of(reg);
            match (fields, values) {
                _ if !values.iter().any(|value| value.is_virtual()) => {}
                ([only], &[value])
                    if only.ty.class() == class && (only.bytes == WORD || class == Class::Vector) =>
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
                    word = self.conveyed(word, Class::General, WORD);
                }
                (Operand::Reg(word), fields, values)
            }
        };
        for (field, &value) in fields.iter().zip(values).filter(|(_, value)| value.is_virtual()) {
            let (moves, shift) = (self.moves_of(field), field.offset % WORD * u8::BITS);
            let bits = match source {
                Operand::Reg(_) if shift > 0 => {
                    Operand::Reg(self.compute(Idiom::ShiftRight, &[source, Operand::Imm(shift.into())]))
                }
                _ => displaced(source, field.offset),
            };
            let row = match (bits, moves.class) {
                (Operand::Reg(_), Class::Vector) => self.conveyance(Class::Vector, field.bytes),
                (Operand::Reg(_), _) => moves.copy,
                _ => moves.load,
            };
            self.emit(row, &[Operand::Reg(value), bits]);
        }
    }

    /// `params` has `Reg::NONE` for each that nothing needs. The last of a variadic function is its list.
    pub(super) fn c_entry(&mut self, signature: &Signature, params: &[Reg]) {
        let (boundary, shapes) = (self.own_boundary(signature), signature.param_shapes());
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
        let unnamed = signature.variadic.then(|| self.expect_unnamed(&boundary, &mut operands));
        let instance = self.is_callback.then(|| self.temporary(Class::General));
        operands.extend(instance.map(|instance| Operand::Out(instance, self.target.instance_register())));
        self.emit(self.target.control.entry, &operands);
        if let Some(instance) = instance {
            self.copy(self.target.context.into(), instance);
        }
        if let Some(unnamed) = unnamed {
            self.make_list(params[signature.params.len()], &boundary, &unnamed);
        }
        for (value, offset) in addresses {
            self.load(value, Operand::Frame(Area::Incoming, offset as i32));
        }
        later.into_iter().for_each(|arrival| self.unpack(arrival));
    }

    pub(super) fn c_leave(&mut self, signature: &Signature, results: &[Reg]) {
        let (abi, mut operands) = (self.out.abi, Operands::new());
        match self.own_boundary(signature).result.zip(signature.c_result()) {
            Some((Passing::Registers(registers), shape)) => {
                self.send_in(&registers, &shape, results, &mut operands)
            }
            Some((Passing::Vector(reg), shape)) => {
                let shadow_space = Operand::Frame(Area::Incoming, 0);
                self.store_fields(shadow_space, &shape, results);
                let whole = self.whole_temporary(Class::Vector);
                self.load(whole, shadow_space);
                operands.push(Operand::In(whole, reg));
            }
            Some((_, shape)) => {
                self.store_fields(Operand::Mem(Address::at(self.result_address, 0)), &shape, results);
                // An address that came as the first argument is also the result.
                if self.target.abi(abi).result_address.is_none() {
                    operands.push(Operand::In(self.result_address, self.target.abi(abi).results[0][0]));
                }
            }
            None => {}
        }
        self.emit(self.target.control.r#return, &operands);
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
        let (abi, result) = (self.env.placement.c_abi, signature.c_result());
        let mut shapes = signature.param_shapes().into_owned();
        if let Some(named) = named {
            self.promote_floats(&mut shapes, arguments, named);
        }
        let boundary = self.target.abi(abi).boundary(&shapes, result.as_ref());
        let mut operands = Operands::from_elem(target, 1);
        for (passing, (shape, values)) in boundary.arguments.iter().zip(split(&shapes, arguments)) {
            match *passing {
                Passing::Registers(ref registers) => self.send_in(registers, shape, values, &mut operands),
                Passing::Stack(offset) if shape.kind == ShapeKind::Scalar => {
                    let word = self.pack(&shape.fields, values, shape.fields[0].ty.class());
                    self.store(outgoing(offset), word);
                }
                Passing::Stack(copy) | Passing::Reference { copy, .. } => {
                    self.store_fields(outgoing(copy), shape, values)
                }
                Passing::Vector(_) => unreachable!("only a result travels so"),
            }
        }
        for passing in boundary.arguments.iter().chain(&boundary.result) {
            if let Passing::Reference { address, copy } = *passing {
                let pointer = self.compute(Idiom::AddressOf, &[outgoing(copy)]);
                self.pass(&[pointer], &[address], Area::Outgoing, &mut operands);
            }
        }
        if named.is_some() {
            self.prepare_for_variadic(abi, &boundary, &mut operands);
        }

        self.call_and_take_result(operands, &boundary, result.as_ref(), results);
        self.check_for_stray_trap();
        // A coroutine may have yielded on one thread, and been resumed on another.
        if self.env.has_callbacks && self.env.has_thread_globals {
            self.call_handler(Symbol::FindThreadGlobals, 0, &[], &[], &[]);
        }
    }

    /// After the `named` arguments, C passes a `float` as a `double`.
    fn promote_floats(&mut self, shapes: &mut [Shape], arguments: &mut [Reg], named: usize) {
        let mut index = 0;
        for shape in shapes {
            if index >= named && (shape.kind, shape.fields[0].ty) == (ShapeKind::Scalar, Type::F32) {
                let promoted = self.temporary(Class::Vector);
                self.define(promoted, Idiom::Promote, &[Operand::Reg(arguments[index])]);
                (*shape, arguments[index]) = (Type::F64.into(), promoted);
            }
            index += shape.fields.len();
        }
    }

    fn call_and_take_result(
        &mut self,
        mut operands: Operands,
        boundary: &Boundary,
        result: Option<&Shape>,
        results: &[Reg],
    ) {
        let abi = self.env.placement.c_abi;
        let (mut later, mut vector) = (Vec::new(), None);
        match boundary.result.as_ref().zip(result) {
            Some((Passing::Registers(registers), shape)) => {
                self.expect_in(registers, (shape, results), &mut operands, &mut later)
            }
            Some((&Passing::Vector(reg), shape)) => {
                operands.push(Operand::Out(*vector.insert(self.whole_temporary(Class::Vector)), reg));
                later.push(Arrival::Memory(outgoing(0), &shape.fields, results));
            }
            Some((&(Passing::Stack(copy) | Passing::Reference { copy, .. }), shape)) => {
                later.push(Arrival::Memory(outgoing(copy), &shape.fields, results))
            }
            None => {}
        }
        self.emit(self.target.control.call, &operands);
        self.note_call(self.out.insts.items.len() - 1, abi, boundary.argument_bytes, boundary.total_bytes);
        // Its halves are taken from the shadow space.
        if let Some(whole) = vector {
            self.store(outgoing(0), whole);
        }
        later.into_iter().for_each(|arrival| self.unpack(arrival));
    }

    /// C may have waited for a thread on which a callback has trapped. The store then reports that trap in place of this one.
    fn check_for_stray_trap(&mut self) {
        if self.env.has_callbacks {
            let flag = self.cell(std::mem::offset_of!(Context, has_stray_trap));
            let load = self.target.moves(Class::General, size_of::<u32>() as u8, false).load;
            let flag = self.moved(load, Class::General, flag);
            let has_trapped = self.test(Idiom::IsTrue, &[Operand::Reg(flag)]);
            self.trap_if(has_trapped, self.trap(TrapKind::Interrupted));
        }
    }

    fn prepare_for_variadic(&mut self, abi: AbiId, boundary: &Boundary, operands: &mut Operands) {
        let facts = self.target.abi(abi);
        let [generals, vectors] = facts.arguments;
        for (&general, &vector) in generals.iter().zip(vectors) {
            if facts.variadic_floats_in_general
                && let Some(&Operand::In(value, _)) =
                    operands.iter().find(|it| matches!(it, Operand::In(_, reg) if *reg == vector))
            {
                operands.push(Operand::In(self.conveyed(value, Class::General, WORD), general));
            }
        }
        if let Some(reg) = facts.variadic_vector_count {
            let count = boundary.registers[Class::Vector as usize] as u64;
            operands.push(Operand::In(self.constant(Class::General, count), reg));
        }
    }
}
