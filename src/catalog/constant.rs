//! Constants, and their spelling in AIR and SSA text.

use std::fmt;

use super::Type;

/// A value known before the program runs. The only constant `ref` and `func` is null, and the only `str` is "".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Constant {
    pub(crate) ty: Type,
    pub(crate) bits: u64,
}

macro_rules! conversions {
    ($($rust:ty => $ty:ident, $bits:expr;)*) => {$(
        impl From<$rust> for Constant {
            #[inline]
            fn from(value: $rust) -> Constant {
                Constant { ty: Type::$ty, bits: $bits(value).into() }
            }
        }
    )*};
}

conversions! {
    bool => Bool, u8::from;
    i32 => I32, i32::cast_unsigned;
    i64 => I64, i64::cast_unsigned;
    f32 => F32, f32::to_bits;
    f64 => F64, f64::to_bits;
}

/// The exponent's mask and the quiet bit of a float type.
fn nan_bits(ty: Type) -> (u64, u64) {
    if ty == Type::F32 { (0xff << 23, 1 << 22) } else { (0x7ff << 52, 1 << 51) }
}

fn unsigned(text: &str) -> Option<u64> {
    let (digits, radix) = text.strip_prefix("0x").map_or((text, 10), |hex| (hex, 16));
    u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))
}

impl Constant {
    /// Zero, false, null or the empty string.
    pub fn zero(ty: Type) -> Constant {
        Constant { ty, bits: 0 }
    }

    /// Its type.
    pub fn ty(self) -> Type {
        self.ty
    }

    /// Its bits, zero-extended.
    pub fn bits(self) -> u64 {
        self.bits
    }

    /// Reads a literal: an integer (signed or not, decimal or `0x`), a float (also `inf`, `nan` and
    /// `nan:0xPAYLOAD`), `true`, `false` or `null`. Underscores between digits are ignored.
    pub fn parse(ty: Type, text: &str) -> Option<Constant> {
        let radix = if text.contains("0x") { 16 } else { 10 };
        let is_digit = |c: Option<char>| c.is_some_and(|c| c.is_digit(radix));
        let is_between =
            |at: usize| is_digit(text[..at].chars().last()) && is_digit(text[at + 1..].chars().next());
        let text = text.match_indices('_').all(|(at, _)| is_between(at)).then(|| text.replace('_', ""))?;
        let magnitude = text.strip_prefix(['-', '+']).unwrap_or(&text);
        let (negative, sign_bit) = (text.starts_with('-'), 1u64 << (ty.bytes() * 8 - 1));
        let bits = match ty {
            Type::Bool => text.parse::<bool>().ok()?.into(),
            Type::Ptr | Type::Ref | Type::Func | Type::Str if text == "null" => 0,
            Type::Ref | Type::Func | Type::Str => return None,
            Type::I32 | Type::I64 | Type::Ptr => {
                let mask = sign_bit | (sign_bit - 1);
                let value =
                    unsigned(magnitude).filter(|&value| value <= if negative { sign_bit } else { mask })?;
                if negative { value.wrapping_neg() & mask } else { value }
            }
            Type::F32 | Type::F64 => {
                let (exponent, quiet) = nan_bits(ty);
                let bits = match magnitude.strip_prefix("nan:") {
                    Some(payload) => {
                        exponent | unsigned(payload).filter(|bits| (1..2 * quiet).contains(bits))?
                    }
                    None if magnitude.eq_ignore_ascii_case("nan") => exponent | quiet,
                    None if magnitude.starts_with(['-', '+']) => return None,
                    None if ty == Type::F32 => magnitude.parse::<f32>().ok()?.to_bits().into(),
                    None => magnitude.parse::<f64>().ok()?.to_bits(),
                };
                // Digits that overflow to infinity do not fit the type.
                if bits == exponent && !magnitude.starts_with(['i', 'I']) {
                    return None;
                }
                bits | if negative { sign_bit } else { 0 }
            }
        };
        Some(Constant { ty, bits })
    }

    /// The literal that [`Constant::parse`] reads back to the same bits.
    pub fn literal(self) -> String {
        let Constant { ty, bits } = self;
        let (exponent, quiet) = nan_bits(ty);
        let payload = bits & (2 * quiet - 1);
        match ty {
            Type::F32 | Type::F64 if bits & exponent == exponent && payload != 0 => {
                let sign = if bits >> (ty.bytes() * 8 - 1) != 0 { "-" } else { "" };
                if payload == quiet { format!("{sign}nan") } else { format!("{sign}nan:{payload:#x}") }
            }
            Type::F32 => format!("{:?}", f32::from_bits(bits as u32)),
            Type::F64 => format!("{:?}", f64::from_bits(bits)),
            Type::Bool => (bits != 0).to_string(),
            Type::I32 => (bits as i32).to_string(),
            Type::I64 => (bits as i64).to_string(),
            Type::Ptr if bits != 0 => format!("{bits:#x}"),
            Type::Ptr | Type::Ref | Type::Func | Type::Str => "null".to_owned(),
        }
    }
}

/// The exact value of a decimal such as `12`, `1e3` or `2.50e1`, if it is whole. Huge ones saturate.
#[doc(hidden)]
pub fn whole_number(text: &str) -> Option<i128> {
    let text = text.replace('_', "");
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((&text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [whole.strip_prefix(['-', '+']).unwrap_or(whole), fraction].concat();
    digits.chars().next()?;
    let significant = digits.trim_end_matches('0');
    let append = |number: i128, digit: char| {
        Some(number.saturating_mul(10).saturating_add(digit.to_digit(10)?.into()))
    };
    let number = significant.chars().try_fold(0, append)?;
    let zeros = i64::from(exponent.parse::<i32>().ok()?) + (digits.len() - significant.len()) as i64
        - fraction.len() as i64;
    let scale = if number == 0 { 1 } else { 10i128.saturating_pow(zeros.min(64).try_into().ok()?) };
    Some(number.saturating_mul(scale) * if whole.starts_with('-') { -1 } else { 1 })
}

/// The type, then the literal.
impl fmt::Display for Constant {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.literal())
    }
}

#[test]
fn an_underscore_stands_only_between_digits() {
    assert_eq!(Constant::parse(Type::I32, "0xf_f"), Constant::parse(Type::I32, "2_55"));
    assert_eq!(Constant::parse(Type::F64, "1_0.2_5"), Some(10.25.into()));
    for (ty, text) in [(Type::Bool, "t_rue"), (Type::F64, "1_e3"), (Type::I32, "_1"), (Type::I32, "1_")] {
        assert_eq!(Constant::parse(ty, text), None, "{text}");
    }
}
