//! From a row and its operands to the 32 bits of an instruction. `tables/aarch64/fields.toml` says what each kind of field holds.

use super::{ENCODINGS, FieldKind, cc, reg};
use crate::mir::{Address, Operand, Reg, Row};

pub(super) struct Encoding {
    pub forms: &'static [Form],
    /// For a comparison: the jump that can do its work too.
    pub fused: Option<Row>,
}

pub(super) struct Form {
    /// The bits that are always set.
    pub fixed: u32,
    pub fields: &'static [Field],
    /// The places of the distance to a label.
    pub distance: u32,
    #[cfg(test)]
    pub syntax: &'static str,
}

pub(super) struct Field {
    /// The index of the MIR operand.
    pub operand: u8,
    pub kind: FieldKind,
    pub size: u32,
    pub places: u32,
}

/// An instruction whose distance, if it has one, is still zero.
#[derive(Clone, Copy)]
pub(super) struct Word {
    pub bits: u32,
    /// The places of that distance.
    pub distance: u32,
}

/// What a field of a register takes for the zero register or the stack pointer.
const SPECIAL: u32 = 31;

/// An addition holds an immediate of 12 bits, which it may shift left by 12.
pub(super) const ARITHMETIC_END: u32 = 1 << 12;
pub(super) const SHIFTED_ARITHMETIC_END: u32 = ARITHMETIC_END * ARITHMETIC_END;

/// By the first form that takes the operands.
#[inline]
pub(super) fn encode(row: Row, operands: &[Operand]) -> Option<Word> {
    ENCODINGS[usize::from(row.0)].forms.iter().find_map(|form| form.encode(operands))
}

/// Whether a row takes the immediate in this place. The build checks that its other operands do not matter.
pub(super) fn encodes(row: Row, place: usize, value: i64) -> bool {
    let mut fields = ENCODINGS[usize::from(row.0)].forms.iter().flat_map(|form| form.fields);
    fields.any(|field| usize::from(field.operand) == place && field.immediate(value).is_some())
}

/// Spreads the low bits of a value over these places.
#[inline]
pub(super) fn deposit(mut value: u32, mut places: u32) -> u32 {
    let mut word = 0;
    while places != 0 {
        let lowest = places.trailing_zeros();
        let run = places & !places.wrapping_add(1 << lowest);
        word |= value << lowest & run;
        (value, places) = (value >> (run >> lowest).trailing_ones(), places ^ run);
    }
    word
}

impl Form {
    #[inline]
    pub fn encode(&self, operands: &[Operand]) -> Option<Word> {
        let add = |bits, field: &Field| {
            Some(bits | deposit(field.bits(operands[usize::from(field.operand)])?, field.places))
        };
        Some(Word { bits: self.fields.iter().try_fold(self.fixed, add)?, distance: self.distance })
    }
}

impl Field {
    #[inline]
    fn bits(&self, operand: Operand) -> Option<u32> {
        match (self.kind, operand) {
            (FieldKind::R, Operand::Reg(register)) => Some(register.0).filter(|&number| number != SPECIAL),
            (FieldKind::Sp, Operand::Reg(register)) => Some(register.0),
            (
                FieldKind::F | FieldKind::V | FieldKind::Lanes | FieldKind::Half | FieldKind::Lane,
                Operand::Reg(register),
            ) => Some(register.0 - u32::from(reg::V0.0)),
            (FieldKind::Cond, Operand::Cond(condition)) => Some(condition.0.into()),
            (FieldKind::Opposite, Operand::Cond(condition)) => Some(condition.negated().0.into()),
            (FieldKind::Nonzero, Operand::Cond(condition @ (cc::EQ | cc::NE))) => {
                Some((condition == cc::NE).into())
            }
            (FieldKind::Literal, Operand::Literal(_) | Operand::Pooled(_))
            | (FieldKind::Symbol, Operand::Symbol(_)) => Some(0),
            (_, Operand::Imm(value)) => self.immediate(value),
            (_, Operand::Mem(address)) => self.address(address),
            _ => None,
        }
    }

