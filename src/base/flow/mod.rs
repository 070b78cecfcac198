//! Control-flow analysis for any IR: block order, predecessors, loops and dominators.
//!
//! The order is a reverse postorder in which every loop is contiguous. Nothing recurses.

mod dominators;
mod loops;

use super::{Id, IdVec, Partition, ids};

ids! {
    /// A basic block. Block 0 is the entry.
    pub struct BlockId;
}

impl BlockId {
    /// Where a function starts.
    pub const ENTRY: BlockId = BlockId(0);
}

const NONE: u32 = u32::MAX;

/// The successors of each block.
#[derive(Default)]
pub(crate) struct Graph {
    ends: Vec<u32>,
    targets: Vec<BlockId>,
}

impl Graph {
    pub fn clear(&mut self) {
        self.ends.clear();
        self.targets.clear();
    }

    /// Adds the next block.
    #[inline]
    pub fn add(&mut self, successors: impl IntoIterator<Item = BlockId>) {
        let start = self.targets.len();
        self.targets.extend(successors);
        match &mut self.targets[start..] {
            [] | [_] => {}
            [a, b] if a != b => (*a, *b) = ((*a).min(*b), (*a).max(*b)),
            _ => {
                let mut added = self.targets.split_off(start);
                added.sort_unstable();
                added.dedup();
                self.targets.extend(added);
            }
        }
        self.ends.push(self.targets.len() as u32);
    }

    /// Each successor once, lowest first.
    #[inline]
    pub fn successors(&self, block: BlockId) -> &[BlockId] {
        let start = if block.0 == 0 { 0 } else { self.ends[block.index() - 1] };
        &self.targets[start as usize..self.ends[block.index()] as usize]
    }
}

/// A loop: the blocks at positions `start..end`, with the header first.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Loop {
    pub header: BlockId,
    /// The index of the enclosing loop, which is greater than this loop's.
    pub parent: Option<u32>,
    pub depth: u32,
    pub start: u32,
    pub end: u32,
    /// Whether it can be entered elsewhere than at its header.
    pub irreducible: bool,
}

#[derive(Clone, Copy)]
struct Node {
    position: u32,
    /// The innermost loop around the block.
    in_loop: u32,
    preds_start: u32,
    preds_end: u32,
    idom: BlockId,
    /// An ancestor in the dominator tree, at a skew-binary distance.
    skip: BlockId,
    depth: u32,
    /// A preorder number: first of the depth-first tree, and in the end of the dominator tree.
    pre: u32,
    /// The size of the block's subtree of the dominator tree.
    size: u32,
}

/// The analysis of one graph. Reuse it to keep its buffers.
#[derive(Default)]
pub(crate) struct Flow {
    pub graph: Graph,
    /// The reachable blocks; every edge goes forward in it, except those to the header of an enclosing loop.
    pub order: Vec<BlockId>,
    /// Inner loops come before outer ones.
    pub loops: Vec<Loop>,
    nodes: IdVec<BlockId, Node>,
    preds: Vec<BlockId>,
    stack: Vec<(BlockId, u32)>,
    blocks: Vec<BlockId>,
    /// While loops are found: the blocks of each outermost one so far, with its header as the root.
    nests: Partition<BlockId>,
}

impl Flow {
    /// Analyses `self.graph`.
    pub fn analyze(&mut self) {
        self.search();
        self.find_predecessors();
        self.find_loops();
        if !self.loops.is_empty() {
            self.gather_loops();
        }
        self.find_dominators();
        self.number_dominators();
    }

