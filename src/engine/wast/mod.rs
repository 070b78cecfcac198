//! Running the scripts of the WebAssembly specification's test suite.
//!
//! Every assertion counts as passed or failed. Any other directive counts only if it fails.

mod decode;
mod values;

use rustc_hash::FxHashMap;

use wast::token::Id;
use wast::{QuoteWat, QuoteWatTest, Wast, WastDirective, WastExecute, WastInvoke};

use crate::air::{Signature, Size};
use crate::backend::{self, Backend, Options};
use crate::catalog::{Constant, TrapKind, Type};
use crate::diag::{Code, Diagnostic, Diagnostics, Pos, Source, printable};
use crate::front::wasm::{self, Entity, WasmModule};
use crate::runtime::{Error, ImportFn, Item, Store, Value};

/// The rules of 2.0 that a later proposal lifts, so that Airloom names that proposal instead.
const RELAXED_LATER: [&str; 4] =
    ["multiple memories", "unknown global", "constant expression required", "non-empty tag result type"];

/// What came of a script.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Tally {
    /// The number of assertions that held.
    pub passed: usize,
    /// A diagnostic for each directive that failed.
    pub failures: Diagnostics,
}

/// Runs the script in `bytes`, which messages call `name`. An error means that none of it ran.
pub fn run(name: &str, bytes: &[u8], backend: &dyn Backend, options: &Options) -> Result<Tally, Diagnostics> {
    options.limits.check_source(bytes.len())?;
    // A comment may hold NUL, which `decode` takes for a sign of another encoding.
    let text = str::from_utf8(bytes).ok().filter(|text| !text.chars().take(2).any(|c| c == '\0'));
    let source = text.map_or_else(|| Source::decode(name, bytes), |text| Ok(Source::new(name, text)))?;
    let located = |error: wast::Error| Diagnostics::from(Diagnostic::from(error)).in_source(&source);
    let tokens = wasm::tokens(&source).map_err(|error| Diagnostics::from(error).in_source(&source))?;
    let script = wast::parser::parse::<Wast>(&tokens).map_err(located)?;

    let (store, instances, named, registered) = Default::default();
    let mut runner = Runner { backend, options, store, instances, named, registered, latest: None };
    runner.add_spectest().map_err(|error| Diagnostic::new(Code::Resources, describe(&error)))?;
    let (mut passed, mut failures) = (0, Vec::new());
    for directive in script.directives {
        let pos = Pos::new(directive.span().offset() as u32);
        let is_assertion = !matches!(
            directive,
            WastDirective::Module(_) | WastDirective::Register { .. } | WastDirective::Invoke(_)
        );
        match runner.directive(directive) {
            Ok(()) => passed += usize::from(is_assertion),
            Err(message) => failures.push(Diagnostic::new(Code::ScriptFailure, message).at(pos)),
        }
    }
    Ok(Tally { passed, failures: Diagnostics::from(failures).in_source(&source) })
}

/// An instance's exports, by name.
type Exports = FxHashMap<String, Exported>;

struct Exported {
    item: Item,
    /// Whether it is a mutable global, which the store does not know.
    is_variable: bool,
}

/// The results of an action.
type Outcome = Result<Vec<Value>, Error>;

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
enum Refusal {
    /// It breaks the grammar of the text or of the binary.
    #[error("malformed")]
    Malformed,
    /// It is well formed, and fails validation.
    #[error("invalid")]
    Invalid,
}

struct Runner<'a> {
    backend: &'a dyn Backend,
    options: &'a Options,
    store: Store,
    instances: Vec<Exports>,
    /// Instances by the ids that actions use. `None` is one that failed, for which no other may stand in.
    named: FxHashMap<String, Option<usize>>,
    latest: Option<usize>,
    /// Instances by the names that imports use.
    registered: FxHashMap<String, usize>,
}

fn unknown(message: String) -> Diagnostic {
    Diagnostic::new(Code::UnknownName, message)
}

