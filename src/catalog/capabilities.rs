//! Sets of operations and types: those that a backend supports, a dialect allows, or a module uses.

use smallvec::SmallVec;

use super::{Intrinsic, IntrinsicInfo, Opcode, Type};

const FIRST_TYPE: usize = Opcode::ALL.len();
const FIRST_INTRINSIC: usize = FIRST_TYPE + Type::ALL.len();

/// A set of opcodes, intrinsics and types. Every set has the types that take one slot.
#[derive(Clone, Debug, Default)]
pub struct Capabilities {
    /// A bit per opcode, per type and per intrinsic.
    words: SmallVec<[u64; 12]>,
}

impl Capabilities {
    /// Every opcode, and every intrinsic whose row does not keep it from the backend called `backend`.
    /// It has no wide type.
    pub fn of_backend(backend: &str) -> Capabilities {
        let is_offered = |info: &IntrinsicInfo| info.backends.is_empty() || info.backends.contains(&backend);
        Capabilities::those(|_| true, |info| info.missing_feature.is_none() && is_offered(info))
    }

    /// Every type, and every operation that needs no trust.
    pub fn safe() -> Capabilities {
        Capabilities::those(|opcode| !opcode.info().raw, |info| !info.raw).with_wide_types()
    }

    /// The same, with every type that takes more than one slot.
    pub fn with_wide_types(mut self) -> Capabilities {
        for &ty in Type::ALL {
            self.set_type(ty, true);
        }
        self
    }

    fn those(opcodes: impl Fn(Opcode) -> bool, intrinsics: impl Fn(&IntrinsicInfo) -> bool) -> Capabilities {
        let mut set = Capabilities::default();
        for &opcode in Opcode::ALL {
            set.set_opcode(opcode, opcodes(opcode));
        }
        for intrinsic in Intrinsic::all() {
            set.set(intrinsic, intrinsics(intrinsic.info()));
        }
        set
    }

    /// Whether the intrinsic is in the set.
    #[inline]
    pub fn has(&self, intrinsic: Intrinsic) -> bool {
        self.bit(FIRST_INTRINSIC + intrinsic.0 as usize)
    }

    /// Whether the opcode is in the set.
    pub fn has_opcode(&self, opcode: Opcode) -> bool {
        self.bit(opcode as usize)
    }

    /// Whether the type is in the set.
    pub fn has_type(&self, ty: Type) -> bool {
        !ty.is_wide() || self.bit(FIRST_TYPE + ty as usize)
    }

    /// The wide types in the set.
    pub(crate) fn wide_types(&self) -> impl Iterator<Item = Type> {
        Type::ALL.iter().copied().filter(|&ty| ty.is_wide() && self.has_type(ty))
    }

    /// The intrinsics in the set, in time that grows with their number.
    pub(crate) fn intrinsics(&self) -> impl Iterator<Item = Intrinsic> {
        let bits = self.words.iter().enumerate().flat_map(|(index, &word)| {
            let without_lowest = std::iter::successors(Some(word), |word| Some(word & word.checked_sub(1)?));
            without_lowest
                .take_while(|&word| word != 0)
                .map(move |word| 64 * index + word.trailing_zeros() as usize)
        });
        bits.filter_map(|bit| Some(Intrinsic(bit.checked_sub(FIRST_INTRINSIC)? as u16)))
    }

    /// Adds or removes a wide type.
    #[inline]
    pub fn set_type(&mut self, ty: Type, present: bool) {
        if ty.is_wide() {
            self.set_bit(FIRST_TYPE + ty as usize, present);
        }
    }

    /// Adds or removes an intrinsic.
    #[inline]
    pub fn set(&mut self, intrinsic: Intrinsic, present: bool) {
        self.set_bit(FIRST_INTRINSIC + intrinsic.0 as usize, present);
    }

    /// Adds or removes an opcode.
    #[inline]
    pub fn set_opcode(&mut self, opcode: Opcode, present: bool) {
        self.set_bit(opcode as usize, present);
    }

    /// Whether everything in `other` is in this set too.
    pub fn covers(&self, other: &Capabilities) -> bool {
        other.words.iter().enumerate().all(|(index, word)| word & !self.words.get(index).unwrap_or(&0) == 0)
    }

    /// Removes what `other` lacks.
    pub(crate) fn intersect(&mut self, other: &Capabilities) {
        self.words.truncate(other.words.len());
        for (word, other) in self.words.iter_mut().zip(&other.words) {
            *word &= other;
        }
    }

    /// Adds everything in `other`.
    pub(crate) fn extend(&mut self, other: &Capabilities) {
        self.words.resize(self.words.len().max(other.words.len()), 0);
        for (word, other) in self.words.iter_mut().zip(&other.words) {
            *word |= other;
        }
    }

    #[inline]
    fn bit(&self, index: usize) -> bool {
        self.words.get(index / 64).is_some_and(|word| word >> (index % 64) & 1 != 0)
    }

    #[inline]
    fn set_bit(&mut self, index: usize, present: bool) {
        if self.words.len() <= index / 64 {
            self.words.resize(index / 64 + 1, 0);
        }
        let word = &mut self.words[index / 64];
        *word = *word & !(1 << (index % 64)) | u64::from(present) << (index % 64);
    }
}
