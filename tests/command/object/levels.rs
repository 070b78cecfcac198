//! Whether a program builds, and whether it is linked, never depends on `-O`.

use airloom::air::passes::Stage;
use airloom::air::{self, Verified};
use airloom::backend::object::Output;
use airloom::diag::{Code, Source};
use airloom::dialect::Dialect;
use airloom::engine::{Engine, Input};

use super::Folder;

/// Code that optimization removes.
fn never(code: &str) -> String {
    format!("push bool true|jmp_if end|{code}|end:")
}

#[test]
fn what_optimization_would_remove_is_refused_all_the_same() {
    let folder = Folder::new();
    for (code, options, cause) in [
        ("push dec 1.5|dup|dec.mul|dup|dec.eq".to_owned(), "", "`dec.mul`"),
        (format!("memory m: 1|{}", never("memory.size|drop")), "", "`memory.size`"),
        (format!("import fn vfork()|{}", never("call vfork")), "", "returns twice"),
        (format!("import fn \"a@b\"()|{}", never("call \"a@b\"")), "", "`@`"),
        ("export fn sin() {|}|push f64 1|f64.sin".to_owned(), "", "`sin` and needs it"),
        (format!("export fn h() {{|}}|{}", never("trap Unreachable")), "--trap-handler h", "(i32, i32)"),
    ] {
        folder.with_air("a.air", &code);
        for kind in ["", "--object"] {
            let [plain, optimized] = ["-O0", "-O1"]
                .map(|level| folder.run(&format!("airloom build a.air -o out {options} {kind} {level}")));
            assert!(plain.status == 1 && plain.stderr.contains(cause), "{code} {kind}: {plain:?}");
            assert_eq!(plain, optimized, "{code} {kind}");
        }
    }
}

#[test]
fn what_optimization_would_remove_is_linked_all_the_same() {
    let folder = Folder::new();
    folder
        .with("a.wist", "cos(0)")
        .with_air("absent.air", &format!("import fn absent()|{}", never("call absent")));
    folder.with("a.ssa", folder.all(&["airloom emit a.wist --stage ssa -O0"]));
    for level in ["-O0", "-O1"] {
        for file in ["a.wist", "a.ssa"] {
            let build = format!("airloom build {file} {level} -o out");
            assert_eq!(folder.all(&[&build, "./out"]), "1\n");
            folder.refuses(&format!("env CC=absent {build}"), 1, &["E0903"]);
            folder.refuses(&format!("{build} --object --target x86_64 --abi win64"), 1, &["needs `cos`"]);
        }
        folder.refuses(&format!("airloom build absent.air {level} -o out"), 1, &["undefined", "absent"]);
    }
}

#[test]
fn only_the_functions_that_stay_in_the_file_count() {
    let folder = Folder::new();
    let size = "memory m: 1|export fn size() -> i32 {|memory.size|}";
    for level in ["-O0", "-O1"] {
        let build = format!("airloom build a.air {level} -o out");
        assert_eq!(folder.with_air("a.air", &format!("{size}|push i32 7")).all(&[&build, "./out"]), "7\n");
        folder.refuses(&format!("{build} --object"), 1, &["`memory.size`"]);
        // A library could call the export, and so could whatever gets its address.
        for rest in ["push f64 0|f64.cos", "func.ref size", "addr size"] {
            folder.with_air("a.air", &format!("{size}|{rest}")).refuses(&build, 1, &["`memory.size`"]);
        }
    }
}

#[test]
fn what_a_stage_brings_in_is_linked_or_refused() {
    let link = |replacement: &'static str| {
        let replace = Stage::pass("replace", move |_: Verified, _| {
            air::verify(air::parse(&Source::new("stage", replacement))?)
        });
        let engine = Engine::builder(Dialect::default()).before_backend(replace).build()?;
        engine.build(Input::air("push f64 5".into()))?.link(Output::Executable)
    };
    let folder = Folder::new();
    link("global x: f64\nglobal.get x\nf64.cos").unwrap().save(folder.0.join("saved")).unwrap();
    assert_eq!(folder.all(&["cp saved copy", "./copy"]), "1\n");
    for refused in ["memory m: 1\nmemory.size", "global x: date\nglobal.get x\ndate.year"] {
        assert_eq!(link(refused).unwrap_err()[0].code, Code::AheadOfTime, "{refused}");
    }
}
