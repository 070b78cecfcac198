//! The assemblies that `airloom build --target cil` writes, as processes and from C#.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::common::keeping::keep;
use crate::{empty_folder, runtime_command};

/// The exit status, stdout and stderr.
type Ending = (i32, String, String);

fn finish(command: &mut Command, folder: &Path) -> Ending {
    let output = command.current_dir(folder).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), stdout, stderr)
}

fn airloom(folder: &Path, line: &str) -> Ending {
    finish(Command::new(env!("CARGO_BIN_EXE_airloom")).args(line.split_whitespace()), folder)
}

/// Builds `Rule.dll` from a source file.
fn build(folder: &Path, file: &str, text: &str, options: &str) -> Vec<u8> {
    fs::write(folder.join(file), text.replace(" | ", "\n")).unwrap();
    let (status, _, errors) = airloom(folder, &format!("build {file} --target cil -o Rule.dll {options}"));
    assert_eq!(status, 0, "{errors}");
    let bytes = fs::read(folder.join("Rule.dll")).unwrap();
    keep(&bytes);
    bytes
}

fn start(folder: &Path, assembly: &str) -> Ending {
    // A language with a decimal comma, and another minus sign.
    finish(Command::new(runtime_command()).arg(assembly).env("LC_ALL", "sv_SE.UTF-8"), folder)
}

/// Compiles C# against `Rule.dll`, runs it, and gives what it prints.
fn from_c_sharp(folder: &Path, source: &str) -> String {
    fs::write(folder.join("Caller.cs"), source).unwrap();
    let (status, said, errors) = finish(Command::new("mcs").args(["Caller.cs", "-r:Rule.dll"]), folder);
    assert_eq!(status, 0, "{said}{errors}");
    fs::copy(folder.join("Rule.runtimeconfig.json"), folder.join("Caller.runtimeconfig.json")).unwrap();
    let (status, printed, errors) = start(folder, "Caller.exe");
    assert_eq!(status, 0, "{printed}{errors}");
    printed
}

#[test]
fn the_same_input_gives_the_same_bytes() {
    let (folder, text) = (empty_folder(), include_str!("../../docs/examples/shipping.wist"));
    let bytes =
        |weight| build(&folder, "rule.wist", text, &format!("--set weight={weight} --set country:str=SE"));
    assert!(bytes(1) == bytes(1) && bytes(1) != bytes(2));
    let configuration = fs::read_to_string(folder.join("Rule.runtimeconfig.json")).unwrap();
    assert!(serde_json::from_str::<serde_json::Value>(&configuration).unwrap()["runtimeOptions"].is_object());
}

#[test]
fn wrong_usage_and_a_missing_runtime_are_explained() {
    let folder = empty_folder();
    fs::write(folder.join("one.wist"), "1").unwrap();
    for (line, status, message) in [
        ("build one.wist --target cil --object -o a.dll", 2, "--object is for native code"),
        ("build one.wist --target cil --backend native -o a.dll", 2, "--backend cannot choose another"),
        ("build one.wist --backend cil -o a.dll", 2, "write --target cil"),
        (
            "build one.wist --target cil --dialect minimal-arithmetic -o a.dll",
            1,
            "does not expose the cil backend",
        ),
        ("emit one.wist --target cil --stage mir", 2, "cil has no stage mir"),
    ] {
        let (found, _, errors) = airloom(&folder, line);
        assert!(found == status && errors.contains(message), "`{line}` gives {found}: {errors}");
    }
    let mut bare = Command::new(env!("CARGO_BIN_EXE_airloom"));
    let (status, printed, errors) = finish(bare.args(["eval", "1", "--backend", "cil"]).env_clear(), &folder);
    assert!(
        (status, &*printed) == (1, "") && errors.contains("neither `dotnet` nor `mono` is installed"),
        "{errors}"
    );
}

