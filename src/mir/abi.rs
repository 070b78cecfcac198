//! Calling conventions: the facts of a target's `abi` tables, and where they put each argument and result.

use smallvec::SmallVec;

use super::{PReg, RegSet};
use crate::catalog::Type;

/// A convention, by its index in the target's list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AbiId(pub(crate) u8);

/// A calling convention. `docs/reference/abi.md` lists its facts.
#[derive(Clone, Debug)]
pub struct Abi {
    pub(crate) name: &'static str,
    /// For each class, in order.
    pub(crate) arguments: [&'static [PReg]; 2],
    pub(crate) results: [&'static [PReg]; 2],
    /// Whether an argument uses up its position in every class.
    pub(crate) positional: bool,
    pub(crate) callee_saved: RegSet,
    /// Of a callee-saved vector register, only so many low bytes are preserved.
    pub(crate) preserved_vector_bytes: u8,
    /// Bytes that the caller leaves free for the callee, below the stack arguments.
    pub(crate) shadow_space: u32,
    /// Bytes below the stack pointer that nothing else will touch.
    pub(crate) red_zone: u32,
    pub(crate) stack_alignment: u32,
    pub(crate) probe_interval: u32,
    /// Whether the callee removes its stack arguments, which lets a tail call pass more than it received.
    pub(crate) callee_pops: bool,
    pub(crate) largest_in_registers: u32,
    pub(crate) small_structs: SmallStructs,
    pub(crate) aggregates_by_reference: bool,
    pub(crate) homogeneous_members: usize,
    pub(crate) even_pairs: bool,
    pub(crate) exhausts_registers: bool,
    pub(crate) result_address: Option<PReg>,
    pub(crate) i128_result: Option<PReg>,
    pub(crate) variadic_vector_count: Option<PReg>,
    pub(crate) variadic_floats_in_general: bool,
    pub(crate) va_list: VaList,
}

/// The layout of C's `va_list`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct VaList {
    pub bytes: u32,
    /// The offset of its pointer to the next argument on the stack.
    pub stack: u32,
    /// For each class. Without them, the callee stores its general registers in the shadow space.
    pub registers: Option<[VaRegisters; 2]>,
}

impl VaList {
    /// One that is only a pointer into the arguments.
    pub const POINTER: VaList = VaList { bytes: WORD, stack: 0, registers: None };
}

/// How a `va_list` finds the saved argument registers of one class.
#[derive(Clone, Copy, Debug)]
pub(crate) struct VaRegisters {
    /// The offsets of two fields: an i32, and a pointer. Their sum is the address of the next register.
    pub offset: u32,
    pub base: u32,
    /// The value of the i32 when none is left, and what each register adds to it.
    pub end: i32,
    pub step: i32,
}

/// How a struct travels that is small enough for registers.
#[derive(Clone, Copy, Debug)]
pub(crate) enum SmallStructs {
    /// Each word in a register of its fields' class.
    ByClass,
    /// Each word in a general register.
    AsWords,
    /// As an integer of its size, if there is one.
    AsInteger,
}

pub(crate) const WORD: u32 = 8;

/// Where an argument or result travels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    /// In this register.
    Reg(PReg),
    /// At this offset in the caller's outgoing area.
    Stack(u32),
}

/// The places of one signature's values.
#[derive(Debug, Default)]
pub struct Places {
    pub(crate) arguments: SmallVec<[Place; 12]>,
    pub(crate) results: SmallVec<[Place; 2]>,
    /// The size of the stack arguments, shadow space included; a multiple of the stack's alignment.
    pub argument_bytes: u32,
    /// The same with the results that follow them on the stack.
    pub(crate) total_bytes: u32,
}

impl Places {
    /// The place of each argument.
    pub fn arguments(&self) -> &[Place] {
        &self.arguments
    }

    /// The place of each result.
    pub fn results(&self) -> &[Place] {
        &self.results
    }
}

impl Abi {
    /// The registers that a function must leave as it found them. On AArch64, that is the low half of a vector register.
    pub fn callee_saved(&self) -> impl Iterator<Item = PReg> + use<> {
        self.callee_saved
    }

    /// Where scalar arguments and results travel.
    pub fn places(&self, params: &[Type], results: &[Type]) -> Places {
        self.places_with_room(params, results, 0)
    }

    /// The same, where the stack arguments have at least so many bytes.
    pub(crate) fn places_with_room(&self, params: &[Type], results: &[Type], least: u32) -> Places {
        let mut places = Places::default();
        let end =
            self.assign(params, &self.arguments, self.shadow_space, |place| places.arguments.push(place));
        places.argument_bytes = end.max(least).next_multiple_of(self.stack_alignment);
        places.total_bytes =
            self.assign(results, &self.results, places.argument_bytes, |place| places.results.push(place));
        places
    }

    fn assign(
        &self,
        types: &[Type],
        registers: &[&[PReg]; 2],
        mut offset: u32,
        mut put: impl FnMut(Place),
    ) -> u32 {
        let mut used = [0; 2];
        for (position, &ty) in types.iter().enumerate() {
            let class = ty.class() as usize;
            let register = registers[class].get(if self.positional { position } else { used[class] });
            used[class] += 1;
            match register {
                Some(&register) => put(Place::Reg(register)),
                None => {
                    let bytes = ty.bytes().max(WORD);
                    offset = offset.next_multiple_of(bytes) + bytes;
                    put(Place::Stack(offset - bytes));
                }
            }
        }
        offset
    }
}
