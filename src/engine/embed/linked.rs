//! Compiling a program that holds raw code, and calling it.
//!
//! Compiling runs nothing, and the program never leaves its [`Linked`]. So the promise that its raw code is sound is
//! made at each call.

use std::num::NonZeroUsize;
use std::sync::Arc;

use smallvec::SmallVec;

use super::draft::Draft;
use super::values::{Arguments, Loan, Output, RESULT_WORDS};
use crate::air::passes::verify_output;
use crate::air::{FunctionId, Verified};
use crate::backend::{self, Form, Options};
use crate::catalog::Constant;
use crate::catalog::rows::Str;
use crate::catalog::slots::unpack;
use crate::diag::{Diagnostics, Source};
use crate::engine::Engine;
use crate::front::wist::ValueType;
use crate::route::Report;
use crate::runtime::{ContextUse, Meter, Metering, Run, Standalone, Trap, TypedEntry, Value, Visit};

/// A compiled program and its entry point.
#[derive(Clone)]
pub(super) struct Linked {
    standalone: Arc<Standalone>,
    entry: FunctionId,
    /// The address at which it can be called as a C function, if it needs no context.
    direct: Option<NonZeroUsize>,
    /// Otherwise, the way to call it so with a context.
    typed: Option<TypedEntry>,
}

impl Engine {
    /// Compiles a draft whose entry point is complete.
    pub(super) fn link(&self, Draft { module, entry, source, .. }: Draft) -> Result<Linked, Diagnostics> {
        let mut verified = verify_output("the entry point", module, &self.safe)?;
        verified.module.decls = self.hosts.share(&verified.module.decls);
        let options = Options { typed_entry: Some(entry), ..self.options.clone() };
        let linked = Linked::compile(self, verified, entry, options, Some(&source))?;
        self.reporting(&mut Report::default()).after_backend(linked.standalone.program(), Some(&source))?;
        Ok(linked)
    }
}

/// Whether a call with these types can be one of a C function.
#[inline(always)]
const fn fit_registers<A: Arguments, R: Output>() -> bool {
    A::ARE_SCALARS && R::IS_IN_REGISTER
}

impl Linked {
    pub fn compile(
        engine: &Engine,
        module: Verified,
        entry: FunctionId,
        mut options: Options,
        source: Option<&Source>,
    ) -> Result<Linked, Diagnostics> {
        let backend = engine.backend();
        if !engine.supported.covers(module.used()) {
            let checked = backend::check_support(&module, backend.name(), &backend.capabilities());
            checked.map_err(|error| Diagnostics::from(error).in_source(source))?;
        }
        options.c_library = None;
        let module = Form::for_backend(module, backend, &options);
        // SAFETY: the backend supports the module, and the program runs only by the unsafe methods below.
        let program = unsafe { backend::compile_supported(backend, module, &options, source) }?;
        let (direct, typed) = (program.0.executable.direct_entry(entry), program.0.executable.typed_entry());
        let standalone = Arc::new(Standalone::link(program, &engine.hosts.surroundings)?);
        Ok(Linked { standalone, entry, direct, typed })
    }

    pub fn code_bytes(&self) -> usize {
        self.standalone.program().code_bytes()
    }

    pub fn metering(&self) -> &Metering {
        &self.standalone.program().0.metering
    }

    #[inline(always)]
    pub fn direct_for<A: Arguments, R: Output>(&self) -> Option<NonZeroUsize> {
        self.direct.filter(|_| fit_registers::<A, R>())
    }

    /// Calls it in the fastest way that these types allow.
    ///
    /// # Safety
    /// As for [`Linked::call`].
    #[inline(always)]
    pub unsafe fn call_typed<A: Arguments, R: Output>(
        &self,
        arguments: A,
        meter: Option<&mut Meter>,
    ) -> Result<R, Trap> {
        // SAFETY: the caller's promise is the same.
        unsafe {
            if let Some(address) = self.direct_for::<A, R>().filter(|_| meter.is_none()) {
                return Ok(arguments.pass_to(address.get()));
            }
            match self.typed.filter(|_| fit_registers::<A, R>() && meter.is_none()) {
                Some(TypedEntry { address, context_use: ContextUse::Budget }) => {
                    let enter = |visit: *mut Visit| arguments.pass_with::<R>(address.get(), visit.cast());
                    self.standalone.call_on_budget(enter).map(R::from_register)
                }
                _ => self.call_with_run(arguments, meter),
            }
        }
    }

    /// The ways that need a whole context, which stay out of the caller's own code.
    ///
    /// # Safety
    /// As for [`Linked::call`].
    #[inline(never)]
    unsafe fn call_with_run<A: Arguments, R: Output>(
        &self,
        arguments: A,
        meter: Option<&mut Meter>,
    ) -> Result<R, Trap> {
        // SAFETY: the caller's promise is the same.
        unsafe {
            match self.typed.filter(|_| fit_registers::<A, R>()) {
                Some(typed) => {
                    let enter =
                        |visit: *mut Visit| arguments.pass_with::<R>(typed.address.get(), visit.cast());
                    self.standalone.call_typed(typed, meter, enter).map(R::from_register)
                }
                None if A::ARE_SCALARS => self.call_on_scalars(arguments.slots().as_mut(), meter),
                None => self.call(arguments.loans().as_ref(), meter),
            }
        }
    }

