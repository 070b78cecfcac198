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
        }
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
