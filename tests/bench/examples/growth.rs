//! How the time and memory of compiling grow with the input: each shape at 10,000, 100,000 and 1,000,000 instructions.
//!
//! `growth [WORD...]` keeps the shapes whose names hold a word, and the modes that the words name. It fails if ten
//! times the input costs more than 15 times the time or memory.

#[path = "../../common/counting.rs"]
mod counting;
#[path = "../../common/shapes.rs"]
mod shapes;

use std::process::ExitCode;

use airloom::backend::Options;
use airloom::diag::Source;
use airloom::engine::Input;
use airloom::{Dialect, Engine};

const SIZES: [usize; 3] = [10_000, 100_000, 1_000_000];
const MOST_RATIO: f64 = 15.0;
/// A size is skipped if the step before it cost this much more: it might take hours.
const HOPELESS_RATIO: f64 = 40.0;
/// A round compiles each size this often, and the best counts. Rounds go on while a ratio is too high.
const REPEATS: [usize; 3] = [4, 2, 1];
const ROUNDS: usize = 3;

/// A name, a backend, a line of the dialect, and whether to optimize. The first two run unless others are named.
const MODES: [(&str, &str, &str, bool); 4] = [
    ("native", "native", "", true),
    ("interpreter", "interpreter", "", true),
    ("native-O0", "native", "", false),
    ("ssa", "interpreter", "enable Ssa", true),
];

/// The processor time of this thread, in seconds, which other processes disturb less than a clock.
fn thread_time() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call only writes `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

/// The seconds and the peak bytes of one compilation, the input aside.
fn measure(engine: &Engine, input: Input) -> [f64; 2] {
    let start = thread_time();
    let (program, bytes) = counting::peak(|| engine.compile(input));
    let seconds = thread_time() - start;
    program.unwrap_or_else(|errors| panic!("{errors}"));
    [seconds, bytes as f64]
}

fn engine(&(_, backend, directive, optimize): &(&str, &str, &str, bool)) -> Engine {
    let text = format!("{}\n{directive}", Dialect::default().source().expect("a preset has a text").text());
    let dialect = Dialect::parse(&Source::new("growth", &text)).unwrap();
    let mut options = Options::default();
    options.optimize = optimize;
    Engine::builder(dialect).backend(backend).options(options).build().unwrap()
}

fn main() -> ExitCode {
    let (named, words): (Vec<String>, Vec<String>) =
        std::env::args().skip(1).partition(|word| MODES.iter().any(|mode| mode.0 == word));
    let mut modes = Vec::from_iter(MODES.iter().filter(|mode| named.iter().any(|name| name == mode.0)));
    if modes.is_empty() {
        modes.extend(&MODES[..2]);
    }
    let mut is_linear = true;
    println!("| Shape | Mode | ms at 1,000,000 | Time ratios | MB at 1,000,000 | Memory ratios |");
    println!("|---|---|--:|--:|--:|--:|");
    for shape in shapes::SHAPES {
        if !words.is_empty() && !words.iter().any(|word| shape.name.contains(word)) {
            continue;
        }
        let inputs = SIZES.map(|size| shape.inputs(size));
        for &mode in &modes {
            let (engine, mut best) = (engine(mode), [[f64::NAN; 2]; 3]);
            let ratios =
                |best: &[[f64; 2]; 3], cost: usize| [1, 2].map(|at| best[at][cost] / best[at - 1][cost]);
            let is_within =
                |best: &[[f64; 2]; 3]| (0..2).flat_map(|cost| ratios(best, cost)).all(|it| it <= MOST_RATIO);
            for _ in 0..ROUNDS {
                for (index, repeats) in REPEATS.into_iter().enumerate() {
                    for _ in 0..if ratios(&best, 0)[0] > HOPELESS_RATIO && index == 2 { 0 } else { repeats } {
                        let costs = measure(&engine, inputs[index]());
                        best[index] = [0, 1].map(|cost| best[index][cost].min(costs[cost]));
                    }
                }
                if is_within(&best) {
                    break;
                }
            }
            let ([seconds, bytes], time, memory) = (best[2], ratios(&best, 0), ratios(&best, 1));
            let is_within = is_within(&best);
            is_linear &= is_within;
            println!(
                "| {} | {} | {:.0} | {:.1}, {:.1} | {:.0} | {:.1}, {:.1} |{}",
                shape.name,
                mode.0,
                seconds * 1e3,
                time[0],
                time[1],
                bytes / 1e6,
                memory[0],
                memory[1],
                if is_within { "" } else { " too steep" }
            );
        }
    }
    if is_linear { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
