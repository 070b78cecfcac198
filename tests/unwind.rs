//! Unwind data, line tables and the perf map.

#![cfg(all(jit_host, target_env = "gnu"))]

#[path = "common/child.rs"]
mod child;
mod unwind {
    #[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
    #[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
    pub mod processor;
    pub mod programs;
    pub mod stepper;
    pub mod windows;
}

use std::backtrace::Backtrace;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, RwLock};

use airloom::air::Signature;
use airloom::backend::object::{Abi, Format, Output, Target};
use airloom::backend::{Options, Processor, Unwind};
use airloom::catalog::TrapKind;
use airloom::diag::Source;
use airloom::dialect::Dialect;
use airloom::engine::{Engine, HostFn, Input};
use airloom::runtime::{Error, ImportFn, Program, Store, Value};
use unwind::programs::{FUNCTIONS, chain, throwing_chain};
use unwind::stepper::step;

/// Held for writing by the tests that count the process's registered programs, or step through its code.
static REGISTRY: RwLock<()> = RwLock::new(());

fn engine(adjust: impl FnOnce(&mut Options)) -> Engine {
    let mut options = Options::default();
    // Inlining would leave few frames.
    options.optimize = false;
    adjust(&mut options);
    Engine::builder(Dialect::preset("trusted").unwrap()).options(options).build().unwrap()
}

fn air(text: &str) -> Input {
    Input::air(Source::new("calls.air", &text.replace('|', "\n")))
}

fn compile(engine: &Engine, text: &str) -> Program {
    // SAFETY: these programs store only into their own slots.
    unsafe { engine.compile_trusted(air(text)) }.unwrap()
}

/// Gives a way to call the export `top`. Every import runs `host`.
fn top(
    program: &Program,
    host: impl Fn() + Clone + Send + Sync + 'static,
) -> impl FnMut(i64) -> Result<Vec<Value>, Error> {
    let (mut store, decls) = (Store::new(), program.declarations());
    let named = |name: &str| decls.functions().find(|it| it.1 == name).unwrap().0;
    let import = |store: &mut Store, name: &str| {
        let (signature, host): (Signature, _) = (decls.signature_of(named(name)).clone(), host.clone());
        let function = ImportFn::new(signature, move |_, _, _| {
            host();
            Ok(())
        });
        Some(store.add_function(function).into())
    };
    let instance = store.instantiate(program, import).unwrap();
    let function = store.function_of(instance, named("top")).unwrap();
    move |argument| store.call(function, &[Value::I64(argument)])
}

fn folder() -> PathBuf {
    let path =
        Path::new(env!("CARGO_TARGET_TMPDIR")).join("unwind").join(std::thread::current().name().unwrap());
    fs::create_dir_all(&path).unwrap();
    path
}

