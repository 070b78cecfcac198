//! Functions of the host that programs can call.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use smallvec::SmallVec;

use super::context::View;
use super::meter::{Interrupted, Watch};
use super::{Run, Value};
use crate::air::Signature;
use crate::catalog::slots::unpack;
use crate::catalog::{Constant, TrapKind};

/// What a host function fails with. The program stops, and [`super::Trap::cause`] hands the error back.
pub type HostError = Box<dyn std::error::Error + Send + Sync>;

/// What a host function can see of the instance that called it.
pub struct Caller<'a> {
    pub(crate) run: &'a mut Run,
    pub(crate) memory: View,
    #[cfg_attr(not(feature = "wasm"), expect(dead_code))]
    pub(crate) watch: Watch<'a>,
}

crate::base::opaque_debug!(Caller<'a>);

impl Caller<'_> {
    /// The caller's sandboxed memory; empty if it has none.
    pub fn memory(&mut self) -> &mut [u8] {
        // SAFETY: the view is current, and nothing else of the store runs until the host function returns.
        unsafe { self.memory.items_mut() }
    }

    /// Notes a host function's error or panic as the cause of a trap.
    #[cold]
    fn fail(&mut self, failure: std::thread::Result<HostError>) -> TrapKind {
        let (kind, cause) = match failure {
            Ok(error) if error.is::<Interrupted>() => (TrapKind::Interrupted, None),
            Ok(error) => (TrapKind::Host, Some(error)),
            Err(payload) => {
                let text = payload.downcast_ref::<String>().map(String::as_str);
                (TrapKind::Panic, text.or(payload.downcast_ref::<&str>().copied()).map(HostError::from))
            }
        };
        self.run.kept().cause = cause;
        kind
    }
}

type Body = dyn Fn(&mut Caller, &mut [u64]) -> Result<(), HostError> + Send + Sync;

/// A function of the host, which a [`Store`](super::Store) gives to an `import fn`. Cloning it is cheap.
///
/// For a function that Wist calls by name, use [`HostFn`](crate::HostFn).
#[derive(Clone)]
pub struct ImportFn {
    signature: Arc<Signature>,
    body: Arc<Body>,
    #[cfg_attr(not(jit_host), expect(dead_code))]
    pub(super) slot_count: usize,
    pub(crate) pure: bool,
}

crate::base::opaque_debug!(ImportFn);

impl ImportFn {
    /// A function on [`Value`]s. It gets its arguments, and results to overwrite, which start as zero.
    pub fn new(
        signature: Signature,
        body: impl Fn(&mut Caller, &[Value], &mut [Value]) -> Result<(), HostError> + Send + Sync + 'static,
    ) -> ImportFn {
        let Signature { params, results, .. } = signature.clone();
        let on_slots = move |caller: &mut Caller, slots: &mut [u64]| {
            // SAFETY: `call` is given valid arguments.
            let argument = |raw| unsafe { caller.run.value(raw) };
            let arguments: SmallVec<[Value; 8]> =
                unpack(params.iter().copied(), slots).map(argument).collect();
            let mut values: SmallVec<[Value; 2]> =
                results.iter().map(|&ty| Constant::zero(ty).into()).collect();
            body(caller, &arguments, &mut values)?;
            let mut rest = slots.iter_mut();
            for (value, &ty) in values.iter().zip(&results) {
                let refuse = || format!("its result `{value}` is not a {ty} of this store");
                let lent = caller.run.lend(value, ty).ok_or_else(refuse)?;
                for (word, slot) in lent.words().zip(&mut rest) {
                    *slot = word;
                }
            }
            Ok(())
        };
        // SAFETY: `lend` checks each result against the signature.
        unsafe { ImportFn::on_slots(signature, on_slots) }
    }

    /// A function that finds its arguments in slots, and replaces them by its results.
    ///
    /// # Safety
    /// When `body` succeeds it must have left a valid, zero-extended value for each result.
    pub(crate) unsafe fn on_slots(
        signature: Signature,
        body: impl Fn(&mut Caller, &mut [u64]) -> Result<(), HostError> + Send + Sync + 'static,
    ) -> ImportFn {
        ImportFn {
            slot_count: signature.slot_count(),
            signature: Arc::new(signature),
            body: Arc::new(body),
            pure: false,
        }
    }

    /// Promises that its results depend on its arguments alone and that it changes nothing, as an `import pure fn`
    /// demands.
    pub fn pure(self) -> ImportFn {
        ImportFn { pure: true, ..self }
    }

    /// What it takes and returns.
    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    /// Runs it. Its error or panic becomes a trap.
    ///
    /// # Safety
    /// `slots` holds valid arguments, and is long enough for the results.
    #[inline(always)]
    pub(crate) unsafe fn call(&self, caller: &mut Caller, slots: &mut [u64]) -> Result<(), TrapKind> {
        match panic::catch_unwind(AssertUnwindSafe(|| (self.body)(caller, slots))) {
            Ok(Ok(())) => Ok(()),
            Ok(Err(error)) => Err(caller.fail(Ok(error))),
            Err(payload) => Err(caller.fail(Err(payload))),
        }
    }
}
