//! Running a module under wasmi as `airloom run --stats` does, with as much of WASI as the workloads call.

use std::io::{self, Write};
use std::path::Path;
use std::time::{Instant, SystemTime};

use airloom_bench::Result;
use wasmi::{Caller, CompilationMode, Config, Engine, Error, ExternType, Linker, Module, Store, Val};

const SUCCESS: i32 = 0;
const BAD_DESCRIPTOR: i32 = 8;

pub fn run(path: &Path) -> Result<()> {
    let bytes = std::fs::read(path)?;
    // By default it would put off each function until its first call.
    let engine = Engine::new(Config::default().compilation_mode(CompilationMode::Eager));
    let start = Instant::now();
    let module = Module::new(&engine, &bytes)?;
    let compile_s = start.elapsed().as_secs_f64();

    let (mut store, mut linker) = (Store::new(&engine, ()), Linker::new(&engine));
    for import in module.imports() {
        let (ExternType::Func(ty), name) = (import.ty(), import.name().to_owned()) else { continue };
        linker.func_new(import.module(), import.name(), ty.clone(), move |caller, arguments, results| {
            results.fill(Val::I32(wasi(caller, &name, arguments)?));
            Ok(())
        })?;
    }
    let start = Instant::now();
    let main = linker.instantiate_and_start(&mut store, &module)?.get_func(&store, "_start");
    match main.map(|main| main.call(&mut store, &[], &mut [])) {
        Some(Err(error)) if error.i32_exit_status() != Some(0) => return Err(error.into()),
        _ => eprintln!(r#"{{"compile_s": {compile_s}, "run_s": {}}}"#, start.elapsed().as_secs_f64()),
    }
    Ok(())
}

/// A world with no arguments and no files. An address outside the memory is a panic.
fn wasi(mut caller: Caller<()>, name: &str, arguments: &[Val]) -> Result<i32, Error> {
    let memory = caller.get_export("memory").and_then(|it| it.into_memory());
    let memory = memory.ok_or_else(|| Error::new("no memory is exported"))?.data_mut(&mut caller);
    let argument = |index: usize| arguments[index].i32().unwrap_or_default() as u32 as usize;
    match name {
        "args_sizes_get" => (0..2).for_each(|index| memory[argument(index)..][..4].fill(0)),
        "args_get" => {}
        "clock_time_get" => {
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
            memory[argument(2)..][..8].copy_from_slice(&now.to_le_bytes());
        }
        "fd_write" => {
            let word = |at: usize| u32::from_le_bytes(std::array::from_fn(|byte| memory[at + byte])) as usize;
            let pieces = (0..argument(2)).map(|index| argument(1) + 8 * index);
            let text: Vec<u8> = pieces.flat_map(|at| &memory[word(at)..][..word(at + 4)]).copied().collect();
            let written =
                if argument(0) == 1 { io::stdout().write_all(&text) } else { io::stderr().write_all(&text) };
            written.map_err(|error| Error::new(error.to_string()))?;
            memory[argument(3)..][..4].copy_from_slice(&(text.len() as u32).to_le_bytes());
        }
        "proc_exit" => return Err(Error::i32_exit(argument(0) as i32)),
        _ if name.starts_with("fd_") => return Ok(BAD_DESCRIPTOR),
        _ => return Err(Error::new(format!("the race does not provide `{name}`"))),
    }
    Ok(SUCCESS)
}