impl Runner<'_> {
    /// The module that the suite expects of its host.
    fn add_spectest(&mut self) -> Result<(), Error> {
        use Type::{F32, F64, I32, I64};
        let (store, limits) = (&mut self.store, &self.options.limits);
        let mut items: Vec<(String, Item)> = vec![
            ("table".into(), store.add_table(Type::Func, Size { min: 10, max: Some(20) }, limits)?.into()),
            ("memory".into(), store.add_memory(Size { min: 1, max: Some(2) }, limits)?.into()),
        ];
        for value in [Constant::from(666), 666i64.into(), 666.6f32.into(), 666.6f64.into()] {
            items.push((format!("global_{}", value.ty), store.add_global(value).into()));
        }
        for params in [&[][..], &[I32], &[I64], &[F32], &[F64], &[I32, F32], &[F64, F64]] {
            let name = params.iter().fold("print".to_owned(), |name, ty| format!("{name}_{ty}"));
            let silent = ImportFn::new(Signature::new(params, []), |_, _, _| Ok(()));
            items.push((name, store.add_function(silent).into()));
        }
        self.registered.insert("spectest".to_owned(), self.instances.len());
        self.instances.push(
            items.into_iter().map(|(name, item)| (name, Exported { item, is_variable: false })).collect(),
        );
        Ok(())
    }

    fn directive(&mut self, directive: WastDirective) -> Result<(), String> {
        let failed = |error: Error| describe(&error);
        match directive {
            WastDirective::Module(module) => {
                let (id, instance) = (module.name(), self.instantiate(module));
                self.latest = instance.as_ref().ok().copied();
                if let Some(id) = id {
                    self.named.insert(id.name().to_owned(), self.latest);
                }
                instance.map(drop).map_err(failed)
            }
            WastDirective::Register { name, module, .. } => {
                let instance = self.instance(module).map_err(|error| error.message)?;
                self.registered.insert(name.to_owned(), instance);
                Ok(())
            }
            WastDirective::Invoke(call) => self.invoke(&call).map(drop).map_err(failed),
            WastDirective::AssertReturn { exec, results, .. } => {
                let outcome = self.execute(exec);
                let fits = outcome.as_ref().is_ok_and(|found| values::are_like(found, &results));
                expect(fits, "other results", &outcome)
            }
            WastDirective::AssertTrap { exec, message, .. } => expect_trap(message, &self.execute(exec)),
            WastDirective::AssertException { exec, .. } => {
                let outcome = self.execute(exec);
                expect(matches!(outcome, Err(Error::Exception(_))), "an exception", &outcome)
            }
            WastDirective::AssertExhaustion { call, message, .. } => {
                let outcome = self.invoke(&call);
                expect_trap(TrapKind::StackExhausted.message(), &outcome).and(expect_trap(message, &outcome))
            }
            WastDirective::AssertUnlinkable { module, message, .. } => {
                let outcome = self.execute(WastExecute::Wat(module));
                let is_unlinkable =
                    matches!(&outcome, Err(Error::Rejected(errors)) if errors[0].code == Code::Link);
                expect(is_unlinkable, &format!("the link error `{}`", printable(message)), &outcome)
            }
            WastDirective::AssertMalformed { module, message, .. } => {
                self.expect_refusal(module, Refusal::Malformed, message)
            }
            WastDirective::AssertInvalid { module, message, .. } => {
                self.expect_refusal(module, Refusal::Invalid, message)
            }
            _ => Err("this directive is not part of WebAssembly 2.0".to_owned()),
        }
    }

    /// The wording of a refusal is not compared. What 2.0 refuses, a later proposal may allow.
    fn expect_refusal(&self, module: QuoteWat, wanted: Refusal, message: &str) -> Result<(), String> {
        let is_relaxed = RELAXED_LATER.iter().any(|rule| message.starts_with(rule));
        let (found, refusal) = match self.binary(module) {
            Ok(bytes) => {
                let found = if decode::is_malformed(&bytes) { Refusal::Malformed } else { Refusal::Invalid };
                (found, self.lower(&bytes).err())
            }
            Err(error) => (Refusal::Malformed, Some(error)),
        };
        let is_about_the_module = |code| match code {
            Code::InvalidWasm | Code::Syntax | Code::Encoding => true,
            Code::WasmFeature => found == Refusal::Malformed || is_relaxed,
            _ => false,
        };
        let outcome = match refusal {
            None => "the module is accepted".to_owned(),
            Some(error) if !is_about_the_module(error.code) => error.message,
            Some(_) if found == wanted => return Ok(()),
            Some(error) => format!("the module is {found}, not {wanted}: {}", error.message),
        };
        Err(format!("expected the refusal `{}`, but {outcome}", printable(message)))
    }

    fn binary(&self, mut module: QuoteWat) -> Result<Vec<u8>, Diagnostic> {
        let test = match &mut module {
            QuoteWat::Wat(wat) => QuoteWatTest::Binary(wasm::encode(wat)?),
            quoted => quoted.to_test()?,
        };
        match test {
            QuoteWatTest::Binary(bytes) => Ok(bytes),
            QuoteWatTest::Text(text) => {
                let text = str::from_utf8(&text)
                    .map_err(|error| Diagnostic::new(Code::Encoding, error.to_string()))?;
                wasm::assemble(&Source::new("quote", text), &self.options.limits)
            }
        }
    }

    fn lower(&self, bytes: &[u8]) -> Result<WasmModule, Diagnostic> {
        wasm::lower(bytes, &self.options.limits, self.options.jobs)
    }

    fn instantiate(&mut self, module: QuoteWat) -> Result<usize, Error> {
        let WasmModule { module, imports, exports } = self.lower(&self.binary(module)?)?;
        let verified = module.verify_with(Some(&self.options.limits), self.options.jobs)?;
        let program = backend::compile(self.backend, verified, self.options, None)?;
        let is_variable = |entity| matches!(entity, Entity::Variable(_));
        let provided = imports.iter().filter_map(|import| {
            let exported = self.instances[*self.registered.get(&import.module)?].get(&import.name)?;
            (exported.is_variable == is_variable(import.entity))
                .then_some((import.air_name.as_str(), exported.item))
        });
        let provided: FxHashMap<&str, Item> = provided.collect();
        let instance = self.store.instantiate(&program, |_, name| provided.get(name).copied())?;
        self.store.run(instance, &mut [])?;
        let exports = exports.into_iter().filter_map(|export| {
            let item = export.entity.item(&self.store, instance)?;
            Some((export.name, Exported { item, is_variable: is_variable(export.entity) }))
        });
        self.instances.push(exports.collect());
        Ok(self.instances.len() - 1)
    }

    fn instance(&self, id: Option<Id>) -> Result<usize, Diagnostic> {
        let instance = id.map_or(self.latest, |id| self.named.get(id.name()).copied().flatten());
        instance.ok_or_else(|| unknown("the module has not been instantiated".to_owned()))
    }

    fn export(&self, id: Option<Id>, name: &str) -> Result<Option<Item>, Diagnostic> {
        Ok(self.instances[self.instance(id)?].get(name).map(|exported| exported.item))
    }

    fn execute(&mut self, action: WastExecute) -> Outcome {
        match action {
            WastExecute::Invoke(call) => self.invoke(&call),
            WastExecute::Wat(module) => self.instantiate(QuoteWat::Wat(module)).map(|_| Vec::new()),
            WastExecute::Get { module, global, .. } => match self.export(module, global)? {
                Some(Item::Global(global)) => Ok(vec![self.store.global(global)?]),
                _ => Err(unknown(format!("no global `{}` is exported", printable(global))).into()),
            },
        }
    }

    fn invoke(&mut self, call: &WastInvoke) -> Outcome {
        let Some(Item::Func(func)) = self.export(call.module, call.name)? else {
            return Err(unknown(format!("no function `{}` is exported", printable(call.name))).into());
        };
        let arguments = call.args.iter().map(values::argument).collect::<Option<Vec<Value>>>();
        let unsupported = || Diagnostic::new(Code::WasmFeature, "an argument's type is not supported");
        self.store.call(func, &arguments.ok_or_else(unsupported)?)
    }
}

