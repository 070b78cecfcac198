//! The race: C programs under Airloom and its peers, interleaved, with every output checked.

mod engines;
mod plot;
mod report;
mod under_wasmi;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs, io};

use airloom_bench::{Result, checkout, exit};
use clap::{Parser, ValueEnum};

use engines::{Engine, Sample};
use report::{Measure, Results};

const WORKLOADS: &str = "sqlite,zstd,lua,bzip2,fib,hashtable,matmul,nbody,quicksort,sieve";
/// These are written with vector intrinsics.
const VECTOR_KERNELS: &str = "mandelbrot,chacha,image";
/// These are written in AIR, and in C for gcc.
const AIR_KERNELS: &str = "blur,heap,machine,particles,slices,tree";
const EMPTY_MODULE: &[u8] = b"\0asm\x01\0\0\0";

/// Measures compile time, run time, code size and memory, and prints them as Markdown
#[derive(Parser)]
struct Arguments {
    /// The programs, with commas between
    #[arg(long, value_delimiter = ',', default_value = WORKLOADS)]
    workloads: Vec<String>,
    /// Race those programs as built with SIMD, and the kernels that are written with it
    #[arg(long)]
    simd: bool,
    /// Race those programs as a simple front end would emit them
    #[arg(long, conflicts_with = "simd")]
    plain: bool,
    /// Race the kernels that are written in AIR, against gcc alone
    #[arg(long, conflicts_with_all = ["simd", "plain", "workloads", "engines", "compile_only", "plot"])]
    air: bool,
    /// The engines, with commas between [default: all]
    #[arg(long, value_delimiter = ',')]
    engines: Vec<Engine>,
    /// Each figure is the best of this many
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Compile the programs, but do not run them
    #[arg(long, conflicts_with = "plot")]
    compile_only: bool,
    /// Where the built programs are; those that are missing are built there
    #[arg(long, default_value_os_t = checkout("tests/bench/target/workloads"), hide_default_value = true)]
    folder: PathBuf,
    /// The `airloom` command to measure [default: a release build of this checkout]
    #[arg(long)]
    airloom: Option<PathBuf>,
    /// Draw run time against compile time in this SVG file
    #[arg(long)]
    plot: Option<PathBuf>,
    /// Be the process that runs this module under wasmi
    #[arg(long, hide = true)]
    under_wasmi: Option<PathBuf>,
}

fn main() -> ExitCode {
    let mut arguments = Arguments::parse();
    if arguments.simd {
        let programs = arguments.workloads.iter().map(String::as_str).chain(VECTOR_KERNELS.split(','));
        arguments.workloads = programs.map(|name| format!("{name}-simd")).collect();
    } else if arguments.plain {
        arguments.workloads.iter_mut().for_each(|name| *name += "-plain");
    } else if arguments.air {
        arguments.workloads = AIR_KERNELS.split(',').map(|name| format!("{name}-air")).collect();
        arguments.engines = vec![Engine::Native, Engine::NativeO0, Engine::Gcc];
    }
    exit(arguments.under_wasmi.as_deref().map_or_else(|| race(&arguments), under_wasmi::run))
}

fn race(arguments: &Arguments) -> Result<()> {
    let Arguments { workloads, folder, rounds, .. } = arguments;
    let is_chosen = |engine: &Engine| arguments.engines.is_empty() || arguments.engines.contains(engine);
    let engines: Vec<_> = Engine::value_variants().iter().copied().filter(is_chosen).collect();
    if arguments.plot.is_some() && !engines.contains(&Engine::Cranelift) {
        return Err("the plot is relative to Cranelift, so --engines must include it".into());
    }
    build_workloads(folder, workloads)?;
    let airloom = arguments.airloom.clone().map_or_else(build_airloom, Ok)?;
    let scratch = checkout("tests/bench/target").join(format!("race-{}.wasm", std::process::id()));
    fs::create_dir_all(checkout("tests/bench/target"))?;

    let mut results = Results::new(workloads, &engines);
    let mut measure = || -> Result<()> {
        for round in 0..*rounds as usize {
            for (workload, name) in workloads.iter().enumerate() {
                eprintln!("round {} of {rounds}: {name}", round + 1);
                let module = folder.join(name).with_extension(if arguments.air { "air" } else { "wasm" });
                // Nobody always goes first.
                for &engine in engines.iter().cycle().skip(round).take(engines.len()) {
                    let mut note = |measure, value| results.note(workload, engine, measure, value);
                    let entered =
                        enter(engine, &airloom, &module, &scratch, arguments.compile_only, &mut note);
                    entered.map_err(|error| format!("{name} under {}: {error}", engine.name()))?;
                }
            }
        }
        Ok(())
    };
    let outcome = measure();
    _ = fs::remove_file(&scratch);
    outcome?;
    print!("{results}");
    if let Some(path) = &arguments.plot {
        fs::write(path, plot::draw(&results)).map_err(about(path))?;
    }
    Ok(())
}

