//! Control-flow analysis for any IR: block order, predecessors, loops and dominators.
//!
//! Loops follow Havlak: the target of a retreating edge heads a loop of those depth-first descendants that
//! reach it, so irreducible flow has loops too. The order is a reverse postorder in which every loop is
//! contiguous. Dominators follow Cooper, Harvey and Kennedy, with skip pointers to keep each query
//! logarithmic. One pass is enough, since irreducible flow first gets Lengauer and Tarjan's semidominators.
//! Nothing recurses.

use std::collections::binary_heap::{BinaryHeap, PeekMut};

use super::{Id, IdVec, ids};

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

    /// Finds loops from the inside out. Until dominators are computed, `skip` is a union-find link from a
    /// block toward the header of the outermost loop found around it, and `end` is a loop's size.
    fn find_loops(&mut self) {
        self.loops.clear();
        let mut work = std::mem::take(&mut self.blocks);
        work.clear();
        // For each loop, the positions of the blocks that enter it past its header. A loop around it takes them
        // over, and looks only at those that it may hold.
        let mut side_entries: Vec<BinaryHeap<u32>> = Vec::new();
        for position in (0..self.order.len() as u32).rev() {
            let header = self.order[position as usize];
            self.nodes[header].skip = header;
            work.extend(
                self.predecessors(header).iter().rev().take_while(|&&pred| self.position(pred) >= position),
            );
            if work.is_empty() {
                continue;
            }
            let (index, mut size, mut outside) = (self.loops.len() as u32, 1, BinaryHeap::new());
            while let Some(reaching) = work.pop().or_else(|| {
                let inside = outside.peek_mut().filter(|latest| **latest >= position);
                inside.map(|latest| self.order[PeekMut::pop(latest) as usize])
            }) {
                // What reaches a descendant of the header is one too, unless it comes earlier.
                if self.position(reaching) < position {
                    outside.push(self.position(reaching));
                    continue;
                }
                let member = self.representative(reaching);
                if member == header {
                    continue;
                }
                self.nodes[member].skip = header;
                match self.loop_index(member) {
                    Some(inner) => {
                        self.loops[inner as usize].parent = Some(index);
                        size += self.loops[inner as usize].end;
                        outside.append(&mut side_entries[inner as usize]);
                    }
                    None => (self.nodes[member].in_loop, size) = (index, size + 1),
                }
                work.extend(
                    self.predecessors(member)
                        .iter()
                        .take_while(|&&pred| self.position(pred) < self.position(member)),
                );
            }
            self.nodes[header].in_loop = index;
            self.loops.push(Loop {
                header,
                parent: None,
                depth: 0,
                start: 0,
                end: size,
                irreducible: !outside.is_empty(),
            });
            side_entries.push(outside);
        }
        self.blocks = work;
    }

    fn representative(&mut self, mut block: BlockId) -> BlockId {
        while self.nodes[block].skip != block {
            let above = self.nodes[self.nodes[block].skip].skip;
            self.nodes[block].skip = above;
            block = above;
        }
        block
    }

    /// Moves the blocks of each loop together. While a loop fills, its `end` is the next free position.
    fn gather_loops(&mut self) {
        self.blocks.clone_from(&self.order);
        let mut outermost = 0;
        for &block in &self.blocks {
            let index = self.nodes[block].in_loop as usize;
            if let Some(&Loop { parent, end: size, .. }) =
                self.loops.get(index).filter(|found| found.header == block)
            {
                let depth = parent.map_or(0, |parent| self.loops[parent as usize].depth) + 1;
                let free = parent.map_or(&mut outermost, |parent| &mut self.loops[parent as usize].end);
                let start = std::mem::replace(free, *free + size);
                self.loops[index] = Loop { depth, start, end: start, ..self.loops[index] };
            }
            let free = self.loops.get_mut(index).map_or(&mut outermost, |found| &mut found.end);
            self.nodes[block].position = *free;
            self.order[*free as usize] = block;
            *free += 1;
        }
    }

    fn find_dominators(&mut self) {
        let is_irreducible = self.loops.iter().any(|found| found.irreducible);
        let semidominators = if is_irreducible { self.semidominators() } else { IdVec::default() };
        self.nodes[BlockId::ENTRY].skip = BlockId::ENTRY;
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
