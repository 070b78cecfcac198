//! A mistake in a table is refused with its file, line and cause; a new row needs nothing but itself.

mod backends;
mod effects;
mod files;
mod front_ends;
mod intrinsics;
mod opcodes;
mod optimizer;
mod roles;
mod samples;
mod tables;
