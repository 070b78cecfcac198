//! What an entry does: it is checked, run, and its variables and functions are kept.

use std::collections::BTreeMap;

use airloom::ValueType;
use airloom::air::passes::Budget;
use airloom::backend::Processor;
use airloom::catalog::{Constant, Type};
use airloom::diag::{Code, Diagnostics, Source, printable};
use airloom::dialect::DEFAULT_PRESET;
use airloom::engine::{Engine, Input};
use airloom::front::wist::{self, HostInput, HostSignature, Lowered};
use airloom::runtime::{Program, Store, Value};
use clap::ValueEnum;

use super::scope::{Function, Names, Scope, Variable, words};
use crate::arguments::Stage;
use crate::bindings;
use crate::compile::Compile;
use crate::os::CTRL_C;
use crate::output::{self, Failure, usage};

const HELP: &str = "\
Type Wist to run it. Variables and functions are kept. An unfinished entry continues on the next line.
Ctrl-C drops the entry, or stops it if it is running.
  :air :ssa :mir :asm :dot [WIST]   show a stage of this text, or of the last entry, without running it
  :vars                             list the variables
  :help  :quit
";

pub struct Session<'a> {
    compile: &'a Compile,
    engine: Engine,
    /// On a terminal, the one that runs entries. Its checks for Ctrl-C would clutter the stages that are shown.
    stoppable: Option<Engine>,
    scope: Scope,
    /// The last entry that compiled, for a command without a text.
    last: String,
}

/// An entry, lowered with the variables and functions that it depends on.
struct Entry {
    lowered: Lowered,
    /// Its text, then that of the functions.
    source: Source,
    inputs: Vec<HostInput>,
}

