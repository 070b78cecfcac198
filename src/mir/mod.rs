//! MIR: machine instructions over virtual registers, and what turns them into instructions over real ones.
//!
//! Nothing here knows a particular processor; a [`Target`] describes one. Make a function with a [`Builder`], and put
//! functions and data in a [`Module`]. `docs/machine.md` has the rules.
//!
//! ```
//! use airloom::mir::{Arg, Builder, Class};
//! use airloom::x86_64::{self, TARGET, abi, reg, row};
//!
//! let mut f = Builder::new(&TARGET, abi::SYSV, 0);
//! let [a, b, sum] = [Class::General; 3].map(|class| f.value(class));
//! f.emit(row::ENTRY, &[Arg::output(a, reg::RDI), Arg::output(b, reg::RSI)])?;
//! f.emit(row::SUM64, &[sum.into(), a.into(), b.into()])?;
//! f.emit(row::RET, &[Arg::input(sum, reg::RAX)])?;
//! assert_eq!(x86_64::assemble(&f.finish()?, false).to_string(), "  lea rax, [rdi+rsi]\n  ret\n");
//! # Ok::<(), airloom::diag::Diagnostic>(())
//! ```

pub(crate) mod abi;
mod arg;
pub(crate) mod boundary;
mod builder;
pub(crate) mod frame;
mod function;
pub(crate) mod module;
pub(crate) mod moves;
mod named;
pub(crate) mod regalloc;
mod registers;
mod spare_registers;
mod target;
#[cfg(test)]
mod tests;
mod text;
mod verify;

pub use abi::{Abi, AbiId, Place, Places};
pub use arg::Arg;
pub use builder::{Builder, Successor};
pub use function::Reg;
pub(crate) use function::*;
pub use module::{Module, SymbolId, Verified};
pub use moves::{Location, Move, resolve_moves};
pub use registers::PReg;
pub(crate) use registers::RegSet;
pub(crate) use target::*;
pub use target::{Cond, Row, Target};
pub(crate) use text::Listing;
pub(crate) use verify::verify;

pub use crate::air::{BlockId, Linkage, SlotId};
pub use crate::catalog::Class;
