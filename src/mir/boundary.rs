//! Where C expects each argument and result, structs and `i128` included, by the facts of a convention.

use smallvec::SmallVec;

use super::abi::{Abi, Place, SmallStructs, WORD};
use super::{Class, PReg};
use crate::air::{Field, Shape, ShapeKind};

/// How one argument or result travels.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Passing {
    /// One of its [`pieces`] in each.
    Registers(Registers),
    /// Whole, in one vector register.
    Vector(PReg),
    /// At this offset in the caller's outgoing area.
    Stack(u32),
    /// Its address travels. A caller of ours keeps the value itself at `copy` in its outgoing area.
    Reference { address: Place, copy: u32 },
}

/// How a whole call travels.
#[derive(Debug)]
pub(crate) struct Boundary {
    pub arguments: Vec<Passing>,
    pub result: Option<Passing>,
    /// The size of the stack arguments, shadow space included.
    pub argument_bytes: u32,
    /// The same with the copies that follow them.
    pub total_bytes: u32,
    /// How many registers of each class the arguments use up.
    pub registers: [usize; 2],
}

type Classes = SmallVec<[Class; 4]>;
type Registers = SmallVec<[PReg; 4]>;

/// The argument registers and stack bytes that are used up.
struct Taken<'a> {
    abi: &'a Abi,
    registers: [usize; 2],
    bytes: u32,
}

impl Taken<'_> {
    /// A register for each word, or none at all.
    fn registers(&mut self, lists: &[&[PReg]; 2], classes: &[Class]) -> Option<Registers> {
        let mut used = self.registers;
        let mut next = |&class: &Class| {
            let found = lists[class as usize].get(used[class as usize]).copied();
            used[class as usize] += 1;
            used[1 - class as usize] += usize::from(self.abi.positional);
            found
        };
        let found = classes.iter().map(&mut next).collect::<Option<_>>()?;
        self.registers = used;
        Some(found)
    }

    /// An argument whose pieces have these classes.
    fn argument(&mut self, shape: &Shape, classes: &[Class]) -> Passing {
        let class = classes[0] as usize;
        if self.abi.even_pairs && shape.align > WORD && classes[0] == Class::General {
            self.registers[class] = self.registers[class].next_multiple_of(2);
        }
        if let Some(registers) = self.registers(&self.abi.arguments, classes) {
            return Passing::Registers(registers);
        }
        if self.abi.exhausts_registers {
            self.registers[class] = self.abi.arguments[class].len();
        }
        Passing::Stack(self.stack(shape.size, shape.align))
    }

    fn stack(&mut self, size: u32, align: u32) -> u32 {
        let start = self.bytes.next_multiple_of(align.max(WORD));
        self.bytes = start + size.next_multiple_of(WORD);
        start
    }

    fn reference(&mut self) -> Passing {
        let register = self.registers(&self.abi.arguments, &[Class::General]);
        let address =
            register.map_or_else(|| Place::Stack(self.stack(WORD, WORD)), |regs| Place::Reg(regs[0]));
        Passing::Reference { address, copy: 0 }
    }
}

/// The fields that share a word, or one that is wider than a word.
fn words(fields: &[Field]) -> impl Iterator<Item = &[Field]> {
    fields.chunk_by(|a, b| a.offset / WORD == b.offset / WORD)
}

/// The fields that share each of so many registers: those of one word, unless each field has a register to itself.
pub(crate) fn pieces(fields: &[Field], registers: usize) -> impl Iterator<Item = &[Field]> {
    let may_share = registers < fields.len();
    fields.chunk_by(move |a, b| may_share && a.offset / WORD == b.offset / WORD)
}

impl Abi {
    /// The class of each piece, if the shape may travel in registers.
    pub(crate) fn classes(&self, shape: &Shape) -> Option<Classes> {
        let class = |piece: &[Field]| {
            let is_vector = piece.iter().all(|field| field.ty.class() == Class::Vector);
            if is_vector { Class::Vector } else { Class::General }
        };
        let first = shape.fields[0].ty;
        let is_homogeneous = first.class() == Class::Vector
            && shape.fields.len() <= self.homogeneous_members
            && shape.fields.iter().all(|field| field.ty == first);
        match self.small_structs {
            _ if shape.kind == ShapeKind::Scalar => Some(Classes::from_elem(class(&shape.fields), 1)),
            _ if is_homogeneous => Some(Classes::from_elem(Class::Vector, shape.fields.len())),
            _ if shape.size > self.largest_in_registers => None,
            SmallStructs::ByClass => Some(words(&shape.fields).map(class).collect()),
            SmallStructs::AsWords => Some(words(&shape.fields).map(|_| Class::General).collect()),
            SmallStructs::AsInteger => {
                shape.size.is_power_of_two().then(|| Classes::from_elem(Class::General, 1))
            }
        }
    }

    /// Whether an argument travels as the address of a copy.
    pub(crate) fn is_by_reference(&self, shape: &Shape) -> bool {
        // Such a vector is returned in a register all the same.
        let is_large_scalar = shape.kind == ShapeKind::Scalar && shape.size > self.largest_in_registers;
        self.aggregates_by_reference && (is_large_scalar || self.classes(shape).is_none())
    }

    pub(crate) fn boundary(&self, params: &[Shape], result: Option<&Shape>) -> Boundary {
        let fresh = || Taken { abi: self, registers: [0; 2], bytes: self.shadow_space };
        let mut taken = fresh();
        let mut returned = result.map(|shape| {
            let registers =
                self.classes(shape).and_then(|classes| fresh().registers(&self.results, &classes));
            match (self.i128_result.filter(|_| shape.kind == ShapeKind::I128), registers, self.result_address)
            {
                (Some(reg), ..) => Passing::Vector(reg),
                (_, Some(registers), _) => Passing::Registers(registers),
                (.., Some(reg)) => Passing::Reference { address: Place::Reg(reg), copy: 0 },
                // Its address comes before the arguments.
                _ => taken.reference(),
            }
        });
        let pass = |shape: &Shape| match self.classes(shape) {
            _ if self.is_by_reference(shape) => taken.reference(),
            Some(classes) => taken.argument(shape, &classes),
            None => Passing::Stack(taken.stack(shape.size, shape.align)),
        };
        let mut arguments: Vec<Passing> = params.iter().map(pass).collect();
        let argument_bytes = taken.bytes;
        for (passing, shape) in arguments.iter_mut().zip(params).chain(returned.as_mut().zip(result)) {
            if let Passing::Reference { copy, .. } = passing {
                *copy = taken.stack(shape.size, self.stack_alignment);
            }
        }

        Boundary {
            arguments,
            result: returned,
            argument_bytes,
            total_bytes: taken.bytes,
            registers: taken.registers,
        }
    }
}
