//! Executables that use C, which the system's C compiler links.

use std::fs;

use airloom::backend::Processor;
use airloom::backend::object::{Abi, Format, Output, Target};
use airloom::diag::Code;
use airloom::engine::{Engine, Input};

use super::Folder;

/// Leaves `before ` in C's buffer.
const PRINT: &str =
    r#"import fn printf(ptr, ...) -> i32|data text = "before \0"|addr text|call printf(ptr) -> i32|drop"#;

const ENDLESS: &str =
    "fn f(x: i64) -> i64 {|local.get x|call f|local.get x|call f|i64.mul|}|push i64 1|call f";

#[test]
fn the_maths_library_needs_no_option_and_the_bytes_repeat() {
    let folder = Folder::new();
    folder.with("a.wist", "sin(x) + x ** 1.5");
    assert_eq!(folder.matches_run("a.wist --set x=4").unwrap().stdout, format!("{}\n", 4f64.sin() + 8.0));
    folder.all(&[
        "mkdir temporary",
        "env TMPDIR=temporary airloom build a.wist --set x=4 --verify-each -o again",
    ]);
    assert_eq!(folder.all(&["cmp program again", "ls -A temporary"]), "");
}

#[test]
fn a_library_is_linked_and_sees_the_exports() {
    let folder = Folder::new();
    let library = "extern int base; int twice(int); int offset = 2;
        int apply(int x) { return twice(x) + base; }";
    folder.with("apply.c", library).with_air(
        "a.air",
        "import fn apply(i32) -> i32|import global offset: i32|export global base: i32 = 100|\
        export fn twice(x: i32) -> i32 {|local.get x|dup|i32.add|}|\
        push i32 20|call apply|global.get offset|i32.add",
    );
    folder.all(&["mkdir shared archive", "cc -shared -fPIC apply.c -o shared/libapply.so"]);
    folder.all(&["cc -c -fPIC apply.c", "ar rc archive/libapply.a apply.o"]);
    for options in ["-L shared -l apply", "-Larchive -lapply -O0", "-L archive -l dl -l :libapply.a"] {
        let build = format!("airloom build a.air -o program {options}");
        assert_eq!(folder.all(&[&build, "env LD_LIBRARY_PATH=shared ./program"]), "142\n");
        assert!(folder.all(&["nm -D program"]).contains(" T twice\n"), "{options}");
    }

    let text = fs::read_to_string(folder.0.join("a.air")).unwrap();
    let build = Engine::default().build(Input::air(text.as_str().into())).unwrap();
    let mut target = Target::from(Output::Executable);
    (target.libraries, target.library_folders) = (vec!["apply".to_owned()], vec![folder.0.join("archive")]);
    build.clone().link(target.clone()).unwrap().save(folder.0.join("saved")).unwrap();
    assert_eq!(folder.all(&["cp saved copy", "./copy"]), "142\n");
    target.output = Output::Object(Format::Elf, Abi::SysV);
    assert_eq!(build.link(target).unwrap_err()[0].code, Code::Argument);
}

#[test]
fn what_c_printed_comes_before_the_result_or_the_trap() {
    let folder = Folder::new();
    for (rest, status, printed) in [
        ("push i32 7", 0, "before 7\n"),
        ("\ntrap DivideByZero", 3, "before trap: integer divide by zero\n --> a.air:7:1\n"),
        (ENDLESS, 3, "before trap: call stack exhausted\n"),
    ] {
        folder.with_air("a.air", &format!("{PRINT}|{rest}")).all(&["airloom build a.air -o program"]);
        let outcome = folder.run("./program 2>&1");
        assert_eq!((outcome.status, &*outcome.stdout), (status, printed));
    }
    // That build recurses without end, so only the bound on its stack stops it.
    folder.refuses("bash -c 'ulimit -S -s hard; exec ./program'", 3, &["call stack exhausted"]);
    folder
        .with_air("a.air", &format!("{PRINT}|push ptr 8|i32.load"))
        .all(&["airloom build a.air -o program"]);
    assert_eq!(folder.run("./program").status, -libc::SIGSEGV);
    folder.with_air("a.air", PRINT).all(&["airloom build a.air -o program"]);
    folder.refuses("./program > /dev/full", 1, &["cannot write to stdout"]);
}

