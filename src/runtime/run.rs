//! What one call from the host keeps until it ends.

use std::mem::ManuallyDrop;
use std::sync::Arc;

use super::access::read_wide;
use super::context::FuncRecord;
use super::object::Objects;
use super::store::StoreId;
use super::trap::Origin;
use super::{Func, HostError, Value};
use crate::catalog::rows::{FromSlot, Str};
use crate::catalog::{Constant, Type};
use crate::diag::Pos;

/// What one call from the host shares with every call below it.
pub(crate) struct Run {
    pub store: StoreId,
    /// Most calls never need it, and so neither fill nor drop it.
    kept: ManuallyDrop<Option<Kept>>,
}

/// The compiler's own would be a call, which is a good part of a short run.
impl Drop for Run {
    #[inline(always)]
    fn drop(&mut self) {
        #[cold]
        #[inline(never)]
        fn release(kept: &mut Option<Kept>) {
            *kept = None;
        }
        if self.kept.is_some() {
            release(&mut self.kept);
        }
    }
}

#[derive(Default)]
pub(crate) struct Kept {
    /// The error or panic message of a host function that failed.
    pub cause: Option<HostError>,
    /// Where a trap first arose.
    pub origin: Option<(Pos, Origin)>,
    /// Strings lent to the program, kept until the call ends.
    strings: Vec<Arc<(Str, Arc<str>)>>,
    /// The size of the strings that the program has made.
    pub made_bytes: usize,
    pub objects: Objects,
    /// The bindings of the instances that have been entered.
    pub bindings: Vec<*mut [u128]>,
}

impl Drop for Kept {
    fn drop(&mut self) {
        for &bindings in &self.bindings {
            // SAFETY: a run ends before its store does, and no call is using the bindings any more.
            unsafe { (*bindings).fill(0) };
        }
    }
}

impl Run {
    #[inline]
    pub fn new(store: StoreId) -> Run {
        Run { store, kept: ManuallyDrop::new(None) }
    }

    /// For a program that has no store, and so takes no `func` of one.
    #[inline]
    pub fn without_store() -> Run {
        Run::new(StoreId::NONE)
    }

    #[inline]
    pub fn kept(&mut self) -> &mut Kept {
        self.kept.get_or_insert_default()
    }

    #[inline]
    pub fn objects(&self) -> Option<&Objects> {
        self.kept.as_ref().map(|kept| &kept.objects)
    }

    /// What a program sees of a value, if it has the type and belongs to this store.
    #[inline]
    pub fn lend(&mut self, value: &Value, ty: Type) -> Option<Constant> {
        match value {
            _ if value.ty() != ty => None,
            // A store could keep its handle past the call.
            Value::Object(_) => None,
            Value::Func(Some(func)) => func.0.get(self.store).map(|record| Constant::new(ty, record as u64)),
            Value::Str(text) => Some(Constant::new(ty, self.keep(text.clone()))),
            _ => Some(value.plain()),
        }
    }

    /// The `str` by which a program has this text until the run ends.
    pub fn keep(&mut self, text: Arc<str>) -> u64 {
        let kept = Arc::new((Str::new(&text), text));
        let address = &raw const kept.0 as u64;
        self.kept().strings.push(kept);
        address
    }

    /// What the host sees of a value.
    ///
    /// # Safety
    /// If it is a handle, it must be live and from this run's store.
    pub unsafe fn value(&self, raw: Constant) -> Value {
        match raw.ty {
            // SAFETY: the caller's promise.
            Type::Str => unsafe { <&str>::from_slot(raw.bits()) }.into(),
            Type::Func if raw.bits() != 0 => Func(self.store.handle(raw.bits() as *mut FuncRecord)).into(),
            _ => raw.into(),
        }
    }

    /// The value of a global or binding.
    ///
    /// # Safety
    /// `address` must hold a value of type `ty`, as for [`Run::value`].
    pub unsafe fn value_at(&self, address: *const u8, ty: Type) -> Value {
        // SAFETY: the caller's promise.
        unsafe { self.value(Constant::wide(ty, read_wide(address, ty.bytes()))) }
    }
}
