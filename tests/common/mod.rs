//! What the test binaries share: the configurations under test, edge values, and one way to run a program.

// Each binary uses a part of this module.
#![allow(dead_code)]

pub mod child;
pub mod configurations;
pub mod cores;
#[cfg(feature = "cil")]
pub mod keeping;
pub mod last_words;
pub mod run_file;
pub mod session;
pub mod values;
