//! What compiled programs run against: values, traps, host functions, memories and tables.
//!
//! A [`Program`] is immutable and shared. A [`Store`] owns all mutable state: its instances of programs, and
//! the memories, tables, globals and host functions that they share.

mod data;
mod datum;
mod exception;
mod instance;
mod meter;
mod object;
pub(crate) mod os;
mod program;
mod stack_map;
mod thread_globals;
mod trap;
mod value;

// The files with unsafe code, besides those that `os` names. docs/limits.md says what each relies on.
#[allow(unsafe_code)]
pub(crate) mod access;
#[allow(unsafe_code)]
mod calls;
#[allow(unsafe_code)]
pub(crate) mod context;
#[allow(unsafe_code)]
mod environment;
#[allow(unsafe_code)]
mod executable;
#[allow(unsafe_code)]
mod host;
#[allow(unsafe_code)]
mod link;
#[allow(unsafe_code)]
mod operations;
#[allow(unsafe_code)]
mod run;
#[allow(unsafe_code)]
mod standalone;
#[allow(unsafe_code)]
mod storage;
#[allow(unsafe_code)]
mod store;
#[allow(unsafe_code)]
#[doc(hidden)]
pub mod streams;

pub(crate) use calls::call_record;
#[cfg(jit_host)]
pub(crate) use calls::{call_import, try_call_import};
pub use context::Context;
pub use datum::Datum;
pub use environment::Environment;
pub use exception::Exception;
pub(crate) use exception::RELEASES;
pub use executable::Executable;
#[cfg(jit_host)]
pub(crate) use executable::{Callbacks, Unchecked};
pub(crate) use executable::{ContextUse, TypedEntry};
pub use host::{Caller, HostError, ImportFn};
pub use instance::Instance;
pub(crate) use instance::InstanceState;
pub use meter::{Interrupt, Meter};
pub(crate) use meter::{Metering, Watch};
pub use object::{HostType, Object};
pub(crate) use operations::{Handler, exception_values, handler, new_exception};
pub use os::use_guard_pages;
pub use program::Program;
pub(crate) use run::Run;
pub use stack_map::StackMap;
pub(crate) use standalone::{Standalone, Surroundings, Visit};
pub use store::{Func, Global, Item, Memory, Store, Table, Tag};
#[cfg(jit_host)]
pub(crate) use trap::Origin;
pub use trap::{Error, Trap};
pub use value::Value;
