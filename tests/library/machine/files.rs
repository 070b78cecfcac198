//! Objects on the emulator, and static executables on this host if it can run them.

use airloom::backend::Processor;
use airloom::backend::object::{Abi, Format, Output, Target};
use airloom::catalog::{Intrinsic, Type, TypeSpec};
use airloom::diag::Source;
use airloom::engine::{Engine, Input};
use airloom::runtime::{Item, Store};
use airloom::x86_64::abi;
use airloom::{Dialect, Value};
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget};

use crate::machine::emulator;

/// Recursion through the program's own convention, a tail call that grows the stack arguments, a switch, and a frame of
/// several pages with an over-aligned slot.
const CALLS: &str = "
fn wide(a: i64, b: i64, c: i64, d: i64, e: i64, f: i64, g: i64, h: i64) -> i64 {
  local.get a | local.get g | i64.mul | local.get h | i64.sub | local.get f | i64.xor
}
fn narrow(a: i64, b: i64) -> i64 {
  local.get a | dup | dup | dup | dup | local.get b | dup | push i64 77 | tail_call wide
}
export fn mixed(depth: i32, b: i64, c: i32, d: i64, e: i64, f: i32, g: i64, h: i32) -> i64 {
  slot far: 30000 align 64
  addr far | local.get g | i64.store
  local.get depth | push i32 3 | i32.and | switch [leaf, deeper, deeper] deeper
deeper:
  local.get depth | push i32 1 | i32.sub | local.get d | local.get h | local.get e | local.get b | local.get c
  local.get b | local.get g | call narrow | local.get f | call mixed
  local.get h | i64.extend_i32_u | i64.add | addr far | i64.load | i64.xor | ret
leaf:
  addr far | i64.from_ptr | push i64 63 | i64.and | local.get f | i64.extend_i32_s | i64.add | local.get e | call narrow
}";

/// The code of an object, with the calls within it resolved.
fn text(file: &object::File) -> Vec<u8> {
    let section = file.section_by_name(".text").unwrap();
    let mut code = section.data().unwrap().to_vec();
    for (field, relocation) in section.relocations() {
        let RelocationTarget::Symbol(symbol) = relocation.target() else { panic!("{relocation:?}") };
        let distance =
            file.symbol_by_index(symbol).unwrap().address() as i64 + relocation.addend() - field as i64;
        code[field as usize..][..4].copy_from_slice(&(distance as i32).to_le_bytes());
    }
    code
}

/// Runs each export on random arguments, in the interpreter and on the emulator under both conventions.
fn assert_agrees(air: &str, rounds: usize) -> Option<()> {
    let engine = Engine::builder(Dialect::preset("trusted").unwrap()).backend("interpreter").build().unwrap();
    let input = || Input::air(Source::new("test.air", &air.replace(" | ", "\n")));
    // SAFETY: the only raw accesses are to a slot.
    let (program, mut store) = (unsafe { engine.compile_trusted(input()) }.unwrap(), Store::new());
    let (instance, mut random) =
        (store.instantiate(&program, |_, _| None).unwrap(), fastrand::Rng::with_seed(1));
    for (abi, id) in [(Abi::SysV, abi::SYSV), (Abi::Win64, abi::WIN64)] {
        let mut target = Target::from(Output::Object(Format::Elf, abi));
        target.processor = Processor::X86_64;
        let image = engine.build(input()).unwrap().link(target).ok()?;
        let file = object::File::parse(image.bytes()).unwrap();
        let (code, decls) = (text(&file), program.declarations());
        for (function, name, _) in (0..rounds).flat_map(|_| decls.functions()) {
            let Some(Item::Func(func)) = store.export(instance, name) else { continue };
            // Each argument has noise in the bits that its type does not use.
            let argument = |ty: &Type| {
                let (bits, noise) = (random.i64(..) >> random.u32(..64), random.u64(..));
                match ty {
                    Type::Bool => (Value::Bool(bits & 1 == 1), noise << 8 | bits as u64 & 1),
                    Type::I32 => (Value::I32(bits as i32), noise << 32 | u64::from(bits as u32)),
                    _ => (Value::I64(bits), bits as u64),
                }
            };
            let (values, words): (Vec<_>, Vec<_>) =
                decls.signature_of(function).params().iter().map(argument).unzip();
            let found =
                emulator::call(&code, file.symbol_by_name(name).unwrap().address() as usize, id, &words);
            let expected = store.call(func, &values).ok().map(|results| match results[0] {
                Value::Bool(value) => u64::from(value),
                Value::I32(value) => u64::from(value as u32),
                Value::I64(value) => value as u64,
                _ => unreachable!("only integers are tried"),
            });
            assert_eq!(found, expected, "{abi:?} {values:?} in {air}");
        }
    }
    Some(())
}

#[test]
fn compiled_calls_keep_both_conventions() {
    assert_agrees(CALLS, 30).unwrap();
}

#[test]
fn compiled_integer_rows_give_the_interpreters_results() {
    let integer = |slot: &TypeSpec| matches!(slot, TypeSpec::Fixed(Type::Bool | Type::I32 | Type::I64));
    let mut tried = 0;
    for info in Intrinsic::all().map(Intrinsic::info).filter(|info| info.eval.is_some()) {
        let [result] = info.results else { continue };
        if !integer(result) || !info.params.iter().all(integer) {
            continue;
        }
        let params =
            info.params.iter().enumerate().map(|(index, slot)| format!("p{index}: {}", slot.or(Type::I64)));
        let gets: String = (0..info.params.len()).map(|index| format!("local.get p{index} | ")).collect();
        let immediates = " 5".repeat(info.operands.len());
        let air = format!(
            "export fn f({}) -> {} {{ | {gets}{}{immediates} | }}",
            Vec::from_iter(params).join(", "),
            result.or(Type::I64),
            info.name
        );
        tried += assert_agrees(&air, 20).iter().len();
    }
    assert!(tried > 60, "only {tried} rows were tried");
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[test]
fn fibonacci_factorial_and_an_indirect_call_run_as_static_executables()
-> Result<(), Box<dyn std::error::Error>> {
    use airloom::mir::{Arg, Class};
    use airloom::x86_64::{reg, row};

    use crate::machine::programs::{self, args};

    const EXIT: u64 = 60;
    for (index, name, argument, status) in
        [(0, "fibonacci", 13, 233), (1, "factorial", 5, 120), (2, "indirect", 6, 240)]
    {
        let (mut module, symbols) = programs::declare(["fibonacci", "factorial", "indirect", "_start"]);
        module.define(symbols[0], programs::fibonacci(abi::SYSV)?)?;
        module.define(symbols[1], programs::factorial(abi::SYSV, symbols[1])?)?;
        module.define(symbols[2], programs::indirect(abi::SYSV, symbols[1], 100_000)?)?;
        let (mut f, _) = programs::start(abi::SYSV, 0)?;
        let [argument, exit] = [argument, EXIT].map(|bits| f.constant(Class::General, bits));
        let result = programs::call(&mut f, abi::SYSV, symbols[index].into(), &[argument])?;
        f.emit(
            row::SYSCALL,
            args![Arg::input(exit, reg::RAX), Arg::input(result, reg::RDI), Arg::clobber(reg::RAX)],
        )?;
        module.define(symbols[3], programs::finish(f, exit)?)?;
        let path = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        airloom::backend::object::link_mir(&module, Output::Executable)?.save(&path)?;
        assert_eq!(std::process::Command::new(path).status()?.code(), Some(status), "{name}");
    }
    Ok(())
}
