//! Checking a text: all that comes before it gets an entry point, and all that validating it does.

use rustc_hash::FxHashMap;

use super::handles::{self, Proven};
use crate::air::{FunctionId, Inst, Module, Signature};
use crate::catalog::{OperandKind, Role};
use crate::diag::{Code, Diagnostic, Diagnostics, Source};
use crate::engine::{Engine, Input};
use crate::front::wist::{self, HostInput, ValueType};
use crate::route::Report;
use crate::runtime::Standalone;

/// What checking a program found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Summary {
    /// The type of its result; `None` if it yields null.
    pub result: Option<ValueType>,
    /// The indices of the inputs that it reads or assigns to, in order.
    pub used_inputs: Vec<usize>,
    /// What is odd about it, though not wrong.
    pub warnings: Diagnostics,
}

/// What a program must yield.
pub(super) enum Wanted {
    Anything,
    /// `None` for null.
    Exactly(Option<ValueType>),
}

/// A checked program whose top level has become an ordinary function, `entry`.
pub(super) struct Draft {
    pub module: Module,
    pub entry: FunctionId,
    pub source: Source,
    pub summary: Summary,
    pub accessors: FxHashMap<FunctionId, Proven>,
}

impl Draft {
    /// The index of the input that each use of a binding names, in the order of the code.
    pub fn input_uses(&self) -> impl Iterator<Item = usize> {
        binding_uses(&self.module).map(|used| used.input)
    }
}

/// An instruction that reads an input, or assigns to it.
pub(super) struct BindingUse {
    pub input: usize,
    pub assigns: bool,
}

impl BindingUse {
    pub fn of(inst: &Inst) -> Option<BindingUse> {
        let info = inst.intrinsic()?.info();
        let names_binding = info.operands == [OperandKind::Binding];
        names_binding
            .then(|| BindingUse { input: inst.imm.part(0) as usize, assigns: info.role != Role::Get })
    }
}

fn binding_uses(module: &Module) -> impl Iterator<Item = BindingUse> {
    module.bodies.iter().flat_map(|body| &body.code).filter_map(BindingUse::of)
}

impl Engine {
    /// Checks Wist against the dialect, the backend, the host functions and these inputs. Nothing runs.
    pub fn validate(&self, text: impl Into<Source>, inputs: &[HostInput]) -> Result<Summary, Diagnostics> {
        Ok(self.draft(text.into(), inputs, Wanted::Anything)?.summary)
    }

    /// The same, for a program that must yield this type, or with `None` nothing. It is what a service would call
    /// when a rule is saved: the error has the warnings too.
    pub fn validate_as(
        &self,
        text: impl Into<Source>,
        inputs: &[HostInput],
        result: Option<ValueType>,
    ) -> Result<Summary, Diagnostics> {
        Ok(self.draft(text.into(), inputs, Wanted::Exactly(result))?.summary)
    }

    /// The names that a text uses without declaring them, in the order of their first use.
    pub fn free_variables(&self, text: impl Into<Source>) -> Result<Vec<String>, Diagnostics> {
        wist::free_variables(&text.into(), &self.environment())
    }

    pub(super) fn draft(
        &self,
        source: Source,
        inputs: &[HostInput],
        wanted: Wanted,
    ) -> Result<Draft, Diagnostics> {
        let lowered = self.lower(&source, inputs, wanted)?;
        let mut report = Report { warnings: lowered.warnings.to_vec(), ..Report::default() };
        let input = Input::new(lowered.module, Some(source.clone()));
        let verified = self.reporting(&mut report).air_for_backend(input, &self.safe)?;

        // The front end makes nothing that these two checks refuse, but the embedder's own passes might.
        let main = verified.module.decls.main.filter(|_| keeps_to(&verified.module, inputs));
        let entry = main.ok_or_else(|| {
            Diagnostic::new(Code::Internal, "a pass gave the program state of its own, or changed its inputs")
        })?;
        let accessors = if lowered.accessors.is_empty() {
            FxHashMap::default()
        } else {
            handles::prove(&verified, lowered.accessors, inputs).ok_or_else(|| {
                Diagnostic::new(Code::Internal, "a pass made the program read data as another type")
            })?
        };

        let mut module = verified.into_module();
        let results = Vec::from_iter(lowered.result.as_ref().map(ValueType::air));
        module.decls_mut().functions[entry].signature = module.signature(Signature::new([], results));
        module.decls_mut().main = None;
        let mut warnings = Diagnostics::from(report.warnings);
        if !warnings.is_empty() {
            warnings = warnings.in_source(&source);
        }
        let summary = Summary { result: lowered.result, used_inputs: lowered.used_inputs, warnings };
        Ok(Draft { module, entry, source, summary, accessors })
    }

    /// Lowers the text to a program that yields what is wanted.
    fn lower(
        &self,
        source: &Source,
        inputs: &[HostInput],
        wanted: Wanted,
    ) -> Result<wist::Lowered, Diagnostics> {
        let environment = self.environment().inputs(inputs).protect_inputs();
        match wanted {
            Wanted::Anything => wist::lower(source, &environment),
            Wanted::Exactly(Some(result)) => {
                let mut lowered = wist::lower(source, &environment.result(&result))?;
                lowered.result = Some(result);
                Ok(lowered)
            }
            Wanted::Exactly(None) => {
                let lowered = wist::lower(source, &environment)?;
                let Some(ty) = &lowered.result else { return Ok(lowered) };
                let last = lowered.module.decls.main.and_then(|main| lowered.module.code(main).last());
                let pos = last.map(|inst| inst.pos).unwrap_or_default();
                let message = format!("the program yields a value of type {ty}, but the host takes none");
                let mut all = lowered.warnings.to_vec();
                all.push(Diagnostic::new(Code::Discarded, message).at(pos));
                Err(Diagnostics::from(all).in_source(source))
            }
        }
    }
}

/// Whether a module has just these inputs, assigns only to the mutable ones, and needs no store.
fn keeps_to(module: &Module, inputs: &[HostInput]) -> bool {
    let declared = module.decls.bindings.iter().map(|binding| binding.ty);
    !Standalone::needs_store(&module.decls)
        && declared.eq(inputs.iter().map(|input| input.ty.air()))
        && binding_uses(module).all(|used| !used.assigns || inputs[used.input].mutable)
}
