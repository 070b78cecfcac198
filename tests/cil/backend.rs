//! The backend's own source, compiled as a part of this crate. That works only while it keeps to Airloom's public API.

pub use airloom::backend::*;

#[allow(dead_code)]
#[path = "../../src/backend/cil/mod.rs"]
pub mod cil;
