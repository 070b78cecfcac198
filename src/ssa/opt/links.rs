//! The edges that lead to each block, which stay exact while the analysis of the flow grows stale.

use crate::air::BlockId;
use crate::base::IdVec;
use crate::ssa::Function;

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Target {
    latest: u32,
    count: u32,
}

/// Edges are named by their index in `Function::edges`.
#[derive(Default)]
pub(super) struct Links {
    targets: IdVec<BlockId, Target>,
    /// For each edge, the one added before it with the same target.
    earlier: Vec<u32>,
    work: Vec<BlockId>,
}

impl Links {
    /// Starts over with no edges.
    pub fn reset(&mut self, function: &Function) {
        self.targets.reset(function.blocks.len(), Target { latest: NONE, count: 0 });
        self.earlier.resize(function.edges.items.len(), NONE);
    }

    #[inline]
    pub fn add(&mut self, edge: usize, target: BlockId) {
        let target = &mut self.targets[target];
        self.earlier[edge] = std::mem::replace(&mut target.latest, edge as u32);
        target.count += 1;
    }

    /// Finds the edges that the entry can reach.
    pub fn find(&mut self, function: &Function) {
        self.reset(function);
        self.work.push(BlockId::ENTRY);
        while let Some(block) = self.work.pop() {
            for edge in function.blocks[block].edges.range() {
                let target = function.edges.items[edge].target;
                if self.count(target) == 0 {
                    self.work.push(target);
                }
                self.add(edge, target);
            }
        }
    }

    #[inline]
    pub fn count(&self, block: BlockId) -> u32 {
        self.targets[block].count
    }

    #[inline]
    pub fn is_reached(&self, block: BlockId) -> bool {
        block == BlockId::ENTRY || self.count(block) > 0
    }

    #[inline]
    pub fn incoming(&self, block: BlockId) -> impl Iterator<Item = usize> {
        let some = |edge: u32| (edge != NONE).then_some(edge as usize);
        std::iter::successors(some(self.targets[block].latest), move |&edge| some(self.earlier[edge]))
    }
}
