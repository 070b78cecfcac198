//! Code that is too large for AArch64's short jumps, literals and calls, run where it lies.
#![cfg(all(jit_host, target_arch = "aarch64"))]

use airloom::backend::Options;
use airloom::catalog::TrapKind;
use airloom::engine::{Engine, Input};
use airloom::runtime::{Error, Store};
use airloom::{Dialect, Value};

/// Leaves the number on the stack as it is if `by` is 1. It takes over 28 bytes of code.
const DIVISION: &str = "local.get by|i64.div_s|";

/// Compiles a program whose code is at least so large, and gives a way to call its first function.
fn compile(text: &str, least_bytes: usize) -> impl FnMut(i64, i64) -> Result<i64, TrapKind> + use<> {
    let mut options = Options::default();
    options.optimize = false;
    let engine = Engine::builder(Dialect::default()).backend("native").options(options).build().unwrap();
    let program = engine.compile(Input::air(text.replace('|', "\n").into())).unwrap();
    assert!(program.code_bytes() > least_bytes, "only {} bytes", program.code_bytes());
    let mut store = Store::new();
    let instance = store.instantiate(&program, |_, _| None).unwrap();
    let first = store.function_of(instance, program.declarations().functions().next().unwrap().0).unwrap();
    move |x, by| match store.call(first, &[x.into(), by.into()]) {
        Ok(results) if let [Value::I64(result)] = results[..] => Ok(result),
        Err(Error::Trap(trap)) => Err(trap.kind()),
        other => panic!("{other:?}"),
    }
}

#[test]
fn branches_switches_traps_and_literals_reach_across_megabytes() {
    let text = format!(
        "export fn f(x: i64, by: i64) -> i64 {{
        local rounds: i64
        again:|local.get x|i64.eqz|jmp_if zero
        local.get x|push i64 8|i64.and|i64.eqz|jmp_if_not bit
        local.get x|push i64 100|i64.gt_s|jmp_if large
        local.get x|i32.wrap_i64|switch [zero, literal] near
        literal:|local.get x|f64.convert_i64_s|push f64 1234.5678|f64.mul|i64.trunc_f64_s|ret
        near:|local.get x|{}push i64 1|i64.sub|local.set x
        local.get x|push i64 4|i64.gt_s|jmp_if again
        local.get x|ret
        zero:|push i64 -1|ret|bit:|push i64 -2|ret|large:|push i64 -3|ret
        }}",
        DIVISION.repeat(50_000)
    );
    let mut call = compile(&text, 1 << 20);
    assert_eq!([0, 8, 128, 1, 7].map(|x| call(x, 1)), [-1, -2, -3, 1234, 4].map(Ok));
    assert_eq!(call(2, 0), Err(TrapKind::DivideByZero));
}

#[test]
#[ignore = "it compiles 140 MiB of code"]
fn calls_reach_across_more_than_128_mib() {
    const HEAD: &str = "(x: i64, by: i64) -> i64 {|local.get x|";
    let filler = DIVISION.repeat(50_000);
    let fillers: String = (0..75).map(|index| format!("export fn filler{index}{HEAD}{filler}}}|")).collect();
    let text = format!(
        "export fn first{HEAD}local.get by|call last|push i64 1|i64.add|}}|\
        export fn second{HEAD}push i64 10|i64.mul|}}|{fillers}\
        export fn last{HEAD}{DIVISION}local.get by|tail_call second|}}"
    );
    let mut call = compile(&text, 129 << 20);
    assert_eq!([call(12, 3), call(12, 0)], [Ok(41), Err(TrapKind::DivideByZero)]);
}
