//! What every layer shares: ids, containers, limits, threads and graph algorithms.

mod flow;
pub(crate) mod fork;
mod ids;
mod limits;
mod parallel;
mod partition;
mod pool;
mod stacks;

pub use flow::BlockId;
pub(crate) use flow::{Flow, Loop};
pub(crate) use fork::{Lazy, lock, without_fork};
pub(crate) use ids::{Id, IdVec, ids};
pub use limits::Limits;
pub(crate) use limits::MOST_PAGES;
pub(crate) use parallel::parallel_map;
pub(crate) use partition::Partition;
pub(crate) use pool::{List, Pool};
pub(crate) use stacks::{Stack, Stacks};

/// Implements `Debug` for types whose insides would tell a user nothing.
macro_rules! opaque_debug {
    ($($name:ident $(<$($param:tt),*>)?),*) => {$(
        impl $(<$($param),*>)? std::fmt::Debug for $name $(<$($param),*>)? {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}
pub(crate) use opaque_debug;
