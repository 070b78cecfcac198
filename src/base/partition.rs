//! Disjoint sets of ids, as a union-find forest.

use std::ops::Index;

use super::{Id, IdVec};

/// Each id has a parent. The one that is its own is the root, and stands for the set.
#[derive(Clone)]
pub(crate) struct Partition<I>(IdVec<I, I>);

impl<I> Default for Partition<I> {
    fn default() -> Self {
        Partition(IdVec::default())
    }
}

impl<I: Id + PartialEq> Partition<I> {
    /// Makes this `len` sets of one id each, keeping the allocation.
    pub fn reset(&mut self, len: usize) {
        self.0.clear();
        self.0.extend((0..len).map(I::new));
    }

    /// A new id, in a set of its own.
    pub fn add(&mut self) -> I {
        self.0.add(I::new(self.0.len()))
    }

    /// Halves the path on its way, which keeps later searches short.
    #[inline]
    pub fn root(&mut self, mut id: I) -> I {
        while self.0[id] != id {
            self.0[id] = self.0[self.0[id]];
            id = self.0[id];
        }
        id
    }

    /// Given two roots, this joins their sets.
    #[inline]
    pub fn attach(&mut self, child: I, parent: I) {
        self.0[child] = parent;
    }
}

/// The parent of an id.
impl<I: Id> Index<I> for Partition<I> {
    type Output = I;

    #[inline]
    fn index(&self, id: I) -> &I {
        &self.0[id]
    }
}
