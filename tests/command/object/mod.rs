//! Building ahead of time: what is refused, how files are written, and the library's entry points.

#![cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]

mod data;
mod executables;
mod features;
mod levels;
mod linked;
mod rounding;
mod stand_ins;
mod threads;
mod with_c;

use std::fs;
use std::os::unix::fs::symlink;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;

use airloom::backend::Processor;
use airloom::backend::object::{Abi, Format, Output, Target, link_mir};
use airloom::catalog::Type;
use airloom::diag::{Code, Diagnostics};
use airloom::engine::{Engine, Input};
use airloom::mir::{self, Arg, Builder, Class, Linkage};

use crate::common::child::shell;

#[derive(Debug, PartialEq)]
struct Outcome {
    /// Minus the number of a fatal signal.
    status: i32,
    stdout: String,
    stderr: String,
}

/// An empty folder of this test's own.
struct Folder(PathBuf);

impl Folder {
    fn new() -> Folder {
        Folder(crate::empty_folder())
    }

    fn with(&self, name: &str, text: impl AsRef<[u8]>) -> &Folder {
        fs::write(self.0.join(name), text).unwrap();
        self
    }

    /// AIR with `|` between its lines.
    fn with_air(&self, name: &str, text: &str) -> &Folder {
        self.with(name, text.replace('|', "\n"))
    }

