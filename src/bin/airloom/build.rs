//! `airloom build`.

use std::path::{Path, PathBuf};

use airloom::Engine;
use airloom::backend::object::{self, Output, Target};
use airloom::backend::{Backend, Build, Cil, Image, Native, Processor};
use airloom::engine::Builder;
use clap::{Args, ValueEnum};

use crate::arguments::{Machine, Platform};
use crate::compile::{Compile, INSPECTING_PRESET};
use crate::files::File;
use crate::language::Language;
use crate::output::{Failure, usage};
use crate::{bindings, os};

#[derive(Args)]
pub struct Product {
    /// The file to write
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    machine: Machine,
    /// Write an object file for a linker, and not a Linux executable
    #[arg(long)]
    object: bool,
    /// The convention of an object's imports and exports [default: win64 for coff, otherwise sysv]
    #[arg(long)]
    abi: Option<Abi>,
    /// The format of an object [default: coff for x86_64 on Windows, otherwise elf]
    #[arg(long)]
    format: Option<Format>,
    /// Have traps call `void NAME(int kind, int source_offset)` [default in an object: raise SIGILL]
    #[arg(long, value_name = "NAME")]
    trap_handler: Option<String>,
    /// Add the table airloom_stack_maps: where each call keeps the live `ref` values
    #[arg(long, requires = "object")]
    stack_maps: bool,
    /// What replaces `airloom` in symbols such as airloom_program
    #[arg(long, requires = "object")]
    prefix: Option<String>,
    /// Use this processor's optional features; by default the code runs on every one of its kind
    #[arg(long, conflicts_with = "baseline")]
    host_features: bool,
    /// Use these optional features or levels, such as popcnt,bmi2 or x86-64-v3, and all that they imply
    #[arg(long, value_name = "LIST", value_delimiter = ',', conflicts_with_all = ["baseline", "host_features"])]
    features: Vec<String>,
    /// Link an executable that uses C with this library, by $CC or cc; it always gets the maths library
    #[arg(short = 'l', value_name = "NAME", conflicts_with = "object")]
    libraries: Vec<String>,
    /// Look for those libraries in this folder first
    #[arg(short = 'L', value_name = "DIR", conflicts_with = "object")]
    library_folders: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Abi {
    /// That of Linux, which on AArch64 is AAPCS64
    #[value(alias = "aapcs64")]
    Sysv,
    /// That of Windows on x86-64
    Win64,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Elf,
    Coff,
}

impl Product {
    fn target(&self, processor: Processor) -> Result<Target, Failure> {
        let mut target = Target::from(self.kind(processor)?);
        (target.stack_maps, target.host_features) = (self.stack_maps, self.host_features);
        target.processor = processor;
        target.features = self.features.clone();
        target.libraries = self.libraries.clone();
        target.library_folders = self.library_folders.clone();
        target.trap_handler = self.trap_handler.clone();
        target.prefix = self.prefix.clone().unwrap_or(target.prefix);
        Ok(target)
    }

