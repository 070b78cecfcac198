//! Leads edges past blocks that do nothing but jump, or test a constant that the edge passes them.
//!
//! Blocks are visited last to first, so the edges of a block that is skipped have been shortened already. Loops keep
//! their header and the block before it, so none gains an entry and `hoist` has a place to put things.

use super::facts::Change;
use super::hand_on::HandOn;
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
    /// Whether an edge has passed a test.
    has_decided: bool,
}

impl Thread {
    pub fn run(&mut self, function: &mut Function, flow: &Flow, links: &Links) -> Change {
        self.is_needed.clear();
        let is_test = |block: BlockId| {
            links.is_reached(block)
                && function.blocks[block].edges.len() > 1
                && is_passable(function, flow, block)
        };
        let tests = Vec::from_iter(flow.order.iter().copied().filter(|&block| is_test(block)));
        self.has_decided = self.hand_on.run(function, links, tests.into_iter());
        let mut is_changed = false;
        for &block in flow.order.iter().rev().filter(|&&block| links.is_reached(block)) {
            let edges = function.blocks[block].edges;
            let is_same = |a: &Edge, b: &Edge| {
                a.target == b.target && function.values[a.args] == function.values[b.args]
            };
            if let [first, others @ ..] = &function.edges[edges]
                && function.nodes[function.blocks[block].terminator].op != SsaOp::Jump
                && others.iter().all(|other| is_same(first, other))
            {
                function.keep_edge(block, 0);
                is_changed = true;
            }
            if is_passable(function, flow, block) {
                for index in links.incoming(block) {
                    if let Some(shorter) = self.bypass(function, function.edges.items[index], flow, links) {
                        (function.edges.items[index], is_changed) = (shorter, true);
                        self.has_decided |= function.blocks[block].edges.len() > 1;
                    }
                }
            }
        }
        match (self.has_decided, is_changed) {
            (true, _) => Change::Graph,
            (false, true) => Change::Shortcuts,
            (false, false) => Change::Nothing,
        }
    }

    fn find_needed(&mut self, function: &Function, flow: &Flow, links: &Links) {
        self.is_needed.reset(function.blocks.len(), false);
        for &block in flow.order.iter().filter(|&&block| links.is_reached(block)) {
            let Block { body, terminator, edges, .. } = function.blocks[block];
            let mut note = |operands: &[Value]| {
                for &operand in operands {
                    let home = function.nodes[operand].block;
                    self.is_needed[home] |= home != block;
                }
            };
            function.code[body].iter().for_each(|&value| note(function.args(value)));
            note(function.args(terminator));
            edges.range().for_each(|edge| note(function.edge_args(edge)));
        }
    }

    /// An edge that does what `edge` and its target do together.
    fn bypass(&mut self, function: &mut Function, edge: Edge, flow: &Flow, links: &Links) -> Option<Edge> {
        let (skipped, Block { params, body, terminator, edges }) =
            (edge.target, function.blocks[edge.target]);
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
        let known =
            |value: Value| computed.filter(|it| it.0 == value).map_or(passed(function, value), |it| it.1);
        let (taken, allowance) = match function.args(terminator) {
            [] => (0, 0),
            [tested, ..] => {
                (function.edge_taken(terminator, function.bits(known(*tested))?), MOST_ADDED_ARGS)
            }
        };
        let next = function.edges[edges][taken];
        if flow.headed_by(next.target).is_some() && flow.position(skipped) < flow.position(next.target) {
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

fn is_passable(function: &Function, flow: &Flow, block: BlockId) -> bool {
    let Block { params, body, edges, .. } = function.blocks[block];
    let does_little = match edges.len() {
        0 => false,
        1 => body.is_empty(),
        _ => body.len() <= 1 && !params.is_empty(),
    };
    does_little && params.len() <= MOST_PARAMS && flow.headed_by(block).is_none()
}
