//! The `airloom` command, and the files that it builds.

#[path = "../common/mod.rs"]
mod common;

mod cli;
mod data;
mod manual;
mod object;
mod repl;
mod streams;
#[cfg(jit_host)]
mod surroundings;
mod wasi;

use std::path::{Path, PathBuf};
use std::{fs, thread};

/// An empty folder of the current test's own.
fn empty_folder() -> PathBuf {
    let path =
        Path::new(env!("CARGO_TARGET_TMPDIR")).join(thread::current().name().unwrap().replace("::", "/"));
    _ = fs::remove_dir_all(&path);
    fs::create_dir_all(&path).unwrap();
    path
}