    fn kind(&self, processor: Processor) -> Result<Output, Failure> {
        if !self.object {
            if self.abi == Some(Abi::Win64) || self.format == Some(Format::Coff) {
                return Err(usage("an executable is for Linux; win64 and coff need --object"));
            }
            return Ok(Output::Executable);
        }
        let is_coff = match self.format {
            Some(format) => format == Format::Coff,
            None => cfg!(windows) && processor == Processor::X86_64,
        };
        let is_win64 = self.abi.map_or(is_coff, |abi| abi == Abi::Win64);
        Ok(Output::Object(
            if is_coff { object::Format::Coff } else { object::Format::Elf },
            if is_win64 { object::Abi::Win64 } else { object::Abi::SysV },
        ))
    }
}

pub fn run(file: &File, product: &Product, compile: &Compile) -> Result<(), Failure> {
    let path = &product.output;
    let extension = path.extension().and_then(|it| it.to_str());
    if compile.perf_map || compile.gdb {
        return Err(usage("--perf-map and --gdb are for the JIT; a build has its own symbols"));
    } else if !compile.library.is_empty() {
        return Err(usage(
            "a build loads no --library; name it with -l, or give it to the linker of an --object",
        ));
    } else if path == "-" {
        return Err(usage("-o needs a file; for stdout, write /dev/stdout"));
    } else if compile.dialect.iter().chain([&file.path]).any(|input| os::is_same_file(input, path)) {
        return Err(usage(format!("the output {} is also an input", path.display())));
    } else if !product.object && matches!(extension, Some("o" | "obj")) {
        return Err(usage("the output is named like an object file, which needs --object"));
    } else if Language::of_path(path).is_some() {
        return Err(usage("the output is named like a source file, and could replace one"));
    }
    match product.machine.target {
        Platform::Processor(processor) => native(file, product, processor, compile),
        Platform::Cil => assembly(file, product, &compile.for_cil()?),
    }
}

fn native(file: &File, product: &Product, processor: Processor, compile: &Compile) -> Result<(), Failure> {
    let target = product.target(processor)?;
    if compile.fuel.is_some() {
        return Err(usage("--fuel cannot work ahead of time"));
    } else if compile.backend.as_deref() == Some(Cil::default().name()) {
        return Err(usage("for a .NET assembly, write --target cil"));
    } else if compile.backend.as_ref().is_some_and(|name| name != Native.name()) {
        return Err(usage("a build is native code, so --backend cannot choose another"));
    }
    // A host that cannot run native code can still write it.
    let build = prepare(file, compile, |engine| engine.add_backend(Native))?;
    if !product.object {
        // This names each binding that lacks a value, as `run` does.
        bindings::values(build.declarations().bindings(), &compile.set)?;
    }
    save(&with_values(build, compile)?.link(target)?, &product.output)
}

fn assembly(file: &File, product: &Product, compile: &Compile) -> Result<(), Failure> {
    let native_options = [
        ("--object", product.object),
        ("--abi", product.abi.is_some()),
        ("--format", product.format.is_some()),
        ("--trap-handler", product.trap_handler.is_some()),
        ("--host-features", product.host_features),
        ("--features", !product.features.is_empty()),
        ("-l", !product.libraries.is_empty()),
        ("-L", !product.library_folders.is_empty()),
    ];
    if let Some((option, _)) = native_options.iter().find(|option| option.1) {
        return Err(usage(format!("{option} is for native code, not for --target cil")));
    }
    let (path, cil) = (&product.output, Cil::default().name());
    let name = path.file_stem().and_then(|it| it.to_str());
    let backend = Cil::named(name.ok_or_else(|| usage("an assembly is named after its file, in Unicode"))?);
    let build = prepare(file, compile, |engine| compile.with_fuel(engine).backend(cil))?;
    save(&with_values(build, compile)?.write(&backend)?, path)?;
    // `dotnet` needs a configuration beside the file, and runs only files that are named so.
    if path.extension().is_some_and(|it| it.eq_ignore_ascii_case("dll") || it.eq_ignore_ascii_case("exe")) {
        save(&Image::new(Cil::CONFIGURATION), &Cil::configuration_path(path))?;
    }
    Ok(())
}

fn prepare(
    file: &File,
    compile: &Compile,
    adjust: impl FnOnce(Builder) -> Builder,
) -> Result<Build, Failure> {
    let dialect = compile.dialect(INSPECTING_PRESET)?;
    let engine = adjust(Engine::builder(dialect).options(compile.options())).build()?;
    compile.reported(&engine, compile.input(file, &engine)?, |engine, input| engine.build(input))
}

fn with_values(mut build: Build, compile: &Compile) -> Result<Build, Failure> {
    for (name, value) in bindings::given(build.declarations(), &compile.set)? {
        build = build.set(&name, value)?;
    }
    Ok(build)
}

fn save(image: &Image, path: &Path) -> Result<(), Failure> {
    image.save(path).map_err(|error| Failure::io("write", path, &error))
}
