//! A mistake in a table is refused with its file, line and cause; a new row needs nothing but itself.

use std::fs;
use std::path::{Path, PathBuf};

use airloom_tablegen::{Output, generate};

const MIDPOINT: &str = r#"
[[intrinsic]]
name = "i64.midpoint"
doc = "The mean of two integers, rounded toward negative infinity."
signature = "(a: i64, b: i64) -> i64"
eval = "(a & b) + ((a ^ b) >> 1)"
examples = ["6, 10 => 8"]
"#;

const TUCK: &str = r#"
[[opcode]]
name = "tuck"
doc = "Copies the top value below the second."
stack = "a b -- b a b"
"#;

const SKIP: &str = r#"
[[opcode]]
name = "jmp_if_zero"
doc = "Pops an i32, and jumps if it is zero."
operands = ["target: label"]
expansion = [
    "i32.eqz",
    "jmp_if target",
]
"#;

const DIAGNOSTIC: &str = r#"
[[diagnostic]]
code = "E9999"
name = "Sample"
doc = "A sample."
"#;

const NEW_INTRINSICS: &str = "intrinsics/zz_new.toml";

/// A copy of the project's tables, which goes when it is dropped.
struct Tables(PathBuf);

impl Tables {
    fn copy(name: &str) -> Tables {
        fn copy(from: &Path, to: &Path) {
            fs::create_dir_all(to).unwrap();
            for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
                let (from, to) = (entry.path(), to.join(entry.file_name()));
                if from.is_dir() { copy(&from, &to) } else { _ = fs::copy(from, to).unwrap() }
            }
        }
        let tables =
            Tables(Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{}", std::process::id())));
        copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tables"), &tables.0);
        tables
    }

    /// Generates with `row` added to the end of `file`. Also gives the number of lines before the row.
    fn with(&self, file: &str, row: &[u8]) -> (Result<Vec<Output>, airloom_tablegen::Error>, usize) {
        let path = self.0.join(file);
        let before = fs::read_to_string(&path).unwrap_or_default();
        fs::write(&path, [before.as_bytes(), row].concat()).unwrap();
        let generated = generate(&self.0);
        fs::write(&path, &before).unwrap();
        (generated, before.lines().count())
    }

    /// Each mistake replaces some text of `row`. It must be blamed on the line that starts with the given
    /// text, with the given cause.
    fn refuses(&self, file: &str, row: &str, mistakes: &[(&str, &str, &str, &str)]) {
        let row = unclaimed(row);
        for &(right, wrong, blamed, cause) in mistakes {
            assert!(row.contains(right), "the row has no `{right}`");
            let row = row.replacen(right, wrong, 1);
            let (generated, offset) = self.with(file, row.as_bytes());
            let error = generated.err().unwrap_or_else(|| panic!("`{wrong}` is accepted")).to_string();
            let line = offset + 1 + row.lines().position(|line| line.trim().starts_with(blamed)).unwrap();
            let place = format!("tables/{file}:{line}: ");
            assert!(
                error.starts_with(&place) && error.contains(cause),
                "wanted {place}…{cause}…, but got {error}"
            );
        }
    }

    /// As [`Tables::refuses`], where each mistake replaces some text of the project's own `file`. It is blamed on
    /// the first line of `blamed_file` that holds the given text.
    fn refuses_edits(&self, file: &str, blamed_file: &str, mistakes: &[(&str, &str, &str, &str)]) {
        let (path, read) = (self.0.join(file), |file| fs::read_to_string(self.0.join(file)).unwrap());
        let text = read(file);
        for &(right, wrong, blamed, cause) in mistakes {
            assert!(text.contains(right), "{file} has no `{right}`");
            fs::write(&path, text.replacen(right, wrong, 1)).unwrap();
            let error =
                generate(&self.0).err().unwrap_or_else(|| panic!("`{wrong}` is accepted")).to_string();
            let line = 1 + read(blamed_file).lines().position(|line| line.contains(blamed)).unwrap();
            let place = format!("tables/{blamed_file}:{line}: ");
            assert!(
                error.starts_with(&place) && error.contains(cause),
                "wanted {place}…{cause}…, but got {error}"
            );
        }
        fs::write(&path, text).unwrap();
    }
}

impl Drop for Tables {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.0);
    }
}