    /// Lends the arguments, and passes them in slots.
    ///
    /// # Safety
    /// The entry point must take these arguments and return an `R`, its raw code must reach only valid memory from
    /// them, and the program must have no bindings.
    #[inline(never)]
    pub unsafe fn call<R: Output>(&self, loans: &[Loan], meter: Option<&mut Meter>) -> Result<R, Trap> {
        let (mut texts, mut slots) = (SmallVec::<[Str; 16]>::new(), SmallVec::<[u64; 16]>::new());
        let mut run = Run::without_store();
        // A slot holds the address of a text, so all of them are put in place before any address is taken.
        for loan in loans {
            if let Loan::Text(text) = loan {
                texts.push(Str::new(text));
            }
        }
        let mut addresses = texts.iter().map(|text| &raw const *text as u64);
        for &loan in loans {
            match loan {
                Loan::Bits(bits) => slots.push(bits),
                Loan::Words(words) => slots.extend(words),
                Loan::Text(_) => slots.extend(addresses.next()),
                // SAFETY: the run ends with this function.
                Loan::Object(object) => slots.push(unsafe { run.kept().objects.lend(object) }),
            }
        }
        slots.extend([0; RESULT_WORDS]);
        // SAFETY: the caller's promise, and the texts outlive the call.
        unsafe { self.finish(&mut slots, &mut run, meter) }
    }

    /// The same for scalars alone, which need nothing lent. `slots` holds them, and has room for the result.
    ///
    /// # Safety
    /// As for [`Linked::call`].
    #[inline(always)]
    pub unsafe fn call_on_scalars<R: Output>(
        &self,
        slots: &mut [u64],
        meter: Option<&mut Meter>,
    ) -> Result<R, Trap> {
        // SAFETY: the caller's promise is the same. Only a `String` is read from the run, and no other result needs a drop.
        unsafe {
            if std::mem::needs_drop::<R>() {
                return self.finish(slots, &mut Run::without_store(), meter);
            }
            self.call_in_slots(slots, meter)?;
            Ok(R::from_result(slots))
        }
    }

    /// Leaves the result in `slots`, from where the caller loads it without a copy through memory.
    ///
    /// # Safety
    /// As for [`Linked::call_on_scalars`].
    #[inline(never)]
    unsafe fn call_in_slots(&self, slots: &mut [u64], meter: Option<&mut Meter>) -> Result<(), Trap> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.enter(slots, &mut [], &mut Run::without_store(), meter) }
    }

    /// # Safety
    /// As for [`Linked::call`], with the arguments in `slots` and what they refer to in `run`.
    #[inline(always)]
    unsafe fn finish<R: Output>(
        &self,
        slots: &mut [u64],
        run: &mut Run,
        meter: Option<&mut Meter>,
    ) -> Result<R, Trap> {
        // SAFETY: the caller's promise; the result is read while the run is alive.
        unsafe {
            self.enter(slots, &mut [], run, meter)?;
            Ok(R::from_result(slots))
        }
    }

    /// As [`Linked::call_on_scalars`], for a result whose type is known only now.
    ///
    /// # Safety
    /// As there, with `result` in the place of `R`.
    pub unsafe fn call_for_value(
        &self,
        slots: &mut [u64],
        result: Option<&ValueType>,
        meter: Option<&mut Meter>,
    ) -> Result<Option<Value>, Trap> {
        let mut run = Run::without_store();
        // SAFETY: the caller's promise; the result is read while the run is alive.
        unsafe {
            self.enter(slots, &mut [], &mut run, meter)?;
            Ok(result.and_then(|ty| Some(value_of(&run, unpack([ty.air()], slots).next()?, ty))))
        }
    }

    /// The general way in, by which all calls go that do not pass their arguments in registers.
    ///
    /// # Safety
    /// As for [`Standalone::call`], and the program's raw code must reach only valid memory from these arguments.
    #[inline(always)]
    pub unsafe fn enter(
        &self,
        slots: &mut [u64],
        bindings: &mut [u64],
        run: &mut Run,
        meter: Option<&mut Meter>,
    ) -> Result<(), Trap> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.standalone.call(self.entry, slots, bindings, run, meter) }
    }
}

/// What the host sees of a value that a program has left.
///
/// # Safety
/// `raw` must be a value of this type, and `run` must still hold its strings.
pub(super) unsafe fn value_of(run: &Run, raw: Constant, ty: &ValueType) -> Value {
    match ty {
        ValueType::Object(_) => {
            run.objects().and_then(|all| all.shared(raw.bits())).map_or(Value::Ref(0), Value::Object)
        }
        // SAFETY: the caller's promise is the same.
        _ => unsafe { run.value(raw) },
    }
}
