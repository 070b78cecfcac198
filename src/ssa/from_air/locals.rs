//! Which locals need a block parameter where: those that are live, and at a loop, assigned in it.
//!
//! Liveness is exact for the first locals, as many as fit one mask. Any other counts as live everywhere, except
//! outside the reach of an assignment that dominates all its uses. So the cost stays linear, and a nest of
//! loops with a counter each still gets one parameter per loop.

use crate::air::{BlockId, Body, Cfg, LocalId};
use crate::base::{Flow, IdVec};
use crate::catalog::Role;

type Mask = u128;

fn bit(local: u32) -> Mask {
    (1 as Mask).checked_shl(local).unwrap_or(0)
}

#[derive(Clone, Copy, Default)]
struct Facts {
    live_in: Mask,
    assigned: Mask,
    is_queued: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Unseen,
    /// This block assigns it before any use, and dominates every access.
    Below(BlockId),
    Everywhere,
}

#[derive(Default)]
pub(super) struct Locals {
    facts: IdVec<BlockId, Facts>,
    scopes: Vec<Scope>,
    /// Every assignment within a loop, in block order.
    assignments: Vec<(BlockId, u32)>,
    /// For each local, one more than the position of the last block seen to assign it.
    last_assigned: Vec<u32>,
    /// Pairs of a loop and a local that needs a parameter at its header, sorted.
    carried: Vec<(u32, u32)>,
    queue: Vec<BlockId>,
}

impl Locals {
    /// Gives up if `budget` runs out.
    pub fn analyze(&mut self, body: &Body, cfg: &Cfg, flow: &Flow, budget: &mut i64) {
        self.scan(body, cfg, flow);
        self.propagate(flow);
        self.carried.clear();
        self.last_assigned.clear();
        self.last_assigned.resize(body.locals.len(), 0);
        for &(block, local) in &self.assignments {
            let last = std::mem::replace(&mut self.last_assigned[local as usize], flow.position(block) + 1);
            let mut next = flow.loop_index(block);
            while let Some(index) = next {
                let around = &flow.loops[index as usize];
                *budget -= 1;
                if *budget < (super::STEPS_PER_PARAM * self.carried.len()) as i64 {
                    *budget = -1;
                    return;
                }
                // An earlier assignment has dealt with this loop, or the local lives only within one round.
                if last > around.start
                    || matches!(self.scopes[local as usize], Scope::Below(top) if flow.contains(around, top))
                {
                    break;
                }
                if self.may_be_live(local, around.header) {
                    self.carried.push((index, local));
                }
                next = around.parent;
            }
        }
        self.carried.sort_unstable();
    }

    fn scan(&mut self, body: &Body, cfg: &Cfg, flow: &Flow) {
        self.facts.reset(cfg.len(), Facts::default());
        self.scopes.clear();
        self.scopes.resize(body.locals.len(), Scope::Unseen);
        self.assignments.clear();
        for &block in &flow.order {
            let (mut facts, is_in_loop) = (Facts::default(), flow.loop_index(block).is_some());
            for inst in &body.code[cfg.range(block)] {
                let Some((LocalId(local), role)) = inst.local() else { continue };
                if role == Role::Get {
                    facts.live_in |= bit(local) & !facts.assigned;
                } else {
                    facts.assigned |= bit(local);
                    if is_in_loop {
                        self.assignments.push((block, local));
                    }
                }
                if local >= Mask::BITS {
                    let scope = &mut self.scopes[local as usize];
                    *scope = match *scope {
                        Scope::Unseen if role != Role::Get => Scope::Below(block),
                        Scope::Below(top) if flow.dominates(top, block) => *scope,
                        _ => Scope::Everywhere,
                    };
                }
            }
            self.facts[block] = Facts { is_queued: true, ..facts };
        }
    }

    /// A block is queued again only when it gains a bit, so a bounded number of times.
    fn propagate(&mut self, flow: &Flow) {
        self.queue.clone_from(&flow.order);
        while let Some(block) = self.queue.pop() {
            self.facts[block].is_queued = false;
            let live = self.facts[block].live_in;
            for &pred in flow.predecessors(block) {
                let facts = &mut self.facts[pred];
                let gained = live & !facts.assigned & !facts.live_in;
                facts.live_in |= gained;
                if gained != 0 && !std::mem::replace(&mut facts.is_queued, true) {
                    self.queue.push(pred);
                }
            }
        }
    }

    #[inline]
    pub fn may_be_live(&self, local: u32, block: BlockId) -> bool {
        local >= Mask::BITS || self.facts[block].live_in & bit(local) != 0
    }

    /// Whether the local is certainly dead on entry to `block`, going by its scope.
    #[inline]
    pub fn is_out_of_scope(&self, local: u32, block: BlockId, flow: &Flow) -> bool {
        match self.scopes[local as usize] {
            Scope::Below(top) => top == block || !flow.dominates(top, block),
            scope => scope == Scope::Unseen && local >= Mask::BITS,
        }
    }

    /// The locals that the loop assigns and that may be live at its header.
    pub fn carried_by(&self, index: u32) -> impl Iterator<Item = u32> {
        let start = self.carried.partition_point(|entry| entry.0 < index);
        self.carried[start..].iter().take_while(move |entry| entry.0 == index).map(|entry| entry.1)
    }
}
