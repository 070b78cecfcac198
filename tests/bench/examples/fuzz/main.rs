//! libFuzzer on one of Airloom's parsers, and on all that follows it.

mod mutate;
mod seeds;
mod targets;

use std::ffi::{CString, c_char, c_int};
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use airloom_bench::campaign::{Tally, limit_processor_time};
use airloom_bench::{Result, checkout, exit};
use clap::Parser;
use fastrand::Rng;
use libfuzzer_sys::{fuzz_crossover, fuzz_mutator, fuzzer_mutate};

use targets::{Language, Target};

/// The processor time after which one input counts as a hang.
const HANG: Duration = Duration::from_secs(10);

/// Fuzzes a parser: no input may panic, hang or abort, and whatever verifies must compile and run alike
#[derive(Parser)]
struct Arguments {
    language: Language,
    /// The processor time to spend
    #[arg(long, default_value_t = 600)]
    seconds: u32,
    /// The seed of the mutations
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    seed: u32,
    /// Try this file alone
    #[arg(long)]
    replay: Option<PathBuf>,
    /// Flags for libFuzzer, such as -runs=1000, and more folders of inputs
    #[arg(last = true)]
    libfuzzer: Vec<String>,
}

struct Session {
    target: Target,
    words: Vec<String>,
    seconds: u32,
    /// It holds each input while that is tried, so it is left with the one that ends the process, by any means.
    current: (File, PathBuf),
    tally: Mutex<Tally>,
}

static SESSION: OnceLock<Session> = OnceLock::new();

unsafe extern "C" {
    fn LLVMFuzzerRunDriver(
        count: *mut c_int,
        arguments: *mut *const *const c_char,
        test: unsafe extern "C" fn(*const u8, usize) -> c_int,
    ) -> c_int;
}

fn main() -> ExitCode {
    exit(fuzz(Arguments::parse()))
}

fn fuzz(Arguments { language, seconds, seed, replay, libfuzzer }: Arguments) -> Result<()> {
    let (target, mut tally) = (Target::new(language), Tally::default());
    if let Some(path) = replay {
        target.test(&fs::read(&path).map_err(|error| format!("{}: {error}", path.display()))?, &mut tally);
        print!("{tally}");
        return Ok(());
    }
    let extension = language.extension();
    let [folder, failures] =
        [&format!("fuzz/{extension}"), "failures"].map(|it| checkout("tests/bench/target").join(it));
    let (corpus, dictionary) = (folder.join("corpus"), folder.join("dictionary"));
    [&corpus, &failures].into_iter().try_for_each(fs::create_dir_all)?;
    seeds::write_corpus(language, &corpus)?;
    let words = seeds::words(language)?;
    fs::write(&dictionary, seeds::dictionary(&words))?;
    let current = failures.join(format!("fuzz-{}.{extension}", std::process::id()));
    eprintln!("an input that fails will be left in {}", current.display());

    let own = [
        "fuzz".to_owned(),
        format!("-seed={seed}"),
        format!("-dict={}", dictionary.display()),
        format!("-exact_artifact_path={}", current.display()),
        "-max_len=3000".to_owned(),
        "-mutate_depth=2".to_owned(),
        "-print_funcs=0".to_owned(),
        // Its own timers go by the clock.
        "-timeout=0".to_owned(),
        "-report_slow_units=1000000".to_owned(),
        "-reload=0".to_owned(),
        corpus.display().to_string(),
    ];
    let flags = own.into_iter().chain(libfuzzer).map(CString::new).collect::<Result<Vec<_>, _>>()?;
    let pointers: Vec<_> = flags.iter().map(|flag| flag.as_ptr()).chain([std::ptr::null()]).collect();
    let current = (File::create(&current)?, current);
    SESSION.get_or_init(|| Session { target, words, seconds, current, tally: Mutex::new(tally) });
    // SAFETY: `finish` may be called at any time. The arguments are C strings, and outlive the call.
    unsafe {
        libc::atexit(finish);
        LLVMFuzzerRunDriver(&mut (flags.len() as c_int), &mut pointers.as_ptr(), test);
    }
    Ok(())
}

/// # Safety
/// `data` points to `length` bytes.
unsafe extern "C" fn test(data: *const u8, length: usize) -> c_int {
    // SAFETY: the caller's promise; an empty input may have no address.
    let input = if length == 0 { &[] } else { unsafe { std::slice::from_raw_parts(data, length) } };
    let Session { target, seconds, current: (file, _), tally, .. } = SESSION.get().expect("it is set first");
    file.write_all_at(input, 0).and_then(|()| file.set_len(length as u64)).expect("the input is saved");
    limit_processor_time(HANG).expect("the timer is set");
    target.test(input, &mut tally.lock().expect("a panic aborts"));
    if processor_seconds() >= i64::from(*seconds) {
        finish();
        // SAFETY: nothing is left to do. libFuzzer would take an ordinary exit from here for a failure.
        unsafe { libc::_exit(0) }
    }
    0
}

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let (words, mut random) = (&SESSION.get().expect("it is set first").words, Rng::with_seed(seed.into()));
    let text = str::from_utf8(&data[..size]).ok().filter(|_| random.u8(..3) > 0);
    let mutated = text.and_then(|text| mutate::mutate(text, words, &mut random));
    put(mutated, &mut data[..max_size]).unwrap_or_else(|| fuzzer_mutate(data, size, max_size))
});

fuzz_crossover!(|first: &[u8], second: &[u8], out: &mut [u8], seed: u32| {
    let [first, second] = [first, second].map(String::from_utf8_lossy);
    put(mutate::splice(&first, &second, &mut Rng::with_seed(seed.into())), out).unwrap_or(0)
});

/// Copies the text if it fits, and gives its length.
fn put(text: Option<String>, out: &mut [u8]) -> Option<usize> {
    let text = text?;
    out.get_mut(..text.len())?.copy_from_slice(text.as_bytes());
    Some(text.len())
}

/// Ends a run in which nothing failed.
extern "C" fn finish() {
    let Some(Session { current: (_, path), tally, .. }) = SESSION.get() else { return };
    let Ok(tally) = tally.try_lock() else { return };
    _ = fs::remove_file(path);
    println!("{tally}{:>10}  seconds of processor time, with no failure", processor_seconds());
}

fn processor_seconds() -> i64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes only to `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec
}
