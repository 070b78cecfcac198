//! MIR: machine instructions over virtual registers, and what turns them into instructions over real ones.
//!
//! Nothing here knows a particular processor; a [`Target`] describes one.

pub(crate) mod abi;
pub(crate) mod frame;
mod function;
pub(crate) mod moves;
pub(crate) mod regalloc;
mod target;
#[cfg(test)]
mod tests;
mod text;
mod verify;

pub(crate) use function::*;
pub(crate) use target::*;
pub(crate) use text::Listing;
pub(crate) use verify::verify;
