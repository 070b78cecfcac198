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

/// What the optimizer may do.
#[derive(Clone, Debug)]
pub(crate) struct Scope {
    /// No pass introduces an intrinsic outside this set.
    pub allowed: Capabilities,
    /// The passes to run, unless they are all of them in their usual order.
    passes: Option<Vec<&'static Pass>>,
}

impl Scope {
    /// Every pass.
    pub fn new(allowed: Capabilities) -> Scope {
        Scope { allowed, passes: None }
    }

    /// Those of the named passes that are the optimizer's, in this order.
    pub fn with_passes(allowed: Capabilities, names: &[&str]) -> Scope {
        let named = |&name: &&str| PASSES.iter().find(|pass| pass.name == name);
        let passes = Vec::from_iter(names.iter().filter_map(named));
        let is_usual = passes.iter().map(|pass| pass.name).eq(PASSES.iter().map(|pass| pass.name));
        Scope { allowed, passes: (!is_usual).then_some(passes) }
    }
}

/// What the optimizer knows beyond the function.
#[derive(Clone, Copy)]
pub(crate) struct Env<'a> {
    pub scope: &'a Scope,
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
#[derive(Debug)]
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
    /// Runs the passes of the scope. Afterwards `flow` describes the function.
    pub(crate) fn optimize(&mut self, function: &mut Function, flow: &mut Flow, env: &Env) {
        if let Some(passes) = &env.scope.passes {
            return self.run(passes, function, flow, env);
        }
        let Optimizer { links, inline, skip, simplify, dead, thread, hoist } = self;
        // The list of `PASSES`, less the analyses and sweeps that would find nothing new.
        inline.run(function, env.inlinable);
        skip.run(function);
        function.analyze(flow);
        let mut is_reshaped = simplify.run(function, flow, links, env);
        dead.run(function, flow, links);
        // The rest work on edges.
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

    /// Runs passes in any order. Afterwards `flow` describes the function.
    fn run(&mut self, passes: &[&Pass], function: &mut Function, flow: &mut Flow, env: &Env) {
        function.analyze(flow);
        for pass in passes {
            self.links.forget();
            if (pass.run)(self, function, flow, env) {
                function.analyze(flow);
            }
        }
    }
}
