//! Wist for application developers: text is compiled once, and then called like a Rust function.
//!
//! All the ways to call share one way through: lower ► the engine's route ► [`fold`] ► [`entry`] ► the backend.

mod access;
mod batch;
pub mod columns;
mod entry;
mod fold;
mod formula;
mod handles;
mod host;
#[cfg(feature = "json")]
pub mod json;
mod layout;
mod linked;
mod rule;
mod script;
mod shared;
mod values;
mod vectors;

use rustc_hash::FxHashMap;

pub use batch::{Batch, BatchError};
pub use formula::Formula;
pub use host::{Callable, HostFn, Hosted, Outcome, Parameter};
pub use layout::{Field, FieldOf, InPlace, Readable, Writable, record_cell};
use linked::Linked;
pub use rule::{Bindings, Rule};
pub use script::{Script, Summary};
pub(super) use shared::Hosts;
pub use values::{Argument, Arguments, Loan, Output, Row, Scalar};

use super::{Engine, Input};
use crate::air::passes::verify_output;
use crate::air::{FunctionId, Module, Signature};
use crate::backend::{self, Form, Options};
use crate::diag::{Code, Diagnostic, Diagnostics, Source};
use crate::front::wist::{self, HostInput, ValueType};
use crate::route::Report;
use crate::runtime::Standalone;

/// What a program must yield.
enum Wanted {
    Anything,
    /// `None` for null.
    Exactly(Option<ValueType>),
}

/// A checked program whose top level has become an ordinary function.
struct Draft {
    module: Module,
    entry: FunctionId,
    source: Source,
    summary: Summary,
    accessors: FxHashMap<FunctionId, handles::Proven>,
}

impl Engine {
    fn draft(&self, source: Source, inputs: &[HostInput], wanted: Wanted) -> Result<Draft, Diagnostics> {
        let environment = self.environment().inputs(inputs).protect_inputs();
        let lowered = match &wanted {
            Wanted::Exactly(Some(result)) => wist::lower(&source, &environment.result(result)),
            _ => wist::lower(&source, &environment),
        }?;
        let result = match (wanted, lowered.result) {
            (Wanted::Exactly(None), Some(ty)) => {
                let last = lowered.module.decls.main.and_then(|main| lowered.module.code(main).last());
                let message = format!("the program yields a value of type {ty}, but the host takes none");
                let error =
                    Diagnostic::new(Code::Discarded, message).at(last.map(|it| it.pos).unwrap_or_default());
                let all = Vec::from_iter(lowered.warnings.iter().cloned().chain([error]));
                return Err(Diagnostics::from(all).in_source(&source));
            }
            (Wanted::Exactly(result), _) | (Wanted::Anything, result) => result,
        };
        let mut report = Report { warnings: lowered.warnings.to_vec(), ..Report::default() };
        let input = Input::new(lowered.module, Some(source.clone()));
        let verified = self.reporting(&mut report).air_for_backend(input, &self.safe)?;
        let keeps_inputs = keeps_to(&verified.module, inputs);
        let accessors = match lowered.accessors {
            accessors if keeps_inputs && !accessors.is_empty() => {
                handles::prove(&verified, accessors, inputs).ok_or_else(|| {
                    Diagnostic::new(Code::Internal, "a pass made the program read data as another type")
                })?
            }
            _ => FxHashMap::default(),
        };
        let mut module = verified.into_module();
        let entry = module.decls.main.filter(|_| keeps_inputs).ok_or_else(|| {
            Diagnostic::new(Code::Internal, "a pass gave the program state of its own, or changed its inputs")
        })?;
        let signature =
            module.signature(Signature::new([], Vec::from_iter(result.as_ref().map(ValueType::air))));
        let decls = module.decls_mut();
        (decls.main, decls.functions[entry].signature) = (None, signature);
        let warnings = Diagnostics::from(report.warnings);
        let warnings = if warnings.is_empty() { warnings } else { warnings.in_source(&source) };
        Ok(Draft {
            module,
            entry,
            source,
            summary: Summary { result, used_inputs: lowered.used_inputs, warnings },
            accessors,
        })
    }

    /// As [`Engine::draft`], for a program that will run.
    fn prepare(&self, source: Source, inputs: &[HostInput], wanted: Wanted) -> Result<Draft, Diagnostics> {
        self.draft(source, inputs, wanted).map(|draft| self.ready(draft))
    }

    fn ready(&self, mut draft: Draft) -> Draft {
        if self.options.optimize && !self.hosts.foldable.is_empty() {
            fold::host_calls(&mut draft.module, &self.hosts);
        }
        if !draft.accessors.is_empty() {
            entry::inline_accessors(&mut draft.module, &draft.accessors);
        }
        draft
    }

    fn link(&self, module: Module, entry: FunctionId, source: &Source) -> Result<Linked, Diagnostics> {
        let (mut verified, backend) = (verify_output("the entry point", module, &self.safe)?, self.backend());
        verified.module.decls = self.hosts.share(&verified.module.decls);
        if !self.supported.covers(verified.used()) {
            let checked = backend::check_support(&verified, backend.name(), &backend.capabilities());
            checked.map_err(|error| Diagnostics::from(error).in_source(source))?;
        }
        let options = Options { c_library: None, typed_entry: Some(entry), ..self.options.clone() };
        let module = Form::for_backend(verified, backend, &options);
        // SAFETY: the policy let no raw operation through, and those of `entry` reach only what callers pass.
        let program = unsafe { backend::compile_supported(backend, module, &options, Some(source)) }?;
        self.reporting(&mut Report::default()).after_backend(&program, Some(source))?;
        Ok(Linked::new(program, entry, &self.hosts.surroundings)?)
    }
}

/// Whether a module has just these inputs, assigns only to the mutable ones, and needs no store. The front end
/// makes no other kind, but the embedder's own passes might.
fn keeps_to(module: &Module, inputs: &[HostInput]) -> bool {
    let mut uses = module.bodies.iter().flat_map(|body| &body.code).filter_map(entry::binding_use);
    !Standalone::needs_store(&module.decls)
        && module
            .decls
            .bindings
            .iter()
            .map(|binding| binding.ty)
            .eq(inputs.iter().map(|input| input.ty.air()))
        && uses.all(|(input, assigns)| !assigns || inputs[input].mutable)
}
