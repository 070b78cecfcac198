//! What compiled programs run against: values, traps, host functions, memories and tables.
//!
//! A [`Program`] is immutable and shared. A [`Store`] owns all mutable state: its instances of programs, and
//! the memories, tables, globals and host functions that they share.

pub(crate) mod access;
mod calls;
pub(crate) mod context;
mod data;
mod datum;
mod environment;
mod exception;
mod host;
mod instance;
mod link;
mod meter;
mod object;
mod operations;
pub(crate) mod os;
mod program;
mod run;
mod stack_map;
mod standalone;
mod storage;
mod store;
#[doc(hidden)]
pub mod streams;
mod threads;
mod trap;
mod value;

pub(crate) use calls::call_record;
#[cfg(jit_host)]
pub(crate) use calls::{call_import, try_call_import};
pub use context::Context;
pub use datum::Datum;
pub use environment::Environment;
pub use exception::Exception;
pub(crate) use exception::{RELEASES, exception_values, new_exception};
pub use host::{Caller, HostError, ImportFn};
pub use instance::Instance;
pub(crate) use instance::InstanceState;
pub use meter::{Interrupt, Meter};
pub(crate) use meter::{Metering, Watch};
pub use object::{HostType, Object};
pub(crate) use operations::{Handler, handler};
pub use os::use_guard_pages;
#[cfg(jit_host)]
pub(crate) use program::{Callbacks, Unchecked};
pub(crate) use program::{ContextUse, TypedEntry};
pub use program::{Executable, Program};
pub(crate) use run::Run;
pub use stack_map::StackMap;
pub(crate) use standalone::{Standalone, Surroundings, Visit};
pub use store::{Func, Global, Item, Memory, Store, Table, Tag};
#[cfg(jit_host)]
pub(crate) use trap::Origin;
pub use trap::{Error, Trap};
pub use value::Value;
