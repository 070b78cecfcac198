//! Generated programs must behave alike on every configuration. See docs/testing.md.

#[path = "../common/mod.rs"]
mod common;
mod exceptions;
mod expressions;
mod functions;
mod generator;
mod judge;
mod kernels;
mod listing;
mod memory;
mod rows;
mod statements;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::{env, fs, thread};

use judge::{Failure, Judge, Verdict};

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

#[test]
fn generated_programs_agree() {
    if judge::serve_if_asked() {
        return;
    }
    let (first, count) = (setting("AIRLOOM_PARITY_SEED", 0), setting("AIRLOOM_PARITY_COUNT", 30));
    let jobs = setting("AIRLOOM_PARITY_JOBS", thread::available_parallelism().map_or(1, |n| n.get() as u64));
    let run =
        Run { seeds: first..first + count, next: first.into(), finished: 0.into(), failed: false.into() };
    let reports: Vec<String> = thread::scope(|scope| {
        let workers: Vec<_> = (0..jobs.max(1)).map(|_| scope.spawn(|| run.work())).collect();
        workers.into_iter().filter_map(|worker| worker.join().unwrap()).collect()
    });
    assert!(reports.is_empty(), "{}", reports.join("\n"));
    let finished = run.finished.into_inner();
    println!("{count} programs agree; {finished} finished without a trap");
    // A handful of seeds says nothing about the share.
    assert!(count < 100 || finished * 5 >= count * 4, "only {finished} of {count} finished without a trap");
}

struct Run {
    seeds: Range<u64>,
    next: AtomicU64,
    finished: AtomicU64,
    failed: AtomicBool,
}

impl Run {
    /// Tries seeds until none is left or one fails; the first failure is shrunk and reported.
    fn work(&self) -> Option<String> {
        let mut judge = Judge::default();
        loop {
            let seed = self.next.fetch_add(1, Relaxed);
            if !self.seeds.contains(&seed) || self.failed.load(Relaxed) {
                return None;
            }
            let listing = generator::program(seed);
            match judge.examine(&listing.text()) {
                Verdict::Finished => drop(self.finished.fetch_add(1, Relaxed)),
                Verdict::Trapped => {}
                _ if self.failed.swap(true, Relaxed) => return None,
                Verdict::Invalid(errors) => {
                    let path = save(&format!("{seed}.air"), &listing.text());
                    return Some(format!("seed {seed} is not valid AIR: {}\n{errors}", path.display()));
                }
                Verdict::Failed(failure) => return Some(report(seed, listing, failure, &mut judge)),
            }
        }
    }
}

fn report(seed: u64, mut listing: listing::Listing, mut failure: Failure, judge: &mut Judge) -> String {
    let whole = save(&format!("{seed}.whole.air"), &listing.text());
    eprintln!("seed {seed} fails on {}; shrinking {}", failure.configuration, whole.display());
    judge.focus_on(&failure);
    listing.shrink(|text| match judge.examine(text) {
        Verdict::Failed(smaller) if smaller.is_like(&failure) => {
            failure = smaller;
            true
        }
        _ => false,
    });
    let Failure { configuration, symptom, detail } = failure;
    let path = save(&format!("{seed}.air"), &listing.text());
    format!("seed {seed}: {symptom} on {configuration}\n{detail}\nshrunk to {}", path.display())
}

/// Writes a program as a run file that has yet to be blessed.
fn save(name: &str, text: &str) -> PathBuf {
    let text = format!("; dialect: trusted\n; {}\n{text}", judge::request(text));
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("parity");
    fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join(name), text)).unwrap();
    folder.join(name)
}

#[test]
fn generated_programs_throw_and_catch() {
    let texts = Vec::from_iter((0..60).map(|seed| generator::program(seed).text()));
    for word in ["throw ", "rethrow", "catch ", "exn.values", "global.set stash"] {
        let is_used = texts.iter().any(|text| text.contains(word));
        assert_eq!(is_used, rows::has_exceptions(), "{word}");
    }
}

#[test]
fn a_program_shrinks_to_what_matters() {
    let is_wanted = |text: &str| {
        text.contains("switch")
            && common::configurations::verified(&airloom::diag::Source::new("", text)).is_ok()
    };
    let mut listing = (0..).map(generator::program).find(|listing| is_wanted(&listing.text())).unwrap();
    listing.shrink(is_wanted);
    assert!(is_wanted(&listing.text()) && listing.text().lines().count() < 80, "{}", listing.text());
}
