//! Rust functions and closures, as Wist programs call them.

use std::sync::Arc;

use super::values::{Argument, Loan, Output, for_tuples, object_type};
use crate::catalog::rows::FromSlot;
use crate::catalog::slots::unpack;
use crate::catalog::{Constant, Intrinsic, Type};
use crate::diag::{Code, Diagnostic, Diagnostics};
use crate::front::wist::{CallStyle, HostSignature, ValueType, is_foreign};
use crate::runtime::context::View;
use crate::runtime::{Caller, HostError, HostType, ImportFn, Object, Run, Value, Watch};

/// A Rust function that programs may call; [`Builder::function`](crate::engine::Builder::function) registers it.
///
/// It takes [`Parameter`]s and returns an [`Outcome`]. If it fails or panics, the program stops with a trap.
#[derive(Clone)]
#[must_use]
pub struct HostFn {
    pub(super) signature: HostSignature,
    /// An intrinsic has none.
    pub(super) function: Option<ImportFn>,
    pub(super) trusted: bool,
}

crate::base::opaque_debug!(HostFn);

impl HostFn {
    pub(in crate::engine) fn import_name(&self) -> String {
        self.signature.import_name()
    }

    /// A function, called as `name(a, b)`. It counts as having effects.
    pub fn new<Shape>(name: &str, function: impl Callable<Shape>) -> HostFn {
        function.declare(name)
    }

    /// A method, called as `a.name(b)`; its first parameter is the receiver.
    pub fn method<Shape>(name: &str, function: impl Callable<Shape>) -> HostFn {
        let host = function.declare(name);
        HostFn { signature: host.signature.style(CallStyle::Method), ..host }
    }

    /// A constructor, called as `Name(a, b)`.
    pub fn constructor<Shape>(name: &str, function: impl Callable<Shape>) -> HostFn {
        let host = function.declare(name);
        HostFn { signature: host.signature.style(CallStyle::Constructor), ..host }
    }

    /// A function whose calls become an intrinsic, such as a row of [`intrinsics!`](crate::intrinsics).
    /// The row says whether it folds, and the dialect whether it is allowed.
    pub fn intrinsic(name: &str, intrinsic: Intrinsic) -> Result<HostFn, Diagnostics> {
        if let Some(ty) = intrinsic.info().wide_types().find(|&ty| is_foreign(ty)) {
            let message = format!("`{intrinsic:?}` cannot be a function: Wist lacks the type {ty}");
            return Err(Diagnostic::new(Code::Unsupported, message).into());
        }
        let signature = HostSignature::of_intrinsic(name, intrinsic).ok_or_else(|| {
            let message =
                format!("`{intrinsic:?}` cannot be a function: it takes an operand or values of any type, or has several results");
            Diagnostic::new(Code::Unsupported, message)
        })?;
        Ok(HostFn { signature, function: None, trusted: false })
    }

    /// Declares that its result depends on its arguments alone, and that it changes nothing.
    pub fn pure(mut self) -> HostFn {
        if let Some(function) = &mut self.function {
            (self.signature.pure, function.pure) = (true, true);
        }
        self
    }

    /// Lets the compiler call it, if it is also pure, where all its arguments are constants.
    /// No fuel or interrupt bounds such a call.
    pub fn trusted(self) -> HostFn {
        HostFn { trusted: true, ..self }
    }
}

/// Calls a host function while compiling. `None` if it fails, takes other arguments, or gives no single scalar.
pub(super) fn call_now(function: &ImportFn, arguments: &[Value]) -> Option<Constant> {
    let signature = function.signature();
    let &[result] = &signature.results[..] else { return None };
    if result.is_handle() || arguments.len() != signature.params.len() {
        return None;
    }
    let (mut run, mut slots) = (Run::without_store(), Vec::new());
    for (argument, &ty) in arguments.iter().zip(&signature.params) {
        slots.extend(run.lend(argument, ty)?.words());
    }
    slots.resize(signature.slot_count(), 0);
    let mut caller = Caller { run: &mut run, memory: View::EMPTY, watch: Watch::NOTHING };
    // SAFETY: `lend` has checked each argument against the signature, and there is room for the result.
    unsafe { function.call(&mut caller, &mut slots) }.ok()?;
    unpack([result], &slots).next()
}

