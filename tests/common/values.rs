//! Values at which operations change their behaviour, and the spelling of values.

use std::sync::LazyLock;

use airloom::catalog::{Constant, IntrinsicInfo, Type};
use airloom::runtime::Value;

/// Reads a literal as AIR text spells it. A string has quotes and no escapes.
pub fn parse(ty: Type, text: &str) -> Value {
    let value = match ty {
        Type::Str => text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).map(Value::from),
        _ => Constant::parse(ty, text).map(Value::from),
    };
    value.unwrap_or_else(|| panic!("`{text}` is not a literal of type {ty}"))
}

/// The instruction that pushes a literal.
pub fn push(ty: Type, literal: &str) -> String {
    match ty {
        Type::Str => format!("str.const {literal}"),
        _ if literal.starts_with('{') => format!("push {ty} {}", as_bits(literal)),
        _ => format!("push {ty} {literal}"),
    }
}

/// A table's list of lanes, as AIR text spells that vector.
fn as_bits(lanes: &str) -> String {
    Constant::parse(Type::V128, lanes).unwrap_or_else(|| panic!("`{lanes}` is no vector")).literal()
}

/// What must follow a row so that backends agree on its result's bits: NaNs in lanes become the canonical one.
pub fn settling(info: &IntrinsicInfo) -> String {
    info.nan_lanes.map_or(String::new(), |lane| {
        let (shape, nan) =
            (format!("{lane}x{}", 16 / lane.bytes()), push(Type::V128, &format!("{{{lane} nan}}")));
        format!(" | dup | dup | {shape}.eq | {nan} | swap | v128.bitselect")
    })
}

/// The edges of each kind of lane.
static VECTORS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let lists = [
        "{i8 0 1 -1 MIN MAX 15 16 31 32 -16 2 -2 7 8 64 100}",
        "{i8 MIN}",
        "{i16 0 1 -1 MIN MAX 255 256 -129}",
        "{i16 MIN}",
        "{i32 MIN MAX -1 0x10000}",
        "{i32 0xffff -32769 16777217 0x8000}",
        "{i64 MAX 0x80000000}",
        "{f32 0.0 -0.0 nan 1e-45}",
        "{f32 -0.0 -nan:0x1 -2.5 inf}",
        "{f32 2147483648 -2147483904 4294967296 4294967040}",
        "{f32 0.5 -0.75 8388607.5 -inf}",
        "{f64 0.0 nan}",
        "{f64 -0.0 -2.5}",
        "{f64 2147483647.9 -2147483649}",
        "{f64 4294967295.9 -inf}",
        "{f64 3.5 1e300}",
    ];
    lists.map(as_bits).into()
});

/// The few literals that are worth trying in every combination.
pub fn core_edges(ty: Type) -> Vec<&'static str> {
    words(match ty {
        Type::Bool => "false true",
        Type::I32 => "0 1 -1 7 32 -2147483648 2147483647 0x9e3779b9",
        Type::I64 => "0 1 -1 7 64 -9223372036854775808 9223372036854775807 0x9e3779b97f4a7c15",
        Type::F32 => "0.0 -0.0 1.0 -2.5 inf -inf nan 1e-45",
        Type::F64 => "0.0 -0.0 1.0 -2.5 inf -inf nan 5e-324",
        Type::Ptr => "null 8 0x100000000 0x8000000000000000 0xffffffffffffffff",
        Type::Str => r#""" "a" "ab" "b" "miljö""#,
        Type::V128 => {
            "0 1 -1 0xffffffffffffffff 0x1_0000000000000000 0x9e3779b97f4a7c15_f39cc0605cedc834 \
             0x8000000000000000_8000000000000000"
        }
        Type::Dec => "0 0.00 1 -1 19.99 -0.5 1e-28 79228162514264337593543950335",
        Type::Date => "0 -1 20811 -719162 2932896",
        _ if Constant::parse(ty, "1").is_some() => "0 1 -1 7",
        _ => "null",
    })
}

/// The core edges, then shift counts, powers of two and their neighbours, the limits of immediates and of
/// conversions, ties of rounding, subnormals and more NaNs.
pub fn edges(ty: Type) -> Vec<&'static str> {
    const INTEGERS: &str = "2 -2 3 5 -7 8 -8 9 10 31 33 63 65 127 128 -128 -129 255 256 0xffff 0x8000 \
                            16777217 0x40000000 -2147483647";
    const FLOATS: &str = "-1.0 0.5 -0.5 -0.75 1.5 2.0 3.5 0.1 -nan nan:0x1 2147483648 -2147483648 4294967296 \
                          9223372036854775808 -9223372036854775808 18446744073709551616";
    let (shared, own) = match ty {
        Type::I32 => (INTEGERS, "64 2147483646"),
        Type::I64 => (
            INTEGERS,
            "32 2147483647 2147483648 -2147483648 -2147483649 0xffffffff 0x100000000 0x100000001 \
             0x20000000000001 0x4000000000000000 0x8000000000000001 0x8000008000000001 10648738977740919977",
        ),
        Type::F32 => (
            FLOATS,
            "0.49999997 8388607.5 8388609 2147483520 -2147483904 4294967040 9.2233715e18 -9.223373e18 \
             1.8446743e19 3.4028235e38 -3.4028235e38 1.1754944e-38 -1.1754942e-38",
        ),
        Type::F64 => (
            FLOATS,
            "0.49999999999999994 4503599627370495.5 4503599627370497 2147483647.9 -2147483648.9 -2147483649 \
             4294967295.9 9223372036854774784 -9223372036854777856 18446744073709549568 3.4028235677973366e38 \
             1.7976931348623157e308 2.2250738585072014e-308 -2.225073858507201e-308",
        ),
        // Each side of every bound of the fast paths.
        Type::Dec => (
            "2.5 3.5 -2.5 100 0.15 1.0000000 1.00000000 0.0000005 1e-14 1e-15 4294967295 4294967296 42949672.96",
            "1099511627775 1099511627776 9223372036854775807 922337203685477580.8 18446744073709551615 \
             1844674407370.9551615 18446744073709551616 -7.9228162514264337593543950335",
        ),
        Type::V128 => return core_edges(ty).into_iter().chain(VECTORS.iter().map(String::as_str)).collect(),
        _ => ("", ""),
    };
    [core_edges(ty), words(shared), words(own)].concat()
}

fn words(text: &'static str) -> Vec<&'static str> {
    text.split_whitespace().collect()
}

/// Every way to take one item from each list.
pub fn product<T: Clone>(lists: impl IntoIterator<Item = Vec<T>>) -> Vec<Vec<T>> {
    lists.into_iter().fold(vec![Vec::new()], |rows, list| {
        let extended = |row: &Vec<T>, item: &T| [row, std::slice::from_ref(item)].concat();
        rows.iter().flat_map(|row| list.iter().map(move |item| extended(row, item))).collect()
    })
}

/// As [`product`], or if that has more than `most` ways, a seeded sample of that many.
pub fn sampled_product<T: Clone>(lists: impl IntoIterator<Item = Vec<T>>, most: usize) -> Vec<Vec<T>> {
    let (lists, mut random) = (Vec::from_iter(lists), fastrand::Rng::with_seed(0));
    if lists.iter().map(Vec::len).fold(1, usize::saturating_mul) <= most {
        return product(lists);
    }
    (0..most).map(|_| lists.iter().map(|list| list[random.usize(..list.len())].clone()).collect()).collect()
}

/// Items with commas between them.
pub fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
