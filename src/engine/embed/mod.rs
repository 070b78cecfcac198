//! Wist for application developers: text is compiled once, and then called like a Rust function.
//!
//! The four ways to call share one way through: lower ► the engine's route ► [`fold`] ► [`entry`] ► the backend.

mod batch;
mod entry;
mod fold;
mod formula;
mod host;
mod rule;
mod script;
mod values;

use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, PoisonError};

pub use batch::{Batch, BatchError};
pub use formula::Formula;
pub use host::{Callable, HostFn, Hosted, Outcome, Parameter};
pub use rule::{Bindings, Field, Rule};
pub use script::{Script, Summary};
use smallvec::SmallVec;
pub use values::{Argument, Arguments, Loan, Output, Row, Scalar};

use super::{Engine, Input};
use crate::air::passes::verify_output;
use crate::air::{Declarations, FunctionId, Module, Signature, Verified};
use crate::backend;
use crate::catalog::rows::Str;
use crate::diag::{Code, Diagnostic, Diagnostics, Source};
use crate::front::wist::{self, HostInput, HostSignature, ValueType};
use crate::route::Report;
use crate::runtime::context::Run;
use crate::runtime::{Meter, Standalone, Surroundings, Trap};

/// How many different sets of declarations an engine remembers, for later programs to share.
const MOST_REMEMBERED: usize = 16;

/// An engine's host functions, and what else its programs share.
pub(super) struct Hosts {
    pub signatures: Vec<HostSignature>,
    /// The import names of those that are pure and trusted.
    foldable: Vec<String>,
    surroundings: Arc<Surroundings>,
    /// Most recently used first.
    declarations: Mutex<Vec<Arc<Declarations>>>,
}

impl Hosts {
    pub fn new(functions: Vec<HostFn>, meter: Meter, has_fuel: bool) -> Result<Hosts, Diagnostic> {
        let names: Vec<String> = functions.iter().map(HostFn::import_name).collect();
        let mut seen = rustc_hash::FxHashSet::default();
        if let Some(name) = names.iter().find(|name| !seen.insert(*name)) {
            return Err(Diagnostic::new(
                Code::DuplicateName,
                format!("the host function `{name}` is registered twice"),
            ));
        }
        let foldable = names.iter().zip(&functions).filter(|(_, host)| host.trusted && host.signature.pure);
        let foldable = foldable.map(|(name, _)| name.clone()).collect();
        let (signatures, bodies): (_, Vec<_>) =
            functions.into_iter().map(|it| (it.signature, it.function)).unzip();
        let imports = names.into_iter().zip(bodies).filter_map(|(name, body)| Some((name, body?)));
        let surroundings = Arc::new(Surroundings::new(imports, meter, has_fuel));
        Ok(Hosts { signatures, foldable, surroundings, declarations: Mutex::default() })
    }

    /// Declarations would be most of what a small program retains, and most small programs have equal ones.
    fn share(&self, decls: &Declarations) -> Arc<Declarations> {
        let Declarations { bindings, functions, signatures, strings, .. } = decls;
        let is_equal = |known: &Arc<Declarations>| {
            (&known.signatures, &known.functions, &known.bindings, &known.strings)
                == (signatures, functions, bindings, strings)
        };
        let mut recent = self.declarations.lock().unwrap_or_else(PoisonError::into_inner);
        let shared =
            recent.iter().position(is_equal).map(|index| recent.remove(index)).unwrap_or_else(|| {
                let mut lean = Declarations::default();
                (lean.bindings, lean.functions) = (bindings.clone(), functions.clone());
                (lean.signatures, lean.strings) = (signatures.clone(), strings.clone());
                Arc::new(lean)
            });
        recent.truncate(MOST_REMEMBERED - 1);
        recent.insert(0, shared.clone());
        shared
    }
}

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
}