/// The row under a name of its own, so that these tests still pass once someone adds the real one.
fn unclaimed(row: &str) -> String {
    row.replacen("\"\ndoc", "_sample\"\ndoc", 1)
}

#[test]
fn a_new_row_reaches_the_code_and_the_reference() {
    let tables = Tables::copy("accepted");
    fs::write(tables.0.join(NEW_INTRINSICS), unclaimed(MIDPOINT)).unwrap();
    let reads_first =
        "[[opcode]]\nname = 'unset'\ndoc = 'Zero.'\nlocals = ['t: f32']\nexpansion = ['local.get t']\n";
    let outputs =
        tables.with("opcodes.toml", (unclaimed(TUCK) + &unclaimed(SKIP) + reads_first).as_bytes()).0.unwrap();
    let zeroes = |output: &Output| output.text.contains("StepOperand::Constant(Type::F32, 0u64)");
    assert!(outputs.iter().any(zeroes), "a local that is read first must be zeroed at each use");
    for name in ["i64.midpoint_sample", "tuck_sample", "jmp_if_zero_sample"] {
        let has = |text: String| outputs.iter().any(|output| output.text.contains(&text));
        assert!(has(format!("\"{name}\"")), "no descriptor for {name}");
        assert!(has(format!("{}(", name.replace('.', "_"))), "no builder method for {name}");
        assert!(has(format!("`{name}")), "no reference entry for {name}");
    }
}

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
fn a_wide_constant_cannot_stand_where_it_would_be_cut() {
    let tables = Tables::copy("wide");
    tables.refuses(
        "rewrites/zz_new.toml",
        "[[rewrite]]\ndoc = 'A sample.'\nrules = ['v128.or(v128.or(x, #c), #c) => v128.or(x, c)']\n",
        &[
            ("(x, c)'", "(x, c) with r: f64 = exact_reciprocal(c)'", "rules", "at most 8 bytes"),
            ("(x, c)'", "(x, 0x1_0000000000000000_0000000000000000)'", "rules", "not a literal of type v128"),
        ],
    );
    let cause = "only a vector register can hold";
    tables.refuses(
        "x86_64/select.toml",
        "[[values]]\nrules = ['f64.sin(a) => mov64 t, 1; to_vector64 u, t; andps out, u, v128:1']\n",
        &[("t, 1", "t, v128:1", "rules", cause), ("t, 1", "t, [v128:1]", "rules", cause)],
    );
}

