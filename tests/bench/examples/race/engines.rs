//! The entrants, and how to measure one run of each. Every run is a new process.

use std::io::{self, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Instant;
use std::{env, fs, thread};

use airloom_bench::{Result, checkout};

use crate::{about, is_air};

#[derive(Clone, Copy, PartialEq, Eq, Hash, clap::ValueEnum)]
pub enum Engine {
    Native,
    NativeChecked,
    NativeO0,
    #[value(name = "native-jobs2")]
    NativeJobs2,
    Interpreter,
    Cranelift,
    Winch,
    Wasmi,
    V8,
    Gcc,
}

/// What one process did.
pub struct Sample {
    pub compile_s: Option<f64>,
    pub run_s: Option<f64>,
    pub code_bytes: Option<f64>,
    pub peak_bytes: f64,
    pub output: Vec<u8>,
}

impl Engine {
    pub fn name(self) -> &'static str {
        match self {
            Engine::Native => "Airloom",
            Engine::NativeChecked => "Airloom --bounds-checks",
            Engine::NativeO0 => "Airloom -O0",
            Engine::NativeJobs2 => "Airloom --jobs 2",
            Engine::Interpreter => "Airloom interpreter",
            Engine::Cranelift => "Cranelift",
            Engine::Winch => "Winch",
            Engine::Wasmi => "wasmi",
            Engine::V8 => "V8",
            Engine::Gcc => "gcc -O2",
        }
    }

    /// Runs the module, or for gcc the executable beside it.
    pub fn sample(self, airloom: &Path, module: &Path) -> Result<Sample> {
        let (this, peer) = (env::current_exe()?, checkout("tests/bench/workloads/peer.py"));
        let v8 = checkout("tests/bench/workloads/v8.js");
        let (program, flags) = match self {
            Engine::Native => (airloom, "run --stats --backend=native --jobs=1"),
            Engine::NativeChecked => (airloom, "run --stats --backend=native --jobs=1 --bounds-checks"),
            Engine::NativeO0 => (airloom, "run --stats --backend=native --jobs=1 -O0"),
            Engine::NativeJobs2 => (airloom, "run --stats --backend=native --jobs=2"),
            Engine::Interpreter => (airloom, "run --stats --backend=interpreter --jobs=1"),
            Engine::Cranelift => (&*peer, "--strategy=cranelift"),
            Engine::Winch => (&*peer, "--strategy=winch"),
            Engine::Wasmi => (&*this, "--under-wasmi"),
            Engine::V8 => (&*v8, ""),
            Engine::Gcc => return built_by_gcc(module),
        };
        let trust = is_air(module).then_some("--dialect=trusted");
        let (sample, errors) =
            execute(Command::new(program).args(flags.split_whitespace()).args(trust).arg(module))?;
        let stats: serde_json::Value = serde_json::from_str(errors.lines().last().unwrap_or_default())
            .map_err(|_| format!("its stderr does not end with figures: {errors:?}"))?;
        let [compile_s, run_s, code_bytes] =
            ["compile_s", "run_s", "code_bytes"].map(|key| stats[key].as_f64());
        Ok(Sample { compile_s, run_s, code_bytes, ..sample })
    }
}

/// Its compile time was recorded when it was built.
fn built_by_gcc(module: &Path) -> Result<Sample> {
    let executable = module.with_extension("native");
    let (sample, _) = execute(&mut Command::new(&executable))?;
    let seconds = fs::read_to_string(module.with_extension("seconds")).ok();
    let compile_s = seconds.and_then(|text| text.split_whitespace().map(|it| it.parse::<f64>().ok()).sum());
    let sections =
        Command::new("size").arg("-A").arg(&executable).output().map_err(about("size".as_ref()))?;
    let code_bytes = (String::from_utf8(sections.stdout)?.lines())
        .find_map(|line| line.strip_prefix(".text ")?.split_whitespace().next()?.parse().ok());
    Ok(Sample { compile_s, code_bytes, ..sample })
}

/// The process's whole time, peak resident memory and output; and its stderr.
fn execute(command: &mut Command) -> Result<(Sample, String)> {
    // With a closure, the child is forked. A spawned one would start with this process's peak as its own.
    // SAFETY: the closure does nothing.
    unsafe { command.pre_exec(|| Ok(())) };
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let start = Instant::now();
    let mut child = command.spawn().map_err(about(Path::new(command.get_program())))?;
    let (mut stdout, stderr) = child.stdout.take().zip(child.stderr.take()).expect("two pipes");
    let (errors, mut output) = (thread::spawn(|| io::read_to_string(stderr)), Vec::new());
    stdout.read_to_end(&mut output)?;
    let mut status = 0;
    // SAFETY: zeros are a valid `rusage`, and the call writes only to that and to `status`.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        (libc::wait4(child.id() as _, &mut status, 0, &mut usage) != -1).then_some(usage)
    };
    let (usage, run_s) = (usage.ok_or_else(io::Error::last_os_error)?, Some(start.elapsed().as_secs_f64()));
    let (status, errors) = (ExitStatus::from_raw(status), errors.join().expect("reading does not panic")?);
    if !status.success() {
        return Err(format!("it ended with {status}: {}", errors.trim_end()).into());
    }
    let peak_bytes = usage.ru_maxrss as f64 * 1024.0;
    Ok((Sample { compile_s: None, run_s, code_bytes: None, peak_bytes, output }, errors))
}
