//! `catch` and `rethrow`. A call that is caught gives its exception as one more result, and a branch tests that. So
//! no pass needs to know of handlers.

use super::Walk;
use crate::air::{BlockId, EdgeKind, Imm, Inst};
use crate::catalog::{Intrinsic, SsaOp, Type};
use crate::ssa::{Node, Value};

impl Walk<'_> {
    /// Ends the block at a `catch`. The exception, or null, is on top of the stack.
    #[cold]
    pub(super) fn catch(&mut self, inst: &Inst, successors: &[(EdgeKind, BlockId)]) {
        let exception = self.pop(1);
        let (caught, first) = (self.out.values[exception][0], self.out.edges.items.len());
        let mut last = Node { pos: inst.pos, ..Node::new(SsaOp::Jump, None, self.block) };
        if let [_, (_, next)] = *successors {
            let test = Node::apply(Intrinsic::EXN_IS_NULL, Type::Exn, exception, self.block);
            self.append(Node { pos: inst.pos, ..test });
            last = Node { op: SsaOp::Branch, args: self.pop(1), ..last };
            self.leave_stack();
            self.add_edge(next);
        } else {
            self.leave_stack();
        }
        self.give_to_handler(inst.kept(), caught);
        self.add_edge(successors[0].1);
        let block = &mut self.out.blocks[self.block];
        (block.terminator, block.edges) = (self.out.nodes.add(last), self.out.edges.since(first));
    }

    /// Puts the exception above the lowest `kept` values, all of which are in their variables.
    fn give_to_handler(&mut self, kept: u32, exception: Value) {
        self.state.stack.clear();
        self.state.stack.push(exception);
        self.state.hidden = kept;
        self.truncate_frame();
        self.leave_stack();
    }

    /// Returns whether it ended the block, which it does unless a `catch` follows.
    #[cold]
    pub(super) fn rethrow(&mut self, inst: &Inst, is_caught: bool) -> bool {
        if !is_caught {
            self.exit(SsaOp::Rethrow, 1, Imm(0), inst.pos);
            return true;
        }
        let exception = self.pop(1);
        self.append(Node {
            pos: inst.pos,
            ..Node::apply(Intrinsic::EXN_NOT_NULL, Type::Exn, exception, self.block)
        });
        self.state.stack.pop();
        self.state.stack.push(self.out.values[exception][0]);
        false
    }
}
