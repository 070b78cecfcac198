//! Makes a function of an editor's changes: it lists the old and new lines in order, and cuts them into blocks.

use rustc_hash::FxHashSet;

use super::{Checked, Editor, Line};
use crate::air::BlockId;
use crate::base::{Flow, List};
use crate::catalog::SsaOp;
use crate::diag::{Code, Diagnostic};
use crate::ssa::{Block, Function, Value};

impl Editor<'_> {
    pub(super) fn finish(mut self) -> Checked<Function> {
        let lines = self.lines();
        let mut placed = FxHashSet::default();
        for block in lines.chunk_by(|_, next| !matches!(next, Line::Label(_))) {
            let [Line::Label(id), lines @ ..] = block else { unreachable!("a listing starts with a label") };
            let is_new = self.graph.function.blocks.get(*id).is_none();
            if !placed.insert(*id) || !is_new && !self.graph.flow.is_reachable(*id) {
                return Err(self.error(Code::BadTarget, "only a new block can be placed, and only once"));
            }
            self.draft.blocks[*id] = self.block_of(*id, lines)?;
        }
        // The verifier ignores a block that cannot be reached, so none may stay for a pass to trip over.
        let mut flow = Flow::default();
        self.draft.analyze(&mut flow);
        for id in self.draft.blocks.ids().filter(|id| !flow.is_reachable(*id) || !placed.contains(id)) {
            self.draft.blocks[id] = Block::default();
        }
        Ok(self.draft)
    }

    fn lines(&self) -> Vec<Line> {
        let (function, mut lines) = (self.graph.function, Vec::new());
        for &id in &self.graph.flow.order {
            let Block { terminator, edges, .. } = function.blocks[id];
            lines.push(Line::Label(id));
            for value in function.operations(id) {
                lines.extend(self.written.get(&value).into_iter().flatten());
                let is_result = function.nodes[value].op == SsaOp::Result;
                if !self.removed.contains(if is_result { &function.args(value)[0] } else { &value }) {
                    lines.push(if value == terminator {
                        Line::Terminator(value, edges)
                    } else {
                        Line::Operation(value)
                    });
                }
            }
        }
        lines
    }

    fn block_of(&mut self, id: BlockId, lines: &[Line]) -> Checked<Block> {
        let (mut body, mut end) = (Vec::new(), None);
        for &line in lines {
            let (Line::Operation(value) | Line::Terminator(value, _)) = line else { continue };
            let node = self.draft.nodes[value];
            if end.is_some() {
                let message = format!("`{}` follows its block's terminator", node.name());
                return Err(Diagnostic::new(Code::BadTerminator, message).at(node.pos));
            }
            self.draft.nodes[value].block = id;
            // The operand of a `result` is the operation, not its first result.
            if node.op != SsaOp::Result {
                self.resolve_all(node.args);
            }
            match line {
                Line::Terminator(_, edges) => end = Some((value, edges)),
                _ => body.push(value),
            }
        }
        let (terminator, edges) =
            end.ok_or_else(|| self.error(Code::BadTerminator, "a block has no terminator"))?;
        edges.range().for_each(|edge| self.resolve_all(self.draft.edges.items[edge].args));
        self.draft.append_params(id, &self.added_params.remove(&id).unwrap_or_default());
        let body = self.draft.code.add(body);
        Ok(Block { body, terminator, edges, ..self.draft.blocks[id] })
    }

    fn resolve_all(&mut self, operands: List<Value>) {
        for place in operands.range() {
            self.draft.values.items[place] = self.resolve(self.draft.values.items[place]);
        }
    }
}
