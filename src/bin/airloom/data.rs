//! `--input`, `--lines` and `--schema`: Wist on JSON.

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::Instant;

use airloom::air::passes::Budget;
use airloom::catalog::Intrinsic;
use airloom::diag::Source;
use airloom::dialect::DEFAULT_PRESET;
use airloom::engine::json::{Inference, InferredRule, JsonError, JsonRule, Schema};
use airloom::{Engine, Limits, Value};
use clap::Args;
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::compile::Compile;
use crate::files::{self, Contents, Origin};
use crate::output::{self, Failure, Place, usage};
use crate::{bindings, json};

/// How much of the input is read, and of the results written, at a time.
const BUFFER_BYTES: usize = 1 << 16;

#[derive(Args)]
pub struct Data {
    /// Take the inputs of Wist from the members of a JSON object; - is stdin
    #[arg(long, value_name = "FILE", conflicts_with = "lines")]
    input: Option<PathBuf>,
    /// Run Wist on each line of JSON Lines, and print a line of JSON for each; - is stdin
    #[arg(long, value_name = "FILE")]
    lines: Option<PathBuf>,
    /// The JSON Schema of those objects [default: the types that the data has]
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
}

enum Rule<'a> {
    Declared(JsonRule),
    Inferred(InferredRule<'a>),
}

impl Rule<'_> {
    fn run(&mut self, text: &str) -> Result<Option<Value>, JsonError> {
        match self {
            Rule::Declared(rule) => rule.run_text(text),
            Rule::Inferred(rule) => rule.run_text(text),
        }
    }

    fn compiled(&self) -> Option<&JsonRule> {
        match self {
            Rule::Declared(rule) => Some(rule),
            Rule::Inferred(rule) => rule.compiled(),
        }
    }
}

impl Data {
    pub fn is_given(&self) -> bool {
        self.input.is_some() || self.lines.is_some() || self.schema.is_some()
    }

    /// Runs a rule on the data, and gives the exit status.
    pub fn run(&self, origin: Origin, compile: &Compile, stats: bool) -> Result<u8, Failure> {
        let Some(path) = self.input.as_deref().or(self.lines.as_deref()) else {
            return Err(usage("--schema describes --input or --lines; give one"));
        };
        let paths = [origin.path(), Some(path), self.schema.as_deref(), compile.dialect.as_deref()];
        if paths.into_iter().flatten().filter(|path| files::is_stdin(path)).count() > 1 {
            return Err(usage("only one file can be stdin"));
        }
        let builder = compile.builder(compile.dialect(DEFAULT_PRESET)?, Budget::default())?;
        let engine = compile.with_fuel(builder).build()?;
        // A rule reads its data where it lies.
        if !engine.backend().capabilities().has(Intrinsic::I64_LOAD) {
            let name = engine.backend().name();
            return Err(usage(format!("the {name} backend cannot read JSON; choose another, or use --set")));
        }
        let limits = engine.options().limits;
        let source = origin.read(&limits)?.wist()?;
        let start = Instant::now();
        let mut rule = self.rule(source, &engine, compile)?;
        let (compile_s, start) = (start.elapsed().as_secs_f64(), Instant::now());
        let outcome = match self.input {
            Some(_) => run_on_object(&mut rule, &files::read(path, &limits)?),
            None => run_on_lines(&mut rule, path, &limits),
        };
        if let Some(rule) = rule.compiled() {
            output::diagnose(&rule.summary().warnings);
        }
        let status = outcome.map_or_else(Failure::report, |()| 0);
        if stats && let Some(rule) = rule.compiled() {
            let run_s = start.elapsed().as_secs_f64();
            output::note(&json::stats(engine.backend().name(), compile_s, run_s, rule.code_bytes()));
        }
        Ok(status)
    }

    fn rule<'a>(&self, source: Source, engine: &'a Engine, compile: &Compile) -> Result<Rule<'a>, Failure> {
        if let Some(schema) = &self.schema {
            let schema = with_constants(read_schema(schema, engine)?, engine, compile)?;
            return Ok(Rule::Declared(engine.json_rule(source, &schema)?));
        }
        let inference = if self.input.is_some() { Inference::OneObject } else { Inference::Stream };
        let constants = with_constants(Schema::default(), engine, compile)?;
        Ok(Rule::Inferred(InferredRule::new(engine, source, constants, inference)?))
    }
}

