//! What a row claims to be, and the rows that it names as its partners.

use crate::samples::{MIDPOINT, NEW_INTRINSICS};
use crate::tables::Tables;

#[test]
fn a_role_or_property_must_fit_the_rest_of_its_row() {
    let (tables, eval) = (Tables::copy("roles"), "(a & b) + ((a ^ b) >> 1)\"");
    let computations = [
        ("eval =", "role = 'add'\neval =", "name", "an `eval` of the form `a + b`"),
        (eval, "a | b\"\nrole = 'and'", "name", "an `eval` of the form `a & b`"),
        (eval, "b << a\"\nrole = 'shift_left'", "name", "an `eval` of the form `a << b`"),
        (eval, "a >> b\"\nrole = 'shift_right'", "name", "an `eval` of the form `a as $U >> b`"),
        (eval, "a + b\"\nrole = 'add'\ntraps = true", "name", "no operands, effects or traps"),
        ("eval =", "role = 'compare'\neval =", "name", "one result, a bool"),
        ("eval =", "role = 'not'\neval =", "name", "the `eval` `!a`"),
        ("eval =", "role = 'select'\neval =", "name", "no `eval` or `run`"),
        (eval, "a.wrapping_sub(b)\"\ncommutative = true", "name", "cannot be commutative, since `-` is not"),
    ];
    tables.refuses(NEW_INTRINSICS, MIDPOINT, &computations);

    let comparisons = r#"
[[intrinsic]]
name = "below"
doc = "Less."
signature = "(a: i64, b: i64) -> bool"
eval = "a < b"
opposite = "other"
examples = ["1, 2 => true"]

[[intrinsic]]
name = "other"
doc = "Not less."
signature = "(a: i64, b: i64) -> bool"
eval = "a >= b"
opposite = "below_sample"
examples = ["1, 2 => false"]
"#;
    let cause = "the `opposite` of `<` is `>=` on the same type";
    let mistakes = [("a >= b", "a > b", "name", cause), ("a >= b", "a as u64 >= b as u64", "name", cause)];
    tables.refuses(NEW_INTRINSICS, comparisons, &mistakes);
    let as_they_stand = |cause| [("a < b", "a < b", "name", cause)];
    tables.refuses(NEW_INTRINSICS, &comparisons.replace("i64", "f64"), &as_they_stand("for NaN"));
    let mirrors = comparisons.replace("opposite", "mirror");
    tables.refuses(NEW_INTRINSICS, &mirrors, &as_they_stand("the `mirror` of `<` is `>`"));

    let store = r#"
[[intrinsic]]
name = "memory.put"
doc = "A store."
signature = "(address: i32, value: i32)"
operands = ["offset: number"]
role = "store"
stored = "u32"
read_back = "memory.i32.load"
writes = ["memory"]
traps = true
"#;
    let accesses = [
        ("traps = true", "", "name", "`traps = true`"),
        ("writes", "reads", "name", "`writes = [\"memory\"]`"),
        ("address: i32", "address: ptr", "name", "`raw = true` exactly if"),
        ("operands", "# operands", "name", "offset: number"),
        ("u32", "u64", "name", "no wider than its value"),
        ("value: i32)", "value: i32) -> i32", "name", "and no result"),
        ("u32", "u16", "name", "does not give back the whole value"),
        ("memory.i32.load", "memory.f32.load", "name", "does not give back the whole value"),
    ];
    tables.refuses(NEW_INTRINSICS, store, &accesses);
    let get = "[[intrinsic]]\nname = \"peek\"\ndoc = ''\nsignature = '() -> any'\noperands = ['global']\nrole = 'get'\nreads = ['globals']\n";
    let variables = [
        ("'globals'", "'bindings'", "name", "`reads = [\"globals\"]`"),
        ("-> any", "-> i64", "name", "the signature `() -> any`"),
        ("'global'", "'table'", "name", "a local, binding or global"),
    ];
    tables.refuses(NEW_INTRINSICS, get, &variables);
}

