//! The stages whose text is pinned, and the options that a file chooses for them.

use std::path::Path;

use airloom::backend::object::{Abi, Format, Output, Target};
use airloom::backend::{Cil, Options, Processor};
use airloom::diag::Diagnostics;
use airloom::engine::Engine;
use airloom::ssa;

use crate::file::File;
use crate::{Result, is_below, object};

type Stage = fn(&Job) -> Result<String>;

/// A folder of testdata/, and the text that `NAME.out` pins for each input in it. The longest match counts.
const STAGES: &[(&str, Stage)] = &[
    ("air", |job| Ok(job.engine.optimize(job.file.input())?.module().to_string())),
    ("ssa", |job| Ok(job.ssa()?.to_string())),
    ("ssa/text", |job| Ok(ssa::parse(&job.file.source)?.to_string())),
    ("ssa/to_air", |job| Ok(ssa::parse(&job.file.source)?.to_air()?.module().to_string())),
    ("ssa/passes", passes),
    ("mir", mir),
    ("asm", assembly),
    ("cil", |job| Ok(Cil::listing(&job.engine.optimize(job.file.input())?).map_err(Diagnostics::from)?)),
    ("dot", |job| Ok(job.ssa()?.dot().to_string())),
];

pub fn stage_of(path: &Path) -> Option<Stage> {
    let stages = STAGES.iter().filter(|stage| is_below(stage.0, path));
    stages.max_by_key(|stage| stage.0.len()).map(|stage| stage.1)
}

/// The file's text at this stage: under a heading for each `options:` line, if it has any.
pub fn text(stage: Stage, file: &File) -> Result<String> {
    let sections =
        file.comments("options").map(|words| Ok(format!("; {words}\n{}", stage(&Job::new(file, words)?)?)));
    let sections = sections.collect::<Result<Vec<_>>>()?;
    if sections.is_empty() { stage(&Job::new(file, "")?) } else { Ok(sections.join("\n")) }
}

/// Whether the file pins the code of an object.
pub fn has_object(file: &File) -> bool {
    file.comments("options").any(|words| Job::new(file, words).is_ok_and(|job| job.object.is_some()))
}

/// A file under one choice of options.
pub struct Job<'a> {
    file: &'a File,
    engine: Engine,
    processor: Processor,
    /// Without one, the code is the JIT's.
    object: Option<Target>,
}

impl<'a> Job<'a> {
    fn new(file: &'a File, words: &str) -> Result<Job<'a>> {
        let (mut options, mut abi, mut trap_handler) = (Options::default(), None, None);
        (options.baseline, options.guard_pages, options.verify_each) = (true, false, true);
        let mut processor = Processor::X86_64;
        for word in words.split_whitespace() {
            match word {
                "plain" => {}
                "aarch64" => processor = Processor::Aarch64,
                "-O0" => options.optimize = false,
                "features" => options.baseline = false,
                "guard-pages" => options.guard_pages = true,
                "stack-maps" => options.stack_maps = true,
                "sysv" => abi = Some(Abi::SysV),
                "win64" => abi = Some(Abi::Win64),
                "trap-handler" => trap_handler = Some("on_trap".to_owned()),
                _ => return Err(format!("`{word}` is no option; see docs/testing.md").into()),
            }
        }
        let object = match abi {
            Some(_) if !options.baseline || options.guard_pages => {
                return Err("an object takes neither `features` nor `guard-pages`".into());
            }
            Some(_) if processor != Processor::X86_64 => {
                return Err("only an x86-64 object can be pinned".into());
            }
            Some(abi) => {
                let mut target = Target::from(Output::Object(Format::Elf, abi));
                (target.stack_maps, target.trap_handler) = (options.stack_maps, trap_handler);
                target.processor = processor;
                Some(target)
            }
            None if trap_handler.is_some() => return Err("`trap-handler` needs `sysv` or `win64`".into()),
            None => None,
        };
        Ok(Job {
            file,
            engine: Engine::builder(file.dialect.clone()).options(options).build()?,
            processor,
            object,
        })
    }

    fn ssa(&self) -> Result<ssa::Module, Diagnostics> {
        ssa::Module::from_air(&self.engine.check(self.file.input())?)
    }
}

/// SSA after the passes that its `passes:` comment names, or without one, after the whole optimizer.
fn passes(Job { file, engine, .. }: &Job) -> Result<String> {
    let (mut module, allowed) = (ssa::parse(&file.source)?, engine.backend().capabilities());
    match file.comments("passes").next() {
        Some(names) => names.split(' ').try_for_each(|name| module.run_pass(name, &allowed))?,
        None => module.optimize(&allowed)?,
    }
    Ok(module.to_string())
}

fn mir(Job { file, engine, processor, object }: &Job) -> Result<String> {
    let options = engine.options();
    if object.is_some() || !options.baseline || options.guard_pages {
        return Err("only a file in asm/ can choose an object, `features` or `guard-pages`".into());
    }
    Ok(processor.mir(&engine.optimize(file.input())?, options).map_err(Diagnostics::from)?)
}

fn assembly(Job { file, engine, processor, object }: &Job) -> Result<String> {
    match object {
        Some(target) => object::disassemble(engine.build(file.input())?.link(target.clone())?.bytes()),
        None => {
            let module = engine.optimize(file.input())?;
            Ok(processor.assembly_for_full_host(&module, engine.options()).map_err(Diagnostics::from)?)
        }
    }
}
