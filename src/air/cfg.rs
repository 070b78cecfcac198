//! The control-flow graph of one function.
//!
//! A block starts at the first instruction, at a run of labels, and after each jump or exit. Blocks are
//! numbered in code order, and control that leaves the last one returns.

use std::ops::Range;

use super::{BlockId, Body, Inst, Label, LabelsId};
use crate::base::{Id, IdVec, List, Pool};
use crate::catalog::{Control, Opcode};
use crate::diag::{Code, Diagnostic, did_you_mean};

/// How control passes from one block to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EdgeKind {
    /// By `jmp` or `switch`.
    Jump,
    /// By a conditional jump that is taken.
    Branch,
    /// By an exception, to the handler that `catch` names.
    Catch,
    /// By running off the block's end.
    FallThrough,
}

#[derive(Clone, Copy, Debug)]
struct Block {
    start: u32,
    end: u32,
    /// The stack's depth at entry, or `UNREACHABLE`.
    depth: u32,
    edges: List<(EdgeKind, BlockId)>,
}

const UNREACHABLE: u32 = u32::MAX;
const UNPLACED: BlockId = BlockId(u32::MAX);

/// The blocks of a verified function.
#[derive(Clone, Debug, Default)]
pub struct Cfg {
    blocks: IdVec<BlockId, Block>,
    edges: Pool<(EdgeKind, BlockId)>,
    label_blocks: IdVec<Label, BlockId>,
    /// The most values that the stack holds anywhere.
    pub(crate) max_depth: u32,
}

impl Cfg {
    /// Requires that the body's operands are in range.
    pub(crate) fn build(body: &Body) -> Result<Cfg, Vec<Diagnostic>> {
        let (mut cfg, mut errors) = (Cfg::default(), Vec::new());
        cfg.label_blocks.reset(body.label_count as usize, UNPLACED);
        // About as many blocks follow a branch as start at a label.
        cfg.blocks.reserve(2 * cfg.label_blocks.len() + 1);
        // Where the open block starts, and whether it holds nothing but labels so far.
        let (mut start, mut only_labels) = (0, true);
        for (index, inst) in (0..).zip(&body.code) {
            if inst.opcode != Opcode::Label {
                // A `catch` shares the block of what it follows.
                let is_caught =
                    || body.code.get(index as usize + 1).is_some_and(|next| next.opcode == Opcode::Catch);
                let ends_block = inst.opcode.control() != Control::Next && !is_caught();
                if ends_block {
                    cfg.close(&mut start, index + 1);
                }
                only_labels = ends_block;
                continue;
            }
            if !only_labels {
                cfg.close(&mut start, index);
                only_labels = true;
            }
            let here = BlockId::new(cfg.blocks.len());
            if std::mem::replace(&mut cfg.label_blocks[inst.imm.id()], here) != UNPLACED {
                let message = format!("{} is placed twice", body.describe(inst.imm.id()));
                errors.push(Diagnostic::new(Code::DuplicateLabel, message).at(inst.pos));
            }
        }
        cfg.close(&mut start, body.code.len() as u32);
        cfg.edges.items.reserve(2 * (cfg.blocks.len() - 1));
        for block in cfg.blocks.ids() {
            cfg.connect(body, block, &mut errors);
        }
        if errors.is_empty() { Ok(cfg) } else { Err(errors) }
    }

    /// Ends the open block, and opens the next.
    fn close(&mut self, start: &mut u32, end: u32) {
        self.blocks.add(Block {
            start: std::mem::replace(start, end),
            end,
            depth: UNREACHABLE,
            edges: List::default(),
        });
    }

