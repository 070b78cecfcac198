//! Types and intrinsics, ours and those of another crate.

use std::fs;
use std::path::Path;

use crate::samples::{EXCHANGE, MIDPOINT, NEW_INTRINSICS};
use crate::tables::Tables;

#[test]
fn a_type_must_fit_its_registers_and_literals() {
    let row = r#"
[[type]]
name = "half"
doc = "Two bytes."
rust = "u16"
bytes = 2
class = "general"
literal = "bits"
"#;
    Tables::copy("types").refuses(
        "types.toml",
        row,
        &[
            ("= 2", "= 32", "bytes", "1, 2, 4, 8 or 16 bytes, not 32"),
            ("= 2", "= 0", "bytes", "1, 2, 4, 8 or 16 bytes, not 0"),
            ("= 2", "= 16", "bytes", "a `general` type has at most 8 bytes"),
            ("bits", "float", "bytes", "4 or 8 bytes, not 2"),
            ("bits", "null", "bytes", "has 8 bytes, not 2"),
            ("bits", "bool", "bytes", "has 1 byte, not 2"),
            ("bits", "hex", "literal", "unknown literal `hex`"),
            ("general", "float", "class", "expected one of: general, vector"),
            ("u16", "u32", "rust", "need `i16` or `u16`, not `u32`"),
            ("half_sample", "i32", "name", "duplicate type `i32`"),
            ("half_sample", "any", "name", "cannot be called `any`"),
        ],
    );
}

#[test]
fn mistakes_in_intrinsics() {
    let (eval, example) = ("(a & b) + ((a ^ b) >> 1)", "6, 10 => 8");
    let mistakes = [
        ("eval =", "evall =", "evall", "unknown field `evall`"),
        ("signature =", "# signature =", "[[intrinsic]]", "missing field `signature`"),
        ("eval = \"", "eval = “", "eval", "U+201C"),
        (eval, "a \u{2212} b", "eval", "U+2212"),
        (example, "\u{2212}6, 10 => 2", "examples", "U+2212"),
        ("eval =", "commutative = \"yes\"\neval =", "commutative", "expected a boolean"),
        (
            "i64.midpoint_sample",
            "i64.add",
            "name",
            "duplicate intrinsic `i64.add`; it is also defined at tables/",
        ),
        ("i64.midpoint_sample", "branch", "name", "an operation of SSA text"),
        ("i64.midpoint_sample", "i64 mid", "name", "is not a name"),
        ("i64.midpoint_sample", "$T.mid", "name", "unknown placeholder `T`"),
        ("eval =", "mirror = \"i64.add\"\neval =", "name", "as its `mirror` too"),
        (") -> i64", ")", "signature", "needs a result"),
        ("[[intrinsic]]", "[intrinsic]", "[intrinsic]", "two brackets"),
        ("(a & b)", "(a & b", "eval", "brackets"),
        ("b: i64", "b: u64", "signature", "as u64"),
        ("b: i64", "b: i65", "signature", "unknown type `i65`"),
        ("b: i64", "a: i64", "signature", "`a` cannot name a parameter"),
        ("->", "=>", "signature", "is not a signature"),
        (eval, "(a & b", "eval", "does not parse as a Rust expression"),
        (eval, "trap!(Overflow)", "eval", "unknown trap `Overflow`"),
        (eval, "[a, b].iter().sum()", "eval", "debug and release"),
        ("eval =", "# eval =", "name", "needs exactly one of `eval` and `run`"),
        ("examples =", "# examples =", "name", "needs an example"),
        (example, "6 => 8", "examples", "takes 2 arguments, not 1"),
        (example, "6, 1.5 => 8", "examples", "`1.5` is not a literal of type i64"),
        (example, "6, nan:0x1 => 8", "examples", "`nan:0x1` is not a literal of type i64"),
        (example, "6, 10", "examples", "an example looks like"),
        (example, "6, 10 => trap Oops", "examples", "unknown trap `Oops`"),
        (example, "6, 10 => 8\", \"i32: 1, 1 => 1", "examples", "matches no member"),
        ("eval =", "role = \"mean\"\neval =", "role", "unknown role `mean`"),
        ("eval =", "backends = [\"jit\"]\neval =", "backends", "unknown backend `jit`"),
        ("eval =", "operands = ['n: number']\neval =", "examples", "takes 3 arguments, its immediates first"),
        (
            "examples =",
            "operands = ['n: number']\nc_symbol = 'f'\n# examples =",
            "name",
            "a `c_symbol` is given no operands",
        ),
        ("eval =", "reads = [\"disk\"]\neval =", "name", "unknown region `disk`"),
        ("b: i64) -> i64\"", "b: i32) -> i64\"\ncommutative = true", "name", "two parameters of one type"),
    ];
    Tables::copy("intrinsics").refuses(NEW_INTRINSICS, MIDPOINT, &mistakes);
}

