//! Times what a language's calls cost: handlers that never catch, a throw, and closures.

use std::time::Instant;

use airloom::engine::Input;
use airloom::runtime::Store;
use airloom::{Dialect, Engine, Value};
use airloom_bench::Result;

const ROUNDS: usize = 15;

/// WebAssembly in which `GUARD` and `END` stand around each call, which gives an i32, and `$work` takes a size.
/// `CHECK` stands where a throw could be.
const KERNELS: [(&str, i32, &str); 4] = [
    (
        "recursion",
        35,
        "(func $work (export \"work\") (param $n i32) (result i32)
           CHECK (if (i32.lt_u (local.get $n) (i32.const 2)) (then (return (local.get $n))))
           (i32.add GUARD (call $work (i32.sub (local.get $n) (i32.const 1))) END
                    GUARD (call $work (i32.sub (local.get $n) (i32.const 2))) END))",
    ),
    (
        "direct calls in a loop",
        30_000_000,
        "(func $step (param i32) (result i32) CHECK (i32.add (i32.mul (local.get 0) (i32.const 31)) (i32.const 8)))
         (func $work (export \"work\") (param $n i32) (result i32) (local $sum i32)
           (loop $again
             (local.set $sum GUARD (call $step (local.get $sum)) END)
             (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
           (local.get $sum))",
    ),
    (
        "indirect calls in a loop",
        30_000_000,
        "(table funcref (elem $step $step))
         (func $step (param i32) (result i32) CHECK (i32.add (i32.mul (local.get 0) (i32.const 31)) (i32.const 8)))
         (func $work (export \"work\") (param $n i32) (result i32) (local $sum i32)
           (loop $again
             (local.set $sum GUARD (call_indirect (param i32) (result i32) (local.get $sum) (i32.and (local.get $n) (i32.const 1))) END)
             (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
           (local.get $sum))",
    ),
    (
        "a tree in memory",
        23,
        "(memory 1)
         (func $work (export \"work\") (param $depth i32) (result i32) (local $left i32) (local $at i32)
           CHECK (if (i32.eqz (local.get $depth)) (then (return (i32.load (i32.const 8)))))
           (local.set $at (i32.shl (local.get $depth) (i32.const 2)))
           (local.set $left GUARD (call $work (i32.sub (local.get $depth) (i32.const 1))) END)
           (i32.store (local.get $at) (i32.add (i32.load (local.get $at)) (local.get $left)))
           (i32.xor (local.get $left) GUARD (call $work (i32.sub (local.get $depth) (i32.const 1))) END))",
    ),
];

/// The handler gives the exception's value in place of the call's.
const HANDLER: [&str; 2] =
    ["(block $caught (result i32) (try_table (result i32) (catch $oops $caught)", "))"];

/// No kernel ever has this argument.
const CHECK: &str = "(if (i32.eq (local.get 0) (i32.const -1)) (then (throw $oops (i32.const 0))))";

/// A loop around `CALL`, which takes the sum and gives the next.
const LOOP: &str = "data const closure = [func step]|table steps: func 1|tag oops(i32)
    fn step(n: i32) -> i32 {|local.get n|push i32 31|i32.mul|push i32 7|i32.add|}
    fn fail(n: i32) -> i32 {|local.get n|throw oops|}
    export fn work(n: i32) -> i32 {|local sum: i32|push i32 0|func.ref step|table.set steps
    again:|local.get sum|CALL|local.set sum|local.get n|push i32 1|i32.sub|local.tee n|i32.eqz|jmp_if_not again|local.get sum|}";
const CALLS: [(&str, &str); 3] = [
    ("through a table", "push i32 0|table.get steps|call_indirect (i32) -> i32"),
    ("a closure in raw memory", "addr closure|func.load|call_indirect (i32) -> i32"),
    (
        "a throw, caught one frame up",
        "func.ref fail|call_indirect (i32) -> i32|catch handler|trap Unreachable|handler:|exn.values oops",
    ),
];
const CALL_COUNT: i32 = 10_000_000;

/// The least time of each input's `work`, in seconds. They take turns.
fn best<const N: usize>(inputs: [Input; N], size: i32) -> Result<[f64; N]> {
    let (engine, mut store) = (Engine::builder(Dialect::preset("trusted")?).build()?, Store::new());
    let mut functions = Vec::new();
    for input in inputs {
        // SAFETY: the only raw access reads the program's own data.
        let program = unsafe { engine.compile_trusted(input) }?;
        let instance = store.instantiate(&program, |_, _| None)?;
        store.run(instance, &mut [])?;
        let work =
            program.declarations().functions().find(|it| it.1 == "work").ok_or("there is no `work`")?;
        functions.push(store.function_of(instance, work.0).ok_or("there is no `work`")?);
    }
    let mut times = [f64::INFINITY; N];
    for _ in 0..ROUNDS {
        for (&function, least) in functions.iter().zip(&mut times) {
            let start = Instant::now();
            store.call(function, &[Value::I32(size)])?;
            *least = least.min(start.elapsed().as_secs_f64());
        }
    }
    Ok(times)
}

fn main() -> Result<()> {
    airloom::runtime::use_guard_pages();
    println!("with a handler around every call, over the same without; best of {ROUNDS}");
    println!("  {:30} no throw   one that never runs", "");
    for (name, size, code) in KERNELS {
        let module = |[before, after]: [&str; 2], check| {
            let code = code.replace("GUARD", before).replace("END", after).replace("CHECK", check);
            Input::wat(format!("(module (tag $oops (param i32)) {code})").as_str().into())
        };
        let inputs =
            [module(["", ""], ""), module(HANDLER, ""), module(["", ""], CHECK), module(HANDLER, CHECK)];
        let [plain, guarded, throwing, both] = best(inputs, size)?;
        println!("  {name:30} {:.3}      {:.3}", guarded / plain, both / throwing);
    }
    println!("one call");
    let module = |call| Input::air(LOOP.replace("CALL", call).replace('|', "\n").as_str().into());
    for ((name, _), seconds) in CALLS.iter().zip(best(CALLS.map(|it| module(it.1)), CALL_COUNT)?) {
        println!("  {name:30} {:.2} ns", seconds * 1e9 / f64::from(CALL_COUNT));
    }
    Ok(())
}
