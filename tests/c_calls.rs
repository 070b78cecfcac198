//! Native code and C call each other in this process. Rust's `extern "C"` stands in for a C compiler.
#![cfg(jit_host)]

#[path = "common/child.rs"]
mod child;
mod c_calls {
    pub mod threads;
}

use std::ffi::CStr;
use std::sync::Mutex;

use airloom::backend::{CLibrary, Options};
use airloom::catalog::TrapKind;
use airloom::diag::{Code, Diagnostics, Source};
use airloom::engine::{Engine, Input};
use airloom::runtime::{Program, Store};
use airloom::{Dialect, Error, Value};

/// The C library, and these functions.
macro_rules! library {
    ($($name:ident),*) => {
        CLibrary::new(|name| match name {
            $(stringify!($name) => Some($name as *const () as usize),)*
            _ => unreachable!("`{name}` is not in this library"),
        })
    };
}

use library;

fn engine(preset: &str, backend: &str, optimize: bool, library: &CLibrary) -> Engine {
    let mut options = Options::default();
    (options.optimize, options.verify_each, options.stack_maps) = (optimize, true, optimize);
    options.c_library = Some(library.clone());
    Engine::builder(Dialect::preset(preset).unwrap()).backend(backend).options(options).build().unwrap()
}

/// Lines are separated by ` | `.
fn input(text: &str) -> Input {
    Input::air(Source::new("test.air", &text.replace(" | ", "\n")))
}

fn compile(engine: &Engine, text: &str) -> Result<Program, Diagnostics> {
    // SAFETY: these programs declare their imports truly, and keep to their own memory.
    unsafe { engine.compile_trusted(input(text)) }
}

fn execute(program: &Program) -> Result<Option<Value>, Error> {
    let mut store = Store::new();
    let instance = store.instantiate(program, |_, _| None)?;
    store.run(instance, &mut [])
}

