//! Leads edges past blocks that do nothing but jump, or test a constant that the edge passes them.
//!
//! Requires the order and the links. Leaves the order valid, since every edge only gets shorter. Loops keep their header
//! and the block before it, so none gains an entry and `hoist` has a place to put things.
//!
//! Blocks are visited last to first, so the edges of a block that is skipped have been shortened already.

use super::facts::Change;
use super::hand_on::{self, HandOn};
use super::links::Links;
use crate::air::BlockId;
use crate::base::{Flow, IdVec};
use crate::catalog::SsaOp;
use crate::ssa::{Block, Edge, Function, Value};

/// How many arguments an edge may gain where that saves a test.
const MOST_ADDED_ARGS: usize = 4;
/// Parameters are looked up by search, so a block with more stays.
const MOST_PARAMS: usize = 16;

#[derive(Default)]
pub(super) struct Thread {
    /// Whether a value that the block defines is used in another. Empty until it is first asked.
    is_needed: IdVec<BlockId, bool>,
    args: Vec<Value>,
    hand_on: HandOn,
}

impl Thread {
    pub fn run(&mut self, function: &mut Function, flow: &Flow, links: &Links) -> Change {
        self.is_needed.clear();
        let is_test = |block: BlockId| {
            links.is_reached(block)
                && function.blocks[block].edges.len() > 1
                && is_passable(function, flow, block)
                && hand_on::may_be_decided(function, links, block)
        };
        let tests = Vec::from_iter(flow.order.iter().copied().filter(|&block| is_test(block)));
        let mut change = Change::graph_if(self.hand_on.run(function, links, &tests));
        for &block in flow.order.iter().rev().filter(|&&block| links.is_reached(block)) {
            if is_needless_test(function, block) {
                function.keep_edge(block, 0);
                change = change.max(Change::Shortcuts);
            }
            if !is_passable(function, flow, block) {
                continue;
            }
            // Passing a test tells `simplify` more than passing a jump does.
            let passing =
                if function.blocks[block].edges.len() > 1 { Change::Graph } else { Change::Shortcuts };
            for index in links.incoming(block) {
                if let Some(shorter) = self.bypass(function, function.edges.items[index], flow, links) {
                    function.edges.items[index] = shorter;
                    change = change.max(passing);
                }
            }
        }
        change
    }

    fn find_needed(&mut self, function: &Function, flow: &Flow, links: &Links) {
        self.is_needed.reset(function.blocks.len(), false);
        for &block in flow.order.iter().filter(|&&block| links.is_reached(block)) {
            let mut note = |operands: &[Value]| {
                for &operand in operands {
                    let home = function.nodes[operand].block;
                    self.is_needed[home] |= home != block;
                }
            };
            function.operations(block).for_each(|value| note(function.args(value)));
            function.blocks[block].edges.range().for_each(|edge| note(function.edge_args(edge)));
        }
    }

    /// An edge that does what `edge` and its target do together.
    fn bypass(&mut self, function: &mut Function, edge: Edge, flow: &Flow, links: &Links) -> Option<Edge> {
        let skipped = edge.target;
        let Block { params, body, terminator, edges } = function.blocks[skipped];
        // What a value of the skipped block is, when that is entered by this edge.
        let passed = |function: &Function, value: Value| {
            let index = function.values[params].iter().position(|&param| param == value);
            index.map_or(value, |index| function.values[edge.args][index])
        };
        let computed = match function.code[body] {
            [value] => {
                let results = function.fold(value, |operand| passed(function, operand))?;
                let constant = function.nodes[value].intrinsic.constants(&results).next()?;
                Some((value, function.constant(constant)))
            }
            _ => None,
        };
        let known = |value: Value| match computed {
            Some((operation, constant)) if operation == value => constant,
            _ => passed(function, value),
        };
        let (taken, allowance) = match function.args(terminator) {
            [] => (0, 0),
            [tested, ..] => {
                (function.edge_taken(terminator, function.bits(known(*tested))?), MOST_ADDED_ARGS)
            }
        };
        let next = function.edges[edges][taken];
        let enters_loop =
            flow.headed_by(next.target).is_some() && flow.position(skipped) < flow.position(next.target);
        if enters_loop {
            return None;
        }
        if links.count(skipped) == 1 && params.is_empty() {
            // The block dies, so its argument list is free to take.
            return Some(next);
        }
        if next.args.len() > params.len() + allowance {
            return None;
        }
        if !params.is_empty() {
            if self.is_needed.is_empty() {
                self.find_needed(function, flow, links);
            }
            if self.is_needed[skipped] {
                return None;
            }
        }
        self.args.clear();
        self.args.extend(function.values[next.args].iter().map(|&arg| known(arg)));
        Some(Edge { target: next.target, args: function.values.add(self.args.iter().copied()) })
    }
}

/// Whether a block ends in a branch or switch whose edges all do the same.
fn is_needless_test(function: &Function, block: BlockId) -> bool {
    let [first, others @ ..] = function.edges_from(block) else { return false };
    let is_same = |other: &Edge| {
        other.target == first.target && function.values[other.args] == function.values[first.args]
    };
    !function.ends_in(block, SsaOp::Jump) && others.iter().all(is_same)
}

/// Whether a block only jumps, or has parameters and at most one operation before its test.
fn is_passable(function: &Function, flow: &Flow, block: BlockId) -> bool {
    let Block { params, body, edges, .. } = function.blocks[block];
    let does_little = match edges.len() {
        0 => false,
        1 => body.is_empty(),
        _ => body.len() <= 1 && !params.is_empty(),
    };
    does_little && params.len() <= MOST_PARAMS && flow.headed_by(block).is_none()
}
