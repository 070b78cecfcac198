//! Reads the literals of tables, and of AIR and SSA text.
//!
//! The generator copies this file into `airloom`, so that both read them alike. It can use only `std`.

/// How the constants of a type are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Literal {
    /// `true` or `false`.
    Bool,
    /// Signed or not, decimal or `0x`.
    Integer,
    /// An integer, or `null`.
    Address,
    /// A decimal number, `inf`, `nan` or `nan:0xPAYLOAD`.
    Float,
    /// An integer that is shown in hexadecimal, with all its digits. A table can also list lanes, as in `{i16 1 -2}`.
    Bits,
    /// Only `null`.
    Null,
    /// A number in base ten, read exactly: see [`DecimalParts`].
    Decimal,
}

impl Literal {
    /// The bits of `text` in a type of `bytes` bytes, zero-extended. Underscores between digits are ignored.
    pub fn parse(self, bytes: u32, text: &str) -> Option<u128> {
        if let (Literal::Bits, Some(list)) = (self, text.strip_prefix('{')) {
            return lanes(bytes, list.strip_suffix('}')?);
        }
        let text = without_underscores(text)?;
        let magnitude = text.strip_prefix(['-', '+']).unwrap_or(&text);
        let (is_negative, sign_bit) = (text.starts_with('-'), 1u128 << (bytes * 8 - 1));
        match self {
            Literal::Bool => text.parse::<bool>().ok().map(u128::from),
            Literal::Address | Literal::Null if text == "null" => Some(0),
            Literal::Null => None,
            Literal::Integer | Literal::Address | Literal::Bits => {
                let mask = sign_bit | (sign_bit - 1);
                let most = if is_negative { sign_bit } else { mask };
                let value = unsigned(magnitude).filter(|&value| value <= most)?;
                Some(if is_negative { value.wrapping_neg() & mask } else { value })
            }
            Literal::Float => Some(float(bytes, magnitude)? | if is_negative { sign_bit } else { 0 }),
            Literal::Decimal => DecimalParts::parse(&text).map(DecimalParts::bits),
        }
    }
}

/// The number `digits / 10^places`.
///
/// Its 16 bytes are those of .NET's `Decimal`: a head of places, sign and the highest 32 bits of the digits, and then
/// the other 64.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DecimalParts {
    pub is_negative: bool,
    /// Below 2^96.
    pub digits: u128,
    /// At most [`DecimalParts::MOST_PLACES`].
    pub places: u32,
}

impl DecimalParts {
    pub const MOST_PLACES: u32 = 28;
    const MOST_DIGITS: u128 = (1 << 96) - 1;

    /// Reads `-12.50` or `1e-3`, if a decimal holds that exactly. It keeps as many trailing zeros as fit.
    pub fn parse(text: &str) -> Option<DecimalParts> {
        let magnitude = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (mantissa, exponent) = match magnitude.bytes().position(|byte| matches!(byte, b'e' | b'E')) {
            Some(at) => (&magnitude[..at], i64::from(magnitude[at + 1..].parse::<i32>().ok()?)),
            None => (magnitude, 0),
        };
        // Zeros wait until another digit follows, since trailing ones need not fit.
        let (mut digits, mut zeros, mut count, mut point) = (0u128, 0i64, 0i64, None);
        for byte in mantissa.bytes() {
            match byte {
                b'.' if point.is_none() => {
                    point = Some(count);
                    continue;
                }
                b'0' => zeros += 1,
                b'1'..=b'9' => {
                    digits = with_zeros(digits, zeros + 1)? + u128::from(byte - b'0');
                    zeros = 0;
                }
                _ => return None,
            }
            count += 1;
        }
        let written = point.map_or(0, |point| count - point) - exponent;
        let needed = if digits == 0 { 0 } else { written - zeros };
        let most = written.clamp(0, DecimalParts::MOST_PLACES.into());
        let (digits, places) = (needed.max(0)..=most)
            .rev()
            .find_map(|places| Some((with_zeros(digits, places - needed)?, places)))?;
        let parts = DecimalParts { is_negative: text.starts_with('-'), digits, places: places as u32 };
        (count > 0).then_some(parts)
    }

