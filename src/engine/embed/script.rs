//! Programs whose inputs are known only at run time.

use std::sync::Arc;

use smallvec::SmallVec;

use super::draft::Wanted;
use super::linked::{self, Linked};
use super::values::RESULT_WORDS;
use crate::catalog::slots::unpack;
use crate::catalog::{Constant, Type};
use crate::diag::{Code, Diagnostic, Diagnostics, Source};
use crate::engine::Engine;
use crate::front::wist::{HostInput, ValueType};
use crate::runtime::{Error, Meter, Run, Value};

/// A program that is called with a slice of values. Clones share its code, which is freed with the last.
#[derive(Clone)]
pub struct Script {
    linked: Linked,
    inputs: Arc<[HostInput]>,
    result: Option<ValueType>,
}

crate::base::opaque_debug!(Script);

impl Engine {
    /// Compiles Wist with these inputs. Many scripts can share one `Arc` of them.
    pub fn script(
        &self,
        text: impl Into<Source>,
        inputs: impl Into<Arc<[HostInput]>>,
    ) -> Result<Script, Diagnostics> {
        let inputs = inputs.into();
        for HostInput { name, ty, .. } in inputs.iter() {
            if !matches!(ty, ValueType::Plain(_) | ValueType::Object(_)) {
                let message = format!("a script cannot take the input `{name}: {ty}`");
                let hint = "a rule on a struct or on JSON takes records, lists and missing values";
                return Err(Diagnostic::new(Code::Unsupported, message).hint(hint.to_owned()).into());
            }
        }
        let draft = self.prepare(text.into(), &inputs, Wanted::Anything)?;
        let result = draft.summary.result.clone();
        Ok(Script { linked: self.link(draft)?, inputs, result })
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
        let (given, wanted) = (values.len(), self.inputs.len());
        if given != wanted {
            let message = format!("the number of values is {given}, but that of inputs is {wanted}");
            return Err(Diagnostic::new(Code::Argument, message).into());
        }
        let mut run = Run::without_store();
        let mut words = SmallVec::<[u64; 16]>::new();
        for (value, input) in values.iter().zip(&*self.inputs) {
            let lent = lend(&mut run, value, &input.ty).ok_or_else(|| misfit(value, input))?;
            // Each binding has whole words, and is little-endian on every host.
            words.extend(lent.words().map(u64::to_le));
        }
        let mut result = [0; RESULT_WORDS];
        // SAFETY: the entry point takes nothing and has no raw code, and each word was checked against its binding.
        let outcome = unsafe { self.linked.enter(&mut result, &mut words, &mut run, meter) };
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

/// What the program sees of a value, if that has the type.
#[inline]
fn lend(run: &mut Run, value: &Value, ty: &ValueType) -> Option<Constant> {
    match (value, ty) {
        (Value::Object(object), ValueType::Object(wanted)) if object.type_name() == &**wanted => {
            Some(Constant::new(Type::Ref, run.kept().objects.share(object.clone())))
        }
        (_, ValueType::Plain(ty)) => run.lend(value, *ty),
        _ => None,
    }
}

#[cold]
fn misfit(value: &Value, HostInput { name, ty, .. }: &HostInput) -> Diagnostic {
    let message = format!("the input `{name}` needs a value of type {ty}, not the {} `{value}`", value.ty());
    Diagnostic::new(Code::Argument, message)
}
