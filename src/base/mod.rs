//! What every layer shares: ids, containers, limits, threads and graph algorithms.

mod flow;
mod ids;
mod limits;
mod parallel;
mod pool;
mod stacks;

pub use flow::BlockId;
pub(crate) use flow::{Flow, Loop};
pub(crate) use ids::{Id, IdVec, ids};
pub use limits::Limits;
pub(crate) use limits::MOST_PAGES;
pub(crate) use parallel::parallel_map;
pub(crate) use pool::{List, Pool};
pub(crate) use stacks::{Stack, Stacks};
