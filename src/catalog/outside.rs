//! The macro through which another crate brings a table of its own.

pub use airloom_macros::outside_table;

pub use super::examples::test_examples;

include!(concat!(env!("OUT_DIR"), "/with_types.rs"));

/// Brings in a table of intrinsics, by its path from the crate's root. Give it a module of its own.
///
/// It defines `register()`, and the struct `Rows` which that returns, with a field per intrinsic. Each row's
/// examples become a test of your crate.
#[macro_export]
macro_rules! intrinsics {
    ($path:literal) => {
        $crate::__with_types!($crate::catalog::outside::outside_table, $path);
    };
}
