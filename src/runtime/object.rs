//! Objects of the host, which programs can pass around but not look into.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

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
