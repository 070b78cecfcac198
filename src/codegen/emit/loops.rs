//! Ways to make a loop's round take fewer jumps.

use super::{Emission, Encode};
use crate::air::BlockId;
use crate::mir::{Inst, Kind, Operand};

/// The most instructions before the branch of a loop's header, if it is to be repeated at the end of the loop.
const MOST_REPEATED_TEST: usize = 4;
/// The same for a switch, with the allocator's moves.
const MOST_REPEATED_DISPATCH: usize = 8;

impl<Asm: Encode> Emission<'_, Asm> {
    fn kind(&self, inst: &Inst) -> Kind {
        Asm::TARGET.row(inst.row).kind
    }

    /// Comes before the label of each block, and pads for the start of an innermost loop.
    #[inline]
    pub(super) fn approach(&mut self, block: BlockId) {
        let mut starts_loop = std::mem::take(&mut self.aligns_next);
        // Inner loops come right before the loop around them.
        let has_inner_loop =
            |index: u32| index > 0 && self.flow.loops[index as usize - 1].parent == Some(index);
        if self.flow.headed_by(block).is_some_and(|index| !has_inner_loop(index)) {
            let latch = *self.flow.predecessors(block).last().expect("a loop has a way back");
            self.aligns_next = self.repeats_test(latch);
            starts_loop = !self.aligns_next && !self.place_moves_ahead(latch, block);
        }
        if starts_loop {
            self.emitter.asm.align_loop();
        }
    }

    /// Where the way back is a branch with moves, puts those right before the header. Returns whether it did.
    fn place_moves_ahead(&mut self, latch: BlockId, header: BlockId) -> bool {
        let function = self.function;
        let is_back = |&edge: &usize| function.edges.items[edge].target == header && self.has_moves(edge);
        if self.kind(function.terminator(latch)) != Kind::Branch {
            return false;
        }
        let Some(edge) = function.blocks[latch].edges.range().find(is_back) else { return false };
        let moves = self.emitter.asm.label();
        self.emitter.asm.jump(None, self.emitter.destinations[header]);
        self.emitter.asm.align_loop();
        self.emitter.asm.bind(moves);
        self.edge_moves(edge);
        self.moves_ahead = Some((edge, moves));
        true
    }

    /// The header that a block jumps back to, if that has at most so many instructions before its last, all of them plain.
    fn short_header(&self, block: BlockId, most: usize) -> Option<BlockId> {
        let function = self.function;
        let edge = function.edges[function.blocks[block].edges].first();
        let header = edge.filter(|_| self.kind(function.terminator(block)) == Kind::Jump)?.target;
        let around = self.flow.loop_of(header).filter(|it| it.header == header && header != block)?;
        let [steps @ .., _] = &function.insts.items[function.range(header)] else { return None };
        let is_short = steps.len() <= most && steps.iter().all(|inst| self.kind(inst) == Kind::Plain);
        (is_short && self.flow.contains(around, block)).then_some(header)
    }

    /// Whether the block is the last to jump back to a header that is only a short test of whether to leave the loop. No other
    /// repeats it, since any number of moves may come with it.
    pub(super) fn repeats_test(&self, block: BlockId) -> bool {
        let Some(header) = self.short_header(block, MOST_REPEATED_TEST) else { return false };
        let (function, around) = (self.function, self.flow.loop_of(header).expect("it heads one"));
        self.flow.predecessors(header).last() == Some(&block)
            && self.kind(function.terminator(header)) == Kind::Branch
            && function.edges[function.blocks[header].edges]
                .iter()
                .any(|edge| !self.flow.contains(around, edge.target))
    }

    /// Whether the block jumps back to a header that only chooses the next case, as an interpreter's does.
    pub(super) fn repeats_dispatch(&self, block: BlockId) -> bool {
        let Some(header) = self.short_header(block, MOST_REPEATED_DISPATCH) else { return false };
        let range = self.function.range(header);
        let moves = self.allocation.first_move_from(range.end) - self.allocation.first_move_from(range.start);
        self.kind(self.function.terminator(header)) == Kind::Switch
            && range.len() - 1 + moves <= MOST_REPEATED_DISPATCH
    }

    /// Emits the header again in place of the jump.
    pub(super) fn repeat_header(&mut self, latch: BlockId, edge: usize) {
        let function = self.function;
        self.edge_moves(edge);
        let (header, cursor) = (function.edges.items[edge].target, self.edit);
        let range = function.range(header);
        self.edit = self.allocation.first_move_from(range.start);
        for index in range.clone() {
            let inst = &function.insts.items[index];
            self.emitter.asm.locate(inst.pos);
            self.moves_before(index, range.end);
            match function.operands[inst.operands] {
                [Operand::Cond(condition), ..] if index + 1 == range.end => {
                    self.branch(latch, condition, function.first_edge(header))
                }
                _ => _ = self.instruction(header, index),
            }
        }
        self.edit = cursor;
    }
}
