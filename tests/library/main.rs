//! The library through its public API, a module for each part. They share one program, which builds and runs faster
//! than many; a test that changes its process, or starts others, belongs elsewhere.

#[path = "../common/mod.rs"]
mod common;

mod air;
mod architecture;
mod backends;
mod collector;
mod dialect;
mod editing;
mod embedding;
mod exceptions;
mod machine;
mod peepholes;
mod rewrites;
mod route;
mod ssa;
mod trap_order;
mod wasi;
mod wasm;
mod wasm_spec;
mod wide;
mod wist;

/// The `eval` of `docs/examples/outside_table.toml` looks for this at the root of the crate.
fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