#[test]
#[ignore = "needs .NET"]
fn an_assembly_ends_as_run_does() {
    let folder = empty_folder();
    for (file, text, options) in [
        ("a.wist", "miljöavgift / -3", "--set miljöavgift=1"),
        ("a.wist", "x > 1", "--set x=2"),
        ("a.wist", "id - 1", "--set id:i64=-9007199254740993"),
        ("a.wist", "name", "--set name:str=𝄞ö"),
        ("a.wist", "while x > 0 (x = x + 1)", "--set x=1 --fuel 1000"),
        ("a.wist", "round(price * -1.19, 2) * 1.0m", "--set price:dec=2.50"),
        ("a.wist", "day + 30", "--set day:date=0099-12-24"),
        ("a.wist", "upper(name + name)", "--set name:str=ß"),
        ("a.air", "push date -800000", ""),
        ("a.air", "push date -719163", ""),
        ("a.air", "push date 3000000", ""),
        ("a.air", "nop", ""),
        ("a.air", "push f32 0.1", ""),
        ("a.air", "push f64 -0.0", ""),
        ("a.air", "push ptr 0xabc", ""),
        ("a.air", "fn f() { | } | func.ref f", ""),
        ("a.air", "export fn main() -> i32 { | push i32 7 | }", ""),
        ("a.air", "; ö | push i32 1 | push i32 0 |   i32.div_s", ""),
        ("a.air", "loc \"a.ml\" 12 5 | push i32 1 | push i32 0 | i32.div_s", ""),
        (
            "a.air",
            "loc \"a.ml\" 1 1 | push i32 1 | dup | i32.div_s | push i32 0 | loc \"b.ml\" 7 | i32.div_s",
            "",
        ),
        ("a.air", "fn f() { | call f | } | call f", ""),
    ] {
        build(&folder, file, text, options);
        let (expected, found) =
            (airloom(&folder, &format!("run {file} {options}")), start(&folder, "Rule.dll"));
        assert_eq!((found.0, &found.1), (expected.0, &expected.1), "{text}: {}", found.2);
        // `run` adds an excerpt, and where the stack runs out is exempt.
        let shown = if text.contains("call f") { 1 } else { 2 };
        let start =
            |errors: &str| Vec::from_iter(errors.lines().take(shown).map(|line| line.trim().to_owned()));
        assert_eq!(start(&found.2), start(&expected.2), "{text}");
    }
    for (text, message) in
        [("extern x: i32", "the binding `x: i32` has no value"), ("import fn f()", "the import `f`")]
    {
        build(&folder, "a.air", text, "");
        let (status, _, errors) = start(&folder, "Rule.dll");
        assert!(status == 1 && errors.contains(message), "{errors}");
    }
}

#[test]
#[ignore = "needs .NET"]
fn c_sharp_reaches_all_that_is_public() {
    let folder = empty_folder();
    let program = r#"extern limit: i32 | extern "unit name": str | extern count: i64
        export global calls: i32 = 0 | import global Fuel: f64 | import fn "env.split"(f64) -> (i32, str)
        export fn split(x: f64) -> (i32, str, f64) { | local.get x | call "env.split" | global.get Fuel | }
        export fn deep() { | call deep | }
        global.get calls | push i32 1 | i32.add | global.set calls
        extern.get "unit name" | str.len | extern.set count
        push i32 12 | extern.get limit | i32.div_s"#;
    build(&folder, "rule.air", program, "");
    let printed = from_c_sharp(&folder, include_str!("Caller.cs"));
    let expected =
        "4 2 1\nDivideByZero 24:1 0 2\n7 [] 3\nHost 9 a host function failed: negative\nStackExhausted\n0\n";
    assert_eq!(printed, expected);
}

#[test]
#[ignore = "needs .NET"]
fn floats_and_text_print_as_in_rust() {
    let (folder, mut rng) = (empty_folder(), fastrand::Rng::with_seed(0));
    let powers =
        (0..2047).step_by(7).chain([1, 979, 998, 2046]).flat_map(|it: u64| [it << 52, (it << 52) + 1]);
    let mut doubles = Vec::from_iter(powers.map(f64::from_bits));
    doubles.extend([
        1e23,
        9.5,
        0.3,
        1e21,
        5e-324,
        f64::MAX,
        f64::NAN,
        f64::NEG_INFINITY,
        2f64.powi(50) + 0.25,
    ]);
    doubles.extend((0..300).flat_map(|_| [f64::from_bits(rng.u64(..)), f64::from(rng.i32(..)) / 1000.0]));
    let singles = Vec::from_iter(
        (0..255 << 23).step_by(1 << 23).chain((0..300).map(|_| rng.u32(..))).map(f32::from_bits),
    );
    let text = "a\t\r\n\u{1b}[\u{7f}\u{9f}\u{a0}\u{2028}\u{202e}\u{2069}𝄞";
    let lines = doubles.iter().map(|it| format!("f64 {}\n", it.to_bits() as i64));
    let lines = lines.chain(singles.iter().map(|it| format!("f32 {}\n", it.to_bits() as i32)));
    fs::write(folder.join("floats"), String::from_iter(lines)).unwrap();
    fs::write(folder.join("text"), text).unwrap();

    build(&folder, "a.air", "push f64 1", "");
    let printed = from_c_sharp(&folder, include_str!("Printing.cs"));
    let expected = doubles.iter().map(f64::to_string).chain(singles.iter().map(f32::to_string));
    let expected = Vec::from_iter(expected.chain([airloom::diag::printable(text).into_owned()]));
    assert_eq!(printed.lines().count(), expected.len());
    printed.lines().zip(expected).for_each(|(found, expected)| assert_eq!(found, expected));
}
