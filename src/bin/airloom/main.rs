//! The command line.

mod arguments;
mod bindings;
mod build;
mod docs;
mod files;
mod json;
mod output;
mod repl;
mod scripts;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use airloom::Limits;
use airloom::air::passes::Budget;
use airloom::backend::{CLibrary, Native, Options};
use airloom::diag::{Code, Diagnostics};
use airloom::dialect::DEFAULT_PRESET;
use airloom::engine::{Engine, Input, Reporting};
use airloom::front::wasm::wasi::Wasi;
use airloom::route::Report;
use airloom::runtime::{self, Program, Store};

use arguments::{Arguments, Command, Compile, File, Language, Stage};
use files::Contents;
use output::Failure;

/// The dialect of the commands that run nothing.
const INSPECTING_PRESET: &str = "trusted";

fn main() -> ExitCode {
    let Arguments { command, json } = Arguments::read();
    output::use_json(json);
    runtime::use_guard_pages();
    let outcome = match command {
        Command::Run { file, compile, stats, arguments } => {
            let arguments = [file.path.clone().into_os_string()].into_iter().chain(arguments).collect();
            run(|limits| files::read(&file.path, limits), file.language, &compile, stats, arguments)
        }
        Command::Eval { text, compile, stats } => {
            let contents = Contents { name: "<eval>".to_owned(), bytes: text.into_encoded_bytes() };
            let arguments = vec![contents.name.clone().into()];
            run(|_| Ok(contents), Some(Language::Wist), &compile, stats, arguments)
        }
        Command::Check { file, compile } => {
            inspect(&file, &compile, |engine, input| engine.optimize(input)).map(|_| 0)
        }
        Command::Emit { file, stage, compile } => emit(&file, stage, &compile).map(|()| 0),
        Command::Build { file, product, compile } => build::run(&file, &product, &compile).map(|()| 0),
        Command::Wast { paths, compile } => scripts::run(&paths, &compile),
        Command::Repl { compile, history } => repl::run(&compile, history.as_deref()),
        Command::Completions { shell } => output::print(&Arguments::completions(shell)).map(|()| 0),
        Command::Docs { check } => docs::regenerate(check).map(|()| 0),
    };
    outcome.unwrap_or_else(Failure::report).into()
}

impl Compile {
    fn options(&self) -> Options {
        let mut options = Options::default();
        (options.optimize, options.jobs) = (self.level > 0, self.jobs.get());
        (options.verify_each, options.baseline) = (self.verify_each, self.baseline);
        options.perf_map = self.perf_map;
        options
    }

    fn engine(&self, default_preset: &str) -> Result<Engine, Failure> {
        let dialect = files::dialect(self.dialect.as_deref().unwrap_or(Path::new(default_preset)))?;
        self.engine_for(dialect, false)
    }

    fn engine_for(&self, dialect: airloom::Dialect, interrupt: bool) -> Result<Engine, Failure> {
        let (mut options, mut library) = (self.options(), CLibrary::of_process());
        for path in self.library.iter().rev() {
            // SAFETY: by naming the library, the user vouches for it.
            let opened = unsafe { CLibrary::open(path) };
            library = opened
                .map_err(|error| Failure::Usage(format!("cannot load a library: {error}")))?
                .or(library);
        }
        options.c_library = Some(library);
        let builder =
            Engine::builder(dialect).options(options).budget(Budget { fuel: self.fuel.is_some(), interrupt });
        Ok(self.backend.iter().fold(builder, |builder, name| builder.backend(name)).build()?)
    }

    /// Has the engine do `work`, and shows what it reports.
    fn reported<T>(
        &self,
        engine: &Engine,
        input: Input,
        work: impl FnOnce(&mut Reporting, Input) -> Result<T, Diagnostics>,
    ) -> Result<T, Failure> {
        let (source, mut report) = (input.source().cloned(), Report::default());
        let outcome = work(&mut engine.reporting(&mut report), input);
        for record in &report.stages {
            record.text.iter().for_each(|text| output::note(&format!("; after {}\n{text}", record.name)));
        }
        if self.route {
            output::note(&report.to_string());
        }
        output::diagnose(&source.iter().fold(report.warnings.into(), Diagnostics::in_source));
        Ok(outcome?)
    }
}

