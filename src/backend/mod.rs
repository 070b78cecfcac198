//! The contract that every backend keeps, and the backends.

mod build;
#[allow(unsafe_code)]
mod c_library;
#[cfg(feature = "cil")]
mod cil;
#[allow(unsafe_code)]
mod contract;
#[allow(unsafe_code)]
mod handover;
mod image;
#[allow(unsafe_code)]
mod interpreter;
#[cfg(any(jit_host, feature = "object"))]
mod linking;
mod lowering;
mod machine;
#[allow(unsafe_code)]
mod native;
#[cfg(feature = "object")]
pub mod object;
mod options;
mod save;
#[cfg(feature = "cli")]
mod support;
mod target;

pub use build::Build;
pub(crate) use build::Outlet;
pub use c_library::CLibrary;
#[cfg(feature = "cil")]
pub use cil::Cil;
pub use contract::{Backend, Translation};
pub(crate) use handover::{Form, check_safe, check_support, compile_supported};
pub use handover::{compile, compile_trusted};
pub use image::Image;
pub use interpreter::Interpreter;
pub use native::Native;
pub use options::{Options, Unwind};
#[cfg(feature = "cli")]
pub use support::support_page;
pub use target::Processor;
