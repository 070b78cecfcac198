//! The rows of the targets, the interpreter and CIL.

use std::fs;

use crate::samples::{MIDPOINT, NEW_INTRINSICS};
use crate::tables::{Tables, unclaimed};

#[test]
fn mistakes_in_x86_64_rows() {
    let row = "\n[[instruction]]\nname = 'sample'\ndoc = 'Swaps bytes.'\noperands = 'tied gpr, use gpr'\nencodings = ['Bswap_r64']\n";
    let mistakes = [
        ("Bswap_r64", "Bswap_r46", "encodings", "Bswap_r46"),
        ("use gpr", "use grp", "operands", "unknown shape `grp`"),
        ("tied gpr, use gpr", "def gpr", "name", "which `def` does not describe"),
        ("Bswap_r64", "Neg_rm64", "name", "has flags = \"write\""),
        ("tied gpr, use gpr", "tied gpr", "operands", "`tied` comes right before a `use`"),
        ("use gpr", "use xmm", "operands", "`tied` comes right before a `use` of the same class"),
        ("use gpr", "use gpr|mem", "operands", "take any register of it and nothing else"),
        ("tied gpr", "tied rax", "operands", "take any register of it and nothing else"),
        ("encodings", "prefix = 'locked'\nencodings", "prefix", "unknown prefix `locked`"),
        ("encodings", "prefix = 'lock'\nencodings", "encodings", "cannot be locked"),
        (
            "encodings = ['Bswap_r64",
            "prefix = 'lock'\nencodings = ['Not_rm64",
            "encodings",
            "may be a register",
        ),
        ("encodings", "prefix = 'rep'\nencodings", "encodings", "cannot be repeated"),
        ("gpr'\nencodings = ['Bswap_r64", "gpr, use gpr'\nencodings = ['Adcx_r64_rm64", "encodings", "`adx`"),
        ("'sample'", "'mov64'", "name", "mov64"),
    ];
    let tables = Tables::copy("x86_64");
    tables.refuses("x86_64/instructions.toml", row, &mistakes);
    let row = "\n[[values]]\nrules = [\n'f64.sin(a) => sqrtf64 out, a, a',\n]\n";
    let mistakes = [
        ("sqrtf64", "sqrt64", "'", "unknown instruction `sqrt64`"),
        ("out, a, a", "out, a", "'", "operands"),
        ("a, a'", "a, b'", "'", "`b`"),
        ("f64.sin", "f64.sqrt", "'", "can never match"),
    ];
    tables.refuses("x86_64/select.toml", row, &mistakes);
}

#[test]
fn mistakes_in_aarch64_rows() {
    let row = "\n[[instruction]]\nname = 'sample'\ndoc = 'Counts.'\noperands = 'def gpr, use gpr'\n\
        encodings = ['cls <r64:a>, <r64:b> = 1 10 11010110 00000 000101 bbbbb aaaaa']\n";
    let mistakes = [
        (" = 1 10", " 1 10", "encodings", "`SYNTAX = BITS`"),
        ("000101", "00101", "encodings", "31 bits, not 32"),
        ("1 bbbbb", "bbbbbb", "encodings", "has 5 bits"),
        ("00000", "ccccc", "encodings", "no field for `c`"),
        ("<r64:b>", "<x64:b>", "encodings", "unknown field `x`"),
        ("<r64:b>", "<r16:b>", "encodings", "the sizes of `r`"),
        ("<r64:b>", "<r64:c>", "encodings", "no operand `c`"),
        ("<r64:b>", "<f64:b>", "encodings", "takes no shape"),
        ("use gpr'", "use gpr, use gpr'", "encodings", "leaves out operand 3"),
        ("use gpr'", "use gpr|mem'", "name", "takes `mem` as operand 2"),
        ("cls", "negs", "name", "has flags = \"write\""),
        ("cls", "ctz", "name", "list `ctz`"),
        ("cls", "bfi", "name", "needs the role `tied`"),
    ];
    Tables::copy("aarch64").refuses("aarch64/instructions.toml", row, &mistakes);
}

#[test]
fn mistakes_in_a_target() {
    let mistakes = [
        ("\"sysv\"", "\"sysvee\"", "host_abi", "unknown convention `sysvee`"),
        ("\"sysv\"", "\"win64\"", "program_abi", "for direct entry from `win64`"),
        ("load = \"mov32\"", "load = \"mov64\"", "mov64", "`mov64` is not a plain load of 4 bytes"),
        ("copy = \"mov32\"", "copy = \"neg32\"", "neg32", "`neg32` is not a plain copy"),
        (", convey = \"from_vector32\"", "", "store32", "needs `convey`"),
        ("bytes = 2, signed = true,", "bytes = 2,", "movsx16_32", "duplicate move of"),
        ("{ class = \"vector\", bytes = 16", "# {", "class =", "`moves` needs a row for 16 bytes"),
        ("and64 out, a, b", "and64 out, a", "and64", "takes 3 operands"),
        ("is_null =", "is_nil =", "is_nil", "unknown idiom `is_nil`"),
    ];
    Tables::copy("target").refuses_edits("x86_64/target.toml", "x86_64/target.toml", &mistakes);
}