#[track_caller]
fn run(line: &str) -> String {
    let output = child::shell(line).current_dir(folder()).env("LC_ALL", "C").output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{line}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn build(input: Input, output: Output, name: &str) {
    engine(|_| ()).build(input).unwrap().link(output).unwrap().save(folder().join(name)).unwrap();
}

#[test]
fn the_jit_unwinds_from_every_instruction() {
    let (_alone, engine) = (REGISTRY.write(), engine(|options| options.unwind = Unwind::Always));
    let (mut checked, mut deepest) = (0, 0);
    for seed in 0..16 {
        // A division by zero if the argument is -1.
        let program = compile(&engine, &chain(seed, "push i64 7|local.get p0|push i64 1|i64.add|i64.div_u"));
        let mut call = top(&program, || ());
        for argument in [100, -1, 1 + (seed % FUNCTIONS as u64) as i64] {
            let steps = step(None, 100_000, || assert_eq!(call(argument).is_err(), argument == -1));
            (checked, deepest) = (checked + steps.checked, deepest.max(steps.deepest));
        }
    }
    assert!(checked > 10_000 && deepest > FUNCTIONS, "{checked} instructions, {deepest} deep");
}

#[test]
fn the_jit_unwinds_from_every_instruction_of_a_throw() {
    let (_alone, engine) = (REGISTRY.write(), engine(|options| options.unwind = Unwind::Always));
    for seed in 0..8 {
        let program = compile(&engine, &throwing_chain(seed));
        let mut call = top(&program, || ());
        assert!(step(None, 100_000, || assert_eq!(call(100).unwrap(), [Value::I64(100)])).checked > 100);
    }
}

#[test]
fn windows_finds_the_caller_from_every_instruction() {
    let _shared = REGISTRY.read();
    for seed in 0..24 {
        let text = if seed % 2 == 0 { chain(seed, "local.get p0") } else { throwing_chain(seed) };
        let mut target = Target::from(Output::Object(Format::Coff, Abi::Win64));
        target.processor = Processor::X86_64;
        let image = engine(|options| options.optimize = seed % 4 < 2)
            .build(air(&text))
            .unwrap()
            .link(target)
            .unwrap();
        assert!(unwind::windows::check(image.bytes()) > 50, "seed {seed}");
    }
}

#[test]
#[ignore = "needs gdb"]
fn gdb_shows_the_names_lines_and_callers_of_jit_code() {
    let text = "fn inner(n: i64) -> i64 {|local.get n|push i64 2|i64.mul|}|fn outer() -> i64 {|push i64 4|call inner|push i64 1|i64.add|}|call outer";
    fs::write(folder().join("calls.air"), text.replace('|', "\n")).unwrap();
    let commands = "-ex 'set breakpoint pending on' -ex 'break inner' -ex run -ex backtrace -ex continue";
    let airloom = env!("CARGO_BIN_EXE_airloom");
    let printed = run(&format!("gdb -batch -nx {commands} --args {airloom} run -O0 --gdb calls.air 2>&1"));
    let mut rest = &*printed;
    for part in [
        "#0",
        "inner () at calls.air:",
        "#1",
        "outer () at calls.air:8",
        "calls.air:12",
        "airloom::main",
        "\n9\n",
    ] {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("`{part}` is missing from:\n{printed}")).1;
    }
}

#[test]
fn the_jit_unwinds_when_the_stack_is_exhausted() {
    let _alone = REGISTRY.write();
    let engine = engine(|options| (options.unwind, options.limits.stack_bytes) = (Unwind::Always, 40_000));
    let (params, arguments) = (["i64"; 7].join(", "), "local.get x|".repeat(8));
    let text = format!(
        "export fn top(x: i64) -> i64 {{|{arguments}call f|}}
        fn f(x: i64, {params}) -> i64 {{|slot room: 4000|addr room|local.get x|i64.store|{arguments}call f|local.get x|i64.add|}}"
    );
    let program = compile(&engine, &text);
    let mut call = top(&program, || ());
    let is_exhausted =
        |result| matches!(result, Err(Error::Trap(it)) if it.kind() == TrapKind::StackExhausted);
    assert!(step(None, 100_000, || assert!(is_exhausted(call(1)))).deepest > 5);
}

#[test]
fn the_jit_unwinds_past_more_arguments_than_ret_can_pop() {
    let (_alone, count) = (REGISTRY.write(), 8200);
    let (params, arguments) = (vec!["i64"; count].join(", "), "push i64 1|".repeat(count));
    let text = format!("export fn top(i64) {{|{arguments}call f|}}|fn f({params}) {{|}}");
    let program = compile(&engine(|options| options.unwind = Unwind::Always), &text);
    let mut call = top(&program, || ());
    assert_eq!(step(None, 100_000, || _ = call(1).unwrap()).deepest, 4);
}