#[test]
fn a_table_is_read_as_editors_save_it() {
    let (tables, row) = (Tables::copy("saved"), unclaimed(MIDPOINT));
    let texts = |row: &str| {
        let outputs = tables.with(NEW_INTRINSICS, row.as_bytes()).0.unwrap();
        outputs.into_iter().map(|output| output.text).collect::<Vec<_>>()
    };
    let clean = texts(&row);
    assert!(texts(&format!("\u{feff}{}", row.replace('\n', "\r\n"))) == clean);
    assert!(texts(&row.replace('\n', "\r")) == clean);
    let error = tables.with(NEW_INTRINSICS, b"\n# milj\xf6\n").0.err().unwrap().to_string();
    assert!(error.starts_with("tables/intrinsics/zz_new.toml:2: this is not UTF-8"), "{error}");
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
fn a_table_that_nothing_would_read_is_refused() {
    for (file, cause) in [
        ("mine.toml", "nothing reads a table in this place"),
        ("x86_64/mine.toml", "nothing reads a table in this place"),
        ("intrinsics/mine.toml.txt", "must end in `.toml`"),
        ("intrinsics/mine.TOML", "must end in `.toml`"),
    ] {
        let tables = Tables::copy("misplaced");
        fs::write(tables.0.join("intrinsics/logic.toml~"), "an editor's backup").unwrap();
        let error = tables.with(file, unclaimed(MIDPOINT).as_bytes()).0.err().unwrap().to_string();
        assert!(error.starts_with(&format!("tables/{file}:")) && error.contains(cause), "{error}");
    }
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

const EXCHANGE: &str = r#"
[[intrinsic]]
name = "i64.exchange"
doc = "Writes the value at the address, and gives the old one."
signature = "(address: ptr, value: i64) -> i64"
run = "unsafe { (address as *mut i64).replace(value) }"
writes = ["raw"]
raw = true
examples = ["[i64 5], 3 => 5, [i64 3]"]
"#;

#[test]
fn a_row_that_follows_a_pointer_must_say_so() {
    let tables = Tables::copy("pointers");
    let (write, flags) =
        ("(address as *mut i64).replace(value) }\"\nwrites", "writes = [\"raw\"]\nraw = true");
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
fn mistakes_in_diagnostics() {
    let mistakes = [
        ("E9999", "E0101", "code", "duplicate code `E0101`"),
        ("E9999", "X1", "code", "is not `E` or `W` and four digits"),
        ("Sample_sample", "Syntax", "code", "duplicate diagnostic `Syntax`"),
    ];
    Tables::copy("diagnostics").refuses("diagnostics/zz_new.toml", DIAGNOSTIC, &mistakes);
}

#[test]
fn mistakes_in_wasm_operators() {
    let row = "\n[[operators]]\nnames = [\"sample\"]\nintrinsic = \"i32.add\"\n";
    let mistakes = [
        ("names", "name", "name", "unknown field `name`"),
        ("sample", "i32.sub", "names", "duplicate operator `i32.sub`"),
        ("i32.add", "i32.plus", "names", "unknown intrinsic `i32.plus`"),
        ("i32.add", "i32.load", "names", "would escape the sandbox"),
        ("i32.add", "memory.i32.load", "names", "must name the operand `offset`"),
    ];
    Tables::copy("wasm").refuses("wasm.toml", row, &mistakes);
}

#[test]
fn mistakes_in_rewrites() {
    let row = "\n[[rewrite]]\ndoc = 'A sample.'\nrules = [\n\"i32.clz(i32.or(x, #c)) => 0 if i32.lt_s(c, 0)\",\n]\n";
    let rule = "i32.clz(i32.or(x, #c)) => 0 if i32.lt_s(c, 0)";
    let mistakes = [
        (" => ", " -> ", "\"", "is written `PATTERN => RESULT`"),
        ("i32.or", "i32.ro", "\"", "unknown intrinsic `i32.ro`"),
        ("=> 0", "=> y", "\"", "unknown variable `y`"),
        ("=> 0", "=> i32.eqz(x)", "\"", "is bool, but i32 is needed"),
        ("(c, 0)", "(x, 0)", "\"", "a guard may only compute on constants"),
        ("=> 0", "=> i32.clz(i32.or(i32.or(x, c), c))", "\"", "does not simplify: 5 cycles become 6"),
        ("=> 0", "=> memory.i32.load(x)", "\"", "may only repeat it from the pattern"),
        ("(c, 0)", "(c, 0) with m: i32 = signed_lung(c)", "\"", "unknown helper `signed_lung`"),
        ("(c, 0)", "(c, 0) with m: i32 = signed_long(c)", "\"", "does not give 1 constants"),
        (rule, "memory.grow(0) => 0", "\"", "changes state"),
        (
            rule,
            "i32.add(i32.clz(x), 0) => i32.clz(x)",
            "\"",
            "shadowed by `i32.add(x, 0) => x` at tables/rewrites/",
        ),
    ];
    Tables::copy("rewrites").refuses("rewrites/zz_new.toml", row, &mistakes);
}

#[test]
fn mistakes_in_wist_rows() {
    const FUNCTION: &str = r#"
[[function]]
name = "square"
doc = "The square."
module = "SafeMathFunctions"
params = "x"
forms = [{ types = ["f32", "f64"], code = "x x $T.mul" }]
"#;
    const SPELLING: &str = r#"
[[operator]]
symbol = "<>"
module = "ComparisonConditions" # The same module.
doc = "Whether the two differ."
same_as = "!="
"#;
    let tables = Tables::copy("wist");
    tables.refuses(
        "wist.toml",
        FUNCTION,
        &[
            ("SafeMathFunctions", "SafeMath", "module", "unknown module `SafeMath`"),
            ("square_sample", "abs", "name", "duplicate function `abs`"),
            ("$T.mul", "$T.times", "forms", "unknown intrinsic `f32.times`"),
            ("$T.mul", "f64.mul", "forms", "finds (f32, f32)"),
            ("x x", "x x x", "forms", "leaves 2 values"),
            (r#""f32", "f64""#, r#""f64", "f32""#, "forms", "shadows the one for f32"),
        ],
    );
    tables.refuses(
        "wist.toml",
        SPELLING,
        &[
            ("<>", "<=", "symbol", "duplicate operator `a <= b`"),
            ("<>", "<(", "symbol", "must be a word"),
            ("ComparisonConditions", "Power", "symbol", "must need ComparisonConditions"),
        ],
    );
}

#[test]
fn mistakes_in_optimizer_rows() {
    const OPTIMIZER: &str = r#"
[[optimizer]]
name = "Tidy"
passes = ["jumps"]
"#;
    Tables::copy("optimizers").refuses(
        "optimizers.toml",
        OPTIMIZER,
        &[
            ("jumps", "jump", "passes", "unknown pass `jump`"),
            ("Tidy", "jumps", "name", "duplicate pass or optimizer `jumps`"),
            ("Tidy", "Loops", "name", "`Loops` is a module or group"),
            (r#"["jumps"]"#, "[]", "name", "needs either `passes` or a `layer`"),
            (r#"passes = ["jumps"]"#, r#"layer = "mist""#, "layer", "unknown layer `mist`"),
        ],
    );
}

#[test]
fn an_outside_table_is_checked_like_our_own() {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("outside.toml");
    let refusal = |text: String| {
        fs::write(&path, text).unwrap();
        airloom_tablegen::outside_table(&path, "extra.toml", include_str!("../../../tables/types.toml"))
            .unwrap_err()
            .to_string()
    };
    assert!(refusal(MIDPOINT.replace("a: i64", "a: i65")).starts_with("extra.toml:5: unknown type `i65`"));
    let with_eval = |lines: &str| MIDPOINT.replace("eval = \"(a & b) + ((a ^ b) >> 1)\"", lines);
    for (text, cause) in [
        (with_eval("run = 'cx.memory_size()'\nreads = ['memory']"), "`cx` is for Airloom's own tables only"),
        (with_eval("eval = 'a + b'\nrole = 'add'"), "`role` is for Airloom's own tables only"),
        (with_eval("eval = 'a'\nwrites = ['budget']"), "`budget`; expected one of: host, raw"),
        (EXCHANGE.replace("raw = true", ""), "needs `raw = true`"),
        (EXCHANGE.replace("writes", "reads"), "may write through a pointer"),
        (EXCHANGE.replace("-> i64", "-> func").replace("examples", "#"), "cannot make a func"),
    ] {
        let error = refusal(text);
        assert!(error.starts_with("extra.toml:3: ") && error.contains(cause), "{error}");
    }
}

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
fn mistakes_in_interpreter_rows() {
    let row = "\n[[handlers]]\nsequences = [\n'i64.mul_high_u(i, i)',\n]\n";
    let mistakes = [("mul_high_u", "mul_hihg_u", "'", "mul_hihg_u"), ("(i, i)", "(i)", "'", "2")];
    Tables::copy("interpreter").refuses("interpreter.toml", row, &mistakes);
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

/// A block of TOML in the manual names its table in its first line.
#[test]
fn the_rows_that_the_manual_adds_are_accepted() {
    let (tables, root, mut added) =
        (Tables::copy("manual"), Path::new(env!("CARGO_MANIFEST_DIR")).join("../.."), 0);
    // This step changes a line, where all others add rows.
    let registers = tables.0.join("aarch64/registers.toml");
    let before = fs::read_to_string(&registers).unwrap();
    if !before.contains("\"crc\"") {
        fs::write(&registers, before.replace("features = [", "features = [\"crc\", ")).unwrap();
    }
    for subject in
        ["an-intrinsic", "an-effectful-row", "an-opcode", "an-instruction", "a-type", "a-wist-function"]
    {
        let page = format!("docs/add-{subject}.md");
        for block in fs::read_to_string(root.join(page)).unwrap().split("```toml\n# tables/").skip(1) {
            let (file, rows) = block.split("```").next().unwrap().split_once('\n').unwrap();
            let before = fs::read_to_string(tables.0.join(file)).unwrap_or_default();
            // Whoever follows the page has added them already.
            if !before.contains(rows.trim()) {
                fs::write(tables.0.join(file), before + "\n" + rows).unwrap();
            }
            added += 1;
        }
    }
    assert_eq!((generate(&tables.0).err().map(|error| error.to_string()), added), (None, 22));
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