#[test]
fn an_exported_main_gets_the_arguments_and_gives_the_status() {
    let folder = Folder::new();
    let main = "import fn puts(ptr) -> i32|export fn main(argc: i32, argv: ptr) -> i32 {|\
        local.get argv|push i64 8|ptr.add|ptr.load|call puts|drop|local.get argc|}";
    folder.with_air("a.air", main).all(&["airloom build a.air -o program"]);
    let outcome = folder.run("./program one two three");
    assert_eq!((outcome.status, &*outcome.stdout), (4, "one\n"));
}

#[test]
fn a_string_of_c_cannot_steer_a_terminal() {
    let folder = Folder::new();
    let library = r#"static const struct { const char *utf8; unsigned long bytes; } text = {"ö\033[0m\xe2\x80\xae!", 10};
        const void *greeting(void) { return &text; }"#;
    folder.with("text.c", library).with_air("a.air", "import fn greeting() -> str|call greeting");
    folder.all(&[
        "cc -c -fPIC text.c",
        "ar rc libtext.a text.o",
        "airloom build a.air -L . -l text -o program",
    ]);
    assert_eq!(folder.all(&["./program"]), "ö\x1b[0m\u{202e}!\n");
    assert_eq!(folder.all(&["script -qec ./program /dev/null < /dev/null"]), "ö\\u{1b}[0m\\u{202e}!\r\n");
}

#[test]
fn a_program_that_reaches_no_c_is_static_and_needs_no_linker() {
    let folder = Folder::new();
    let unused = "import fn absent()|export fn other(x: f64) -> f64 {|call absent|local.get x|f64.sin|}";
    folder.with_air("a.air", &format!("{unused}|jmp end|call absent|end:|push i32 7"));
    for options in ["-O0", "-O1", "-l absent"] {
        let build = format!("env CC=absent airloom build a.air -o program {options}");
        assert_eq!(folder.all(&[&build, "./program"]), "7\n");
        assert!(!folder.all(&["readelf -lW program"]).contains("INTERP"));
    }
}

#[test]
fn a_linker_that_is_missing_or_fails_is_reported_and_the_output_stays() {
    let folder = Folder::new();
    folder.with("out", "precious").with("a.wist", "sin(1)");
    folder.with("noisy", r"printf 'första\nsecond \033[0m\377\n' >&2; exit 9");
    let build = "airloom build a.wist -o out";
    folder.refuses(&format!("env CC=absent {build}"), 1, &["E0903", "`absent` cannot be run"]);
    folder.refuses(&format!("env PATH=. {build}").replace("env", "/usr/bin/env"), 1, &["`cc` cannot be run"]);
    folder.refuses(&format!("env CC=true {build}"), 1, &["left no executable"]);
    folder.refuses(&format!("env CC='sh noisy' {build}"), 1, &["status: 9", "första\n", "second \\u{1b}[0m"]);
    folder.refuses(&format!("{build} -l absent"), 1, &["`cc` failed", "-labsent"]);
    for name in ["''", "-static", "@options", "'a b'", "a/b", ":"] {
        folder.refuses(&format!("{build} -l={name}"), 1, &["is not the name of a library"]);
    }
    let other = Processor::ALL.iter().find(|&&it| it != Processor::HOST).unwrap();
    folder.refuses(&format!("{build} --target {other}"), 1, &["does not link for", "CC="]);
    assert_eq!(folder.all(&["cat out"]), "precious");
}

#[cfg(target_arch = "x86_64")]
#[test]
#[ignore = "needs clang-19, lld, the C library for AArch64 and qemu"]
fn cc_may_name_a_cross_compiler_with_its_arguments() {
    let folder = Folder::new();
    let cc = "CC='clang-19 --target=aarch64-linux-gnu -fuse-ld=lld -static'";
    for (rest, status, printed) in
        [("push f64 0|f64.cos", 0, "before 1\n"), (ENDLESS, 3, "before trap: call stack exhausted\n")]
    {
        folder.with_air("a.air", &format!("{PRINT}|{rest}"));
        folder.all(&[&format!("env {cc} airloom build a.air -O0 --target aarch64 -o program")]);
        let outcome = folder.run("qemu-aarch64 program 2>&1");
        assert_eq!((outcome.status, &*outcome.stdout), (status, printed));
    }
}
