//! The optimizer's passes in their order, each with the facts that it requires and leaves.

use super::facts::{Change, FLOW, Facts, LINKS, ORDER, SIMPLE, SWEPT};
use super::{Env, Optimizer, merge, recursion, select, unroll};
use crate::air::BlockId;
use crate::base::Flow;
use crate::ssa::Function;

/// One step of the optimizer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pass {
    pub name: &'static str,
    pub(super) when: When,
    /// Analyses, which the optimizer repeats first if they are invalid. A pass that names [`SIMPLE`] works without that,
    /// but finds less.
    pub requires: Facts,
    /// What holds afterwards, unless the pass goes on to invalidate it.
    pub produces: Facts,
    /// Any other fact is lost if the pass makes a [`Change`] that bears on it.
    pub preserves: Facts,
    pub(super) run: fn(&mut Optimizer, &mut Function, &Flow, &Env) -> Change,
}

impl Pass {
    pub fn invalidates(&self) -> Facts {
        Facts::ALL.without(self.preserves)
    }

    pub fn is_for_machine(&self) -> bool {
        matches!(self.when, When::ForMachine)
    }
}

/// Where a pass can find work.
#[derive(Clone, Copy, Debug)]
pub(super) enum When {
    Always,
    /// In a function of several blocks.
    HasEdges,
    HasSlots,
    /// In a function of several blocks, on its way to instruction selection.
    ForMachine,
    Lacks(Facts),
}

impl When {
    #[inline]
    pub fn holds(self, facts: Facts, function: &Function, env: &Env) -> bool {
        let has_edges = || !function.blocks[BlockId::ENTRY].edges.is_empty();
        match self {
            When::Always => true,
            When::HasEdges => has_edges(),
            When::HasSlots => !function.slots.is_empty(),
            When::ForMachine => env.machine.is_some() && has_edges(),
            When::Lacks(fact) => !facts.overlaps(fact),
        }
    }
}

pub(super) const INLINE: &str = "inline";

pub(super) const DEAD: Pass = Pass {
    name: "dead",
    when: When::Lacks(SWEPT),
    requires: ORDER.with(LINKS),
    produces: SWEPT,
    preserves: Facts::ALL,
    run: |optimizer, function, flow, _| {
        optimizer.dead.run(function, flow, &optimizer.links);
        Change::Operations
    },
};

/// Those that make a function [`SIMPLE`]: for a pass that requires that, and at the end.
pub(super) const REPEATED: [&str; 3] = [SIMPLIFY.name, DEAD.name, MERGE.name];

const SIMPLIFY: Pass = Pass {
    name: "simplify",
    when: When::Always,
    requires: FLOW,
    produces: LINKS.with(SIMPLE),
    preserves: ORDER.with(SIMPLE),
    run: |optimizer, function, flow, env| {
        let is_pruned = optimizer.simplify.run(function, flow, &mut optimizer.links, env);
        if is_pruned { Change::Graph } else { Change::Operations }
    },
};

const MERGE: Pass = Pass {
    name: "merge",
    when: When::HasEdges,
    requires: ORDER.with(LINKS),
    produces: Facts::NONE,
    preserves: SWEPT.with(SIMPLE),
    run: |optimizer, function, flow, _| Change::graph_if(merge::run(function, flow, &optimizer.links)),
};

pub(crate) const PASSES: &[Pass] = &[
    Pass {
        name: "recursion",
        when: When::Always,
        requires: Facts::NONE,
        produces: Facts::NONE,
        preserves: Facts::NONE,
        run: |optimizer, function, _, env| {
            if !recursion::is_recursive(function, env) {
                return Change::Nothing;
            }
            // A call and the use of its result may still lie in two blocks.
            let flow = &mut Flow::default();
            let facts = optimizer.step(&DEAD, Facts::NONE, function, flow, env);
            optimizer.step(&MERGE, facts, function, flow, env);
            recursion::run(function, env);
            Change::Graph
        },
    },
    Pass {
        name: INLINE,
        when: When::Always,
        requires: Facts::NONE,
        produces: Facts::NONE,
        preserves: Facts::NONE,
        run: |optimizer, function, _, env| Change::graph_if(optimizer.inline.run(function, env)),
    },
    Pass {
        name: "skip",
        when: When::HasEdges,
        requires: Facts::NONE,
        produces: Facts::NONE,
        preserves: Facts::NONE,
        run: |optimizer, function, _, _| Change::graph_if(optimizer.skip.run(function)),
    },
    Pass {
        name: "promote",
        when: When::HasSlots,
        requires: FLOW.with(LINKS).with(SIMPLE),
        produces: Facts::NONE,
        preserves: ORDER.with(FLOW).with(LINKS),
        run: |optimizer, function, flow, _| {
            let is_changed = optimizer.promote.run(function, flow, &optimizer.links);
            if is_changed { Change::Operations } else { Change::Nothing }
        },
    },
    SIMPLIFY,
    DEAD,
    Pass {
        name: "thread",
        when: When::HasEdges,
        requires: ORDER.with(LINKS),
        produces: Facts::NONE,
        preserves: ORDER,
        run: |optimizer, function, flow, _| optimizer.thread.run(function, flow, &optimizer.links),
    },
    Pass {
        name: "select",
        when: When::HasEdges,
        requires: ORDER.with(LINKS),
        produces: Facts::NONE,
        preserves: ORDER.with(SIMPLE),
        run: |optimizer, function, flow, env| {
            Change::graph_if(select::run(function, flow, &optimizer.links, env))
        },
    },
    Pass { name: "sweep", ..DEAD },
    MERGE,
    Pass {
        name: "hoist",
        when: When::HasEdges,
        requires: FLOW,
        produces: Facts::NONE,
        preserves: Facts::ALL,
        run: |optimizer, function, flow, _| {
            optimizer.hoist.run(function, flow);
            Change::Operations
        },
    },
    Pass {
        name: "unroll",
        when: When::ForMachine,
        requires: FLOW,
        produces: Facts::NONE,
        preserves: Facts::NONE,
        run: |_, function, flow, env| Change::graph_if(unroll::run(function, flow, env)),
    },
];
