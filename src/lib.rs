//! Airloom: a small, fast compiler generated from tables.
//!
//! ```
//! let engine = airloom::Engine::default();
//! let total = engine.formula::<(f64, f64), f64>("price * count * 1.25", ["price", "count"])?;
//! assert_eq!(total.call((8.0, 3.0))?, 30.0);
//! # Ok::<(), airloom::Error>(())
//! ```
//!
//! - To run formulas and rules that other people write, start from [`Engine`] and narrow it with a [`Dialect`].
//! - To build a language of your own, make an [`air::Module`] and give it to [`Engine::compile`].
//! - To choose the machine instructions yourself, start from [`mir`].
//! - To add operations, write a table for [`intrinsics!`].
//!
//! | Cargo feature | Adds |
//! |---|---|
//! | `decimal` | Decimal arithmetic, and rust_decimal's `Decimal` as a value. |
//! | `dates` | Dates, and jiff's `Date` as a value. |
//! | `json` | Both of those, and rules on JSON: `engine::json`. |
//! | `arrow` | Arrow arrays as columns. |
//! | `wasm` | WebAssembly input, `front::wasm`. |
//! | `object` | Executables and object files, `backend::object`. |
//! | `cil` | .NET assemblies, `backend::Cil`. |
//! | `aarch64-listing` | A disassembler for AArch64. Without it, a listing shows each instruction as a number. |
//! | `cli` (the default) | All of those but `arrow`, and the `airloom` command. |
//! | `portable` | Nothing: it builds as on a host without a JIT. |

// Unsafe code is confined to the modules that are declared to allow it; docs/limits.md says what each relies on.
#![deny(unsafe_code)]
#![warn(missing_debug_implementations)]

pub mod aarch64;
pub mod air;
pub mod backend;
mod base;
pub mod catalog;
mod codegen;
pub mod diag;
pub mod dialect;
pub mod engine;
pub mod front;
#[cfg(all(doctest, feature = "cli"))]
mod manual;
pub mod mir;
pub mod route;
pub mod runtime;
pub mod ssa;
pub mod x86_64;

pub use airloom_macros::{Bindings, host};
pub use base::Limits;
pub use dialect::Dialect;
pub use engine::{Batch, Bindings, Engine, Formula, HostFn, Rule, Script};
pub use front::wist::{HostInput, ValueType};
#[cfg(feature = "dates")]
pub use jiff::civil::Date;
pub use runtime::{Error, HostType, Interrupt, Meter, Object, Trap, Value};
#[cfg(feature = "decimal")]
pub use rust_decimal::Decimal;