fn assert_gives(library: CLibrary, text: &str, expected: impl Into<Value> + Copy) {
    for optimize in [false, true] {
        let program = compile(&engine("trusted", "native", optimize, &library), text).unwrap();
        assert_eq!(execute(&program).unwrap(), Some(expected.into()), "optimize: {optimize}");
    }
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
struct Pair<A, B>(A, B);

#[test]
fn a_small_struct_result_is_read_from_registers() {
    let text = "import fn div(i32, i32) -> struct(i32, i32)
        push i32 -47 | push i32 10 | call div | push i32 100 | i32.mul | i32.add";
    assert_gives(CLibrary::of_process(), text, -704);
}

/// A program that gives `snprintf` the format and these arguments, and hands what it wrote to `keep`.
fn formatted(format: &str, types: &str, arguments: &str) -> String {
    static KEPT: Mutex<Vec<(std::thread::ThreadId, String)>> = Mutex::new(Vec::new());
    unsafe extern "C" {
        fn snprintf();
    }
    extern "C" fn keep(text: *const std::ffi::c_char) {
        // SAFETY: `snprintf` has just written it.
        let text = unsafe { CStr::from_ptr(text) }.to_str().unwrap().to_owned();
        KEPT.lock().unwrap().push((std::thread::current().id(), text));
    }
    let text = format!(
        "import fn snprintf(ptr, i64, ptr, ...) -> i32 | import fn keep(ptr) | data format = \"{format}\\0\" | slot text: 200
        addr text | push i64 200 | addr format | {arguments} | call snprintf(ptr, i64, ptr, {types}) | addr text | call keep"
    );
    execute(&compile(&engine("trusted", "native", true, &library!(snprintf, keep)), &text).unwrap()).unwrap();
    KEPT.lock().unwrap().iter().rfind(|kept| kept.0 == std::thread::current().id()).unwrap().1.clone()
}

#[test]
fn a_variadic_call_counts_its_vector_registers_and_promotes() {
    assert_eq!(formatted("%.1f", "f64", "push f64 1.5"), "1.5");
    assert_eq!(
        formatted("%.2f %d %d", "f32, i8, bool", "push f32 0.25 | push i32 255 | push bool true"),
        "0.25 -1 1"
    );
}

#[test]
#[cfg(target_arch = "x86_64")]
fn each_half_of_a_variadic_struct_has_its_own_class() {
    let arguments = "push f64 0.5 | push i64 1 | push f64 1.5 | push i64 2 | push f64 2.5 | push i64 3";
    let types = ["struct(f64, i64)"; 3].join(", ");
    assert_eq!(formatted("%g %ld %g %ld %g %ld", &types, arguments), "0.5 1 1.5 2 2.5 3");
}

#[test]
#[cfg(target_arch = "aarch64")]
fn a_variadic_struct_of_mixed_fields_takes_general_registers() {
    let arguments = "push f64 0.5 | push i64 1 | push f64 1.5 | push i64 2 | push f64 2 | push i64 3";
    let types = ["struct(f64, i64)"; 3].join(", ");
    // The last finds one register free, and goes wholly to the stack.
    let found = formatted("%lx %ld %lx %ld %lx %lx %ld", &types, arguments);
    assert!(found.starts_with("3fe0000000000000 1 3ff8000000000000 2 "), "{found}");
    assert!(found.ends_with(" 4000000000000000 3"), "{found}");
}

#[test]
#[cfg(target_arch = "aarch64")]
fn an_i128_takes_an_even_pair_and_leaves_no_register_behind_it() {
    type W = u64;
    extern "C" fn words(
        x0: W,
        _: W,
        x2: W,
        x3: W,
        x4: W,
        x5: W,
        x6: W,
        _: W,
        low: W,
        high: W,
        last: W,
    ) -> bool {
        [x0, x2, x3, x4, x5, x6, low, high, last] == [1, 2, 3, 4, 5, 6, 7, 8, 9]
    }
    let pushes = (1..=9).map(|word| format!("push i64 {word} | ")).collect::<String>();
    let text = format!("import fn words(i64, i128, i128, i64, i128, i64) -> bool | {pushes}call words");
    assert_gives(library!(words), &text, true);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn an_i128_that_finds_one_register_goes_wholly_to_the_stack() {
    // What the callee must find, word by word: six registers, and then the stack.
    extern "C" fn words(a: u64, b: u64, c: u64, d: u64, e: u64, r9: u64, low: u64, high: u64) -> bool {
        [a, b, c, d, e, r9, low, high] == [1, 2, 3, 4, 5, 8, 6, 7]
    }
    let pushes = (1..=8).map(|word| format!("push i64 {word} | ")).collect::<String>();
    let text = format!("import fn words(i64, i128, i128, i128, i64) -> bool | {pushes}call words");
    assert_gives(library!(words), &text, true);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn an_i128_on_the_stack_is_aligned() {
    type W = u64;
    extern "C" fn words(_: W, _: W, _: W, _: W, _: W, r9: W, at_0: W, _gap: W, at_16: W, at_24: W) -> bool {
        [r9, at_0, at_16, at_24] == [6, 7, 8, 9]
    }
    let pushes = (1..=9).map(|word| format!("push i64 {word} | ")).collect::<String>();
    let text = format!("import fn words(i128, i128, i128, i64, i128) -> bool | {pushes}call words");
    assert_gives(library!(words), &text, true);
}

#[test]
fn bits_above_a_narrow_result_are_ignored() {
    extern "C" fn noisy() -> u64 {
        0xdead_beef_ffff_ff00
    }
    let gives = |ty, then| format!("import fn noisy() -> {ty} | call noisy | {then}");
    assert_gives(library!(noisy), &gives("bool", "i32.from_bool"), 0);
    assert_gives(library!(noisy), &gives("i16", "nop"), -256);
    assert_gives(library!(noisy), &gives("i32", "i64.extend_i32_u"), 0xffff_ff00i64);
}

#[test]
fn a_call_reaches_a_function_over_2_gib_away() {
    extern "C" fn distance(caller: usize) -> bool {
        caller.abs_diff(distance as *const () as usize) > 1 << 31
    }
    child::passes_in_child("far", || {
        // Where mappings follow the program closely, as under qemu, this puts 4 GiB between them.
        // SAFETY: a new mapping touches nothing that exists.
        unsafe {
            libc::mmap(
                std::ptr::null_mut(),
                4 << 30,
                libc::PROT_NONE,
                libc::MAP_PRIVATE | libc::MAP_ANON,
                -1,
                0,
            )
        };
        let text = "import fn distance(ptr) -> bool | fn here() { | } | addr here | call distance";
        assert_gives(library!(distance), text, true);
    });
}

#[test]
fn c_calls_back_with_structs_and_finds_the_instance() {
    type Large = Pair<[i16; 9], f32>;
    extern "C" fn visit(callback: extern "C" fn(Pair<f32, u8>, Large) -> Pair<i128, f64>) -> bool {
        callback(Pair(1.5, 200), Pair([0, 1, 2, 3, 4, 5, 6, 7, -8], 4.0)) == Pair(-1600 * 3, 6.0)
    }
    let text = "import fn visit(ptr) -> bool | global factor: i32 = 1 | memory heap: 1
        fn callback((x, n): struct(f32, u8), large: struct(i16[9], f32)) -> (i128, f64) {
          local.get n | local.get large.8 | i32.mul | global.get factor | i32.mul
          push i32 0 | memory.i32.load | i32.sub | i64.extend_i32_s | i128.extend_i64_s
          local.get x | local.get large.9 | f32.mul | f64.promote_f32
        }
        push i32 3 | global.set factor | addr callback | call visit";
    assert_gives(library!(visit), text, true);
}

#[test]
fn a_trap_in_a_callback_ends_the_whole_call() {
    let text = "import fn qsort(ptr, i64, i64, ptr) | data items = \"ba\"
        fn compare(ptr, ptr) -> i32 { | trap Unreachable | }
        addr items | push i64 2 | push i64 1 | addr compare | call qsort";
    let endless = "fn again() { | addr again | call_ptr () | } | call again";
    for (text, kind) in [(text, TrapKind::Unreachable), (endless, TrapKind::StackExhausted)] {
        let program = compile(&engine("trusted", "native", true, &CLibrary::of_process()), text).unwrap();
        assert!(matches!(execute(&program), Err(Error::Trap(trap)) if trap.kind() == kind));
    }
}

#[test]
fn an_import_from_c_is_also_a_func_a_pointer_and_a_variable() {
    let text = "import fn labs(i64) -> i64 | import global opterr: i32 | import data optind
        fn last(a: i64) -> i64 { | local.get a | tail_call labs | }
        push i64 -100 | func.ref labs | call_indirect (i64) -> i64
        push i64 -20 | addr labs | call_ptr (i64) -> i64 | i64.add
        push i64 -3000 | call last | i64.add
        global.get opterr | addr optind | i32.load | i32.add | i64.extend_i32_u | i64.add";
    assert_gives(CLibrary::of_process(), text, 3122i64);
}

#[test]
fn c_needs_trust_an_unsafe_entry_and_the_native_backend() {
    let (text, library) = ("import fn abs(i32) -> i32 | push i32 -1 | call abs", CLibrary::of_process());
    let code = |errors: Diagnostics| errors.iter().next().unwrap().code;
    let trusted = engine("trusted", "native", true, &library);
    let verified = trusted.check(input(text)).unwrap();
    for program in [
        trusted.compile(input(text)),
        airloom::backend::compile(trusted.backend(), verified, trusted.options(), None),
        compile(&engine("full-default", "native", true, &library), text),
    ] {
        let Err(Error::Rejected(errors)) = execute(&program.unwrap()) else { panic!("C was reached") };
        assert_eq!(code(errors), Code::Link);
    }
    let interpreted = compile(&engine("trusted", "interpreter", true, &library), text);
    assert_eq!(interpreted.err().map(code), Some(Code::Unsupported));
}

#[test]
fn the_interpreter_refuses_a_pointer_call_that_would_narrow() {
    let text = "fn same(a: u8) -> u8 { | local.get a | } | push i32 300 | addr same | call_ptr (u8) -> u8";
    assert_gives(CLibrary::of_process(), text, 44);
    assert!(compile(&engine("trusted", "interpreter", true, &CLibrary::of_process()), text).is_err());
}

#[test]
fn a_registered_host_function_is_not_looked_for_in_c() {
    let mut options = Options::default();
    options.c_library = Some(CLibrary::of_process());
    let builder = Engine::builder(Dialect::preset("trusted").unwrap()).options(options);
    let engine = builder.function(airloom::HostFn::new("abs", |a: i32| a)).build().unwrap();
    let program = compile(&engine, "import fn abs(i32) -> i32 | push i32 -1 | call abs").unwrap();
    assert!(matches!(execute(&program), Err(Error::Rejected(_))), "the store was not asked for it");
}

#[test]
fn a_variadic_function_hands_its_list_to_c() {
    unsafe extern "C" {
        fn vsnprintf();
        fn strtol();
    }
    let text = r#"import fn vsnprintf(ptr, i64, ptr, ptr) -> i32 | import fn strtol(ptr, ptr, i32) -> i64
data format = "%d%.0f%ld\0" | data text = [zero 32]
fn print(format: ptr, ...) { | addr text | push i64 32 | local.get format | va.start | call vsnprintf | drop | }
addr format | push i32 12 | push f64 34 | push i64 56 | call print(ptr, i32, f64, i64)
addr text | push ptr null | push i32 10 | call strtol"#;
    assert_gives(library!(vsnprintf, strtol), text, 123_456i64);
}