impl<'a> Session<'a> {
    pub fn new(compile: &'a Compile, is_stoppable: bool) -> Result<Session<'a>, Failure> {
        let engine = compile.engine(DEFAULT_PRESET)?;
        let inputs = bindings::inputs(&compile.set, engine.dialect())?;
        let mut stoppable = None;
        if is_stoppable {
            let budget = Budget::default().interrupt(true);
            stoppable = Some(compile.builder(engine.dialect().clone(), budget)?.build()?);
        }
        // Lowering nothing refuses the inputs whose types Wist lacks.
        let empty = wist::lower(&joined([]), &engine.environment().inputs(&inputs))?;
        let mut scope = Scope::default();
        scope.set(inputs, bindings::values(empty.module.declarations().bindings(), &compile.set)?);
        Ok(Session { compile, engine, stoppable, scope, last: String::new() })
    }

    pub fn has_variable(&self, name: &str) -> bool {
        self.scope.variable(name).is_some()
    }

    pub fn is_unfinished(&self, entry: &str) -> bool {
        let argument = entry.trim_start().strip_prefix(':').and_then(|it| it.split_once(char::is_whitespace));
        wist::is_unfinished(&argument.map_or(entry, |(_, text)| text).into(), &self.engine.environment())
    }

    /// Whether `line` makes sense only as a part of `entry`, as one that starts with `else` does.
    pub fn continues(&self, entry: &str, line: &str) -> bool {
        let can_start = |text: &str| {
            self.is_unfinished(text) || wist::free_variables(&text.into(), &self.engine.environment()).is_ok()
        };
        !can_start(line) && can_start(&format!("{entry}{line}"))
    }

    pub fn enter(&mut self, text: &str) -> Result<(), Failure> {
        let Some(command) = text.strip_prefix(':') else { return self.evaluate(text) };
        let (name, rest) = command.split_once(char::is_whitespace).unwrap_or((command, &self.last));
        match (name, Stage::from_str(name, true)) {
            ("help", _) => output::print(HELP),
            ("vars", _) => {
                for Variable { input, value, .. } in self.scope.variables(&self.scope.all_names()) {
                    let (HostInput { name, ty, .. }, value) = (input, value.to_string());
                    output::print(&format!("{name}: {ty} = {}\n", printable(&value)))?;
                }
                Ok(())
            }
            (_, Ok(stage)) => {
                let Entry { lowered, source, .. } = self.lower(rest)?;
                let input = Input::new(lowered.module, Some(source));
                output::print(&self.compile.reported(&self.engine, input, |engine, input| {
                    stage.show(Processor::HOST, engine, input)
                })?)
            }
            _ => Err(usage(format!("there is no command `:{name}`; :help lists them"))),
        }
    }

    /// An entry that fails changes nothing.
    fn evaluate(&mut self, text: &str) -> Result<(), Failure> {
        if let Some(Entry { lowered, source, .. }) = self.lower_new_definitions(text) {
            self.last = text.to_owned();
            output::diagnose(&lowered.warnings);
            self.scope.define(functions_of(&lowered, &source));
            return Ok(());
        }
        let entry = self.lower(text)?;
        self.last = text.to_owned();
        let functions = self.changed_functions(&entry, text)?;
        let Entry { lowered: Lowered { module, warnings, kept, .. }, source, inputs } = entry;
        CTRL_C.clear();
        // Those about a kept function were shown when it was defined.
        let own = warnings.iter().filter(|it| it.span.is_none_or(|span| span.range().start < text.len()));
        output::diagnose(&Diagnostics::from(Vec::from_iter(own.cloned())).in_source(&source));

        let engine = self.stoppable.as_ref().unwrap_or(&self.engine);
        let input = Input::new(module, Some(source));
        let program = self.compile.reported(engine, input, |engine, input| engine.compile(input))?;
        let old = inputs.iter().filter_map(|input| self.scope.variable(&input.name));
        let new = kept.iter().map(|input| Constant::zero(input.ty.air()).into());
        let mut values: Vec<Value> = old.map(|variable| variable.value.clone()).chain(new).collect();
        let result = self.run(&program, &mut values)?;

        self.scope.set(inputs.into_iter().chain(kept), values);
        self.scope.define(functions);
        result.map_or(Ok(()), |result| output::print_result(Some(result)))
    }

    fn run(&self, program: &Program, bindings: &mut [Value]) -> Result<Option<Value>, Failure> {
        let mut store = Store::new();
        store.fuel = self.compile.fuel.unwrap_or(store.fuel);
        if self.stoppable.is_some() {
            store.interrupt = CTRL_C.clone();
        }
        let instance = store.instantiate(program, |_, _| None)?;
        Ok(store.run(instance, bindings)?)
    }

    /// The short way for an entry that only defines functions which no other uses yet: there is nothing to run, and
    /// their callees' signatures are enough to check them. `None` for any other entry, and for one with an error.
    fn lower_new_definitions(&self, text: &str) -> Option<Entry> {
        let (names, source) = (words(text), joined([text]));
        let callees: Vec<_> = self.scope.functions(&names).filter_map(|it| it.1.signature.clone()).collect();
        let inputs = self.scope.inputs(&names);
        let environment = self.engine.environment().inputs(&inputs).functions(&callees).keep_variables();
        let lowered = wist::lower(&source, &environment).ok()?;

        let mut rest = source.text().to_owned();
        for (_, span) in lowered.definitions.iter().rev() {
            rest.replace_range(span.range(), "");
        }
        let is_blank = |line: &str| {
            let line = line.trim_start_matches([' ', '\t', ';']);
            line.is_empty() || line.starts_with("//")
        };
        let defined: Names = lowered.definitions.iter().map(|(name, _)| name.as_str()).collect();
        let is_enough = rest.lines().all(is_blank)
            && self.scope.with_users(defined.clone()) == defined
            && self.engine.check(lowered.module.clone()).is_ok();
        is_enough.then_some(Entry { lowered, source, inputs })
    }

    fn lower(&self, text: &str) -> Result<Entry, Diagnostics> {
        // A mistake in the syntax would run on into the functions.
        wist::free_variables(&joined([text]), &self.engine.environment())?;
        let needed = self.scope.with_dependencies(words(text));
        // A hint may name anything that is kept.
        self.lower_with(text, &needed).or_else(|_| self.lower_with(text, &self.scope.all_names()))
    }

    /// Lowers `text` and then the functions, so that its lines count from 1. One that `text` defines again is left out.
    fn lower_with(&self, text: &str, names: &Names) -> Result<Entry, Diagnostics> {
        let inputs = self.scope.inputs(names);
        let environment = self.engine.environment().inputs(&inputs).keep_variables();
        let mut functions: Vec<_> = self.scope.functions(names).collect();
        loop {
            let source = joined([text].into_iter().chain(functions.iter().map(|it| it.1.text.as_str())));
            let errors = match wist::lower(&source, &environment) {
                Ok(lowered) => return Ok(Entry { lowered, source, inputs }),
                Err(errors) => errors,
            };
            let spans = errors.iter().filter(|it| it.code == Code::DuplicateName).filter_map(|it| it.span);
            let twice: Names = spans.map(|span| &source.text()[span.range()]).collect();
            if functions.extract_if(.., |(name, _)| twice.contains(name)).count() == 0 {
                return Err(errors);
            }
        }
    }

    /// The functions that the entry defines, and those whose meaning it changes, as they will be after it.
    fn changed_functions(&self, entry: &Entry, text: &str) -> Result<Vec<(String, Function)>, Diagnostics> {
        let Lowered { kept, definitions, .. } = &entry.lowered;
        let own = definitions.iter().filter(|(_, span)| span.range().start < text.len());
        let own: BTreeMap<&str, &str> =
            own.map(|(name, span)| (&**name, &entry.source.text()[span.range()])).collect();
        let retyped =
            kept.iter().filter(|new| self.scope.variable(&new.name).is_none_or(|old| old.input != **new));
        let mut affected =
            self.scope.with_users(retyped.map(|it| &*it.name).chain(own.keys().copied()).collect());
        affected.extend(own.values().flat_map(|text| words(text)));
        let names = self.scope.with_dependencies(affected);

        let mut inputs = self.scope.inputs(&names);
        inputs.retain(|old| kept.iter().all(|new| new.name != old.name));
        inputs.extend(kept.iter().cloned());
        let others = self.scope.functions(&names).filter(|(name, _)| !own.contains_key(name));
        let source = joined(own.values().copied().chain(others.map(|it| it.1.text.as_str())));
        match wist::lower(&source, &self.engine.environment().inputs(&inputs).keep_variables()) {
            Ok(lowered) => Ok(functions_of(&lowered, &source)),
            Err(errors) => {
                let hint = "this entry would break a function, so it is not run; define that anew first";
                Err(output::rehinted(&errors, |_| Some(hint.to_owned())))
            }
        }
    }
}

/// The functions that a text defines. Their signatures claim to be pure, which errs on the safe side: a call whose
/// result is ignored then fails the short check, and gets the full one.
fn functions_of(lowered: &Lowered, source: &Source) -> Vec<(String, Function)> {
    let decls = lowered.module.declarations();
    let ids: BTreeMap<_, _> = decls.functions().map(|(id, name, _)| (name, id)).collect();
    let types = |types: &[Type]| Vec::from_iter(types.iter().copied().map(ValueType::from));
    let functions = lowered.definitions.iter().map(|(name, span)| {
        let signature = ids.get(name.as_str()).map(|&id| decls.signature_of(id));
        let signature = signature
            .map(|it| HostSignature::new(name, types(it.params()), types(it.results()).pop()).pure());
        (name.clone(), Function { text: source.text()[span.range()].to_owned(), signature })
    });
    functions.collect()
}

fn joined<'a>(texts: impl IntoIterator<Item = &'a str>) -> Source {
    Source::new("<repl>", &Vec::from_iter(texts).join("\n"))
}