#[test]
fn the_stub_for_foreign_functions_unwinds_from_every_instruction() {
    let _alone = REGISTRY.write();
    let text =
        chain(1, "local.get p0|func.ref host|call_indirect (i64) -> i64") + "import fn host(i64) -> i64";
    let program = compile(&engine(|_| ()), &text);
    let mut call = top(&program, || ());
    assert!(step(None, 100_000, || _ = call(100).unwrap()).deepest > 3);
}

#[test]
fn a_linked_object_unwinds_from_every_instruction() {
    let _alone = REGISTRY.write();
    let second = if cfg!(target_arch = "x86_64") { Abi::Win64 } else { Abi::SysV };
    for (seed, abi) in (0..8).zip([Abi::SysV, second].into_iter().cycle()) {
        build(air(&chain(seed, "local.get p0")), Output::Object(Format::Elf, abi), "chain.o");
        let name = format!("chain{seed}.so");
        run(&format!("cc -shared -nostdlib chain.o -o {name}"));
        let path = std::ffi::CString::new(folder().join(&name).to_str().unwrap()).unwrap();
        // SAFETY: the library runs nothing when it is loaded.
        let top = unsafe { libc::dlsym(libc::dlopen(path.as_ptr(), libc::RTLD_NOW), c"top".as_ptr()) };
        // SAFETY: that is the export's signature and convention.
        let call = |argument| unsafe {
            use std::mem::transmute;
            match abi {
                #[cfg(target_arch = "x86_64")]
                Abi::Win64 => transmute::<*mut libc::c_void, extern "win64" fn(i64) -> i64>(top)(argument),
                _ => transmute::<*mut libc::c_void, extern "C" fn(i64) -> i64>(top)(argument),
            }
        };
        for argument in [100, 1 + seed as i64] {
            assert!(step(Some(&name), 100_000, || _ = call(argument)).checked > 10);
        }
    }
}

/// Whether a backtrace from the host reaches this function.
#[inline(never)]
fn is_seen_from_the_host(program: &Program) -> bool {
    let trace = Arc::new(Mutex::new(String::new()));
    let kept = trace.clone();
    top(program, move || *kept.lock().unwrap() = Backtrace::force_capture().to_string())(100).unwrap();
    trace.lock().unwrap().lines().any(|line| line.ends_with("is_seen_from_the_host"))
}

#[test]
fn a_backtrace_from_the_host_reaches_the_rust_caller() {
    let (_shared, engine) = (REGISTRY.read(), engine(|_| ()));
    let (params, arguments) = (["i64"; 9].join(", "), "local.get p0|".repeat(9));
    let indirect = |call| format!("func.ref host|{call} ({params}) -> i64");
    for (seed, call) in
        (0..).zip(["call host".to_owned(), indirect("call_indirect"), indirect("tail_call_indirect")])
    {
        let text = chain(seed, &format!("{arguments}{call}")) + &format!("import fn host({params}) -> i64");
        assert!(is_seen_from_the_host(&compile(&engine, &text)), "{call}");
    }
}

#[test]
#[inline(never)]
fn a_backtrace_passes_through_a_call_of_a_pointer() {
    extern "C" fn sees() -> bool {
        let trace = Backtrace::force_capture().to_string();
        trace.lines().any(|it| it.ends_with("a_backtrace_passes_through_a_call_of_a_pointer"))
    }
    let (_shared, address) = (REGISTRY.read(), sees as *const () as usize);
    let text =
        format!("export fn top(i64) -> bool {{|push i64 {address}|ptr.from_i64|call_ptr () -> bool|}}");
    assert_eq!(top(&compile(&engine(|_| ()), &text), || ())(0).unwrap(), [Value::Bool(true)]);
}

#[test]
#[inline(never)]
fn a_backtrace_passes_through_a_formula() {
    let _shared = REGISTRY.read();
    let name = "a_backtrace_passes_through_a_formula";
    let sees = HostFn::new("sees", move || {
        Backtrace::force_capture().to_string().lines().any(|it| it.ends_with(name))
    });
    let engine = Engine::builder(Dialect::default()).function(sees).build().unwrap();
    assert!(engine.formula::<(), bool>("sees()", []).unwrap().call(()).unwrap());
}