/// A script gives the start of the specification's wording, or all of it and then an index.
fn expect_trap(message: &str, outcome: &Outcome) -> Result<(), String> {
    let fits = |wording: &str| wording.starts_with(message) || message.starts_with(wording);
    let is_named = |kind: TrapKind| match kind {
        TrapKind::TableOutOfBounds => fits(kind.message()) || fits("undefined element"),
        TrapKind::NullFunction => fits("uninitialized element"),
        TrapKind::Unreachable => fits("unreachable"),
        TrapKind::NullException => fits("null exception reference"),
        _ => fits(kind.message()),
    };
    let holds = matches!(outcome, Err(Error::Trap(trap)) if is_named(trap.kind()));
    expect(holds, &format!("the trap `{}`", printable(message)), outcome)
}

fn expect(holds: bool, wanted: &str, outcome: &Outcome) -> Result<(), String> {
    if holds {
        return Ok(());
    }
    let found = match outcome {
        Ok(found) => format!("({})", found.iter().map(values::spelled).collect::<Vec<_>>().join(", ")),
        Err(error @ Error::Rejected(_)) => format!("an error: {}", describe(error)),
        Err(error) => describe(error),
    };
    Err(format!("expected {wanted}, but got {found}"))
}

fn describe(error: &Error) -> String {
    match error {
        Error::Trap(trap) => format!("the trap `{}`", trap.message()),
        Error::Exception(exception) => format!("the exception `{}`", exception.message()),
        Error::Rejected(errors) => errors.iter().map(|it| &*it.message).collect::<Vec<_>>().join("; "),
    }
}
