//! Opaque objects of the host, and the checked handles by which programs hold them.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;

/// A Rust type whose values programs can pass around, but not look into.
pub trait HostType: Any + Send + Sync {
    /// What programs and messages call it.
    const NAME: &str;
}

/// A shared value of some [`HostType`]. Two are equal if they are the same object.
#[derive(Clone)]
pub struct Object {
    value: Arc<dyn Any + Send + Sync>,
    type_name: &'static str,
}

impl Object {
    /// Takes a value, or shares one that is in an `Arc`.
    pub fn new<T: HostType>(value: impl Into<Arc<T>>) -> Object {
        Object { value: value.into(), type_name: T::NAME }
    }

    /// The value, if it has this type.
    pub fn get<T: HostType>(&self) -> Option<&T> {
        self.value.downcast_ref()
    }

    /// The name of its type.
    pub fn type_name(&self) -> &'static str {
        self.type_name
    }
}

impl PartialEq for Object {
    fn eq(&self, other: &Object) -> bool {
        Arc::ptr_eq(&self.value, &other.value)
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "<{}>", self.type_name)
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
    /// # Safety
    /// `object` must outlive this list.
    pub unsafe fn lend(&mut self, object: &dyn Any) -> u64 {
        self.0.push(Held::Lent(object));
        self.0.len() as u64
    }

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

    pub fn shared(&self, handle: u64) -> Option<Object> {
        if let Held::Shared(object) = self.held(handle)? { Some(object.clone()) } else { None }
    }
}
