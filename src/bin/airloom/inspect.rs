//! `airloom check` and `airloom emit`.

use std::path::Path;

use airloom::air::passes::Budget;
use airloom::backend::{Cil, Processor};
use airloom::diag::Diagnostics;
use airloom::engine::{Input, Reporting};

use crate::arguments::{Platform, Stage};
use crate::compile::{Compile, INSPECTING_PRESET};
use crate::data;
use crate::files::{self, File};
use crate::output::{self, Failure, usage};

/// Loading a library would run its constructors.
fn refuse_libraries(compile: &Compile) -> Result<(), Failure> {
    if !compile.library.is_empty() {
        return Err(usage("this command runs nothing, so it loads no --library"));
    }
    Ok(())
}

fn inspect<T>(
    file: &File,
    compile: &Compile,
    work: impl FnOnce(&mut Reporting, Input) -> Result<T, Diagnostics>,
) -> Result<T, Failure> {
    refuse_libraries(compile)?;
    let engine = compile.engine(INSPECTING_PRESET)?;
    compile.reported(&engine, compile.input(file, &engine)?, work)
}

pub fn check(file: &File, compile: &Compile, schema: Option<&Path>) -> Result<(), Failure> {
    refuse_libraries(compile)?;
    if let Some(schema) = schema {
        let engine = compile.engine(INSPECTING_PRESET)?;
        let source = file.read(&engine.options().limits)?.wist()?;
        return data::check(source, schema, &engine, compile);
    } else if file.language.is_none() && files::is_dialect(&file.path) {
        if compile.dialect.is_some() {
            return Err(usage("a dialect file is checked without --dialect"));
        }
        // Only an engine can check the names of backends and passes.
        compile.builder(files::dialect(&file.path)?, Budget::default())?.build()?;
        return Ok(());
    }
    inspect(file, compile, |engine, input| engine.optimize(input)).map(drop)
}

pub fn emit(file: &File, stage: Stage, platform: Platform, compile: &Compile) -> Result<(), Failure> {
    output::print(&match (platform, stage) {
        (Platform::Processor(processor), _) => {
            inspect(file, compile, |engine, input| stage.show(processor, engine, input))?
        }
        (Platform::Cil, Stage::Mir) => {
            return Err(usage("cil has no stage mir; --stage asm lists its IL"));
        }
        (Platform::Cil, _) => inspect(file, &compile.for_cil()?, |engine, input| match stage {
            Stage::Asm => {
                let source = input.source().cloned();
                Cil::listing(&engine.optimize(input)?).map_err(|it| Diagnostics::from(it).in_source(&source))
            }
            _ => stage.show(Processor::HOST, engine, input),
        })?,
    })
}

impl Stage {
    pub fn show(
        self,
        processor: Processor,
        engine: &mut Reporting,
        input: Input,
    ) -> Result<String, Diagnostics> {
        let options = engine.options();
        Ok(match self {
            Stage::Air => engine.optimize(input)?.module().to_string(),
            Stage::Ssa => engine.ssa(input)?.to_string(),
            Stage::Mir => processor.mir(&engine.optimize(input)?, options)?,
            Stage::Asm => processor.assembly(&engine.optimize(input)?, options)?,
            Stage::Dot => engine.ssa(input)?.dot().to_string(),
        })
    }
}