/// A set of host functions. [`#[host]`](crate::host) implements this, and
/// [`Builder::host`](crate::engine::Builder::host) registers it.
pub trait Hosted {
    /// The functions.
    fn functions() -> Vec<HostFn>;
}

/// What a host function can take: a [`Scalar`](super::Scalar), a date, `&str`, `String`, or `&T` of a [`HostType`].
///
/// # Safety
/// As for [`Argument`].
pub unsafe trait Parameter: Argument {
    /// The same, borrowed for one call.
    type Given<'a>;
    #[doc(hidden)]
    const WORDS: usize;
    /// # Safety
    /// `slots` must start with a live value of this type.
    #[doc(hidden)]
    unsafe fn take<'a>(slots: &[u64], caller: &'a Caller) -> Result<Self::Given<'a>, HostError>;
}

/// What a host function can return: a [`Scalar`](super::Scalar), a date, `()`, `String`, `&str`, a value of a [`HostType`], or
/// a `Result` of one of these.
///
/// # Safety
/// As for [`Argument`].
pub unsafe trait Outcome {
    #[doc(hidden)]
    fn outcome_type() -> Option<ValueType>;
    #[doc(hidden)]
    fn own(self) -> Result<Owned, HostError>;
}

/// A result that no longer borrows from the arguments.
#[doc(hidden)]
#[derive(Debug)]
pub enum Owned {
    Nothing,
    Bits(u64),
    Words([u64; 2]),
    Text(Arc<str>),
    Object(Object),
}

impl Owned {
    #[inline]
    fn of_scalar(scalar: impl Argument) -> Owned {
        match scalar.loan() {
            Loan::Bits(bits) => Owned::Bits(bits),
            Loan::Words(words) => Owned::Words(words),
            Loan::Text(_) | Loan::Object(_) => unreachable!("a scalar borrows nothing"),
        }
    }

    /// Puts it into the first slots. The run keeps what they refer to.
    #[inline]
    fn give(self, caller: &mut Caller, slots: &mut [u64]) {
        match self {
            Owned::Nothing => {}
            Owned::Bits(bits) => slots[0] = bits,
            Owned::Words(words) => slots[..words.len()].copy_from_slice(&words),
            Owned::Text(text) => slots[0] = caller.run.keep(text),
            Owned::Object(object) => slots[0] = caller.run.kept().objects.share(object),
        }
    }
}

macro_rules! parameters {
    ($([$($generic:tt)*] $rust:ty => $given:ty, $words:expr, |$slots:ident, $caller:pat_param| $take:expr;)*) => {$(
        // SAFETY: the slot is read as the type that is declared, and a handle is checked.
        unsafe impl<$($generic)*> Parameter for $rust {
            type Given<'a> = $given;
            const WORDS: usize = $words;

            #[inline]
            #[allow(unused_unsafe)]
            unsafe fn take<'a>($slots: &[u64], $caller: &'a Caller) -> Result<Self::Given<'a>, HostError> {
                // SAFETY: the caller's promise.
                Ok(unsafe { $take })
            }
        }
    )*};
}

macro_rules! outcomes {
    ($([$($generic:tt)*] $rust:ty: $ty:expr, |$value:ident| $own:expr;)*) => {$(
        // SAFETY: the value has the type that is declared.
        unsafe impl<$($generic)*> Outcome for $rust {
            fn outcome_type() -> Option<ValueType> {
                $ty
            }

            #[inline]
            fn own(self) -> Result<Owned, HostError> {
                let $value = self;
                $own
            }
        }
    )*};
}

macro_rules! scalars {
    ($($rust:ty)*) => {
        parameters! { $([] $rust => $rust, size_of::<$rust>().div_ceil(8), |slots, _| Output::from_result(slots);)* }
        outcomes! { $([] $rust: <$rust>::result_type(), |value| Ok(Owned::of_scalar(value));)* }
    };
}

