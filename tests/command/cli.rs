//! The command line, as its users see it: stdout, stderr and the exit status.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

pub struct Outcome {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

/// A folder of this test's own, with only the given files.
pub fn folder(files: &[(&str, &[u8])]) -> PathBuf {
    let folder = crate::empty_folder();
    files.iter().for_each(|(name, bytes)| fs::write(folder.join(name), bytes).unwrap());
    folder
}

pub fn start(folder: &Path, arguments: &str) -> Child {
    let mut command = crate::common::child::built(env!("CARGO_BIN_EXE_airloom"));
    command.current_dir(folder).args(arguments.split(' '));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

pub fn finish(mut child: Child, stdin: &str) -> Outcome {
    // A command that fails early does not read it.
    _ = child.stdin.take().unwrap().write_all(stdin.as_bytes());
    let (output, text) = (child.wait_with_output().unwrap(), |bytes| String::from_utf8(bytes).unwrap());
    Outcome {
        status: output.status.code().unwrap(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

fn within(folder: &Path, arguments: &str) -> Outcome {
    finish(start(folder, arguments), "")
}

pub fn piped(arguments: &str, stdin: &str) -> Outcome {
    finish(start(Path::new(env!("CARGO_MANIFEST_DIR")), arguments), stdin)
}

impl Outcome {
    #[track_caller]
    pub fn prints(&self, stdout: &str) {
        assert_eq!((self.status, &*self.stdout, &*self.stderr), (0, stdout, ""));
    }

    #[track_caller]
    pub fn fails(&self, status: i32, cause: &str) -> &Outcome {
        assert_eq!((self.status, &*self.stdout), (status, ""), "{}", self.stderr);
        assert!(self.stderr.contains(cause) && !self.stderr.contains('\x1b'), "{}", self.stderr);
        self
    }

    #[track_caller]
    fn in_one_line(&self) {
        assert_eq!(self.stderr.lines().count(), 1, "{}", self.stderr);
    }
}

#[test]
fn results_have_one_format() {
    let cases =
        [("i64 14", "14"), ("f64 14", "14"), ("f64 3.5", "3.5"), ("f32 0.1", "0.1"), ("f64 -0.0", "-0")];
    for (constant, result) in
        cases.into_iter().chain([("f64 inf", "inf"), ("f64 nan", "NaN"), ("bool true", "true")])
    {
        piped("run -", &format!("push {constant}")).prints(&format!("{result}\n"));
    }
    piped("run - -O0 --jobs 2 --verify-each --baseline --backend interpreter", "").prints("null\n");
}

#[test]
fn each_kind_of_failure_has_its_status() {
    piped("run -", "push i32 1\ni32.add").fails(1, "--> <stdin>:2:1");
    piped("run -", "push i32 1\npush i32 0\ni32.div_s").fails(3, "--> <stdin>:3:1");
    piped("run - --dialect minimal-arithmetic --backend native", "").fails(1, "only: interpreter");
    piped("run - --dialect trustd", "").fails(1, "did you mean `trusted`?");
    for arguments in
        ["run", "run - --backend gpu", "run - --jobs 0", "run - -O7", "emit -", "run - --set x", "run - -- a"]
    {
        piped(arguments, "").fails(2, "error");
    }
    assert!(piped("--help", "").stdout.contains("Examples:"));
}

#[test]
fn set_reads_the_declared_type() {
    let set = |ty, value| {
        piped(
            &format!("run - --set unused=? --set x=0 --set x{value}"),
            &format!("extern x: {ty}\nextern.get x"),
        )
    };
    let accepted = [
        ("f64", "=1e3", "1000"),
        ("f32", ":f32=-4", "-4"),
        ("f64", "=10_000_000_000_000_000", "10000000000000000"),
        ("f64", ":f64=81234567890123456", "81234567890123460"),
        ("f64", "=10000000000000000000000000", "10000000000000000000000000"),
        ("f64", "=8.1234567890123457e16", "81234567890123460"),
        ("f64", "=0.00e5", "0"),
        ("i32", "=1E3", "1000"),
        ("i32", "=-2147483648", "-2147483648"),
        ("i32", "=0x1f", "31"),
        ("i64", "=9_007_199_254_740_993.0", "9007199254740993"),
        ("bool", "=TRUE", "true"),
        ("str", "=A=b:c", "A=b:c"),
    ];
    accepted.into_iter().for_each(|(ty, value, result)| set(ty, value).prints(&format!("{result}\n")));
    let refused = [
        ("f64", "=1,5", "holds a comma"),
        ("f64", "=1'000", "in groups"),
        ("f64", "=15%", "percentage"),
        ("f64", "=−4", "typographic minus"),
        ("f64", "=1\u{a0}000", "no-break space"),
        ("f64", "=", "empty"),
        ("f64", "=ten", "not a number"),
        ("f64", "=81234567890123457", "an integer is `x:i64`"),
        ("f64", "=81234567890123456", "more digits than f64 keeps"),
        ("f64", "=81234567890123460", "more digits than f64 keeps"),
        ("f64", ":f64=-9007199254740993.0", "`-9.007199254740992e15`"),
        ("f64", "=17000000000000000001", "keeps; a rounded number is written as `1.7e19`"),
        ("f64", "=9223372036854775808", "more digits than f64 keeps"),
        ("f32", "=16777217", "more digits than f32 keeps"),
        ("f32", "=1e-50", "would become 0"),
        ("f32", "=1e39", "out of the range of f32"),
        ("i32", "=3000000000", "out of the range of i32"),
        ("i64", "=1e999", "out of the range of i64"),
        ("i32", "=1.5", "not a whole number"),
        ("bool", "=yes", "write true or false"),
        ("i32", ":f64=1", "declares it as i32"),
    ];
    refused.into_iter().for_each(|(ty, value, cause)| set(ty, value).fails(2, cause).in_one_line());
    piped("run - --set prise=1", "extern price: f64").fails(1, "`--set price=VALUE`, not `prise`");
}

#[test]
fn only_run_needs_to_be_told_to_trust() {
    let raw = "slot cell: 4 align 4\naddr cell\npush i32 5\ni32.store\naddr cell\ni32.load";
    piped("run -", raw).fails(1, "security trusted");
    piped("run - --dialect trusted", raw).prints("5\n");
    piped("check -", raw).prints("");
    piped("check - --dialect full-default", raw).fails(1, "security trusted");
}

#[test]
fn emit_shows_air_after_the_passes() {
    let files: [(_, &[u8]); 2] =
        [("a.air", b"push i32 2\ndup\ni32.mul"), ("fold", b"dialect Fold\r\nenable constants")];
    let folder = folder(&files);
    within(&folder, "emit a.air --stage air --dialect fold").prints("push i32 4\n");
    within(&folder, "emit a.air --stage air --dialect fold -O0").prints("push i32 2\ndup\ni32.mul\n");
}

#[test]
fn stats_come_last_after_the_route_warnings_and_a_trap() {
    let outcome =
        piped("run - --stats --route --backend interpreter", "drop\npush i32 1\npush i32 0\ni32.rem_u");
    outcome.fails(3, "warning[W0101]").fails(3, "ms  verify");
    let last: serde_json::Value = serde_json::from_str(outcome.stderr.lines().last().unwrap()).unwrap();
    for key in ["compile_s", "run_s", "code_bytes"] {
        assert!(last[key].as_f64().unwrap() > 0.0, "{last}");
    }
}

#[test]
fn a_wasi_program_gets_its_arguments_and_gives_its_status() {
    let count = r#";; Exits with the number of its arguments.
        (module (import "wasi_snapshot_preview1" "args_sizes_get" (func $sizes (param i32 i32) (result i32)))
          (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32))) (memory (export "memory") 1)
          (func (export "_start") (drop (call $sizes (i32.const 0) (i32.const 4))) (call $exit (i32.load (i32.const 0)))))"#;
    piped("run - -- a b --stats d", count).fails(5, "");
    piped("run -", r#"(module (func (export "_start")))"#).prints("");
    piped("run -", r#"(module (func (export "_start") unreachable))"#).fails(3, "trap");
    piped("run - -- a", r#"(module (func (export "main") (export "_start")))"#).prints("");
    piped("run - --language wist", "fn _start() (1); let x = 1").prints("null\n");
    for start in [r#"(export "main")"#, r#"(export "_start") (param i32)"#] {
        let text = format!(
            r#"(module (import "wasi_snapshot_preview1" "proc_exit" (func (param i32))) (func {start}))"#
        );
        piped("run -", &text).fails(0, "warning[W0601]");
    }
    let exit = "wasi_snapshot_preview1.proc_exit";
    piped("run - --set x=4", &format!("extern x: i32\nimport fn {exit}(i32)\nextern.get x\ncall {exit}"))
        .fails(4, "");
    piped("check -", "(module\n(fun))").fails(1, "<stdin>:2:2");
    piped("check - --language air", "(module)").fails(1, "expected an instruction");
    within(&folder(&[("empty", b"\0asm\x01\0\0\0")]), "check empty").prints("");
}

#[test]
fn a_bad_file_or_stream_gets_one_line() {
    let folder = folder(&[
        ("junk.air", b"\x7fELF\0\xff"),
        ("junk.wasm", b"\x7fELF\0\xff\x01\x02"),
        ("latin.air", b"; milj\xf6"),
    ]);
    within(&folder, "run none.air").fails(1, "cannot read none.air").in_one_line();
    within(&folder, "run latin.air --dialect none.wistdialect")
        .fails(1, "cannot read none.wistdialect")
        .in_one_line();
    within(&folder, "check .").fails(1, "cannot read .").in_one_line();
    within(&folder, "run junk.air").fails(1, "binary").in_one_line();
    within(&folder, "run junk.wasm").fails(1, "error").in_one_line();
    within(&folder, "run latin.air").fails(1, "is not UTF-8").in_one_line();
    within(&folder, "run \x1b[2J").fails(1, "cannot read").in_one_line();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = crate::common::child::built(env!("CARGO_BIN_EXE_airloom"));
    let child =
        command.args(["run", "-"]).stdin(Stdio::piped()).stdout(writer).stderr(Stdio::piped()).spawn();
    finish(child.unwrap(), "push i32 1").fails(1, "cannot write to stdout").in_one_line();
}

#[test]
fn json_escapes_what_would_steer_a_terminal() {
    let name = "a\u{202e}\u{9b}\u{7f}\u{2028}é.air";
    let outcome = piped(&format!("check {name} --json"), "");
    outcome.fails(1, r"a\u202e\u009b\u007f\u2028é.air");
    let line: serde_json::Value = serde_json::from_str(&outcome.stderr).unwrap();
    assert!(line["message"].as_str().unwrap().contains(name));
}

#[test]
fn docs_writes_the_reference_and_notices_a_stale_page() {
    let folder = folder(&[]);
    within(&folder, "docs").fails(2, "tables/");
    fs::create_dir(folder.join("tables")).unwrap();
    within(&folder, "docs").prints("");
    within(&folder, "docs --check").prints("");
    let (page, _) = airloom::catalog::reference::PAGES[0];
    fs::write(folder.join("docs/reference").join(page), "edited").unwrap();
    within(&folder, "docs --check").fails(1, page);
    fs::write(folder.join("docs/reference/old.md"), "").unwrap();
    within(&folder, "docs").fails(1, "old.md");
}

#[test]
fn the_reference_is_current() {
    piped("docs --check", "").prints("");
}

#[test]
fn ssa_is_emitted_optimized_unless_asked_otherwise_and_read_back() {
    let sum = "push i32 2\npush i32 3\ni32.add";
    let converted = "b0:\n  v0 = i32.add i32 2, i32 3\n  return v0\n";
    piped("emit - --stage ssa -O0", sum).prints(converted);
    piped("emit - --stage ssa", sum).prints("b0:\n  return i32 5\n");
    assert!(piped("emit - --stage dot", sum).stdout.contains(r#"[label="b0:\l  return i32 5\l"]"#));

    let folder = folder(&[("sum.ssa", converted.as_bytes()), ("bad.ssa", b"return v0")]);
    within(&folder, "run sum.ssa").prints("5\n");
    within(&folder, "emit sum.ssa --stage ssa -O0").prints(converted);
    within(&folder, "emit sum.ssa --stage air").prints("push i32 5\n");
    within(&folder, "check bad.ssa").fails(1, "bad.ssa:1:8");
}

#[test]
fn wist_runs_from_a_file_or_an_argument() {
    let folder = folder(&[("rule.wist", b"if member then price / count else price")]);
    let run = "run rule.wist --set member=TRUE --set price=1e3 --set count:int=-8 --set spare:str=x";
    within(&folder, run).prints("-125\n");
    within(&folder, "check rule.wist --set member=true --set prices=1 --set count=1")
        .fails(1, "did you mean `prices`?");
    piped("eval -2**2", "").prints("-4\n");
    piped("eval -O0 --7/2 --dialect full-default", "").prints("3.5\n");
    piped("eval 1/0 --dialect full-default-native", "").fails(3, "--> <eval>:1:2");
    piped("eval id%10 --set id=81234567890123457", "").fails(2, "`id:i64`").in_one_line();
    piped("eval x --set x=DE", "").fails(2, "x:str=").in_one_line();
    piped("eval x --set x=1,5", "").fails(2, "comma").in_one_line();
}

#[test]
fn fuel_stops_a_program_in_any_language() {
    piped("eval while(true)() --fuel 1000", "").fails(3, "out of fuel");
    piped("eval 1+1 --fuel 1", "").prints("2\n");
    piped("run - --fuel 1000 -O0", "again:\njmp again").fails(3, "out of fuel");
    piped("run - --fuel 1000", "(module (func (export \"_start\") (loop (br 0))))").fails(3, "out of fuel");
}

#[test]
#[cfg(jit_host)]
fn c_is_called_only_under_trust_and_on_native() {
    let program = "import fn abs(i32) -> i32\npush i32 -4\ncall abs";
    piped("run - --dialect trusted", program).prints("4\n");
    piped("run -", program).fails(1, "under `--dialect trusted`");
    piped("run - --dialect trusted --backend interpreter", program).fails(1, "cannot reach `abs`");
    piped("run - --dialect trusted --library ./missing.so", program).fails(2, "missing.so");
}

#[test]
#[cfg(not(jit_host))]
fn a_host_without_a_jit_interprets_and_cross_builds() {
    piped("run -", "push i32 7").prints("7\n");
    piped("run - --backend native", "push i32 7").fails(1, "needs Linux on x86-64 or AArch64");
    piped("run - --dialect trusted", "import fn abs(i32) -> i32")
        .fails(1, "calling C needs Linux on x86-64 or AArch64");
    let folder = folder(&[("a.air", b"push i32 7")]);
    within(&folder, "build a.air --object --format elf -o a.o").prints("");
    assert!(fs::read(folder.join("a.o")).unwrap().starts_with(b"\x7fELF"));
}

#[test]
fn a_text_without_an_extension_is_read_in_its_own_language() {
    for text in
        ["1+2", "(1 + 2)", "// c\nlet x = 3\nx", "fn f(a) (a)\nf(3)", "push i32 3", "b0:\n return i32 3"]
    {
        piped("run -", text).prints("3\n");
    }
    piped("run - --dialect full-default-native", "(1l + 2l)").prints("3\n");
    piped("run -", "psh i32 1\npush i32 2").fails(1, "did you mean `push`");
    piped("run -", "1 +").fails(1, "found the end of the text");
    piped("run -", "let x = 1\nx +").fails(1, "<stdin>:2:");
    piped("run -", "push i32 1\ni32.ad").fails(1, "did you mean `i32.add`");
}

#[test]
fn an_input_can_be_declared_without_a_value() {
    piped("check -", "price * 2").fails(1, "with `--set NAME=VALUE`");
    piped("check - --set price:f64", "price * 2").prints("");
    piped("run - --set price:f64", "price * 2").fails(1, "has no value");
    piped("run - --set x:str --set x=007", "x").prints("007\n");
    piped("run - --set x=1_", "x").fails(2, "not between digits");
    piped("run - --set name:str", "len(name)").fails(1, "has no value");
}

#[test]
fn likely_slips_are_named() {
    let folder = folder(&[
        ("a.air", b"nop"),
        ("good.wistdialect", b"dialect D"),
        ("bad.wistdialect", b"dialect D\nenable Nope"),
    ]);
    within(&folder, "check good.wistdialect").prints("");
    within(&folder, "check bad.wistdialect").fails(1, "bad.wistdialect:2");
    within(&folder, "eval --abs(1)").prints("1\n");
    for (arguments, cause) in [
        ("run good.wistdialect", "pass it as --dialect"),
        ("eval --stat 1", "--stats"),
        ("eval -O2 1", "invalid value '2' for '-O"),
        ("eval -x 1", "'-x'"),
        ("eval -1 --stat", "--stats"),
        ("build a.air -o a.o", "needs --object"),
        ("build a.air -o b.wist", "like a source file"),
        ("check a.air --library ./a.so", "runs nothing"),
        ("run a.air --library ./a.so", "needs a trusted dialect"),
    ] {
        within(&folder, arguments).fails(2, cause);
    }
}

#[test]
#[cfg(jit_host)]
fn a_wild_raw_pointer_is_not_taken_for_a_sandboxed_access() {
    use std::os::unix::process::ExitStatusExt;
    let folder = folder(&[("a.air", b"push ptr 4096\ni32.load")]);
    assert_eq!(start(&folder, "run a.air --dialect trusted").wait().unwrap().signal(), Some(libc::SIGSEGV));
}