fn inspect<T>(
    file: &File,
    compile: &Compile,
    work: impl FnOnce(&mut Reporting, Input) -> Result<T, Diagnostics>,
) -> Result<T, Failure> {
    let engine = compile.engine(INSPECTING_PRESET)?;
    compile.reported(
        &engine,
        files::read(&file.path, &engine.options().limits)?.into_input(file.language, &compile.set)?,
        work,
    )
}

fn emit(file: &File, stage: Stage, compile: &Compile) -> Result<(), Failure> {
    output::print(&inspect(file, compile, |engine, input| stage.show(engine, input))?)
}

impl Stage {
    fn show(self, engine: &mut Reporting, input: Input) -> Result<String, Diagnostics> {
        let options = engine.options();
        Ok(match self {
            Stage::Air => engine.optimize(input)?.module().to_string(),
            Stage::Ssa => engine.ssa(input)?.to_string(),
            Stage::Mir => Native::mir(&engine.optimize(input)?, options)?,
            Stage::Asm => Native::assembly(&engine.optimize(input)?, options)?,
            Stage::Dot => engine.ssa(input)?.dot().to_string(),
        })
    }
}

/// `arguments` start with the program's name.
fn run(
    read: impl FnOnce(&Limits) -> Result<Contents, Failure>,
    language: Option<Language>,
    compile: &Compile,
    stats: bool,
    arguments: Vec<OsString>,
) -> Result<u8, Failure> {
    let engine = compile.engine(DEFAULT_PRESET)?;
    let contents = read(&engine.options().limits)?;
    let start = Instant::now();
    // SAFETY: raw pointers pass only under a trusted dialect, by which the user vouches for the program.
    let program =
        compile.reported(&engine, contents.into_input(language, &compile.set)?, |engine, input| unsafe {
            engine.compile_trusted(input)
        })?;
    let (compile_s, start) = (start.elapsed().as_secs_f64(), Instant::now());
    let outcome = execute(&program, compile, arguments);
    let run_s = start.elapsed().as_secs_f64();
    let status = outcome.unwrap_or_else(Failure::report);
    if stats {
        let (backend, code_bytes) = (engine.backend().name(), program.code_bytes());
        output::note(&format!(
            r#"{{"backend": "{backend}", "compile_s": {compile_s:.9}, "run_s": {run_s:.9}, "code_bytes": {code_bytes}}}"#
        ));
    }
    Ok(status)
}

fn execute(program: &Program, compile: &Compile, arguments: Vec<OsString>) -> Result<u8, Failure> {
    let (decls, mut store) = (program.declarations(), Store::new());
    store.fuel = compile.fuel.unwrap_or(store.fuel);
    let yields_nothing = decls.main().is_some_and(|main| decls.signature_of(main).results().is_empty());
    let has_start = decls.bindings().len() == 0 && decls.functions().any(|(_, name, _)| name == "_start");
    if Wasi::is_used_by(program) || has_start && yields_nothing {
        let status =
            Wasi::new(arguments.into_iter().map(OsString::into_encoded_bytes)).run(&mut store, program)?;
        // Only the low byte reaches the parent, as for any process.
        return Ok(status as u8);
    } else if arguments.len() > 1 {
        return Err(Failure::Usage(
            "only a WASI program takes arguments; give bindings with --set".to_owned(),
        ));
    }
    let mut values = bindings::values(decls, &compile.set)?;
    let instance = store.instantiate(program, |_, _| None).map_err(with_import_hint)?;
    let result = store.run(instance, &mut values);
    CLibrary::flush_streams();
    output::print_result(result?).map(|()| 0)
}

fn with_import_hint(error: runtime::Error) -> Failure {
    let runtime::Error::Rejected(errors) = error else { return error.into() };
    let hint =
        "the command line supplies WASI, and under `--dialect trusted` C's library and any `--library`";
    let hinted = errors
        .iter()
        .cloned()
        .map(|error| if error.code == Code::Link { error.hint(hint.to_owned()) } else { error });
    errors.text().into_iter().fold(Vec::from_iter(hinted).into(), Diagnostics::in_source).into()
}
