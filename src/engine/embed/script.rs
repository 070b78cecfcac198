//! Programs whose inputs are known only at run time, and checking a text without running it.

use std::sync::Arc;

use smallvec::SmallVec;

use super::values::RESULT_WORDS;
use super::{Draft, Linked, Wanted, linked};
use crate::catalog::slots::unpack;
use crate::catalog::{Constant, Type};
use crate::diag::{Code, Diagnostic, Diagnostics, Source};
use crate::engine::Engine;
use crate::front::wist::{self, HostInput, ValueType};
use crate::runtime::Run;
use crate::runtime::{Error, Meter, Value};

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

/// A program that is called with a slice of values. Clones share its code, which is freed with the last.
#[derive(Clone)]
pub struct Script {
    linked: Linked,
    inputs: Arc<[HostInput]>,
    result: Option<ValueType>,
}

crate::base::opaque_debug!(Script);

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

    /// Compiles Wist with these inputs. Many scripts can share one `Arc` of them.
    pub fn script(
        &self,
        text: impl Into<Source>,
        inputs: impl Into<Arc<[HostInput]>>,
    ) -> Result<Script, Diagnostics> {
        let inputs = inputs.into();
        if let Some(HostInput { name, ty, .. }) =
            inputs.iter().find(|it| !matches!(it.ty, ValueType::Plain(_) | ValueType::Object(_)))
        {
            let error =
                Diagnostic::new(Code::Unsupported, format!("a script cannot take the input `{name}: {ty}`"));
            return Err(error
                .hint("a rule on a struct or on JSON takes records, lists and missing values".to_owned())
                .into());
        }
        let Draft { module, entry, source, summary, .. } =
            self.prepare(text.into(), &inputs, Wanted::Anything)?;
        Ok(Script { linked: self.link(module, entry, &source)?, inputs, result: summary.result })
    }
}

impl Script {
    /// What it takes.
    pub fn inputs(&self) -> &[HostInput] {
        &self.inputs
    }

    /// The type of its result; `None` if it yields null.
    pub fn result_type(&self) -> Option<&ValueType> {
        self.result.as_ref()
    }

    /// Runs it on a value per input. The mutable ones receive what it assigns, even if it then traps.
    pub fn run(&self, values: &mut [Value]) -> Result<Option<Value>, Error> {
        self.enter(values, None)
    }

    /// As [`Script::run`], under a meter.
    pub fn run_with(&self, values: &mut [Value], meter: &mut Meter) -> Result<Option<Value>, Error> {
        self.enter(values, Some(meter))
    }

    fn enter(&self, values: &mut [Value], meter: Option<&mut Meter>) -> Result<Option<Value>, Error> {
        if values.len() != self.inputs.len() {
            let message = format!(
                "the number of values is {}, but that of inputs is {}",
                values.len(),
                self.inputs.len()
            );
            return Err(Diagnostic::new(Code::Argument, message).into());
        }
        let (mut run, mut result, mut words) =
            (Run::without_store(), [0; RESULT_WORDS], SmallVec::<[u64; 16]>::new());
        for (value, HostInput { name, ty, .. }) in values.iter().zip(&*self.inputs) {
            let lent = match (value, ty) {
                (Value::Object(object), ValueType::Object(wanted)) if object.type_name() == &**wanted => {
                    Some(Constant::new(Type::Ref, run.kept().objects.share(object.clone())))
                }
                (_, ValueType::Plain(ty)) => run.lend(value, *ty),
                _ => None,
            };
            let refuse = || {
                Diagnostic::new(
                    Code::Argument,
                    format!(
                        "the input `{name}` needs a value of type {ty}, not the {} `{value}`",
                        value.ty()
                    ),
                )
            };
            // Each binding has whole words, and is little-endian on every host.
            words.extend(lent.ok_or_else(refuse)?.words().map(u64::to_le));
        }
        // SAFETY: the entry point takes nothing, and each word was checked against its binding.
        let outcome = unsafe {
            self.linked.standalone.call(self.linked.entry, &mut result, &mut words, &mut run, meter)
        };
        // SAFETY: verified code left a value of this type, and the run still holds its strings.
        let value_of = |raw, ty| unsafe { linked::value_of(&run, raw, ty) };
        for word in &mut words {
            *word = u64::from_le(*word);
        }
        let bindings = unpack(self.inputs.iter().map(|input| input.ty.air()), &words);
        for ((value, input), raw) in values.iter_mut().zip(&*self.inputs).zip(bindings) {
            if input.mutable {
                *value = value_of(raw, &input.ty);
            }
        }
        outcome?;
        Ok(self.result.as_ref().and_then(|ty| Some(value_of(unpack([ty.air()], &result).next()?, ty))))
    }
}
