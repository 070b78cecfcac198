//! The front ends. Each lowers its language to AIR, and knows no backend.

#[cfg(feature = "wasm")]
pub mod wasm;
pub mod wist;
