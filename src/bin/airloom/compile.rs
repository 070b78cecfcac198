//! The engine that the options of a command ask for.

use std::num::NonZeroUsize;
use std::path::Path;

use airloom::air::passes::Budget;
use airloom::backend::{Backend, CLibrary, Cil, Options};
use airloom::diag::{Diagnostic, Diagnostics};
use airloom::dialect::{Dialect, Security};
use airloom::engine::{Builder, Engine, Input, Reporting};
use airloom::route::Report;

use crate::arguments::{Compile, File};
use crate::files;
use crate::output::{self, Failure};

/// The dialect of the commands that run nothing.
pub const INSPECTING_PRESET: &str = "trusted";

/// Less input than this does not pay for another thread.
const BYTES_PER_JOB: u64 = 64 << 10;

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
            return Err(Failure::Usage("with --target cil, --backend cannot choose another".to_owned()));
        }
        Ok(Compile { backend: Some(name.to_owned()), ..self.clone() })
    }

    pub fn dialect(&self, default_preset: &str) -> Result<Dialect, Failure> {
        files::dialect(self.dialect.as_deref().unwrap_or(Path::new(default_preset)))
    }

    /// Reads the program in a file, within the engine's limits.
    pub fn input(&self, file: &File, engine: &Engine) -> Result<Input, Failure> {
        files::read(&file.path, &engine.options().limits)?.into_input(
            file.language,
            &self.set,
            engine.dialect(),
        )
    }

    pub fn engine(&self, default_preset: &str) -> Result<Engine, Failure> {
        self.engine_for(self.dialect(default_preset)?, false)
    }

    /// One whose rules each get the fuel, since they run in no store.
    pub fn engine_for_rules(&self, default_preset: &str) -> Result<Engine, Failure> {
        Ok(self.with_fuel(self.builder(self.dialect(default_preset)?, false)?).build()?)
    }

    /// Has the engine give `--fuel` to each call.
    pub fn with_fuel(&self, builder: Builder) -> Builder {
        match self.fuel {
            Some(fuel) => builder.fuel(fuel),
            None => builder,
        }
    }

    pub fn engine_for(&self, dialect: Dialect, interrupt: bool) -> Result<Engine, Failure> {
        Ok(self.builder(dialect, interrupt)?.build()?)
    }

    fn builder(&self, dialect: Dialect, interrupt: bool) -> Result<Builder, Failure> {
        if !self.library.is_empty() && dialect.security() != Security::Trusted {
            return Err(Failure::Usage(
                "--library needs a trusted dialect, such as `--dialect trusted`".to_owned(),
            ));
        }
        let (mut options, mut library) = (self.options(), CLibrary::of_process());
        for path in self.library.iter().rev() {
            // SAFETY: by naming the library, the user vouches for it.
            let opened = unsafe { CLibrary::open(path) };
            library = opened
                .map_err(|error| Failure::Usage(format!("cannot load a library: {error}")))?
                .or(library);
        }
        options.c_library = Some(library);
        let budget = Budget::default().fuel(self.fuel.is_some()).interrupt(interrupt);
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
        // The library cannot know how its host supplies one.
        let names_set = |error: &Diagnostic| {
            let usual = error.hint.as_ref().filter(|hint| hint.ends_with("as an input"));
            usual.map(|hint| format!("{hint} with `--set NAME=VALUE`"))
        };
        outcome.map_err(|errors| output::rehinted(&errors, names_set).into())
    }
}
