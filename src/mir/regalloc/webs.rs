//! Webs: block parameters and their arguments, grouped so that no two of a group are live at once.
//!
//! The members of a web share a spill slot and a preferred register, which is what keeps edges free of moves.
//! Parameters are first joined with their arguments. Each group is then walked in dominance order, in which a
//! member can only clash with the nearest one above it; those that do go on to form a group of their own.

use super::liveness::Liveness;
use crate::base::{Flow, Partition};
use crate::mir::{Function, Reg};

/// After this many attempts, what still clashes stays alone.
const ROUNDS: usize = 3;

/// Members sort by their webs, and within one in dominance order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Member {
    web: Reg,
    block_number: u32,
    /// Where in the block it is defined. Parameters come before the first instruction's results.
    place: u32,
    value: Reg,
}

#[derive(Default)]
pub(super) struct Webs {
    /// Once they are built, each value's parent is the member that stands for its web.
    pub of: Partition<Reg>,
    members: Vec<Member>,
    /// The members that dominate the current one, the nearest last.
    above: Vec<Reg>,
}

impl Webs {
    pub fn build(&mut self, function: &Function, flow: &Flow, live: &Liveness) {
        self.of.reset(function.virtuals.len());
        self.members.clear();
        self.join_along_edges(function, flow, live);
        for member in &mut self.members {
            member.web = self.of.root(member.value);
        }
        self.members.sort_unstable();
        self.members.dedup();
        for _ in 0..ROUNDS {
            self.separate(function, flow, live);
        }
    }

    fn join_along_edges(&mut self, function: &Function, flow: &Flow, live: &Liveness) {
        let can_join = |value: Reg| {
            value.is_virtual()
                && function.virtuals[value].constant.is_none()
                && !live.lives[value].is_resident()
        };
        let member = |value: Reg| {
            let life = &live.lives[value];
            let place = 2 * life.def + u32::from(!life.is_param);
            Member { web: value, block_number: flow.dominator_preorder(life.block), place, value }
        };
        for edge in flow.order.iter().flat_map(|&block| &function.edges[function.blocks[block].edges]) {
            let params = &function.regs[function.blocks[edge.target].params];
            let start = function.range(edge.target).start as u32;
            let outlives_edge =
                |arg: Reg| live.lives[arg].def < start && live.is_live_in(arg, edge.target, start);
            for (&param, &arg) in params.iter().zip(&function.regs[edge.args]) {
                if !can_join(param) || !can_join(arg) || outlives_edge(arg) {
                    continue;
                }
                let (kept, joined) = (self.of.root(param), self.of.root(arg));
                if kept != joined {
                    self.of.attach(joined, kept);
                    self.members.extend([joined, kept].map(member));
                }
            }
        }
    }

    /// Settles the members that fit together, and leaves the others in `members`, each alone for now.
    fn separate(&mut self, function: &Function, flow: &Flow, live: &Liveness) {
        let (mut group, mut leader) = (Reg::NONE, Reg::NONE);
        self.members.retain(|&Member { web, value, .. }| {
            if group != web {
                self.above.clear();
                (group, leader) = (web, value);
            }
            let block = live.lives[value].block;
            while self.above.pop_if(|above| !flow.dominates(live.lives[*above].block, block)).is_some() {}
            let clashes =
                self.above.last().is_some_and(|&above| is_live_at_def(function, live, above, value));
            if clashes {
                self.of.attach(value, value);
            } else {
                self.of.attach(value, leader);
                self.above.push(value);
            }
            clashes
        });
    }
}

/// Whether `earlier`, whose definition dominates that of `value`, is still needed after it.
fn is_live_at_def(function: &Function, live: &Liveness, earlier: Reg, value: Reg) -> bool {
    let (life, other) = (&live.lives[value], &live.lives[earlier]);
    let (end, from) = (function.range(life.block).end as u32, life.def + u32::from(!life.is_param));
    let uses = live.uses_of(earlier);
    let is_used_later =
        uses.get(uses.partition_point(|&position| position < from)).is_some_and(|&position| position < end);
    let is_simultaneous = (life.def, life.is_param) == (other.def, other.is_param);
    is_simultaneous
        || is_used_later
        || other.end >= end - 1 && live.blocks[life.block].live_out.has(other.bit)
}
