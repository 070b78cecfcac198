//! Static executables, compared with `airloom run`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use airloom::catalog::{Intrinsic, Type, TypeSpec};
use airloom::diag::Source;

use super::Folder;
use crate::common::child::built;
use crate::common::values::list;
use crate::common::values::push;

#[test]
fn every_type_of_result_prints_as_run_prints_it() {
    let folder = Folder::new();
    let long = "long ".repeat(1000);
    let cases = [
        ("", "null"),
        ("nop", "null"),
        ("push bool true", "true"),
        ("push bool false", "false"),
        ("push i32 -2147483648", "-2147483648"),
        ("push i64 -9223372036854775808", "-9223372036854775808"),
        ("push i64 0", "0"),
        ("push f32 0.1", "0.1"),
        ("push f64 -0.0", "-0"),
        ("push f64 1e21", "1000000000000000000000"),
        ("push v128 0xf1_0000000000a00b02", "0x00000000000000f10000000000a00b02"),
        ("push v128 -2", "0xfffffffffffffffffffffffffffffffe"),
        ("push ptr null", "null"),
        ("push ptr 0xfedcba9876543210", "0xfedcba9876543210"),
        ("push ref null", "null"),
        ("slot s: 8|addr s|push i64 -1|i64.store|addr s|ref.load", "ref 18446744073709551615"),
        ("fn f() {|}|func.ref f", "func"),
        ("local f: func|local.get f", "null"),
        ("local s: str|local.get s", ""),
        (r#"str.const "miljö\0\x1b[0m""#, "miljö\0\x1b[0m"),
        (&format!("str.const \"{long}\""), &long),
    ];
    for (code, printed) in cases {
        assert_eq!(
            folder.with_air("a.air", code).matches_run("a.air").unwrap().stdout,
            format!("{printed}\n")
        );
    }
    let command = r#"(module (func (export "_start")))"#;
    assert_eq!(folder.with("a.wat", command).matches_run("a.wat").unwrap().stdout, "");
    folder.with("a.wist", "7").all(&["airloom build a.wist -o program"]);
    folder.refuses("./program > /dev/full", 1, &["cannot write to stdout"]);
}

/// A baseline processor has no instruction for some of them.
#[test]
fn every_operation_on_vectors_can_be_built() {
    let mut code = "local digest: v128|".to_owned();
    for info in Intrinsic::built_in()
        .map(Intrinsic::info)
        .filter(|info| info.results == [TypeSpec::Fixed(Type::V128)])
    {
        for example in info.examples {
            for (ty, text) in info.params.iter().map(|ty| ty.or(Type::V128)).zip(example.arguments) {
                // What comes from a global is not folded.
                let name = format!("g{}", code.len());
                code += &format!("global {name}: {ty} = {text}|global.get {name}|");
            }
            code += &format!("{} {}|", info.name, list(example.immediates));
            code += "local.get digest|push i32 3|i64x2.shl|local.get digest|i64x2.add|i64x2.add|local.set digest|";
        }
    }
    assert!(code.contains("i8x16.shuffle") && code.contains("f32x4.ceil"));
    assert!(Folder::new().with_air("a.air", &(code + "local.get digest")).matches_run("a.air").is_some());
}

/// A program that makes a run file's last call that traps, or else all that return, and gives a digest of the results.
fn program_of_calls(text: &str, with_trap: bool) -> Option<String> {
    let module = airloom::air::parse(&Source::new("file", text)).ok()?;
    let decls = module.declarations();
    let requests = text.lines().filter_map(|line| line.strip_prefix("; call: ")?.split_once(" => "));
    let (traps, returns): (Vec<_>, Vec<_>) =
        requests.partition(|request| request.1.starts_with("trap") || request.1.starts_with("throws"));
    let mut code = String::new();
    for (request, _) in if with_trap { &traps[traps.len().checked_sub(1)?..] } else { &returns } {
        let (name, arguments) = request.split_once(' ').unwrap_or((request, ""));
        let signature = decls.signature_of(decls.functions().find(|function| function.1 == name)?.0);
        code.extend(
            signature.params().iter().zip(arguments.split(' ')).map(|(&ty, text)| push(ty, text) + "|"),
        );
        let listed = if signature.to_string().contains("...") {
            format!("({})", crate::common::values::list(signature.params()))
        } else {
            String::new()
        };
        code += &format!("call {name}{listed}|");
        for ty in signature.results().iter().rev() {
            code += match ty {
                Type::Bool => "i32.from_bool|i64.extend_i32_u",
                Type::I32 => "i64.extend_i32_u",
                Type::I64 => "nop",
                Type::F32 => "f64.promote_f32|call digest_bits",
                Type::F64 => "call digest_bits",
                Type::Str => "str.len",
                Type::V128 => "dup|i64x2.extract_lane 0|push i64 3|i64.mul|swap|i64x2.extract_lane 1|i64.add",
                _ => "drop|push i64 1",
            };
            code += "|local.get digest|i64.xor|push i64 0x9e3779b97f4a7c15|i64.mul|push i64 29|i64.rotl|local.set digest|";
        }
    }
    let bits = "fn digest_bits(x: f64) -> i64 {|local.get x|i64.reinterpret_f64|push i64 1|local.get x|dup|f64.eq|select|}";
    (!code.is_empty()).then(|| {
        format!("{text}\n") + &format!("{bits}|local digest: i64|{code}local.get digest").replace('|', "\n")
    })
}

#[test]
fn golden_files_print_what_run_prints() {
    let (folder, mut built) = (Folder::new(), 0);
    let entries = walkdir::WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("testdata/run"));
    let paths = entries.into_iter().map(|entry| entry.unwrap().into_path());
    for path in paths.filter(|path| path.is_file()) {
        let (text, name) = (fs::read_to_string(&path).unwrap(), path.file_name().unwrap().to_str().unwrap());
        let mut check = |text: &str, arguments: &str| {
            built += folder.with(name, text).matches_run(&format!("{name} {arguments}")).iter().count();
        };
        let inputs = text.lines().filter_map(|line| line.strip_prefix("// input: ")?.split_once(' '));
        let externs = text.lines().filter_map(|line| line.strip_prefix("extern ")?.split_once(": "));
        let bindings: Vec<_> =
            inputs.chain(externs).map(|(name, rest)| (name, rest.split(' ').next().unwrap())).collect();
        let dialect =
            text.lines().find_map(|line| line.split_once(" dialect: ")).map_or("trusted", |it| it.1);
        if dialect.ends_with(".wistdialect") {
            folder.with(dialect, fs::read_to_string(path.with_file_name(dialect)).unwrap());
        }
        for (request, _) in text.lines().filter_map(|line| line.split_once(" run:")?.1.split_once("=>")) {
            let set = |&(name, ty): &(&str, &str)| {
                let given = request.split(' ').find_map(|word| word.strip_prefix(name)?.strip_prefix('='));
                format!(" --set {name}:{ty}={}", given.unwrap_or(if ty == "bool" { "false" } else { "0" }))
            };
            check(&text, &format!("--dialect {dialect}{}", bindings.iter().map(set).collect::<String>()));
        }
        for with_trap in [false, true].into_iter().filter(|_| bindings.is_empty()) {
            // Unoptimized, the calls are not folded away.
            program_of_calls(&text, with_trap)
                .inspect(|text| check(text, &format!("-O0 --dialect {dialect}")));
        }
    }
    assert!(built >= 40, "only {built} were built");
}