#[test]
fn mistakes_in_a_convention() {
    let (tables, file) = (Tables::copy("abi"), "x86_64/abi/airloom.toml");
    let mistakes = [
        ("\"rdi\"", "\"rdx\"", "general_arguments", "`rdx` is repeated"),
        ("\"rdi\"", "\"xmm9\"", "general_arguments", "does not belong in this list"),
        ("\"rdi\"", "\"rsp\"", "general_arguments", "does not belong in this list"),
        ("\"rdi\"", "\"r99\"", "general_arguments", "unknown register `r99`"),
        ("\"rbx\"", "\"rdi\"", "callee_saved", "cannot pass a value"),
        (", \"r15\"", "", "callee_saved", "`r15` must be callee-saved"),
    ];
    tables.refuses_edits(file, file, &mistakes);
    let against_direct_entry = [
        (
            "\"rdi\", \"rsi\"",
            "\"rsi\", \"rdi\"",
            "program_abi",
            "take its arguments where the host puts them",
        ),
        ("[\"rax\", \"rdx\"]", "[\"rdx\", \"rax\"]", "program_abi", "leave its results where"),
        ("\"rbx\", ", "", "program_abi", "preserve what the host's callees do"),
        ("stack_alignment = 16", "stack_alignment = 32", "program_abi", "no more alignment"),
    ];
    tables.refuses_edits(file, "x86_64/target.toml", &against_direct_entry);
}

#[test]
fn a_feature_or_level_brings_only_what_is_listed_before_it() {
    let mistakes = [
        ("brings = [\"ssse3\"]", "brings = [\"sse9\"]", "sse9", "sse9"),
        ("brings = [\"ssse3\"]", "brings = [\"avx2\"]", "name = \"sse4.1\"", "listed before it"),
        ("name = \"fma\"", "name = \"fma4\"", "fma4", "fma4"),
        ("name = \"x86-64-v4\"", "name = \"bmi2\"", "name = \"bmi2\"", "bmi2"),
        ("[\"x86-64-v3\"]", "[\"x86-64-v4\"]", "x86-64-v4", "listed before it"),
    ];
    Tables::copy("features").refuses_edits("x86_64/registers.toml", "x86_64/registers.toml", &mistakes);
}

#[test]
fn the_names_of_a_target_must_suit_rust_and_fit_their_sets() {
    let (tables, file) = (Tables::copy("names"), "aarch64/registers.toml");
    let too_many = String::from_iter((0..64).map(|index| format!("'extra{index}', ")));
    let mistakes = [
        ("general = [", "general = ['x-1', ", "x-1", "`x-1` is not a name"),
        ("general = [", "general = ['x99', 'x99', ", "x99", "duplicate register `x99`"),
        ("conditions = [", "conditions = ['<=', ", "'<='", "`<=` is not a name"),
        ("features = [", &format!("features = [{too_many}"), "extra0", "there is room for 63 features"),
    ];
    tables.refuses_edits(file, file, &mistakes);
    let file = "aarch64/fields.toml";
    tables.refuses_edits(file, file, &[("name = \"r\"", "name = 'r-'", "'r-'", "`r-` is not a name")]);
    fs::copy(tables.0.join("x86_64/abi/sysv.toml"), tables.0.join("x86_64/abi/my-own.toml")).unwrap();
    let error = airloom_tablegen::generate(&tables.0).err().unwrap().to_string();
    assert!(error.starts_with("tables/x86_64/abi/my-own.toml:1: `my-own` is not a name"), "{error}");
}

#[test]
fn mistakes_in_interpreter_rows() {
    let row = "\n[[handlers]]\nsequences = [\n'i64.mul_high_u(i, i)',\n]\n";
    let mistakes = [("mul_high_u", "mul_hihg_u", "'", "mul_hihg_u"), ("(i, i)", "(i)", "'", "2")];
    let tables = Tables::copy("interpreter");
    tables.refuses("interpreter.toml", row, &mistakes);
    let primitives = [
        ("primitives = [", "primitives = [{ name = 'wide', inputs = 4 },", "'wide'", "at most 3 inputs"),
        ("primitives = [", "primitives = [{ name = 'a-b' },", "'a-b'", "`a-b` is not a name"),
    ];
    tables.refuses_edits("interpreter.toml", "interpreter.toml", &primitives);
}

#[test]
fn mistakes_in_il() {
    const ROW: &str =
        "\n[[operation]]\nname = \"i64.midpoint_sample\"\nil = \"a b and  a b xor 1 shr  add\"\n";
    let tables = Tables::copy("cil");
    fs::write(tables.0.join(NEW_INTRINSICS), unclaimed(MIDPOINT)).unwrap();
    let outputs = tables.with("cil/integer.toml", ROW.as_bytes()).0.unwrap();
    let has = |path: &str, text: &str| outputs.iter().any(|it| it.path == path && it.text.contains(text));
    assert!(has("cil.rs", "I64_MIDPOINT_SAMPLE") && has("reference.rs", "`a b and a b xor 1 shr add`"));
    let mistakes = [
        ("  add", "", "il", "it leaves (i64, i64), but must leave (i64)"),
        ("  add", " add conv.i4", "il", "it leaves (i32), but must leave (i64)"),
        ("1 shr", "i64:1 shr", "il", "its effect is `I i32 -- I`, but the stack holds (i64, i64, i64)"),
        ("xor", "xorr", "il", "did you mean `xor`?"),
        ("  add", " add call Math.Sqrt", "il", "it takes (f64), but the stack holds (i64)"),
        ("  add", " brtrue done a done:", "il", "one path brings (i64) to `done`, and another (i64, i64)"),
        ("  add", " brtrue done", "il", "the label `done` is never placed"),
        ("  add", " trap Oops", "il", "unknown trap `Oops`"),
        ("  add", " trap Host add", "il", "no path leads here"),
        ("1 shr", "i32:0x100000000 shr", "il", "is no constant of type i32"),
        ("midpoint_sample", "add", "name", "duplicate operation `i64.add`"),
        ("i64.midpoint_sample", "v128.and", "name", "no `type` row says how v128 is held"),
    ];
    tables.refuses("cil/integer.toml", ROW, &mistakes);
}