    #[inline]
    fn immediate(&self, value: i64) -> Option<u32> {
        let size = self.size;
        // A value of 32 bits may come with its sign or without.
        let bits = || match size {
            32 => (i64::from(i32::MIN)..=u32::MAX.into()).contains(&value).then_some(u64::from(value as u32)),
            _ => Some(value.cast_unsigned()),
        };
        let below = |end: u32| u32::try_from(value).ok().filter(|&number| number < end);
        // A field of bits moves by a rotation to the right, and names the highest bit of its source.
        let bit_field = |rotation: u32, highest: u32| (rotation % size) << 6 | highest;
        match self.kind {
            FieldKind::R => (value == 0).then_some(SPECIAL),
            FieldKind::Zero => (value == 0).then_some(0),
            FieldKind::Arith => arithmetic(value),
            FieldKind::Negated => arithmetic(value.checked_neg().filter(|&magnitude| magnitude != 0)?),
            FieldKind::Logical => logical(bits()?, size),
            FieldKind::Wide => wide(bits()?),
            FieldKind::Inverted => wide(!bits()? & u64::MAX >> (u64::BITS - size)),
            FieldKind::Below | FieldKind::Count => below(size),
            FieldKind::Index => below(u128::BITS / size).map(|index| (index << 1 | 1) * (size / u8::BITS)),
            FieldKind::Up => below(size).map(|count| size + count),
            FieldKind::Down => below(size).filter(|&count| count != 0).map(|count| 2 * size - count),
            FieldKind::Group => below(u64::BITS).filter(|shift| shift % 16 == 0).map(|shift| shift / 16),
            FieldKind::Left => below(size).map(|count| bit_field(size - count, size - 1 - count)),
            FieldKind::Extract => {
                run_of_ones(bits()?).map(|(lowest, count)| bit_field(lowest, lowest + count - 1))
            }
            FieldKind::Insert => {
                run_of_ones(bits()?).map(|(lowest, count)| bit_field(size - lowest, count - 1))
            }
            FieldKind::Bit => bits().filter(|bits| bits.is_power_of_two()).map(u64::ilog2),
            FieldKind::Float => short_float(bits()?, size),
            _ => None,
        }
    }

    #[inline]
    fn address(&self, Address { base, index, displacement, scale }: Address) -> Option<u32> {
        let (base, size) = (u32::from(base.physical()?.0), self.size as i32);
        let offset = match (self.kind, index == Reg::NONE) {
            (FieldKind::Scaled, true)
                if displacement % size == 0 && (0..size << 12).contains(&displacement) =>
            {
                displacement / size
            }
            (FieldKind::Unscaled, true) if (-256..256).contains(&displacement) => displacement & 0x1ff,
            (FieldKind::Indexed, false) if displacement == 0 && [1, size].contains(&scale.into()) => {
                (index.0 as i32) << 1 | i32::from(scale > 1)
            }
            _ => return None,
        };
        Some((offset as u32) << 5 | base)
    }
}

fn arithmetic(value: i64) -> Option<u32> {
    match u32::try_from(value).ok()? {
        low @ ..ARITHMETIC_END => Some(low),
        // The bit above the immediate asks for the shift.
        high @ ..SHIFTED_ARITHMETIC_END if high % ARITHMETIC_END == 0 => {
            Some(ARITHMETIC_END | (high / ARITHMETIC_END))
        }
        _ => None,
    }
}

/// The number of the group of 16 bits that has all the ones, and then that group.
fn wide(bits: u64) -> Option<u32> {
    let group = bits.trailing_zeros() % u64::BITS / 16;
    u16::try_from(bits >> (16 * group)).ok().map(|part| group << 16 | u32::from(part))
}

/// The lowest bit and the length.
fn run_of_ones(bits: u64) -> Option<(u32, u32)> {
    let (lowest, count) = (bits.trailing_zeros(), bits.count_ones());
    (bits.checked_shr(lowest)?.trailing_ones() == count).then_some((lowest, count))
}

/// The fields N, immr and imms.
fn logical(bits: u64, size: u32) -> Option<u32> {
    let bits = if size == u32::BITS { bits << size | bits } else { bits };
    // With one run in each period, the period follows from the number of runs.
    let starts = bits & !bits.rotate_left(1);
    let runs = Some(starts.count_ones()).filter(|runs| runs.is_power_of_two())?;
    let (period, ones) = (u64::BITS / runs, bits.count_ones() / runs);
    let rotation = (period - starts.trailing_zeros() % period) % period;
    // The period is spelled by where the first zero stands in imms, or by N if it is 64.
    let spelled_period = (period / u64::BITS) << 12 | !(2 * period - 1) & 0x3f;
    (bits.rotate_left(period) == bits).then_some(spelled_period | rotation << 6 | (ones - 1))
}

/// The sign, and the seven bits that end with the fraction's first four. Above those, the exponent must repeat the first
/// of them, but for its highest bit.
fn short_float(bits: u64, size: u32) -> Option<u32> {
    let lowest = if size == u32::BITS { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS } - 5;
    let short = (bits >> (size - 1) << 7 | bits >> lowest & 0x7f) as u32;
    let repeated = size - lowest - 8;
    let exponent = (1 << repeated) - u64::from(short >> 6 & 1);
    let whole = u64::from(short >> 7) << (size - 1) | (exponent << 6 | u64::from(short & 0x3f)) << lowest;
    (whole == bits).then_some(short)
}
