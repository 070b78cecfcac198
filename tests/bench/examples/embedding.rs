//! What a call, a compile and a kept program cost. `docs/embedding.md` describes the method.

use std::hint::black_box;
use std::process::Command;
use std::time::Instant;

use airloom::{Bindings, Dialect, Engine, Formula, HostFn, HostInput, Value};
use fasteval::{Compiler, Evaler};

const TEXT: &str = "price * count * (1.0 - discount) + price * 0.25";
const NAMES: [&str; 3] = ["price", "count", "discount"];
const ROUNDS: usize = 301;
type Inputs = (f64, f64, f64);

#[derive(Bindings)]
struct Order {
    price: f64,
    count: f64,
    discount: f64,
}

fn in_rust(price: f64, count: f64, discount: f64) -> f64 {
    price * count * (1.0 - discount) + price * 0.25
}

/// Nanoseconds a row, for the second of two bursts that each fit in a time slice. Every result is checked.
fn per_row(mut fill: impl FnMut(&mut [f64]), prices: &[f64], results: &mut [f64]) -> f64 {
    let mut time = 0.0;
    for _ in 0..2 {
        let start = Instant::now();
        fill(results);
        time = start.elapsed().as_secs_f64() * 1e9 / prices.len() as f64;
        for (&price, result) in prices.iter().zip(&mut *results) {
            assert!((std::mem::take(result) - in_rust(price, 3.0, 0.1)).abs() < 1e-9);
        }
    }
    time
}

