//! Loops, after Havlak: the target of a retreating edge heads a loop of those depth-first descendants that reach it. So
//! irreducible flow has loops too.

use std::collections::binary_heap::{BinaryHeap, PeekMut};

use super::{BlockId, Flow, Loop};

impl Flow {
    /// Finds loops from the inside out. Until they are gathered, `end` is a loop's size.
    pub(super) fn find_loops(&mut self) {
        self.loops.clear();
        self.nests.reset(self.nodes.len());
        let mut work = std::mem::take(&mut self.blocks);
        work.clear();
        // For each loop, the positions of the blocks that enter it past its header. A loop around it takes them
        // over, and looks only at those that it may hold.
        let mut side_entries: Vec<BinaryHeap<u32>> = Vec::new();
        for position in (0..self.order.len() as u32).rev() {
            let header = self.order[position as usize];
            work.extend(
                self.predecessors(header).iter().rev().take_while(|&&pred| self.position(pred) >= position),
            );
            if work.is_empty() {
                continue;
            }
            let (index, mut size, mut outside) = (self.loops.len() as u32, 1, BinaryHeap::new());
            while let Some(reaching) = work.pop().or_else(|| self.take_entry_from(position, &mut outside)) {
                // What reaches a descendant of the header is one too, unless it comes earlier.
                if self.position(reaching) < position {
                    outside.push(self.position(reaching));
                    continue;
                }
                let member = self.nests.root(reaching);
                if member == header {
                    continue;
                }
                self.nests.attach(member, header);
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

    /// Takes the latest of the blocks at these positions, unless it comes before `start`.
    fn take_entry_from(&self, start: u32, entries: &mut BinaryHeap<u32>) -> Option<BlockId> {
        let latest = entries.peek_mut().filter(|latest| **latest >= start)?;
        Some(self.order[PeekMut::pop(latest) as usize])
    }

    /// Moves the blocks of each loop together. While a loop fills, its `end` is the next free position.
    pub(super) fn gather_loops(&mut self) {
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
}
