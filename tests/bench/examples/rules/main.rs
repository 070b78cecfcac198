//! What rules on real data cost, beside the same Rust, two other rule engines and jq. `docs/data.md` describes the method.

mod decimals;
mod lines;
mod orders;

use std::fmt::Debug;
use std::hint::black_box;
use std::path::PathBuf;
use std::time::Instant;

use clap::Parser;

const ROUNDS: usize = 201;

#[derive(Parser)]
struct Arguments {
    /// Also race this `airloom` command's `--lines` against jq
    #[arg(long, value_name = "FILE")]
    airloom: Option<PathBuf>,
}

/// A way to compute a result for each of some inputs.
struct Contender<'a> {
    name: &'static str,
    /// Gives the nanoseconds for one input.
    burst: Box<dyn FnMut() -> f64 + 'a>,
}

impl<'a> Contender<'a> {
    /// Each result must equal the one for its input in `expected`.
    fn new<I, R: PartialEq + Debug + Default + 'a>(
        name: &'static str,
        inputs: &'a [I],
        expected: Vec<R>,
        mut compute: impl FnMut(&I) -> R + 'a,
    ) -> Contender<'a> {
        let mut results = Vec::from_iter(inputs.iter().map(|_| R::default()));
        let burst = move || {
            let start = Instant::now();
            results.iter_mut().zip(inputs).for_each(|(result, input)| *result = compute(black_box(input)));
            let time = start.elapsed().as_secs_f64() * 1e9 / inputs.len() as f64;
            assert_eq!(results, expected, "{name}");
            time
        };
        Contender { name, burst: Box::new(burst) }
    }
}

/// Prints each one's median, and that over the first's. In a round, each has a burst to warm up and one that is timed.
fn race(title: &str, mut contenders: Vec<Contender>) {
    let mut times = vec![Vec::new(); contenders.len()];
    for _ in 0..ROUNDS {
        for (contender, times) in contenders.iter_mut().zip(&mut times) {
            (contender.burst)();
            times.push((contender.burst)());
        }
    }
    times.iter_mut().for_each(|times| times.sort_by(f64::total_cmp));
    println!("{title}");
    for (contender, own) in contenders.iter().zip(&times) {
        let (time, first) = (own[ROUNDS / 2], times[0][ROUNDS / 2]);
        println!("  {:<28}{time:>10.1} ns{:>10.2}", contender.name, time / first);
    }
}

fn main() {
    let arguments = Arguments::parse();
    orders::run();
    decimals::run();
    arguments.airloom.iter().for_each(|airloom| lines::run(airloom));
}
