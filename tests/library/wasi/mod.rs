//! WASI, a call at a time. `.ci/wasi` tests whole programs.
#![cfg(all(feature = "wasm", target_os = "linux"))]

#[macro_use]
mod guest;

mod confinement;
mod descriptors;
mod files;
mod paths;
mod process;
mod waiting;
