//! Calling conventions: the facts of `tables/abi`, and where they put each argument and result.

use smallvec::SmallVec;

use super::{Class, PReg, RegSet};
use crate::catalog::Type;

/// A convention, by its index in the target's list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct AbiId(pub u8);

#[derive(Debug)]
pub(crate) struct Abi {
    pub name: &'static str,
    /// For each class, in order.
    pub arguments: [&'static [PReg]; 2],
    pub results: [&'static [PReg]; 2],
    /// Whether an argument uses up its position in every class.
    pub positional: bool,
    pub callee_saved: RegSet,
    /// Bytes that the caller leaves free for the callee, below the stack arguments.
    pub shadow_space: u32,
    /// Bytes below the stack pointer that nothing else will touch.
    pub red_zone: u32,
    pub stack_alignment: u32,
    pub probe_interval: u32,
    /// Whether the callee removes its stack arguments, which lets a tail call pass more than it received.
    pub callee_pops: bool,
}

pub(crate) const WORD: u32 = 8;

/// Where an argument or result travels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Place {
    Reg(PReg),
    /// At this offset in the caller's outgoing area.
    Stack(u32),
}

/// The places of one signature's values.
#[derive(Default)]
pub(crate) struct Places {
    pub arguments: SmallVec<[Place; 12]>,
    pub results: SmallVec<[Place; 2]>,
    /// The size of the stack arguments, shadow space included; a multiple of the stack's alignment.
    pub argument_bytes: u32,
    /// The same with the results that follow them on the stack.
    pub total_bytes: u32,
}

impl Abi {
    pub fn places(&self, params: &[Type], results: &[Type]) -> Places {
        let mut places = Places::default();
        let end =
            self.assign(params, &self.arguments, self.shadow_space, |place| places.arguments.push(place));
        places.argument_bytes = end.next_multiple_of(self.stack_alignment);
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
            let class = Class::of(ty) as usize;
            let register = registers[class].get(if self.positional { position } else { used[class] });
            used[class] += 1;
            put(register.map_or(Place::Stack(offset), |&register| Place::Reg(register)));
            offset += if register.is_some() { 0 } else { WORD };
        }
        offset
    }
}
