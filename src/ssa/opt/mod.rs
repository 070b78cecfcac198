//! The optimizer: its passes, and the order in which they run.
//!
//! Every pass works in place, keeps its buffers from one function to the next, and returns whether it changed the
//! graph of blocks. The flow is analysed after `inline` and `skip`. Later passes only remove or shorten edges, so
//! that analysis serves all but `hoist`, before which it is repeated if the graph changed.

mod dead;
mod hoist;
mod inline;
mod links;
mod magic;
mod merge;
mod module;
mod numbering;
mod rules;
mod select;
mod simplify;
mod skip;
mod thread;

pub(crate) use inline::Inlinable;

use super::Function;
use crate::base::Flow;
use crate::catalog::Capabilities;

/// What the optimizer knows beyond the function.
#[derive(Clone, Copy)]
pub(crate) struct Env<'a> {
    /// No pass introduces an intrinsic outside this set.
    pub allowed: &'a Capabilities,
    pub inlinable: &'a Inlinable,
}

/// The buffers of all passes.
#[derive(Default)]
pub(crate) struct Optimizer {
    links: links::Links,
    inline: inline::Inline,
    skip: skip::Skip,
    simplify: simplify::Simplify,
    dead: dead::Dead,
    thread: thread::Thread,
    hoist: hoist::Hoist,
}

/// A pass that can run alone.
pub(crate) struct Pass {
    pub name: &'static str,
    run: Run,
}

type Run = fn(&mut Optimizer, &mut Function, &Flow, &Env) -> bool;

/// The steps of [`Optimizer::optimize`], for those who look at the function between them.
pub(crate) const PASSES: &[Pass] = &[
    Pass { name: INLINE, run: |it, function, _, env| it.inline.run(function, env.inlinable) },
    Pass { name: "skip", run: |it, function, _, _| it.skip.run(function) },
    Pass {
        name: "simplify",
        run: |it, function, flow, env| it.simplify.run(function, flow, &mut it.links, env),
    },
    Pass { name: "dead", run: DEAD_CODE },
    Pass { name: "thread", run: |it, function, flow, _| it.thread.run(function, flow, &mut it.links) },
    Pass { name: "select", run: |it, function, flow, env| select::run(function, flow, &mut it.links, env) },
    Pass { name: "sweep", run: DEAD_CODE },
    Pass { name: "merge", run: |it, function, flow, _| merge::run(function, flow, &mut it.links) },
    Pass { name: "hoist", run: |it, function, flow, _| it.hoist.run(function, flow) },
];

const INLINE: &str = "inline";
const DEAD_CODE: Run = |it, function, flow, _| it.dead.run(function, flow, &mut it.links);

impl Optimizer {
    /// Runs every pass. Afterwards `flow` describes the function, which has no unused node or parameter.
    pub(crate) fn optimize(&mut self, function: &mut Function, flow: &mut Flow, env: &Env) {
        let Optimizer { links, inline, skip, simplify, dead, thread, hoist } = self;
        inline.run(function, env.inlinable);
        skip.run(function);
        function.analyze(flow);
        let mut is_reshaped = simplify.run(function, flow, links, env);
        dead.run(function, flow, links);
        if flow.order.len() == 1 {
            return;
        }
        if thread.run(function, flow, links) | select::run(function, flow, links, env) {
            is_reshaped = true;
            dead.run(function, flow, links);
        }
        if merge::run(function, flow, links) | is_reshaped {
            function.analyze(flow);
        }
        hoist.run(function, flow);
    }

    /// Runs one pass. Afterwards `flow` describes the function.
    fn run(&mut self, pass: &Pass, function: &mut Function, flow: &mut Flow, env: &Env) {
        function.analyze(flow);
        self.links.forget();
        if (pass.run)(self, function, flow, env) {
            function.analyze(flow);
        }
    }
}
