//! How the time and memory of compiling grow with the input: each shape at 10,000, 100,000 and 1,000,000 instructions.
//!
//! `growth [WORD...]` keeps the shapes whose names hold a word, and the modes that the words name. It fails if a
//! cost grows more steeply than [`is_linear`] allows.

#[path = "../../common/counting.rs"]
mod counting;
#[path = "../../common/shapes.rs"]
mod shapes;

use std::process::ExitCode;

use airloom::backend::Options;
use airloom::diag::Source;
use airloom::engine::Input;
use airloom::{Dialect, Engine};

type MakeInput = Box<dyn Fn() -> Input + Sync>;

const SIZES: [usize; 3] = [10_000, 100_000, 1_000_000];
/// What ten times the input may cost: in memory at each step, and in time as the mean of the two.
const MOST_RATIO: f64 = 15.0;
/// The step that outgrows the processor's caches takes more than its share of the time.
const MOST_TIME_RATIO_OF_ONE_STEP: f64 = 20.0;
/// A size is skipped if the step before it cost this much more: it might take hours.
const HOPELESS_RATIO: f64 = 40.0;
/// Each round compiles every size once, so that a busy spell of the machine meets them all, and the best of each size
/// counts. The number does not depend on the results.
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

/// Has malloc keep every page that it gets. Otherwise it keeps small blocks and returns large ones, so that only the
/// largest size would pay the kernel for fresh pages.
fn keep_pages() {
    for (setting, value) in [(libc::M_MMAP_MAX, 0), (libc::M_TRIM_THRESHOLD, -1), (libc::M_ARENA_MAX, 1)] {
        // SAFETY: the call only changes a setting of the allocator, and no other thread runs yet.
        assert_eq!(unsafe { libc::mallopt(setting, value) }, 1);
    }
}

/// The seconds and the peak bytes of one compilation, the input aside. It gets a new thread, because an old one
/// keeps the buffers of a small module, which would make the smallest size look free.
fn measure(engine: &Engine, input: &MakeInput) -> [f64; 2] {
    let compile = || {
        let input = input();
        let start = thread_time();
        let (program, bytes) = counting::peak(|| engine.compile(input));
        let seconds = thread_time() - start;
        program.unwrap_or_else(|errors| panic!("{errors}"));
        [seconds, bytes as f64]
    };
    std::thread::scope(|scope| scope.spawn(compile).join().unwrap())
}

/// The least seconds and the least bytes at each size. A size that is skipped has NaN.
fn best_costs(engine: &Engine, inputs: &[MakeInput; 3]) -> [[f64; 3]; 2] {
    let [mut seconds, mut bytes] = [[f64::NAN; 3]; 2];
    for _ in 0..ROUNDS {
        for (size, input) in inputs.iter().enumerate() {
            if size == 2 && ratios(seconds)[0] > HOPELESS_RATIO {
                continue;
            }
            let [time, memory] = measure(engine, input);
            (seconds[size], bytes[size]) = (seconds[size].min(time), bytes[size].min(memory));
        }
    }
    [seconds, bytes]
}

fn ratios([small, medium, large]: [f64; 3]) -> [f64; 2] {
    [medium / small, large / medium]
}

/// A ratio that is NaN fails.
fn is_linear(time: [f64; 2], memory: [f64; 2]) -> bool {
    memory.iter().all(|&ratio| ratio <= MOST_RATIO)
        && time.iter().all(|&ratio| ratio <= MOST_TIME_RATIO_OF_ONE_STEP)
        && (time[0] * time[1]).sqrt() <= MOST_RATIO
}

fn engine(&(_, backend, directive, optimize): &(&str, &str, &str, bool)) -> Engine {
    let text = format!("{}\n{directive}", Dialect::default().source().expect("a preset has a text").text());
    let dialect = Dialect::parse(&Source::new("growth", &text)).unwrap();
    let mut options = Options::default();
    options.optimize = optimize;
    Engine::builder(dialect).backend(backend).options(options).build().unwrap()
}

fn main() -> ExitCode {
    keep_pages();
    let (named, words): (Vec<String>, Vec<String>) =
        std::env::args().skip(1).partition(|word| MODES.iter().any(|mode| mode.0 == word));
    let mut modes = Vec::from_iter(MODES.iter().filter(|mode| named.iter().any(|name| name == mode.0)));
    if modes.is_empty() {
        modes.extend(&MODES[..2]);
    }
    let (mut measured, mut too_steep) = (0, 0);
    println!("| Shape | Mode | ms at 1,000,000 | Time ratios | MB at 1,000,000 | Memory ratios |");
    println!("|---|---|--:|--:|--:|--:|");
    for shape in shapes::SHAPES {
        if !words.is_empty() && !words.iter().any(|word| shape.name.contains(word)) {
            continue;
        }
        let inputs = SIZES.map(|size| shape.inputs(size));
        for &mode in &modes {
            let [seconds, bytes] = best_costs(&engine(mode), &inputs);
            let (time, memory) = (ratios(seconds), ratios(bytes));
            let is_within = is_linear(time, memory);
            measured += 1;
            too_steep += usize::from(!is_within);
            println!(
                "| {} | {} | {:.0} | {:.1}, {:.1} | {:.0} | {:.1}, {:.1} |{}",
                shape.name,
                mode.0,
                seconds[2] * 1e3,
                time[0],
                time[1],
                bytes[2] / 1e6,
                memory[0],
                memory[1],
                if is_within { "" } else { " too steep" }
            );
        }
    }
    println!("\n{too_steep} of {measured} are too steep");
    if measured > 0 && too_steep == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
