//! Programs whose inputs are known only at run time, and checking a text without running it.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Draft, Linked, Wanted};
use crate::catalog::Constant;
use crate::diag::{Code, Diagnostic, Diagnostics, Source};
use crate::engine::Engine;
use crate::front::wist::{self, HostInput, ValueType};
use crate::runtime::context::Run;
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
        let Draft { module, entry, source, summary } =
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
        let (mut run, mut result, mut words) = (Run::without_store(), [0], SmallVec::<[u64; 16]>::new());
        for (value, HostInput { name, ty, .. }) in values.iter().zip(&*self.inputs) {
            let word = match (value, ty) {
                (Value::Object(object), ValueType::Object(wanted)) if object.type_name() == &**wanted => {
                    Some(run.objects.share(object.clone()))
                }
                (_, ValueType::Object(_)) => None,
                (_, ValueType::Plain(ty)) => run.lend(value, *ty).map(Constant::bits),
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
            // Each binding has a word, and is little-endian on every host.
            words.push(word.ok_or_else(refuse)?.to_le());
        }
        // SAFETY: the entry point takes nothing, and each word was checked against its binding.
        let outcome = unsafe {
            self.linked.standalone.call(self.linked.entry, &mut result, &mut words, &mut run, meter)
        };
        let value_of = |bits, ty: &ValueType| match ty {
            ValueType::Object(_) => run.objects.shared(bits).map_or(Value::Ref(0), Value::Object),
            // SAFETY: verified code left a value of this type, and the run still holds its strings.
            ValueType::Plain(ty) => unsafe { run.value(Constant::new(*ty, bits)) },
        };
        for ((value, input), &bits) in values.iter_mut().zip(&*self.inputs).zip(&words) {
            if input.mutable {
                *value = value_of(u64::from_le(bits), &input.ty);
            }
        }
        outcome?;
        Ok(self.result.as_ref().map(|ty| value_of(result[0], ty)))
    }
}
