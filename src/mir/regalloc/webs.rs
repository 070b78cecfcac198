//! Webs: block parameters and their arguments, grouped so that no two of a group are live at once.
//!
//! The members of a web share a spill slot and a preferred register, which is what keeps edges free of moves.
//! Parameters are first joined with their arguments. Each group is then walked in dominance order, in which a
//! member can only clash with the nearest one above it; those that do go on to form a group of their own.

use super::liveness::Liveness;
use crate::base::{Flow, IdVec};
use crate::mir::{Function, Reg};

/// After this many attempts, what still clashes stays alone.
const ROUNDS: usize = 3;

#[derive(Default)]
pub(super) struct Webs {
    /// The member that stands for each value's web.
    pub of: IdVec<Reg, Reg>,
    /// The web, place in dominance order, and value of each member.
    members: Vec<(Reg, u32, u32, Reg)>,
    above: Vec<Reg>,
}

impl Webs {
    pub fn build(&mut self, function: &Function, flow: &Flow, live: &Liveness) {
        self.of.clear();
        self.of.extend(function.virtuals.ids());
        self.members.clear();
        for edge in flow.order.iter().flat_map(|&block| &function.edges[function.blocks[block].edges]) {
            let (params, start) =
                (function.blocks[edge.target].params, function.range(edge.target).start as u32);
            for (&param, &arg) in function.regs[params].iter().zip(&function.regs[edge.args]) {
                let can_join = |value: Reg| {
                    value.is_virtual()
                        && function.virtuals[value].constant.is_none()
                        && !live.lives[value].is_resident()
                };
                if can_join(param)
                    && can_join(arg)
                    && !(live.lives[arg].def < start && live.is_live_in(arg, edge.target, start))
                {
                    let (kept, joined) = (self.find(param), self.find(arg));
                    if kept != joined {
                        self.of[joined] = kept;
                        self.members.extend([(kept, 0, 0, joined), (kept, 0, 0, kept)]);
                    }
                }
            }
        }
        for index in 0..self.members.len() {
            let value = self.members[index].3;
            let life = &live.lives[value];
            let order = 2 * life.def + u32::from(!life.is_param);
            self.members[index] = (self.find(value), flow.dominator_preorder(life.block), order, value);
        }
        self.members.sort_unstable();
        self.members.dedup();
        for _ in 0..ROUNDS {
            self.separate(function, flow, live);
        }
    }

    fn find(&mut self, mut value: Reg) -> Reg {
        while self.of[value] != value {
            self.of[value] = self.of[self.of[value]];
            value = self.of[value];
        }
        value
    }

    /// Settles the members that fit together, and leaves the others in `members`, each alone for now.
    fn separate(&mut self, function: &Function, flow: &Flow, live: &Liveness) {
        let (mut group, mut leader) = (Reg::NONE, Reg::NONE);
        self.members.retain(|&(web, _, _, value)| {
            if std::mem::replace(&mut group, web) != web {
                self.above.clear();
                leader = value;
            }
            let block = live.lives[value].block;
            while self.above.pop_if(|above| !flow.dominates(live.lives[*above].block, block)).is_some() {}
            let clashes =
                self.above.last().is_some_and(|&above| is_live_at_def(function, live, above, value));
            self.of[value] = if clashes { value } else { leader };
            self.above.extend((!clashes).then_some(value));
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
