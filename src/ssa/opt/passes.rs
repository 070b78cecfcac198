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
    /// Analyses, which the optimizer repeats first if they are invalid.
    pub requires: Facts,
    /// What holds afterwards, unless the pass goes on to invalidate it.
    pub produces: Facts,
    pub preserves: Facts,
    /// What is lost if the pass makes a [`Change`] that bears on it.
    pub invalidates: Facts,
    pub(super) run: fn(&mut Optimizer, &mut Function, &Flow, &Env) -> Change,
}

impl Pass {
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
    invalidates: Facts::NONE,
    run: |it, function, flow, _| {
        it.dead.run(function, flow, &it.links);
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
    invalidates: FLOW.with(LINKS).with(SWEPT),
    run: |it, function, flow, env| {
        Change::graph_if(it.simplify.run(function, flow, &mut it.links, env)).max(Change::Operations)
    },
};

const MERGE: Pass = Pass {
    name: "merge",
    when: When::HasEdges,
    requires: ORDER.with(LINKS),
    produces: Facts::NONE,
    preserves: SWEPT.with(SIMPLE),
    invalidates: ORDER.with(FLOW).with(LINKS),
    run: |it, function, flow, _| Change::graph_if(merge::run(function, flow, &it.links)),
};

pub(crate) const PASSES: &[Pass] = &[
    Pass {
        name: "recursion",
        when: When::Always,
        requires: Facts::NONE,
        produces: Facts::NONE,
        preserves: Facts::NONE,
        invalidates: Facts::ALL,
        run: |it, function, _, env| {
            if !recursion::is_recursive(function, env) {
                return Change::Nothing;
            }
            // A call and the use of its result may still lie in two blocks.
            let flow = &mut Flow::default();
            let facts = it.step(&DEAD, Facts::NONE, function, flow, env);
            it.step(&MERGE, facts, function, flow, env);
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
        invalidates: Facts::ALL,
        run: |it, function, _, env| Change::graph_if(it.inline.run(function, env)),
    },
    Pass {
        name: "skip",
        when: When::HasEdges,
        requires: Facts::NONE,
        produces: Facts::NONE,
        preserves: Facts::NONE,
        invalidates: Facts::ALL,
        run: |it, function, _, _| Change::graph_if(it.skip.run(function)),
    },
    Pass {
        name: "promote",
        when: When::HasSlots,
        requires: FLOW.with(LINKS).with(SIMPLE),
        produces: Facts::NONE,
        preserves: ORDER.with(FLOW).with(LINKS),
        invalidates: SWEPT.with(SIMPLE),
        run: |it, function, flow, _| {
            if it.promote.run(function, flow, &it.links) { Change::Operations } else { Change::Nothing }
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
        invalidates: FLOW.with(LINKS).with(SWEPT).with(SIMPLE),
        run: |it, function, flow, _| it.thread.run(function, flow, &it.links),
    },
    Pass {
        name: "select",
        when: When::HasEdges,
        requires: ORDER.with(LINKS),
        produces: Facts::NONE,
        preserves: ORDER.with(SIMPLE),
        invalidates: FLOW.with(LINKS).with(SWEPT),
        run: |it, function, flow, env| Change::graph_if(select::run(function, flow, &it.links, env)),
    },
    Pass { name: "sweep", ..DEAD },
    MERGE,
    Pass {
        name: "hoist",
        when: When::HasEdges,
        requires: FLOW,
        produces: Facts::NONE,
        preserves: Facts::ALL,
        invalidates: Facts::NONE,
        run: |it, function, flow, _| {
            it.hoist.run(function, flow);
            Change::Operations
        },
    },
    Pass {
        name: "unroll",
        when: When::ForMachine,
        requires: FLOW,
        produces: Facts::NONE,
        preserves: Facts::NONE,
        invalidates: Facts::ALL,
        run: |_, function, flow, env| Change::graph_if(unroll::run(function, flow, env)),
    },
];

const _: () = {
    let mut index = 0;
    while index < PASSES.len() {
        let Pass { preserves, invalidates, .. } = PASSES[index];
        assert!(preserves.complements(invalidates), "a pass must either preserve or invalidate each fact");
        index += 1;
    }
};
