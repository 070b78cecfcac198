//! Csmith's programs, built to WebAssembly by clang and run by Airloom, against the same built by `gcc -m32`.

use std::fs;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::Duration;

use airloom::Engine;
use airloom::engine::Input;
use airloom::front::wasm::wasi::{Capture, Wasi};
use airloom::runtime::Store;
use airloom_bench::campaign::{Campaign, Verdict, limit_processor_time};
use airloom_bench::{Result, configurations, exit};
use clap::Parser;

/// Nearly every program that ends at all takes a few milliseconds.
const NATIVE_TIME: Duration = Duration::from_millis(30);

/// Compares Csmith's programs under Airloom and under gcc
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    campaign: Campaign,
    /// The most functions in a program; the time grows with it
    #[arg(long, default_value_t = 4)]
    functions: u32,
    /// The folder of csmith.h
    #[arg(long, default_value = "/usr/include/csmith")]
    include: PathBuf,
}

fn main() -> ExitCode {
    let (arguments, engines) = (Arguments::parse(), configurations::engines());
    exit(arguments.campaign.run("csmith", |seed, folder, tally| {
        let tool = |line: &str| tool(line, folder, &arguments.include);
        tool(&format!("csmith --seed {seed} --max-funcs {} -o case.c", arguments.functions))?;
        tool("gcc -m32 -w case.c -o case.native")?;
        let Some(expected) = run_native(folder)? else { return Ok(Verdict::Skipped("too slow under gcc")) };
        tally.add("lines of C", fs::read_to_string(folder.join("case.c"))?.lines().count() as u64);
        for level in ["O0", "O2"] {
            // Given a level when it links, clang would also run wasm-opt, wherever that is installed.
            tool(&format!("clang-19 --target=wasm32-wasi -w -{level} -c case.c -o case.o"))?;
            let layout = "--strip-debug,--stack-first,-z,stack-size=1048576";
            tool(&format!("clang-19 --target=wasm32-wasi case.o -o {level}.wasm -Wl,{layout}"))?;
            let module = fs::read(folder.join(format!("{level}.wasm")))?;
            for (name, engine) in &engines {
                let found = run_wasm(engine, &module).unwrap_or_else(|error| error.to_string());
                if found != expected {
                    let message =
                        format!("{level}.wasm on {name} gives {found:?}, but gcc gives {expected:?}");
                    return Ok(Verdict::Failed(message));
                }
                tally.add("runs under Airloom", 1);
            }
        }
        Ok(Verdict::Same)
    }))
}

fn tool(line: &str, folder: &Path, include: &Path) -> Result<()> {
    const PACKAGES: &str =
        "csmith libcsmith-dev gcc-multilib clang-19 lld-19 wasi-libc libclang-rt-19-dev-wasm32";
    let words: Vec<_> = line.split(' ').collect();
    let mut command = Command::new(words[0]);
    let cause = match command.args(&words[1..]).env("CPATH", include).current_dir(folder).status() {
        Ok(status) if status.success() => return Ok(()),
        Ok(status) => status.to_string(),
        Err(error) => error.to_string(),
    };
    Err(format!("`{line}` failed: {cause}. The run needs the Debian packages {PACKAGES}").into())
}

/// What the program prints, unless it runs out of time.
fn run_native(folder: &Path) -> Result<Option<String>> {
    let mut command = Command::new(folder.join("case.native"));
    // SAFETY: the closure makes one system call, and allocates nothing.
    let output = unsafe { command.pre_exec(|| limit_processor_time(NATIVE_TIME)) }.output()?;
    match String::from_utf8(output.stdout)? {
        _ if output.status.signal() == Some(libc::SIGPROF) => Ok(None),
        text if output.status.success() && text.starts_with("checksum = ") => Ok(Some(text)),
        text => Err(format!("gcc's program printed {text:?} and ended with {}", output.status).into()),
    }
}

fn run_wasm(engine: &Engine, module: &[u8]) -> Result<String> {
    let (program, output) = (engine.compile(Input::wasm(module))?, Capture::default());
    match Wasi::new(["case"]).stdout(output.clone()).run(&mut Store::new(), &program)? {
        0 => Ok(String::from_utf8(output.bytes())?),
        status => Err(format!("the exit status {status}").into()),
    }
}