/// `airloom check` with a schema.
pub fn check(source: Source, schema: &Path, engine: &Engine, compile: &Compile) -> Result<(), Failure> {
    let mut inputs = read_schema(schema, engine)?.inputs();
    let set = bindings::inputs(&compile.set, engine.dialect())?;
    inputs.retain(|input| set.iter().all(|other| other.name != input.name));
    inputs.extend(set);
    output::diagnose(&engine.validate(source, &inputs)?.warnings);
    Ok(())
}

fn read_schema(path: &Path, engine: &Engine) -> Result<Schema, Failure> {
    let contents = files::read(path, &engine.options().limits)?;
    let unusable = |cause: String| Failure::File(format!("{}: {cause}", contents.name));
    let json = serde_json::from_str(contents.text()?.text())
        .map_err(|error| unusable(format!("this is not JSON: {error}")))?;
    Schema::from_json_schema(&json).map_err(|error| unusable(error.message))
}

/// Adds the values of `--set`.
fn with_constants(mut schema: Schema, engine: &Engine, compile: &Compile) -> Result<Schema, Failure> {
    let inputs = bindings::inputs(&compile.set, engine.dialect())?;
    let values = bindings::values(inputs.iter().map(|input| (&*input.name, input.ty.air())), &compile.set)?;
    for (input, value) in inputs.iter().zip(values) {
        schema = schema.with_constant(&input.name, value);
    }
    Ok(schema)
}

fn run_on_object(rule: &mut Rule, contents: &Contents) -> Result<(), Failure> {
    let result = rule.run(contents.text()?.text());
    output::print_result(result.map_err(|error| failure(error, &contents.name, None))?)
}

fn run_on_lines(rule: &mut Rule, path: &Path, limits: &Limits) -> Result<(), Failure> {
    let (name, file) = files::open(path)?;
    let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
    let mut lines = BufReader::with_capacity(BUFFER_BYTES, decoded);
    let mut line = Vec::new();
    let mut results = String::new();
    for number in 1.. {
        // Whoever writes the lines may be waiting for the results so far.
        if results.len() >= BUFFER_BYTES || !lines.buffer().contains(&b'\n') {
            output::print(&results)?;
            results.clear();
        }
        line.clear();
        let read = (&mut lines).take(limits.source_bytes as u64 + 1).read_until(b'\n', &mut line);
        if read.map_err(|error| Failure::io("read", name.as_ref(), &error))? == 0 {
            break;
        }
        let refuse =
            |cause: String| Failure::Data(Place { file: name.clone(), line: number, column: None }, cause);
        let outcome = match str::from_utf8(&line) {
            _ if line.len() > limits.source_bytes => {
                Err(refuse(format!("the line is past the limit of {} bytes", limits.source_bytes)))
            }
            Err(_) => Err(refuse("this is not UTF-8; save the file as UTF-8".to_owned())),
            Ok(text) if text.trim_start_matches('\u{feff}').trim_ascii().is_empty() => continue,
            Ok(text) => rule.run(text.trim_ascii_end()).map_err(|error| failure(error, &name, Some(number))),
        };
        let written = outcome.and_then(|result| json::push_result(&mut results, result).map_err(refuse));
        if let Err(failure) = written {
            return output::print(&results).and(Err(failure));
        }
    }
    match rule {
        Rule::Inferred(rule) => Ok(rule.finish()?),
        Rule::Declared(_) => Ok(()),
    }
}

/// `line` is the number of the object's line, if it is one of several.
fn failure(error: JsonError, file: &str, line: Option<usize>) -> Failure {
    let in_line = |cause| match line {
        Some(line) => Failure::InLine(Place { file: file.to_owned(), line, column: None }, Box::new(cause)),
        None => cause,
    };
    match error {
        JsonError::Data(error) => {
            let (own_line, column) = error.position.unzip();
            let line = line.or(own_line).unwrap_or(1);
            Failure::Data(Place { file: file.to_owned(), line, column }, error.message)
        }
        JsonError::Rejected(errors) => in_line(Failure::Rejected(errors)),
        JsonError::Trap(trap) => in_line(Failure::Trap(trap)),
        other => Failure::File(other.to_string()),
    }
}
