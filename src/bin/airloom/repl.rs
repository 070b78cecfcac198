//! `airloom repl`: Wist, an entry at a time, with variables and functions kept between entries.

use std::io::{self, IsTerminal};
use std::path::Path;

use airloom::diag::{Code, Diagnostics, Source, printable};
use airloom::dialect::DEFAULT_PRESET;
use airloom::engine::{Engine, Input};
use airloom::front::wist::{self, HostInput, Lowered};
use airloom::runtime::{Store, Value};
use clap::ValueEnum;
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

use crate::arguments::{Compile, Stage};
use crate::bindings;
use crate::output::{self, Failure};

const HELP: &str = "\
Type Wist to run it. Variables and functions are kept. An open `(` continues on the next line.
  :air :ssa :mir :asm :dot [WIST]   show a stage of this text, or of the last entry, without running it
  :vars                             list the variables
  :help  :quit
";

struct Session<'a> {
    compile: &'a Compile,
    engine: Engine,
    inputs: Vec<HostInput>,
    values: Vec<Value>,
    /// The name and text of each function.
    functions: Vec<(String, String)>,
    last: String,
}

/// Where the entries are piped in, the exit status is that of the first to fail.
pub fn run(compile: &Compile, history: Option<&Path>) -> Result<u8, Failure> {
    let (engine, inputs) = (compile.engine(DEFAULT_PRESET)?, bindings::inputs(&compile.set)?);
    let (values, functions, last) = Default::default();
    let mut session = Session { compile, engine, inputs, values, functions, last };
    session.values = bindings::values(session.lower("")?.0.module.declarations(), &compile.set)?;

    let broken = |error: ReadlineError| Failure::File(format!("cannot read the next line: {error}"));
    let unusable =
        |path: &Path, error| Failure::File(format!("cannot use {} as history: {error}", path.display()));
    let (mut editor, is_terminal) = (DefaultEditor::new().map_err(broken)?, io::stdin().is_terminal());
    if let Some(path) = history.filter(|path| path.exists()) {
        editor.load_history(path).map_err(|error| unusable(path, error))?;
    }
    if is_terminal {
        output::note("Wist; :help lists the commands");
    }
    let (mut entry, mut status, mut has_ended) = (String::new(), 0, false);
    while !has_ended {
        let prompt = if entry.is_empty() { "> " } else { ". " };
        match editor.readline(if is_terminal { prompt } else { "" }) {
            Ok(line) => entry += &(line + "\n"),
            Err(ReadlineError::Interrupted) => entry.clear(),
            Err(ReadlineError::Eof) => has_ended = true,
            Err(error) => return Err(broken(error)),
        }
        if is_open(&entry) && !has_ended {
            continue;
        }
        let text = std::mem::take(&mut entry);
        match text.trim() {
            "" => {}
            ":quit" => break,
            text => {
                editor.add_history_entry(text).map_err(broken)?;
                history.map_or(Ok(()), |path| {
                    editor.append_history(path).map_err(|error| unusable(path, error))
                })?;
                let failed = session.enter(text).map_or_else(Failure::report, |()| 0);
                status = if status == 0 && !is_terminal { failed } else { status };
            }
        }
    }
    Ok(status)
}

/// Whether the text ends inside parentheses or a comment.
fn is_open(text: &str) -> bool {
    let (mut depth, mut chars) = (0, text.chars());
    while let Some(c) = chars.next() {
        match (c, chars.as_str().chars().next()) {
            ('(', _) => depth += 1,
            (')', _) => depth -= 1,
            ('/', Some('/')) => _ = chars.find(|&c| c == '\n'),
            ('/', Some('*')) => match chars.as_str()[1..].split_once("*/") {
                Some((_, rest)) => chars = rest.chars(),
                None => return true,
            },
            ('"', _) => {
                while chars.find(|c| matches!(c, '"' | '\\' | '\n')) == Some('\\') {
                    chars.next();
                }
            }
            _ => {}
        }
    }
    depth > 0
}

impl Session<'_> {
    fn enter(&mut self, text: &str) -> Result<(), Failure> {
        let Some(command) = text.strip_prefix(':') else { return self.evaluate(text) };
        let (name, rest) = command.split_once(char::is_whitespace).unwrap_or((command, &self.last));
        match (name, Stage::from_str(name, true)) {
            ("help", _) => output::print(HELP),
            ("vars", _) => self.inputs.iter().zip(&self.values).try_for_each(|(input, value)| {
                output::print(&format!("{}: {} = {}\n", input.name, input.ty, printable(&value.to_string())))
            }),
            (_, Ok(stage)) => {
                let source = self.lower(rest)?.1;
                let input = Input::wist(source, self.inputs.clone());
                output::print(
                    &self.compile.reported(&self.engine, input, |engine, input| {
                        stage.show(engine, input, self.compile)
                    })?,
                )
            }
            _ => Err(Failure::Usage(format!("there is no command `:{name}`; :help lists them"))),
        }
    }

    /// Lowers the kept functions and then `text`. A function that `text` defines again is left out.
    fn lower(&self, text: &str) -> Result<(Lowered, Source), Diagnostics> {
        let environment = self.engine.environment().inputs(&self.inputs).keep_variables();
        let mut functions: Vec<_> = self.functions.iter().collect();
        loop {
            let kept: String = functions.iter().flat_map(|(_, text)| [text, ";\n"]).collect();
            let source = Source::new("<repl>", &(kept + text));
            let errors = match wist::lower(&source, &environment) {
                Ok(lowered) => return Ok((lowered, source)),
                Err(errors) => errors,
            };
            let spans = errors
                .iter()
                .filter(|error| error.code == Code::DuplicateName)
                .filter_map(|error| error.span);
            let names: Vec<_> =
                spans.map(|span| &source.text()[span.start as usize..span.end as usize]).collect();
            if functions.extract_if(.., |(name, _)| names.contains(&&**name)).count() == 0 {
                return Err(errors);
            }
        }
    }

    /// An entry that fails changes nothing.
    fn evaluate(&mut self, text: &str) -> Result<(), Failure> {
        let (Lowered { module, warnings, kept, definitions, .. }, source) = self.lower(text)?;
        self.last = text.to_owned();
        if !warnings.is_empty() {
            output::note(&warnings.render(output::colored()));
        }
        let input = Input::new(module, Some(source.clone()));
        let program = self.compile.reported(&self.engine, input, |engine, input| engine.compile(input))?;
        let zero = |input: &HostInput| airloom::catalog::Constant::zero(input.ty.air()).into();
        let mut values: Vec<Value> = self.values.iter().cloned().chain(kept.iter().map(zero)).collect();
        let mut store = Store::new();
        store.fuel = self.compile.fuel.unwrap_or(store.fuel);
        let instance = store.instantiate(&program, |_, _| None)?;
        let result = store.run(instance, &mut values)?;

        let mut variables: Vec<_> = self.inputs.drain(..).zip(values.drain(..self.values.len())).collect();
        variables.retain(|(old, _)| kept.iter().all(|new| new.name != old.name));
        (self.inputs, self.values) = variables.into_iter().chain(kept.into_iter().zip(values)).unzip();
        let text_of =
            |span: airloom::diag::Span| source.text()[span.start as usize..span.end as usize].to_owned();
        self.functions = definitions.into_iter().map(|(name, span)| (name, text_of(span))).collect();
        result.map_or(Ok(()), |result| output::print_result(Some(result)))
    }
}