#[inline(never)]
fn burst(mut call: impl FnMut(f64) -> f64, prices: &[f64], results: &mut [f64]) -> f64 {
    per_row(
        |out| out.iter_mut().zip(prices).for_each(|(result, &price)| *result = call(price)),
        prices,
        results,
    )
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

fn calls(engine: &Engine) {
    let pointer: fn(f64, f64, f64) -> f64 = black_box(in_rust);
    let formula = engine.formula::<Inputs, f64>(TEXT, NAMES).unwrap();
    let metering = Engine::builder(Default::default()).fuel(1000).build().unwrap();
    let metered = metering.formula::<Inputs, f64>(TEXT, NAMES).unwrap();
    let rule = engine.rule::<Order, f64>(TEXT).unwrap();
    let script =
        engine.script(TEXT, NAMES.map(|name| HostInput::new(name, airloom::catalog::Type::F64))).unwrap();
    let batch = engine.batch::<Inputs, f64>(TEXT, NAMES).unwrap();
    let mut slab = fasteval::Slab::new();
    let parsed = fasteval::Parser::new().parse(TEXT, &mut slab.ps).unwrap();
    let compiled = parsed.from(&slab.ps).compile(&slab.ps, &mut slab.cs);
    let (rhai, mut scope) = (rhai::Engine::new(), rhai::Scope::new());
    scope.push("price", 0.0).push("count", 3.0).push("discount", 0.1);
    let tree = rhai.compile_expression(TEXT).unwrap();

    let prices: Vec<f64> = (0..2000).map(f64::from).collect();
    let (count, discount) = black_box((3.0, 0.1));
    let (counts, discounts, mut results) = (vec![count; 2000], vec![discount; 2000], vec![0.0; 2000]);
    let mut round = || {
        let out = &mut results[..];
        let by_values = |price: f64| match script.run(&mut [price.into(), count.into(), discount.into()]) {
            Ok(Some(Value::F64(result))) => result,
            other => panic!("{other:?}"),
        };
        let by_fasteval = |price| {
            let mut variable = |name: &str, _: Vec<f64>| match name {
                "price" => Some(price),
                "count" => Some(count),
                _ => Some(discount),
            };
            compiled.eval(&slab, &mut variable).unwrap()
        };
        let by_rhai = |price| {
            scope.set_value("price", price);
            rhai.eval_ast_with_scope::<f64>(&mut scope, &tree).unwrap()
        };
        [
            ("Rust function pointer", burst(move |price| pointer(price, count, discount), &prices, out)),
            ("Formula", burst(|price| formula.call((price, count, discount)).unwrap(), &prices, out)),
            ("Rule", burst(|price| rule.run(&Order { price, count, discount }).unwrap(), &prices, out)),
            (
                "Batch, per row",
                per_row(|out| batch.run((&prices, &counts, &discounts), out).unwrap(), &prices, out),
            ),
            (
                "Formula with fuel",
                burst(|price| metered.call((price, count, discount)).unwrap(), &prices, out),
            ),
            ("Script", burst(by_values, &prices, out)),
            ("fasteval, compiled", burst(by_fasteval, &prices, out)),
            ("rhai, compiled", burst(by_rhai, &prices, out)),
        ]
    };
    let rounds: Vec<_> = (0..ROUNDS).map(|_| round()).collect();
    for (index, (name, _)) in rounds[0].iter().enumerate() {
        println!("{name:<24} {:>8.2} ns", median(rounds.iter().map(|round| round[index].1).collect()));
    }
}

fn checked_in_rust(price: i64, count: i64, fee: i64) -> Option<i64> {
    price.checked_mul(count)?.checked_add(fee)
}

#[inline(never)]
fn rate(price: i64) -> i64 {
    black_box(price) + 1
}

fn calling_in_rust(price: i64, count: i64, fee: i64) -> Option<i64> {
    checked_in_rust(black_box(rate as fn(i64) -> i64)(price), count, fee)
}

/// Nanoseconds a call, for the second of two bursts. Gives the sum of the results too.
#[inline(never)]
fn integer_burst(mut call: impl FnMut(i64) -> i64) -> (f64, i64) {
    let mut last = (0.0, 0);
    for _ in 0..2 {
        let (start, mut sum) = (Instant::now(), 0);
        for price in 0..2000 {
            sum += call(price);
        }
        last = (start.elapsed().as_secs_f64() * 1e9 / 2000.0, sum);
    }
    last
}

/// Calls that need a context, each beside the same Rust.
fn calls_that_may_stop() {
    type Checked = fn(i64, i64, i64) -> Option<i64>;
    let builder = || {
        Engine::builder(Dialect::preset("full-default-native").unwrap()).function(HostFn::new("rate", rate))
    };
    let (plain, metered) = (builder().build().unwrap(), builder().fuel(1000).build().unwrap());
    let [trapping, fuelled, calling] =
        [(&plain, "price"), (&metered, "price"), (&plain, "rate(price)")].map(|(engine, price)| {
            engine
                .formula::<(i64, i64, i64), i64>(format!("{price} * count + fee"), ["price", "count", "fee"])
                .unwrap()
        });
    let ([checked, in_rust], (count, fee)) =
        (black_box([checked_in_rust as Checked, calling_in_rust]), black_box((3, 7)));
    for (name, formula, pointer) in [
        ("may trap", trapping, checked),
        ("spends fuel", fuelled, checked),
        ("calls the host", calling, in_rust),
    ] {
        let round = |_| {
            let ours = integer_burst(|price| formula.call((price, count, fee)).unwrap());
            let theirs = integer_burst(|price| pointer(price, count, fee).unwrap());
            assert_eq!(ours.1, theirs.1);
            (ours.0, theirs.0)
        };
        let (ours, theirs) = (0..ROUNDS).map(round).unzip();
        let [ours, theirs] = [ours, theirs].map(median);
        println!("{name:<24} {ours:>8.2} ns, {:.1} times checked Rust's {theirs:.2} ns", ours / theirs);
    }
}

/// No two are alike. Half of them can trap, and so need a context.
fn compile(engine: &Engine, index: usize) -> Formula<Inputs, f64> {
    let tail = if index % 4 < 2 { "price" } else { "i32(price)" };
    engine.formula(format!("price * count * (1.0 - discount) + {tail} * {index}"), NAMES).unwrap()
}

fn compiles(engine: &Engine) {
    let time = |_| {
        let start = Instant::now();
        let formula = engine.formula::<Inputs, f64>(black_box(TEXT), NAMES).unwrap();
        let time = start.elapsed().as_secs_f64() * 1e6;
        assert_eq!(formula.call((8.0, 3.0, 0.5)).unwrap(), 14.0);
        time
    };
    println!("{:<24} {:>8.2} µs", "Text to callable", median((0..5001).map(time).collect()));
}

fn resident_mib() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find(|line| line.starts_with("VmRSS")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
}

/// Calls each program, so that its code is resident too.
fn memory(engine: &Engine, keeps_half: bool) {
    let (mut kept, mut early) = (Vec::new(), 0.0);
    for index in 0..200_000 {
        let formula = compile(engine, index);
        assert_eq!(formula.call((1.0, 0.0, 0.0)).unwrap(), index as f64);
        kept.extend((keeps_half && index % 2 == 0).then_some(formula));
        if index == 1000 {
            early = resident_mib();
        }
    }
    println!(
        "200,000 compiled, {} kept: {early:.1} MiB after 1,000, {:.1} MiB at the end",
        kept.len(),
        resident_mib()
    );
}

fn main() {
    let engine = Engine::default();
    if let Some(mode) = std::env::args().nth(1) {
        return memory(&engine, mode == "keep");
    }
    calls(&engine);
    calls_that_may_stop();
    compiles(&engine);
    for mode in ["drop", "keep"] {
        assert!(Command::new(std::env::current_exe().unwrap()).arg(mode).status().unwrap().success());
    }
}