/// One turn of an engine on a workload.
fn enter(
    engine: Engine,
    airloom: &Path,
    module: &Path,
    scratch: &Path,
    compile_only: bool,
    note: &mut dyn FnMut(Measure, Option<f64>),
) -> Result<()> {
    if engine != Engine::Gcc && !is_air(module) {
        let sample = |bytes: Vec<u8>| {
            fs::write(scratch, bytes).map_err(about(scratch))?;
            engine.sample(airloom, scratch)
        };
        let (empty, idle) = (sample(EMPTY_MODULE.to_vec())?, sample(without_start(module)?)?);
        if !idle.output.is_empty() {
            return Err("the program ran when it should only have been compiled".into());
        }
        note(Measure::Compile, idle.compile_s);
        note(Measure::Code, idle.code_bytes);
        note(Measure::Floor, Some(empty.peak_bytes));
        note(Measure::CompilePeak, Some(idle.peak_bytes));
    }
    if !compile_only {
        let Sample { compile_s, run_s, code_bytes, peak_bytes, output } = engine.sample(airloom, module)?;
        let expected = module.with_extension("expected");
        if output != fs::read(&expected).map_err(about(&expected))? {
            let output = String::from_utf8_lossy(&output);
            return Err(format!("the output is {output:?}, unlike {}", expected.display()).into());
        }
        note(Measure::Compile, compile_s);
        note(Measure::Run, run_s);
        note(Measure::Code, code_bytes);
        note(Measure::Peak, Some(peak_bytes));
    }
    Ok(())
}

fn is_air(module: &Path) -> bool {
    module.extension().is_some_and(|extension| extension == "air")
}

/// The module with its export `_start` renamed, so that an engine compiles all of it and runs nothing.
fn without_start(module: &Path) -> Result<Vec<u8>> {
    const EXPORT: &[u8] = b"\x06_start\0";
    let mut bytes = fs::read(module).map_err(about(module))?;
    let export = bytes.windows(EXPORT.len()).position(|it| it == EXPORT).ok_or("it exports no `_start`")?;
    bytes[export + 1] = b'-';
    Ok(bytes)
}

fn build_workloads(folder: &Path, names: &[String]) -> Result<()> {
    // The output is recorded last.
    let is_missing =
        |name: &&String| fs::read(folder.join(format!("{name}.expected"))).unwrap_or_default().is_empty();
    let missing: Vec<_> = names.iter().filter(is_missing).collect();
    if !missing.is_empty() {
        eprintln!("building {missing:?} in {}", folder.display());
        build(Command::new(checkout("tests/bench/workloads/build.sh")).arg(folder).args(missing))?;
    }
    Ok(())
}

fn build_airloom() -> Result<PathBuf> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    build(
        cargo.args(["build", "--release", "--bin=airloom", "--target-dir=target"]).current_dir(checkout("")),
    )?;
    Ok(checkout("target/release/airloom"))
}

fn build(command: &mut Command) -> Result<()> {
    let status = command.stdout(io::stderr()).status().map_err(about(Path::new(command.get_program())))?;
    if status.success() { Ok(()) } else { Err(format!("{command:?} ended with {status}").into()) }
}

/// Puts a file's name before an error.
fn about(path: &Path) -> impl Fn(io::Error) -> String {
    move |error| format!("{}: {error}", path.display())
}
