//! A compiler for a small ML-like language: closures, tail calls, exceptions, static tables, and its own source lines.
//!
//! `ml FILE` runs a program in the JIT, where gdb can follow it. `ml FILE PROCESSOR OUT` builds an executable.

mod lower;
mod runtime;
mod syntax;
#[cfg(test)]
mod tests;

use std::error::Error;
use std::process::ExitCode;

use airloom::backend::object::{Output, Target};
use airloom::backend::{Options, Processor};
use airloom::engine::Input;
use airloom::runtime::Store;
use airloom::{Dialect, Engine, Value};

type Outcome<T> = Result<T, Box<dyn Error>>;

fn input(path: &str) -> Outcome<Input> {
    let text = std::fs::read_to_string(path)?;
    let module = syntax::parse(&text).and_then(|program| lower::lower(path, &program));
    let module = module
        .map_err(|syntax::Mistake((line, column), message)| format!("{path}:{line}:{column}: {message}"))?;
    Ok(Input::new(module, None))
}

/// Raw memory needs trust.
fn engine(options: Options) -> Outcome<Engine> {
    Ok(Engine::builder(Dialect::preset("trusted")?).options(options).build()?)
}

fn run(engine: &Engine, path: &str) -> Outcome<Option<Value>> {
    // SAFETY: arithmetic gives only odd values, so each even one is a closure that the program made. Indices are checked.
    let program = unsafe { engine.compile_trusted(input(path)?) }?;
    let mut store = Store::new();
    let instance = store.instantiate(&program, |_, _| None)?;
    Ok(store.run(instance, &mut [])?)
}

fn build(engine: &Engine, path: &str, processor: Processor, output: &str) -> Outcome<()> {
    let mut target = Target::from(Output::Executable);
    target.processor = processor;
    Ok(engine.build(input(path)?)?.link(target)?.save(output)?)
}

fn obey(arguments: &[String]) -> Outcome<()> {
    let mut options = Options::default();
    options.gdb = true;
    match arguments {
        [path] => {
            run(&engine(options)?, path).map(|result| result.iter().for_each(|value| println!("{value}")))
        }
        [path, name, output] => {
            let processor =
                Processor::ALL.iter().find(|it| it.name() == name).ok_or("there is no such processor")?;
            build(&engine(options)?, path, *processor, output)
        }
        _ => Err("usage: ml FILE [PROCESSOR OUT]".into()),
    }
}

fn main() -> ExitCode {
    let outcome = obey(&Vec::from_iter(std::env::args().skip(1)));
    outcome.inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
