//! Dominators, after Cooper, Harvey and Kennedy, with skip pointers to keep each query logarithmic. One pass is enough,
//! since irreducible flow first gets Lengauer and Tarjan's semidominators.

use super::{BlockId, Flow, NONE, Node};
use crate::base::IdVec;

impl Flow {
    pub(super) fn find_dominators(&mut self) {
        let is_irreducible = self.loops.iter().any(|found| found.irreducible);
        let semidominators = if is_irreducible { self.semidominators() } else { IdVec::default() };
        for position in 1..self.order.len() {
            let block = self.order[position];
            let preds =
                self.predecessors(block).iter().filter(|&&pred| self.position(pred) < position as u32);
            let idom =
                preds.chain(semidominators.get(block)).copied().reduce(|a, b| self.common_dominator(a, b));
            let idom = idom.unwrap_or(BlockId::ENTRY);
            let parent = self.nodes[idom];
            let above = self.nodes[parent.skip];
            let is_even = parent.depth + self.nodes[above.skip].depth == 2 * above.depth;
            let node = &mut self.nodes[block];
            (node.idom, node.skip, node.depth) =
                (idom, if is_even { above.skip } else { idom }, parent.depth + 1);
        }
    }

    /// Numbers the dominator tree in preorder, which makes [`Flow::dominates`] a comparison.
    pub(super) fn number_dominators(&mut self) {
        for &block in self.order[1..].iter().rev() {
            let Node { idom, size, .. } = self.nodes[block];
            self.nodes[idom].size += size;
        }
        // From here on, `depth` is the next free preorder number below a block.
        (self.nodes[BlockId::ENTRY].pre, self.nodes[BlockId::ENTRY].depth) = (0, 1);
        for &block in &self.order[1..] {
            let Node { idom, size, .. } = self.nodes[block];
            let pre = self.nodes[idom].depth;
            self.nodes[idom].depth += size;
            (self.nodes[block].pre, self.nodes[block].depth) = (pre, pre + 1);
        }
    }

    /// For each block, its earliest depth-first ancestor with a path to it through later blocks only. That stands
    /// for all its retreating edges.
    #[cold]
    fn semidominators(&self) -> IdVec<BlockId, BlockId> {
        let pre = |block: BlockId| self.nodes[block].pre;
        let mut blocks = self.order.clone();
        for &block in &self.order {
            blocks[pre(block) as usize] = block;
        }
        // By preorder number: an ancestor of each finished block, and the least semidominator on the way there.
        let (mut links, mut path) = (vec![(0, NONE); blocks.len()], Vec::new());
        let mut found: IdVec<BlockId, BlockId> = self.nodes.ids().collect();
        for &block in blocks[1..].iter().rev() {
            let (own, mut parent, mut least) = (pre(block), 0, NONE);
            for mut at in self.predecessors(block).iter().map(|&pred| pre(pred)) {
                if at < own {
                    parent = parent.max(at);
                }
                while at > own {
                    path.push(at as usize);
                    at = links[at as usize].0;
                }
                let mut on_way = if path.is_empty() { at } else { NONE };
                while let Some(passed) = path.pop() {
                    on_way = on_way.min(links[passed].1);
                    links[passed] = (at, on_way);
                }
                least = least.min(on_way);
            }
            (links[own as usize], found[block]) = ((parent, least), blocks[least as usize]);
        }
        found
    }

    /// The highest dominator of `block` that passes `test`, which `block` and all those between must pass too.
    pub fn highest_dominator(&self, mut block: BlockId, test: impl Fn(BlockId) -> bool) -> BlockId {
        loop {
            let Node { idom, skip, .. } = self.nodes[block];
            match [skip, idom].into_iter().find(|&above| above != block && test(above)) {
                Some(above) => block = above,
                None => return block,
            }
        }
    }

    /// The nearest block that dominates both.
    pub fn common_dominator(&self, mut a: BlockId, mut b: BlockId) -> BlockId {
        while a != b {
            if self.position(a) < self.position(b) {
                (a, b) = (b, a);
            }
            let Node { idom, skip, .. } = self.nodes[a];
            a = if self.position(skip) >= self.position(b) { skip } else { idom };
        }
        a
    }
}
