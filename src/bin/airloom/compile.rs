//! The options that all commands which compile share, and the engine that they ask for.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use airloom::air::passes::Budget;
use airloom::backend::{Backend, CLibrary, Cil, Interpreter, Native, Options};
use airloom::diag::{Diagnostic, Diagnostics};
use airloom::dialect::{self, Dialect, Security};
use airloom::engine::{Builder, Engine, Input, Reporting};
use airloom::route::Report;
use clap::Args;

use crate::assignment::Assignment;
use crate::files::{self, File};
use crate::output::{self, Failure, usage};

/// The dialect of the commands that run nothing.
pub const INSPECTING_PRESET: &str = "trusted";

/// Less input than this does not pay for another thread.
const BYTES_PER_JOB: u64 = 64 << 10;

#[derive(Args, Clone)]
pub struct Compile {
    /// interpreter, native or cil [default: native where the dialect and the host have it]
    #[arg(long, value_name = "NAME", value_parser = backend)]
    pub backend: Option<String>,
    #[arg(long, value_name = "FILE|PRESET", help = dialect_help())]
    pub dialect: Option<PathBuf>,
    /// Give an input or external binding its value; unused ones are ignored. In Wist a number is f64 by default,
    /// or dec under `business`, and NAME:TYPE alone declares an input
    #[arg(long, value_name = "NAME[:TYPE]=VALUE")]
    pub set: Vec<Assignment>,
    /// Trap after this many calls and backward jumps
    #[arg(long, value_name = "N")]
    pub fuel: Option<u64>,
    /// -O0 skips optimization
    #[arg(short = 'O', value_name = "LEVEL", default_value_t = 1, value_parser = clap::value_parser!(u8).range(..=1))]
    pub level: u8,
    /// Compile on this many threads; the result is the same [default: one for each 64 KiB of the file, up to one a core]
    #[arg(long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Check the backend's own stages against each other
    #[arg(long)]
    pub verify_each: bool,
    /// Use no optional feature of the processor
    #[arg(long)]
    pub baseline: bool,
    /// Test each access to the sandboxed memory, as the library does by default, and rely on no guard page
    #[arg(long)]
    pub bounds_checks: bool,
    /// Name native code for perf, in /tmp/perf-PID.map
    #[arg(long)]
    pub perf_map: bool,
    /// Describe native code to gdb: its names, lines and frames
    #[arg(long)]
    pub gdb: bool,
    /// Load a shared library, where a trusted program's imports are then found
    #[arg(long, value_name = "FILE")]
    pub library: Vec<PathBuf>,
    /// Print the route on stderr, with the time that each stage took
    #[arg(long)]
    pub route: bool,
}

pub fn backends() -> [&'static str; 3] {
    [Interpreter.name(), Native.name(), Cil::default().name()]
}

fn backend(spelling: &str) -> Result<String, &'static str> {
    let name = dialect::backend_name(spelling);
    backends().contains(&name).then(|| name.to_owned()).ok_or("expected interpreter, native or cil")
}

fn dialect_help() -> String {
    let presets = Dialect::presets().collect::<Vec<_>>().join(", ");
    format!(
        "A dialect file, or one of: {presets} [default: {} to run, otherwise trusted]",
        dialect::DEFAULT_PRESET
    )
}

impl Compile {
    /// Chooses the number of threads for a file, unless the user has. A stream has no size, and gets one.
    pub fn fit_jobs_to(&mut self, path: &Path) {
        let worthwhile = path.metadata().map_or(0, |file| file.len() / BYTES_PER_JOB) as usize;
        if self.jobs.is_none() && worthwhile > 1 {
            self.jobs = std::thread::available_parallelism().ok().min(NonZeroUsize::new(worthwhile));
        }
    }

    pub fn options(&self) -> Options {
        let mut options = Options::default();
        (options.optimize, options.jobs) = (self.level > 0, self.jobs.map_or(1, NonZeroUsize::get));
        (options.verify_each, options.baseline) = (self.verify_each, self.baseline);
        options.guard_pages = !self.bounds_checks;
        (options.perf_map, options.gdb) = (self.perf_map, self.gdb);
        options
    }

    /// The same options, with the backend that `--target cil` stands for.
    pub fn for_cil(&self) -> Result<Compile, Failure> {
        let name = Cil::default().name();
        if self.backend.as_ref().is_some_and(|chosen| chosen != name) {
            return Err(usage("with --target cil, --backend cannot choose another"));
        }
        Ok(Compile { backend: Some(name.to_owned()), ..self.clone() })
    }

    pub fn dialect(&self, default_preset: &str) -> Result<Dialect, Failure> {
        files::dialect(self.dialect.as_deref().unwrap_or(Path::new(default_preset)))
    }

    /// Reads the program in a file, within the engine's limits.
    pub fn input(&self, file: &File, engine: &Engine) -> Result<Input, Failure> {
        file.read(&engine.options().limits)?.into_input(&self.set, engine.dialect())
    }

    pub fn engine(&self, default_preset: &str) -> Result<Engine, Failure> {
        Ok(self.builder(self.dialect(default_preset)?, Budget::default())?.build()?)
    }

    /// Has the engine give `--fuel` to each call, for code that runs in no store.
    pub fn with_fuel(&self, builder: Builder) -> Builder {
        match self.fuel {
            Some(fuel) => builder.fuel(fuel),
            None => builder,
        }
    }

    /// Starts an engine whose programs have the checks of `budget`, and those that `--fuel` needs.
    pub fn builder(&self, dialect: Dialect, budget: Budget) -> Result<Builder, Failure> {
        if !self.library.is_empty() && dialect.security() != Security::Trusted {
            return Err(usage("--library needs a trusted dialect, such as `--dialect trusted`"));
        }
        let (mut options, mut library) = (self.options(), CLibrary::of_process());
        for path in self.library.iter().rev() {
            // SAFETY: by naming the library, the user vouches for it.
            let opened = unsafe { CLibrary::open(path) };
            library = opened.map_err(|error| usage(format!("cannot load a library: {error}")))?.or(library);
        }
        options.c_library = Some(library);
        let budget = budget.fuel(self.fuel.is_some());
        let mut builder = Engine::builder(dialect).options(options).budget(budget);
        if let Some(name) = &self.backend {
            builder = builder.backend(name);
        }
        Ok(builder)
    }

    /// Has the engine do `work`, and shows what it reports.
    pub fn reported<T>(
        &self,
        engine: &Engine,
        input: Input,
        work: impl FnOnce(&mut Reporting, Input) -> Result<T, Diagnostics>,
    ) -> Result<T, Failure> {
        let (source, mut report) = (input.source().cloned(), Report::default());
        let outcome = work(&mut engine.reporting(&mut report), input);
        for record in &report.stages {
            if let Some(text) = &record.text {
                output::note(&format!("; after {}\n{text}", record.name));
            }
        }
        if self.route {
            output::note(&report.to_string());
        }
        output::diagnose(&Diagnostics::from(report.warnings).in_source(&source));
        // The library's hint cannot say how its host supplies an input.
        let names_set = |error: &Diagnostic| {
            let usual = error.hint.as_ref().filter(|hint| hint.ends_with("as an input"));
            usual.map(|hint| format!("{hint} with `--set NAME=VALUE`"))
        };
        outcome.map_err(|errors| output::rehinted(&errors, names_set).into())
    }
}
