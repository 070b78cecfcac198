//! What a row declares of its effects, against what its Rust does.

use crate::samples::{EXCHANGE, MIDPOINT, NEW_INTRINSICS};
use crate::tables::{Tables, unclaimed};

#[test]
fn a_row_that_follows_a_pointer_must_say_so() {
    let tables = Tables::copy("pointers");
    let write = "(address as *mut i64).replace(value) }\"\nwrites";
    let flags = "writes = [\"raw\"]\nraw = true";
    let mistakes = [
        ("raw = true", "", "name", "touches the region `raw`, so it needs `raw = true`"),
        (flags, "", "name", "reaches through a pointer, so it needs `raw = true`"),
        ("writes = [\"raw\"]", "", "name", "may write through a pointer, so it needs `writes = [\"raw\"]`"),
        ("writes", "reads", "name", "may write through a pointer"),
        ("[\"raw\"]", "[\"globals\"]", "name", "may write through a pointer"),
        (
            write,
            "*(address as *const i64) }\"\n#",
            "name",
            "reads through a pointer, so it needs `reads = [\"raw\"]`",
        ),
        (write, "(address as *const i64).read_volatile() }\"\nreads", "name", "atomic or volatile"),
        (write, "AtomicI64::from_ptr(address as _).load(SeqCst) }\"\nreads", "name", "atomic or volatile"),
        (write, "crate::poke(address, value) }\"\nreads", "name", "or `writes = []` if that only reads"),
        ("[i64 5],", "8,", "examples", "`8` must be what lies there, as in `[i64 5]`"),
        ("[i64 3]", "[i32 3]", "examples", "has 8 bytes, but 4 afterwards"),
        ("[i64 3]", "[i64 3], [i64 3]", "examples", "points to 1 lists, but ends with 2"),
    ];
    tables.refuses(NEW_INTRINSICS, EXCHANGE, &mistakes);
    // Neither `eval`, nor an integer for an address, nor a macro hides the access.
    let eval = "(a & b) + ((a ^ b) >> 1)";
    let hidden = ["unsafe { *(a as *const i64) }", "dbg!(unsafe { *(a as *const i64) })"];
    tables.refuses(
        NEW_INTRINSICS,
        MIDPOINT,
        &hidden.map(|it| (eval, it, "name", "reaches through a pointer")),
    );
}

#[test]
fn a_row_that_touches_state_must_say_so() {
    let row = r#"
[[intrinsic]]
name = "table.clear"
doc = "Sets the first element to null."
signature = "() -> i32"
operands = ["table"]
run = "cx.table_fill(table, 0, 0, 1)?; 0"
writes = ["tables"]
"#;
    let rest = "-> i32\"\noperands = [\"table\"]\nrun = \"cx.table_fill(table, 0, 0, 1)?; 0\"\nwrites = [\"tables\"]";
    let mistakes = [
        (
            "writes =",
            "# writes =",
            "name",
            "lies in the region `tables`, which `reads` or `writes` must name",
        ),
        ("\"tables\"", "\"memory\"", "name", "lies in the region `tables`"),
        (
            rest,
            "-> i32\"\nrun = 'cx.string(0) as i32'",
            "name",
            "has a `run`, so it needs `reads` or `writes`",
        ),
        (rest, "\"\nrun = 'cx.note_fraction(0.5)'\nreads = ['globals']", "name", "it would be dropped"),
        (rest, "-> ptr\"\nrun = '8'\nreads = []", "name", "handles a `ptr`, so it needs `raw = true`"),
        (rest, "-> i32\"\neval = 'crate::N.fetch_add(1, Relaxed)'", "name", "needs `writes = [\"host\"]`"),
        ("; 0\"", "; cx.memory_grow(1)\"", "name", "`cx.memory_grow` touches the region `memory`"),
        (rest, "-> func\"\nrun = '8'\nreads = []", "name", "makes a func without `cx`"),
        ("writes =", "examples = ['=> 0']\nwrites =", "examples", "only `number` operands"),
    ];
    Tables::copy("state").refuses(NEW_INTRINSICS, row, &mistakes);
}

#[test]
fn effects_follow_from_what_a_row_says_and_does() {
    let total = unclaimed(MIDPOINT).replace("(a & b) + ((a ^ b) >> 1)", "i64::overflowing_add(a, b).0");
    let partial = MIDPOINT.replace("midpoint", "quotient_sample").replace(">> 1", "/ b");
    // With effects, an `eval` is never folded.
    let pointer = unclaimed(EXCHANGE).replace("run =", "eval =");
    let outputs =
        Tables::copy("derived").with(NEW_INTRINSICS, (total + &partial + &pointer).as_bytes()).0.unwrap();
    let descriptors = &outputs.iter().find(|output| output.path == "intrinsics.rs").unwrap().text;
    let descriptor = |name: &str| {
        let own = descriptors
            .split("IntrinsicInfo {")
            .find(|it| it.contains(&format!("name: \"i64.{name}_sample\"")));
        String::from_iter(own.unwrap().split_whitespace())
    };
    assert!(descriptor("midpoint").contains("traps:false") && descriptor("quotient").contains("traps:true"));
    for part in ["eval:None", "Regions::RAW", "Regions::GLOBALS", "Regions::BINDINGS", "Regions::HOST"] {
        assert!(descriptor("exchange").contains(part), "no {part}");
    }
}
