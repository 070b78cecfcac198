//! A seeded run of cases. They run in a child process, so a signal or a hang is a failure of one seed.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fmt, fs, io, ptr};

use crate::{Result, checkout};

/// The processor time after which Airloom's part of a case counts as a hang.
const HANG: Duration = Duration::from_secs(60);
const PROGRESS_INTERVAL: Duration = Duration::from_secs(10);
/// More are unlikely to be different faults.
const MAX_FAILURES: u64 = 20;
const COMPARED: &str = "compared";

/// The options of a run.
#[derive(clap::Args)]
pub struct Campaign {
    /// How many cases to compare
    #[arg(long, default_value_t = 1000)]
    count: u64,
    /// The first seed
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Where a failing case is kept, in a folder named after the command and the seed
    #[arg(long, default_value_os_t = checkout("tests/bench/target/failures"), hide_default_value = true)]
    failures: PathBuf,
    /// Be the child, and start from this seed
    #[arg(long, hide = true)]
    worker: Option<u64>,
}

/// How a case ended.
pub enum Verdict {
    /// Everything agreed.
    Same,
    /// The reference gave no answer, for this reason, so the case does not count.
    Skipped(&'static str),
    /// What went wrong.
    Failed(String),
}

/// Counts of what happened, by name.
#[derive(Default)]
pub struct Tally(BTreeMap<String, u64>);

impl Tally {
    /// Adds to a count.
    pub fn add(&mut self, what: &str, count: u64) {
        *self.0.entry(what.to_owned()).or_default() += count;
    }

    fn compared(&self) -> u64 {
        self.0.get(COMPARED).copied().unwrap_or(0)
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|(what, count)| writeln!(f, "{count:>10}  {what}"))
    }
}

/// Has the kernel end this process, or the program that it executes, after more processor time. Unlike the
/// time of a clock, that does not depend on how busy the machine is.
pub fn limit_processor_time(time: Duration) -> io::Result<()> {
    let it_value = libc::timeval { tv_sec: time.as_secs() as _, tv_usec: time.subsec_micros().into() };
    let timer = libc::itimerval { it_interval: libc::timeval { tv_sec: 0, tv_usec: 0 }, it_value };
    // SAFETY: the call reads the timer, and writes nothing.
    match unsafe { libc::setitimer(libc::ITIMER_PROF, &timer, ptr::null_mut()) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

impl Campaign {
    /// Runs `case` on successive seeds. It gets an empty folder for its input, which is kept if it fails or dies.
    /// An error from it means that the run cannot go on.
    pub fn run(
        &self,
        name: &str,
        mut case: impl FnMut(u64, &Path, &mut Tally) -> Result<Verdict>,
    ) -> Result<()> {
        let folder = |seed| self.failures.join(format!("{name}-{seed}"));
        let Some(first) = self.worker else { return self.supervise(folder) };
        let mut orders = io::stdin().lines();
        for seed in first.. {
            if orders.next().is_none() {
                break;
            }
            limit_processor_time(HANG)?;
            let (folder, mut tally) = (folder(seed), Tally::default());
            fs::create_dir_all(&folder).map_err(|error| format!("{}: {error}", folder.display()))?;
            match case(seed, &folder, &mut tally)? {
                Verdict::Same => tally.add(COMPARED, 1),
                Verdict::Skipped(reason) => tally.add(&format!("skipped: {reason}"), 1),
                Verdict::Failed(message) => panic!("{message}"),
            }
            fs::remove_dir_all(folder)?;
            let answer: String = tally.0.iter().map(|(what, count)| format!("{what}={count}\t")).collect();
            // If the parent has been ended, so have its orders.
            _ = writeln!(io::stdout(), "{answer}");
        }
        Ok(())
    }

    /// For each case, the child is sent an empty line, and answers with its tally.
    fn supervise(&self, folder: impl Fn(u64) -> PathBuf) -> Result<()> {
        let (mut seed, mut failed, mut tally, mut shown) = (self.seed, 0, Tally::default(), Instant::now());
        let is_done =
            |tally: &Tally, failed| tally.compared() + failed >= self.count || failed >= MAX_FAILURES;
        while !is_done(&tally, failed) {
            let mut command = Command::new(env::current_exe()?);
            command.args(env::args_os().skip(1)).arg(format!("--worker={seed}"));
            let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
            let mut orders = child.stdin.take().expect("a pipe");
            let mut answers = BufReader::new(child.stdout.take().expect("a pipe")).lines();
            while !is_done(&tally, failed)
                && writeln!(orders).is_ok()
                && let Some(line) = answers.next()
            {
                for (what, count) in line?.split('\t').filter_map(|entry| entry.rsplit_once('=')) {
                    tally.add(what, count.parse()?);
                }
                seed += 1;
                if shown.elapsed() > PROGRESS_INTERVAL {
                    eprintln!(
                        "{} of {} agree, {failed} failed; next seed {seed}",
                        tally.compared(),
                        self.count
                    );
                    shown = Instant::now();
                }
                // A run that is stopped early still leaves its counts.
                if (seed - self.seed).is_multiple_of((self.count / 10).max(100)) {
                    eprintln!("so far, seeds {}..{seed}\n{tally}", self.seed);
                }
            }
            drop(orders);
            let status = child.wait()?;
            match status.code() {
                Some(0) if is_done(&tally, failed) => {}
                Some(1) => return Err(format!("the run stopped at seed {seed}").into()),
                _ => {
                    eprintln!("seed {seed} failed ({status}); its input is in {}", folder(seed).display());
                    (seed, failed) = (seed + 1, failed + 1);
                }
            }
        }
        println!("seeds {}..{seed}\n{tally}{failed:>10}  failed", self.seed);
        if failed == 0 { Ok(()) } else { Err("some cases failed".into()) }
    }
}
