//! Airloom: a small, fast compiler generated from tables.

pub mod air;
pub mod backend;
mod base;
pub mod catalog;
pub mod diag;
pub mod dialect;
pub mod engine;
pub mod front;
mod mir;
pub mod route;
pub mod runtime;
pub mod ssa;
mod x86_64;

pub use base::Limits;
