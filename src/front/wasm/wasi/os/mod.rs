//! What the calls need of the host beyond the portable part of std and cap-std.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(not(unix), path = "portable.rs")]
mod host;

pub use host::*;
