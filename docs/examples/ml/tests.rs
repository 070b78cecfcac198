//! The programs of this folder give the same in the JIT and as executables, and gdb follows their lines.

use std::process::Command;

use airloom::backend::Native;

use super::*;

const PROGRAMS: [(&str, i64); 3] = [("closures", 3_000_007), ("exceptions", 21_014), ("tables", 160_511)];

fn path(name: &str) -> String {
    format!("docs/examples/ml/{name}.ml")
}

fn at_level(optimize: bool) -> Engine {
    let mut options = Options::default();
    (options.optimize, options.verify_each, options.gdb) = (optimize, true, true);
    engine(options).unwrap()
}

/// Builds an executable, and gives its path.
fn built(name: &str, processor: Processor, optimize: bool, purpose: &str) -> String {
    let output =
        std::env::current_exe().unwrap().with_file_name(format!("{purpose}-{name}-{processor}-{optimize}"));
    let output = output.into_os_string().into_string().unwrap();
    build(&at_level(optimize), &path(name), processor, &output).unwrap();
    output
}

#[test]
fn programs_run_in_this_process() {
    for optimize in [false, true] {
        for (name, result) in PROGRAMS {
            assert_eq!(run(&at_level(optimize), &path(name)).unwrap(), Some(Value::I64(result)), "{name}");
        }
        let error = run(&at_level(optimize), &path("trap")).unwrap_err().to_string();
        assert!(error.ends_with("trap.ml:2:5"), "{error}");
    }
}

fn check_executables(processor: Processor, command: impl Fn(String) -> Command) {
    for optimize in [false, true] {
        let outcome = |name| command(built(name, processor, optimize, "run")).output().unwrap();
        for (name, result) in PROGRAMS {
            assert_eq!(String::from_utf8(outcome(name).stdout).unwrap(), format!("{result}\n"), "{name}");
        }
        let trapped = outcome("trap");
        assert!(
            trapped.status.code() == Some(3) && trapped.stderr.ends_with(b"trap.ml:2:5\n"),
            "{trapped:?}"
        );
    }
}

#[test]
fn executables_run_on_the_host() {
    if Native::IS_AVAILABLE {
        check_executables(Processor::HOST, Command::new);
    }
}

#[test]
#[ignore = "needs qemu-user"]
fn executables_run_on_each_processor() {
    for &processor in Processor::ALL {
        check_executables(processor, |program| {
            let mut command = Command::new(format!("qemu-{processor}"));
            command.arg(program);
            command
        });
    }
}

/// Steps from the last line into `sum` and `check`, and looks back from there.
fn check_gdb(program: &[&str]) {
    let commands = [
        "set breakpoint pending on",
        "tbreak exceptions.ml:11",
        "run",
        "step",
        "step",
        "step",
        "step",
        "backtrace",
    ];
    let mut gdb = Command::new("gdb");
    gdb.args(["-batch", "-nx"]).args(commands.iter().flat_map(|command| ["-ex", command]));
    let output = String::from_utf8(gdb.arg("--args").args(program).output().unwrap().stdout).unwrap();
    let shown = [
        "11\t1000 * sum 6",
        "6\t  if n = 0 then 0",
        "7\t  else check n + sum",
        "3\t  if n % 7",
        "4\t  else n",
    ];
    let frames = ["#0  check ()", "sum () at docs/examples/ml/exceptions.ml:7", "exceptions.ml:11"];
    let mut rest = &*output;
    for line in shown.iter().chain(&frames) {
        rest = rest.split_once(line).unwrap_or_else(|| panic!("`{line}` is missing from:\n{output}")).1;
    }
}

#[test]
#[ignore = "needs gdb"]
fn gdb_steps_through_an_executable() {
    check_gdb(&[&built("exceptions", Processor::HOST, false, "gdb")]);
}

#[test]
#[ignore = "needs gdb"]
fn gdb_steps_through_the_jit() {
    let this_program = std::env::current_exe().unwrap();
    check_gdb(&[this_program.to_str().unwrap(), "--exact", "tests::programs_run_in_this_process"]);
}
