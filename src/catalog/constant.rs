//! Constants, and their spelling in AIR and SSA text.

use std::fmt;

use super::Type;
use super::literal::{DecimalParts, Literal, nan_bits};

/// A value known before the program runs. The only constant `ref` and `func` is null, and the only `str` is "".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Constant {
    pub(crate) ty: Type,
    // A `u128` would make it a third larger, by its alignment.
    low: u64,
    high: u64,
}

macro_rules! conversions {
    ($($rust:ty => $ty:ident, $bits:expr;)*) => {$(
        impl From<$rust> for Constant {
            #[inline]
            fn from(value: $rust) -> Constant {
                Constant::wide(Type::$ty, $bits(value).into())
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
    u128 => V128, u128::from;
}

impl Constant {
    /// The caller sees to it that these are the bits of a value of the type.
    #[inline]
    pub(crate) const fn new(ty: Type, bits: u64) -> Constant {
        Constant { ty, low: bits, high: 0 }
    }

    /// As [`Constant::new`], for a type of any size.
    #[inline]
    pub(crate) const fn wide(ty: Type, bits: u128) -> Constant {
        Constant { ty, low: bits as u64, high: (bits >> 64) as u64 }
    }

    /// The constant with these bits, if the type has one.
    pub fn from_bits(ty: Type, bits: u128) -> Option<Constant> {
        let fits = match ty.literal() {
            Literal::Bool => bits <= 1,
            Literal::Null => bits == 0,
            Literal::Decimal => {
                let parts = DecimalParts::of_bits(bits);
                parts.places <= DecimalParts::MOST_PLACES && parts.bits() == bits
            }
            _ => bits.unbounded_shr(8 * ty.bytes()) == 0,
        };
        fits.then(|| Constant::wide(ty, bits))
    }

    /// Zero, false, null or the empty string.
    #[inline]
    pub fn zero(ty: Type) -> Constant {
        Constant::new(ty, 0)
    }

    /// Its type.
    pub fn ty(self) -> Type {
        self.ty
    }

    /// The bits of a constant that takes one slot, zero-extended.
    ///
    /// # Panics
    /// If its type is wide.
    #[inline]
    pub fn bits(self) -> u64 {
        assert!(!self.ty.is_wide(), "a wide constant needs `wide_bits` or `words`");
        self.low
    }

    /// Its bits, zero-extended, whatever its type.
    #[inline]
    pub fn wide_bits(self) -> u128 {
        u128::from(self.high) << 64 | u128::from(self.low)
    }

    /// What its slots hold, low word first.
    #[inline]
    pub fn words(self) -> impl ExactSizeIterator<Item = u64> {
        [self.low, self.high].into_iter().take(self.ty.words())
    }

    /// Reads a literal: an integer (signed or not, decimal or `0x`), a float (also `inf`, `nan` and `nan:0xPAYLOAD`),
    /// a decimal that needs no rounding, `true`, `false` or `null`. Underscores between digits are ignored.
    pub fn parse(ty: Type, text: &str) -> Option<Constant> {
        ty.literal().parse(ty.bytes(), text).map(|bits| Constant::wide(ty, bits))
    }

    /// The literal that [`Constant::parse`] reads back to the same bits.
    pub fn literal(self) -> String {
        let (bits, bytes) = (self.wide_bits(), self.ty.bytes());
        let (exponent, quiet) = nan_bits(bytes);
        let (payload, spare_bits) = (bits & (2 * quiet - 1), 128 - 8 * bytes);
        let signed = (bits << spare_bits).cast_signed() >> spare_bits;
        match self.ty.literal() {
            Literal::Float if bits & exponent == exponent && payload != 0 => {
                let sign = if signed < 0 { "-" } else { "" };
                if payload == quiet { format!("{sign}nan") } else { format!("{sign}nan:{payload:#x}") }
            }
            Literal::Float if bytes == 4 => format!("{:?}", f32::from_bits(bits as u32)),
            Literal::Float => format!("{:?}", f64::from_bits(bits as u64)),
            Literal::Bool => (bits != 0).to_string(),
            Literal::Decimal => DecimalParts::of_bits(bits).to_string(),
            Literal::Integer => signed.to_string(),
            Literal::Bits => format!("0x{bits:0digits$x}", digits = 2 * bytes as usize),
            Literal::Address if bits != 0 => format!("{bits:#x}"),
            Literal::Address | Literal::Null => "null".to_owned(),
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

#[test]
fn a_decimal_is_read_exactly_or_not_at_all() {
    let read = |text: &str| Constant::parse(Type::Dec, text).map(Constant::literal);
    let (most, least) = ("79228162514264337593543950335", "0.0000000000000000000000000001");
    let same = ["0", "-12.50", "0.00", "100", most, least].map(|text| (text, text));
    let others =
        [("-0.0", "0.0"), ("1e3", "1000"), ("1.50E-1", "0.150"), (".5", "0.5"), ("0e999999999", "0")];
    for (text, shown) in same.into_iter().chain(others).chain([("10e-29", least), ("+1_000", "1000")]) {
        assert_eq!(read(text).as_deref(), Some(shown), "{text}");
    }
    assert_eq!(read(&format!("{most}.{}", "0".repeat(99))).as_deref(), Some(most));
    for text in [
        "79228162514264337593543950336",
        "1e29",
        "1e-29",
        "8.0000000000000000000000000001",
        ".",
        "1e",
        "1.2.3",
        "--1",
        "",
    ] {
        assert_eq!(read(text), None, "{text}");
    }
}
