//! Opcodes: shuffles, expansions, families and examples.

use crate::samples::{SKIP, TUCK};
use crate::tables::{Tables, unclaimed};

#[test]
fn mistakes_in_opcodes() {
    let tables = Tables::copy("opcodes");
    let shuffles = [
        ("stack =", "stak =", "stak", "unknown field `stak`"),
        ("stack =", "# stack =", "name", "needs exactly one of"),
        ("stack =", "raw = true\nstack =", "name", "`raw` goes only with `flow`"),
        ("stack =", "locals = ['t: i64']\nstack =", "name", "`locals` goes only with `expansion`"),
        ("tuck_sample", "swap", "name", "duplicate instruction `swap`"),
        ("tuck_sample", "i64.add", "name", "duplicate instruction"),
        ("tuck_sample", "global", "name", "begins a declaration"),
        ("b a b", "b c b", "stack", "unknown stack value `c`"),
        ("a b --", "a a --", "stack", "`a` stands twice"),
        ("stack = \"a b -- b a b\"", "flow = 'next'", "flow", "no backend implements `tuck_sample`"),
        ("--", "->", "stack", "a stack effect looks like"),
    ];
    tables.refuses("opcodes.toml", TUCK, &shuffles);
    let expansions = [
        ("i32.eqz", "i32.eqq", "\"i32", "`i32.eqq`; did you mean `i32.eq"),
        ("i32.eqz", "jmp_if_zero_sample target", "\"jmp_if_zero", "unknown instruction"),
        ("i32.eqz", "i32.eqz 1", "\"i32", "does not take `1`"),
        ("jmp_if target", "jmp_if other", "\"jmp_if", "unknown label `other`"),
        ("jmp_if target", "jmp_if", "\"jmp_if", "a label is missing"),
        ("target: label", "target: local", "\"jmp_if", "`target` is a local, but a label is needed"),
        ("target: label", "target: lable", "operands", "unknown operand kind `lable`"),
    ];
    tables.refuses("opcodes.toml", SKIP, &expansions);
}

#[test]
fn an_expansion_that_could_never_verify_is_refused() {
    let mistakes = [
        ("\"i32.eqz\",", "\"push i64 1\",\n\"i32.eqz\",", "\"i32.eqz", "`i32.eqz` needs i32, but finds i64"),
        ("i32.eqz", "i32.clz", "\"jmp_if target", "`jmp_if` needs bool, but finds i32"),
        ("target\",", "end\",\n\"push i32 1\",\n\"end:\",", "\"end:", "different numbers of values"),
    ];
    Tables::copy("flow").refuses("opcodes.toml", SKIP, &mistakes);
}

#[test]
fn mistakes_in_the_families_and_examples_of_opcodes() {
    let family = r#"
[[opcode]]
name = "$T.at_most"
doc = "Pops a $T and a limit. Jumps with the limit if that is passed, and otherwise keeps whether it is zero."
types = ["i32", "i64"]
operands = ["target: label"]
locals = ["t: $T"]
expansion = ["local.tee t", "$T.le_s", "jmp_if fine", "local.get t", "jmp target", "fine:", "local.get t", "$T.eqz"]
examples = ["1, 2 => false", "3, 2 => jump 2", "i64: f32 0.5, MAX, 0 => jump 0.5, 0"]
"#;
    let tables = Tables::copy("families");
    let outputs = tables.with("opcodes.toml", unclaimed(family).as_bytes()).0.unwrap();
    for shown in
        ["`i32.at_most_sample TARGET` | Pops a i32", "`3, 2 => jump 2`; `f32 0.5, MAX, 0 => jump 0.5, 0`"]
    {
        assert!(outputs.iter().any(|output| output.text.contains(shown)), "the reference lacks {shown}");
    }
    let mistakes = [
        ("\"i64\"]", "\"i65\"]", "name", "unknown type `i65`"),
        ("\"i64\"]", "\"f64\"]", "expansion", "`f64.le_s`"),
        ("$T.at", "i64.at", "name", "duplicate instruction"),
        ("$T.eqz", "i32.eqz", "expansion", "`i32.eqz` needs i32, but finds i64"),
        ("1, 2 =>", "1 =>", "examples", "takes 2 arguments, not 1"),
        ("1, 2 =>", "1.5, 2 =>", "examples", "`1.5` is not a literal of type i32"),
        ("1, 2 =>", "f64 1, 2 =>", "examples", "must have the type i32, not f64"),
        ("=> false", "=> 0", "examples", "`0` is not a literal of type bool"),
        ("jump 2", "jump", "examples", "gives 1 results, not 0"),
        ("=> false", "=> trap Oops", "examples", "unknown trap `Oops`"),
        ("i64: ", "f64: ", "examples", "matches no member"),
        ("\"$T.eqz\"", "\"slide 0, 1\"", "examples", "does not settle what it pops and pushes"),
    ];
    tables.refuses("opcodes.toml", family, &mistakes);
    let example = ("stack =", "examples = ['1, 2 => jump 2, 1, 2']\nstack =", "examples", "never jumps");
    tables.refuses("opcodes.toml", TUCK, &[example]);
}