scalars!(bool i32 i64 f32 f64);
#[cfg(feature = "decimal")]
scalars!(rust_decimal::Decimal);
#[cfg(feature = "dates")]
scalars!(jiff::civil::Date);

parameters! {
    [] &str => &'a str, 1, |slots, _| FromSlot::from_slot(slots[0]);
    [] String => String, 1, |slots, _| <&str>::from_slot(slots[0]).to_owned();
    [T: HostType] &T => &'a T, 1, |slots, caller|
        caller.run.objects().and_then(|all| all.get(slots[0])).ok_or_else(|| format!("its argument is not the host's {}", T::NAME))?;
}

outcomes! {
    [] (): None, |_nothing| Ok(Owned::Nothing);
    [] &str: Some(Type::Str.into()), |text| Ok(Owned::Text(text.into()));
    [] String: Some(Type::Str.into()), |text| Ok(Owned::Text(text.into()));
    [T: HostType] T: Some(object_type::<T>()), |object| Ok(Owned::Object(Object::new::<T>(object)));
    [T: Outcome, E: Into<HostError>] Result<T, E>: T::outcome_type(), |result| result.map_err(Into::into)?.own();
}

/// A function or closure that can become a [`HostFn`]. `Shape` is inferred.
///
/// It cannot keep what it borrows:
///
/// ```compile_fail,E0277
/// airloom::HostFn::new("keep", |_text: &'static str| 1.0);
/// ```
#[diagnostic::on_unimplemented(
    message = "this cannot be a host function",
    note = "it must be `Fn + Send + Sync + 'static`, and take bool, i32, i64, f32, f64, `Decimal`, `Date`, `&str`, `String` or `&T` of a `HostType`",
    note = "it may return one of those scalars, `()`, `String`, `&str`, a `HostType`, or a `Result` of one"
)]
pub trait Callable<Shape> {
    #[doc(hidden)]
    fn declare(self, name: &str) -> HostFn;
}

/// A function that can be called on `Parameters` that are borrowed for `'a`. Its result may borrow from them.
#[doc(hidden)]
pub trait CallableFor<'a, Parameters> {
    /// # Safety
    /// `slots` must hold a live value of each parameter's type.
    unsafe fn call_on(&self, slots: &[u64], caller: &'a Caller) -> Result<Owned, HostError>;
}

macro_rules! callable {
    ($length:tt: $($item:ident $index:tt)*) => {
        impl<'a, Function, R: Outcome, $($item: Parameter),*> CallableFor<'a, ($($item,)*)> for Function
        where
            Function: Fn($($item::Given<'a>),*) -> R,
        {
            #[inline]
            unsafe fn call_on(&self, mut _slots: &[u64], _caller: &'a Caller) -> Result<Owned, HostError> {
                // SAFETY: the caller's promise.
                self($(unsafe { $item::take(_slots.split_off(..$item::WORDS).unwrap_or_default(), _caller) }?),*).own()
            }
        }

        // The first bound infers the types, and the second keeps the function from holding on to a borrow.
        impl<Function, R: Outcome, $($item: Parameter),*> Callable<fn($($item),*) -> R> for Function
        where
            Function: Fn($($item),*) -> R + for<'a> CallableFor<'a, ($($item,)*)> + Send + Sync + 'static,
        {
            fn declare(self, name: &str) -> HostFn {
                let signature = HostSignature::new(name, [$($item::value_type()),*], R::outcome_type());
                let body = move |caller: &mut Caller, slots: &mut [u64]| {
                    // SAFETY: a host function is called with arguments of its signature.
                    let result = unsafe { CallableFor::<($($item,)*)>::call_on(&self, slots, caller) }?;
                    result.give(caller, slots);
                    Ok(())
                };
                // SAFETY: the two bounds differ only in lifetimes, so the result is of the type that `R` declares.
                let function = Some(unsafe { ImportFn::on_slots(signature.air(), body) });
                HostFn { signature, function, trusted: false }
            }
        }
    };
}
for_tuples!(callable);
