//! `airloom repl`: Wist, an entry at a time, with variables and functions kept between entries.

use std::io::{self, IsTerminal};
use std::path::Path;

use airloom::diag::{Code, Diagnostics, Source, Span, printable};
use airloom::dialect::DEFAULT_PRESET;
use airloom::engine::{Engine, Input};
use airloom::front::wist::{self, HostInput, Lowered};
use airloom::runtime::{Store, Value};
use clap::ValueEnum;
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

use crate::arguments::{Compile, Stage};
use crate::bindings;
use crate::os::{CTRL_C, catch_ctrl_c};
use crate::output::{self, Failure};

const HELP: &str = "\
Type Wist to run it. Variables and functions are kept. An unfinished entry continues on the next line.
Ctrl-C drops the entry, or stops it if it is running.
  :air :ssa :mir :asm :dot [WIST]   show a stage of this text, or of the last entry, without running it
  :vars                             list the variables
  :help  :quit
";

struct Session<'a> {
    compile: &'a Compile,
    engine: Engine,
    /// On a terminal, the one that runs entries. Its checks for Ctrl-C would clutter the stages that are shown.
    stoppable: Option<Engine>,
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
    let is_terminal = io::stdin().is_terminal();
    let stoppable = is_terminal.then(|| compile.engine_for(engine.dialect().clone(), true)).transpose()?;
    let mut session = Session { compile, engine, stoppable, inputs, values, functions, last };
    session.values = bindings::values(session.lower("")?.0.module.declarations(), &compile.set)?;

    let broken = |error: ReadlineError| Failure::File(format!("cannot read the next line: {error}"));
    let unusable =
        |path: &Path, error| Failure::File(format!("cannot use {} as history: {error}", path.display()));
    let mut editor = DefaultEditor::new().map_err(broken)?;
    if let Some(path) = history.filter(|path| path.exists()) {
        editor.load_history(path).map_err(|error| unusable(path, error))?;
    }
    if is_terminal {
        catch_ctrl_c();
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
        if !has_ended && session.is_unfinished(&entry) {
            continue;
        }
        let text = std::mem::take(&mut entry);
        match text.trim_start_matches('\u{feff}').trim() {
            "" => {}
            ":quit" | ":q" => break,
            word @ ("exit" | "quit") if session.inputs.iter().all(|input| input.name != word) => break,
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

impl Session<'_> {
    fn is_unfinished(&self, entry: &str) -> bool {
        let argument = entry.trim_start().strip_prefix(':').and_then(|it| it.split_once(char::is_whitespace));
        wist::is_unfinished(&argument.map_or(entry, |(_, text)| text).into(), &self.engine.environment())
    }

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
                    &self.compile.reported(&self.engine, input, |engine, input| stage.show(engine, input))?,
                )
            }
            _ => Err(Failure::Usage(format!("there is no command `:{name}`; :help lists them"))),
        }
    }

    /// Lowers `text` and then the kept functions, so that its lines count from 1. A function that `text` defines again is left out.
    fn lower(&self, text: &str) -> Result<(Lowered, Source), Diagnostics> {
        let environment = self.engine.environment().inputs(&self.inputs).keep_variables();
        let mut functions: Vec<_> = self.functions.iter().collect();
        // A mistake in the syntax would run on into the functions.
        if wist::free_variables(&text.into(), &environment).is_err() {
            functions.clear();
        }
        loop {
            let source = joined(text, functions.iter().copied());
            let errors = match wist::lower(&source, &environment) {
                Ok(lowered) => return Ok((lowered, source)),
                Err(errors) => errors,
            };
            let spans = errors
                .iter()
                .filter(|error| error.code == Code::DuplicateName)
                .filter_map(|error| error.span);
            let names: Vec<_> = spans.map(|span| &source.text()[span.range()]).collect();
            if functions.extract_if(.., |(name, _)| names.contains(&&**name)).count() == 0 {
                return Err(errors);
            }
        }
    }

    /// An entry that fails changes nothing.
    fn evaluate(&mut self, text: &str) -> Result<(), Failure> {
        let (Lowered { module, warnings, kept, definitions, .. }, source) = self.lower(text)?;
        self.last = text.to_owned();
        let text_of = |span: Span| source.text()[span.range()].to_owned();
        let functions: Vec<_> = definitions.into_iter().map(|(name, span)| (name, text_of(span))).collect();
        let stays = |old: &HostInput| kept.iter().all(|new| new.name != old.name);
        let inputs: Vec<_> = self.inputs.iter().filter(|old| stays(old)).chain(&kept).cloned().collect();
        // Every later entry would fail with a function that no longer fits the variables.
        wist::lower(&joined("", &functions), &self.engine.environment().inputs(&inputs)).map_err(
            |errors| {
                let hint = "this entry would break a function, so it is not run; define that anew first";
                output::rehinted(&errors, |_| Some(hint.to_owned()))
            },
        )?;
        CTRL_C.clear();
        if !warnings.is_empty() {
            output::diagnose(&warnings);
        }
        let input = Input::new(module, Some(source.clone()));
        let engine = self.stoppable.as_ref().unwrap_or(&self.engine);
        let program = self.compile.reported(engine, input, |engine, input| engine.compile(input))?;
        let zero = |input: &HostInput| airloom::catalog::Constant::zero(input.ty.air()).into();
        let mut values: Vec<Value> = self.values.iter().cloned().chain(kept.iter().map(zero)).collect();
        let mut store = Store::new();
        store.fuel = self.compile.fuel.unwrap_or(store.fuel);
        if self.stoppable.is_some() {
            store.interrupt = CTRL_C.clone();
        }
        let instance = store.instantiate(&program, |_, _| None)?;
        let result = store.run(instance, &mut values)?;

        let remains = self.inputs.iter().map(stays).chain(std::iter::repeat(true));
        self.values =
            values.into_iter().zip(remains).filter_map(|(value, remains)| remains.then_some(value)).collect();
        (self.inputs, self.functions) = (inputs, functions);
        result.map_or(Ok(()), |result| output::print_result(Some(result)))
    }
}

fn joined<'a>(entry: &'a str, functions: impl IntoIterator<Item = &'a (String, String)>) -> Source {
    let lines = [entry].into_iter().filter(|it| !it.is_empty()).chain(functions.into_iter().map(|it| &*it.1));
    Source::new("<repl>", &Vec::from_iter(lines).join("\n"))
}