#[test]
fn a_difference_or_signed_shift_must_be_one() {
    let eval = "(a & b) + ((a ^ b) >> 1)\"";
    let mistakes = [
        (eval, "b - a\"\nrole = 'subtract'", "name", "an `eval` of the form `a - b`"),
        (eval, "a + b\"\nrole = 'subtract'", "name", "an `eval` of the form `a - b`"),
        (eval, "a << b\"\nrole = 'shift_right_signed'", "name", "an `eval` of the form `a >> b`"),
        (eval, "(a as u64 >> b) as i64\"\nrole = 'shift_right_signed'", "name", "of the form `a >> b`"),
    ];
    Tables::copy("arithmetic").refuses(NEW_INTRINSICS, MIDPOINT, &mistakes);
}

#[test]
fn a_change_of_width_must_go_the_way_of_its_role() {
    let row = r#"
[[intrinsic]]
name = "i64.widen"
doc = "Widens."
signature = "(a: i32) -> i64"
eval = "a as i64"
role = "extend_signed"
examples = ["1 => 1"]
"#;
    let mistakes = [
        ("a: i32", "a: i64", "name", "the signature `(a: i32) -> i64`"),
        ("extend_signed", "wrap", "name", "the signature `(a: i64) -> i32`"),
        ("role =", "traps = true\nrole =", "name", "no operands, effects or traps"),
    ];
    Tables::copy("widths").refuses(NEW_INTRINSICS, row, &mistakes);
}

#[test]
fn a_copy_or_fill_must_take_and_write_its_range() {
    let row = r#"
[[intrinsic]]
name = "memory.move"
doc = "Copies bytes."
signature = "(to: i32, from: i32, len: i32)"
role = "copy"
run = "cx.memory_copy(to as u32, from as u32, len as u32)?"
writes = ["memory"]
"#;
    let in_memory = "the parameters (i32, i32, i32), and no result";
    let mistakes = [
        ("len: i32", "len: i64", "name", in_memory),
        ("len: i32)", "len: i32) -> i32", "name", in_memory),
        ("writes", "reads", "name", "`writes = [\"memory\"]`"),
        ("role =", "raw = true\nrole =", "name", "the parameters (ptr, ptr, i64)"),
        ("role = \"copy\"", "raw = true\nrole = 'fill'", "name", "the parameters (ptr, i32, i64)"),
        ("len: i32)\"\nrole = \"copy\"", "len: i64)\"\nrole = 'fill'", "name", in_memory),
    ];
    Tables::copy("ranges").refuses(NEW_INTRINSICS, row, &mistakes);
}

#[test]
fn an_unchecked_twin_must_lack_only_the_trap() {
    let row = r#"
[[intrinsic]]
name = "i64.sum"
doc = "Traps on overflow."
signature = "(a: i64, b: i64) -> i64"
eval = "match a.checked_add(b) { Some(sum) => sum, None => trap!(IntegerOverflow) }"
unchecked = "i64.add"
examples = ["1, 2 => 3"]
"#;
    let cause = "must only add a trap to a sum, difference or product of its signature";
    let mistakes = [
        ("i64.add", "i64.plus", "name", "unknown intrinsic `i64.plus`"),
        ("i64.add", "i32.add", "name", cause),
        ("i64.add", "i64.xor", "name", cause),
        ("trap!(IntegerOverflow)", "0", "name", cause),
        ("unchecked =", "writes = ['host']\nunchecked =", "name", cause),
    ];
    Tables::copy("unchecked").refuses(NEW_INTRINSICS, row, &mistakes);
}

#[test]
fn only_a_shift_has_a_twin_by_one_count() {
    let row = r#"
[[intrinsic]]
name = "i64.left"
doc = "Shifts left."
signature = "(a: i64, b: i64) -> i64"
eval = "a << b"
role = "shift_left"
by_one_count = "i64x2.shl"
examples = ["1, 2 => 4"]
"#;
    let cause = "goes with a shift, and names a row that takes a v128 and an i32";
    let mistakes = [
        ("i64x2.shl", "i64x2.left", "name", "unknown intrinsic `i64x2.left`"),
        ("i64x2.shl", "i64x2.add", "name", cause),
        ("role =", "# role =", "name", cause),
    ];
    Tables::copy("counts").refuses(NEW_INTRINSICS, row, &mistakes);
}
