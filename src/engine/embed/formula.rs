//! Programs that are called as typed functions.

use std::marker::PhantomData;

use super::draft::Wanted;
use super::linked::Linked;
use super::values::{Arguments, Output};
use crate::diag::{Diagnostics, Source};
use crate::engine::Engine;
use crate::front::wist::HostInput;
use crate::runtime::{Meter, Trap};

/// A program that takes the tuple `A` and yields an `R`. Clones share its code, which is freed with the last.
pub struct Formula<A, R> {
    linked: Linked,
    /// Covariant, so that a formula on `&'static str` takes any shorter borrow too.
    types: PhantomData<fn() -> (A, R)>,
}

crate::base::opaque_debug!(Formula<A, R>);

impl Engine {
    /// Compiles Wist to a typed function. `names` are what the text calls the arguments, which are read-only.
    pub fn formula<A: Arguments, R: Output>(
        &self,
        text: impl Into<Source>,
        names: A::Names<'_>,
    ) -> Result<Formula<A, R>, Diagnostics> {
        let inputs = inputs_of::<A>(names.as_ref());
        let mut draft = self.prepare(text.into(), &inputs, Wanted::Exactly(R::result_type()))?;
        draft.bind_words(inputs.iter().map(|input| Some(input.ty.air())));
        Ok(Formula { linked: self.link(draft)?, types: PhantomData })
    }
}

pub(super) fn inputs_of<A: Arguments>(names: &[&str]) -> Vec<HostInput> {
    names.iter().zip(A::value_types()).map(|(&name, ty)| HostInput::new(name, ty)).collect()
}

impl<A: Arguments, R: Output> Formula<A, R> {
    /// Calls it, with the engine's fuel and interrupt handle.
    #[inline]
    pub fn call(&self, arguments: A) -> Result<R, Trap> {
        self.enter(arguments, None)
    }

    /// Calls it under a meter. The engine's interrupt stops it too.
    #[inline]
    pub fn call_with(&self, arguments: A, meter: &mut Meter) -> Result<R, Trap> {
        self.enter(arguments, Some(meter))
    }

    #[inline(always)]
    fn enter(&self, arguments: A, meter: Option<&mut Meter>) -> Result<R, Trap> {
        // SAFETY: it was compiled for these types, and has no raw accesses.
        unsafe { self.linked.call_typed(arguments, meter) }
    }

    /// Whether a call is one machine call, as of a function pointer. That takes native code on scalars that can
    /// neither trap nor call.
    #[inline]
    pub fn is_direct(&self) -> bool {
        self.linked.direct_for::<A, R>().is_some()
    }

    /// The size of its generated code.
    pub fn code_bytes(&self) -> usize {
        self.linked.code_bytes()
    }
}

impl<A, R> Clone for Formula<A, R> {
    fn clone(&self) -> Self {
        Formula { linked: self.linked.clone(), types: PhantomData }
    }
}
