//! The command under resource limits, and among C libraries.

use std::fs;
use std::path::Path;
use std::process::Command;

/// The status, stdout and stderr of a shell's line, in which `airloom` is the command.
fn shell(folder: &Path, line: &str) -> (Option<i32>, String, String) {
    let mut command = Command::new("sh");
    command.args(["-c", &format!("airloom() {{ \"$0\" \"$@\"; }}; {line}"), env!("CARGO_BIN_EXE_airloom")]);
    let (output, text) = (command.current_dir(folder).output().unwrap(), |it| String::from_utf8(it).unwrap());
    (output.status.code(), text(output.stdout), text(output.stderr))
}

fn printed(stdout: &str) -> (Option<i32>, String, String) {
    (Some(0), stdout.to_owned(), String::new())
}

#[test]
fn programs_run_under_tight_limits() {
    let folder = crate::empty_folder();
    let text = "memory heap: 1\npush i32 9\nmemory.grow\ndrop\npush i32 600000\nmemory.i32.load";
    fs::write(folder.join("a.air"), text).unwrap();
    for limit in ["-f 0", "-f 1023", "-v 3000000"] {
        for backend in ["native", "interpreter"] {
            let line = format!(
                "ulimit {limit}; airloom eval 1+1 --backend {backend}; airloom run a.air --backend {backend}"
            );
            assert_eq!(shell(&folder, &line), printed("2\n0\n"), "{line}");
        }
    }
}

#[test]
fn recursion_traps_where_the_stack_may_outgrow_the_address_space() {
    let line = "ulimit -s $(ulimit -H -s); ulimit -v 200000; airloom eval 'fn f(n) (f(n + 1) * 2); f(0)'";
    let (status, _, stderr) = shell(&crate::empty_folder(), line);
    assert!(status == Some(3) && stderr.contains("stack exhausted"), "{status:?} {stderr}");
}

#[test]
fn output_that_does_not_fit_is_an_error() {
    let folder = crate::empty_folder();
    let text = r#"import fn fopen(ptr, ptr) -> ptr|import fn fputs(ptr, ptr) -> i32|data name = "kept\0"|data mode = "w\0"
        addr name|addr name|addr mode|call fopen|call fputs"#;
    fs::write(folder.join("a.air"), text.replace('|', "\n")).unwrap();
    for command in ["eval 1+1 > kept", "run a.air --dialect trusted"] {
        let (status, _, stderr) = shell(&folder, &format!("ulimit -f 0; airloom {command}"));
        assert!(status == Some(1) && stderr.contains("file too large"), "{command}: {status:?} {stderr}");
    }
}

#[test]
fn libraries_are_searched_as_a_linker_would() {
    let folder = crate::empty_folder();
    for (name, text) in [
        (
            "a.c",
            "#include <stdio.h>\nint deep(void); int both(void) { return puts(\"\") ? 1 : deep(); } int first(void) { return 1; }",
        ),
        ("b.c", "int rand(void) { return 20; } int first(void) { return 2; } int late(void) { return 300; }"),
        ("needed.c", "int deep(void) { return 4000; } int late(void) { return 400; }"),
    ] {
        fs::write(folder.join(name), text).unwrap();
    }
    let calls = ["first", "rand", "late", "deep"]
        .map(|name| format!("import fn {name}() -> i32\ncall {name}\ni32.add\n"));
    fs::write(folder.join("a.air"), format!("push i32 0\n{}", calls.concat())).unwrap();
    let line = "cc -shared -fPIC needed.c -o needed.so && cc -shared -fPIC a.c ./needed.so -o a.so && cc -shared -fPIC b.c -o b.so
        airloom run a.air --dialect trusted --library a.so --library b.so
        airloom run a.air --dialect trusted --library b.so --library a.so";
    assert_eq!(shell(&folder, line), printed("4321\n4322\n"));
}

#[test]
fn a_c_function_that_returns_twice_is_refused() {
    let folder = crate::empty_folder();
    for name in ["setjmp", "_setjmp", "__sigsetjmp", "vfork", "getcontext"] {
        for usage in [format!("call {name}"), format!("addr {name}\ncall_ptr () -> i32")] {
            fs::write(folder.join("a.air"), format!("nop\nimport fn {name}() -> i32\n{usage}")).unwrap();
            for command in ["run a.air --dialect trusted", "build a.air --dialect trusted --object -o a.o"] {
                let (status, _, stderr) = shell(&folder, &format!("airloom {command}"));
                let names_it =
                    stderr.contains(&format!("`{name}` returns twice")) && stderr.contains("a.air:2:");
                assert!(status == Some(1) && names_it, "{command}: {stderr}");
            }
        }
    }
}
