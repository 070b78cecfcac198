//! Computes an intrinsic on constants, by calling the handler of its row's `eval`.

use smallvec::SmallVec;

use super::{Constant, Intrinsic, IntrinsicInfo, Regions, TrapKind, Type, TypeSpec, slots};

/// A function per `eval` row, and a module of the same name with its handler.
pub(crate) mod eval {
    // Rows are written for readers of the tables, and families share one wording among types.
    #![allow(clippy::all, unused_braces, unused_parens, unused_variables)]
    #[cfg(feature = "dates")]
    use crate::catalog::date;
    #[cfg(feature = "decimal")]
    use crate::catalog::decimal;
    use crate::catalog::rows::*;
    include!(concat!(env!("OUT_DIR"), "/eval.rs"));
}

/// The bits of an intrinsic's arguments or results.
pub(crate) type Slots = SmallVec<[u64; 4]>;

/// The immediates and arguments for which [`Intrinsic::fold_known`] has room of its own.
const MOST_KNOWN_SLOTS: usize = 4;

impl Intrinsic {
    /// As [`Intrinsic::evaluate_all`], for a row with one result and no immediates; `None` for any other.
    pub fn evaluate(self, arguments: &[Constant]) -> Option<Result<Constant, TrapKind>> {
        let [_] = self.info().results else { return None };
        Some(self.evaluate_all(&[], arguments)?.map(|results| results[0]))
    }

    /// Its results or trap for these immediates and arguments. `None` if they are not what it takes, if it takes a
    /// `str`, if it reaches through a pointer, or if its row has no `eval`.
    pub fn evaluate_all(
        self,
        immediates: &[u32],
        arguments: &[Constant],
    ) -> Option<Result<Vec<Constant>, TrapKind>> {
        let info = self.info();
        let types = arguments.iter().map(|argument| TypeSpec::Fixed(argument.ty));
        if !types.eq(info.params.iter().copied()) || immediates.len() != info.operands.len() {
            return None;
        }
        let slots = Slots::from_iter(slots::pack(arguments.iter().copied()));
        let outcome = self.on_slots(pack(immediates.iter().map(|&it| it.into())), &slots)?;
        Some(outcome.map(|slots| self.constants(&slots).collect()))
    }

    /// Its results, from their bits.
    pub(crate) fn constants(self, slots: &[u64]) -> impl Iterator<Item = Constant> {
        slots::unpack(self.info().results.iter().map(|ty| ty.or(Type::Bool)), slots)
    }

    /// Evaluates it on constants, given as slots. `None` if it has no `eval` that may run now.
    pub(crate) fn fold(self, imm: u64, arguments: &[u64]) -> Option<Result<Slots, TrapKind>> {
        if self.is_foldable() { self.on_slots(imm, arguments) } else { None }
    }

    fn is_foldable(self) -> bool {
        let IntrinsicInfo { trusted, effects, .. } = *self.info();
        trusted && effects.reads.with(effects.writes) == Regions::NONE
    }

    /// As [`Intrinsic::fold`], also for a row that the optimizer must not run.
    pub(crate) fn on_slots(self, imm: u64, arguments: &[u64]) -> Option<Result<Slots, TrapKind>> {
        let (param_words, result_words) = self.info().words(Type::Bool);
        if param_words != arguments.len() {
            return None;
        }
        let mut slots = Slots::from_slice(arguments);
        slots.resize(param_words.max(result_words), 0);
        let outcome = self.call(imm, &mut slots)?;
        slots.truncate(result_words);
        Some(outcome.map(|()| slots))
    }

    /// Replaces the arguments in `slots` by the results. `None` unless it has an `eval` that is safe on any bits, and
    /// the slots are enough for both.
    #[inline]
    fn call(self, imm: u64, slots: &mut [u64]) -> Option<Result<(), TrapKind>> {
        let info = self.info();
        let (handler, (param_words, result_words)) = (info.eval?, info.words(Type::Bool));
        if slots.len() < param_words.max(result_words)
            || info.params.contains(&TypeSpec::Fixed(Type::Str))
            || info.effects.reads.with(info.effects.writes).overlaps(Regions::RAW)
        {
            return None;
        }
        // SAFETY: there are slots for the parameters and for the results. The row takes no `str`, which alone has
        // invalid bit patterns, and follows no pointer.
        Some(unsafe { handler(slots.as_mut_ptr(), imm, std::ptr::null_mut()) }.into_result())
    }

    /// As [`Intrinsic::fold`], for the constant expressions of rules, whose immediates come first. `None` in gives
    /// `None` out, as does a trap.
    pub(crate) fn fold_known<const N: usize>(self, inputs: [Option<u64>; N]) -> Option<u64> {
        if N > MOST_KNOWN_SLOTS {
            return self.fold_wide(&inputs.map(|input| input.map(u128::from))).map(|bits| bits as u64);
        } else if !self.is_foldable() {
            return None;
        }
        let mut slots = [0; MOST_KNOWN_SLOTS];
        for (slot, input) in slots.iter_mut().zip(inputs) {
            *slot = input?;
        }
        let (immediates, arguments) = slots.split_at_mut(self.info().operands.len());
        self.call(pack(immediates.iter().copied()), arguments)?.ok()?;
        Some(arguments[0])
    }

    /// As [`Intrinsic::fold_known`], for an intrinsic that takes or gives a wide value.
    pub(crate) fn fold_wide(self, inputs: &[Option<u128>]) -> Option<u128> {
        let known = inputs.iter().copied().collect::<Option<SmallVec<[u128; 4]>>>()?;
        let (immediates, arguments) = known.split_at(self.info().operands.len());
        let typed = self.info().params.iter().zip(arguments);
        let arguments = slots::pack(typed.map(|(ty, &bits)| Constant::wide(ty.or(Type::Bool), bits)));
        let imm = pack(immediates.iter().map(|&immediate| immediate as u64));
        let results = self.fold(imm, &Slots::from_iter(arguments))?.ok()?;
        self.constants(&results).next().map(Constant::wide_bits)
    }
}

/// At most two immediates, as an instruction holds them.
pub(crate) fn pack(immediates: impl DoubleEndedIterator<Item = u64>) -> u64 {
    immediates.rfold(0, |packed, immediate| packed << 32 | immediate)
}

#[test]
fn a_row_is_not_called_on_too_few_slots() {
    assert_eq!(Intrinsic::I64_ADD.call(0, &mut [1]), None);
    assert_eq!(Intrinsic::I64_ADD.fold_known([Some(1), Some(2)]), Some(3));
}
