//! Where C expects each argument and result, structs and `i128` included, by the facts of a convention.

use smallvec::SmallVec;

use super::abi::{Abi, Place, WORD};
use super::{Class, PReg};
use crate::air::{Field, Shape, ShapeKind};

/// How one argument or result travels.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Passing {
    /// One of its [`pieces`] in each.
    Registers(SmallVec<[PReg; 2]>),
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
    /// How many vector registers hold arguments.
    pub vectors: usize,
}

type Classes = SmallVec<[Class; 2]>;

/// The argument registers and stack bytes that are used up.
struct Taken<'a> {
    abi: &'a Abi,
    registers: [usize; 2],
    bytes: u32,
}

impl Taken<'_> {
    /// A register for each word, or none at all.
    fn registers(&mut self, lists: &[&[PReg]; 2], classes: &[Class]) -> Option<SmallVec<[PReg; 2]>> {
        let mut used = self.registers;
        let mut next = |&class: &Class| {
            let found = lists[class as usize].get(used[class as usize]).copied();
            used[class as usize] += 1;
            used[1 - class as usize] += usize::from(self.abi.positional);
            found
        };
        classes.iter().map(&mut next).collect::<Option<_>>().inspect(|_| self.registers = used)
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

/// The fields that share a register: those of one word, or one that is wider than a word.
pub(crate) fn pieces(fields: &[Field]) -> impl Iterator<Item = &[Field]> {
    fields.chunk_by(|a, b| a.offset / WORD == b.offset / WORD)
}

impl Abi {
    /// The class of each piece, if the shape may travel in registers.
    fn classes(&self, shape: &Shape) -> Option<Classes> {
        let class = |piece: &[Field]| {
            let is_vector = piece.iter().all(|field| field.ty.class() == Class::Vector);
            if is_vector { Class::Vector } else { Class::General }
        };
        match shape.kind {
            ShapeKind::Scalar => Some(Classes::from_elem(class(&shape.fields), 1)),
            _ if shape.size > self.largest_in_registers => None,
            _ if self.aggregates_by_reference => {
                shape.size.is_power_of_two().then(|| Classes::from_elem(Class::General, 1))
            }
            _ => Some(pieces(&shape.fields).map(class).collect()),
        }
    }

    pub(crate) fn boundary(&self, params: &[Shape], result: Option<&Shape>) -> Boundary {
        let fresh = || Taken { abi: self, registers: [0; 2], bytes: self.shadow_space };
        let mut taken = fresh();
        // The address of a result that is too large comes before the arguments.
        let mut returned =
            result.map(|shape| match self.i128_result.filter(|_| shape.kind == ShapeKind::I128) {
                Some(reg) => Passing::Vector(reg),
                None => (self.classes(shape).and_then(|classes| fresh().registers(&self.results, &classes)))
                    .map_or_else(|| taken.reference(), Passing::Registers),
            });
        let pass = |shape: &Shape| match self.classes(shape) {
            // A vector too, which is returned in a register all the same.
            _ if self.aggregates_by_reference && shape.size > self.largest_in_registers => taken.reference(),
            None if self.aggregates_by_reference => taken.reference(),
            classes => (classes.and_then(|classes| taken.registers(&self.arguments, &classes)))
                .map_or_else(|| Passing::Stack(taken.stack(shape.size, shape.align)), Passing::Registers),
        };
        let mut arguments: Vec<Passing> = params.iter().map(pass).collect();
        let argument_bytes = taken.bytes;
        for (passing, shape) in arguments.iter_mut().zip(params).chain(returned.as_mut().zip(result)) {
            if let Passing::Reference { copy, .. } = passing {
                *copy = taken.stack(shape.size, self.stack_alignment);
            }
        }
        let vectors = taken.registers[Class::Vector as usize];
        Boundary { arguments, result: returned, argument_bytes, total_bytes: taken.bytes, vectors }
    }
}
