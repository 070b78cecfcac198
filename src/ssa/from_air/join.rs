//! Gives parameters to a block where several edges meet, or that heads a loop, and arguments to the edges seen so far.

use super::history::Snapshot;
use super::{FromAir, Incoming, STEPS_PER_PARAM, Walk, read};
use crate::air::BlockId;
use crate::catalog::SsaOp;
use crate::ssa::Node;

/// The edges of a list that starts at `latest`.
fn edges(incoming: &[Incoming], latest: u32) -> impl Iterator<Item = &Incoming> {
    std::iter::successors(incoming.get(latest as usize), |edge| incoming.get(edge.next as usize))
}

impl Walk<'_> {
    /// Leaves the history at the block's start. Like its steps, it gives `None` once the budget has run out.
    pub(super) fn join(&mut self, air: BlockId) -> Option<()> {
        let (forced, common) = self.find_candidates(air)?;
        self.read_arrivals(air)?;
        self.state.history.go_to(common, drop);
        self.add_params(air, forced)
    }

    /// Lists the live variables that may differ among the edges. Returns how many of the first ones need a parameter
    /// in any case, for the sake of edges yet to come, and the latest snapshot that all the edges come from.
    fn find_candidates(&mut self, air: BlockId) -> Option<(usize, Snapshot)> {
        let FromAir { flow, locals, history, targets, incoming, considered, candidates, .. } =
            &mut *self.state;
        let (local_count, depth) = (self.body.locals.len() as u32, self.cfg.entry_depth(air).unwrap_or(0));
        let mut consider = |variable: u32, candidates: &mut Vec<u32>| {
            let is_live = || match variable.checked_sub(local_count) {
                Some(position) => position < depth,
                None => locals.may_be_live(variable, air) && !locals.is_out_of_scope(variable, air, flow),
            };
            if std::mem::replace(&mut considered[variable as usize], air.0) != air.0 && is_live() {
                candidates.push(variable);
            }
        };
        candidates.clear();
        if let Some(index) = flow.headed_by(air) {
            let first = if flow.loops[index as usize].irreducible { 0 } else { local_count };
            let others = first..local_count + depth;
            history.spend(others.len())?;
            locals.carried_by(index).chain(others).for_each(|variable| consider(variable, candidates));
        }
        let forced = candidates.len();

        // Only what is assigned between the incoming snapshots can differ.
        let mut edges = edges(incoming, targets[air].incoming);
        let mut common = edges.next().map_or(history.now, |first| first.snapshot);
        history.go_to(common, drop);
        for edge in edges {
            common = common.min(history.go_to(edge.snapshot, |variable| consider(variable, candidates)));
            history.spend(0)?;
        }
        Some((forced, common))
    }

    /// Notes the value of each candidate on each edge.
    fn read_arrivals(&mut self, air: BlockId) -> Option<()> {
        let FromAir { history, targets, incoming, candidates, arrivals, .. } = &mut *self.state;
        arrivals.clear();
        if !candidates.is_empty() {
            for edge in edges(incoming, targets[air].incoming) {
                history.go_to(edge.snapshot, drop);
                history.spend(candidates.len())?;
                arrivals
                    .extend(candidates.iter().map(|&variable| read(history, self.out, self.body, variable)));
            }
        }
        Some(())
    }

    /// Makes a parameter of each of the first `forced` candidates, and of any other whose arrivals differ.
    fn add_params(&mut self, air: BlockId, forced: usize) -> Option<()> {
        let FromAir { history, targets, incoming, variables, candidates, arrivals, columns, .. } =
            &mut *self.state;
        let (first_param, first_variable) = (self.out.values.items.len(), variables.items.len());
        let width = candidates.len();
        columns.clear();
        for (column, &variable) in candidates.iter().enumerate() {
            let mut value = arrivals[column];
            if column < forced || arrivals[column..].iter().step_by(width).any(|&other| other != value) {
                value = self.out.nodes.add(Node::new(SsaOp::Param, Some(self.out.ty(value)), self.block));
                self.out.values.items.push(value);
                variables.items.push(variable);
                columns.push(column);
            }
            history.set(variable, value);
        }
        self.out.blocks[self.block].params = self.out.values.since(first_param);
        history.spend(STEPS_PER_PARAM * columns.len())?;
        if !columns.is_empty() {
            for (edge, row) in edges(incoming, targets[air].incoming).zip(arrivals.chunks(width)) {
                let args = self.out.values.add(columns.iter().map(|&column| row[column]));
                self.out.edges.items[edge.edge as usize].args = args;
            }
        }
        targets[air].variables = Some(variables.since(first_variable));
        Some(())
    }
}
