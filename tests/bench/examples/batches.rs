//! Batches against the same loops in Rust, built for this processor. `docs/vectors.md` has the figures.

use std::hint::black_box;
use std::time::Instant;

use airloom::Engine;

const ROWS: usize = 2000;
const ROUNDS: usize = 1001;
/// Runs in one timed burst, so that reading the clock does not count.
const REPEATS: usize = 20;

#[inline(never)]
fn in_rust(formula: impl Fn(f64, f64) -> f64, xs: &[f64], ys: &[f64], results: &mut [f64]) {
    for ((result, &x), &y) in results.iter_mut().zip(xs).zip(ys) {
        *result = formula(x, y);
    }
}

fn nanoseconds(mut run: impl FnMut()) -> f64 {
    let start = Instant::now();
    (0..REPEATS).for_each(|_| run());
    start.elapsed().as_secs_f64() * 1e9 / REPEATS as f64
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

/// Both write to the same buffer, since its place decides how the caches serve it.
fn race(text: &str, formula: impl Fn(f64, f64) -> f64 + Copy) {
    let batch = Engine::default().batch::<(f64, f64), f64>(text, ["x", "y"]).unwrap();
    let xs = Vec::from_iter((0..ROWS).map(|row| (row * 7919 % 1000) as f64 / 8.0));
    let (ys, mut results) = (Vec::from_iter(xs.iter().rev().map(|x| x + 1.0)), vec![0.0; ROWS]);
    let (mut own, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let rust_loop = || in_rust(formula, black_box(&xs), black_box(&ys), black_box(&mut results));
        theirs.push(nanoseconds(rust_loop));
        results.fill(f64::NAN);
        own.push(nanoseconds(|| batch.run((&xs, &ys), &mut results).unwrap()));
        assert!((0..ROWS).all(|row| results[row].to_bits() == formula(xs[row], ys[row]).to_bits()));
    }
    let (own, theirs) = (median(own), median(theirs));
    println!("| `{text}` | {} | {own:.0} | {theirs:.0} | {:.2} |", batch.lanes(), own / theirs);
}

fn main() {
    println!("| Formula | Lanes | Batch, ns | Rust, ns | Ratio |\n|---|--:|--:|--:|--:|");
    race("((2.5 * x + 1.5) * x - 3.0) * x + y", |x, y| ((2.5 * x + 1.5) * x - 3.0) * x + y);
    race("if x > 60.0 (x * 0.9 + y) else (x + 4.5)", |x, y| if x > 60.0 { x * 0.9 + y } else { x + 4.5 });
    race("sqrt(x * x + y * y) / y", |x, y| (x * x + y * y).sqrt() / y);
}