impl Engine {
    fn draft(&self, source: Source, inputs: &[HostInput], wanted: Wanted) -> Result<Draft, Diagnostics> {
        let environment = self.environment().inputs(inputs);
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
                return Err(Diagnostics::from(error).in_source(&source));
            }
            (Wanted::Exactly(result), _) | (Wanted::Anything, result) => result,
        };
        let mut report = Report { warnings: lowered.warnings.to_vec(), ..Report::default() };
        let input = Input::new(lowered.module, Some(source.clone()));
        let verified: Verified =
            self.reporting(&mut report).follow(input, |routes| &routes.optimize, &self.safe)?;
        let mut module = verified.into_module();
        let entry = module.decls.main.filter(|_| keeps_to(&module, inputs)).ok_or_else(|| {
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
        })
    }

    /// As [`Engine::draft`], for a program that will run.
    fn prepare(&self, source: Source, inputs: &[HostInput], wanted: Wanted) -> Result<Draft, Diagnostics> {
        let mut draft = self.draft(source, inputs, wanted)?;
        if self.options.optimize && !self.hosts.foldable.is_empty() {
            fold::host_calls(&mut draft.module, &self.hosts);
        }
        Ok(draft)
    }

    fn link(&self, module: Module, entry: FunctionId, source: &Source) -> Result<Linked, Diagnostics> {
        let (mut verified, backend) = (verify_output("the entry point", module, &self.safe)?, self.backend());
        verified.module.decls = self.hosts.share(&verified.module.decls);
        let compile = if self.supported.covers(verified.used()) {
            backend::compile_supported
        } else {
            backend::compile_trusted
        };
        // SAFETY: the policy let no raw operation through, and those of `entry` reach only what callers pass.
        let program = unsafe { compile(backend, verified, &self.options.for_trust(false), Some(source)) }?;
        let direct = program.0.executable.direct_entry(entry);
        let standalone = Arc::new(Standalone::link(program, &self.hosts.surroundings)?);
        Ok(Linked { standalone, entry, direct })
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

/// A compiled program and its entry point.
#[derive(Clone)]
struct Linked {
    standalone: Arc<Standalone>,
    entry: FunctionId,
    /// The address at which it can be called as a C function, if it needs no context.
    direct: Option<NonZeroUsize>,
}

impl Linked {
    /// # Safety
    /// The entry point must take these arguments and return an `R`, and the program must have no bindings.
    #[inline(never)]
    unsafe fn call<R: Output>(&self, loans: &[Loan], meter: Option<&mut Meter>) -> Result<R, Box<Trap>> {
        let (mut texts, mut slots) = (SmallVec::<[Str; 16]>::new(), SmallVec::<[u64; 16]>::new());
        let mut run = Run::without_store();
        for loan in loans {
            if let Loan::Text(text) = loan {
                texts.push(Str::new(text));
            }
        }
        let mut addresses = texts.iter().map(|text| &raw const *text as u64);
        for &loan in loans {
            slots.push(match loan {
                Loan::Bits(bits) => bits,
                Loan::Text(_) => addresses.next().unwrap_or(0),
                // SAFETY: the run ends with this function.
                Loan::Object(object) => unsafe { run.objects.lend(object) },
            });
        }
        slots.push(0);
        // SAFETY: the caller's promise, and the texts outlive the call.
        unsafe { self.finish(&mut slots, &mut run, meter) }
    }

    /// The same for scalars alone, which need nothing lent. `slots` holds them, and has room for the result.
    ///
    /// # Safety
    /// As for [`Linked::call`].
    #[inline(never)]
    unsafe fn call_on_scalars<R: Output>(
        &self,
        slots: &mut [u64],
        meter: Option<&mut Meter>,
    ) -> Result<R, Box<Trap>> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.finish(slots, &mut Run::without_store(), meter) }
    }

    /// # Safety
    /// As for [`Linked::call`], with the arguments in `slots` and what they refer to in `run`.
    #[inline(always)]
    unsafe fn finish<R: Output>(
        &self,
        slots: &mut [u64],
        run: &mut Run,
        meter: Option<&mut Meter>,
    ) -> Result<R, Box<Trap>> {
        // SAFETY: the caller's promise; the result is read while the run is alive.
        unsafe {
            self.standalone.call(self.entry, slots, &mut [], run, meter)?;
            Ok(R::from_result(slots[0]))
        }
    }

    fn code_bytes(&self) -> usize {
        self.standalone.program().code_bytes()
    }
}