#[test]
fn the_number_of_registered_programs_is_bounded() {
    let (_alone, text) = (REGISTRY.write(), "import fn host()|export fn top(i64) {|call host|}");
    let with = |unwind| compile(&engine(|options| options.unwind = unwind), text);
    assert!(!is_seen_from_the_host(&with(Unwind::Never)));
    let engine = engine(|_| ());
    // Those that call nothing take no place.
    let _plain = compile(&engine, "push i32 1");
    let mut programs = Vec::from_iter((0..Unwind::MOST_AUTOMATIC).map(|_| compile(&engine, text)));
    assert!(is_seen_from_the_host(&programs[0]) && is_seen_from_the_host(programs.last().unwrap()));
    assert!(!is_seen_from_the_host(&with(Unwind::Auto)));
    assert!(is_seen_from_the_host(&with(Unwind::Always)));
    programs.pop();
    assert!(is_seen_from_the_host(&with(Unwind::Auto)));
}

#[test]
fn the_perf_map_has_a_line_for_each_function() {
    let (_shared, path) = (REGISTRY.read(), format!("/tmp/perf-{}.map", std::process::id()));
    let text = r#"export fn top(i64) -> i64 {|push i64 4|}|export fn "two\nlines"() {|}"#;
    let program = compile(&engine(|options| options.perf_map = true), text);
    assert_eq!(top(&program, || ())(0).unwrap(), [Value::I64(4)]);
    let map = fs::read_to_string(&path).unwrap();
    fs::remove_file(path).unwrap();
    let lines = Vec::from_iter(map.lines().map(|line| Vec::from_iter(line.splitn(3, ' '))));
    let names = Vec::from_iter(lines.iter().map(|fields| fields[2]));
    assert_eq!(
        names,
        [
            "<enter>",
            "<call program with integers>",
            "<call program>",
            "<call program with vectors>",
            "<foreign>",
            "top",
            r#""two\nlines""#
        ]
    );
    let [address, size] = [0, 1].map(|field| usize::from_str_radix(lines[4][field], 16).unwrap());
    // SAFETY: the map says that this is the code of a live program.
    let code = unsafe { std::slice::from_raw_parts(address as *const u8, size) };
    assert!(code.ends_with(unwind::processor::RETURN));
}

const THREE: &str = "import fn probe()
fn inner() {
  call probe
}
fn middle() {
  nop
  call inner
}
export fn outer() {
  call middle
}";

#[test]
fn return_addresses_lead_to_names_and_lines() {
    build(air(THREE), Output::Object(Format::Elf, Abi::SysV), "three.o");
    let main = "#include <execinfo.h>
        #include <stdio.h>
        void outer(void);
        void probe(void) { void *to[4]; backtrace(to, 4); for (int i = 1; i < 4; i++) printf(\"%p\\n\", to[i] - 1); }
        int main(void) { outer(); }";
    fs::write(folder().join("main.c"), main).unwrap();
    // The C file's own DWARF comes first, so that ours must be relocated.
    let found = run("cc -g -no-pie main.c three.o -o three && ./three | addr2line -fps -e three");
    assert_eq!(found, "inner at calls.air:3\nmiddle at calls.air:7\nouter at calls.air:10\n");
}

#[test]
fn an_executable_has_lines_and_unwind_data() {
    build(
        air("push i32 1|call twice|fn twice(x: i32) -> i32 {|local.get x|dup|i32.add|}"),
        Output::Executable,
        "two",
    );
    assert_eq!(run("./two"), "2\n");
    let address = &run("nm two | grep ' twice$'")[..16];
    assert_eq!(run(&format!("addr2line -fps -e two {address}")), "twice at calls.air:6\n");
    assert!(run("readelf --debug-dump=frames two").contains(&format!("pc={address}..")));
}