    fn run(&self, line: &str) -> Outcome {
        let mut command = shell(&format!("exec {}", line.replace("airloom ", "\"$0\" ")));
        command.arg(env!("CARGO_BIN_EXE_airloom"));
        // An empty `CC` is none.
        command.env("CC", std::env::var_os("AIRLOOM_CC").unwrap_or_default());
        let output = command.current_dir(&self.0).env("LC_ALL", "C").output().unwrap();
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        let status = output.status.code().unwrap_or_else(|| -output.status.signal().unwrap());
        Outcome { status, stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// Runs commands that must succeed without a warning, and gives what the last one printed.
    #[track_caller]
    fn all(&self, lines: &[&str]) -> String {
        let mut stdout = String::new();
        for line in lines {
            let outcome = self.run(line);
            assert_eq!((outcome.status, &*outcome.stderr), (0, ""), "{line}");
            stdout = outcome.stdout;
        }
        stdout
    }

    #[track_caller]
    fn refuses(&self, line: &str, status: i32, causes: &[&str]) {
        let outcome = self.run(line);
        assert!(
            outcome.status == status && causes.iter().all(|it| outcome.stderr.contains(it)),
            "{line}: {outcome:?}"
        );
        assert!(!outcome.stderr.contains(['\0', '\x1b']), "{outcome:?}");
    }

    /// Compares the executable with `run`, which also shows an excerpt at a trap. `None` if it cannot be built.
    #[track_caller]
    fn matches_run(&self, arguments: &str) -> Option<Outcome> {
        let built = self.run(&format!("airloom build -o program --verify-each {arguments}"));
        // Only the golden tests' own host has the imports called `host_…`.
        if built.stderr.contains("E0901")
            || ["undefined reference to `host_", "undefined symbol: host_"]
                .iter()
                .any(|it| built.stderr.contains(it))
        {
            return None;
        }
        assert_eq!(built.status, 0, "{arguments}: {}", built.stderr);
        let trust = if arguments.contains("--dialect") { "" } else { "--dialect trusted" };
        let (found, ran) = (self.run("./program"), self.run(&format!("airloom run {trust} {arguments}")));
        assert_eq!(
            (found.status, &found.stdout),
            (ran.status, &ran.stdout),
            "{arguments}: {found:?} {ran:?}"
        );
        // Of an exception that nothing catches, an executable knows neither the values nor the place.
        let is_shown = |line: &str| {
            ran.stderr.lines().any(|it| it.trim() == line.trim())
                || line == "trap: uncaught exception" && ran.stderr.starts_with("uncaught exception")
        };
        assert!(
            found.stderr.lines().all(is_shown) && found.stderr.is_empty() == (ran.status != 3),
            "{found:?} {ran:?}"
        );
        Some(found)
    }
}

#[test]
fn what_cannot_work_is_refused_by_name_and_the_output_stays() {
    let folder = Folder::new();
    folder.with("out", "precious").with("a.wist", "1 +\n  year(x)");
    folder.refuses("airloom build a.wist --set x:date=2020-01-02 -o out", 1, &["`date.year`", "a.wist:2:3"]);
    let long = format!("export fn {}() {{|}}", "x".repeat(5000));
    for (code, options, causes) in [
        ("nop|import fn vfork() -> i32|call vfork", "", ["`vfork` returns twice", "a.air:2:"]),
        ("memory m: 1|nop|memory.size", "--object", ["`memory.size`", "a.air:3:1"]),
        ("table t: func 1|table.size t", "", ["`table.size`", "a.air:2:1"]),
        ("export memory heap: 1", "--object", ["`heap`", "a.air:1:"]),
        ("fuel.spend", "", ["`fuel.spend`", "a.air:1:1"]),
        ("extern x: i32|extern.get x", "", ["`x: i32` has no value", "--set"]),
        ("trap Unreachable", "--trap-handler h", ["E0903", "undefined"]),
        ("export fn h() {|}|trap Unreachable", "--trap-handler h", ["(i32, i32)", "a.air:1:"]),
        ("push ptr 8|i32.load", "--dialect full-default", ["`i32.load`", "a.air:2:1"]),
        ("export fn \"a\\0b\"() {|}", "--object", ["U+0000", "a.air:1:"]),
        ("import fn \"a@b\"()|call \"a@b\"", "--object", ["`@`", "a.air:1:"]),
        ("export fn \"\"() {|}", "--object", ["empty", "a.air:1:"]),
        (&long, "--object", ["5000 bytes", "a.air:1:"]),
        ("nop|export fn airloom_program() {|}", "--object", ["`airloom_program` twice", "a.air:2:"]),
        (
            "export fn exp(x: f64) -> f64 {|local.get x|f64.exp|}",
            "--object",
            ["`exp` and needs it", "a.air:3:1"],
        ),
    ] {
        folder.with_air("a.air", code).refuses(&format!("airloom build a.air -o out {options}"), 1, &causes);
    }
    folder
        .with("slow.wistdialect", "dialect Slow\nuse FullLanguage\nbackend interpreter\n")
        .with("a.air", "nop");
    folder.refuses(
        "airloom build a.air -o out --dialect slow.wistdialect",
        1,
        &["does not expose the native"],
    );
    for options in [
        "--fuel 9",
        "--library libm.so.6",
        "--backend interpreter",
        "--format coff",
        "--abi win64",
        "--stack-maps",
        "--object -l m",
        "--object -L .",
        "--target cil -l m",
        "--target cil -L .",
        "--target cil --features popcnt",
        "--features popcnt --baseline",
        "--features popcnt --host-features",
    ] {
        folder.refuses(&format!("airloom build a.air -o out {options}"), 2, &["error"]);
    }
    assert_eq!(fs::read(folder.0.join("out")).unwrap(), b"precious");
}

#[test]
fn private_names_are_only_labels() {
    let folder = Folder::new();
    let names = [
        "a\\0\\x1b",
        "main",
        "write",
        "_start",
        "airloom.put",
        "airloom_program",
        "f64.floor",
        &"é".repeat(3000),
    ];
    let code = names.map(|name| {
        format!(
            "fn \"{name}\"(x: f64) -> f64 {{|local.get x|f64.floor|push f64 1|f64.add|}}|call \"{name}\"|"
        )
    });
    folder.with_air("a.air", &format!("push f64 0.5|{}", code.concat()));
    assert_eq!(folder.matches_run("a.air -O0").unwrap().stdout, "8\n");
    assert_eq!(folder.all(&["airloom build a.air -O0 --object -o a.o", "cc a.o -o a", "./a"]), "8\n");
    assert!(folder.all(&["nm a.o"]).contains(" t a\\u{0}\\u{1b}\n"));
}

#[test]
fn the_output_is_replaced_whole_and_is_never_the_input() {
    let folder = Folder::new();
    folder.with("a.wist", "1 + 1").with("old", "precious");
    symlink("a.wist", folder.0.join("alias")).unwrap();
    for arguments in ["a.wist -o a.wist", "a.wist -o ./alias", "- --language wist -o alias < a.wist"] {
        folder.refuses(&format!("airloom build {arguments}"), 2, &["is also an input"]);
    }
    folder.refuses("airloom build a.wist -o missing/a", 1, &["cannot write missing/a"]);
    folder.refuses("airloom build a.wist -o .", 1, &["cannot write ."]);
    // The write fails after one block.
    folder.refuses(
        r#"sh -c 'trap "" XFSZ; ulimit -f 1; exec "$@"' - airloom build a.wist -o old"#,
        1,
        &["cannot write old"],
    );
    assert_eq!(folder.all(&["cat old a.wist"]), "precious1 + 1");
    symlink("old", folder.0.join("link")).unwrap();
    assert_eq!(folder.all(&["airloom build a.wist -o link", "./old"]), "2\n");
    assert!(folder.all(&["airloom build a.wist -o /dev/stdout"]).starts_with("\x7fELF"));
    assert_eq!(folder.all(&["ls -A"]), "a.wist\nalias\nlink\nold\n");
}

#[test]
fn a_build_that_is_killed_leaves_nothing_behind() {
    let folder = Folder::new();
    folder.with("a.wist", "1 + 1").with("old", "precious");
    for output in ["old", "new"] {
        let line =
            format!(r#"sh -c 'ulimit -c 0; ulimit -f 1; exec "$@"' - airloom build a.wist -o {output}"#);
        assert_ne!(folder.run(&line).status, 0);
    }
    assert_eq!(folder.all(&["ls -A"]), "a.wist\nold\n");
    assert_eq!(folder.all(&["cat old"]), "precious");
}

#[test]
fn a_descriptor_is_written_to_and_its_file_is_not_replaced() {
    let folder = Folder::new();
    folder.with("a.wist", "1 + 1").all(&["airloom build a.wist -o program", "mkfifo fifo"]);
    symlink("/dev/stdout", folder.0.join("link")).unwrap();
    symlink("/proc/self/fd", folder.0.join("folder")).unwrap();
    let read = |name: &str| fs::read(folder.0.join(name)).unwrap();
    let between_lines = [b"before\n", &read("program")[..], b"after\n"].concat();
    for output in ["/dev/stdout", "/dev/fd/3 3>&1", "/proc/self/fd/1", "/dev/stderr 2>&1", "link", "folder/1"]
    {
        let script = format!(r#"sh -c 'echo before; "$@" -o {output}; echo after' - airloom build a.wist"#);
        folder.all(&[&format!("{script} > found")]);
        assert!(read("found") == between_lines, "{output}");
    }
    for line in [
        r#"sh -c '"$@" -o /dev/stdout; echo after' - airloom build a.wist >> found"#,
        r#"sh -c '"$@" -o /proc/$$/fd/1; echo after' - airloom build a.wist >> found"#,
        r#"sh -c '"$@" -o fifo & cat fifo; echo after' - airloom build a.wist >> found"#,
    ] {
        folder.with("found", "before\n").all(&[line]);
        assert!(read("found") == between_lines, "{line}");
    }
    for output in ["/dev/stdout >&-", "/dev/stdout 1< found", "/dev/fd/9", "/dev/stdout > /dev/full"] {
        folder.refuses(&format!("airloom build a.wist -o {output}"), 1, &["cannot write /dev/"]);
    }
    assert!(read("found") == between_lines);
}

#[cfg(target_arch = "x86_64")]
mod host {
    use airloom::mir::PReg;
    use airloom::x86_64::reg::{RAX, RDI, RDX, RSI};
    pub use airloom::x86_64::row::{LEA64 as ADDRESS, SYSCALL};
    pub use airloom::x86_64::{TARGET, abi::SYSV as ABI, reg::RAX as RESULT, row};

    /// The number of Linux's `write`, and the registers of that and of its arguments.
    pub const WRITE: (u64, [PReg; 4]) = (1, [RAX, RDI, RSI, RDX]);
}

#[cfg(target_arch = "aarch64")]
mod host {
    use airloom::aarch64::reg::{X0, X1, X2, X8};
    pub use airloom::aarch64::row::{ADDRESS, SVC as SYSCALL};
    pub use airloom::aarch64::{TARGET, abi::AAPCS64 as ABI, reg::X0 as RESULT, row};
    use airloom::mir::PReg;

    pub const WRITE: (u64, [PReg; 4]) = (64, [X8, X0, X1, X2]);
}

/// `start` writes a greeting by a system call, and returns what the function `status` gives.
fn greeter(start: &str, status: Linkage) -> Result<mir::Module, Diagnostics> {
    use host::{ABI, ADDRESS, RESULT, SYSCALL, TARGET, WRITE, row};

    let mut module = mir::Module::new();
    let (start, text) = (module.declare(start, Linkage::Export)?, module.declare("text", Linkage::Private)?);
    let (callee, mut f) = (module.declare("status", status)?, Builder::new(&TARGET, ABI, 0));
    let [address, result] = [Class::General; 2].map(|class| f.value(class));
    let [write, one, three] = [WRITE.0, 1, 3].map(|bits| f.constant(Class::General, bits));
    let inputs = [write, one, address, three].into_iter().zip(WRITE.1).map(|it| Arg::input(it.0, it.1));
    f.emit(row::ENTRY, &[])?.emit(ADDRESS, &[address.into(), text.into()])?;
    f.emit(SYSCALL, &Vec::from_iter(inputs.chain([Arg::clobber(RESULT)])))?;
    f.emit(row::CALL, &[callee.into(), Arg::output(result, RESULT)])?
        .emit(row::RET, &[Arg::input(result, RESULT)])?;
    module.define(start, f.finish()?)?;
    module.define_data(text, "hi\n")?;
    if status != Linkage::Import {
        let mut f = Builder::new(&TARGET, ABI, 0);
        let seven = f.constant(Class::General, 7);
        f.emit(row::ENTRY, &[])?.emit(row::RET, &[Arg::input(seven, RESULT)])?;
        module.define(callee, f.finish()?)?;
    }
    Ok(module)
}

#[test]
fn the_library_makes_files_of_mir_and_of_any_input() -> Result<(), Box<dyn std::error::Error>> {
    let folder = Folder::new();
    // A child of another test could hold a file open that this process wrote, and Linux would not run that.
    let run = |image: airloom::backend::object::Image| {
        image.save(folder.0.join("saved")).unwrap();
        folder.all(&["cp saved copy"]);
        let outcome = folder.run("./copy");
        (outcome.status, outcome.stdout)
    };
    assert_eq!(
        run(link_mir(&greeter("_start", Linkage::Private)?, Output::Executable)?),
        (7, "hi\n".to_owned())
    );
    let refusal =
        |start, status| link_mir(&greeter(start, status).unwrap(), Output::Executable).unwrap_err()[0].code;
    assert_eq!(
        [refusal("main", Linkage::Private), refusal("_start", Linkage::Import)],
        [Code::Link, Code::AheadOfTime]
    );
    link_mir(&greeter("main", Linkage::Import)?, Output::Object(Format::Elf, Abi::SysV))?
        .save(folder.0.join("a.o"))?;
    folder.with("status.c", "int status(void) { return 0; }");
    assert_eq!(folder.all(&["cc a.o status.c -o a", "./a"]), "hi\n");

    let input = Input::wist("price * 1.25".into(), [airloom::HostInput::new("price", Type::F64)]);
    let build = Engine::default().build(input)?;
    let errors = [
        build.clone().set("prize", 1.0).err(),
        build.clone().set("price", 1).err(),
        build.clone().link(Output::Executable).err(),
    ];
    assert_eq!(errors.map(|it| it.unwrap()[0].code), [Code::Argument; 3]);
    assert_eq!(run(build.set("price", 80.0)?.link(Output::Executable)?), (0, "100\n".to_owned()));
    Ok(())
}

mod restricted {
    airloom::intrinsics!("tests/command/object/restricted.toml");
}

#[test]
fn a_row_says_whether_objects_support_it() {
    let rows = restricted::register().unwrap();
    let build = |intrinsic: airloom::catalog::Intrinsic| {
        let text = format!("export fn f(x: f64) -> f64 {{\nlocal.get x\n{}\n}}", intrinsic.name());
        Engine::default()
            .build(Input::air(text.as_str().into()))?
            .link(Output::Object(Format::Elf, Abi::SysV))
    };
    assert!(build(rows.f64_let_in).unwrap().bytes().windows(5).any(|name| name == b"cbrt\0"));
    let errors = build(rows.f64_without_code).unwrap_err();
    assert!(errors[0].hint.as_ref().unwrap().contains("neither a selection rule"), "{errors}");
    let errors = build(rows.f64_kept_out).unwrap_err();
    assert_eq!(errors[0].code, Code::Unsupported);
    assert_eq!(errors[0].message, "the object backend does not support `f64.kept_out`");
}

#[test]
fn a_refusal_names_the_processor_feature_that_a_rule_needs() {
    let input = Input::air("extern x: f64\nextern.get x\ndup\ndup\nf64.fma".into());
    let build = Engine::default().build(input).unwrap().set("x", 2.0).unwrap();
    let mut target = Target::from(Output::Object(Format::Elf, Abi::Win64));
    target.processor = Processor::X86_64;
    let errors = build.link(target).unwrap_err().to_string();
    assert!(errors.contains("processor feature `fma`") && errors.contains("`--features fma`"), "{errors}");
}

#[test]
fn any_host_builds_for_each_processor_and_refuses_what_that_lacks() {
    use object::{Architecture, Object};

    let folder = Folder::new();
    folder.with("a.wist", "1 + 1");
    for (name, architecture) in [("x86_64", Architecture::X86_64), ("aarch64", Architecture::Aarch64)] {
        for kind in ["", "--object"] {
            folder.all(&[&format!("airloom build a.wist --target {name} {kind} -o out")]);
            let bytes = fs::read(folder.0.join("out")).unwrap();
            assert_eq!(object::File::parse(&*bytes).unwrap().architecture(), architecture);
        }
    }
    let build = "airloom build a.wist -o out --object --target";
    folder.refuses(&format!("{build} aarch64 --format coff"), 1, &["aarch64", "COFF"]);
    folder.refuses(&format!("{build} aarch64 --abi win64"), 1, &["aarch64", "win64"]);
    let other = Processor::ALL.iter().find(|&&it| it != Processor::HOST).unwrap();
    folder.refuses(&format!("{build} {other} --host-features"), 1, &["features of this host"]);
    folder.refuses(&format!("{build} arm"), 2, &["aarch64"]);
}

#[test]
fn symbols_tell_the_literals_of_aarch64_from_its_code() {
    use object::{Object, ObjectSection, ObjectSymbol};
    let folder = Folder::new();
    folder.with_air("a.air", "global x: f64|global.get x|push f64 1234.5678|f64.mul");
    for kind in ["", "--object"] {
        folder.all(&[&format!("airloom build a.air --target aarch64 {kind} -o out")]);
        let bytes = fs::read(folder.0.join("out")).unwrap();
        let file = object::File::parse(&*bytes).unwrap();
        let text = file.section_by_name(".text").unwrap();
        let literal =
            text.data().unwrap().windows(8).position(|it| it == 1234.5678f64.to_le_bytes()).unwrap();
        let mark_of = |offset: usize| {
            let marks = file.symbols().filter(|it| it.name().unwrap().starts_with('$'));
            let before = marks.filter(|it| it.address() <= text.address() + offset as u64);
            before.max_by_key(|it| it.address()).unwrap().name().unwrap()
        };
        assert_eq!([0, literal].map(mark_of), ["$x", "$d"], "{kind}");
    }
}

#[test]
fn a_wasm_object_is_held_only_to_the_limits_of_its_engine() {
    let mut options = airloom::backend::Options::default();
    options.limits.table_elements += 1;
    let elements = options.limits.table_elements;
    let text = format!(r#"(module (table {elements} funcref) (func $f (export "f")) (start $f))"#);
    let engine = Engine::builder(airloom::Dialect::default()).options(options).build().unwrap();
    let build = engine.build(Input::wat(text.into())).unwrap();
    build.link(Output::Object(Format::Elf, Abi::SysV)).unwrap();
}
