//! Programs that run on a struct of the host, in place.

use std::marker::PhantomData;

use smallvec::SmallVec;

use super::draft::{Summary, Wanted};
use super::entry::Place;
use super::layout::{Bindings, Lender, Way};
use super::linked::Linked;
use super::values::{Loan, Output};
use crate::catalog::Type;
use crate::diag::{Diagnostics, Source};
use crate::engine::Engine;
use crate::runtime::{Meter, Trap};

/// A program that runs on a `B` and yields an `R`. Clones share its code, which is freed with the last.
pub struct Rule<B, R> {
    linked: Linked,
    /// The objects that follow the struct's address as arguments.
    lent: Box<[Lender]>,
    /// Covariant, so that a rule on `Order<'static>` takes any `Order<'a>` too.
    types: PhantomData<fn() -> (B, R)>,
}

crate::base::opaque_debug!(Rule<B, R>);

impl Engine {
    /// Compiles Wist whose inputs are the fields of `B`.
    pub fn rule<B: Bindings, R: Output>(&self, text: impl Into<Source>) -> Result<Rule<B, R>, Diagnostics> {
        let (inputs, ways): (Vec<_>, Vec<_>) = B::fields().into_iter().map(|it| (it.input, it.way)).unzip();
        let mut draft = self.prepare(text.into(), &inputs, Wanted::Exactly(R::result_type()))?;
        let (mut places, mut lent) = (vec![None; ways.len()], Vec::new());
        for field in draft.input_uses() {
            places[field].get_or_insert_with(|| match &ways[field] {
                Way::InPlace(cell) => Place::Field(cell),
                Way::Lent(lender) => {
                    lent.push(*lender);
                    Place::Param(lent.len() as u32)
                }
            });
        }
        let params = Vec::from_iter([Type::Ptr].into_iter().chain(lent.iter().map(|_| Type::Ref)));
        draft.bind(&params, |field| places[field].expect("each used field has a place"));
        draft.return_words();
        Ok(Rule { linked: self.link(draft)?, lent: lent.into(), types: PhantomData })
    }

    /// Checks Wist as [`Engine::rule`] would, and generates no code. The error has the warnings too.
    pub fn validate_rule<B: Bindings, R: Output>(
        &self,
        text: impl Into<Source>,
    ) -> Result<Summary, Diagnostics> {
        self.validate_as(text, &B::inputs(), R::result_type())
    }
}

impl<B: Bindings, R: Output> Rule<B, R> {
    /// Runs it on a struct without mutable fields; for any other, this does not compile.
    ///
    /// ```compile_fail,E0080
    /// #[derive(airloom::Bindings)]
    /// struct Counter {
    ///     #[binding(mutable)]
    ///     count: f64,
    /// }
    /// let rule = airloom::Engine::default().rule::<Counter, ()>("count += 1").unwrap();
    /// rule.run(&Counter { count: 0.0 });
    /// ```
    #[inline]
    pub fn run(&self, bindings: &B) -> Result<R, Trap> {
        // SAFETY: the program assigns to nothing.
        unsafe { self.enter(read_only(bindings), None) }
    }

    /// As [`Rule::run`], under a meter.
    #[inline]
    pub fn run_with(&self, bindings: &B, meter: &mut Meter) -> Result<R, Trap> {
        // SAFETY: the program assigns to nothing.
        unsafe { self.enter(read_only(bindings), Some(meter)) }
    }

    /// Runs it. Each assignment reaches its field at once, so those before a trap stay.
    #[inline]
    pub fn run_mut(&self, bindings: &mut B) -> Result<R, Trap> {
        // SAFETY: the borrow is exclusive.
        unsafe { self.enter(bindings, None) }
    }

    /// As [`Rule::run_mut`], under a meter.
    #[inline]
    pub fn run_mut_with(&self, bindings: &mut B, meter: &mut Meter) -> Result<R, Trap> {
        // SAFETY: the borrow is exclusive.
        unsafe { self.enter(bindings, Some(meter)) }
    }

    /// # Safety
    /// `bindings` must be valid, and writable if it has mutable fields.
    #[inline(always)]
    unsafe fn enter(&self, bindings: *mut B, meter: Option<&mut Meter>) -> Result<R, Trap> {
        // SAFETY: it was compiled for these types, and takes nothing but the address unless objects are lent.
        unsafe {
            if self.lent.is_empty() {
                self.linked.call_typed((bindings as i64,), meter)
            } else {
                self.enter_with_loans(bindings, meter)
            }
        }
    }

    /// # Safety
    /// As for [`Rule::enter`].
    #[inline(never)]
    unsafe fn enter_with_loans(&self, bindings: *mut B, meter: Option<&mut Meter>) -> Result<R, Trap> {
        let mut loans = SmallVec::<[Loan; 8]>::new();
        loans.push(Loan::Bits(bindings as u64));
        // SAFETY: it was compiled for these types. A loan borrows what a field points to, not the struct itself.
        unsafe {
            for Lender { offset, object } in &self.lent {
                loans.push(Loan::Object(&*object(bindings.byte_add(*offset).cast())));
            }
            self.linked.call(&loans, meter)
        }
    }
}

fn read_only<B: Bindings>(bindings: &B) -> *mut B {
    const { assert!(!B::HAS_MUTABLE_FIELDS, "this struct has mutable fields, so it needs `run_mut`") };
    (&raw const *bindings).cast_mut()
}

impl<B, R> Clone for Rule<B, R> {
    fn clone(&self) -> Self {
        Rule { linked: self.linked.clone(), lent: self.lent.clone(), types: PhantomData }
    }
}
