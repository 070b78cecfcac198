//! Definite assignment: no path reaches a read of a variable without passing an assignment to it.
//!
//! Data flow would cost variables times blocks. Instead each read searches backwards, and the dominator tree lets
//! it skip all the code that holds no assignment to its variable. Most reads are dominated by one, and stop at once.

use std::ops::Range;

use super::{MOST_ERRORS, error};
use crate::air::{Body, Cfg, LocalId};
use crate::base::{BlockId, Flow, Id};
use crate::catalog::Role;
use crate::diag::{Code, Diagnostic, Pos};

/// The search may take this many steps per instruction. Only a web of jumps with very many variables needs more.
const STEPS_PER_INSTRUCTION: usize = 256;

/// A read that no assignment in its own block comes before.
struct Read {
    local: LocalId,
    block: BlockId,
    pos: Pos,
}

#[derive(Default)]
pub struct Assignments {
    flow: Flow,
    /// By variable, then in the dominator tree's preorder. None of a variable's blocks dominates another.
    assigning: Vec<(LocalId, BlockId)>,
    /// For each block, the variable that was last found assigned at its entry, or is being searched for there.
    seen: Vec<Option<LocalId>>,
    steps_left: usize,
}

impl Assignments {
    /// Reports the first read of each of `variables` that can find it unassigned.
    pub fn check(body: &Body, variables: Range<u32>, errors: &mut Vec<Diagnostic>) -> Assignments {
        // Without a label, code runs in the order of the text, where a `let` comes before every read.
        if body.label_count == 0 {
            return Assignments::default();
        }
        let cfg = Cfg::build(body).expect("the checker has seen every label placed once");
        let steps_left = STEPS_PER_INSTRUCTION * body.code.len();
        let mut this = Assignments { seen: vec![None; cfg.len()], steps_left, ..Assignments::default() };
        for block in cfg.blocks() {
            this.flow.graph.add(cfg.successors(block).iter().map(|edge| edge.1));
        }
        this.flow.analyze();
        let mut reads = this.collect(body, &cfg, variables);
        reads.sort_by_key(|read| (read.local, read.pos.offset()));
        for reads in reads.chunk_by(|a, b| a.local == b.local) {
            let Some(read) = reads.iter().find(|read| !this.holds_at(read.local, read.block)) else {
                continue;
            };
            let name = &body.local_names[&read.local];
            let span = Option::from(read.pos).expect("every instruction has a position");
            if this.steps_left == 0 {
                let message = format!("the jumps are too tangled to tell whether `{name}` has a value here");
                let hint = "give the variables their first values before the jumps";
                errors.push(error(Code::Limit, message, span, hint));
                break;
            }
            let hint = format!("some path skips its `let`; declare `{name}` before the branch, loop or jump");
            errors.push(error(Code::Unassigned, format!("`{name}` may have no value here"), span, hint));
            // As many may be warnings as errors.
            if errors.len() >= 2 * MOST_ERRORS {
                break;
            }
        }
        this
    }

    /// Notes the blocks that assign to each variable, and gives the reads that need a search.
    fn collect(&mut self, body: &Body, cfg: &Cfg, variables: Range<u32>) -> Vec<Read> {
        let (mut reads, mut last_set) = (Vec::new(), vec![None; variables.end as usize]);
        for &block in &self.flow.order {
            for inst in &body.code[cfg.range(block)] {
                let Some((local, role)) = inst.local() else { continue };
                if !variables.contains(&local.0) || last_set[local.index()] == Some(block) {
                    continue;
                } else if role == Role::Get {
                    reads.push(Read { local, block, pos: inst.pos });
                } else {
                    last_set[local.index()] = Some(block);
                    self.assigning.push((local, block));
                }
            }
        }
        self.assigning.sort_unstable_by_key(|&(local, block)| (local, self.flow.dominator_preorder(block)));
        self.assigning.dedup_by(|later, kept| later.0 == kept.0 && self.flow.dominates(kept.1, later.1));
        reads
    }

    /// Splits the assignments at this position in preorder. Gives the last block before it that assigns to `local`,
    /// and all entries from it on.
    fn split(&self, local: LocalId, position: u32) -> (Option<BlockId>, &[(LocalId, BlockId)]) {
        let is_before = |&(other, at): &_| (other, self.flow.dominator_preorder(at)) < (local, position);
        let (before, rest) = self.assigning.split_at(self.assigning.partition_point(is_before));
        (block_of(before.last(), local), rest)
    }

    /// The nearest blocks in preorder that assign to `local`, before and after those that `block` dominates.
    fn neighbours(&self, local: LocalId, block: BlockId) -> [Option<BlockId>; 2] {
        let (before, rest) = self.split(local, self.flow.dominator_preorder(block));
        let dominated = rest.partition_point(|&(other, at)| other == local && self.flow.dominates(block, at));
        [before, block_of(rest.get(dominated), local)]
    }

    /// Whether `block`, or one that dominates it, assigns to `local`.
    fn is_dominated(&self, local: LocalId, block: BlockId) -> bool {
        let (nearest, _) = self.split(local, self.flow.dominator_preorder(block) + 1);
        nearest.is_some_and(|nearest| self.flow.dominates(nearest, block))
    }

    /// Whether `local` is assigned on every path to the entry of `block`. After a `false`, ask no more about `local`.
    fn holds_at(&mut self, local: LocalId, block: BlockId) -> bool {
        let mut work = vec![block];
        while let Some(block) = work.pop() {
            // What matters is the first arrival at a block, which no assignment that it dominates can precede.
            let outside = self.neighbours(local, block);
            if outside[0].is_some_and(|before| self.flow.dominates(before, block)) {
                continue;
            } else if outside == [None, None] {
                return false;
            }
            // From the highest dominator that has no other assignment below it, a path without one leads here.
            let flow = &self.flow;
            let top = flow.highest_dominator(block, |above| {
                !outside.iter().flatten().any(|&at| flow.dominates(above, at))
            });
            if self.seen[top.index()].replace(local) == Some(local) {
                continue;
            }
            self.steps_left = self.steps_left.saturating_sub(flow.predecessors(top).len());
            if self.steps_left == 0 {
                return false;
            }
            let entering = flow.predecessors(top).iter().filter(|&&from| !flow.dominates(top, from));
            work.extend(entering.filter(|&&from| !self.is_dominated(local, from)));
        }
        true
    }

    /// Whether `local` is assigned on every path to the end of the body.
    pub fn holds_at_end(&mut self, local: LocalId) -> bool {
        let Some(last) = self.seen.len().checked_sub(1).map(BlockId::new) else { return true };
        self.flow.is_reachable(last) && (self.is_dominated(local, last) || self.holds_at(local, last))
    }
}

/// The block of an entry of `assigning`, if the entry is about `local`.
fn block_of(entry: Option<&(LocalId, BlockId)>, local: LocalId) -> Option<BlockId> {
    let &(assigned, block) = entry?;
    (assigned == local).then_some(block)
}
