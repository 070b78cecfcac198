//! The CIL backend, beyond what it shows as a configuration of the other tests. `.ci/cil` also runs those that are ignored.

mod backend;
#[path = "../common/mod.rs"]
mod common;
mod files;
mod numbers;
mod running;

use std::path::{Path, PathBuf};
use std::{env, fs, thread};

use airloom::backend::{Backend, Cil};
use airloom::catalog::{Intrinsic, Opcode, Type};
use airloom::engine::{Builder, Input};
use airloom::{Dialect, Engine, Limits, air, catalog, diag, runtime};

fn runtime_command() -> PathBuf {
    env::var_os("AIRLOOM_CIL_RUNTIME").expect("AIRLOOM_CIL_RUNTIME names mono or dotnet").into()
}

fn builder() -> Builder {
    Engine::builder(Dialect::default()).add_backend(common::keeping::Keeping::default()).backend("cil")
}

fn air(text: &str) -> Input {
    Input::air(text.replace(" | ", "\n").into())
}

/// An empty folder of the current test's own.
fn empty_folder() -> PathBuf {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR"))
        .join("cil")
        .join(thread::current().name().unwrap().replace("::", "-"));
    _ = fs::remove_dir_all(&path);
    fs::create_dir_all(&path).unwrap();
    path
}

#[test]
fn the_backend_works_from_another_crate() {
    let build =
        || Engine::default().build(Input::air(include_str!("../../docs/examples/gcd.air").into())).unwrap();
    let outside = build().write(&backend::cil::Cil::named("Gcd")).unwrap();
    assert_eq!(outside, build().write(&Cil::named("Gcd")).unwrap());
}

/// The other tests pass over what the backend refuses, so a row that went missing would not show there.
#[test]
fn no_row_has_gone_missing() {
    let supported = Cil::default().capabilities();
    let opcodes = Opcode::ALL.iter().filter(|&&opcode| !supported.has_opcode(opcode));
    assert_eq!(
        Vec::from_iter(opcodes.map(|opcode| opcode.name())),
        ["call_ptr", "addr", "va.arg", "exn.new", "exn.values", "rethrow", "catch"]
    );
    assert!(
        [Type::Bool, Type::Str, Type::Func].iter().all(|&ty| supported.has_type(ty))
            && !supported.has_type(Type::V128)
    );
    // A new intrinsic needs no IL, so this is a floor.
    let count = Intrinsic::built_in().filter(|&row| supported.has(row)).count();
    assert!(count >= 252, "only {count} intrinsics have a row");
}

#[test]
fn the_reference_says_what_is_refused() {
    let (supported, page) =
        (Cil::default().capabilities(), fs::read_to_string("docs/reference/intrinsics.md").unwrap());
    for row in Intrinsic::built_in() {
        let is_its =
            |line: &&str| line.trim_start_matches("| `").split([' ', '`']).next() == Some(row.name());
        assert_eq!(
            page.lines().find(is_its).unwrap().ends_with("| refused |"),
            !supported.has(row),
            "{row:?}"
        );
    }
}

#[test]
fn what_is_left_out_is_refused_by_name_and_place() {
    let cases = [
        ("memory heap: 1 | push i32 0 | memory.i32.load", "`memory.i32.load`", 3),
        ("nop | push v128 1", "the type v128", 2),
        ("table funcs: func 1 | table.size funcs", "`table.size`", 2),
        ("nop | export memory heap: 1", "the memory `heap`", 2),
        ("export fn main(argc: i32, argv: ptr) { | nop | }", "a `main` with `argv`", 2),
        (
            "import fn printf(i32, ...) | push i32 1 | push i32 2 | call printf(i32, i32)",
            "a variadic call",
            4,
        ),
    ];
    let engine = Engine::builder(Dialect::preset("trusted").unwrap()).backend("cil").build().unwrap();
    for (text, what, line) in cases {
        let errors = engine.build(air(text)).and_then(|build| build.write(&Cil::default())).unwrap_err();
        assert_eq!(errors[0].message, format!("the cil backend does not support {what}"));
        assert!(errors.to_string().contains(&format!("<text>:{line}:")), "{errors}");
    }
}

#[test]
fn a_method_too_large_for_dotnet_is_a_diagnostic() {
    let locals = String::from_iter((0..66_000).map(|index| format!("local v{index}: i32\n")));
    let errors = Engine::default().build(air(&(locals + "nop"))).unwrap().write(&Cil::default()).unwrap_err();
    assert_eq!(errors[0].code, diag::Code::Limit);
}

#[test]
fn the_interpreter_is_the_default_beside_cil() {
    let default = |backends: &str| {
        let dialect = Dialect::parse(&format!("dialect D\nbackend {backends}").into()).unwrap();
        Engine::new(dialect).unwrap().backend().name()
    };
    assert_eq!(["cil,interpreter", "cil"].map(default), ["interpreter", "cil"]);
}
