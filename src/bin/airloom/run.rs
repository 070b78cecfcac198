//! `airloom run` and `airloom eval`.

use std::ffi::OsString;
use std::time::Instant;

use airloom::backend::{CLibrary, Native};
use airloom::diag::{Code, Diagnostics, Source};
use airloom::dialect::DEFAULT_PRESET;
use airloom::front::wasm::wasi::{Exit, Wasi};
use airloom::runtime::{self, Program, Store, Value};
use clap::Args;

use crate::bindings;
use crate::compile::Compile;
use crate::data::Data;
use crate::files::Origin;
use crate::grants::Grants;
use crate::json;
use crate::output::{self, Failure, usage};

#[derive(Args)]
pub struct Running {
    #[command(flatten)]
    pub compile: Compile,
    #[command(flatten)]
    data: Data,
    /// End with a line of JSON on stderr: compile_s, run_s, code_bytes
    #[arg(long)]
    stats: bool,
}

/// Compiles and runs a program, and gives the exit status.
pub fn run(
    origin: Origin,
    running: &Running,
    grants: &Grants,
    mut arguments: Vec<OsString>,
) -> Result<u8, Failure> {
    let Running { compile, data, stats } = running;
    if data.is_given() {
        if !grants.is_empty() || !arguments.is_empty() {
            return Err(usage("a rule on JSON takes no arguments, --dir or --env"));
        }
        return data.run(origin, compile, *stats);
    }
    arguments.insert(0, origin.name());
    let engine = compile.engine(DEFAULT_PRESET)?;
    let contents = origin.read(&engine.options().limits)?;
    let start = Instant::now();
    let input = contents.into_input(&compile.set, engine.dialect())?;
    let source = input.source().cloned();
    // SAFETY: raw pointers pass only under a trusted dialect, by which the user vouches for the program.
    let program =
        compile.reported(&engine, input, |engine, input| unsafe { engine.compile_trusted(input) })?;
    let (compile_s, start) = (start.elapsed().as_secs_f64(), Instant::now());
    let outcome = execute(&program, source, compile, grants, arguments);
    let run_s = start.elapsed().as_secs_f64();
    let status = outcome.unwrap_or_else(Failure::report);
    if *stats {
        output::note(&json::stats(engine.backend().name(), compile_s, run_s, program.code_bytes()));
    }
    Ok(status)
}

/// `arguments` start with the program's name.
fn execute(
    program: &Program,
    source: Option<Source>,
    compile: &Compile,
    grants: &Grants,
    arguments: Vec<OsString>,
) -> Result<u8, Failure> {
    // C may call back until the process ends: from another thread, or by `atexit`.
    let (decls, store) = (program.declarations(), Box::leak(Box::new(Store::new())));
    store.fuel = compile.fuel.unwrap_or(store.fuel);
    // As in an executable, a trap on any thread ends the process.
    store.on_stray_trap(|trap| {
        _ = CLibrary::flush_streams();
        std::process::exit(output::report_trap(trap).into())
    });
    let entry = decls.entry().map_err(|error| Diagnostics::from(error).in_source(&source))?;
    let prints_for_itself = Wasi::is_used_by(program) || decls.is_command();
    if prints_for_itself {
        // Few programs look at the outcome of their writes, so a closed stdout is reported now.
        output::print("")?;
    } else if entry.is_none() && arguments.len() > 1 {
        return Err(usage(
            "only a WASI program or an exported `main` takes arguments; give bindings with --set",
        ));
    } else if !grants.is_empty() {
        return Err(usage("only a WASI program takes --dir and --env"));
    }
    let mut values = bindings::values(decls.bindings(), &compile.set)?;
    let arguments: Vec<_> = arguments.into_iter().map(OsString::into_encoded_bytes).collect();
    let wasi = grants.given_to(Wasi::new(arguments.clone()))?;
    let instance = store.instantiate(program, wasi.imports(program)).map_err(with_import_hint)?;
    let result = match entry {
        Some(main) => {
            let count = decls.signature_of(main).params().len();
            store.run_function(instance, main, &argc_and_argv(arguments)[..count], &mut values)
        }
        None => store.run(instance, &mut values),
    };
    let flushed = CLibrary::flush_streams();
    // A trap is the better thing to report.
    if result.as_ref().err().is_none_or(|error| Exit::of(error).is_some()) {
        flushed.map_err(|error| Failure::io("write", "what C has buffered".as_ref(), &error))?;
    }
    // Only the low byte of a status reaches the parent, as for any process.
    match result {
        Err(error) => Exit::of(&error).map(|exit| exit.0 as u8).ok_or_else(|| error.into()),
        Ok(Some(Value::I32(status))) if entry.is_some() => Ok(status as u8),
        Ok(_) if prints_for_itself || entry.is_some() => Ok(0),
        Ok(value) => output::print_result(value).map(|()| 0),
    }
}

/// As in C, the strings may be changed, and last as long as the process.
fn argc_and_argv(arguments: Vec<Vec<u8>>) -> [Value; 2] {
    let argc = arguments.len() as i32;
    let strings = arguments.into_iter().map(|text| [text, vec![0]].concat().leak().as_mut_ptr());
    let argv = Vec::from_iter(strings.chain([std::ptr::null_mut()])).leak();
    [Value::I32(argc), Value::Ptr(argv.as_mut_ptr().expose_provenance())]
}

fn with_import_hint(error: runtime::Error) -> Failure {
    let runtime::Error::Rejected(errors) = error else { return error.into() };
    let hint = match Native::IS_AVAILABLE {
        true => {
            "the command line supplies WASI, and under `--dialect trusted` C's library and any `--library`"
        }
        false => "the command line supplies WASI; calling C needs Linux on x86-64 or AArch64",
    };
    output::rehinted(&errors, |error| (error.code == Code::Link).then(|| hint.to_owned())).into()
}
