//! What one call from the host keeps until it ends.

use std::any::Any;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use smallvec::SmallVec;

use super::access::read_value;
use super::context::FuncRecord;
use super::store::StoreId;
use super::trap::Origin;
use super::{Func, HostError, HostType, Object, Value};
use crate::catalog::rows::{FromSlot, Str};
use crate::catalog::{Constant, Type};
use crate::diag::Pos;

/// What one call from the host shares with every call below it.
pub(crate) struct Run {
    pub store: StoreId,
    /// Most calls never need it, and so neither fill nor drop it.
    kept: ManuallyDrop<Option<Kept>>,
}

/// Written out so that the test is inlined. The drop that rustc derives is a call, which is a good part of a short run.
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

/// The part of a [`Run`] that is made on first use.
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
    /// The bindings of the instances that have been entered. They are cleared at the end, as they may hold `strings`.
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
        unsafe { self.value(read_value(address, ty)) }
    }
}

/// The objects of one call. A handle is a position in it, from 1, so no word is ever followed as an address.
#[derive(Default)]
pub(crate) struct Objects(SmallVec<[Held; 2]>);

enum Held {
    Lent(*const dyn Any),
    Shared(Object),
}

impl Objects {
    /// The handle of an object that the host only lends.
    ///
    /// # Safety
    /// `object` must outlive this list.
    pub unsafe fn lend(&mut self, object: &dyn Any) -> u64 {
        self.0.push(Held::Lent(object));
        self.0.len() as u64
    }

    /// The handle of an object that the list keeps alive.
    pub fn share(&mut self, object: Object) -> u64 {
        self.0.push(Held::Shared(object));
        self.0.len() as u64
    }

    fn held(&self, handle: u64) -> Option<&Held> {
        self.0.get(usize::try_from(handle.checked_sub(1)?).ok()?)
    }

    pub fn get<T: HostType>(&self, handle: u64) -> Option<&T> {
        match self.held(handle)? {
            // SAFETY: promised to `lend`.
            Held::Lent(object) => unsafe { &**object }.downcast_ref(),
            Held::Shared(object) => object.get(),
        }
    }

    /// The object behind a handle, unless it is only lent.
    pub fn shared(&self, handle: u64) -> Option<Object> {
        if let Held::Shared(object) = self.held(handle)? { Some(object.clone()) } else { None }
    }
}