#[test]
fn traps_say_where_and_exit_with_3() {
    let folder = Folder::new();
    let trap =
        folder.with("a.wist", "let größe = 1\n\ngröße + i32(x)").matches_run("a.wist --set x=nan").unwrap();
    assert_eq!((trap.status, &*trap.stderr), (3, "trap: invalid conversion to integer\n --> a.wist:3:9\n"));
    folder.with("a.wist", "fn f(x) -> f64 (f(x + 1) * f(x))\nf(0)").all(&["airloom build a.wist -o program"]);
    for limit in ["512", "hard"] {
        folder.refuses(
            &format!("bash -c 'ulimit -S -s {limit}; exec ./program'"),
            3,
            &["trap: call stack exhausted"],
        );
    }
    folder.with_air("a.air", "push ptr 8|i32.load").all(&["airloom build a.air -o program"]);
    assert_eq!(folder.run("./program").status, -libc::SIGSEGV);
}

#[test]
fn an_executable_is_static_reproducible_and_never_writable_where_it_runs() {
    let folder = Folder::new();
    folder.with("a.wist", r#"if x % 3 == 2 then "two" else "other""#);
    folder.all(&[
        "airloom build a.wist --set x=8 -o a",
        "airloom build a.wist --set x=8 --jobs 2 -o b",
        "cmp a b",
    ]);
    let segments = folder.all(&["readelf -lW a"]);
    let lines = segments.lines().filter_map(|line| line.rsplit_once(" 0x1000"));
    let flags = lines.filter(|it| ["", "0"].contains(&it.1)).map(|(line, _)| line[line.len() - 3..].trim());
    assert_eq!(flags.collect::<Vec<_>>(), ["R", "R", "R E", "RW", "R", "R", "RW"], "{segments}");
    assert!(!segments.contains("INTERP") && folder.all(&["nm a"]).contains(" t airloom.f64.rem"));
    assert_ne!(fs::metadata(folder.0.join("a")).unwrap().permissions().mode() & 0o100, 0);
}

#[test]
fn an_exported_main_is_the_entry_and_gives_the_status() {
    let folder = Folder::new();
    let status = |code: &str, options: &str| {
        let outcome = folder.with_air("a.air", code).matches_run(&format!("a.air {options}")).unwrap();
        assert_eq!(outcome.stdout, "", "{code}");
        outcome.status
    };
    assert_eq!(status("export fn main() -> i32 {|push i32 7|}", ""), 7);
    assert_eq!(status("export fn main() {|}", ""), 0);
    assert_eq!(status("export fn main() -> i32 {|trap Unreachable|}", ""), 3);
    assert_eq!(
        status("extern s: str|export fn main() -> i32 {|extern.get s|str.len|i32.wrap_i64|}", "--set s=four"),
        4
    );

    // The count, the second argument's first byte, and the null that ends the list.
    let sum = "export fn main(argc: i32, argv: ptr) -> i32 {|local.get argc|\
        local.get argv|push i64 16|ptr.add|ptr.load|i32.load8_u|i32.add|\
        local.get argv|push i64 24|ptr.add|i32.load|i32.add|}";
    folder.with_air("a.air", sum).all(&["airloom build a.air -o program"]);
    for start in [
        "./program",
        "airloom run a.air --dialect trusted --",
        "airloom run a.air --dialect trusted --backend interpreter --",
    ] {
        assert_eq!(folder.run(&format!("{start} x A")).status, 3 + 65, "{start}");
    }
}

#[test]
fn a_main_that_cannot_be_the_entry_is_refused() {
    let folder = Folder::new();
    for (code, cause) in [
        ("nop|export fn main() -> i32 {|push i32 7|}", "two entries"),
        ("|export fn main(x: f64) {|}", "signature (f64)"),
        ("|export fn main() -> i64 {|push i64 7|}", "signature () -> i64"),
    ] {
        for line in ["airloom build a.air -o program", "airloom run a.air"] {
            folder.with_air("a.air", code).refuses(line, 1, &[cause, "a.air:2:"]);
        }
        folder.all(&["airloom build a.air --object -o a.o"]);
    }
    let private = folder.with_air("a.air", "call main|fn main() -> i32 {|push i32 7|}").matches_run("a.air");
    assert_eq!(private.unwrap().stdout, "7\n");
    let called = "push f64 3|call main|export fn main(x: f64) -> f64 {|local.get x|}";
    assert_eq!(folder.with_air("a.air", called).matches_run("a.air").unwrap().stdout, "3\n");
    folder.with("a.wat", r#"(module (func $main (export "main")) (start $main))"#);
    folder.refuses("airloom run a.wat", 0, &["W0601"]);
}

#[test]
fn a_result_arrives_whole_through_a_pipe_that_does_not_block() {
    let (folder, text) = (Folder::new(), "0123456789".repeat(20_000));
    folder.with("a.air", format!("str.const \"{text}\"")).all(&[
        "airloom build a.air -o program",
        "airloom build a.air --object -o a.o",
        "cc a.o -o linked",
    ]);
    for name in ["program", "linked"] {
        let printed = crate::streams::through_full_pipe(built(folder.0.join(name)), Command::stdout);
        assert!(printed == format!("{text}\n").as_bytes(), "{name} printed {} bytes", printed.len());
    }
}
