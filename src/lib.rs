//! Airloom: a small, fast compiler generated from tables.

pub mod air;
pub mod backend;
mod base;
pub mod catalog;
pub mod diag;
pub mod dialect;
pub mod engine;
pub mod front;
pub mod route;
pub mod runtime;
pub mod ssa;

pub use base::Limits;