#[test]
fn mistakes_in_twins() {
    let row = r#"
[[intrinsic]]
name = "i32.twice"
doc = "Traps on overflow."
signature = "(a: i32) -> i32"
eval = "match a.checked_add(a) { Some(sum) => sum, None => trap!(IntegerOverflow) }"
lanewise = ["i32x4.add(a, a)"]
except = ["v128.xor(a, out)"]
examples = ["2 => 4"]
"#;
    let mistakes = [
        ("except = [\"v128.xor(a, out)\"]", "", "name", "needs an `except`"),
        ("i32x4.add", "i32x4.plus", "name", "i32x4.plus"),
        ("(a, a)", "(a, out)", "name", "out"),
        ("i32x4.add(a, a)", "i32.add(a, a)", "name", "v128"),
        ("lanewise = [\"i32x4.add(a, a)\"]", "", "except", "needs `lanewise`"),
    ];
    Tables::copy("twins").refuses("intrinsics/integer.toml", row, &mistakes);
}

#[test]
fn an_outside_table_is_checked_like_our_own() {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("outside.toml");
    let refusal = |text: String| {
        fs::write(&path, text).unwrap();
        airloom_tablegen::outside_table(&path, "extra.toml", include_str!("../../../../tables/types.toml"))
            .unwrap_err()
            .to_string()
    };
    assert!(refusal(MIDPOINT.replace("a: i64", "a: i65")).starts_with("extra.toml:5: unknown type `i65`"));
    assert!(
        refusal(MIDPOINT.replace("=> 8", "=> trap Oops!")).starts_with("extra.toml:7: `Oops!` is not a name")
    );
    let with_eval = |lines: &str| MIDPOINT.replace("eval = \"(a & b) + ((a ^ b) >> 1)\"", lines);
    for (text, cause) in [
        (with_eval("run = 'cx.memory_size()'\nreads = ['memory']"), "`cx` is for Airloom's own tables only"),
        (with_eval("eval = 'a + b'\nrole = 'add'"), "`role` is for Airloom's own tables only"),
        (with_eval("eval = 'a + b'\nunchecked = 'i64.add'"), "`unchecked` is for Airloom's own tables only"),
        (
            with_eval("eval = 'a'\nby_one_count = 'i64x2.shl'"),
            "`by_one_count` is for Airloom's own tables only",
        ),
        (with_eval("eval = 'a'\nwrites = ['budget']"), "`budget`; expected one of: host, raw"),
        (EXCHANGE.replace("raw = true", ""), "needs `raw = true`"),
        (EXCHANGE.replace("writes", "reads"), "may write through a pointer"),
        (EXCHANGE.replace("-> i64", "-> func").replace("examples", "#"), "cannot make a func"),
    ] {
        let error = refusal(text);
        assert!(error.starts_with("extra.toml:3: ") && error.contains(cause), "{error}");
    }
}