    /// Adds the edges that leave a block.
    fn connect(&mut self, body: &Body, block: BlockId, errors: &mut Vec<Diagnostic>) {
        let (first, last) = (self.edges.items.len(), body.code[self.range(block)].last());
        let control = match &body.code[self.range(block)] {
            // Unlike a call, it cannot go on to the next block.
            [.., Inst { opcode: Opcode::Rethrow, .. }, Inst { opcode: Opcode::Catch, .. }] => Control::Jump,
            _ => last.map_or(Control::Next, |inst| inst.opcode.control()),
        };
        if let (Some(inst), Control::Jump | Control::Branch) = (last, control) {
            let kind = match control {
                _ if inst.opcode == Opcode::Catch => EdgeKind::Catch,
                Control::Jump => EdgeKind::Jump,
                _ => EdgeKind::Branch,
            };
            for label in body.targets(inst) {
                self.edges.items.push((kind, self.label_blocks[label]));
                if self.label_blocks[label] == UNPLACED {
                    // A hint costs a search of all labels, so only the first error gets one.
                    let hint = if errors.is_empty() { self.similar_label(body, label) } else { None };
                    let message = format!("{} is never placed", body.describe(label));
                    errors.push(Diagnostic::new(Code::UnknownTarget, message).at(inst.pos).hint(hint));
                }
            }
        }
        if matches!(control, Control::Next | Control::Branch) && block.index() + 1 < self.blocks.len() {
            self.edges.items.push((EdgeKind::FallThrough, BlockId(block.0 + 1)));
        }
        self.blocks[block].edges = self.edges.since(first);
    }

    #[cold]
    fn similar_label(&self, body: &Body, label: Label) -> Option<String> {
        let placed = body.label_names.iter().filter(|(label, _)| self.label_blocks[**label] != UNPLACED);
        did_you_mean(body.label_names.get(&label)?, placed.map(|(_, name)| name.as_str()))
    }

    /// Every block, in code order.
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = BlockId> + Clone + use<> {
        self.blocks.ids()
    }

    pub(crate) fn len(&self) -> usize {
        self.blocks.len()
    }

    pub(crate) fn edge_count(&self) -> usize {
        self.edges.items.len()
    }

    /// The indices of the block's instructions; the first is its leader.
    #[inline]
    pub fn range(&self, block: BlockId) -> Range<usize> {
        self.blocks[block].start as usize..self.blocks[block].end as usize
    }

    /// The edges that leave the block: one per label of its last instruction, then the fall-through.
    #[inline]
    pub fn successors(&self, block: BlockId) -> &[(EdgeKind, BlockId)] {
        &self.edges[self.blocks[block].edges]
    }

    /// For each block, in order, the edges that enter it and where they come from.
    pub fn predecessors(&self) -> Vec<Vec<(EdgeKind, BlockId)>> {
        let mut all = vec![Vec::new(); self.len()];
        for block in self.blocks() {
            for &(kind, target) in self.successors(block) {
                all[target.index()].push((kind, block));
            }
        }
        all
    }

    /// The number of values on the stack when the block is entered, or `None` if it never is.
    #[inline]
    pub fn entry_depth(&self, block: BlockId) -> Option<u32> {
        Some(self.blocks[block].depth).filter(|&depth| depth != UNREACHABLE)
    }

    pub(super) fn set_entry_depth(&mut self, block: BlockId, depth: u32) {
        self.blocks[block].depth = depth;
    }

    /// The block that a placed label starts.
    #[inline]
    pub fn block_of(&self, label: Label) -> BlockId {
        self.label_blocks[label]
    }
}

impl Body {
    /// The labels of a jump: for a `switch`, its cases and then its default.
    pub(crate) fn targets(&self, inst: &Inst) -> impl Iterator<Item = Label> {
        let (cases, last) = match inst.opcode {
            Opcode::Switch => (&self.label_lists[inst.imm.id::<LabelsId>()][..], inst.imm.second()),
            _ => (&[][..], inst.imm.id()),
        };
        cases.iter().copied().chain([last])
    }

    pub(super) fn describe(&self, label: Label) -> String {
        match self.label_names.get(&label) {
            Some(name) => format!("label `{name}`"),
            None => format!("label {}", label.0),
        }
    }
}
