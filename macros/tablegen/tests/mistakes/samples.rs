//! Sound rows that several topics start from.

/// A table that the project does not have.
pub const NEW_INTRINSICS: &str = "intrinsics/zz_new.toml";

pub const MIDPOINT: &str = r#"
[[intrinsic]]
name = "i64.midpoint"
doc = "The mean of two integers, rounded toward negative infinity."
signature = "(a: i64, b: i64) -> i64"
eval = "(a & b) + ((a ^ b) >> 1)"
examples = ["6, 10 => 8"]
"#;

pub const EXCHANGE: &str = r#"
[[intrinsic]]
name = "i64.exchange"
doc = "Writes the value at the address, and gives the old one."
signature = "(address: ptr, value: i64) -> i64"
run = "unsafe { (address as *mut i64).replace(value) }"
writes = ["raw"]
raw = true
examples = ["[i64 5], 3 => 5, [i64 3]"]
"#;

pub const TUCK: &str = r#"
[[opcode]]
name = "tuck"
doc = "Copies the top value below the second."
stack = "a b -- b a b"
"#;

pub const SKIP: &str = r#"
[[opcode]]
name = "jmp_if_zero"
doc = "Pops an i32, and jumps if it is zero."
operands = ["target: label"]
expansion = [
    "i32.eqz",
    "jmp_if target",
]
"#;
