//! What the differential runs and the fuzzer share. README.md has the commands.

pub mod campaign;
#[cfg(feature = "airloom")]
pub mod configurations;

use std::path::{Path, PathBuf};

/// An error that is only shown.
pub type Result<T, E = Box<dyn std::error::Error>> = std::result::Result<T, E>;

/// A path in the checkout.
pub fn checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this crate is tests/bench").join(path)
}

/// Shows the error, if any, and gives the exit status.
pub fn exit(outcome: Result<()>) -> std::process::ExitCode {
    outcome.map_err(|error| eprintln!("error: {error}")).map_or(1, |()| 0).into()
}
