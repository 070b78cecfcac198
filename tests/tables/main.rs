//! Tests generated from the tables' descriptors, so that a new row is tested with no edit here.

#[path = "../common/mod.rs"]
mod common;

mod batch;
mod claims;
mod edges;
mod examples;
mod memory;
mod moves;
mod selection;
mod wide_integers;
