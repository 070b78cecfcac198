//! The optimizer: it runs a list of passes, and repeats an analysis when a pass requires one that another invalidated.
//!
//! Every pass takes a valid function, changes it in place and leaves it valid. Those that most functions need keep their
//! buffers from one function to the next. `passes.rs` has the list, and `facts.rs` what a pass can require.

mod alias;
mod callees;
mod catching;
mod copies;
mod dead;
mod facts;
mod fast_paths;
mod hand_on;
mod hoist;
mod inline;
mod known_text;
mod links;
mod magic;
mod merge;
mod module;
mod numbering;
mod passes;
mod promote;
mod recursion;
mod replacements;
mod rules;
mod select;
mod simplify;
mod skip;
mod tested;
#[cfg(test)]
mod tests;
mod thread;
mod unroll;

use std::borrow::Cow;

pub(crate) use callees::Inlinable;
pub use facts::NO_DEAD_CODE;
use facts::{FLOW, Facts, LINKS, ORDER, SIMPLE};
pub(crate) use passes::{PASSES, Pass};

use super::Function;
use crate::air::{Declarations, FunctionId};
use crate::base::{Flow, Limits};
use crate::catalog::{Capabilities, Intrinsic};

/// What the optimizer may do.
#[derive(Clone, Debug)]
pub(crate) struct Scope {
    /// No pass introduces an intrinsic outside this set.
    pub allowed: Capabilities,
    passes: Cow<'static, [Pass]>,
    /// The most calls that can be active at once.
    most_calls: u32,
}

/// The least that a call takes of the stack.
const LEAST_FRAME_BYTES: usize = 16;

impl Scope {
    /// Every pass.
    pub fn new(allowed: Capabilities) -> Scope {
        Scope { allowed, passes: PASSES.into(), most_calls: 0 }.within(&Limits::default())
    }

    pub fn within(self, limits: &Limits) -> Scope {
        Scope {
            most_calls: (limits.stack_bytes / LEAST_FRAME_BYTES).clamp(1, i32::MAX as usize) as u32,
            ..self
        }
    }

    /// Those of the named passes that are the optimizer's, in this order.
    pub fn with_passes(allowed: Capabilities, names: &[&str]) -> Scope {
        let named = |&name: &&str| PASSES.iter().find(|pass| pass.name == name);
        Scope { passes: names.iter().filter_map(named).copied().collect(), ..Scope::new(allowed) }
    }
}

/// What the optimizer knows beyond the function.
#[derive(Clone, Copy)]
pub(crate) struct Env<'a> {
    pub scope: &'a Scope,
    pub inlinable: &'a Inlinable,
    /// The one that is being optimized.
    pub function: FunctionId,
    /// Present if the next step is instruction selection.
    pub machine: Option<Machine<'a>>,
}

/// What the code will cost.
#[derive(Clone, Copy)]
pub(crate) struct Machine<'a> {
    /// Whether an intrinsic needs no call.
    pub has_rule: &'a dyn Fn(Intrinsic) -> bool,
    /// Whether a sandboxed access is tested by instructions.
    pub checks_bounds: bool,
}

/// The buffers of all passes.
#[derive(Default)]
pub(crate) struct Optimizer {
    links: links::Links,
    inline: inline::Inline,
    skip: skip::Skip,
    promote: promote::Promote,
    simplify: simplify::Simplify,
    dead: dead::Dead,
    thread: thread::Thread,
    hoist: hoist::Hoist,
}

impl Optimizer {
    /// Runs the passes of the scope. Afterwards `flow` describes the function.
    pub(crate) fn optimize(&mut self, function: &mut Function, flow: &mut Flow, env: &Env) {
        let mut facts = Facts::NONE;
        for pass in env.scope.passes.iter() {
            if pass.requires.overlaps(SIMPLE) && pass.when.holds(facts, function, env) {
                facts = self.settle(facts, function, flow, env);
            }
            facts = self.step(pass, facts, function, flow, env);
        }
        facts = self.settle(facts, function, flow, env);
        self.analyze(FLOW, facts, function, flow);
    }

    /// Makes the function [`SIMPLE`], as far as the scope has the passes for that.
    fn settle(&mut self, mut facts: Facts, function: &mut Function, flow: &mut Flow, env: &Env) -> Facts {
        if !facts.overlaps(SIMPLE) {
            for pass in env.scope.passes.iter().filter(|pass| passes::REPEATED.contains(&pass.name)) {
                facts = self.step(pass, facts, function, flow, env);
            }
        }
        facts
    }

    /// For an optimized function on its way to machine code: spares the usual arguments of some intrinsics their call.
    pub(crate) fn add_fast_paths(
        &mut self,
        function: &mut Function,
        flow: &mut Flow,
        env: &Env,
        decls: &Declarations,
    ) {
        if fast_paths::insert(function, &flow.order, decls) {
            self.optimize(function, flow, &Env { machine: None, ..*env });
            fast_paths::join_at_calls(function, flow);
            let facts = self.step(&passes::DEAD, ORDER.with(FLOW), function, flow, env);
            self.analyze(FLOW, facts, function, flow);
        }
    }

    /// Runs a pass, if it can find work, on a function of which `facts` hold. Returns those that hold afterwards.
    #[inline]
    fn step(
        &mut self,
        pass: &Pass,
        facts: Facts,
        function: &mut Function,
        flow: &mut Flow,
        env: &Env,
    ) -> Facts {
        if !pass.when.holds(facts, function, env) {
            return facts;
        }
        let facts = self.analyze(pass.requires, facts, function, flow);
        let change = (pass.run)(self, function, flow, env);
        facts.with(pass.produces).without(pass.invalidates().without(change.spares()))
    }

    /// Makes those of the `wanted` analyses that are not among the `facts`, and returns the facts with them.
    #[inline]
    fn analyze(&mut self, wanted: Facts, mut facts: Facts, function: &Function, flow: &mut Flow) -> Facts {
        let missing = wanted.without(facts);
        if missing.overlaps(ORDER.with(FLOW)) {
            function.analyze(flow);
            facts = facts.with(ORDER).with(FLOW);
        }
        if missing.overlaps(LINKS) {
            self.links.find(function);
            facts = facts.with(LINKS);
        }
        facts
    }
}