    #[inline]
    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.nodes[block].position != NONE
    }

    /// The block's index in `order`.
    #[inline]
    pub fn position(&self, block: BlockId) -> u32 {
        self.nodes[block].position
    }

    /// Each reachable predecessor once.
    #[inline]
    pub fn predecessors(&self, block: BlockId) -> &[BlockId] {
        let node = &self.nodes[block];
        &self.preds[node.preds_start as usize..node.preds_end as usize]
    }

    /// The immediate dominator; the entry is its own.
    #[inline]
    pub fn idom(&self, block: BlockId) -> BlockId {
        self.nodes[block].idom
    }

    /// Whether every path to `b` passes `a`. Both must be reachable.
    #[inline]
    pub fn dominates(&self, a: BlockId, b: BlockId) -> bool {
        self.nodes[b].pre.wrapping_sub(self.nodes[a].pre) < self.nodes[a].size
    }

    /// The block's number in a preorder walk of the dominator tree.
    #[inline]
    pub fn dominator_preorder(&self, block: BlockId) -> u32 {
        self.nodes[block].pre
    }

    /// The index of the innermost loop around the block.
    #[inline]
    pub fn loop_index(&self, block: BlockId) -> Option<u32> {
        Some(self.nodes[block].in_loop).filter(|&index| index != NONE)
    }

    #[inline]
    pub fn loop_of(&self, block: BlockId) -> Option<&Loop> {
        self.loops.get(self.nodes[block].in_loop as usize)
    }

    /// The index of the loop that the block heads.
    #[inline]
    pub fn headed_by(&self, block: BlockId) -> Option<u32> {
        self.loop_of(block).filter(|found| found.header == block).map(|_| self.nodes[block].in_loop)
    }

    #[inline]
    pub fn loop_depth(&self, block: BlockId) -> u32 {
        self.loop_of(block).map_or(0, |found| found.depth)
    }

    #[inline]
    pub fn contains(&self, around: &Loop, block: BlockId) -> bool {
        (around.start..around.end).contains(&self.position(block))
    }

    /// Numbers the blocks depth first. Visiting the highest successor first keeps the order close to the ids'.
    fn search(&mut self) {
        let entry = BlockId::ENTRY;
        let unseen = Node {
            position: NONE,
            in_loop: NONE,
            preds_start: 0,
            preds_end: 0,
            idom: entry,
            skip: entry,
            depth: 0,
            pre: NONE,
            size: 1,
        };
        self.nodes.reset(self.graph.ends.len(), unseen);
        self.order.clear();
        self.nodes[entry].pre = 0;
        self.stack.push((entry, self.graph.successors(entry).len() as u32));
        let mut visited = 1;
        while let Some((block, left)) = self.stack.last_mut() {
            if *left == 0 {
                self.order.push(*block);
                self.stack.pop();
                continue;
            }
            *left -= 1;
            let next = self.graph.successors(*block)[*left as usize];
            let node = &mut self.nodes[next];
            node.preds_end += 1;
            if node.pre == NONE {
                node.pre = visited;
                visited += 1;
                self.stack.push((next, self.graph.successors(next).len() as u32));
            }
        }
        self.order.reverse();
    }

    fn find_predecessors(&mut self) {
        let mut total = 0;
        for (position, &block) in self.order.iter().enumerate() {
            let node = &mut self.nodes[block];
            let count = node.preds_end;
            (node.position, node.preds_start, node.preds_end) = (position as u32, total, total);
            total += count;
        }
        self.preds.resize(total as usize, BlockId::ENTRY);
        for &block in &self.order {
            for &next in self.graph.successors(block) {
                let node = &mut self.nodes[next];
                self.preds[node.preds_end as usize] = block;
                node.preds_end += 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reaches_avoiding(graph: &Graph, target: BlockId, avoided: BlockId) -> bool {
        let (mut seen, mut work) = (vec![], vec![BlockId::ENTRY]);
        while let Some(block) = work.pop() {
            if block != avoided && !seen.contains(&block) {
                seen.push(block);
                work.extend(graph.successors(block));
            }
        }
        seen.contains(&target)
    }

    #[test]
    fn random_graphs_match_the_definitions() {
        let (mut random, mut flow) = (fastrand::Rng::with_seed(1), Flow::default());
        for _ in 0..2000 {
            let count = random.u32(1..14);
            flow.graph.clear();
            for block in 0..count {
                let mut targets: Vec<_> =
                    (0..random.u32(0..3)).map(|_| BlockId(random.u32(0..count))).collect();
                targets.extend((random.u8(..4) > 0).then_some(BlockId((block + 1) % count)));
                flow.graph.add(targets);
            }
            flow.analyze();
            for &a in &flow.order {
                for &b in &flow.order {
                    assert_eq!(flow.dominates(a, b), !reaches_avoiding(&flow.graph, b, a));
                }
                for &next in
                    flow.graph.successors(a).iter().filter(|&&next| flow.position(next) <= flow.position(a))
                {
                    assert!(flow.contains(&flow.loops[flow.headed_by(next).unwrap() as usize], a));
                }
                assert_eq!(
                    flow.loop_depth(a) as usize,
                    flow.loops.iter().filter(|l| flow.contains(l, a)).count()
                );
            }
        }
    }
}
