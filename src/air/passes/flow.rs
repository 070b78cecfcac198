//! Passes on the control flow of stack code.

use super::peephole::inverted;
use crate::air::{BlockId, Body, Cfg, Imm, Inst, Label, LabelsId};
use crate::base::IdVec;
use crate::catalog::{Capabilities, Opcode};

fn reachable(cfg: &Cfg) -> impl Iterator<Item = BlockId> {
    cfg.blocks().filter(|&block| cfg.entry_depth(block).is_some())
}

/// For each block that does nothing but jump, where the chain of such jumps ends, or a label of its cycle.
fn chain_ends(body: &Body, cfg: &Cfg) -> IdVec<BlockId, Option<Label>> {
    let only_jump = |block| {
        let code = &body.code[cfg.range(block)];
        let first = code.iter().find(|inst| !matches!(inst.opcode, Opcode::Label | Opcode::Nop))?;
        (first.opcode == Opcode::Jmp).then(|| first.imm.id::<Label>())
    };
    // A walk takes each jump out of here, so it stops at a cycle, or where an earlier walk has been.
    let mut unwalked: IdVec<BlockId, Option<Label>> = cfg.blocks().map(only_jump).collect();
    let mut ends: IdVec<BlockId, Option<Label>> = cfg.blocks().map(|_| None).collect();
    let mut chain = Vec::new();
    for mut block in cfg.blocks() {
        let mut last = None;
        while let Some(label) = unwalked[block].take() {
            chain.push(block);
            (block, last) = (cfg.block_of(label), Some(label));
        }
        let end = ends[block].or(last);
        for block in chain.drain(..) {
            ends[block] = end;
        }
    }
    ends
}

/// Sends each jump to the end of its chain, and falls through instead of jumping where that is the same.
pub(super) fn thread_jumps(body: &mut Body, cfg: &Cfg, operations: &Capabilities) -> bool {
    let (ends, mut changed) = (chain_ends(body, cfg), false);
    let mut thread = |label: Label| {
        let end = ends[cfg.block_of(label)].unwrap_or(label);
        changed |= end != label;
        end
    };
    for jump in body.code.iter_mut().filter(|inst| inst.is_jump()) {
        jump.imm = if jump.opcode == Opcode::Switch {
            for label in &mut body.label_lists[jump.imm.id::<LabelsId>()] {
                *label = thread(*label);
            }
            Imm::pair(jump.imm.part(0), thread(jump.imm.second()).0)
        } else {
            Imm::pair(thread(jump.imm.id()).0, jump.imm.part(1))
        };
    }
    changed | join_blocks(body, cfg, cfg.blocks(), operations)
}

/// Removes the blocks that no path reaches, and the labels that no jump names.
pub(super) fn remove_unreachable(body: &mut Body, cfg: &Cfg, operations: &Capabilities) -> bool {
    let length = body.code.len();
    let changed = join_blocks(body, cfg, reachable(cfg), operations);
    let mut is_named: IdVec<Label, bool> = (0..body.label_count).map(|_| false).collect();
    let jumps = body.code.iter().filter(|inst| inst.is_jump());
    for label in jumps.flat_map(|jump| body.targets(jump)) {
        is_named[label] = true;
    }
    body.code.retain(|inst| inst.opcode != Opcode::Label || is_named[inst.imm.id()]);
    changed || body.code.len() != length
}

/// Makes `blocks` the body's code, and says whether that made a jump needless.
fn join_blocks(
    body: &mut Body,
    cfg: &Cfg,
    blocks: impl Iterator<Item = BlockId>,
    operations: &Capabilities,
) -> bool {
    let (mut out, mut changed) = (Vec::<Inst>::with_capacity(body.code.len()), false);
    for block in blocks {
        let leads_here = |jump: &Inst| cfg.block_of(jump.imm.id()) == block;
        let is_branch_here = |inst: &Inst| inst.is_conditional() && leads_here(inst);
        changed |= out.pop_if(|jump| jump.opcode == Opcode::Jmp && leads_here(jump)).is_some();
        match &mut out[..] {
            [.., branch] if is_branch_here(branch) && operations.has_opcode(Opcode::Drop) => {
                *branch = Inst { pos: branch.pos, ..Opcode::Drop.into() };
                changed = true;
            }
            // Nothing else reaches the jump, or a label would stand before it.
            [.., branch, jump @ Inst { opcode: Opcode::Jmp, .. }]
                if is_branch_here(branch) && operations.has_opcode(inverted(branch).opcode) =>
            {
                *branch = Inst { imm: jump.imm, ..inverted(branch) };
                out.pop();
                changed = true;
            }
            _ => {}
        }
        out.extend(&body.code[cfg.range(block)]);
    }
    body.code = out;
    changed
}