    #[inline]
    #[allow(dead_code, reason = "the generator only reads literals")]
    pub fn of_bits(bits: u128) -> DecimalParts {
        let digits = bits >> 64 | u128::from((bits >> 32) as u32) << 64;
        DecimalParts { is_negative: (bits as i32) < 0, digits, places: u32::from((bits >> 16) as u8) }
    }

    /// Zero has no sign.
    #[inline]
    pub fn bits(self) -> u128 {
        let flags = u32::from(self.is_negative && self.digits != 0) << 31 | self.places << 16;
        self.digits << 64 | (self.digits >> 64) << 32 | u128::from(flags)
    }
}

/// `digits` with so many zeros appended, if a decimal holds that.
fn with_zeros(digits: u128, zeros: i64) -> Option<u128> {
    let count = if digits == 0 { 0 } else { zeros };
    let fitting = |digits: u128| (digits <= DecimalParts::MOST_DIGITS).then_some(digits);
    (0..count).try_fold(fitting(digits)?, |digits, _| fitting(digits * 10))
}

/// With all its places, and no exponent.
impl std::fmt::Display for DecimalParts {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let sign = if self.is_negative && self.digits != 0 { "-" } else { "" };
        let places = self.places as usize;
        let digits = format!("{:01$}", self.digits, places + 1);
        let (whole, fraction) = digits.split_at(digits.len() - places);
        write!(f, "{sign}{whole}{}{fraction}", if places > 0 { "." } else { "" })
    }
}

/// The exponent's mask and the quiet bit of a float of `bytes` bytes.
pub fn nan_bits(bytes: u32) -> (u128, u128) {
    if bytes == 4 { (0xff << 23, 1 << 22) } else { (0x7ff << 52, 1 << 51) }
}

/// A lane's type, and then the lanes from the lowest up. They repeat until `bytes` are full.
fn lanes(bytes: u32, list: &str) -> Option<u128> {
    let (ty, values) = list.split_once(' ')?;
    let literal = if ty.starts_with('f') { Literal::Float } else { Literal::Integer };
    let bits: u32 = ty.strip_prefix(['i', 'u', 'f'])?.parse().ok()?;
    let is_known = matches!((literal, bits), (_, 32 | 64) | (Literal::Integer, 8 | 16));
    let count = is_known.then(|| 8 * bytes / bits).filter(|&count| count > 0)?;
    let lane = |text| match text {
        "MIN" if literal == Literal::Integer => Some(1 << (bits - 1)),
        "MAX" if literal == Literal::Integer => Some((1 << (bits - 1)) - 1),
        _ => literal.parse(bits / 8, text),
    };
    let values = values.split_whitespace().map(lane).collect::<Option<Vec<u128>>>()?;
    let places = (0..count).map(|index| index * bits);
    (1..=count as usize)
        .contains(&values.len())
        .then(|| places.zip(values.iter().cycle()).map(|(at, lane)| lane << at).sum())
}

fn without_underscores(text: &str) -> Option<String> {
    let radix = if text.contains("0x") { 16 } else { 10 };
    let is_digit = |c: Option<char>| c.is_some_and(|c| c.is_digit(radix));
    let is_between =
        |at: usize| is_digit(text[..at].chars().last()) && is_digit(text[at + 1..].chars().next());
    text.match_indices('_').all(|(at, _)| is_between(at)).then(|| text.replace('_', ""))
}

fn unsigned(text: &str) -> Option<u128> {
    let (digits, radix) = text.strip_prefix("0x").map_or((text, 10), |hex| (hex, 16));
    u128::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))
}

fn float(bytes: u32, magnitude: &str) -> Option<u128> {
    let (exponent, quiet) = nan_bits(bytes);
    let bits = match magnitude.strip_prefix("nan:") {
        Some(payload) => exponent | unsigned(payload).filter(|bits| (1..2 * quiet).contains(bits))?,
        None if magnitude.eq_ignore_ascii_case("nan") => exponent | quiet,
        None if magnitude.starts_with(['-', '+']) => return None,
        None if bytes == 4 => magnitude.parse::<f32>().ok()?.to_bits().into(),
        None => magnitude.parse::<f64>().ok()?.to_bits().into(),
    };
    // Digits that overflow to infinity do not fit the type.
    (bits != exponent || magnitude.starts_with(['i', 'I'])).then_some(bits)
}
